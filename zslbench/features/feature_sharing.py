"""Copying the cached features of images that another prepared dataset has too."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.data.dataset import Indices
from zslbench.errors import ZslbenchError
from zslbench.features.block_file import BlockFile
from zslbench.features.block_index import list_written_samples
from zslbench.features.cache_writer import write_batches
from zslbench.features.paths import get_values_path, list_dataset_names
from zslbench.runtime.log import logger
from zslbench.storage.workspace import Workspace

COPY_BATCH_SIZE = 64


def iter_other_archives(
    workspace: Workspace, archive: DatasetArchive, label: str
) -> Iterator[DatasetArchive]:
    """Yield the readable datasets of other images that have a feature directory with `label`."""
    for name in list_dataset_names(workspace, label):
        if name == archive.dataset.name:
            continue
        try:
            other = DatasetArchive.open(get_dataset_path(name, workspace))
        except (ZslbenchError, OSError):
            continue
        if not other.feature_source and other.images_hash != archive.images_hash:
            yield other


def copy_shared_features(
    files: dict[str, BlockFile],
    sample_indices: Indices,
    archive: DatasetArchive,
    source_archive: DatasetArchive,
    source_directory: Path,
) -> None:
    """Copy those of `sample_indices` that `files` lack and `source_directory` has.

    The source needs no lock, because its committed rows never change. If it cannot be read,
    nothing more is copied, and a run on its own dataset reports the cause.

    Args:
        files: The files of `archive`'s directory, by kind.
        sample_indices: Samples of `archive`.
        archive: The dataset that needs the features.
        source_archive: Another dataset.
        source_directory: Its directory for the same backbone, layout and precision.
    """
    for kind, file in files.items():
        source_path = get_values_path(source_directory, kind)
        missing_indices = file.list_missing_samples(sample_indices)
        try:
            source_indices = list_written_samples(source_path)
            indices, rows = archive.match_images(missing_indices, source_archive, source_indices)
            if not len(indices):
                continue
            source = BlockFile(source_path, len(source_archive.dataset.files), file.dtype)
            if not np.array_equal(source.list_samples()[: len(source_indices)], source_indices):
                continue  # It has been deleted since its index was read.
            values = source.map_tensor()
        except (ZslbenchError, OSError):
            return
        logger.info(
            f"Copying the features ({kind}) of {len(indices):,} images from {source_directory}"
        )
        file.require_weights(source.weights_hash)
        _copy_rows(values, rows, kind, file, indices)


def _copy_rows(values: Tensor, rows: Indices, kind: str, file: BlockFile, indices: Indices) -> None:
    """Append `values[rows]` to `file`, as the samples at `indices`."""
    row_batches = torch.from_numpy(rows).split(COPY_BATCH_SIZE)
    write_batches({kind: file}, indices, ({kind: values[batch]} for batch in row_batches))
