"""ALE, SJE and DeViSE: a bilinear score x W a, trained by SGD on one sample at a time.

Each update compares the sample's class with one negative class. It adds a rank-one term x uᵀ to W,
which changes the projection x'W of a later sample by (x' · x) u. So within a block of samples only
the projections are updated, and W is updated once per block. The steps are those of sequential
SGD, at a fraction of the cost.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.embedding.bilinear import BilinearClassifier
from zslbench.methods.pooled import Classifier, PooledMethod, Scorer
from zslbench.methods.seen import Seen
from zslbench.runtime.progress import track_progress
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import MAX_CHECKPOINTS
from zslbench.training.scalers import Scaling
from zslbench.training.schedules import get_checkpoint_steps

SGD_BLOCK_SIZE = 64

FloatArray = NDArray[np.float32]
NegativeMiner = Callable[[FloatArray, int], tuple[int, float]]
"""Maps a sample's projection, of shape (attributes,), and its label to a negative class and the
weight of the update. A weight of 0 skips the update."""


class RankingMethod(PooledMethod):
    """The training loop of the three methods, which differ only in their `NegativeMiner`."""

    epochs: int = Field(100, ge=1, le=10_000)
    checkpoints: int = Field(25, ge=1, le=MAX_CHECKPOINTS)
    lr: float = Field(0.3, gt=0)
    hinge: float = Field(1, gt=0)
    """The margin of the ranking loss."""
    scaling: Scaling = "unit"

    @abstractmethod
    def make_negative_miner(
        self, class_vectors: FloatArray, rng: np.random.Generator
    ) -> NegativeMiner:
        """Return the miner for `class_vectors` of shape (seen_classes, attributes)."""

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        update_count = self.epochs * size.sample_count
        weight_count = size.channel_count * size.attribute_count
        # Scoring the classes is a matrix-vector product, which is about four times slower.
        per_update = 2 * weight_count + 4 * size.seen_class_count * size.attribute_count
        training = TrainingCost(0, update_count * per_update, loop_iterations=update_count)
        checkpoint_count = min(self.checkpoints, self.epochs)
        return training + TrainingCost.for_testing(
            size, checkpoint_count, size.attribute_count, weight_count
        )

    def fit(self, task: Task) -> Checkpoints:
        seen = Seen.of(task, self.scaling)
        features = seen.features.cpu()
        labels = seen.labels.cpu()
        seen_vectors = seen.vectors.cpu().numpy()
        rng = task.make_rng("training")
        initial_w = rng.random((features.shape[1], seen_vectors.shape[1]), dtype=np.float32)
        w = functional.normalize(torch.from_numpy(initial_w), dim=0)
        miner = self.make_negative_miner(seen_vectors, rng)

        classifiers: dict[int, Classifier] = {}
        checkpoint_epochs = get_checkpoint_steps(self.epochs, self.checkpoints)
        with track_progress("Training", self.epochs) as advance_progress:
            for epoch in range(1, self.epochs + 1):
                for indices in torch.from_numpy(rng.permutation(len(labels))).split(SGD_BLOCK_SIZE):
                    block_features = features.index_select(0, indices)
                    self.apply_sgd_block(w, block_features, labels[indices], seen_vectors, miner)
                advance_progress(1)
                if epoch in checkpoint_epochs:
                    w_copy = w.to(task.device, copy=True)
                    classifiers[epoch] = BilinearClassifier(w_copy, task.class_vectors)
        return Scorer.of(classifiers, seen.scale)

    def apply_sgd_block(
        self,
        w: Tensor,
        features: Tensor,
        labels: Tensor,
        class_vectors: FloatArray,
        miner: NegativeMiner,
    ) -> None:
        """Update `w` in place with one SGD step per sample, in order. All inputs are on the CPU.

        Args:
            w: The projection, of shape (channels, attributes).
            features: Samples of shape (block, channels).
            labels: Indices into `class_vectors`, of shape (block,).
            class_vectors: A matrix of shape (seen_classes, attributes).
            miner: Selects the negative class of each sample.
        """
        projections = (features @ w).numpy()
        gram = (features @ features.T).numpy()
        updates = np.zeros_like(projections)
        for row, label in enumerate(labels.tolist()):
            negative, weight = miner(projections[row] + gram[row, :row] @ updates[:row], label)
            if weight:
                updates[row] = self.lr * weight * (class_vectors[label] - class_vectors[negative])
        w.addmm_(features.T, torch.from_numpy(updates))

    def compute_violations(self, scores: FloatArray, label: int) -> FloatArray:
        """Return each class's margin violation: positive inside the margin, and 0 for `label`."""
        violations: FloatArray = scores + (self.hinge - scores[label])
        violations[label] = 0
        return violations


class ALE(RankingMethod):
    """Samples negative classes until one violates the margin. Fewer trials give a larger weight.

    Akata et al., "Label-Embedding for Image Classification".
    """

    def make_negative_miner(
        self, class_vectors: FloatArray, rng: np.random.Generator
    ) -> NegativeMiner:
        negative_count = len(class_vectors) - 1
        harmonic_numbers = [0, *np.cumsum(1 / np.arange(1, negative_count + 1)).tolist()]

        def sample_negative(projection: FloatArray, label: int) -> tuple[int, float]:
            violations = self.compute_violations(class_vectors @ projection, label)
            (violators,) = (violations > 0).nonzero()
            if not len(violators):
                return 0, 0
            # The number of trials up to the first violator has a geometric distribution.
            trial_count = rng.geometric(len(violators) / negative_count)
            if trial_count > negative_count:
                return 0, 0
            negative = violators.item(int(rng.random() * len(violators)))
            return negative, harmonic_numbers[negative_count // trial_count]

        return sample_negative


class SJE(RankingMethod):
    """Selects the class with the largest violation, after standardizing the projection.

    Akata et al., "Evaluation of Output Embeddings for Fine-Grained Image Classification".
    """

    def make_negative_miner(
        self, class_vectors: FloatArray, rng: np.random.Generator
    ) -> NegativeMiner:
        def find_hardest_negative(projection: FloatArray, label: int) -> tuple[int, float]:
            centered = projection - projection.sum() / len(projection)
            std = (centered @ centered / len(centered)) ** 0.5 or 1
            violations = self.compute_violations(class_vectors @ centered / std, label)
            negative = int(violations.argmax())
            return negative, float(violations[negative] > 0)

        return find_hardest_negative


class DeViSE(RankingMethod):
    """Selects the first class that violates the margin.

    Frome et al., "DeViSE: A Deep Visual-Semantic Embedding Model".
    """

    def make_negative_miner(
        self, class_vectors: FloatArray, rng: np.random.Generator
    ) -> NegativeMiner:
        def find_first_negative(projection: FloatArray, label: int) -> tuple[int, float]:
            is_violator = self.compute_violations(class_vectors @ projection, label) > 0
            negative = int(is_violator.argmax())
            return negative, float(is_violator[negative])

        return find_first_negative
