"""`tune` depends on no test sample, and trains backbones without the fold's validation classes."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.datasets import make_jpeg
from zslbench import api
from zslbench.api.tuning import tune
from zslbench.data import archive as archive_module
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.features import digit_cnn
from zslbench.methods.composer.finetuning import Finetuning

FOLDS = [[4, 5], [0, 3]]
SEARCH = {"alpha": "-2,1"}


@pytest.fixture(autouse=True)
def dataset(synthetic_cub, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("zslbench.api.tuning.render_trials", lambda *_: b"")
    dataset = replace(api.prepare("birds", synthetic_cub.sources), validation_folds=FOLDS)
    write_archive(dataset, range(len(dataset.files)), workspace)
    return dataset


@pytest.fixture
def decoded_files(monkeypatch):
    files = []
    decode_image = archive_module.decode_image

    def record_and_decode(data, file, *arguments):
        files.append(file)
        return decode_image(data, file, *arguments)

    monkeypatch.setattr(archive_module, "decode_image", record_and_decode)
    return files


def write_archive(dataset, image_seeds, workspace):
    images = enumerate(map(make_jpeg, image_seeds))
    DatasetArchive.write(get_dataset_path("birds", workspace), dataset, images)


def list_trainval_files(dataset):
    return sorted(file for file, _, role in dataset.samples() if role == "trainval")


def tune_birds(method="eszsl", search=SEARCH, **options):
    result = tune("birds", method, search, precision="float32", **{"image_size": 32} | options)
    assert {trial.state for trial in result.trials} == {"done"}
    return result


def test_replacing_test_images_and_labels_changes_nothing(dataset, workspace, decoded_files):
    expected = tune_birds()
    expected_output = expected.output.read_bytes()
    assert sorted(decoded_files) == list_trainval_files(dataset)
    assert expected.best.h > 0

    roles, labels = dataset.splits["proposed"], dataset.labels.copy()
    for role in (1, 2):
        labels[roles == role] = labels[roles == role][::-1]
    assert (labels != dataset.labels).sum() > 20
    image_seeds = np.arange(len(roles)) + 1000 * (roles != 0)
    write_archive(replace(dataset, labels=labels), image_seeds.tolist(), workspace)
    actual = tune_birds()
    assert actual.journal != expected.journal
    assert actual.trials == expected.trials and actual.output.read_bytes() == expected_output


def test_complete_feature_cache_is_used_and_gives_the_same_scores(workspace, decoded_files):
    options = {"precision": "float32", "image_size": 32, "seeds": 1, "select": "last"}
    assert api.run(
        api.Request("leaderboard", "pretrained", ["birds"], ["eszsl"], **options)
    ).finished
    decoded_files.clear()
    from_complete_cache = tune_birds()
    assert decoded_files == []

    empty_workspace = api.Workspace(workspace.home / "other", workspace.results / "other")
    empty_workspace.home.mkdir()
    (empty_workspace.home / "datasets").symlink_to(workspace.home / "datasets")
    assert tune_birds(workspace=empty_workspace).trials == from_complete_cache.trials


def test_finetuning_excludes_each_folds_validation_classes(dataset, decoded_files, monkeypatch):
    trained_classes = []
    train_weights = Finetuning._train_weights

    def record_and_train(finetuning, name, task, images, *arguments):
        trained_classes.append(set(dataset.labels[images._rows]))
        return train_weights(finetuning, name, task, images, *arguments)

    monkeypatch.setattr(Finetuning, "_train_weights", record_and_train)
    changes = {"finetune_steps": 1, "finetune_head_steps": 1, "finetune_batch_size": 4}
    result = tune_birds(setting="finetuned", changes=changes, image_size=64)
    seen_classes = set(dataset.get_validation_partition().classes)
    assert trained_classes == [seen_classes - set(fold) for fold in FOLDS]
    assert sorted(set(decoded_files)) == list_trainval_files(dataset)
    assert "--setting finetuned" in result.run_command
    assert "--set finetune_steps=1" in result.run_command


def test_digit_cnn_excludes_each_folds_validation_classes(dataset, decoded_files, monkeypatch):
    trained_classes = []
    train_network = digit_cnn._train_network

    def record_and_train(archive, train_indices):
        trained_classes.append(set(archive.dataset.labels[train_indices]))
        return train_network(archive, train_indices)

    monkeypatch.setattr(digit_cnn, "STEP_COUNT", 2)
    monkeypatch.setattr(digit_cnn, "_train_network", record_and_train)
    tune_birds(backbone="digit-cnn", image_size=None)
    seen_classes = set(dataset.get_validation_partition().classes)
    assert trained_classes == [seen_classes - set(fold) for fold in FOLDS]
    assert sorted(set(decoded_files)) == list_trainval_files(dataset)


def test_regions_and_pooled_features_are_extracted_together_after_a_pooled_run(
    dataset, decoded_files
):
    """The complete pooled features have other rows than regions of only the trainval samples."""
    options = {"precision": "float32", "image_size": 64, "seeds": 1, "select": "last"}
    api.run(api.Request("leaderboard", "pretrained", ["birds"], ["eszsl"], **options))
    decoded_files.clear()
    tune_birds("composer-plus", {"power": "1"}, changes={"steps": 2}, image_size=64, folds=1)
    assert sorted(decoded_files) == list_trainval_files(dataset)
