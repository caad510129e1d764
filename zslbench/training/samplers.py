"""Samplers of training batches. They take labels on the CPU, and yield sample indices there."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from zslbench.data.dataset import Indices

BLOCK_SIZE = 100
"""The number of steps whose batches are sampled in one vectorized operation."""


def count_steps(sample_count: int, batch_size: int, epochs: float) -> int:
    """Return the number of batches in `epochs`, including each epoch's incomplete last batch."""
    return math.ceil(epochs * math.ceil(sample_count / batch_size))


def iter_shuffled_batches(indices: Tensor, batch_size: int, epochs: int) -> Iterator[Tensor]:
    """Yield batches of `indices`, which torch's global generator shuffles for each epoch."""
    for _ in range(epochs):
        yield from indices[torch.randperm(len(indices))].split(batch_size)


def iter_full_batches(
    sample_count: int, batch_size: int, rng: np.random.Generator
) -> Iterator[Tensor]:
    """Yield shuffled batches of equal size indefinitely.

    The last batch of an epoch is padded with the first samples of that epoch.
    """
    epoch_shape = count_steps(sample_count, batch_size, 1), min(batch_size, sample_count)
    while True:
        yield from torch.from_numpy(np.resize(rng.permutation(sample_count), epoch_shape))


def group_by_class(labels: Tensor) -> tuple[Indices, Indices, Indices]:
    """Sort the samples by class.

    Args:
        labels: Class indices of shape (samples,).

    Returns:
        The sample indices in stable order of class, then the start offset in that order and the
        sample count of each class that occurs in `labels`.
    """
    order = np.argsort(labels.numpy(), kind="stable")
    _, starts, counts = np.unique(labels.numpy()[order], return_index=True, return_counts=True)
    return order, starts, counts


def shuffle_within_classes(order: Indices, counts: Indices, rng: np.random.Generator) -> Indices:
    """Return the `order` from `group_by_class` with the samples of each class shuffled."""
    class_indices = np.arange(len(counts)).repeat(counts)
    return order[np.lexsort((rng.random(len(order)), class_indices))]


def iter_balanced_blocks(
    labels: Tensor, batch_size: int, rng: np.random.Generator
) -> Iterator[Tensor]:
    """Yield blocks of batches indefinitely. A batch has at most one sample of each class.

    Yields:
        Sample indices of shape (BLOCK_SIZE, min(batch_size, classes)).
    """
    order, starts, counts = group_by_class(labels)
    while True:
        classes = sample_distinct_classes(len(counts), batch_size, rng)
        yield torch.from_numpy(order[starts[classes] + rng.integers(counts[classes])])


def iter_episodes(
    labels: Tensor, ways: int, samples_per_class: int, rng: np.random.Generator
) -> Iterator[Tensor]:
    """Yield episodes of distinct classes indefinitely. Samples repeat only if a class has too few.

    Yields:
        Sample indices of shape (min(ways, classes), samples_per_class).
    """
    order, starts, counts = group_by_class(labels)
    while True:
        order = shuffle_within_classes(order, counts, rng)
        classes = sample_distinct_classes(len(counts), ways, rng)[:, :, None]
        offsets = (rng.integers(counts[classes]) + np.arange(samples_per_class)) % counts[classes]
        yield from torch.from_numpy(order[starts[classes] + offsets])


def sample_distinct_classes(
    class_count: int, limit: int, rng: np.random.Generator, row_count: int = BLOCK_SIZE
) -> Indices:
    """Return `row_count` rows of at most `limit` class indices, sampled without replacement."""
    keys = rng.random((row_count, class_count))
    classes = keys.argpartition(min(limit, class_count) - 1, axis=1)[:, :limit]
    return np.take_along_axis(classes, np.take_along_axis(keys, classes, 1).argsort(axis=1), 1)
