"""Batched augmentation, against Pillow and torchvision on one image at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import functional

from zslbench.features import resampling
from zslbench.features.backbones import create_pixel_backbone
from zslbench.features.image_cache import DecodedImage
from zslbench.features.transforms import Augmentation, jitter_colors

SIDES = st.integers(1, 200)
FILTERS = [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC]


def make_noise(width, height, seed=0):
    """Return pixels far enough from 0 and 255 that Pillow's first pass is not clipped."""
    return np.random.default_rng(seed).integers(64, 192, (height, width, 3), dtype=np.uint8)


def augment_with_pillow(augmentation, image, backbone, rng):
    width, height = augmentation._sample_crop_size(image, backbone, rng)
    left, top = rng.random(2) * (image.width - width, image.height - height)
    box = (left, top, min(left + width, image.width), min(top + height, image.height))
    crop = np.array(image.resize((backbone.size, backbone.size), backbone.resample, box))
    return crop[:, ::-1] if rng.random() < 0.5 else crop


@given(
    st.lists(st.tuples(SIDES, SIDES), min_size=1, max_size=4),
    st.sampled_from([None, 0.08, 1.0]),
    st.sampled_from(FILTERS),
    st.sampled_from([1, 1 << 25]),
)
def test_augmented_batch_matches_pillow(sizes, min_scale, resample, max_window_pixels):
    backbone = replace(create_pixel_backbone(), resample=resample, short_side=32)
    augmentation = Augmentation(min_scale)
    arrays = [make_noise(*size, seed) for seed, size in enumerate(sizes)]
    rng = np.random.default_rng(sizes[0])
    expected = [
        augment_with_pillow(augmentation, Image.fromarray(array), backbone, rng) for array in arrays
    ]
    images = [DecodedImage(torch.from_numpy(array), *array.shape[1::-1]) for array in arrays]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(resampling.MAX_WINDOW_PIXELS, "cpu", max_window_pixels)
        actual = augmentation.augment_batch(images, backbone, np.random.default_rng(sizes[0]))
    np.testing.assert_allclose(actual, expected, atol=1.2)  # Pillow rounds after each pass.


@given(st.floats(0.6, 1.4), st.floats(0.6, 1.4), st.floats(-0.2, 0.2))
def test_color_jitter_matches_torchvision(brightness, saturation, hue):
    pixels = torch.randint(256, (8, 8, 3), generator=torch.Generator().manual_seed(0)).float()
    pixels[0, :3] = torch.tensor([[0, 0, 0], [90, 90, 90], [255, 255, 0]])
    expected = functional.adjust_brightness(pixels.permute(2, 0, 1) / 255, brightness)
    expected = functional.adjust_hue(functional.adjust_saturation(expected, saturation), hue)
    factors = torch.tensor([[1, brightness], [1, saturation], [0, hue]])
    unchanged, actual = jitter_colors(torch.stack([pixels, pixels]), *factors)
    torch.testing.assert_close(unchanged, pixels, atol=1e-3, rtol=0)
    torch.testing.assert_close(actual, expected.permute(1, 2, 0) * 255, atol=0.05, rtol=0)


def test_jitter_draws_factors_for_each_image():
    image = DecodedImage(torch.full((30, 40, 3), 90, dtype=torch.uint8), 40, 30)
    augmentation, rng = Augmentation(jitter=True), np.random.default_rng(0)
    crops = augmentation.augment_batch([image] * 20, create_pixel_backbone(), rng)
    factors = crops.mean(dim=(1, 2, 3)) / 90
    assert 0.6 <= factors.min() < 0.8 < 1.2 < factors.max() <= 1.4
