"""`predict`: its formats, and its handling of invalid input."""

import csv
import io
import json

import pytest
from PIL import Image

from tests.support.datasets import SPECIAL_CHARACTER_NAMES
from zslbench import api


def test_predict_formats_agree(model_path, image_directory, cli, tmp_path):
    image_path = image_directory / "001.Aa" / "3.jpg"
    class_directory = image_directory / "002.Bb"
    command = ["predict", model_path, image_path, class_directory, "--top=2"]
    records = json.loads(cli(*command, "--format=json").stdout)
    csv_path = tmp_path / "new" / "labels.csv"
    for _ in range(2):  # The second command replaces the table without --force.
        cli(*command, "--output", csv_path)
    rows = list(csv.DictReader(io.StringIO(csv_path.read_text())))

    expected_paths = [image_path, *(class_directory / f"{index}.jpg" for index in range(8))]
    assert [record["file"] for record in records] == list(map(str, expected_paths))
    assert [(row["file"], row["class"], float(row["probability"])) for row in rows] == [
        (record["file"], entry["class"], entry["probability"])
        for record in records
        for entry in record["top"]
    ]
    assert [(float(row["novelty"]), row["is_unknown"]) for row in rows[::2]] == [
        (record["novelty"], str(record["is_unknown"])) for record in records
    ]
    assert records[0]["class"] == rows[0]["class"] in cli(*command).stdout

    (prediction,) = api.predict(model_path, Image.open(image_path), top=99)
    assert prediction.label == records[0]["class"]
    assert sum(entry.probability for entry in prediction.guesses) == pytest.approx(1, abs=1e-4)


def test_predict_continues_after_corrupt_image(model_path, image_directory, cli):
    class_directory = image_directory / "001.Aa"
    (class_directory / "0.jpg").write_bytes(b"not an image")
    (class_directory / "notes.txt").write_text("ignored")
    (class_directory / "._1.jpg").write_bytes(b"\0")
    result = cli("predict", model_path, class_directory, "--format=csv", status=1)
    assert len(result.stdout.splitlines()) == 1 + 7
    assert "1 of 8 images" in result.stderr
    assert "0.jpg cannot be decoded" in result.stderr


def test_model_commands_preserve_special_characters(
    special_character_dataset, image_directory, cli, tmp_path
):
    model_path = tmp_path / "model"
    image_path = image_directory / "001.Aa" / "0.jpg"
    cli("train", "birds", "--output", model_path, "--set=steps=2", "--image-size=64")

    result = cli("predict", model_path, image_path, "--among=novel", "--top=9", "--format=csv")
    assert {row["class"] for row in csv.DictReader(io.StringIO(result.stdout))} == {
        "'=1+1" if name == "=1+1" else name for name in SPECIAL_CHARACTER_NAMES
    }

    table_path = tmp_path / "all.csv"
    table_path.write_text(cli("info", model_path, "--format=csv").stdout)
    (prediction,) = api.predict(model_path, image_path, classes=table_path, top=99)
    assert len(prediction.guesses) == 8
    assert "added" not in {entry.kind for entry in prediction.guesses}

    options = ["--class", SPECIAL_CHARACTER_NAMES[-1], "--output", tmp_path / "explanation.svg"]
    result = cli("explain", model_path, image_path, *options)
    assert all(name in result.stdout for name in SPECIAL_CHARACTER_NAMES)


def test_predict_output_does_not_replace_inputs(model_path, image_directory, cli):
    original_bytes = model_path.read_bytes()
    image_path = image_directory / "001.Aa" / "0.jpg"
    result = cli("predict", model_path, image_path, "--output", model_path, status=1)
    assert "replace an input" in result.stderr
    result = cli("predict", model_path, image_directory, "--output", image_path, status=1)
    assert "--force" in result.stderr
    assert model_path.read_bytes() == original_bytes


def test_predict_errors_name_their_cause(model_path, image_directory, cli, tmp_path):
    image_path = image_directory / "001.Aa" / "0.jpg"
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        ([image_path, image_path], "not a safetensors file"),
        ([tmp_path / "missing", image_path], "There is no model"),
        ([model_path, tmp_path / "missing.jpg"], "does not exist"),
        ([model_path, tmp_path / "empty"], "contains no images"),
        ([model_path, image_path, "--among=added"], "needs --classes"),
        ([model_path, image_path, "--top=0"], "1 or more"),
    ]:
        assert message in cli("predict", *arguments, status=1).stderr
