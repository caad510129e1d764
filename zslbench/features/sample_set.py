"""The interface that cached features and images share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from zslbench.data.dataset import Indices
from zslbench.runtime.compute import Compute


@dataclass(frozen=True)
class SampleSet(ABC):
    """An ordered subset of a dataset's samples, which is read in batches."""

    _rows: Tensor
    """Each sample's index in the dataset."""
    compute: Compute
    _chunk_size: int

    def __len__(self) -> int:
        return len(self._rows)

    @property
    @abstractmethod
    def region_count(self) -> int:
        """The number of regions in a sample's feature map."""

    @property
    @abstractmethod
    def channel_count(self) -> int:
        """The number of channels in a sample's feature map."""

    @abstractmethod
    def get_batch(self, indices: Tensor) -> Tensor:
        """Return the samples at `indices`, of shape (batch,), as one tensor on the device."""

    def make_device_reader(self) -> Callable[[Tensor], Tensor] | None:
        """Return a `get_batch` that a CUDA graph can capture, if the samples are on the GPU.

        Its indices are on the device.
        """
        return None

    def get_subset(self, indices: Indices) -> Self:
        return replace(self, _rows=self._rows[indices])

    def concat_samples(self, other: "SampleSet") -> Self:
        """Return these samples followed by `other`, which is a subset of the same set."""
        return replace(self, _rows=torch.cat([self._rows, other._rows]))

    def iter_chunks(self) -> Iterator[Tensor]:
        """Yield all samples in order, in batches that fit the processor's cache."""
        for indices in torch.arange(len(self)).split(self._chunk_size):
            yield self.get_batch(indices)

    def map_into(self, output: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        """Write `function` of each chunk into `output`, of shape (samples, ...), and return it.

        Small results collected in a list would fragment the C heap between the large freed blocks.
        """
        for rows, chunk in zip(output.split(self._chunk_size), self.iter_chunks(), strict=True):
            rows.copy_(function(chunk))
        return output
