"""Backbones, which map images to region features and pooled features, and their preprocessing."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from zslbench.features.decoder_pool import Pixels
from zslbench.features.dual_encoder import load_tower_config
from zslbench.features.dual_encoder_names import is_dual_encoder
from zslbench.features.input_spec import FeatureLayout
from zslbench.runtime.devices import move_to_device

DIGIT_CNN = "digit-cnn"
"""This backbone is trained on the dataset's seen classes, before any method."""
GPFR_CNN = "gpfr-cnn"
"""This backbone is trained as a part of GPFR's extractor, so its features are the pixels."""
BUILTIN_BACKBONE_SIZES = {DIGIT_CNN: 16, GPFR_CNN: 28}
"""The image size of each built-in backbone. All others are timm models or dual encoders."""
DEFAULT_IMAGE_SIZE = 224


def get_image_size(name: str, requested_size: int | None = None) -> int:
    """Return `requested_size`, or else the default, which a dual encoder's configuration has."""
    if requested_size:
        return requested_size
    if is_dual_encoder(name):
        return load_tower_config(name).image_size
    return BUILTIN_BACKBONE_SIZES.get(name, DEFAULT_IMAGE_SIZE)


def get_size_key(name: str, image_size: int | None) -> list[int]:
    """Return the items that `image_size` adds to a cache key: none for the default size."""
    if image_size in (None, get_image_size(name)):
        return []
    return [get_image_size(name, image_size)]


def get_pooled_output_names(name: str) -> list[str]:
    """Return the names of a backbone's image-level outputs. Pooled methods use the last one."""
    if name == GPFR_CNN:
        return ["pixels"]
    return ["pooled", "first_fc"] if name.startswith("vgg") else ["pooled"]


@dataclass(frozen=True)
class Backbone:
    """A network and the preprocessing of its input.

    Attributes:
        network: Maps normalized images to a dictionary with "regions", of shape (batch, regions,
            channels), and the outputs that `get_pooled_output_names` lists.
        size: The side of the square input, in pixels.
        mean: The RGB means for normalization, on a scale of 0 to 1.
        std: The RGB standard deviations, on the same scale.
        resample: The filter for resizing.
        weights_hash: Identifies the network's weights.
        short_side: The length to which an image's short side is resized before it is cropped, if
            that exceeds `size`.
        layout: The views and stages that extraction combines. `layouts.apply_layout` sets it.
        keeps_aspect_ratio: If False, and there is no `short_side`, the whole image is resized to a
            square, and not cropped.
    """

    network: nn.Module
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    resample: Image.Resampling
    weights_hash: str
    short_side: int | None = None
    layout: FeatureLayout = field(default_factory=FeatureLayout)
    keeps_aspect_ratio: bool = True

    @property
    def resized_short_side(self) -> int:
        """The length of an image's short side after resizing."""
        return self.short_side or self.size

    @property
    def has_center_crop(self) -> bool:
        """False if `crop_image` resizes the whole image to a square."""
        return self.keeps_aspect_ratio or bool(self.short_side)

    def resize_to_square(self, image: Image.Image) -> Pixels:
        """Return the whole of `image`, as uint8 of shape (size, size, 3)."""
        return np.array(image.resize((self.size, self.size), self.resample))

    def crop_image(self, image: Image.Image) -> Pixels:
        """Return the network's view of `image`, as uint8 of shape (size, size, 3)."""
        if not self.has_center_crop:
            return self.resize_to_square(image)
        return crop_center(image, self.size, self.resample, self.short_side)

    def normalize_pixels(self, pixels: Tensor) -> Tensor:
        """Convert pixels to the network's input.

        Args:
            pixels: Values from 0 to 255, of shape (batch, height, width, 3).

        Returns:
            Normalized images of shape (batch, 3, height, width).
        """
        mean, std = move_to_device(torch.tensor([self.mean, self.std]) * 255, pixels.device)
        return ((pixels - mean) / std).permute(0, 3, 1, 2)


def crop_center(
    image: Image.Image, size: int, resample: Image.Resampling, short_side: int | None = None
) -> Pixels:
    """Apply torchvision's `Resize(short_side or size)` and `CenterCrop(size)` in one resampling.

    Returns:
        uint8 pixels of shape (size, size, 3).
    """
    width, height = (int((short_side or size) * side / min(image.size)) for side in image.size)
    left = round((width - size) / 2)
    top = round((height - size) / 2)
    x_scale = image.width / width
    y_scale = image.height / height
    box = (
        left * x_scale,
        top * y_scale,
        min((left + size) * x_scale, image.width),
        min((top + size) * y_scale, image.height),
    )
    return np.array(image.resize((size, size), resample, box))


def compute_weights_hash(network: nn.Module) -> str:
    hasher = hashlib.sha256()
    for tensor in network.state_dict().values():
        hasher.update(tensor.cpu().numpy().tobytes())
    return hasher.hexdigest()[:16]


class _PixelNetwork(nn.Module):
    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"pixels": images.flatten(2).mT.round()}


def create_pixel_backbone() -> Backbone:
    """Create the backbone for `GPFR_CNN`, which outputs pixels of shape (batch, pixels, 3)."""
    return Backbone(
        _PixelNetwork(),
        size=get_image_size(GPFR_CNN),
        mean=(0,) * 3,
        std=(1 / 255,) * 3,
        resample=Image.Resampling.BILINEAR,
        weights_hash="none",
    )
