"""Deterministic sums and means of the features of each class."""

import torch
from torch import Tensor

from zslbench.runtime.devices import get_widest_dtype

CHUNK_ROWS = 4096


def sum_by_class(features: Tensor, labels: Tensor, class_count: int) -> Tensor:
    """Sum the features of each class on the CPU, which adds in a fixed order, unlike CUDA.

    Args:
        features: Vectors of shape (samples, channels).
        labels: Class indices of shape (samples,), less than `class_count`.

    Returns:
        Sums of shape (classes, channels), on the device of `features` and in its widest dtype.
    """
    sums = torch.zeros(class_count, features.shape[1], dtype=torch.float64, device="cpu")
    chunks = zip(features.split(CHUNK_ROWS), labels.split(CHUNK_ROWS), strict=True)
    for chunk_features, chunk_labels in chunks:
        sums.index_add_(0, chunk_labels.cpu(), chunk_features.cpu().double())
    return sums.to(get_widest_dtype(features.device)).to(features.device)


def average_by_class(features: Tensor, labels: Tensor, class_count: int) -> Tensor:
    """Average the features of each class. The arguments are those of `sum_by_class`.

    Returns:
        Float32 means of shape (classes, channels), which are 0 for a class with no sample.
    """
    sample_counts = labels.bincount(minlength=class_count).clamp(min=1).to(features.device)
    return (sum_by_class(features, labels, class_count) / sample_counts[:, None]).float()
