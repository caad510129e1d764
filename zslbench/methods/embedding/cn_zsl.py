"""CN-ZSL: a network with class normalization maps class vectors to prototypes.

Skorokhodov and Elhoseiny, "Class Normalization for (Continual)? Generalized Zero-Shot Learning".
"""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Task
from zslbench.methods.learning import Batch, Learning, Objective
from zslbench.methods.pooled import Classifier, copy_frozen, make_linear_classifier
from zslbench.methods.seen import Seen
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.scalers import Scaling
from zslbench.training.schedules import LRSchedule, make_step_schedule

HIDDEN_SIZE = 1024
LOGIT_SCALE = 25


class ClassNorm(nn.Module):
    """Normalizes activations of shape (classes, HIDDEN_SIZE) across the classes.

    As in the authors' notebook, it divides by the variance and not by the standard deviation.
    """

    def __init__(self) -> None:
        super().__init__()
        variance, mean = torch.ones(HIDDEN_SIZE), torch.zeros(HIDDEN_SIZE)
        self.running_moments = nn.Buffer(torch.stack([variance, mean]))

    def forward(self, hidden: Tensor) -> Tensor:
        moments: Tensor = self.running_moments
        if self.training:
            moments = torch.stack(torch.var_mean(hidden.float(), dim=0))
            self.running_moments.lerp_(moments.detach(), 0.1)
        variance, mean = moments[0], moments[1]
        return (hidden - mean) / (variance + 1e-5)


class PrototypeNetwork(nn.Module):
    def __init__(self, attribute_count: int, channel_count: int) -> None:
        super().__init__()
        output_layer = nn.Linear(HIDDEN_SIZE, channel_count)
        bound = (3 / (HIDDEN_SIZE * channel_count)) ** 0.5
        nn.init.uniform_(output_layer.weight, -bound, bound)
        self.layers = nn.Sequential(
            nn.Linear(attribute_count, HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
            ClassNorm(),
            nn.ReLU(),
            ClassNorm(),
            output_layer,
            nn.ReLU(),
        )

    def forward(self, class_vectors: Tensor) -> Tensor:
        """Map vectors of shape (classes, attributes) to weights of shape (channels, classes)."""
        prototypes = self.layers(class_vectors * class_vectors.shape[1] ** 0.5).float()
        return LOGIT_SCALE * functional.normalize(prototypes, dim=1).T


class CnZsl(Learning):
    scaling: ClassVar[Scaling] = "unit"

    seen_scale: float = Field(0.95, gt=0)
    """The factor on the scores of seen classes during evaluation."""

    def build_lr_schedule(self, step_count: int) -> LRSchedule:
        return make_step_schedule(step_count, [0.5])

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        weight_count = HIDDEN_SIZE * (size.attribute_count + HIDDEN_SIZE + size.channel_count)
        step_count = self.count_training_steps(size.sample_count)
        row_count, seen_count = step_count * self.batch_size, size.seen_class_count
        return (
            TrainingCost.for_layers(step_count, seen_count, weight_count)
            + TrainingCost.for_class_scores(row_count, seen_count, size.channel_count)
            + TrainingCost.for_testing(size, self.checkpoints, size.channel_count)
        )

    def learner(self, task: Task, seen: Seen) -> Objective:
        network = PrototypeNetwork(seen.vectors.shape[1], seen.features.shape[1])

        def compute_loss(batch: Batch) -> Tensor:
            scores = batch.features @ network(seen.vectors)
            return functional.cross_entropy(scores.float(), batch.labels)

        def build_classifier() -> Classifier:
            class_scales = torch.where(task.novel, 1, self.seen_scale)
            return make_linear_classifier(copy_frozen(network)(task.class_vectors) * class_scales)

        return Objective(network.parameters(), compute_loss, build_classifier, network)
