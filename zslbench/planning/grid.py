"""The grid of seeds, shot counts and protocol variants that a table spans on one dataset."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from zslbench.data.archive import DatasetArchive
from zslbench.data.dataset import Dataset, Indices, Partition
from zslbench.data.splits.shots import add_shots, find_smallest_class
from zslbench.errors import ZslbenchError
from zslbench.evaluation.folds import name_extra_phase
from zslbench.evaluation.protocols import get_protocol_class
from zslbench.evaluation.protocols.base import EvaluationProtocol, Variation
from zslbench.features.input_spec import InputSpec
from zslbench.results.run_config import RunConfig
from zslbench.specs.table import TableSpec

MAX_REPEATED_FOLD_CLASSES = 1_024
"""A validation fold with more classes is precise enough alone, so no further fold is trained."""


class GridPoint(NamedTuple):
    """Every selected method is run once at each point."""

    seed: int
    shots: int
    protocol: EvaluationProtocol
    variation: Variation


def list_grid_points(
    table: TableSpec,
    dataset: Dataset,
    overrides: Mapping[str, object],
    seed_count: int,
    shot_counts: list[int],
) -> list[GridPoint]:
    protocol_class = get_protocol_class(table.protocol_name)
    return [
        GridPoint(seed, shots, protocol, variation)
        for seed in range(seed_count)
        for shots in shot_counts
        for protocol, variation in protocol_class.list_variants(table, dataset, overrides, seed)
    ]


def build_partitions(archive: DatasetArchive, config: RunConfig) -> dict[str, Partition]:
    """Return the partition of each of a run's phases, with its shots. The last is "test"."""
    dataset = archive.dataset
    build_for_dataset = partial(
        config.protocol.build_partitions, select=config.select, seed=config.seed
    )
    partitions = build_for_dataset(dataset)
    for index, fold in enumerate(dataset.extra_folds[: len(config.extra_folds)]):
        partitions[name_extra_phase(index)] = build_for_dataset(fold)["validation"]
    partitions["test"] = partitions.pop("test")
    if not config.shots:
        return partitions
    return {
        phase: add_shots(partition, dataset, archive.content_hashes, config.shots, config.seed)
        for phase, partition in partitions.items()
    }


def get_phase_config(config: RunConfig, phase: str) -> RunConfig:
    """Return the configuration that scopes the cached work of `phase`.

    For an extra fold it is that of a dataset with only that fold, as in `tune`.
    """
    hash_by_phase = {name_extra_phase(index): key for index, key in enumerate(config.extra_folds)}
    annotations_hash = hash_by_phase.get(phase, config.annotations_hash)
    return replace(config, annotations_hash=annotations_hash, extra_folds=())


def select_extra_folds(
    archive: DatasetArchive, point: GridPoint, select: str, fold_count: int
) -> tuple[str, ...]:
    """Return `RunConfig.extra_folds` for a method whose `validation_fold_count` is `fold_count`."""
    if select != "val" or not point.protocol.supports_extra_folds:
        return ()
    if len(archive.dataset.validation_folds[0]) > MAX_REPEATED_FOLD_CLASSES:
        return ()
    if point.shots:
        for fold in archive.dataset.extra_folds[: fold_count - 1]:
            validate_shot_count(replace(archive, dataset=fold), point, select)
    return archive.dataset.get_extra_fold_hashes(fold_count - 1)


def validate_shot_count(archive: DatasetArchive, point: GridPoint, select: str) -> None:
    """Raise unless every class that provides shots keeps a sample to be tested on."""
    dataset = archive.dataset
    partitions = point.protocol.build_partitions(dataset, select, point.seed)
    (sample_count, label), phase = min(
        (find_smallest_class(partition, archive.content_hashes), phase)
        for phase, partition in partitions.items()
    )
    if point.shots >= sample_count:
        role = "novel" if phase == "test" else "validation"
        noun = "sample" if sample_count == 1 else "samples"
        raise ZslbenchError(
            f"Too many shots for {dataset.name}: {point.shots:,}. Its {role} class "
            f"{dataset.classes[label]} has {sample_count:,} distinct {noun} and must keep one to "
            f"be tested on, so --shots can be at most {sample_count - 1:,}."
        )


def list_input_samples(partition: Partition, input_spec: InputSpec) -> Indices:
    """Return the samples of `partition` that a method with `input_spec` reads."""
    if input_spec.reads_training_samples:
        return np.concatenate([partition.train, partition.test])
    return partition.test
