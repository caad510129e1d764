"""The index of a feature file: the sample in each row, and a checksum for each block of rows."""

import base64
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from zslbench.data.dataset import Indices, Mask
from zslbench.errors import CorruptFileError
from zslbench.features.paths import get_index_path
from zslbench.storage.documents import DocumentFormat

INDEX_FORMAT = DocumentFormat("zslbench feature index", 2)
BLOCK_SIZE = 256
"""Rows per block. Every batch size divides it, so resumed extraction forms the same batches."""
NO_INDICES: Indices = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Segment:
    """The consecutive rows that one extraction wrote, in ascending order of sample index."""

    is_selected: Mask
    """For each sample of the dataset, whether the extraction included it."""
    checksums: list[int]
    """The CRC-32 of each block on disk. An interrupted extraction lacks the last ones."""

    def list_blocks(self) -> list[Indices]:
        """Return the sample indices of each block on disk."""
        indices = np.flatnonzero(self.is_selected)
        starts = range(0, len(self.checksums) * BLOCK_SIZE, BLOCK_SIZE)
        return [indices[start : start + BLOCK_SIZE] for start in starts]


@dataclass(frozen=True)
class BlockIndex:
    weights_hash: str
    """The hash of the weights that computed the values."""
    shape: list[int]
    """The dataset's sample count, followed by the shape of one sample."""
    segments: list[Segment]

    @classmethod
    def from_file(cls, values_path: Path, hint: str = "") -> Self:
        content = INDEX_FORMAT.read(get_index_path(values_path), hint)
        sample_count = content["shape"][0]
        if "segments" in content:
            segments = [
                Segment(_decode_mask(segment["samples"], sample_count), segment["checksums"])
                for segment in content["segments"]
            ]
        else:  # Format version 1 has a single segment of all samples.
            segments = [Segment(np.ones(sample_count, bool), content["checksums"])]
        return cls(content["weights"], content["shape"], segments)

    def write_file(self, values_path: Path) -> None:
        segments = [
            {"samples": _encode_mask(segment.is_selected), "checksums": segment.checksums}
            for segment in self.segments
            if segment.checksums
        ]
        content = {"weights": self.weights_hash, "shape": self.shape, "segments": segments}
        INDEX_FORMAT.write(get_index_path(values_path), content)

    def list_samples(self) -> Indices:
        """Return the dataset index of the sample in each row."""
        blocks = [block for segment in self.segments for block in segment.list_blocks()]
        return np.concatenate([NO_INDICES, *blocks])


def list_written_samples(values_path: Path) -> Indices:
    """Return the samples that the index lists, if it is readable. No value is verified."""
    with suppress(FileNotFoundError, CorruptFileError):
        return BlockIndex.from_file(values_path).list_samples()
    return NO_INDICES


def _encode_mask(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def _decode_mask(text: str, length: int) -> Mask:
    packed = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return np.unpackbits(packed, count=length).astype(bool)
