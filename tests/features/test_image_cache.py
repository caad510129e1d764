"""The cache of decoded training images."""

from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image

from zslbench.features import image_cache
from zslbench.features.image_cache import ImageCache

CPU = torch.device("cpu")
ROW_BATCHES = np.random.default_rng(0).integers(200, size=(300, 4)).tolist()


def count_decoded_rows(device=CPU):
    """Read `ROW_BATCHES`, check every image, and return how often each row was decoded."""
    decoded_rows = []

    def load_image(row):
        decoded_rows.append(row)
        return Image.new("RGB", (5 + row % 3, 4), (row, 0, 0))

    batches = ImageCache(load_image, 8, device).iter_batches(ROW_BATCHES, 200)
    for rows, images in zip(ROW_BATCHES, batches, strict=True):
        actual = [(int(pixels[0, 0, 0]), width, pixels.device) for pixels, width, _ in images]
        assert actual == [(row, 5 + row % 3, device) for row in rows]
    return Counter(decoded_rows)


def test_each_image_is_decoded_once():
    assert set(count_decoded_rows().values()) == {1}


def test_images_past_the_memory_limit_are_decoded_at_each_use(monkeypatch):
    monkeypatch.setattr(image_cache, "MAX_HOST_BYTES", 1_000)
    counts = count_decoded_rows()
    assert counts[ROW_BATCHES[0][0]] == 1
    assert max(counts.values()) > 5


def test_full_gpu_gets_only_the_current_batch(cuda_scope, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (1, 10))
    with cuda_scope:
        assert max(count_decoded_rows(torch.device("cuda:0")).values()) > 5


@pytest.mark.parametrize(
    ("size", "expected_shape"), [((6, 3), (3, 6)), ((20, 30), (12, 8)), ((900, 4), (4, 32))]
)
def test_large_image_is_reduced_and_keeps_its_size(size, expected_shape):
    cache = ImageCache(lambda row: Image.new("RGB", size), 8, CPU)
    [[image]] = cache.iter_batches([[0]], 1)
    assert (image.pixels.shape[:2], (image.width, image.height)) == (expected_shape, size)
