"""CE-GZSL's comparator, which scores every pair of an embedding and a class vector."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from zslbench.methods.critic import INIT_STD, NEGATIVE_SLOPE
from zslbench.methods.generative import make_linear_layer

BLOCK_ELEMENTS = {"cpu": 1 << 20, "cuda": 1 << 27, "mps": 1 << 25}
"""The number of hidden activations that exist at once. On a CPU they fit in the cache."""


class Comparator(nn.Module):
    """C(h, a) = w · LeakyReLU(W [h; a] + b), up to a term that is equal for all classes.

    The hidden layer's input is p + q, with p = W_h h computed once per sample and q = W_a a + b
    once per class. With slope s, LeakyReLU(p + q) = s p + q + (1 - s) max(p, -q). The term s p
    and an output bias would cancel in a softmax over the classes, so both are omitted.
    """

    def __init__(self, embedding_size: int, attribute_count: int, hidden_size: int) -> None:
        super().__init__()
        self.embedding_layer = nn.Linear(embedding_size, hidden_size, bias=False)
        nn.init.normal_(self.embedding_layer.weight, std=INIT_STD)
        self.class_layer = make_linear_layer(attribute_count, hidden_size)
        self.output_weight = nn.Parameter(INIT_STD * torch.randn(hidden_size))

    def forward(self, embeddings: Tensor, class_vectors: Tensor) -> Tensor:
        """Return float32 scores of shape (batch, classes).

        Args:
            embeddings: Vectors of shape (batch, embedding_size).
            class_vectors: Vectors of shape (classes, attributes).
        """
        sample_terms = self.embedding_layer(embeddings).float()
        class_terms = self.class_layer(class_vectors).float()
        with torch.autocast(embeddings.device.type, enabled=False):
            maxima = _WeightedMaxima.apply(sample_terms, -class_terms, self.output_weight)
            return class_terms @ self.output_weight + (1 - NEGATIVE_SLOPE) * maxima


class _WeightedMaxima(torch.autograd.Function):
    """Computes Σⱼ weights[j] · max(rows[n, j], columns[c, j]) for all n and c, in blocks of rows.

    The backward pass compares the inputs again, so no tensor with all three axes is stored.
    """

    @staticmethod
    def forward(context: Any, rows: Tensor, columns: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(rows, columns, weights)
        scores = rows.new_empty(len(rows), len(columns))
        for block, buffer in _iter_blocks(rows, columns):
            scores[block] = torch.maximum(rows[block, None], columns, out=buffer) @ weights
        return scores

    @staticmethod
    def backward(context: Any, grad_scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, columns, weights = context.saved_tensors
        # Both are sums of `grad_scores` over the pairs in which that input is the maximum.
        row_sums = torch.empty_like(rows)
        column_sums = grad_scores.sum(dim=0)[:, None].expand_as(columns).clone()
        for block, buffer in _iter_blocks(rows, columns):
            is_row_larger = torch.gt(rows[block, None], columns, out=buffer)
            grad_maxima = is_row_larger.mul_(grad_scores[block, :, None])
            row_sums[block] = grad_maxima.sum(dim=1)
            column_sums -= grad_maxima.sum(dim=0)
        grad_weights = (row_sums * rows).sum(dim=0) + (column_sums * columns).sum(dim=0)
        return row_sums * weights, column_sums * weights, grad_weights


def _iter_blocks(rows: Tensor, columns: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Yield slices of `rows`, each with a reused buffer of shape (block, *columns.shape)."""
    block_size = max(1, BLOCK_ELEMENTS[rows.device.type] // columns.numel())
    buffer = rows.new_empty(min(block_size, len(rows)), *columns.shape)
    for start in range(0, len(rows), block_size):
        yield slice(start, start + block_size), buffer[: len(rows) - start]
