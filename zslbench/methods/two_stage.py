"""Composer's zero-shot Algorithm 1, for any prior over the samples to compose from.

The package `zslbench.methods.composer` has an outline of the algorithm.
"""

from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from zslbench.methods.base import Checkpoints, CompositionTrace, Task
from zslbench.methods.composer.attention import DenseAttention
from zslbench.methods.composer.dense import Margin, estimate_attention_cost
from zslbench.methods.composer.stage1 import StagedMethod, load_or_train_stage1
from zslbench.methods.composer.stage2 import (
    Stage2Checkpoints,
    Stage2Steps,
    build_keyed_losses,
    compute_stage2_loss,
    iter_stage2_blocks,
    train_stage2,
)
from zslbench.methods.composition import CandidateSampler, Prior, gather_composed_scores
from zslbench.runtime.devices import to_widest_dtype
from zslbench.training.cost_model import ProblemShape, TrainingCost


class TwoStage(StagedMethod):
    """Learns the attention, and then trains on real and composed features.

    A subclass implements `prior`. It may override `candidate_count` and `sample_fixed_sources`.
    """

    stage2_steps: Stage2Steps
    stage2_checkpoints: Stage2Checkpoints
    margin: Margin

    @abstractmethod
    def prior(self, gram: Tensor, cross: Tensor) -> Prior:
        """Compute each target's distribution over the source samples, for a block of steps.

        Args:
            gram: Cosine similarities between the sources' class vectors, of shape
                (steps, sources, sources).
            cross: Those between the targets' and the sources', of shape (steps, targets, sources).

        Returns:
            Source indices and their probabilities, both of shape (steps, targets, choices).
        """

    @property
    def candidate_count(self) -> int:
        """The number of candidates that are sampled for each composed feature."""
        return 1

    def sample_fixed_sources(self, task: Task) -> Tensor | None:
        """Return the indices of a batch to compose from at every step, or None for its own."""
        return None

    def fit(self, task: Task) -> Checkpoints:
        model = load_or_train_stage1(self, task)[self.stage1_steps]
        return train_stage2(self, task, model)

    def build_stage2_losses(self, task: Task, model: DenseAttention) -> Iterator[Tensor]:
        sampler = CandidateSampler(task, self.candidate_count, self.margin)

        def compute_loss(
            regions: Tensor,
            keys: Tensor | None,
            labels: Tensor,
            targets: Tensor,
            noise: Tensor,
            *prior: Tensor,
        ) -> Tensor:
            scores = model(regions, keys)  # Eq. 1 to 3
            real_scores = scores.real[: len(labels)]
            source_scores = scores.composable[-len(labels) :]
            source_indices = sampler.select_sources(Prior(*prior), noise, source_scores, targets)
            composed_scores = gather_composed_scores(source_scores, source_indices)  # Eq. 14
            return compute_stage2_loss(  # Eq. 15
                task, self.margin, real_scores, labels, composed_scores, targets
            )

        batches = (
            (indices, labels, targets, sampler.sample_noise(len(targets)), *prior)
            for indices, labels, targets, prior in iter_zero_shot_batches(self, task)
        )
        return build_keyed_losses(self, task, model, compute_loss, task.regions, batches)

    @torch.no_grad()
    def trace_composition(self, task: Task) -> CompositionTrace:
        """Return the first step of stage 2, under the model that stage 1 ends with."""
        model = load_or_train_stage1(self, task)[self.stage1_steps]
        indices, labels, targets, prior = next(iter_zero_shot_batches(self, task))
        scores, _, attention = model(task.regions.get_batch(indices))
        sampler = CandidateSampler(task, self.candidate_count, self.margin)
        noise = sampler.sample_noise(len(targets))
        start = len(indices) - len(labels)
        source_indices = start + sampler.select_sources(prior, noise, scores[start:], targets)
        return CompositionTrace(
            indices, labels, targets, source_indices, scores, attention, model.v
        )

    @property
    def test_margin(self) -> float | None:
        return self.margin

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        step_count = self.stage1_steps + self.stage2_steps
        row_count = (
            self.stage2_steps * min(self.batch_size, size.class_count) * self.candidate_count
        )
        # Scoring a candidate has no backward pass. Composing it takes a few passes over its noise.
        scoring = TrainingCost.for_class_scores(
            row_count / 2, size.class_count, size.attribute_count
        )
        composing = TrainingCost(updates=row_count * size.attribute_count)
        attention = estimate_attention_cost(
            size, self.batch_size, step_count, self.stage2_checkpoints
        )
        return attention + scoring + composing


class ZeroShotBatch(NamedTuple):
    """The inputs of a step of stage 2 that do not depend on the model."""

    indices: Tensor
    """Training samples, on the CPU: the batch, then any fixed sources. The last are the sources."""
    labels: Tensor
    """The batch's class indices, of shape (batch,)."""
    targets: Tensor
    """The novel classes to compose features for, of shape (batch,)."""
    prior: Prior


def iter_zero_shot_batches(method: TwoStage, task: Task) -> Iterator[ZeroShotBatch]:
    """Yield a batch for each step. Priors depend only on labels, so they are computed in blocks."""
    fixed_sources = method.sample_fixed_sources(task)
    class_vectors = functional.normalize(to_widest_dtype(task.class_vectors), dim=1)
    similarities = class_vectors @ class_vectors.T
    for block, targets in iter_stage2_blocks(task, method.batch_size):
        batch_size = block.shape[1]
        targets = task.to_device(targets)
        if fixed_sources is not None:
            block = torch.cat([block, fixed_sources.expand_as(block)], dim=1)
        labels = task.to_device(task.labels[block])
        source_labels = labels[:, -batch_size:]
        gram = similarities[source_labels[:, :, None], source_labels[:, None]]
        cross = similarities[targets[:, :, None], source_labels[:, None]]
        prior = method.prior(gram, cross)  # Eq. 11 and 13
        step_priors = map(Prior, prior.indices, prior.probabilities.float())
        yield from map(ZeroShotBatch, block, labels[:, :batch_size], targets, step_priors)
