"""Fitting a model's `Calibration` on the validation folds. No model is trained for it."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from scipy.optimize import brentq
from torch import Tensor

from zslbench.data.dataset import Indices, Mask
from zslbench.evaluation.folds import FoldRecords
from zslbench.evaluation.testing import evaluate_scores
from zslbench.inference.calibration import Calibration, ExampleCalibration
from zslbench.inference.embedded_fold import EmbeddedFold, Scenario
from zslbench.inference.novelty_fitting import fit_novelty_detector
from zslbench.methods.base import compute_margin_offsets

EXAMPLE_COUNTS = (1, 2, 5, 10, 20)
TEMPERATURE_RANGE = (0.01, 100.0)
BLOCK_ELEMENT_COUNT = 1 << 16
"""A block of scores fits in the CPU's cache."""
MIN_LOGIT = -80
"""Lower values give subnormal exponentials, which are slow and add nothing."""


class ScoredSamples(NamedTuple):
    scores: Tensor
    """Of shape (samples, candidates), on the CPU."""
    labels: Indices
    is_novel: Mask
    """Of shape (candidates,)."""


def fit_calibration(folds: Sequence[EmbeddedFold], margin: float) -> Calibration:
    """Fit it for a model whose novel classes have `margin` if they have no example."""
    scenarios = (fold.build_scenario(margin, Calibration()).subsample_rows() for fold in folds)
    seen_scenarios = (
        fold.build_scenario(margin, Calibration(), ~fold.is_novel).subsample_rows()
        for fold in folds
    )
    calibration = Calibration(
        temperature=fit_temperature(score_scenarios(scenarios)),
        seen_temperature=fit_temperature(score_scenarios(seen_scenarios)),
        novel_fraction=folds[0].is_novel.mean(),
        examples=tuple(
            point
            for example_count in (EXAMPLE_COUNTS if folds[0].classifier.accepts_examples else ())
            for is_described in (True, False)
            if (point := _calibrate_examples(folds, example_count, is_described))
        ),
    )
    novelty = fit_novelty_detector(folds, margin, calibration)
    return calibration.model_copy(update={"novelty": novelty})


def fit_temperature(scored_folds: Sequence[ScoredSamples]) -> float:
    """Return the temperature that minimizes the cross-entropy of the samples.

    As in Platt scaling, the targets are smoothed by one sample, which keeps the temperature
    positive if no sample is misclassified. The loss is convex in 1 / temperature, and minimal where
    the expected score under the softmax equals that under the targets.
    """
    smoothing = 1 / (2 + sum(len(fold.labels) for fold in scored_folds))
    score_blocks, target_total = [], 0.0
    for scores, labels, _ in scored_folds:
        scores = scores - scores.amax(dim=1, keepdim=True)
        label_scores = scores.gather(1, torch.from_numpy(labels)[:, None])[:, 0]
        target_total += label_scores.lerp(scores.mean(dim=1), smoothing).double().sum().item()
        score_blocks += scores.split(max(1, BLOCK_ELEMENT_COUNT // scores.shape[1]))

    @cache
    def compute_excess(log_temperature: float) -> float:
        """Return the expected scores' sum minus the targets'. It falls as the temperature rises."""
        total = 0.0
        for scores in score_blocks:
            weights = (scores / math.exp(log_temperature)).clamp_(min=MIN_LOGIT).exp_()
            normalizers = weights.sum(dim=1)
            total += (weights.mul_(scores).sum(dim=1) / normalizers).double().sum().item()
        return total - target_total

    low, high = map(math.log, TEMPERATURE_RANGE)
    if compute_excess(high) >= 0:
        return TEMPERATURE_RANGE[1]
    if compute_excess(low) <= 0:
        return TEMPERATURE_RANGE[0]
    return math.exp(brentq(compute_excess, low, high, xtol=1e-3))


def score_scenarios(scenarios: Iterable[Scenario]) -> list[ScoredSamples]:
    return [
        ScoredSamples(*scenario.compute_known_scores(), scenario.layer.novel.cpu().numpy())
        for scenario in scenarios
    ]


def evaluate_folds(scored_folds: Sequence[ScoredSamples]) -> FoldRecords:
    """Return records in which a margin adds to any that the scores have."""
    return FoldRecords([evaluate_scores(*fold) for fold in scored_folds])


def _calibrate_examples(
    folds: Sequence[EmbeddedFold], example_count: int, is_described: bool
) -> ExampleCalibration | None:
    """Use the validation classes that have a sample left. Return None if there is no such class."""
    scored_folds = score_scenarios(
        fold.build_scenario(
            0.0, Calibration(), ~fold.is_novel | is_large, example_count, is_described
        ).subsample_rows()
        for fold in folds
        if (is_large := fold.is_novel & (fold.count_samples() > example_count)).any()
    )
    if not scored_folds:
        return None
    margin = evaluate_folds(scored_folds).find_best_margin(0)
    for scores, _, is_novel in scored_folds:
        scores.add_(compute_margin_offsets(torch.from_numpy(is_novel), margin))
    return ExampleCalibration(
        example_count=example_count,
        is_described=is_described,
        margin=margin,
        temperature=fit_temperature(scored_folds),
    )
