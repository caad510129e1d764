"""Composer+ with text embeddings, against plain equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from torch.nn import functional

from benchmarks.reference.tasks import add_random_shots
from tests.support.composer import compute_class_means, to_float64_array
from tests.support.tensors import assert_close
from zslbench.methods.base import ClassText
from zslbench.methods.composer.plus.ensemble import SCORE_STD
from zslbench.methods.composer.plus.method import ComposerPlus
from zslbench.methods.composer.plus.text import RIDGE, TextPrior
from zslbench.methods.composer.recogniser import Recogniser


@pytest.fixture
def text_task(task):
    """A task with attributes, and with text embeddings in the pooled features' space."""
    _, pooled = task.regions.split_pooled_features()
    generator = torch.Generator().manual_seed(0)
    embeddings = torch.randn(len(task.novel), pooled.channel_count, generator=generator)
    embeddings = functional.normalize(embeddings).to(task.device)
    return replace(task, text=ClassText(embeddings, True, False))


def compute_scores(task, **hyperparameters):
    samples = task.regions.get_batch(torch.arange(len(task.labels)))
    return ComposerPlus(steps=5, **hyperparameters).fit(task).scores(samples)[0]


def test_zero_weights_give_the_scores_of_attributes_alone(task, text_task):
    actual = compute_scores(text_task, text_weight=0, text_prior=0)
    assert_close(actual, compute_scores(task), 1e-5)


def test_similarity_adds_standardized_cosines(text_task):
    _, pooled = text_task.regions.split_pooled_features()
    features = to_float64_array(pooled.get_batch(torch.arange(len(text_task.labels)))[:, 0])
    is_seen = ~text_task.novel.cpu().numpy()
    cosines = normalize(features) @ to_float64_array(text_task.text.embeddings).T
    cosines -= cosines[:, is_seen].mean(axis=1, keepdims=True)
    std = compute_class_means(cosines[:, is_seen], text_task).std()
    actual = compute_scores(text_task, text_weight=2) - compute_scores(text_task, text_weight=0)
    assert_close(actual, torch.from_numpy(2 * SCORE_STD * cosines / std).to(actual), 1e-4)


def test_prior_is_a_ridge_regression_on_seen_classes(text_task):
    task = replace(text_task, text=text_task.text._replace(is_in_feature_space=False))
    model = ComposerPlus(steps=5, text_prior=0.7).fit(task).export_recogniser(0)
    attributes = task.class_vectors.clone()
    attributes[-1] = torch.nan
    actual, _ = model.build_class_weights(attributes, task.novel, None, task.text.embeddings)

    is_seen, sizes = ~task.novel.cpu().numpy(), [task.attribute_count]
    keys = to_float64_array(task.text.embeddings)
    keys = normalize(keys - keys[is_seen].mean(axis=0))
    described, _ = replace(model, text_prior=None).build_class_weights(attributes, task.novel)
    vectors, prototypes = np.hsplit(to_float64_array(described), sizes)
    _, means = np.hsplit(to_float64_array(model.hubness_correction.class_means), sizes)
    seen_vectors = to_float64_array(model.kernel_ridge.seen_vectors)
    expected = []
    for part, targets in [(vectors, seen_vectors), (prototypes, normalize(means))]:
        regression = Ridge(RIDGE, fit_intercept=False).fit(keys[is_seen], targets)
        expected.append(normalize(np.nan_to_num(part) + 0.7 * normalize(regression.predict(keys))))
    assert_close(actual, torch.from_numpy(np.hstack(expected)).to(actual), 1e-4)


def test_stored_tensors_give_the_same_scores(text_task):
    checkpoints = ComposerPlus(steps=5).fit(text_task)
    model = Recogniser.from_tensors(checkpoints.export_recogniser(0).to_tensors(), text_task.dtype)
    class_weights = model.build_class_weights(
        text_task.class_vectors, text_task.novel, text_embeddings=text_task.text.embeddings
    )
    samples = text_task.regions.get_batch(torch.arange(4))
    assert torch.equal(model.compute_scores(samples, class_weights), checkpoints.scores(samples)[0])


def test_shots_change_only_the_trained_branches(text_task):
    task = add_random_shots(text_task, 2)
    weights = [
        ComposerPlus(steps=5).fit(variant).class_weights.weights for variant in (text_task, task)
    ]
    is_changed = (weights[0] != weights[1])[task.novel].any(dim=0)
    dimension_count = task.text.embeddings.shape[1]
    assert is_changed[:-dimension_count].all()
    assert not is_changed[-dimension_count:].any()


@pytest.mark.parametrize("class_count", [5, 12])
def test_text_prior_matches_sklearn_with_fewer_or_more_classes_than_dimensions(class_count):
    embeddings, vectors = torch.randn(2, class_count, 8, generator=torch.manual_seed(0))
    prior = TextPrior.fit(embeddings, vectors, vectors, weight=1)
    keys = normalize(to_float64_array(embeddings - embeddings.mean(dim=0)))
    expected = Ridge(RIDGE, fit_intercept=False).fit(keys, to_float64_array(vectors)).coef_.T
    assert to_float64_array(prior.vector_weights) == pytest.approx(expected, abs=1e-4)
