"""Data augmentation for batches of training images, on any device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from zslbench.features.backbones import Backbone
from zslbench.features.image_cache import DecodedImage
from zslbench.features.resampling import resize_boxes
from zslbench.runtime.devices import move_to_device

MAX_CROP_ATTEMPTS = 10
JITTER_BOUNDS = (0.6, 0.6, -0.2), (1.4, 1.4, 0.2)
"""The minima and the maxima of the arguments of `jitter_colors`."""


@dataclass(frozen=True)
class Augmentation:
    """A random crop, followed by a horizontal flip with probability 0.5."""

    min_scale: float | None = None
    """The crop's minimum fraction of the image's area. If None, it has the center crop's size."""
    aspect_ratio_range: tuple[float, float] = (3 / 4, 4 / 3)
    """The range of the crop's aspect ratio, width over height, if `min_scale` is given."""
    jitter: bool = False
    """Whether to change brightness and saturation by up to 0.4, and hue by up to 0.2."""

    def augment_batch(
        self, images: Sequence[DecodedImage], backbone: Backbone, rng: np.random.Generator
    ) -> Tensor:
        """Return a crop of each image, on its device, with shape (batch, size, size, 3).

        The values are float32, from 0 to 255.
        """
        boxes, jitter_factors = [], []
        for image in images:
            boxes.append(self._sample_box(image, backbone, rng))
            if self.jitter:
                jitter_factors.append(rng.uniform(*JITTER_BOUNDS))
        pixels = [image.pixels for image in images]
        crops = resize_boxes(pixels, np.array(boxes), backbone.size, backbone.resample)
        if not self.jitter:
            return crops
        factors = torch.from_numpy(np.array(jitter_factors, np.float32))
        return jitter_colors(crops, *move_to_device(factors, crops.device).T)

    def _sample_box(
        self, image: DecodedImage, backbone: Backbone, rng: np.random.Generator
    ) -> tuple[float, float, float, float]:
        """Return a box for `resize_boxes`, which is mirrored with probability 0.5."""
        width, height = self._sample_crop_size(image, backbone, rng)
        left, top = rng.random(2) * (image.width - width, image.height - height)
        right, bottom = left + width, top + height
        if rng.random() < 0.5:
            left, right = right, left
        return left / image.width, top / image.height, right / image.width, bottom / image.height

    def _sample_crop_size(
        self, image: DecodedImage, backbone: Backbone, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Return a width and height that fit `image`. The fallback is the center crop's size."""
        if self.min_scale:
            min_log_ratio, max_log_ratio = map(math.log, self.aspect_ratio_range)
            for _ in range(MAX_CROP_ATTEMPTS):
                area = image.width * image.height * rng.uniform(self.min_scale, 1)
                aspect_ratio = math.exp(rng.uniform(min_log_ratio, max_log_ratio))
                width = (area * aspect_ratio) ** 0.5
                height = (area / aspect_ratio) ** 0.5
                if width <= image.width and height <= image.height:
                    return width, height
        side = min(image.width, image.height) * backbone.size / backbone.resized_short_side
        return side, side


def jitter_colors(pixels: Tensor, brightness: Tensor, saturation: Tensor, hue: Tensor) -> Tensor:
    """Adjust brightness, saturation and hue in that order, as torchvision does for one image.

    Args:
        pixels: Values from 0 to 255, of shape (batch, height, width, 3).
        brightness: Each image's factor on its values, of shape (batch,).
        saturation: Each image's factor on its difference from gray, of the same shape.
        hue: Each image's rotation of the hue, in turns, of the same shape.
    """
    red, green, blue = (pixels * brightness[:, None, None, None]).clamp(max=255).unbind(3)
    gray = 0.299 * red + 0.587 * green + 0.114 * blue
    channels = gray.lerp(torch.stack([red, green, blue]), saturation[:, None, None]).clamp(0, 255)

    minimum, value = channels.aminmax(dim=0)
    chroma = value - minimum
    red, green, blue = channels / chroma.clamp(min=1e-6)
    sector = torch.where(value == channels[1], blue - red + 2, red - green + 4)
    sector = torch.where(value == channels[0], green - blue, sector) + 6 * hue[:, None, None]
    phases = torch.stack([sector + 5, sector + 3, sector + 1], dim=3) % 6
    return value[..., None] - chroma[..., None] * torch.minimum(phases, 4 - phases).clamp(0, 1)
