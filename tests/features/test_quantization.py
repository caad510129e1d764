"""Regions in 8 bits."""

import pytest
import torch
from torch.nn import functional

from tests.support.runs import DEVICES
from zslbench.features.quantization import QuantizedFeatureSet, dequantize_regions, quantize_regions
from zslbench.runtime.compute import Compute


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 7), (3, 4, 5), (2, 49, 2048)])
def test_error_is_at_most_half_a_level(shape):
    regions = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    level_spacing = (regions.amax(2, keepdim=True) - regions.amin(2, keepdim=True)) / 255
    errors = (dequantize_regions(quantize_regions(regions)) - regions).abs()
    assert (errors <= level_spacing / 2 + 1e-6).all()


def test_zeros_of_rectified_regions_stay_exact():
    regions = torch.randn(3, 4, 50, generator=torch.Generator().manual_seed(0)).relu()
    regions[0, 0] = 0
    assert not dequantize_regions(quantize_regions(regions))[regions == 0].any()


@pytest.mark.parametrize("device", DEVICES)
def test_feature_set_returns_dequantized_regions(device):
    regions = torch.rand(5, 4, 9, generator=torch.Generator().manual_seed(0))
    regions = functional.normalize(regions, dim=2).to(device)
    compute = Compute.select(device, "float32")
    features = QuantizedFeatureSet.from_tensor(quantize_regions(regions).cpu(), compute)
    indices, region_indices = torch.tensor([4, 1]), torch.tensor([[3], [0]])
    assert (features.region_count, features.channel_count) == (4, 9)
    torch.testing.assert_close(features.get_batch(indices), regions[indices], atol=2e-3, rtol=0)
    expected = regions[indices[:, None], region_indices]
    actual = features.get_regions_at(indices, region_indices)
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)
