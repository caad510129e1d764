"""The base classes of DAZLE, MSDN and TransZero."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Task, compute_margin_offsets
from zslbench.methods.composer.dense import BatchSize, LearningRate, Margin, UnitV, WeightDecay
from zslbench.methods.module import ModuleBatch, ModuleMethod
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import MAX_CHECKPOINTS
from zslbench.training.samplers import iter_episodes


class AttributeNetwork(nn.Module, ABC):
    """A network that scores attributes by their word vectors, which it also trains."""

    def __init__(self, attribute_vectors: Tensor, unit_v: bool) -> None:
        """Copy and L2-normalize `attribute_vectors`, of shape (attributes, dimensions)."""
        super().__init__()
        self.v = nn.Parameter(functional.normalize(attribute_vectors, dim=1))
        self.unit_v = unit_v

    def get_attribute_vectors(self) -> Tensor:
        return functional.normalize(self.v, dim=1) if self.unit_v else self.v

    @abstractmethod
    def compute_attribute_scores(self, regions: Tensor) -> Tensor:
        """Map regions of shape (batch, regions, channels) to scores (..., batch, attributes)."""

    def forward(self, regions: Tensor, class_vectors: Tensor) -> Tensor:
        return self.compute_attribute_scores(regions) @ class_vectors.T


class RegionAttentionMethod(ModuleMethod):
    """Trains an `AttributeNetwork` with cross-entropy over all classes and self-calibration."""

    reads_regions: ClassVar[bool] = True
    reads_attribute_vectors: ClassVar[bool] = True
    supports_shots: ClassVar[bool] = False

    batch_size: BatchSize
    lr: LearningRate
    weight_decay: WeightDecay
    checkpoints: int = Field(20, ge=1, le=MAX_CHECKPOINTS)
    balanced: bool = True
    """Whether a batch has equally many samples of each of its classes, instead of random ones."""
    unit_v: UnitV
    calibration: float = Field(0.1, ge=0)
    """The weight of the self-calibration loss."""
    margin: Margin

    @property
    def test_margin(self) -> float:
        return self.margin

    def estimate_network_cost(
        self, size: ProblemShape, multiplications: float, weight_count: float
    ) -> TrainingCost:
        """Count training and testing, given the `multiplications` of one sample's forward pass."""
        step_count = self.count_training_steps(size.sample_count)
        row_count = step_count * self.batch_size
        return (
            TrainingCost(step_count, 3 * row_count * multiplications, step_count * weight_count)
            + TrainingCost.for_class_scores(row_count, size.class_count, size.attribute_count)
            + TrainingCost.for_testing(
                size, self.checkpoints, size.attribute_count, multiplications
            )
        )

    def iter_batches(self, task: Task) -> Iterator[Tensor]:
        if not self.balanced:
            return super().iter_batches(task)
        per_class = max(1, self.batch_size // len(task.labels.unique()))
        return iter_episodes(task.labels, self.batch_size, per_class, task.make_rng("batches"))

    def compute_loss(self, module: AttributeNetwork, batch: ModuleBatch) -> Tensor:
        attribute_scores = module.compute_attribute_scores(batch.features).float()
        # Lower precision would tie the scores of similar classes.
        with torch.autocast(batch.features.device.type, enabled=False):
            return self.compute_attribute_loss(attribute_scores, batch)

    def compute_attribute_loss(self, attribute_scores: Tensor, batch: ModuleBatch) -> Tensor:
        """Compute the loss from the output of `AttributeNetwork.compute_attribute_scores`."""
        return self.compute_classification_loss(compute_all_scores(attribute_scores, batch), batch)

    def compute_classification_loss(self, scores: Tensor, batch: ModuleBatch) -> Tensor:
        """Add self-calibration to the cross-entropy of `scores`, from `compute_all_scores`.

        Self-calibration is minus the logarithm of the batch's mean probability of a novel class.
        Composer's Eq. 6, in `SelfCalibration`, takes the mean outside the logarithm instead.
        """
        loss = functional.cross_entropy(scores, batch.labels)
        if len(batch.novel_class_vectors) == 0:
            return loss
        novel_terms = self.compute_log_probabilities(scores, batch)[:, len(batch.class_vectors) :]
        log_mean_novel_mass = novel_terms.logsumexp(dim=(0, 1)) - math.log(len(scores))
        return loss - self.calibration * log_mean_novel_mass

    def compute_log_probabilities(self, scores: Tensor, batch: ModuleBatch) -> Tensor:
        """Add the margin to `scores`, from `compute_all_scores`, and apply a log-softmax."""
        is_novel = torch.arange(scores.shape[-1], device=scores.device) >= len(batch.class_vectors)
        return (scores + compute_margin_offsets(is_novel, self.margin)).log_softmax(dim=-1)


def compute_all_scores(attribute_scores: Tensor, batch: ModuleBatch) -> Tensor:
    """Map scores of shape (..., attributes) to (..., classes), with the seen classes first."""
    return attribute_scores @ torch.cat([batch.class_vectors, batch.novel_class_vectors]).T
