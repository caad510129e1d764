"""SAE: a linear autoencoder whose code is the class vector, solved in closed form.

Kodirov, Xiang and Gong, "Semantic Autoencoder for Zero-Shot Learning".
"""

from collections.abc import Callable
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.embedding.bilinear import (
    BilinearClassifier,
    estimate_product_testing,
    make_product_classifier,
)
from zslbench.methods.pooled import Classifier, PooledMethod, Scorer
from zslbench.methods.seen import Seen
from zslbench.runtime.devices import to_widest_dtype
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.linalg import compute_eigh

SEARCH_LAMBDAS = [0.01 * 2**exponent for exponent in range(15)]
"""They range from 0.01 to 164."""


class SAE(PooledMethod):
    search_keys: ClassVar[tuple[str, ...]] = ("lambda",)
    """The hyperparameters that `search` replaces, so that `tune` disables it to vary them."""

    lambda_: float = Field(0.2, gt=0, alias="lambda")
    """The weight of the encoder's error relative to the decoder's."""
    space: Literal["features", "attributes"] = "features"
    """The space in which samples are compared with classes."""
    search: bool = True
    """Whether each of `SEARCH_LAMBDAS` is a checkpoint, before `lambda`."""

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        checkpoint_count = len(SEARCH_LAMBDAS) * self.search + 1
        # The Gram matrix, its eigenvectors and the solutions, in float64.
        row_count = size.sample_count + 5 * size.channel_count
        row_count += 2 * checkpoint_count * size.attribute_count
        training = TrainingCost(multiplications=row_count * size.channel_count**2)
        return training + estimate_product_testing(size, checkpoint_count)

    def fit(self, task: Task) -> Checkpoints:
        seen = Seen.of(task, "unit")
        solve_sylvester = make_sylvester_solver(seen)
        lambdas = [*SEARCH_LAMBDAS, self.lambda_] if self.search else [self.lambda_]
        classifiers = {
            step: self._build_classifier(solve_sylvester(lambda_), task.class_vectors)
            for step, lambda_ in enumerate(lambdas, 1)
        }
        return Scorer.of(classifiers, seen.scale)

    def _build_classifier(self, w: Tensor, class_vectors: Tensor) -> Classifier:
        w = functional.normalize(w, dim=1).float()
        if self.space == "attributes":
            return BilinearClassifier(w.T, class_vectors)
        prototype_norms = (class_vectors @ w).norm(dim=1, keepdim=True).clamp(min=1e-12)
        return make_product_classifier(w.T, class_vectors / prototype_norms)


def make_sylvester_solver(seen: Seen) -> Callable[[float], Tensor]:
    """Return a function that solves SᵀS W + λ W XᵀX = (1 + λ) SᵀX for a given λ.

    Both Gram matrices are diagonalized once. W is in float64, with shape (attributes, channels).
    """
    class_vectors = to_widest_dtype(seen.vectors)
    attribute_gram = class_vectors.T @ (seen.counts[:, None] * class_vectors)
    attribute_eigenvalues, attribute_basis = compute_eigh(attribute_gram)
    feature_eigenvalues, feature_basis = compute_eigh(seen.compute_gram())
    target = (class_vectors @ attribute_basis).T @ (seen.compute_class_sums() @ feature_basis)

    def solve_sylvester(lambda_: float) -> Tensor:
        divisors = attribute_eigenvalues[:, None] + lambda_ * feature_eigenvalues
        # Where both eigenvalues are zero, the target is zero too and any value is a solution.
        rotated_w = torch.where(divisors > 1e-12 * divisors.max(), target / divisors, 0)
        return (1 + lambda_) * attribute_basis @ rotated_w @ feature_basis.T

    return solve_sylvester
