"""The kernel ridge branch against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from tests.support.composer import compute_class_means, to_float64_array
from zslbench.methods.composer.plus import kernel_ridge
from zslbench.methods.composer.plus.kernel_ridge import (
    KERNEL_SCALE,
    RESIDUAL_WEIGHT,
    RIDGE,
    SHRINKAGE,
    KernelRidgeClassifier,
    select_power,
)
from zslbench.methods.seen import Seen
from zslbench.training.scalers import power_normalize


def predict_means(seen_vectors, class_means, class_vectors):
    regression = KernelRidge(RIDGE, kernel="rbf", gamma=KERNEL_SCALE / 2)
    return regression.fit(seen_vectors, class_means).predict(class_vectors)


def compute_expected_scores(features, task):
    features = normalize(features)
    features -= features.mean(axis=0)
    means = compute_class_means(features, task)
    class_vectors = to_float64_array(task.class_vectors)
    scatter = class_vectors[: len(means)].T @ class_vectors[: len(means)]
    scatter += 0.3 * np.trace(scatter) / len(scatter) * np.eye(len(scatter))
    class_vectors = normalize(class_vectors @ scipy.linalg.fractional_matrix_power(scatter, -0.35))
    seen_vectors = class_vectors[: len(means)]
    residuals = []
    for label, mean in enumerate(means):
        is_other = np.arange(len(means)) != label
        (predicted,) = predict_means(seen_vectors[is_other], means[is_other], seen_vectors[[label]])
        residuals.append(mean - predicted)
    within = np.cov(features - means[task.labels.numpy()], rowvar=False, bias=True)
    covariance = within + RESIDUAL_WEIGHT * np.mean(
        [np.outer(row, row) for row in residuals], axis=0
    )
    covariance += SHRINKAGE * np.trace(within) / len(within) * np.eye(len(within))
    whitening = scipy.linalg.inv(scipy.linalg.sqrtm(covariance))
    prototypes = predict_means(seen_vectors, means, class_vectors)
    return normalize(features @ whitening) @ normalize(prototypes @ whitening).T


@pytest.mark.parametrize(("shift", "has_many_classes"), [(0, False), (-0.1, False), (0, True)])
def test_kernel_ridge_scores_match_sklearn(task, shift, has_many_classes, monkeypatch):
    if has_many_classes:
        monkeypatch.setattr(kernel_ridge, "MAX_FLOAT64_CLASSES", 0)
        monkeypatch.setattr(kernel_ridge, "KERNEL_BLOCK_SIZE", 3)
    _, pooled = task.regions.split_pooled_features()
    seen = Seen.of(replace(task, regions=pooled))
    features = seen.features.add_(shift).clone()
    power = select_power(features)
    seen.transform_features(lambda chunk: power_normalize(chunk, power))
    classifier = KernelRidgeClassifier.fit(seen, power, vector_whitening=0.35)
    prototypes = classifier.predict_prototypes(task.class_vectors)
    actual = classifier.embed_features(features) @ prototypes.T

    features = to_float64_array(features)
    if shift == 0:  # Only non-negative features get a square root.
        features = np.sqrt(features)
    expected = compute_expected_scores(features, task)
    assert to_float64_array(actual) == pytest.approx(expected, abs=1e-3)
