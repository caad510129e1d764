"""A closed-form classifier of image-level features, for any class that has a class vector.

Kernel ridge regression predicts a class's mean feature, its prototype, from its vector. Samples are
scored by cosine similarity to that prototype, after whitening two kinds of error: the variation
within a class, and the regression's leave-one-out residuals.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from zslbench.methods.seen import Seen
from zslbench.runtime.devices import to_widest_dtype
from zslbench.training.linalg import compute_gram, compute_inverse_diagonal
from zslbench.training.scalers import power_normalize

KERNEL_SCALE = 0.5
"""The inverse of the Gaussian kernel's variance."""
RIDGE = 0.03
SHRINKAGE = 1.5
"""It is added to the error covariance's diagonal, in units of the mean within-class variance."""
RESIDUAL_WEIGHT = 0.5
"""The weight of the residuals' covariance, if that within a class has 1."""
MAX_FLOAT64_CLASSES = 4_096
"""With more seen classes the regression is solved in float32, in half the time and memory."""
KERNEL_BLOCK_SIZE = 1_024
"""The number of classes whose rows of the kernel matrix are computed at once."""


class KernelRidgeClassifier(NamedTuple):
    """Scores are the inner products of `embed_features` with `predict_prototypes`."""

    power: Tensor
    """The scalar exponent that is applied to the pooled features before L2 normalization."""
    mean: Tensor
    """The mean of the normalized training features, with shape (channels,)."""
    whitening: Tensor
    """Of shape (channels, components)."""
    seen_vectors: Tensor
    """The seen classes' vectors, of shape (seen classes, attributes)."""
    kernel_scale: Tensor
    coefficients: Tensor
    """The whitened dual coefficients, of shape (seen classes, components)."""
    score_scale: Tensor
    """The scalar factor on the cosine similarities."""
    vector_projection: Tensor | None = None
    """Partly whitens class vectors for the kernel. Its shape is (attributes, rank)."""

    @classmethod
    def fit(cls, seen: Seen, power: Tensor, vector_whitening: float) -> Self:
        """Fit the classifier. This centers `seen.features` in place.

        Args:
            seen: Has the normalized pooled features, followed by any attended features.
            power: The exponent that the pooled features were normalized with.
            vector_whitening: Each principal component of the class vectors is divided by this
                power of its variance.
        """
        mean = seen.features.mean(dim=0)
        seen.features.sub_(mean)
        class_sums = seen.compute_class_sums()
        class_means = class_sums / seen.counts[:, None]
        within_covariance = (seen.compute_gram() - class_means.T @ class_sums) / len(seen.labels)

        kernel_scale = mean.new_tensor(KERNEL_SCALE)
        vector_projection = _fit_vector_projection(seen.vectors, vector_whitening)
        keys = _project_vectors(seen.vectors, vector_projection)
        coefficients, leave_one_out_residuals = _solve_regression(keys, class_means, kernel_scale)

        whitening = _compute_whitening(within_covariance, leave_one_out_residuals)
        return cls(
            power=power,
            mean=mean,
            whitening=whitening.float(),
            seen_vectors=seen.vectors,
            kernel_scale=kernel_scale,
            coefficients=(coefficients @ whitening).float(),
            score_scale=mean.new_ones(()),
            vector_projection=vector_projection,
        )

    def predict_prototypes(self, class_vectors: Tensor) -> Tensor:
        """Map class vectors to unit rows of shape (classes, components)."""
        queries = _project_vectors(class_vectors, self.vector_projection)
        keys = _project_vectors(self.seen_vectors, self.vector_projection)
        prototypes = [
            _compute_kernel(block, keys, self.kernel_scale) @ self.coefficients
            for block in queries.split(KERNEL_BLOCK_SIZE)
        ]
        return functional.normalize(torch.cat(prototypes), dim=1)

    def embed_features(self, pooled: Tensor, attended: Tensor | None = None) -> Tensor:
        """Whiten raw pooled features and any attended ones, each of shape (batch, channels)."""
        features = power_normalize(pooled, self.power)
        if attended is not None:
            features = torch.cat([features, attended], dim=1)
        return self.embed_centered_features(features - self.mean)

    def embed_centered_features(self, features: Tensor) -> Tensor:
        """Whiten features as `fit` leaves them, and scale them to the length `score_scale`."""
        return self.score_scale * functional.normalize(features @ self.whitening, dim=1)


def select_power(rows: Tensor, power: float = 0.5) -> Tensor:
    """Return `power`, which shortens the tails of non-negative values, or 1 for signed ones."""
    return rows.new_tensor(power if rows.min() >= 0 else 1)


def _fit_vector_projection(seen_vectors: Tensor, exponent: float) -> Tensor:
    """Return a partial whitening within the span of `seen_vectors`."""
    _, singular_values, components = torch.linalg.svd(seen_vectors, full_matrices=False)
    variances = singular_values.square()
    scales = (variances + 0.3 * variances.mean() + 1e-12) ** -exponent
    return components.T * torch.where(singular_values > 1e-4, scales, 0)


def _project_vectors(class_vectors: Tensor, projection: Tensor | None) -> Tensor:
    return class_vectors if projection is None else functional.normalize(class_vectors @ projection)


def _compute_kernel(queries: Tensor, keys: Tensor, scale: Tensor) -> Tensor:
    """Return the Gaussian kernel between two sets of unit-length rows."""
    return (queries @ keys.T).sub_(1).mul_(scale).exp_()


def _solve_regression(keys: Tensor, targets: Tensor, kernel_scale: Tensor) -> tuple[Tensor, Tensor]:
    """Return the dual coefficients and the leave-one-out residuals, both shaped like `targets`.

    Args:
        keys: Unit-length rows of shape (seen classes, rank).
        targets: Rows of shape (seen classes, channels).
        kernel_scale: As for `_compute_kernel`.
    """
    keys = to_widest_dtype(keys) if len(keys) <= MAX_FLOAT64_CLASSES else keys
    kernel = _compute_kernel(keys, keys, kernel_scale)
    kernel.diagonal().add_(RIDGE)
    # The transposed view has LAPACK's layout, so the factor replaces the kernel without a copy.
    factor = torch.linalg.cholesky(kernel.T, out=kernel.T)
    intermediate = torch.linalg.solve_triangular(factor, targets.to(factor.dtype), upper=False)
    coefficients = torch.linalg.solve_triangular(factor.T, intermediate, upper=True).to(targets)
    return coefficients, coefficients / compute_inverse_diagonal(factor)[:, None]


def _compute_whitening(within_covariance: Tensor, residuals: Tensor) -> Tensor:
    """Return a matrix that whitens the shrunk covariance of both kinds of error."""
    residual_covariance = compute_gram(residuals, residuals.dtype) / len(residuals)
    covariance = within_covariance + RESIDUAL_WEIGHT * residual_covariance
    covariance.diagonal().add_(SHRINKAGE * within_covariance.diagonal().mean() + 1e-9)
    identity = torch.eye(len(covariance), dtype=covariance.dtype, device=covariance.device)
    cholesky_factor = torch.linalg.cholesky(covariance)
    return torch.linalg.solve_triangular(cholesky_factor, identity, upper=False).T
