"""Each view's attention is drawn at the position that the view was rendered from."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from zslbench.features.backbones import create_pixel_backbone
from zslbench.features.input_spec import FeatureLayout
from zslbench.features.views import render_view
from zslbench.inference.heat_maps import average_by_group, compute_heat_maps


@pytest.mark.parametrize("view", ["crop", "mirrored-whole"])
@pytest.mark.parametrize("options", [{}, {"short_side": 32}, {"keeps_aspect_ratio": False}])
@pytest.mark.parametrize("image_size", [(112, 60), (60, 112)])
def test_heat_map_peaks_at_bright_spot(view, options, image_size):
    backbone = replace(create_pixel_backbone(), layout=FeatureLayout((view,)), **options)
    image = Image.new("RGB", image_size)
    x, y = image_size[0] // 2 + 15, image_size[1] // 2 - 19
    image.paste((255, 255, 255), (x - 2, y - 2, x + 2, y + 2))
    attention = torch.tensor(render_view(image, view, backbone)[:, :, 0].flatten())[None].float()

    (heat_map,) = compute_heat_maps(attention, backbone, image_size).numpy()
    row, column = np.unravel_index(heat_map.argmax(), heat_map.shape)
    assert heat_map.max() == pytest.approx(1)
    assert (2 * column + 1, 2 * row + 1) == pytest.approx((x, y), abs=2)


def test_average_by_group_joins_values_of_one_property():
    names = ["wing::red", "size", "wing::blue", "bill = long", "bill=short", "=1", "=2"]
    averaged = average_by_group(torch.arange(7.0)[:, None], names)
    assert averaged[:, 0].tolist() == [1, 1, 1, 3.5, 3.5, 5, 6]
