"""The eigendecomposition of degenerate matrices, and the blocked operations."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from zslbench.training import linalg
from zslbench.training.linalg import compute_eigh


@pytest.mark.parametrize(("sample_count", "active_fraction"), [(12, 0.1), (30, 0.3), (3, 0)])
def test_eigh_decomposes_a_covariance_with_inactive_channels(sample_count, active_fraction):
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(sample_count, 512, generator=generator).relu()
    features = functional.normalize(
        features * (torch.rand(512, generator=generator) < active_fraction)
    )
    features -= features.mean(dim=0)
    covariance = features.T @ features / sample_count
    values, vectors = compute_eigh(covariance)
    torch.testing.assert_close(vectors * values @ vectors.T, covariance, atol=1e-6, rtol=0)
    torch.testing.assert_close(vectors.T @ vectors, torch.eye(512), atol=1e-4, rtol=0)


@pytest.mark.parametrize("raises", [True, False])
def test_eigh_recovers_from_a_convergence_failure(raises, monkeypatch):
    eigh = torch.linalg.eigh

    def fail_on_zero_rows(matrix):
        if matrix.diagonal().all():
            return eigh(matrix)
        if raises:
            raise torch.linalg.LinAlgError("The algorithm failed to converge")
        return matrix.diagonal(), matrix * torch.nan

    monkeypatch.setattr(torch.linalg, "eigh", fail_on_zero_rows)
    values, vectors = compute_eigh(torch.tensor([[2.0, 0, 0], [0, 0, 0], [1, 0, 2]]))
    assert values.tolist() == pytest.approx([0, 1, 3], abs=1e-6)
    assert vectors[:, 2].abs().tolist() == pytest.approx([0.5**0.5, 0, 0.5**0.5], abs=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 12), st.integers(1, 12))
def test_blocked_operations_match_their_definitions(seed, row_count, column_count):
    generator = torch.Generator().manual_seed(seed)
    left = torch.randn(row_count, column_count, generator=generator, dtype=torch.float64) + 2
    right = torch.randn(5, column_count, generator=generator, dtype=torch.float64) - 1
    matrix = left.T @ left + torch.eye(column_count)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CHUNK_ROWS", "GRAM_BLOCK_SIZE", "INVERSE_BLOCK_SIZE"):
            patch.setattr(linalg, name, 5)
        gram = linalg.compute_gram(left, torch.float64)
        inverse_diagonal = linalg.compute_inverse_diagonal(torch.linalg.cholesky(matrix))
        std = linalg.compute_product_std(left, right)
    torch.testing.assert_close(gram, left.T @ left)
    torch.testing.assert_close(inverse_diagonal, matrix.inverse().diagonal())
    torch.testing.assert_close(std, (left @ right.T).std(correction=0))
