"""Extracting features into the files of the feature cache."""

import itertools
from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import partial

import numpy as np
import torch

from zslbench.data.archive import DatasetArchive
from zslbench.data.dataset import Indices
from zslbench.features.backbones import Backbone
from zslbench.features.block_file import BlockFile
from zslbench.features.extraction import Batch, extract_features
from zslbench.features.paths import QUANTIZED_KIND
from zslbench.features.quantization import quantize_batch
from zslbench.features.timm_backbones import fold_batch_norm
from zslbench.runtime.compute import Compute
from zslbench.runtime.log import logger
from zslbench.runtime.progress import track_progress
from zslbench.storage.files import check_free_space


def extract_missing_features(
    files: dict[str, BlockFile],
    sample_indices: Indices,
    archive: DatasetArchive,
    backbone: Backbone,
    compute: Compute,
) -> None:
    """Extract those of `sample_indices` that any of `files`, which is keyed by kind, lacks.

    A file that other weights computed counts as empty.
    """
    for file in files.values():
        file.require_weights(backbone.weights_hash)
    missing_by_file = [file.list_missing_samples(sample_indices) for file in files.values()]
    indices = np.unique(np.concatenate(missing_by_file))
    directory = next(iter(files.values())).path.parent
    logger.info(f"Extracting features of {len(indices):,} images into {directory}")
    extract = (
        partial(extract_features, postprocess=quantize_batch)
        if QUANTIZED_KIND in files
        else extract_features
    )
    with archive.open_images(backbone.resized_short_side) as load_image:
        batches = extract(fold_batch_norm(backbone), load_image, indices.tolist(), compute)
        write_batches(files, indices, batches)


def write_batches(
    files: dict[str, BlockFile], sample_indices: Indices, batches: Generator[Batch]
) -> None:
    """Append to each of `files`, which is keyed by kind, the samples in `batches` that it lacks.

    Args:
        files: The files of one directory.
        sample_indices: The samples of all batches, in ascending order.
        batches: CPU tensors, which are written in the background and must not be modified.
    """
    is_missing = {
        kind: np.isin(sample_indices, file.list_samples(), invert=True)
        for kind, file in files.items()
    }
    with closing(batches), ExitStack() as stack:
        advance_progress = stack.enter_context(
            track_progress("Extracting features", len(sample_indices))
        )
        first_batch = next(batches)
        required_bytes = sum(
            int(is_missing[kind].sum()) * first_batch[kind][0].numel() * file.dtype.itemsize
            for kind, file in files.items()
        )
        directory = next(iter(files.values())).path.parent
        check_free_space(directory, required_bytes, "The feature cache")

        appenders = {
            kind: stack.enter_context(
                file.open_appender(sample_indices[is_missing[kind]], first_batch[kind].shape[1:])
            )
            for kind, file in files.items()
            if is_missing[kind].any()
        }
        start = 0
        for batch in itertools.chain([first_batch], batches):
            batch_size = len(next(iter(batch.values())))
            for kind, append_batch in appenders.items():
                mask = is_missing[kind][start : start + batch_size]
                append_batch(batch[kind] if mask.all() else batch[kind][torch.from_numpy(mask)])
            start += batch_size
            advance_progress(batch_size)
