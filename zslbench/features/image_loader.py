"""Read batches of images, for the methods that train a backbone."""

import copy
import itertools
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from zslbench.data.archive import DatasetArchive
from zslbench.features.backbones import Backbone
from zslbench.features.decoder_pool import Pixels, decode_batches
from zslbench.features.image_cache import ImageCache
from zslbench.features.sample_set import SampleSet
from zslbench.features.timm_backbones import TimmRegions
from zslbench.features.transforms import Augmentation
from zslbench.runtime.compute import Compute
from zslbench.runtime.devices import move_to_device

CPU_CHUNK_SIZE = 8
GPU_CHUNK_SIZE = 128
RESIZE_RATIO = 256 / 224
"""The ratio of a resized image's short side to the side of its center crop."""


@dataclass(frozen=True)
class ImageLoader(SampleSet):
    """A subset of samples whose batches are normalized images of shape (batch, 3, size, size)."""

    _archive: DatasetArchive
    backbone: Backbone
    """The preprocessing, and the initial weights for training."""
    _feature_shape: torch.Size
    """The shape (regions, channels) of the backbone's output for one image."""

    @classmethod
    def from_archive(cls, archive: DatasetArchive, backbone: Backbone, compute: Compute) -> Self:
        """Return a loader of all samples of `archive`."""
        backbone = replace(backbone, short_side=round(RESIZE_RATIO * backbone.size))
        with torch.no_grad():
            regions = backbone.network(torch.zeros(1, 3, backbone.size, backbone.size))["regions"]
        rows = torch.arange(len(archive.dataset.files))
        chunk_size = CPU_CHUNK_SIZE if compute.device.type == "cpu" else GPU_CHUNK_SIZE
        return cls(rows, compute, chunk_size, archive, backbone, regions.shape[1:])

    @property
    def region_count(self) -> int:
        return self._feature_shape[0]

    @property
    def channel_count(self) -> int:
        return self._feature_shape[1]

    def copy_network(self) -> TimmRegions:
        """Return a deep copy of the backbone's network, for training."""
        assert isinstance(self.backbone.network, TimmRegions)
        return copy.deepcopy(self.backbone.network)

    def get_batch(self, indices: Tensor) -> Tensor:
        with self._archive.open_images(self.backbone.short_side) as load_image:
            images = map(load_image, self._rows[indices].tolist())
            return self._normalize_crops(list(map(self.backbone.crop_image, images)))

    def iter_chunks(self) -> Iterator[Tensor]:
        row_batches = itertools.batched(self._rows.tolist(), self._chunk_size)
        with self._archive.open_images(self.backbone.short_side) as load_image:

            def decode_crops(rows: Iterable[int]) -> list[Pixels]:
                return [self.backbone.crop_image(load_image(row)) for row in rows]

            chunks = decode_batches(decode_crops, row_batches, len(self), self.compute.device)
            with closing(chunks):
                yield from map(self._normalize_crops, chunks)

    def iter_batches(
        self,
        index_batches: Iterable[Tensor],
        augmentation: Augmentation | None = None,
        seed: int = 0,
        start_step: int = 0,
    ) -> Generator[tuple[Tensor, Tensor]]:
        """Yield batches of training images, which are decoded once as far as memory allows.

        Args:
            index_batches: Each step's indices into this set, of shape (batch,).
            augmentation: Applied to each image instead of the center crop.
            seed: A batch's augmentation depends only on this and its step, so resumed training
                gets the same images.
            start_step: The number of leading batches to skip.

        Yields:
            Normalized images on the device, of shape (batch, 3, size, size), and their indices.
        """
        backbone, device = self.backbone, self.compute.device
        remaining, row_source = itertools.tee(itertools.islice(index_batches, start_step, None))
        row_batches = (self._rows[indices].tolist() for indices in row_source)
        with self._archive.open_images(backbone.short_side) as load_image:

            def decode_row(row: int) -> Image.Image:
                image = load_image(row)
                return image if augmentation else Image.fromarray(backbone.crop_image(image))

            cache = ImageCache(decode_row, 2 * backbone.resized_short_side, device)
            with closing(cache.iter_batches(row_batches, len(self))) as batches:
                for step, indices, images in zip(itertools.count(start_step), remaining, batches):
                    if augmentation:
                        rng = np.random.default_rng([seed, step])
                        pixels = augmentation.augment_batch(images, backbone, rng)
                    else:
                        pixels = torch.stack([image.pixels for image in images])
                    yield backbone.normalize_pixels(pixels), indices

    def _normalize_crops(self, crops: list[Pixels]) -> Tensor:
        pixels = move_to_device(torch.from_numpy(np.stack(crops)), self.compute.device)
        return self.backbone.normalize_pixels(pixels)
