"""The run behind `train --all-classes`, whose dataset has no test set."""

from dataclasses import replace

import numpy as np

from zslbench.data.archive import DatasetArchive
from zslbench.data.dataset import Dataset, Role
from zslbench.data.splits.random_splits import FOLD_COUNT, sample_holdout
from zslbench.planning.grid import GridPoint, select_extra_folds
from zslbench.planning.plan import Run
from zslbench.planning.shapes import measure_problem_shapes
from zslbench.storage.hashing import compute_hash


def extend_to_all_classes(run: Run) -> Run:
    """Return a run that trains on every sample of the dataset, and cross-validates on them."""
    archive = replace(run.archive, dataset=_merge_splits(run.archive))
    config = run.config
    hashes = config.protocol.compute_data_hashes(archive.dataset)
    point = GridPoint(config.seed, config.shots, config.protocol, {})
    fold_count = run.method.validation_fold_count
    config = replace(
        config,
        split_hash=hashes.split,
        annotations_hash=hashes.annotations,
        extra_folds=select_extra_folds(archive, point, config.select, fold_count),
    )
    shapes = measure_problem_shapes(archive, config, run.backbone_shape)
    return replace(run, archive=archive, config=config, shapes=shapes)


def _merge_splits(archive: DatasetArchive) -> Dataset:
    """Make every sample a trainval sample, and divide the classes among `FOLD_COUNT` folds."""
    dataset = archive.dataset
    roles = np.full(len(dataset.files), Role.TRAINVAL, dtype=np.int64)
    held_out = sample_holdout(
        dataset.files, dataset.labels, archive.content_hashes, roles == Role.TRAINVAL, "validation"
    )
    dataset = replace(dataset, splits={"proposed": roles}, held_out=held_out)
    labels = sorted(
        np.unique(dataset.labels).tolist(), key=lambda label: compute_hash(dataset.classes[label])
    )
    folds = [sorted(labels[index::FOLD_COUNT]) for index in range(FOLD_COUNT)]
    return replace(dataset, validation_folds=dataset.filter_usable_folds(folds))
