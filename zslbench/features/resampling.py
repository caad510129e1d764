"""Crop, flip and resize a batch of images of different sizes, as two matrix multiplications."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from zslbench.runtime.devices import move_to_device

MAX_WINDOW_PIXELS = {"cpu": 1, "gpu": 1 << 25}
"""The padded pixels that are resampled at once. A CPU takes one image at a time, unpadded."""
FILTER_RADIUS = 2
"""The support of the bicubic filter, which is the wider one."""


def resize_boxes(
    images: Sequence[Tensor], boxes: NDArray[np.float64], size: int, resample: Image.Resampling
) -> Tensor:
    """Resize a box of each image to a square, as Pillow's `resize` does but without rounding.

    Args:
        images: uint8 tensors of shape (height, width, 3), on one device.
        boxes: Left, top, right and bottom as fractions of the image, with shape (batch, 4). If
            left exceeds right, the result is mirrored.
        size: The side of the results.
        resample: The filter is bilinear for `BILINEAR`, and otherwise bicubic.

    Returns:
        float32 values from 0 to 255, of shape (batch, size, size, 3).
    """
    sides = np.array([(image.shape[1], image.shape[0]) for image in images])
    first, last = boxes[:, :2] * sides, boxes[:, 2:] * sides
    steps = (last - first) / size
    # A window is the part of an image that the filter reaches.
    margins = FILTER_RADIUS * np.maximum(abs(steps), 1)
    starts = (np.minimum(first, last) - margins).clip(min=0).astype(int)
    stops = np.ceil(np.maximum(first, last) + margins).clip(max=sides).astype(int)
    windows = [
        image[top:bottom, left:right]
        for image, (left, top), (right, bottom) in zip(
            images, starts.tolist(), stops.tolist(), strict=True
        )
    ]
    device = images[0].device
    geometry = torch.from_numpy(np.stack([first - starts, steps, stops - starts], axis=2))
    geometry = move_to_device(geometry.float(), device)
    max_pixels = MAX_WINDOW_PIXELS["cpu" if device.type == "cpu" else "gpu"]
    chunk_size = max(1, max_pixels // int((stops - starts).max(axis=0).prod()))
    chunks = [slice(start, start + chunk_size) for start in range(0, len(images), chunk_size)]
    crops = [_resize_windows(windows[chunk], geometry[chunk], size, resample) for chunk in chunks]
    return torch.cat(crops).clamp_(0, 255)


def _resize_windows(
    windows: list[Tensor], geometry: Tensor, size: int, resample: Image.Resampling
) -> Tensor:
    """Resample `windows`, whose `geometry` has the shape (batch, 2, 3): x first, and then y."""
    height, width = (max(window.shape[axis] for window in windows) for axis in (0, 1))
    padded = windows[0].new_zeros(len(windows), height, width, 3)
    for destination, window in zip(padded, windows, strict=True):
        destination[: window.shape[0], : window.shape[1]] = window
    column_weights = _compute_filter_weights(geometry[:, 0], size, width, resample)
    row_weights = _compute_filter_weights(geometry[:, 1], size, height, resample)
    resized_rows = (row_weights @ padded.float().flatten(2)).unflatten(2, (width, 3))
    return torch.einsum("byxc,bjx->byjc", resized_rows, column_weights).contiguous()


def _compute_filter_weights(
    geometry: Tensor, output_count: int, input_count: int, resample: Image.Resampling
) -> Tensor:
    """Return antialiasing weights along one axis, of shape (batch, output_count, input_count).

    Args:
        geometry: Of shape (batch, 3), in input pixels: the output's first edge, the signed length
            of an output pixel, and the input's length without padding.
    """
    origin, step, length = geometry.T[:, :, None, None]
    outputs = torch.arange(output_count, device=geometry.device)[:, None] + 0.5
    inputs = torch.arange(input_count, device=geometry.device) + 0.5
    distances = (inputs - (origin + step * outputs)).abs_().div_(step.abs().clamp(min=1))
    if resample == Image.Resampling.BILINEAR:
        weights = (1 - distances).clamp_(min=0)
    else:  # Keys' cubic kernel with a = -0.5, as truncated powers.
        outer, inner = (2 - distances).clamp_(min=0), (1 - distances).clamp_(min=0)
        weights = outer.square() * (outer - 1) / 2 + inner.square() * (1 - 2 * inner)
    weights *= inputs < length
    return torch.div(weights, weights.sum(dim=2, keepdim=True))
