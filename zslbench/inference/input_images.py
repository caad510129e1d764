"""The images that a user passes to a model, which are decoded only when they are needed."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from zslbench.data.custom.image_directories import find_all_images, list_class_images
from zslbench.data.io.containers import FileContainer
from zslbench.data.io.images import decode_image, to_upright_rgb
from zslbench.data.io.sources import Entry, Sources
from zslbench.errors import ZslbenchError
from zslbench.storage.workspace import to_path

ImageInput = Path | str | Image.Image
"""An image file, a directory of image files, or an image in memory."""
ExampleSource = Path | str | Mapping[str, ImageInput | Iterable[ImageInput]]
"""A directory that has a directory of images for each class, or each class's images by name."""


class InputImage(NamedTuple):
    name: str
    decode: Callable[[int, int], Image.Image]
    """Takes the short side that it will be resized to, and the minimum depth of 16-bit samples."""


def list_input_images(inputs: ImageInput | Iterable[ImageInput]) -> list[InputImage]:
    """Return the images in the order of `inputs`, with those of a directory sorted by path."""
    if isinstance(inputs, ImageInput):
        inputs = [inputs]
    images = []
    for index, source in enumerate(inputs):
        if isinstance(source, Image.Image):
            images.append(_wrap_pil_image(f"image {index}", source))
        else:
            images += _list_image_files(to_path(source))
    return images


def list_example_images(source: ExampleSource) -> dict[str, list[InputImage]]:
    """Return the images of each class in `source`, which must have at least one."""
    if isinstance(source, Path | str):
        directory = to_path(source)
        if not directory.exists():
            raise ZslbenchError(f"--examples {directory} does not exist.")
        source = list_class_images(directory)
    images_by_class = {name: list_input_images(inputs) for name, inputs in source.items()}
    for name, images in images_by_class.items():
        if not images:
            raise ZslbenchError(f"The examples of class {name} contain no image.")
    return {_replace_surrogates(name): images for name, images in images_by_class.items()}


def _list_image_files(path: Path) -> list[InputImage]:
    if not path.exists():
        raise ZslbenchError(f"{path} does not exist.")
    if not path.is_dir():
        return [_wrap_file(path, Entry(str(path), 0, FileContainer(path), str(path)))]
    entries = find_all_images(path, Sources([path], ExitStack()))
    if not entries:
        raise ZslbenchError(f"The directory {path} contains no images.")
    return [_wrap_file(path / name, entries[name]) for name in sorted(entries)]


def _wrap_pil_image(name: str, image: Image.Image) -> InputImage:
    image.load()  # A forked decoder would move the offset of the caller's open file.

    def convert_image(short_side: int, min_bit_depth: int) -> Image.Image:
        return to_upright_rgb(image.copy(), min_bit_depth)

    return InputImage(name, convert_image)


def _wrap_file(path: Path, entry: Entry) -> InputImage:
    name = _replace_surrogates(path)

    def decode_file(short_side: int, min_bit_depth: int) -> Image.Image:
        return decode_image(entry.read(), name, None, short_side, min_bit_depth)

    return InputImage(name, decode_file)


def _replace_surrogates(name: Path | str) -> str:
    """Return printable text, even for a file name that is not valid UTF-8."""
    return os.fsencode(name).decode(errors="replace")
