"""SSE's chunked embedding and its simplex solver."""

import numpy as np
import pytest
import scipy.optimize
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from tests.support.runs import DEVICES
from tests.support.tensors import assert_close
from zslbench.methods.embedding import sse
from zslbench.methods.embedding.sse import CHUNK_ELEMENTS, ReluEmbedding, compute_class_mixtures


@pytest.mark.parametrize("device", DEVICES)
def test_relu_embedding_and_gradients_match_autograd(device, monkeypatch):
    monkeypatch.setitem(CHUNK_ELEMENTS, device, 350)
    monkeypatch.setattr(sse, "MAX_BLOCK_SAMPLES", 4)
    torch.manual_seed(0)
    features = torch.rand(11, 20, device=device)
    thresholds = torch.rand(6, 20, device=device, requires_grad=True)
    w = torch.rand(20, device=device, requires_grad=True)
    actual = ReluEmbedding.apply(features, thresholds, w)
    expected = (features[:, None] - thresholds).relu() @ w
    assert_close(actual, expected)

    grad_output = torch.randn(11, 6, device=device)
    actual_gradients = torch.autograd.grad(actual, [thresholds, w], grad_output)
    expected_gradients = torch.autograd.grad(expected, [thresholds, w], grad_output)
    for gradient_pair in zip(actual_gradients, expected_gradients, strict=True):
        assert_close(*gradient_pair)


@given(st.integers(0, 10_000), st.integers(1, 8), st.sampled_from([0.01, 1.0]))
def test_class_mixtures_match_constrained_least_squares(seed, seen_count, ridge):
    vectors = functional.normalize(torch.rand(seen_count + 1, 5, generator=torch.manual_seed(seed)))
    target, seen_vectors = vectors[:1], vectors[1:]
    # The last row has a large weight, which constrains the sum of the solution to 1.
    matrix = np.vstack([seen_vectors.T, ridge**0.5 * np.eye(seen_count), np.full(seen_count, 1e3)])
    expected, _ = scipy.optimize.nnls(matrix, np.r_[target[0].numpy(), np.zeros(seen_count), 1e3])
    actual = compute_class_mixtures(target, seen_vectors, ridge)[0].numpy()
    assert actual == pytest.approx(expected, abs=5e-3)
