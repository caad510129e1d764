"""Evaluating all of a method's checkpoints in one pass over the samples."""

import math
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from zslbench.data.dataset import Indices, Mask
from zslbench.errors import ZslbenchError
from zslbench.evaluation.metrics import (
    compute_class_weights,
    compute_precisions,
    find_top_samples,
)
from zslbench.evaluation.record import EvaluationRecord
from zslbench.features.feature_set import FeatureSet
from zslbench.features.sample_set import SampleSet
from zslbench.methods.base import Checkpoints
from zslbench.runtime.compute import Compute
from zslbench.runtime.memory import disable_malloc_trim
from zslbench.runtime.progress import track_progress

TOP_SAMPLE_COUNT = 8
MANY_CLASSES = 2_048
"""From this class count, pooled features are batched for the output layer and not for the cache."""
MAX_BATCH_SIZE = 1_024
MAX_BATCH_SCORES = 1 << 25
MIN_LOG_PROBABILITY = -30
"""Lower probabilities do not change their log odds in float32, and subnormal ones are slow."""


class _StoredScores:
    """A single checkpoint, whose samples are their own scores."""

    @property
    def steps(self) -> list[int]:
        return [1]

    def scores(self, regions: torch.Tensor) -> torch.Tensor:
        return regions.transpose(0, 1)


def evaluate_checkpoints(
    checkpoints: Checkpoints,
    samples: SampleSet,
    labels: Indices,
    novel: Mask,
    margin_on_probabilities: bool = False,
) -> EvaluationRecord:
    """Record every checkpoint's outcome on every sample.

    Args:
        checkpoints: The trained models.
        samples: The samples to test on.
        labels: Their class indices, of shape (samples,).
        novel: A mask of the novel classes, of shape (classes,).
        margin_on_probabilities: Whether a margin applies to the softmax of the scores.
    """
    seen_classes, novel_classes = np.flatnonzero(~novel), np.flatnonzero(novel)
    is_novel = novel[labels]
    checkpoint_count = len(checkpoints.steps)
    thresholds = np.empty((checkpoint_count, len(samples)))
    best_seen_labels = np.empty(thresholds.shape, np.min_scalar_type(len(novel)))
    best_novel_labels = np.empty_like(best_seen_labels)
    # A score for each novel sample, checkpoint and novel class can take gigabytes.
    with TemporaryFile() as odds_file:
        for rows, scores in _iter_scores(checkpoints, samples, len(novel)):
            novel_scores = _select_classes(scores, novel_classes)
            best_seen = _select_classes(scores, seen_classes).numpy().argmax(axis=2)
            best_seen_labels[:, rows] = seen_classes[best_seen]
            best_novel_labels[:, rows] = novel_classes[novel_scores.numpy().argmax(axis=2)]
            best_labels = np.stack([best_seen_labels[:, rows], best_novel_labels[:, rows]], axis=2)
            maxima = scores.gather(2, torch.from_numpy(best_labels.astype(int))).permute(2, 0, 1)
            if margin_on_probabilities:
                maxima = (maxima.double() - scores.double().logsumexp(dim=2)).exp()
            thresholds[:, rows] = ((maxima[0] - maxima[1]) / 2).numpy()
            chunk_odds = _compute_log_odds(novel_scores[:, torch.from_numpy(is_novel[rows])])
            odds_file.write(chunk_odds.transpose(0, 1).flatten().numpy().data)
        odds_file.flush()
        novel_labels = np.searchsorted(novel_classes, labels[is_novel])
        stored = np.memmap(odds_file, np.float32, "r")
        log_odds = stored.reshape(len(novel_labels), checkpoint_count, -1).swapaxes(0, 1)
        retrieval, *rankings = _evaluate_retrieval(log_odds, novel_labels, bool(is_novel.all()))
    hits = np.where(is_novel, best_novel_labels, best_seen_labels) == labels
    return EvaluationRecord(
        np.array(checkpoints.steps),
        labels,
        is_novel,
        hits,
        thresholds,
        retrieval,
        best_seen_labels,
        best_novel_labels,
        *rankings,
    )


def evaluate_scores(scores: torch.Tensor, labels: Indices, novel: Mask) -> EvaluationRecord:
    """Evaluate float32 `scores` of shape (samples, classes), on the CPU, as one checkpoint."""
    samples = FeatureSet.from_tensor(scores, Compute.select("cpu", "float32"), pooled=True)
    return evaluate_checkpoints(_StoredScores(), samples, labels, novel)


def predict_among_candidates(
    checkpoints: Checkpoints, samples: SampleSet, candidates: Mask
) -> Indices:
    """Return the best of the `candidates`, with no margin, of shape (checkpoints, samples)."""
    classes = np.flatnonzero(candidates)
    predicted_labels = np.empty((len(checkpoints.steps), len(samples)), dtype=np.int64)
    for rows, scores in _iter_scores(checkpoints, samples, len(candidates)):
        predicted_labels[:, rows] = classes[_select_classes(scores, classes).numpy().argmax(axis=2)]
    return predicted_labels


def _select_classes(scores: torch.Tensor, classes: Indices) -> torch.Tensor:
    """Return `scores[:, :, classes]`. Selecting from a matrix is several times faster."""
    selected = scores.flatten(0, 1).index_select(1, torch.from_numpy(classes))
    return selected.view(*scores.shape[:2], len(classes))


def _evaluate_retrieval(
    log_odds: NDArray[np.float32], labels: Indices, keeps_rankings: bool
) -> list[NDArray[Any]]:
    """Return a record's `retrieval` and, if `keeps_rankings`, its `precisions` and `top`.

    Args:
        log_odds: Of shape (checkpoints, samples, classes). It is read one checkpoint at a time.
        labels: Class indices of shape (samples,).
        keeps_rankings: Whether to return the last two.
    """
    sample_weights = compute_class_weights(labels)
    retrieval, ranked_precisions, top_samples = [], [], []
    for odds in map(np.array, log_odds):
        precisions = compute_precisions(odds, labels)
        retrieval.append(sample_weights @ precisions)
        if keeps_rankings:
            order = np.lexsort((-odds[np.arange(len(labels)), labels], labels))
            ranked_precisions.append(precisions[order])
            top_samples.append(find_top_samples(odds, TOP_SAMPLE_COUNT))
    fields = [retrieval, ranked_precisions, top_samples] if keeps_rankings else [retrieval]
    return [np.array(field) for field in fields]


def _iter_batches(
    samples: SampleSet, checkpoint_count: int, class_count: int
) -> Iterator[torch.Tensor]:
    """Yield all samples in order."""
    if class_count < MANY_CLASSES or samples.region_count > 1:
        return samples.iter_chunks()
    batch_size = min(MAX_BATCH_SIZE, math.ceil(MAX_BATCH_SCORES / (checkpoint_count * class_count)))
    return map(samples.get_batch, torch.arange(len(samples)).split(batch_size))


def _iter_scores(
    checkpoints: Checkpoints, samples: SampleSet, class_count: int
) -> Iterator[tuple[slice, torch.Tensor]]:
    """Yield each chunk's range, and its scores on the CPU as (checkpoints, batch, classes)."""
    start = 0
    with disable_malloc_trim(), track_progress("Testing", len(samples)) as advance:
        for chunk in _iter_batches(samples, len(checkpoints.steps), class_count):
            with torch.no_grad():
                scores = checkpoints.scores(chunk).detach().float().cpu()
            expected_shape = (len(checkpoints.steps), len(chunk), class_count)
            if scores.shape != expected_shape:
                raise ZslbenchError(
                    f"The method returned scores of shape {tuple(scores.shape)}. Expected "
                    f"{expected_shape}: checkpoints × samples × classes."
                )
            if not scores.sum().isfinite():
                raise ZslbenchError("Training diverged: the scores are not finite numbers.")
            yield slice(start, start + len(chunk)), scores
            start += len(chunk)
            advance(len(chunk))


def _compute_log_odds(scores: torch.Tensor) -> torch.Tensor:
    """Return values that rank like the softmax, without rounding confident ones to a tie at 1."""
    log_probabilities = scores.log_softmax(dim=-1)
    log_complements = log_probabilities.clamp(min=MIN_LOG_PROBABILITY).exp_().neg_().log1p_()
    top = torch.from_numpy(scores.numpy().argmax(axis=-1, keepdims=True))
    others = log_probabilities.scatter(-1, top, -torch.inf).logsumexp(dim=-1, keepdim=True)
    return log_probabilities.sub_(log_complements.scatter_(-1, top, others))
