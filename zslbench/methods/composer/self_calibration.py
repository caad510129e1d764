"""Self-calibration (Eq. 6): one stage, whose loss moves some probability to the novel classes."""

from functools import partial
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from zslbench.methods.base import Checkpoints, Method, Task
from zslbench.methods.composer.attention import DenseAttention
from zslbench.methods.composer.checkpoints import AttentionCheckpoints
from zslbench.methods.composer.dense import (
    BatchSize,
    LearningRate,
    Margin,
    Momentum,
    UnitV,
    WeightDecay,
    build_region_losses,
    compute_class_scores,
    create_initial_weights,
    create_optimizer,
    estimate_attention_cost,
    iter_seen_batches,
)
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import MAX_CHECKPOINTS, run_training


class SelfCalibration(Method):
    """Trains the dense attention on seen samples only, with a calibration term in the loss."""

    makes_models: ClassVar[bool] = True
    shares_a_gpu: ClassVar[bool] = True

    batch_size: BatchSize
    lr: LearningRate
    weight_decay: WeightDecay
    momentum: Momentum
    unit_v: UnitV
    epochs: float = Field(20.0, gt=0, le=10_000)
    checkpoints: int = Field(20, ge=1, le=MAX_CHECKPOINTS)
    calibration: float = Field(0.1, ge=0)
    """The weight λ_cal of the calibration term."""
    margin: Margin

    def fit(self, task: Task) -> Checkpoints:
        model = DenseAttention(**create_initial_weights(task), unit_v=self.unit_v)
        batches = iter_seen_batches(task, self.batch_size)
        checkpoint_steps = run_training(
            "Training",
            build_region_losses(partial(self.compute_loss, task, model), task.regions, batches),
            create_optimizer(model, self.lr, self.weight_decay, self.momentum),
            self._count_steps(len(task.labels)),
            self.checkpoints,
        )
        return AttentionCheckpoints.from_models(task, ((step, model) for step in checkpoint_steps))

    def compute_loss(
        self, task: Task, model: DenseAttention, regions: Tensor, labels: Tensor
    ) -> Tensor:
        """Compute the cross-entropy over all classes (Eq. 5) plus the calibration term (Eq. 6).

        Args:
            task: Has the class vectors.
            model: The model to train.
            regions: Features of shape (batch, regions, channels).
            labels: Class indices of shape (batch,).
        """
        scores = compute_class_scores(task, model, regions)
        log_probabilities = (scores + task.get_margin_offsets(self.margin)).log_softmax(dim=1)
        log_novel_mass = log_probabilities.masked_fill(~task.novel, -torch.inf).logsumexp(dim=1)
        return functional.cross_entropy(scores, labels) - self.calibration * log_novel_mass.mean()

    @property
    def test_margin(self) -> float:
        return self.margin

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        step_count = self._count_steps(size.sample_count)
        return estimate_attention_cost(size, self.batch_size, step_count, self.checkpoints)

    def _count_steps(self, sample_count: int) -> int:
        return max(1, int(self.epochs * sample_count / self.batch_size))
