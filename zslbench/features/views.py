"""The views of an image that a backbone is run on."""

from PIL import Image

from zslbench.features.backbones import Backbone
from zslbench.features.decoder_pool import Pixels
from zslbench.features.input_spec import View


def render_view(image: Image.Image, view: View, backbone: Backbone) -> Pixels:
    """Return one `view` of `image`, as uint8 of shape (size, size, 3)."""
    if view == "crop":
        return backbone.crop_image(image)
    return backbone.resize_to_square(image)[:, ::-1]
