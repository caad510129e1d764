"""A partial PCA whitening of the regions, and the whitened training set."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from zslbench.features.feature_set import FeatureSet
from zslbench.training.linalg import compute_eigh, compute_gram
from zslbench.training.samplers import iter_balanced_blocks

WHITENING_REGION_COUNT = 16_384
"""The minimum number of regions from which the principal components are estimated."""
EXTRA_COMPONENT_COUNT = 32
"""The oversampling of the randomized PCA, which makes its last components accurate."""
SUBSPACE_ITERATION_COUNT = 2
MIN_GRAM_ROWS = 24_000
MAX_PRECOMPUTED_BYTES = 2 << 30


class RegionWhitening(NamedTuple):
    """The map `(region - mean) @ projection`, whose outputs have about unit length."""

    mean: Tensor
    """Of shape (channels,)."""
    projection: Tensor
    """Of shape (channels, components)."""

    def whiten_regions(self, regions: Tensor) -> Tensor:
        return (regions - self.mean.to(regions.dtype)) @ self.projection.to(regions.dtype)


@dataclass(frozen=True)
class RegionSampler:
    """Samples batches with one sample per class, and `regions_per_sample` random regions of it."""

    features: FeatureSet
    labels: Tensor
    batch_size: int
    regions_per_sample: int
    whitening: RegionWhitening | None = None
    """If given, it is applied to `features` as they are read."""

    def iter_batches(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield regions of shape (batch, regions, channels) and their labels, indefinitely."""
        for block in iter_balanced_blocks(self.labels, self.batch_size, rng):
            for indices in block:
                permutations = rng.random((len(indices), self.features.region_count)).argsort(1)
                region_indices = torch.from_numpy(permutations[:, : self.regions_per_sample])
                regions = self.features.get_regions_at(indices, region_indices)
                yield self.apply_whitening(regions), self.labels[indices]

    def apply_whitening(self, regions: Tensor) -> Tensor:
        """Map a batch of `features` to the space of the sampled regions."""
        return regions if self.whitening is None else self.whitening.whiten_regions(regions)

    def with_whitening(self, whitening: RegionWhitening) -> Self:
        """Return a sampler of whitened regions. They are computed once if they fit in memory."""
        compute = self.features.compute
        shape = len(self.features), self.features.region_count, whitening.projection.shape[1]
        if math.prod(shape) * compute.stored_dtype.itemsize > MAX_PRECOMPUTED_BYTES:
            return replace(self, whitening=whitening)
        values = torch.empty(shape, dtype=compute.stored_dtype, device=compute.device)
        self.features.map_into(values, whitening.whiten_regions)
        return replace(self, features=FeatureSet.from_tensor(values, compute))


def fit_whitening(
    sampler: RegionSampler, rng: np.random.Generator, component_count: int, exponent: float
) -> RegionWhitening:
    """Fit a partial whitening to a sample of the regions.

    The channels are standardized first, so that an earlier stage's, which vary less, count too.

    Args:
        sampler: Supplies the raw regions.
        rng: Selects the regions, and initializes the PCA.
        component_count: The maximum number of principal components.
        exponent: A component is divided by this power of its variance.
    """
    batch_size = min(sampler.batch_size, len(sampler.labels.unique()))
    batch_count = math.ceil(WHITENING_REGION_COUNT / (batch_size * sampler.regions_per_sample))
    batches = islice(sampler.iter_batches(rng), batch_count)
    regions = torch.cat([batch.flatten(0, 1).float() for batch, _ in batches])
    channel_variances, mean = torch.var_mean(regions, dim=0, correction=0)
    channel_scales = (channel_variances + 0.1 * channel_variances.mean() + 1e-12).rsqrt()
    standardized = regions.sub_(mean).mul_(channel_scales)

    variances, components = compute_principal_components(standardized, component_count, rng)
    scales = (variances + 0.01 * variances.mean() + 1e-12) ** -exponent
    output_norm = (scales.square() @ variances + 1e-12).sqrt()
    return RegionWhitening(mean, channel_scales[:, None] * components * scales / output_norm)


def compute_principal_components(
    rows: Tensor, component_count: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Approximate the leading principal components by subspace iteration.

    `torch.svd_lowrank` would draw from the device's generator, so that a GPU got other components.

    Args:
        rows: Centered vectors of shape (rows, channels).
        component_count: The maximum number of components.
        rng: Draws the initial subspace.

    Returns:
        The ascending variances, and the components, of shape (channels, components).
    """
    channel_count = rows.shape[1]
    rank = min(component_count + EXTRA_COMPONENT_COUNT, channel_count)
    basis = torch.from_numpy(rng.standard_normal((channel_count, rank), np.float32)).to(rows.device)
    # With many rows, one pass for their Gram matrix is cheaper than two for each iteration.
    gram = compute_gram(rows, rows.dtype) if len(rows) >= MIN_GRAM_ROWS else None
    for _ in range(SUBSPACE_ITERATION_COUNT):
        basis = torch.linalg.qr(rows.T @ (rows @ basis) if gram is None else gram @ basis).Q
    if gram is None:
        projected = rows @ basis
        projected_gram = projected.T @ projected
    else:
        projected_gram = basis.T @ gram @ basis
    variances, rotation = compute_eigh(projected_gram / len(rows))
    return variances[-component_count:].clamp(min=0), basis @ rotation[:, -component_count:]
