"""The C-MNIST tables. Scores on the generated glyphs are only compared with each other."""

import json
import shutil

import pytest
from PIL import Image

from tests.support.mnist import write_synthetic_mnist
from zslbench import api

FAST_GPFR_OPTIONS = ["--set=epochs=1", "--set=iterations=1", "--set=predictor_batch_size=5000"]


@pytest.fixture
def synthetic_cmnist(tmp_path, definitions):
    api.prepare("cmnist", write_synthetic_mnist(tmp_path / "mnist", definitions))


def count_trained_extractors(workspace):
    """Count GPFR's extractors in the artifact cache, which stores each one that is trained."""
    return len(list(workspace.home.glob("work/extractor-*")))


def test_zeroshot_table_trains_one_extractor_per_seed_and_seen_classes(
    synthetic_cmnist, cli, workspace, tmp_path
):
    options = ["--seeds=2", "--set=seen_classes=200", "--set=pseudo_size=10", *FAST_GPFR_OPTIONS]
    stdout = cli("run", "cmnist-zeroshot", *options).stdout
    assert count_trained_extractors(workspace) == 2
    assert "GPFR, 200 seen" in stdout
    assert "(97.96)" in stdout
    cells = json.loads(cli("report", "--format=json").stdout)
    assert len(cells) == 14
    assert {
        (cell["seen_classes"], cell["train_samples"], cell["seeds"], cell["select"])
        for cell in cells
    } == {(200, 400, 2, "last")}
    gpfr_cells = {cell["tested_classes"]: cell for cell in cells if cell["method"] == "gpfr"}
    assert sorted(gpfr_cells) == [50, 100, 200, 400, 600, 800, 1000]
    assert gpfr_cells[800]["published"] == {"accuracy": 84.75}
    assert gpfr_cells[50]["metrics"]["accuracy"] > gpfr_cells[1000]["metrics"]["accuracy"]

    output_directory = tmp_path / "out"
    cli("report", "--format=markdown", "--output", output_directory / "my tables.md")
    markdown = (output_directory / "my tables.md").read_text()
    for name in ("samples-cmnist", "all-classes", "unseen-classes"):
        stem = f"my tables-figures/cmnist-zeroshot-{name}"
        for suffix in ("png", "pdf"):
            assert f"({stem.replace(' ', '%20')}.{suffix})" in markdown
        assert Image.open(output_directory / f"{stem}.png").width > 1000
        assert (output_directory / f"{stem}.pdf").read_bytes().startswith(b"%PDF")
    shutil.rmtree(workspace.home)
    assert "Prepare cmnist from the same files" in api.report(format="markdown")


def test_supervised_table_has_row_for_each_pseudo_size(synthetic_cmnist, cli, workspace):
    options = ["--seeds=1", "--set=train_samples=1000", *FAST_GPFR_OPTIONS]
    stdout = cli("run", "cmnist-supervised", *options).stdout
    assert count_trained_extractors(workspace) == 1
    table_body = stdout.split("─\n")[1].split("\n\n")[0]
    row_labels = [line.split(" [")[0].strip() for line in table_body.splitlines()]
    gpfr_labels = [f"GPFR, pseudo size {size}" for size in (10, 50, 100, 200)]
    assert row_labels == [*gpfr_labels, "Attribute classifiers", "End to end (CSLM)"]
    assert {cell.train_samples for cell in api.cells()} == {1000}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set=seen_classes=1001"], "cmnist has 1,000 classes"),
        (["--set=seen_classes=900", "--set=tested_classes=200"], "those that are not seen"),
        (["--set=seen_classes=many"], "seen_classes=many"),
        (["--method=composer"], "no features for composer"),
        (["--dataset=cdigits"], "cdigits has no such split"),
    ],
)
def test_invalid_class_subset_fails_before_training(
    synthetic_cmnist, cli, workspace, options, message
):
    assert message in cli("run", "cmnist-zeroshot", *options, status=1).stderr
    assert count_trained_extractors(workspace) == 0


def test_zeroshot_table_classifies_real_digits_of_novel_classes(real_data):
    api.prepare("cmnist", real_data / "MNIST")
    overrides = {"seen_classes": 200, "tested_classes": 50, "epochs": 2}
    assert not api.run(api.Request("cmnist-zeroshot", seeds=1, changes=overrides)).problems
    assert all(cell.metrics["accuracy"] > 85 for cell in api.cells())
