"""An on-disk array that is appended in blocks, resumed after an interruption and verified on open.

It consists of a file of raw values and, beside it, a `BlockIndex`. A row holds one sample, and the
file may have any subset of a dataset's samples.
"""

import math
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from zslbench.data.dataset import Indices
from zslbench.errors import CorruptFileError
from zslbench.features import block_index
from zslbench.features.block_index import BlockIndex, Segment
from zslbench.features.block_writer import open_block_writer
from zslbench.features.paths import get_index_path
from zslbench.runtime.threads import map_in_threads


class BlockFile:
    """An array of shape (rows, ...), whose rows are those of `list_samples`."""

    def __init__(self, path: Path, sample_count: int, dtype: torch.dtype) -> None:
        """Open the array at `path`, which need not exist, and verify its written blocks.

        Args:
            path: The file of values.
            sample_count: The number of samples in the dataset.
            dtype: The type of the values.
        """
        self.path = path
        self.sample_count = sample_count
        self.dtype = dtype
        self._index = BlockIndex("", [sample_count], [])
        if get_index_path(path).exists():
            hint = (
                f"Delete the directory {path.parent} and rerun the command to extract the features."
            )
            self._index = BlockIndex.from_file(path, hint)
            self._verify_blocks(hint)

    @property
    def weights_hash(self) -> str:
        """The hash of the weights that computed the values."""
        return self._index.weights_hash

    @property
    def _bytes_per_sample(self) -> int:
        return self.dtype.itemsize * math.prod(self._index.shape[1:])

    def list_samples(self) -> Indices:
        """Return the dataset index of the sample in each row."""
        return self._index.list_samples()

    def list_missing_samples(self, sample_indices: Indices) -> Indices:
        """Return those of `sample_indices` that have no row, in ascending order."""
        is_missing = np.zeros(self.sample_count, bool)
        is_missing[sample_indices] = True
        is_missing[self.list_samples()] = False
        return np.flatnonzero(is_missing)

    def map_tensor(self) -> Tensor:
        """Memory-map the written rows, read-only."""
        values = self._map_bytes(len(self.list_samples()) * self._bytes_per_sample)
        with warnings.catch_warnings(action="ignore"):  # torch has no read-only tensors.
            return torch.from_numpy(values).view(self.dtype).view(-1, *self._index.shape[1:])

    def require_weights(self, weights_hash: str) -> None:
        """Delete the array if other weights computed it. Existing memory maps stay valid."""
        if weights_hash != self.weights_hash:
            get_index_path(self.path).unlink(missing_ok=True)
            self.path.unlink(missing_ok=True)
            self._index = BlockIndex(weights_hash, [self.sample_count], [])

    @contextmanager
    def open_appender(
        self, sample_indices: Indices, sample_shape: torch.Size
    ) -> Iterator[Callable[[Tensor], None]]:
        """Yield a function that queues a batch of shape (batch, *sample_shape) for writing.

        The caller must not modify a batch afterwards.

        Args:
            sample_indices: The samples of all batches, in ascending order. None may have a row.
            sample_shape: The shape of one sample.
        """
        initial_index = replace(self._index, shape=[self.sample_count, *sample_shape])
        is_selected = np.zeros(self.sample_count, bool)
        is_selected[sample_indices] = True

        def commit_blocks(checksums: list[int]) -> None:
            segments = [*initial_index.segments, Segment(is_selected, checksums)]
            self._index = replace(initial_index, segments=segments)
            self._index.write_file(self.path)

        commit_blocks([])
        block_bytes = block_index.BLOCK_SIZE * self._bytes_per_sample
        total_bytes = len(sample_indices) * self._bytes_per_sample
        with self.path.open("ab") as file:
            file.truncate(len(self.list_samples()) * self._bytes_per_sample)
            with open_block_writer(file, block_bytes, total_bytes, commit_blocks) as write_data:
                yield lambda batch: write_data(
                    batch.to(self.dtype).flatten().contiguous().view(torch.uint8).numpy().data
                )

    def _map_bytes(self, byte_count: int) -> NDArray[np.uint8]:
        return np.memmap(self.path, np.uint8, "r", shape=byte_count)

    def _verify_blocks(self, hint: str) -> None:
        """Compare each block with its checksum, in as many threads as torch has."""
        segments = self._index.segments
        blocks = [block for segment in segments for block in segment.list_blocks()]
        if not blocks:
            return
        if not self.path.exists():
            raise CorruptFileError(self.path.parent, f"{self.path.name} is missing", hint)
        block_ends = np.cumsum([len(block) for block in blocks]) * self._bytes_per_sample
        if self.path.stat().st_size < block_ends[-1]:
            raise CorruptFileError(self.path, "it is truncated", hint)
        buffers = np.split(self._map_bytes(int(block_ends[-1])), block_ends[:-1])
        expected_checksums = [checksum for segment in segments for checksum in segment.checksums]
        with closing(map_in_threads(zlib.crc32, buffers, torch.get_num_threads())) as checksums:
            for block, actual, expected in zip(blocks, checksums, expected_checksums, strict=True):
                if actual != expected:
                    cause = f"the block at sample {block[0]:,} is modified"
                    raise CorruptFileError(self.path, cause, hint)
