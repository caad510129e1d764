"""Fitting a `NoveltyDetector` on validation classes that are removed from the candidates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from zslbench.data.dataset import Mask
from zslbench.inference.calibration import Calibration, LinearModel, NoveltyDetector
from zslbench.inference.embedded_fold import UNKNOWN_LABEL, EmbeddedFold
from zslbench.inference.novelty import NoveltyScorer

FALSE_POSITIVE_RATE = 0.1
"""The fraction of the candidates' validation images whose novelty exceeds the threshold."""
FAR_FALSE_POSITIVE_RATE = 0.02
"""The fraction of them whose best score is low enough to exceed it by `NoveltyDetector.far`."""
FAR_SLOPE = 4
"""That logit's change in one standard deviation of the score. Only low scores then decide it."""
THRESHOLD_TOLERANCE = 1e-4
"""It keeps rounding errors from deciding `is_unknown`, if many validation images are tied."""


def fit_novelty_detector(
    folds: Sequence[EmbeddedFold], margin: float, calibration: Calibration
) -> NoveltyDetector:
    """Fit it on each of `list_candidate_sets`, with `margin` and `calibration` as in `predict`."""
    blocks, labels = [], []
    for fold in folds:
        for is_candidate in list_candidate_sets(fold):
            scenario = fold.build_scenario(margin, calibration, is_candidate).subsample_rows()
            layer, embeddings = scenario.layer, scenario.select_embeddings(scenario.rows)
            statistics = NoveltyScorer(layer).compute_statistics(
                embeddings, layer.compute_scores(embeddings)
            )
            blocks.append(np.column_stack([value.cpu().numpy() for value in statistics.values()]))
            labels.append(scenario.labels)
    features = np.concatenate(blocks, dtype=np.float64)
    is_unknown = np.concatenate(labels) == UNKNOWN_LABEL
    weights, bias = _fit_decreasing_logistic(features, is_unknown)
    near_logits = features @ weights + bias

    scores = features[:, list(statistics).index("score")]
    known_scores = scores[~is_unknown]
    far_weight = -FAR_SLOPE / max(known_scores.std(), 1e-6)
    min_score = np.quantile(known_scores, FAR_FALSE_POSITIVE_RATE)
    is_far = scores < min_score
    known_logits = np.where(is_far, near_logits.max(), near_logits)[~is_unknown]
    threshold = np.quantile(known_logits, 1 - FALSE_POSITIVE_RATE) + THRESHOLD_TOLERANCE
    is_flagged = is_far | (near_logits > threshold)
    return NoveltyDetector(
        near=LinearModel(weights=dict(zip(statistics, weights.tolist(), strict=True)), bias=bias),
        far=LinearModel(weights={"score": far_weight}, bias=threshold - far_weight * min_score),
        threshold=expit(threshold),
        detection_rate=is_flagged[is_unknown].mean(),
        false_positive_rate=is_flagged[~is_unknown].mean(),
    )


def list_candidate_sets(fold: EmbeddedFold) -> list[Mask]:
    """Return masks of the seen classes, and of those with each half of the validation classes."""
    is_seen = ~fold.is_novel
    is_odd = fold.is_novel.cumsum() % 2 == 1
    masks = [is_seen, is_seen | is_odd, is_seen | ~is_odd]
    return [mask for mask in masks if not mask.all()]


def _fit_decreasing_logistic(
    features: NDArray[np.float64], is_positive: Mask
) -> tuple[NDArray[np.float64], float]:
    """Fit a class-balanced, L2-regularized logistic regression with no positive weight.

    That bound keeps a small dataset from reversing the meaning of a statistic.
    """
    mean, std = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-6)
    signs = np.where(is_positive, 1, -1)
    inputs = signs[:, None] * np.column_stack([(features - mean) / std, np.ones(len(features))])
    sample_weights = 0.5 / np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    penalty = 1 / len(features)

    def compute_loss(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = inputs @ parameters
        loss = penalty * parameters @ parameters / 2 - sample_weights @ log_expit(logits)
        return loss, penalty * parameters - (sample_weights * expit(-logits)) @ inputs

    bounds = [*[(None, 0)] * len(mean), (None, None)]
    solution = minimize(compute_loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    weights = solution[:-1] / std
    return weights, float(solution[-1] - weights @ mean)
