from dataclasses import replace

import pytest
import torch
import transformers
from PIL import Image
from torch.nn import functional

from tests.support.dual_encoders import IMAGE_SIZE, save_tiny_dual_encoder
from tests.support.runs import record_fits
from tests.support.tensors import assert_close
from tests.support.text_encoders import prepare_zoo
from zslbench import api
from zslbench.features.block_index import list_written_samples
from zslbench.methods.text.clip import CLIP


@pytest.fixture
def dataset(tmp_path):
    return prepare_zoo(tmp_path, has_attributes=True)


def make_request(backbone, **options):
    defaults = {"image_size": IMAGE_SIZE, "seeds": 1, "select": "last", "precision": "float32"}
    return api.Request(
        "leaderboard", datasets=["zoo"], methods=["clip"], backbone=backbone, **defaults | options
    )


@pytest.mark.parametrize("model_type", ["clip", "siglip"])
def test_scores_match_transformers(model_type, dataset, tmp_path, monkeypatch):
    name = save_tiny_dual_encoder(tmp_path, monkeypatch, model_type)
    fits = record_fits(CLIP, monkeypatch)
    assert api.run(make_request(name, prompt="One {name}")).problems == []
    (fit,) = fits
    actual = fit.checkpoints.scores(torch.cat(fit.test_batches))[0].cpu()

    words = ["Polar Bear", "blue whale", "cat", "dog", "elk", "fox", "gnu"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer([f"One {word}" for word in words], padding="max_length", return_tensors="pt")
    files = [dataset.files[index] for index in dataset.get_test_partition().test]
    images = [Image.open(tmp_path / "images" / file).convert("RGB") for file in files]
    pixels = transformers.AutoImageProcessor.from_pretrained(name)(images, return_tensors="pt")
    with torch.no_grad():
        output = transformers.AutoModel.from_pretrained(name)(tokens["input_ids"], **pixels)
    expected = 100 * functional.linear(output.image_embeds, output.text_embeds)
    assert_close(actual, expected, 2e-2)


@pytest.mark.parametrize("select", ["last", "val"])
def test_only_evaluated_samples_are_extracted(select, dataset, tmp_path, monkeypatch, workspace):
    request = make_request(save_tiny_dual_encoder(tmp_path, monkeypatch), select=select)
    assert api.run(request).problems == []
    (path,) = workspace.home.glob("features/*/pooled/pooled.bin")
    extracted, partition = set(list_written_samples(path)), dataset.get_test_partition()
    assert set(partition.test) <= extracted
    assert set(partition.train) - extracted
    assert bool(extracted & set(partition.train)) == (select == "val")

    assert api.run(replace(request, methods=["eszsl"])).problems == []
    assert set(partition.train) <= set(list_written_samples(path))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"setting": "finetuned"}, "the pretrained backbone, not --setting finetuned"),
        ({"text_encoder": "tiny/bert"}, "the backbone's text tower, not --text-encoder tiny/bert"),
        ({"class_vectors": "attributes"}, "names or sentences alone, not"),
        ({"class_vectors": "attributes.csv"}, "names or sentences alone, not"),
    ],
)
def test_vectors_outside_the_feature_space_are_refused(
    options, message, dataset, tmp_path, monkeypatch
):
    preview = api.plan(make_request(save_tiny_dual_encoder(tmp_path, monkeypatch), **options))
    assert preview.runs == {}
    assert preview.problems[0].startswith(f"clip needs {message}")
