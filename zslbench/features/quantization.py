"""Regions in 8 bits a value, for feature caches that would be too large in 16."""

from dataclasses import dataclass

import torch
from torch import Tensor

from zslbench.features.extraction import Batch
from zslbench.features.feature_set import FeatureSet
from zslbench.features.paths import QUANTIZED_KIND

MAX_CODE = 255
PARAMETER_BYTES = 8
"""A region's minimum and scale, in float32, which follow its codes."""


def quantize_regions(regions: Tensor) -> Tensor:
    """Round each value to one of 256 evenly spaced levels from its region's minimum to its maximum.

    Args:
        regions: Features of shape (..., channels).

    Returns:
        uint8 values of shape (..., channels + PARAMETER_BYTES).
    """
    regions = regions.float()
    minimum, maximum = regions.aminmax(dim=-1, keepdim=True)
    scale = ((maximum - minimum) / MAX_CODE).clamp_min(torch.finfo(torch.float32).tiny)
    codes = (regions - minimum).div_(scale).round_().to(torch.uint8)
    return torch.cat([codes, torch.cat([minimum, scale], dim=-1).view(torch.uint8)], dim=-1)


def dequantize_regions(quantized: Tensor) -> Tensor:
    """Invert `quantize_regions`, and return float32 features of shape (..., channels)."""
    parameters = quantized[..., -PARAMETER_BYTES:].flatten().clone().view(torch.float32)
    minimum, scale = parameters.view(*quantized.shape[:-1], 2).split(1, dim=-1)
    return quantized[..., :-PARAMETER_BYTES].float().mul_(scale).add_(minimum)


def quantize_batch(batch: Batch) -> Batch:
    """Return `batch` with `QUANTIZED_KIND` in place of its regions."""
    other_features = {kind: values for kind, values in batch.items() if kind != "regions"}
    return {QUANTIZED_KIND: quantize_regions(batch["regions"]), **other_features}


@dataclass(frozen=True)
class QuantizedFeatureSet(FeatureSet):
    """Holds the output of `quantize_regions`, and dequantizes each batch on the device."""

    @property
    def channel_count(self) -> int:
        return super().channel_count - PARAMETER_BYTES

    def _decode_values(self, values: Tensor) -> Tensor:
        return super()._decode_values(dequantize_regions(values))
