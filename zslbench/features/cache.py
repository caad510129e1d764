"""The on-disk feature cache, which extracts a sample's features when they are first requested.

A directory holds the features of one sequence of images, backbone and layout, with a `BlockFile`
for each kind: L2-normalized regions in 16 bits, and pooled features in float32. Datasets that have
the same images share it.
"""

import copy
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from zslbench.data.archive import DatasetArchive
from zslbench.data.dataset import Indices
from zslbench.errors import ZslbenchError
from zslbench.features import block_index, digit_cnn
from zslbench.features.backbones import (
    BUILTIN_BACKBONE_SIZES,
    DIGIT_CNN,
    GPFR_CNN,
    Backbone,
    create_pixel_backbone,
    get_pooled_output_names,
    get_size_key,
)
from zslbench.features.block_file import BlockFile
from zslbench.features.block_index import NO_INDICES, list_written_samples
from zslbench.features.cache_writer import extract_missing_features, write_batches
from zslbench.features.dual_encoder_names import to_file_name
from zslbench.features.extraction import Batch
from zslbench.features.feature_set import FeatureSet
from zslbench.features.feature_sharing import copy_shared_features, iter_other_archives
from zslbench.features.input_spec import FeatureLayout
from zslbench.features.layouts import apply_layout, get_layout_key, resolve_layout
from zslbench.features.paths import (
    FEATURE_KINDS,
    QUANTIZED_KIND,
    build_feature_entry,
    find_directory,
    get_index_path,
    get_lock_name,
    get_values_path,
)
from zslbench.features.pretrained_loader import PretrainedLoader
from zslbench.features.quantization import QuantizedFeatureSet
from zslbench.runtime.compute import Compute
from zslbench.storage.artifact_cache import ArtifactCache
from zslbench.storage.hashing import compute_hash
from zslbench.storage.workspace import Workspace

VERSION = 1
"""Increment this when a change to extraction changes the features."""
REGION_BATCH_SIZE = 16
"""The number of samples that are copied from an archive at a time."""


@dataclass(frozen=True)
class CachedFeatures:
    regions: FeatureSet
    weights_hash: str
    """The hash of the weights that computed the features."""


@dataclass(frozen=True)
class LazyBackbone:
    """A fine-tuned backbone, which is loaded or trained only if its features are missing."""

    key: str
    """A hash of everything that determines its weights."""
    load: Callable[[], Backbone]
    is_trained: bool
    """Whether its weights are cached, so that `load` does not train."""
    quantizes_regions: bool = False
    """Whether a new cache of its regions has 8 bits a value."""


class FeatureCache:
    """Returns a dataset's features from disk, after extracting those that are missing.

    Its methods identify features by these parameters:

    - `archive`: The dataset.
    - `backbone_name`: The name of a timm backbone or a built-in one.
    - `train_indices`: The only samples that a backbone sees if it is trained on the dataset.
    - `finetuned`: If given, it replaces the pretrained backbone.
    """

    def __init__(
        self,
        workspace: Workspace,
        compute: Compute,
        image_size: int | None = None,
        *,
        loads_weights: bool = True,
    ) -> None:
        """Open the cache.

        Args:
            workspace: Has the cache directories and the locks.
            compute: The device and precision of extraction and of the returned features.
            image_size: The side of the input images, or None for each backbone's default.
            loads_weights: If False, the last recorded weight hashes are used without loading the
                weights. Such a cache is only for planning.
        """
        self.workspace = workspace
        self.compute = compute
        self.image_size = image_size
        self.loads_weights = loads_weights
        self._preferred_layout = FeatureLayout()
        self._pretrained_loader = PretrainedLoader(workspace, image_size)
        self._verified_features: dict[tuple[Path, str], CachedFeatures] = {}

    def with_layout(self, preferred_layout: FeatureLayout) -> Self:
        """Return a view of this cache, whose features have that layout as far as possible."""
        view = copy.copy(self)
        view._preferred_layout = preferred_layout
        return view

    def get_layout(self, archive: DatasetArchive, backbone_name: str) -> FeatureLayout:
        return resolve_layout(self._preferred_layout, archive, backbone_name, self.image_size)

    def get_weights_hash(self, backbone_name: str) -> str:
        """Return the hash of a timm backbone's weights. Without `loads_weights` it may be ""."""
        if self.loads_weights:
            return self._pretrained_loader.load_weights_hash(backbone_name)
        return self._pretrained_loader.get_recorded_hash(backbone_name)

    def get_directory(
        self,
        archive: DatasetArchive,
        backbone_name: str,
        train_indices: Indices,
        finetuned: LazyBackbone | None = None,
    ) -> Path:
        """Return the features' directory, whose suffix hashes all that determines them."""
        key: list[object] = [VERSION, archive.images_hash, self.compute.precision]
        key += get_size_key(backbone_name, self.image_size)
        key += get_layout_key(self.get_layout(archive, backbone_name))
        if not archive.feature_source and backbone_name not in BUILTIN_BACKBONE_SIZES:
            key.append(self.get_weights_hash(backbone_name))
        label = backbone_name
        if archive.feature_source:
            label = "regions" if archive.region_shape else "pooled"
        elif finetuned:
            label = f"{backbone_name}-finetuned"
            key.append(finetuned.key)
        elif backbone_name == DIGIT_CNN:
            key += [train_indices.tolist(), archive.dataset.labels[train_indices].tolist()]
        suffix = f"{to_file_name(label)}-{compute_hash(key)}"
        return find_directory(self.workspace, archive.dataset.name, suffix)

    def load_features(
        self,
        archive: DatasetArchive,
        backbone_name: str,
        train_indices: Indices,
        pooled: bool = False,
        finetuned: LazyBackbone | None = None,
        sample_indices: Indices | None = None,
    ) -> CachedFeatures:
        """Return features that are indexed like the dataset.

        Those of `sample_indices`, by default all, can be read. Reading a sample that has never
        been requested raises `IndexError`.

        With `pooled`, a sample's only region is its pooled feature, which is not normalized. A
        dataset of only pooled features has one region, which is normalized unless `pooled`.
        """
        sample_count = len(archive.dataset.files)
        if sample_indices is None:
            sample_indices = np.arange(sample_count)
        directory = self.get_directory(archive, backbone_name, train_indices, finetuned)
        kind = _select_kind(directory, backbone_name, pooled, finetuned)
        features = self._verified_features.get((directory, kind))
        if features and features.regions.has_samples(sample_indices):
            return features
        if archive.feature_source and pooled:
            values = torch.from_numpy(archive.read_features())
            written_indices, weights_hash = np.arange(sample_count), archive.images_hash
        else:
            file = self._open_with_samples(
                kind, sample_indices, archive, backbone_name, train_indices, finetuned
            )
            values = file.map_tensor()
            written_indices, weights_hash = file.list_samples(), file.weights_hash
        set_class = QuantizedFeatureSet if kind == QUANTIZED_KIND else FeatureSet
        rows = set_class.from_tensor(values, self.compute, pooled)
        features = CachedFeatures(rows.scatter_samples(written_indices, sample_count), weights_hash)
        self._verified_features[directory, kind] = features
        return features

    def load_pooled_array(
        self, archive: DatasetArchive, backbone_name: str, train_indices: Indices
    ) -> NDArray[np.float32]:
        """Return the input of the backbone's classifier, of shape (samples, channels)."""
        if archive.feature_source:
            return archive.read_features()
        all_indices = np.arange(len(archive.dataset.files))
        file = self._open_with_samples("pooled", all_indices, archive, backbone_name, train_indices)
        values: NDArray[np.float32] = file.map_tensor().numpy()
        return values[np.argsort(file.list_samples())]

    def list_cached_samples(
        self,
        archive: DatasetArchive,
        backbone_name: str,
        train_indices: Indices,
        pooled: bool = False,
        finetuned: LazyBackbone | None = None,
    ) -> Indices:
        """Return the samples that `load_features` would not extract. Nothing is verified."""
        directory = self.get_directory(archive, backbone_name, train_indices, finetuned)
        kind = _select_kind(directory, backbone_name, pooled, finetuned)
        return list_written_samples(get_values_path(directory, kind))

    def delete_features(self, directory: Path) -> None:
        """Delete the features in `directory`, and release this cache's memory maps of them."""
        entry = build_feature_entry(directory)
        with self.workspace.get_lock(entry.lock_name):
            for kind in FEATURE_KINDS:
                self._verified_features.pop((directory, kind), None)
            entry.delete_files()

    def load_backbone(
        self,
        archive: DatasetArchive,
        backbone_name: str,
        train_indices: Indices,
        finetuned: LazyBackbone | None = None,
    ) -> Backbone:
        """Return the backbone that computes the features of `load_features`."""
        if backbone_name == DIGIT_CNN:
            scope = self.get_directory(archive, backbone_name, train_indices).name
            artifact_cache = ArtifactCache(self.workspace, scope)
            return digit_cnn.load_or_train_backbone(archive, train_indices, artifact_cache)
        if backbone_name == GPFR_CNN:
            return create_pixel_backbone()
        if finetuned:
            backbone = finetuned.load()
        else:
            backbone = self._pretrained_loader.load_backbone(backbone_name)
        return apply_layout(backbone, self.get_layout(archive, backbone_name))

    def open_block_file(self, directory: Path, kind: str, archive: DatasetArchive) -> BlockFile:
        dtypes = {
            "regions": self.compute.stored_dtype,
            "pixels": torch.uint8,
            QUANTIZED_KIND: torch.uint8,
        }
        path = get_values_path(directory, kind)
        return BlockFile(path, len(archive.dataset.files), dtypes.get(kind, torch.float32))

    def _open_with_samples(
        self,
        kind: str,
        sample_indices: Indices,
        archive: DatasetArchive,
        backbone_name: str,
        train_indices: Indices,
        finetuned: LazyBackbone | None = None,
    ) -> BlockFile:
        """Return the file of one `kind`, after adding those of `sample_indices` that it lacks."""
        if backbone_name == GPFR_CNN and kind != "pixels":
            raise ZslbenchError(
                f"{backbone_name} is trained as a part of gpfr, and has no {kind!r} features."
            )
        source = archive, backbone_name, train_indices, finetuned
        with self.workspace.get_lock(get_lock_name(self.get_directory(*source))):
            directory = self.get_directory(*source)  # Another dataset may just have created it.
            file = self.open_block_file(directory, kind, archive)
            if not len(file.list_missing_samples(sample_indices)):
                return file
            if archive.feature_source:
                file.require_weights(archive.images_hash)
                all_indices = np.arange(file.sample_count)
                write_batches({kind: file}, all_indices, _iter_archive_regions(archive))
                return file
            files = {kind: file}
            for other_kind in get_pooled_output_names(backbone_name):
                if other_kind != kind:
                    files[other_kind] = self.open_block_file(directory, other_kind, archive)
            if not finetuned and backbone_name not in BUILTIN_BACKBONE_SIZES:
                for other in iter_other_archives(
                    self.workspace, archive, to_file_name(backbone_name)
                ):
                    other_directory = self.get_directory(other, backbone_name, NO_INDICES)
                    copy_shared_features(files, sample_indices, archive, other, other_directory)
            if len(file.list_missing_samples(sample_indices)):
                backbone = self.load_backbone(*source)
                extract_missing_features(files, sample_indices, archive, backbone, self.compute)
        return file


def _select_kind(
    directory: Path, backbone_name: str, is_pooled: bool, finetuned: LazyBackbone | None
) -> str:
    """Return the kind of features that a pooled method or a region method reads.

    Regions that `directory` already has keep their encoding.
    """
    if is_pooled:
        return get_pooled_output_names(backbone_name)[-1]
    for kind in ("regions", QUANTIZED_KIND):
        if get_index_path(get_values_path(directory, kind)).exists():
            return kind
    return QUANTIZED_KIND if finetuned and finetuned.quantizes_regions else "regions"


def _iter_archive_regions(archive: DatasetArchive) -> Generator[Batch]:
    """Yield the L2-normalized regions of `archive`, or else its pooled features as one region."""
    if archive.region_shape:
        for regions in archive.iter_regions(REGION_BATCH_SIZE):
            yield {"regions": torch.tensor(regions)}
        return
    for block in torch.from_numpy(archive.read_features()).split(block_index.BLOCK_SIZE):
        yield {"regions": functional.normalize(block.double(), dim=1)[:, None]}
