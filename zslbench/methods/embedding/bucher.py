"""Metric learning on predicted attributes.

Bucher, Herbin and Jurie, "Improving Semantic Embedding Consistency by Metric Learning for
Zero-Shot Classification".
"""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from zslbench.methods.base import Task
from zslbench.methods.learning import Batch, Learning, Objective
from zslbench.methods.pooled import copy_frozen
from zslbench.methods.seen import Seen
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.scalers import Scaling


class MetricModel(nn.Module):
    """Predicts attributes, and compares them with class vectors under a learned metric."""

    def __init__(self, task: Task, seen: Seen, metric_size: int, attribute_weight: float) -> None:
        super().__init__()
        attribute_count = seen.vectors.shape[1]
        self.attribute_weight = attribute_weight
        self.class_vectors = nn.Buffer(task.class_vectors * attribute_count**0.5)
        self.seen_vectors = nn.Buffer(self.class_vectors[seen.classes])
        linear = nn.Linear(seen.features.shape[1], attribute_count)
        nn.init.zeros_(linear.weight)
        linear.bias.data = self.seen_vectors.mean(dim=0)
        self.predictor = nn.Sequential(linear, nn.ReLU())
        self.metric = nn.Parameter(torch.randn(attribute_count, metric_size) / attribute_count)
        self.threshold = nn.Parameter(torch.ones(1))

    def forward(self, features: Tensor) -> Tensor:
        """Return negative distances to all classes, with shape (batch, classes)."""
        embeddings = self.predictor(features) @ self.metric
        return -torch.cdist(embeddings, self.class_vectors @ self.metric)

    def compute_loss(self, batch: Batch) -> Tensor:
        """Compute the loss of pairing each sample with its class and with a random other class."""
        class_count = len(self.seen_vectors)
        label_offsets = torch.randint_like(batch.labels, 1, max(2, class_count))
        pair_labels = torch.stack([batch.labels, (batch.labels + label_offsets) % class_count])
        residuals = self.predictor(batch.features) - self.seen_vectors[pair_labels]
        squared_distances = (residuals @ self.metric).float().square().sum(dim=2)
        positive_scores, negative_scores = self.threshold - squared_distances
        hinge_losses = (1 - positive_scores).relu() + (1 + negative_scores).relu()
        return (hinge_losses + self.attribute_weight * residuals[0].square().sum(dim=1)).mean()


class Bucher(Learning):
    scaling: ClassVar[Scaling] = "standard"

    metric_size: int = Field(120, ge=1, le=16_384)
    """The dimension of the space in which distances are measured."""
    attribute_weight: float = Field(1, ge=0)
    """The weight of the squared error of the predicted attributes."""

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        weight_count = (size.channel_count + 2 * self.metric_size) * size.attribute_count
        step_count = self.count_training_steps(size.sample_count)
        testing = TrainingCost.for_testing(
            size, self.checkpoints, 2 * self.metric_size, weight_count
        )
        return TrainingCost.for_layers(step_count, self.batch_size, weight_count) + testing

    def learner(self, task: Task, seen: Seen) -> Objective:
        model = MetricModel(task, seen, self.metric_size, self.attribute_weight)
        return Objective(model.parameters(), model.compute_loss, lambda: copy_frozen(model), model)
