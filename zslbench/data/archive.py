"""A prepared dataset on disk: one zip file with its annotations, and its images or features.

`archive_schema` defines the format. `archive_reader` and `archive_writer` access the members.
"""

import math
import zipfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from zslbench.data import archive_schema as schema
from zslbench.data.archive_reader import (
    get_revision,
    iter_array_blocks,
    open_revision,
    read_array,
    read_array_shape,
    read_manifest,
    translate_corruption,
)
from zslbench.data.archive_writer import (
    REGION_DTYPE,
    IndexedImage,
    write_array,
    write_images,
    write_regions,
)
from zslbench.data.dataset import Dataset, Indices
from zslbench.data.io.images import decode_image
from zslbench.data.io.sources import StoredOrderReader
from zslbench.storage.cache_entry import PARTIAL_FILES_NAME, CacheEntry
from zslbench.storage.files import PARTIAL_SUFFIX_GLOB, check_free_space, open_atomic
from zslbench.storage.hashing import compute_hash
from zslbench.storage.workspace import Workspace

MANIFEST_BYTES_PER_SAMPLE = 300

EncodedImages = Iterable[IndexedImage]
"""The index and the image file content of each sample, in any order.

If samples are boxes, each image occurs once, with the index of its first box.
"""


@dataclass(frozen=True)
class PooledFeatures:
    """Feature vectors that a dataset has instead of images.

    Attributes:
        values: The features, of shape (samples, channels).
        backbone: The name of the network or file that they came from.
    """

    values: NDArray[np.float32]
    backbone: str


@dataclass(frozen=True)
class RegionFeatures:
    """Feature maps that a dataset has instead of images. They need not fit in memory.

    Attributes:
        blocks: Consecutive samples, each block of shape (block_size, regions, channels).
        shape: The counts of samples, regions and channels.
        backbone: The name of the network or file that they came from.
        pooled: Features of shape (samples, channels). The default is each sample's mean region.
    """

    blocks: Iterable[NDArray[np.float32]]
    shape: tuple[int, int, int]
    backbone: str
    pooled: NDArray[np.float32] | None = None


Samples = EncodedImages | PooledFeatures | RegionFeatures


@dataclass(frozen=True)
class DatasetArchive:
    """A prepared dataset, whose images or features are read on demand.

    Attributes:
        path: The zip file.
        revision: The CRC of the manifest, which changes whenever any member does.
        dataset: The annotations and splits.
        images_hash: The hash of the image files in sample order and of any boxes, or else of the
            features.
        feature_source: The origin of the features, or None if the dataset has images.
        duplicate_count: The number of test samples that duplicate a training sample, or None if
            they were not counted.
        min_bit_depth: The minimum number of bits that a 16-bit image is assumed to use.
        region_shape: The counts of regions and channels, if it has region features.
    """

    path: Path
    revision: int
    dataset: Dataset
    images_hash: str
    feature_source: str | None = None
    duplicate_count: int | None = None
    min_bit_depth: int = schema.FULL_BIT_DEPTH
    region_shape: tuple[int, int] | None = None

    @property
    def feature_kind(self) -> str:
        """What messages call its features, if `feature_source` is set."""
        return "region features" if self.region_shape else "pooled features"

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the manifest of the archive at `path`."""
        with translate_corruption(path), zipfile.ZipFile(path) as zip_file:
            manifest = read_manifest(zip_file, path)
            return cls._from_manifest(path, get_revision(zip_file), manifest)

    @classmethod
    def write(cls, path: Path, dataset: Dataset, samples: Samples) -> Self:
        """Validate and store `samples`. An existing file at `path` is replaced only on success."""
        check_free_space(path.parent, _estimate_size(dataset, samples), f"Preparing {dataset.name}")
        with open_atomic(path) as file, zipfile.ZipFile(file, "w") as zip_file:
            if isinstance(samples, PooledFeatures):
                features_hash = write_array(zip_file, schema.FEATURES_MEMBER, samples.values)
                metadata = schema.SampleMetadata(features_hash, feature_source=samples.backbone)
            elif isinstance(samples, RegionFeatures):
                metadata = _write_region_features(zip_file, samples)
            else:
                metadata = write_images(zip_file, dataset, samples)
            attribute_labels_hash = None
            if dataset.attribute_labels:
                attribute_labels_hash = write_array(
                    zip_file,
                    schema.ATTRIBUTE_LABELS_MEMBER,
                    dataset.attribute_labels(),
                    zipfile.ZIP_DEFLATED,
                )
            manifest = schema.encode_manifest(dataset, metadata, attribute_labels_hash)
            zip_file.writestr(schema.MANIFEST_MEMBER, schema.DATASET_FORMAT.encode(manifest))
            return cls._from_manifest(path, get_revision(zip_file), manifest)

    @classmethod
    def _from_manifest(cls, path: Path, revision: int, manifest: schema.Manifest) -> Self:
        load_attribute_labels = partial(read_array, path, revision, schema.ATTRIBUTE_LABELS_MEMBER)
        dataset, metadata = schema.decode_manifest(manifest, load_attribute_labels)
        return cls(
            path=path,
            revision=revision,
            dataset=dataset,
            images_hash=metadata.images_hash,
            feature_source=metadata.feature_source,
            duplicate_count=metadata.duplicate_count,
            min_bit_depth=metadata.min_bit_depth,
            region_shape=metadata.region_shape,
        )

    def read_features(self) -> NDArray[np.float32]:
        """Load the pooled features, of shape (samples, channels). `feature_source` must be set."""
        return read_array(self.path, self.revision, schema.FEATURES_MEMBER)

    def iter_regions(self, block_size: int) -> Iterator[NDArray[np.float16]]:
        """Yield the L2-normalized regions of `block_size` samples at a time. See `region_shape`."""
        return iter_array_blocks(self.path, self.revision, schema.REGIONS_MEMBER, block_size)

    def read_feature_width(self) -> int:
        """Return the channel count of the features without loading them."""
        return read_array_shape(self.path, self.revision, schema.FEATURES_MEMBER)[1]

    @cached_property
    def content_hashes(self) -> list[Hashable]:
        """A key for each sample, which is equal for exact duplicates."""
        if self.feature_source:
            return [compute_hash(row.tobytes()) for row in self.read_features()]
        with open_revision(self.path, self.revision) as zip_file, translate_corruption(self.path):
            members = [
                zip_file.getinfo(schema.get_image_member(image_index))
                for image_index in self.dataset.get_image_indices()
            ]
        boxes = [()] * len(members) if self.dataset.boxes is None else self.dataset.boxes.tolist()
        return [
            (member.CRC, member.file_size, *box) for member, box in zip(members, boxes, strict=True)
        ]

    def match_images(
        self, indices: Indices, other: "DatasetArchive", other_indices: Indices
    ) -> tuple[Indices, Indices]:
        """Find the samples that decode to the same image in two datasets of images.

        Args:
            indices: Samples of this dataset.
            other: Another dataset.
            other_indices: Samples of `other`.

        Returns:
            Those of `indices` that have a match, and each match's offset in `other_indices`.
        """
        pairs = []
        if len(indices) and len(other_indices) and self.min_bit_depth == other.min_bit_depth:
            offset_by_hash = {
                other.content_hashes[index]: offset
                for offset, index in enumerate(other_indices.tolist())
            }
            with self.open_image_files() as read_file, other.open_image_files() as read_other_file:
                for index in indices.tolist():
                    offset = offset_by_hash.get(self.content_hashes[index])
                    # A CRC-32 can collide among many images, so the bytes decide.
                    if offset is not None and read_file(index) == read_other_file(
                        int(other_indices[offset])
                    ):
                        pairs.append((index, offset))
        matched_indices, offsets = np.array(pairs, np.int64).reshape(-1, 2).T
        return matched_indices, offsets

    @contextmanager
    def open_images(self, size: int | None = None) -> Iterator[Callable[[int], Image.Image]]:
        """Yield a thread-safe function that loads the RGB image of a sample index.

        Args:
            size: The length that the caller will resize the short side to. A much larger JPEG file
                is then decoded at a reduced scale.
        """
        dataset = self.dataset

        def load_image(index: int) -> Image.Image:
            box = None if dataset.boxes is None else dataset.boxes[index].tolist()
            return decode_image(
                read_file(index), dataset.files[index], box, size, self.min_bit_depth
            )

        with self.open_image_files() as read_file:
            yield load_image

    @contextmanager
    def open_image_files(self) -> Iterator[Callable[[int], bytes]]:
        """Yield a thread-safe function that reads the image file of a sample index."""
        image_indices = self.dataset.get_image_indices()

        def read_file(index: int) -> bytes:
            with translate_corruption(self.path):
                return zip_file.read(schema.get_image_member(image_indices[index]))

        with open_revision(self.path, self.revision) as zip_file:
            yield read_file


def _write_region_features(
    zip_file: zipfile.ZipFile, features: RegionFeatures
) -> schema.SampleMetadata:
    regions_hash, means = write_regions(zip_file, features.blocks, features.shape)
    pooled = means if features.pooled is None else features.pooled
    pooled_hash = write_array(zip_file, schema.FEATURES_MEMBER, pooled)
    return schema.SampleMetadata(
        compute_hash([regions_hash, pooled_hash]),
        feature_source=features.backbone,
        region_shape=features.shape[1:],
    )


def _estimate_size(dataset: Dataset, samples: Samples) -> int:
    """Estimate the archive's size in bytes. Images count only if their sizes are known."""
    byte_count = len(dataset.files) * MANIFEST_BYTES_PER_SAMPLE
    if isinstance(samples, PooledFeatures):
        byte_count += samples.values.nbytes
    elif isinstance(samples, RegionFeatures):
        sample_count, _, channel_count = samples.shape
        byte_count += math.prod(samples.shape) * REGION_DTYPE.itemsize
        byte_count += sample_count * channel_count * np.dtype(np.float32).itemsize
    elif isinstance(samples, StoredOrderReader):
        byte_count += samples.get_total_size()
    return byte_count


def get_dataset_path(name: str, workspace: Workspace) -> Path:
    return workspace.home / "datasets" / f"{name}.zip"


def list_partial_archives(workspace: Workspace) -> Iterator[CacheEntry]:
    """Yield the incomplete archives that a running or killed `prepare` command has written."""
    for file in sorted(workspace.home.glob(f"datasets/*.zip{PARTIAL_SUFFIX_GLOB}")):
        name = file.name.rpartition(".zip.")[0]
        yield CacheEntry("leftovers", PARTIAL_FILES_NAME, [file], lock_name=f"dataset-{name}")


def is_prepared_archive(path: Path) -> bool:
    """Return whether `DatasetArchive.write` wrote the file, even if it has since been truncated."""
    with path.open("rb") as file:
        header = file.read(30)  # The local header of the first member, which its name follows.
        first_member = file.read(int.from_bytes(header[26:28], "little"))
    return bool(schema.FIRST_MEMBER_PATTERN.fullmatch(first_member))
