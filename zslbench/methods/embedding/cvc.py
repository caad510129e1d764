"""CVC: a network, trained in episodes, maps class attributes to cosine classifiers.

Li, Min and Fu, "Rethinking Zero-Shot Learning: A Conditional Visual Classification Perspective".
"""

import math
from collections.abc import Iterator
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Task
from zslbench.methods.generative import make_linear_layer
from zslbench.methods.learning import Batch, Learning, Objective
from zslbench.methods.pooled import Classifier, cosines, make_linear_classifier
from zslbench.methods.seen import Seen
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.samplers import iter_episodes
from zslbench.training.scalers import Scaling
from zslbench.training.schedules import LRSchedule, make_step_schedule

HIDDEN_SIZE = 1600
EPISODES = 1000
"""The number of episodes per epoch."""
SAMPLES_PER_CLASS = 4
"""The number of samples of each class in an episode."""


class WeightGenerator(nn.Module):
    """Generates the weights of a cosine classifier from unnormalized class attributes."""

    def __init__(self, task: Task, seen: Seen) -> None:
        super().__init__()
        self.class_attributes = nn.Buffer(task.descriptions)
        self.seen_attributes = nn.Buffer(task.descriptions[seen.classes])
        self.layers = nn.Sequential(
            make_linear_layer(seen.vectors.shape[1], HIDDEN_SIZE),
            nn.ReLU(),
            make_linear_layer(HIDDEN_SIZE, seen.features.shape[1]),
            nn.ReLU(),
        )
        self.logit_scale = nn.Parameter(torch.tensor([10.0]))

    def compute_loss(self, batch: Batch) -> Tensor:
        """Compute the cross-entropy of an episode with the axes (classes, SAMPLES_PER_CLASS)."""
        class_weights = self.layers(self.seen_attributes[batch.labels[:, 0]]).float()
        with torch.autocast(class_weights.device.type, enabled=False):
            scores = self.logit_scale * cosines(batch.features, class_weights)
        return -scores.log_softmax(dim=2).diagonal(dim1=0, dim2=2).mean()

    def build_classifier(self) -> Classifier:
        class_weights = functional.normalize(self.layers(self.class_attributes), dim=1)
        return make_linear_classifier(self.logit_scale * class_weights.T)


class CVC(Learning):
    scaling: ClassVar[Scaling] = "unit"
    max_grad_norm: ClassVar[float] = 1.0

    periods: int = Field(5, ge=1, le=100)
    """The number of equal parts of the schedule. The learning rate halves after each part."""

    def count_training_steps(self, sample_count: int) -> int:
        return math.ceil(EPISODES * self.epochs)

    def iter_batches(self, task: Task) -> Iterator[Tensor]:
        class_count = max(2, self.batch_size // SAMPLES_PER_CLASS)
        return iter_episodes(task.labels, class_count, SAMPLES_PER_CLASS, task.make_rng("batches"))

    def build_lr_schedule(self, step_count: int) -> LRSchedule:
        milestones = [period / self.periods for period in range(1, self.periods)]
        return make_step_schedule(step_count, milestones, 0.5)

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        return TrainingCost.for_testing(
            size, self.checkpoints, size.channel_count
        ) + TrainingCost.for_layers(
            self.count_training_steps(size.sample_count),
            self.batch_size / SAMPLES_PER_CLASS,
            HIDDEN_SIZE * (size.attribute_count + size.channel_count),
        )

    def learner(self, task: Task, seen: Seen) -> Objective:
        model = WeightGenerator(task, seen)
        # Clipping sums the gradient norms in this order. `model.parameters()` would start with
        # `logit_scale`, which changes the rounding and therefore the scores.
        parameters = [*model.layers.parameters(), model.logit_scale]
        return Objective(parameters, model.compute_loss, model.build_classifier, model)
