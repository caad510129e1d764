"""TripletLoss: a triplet loss with a margin for each pair of classes and a weight for each sample.

Le Cacheux, Le Borgne and Crucianu, "Modeling Inter and Intra-Class Relations in the Triplet Loss
for Zero-Shot Learning".
"""

__lazy_modules__ = ["sklearn.covariance"]

from typing import ClassVar

import torch
from pydantic import Field
from sklearn.covariance import LedoitWolf
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Task
from zslbench.methods.learning import Batch, Learning, Objective
from zslbench.methods.pooled import copy_frozen
from zslbench.methods.seen import Seen
from zslbench.training.class_statistics import CHUNK_ROWS
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.scalers import Scaling

EPSILON = 1e-12
TRIPLET_LOSS_WEIGHT = 1000


def compute_sample_weights(seen: Seen) -> Tensor:
    """Weight the samples from near 1, for the closest to their class mean, to near 0.

    Returns:
        Weights of shape (samples,): the normal survival function of each sample's distance to its
        class mean, standardized within the class.
    """
    class_means = seen.means()
    chunks = zip(seen.features.split(CHUNK_ROWS), seen.labels.split(CHUNK_ROWS), strict=True)
    distances = torch.cat(
        [(features - class_means[labels]).norm(dim=1) for features, labels in chunks]
    ).cpu()
    labels = seen.labels.cpu()
    sample_counts = seen.counts.cpu()
    deviations = distances - (labels.bincount(distances) / sample_counts)[labels]
    class_stds = (labels.bincount(deviations.square()) / sample_counts).sqrt().clamp(min=EPSILON)
    return torch.special.ndtr(-deviations / class_stds[labels]).to(seen.features)


class JointEmbedding(nn.Module):
    """Embeds features and class vectors linearly in one space, and scores by the dot product."""

    def __init__(self, channel_count: int, class_vectors: Tensor, normalization: float) -> None:
        super().__init__()
        attribute_count = class_vectors.shape[1]
        self.normalization = normalization
        self.class_vectors = nn.Buffer(class_vectors)
        self.visual = nn.Linear(channel_count, attribute_count)
        self.semantic = nn.Linear(attribute_count, attribute_count)

    def forward(self, features: Tensor) -> Tensor:
        return self.compute_scores(features, self.class_vectors)

    def compute_scores(self, features: Tensor, class_vectors: Tensor) -> Tensor:
        """Return the scores of the classes in `class_vectors`, with shape (batch, classes)."""
        embeddings = self.visual(features).float()
        norms = torch.linalg.vector_norm(embeddings, dim=1, keepdim=True)
        embeddings = embeddings / (self.normalization * (norms - 1) + 1).clamp(min=EPSILON)
        class_embeddings = functional.normalize(self.semantic(class_vectors).float(), dim=1)
        return (embeddings @ class_embeddings.T).float()

    def compute_l1_penalty(self) -> Tensor:
        """Return the mean absolute parameter of each layer, summed over both layers."""
        visual_penalty, semantic_penalty = (
            torch.cat([layer.weight.flatten(), layer.bias]).abs().mean()
            for layer in (self.visual, self.semantic)
        )
        return visual_penalty + semantic_penalty


class TripletLoss(Learning):
    scaling: ClassVar[Scaling] = "unit"

    hinge: float = Field(0.5, gt=0)
    """The mean of the margins between classes."""
    hinge_spread: float = Field(0.15, ge=0)
    """The standard deviation of those margins, as a fraction of their mean."""
    normalisation: float = Field(1, ge=0, le=1)
    """The degree to which embedded features are normalized, from 0 (none) to 1 (unit length)."""
    sparsity: float = Field(10, ge=0)
    """The weight of the L1 penalty on the parameters."""

    @property
    def test_margin(self) -> float:
        """The paper calibrates on validation classes, and publishes no value."""
        return 0.0

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        attribute_count, seen_count = size.attribute_count, size.seen_class_count
        weight_count = size.channel_count * attribute_count
        step_count = self.count_training_steps(size.sample_count)
        return (
            TrainingCost.for_layers(step_count, self.batch_size, weight_count)
            + TrainingCost.for_layers(step_count, seen_count, attribute_count**2)
            + TrainingCost.for_class_scores(
                step_count * self.batch_size, seen_count, 2 * attribute_count
            )
            + TrainingCost.for_testing(size, self.checkpoints, 2 * attribute_count, weight_count)
        )

    def compute_margins(self, class_vectors: Tensor) -> Tensor:
        """Compute the margins between classes from the Mahalanobis distances of their vectors.

        Args:
            class_vectors: A matrix of shape (classes, attributes).

        Returns:
            Margins of shape (classes, classes), with a zero diagonal.
        """
        vectors = class_vectors.cpu().double()
        precision = torch.from_numpy(LedoitWolf().fit(vectors.numpy()).precision_)
        gram = vectors @ precision @ vectors.T
        squared_distances = gram.diag()[:, None] + gram.diag() - 2 * gram
        margins = squared_distances.clamp(min=0).sqrt()
        off_diagonal = ~torch.eye(len(vectors), device="cpu").bool()
        # Standardize twice: by the statistics of the off-diagonal entries, then of all entries.
        for mask in (off_diagonal, torch.ones_like(off_diagonal)):
            std, mean = torch.std_mean(margins[mask], correction=0)
            z_scores = (margins - mean) / std.clamp(min=EPSILON)
            margins = (self.hinge * (1 + self.hinge_spread * z_scores)).clamp(min=0)
        return (margins * off_diagonal).to(class_vectors)

    def learner(self, task: Task, seen: Seen) -> Objective:
        model = JointEmbedding(seen.features.shape[1], task.class_vectors, self.normalisation)
        margins = self.compute_margins(seen.vectors)
        sample_weights = compute_sample_weights(seen)

        def compute_loss(batch: Batch) -> Tensor:
            scores = model.compute_scores(batch.features, seen.vectors)
            target_scores = scores.gather(1, batch.labels[:, None])
            violations = (margins[batch.labels] + scores - target_scores).relu()
            l1_penalty = model.compute_l1_penalty()
            triplet_loss = (sample_weights[batch.samples, None] * violations).mean()
            return TRIPLET_LOSS_WEIGHT * triplet_loss + self.sparsity * l1_penalty

        return Objective(model.parameters(), compute_loss, lambda: copy_frozen(model), model)
