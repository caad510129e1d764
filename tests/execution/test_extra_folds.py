"""Runs whose method validates on several folds."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.datasets import BIRDS_DEFINITION
from zslbench import api
from zslbench.execution.finetuning import plan_finetuning
from zslbench.features.cache import FeatureCache
from zslbench.planning import grid
from zslbench.planning.grid import build_partitions
from zslbench.planning.planner import make_plan

OPTIONS = {"changes": {"steps": 2}, "image_size": 32, "precision": "float32"}


@pytest.fixture
def dataset(synthetic_cub, definitions):
    definition = BIRDS_DEFINITION.replace("[[4, 5]]", "[[4, 5], [1, 3], [6, 7]]")
    (definitions / "splits" / "birds.yaml").write_text(definition)
    return api.prepare("birds", synthetic_cub.sources)


def make_request(**options):
    selection = {"datasets": ["birds"], "methods": ["composer-plus"], "seeds": 1}
    return api.Request("leaderboard", **(selection | OPTIONS | options))


def test_each_fold_has_its_own_shots_and_finetuned_backbone(dataset, workspace):
    plan = make_plan(make_request(shots=[1], setting="finetuned"), workspace)
    (run,) = plan.runs
    *partitions, _ = build_partitions(run.archive, run.config).values()
    assert len(partitions) == len(dataset.validation_folds) == len(run.shapes) - 1 > 1
    for partition, fold in zip(partitions, dataset.validation_folds, strict=True):
        assert dataset.labels[partition.shots].ravel().tolist() == sorted(fold)
        assert not np.isin(dataset.labels[partition.train], fold).any()
    cache = FeatureCache(workspace, plan.compute, plan.image_size, loads_weights=False)
    keys = {plan_finetuning(run, partition, cache).key for partition in partitions}
    assert len(keys) == len(partitions)


def test_config_has_extra_folds_only_if_they_are_used(dataset, workspace):
    for options in [{"select": "last"}, {"changes": {"folds": 1}}]:
        (run,) = make_plan(make_request(**options), workspace).runs
        assert "extra_folds" not in run.config.to_dict()


def test_large_fold_is_the_only_one(dataset, workspace, monkeypatch):
    monkeypatch.setattr(grid, "MAX_REPEATED_FOLD_CLASSES", len(dataset.validation_folds[0]) - 1)
    (run,) = make_plan(make_request(), workspace).runs
    assert list(build_partitions(run.archive, run.config)) == ["validation", "test"]


def test_fold_without_held_out_seen_samples_is_omitted(dataset):
    held_out = dataset.held_out & np.isin(dataset.labels, dataset.validation_folds[1])
    folds = replace(dataset, held_out=held_out).extra_folds
    assert [fold.validation_folds[0] for fold in folds] == dataset.validation_folds[2:]


def test_tune_reuses_every_fold_of_a_run(dataset, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api.run(make_request())
    entries = set((workspace.home / "work").glob("branches-*"))
    assert len(entries) == len(dataset.validation_folds) + 1
    api.tune("birds", method="composer-plus", search={"hub_penalty": "0,0.5"}, **OPTIONS)
    assert set((workspace.home / "work").glob("branches-*")) == entries
