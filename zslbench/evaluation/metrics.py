"""Per-class accuracy, the harmonic mean and average precision. Scores are percentages."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from zslbench.data.dataset import Indices

Floats = NDArray[np.float64]

COLUMN_BLOCK_SIZE = 64
"""The number of columns that are transposed at once, so that each cache line is read once."""


def compute_class_weights(labels: Indices) -> Floats:
    """Return each sample's weight in the mean of per-class accuracies. The weights sum to 100."""
    _, class_indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return np.asarray(100 / (len(counts) * counts[class_indices]))


def compute_harmonic_mean(seen: Floats, novel: Floats) -> Floats:
    return 2 * seen * novel / np.maximum(seen + novel, np.finfo(float).tiny)


def compute_precisions(scores: NDArray[np.floating], labels: Indices) -> Floats:
    """Compute the precision at which each sample's class retrieves it. Ties rank together.

    Args:
        scores: Of shape (samples, classes).
        labels: Class indices of shape (samples,).

    Returns:
        Precisions in (0, 1], of shape (samples,).
    """
    precisions = np.empty(len(labels))
    indices_by_class = split_by_label(np.arange(len(labels)), labels, scores.shape[1])
    for column, indices in zip(_iter_columns(scores), indices_by_class, strict=True):
        relevant = column[indices]
        retrieved = column.compress(column >= relevant.min(initial=np.inf))
        relevant_counts = len(relevant) - np.searchsorted(np.sort(relevant), relevant)
        retrieved_counts = len(retrieved) - np.searchsorted(np.sort(retrieved), relevant)
        precisions[indices] = relevant_counts / retrieved_counts
    return precisions


def find_top_samples(scores: NDArray[np.floating], count: int) -> Indices:
    """Return the samples with each class's highest scores. The earlier sample wins a tie.

    Args:
        scores: Of shape (samples, classes).
        count: The maximum number of samples per class.

    Returns:
        Sample indices by descending score, of shape (classes, min(count, samples)).
    """
    count = min(count, len(scores))
    top_samples = np.empty((scores.shape[1], count), dtype=np.int64)
    for label, column in enumerate(_iter_columns(scores)):
        candidates = np.flatnonzero(column >= np.partition(column, -count)[-count])
        top_samples[label] = candidates[(-column[candidates]).argsort(kind="stable")[:count]]
    return top_samples


def split_by_label[Value: np.generic](
    values: NDArray[Value], labels: Indices, class_count: int = 0
) -> list[NDArray[Value]]:
    """Return the `values` of each label, in their order, for at least `class_count` labels."""
    stops = np.bincount(labels, minlength=class_count).cumsum()
    return np.split(values[labels.argsort(kind="stable")], stops[:-1])


def _iter_columns(scores: NDArray[np.floating]) -> Iterator[NDArray[np.floating]]:
    """Yield a contiguous copy of each column."""
    for start in range(0, scores.shape[1], COLUMN_BLOCK_SIZE):
        yield from scores[:, start : start + COLUMN_BLOCK_SIZE].T.copy()
