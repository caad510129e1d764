"""ESZSL: a bilinear score x W a, where W has a closed form.

Romera-Paredes and Torr, "An Embarrassingly Simple Approach to Zero-Shot Learning".
"""

import itertools
from functools import cache
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.embedding.bilinear import estimate_product_testing, make_product_classifier
from zslbench.methods.pooled import Classifier, PooledMethod, Scorer
from zslbench.methods.seen import Seen
from zslbench.runtime.devices import to_widest_dtype
from zslbench.training.cost_model import ProblemShape, TrainingCost

SEARCH_EXPONENTS = range(-3, 4)


class ESZSL(PooledMethod):
    search_keys: ClassVar[tuple[str, ...]] = ("alpha", "gamma")
    """The hyperparameters that `search` replaces, so that `tune` disables it to vary them."""

    alpha: float = Field(3, ge=-6, le=12)
    """The base-10 exponent of the ridge penalty on the features."""
    gamma: float = Field(0, ge=-6, le=12)
    """The base-10 exponent of the ridge penalty on the attributes."""
    search: bool = True
    """Whether each pair of `SEARCH_EXPONENTS` is a checkpoint, before `alpha` and `gamma`."""

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        exponent_count = len(SEARCH_EXPONENTS) if self.search else 0
        checkpoint_count = exponent_count**2 + 1
        channel_count, attribute_count = size.channel_count, size.attribute_count
        # These are in float64, whose multiplications count twice.
        gram = size.sample_count * channel_count**2
        visual_solves = (
            (exponent_count + 1) * channel_count**2 * (channel_count / 2 + 2 * attribute_count)
        )
        semantic_solves = 4 * checkpoint_count * channel_count * attribute_count**2
        training = TrainingCost(multiplications=gram + visual_solves + semantic_solves)
        return training + estimate_product_testing(size, checkpoint_count)

    def fit(self, task: Task) -> Checkpoints:
        """Solve W = (XᵀX + 10^α I)⁻¹ XᵀY S (SᵀS + 10^γ I)⁻¹ for each pair of exponents."""
        seen = Seen.of(task)
        feature_gram = seen.compute_gram()
        seen_vectors = to_widest_dtype(seen.vectors)
        attribute_gram = seen_vectors.T @ seen_vectors
        cross_product = seen.compute_class_sums().T @ seen_vectors

        @cache
        def compute_visual_factor(alpha: float) -> Tensor:
            return _solve_ridge(feature_gram, alpha, cross_product)

        exponent_pairs = [(self.alpha, self.gamma)]
        if self.search:
            grid = itertools.product(SEARCH_EXPONENTS, SEARCH_EXPONENTS)
            exponent_pairs = [*grid, *exponent_pairs]
        classifiers: dict[int, Classifier] = {}
        for step, (alpha, gamma) in enumerate(exponent_pairs, 1):
            w = _solve_ridge(attribute_gram, gamma, compute_visual_factor(alpha).T).T
            classifiers[step] = make_product_classifier(w, task.class_vectors)
        return Scorer.of(classifiers)


def _solve_ridge(gram: Tensor, exponent: float, right_hand_side: Tensor) -> Tensor:
    """Return (gram + 10^exponent I)⁻¹ right_hand_side."""
    regularized_gram = gram.clone()
    regularized_gram.diagonal().add_(10.0**exponent)
    return torch.cholesky_solve(right_hand_side, torch.linalg.cholesky(regularized_gram))
