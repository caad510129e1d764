"""`train`: the stored model is the one that a leaderboard run evaluates."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import recall_score

from tests.support.dual_encoders import save_tiny_dual_encoder
from tests.support.runs import DEVICES, FAST_OVERRIDES, shorten_digit_cnn
from zslbench import api
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.evaluation.protocols import base as protocol_base
from zslbench.methods.composer.finetuning import Finetuning
from zslbench.specs.method import MethodSpec

EXPORTABLE_METHODS = [
    spec.name for spec in MethodSpec.load_all() if spec.code and spec.load_class().makes_models
]


def assert_model_reproduces_run(workspace, model_path, dataset, method, **options):
    """Compare a run's scores with its model's, after deleting the home directory.

    Returns the cell of the run.
    """
    api.run(api.Request("leaderboard", datasets=[dataset], methods=[method], seeds=1, **options))
    (cell,) = api.cells()
    api.train(dataset, model_path, method=method, **options)
    archive = DatasetArchive.open(get_dataset_path(dataset, workspace))
    partition = archive.dataset.get_test_partition()
    class_names = np.array(archive.dataset.classes)
    with archive.open_images() as load_image:
        images = [load_image(index) for index in partition.test.tolist()]
    shutil.rmtree(workspace.home)
    model = api.load_model(model_path, options.get("device"))

    def compute_accuracy(among, class_mask):
        predicted = [prediction.label for prediction in api.predict(model, images, among=among)]
        expected = class_names[partition.test_labels]
        return 100 * recall_score(
            expected, predicted, labels=class_names[class_mask], average="macro"
        )

    actual = {
        "zsl": compute_accuracy("novel", partition.novel),
        "seen": compute_accuracy("all", ~partition.novel),
        "novel": compute_accuracy("all", partition.novel),
    }
    assert actual == pytest.approx({metric: cell.metrics[metric] for metric in actual})
    assert (model.card["step"], model.card["margin"]) == (*cell.steps, *cell.margins)
    return cell


@pytest.mark.parametrize("device", DEVICES)
def test_train_reproduces_run_on_real_digits(workspace, tmp_path, device, monkeypatch):
    shorten_digit_cnn(monkeypatch, 150)
    options = {"changes": {"steps": 200, "folds": 1}, "device": device}
    model_path = tmp_path / "model"
    cell = assert_model_reproduces_run(workspace, model_path, "cdigits", "composer-plus", **options)
    assert cell.metrics["h"] > 70


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((name, {}) for name in EXPORTABLE_METHODS),
        ("composer", {"select": "last", "precision": None}),
        ("composer-plus", {"backbone": "test_vit.r160_in1k", "image_size": 64}),
        ("composer-plus", {"setting": "finetuned", "image_size": 64}),
    ],
)
def test_train_reproduces_run_of_each_method(synthetic_cub, workspace, tmp_path, method, options):
    api.prepare("birds", synthetic_cub.sources)
    names = MethodSpec.load(method).load_class().get_hyperparameter_names()
    if options.get("setting") == "finetuned":
        names |= set(Finetuning.model_fields)
    overrides = {key: value for key, value in FAST_OVERRIDES.items() if key in names}
    options = {"precision": "float32", "changes": overrides, "image_size": 96, **options}
    assert_model_reproduces_run(workspace, tmp_path / "model", "birds", method, **options)


@pytest.mark.parametrize("model_type", ["clip", "siglip"])
def test_model_of_dual_encoder_needs_no_download(
    synthetic_cub, workspace, tmp_path, monkeypatch, model_type
):
    api.prepare("birds", synthetic_cub.sources)
    name = save_tiny_dual_encoder(tmp_path, monkeypatch, model_type)
    options = {"backbone": name, "precision": "float32", "changes": {"steps": 5}}
    assert_model_reproduces_run(workspace, tmp_path / "model", "birds", "composer-plus", **options)
    shutil.rmtree(tmp_path / name)
    assert api.predict(tmp_path / "model", synthetic_cub.root / "images" / "001.Aa")[0].label


def test_train_evaluates_no_test_sample(synthetic_cub, tmp_path, monkeypatch):
    dataset = api.prepare("birds", synthetic_cub.sources)
    evaluate_checkpoints = protocol_base.evaluate_checkpoints
    evaluated_indices = []

    def record_and_evaluate(checkpoints, samples, *arguments, **options):
        evaluated_indices.append(samples._rows.tolist())
        return evaluate_checkpoints(checkpoints, samples, *arguments, **options)

    monkeypatch.setattr(protocol_base, "evaluate_checkpoints", record_and_evaluate)
    api.train("birds", tmp_path / "model", changes={"steps": 2}, image_size=64)
    assert evaluated_indices[0] == dataset.get_validation_partition().test.tolist()
    assert set().union(*evaluated_indices) <= set(dataset.get_test_partition().train.tolist())


def test_train_replaces_model_only_with_force(model_path, synthetic_cub, cli):
    api.prepare("birds", synthetic_cub.sources)
    original_bytes = model_path.read_bytes()
    command = ["train", "birds", "--output", model_path, "--image-size=64"]
    assert "already" in cli(*command, "--set=steps=20").stderr
    assert "--force" in cli(*command, "--set=steps=2", status=1).stderr
    assert model_path.read_bytes() == original_bytes
    assert "steps=2\n" in cli(*command, "--set=steps=2", "--seed=1", "--force").stdout


def test_train_errors_name_their_cause(synthetic_cub, cli, tmp_path):
    api.prepare("birds", synthetic_cub.sources)
    output_option = ["--output", tmp_path / "model"]
    for arguments, message in [
        (["birds", *output_option, "--method=eszsl"], "cannot be stored as a model"),
        (["cub", *output_option], "not prepared"),
        (["birds", *output_option, "--select=oracle"], "selection rule for a model"),
        (["birds", "--output", tmp_path], "is a directory"),
    ]:
        assert message in cli("train", *arguments, status=1).stderr
