"""The data behind the figures of attention, composition and grounding. It uses no test sample."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from zslbench.data.dataset import Dataset, Partition
from zslbench.methods.base import ComposingMethod, Task
from zslbench.results.visualization import AttentionMap, AttentionPanel, AttentionVisualization

PANEL_COUNT = 4
PRESENT_ATTRIBUTE_COUNT = 4
ABSENT_ATTRIBUTE_COUNT = 2
DECIMALS = 4


@torch.no_grad()
def build_visualization(
    method: ComposingMethod, task: Task, partition: Partition, dataset: Dataset
) -> AttentionVisualization:
    """Describe one step of composition, whose images and classes the seed determines."""
    trace = method.trace_composition(task)

    def build_map(attribute: int, is_present: bool, source: int) -> AttentionMap:
        return AttentionMap(
            attribute=dataset.attributes[attribute],
            present=is_present,
            sample=int(partition.train[int(trace.samples[source])]),
            attention=_round_values(trace.attention[source, :, attribute]).tolist(),
            score=round(float(trace.attribute_scores[source, attribute]), DECIMALS),
        )

    def build_panel(label: int, source_indices: Tensor) -> AttentionPanel:
        maps = [
            build_map(attribute, is_present, int(source_indices[attribute]))
            for attribute, is_present in select_discriminative_attributes(task.descriptions, label)
        ]
        return AttentionPanel(name=dataset.classes[int(partition.classes[label])], looks=maps)

    sources_by_target = dict(zip(trace.targets.tolist(), trace.source_indices, strict=True))
    return AttentionVisualization(
        attention=[
            build_panel(label, torch.full_like(trace.source_indices[0], index))
            for index, label in enumerate(trace.labels[:PANEL_COUNT].tolist())
        ],
        composition=[build_panel(*item) for item in [*sources_by_target.items()][:PANEL_COUNT]],
        attributes=dataset.attributes,
        before=_round_values(functional.normalize(task.attribute_vectors, dim=1)).tolist(),
        after=_round_values(functional.normalize(trace.attribute_vectors, dim=1)).tolist(),
    )


def select_discriminative_attributes(
    class_attributes: Tensor, label: int
) -> list[tuple[int, bool]]:
    """Return the attributes in which class `label` most exceeds, then most trails, the mean class.

    Args:
        class_attributes: Of shape (classes, attributes).
        label: A row of `class_attributes`.

    Returns:
        Each attribute's index, and whether the class has at least the mean value.
    """
    excess = class_attributes[label] - class_attributes.mean(dim=0)
    ranked = excess.argsort(descending=True, stable=True).tolist()
    present = [index for index in ranked[:PRESENT_ATTRIBUTE_COUNT] if excess[index] >= 0]
    absent = [index for index in ranked[::-1][:ABSENT_ATTRIBUTE_COUNT] if excess[index] < 0]
    return [(index, True) for index in present] + [(index, False) for index in absent]


def _round_values(values: Tensor) -> NDArray[np.float64]:
    return values.cpu().double().numpy().round(DECIMALS)
