"""Linear algebra that tolerates degenerate inputs, and that scales to many rows."""

from contextlib import suppress

import torch
from torch import Tensor

from zslbench.runtime.devices import get_widest_dtype
from zslbench.training.class_statistics import CHUNK_ROWS

GRAM_BLOCK_SIZE = 256
"""The number of rows of a Gram matrix that one matrix multiplication computes."""
INVERSE_BLOCK_SIZE = 1024


def compute_eigh(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return the ascending eigenvalues and the eigenvectors of a covariance or Gram matrix.

    LAPACK can fail to converge, or return NaN, when many rows are exactly zero, as they are for
    channels that no image activates. A shift of the diagonal fills those rows and preserves the
    eigenvectors.

    Args:
        matrix: Positive semidefinite, of shape (size, size). Only the lower triangle is read.
    """
    with suppress(torch.linalg.LinAlgError):  # type: ignore[attr-defined]
        eigenvalues, eigenvectors = torch.linalg.eigh(matrix)
        if eigenvalues.isfinite().all() and eigenvectors.isfinite().all():
            return eigenvalues, eigenvectors
    shifted = matrix.to(get_widest_dtype(matrix.device), copy=True)
    shift = shifted.diagonal().mean().item() or 1.0
    shifted.diagonal().add_(shift)
    eigenvalues, eigenvectors = torch.linalg.eigh(shifted)
    return (eigenvalues - shift).to(matrix.dtype), eigenvectors.to(matrix.dtype)


def compute_gram(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """Return `rows.T @ rows` in `dtype`, in about half the multiplications of that expression."""
    column_count = rows.shape[1]
    gram = rows.new_zeros(column_count, column_count, dtype=dtype)
    for chunk in rows.split(CHUNK_ROWS):
        chunk = chunk.to(dtype)
        for start in range(0, column_count, GRAM_BLOCK_SIZE):
            stop = start + GRAM_BLOCK_SIZE
            gram[start:stop, :stop] += chunk[:, start:stop].T @ chunk[:, :stop]
    return gram.tril() + gram.tril(-1).T


def compute_inverse_diagonal(cholesky_factor: Tensor) -> Tensor:
    """Return the diagonal of (L Lᵀ)⁻¹, given the lower triangular L, without storing the inverse.

    It consists of the squared column norms of L⁻¹, whose entries above the diagonal are zero.
    """
    size = len(cholesky_factor)
    blocks = []
    for start in range(0, size, INVERSE_BLOCK_SIZE):
        columns = cholesky_factor.new_zeros(size - start, min(INVERSE_BLOCK_SIZE, size - start))
        columns.diagonal().fill_(1)
        trailing_factor = cholesky_factor[start:, start:]
        columns = torch.linalg.solve_triangular(trailing_factor, columns, upper=False)
        blocks.append(columns.square_().sum(dim=0))
    return torch.cat(blocks)


def compute_product_std(left: Tensor, right: Tensor) -> Tensor:
    """Return the standard deviation of the entries of `left @ right.T`, without forming it.

    Args:
        left: Of shape (left_rows, columns).
        right: Of shape (right_rows, columns).
    """
    left_mean, right_mean = left.mean(dim=0), right.mean(dim=0)
    left, right = left - left_mean, right - right_mean
    covariance_product = compute_gram(left, left.dtype) * compute_gram(right, right.dtype)
    variance = (
        covariance_product.sum() / len(left) / len(right)
        + (left @ right_mean).square().mean()
        + (right @ left_mean).square().mean()
    )
    return variance.clamp(min=0).sqrt()
