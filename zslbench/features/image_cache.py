"""Training images, which are decoded once and kept as uint8, on the host or on the GPU."""

import itertools
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from zslbench.features.decoder_pool import Pixels, decode_batches
from zslbench.runtime.devices import move_to_device, uses_experimental_cuda

MAX_HOST_BYTES = 1 << 30
"""On a CPU, decoding is a small part of a step, so it is not worth more memory."""
MIN_FREE_GPU_FRACTION = 0.5
"""The cache grows on a GPU while this fraction of its memory is free."""
MAX_ASPECT_RATIO = 4


class DecodedImage(NamedTuple):
    pixels: Tensor
    """uint8 values of shape (rows, columns, 3). A large image has been reduced."""
    width: int
    """The width before any reduction."""
    height: int


class ImageCache:
    """Keeps the first images that it decodes. Those that do not fit are decoded at every use."""

    def __init__(
        self, load_image: Callable[[int], Image.Image], max_short_side: int, device: torch.device
    ) -> None:
        """Create an empty cache.

        Args:
            load_image: Decodes the image of a row. `decode_batches` gives its requirements.
            max_short_side: A larger image is reduced to this short side. Its long side is also
                limited, to `MAX_ASPECT_RATIO` times that.
            device: The device of the returned images.
        """
        self._load_image = load_image
        self._max_short_side = max_short_side
        self._device = device
        self._images: dict[int, DecodedImage] = {}
        self._admitted_rows: set[int] = set()
        """The rows that are in `_images`, or will be when their batch has been decoded."""
        self._byte_count = 0
        self._is_full = False

    def iter_batches(
        self, row_batches: Iterable[list[int]], row_count: int
    ) -> Generator[list[DecodedImage]]:
        """Yield each batch's images, of `row_count` rows in all. Workers decode them in advance."""
        requests, worker_requests = itertools.tee(map(self._admit_rows, row_batches))
        missing_batches = (missing_rows for _, missing_rows in worker_requests)
        batches = decode_batches(self._decode_rows, missing_batches, row_count, self._device)
        with closing(batches):
            for arrays, (rows, missing_rows) in zip(batches, requests, strict=True):
                decoded = dict(zip(missing_rows, _unpack_images(arrays), strict=True))
                self._store_images(decoded)
                yield [self._to_device(self._images.get(row) or decoded[row]) for row in rows]

    def _admit_rows(self, rows: list[int]) -> tuple[list[int], list[int]]:
        """Return `rows`, and those of them that must be decoded."""
        missing_rows = [row for row in dict.fromkeys(rows) if row not in self._admitted_rows]
        if not self._is_full:
            self._admitted_rows.update(missing_rows)
        return rows, missing_rows

    def _store_images(self, decoded: dict[int, DecodedImage]) -> None:
        """Keep the admitted images. Those admitted before the cache filled up stay on the host."""
        if decoded and not self._is_full:
            self._is_full = not self._has_free_memory()
        use_device = uses_experimental_cuda(self._device) and not self._is_full
        for row in self._admitted_rows.intersection(decoded):
            self._images[row] = self._to_device(decoded[row]) if use_device else decoded[row]
            self._byte_count += decoded[row].pixels.nbytes

    def _has_free_memory(self) -> bool:
        if not uses_experimental_cuda(self._device):
            return self._byte_count < MAX_HOST_BYTES
        free_bytes, total_bytes = torch.cuda.mem_get_info(self._device)
        return free_bytes > MIN_FREE_GPU_FRACTION * total_bytes

    def _decode_rows(self, rows: list[int]) -> list[Pixels]:
        """Return two arrays for each row: its pixels, and the bytes of its size as int64."""
        arrays = []
        for image in map(self._load_image, rows):
            scale = min(1, self._max_short_side / min(image.size))
            max_side = MAX_ASPECT_RATIO * self._max_short_side
            width, height = (min(round(scale * side), max_side) for side in image.size)
            reduced = image.resize((width, height), Image.Resampling.LANCZOS)
            arrays += [np.array(reduced), np.array(image.size, np.int64).view(np.uint8)]
        return arrays

    def _to_device(self, image: DecodedImage) -> DecodedImage:
        return image._replace(pixels=move_to_device(image.pixels, self._device))


def _unpack_images(arrays: list[Pixels]) -> list[DecodedImage]:
    return [
        DecodedImage(torch.from_numpy(pixels), *size.view(np.int64).tolist())
        for pixels, size in itertools.batched(arrays, 2)
    ]
