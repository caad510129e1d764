"""Reading the members of a dataset archive, which may be corrupt or have been replaced."""

import io
import math
import mmap
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from zslbench.data.archive_schema import DATASET_FORMAT, MANIFEST_MEMBER, Manifest
from zslbench.data.io.containers import ARCHIVE_ERRORS
from zslbench.data.io.error_translation import translate_errors
from zslbench.errors import CorruptFileError, ZslbenchError


def translate_corruption(path: Path) -> AbstractContextManager[None]:
    """Return a context that reports a failure to read the archive as a `CorruptFileError`."""
    return translate_errors(
        ARCHIVE_ERRORS, lambda error: CorruptFileError(path, error, _format_repair_hint(path))
    )


def _format_repair_hint(path: Path) -> str:
    return f"Delete it and run `zslbench prepare {path.stem}` as before."


def read_manifest(zip_file: zipfile.ZipFile, path: Path) -> Manifest:
    data = zip_file.read(MANIFEST_MEMBER)
    manifest: Manifest = DATASET_FORMAT.decode(data, path, _format_repair_hint(path))
    return manifest


def get_revision(zip_file: zipfile.ZipFile) -> int:
    """Return the CRC of the manifest, which holds the hashes of all other members."""
    return zip_file.getinfo(MANIFEST_MEMBER).CRC


class _MappedFile(mmap.mmap):
    """Unlike a file's offset, a mapping's position is not shared with forked decoders."""

    def seekable(self) -> Literal[True]:  # Python 3.12 lacks it.
        return True


@contextmanager
def open_revision(path: Path, revision: int) -> Iterator[zipfile.ZipFile]:
    """Open the archive at `path`, unless it has been replaced since `revision` was read from it."""
    with ExitStack() as stack:
        with translate_corruption(path), path.open("rb") as file:
            mapping = stack.enter_context(_MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ))
            zip_file = stack.enter_context(zipfile.ZipFile(cast(IO[bytes], mapping)))
            actual_revision = get_revision(zip_file)
        if actual_revision != revision:
            raise ZslbenchError(
                f"{path} was prepared again while this command ran. Run the command again."
            )
        yield zip_file


def read_array(path: Path, revision: int, member: str) -> NDArray[Any]:
    with open_revision(path, revision) as zip_file, translate_corruption(path):
        data = zip_file.read(member)
    array: NDArray[Any] = np.load(io.BytesIO(data), allow_pickle=False)
    return array


def iter_array_blocks(
    path: Path, revision: int, member: str, block_size: int
) -> Iterator[NDArray[Any]]:
    """Yield a .npy member in blocks of `block_size` rows. Its CRC is verified before the last."""
    with (
        open_revision(path, revision) as zip_file,
        translate_corruption(path),
        zip_file.open(member) as file,
    ):
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        while data := file.read(block_size * math.prod(shape[1:]) * dtype.itemsize):
            yield np.frombuffer(data, dtype).reshape(-1, *shape[1:])


def read_array_shape(path: Path, revision: int, member: str) -> tuple[int, ...]:
    """Return the shape of a .npy member, reading only its header."""
    with (
        open_revision(path, revision) as zip_file,
        translate_corruption(path),
        zip_file.open(member) as file,
    ):
        np.lib.format.read_magic(file)
        return np.lib.format.read_array_header_1_0(file)[0]
