"""AM3: a class's prototype mixes the mean of its samples with an embedding of its class vector.

Xing et al., "Adaptive Cross-Modal Few-Shot Learning".
"""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.pooled import (
    PooledMethod,
    Scorer,
    compute_class_means,
    copy_frozen,
    to_feature_matrix,
)
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import MAX_CHECKPOINTS, MAX_STEPS, LossStream
from zslbench.training.resume import train_with_resume
from zslbench.training.samplers import (
    BLOCK_SIZE,
    group_by_class,
    sample_distinct_classes,
    shuffle_within_classes,
)
from zslbench.training.schedules import make_step_schedule

HIDDEN_SIZE = 300
LR_MILESTONES = [step / 30_000 for step in (15_000, 17_500, 20_000)]
"""The fractions of the schedule after which the learning rate is divided by ten."""


class Episodes(NamedTuple):
    """The few-shot tasks of one training step, on the CPU."""

    classes: Tensor
    """Class indices of shape (tasks, ways)."""
    support_indices: Tensor
    """Sample indices of shape (tasks, ways, shots)."""
    query_indices: Tensor
    """Sample indices of shape (tasks, queries)."""
    targets: Tensor
    """Each query's class as an index into its task's `classes`, of shape (tasks, queries)."""


def _make_mlp(input_size: int, output_size: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Linear(input_size, HIDDEN_SIZE),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(HIDDEN_SIZE, output_size),
    )


def compute_negative_distance(queries: Tensor, prototypes: Tensor) -> Tensor:
    """Return negative Euclidean distances, not squared, of shape (..., queries, prototypes)."""
    return -torch.cdist(queries.float(), prototypes, compute_mode="use_mm_for_euclid_dist")


class AdaptiveMixture(nn.Module):
    """An embedding of each modality, and a gate that weights them for each class."""

    def __init__(
        self, channel_count: int, attribute_count: int, embedding_size: int, dropout: float
    ) -> None:
        super().__init__()
        self.visual = nn.Linear(channel_count, embedding_size)
        self.semantic = _make_mlp(attribute_count, embedding_size, dropout)
        self.gate = _make_mlp(embedding_size, 1, dropout)

    def compute_prototypes(self, visual_means: Tensor, class_vectors: Tensor) -> Tensor:
        """Mix the two modalities.

        Args:
            visual_means: Each class's mean embedded sample, of shape (..., embedding_size).
            class_vectors: Vectors of shape (..., attributes).

        Returns:
            Prototypes in float32, of shape (..., embedding_size).
        """
        semantic = self.semantic(class_vectors)
        return torch.lerp(
            semantic.float(), visual_means.float(), self.gate(semantic).float().sigmoid()
        )


class PrototypeClassifier(nn.Module):
    """A frozen snapshot of a model. A seen class's prototype uses all of its training samples."""

    def __init__(self, task: Task, model: AdaptiveMixture) -> None:
        super().__init__()
        frozen_model = copy_frozen(model)
        self.visual = frozen_model.visual
        visual_means = compute_class_means(
            task, lambda batch: self.visual(to_feature_matrix(batch)), self.visual.out_features
        )
        prototypes = frozen_model.compute_prototypes(visual_means, task.class_vectors)
        self.prototypes = nn.Buffer(prototypes)

    def forward(self, features: Tensor) -> Tensor:
        return compute_negative_distance(self.visual(features), self.prototypes)


class AM3(PooledMethod):
    supports_shots: ClassVar[bool] = True

    embedding: int = Field(512, ge=1, le=16_384)
    """The dimension of the embedding space."""
    dropout: float = Field(0.7, ge=0, lt=1)
    steps: int = Field(30_000, ge=1, le=MAX_STEPS)
    checkpoints: int = Field(10, ge=1, le=MAX_CHECKPOINTS)
    ways: int = Field(20, ge=2, le=1_000)
    """The number of classes per few-shot task."""
    tasks: int = Field(5, ge=1, le=100)
    """The number of few-shot tasks per step."""
    queries: int = Field(24, ge=1, le=1_000)
    """The number of queries per few-shot task."""
    lr: float = Field(0.1, gt=0)
    weight_decay: float = Field(1e-3, ge=0)
    """It applies only to the semantic embedding and the gate."""

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        row_count = self.tasks * (self.ways + self.queries)
        weight_count = self.embedding * (size.channel_count + 2 * HIDDEN_SIZE)
        # Each checkpoint embeds all training samples, for the prototypes.
        prototypes = TrainingCost(
            multiplications=self.checkpoints * size.sample_count * weight_count
        )
        testing = TrainingCost.for_testing(size, self.checkpoints, self.embedding, weight_count)
        return TrainingCost.for_layers(self.steps, row_count, weight_count) + prototypes + testing

    def fit(self, task: Task) -> Checkpoints:
        with task.fork_torch_rng("am3"):
            attribute_count = task.class_vectors.shape[1]
            model = AdaptiveMixture(
                task.regions.channel_count, attribute_count, self.embedding, self.dropout
            ).to(task.device)
            state_dicts = train_with_resume(
                "Training",
                task.shelf.resume_store,
                ["am3", self.get_full_version(), self.hyperparameters, task.shots_per_class],
                model,
                partial(self.build_loss_stream, task, model),
                self._build_optimizer(model),
                self.steps,
                self.checkpoints,
                lr_schedule=make_step_schedule(self.steps, LR_MILESTONES),
                max_grad_norm=1,
            )
        classifiers = {}
        for step in list(state_dicts):
            model.load_state_dict(state_dicts.pop(step))
            classifiers[step] = PrototypeClassifier(task, model)
        return Scorer.of(classifiers)

    def iter_episodes(self, task: Task) -> Iterator[Episodes]:
        """Yield the few-shot tasks of each step, indefinitely.

        No sample is in both the support set and the query set, unless its class has no other.
        """
        rng = task.make_rng("episodes")
        order, class_starts, class_sizes = group_by_class(task.labels)
        shot_count = task.shots_per_class
        task_indices = np.arange(self.tasks)[:, None]
        for step in itertools.count():
            classes = sample_distinct_classes(len(class_sizes), self.ways, rng, self.tasks)
            if step % BLOCK_SIZE == 0:
                order = shuffle_within_classes(order, class_sizes, rng)

            # A class's support set is a cyclic window of its shuffled samples.
            starts = class_starts[classes][..., None]
            sizes = class_sizes[classes][..., None]
            window_starts = rng.integers(sizes)
            window_sizes = np.clip(sizes - 1, 1, shot_count)
            support_offsets = window_starts + np.arange(shot_count) % window_sizes
            support_indices = order[starts + support_offsets % sizes]

            # Each query comes from outside the window of its class.
            targets = rng.integers(classes.shape[1], size=(self.tasks, self.queries))
            starts, sizes, window_starts, window_sizes = (
                values[task_indices, targets, 0]
                for values in (starts, sizes, window_starts, window_sizes)
            )
            query_offsets = window_starts + rng.integers(window_sizes % sizes, sizes)
            query_indices = order[starts + query_offsets % sizes]
            yield Episodes(
                task.labels[support_indices[..., 0]],
                torch.from_numpy(support_indices),
                torch.from_numpy(query_indices),
                torch.from_numpy(targets),
            )

    def build_loss_stream(
        self, task: Task, model: AdaptiveMixture, completed_steps: int = 0
    ) -> LossStream:
        def load_features(indices: Tensor) -> Tensor:
            return task.regions.get_batch(indices.flatten()).view(*indices.shape, -1)

        def compute_loss(
            classes: Tensor, support: Tensor, queries: Tensor, targets: Tensor
        ) -> Tensor:
            with task.autocast():
                # The embedding is affine, so the support set is averaged before it is embedded.
                embeddings = model.visual(torch.cat([support.mean(dim=2), queries], dim=1))
                visual_means, query_embeddings = embeddings.split(
                    [classes.shape[1], self.queries], dim=1
                )
                prototypes = model.compute_prototypes(visual_means, task.class_vectors[classes])
            scores = compute_negative_distance(query_embeddings, prototypes)
            return functional.cross_entropy(scores.flatten(0, 1), targets.flatten())

        remaining = itertools.islice(self.iter_episodes(task), completed_steps, None)
        batches = (
            (classes, load_features(support_indices), load_features(query_indices), targets)
            for classes, support_indices, query_indices, targets in remaining
        )
        return LossStream(compute_loss, batches)

    def _build_optimizer(self, model: AdaptiveMixture) -> torch.optim.Optimizer:
        decayed_parameters = [*model.semantic.parameters(), *model.gate.parameters()]
        parameter_groups: list[dict[str, object]] = [
            {"params": list(model.visual.parameters())},
            {"params": decayed_parameters, "weight_decay": self.weight_decay},
        ]
        return torch.optim.SGD(parameter_groups, self.lr, momentum=0.9, fused=True)
