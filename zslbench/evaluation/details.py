"""The data behind a run's figures: the schema of `details/<id>.json`, and how it is computed."""

from typing import NotRequired, TypedDict

import numpy as np

from zslbench.data.dataset import Dataset, Partition
from zslbench.evaluation.metrics import split_by_label
from zslbench.evaluation.record import EvaluationRecord
from zslbench.evaluation.selection import Choice
from zslbench.storage.arrays import Arrays

PROJECTION_KEYS = ("shown_labels", "real", "pseudo")
"""The cached arrays of `projection.project_real_and_pseudo`."""
TRADE_OFF_POINT_COUNT = 101


class ClassRanking(TypedDict):
    """The samples that one novel class retrieved."""

    name: str
    precisions: list[float]
    """The precision at each of the class's samples, in the order of retrieval."""
    top: list[int]
    """The dataset indices of the first few retrieved samples."""


class FeatureProjection(TypedDict):
    """Real and pseudo features of one class, on the principal components of all classes."""

    name: str
    real: list[list[float]]
    pseudo: list[list[float]]


class TradeOff(TypedDict):
    seen: list[float]
    """Seen accuracy at evenly spaced novel accuracies, from 0 to the ZSL score."""
    classes: dict[str, list[float]]
    """Each novel class's accuracy among the novel classes, and among all classes."""


class Details(TypedDict):
    """A generalized run has only `trade_offs`, and any other only the first two fields."""

    rankings: dict[str, list[ClassRanking]]
    """By selection rule."""
    features: list[FeatureProjection]
    trade_offs: NotRequired[dict[str, TradeOff]]
    """By selection rule."""


def build_details(
    dataset: Dataset,
    partition: Partition,
    record: EvaluationRecord,
    choices: dict[str, Choice],
    arrays: Arrays,
) -> Details:
    """Summarize the test phase, whose cached `arrays` may include `PROJECTION_KEYS`."""
    names = [dataset.classes[label] for label in partition.classes.tolist()]
    if record.is_generalized:
        trade_offs = {
            rule: _build_trade_off(record, choice, names) for rule, choice in choices.items()
        }
        return Details(rankings={}, features=[], trade_offs=trade_offs)
    rankings = {
        rule: _build_rankings(record, choice.checkpoint, partition, names)
        for rule, choice in choices.items()
    }
    return Details(rankings=rankings, features=_build_projections(arrays, names))


def _build_trade_off(record: EvaluationRecord, choice: Choice, names: list[str]) -> TradeOff:
    seen, novel = record.compute_trade_off(choice.checkpoint)
    levels = np.linspace(0, novel[-1], TRADE_OFF_POINT_COUNT)
    return TradeOff(
        seen=seen[np.searchsorted(novel, levels)].round(2).tolist(),
        classes={
            names[label]: [round(accuracy, 2) for accuracy in accuracies]
            for label, accuracies in record.compute_novel_class_accuracies(*choice).items()
        },
    )


def _build_rankings(
    record: EvaluationRecord, checkpoint: int, partition: Partition, names: list[str]
) -> list[ClassRanking]:
    assert record.precisions is not None and record.top is not None
    labels = np.sort(record.labels)
    precisions = split_by_label(record.precisions[checkpoint].round(6), labels)
    top_by_label = dict(zip(np.flatnonzero(partition.novel), record.top[checkpoint], strict=True))
    return [
        ClassRanking(
            name=names[label],
            precisions=precisions[label].tolist(),
            top=partition.test[top_by_label[label]].tolist(),
        )
        for label in np.unique(labels).tolist()
    ]


def _build_projections(arrays: Arrays, names: list[str]) -> list[FeatureProjection]:
    if not arrays.keys() >= set(PROJECTION_KEYS):
        return []
    labels, real, pseudo = (arrays[key] for key in PROJECTION_KEYS)
    return [
        FeatureProjection(
            name=names[label],
            real=real[labels == label].astype(float).round(3).tolist(),
            pseudo=pseudo[labels == label].astype(float).round(3).tolist(),
        )
        for label in np.unique(labels).tolist()
    ]
