"""Few-shot Composer (Eq. 16 to 21), and the two ablations that its paper compares it with.

A step takes a batch of seen samples and as many shots, and composes a feature for each shot.
"""

import itertools
from collections.abc import Iterator
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.composer.attention import DenseAttention
from zslbench.methods.composer.dense import compute_class_scores, estimate_attention_cost
from zslbench.methods.composer.matching_pursuit import is_sync_free
from zslbench.methods.composer.stage1 import StagedMethod, load_or_train_stage1
from zslbench.methods.composer.stage2 import (
    Stage2Checkpoints,
    Stage2Steps,
    build_keyed_losses,
    iter_stage2_blocks,
    train_stage2,
)
from zslbench.methods.composer.zero_shot import Composer
from zslbench.methods.composition import CandidateSampler, gather_composed_scores
from zslbench.runtime.devices import to_widest_dtype
from zslbench.training.cost_model import ProblemShape, TrainingCost


def iter_few_shot_batches(task: Task, batch_size: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Sample each step's seen samples, followed by as many shots, indefinitely.

    Yields:
        Indices into `task.concat_shots()` on the CPU, and labels, both of shape (2 · batch,).
    """
    rng = task.make_rng("shots")
    _, labels = task.concat_shots()
    first_shot = len(task.labels)
    shots_per_class = task.shots_per_class
    for seen_indices, targets in iter_stage2_blocks(task, batch_size):
        class_starts = first_shot + torch.searchsorted(labels[first_shot:], targets)
        offsets = torch.from_numpy(rng.integers(shots_per_class, size=targets.shape))
        indices = torch.cat([seen_indices, class_starts + offsets], dim=1)
        yield from zip(indices, task.to_device(labels[indices]), strict=True)


class FewShotComposer(Composer):
    """Composes a feature for each shot, from seen samples that resemble it."""

    supports_shots: ClassVar[bool] = True

    margin: float = 0.0
    lambda_: float = Field(0.5, ge=0, alias="lambda")
    """The weight of a composed feature in the loss, relative to that of a shot."""

    @property
    def test_margin(self) -> float | None:
        """None by default, because the paper uses a margin only for zero-shot learning."""
        return self.margin or None

    def compute_matching_features(
        self, regions: Tensor, attention: Tensor, class_vectors: Tensor
    ) -> Tensor:
        """Compute the features by which related samples are selected.

        They are the visual-semantic features of Eq. 16. The form Σ_r (Σ_a z_a α_ar) f_r needs no
        dense feature.

        Args:
            regions: Features of shape (samples, regions, channels).
            attention: Of shape (samples, regions, attributes).
            class_vectors: Each sample's class vector, with shape (samples, attributes).

        Returns:
            Unnormalized features of shape (samples, features).
        """
        return (class_vectors[:, None].to(regions) @ attention.mT @ regions)[:, 0]

    def build_stage2_losses(self, task: Task, model: DenseAttention) -> Iterator[Tensor]:
        sampler = CandidateSampler(task, self.candidate_count, self.margin)
        offsets = task.get_margin_offsets(self.margin)
        # The terms of Eq. 21 are for seen samples, shots and composed features.
        term_weights = offsets.new_tensor([1 + self.lambda_, 1, self.lambda_]) / (1 + self.lambda_)

        def compute_loss(
            regions: Tensor, keys: Tensor | None, labels: Tensor, noise: Tensor
        ) -> Tensor:
            scores = model(regions, keys)  # Eq. 1 to 3
            features = self.compute_matching_features(  # Eq. 16
                regions, scores.attention, task.class_vectors[labels]
            )
            features = functional.normalize(to_widest_dtype(features), dim=1)
            seen_features, _ = features.chunk(2)
            gram, cross = (features @ seen_features.T)[None].chunk(2, dim=1)
            prior = self.prior(gram, cross).get_step(0)  # Eq. 19 and 20

            source_scores, _ = scores.composable.chunk(2)
            _, targets = labels.chunk(2)
            source_indices = sampler.select_sources(prior, noise, source_scores, targets)
            composed_scores = gather_composed_scores(source_scores, source_indices)  # Eq. 18

            attribute_scores = torch.cat([scores.real, composed_scores])
            class_scores = functional.linear(attribute_scores, task.class_vectors, offsets)  # Eq. 4
            all_labels = torch.cat([labels, targets])
            losses = functional.cross_entropy(class_scores, all_labels, reduction="none")
            return losses.view(3, -1).mean(dim=1) @ term_weights  # Eq. 21

        batches = (
            (indices, labels, sampler.sample_noise(len(labels) // 2))
            for indices, labels in iter_few_shot_batches(task, self.batch_size)
        )
        samples, _ = task.concat_shots()
        losses = build_keyed_losses(self, task, model, compute_loss, samples, batches)
        if is_sync_free(task.device, self.batch_size, self.k):
            return losses
        # The pursuit synchronizes with the host, so the step must not become a CUDA graph.
        return itertools.starmap(losses.function, losses.batches)


class SemanticComposer(FewShotComposer):
    """Selects related samples by their class vectors alone, as zero-shot Composer does."""

    def compute_matching_features(
        self, regions: Tensor, attention: Tensor, class_vectors: Tensor
    ) -> Tensor:
        return class_vectors


class FewShotNoComp(StagedMethod):
    """The paper's "No Composer": Eq. 21 with λ = 0, so that stage 2 trains on real samples only."""

    supports_shots: ClassVar[bool] = True

    stage2_steps: Stage2Steps
    stage2_checkpoints: Stage2Checkpoints

    def fit(self, task: Task) -> Checkpoints:
        model = load_or_train_stage1(self, task)[self.stage1_steps]
        return train_stage2(self, task, model)

    def build_stage2_losses(self, task: Task, model: DenseAttention) -> Iterator[Tensor]:
        def compute_loss(regions: Tensor, keys: Tensor | None, labels: Tensor) -> Tensor:
            class_scores = compute_class_scores(task, model, regions, keys)
            return 2 * functional.cross_entropy(class_scores, labels)

        samples, _ = task.concat_shots()
        batches = iter_few_shot_batches(task, self.batch_size)
        return build_keyed_losses(self, task, model, compute_loss, samples, batches)

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        step_count = self.stage1_steps + self.stage2_steps
        return estimate_attention_cost(size, self.batch_size, step_count, self.stage2_checkpoints)
