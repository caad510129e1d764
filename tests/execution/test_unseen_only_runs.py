"""The runs of GPFR's tables, on synthetic images."""

import json

import numpy as np
import pytest
import timm
import torch
from sklearn.metrics import average_precision_score

from tests.support.reports import GPFR_OPTIONS, prepare_standard_split_dataset
from tests.support.runs import FAST_OPTIONS, TINY_BACKBONE
from zslbench import api
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.data.splits.unseen_only import build_unseen_only_partition
from zslbench.evaluation.protocols import base
from zslbench.features.backbones import crop_center
from zslbench.features.cache import FeatureCache
from zslbench.features.timm_backbones import load_pretrained
from zslbench.results.store import ResultStore
from zslbench.runtime.compute import Compute


@pytest.fixture(autouse=True)
def dataset(synthetic_cub, definitions):
    return prepare_standard_split_dataset(synthetic_cub, definitions)


def test_recognition_and_retrieval_tables_share_runs(cli, workspace):
    options = ["--dataset=birds", TINY_BACKBONE, *FAST_OPTIONS, "--set=stage2_steps=4"]
    cli("run", "gpfr-recognition", *options)
    assert "seed" not in cli("run", "gpfr-retrieval", *options).stderr
    cells = json.loads(cli("report", "gpfr-retrieval", "--format=json").stdout)
    assert [(cell["method"], cell["split"], list(cell["metrics"])) for cell in cells] == [
        (method, "standard", ["zsl", "map"]) for method in ("bucher", "composer", "gpfr", "sse")
    ]
    assert cells[0]["margins"] == [0]
    for result in ResultStore(workspace.results).load_results("gpfr-retrieval").values():
        best = max(result.log["validation"], key=lambda score: score["metrics"]["zsl"])
        assert result.scores["val"]["step"] == best["step"]


def test_stored_rankings_match_average_precision(dataset, cli, workspace, monkeypatch):
    calls = []
    evaluate_checkpoints = base.evaluate_checkpoints

    def record_call(*arguments):
        calls.append(arguments)
        return evaluate_checkpoints(*arguments)

    monkeypatch.setattr(base, "evaluate_checkpoints", record_call)
    cli("run", "gpfr-retrieval", *GPFR_OPTIONS, "--select=last")
    ((checkpoints, samples, labels, is_novel, _),) = calls
    scores = checkpoints.scores(samples.get_batch(torch.arange(len(samples))))[-1].cpu().double()
    probabilities = scores.masked_fill(torch.from_numpy(~is_novel), -torch.inf).softmax(1)

    (cell,) = api.cells()
    rankings = ResultStore(workspace.results).load_details(cell.runs[0])["rankings"]["last"]
    test_indices = build_unseen_only_partition(dataset, "standard").test
    expected_precisions = []
    for ranking in rankings:
        label = dataset.classes.index(ranking["name"])
        expected = average_precision_score(labels == label, probabilities[:, label])
        expected_precisions.append(expected)
        assert np.mean(ranking["precisions"]) == pytest.approx(expected, abs=1e-5)
        top_indices = probabilities[:, label].argsort(descending=True)[:8]
        assert ranking["top"] == test_indices[top_indices].tolist()
    assert len(rankings) == 3
    assert cell.metrics["map"] == pytest.approx(100 * np.mean(expected_precisions))


def test_gpfr_needs_neither_word_vectors_nor_regions(cli, workspace):
    cli("run", "table2", *GPFR_OPTIONS, "--attribute-vectors=glove")
    assert [path.name for path in workspace.home.glob("features/**/*.bin")] == ["pooled.bin"]
    assert sorted(api.cells()[0].metrics) == ["h", "map", "novel", "seen", "zsl"]


def test_vgg_features_come_from_first_fully_connected_layer(cli, workspace, monkeypatch):
    torch.manual_seed(0)
    small_vgg = timm.models.vgg.VGG([4, "M", "M", "M", "M", "M"], mlp_ratio=3).eval()
    requested_names = set()
    create_model = timm.create_model

    def create_small_model(name, pretrained):
        requested_names.add(name)
        return small_vgg if pretrained else create_model(name, pretrained)

    monkeypatch.setattr(timm, "create_model", create_small_model)
    cli("run", "gpfr-recognition", "--dataset=birds", "--seeds=1", "--method=gpfr", "--device=cpu")
    assert requested_names == {"vgg19.tv_in1k"} == {cell.backbone for cell in api.cells()}

    small_vgg.float()
    archive = DatasetArchive.open(get_dataset_path("birds", workspace))
    backbone = load_pretrained("vgg19.tv_in1k")
    activations = []
    small_vgg.pre_logits.act1.register_forward_hook(
        lambda module, inputs, output: activations.append(output.flatten())
    )
    with archive.open_images() as load_image:
        pixels = crop_center(load_image(0), 224, backbone.resample)
    small_vgg(backbone.normalize_pixels(torch.from_numpy(pixels)[None]))
    expected = activations[0]

    cache = FeatureCache(workspace, Compute.select("cpu"))
    features = cache.load_features(archive, "vgg19.tv_in1k", np.arange(0), pooled=True)
    actual = features.regions.get_batch(torch.tensor([0])).flatten()
    assert expected.any()
    assert (actual - expected).norm() < 0.05 * expected.norm()
