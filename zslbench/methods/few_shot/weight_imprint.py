"""Imprinted weights: a novel class's weight vector is the mean embedding of its shots.

Qi, Brown and Lowe, "Low-Shot Learning with Imprinted Weights".
"""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.pooled import (
    PooledMethod,
    Scorer,
    compute_class_means,
    load_or_train_module,
    to_feature_matrix,
)
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import LossStream, train_to_completion
from zslbench.training.samplers import count_steps, iter_shuffled_batches
from zslbench.training.schedules import make_step_schedule


class CosineClassifier(nn.Module):
    """Scores a class by the scaled cosine similarity of the embedding and its row of `classes`.

    The names of its parameters are keys of a cache entry.
    """

    def __init__(self, channel_count: int, embedding_size: int, class_count: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(channel_count, embedding_size)
        initial_weights = torch.randn(class_count, embedding_size)
        self.classes = nn.Parameter(functional.normalize(initial_weights, dim=1))
        self.scale = nn.Parameter(torch.tensor([10.0]))

    def embed_features(self, features: Tensor) -> Tensor:
        """Map features of shape (batch, channels) to unit vectors of (batch, embedding_size)."""
        return functional.normalize(self.embedding(features).float(), dim=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.scale * (self.embed_features(features) @ self.classes.T)

    def normalize_class_weights(self) -> None:
        functional.normalize(self.classes.data, dim=1, out=self.classes.data)


class WeightImprint(PooledMethod):
    supports_shots: ClassVar[bool] = True

    embedding: int = Field(256, ge=1, le=16_384)
    """The dimension of the embedding space."""
    epochs: int = Field(90, ge=1, le=10_000)
    batch_size: int = Field(64, ge=1, le=4_096)
    lr: float = Field(0.01, gt=0)
    weight_decay: float = Field(1e-4, ge=0)

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        step_count = count_steps(size.sample_count, self.batch_size, self.epochs)
        weight_count = self.embedding * (size.channel_count + size.class_count)
        testing = TrainingCost.for_testing(
            size, 1, self.embedding, self.embedding * size.channel_count
        )
        return TrainingCost.for_layers(step_count, self.batch_size, weight_count) + testing

    def fit(self, task: Task) -> Checkpoints:
        model = load_or_train_module(
            task,
            "imprint",
            [self.get_full_version(), self.model_dump()],
            lambda: CosineClassifier(task.regions.channel_count, self.embedding, len(task.novel)),
            lambda model: self._train_embedding(task, model),
        )
        class_means = compute_class_means(
            task, lambda batch: model.embed_features(to_feature_matrix(batch)), self.embedding
        )
        model.classes[task.novel] = functional.normalize(class_means, dim=1)[task.novel]
        return Scorer.of({self.epochs: model})

    def _train_embedding(self, task: Task, model: CosineClassifier) -> None:
        """Train `model` on the seen classes."""
        optimizer = torch.optim.SGD(
            model.parameters(), self.lr, momentum=0.9, weight_decay=self.weight_decay, fused=True
        )
        optimizer.register_step_post_hook(lambda *_: model.normalize_class_weights())

        def compute_loss(regions: Tensor, labels: Tensor) -> Tensor:
            with task.autocast():
                scores = model(regions[:, 0])
            return task.compute_seen_loss(scores, labels)

        sample_count = len(task.labels)
        batches = (
            (task.regions.get_batch(indices), task.labels[indices])
            for indices in iter_shuffled_batches(
                torch.arange(sample_count), self.batch_size, self.epochs
            )
        )
        step_count = count_steps(sample_count, self.batch_size, self.epochs)
        train_to_completion(
            "Training the embedding",
            LossStream(compute_loss, batches),
            optimizer,
            step_count,
            lr_schedule=make_step_schedule(step_count, [1 / 3, 2 / 3]),
        )
