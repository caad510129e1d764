"""Read batches of cached features."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from zslbench.data.dataset import Indices
from zslbench.features.sample_set import SampleSet
from zslbench.runtime.compute import Compute
from zslbench.runtime.devices import move_to_device, uses_experimental_cuda

CHUNK_VALUES = 5 << 20
"""The maximum number of feature values in a chunk of regions on a CPU."""
CHUNK_REGIONS = 2_560
"""The maximum number of regions. With few channels, their attribute scores fill the CPU cache."""
POOLED_CHUNK_SIZE = 128
CUDA_CHUNK_MULTIPLIER = 8
MAX_FREE_MEMORY_FRACTION = 0.4
"""Features smaller than this fraction of the GPU's free memory are copied to the GPU once."""
MISSING_ROW = -1


@dataclass(frozen=True)
class FeatureSet(SampleSet):
    """The features of a subset of samples, held on the GPU if they fit, or else read on demand."""

    _values: Tensor
    """The extracted features, of shape (rows, regions, channels)."""
    _value_rows: Tensor
    """For each sample of the dataset, its row in `_values`, or `MISSING_ROW`."""
    _pooled: "FeatureSet | None" = field(default=None, kw_only=True)

    @classmethod
    def from_tensor(cls, values: Tensor, compute: Compute, pooled: bool = False) -> Self:
        """Wrap the features of all samples.

        Args:
            values: Features of shape (samples, regions, channels) or (samples, channels).
            compute: The device and dtype of the returned batches.
            pooled: Whether `values` are pooled features or pixels. Those are the input of a further
                network, so their chunk size does not depend on their shape.
        """
        values = values.view(len(values), -1, values.shape[-1])
        _, region_count, channel_count = values.shape
        if pooled:
            chunk_size = POOLED_CHUNK_SIZE
        else:
            regions_per_chunk = min(CHUNK_VALUES // channel_count, CHUNK_REGIONS)
            chunk_size = max(1, regions_per_chunk // region_count)
        if compute.device.type == "cuda":
            chunk_size *= CUDA_CHUNK_MULTIPLIER
            free_bytes, _ = torch.cuda.mem_get_info(compute.device)
            if values.nbytes < MAX_FREE_MEMORY_FRACTION * free_bytes:
                values = values.to(compute.device)
        rows = torch.arange(len(values))
        return cls(rows, compute, chunk_size, values, rows)

    def scatter_samples(self, sample_indices: Indices, sample_count: int) -> Self:
        """Return a set of `sample_count` samples, with this set's at `sample_indices`.

        Reading any other sample raises `IndexError`.
        """
        value_rows = torch.full((sample_count,), MISSING_ROW)
        value_rows[sample_indices] = self._value_rows[self._rows]
        return replace(self, _rows=torch.arange(sample_count), _value_rows=value_rows)

    def has_samples(self, indices: Indices) -> bool:
        """Return whether the features of all samples at `indices` were extracted."""
        return MISSING_ROW not in self._value_rows.numpy()[self._rows.numpy()[indices]]

    @property
    def region_count(self) -> int:
        return self._values.shape[1]

    @property
    def channel_count(self) -> int:
        return self._values.shape[2]

    def with_pooled_features(self, pooled: "FeatureSet") -> Self:
        """Return a set whose batches include `pooled`. Neither may be a subset."""
        return replace(self, _pooled=pooled)

    def split_pooled_features(self) -> tuple["FeatureSet", "FeatureSet"]:
        """Return the regions and the pooled features that `with_pooled_features` combined."""
        assert self._pooled is not None
        return replace(self, _pooled=None), replace(self._pooled, _rows=self._rows)

    def get_batch(self, indices: Tensor) -> Tensor:
        """Read samples onto the device, in the dtype of `compute`.

        Args:
            indices: Indices into this set, of shape (batch,).

        Returns:
            Features of shape (batch, regions, channels) or, after `with_pooled_features`, in the
            layout of `pack_features`.
        """
        if self._pooled is not None:
            regions, pooled = self.split_pooled_features()
            return pack_features(regions.get_batch(indices), pooled.get_batch(indices))
        return self._read_rows(self._values, self._get_value_rows(indices))

    def make_device_reader(self) -> Callable[[Tensor], Tensor] | None:
        if self._pooled is not None or not uses_experimental_cuda(self._values.device):
            return None
        value_rows = self._value_rows[self._rows]
        if MISSING_ROW in value_rows:
            return None
        value_rows = value_rows.to(self._values.device)
        return lambda indices: self._read_rows(self._values, value_rows[indices])

    def get_regions_at(self, indices: Tensor, region_indices: Tensor) -> Tensor:
        """Read only selected regions of each sample.

        Args:
            indices: Indices into this set, of shape (batch,).
            region_indices: Each sample's regions, of shape (batch, selected).

        Returns:
            Features of shape (batch, selected, channels).
        """
        rows = self._get_value_rows(indices)[:, None] * self.region_count + region_indices
        return self._read_rows(self._values.flatten(0, 1), rows.flatten()).view(*rows.shape, -1)

    def _get_value_rows(self, indices: Tensor) -> Tensor:
        sample_indices = self._rows[indices]
        value_rows = self._value_rows[sample_indices]
        if MISSING_ROW in value_rows.numpy():
            missing_index = int(sample_indices[value_rows == MISSING_ROW][0])
            raise IndexError(f"The features of sample {missing_index} were not extracted.")
        return value_rows

    def _read_rows(self, values: Tensor, rows: Tensor) -> Tensor:
        """Return `values[rows]` on the device, without host synchronization."""
        selected = values.index_select(0, move_to_device(rows, values.device))
        return self._decode_values(move_to_device(selected, self.compute.device))

    def _decode_values(self, values: Tensor) -> Tensor:
        return values.to(self.compute.dtype)


def pack_features(regions: Tensor, pooled: Tensor) -> Tensor:
    """Concatenate each sample's regions and pooled features, whose channel counts may differ.

    Args:
        regions: Features of shape (batch, regions, channels).
        pooled: Features of shape (batch, pooled_channels) or (batch, 1, pooled_channels).

    Returns:
        A tensor of shape (batch, regions * channels + pooled_channels).
    """
    return torch.cat([regions.flatten(1), pooled.flatten(1)], dim=1)


def unpack_features(
    packed: Tensor, channel_count: int, pooled_channel_count: int
) -> tuple[Tensor, Tensor]:
    """Invert `pack_features`.

    Args:
        packed: Its output or, if `pooled_channel_count` is 0, regions that were never packed.
        channel_count: The number of channels of a region.
        pooled_channel_count: The number of channels of a pooled feature.

    Returns:
        Tensors of shapes (batch, regions, channel_count) and (batch, pooled_channel_count).
    """
    region_value_count = packed[0].numel() - pooled_channel_count
    regions, pooled = packed.flatten(1).split([region_value_count, pooled_channel_count], dim=1)
    return regions.unflatten(1, (-1, channel_count)).contiguous(), pooled
