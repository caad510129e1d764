"""GPFR's complete training, on synthetic features."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.support.runs import DEVICES
from zslbench.errors import ZslbenchError
from zslbench.features.feature_set import FeatureSet
from zslbench.methods.base import Task
from zslbench.methods.gpfr import method
from zslbench.methods.gpfr.method import GPFR, Predictor
from zslbench.runtime.compute import Compute
from zslbench.storage.artifact_cache import ArtifactCache
from zslbench.training.cost_model import ProblemShape

BINARY_ATTRIBUTES = torch.cartesian_prod(*[torch.tensor([0.0, 1])] * 5)
"""A class for each of the 32 combinations of 5 binary attributes."""
NOVEL_CLASSES = [3, 12, 21, 26]


def create_gpfr(**overrides):
    return GPFR(hidden=8, epochs=30, lr=0.01, predictor_lr=0.01, pseudo_size=100, **overrides)


def make_synthetic_task(
    workspace,
    class_attributes=BINARY_ATTRIBUTES,
    novel_classes=NOVEL_CLASSES,
    device="cpu",
    precision="float32",
):
    """Create a task whose features are a noisy linear function of `class_attributes`.

    Returns:
        The task, and a function from checkpoints to their final accuracy on the novel classes.
    """
    torch.manual_seed(0)
    class_count, attribute_count = class_attributes.shape
    labels = torch.arange(class_count).repeat(12)
    features = class_attributes[labels] @ torch.randn(attribute_count, 40)
    features += 0.3 * torch.randn_like(features)
    samples = FeatureSet.from_tensor(features, Compute.select(device, precision), pooled=True)
    is_novel = torch.isin(torch.arange(class_count), torch.tensor(novel_classes))
    train_indices = np.flatnonzero(~is_novel[labels])
    test_indices = np.flatnonzero(is_novel[labels])
    task = Task(
        regions=samples.get_subset(train_indices),
        labels=labels[train_indices],
        class_vectors=functional.normalize(class_attributes).to(device),
        descriptions=class_attributes.to(device),
        novel=is_novel.to(device),
        candidates=is_novel.to(device),
        attribute_vectors=torch.zeros(0),
        seed=0,
        shelf=ArtifactCache(workspace, [class_attributes.tolist(), device, precision]),
    )

    def compute_accuracy(checkpoints):
        scores = checkpoints.scores(samples.get_batch(torch.from_numpy(test_indices)))[-1].cpu()
        assert scores.isfinite().all()
        predicted_labels = scores.masked_fill(~is_novel, -torch.inf).argmax(dim=1)
        return (predicted_labels == labels[test_indices]).float().mean()

    return task, compute_accuracy


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("overrides", [{}, {"components": 8}, {"validation_classes": 3}])
def test_gpfr_learns_novel_classes(workspace, device, precision, overrides):
    task, compute_accuracy = make_synthetic_task(workspace, device=device, precision=precision)
    assert compute_accuracy(create_gpfr(**overrides).fit(task)) == 1


@pytest.mark.parametrize("device", DEVICES)
def test_sampled_softmax_separates_classes_of_different_groups(workspace, device, monkeypatch):
    monkeypatch.setattr(method, "GROUP_CLASS_COUNT", 12)
    task, compute_accuracy = make_synthetic_task(workspace, device=device)
    task = replace(task, candidates=torch.ones_like(task.candidates))
    checkpoints = create_gpfr().model_copy(update={"full_softmax_limit": 12}).fit(task)
    assert compute_accuracy(checkpoints) == 1
    seen_scores = checkpoints.scores(task.regions.get_batch(torch.arange(len(task.labels))))
    assert (seen_scores[-1].argmax(dim=1).cpu() == task.labels).float().mean() > 0.95
    assert not seen_scores[0].equal(seen_scores[-1])


def test_gpfr_learns_multivalued_attributes(workspace):
    values = torch.cartesian_prod(torch.arange(4), torch.arange(4))
    class_attributes = torch.eye(4)[values].flatten(1)
    task, compute_accuracy = make_synthetic_task(workspace, class_attributes, [0, 5, 11])
    assert compute_accuracy(create_gpfr(group=4, alpha="1,0.5").fit(task)) == 1


def test_gpfr_learns_when_no_vector_reaches_thresholds(workspace):
    task, compute_accuracy = make_synthetic_task(workspace)
    assert compute_accuracy(create_gpfr(positive=0.999_999_9, negative=1e-9).fit(task)) == 1


def test_gpfr_ignores_attributes_that_are_constant_in_seen_classes(workspace):
    novel_only = torch.zeros(len(BINARY_ATTRIBUTES), 1)
    novel_only[NOVEL_CLASSES[:2]] = 0.01
    class_attributes = torch.cat([BINARY_ATTRIBUTES, novel_only, 1 - novel_only], dim=1)
    task, compute_accuracy = make_synthetic_task(workspace, class_attributes)
    checkpoints = create_gpfr().fit(task)
    assert checkpoints.repository.bucket_sizes[5, 1] == 0
    assert checkpoints.repository.bucket_sizes[6, 0] == 0
    assert compute_accuracy(checkpoints) == 1


def test_gpfr_trains_on_per_sample_labels(workspace):
    task, compute_accuracy = make_synthetic_task(workspace)
    inverted_labels = (0.67 - 0.34 * BINARY_ATTRIBUTES[task.labels]).half()
    assert compute_accuracy(create_gpfr().fit(replace(task, attribute_labels=inverted_labels))) == 0


def test_extractor_is_independent_of_validation_classes(workspace):
    gpfr = create_gpfr(validation_classes=5)
    task, _ = make_synthetic_task(workspace)
    is_validation = gpfr.get_validation_mask(task)
    validation_classes = set(task.labels[is_validation].tolist())
    assert len(validation_classes) == 5

    features = task.regions.get_batch(torch.arange(len(task.labels)))
    features[is_validation] = 99
    perturbed_task = replace(
        task,
        regions=FeatureSet.from_tensor(features, task.regions.compute, pooled=True),
        shelf=ArtifactCache(workspace, "perturbed"),
    )
    checkpoints = gpfr.fit(task)
    perturbed_state = gpfr.fit(perturbed_task).extractor.state_dict()
    torch.testing.assert_close(perturbed_state, checkpoints.extractor.state_dict(), rtol=0, atol=0)
    assert set(checkpoints.predicted_classes.tolist()) == {*NOVEL_CLASSES, *validation_classes}


def test_validation_selects_best_predictor_so_far(workspace, monkeypatch):
    iter_predictors = GPFR._iter_predictors

    def iter_alternating_predictors(*arguments):
        *_, trained = iter_predictors(*arguments)
        negated = Predictor(-trained.weight, -trained.bias)
        return iter([negated, trained, negated])

    monkeypatch.setattr(GPFR, "_iter_predictors", iter_alternating_predictors)
    task, compute_accuracy = make_synthetic_task(workspace)
    assert compute_accuracy(create_gpfr(validation_classes=3).fit(task)) == 1
    assert compute_accuracy(create_gpfr().fit(task)) == 0


def test_repository_subsamples_large_training_set(workspace, monkeypatch):
    monkeypatch.setattr(method, "MAX_REPOSITORY_SAMPLES", 60)
    task, compute_accuracy = make_synthetic_task(workspace)
    checkpoints = create_gpfr().fit(task)
    assert checkpoints.repository.bucket_sizes.sum(dim=1).max() == 60
    assert compute_accuracy(checkpoints) == 1


@pytest.mark.parametrize(
    ("hyperparameters", "message"),
    [
        ({"group": 2}, "group=2 does not divide the 5 attributes"),
        ({"alpha": "1,2"}, "alpha has 2 weights for 5 attributes"),
        ({"validation_classes": 28}, "leaves none of the 28 seen classes"),
        ({"hidden": 10**8}, "Set `hidden` lower"),
        ({"pseudo_size": 10**8}, "Set `pseudo_size` lower"),
    ],
)
def test_validate_size_error_names_hyperparameter(hyperparameters, message):
    shape = ProblemShape(
        sample_count=600,
        class_count=32,
        attribute_count=5,
        region_count=1,
        channel_count=16,
        backbone_multiplications=0,
        novel_class_count=4,
        candidate_class_count=32,
    )
    with pytest.raises(ZslbenchError, match=message):
        GPFR(**hyperparameters).validate_size(shape)
