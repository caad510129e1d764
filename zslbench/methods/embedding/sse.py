"""SSE-ReLU: classes and images are both embedded as mixtures of the seen classes.

Zhang and Saligrama, "Zero-Shot Learning via Semantic Similarity Embedding". Adam replaces the
authors' alternating optimization.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from zslbench.methods.base import Task
from zslbench.methods.learning import Batch, Learning, Objective
from zslbench.methods.pooled import Classifier
from zslbench.methods.seen import Seen
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.samplers import iter_episodes
from zslbench.training.scalers import Scaling

SAMPLES_PER_CLASS = 4
"""The number of samples of each class in a batch. Their mean estimates the class mean."""
MAX_ITERATIONS = 500
TYPICAL_ITERATION_COUNT = 40
MULTIPLICATIONS_PER_ACTIVATION = 7
"""The time of an activation in `ReluEmbedding.forward`, for the cost estimate."""
CONVERGENCE_TOLERANCE = 1e-7
CLASS_BLOCK_SIZE = 256
"""The number of classes whose mixtures are optimized at once."""
CHUNK_ELEMENTS = {"cpu": 1 << 19, "cuda": 1 << 26, "mps": 1 << 24}
"""The number of activations that are computed at once, chosen to fit the processor's cache."""
MAX_BLOCK_SAMPLES = 64


def compute_class_mixtures(class_vectors: Tensor, seen_vectors: Tensor, ridge: float) -> Tensor:
    """Find, for each class vector a, the z on the simplex that minimizes ‖a - z S‖² + ridge ‖z‖².

    It runs projected gradient descent with Nesterov momentum, on a block of classes at once.

    Args:
        class_vectors: The vectors a, of shape (classes, attributes).
        seen_vectors: The matrix S, of shape (seen_classes, attributes).
        ridge: The weight of the L2 penalty.

    Returns:
        Mixture weights of shape (classes, seen_classes).
    """
    # The weights sum to 1, so subtracting one vector from a and from S leaves the problem equal.
    center = seen_vectors.mean(dim=0)
    seen_vectors = seen_vectors - center
    max_curvature = torch.linalg.matrix_norm(seen_vectors, ord=2).item() ** 2 + ridge
    blocks = (class_vectors - center).split(CLASS_BLOCK_SIZE)
    return torch.cat([_solve_mixtures(a, seen_vectors, ridge, max_curvature) for a in blocks])


def _solve_mixtures(a: Tensor, seen_vectors: Tensor, ridge: float, max_curvature: float) -> Tensor:
    """Solve one block. `max_curvature` is the largest eigenvalue of S Sᵀ + ridge I."""
    condition_root = (max_curvature / ridge) ** 0.5
    max_momentum = (condition_root - 1) / (condition_root + 1)
    z = lookahead = a.new_full((len(a), len(seen_vectors)), 1 / len(seen_vectors))
    for iteration in range(MAX_ITERATIONS):
        previous_z = z
        gradient = torch.addmm(lookahead, lookahead @ seen_vectors - a, seen_vectors.T, beta=ridge)
        z = _project_onto_simplex(lookahead - gradient / max_curvature)
        if (z - lookahead).abs().max() < CONVERGENCE_TOLERANCE:
            break
        lookahead = z + min(iteration / (iteration + 3), max_momentum) * (z - previous_z)
    return z


def _project_onto_simplex(rows: Tensor) -> Tensor:
    """Subtract from each row the shift at which its positive entries sum to 1.

    Newton's method reaches that shift from below in a few passes, which is faster than sorting.
    """
    shifts = (rows.sum(dim=1, keepdim=True) - 1) / rows.shape[1]
    previous_sizes = torch.zeros_like(shifts)
    while True:
        projected = (rows - shifts).relu_()
        support_sizes = projected.sign().sum(dim=1, keepdim=True)
        if support_sizes.equal(previous_sizes):
            return projected
        shifts += (projected.sum(dim=1, keepdim=True) - 1).relu() / support_sizes
        previous_sizes = support_sizes


class ReluEmbedding(torch.autograd.Function):
    """The embedding π_s(x) = w · max(0, x - v_s), where v_s holds the thresholds of seen class s.

    It maps features of shape (batch, channels) to (batch, seen_classes). Both passes work in
    blocks, so the activations of shape (seen_classes, batch, channels) are never stored. They
    take fewer passes in the form max(0, x - v) = max(x, v) - v.
    """

    @staticmethod
    def forward(ctx: Any, features: Tensor, thresholds: Tensor, w: Tensor) -> Tensor:
        ctx.save_for_backward(features, thresholds, w)
        outputs = features.new_empty(len(thresholds), len(features))
        for classes, samples, maxima in _iter_maxima(features, thresholds):
            outputs[classes, samples] = maxima @ w
        return outputs.T - thresholds @ w

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[None, Tensor, Tensor]:
        features, thresholds, w = ctx.saved_tensors
        grad_by_class = grad_output.T.contiguous()
        active_grad_sums = torch.zeros_like(thresholds[:, None])
        grad_w = -grad_by_class.sum(dim=1) @ thresholds
        for classes, samples, maxima in _iter_maxima(features, thresholds):
            grad_block = grad_by_class[classes, samples]
            grad_w.addmv_(maxima.flatten(0, 1).T, grad_block.flatten())
            is_active = maxima.gt_(thresholds[classes, None])
            active_grad_sums[classes].baddbmm_(grad_block[:, None], is_active)
        return None, -active_grad_sums[:, 0] * w, grad_w


def _iter_maxima(features: Tensor, thresholds: Tensor) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yield a block's classes and samples, and max(x, v) of shape (classes, samples, channels)."""
    pair_count = max(1, CHUNK_ELEMENTS[features.device.type] // features.shape[1])
    sample_count = min(len(features), pair_count, MAX_BLOCK_SAMPLES)
    class_count = pair_count // sample_count
    for first_sample in range(0, len(features), sample_count):
        samples = slice(first_sample, first_sample + sample_count)
        for first_class in range(0, len(thresholds), class_count):
            classes = slice(first_class, first_class + class_count)
            yield classes, samples, features[samples].maximum(thresholds[classes, None])


class MixtureClassifier(nn.Module):
    """A checkpoint of a `SimilarityModel`. It shares the mixtures, which training leaves fixed."""

    def __init__(self, model: "SimilarityModel") -> None:
        super().__init__()
        self.feature_scale = model.feature_scale
        self.class_mixtures = nn.Buffer(model.class_mixtures, persistent=False)
        self.w = nn.Buffer(model.w.detach().clone())
        self.thresholds = nn.Buffer(model.thresholds.detach().clamp(min=0))

    def forward(self, features: Tensor) -> Tensor:
        embeddings = ReluEmbedding.apply(features * self.feature_scale, self.thresholds, self.w)
        return embeddings @ self.class_mixtures.T


class SimilarityModel(nn.Module):
    """Scores a class by the dot product of its mixture and the sample's `ReluEmbedding`."""

    def __init__(self, task: Task, seen: Seen, smoothness: float, class_weight: float) -> None:
        super().__init__()
        self.class_weight = class_weight
        mixtures = compute_class_mixtures(task.class_vectors, seen.vectors, smoothness)
        self.class_mixtures = nn.Buffer(mixtures)
        self.seen_mixtures = nn.Buffer(mixtures[seen.classes])
        self.margins = nn.Buffer(1 - seen.vectors @ seen.vectors.T)
        # With d channels, w is stored in units of √d and the thresholds in units of 1/√d, so that
        # one learning rate suits both.
        self.feature_scale = seen.features.shape[1] ** 0.5
        self.w = nn.Parameter(-torch.ones_like(seen.features[0]) / self.feature_scale)
        self.thresholds = nn.Parameter(seen.means() * self.feature_scale)

    def embed_features(self, features: Tensor) -> Tensor:
        return ReluEmbedding.apply(features * self.feature_scale, self.thresholds, self.w)

    def compute_loss(self, batch: Batch) -> Tensor:
        """Compute the hinge losses of a batch with the axes (classes, SAMPLES_PER_CLASS)."""
        self.thresholds.data.clamp_(min=0)
        with torch.autocast(batch.features.device.type, enabled=False):
            embeddings = self.embed_features(batch.features.flatten(0, 1))
            scores = (embeddings @ self.seen_mixtures.T).unflatten(0, batch.labels.shape)
        score_gaps = scores.gather(2, batch.labels[..., None]) - scores
        margins = self.margins[batch.labels[:, 0]]
        class_loss = (margins - score_gaps.mean(dim=1)).relu().mean()
        sample_loss = (margins[:, None] - score_gaps).relu().mean()
        return sample_loss + self.class_weight * class_loss

    def build_classifier(self) -> Classifier:
        return MixtureClassifier(self)


class SSE(Learning):
    scaling: ClassVar[Scaling] = "unit"

    smoothness: float = Field(3, gt=0)
    """The weight of the L2 penalty on the class mixtures."""
    class_weight: float = Field(1, ge=0)
    """The weight of the hinge loss on class means, relative to that on single samples."""

    def iter_batches(self, task: Task) -> Iterator[Tensor]:
        class_count = max(1, self.batch_size // SAMPLES_PER_CLASS)
        return iter_episodes(task.labels, class_count, SAMPLES_PER_CLASS, task.make_rng("batches"))

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        step_count = self.count_training_steps(size.sample_count)
        seen_count = size.seen_class_count
        embedding = MULTIPLICATIONS_PER_ACTIVATION * seen_count * size.channel_count
        training = step_count * self.batch_size * (3 * embedding + 2 * seen_count**2)
        # An iteration takes two matrix multiplications, and about 40 passes over the mixtures.
        iteration = size.class_count * seen_count * (2 * size.attribute_count + 200)
        mixtures = TYPICAL_ITERATION_COUNT * iteration
        testing = TrainingCost.for_testing(size, self.checkpoints, seen_count, embedding)
        return TrainingCost(step_count, training + mixtures) + testing

    def get_resume_key(self, task: Task) -> object:
        """A resume checkpoint holds the tensors of a `MixtureClassifier`, so it is in the key."""
        return [super().get_resume_key(task), MixtureClassifier.__name__]

    def learner(self, task: Task, seen: Seen) -> Objective:
        model = SimilarityModel(task, seen, self.smoothness, self.class_weight)
        return Objective(model.parameters(), model.compute_loss, model.build_classifier, model)
