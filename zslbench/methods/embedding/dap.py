"""DAP: direct attribute prediction, with logistic regression instead of calibrated SVMs.

Lampert, Nickisch and Harmeling, "Attribute-Based Classification for Zero-Shot Visual Object
Categorization".
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Task
from zslbench.methods.learning import Batch, Learning, Objective
from zslbench.methods.pooled import copy_frozen
from zslbench.methods.seen import Seen
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.scalers import Scaling


class AttributePredictor(nn.Module):
    """A logistic regression for each attribute, binarized at the mean of all class attributes."""

    def __init__(self, task: Task, seen: Seen) -> None:
        super().__init__()
        self.class_attributes = nn.Buffer((task.descriptions > task.descriptions.mean()).float())
        self.seen_attributes = nn.Buffer(self.class_attributes[seen.classes])
        priors = self.seen_attributes.mean(dim=0)
        priors = torch.where((priors > 0) & (priors < 1), priors, 0.5)
        self.prior_logits = nn.Buffer(priors.logit())
        self.linear = nn.Linear(seen.features.shape[1], len(priors))
        nn.init.zeros_(self.linear.weight)
        self.linear.bias.data = self.prior_logits.clone()

    def forward(self, features: Tensor) -> Tensor:
        """Return Σ log p(b | x) / p(b) over each class's attributes b, as (batch, classes).

        The sum is linear in the logits, apart from a term that all classes share and is omitted.
        """
        return (self.linear(features) - self.prior_logits) @ self.class_attributes.T

    def compute_loss(self, batch: Batch) -> Tensor:
        total_loss = functional.binary_cross_entropy_with_logits(
            self.linear(batch.features).float(), self.seen_attributes[batch.labels], reduction="sum"
        )
        return total_loss / len(batch.labels)


class DAP(Learning):
    needs_attributes: ClassVar[bool] = True
    scaling: ClassVar[Scaling] = "standard"

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        weight_count = size.channel_count * size.attribute_count
        step_count = self.count_training_steps(size.sample_count)
        testing = TrainingCost.for_testing(
            size, self.checkpoints, size.attribute_count, weight_count
        )
        return TrainingCost.for_layers(step_count, self.batch_size, weight_count) + testing

    def learner(self, task: Task, seen: Seen) -> Objective:
        model = AttributePredictor(task, seen)
        return Objective(model.parameters(), model.compute_loss, lambda: copy_frozen(model), model)
