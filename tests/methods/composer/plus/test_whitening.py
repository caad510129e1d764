"""The randomized PCA and the whitening against scikit-learn."""

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

from zslbench.features.feature_set import FeatureSet
from zslbench.methods.composer.plus import whitening as whitening_module
from zslbench.methods.composer.plus.whitening import (
    RegionSampler,
    compute_principal_components,
    fit_whitening,
)
from zslbench.runtime.compute import Compute


@pytest.mark.parametrize("channel_count", [10, 200])
@pytest.mark.parametrize("min_gram_rows", [1, 10_000])
def test_principal_components_match_sklearn(channel_count, min_gram_rows, monkeypatch):
    monkeypatch.setattr(whitening_module, "MIN_GRAM_ROWS", min_gram_rows)
    rng = np.random.default_rng(0)
    rotation, _ = np.linalg.qr(rng.standard_normal((channel_count, channel_count)))
    rows = rng.standard_normal((1000, channel_count)) / np.arange(1, channel_count + 1) @ rotation
    rows -= rows.mean(axis=0)
    expected = PCA(8, svd_solver="full").fit(rows)

    variances, components = compute_principal_components(torch.from_numpy(rows).float(), 8, rng)

    assert variances.numpy()[::-1] == pytest.approx(expected.explained_variance_, rel=0.01)
    cosines = (components.numpy().T[::-1] * expected.components_).sum(axis=1)
    assert np.abs(cosines) == pytest.approx(1, abs=1e-3)


def test_whitened_regions_are_centered_uncorrelated_and_of_unit_length():
    torch.manual_seed(0)
    regions = torch.randn(400, 5, 12) @ torch.randn(12, 12) + 3
    features = FeatureSet.from_tensor(regions, Compute.select("cpu", "float32"))
    sampler = RegionSampler(features, torch.arange(400), batch_size=400, regions_per_sample=5)

    whitening = fit_whitening(sampler, np.random.default_rng(0), 6, 0.3)
    whitened = whitening.whiten_regions(regions).flatten(0, 1)

    covariance = whitened.T @ whitened / len(whitened)
    assert whitened.mean(dim=0).abs().max() < 1e-4
    assert covariance.trace().item() == pytest.approx(1, abs=1e-3)
    assert (covariance - covariance.diag().diag()).abs().max() < 1e-4
