"""The novelty detector, on embeddings that are their class's attributes plus noise."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from zslbench.data.dataset import normalize_rows
from zslbench.inference.calibration import Calibration
from zslbench.inference.candidates import Candidates
from zslbench.inference.embedded_fold import EmbeddedFold
from zslbench.inference.novelty import NoveltyScorer
from zslbench.inference.novelty_fitting import (
    FALSE_POSITIVE_RATE,
    fit_novelty_detector,
    list_candidate_sets,
)
from zslbench.inference.output_layer import OutputLayer
from zslbench.methods.composer.attention import Queries
from zslbench.methods.composer.recogniser import Recogniser


@pytest.fixture(scope="module")
def fold():
    rng = np.random.default_rng(0)
    attributes = normalize_rows(rng.normal(size=(12, 32)))
    labels, ranks = np.divmod(np.arange(12 * 50), 50)
    embeddings = torch.tensor(5 * attributes[labels] + rng.normal(size=(len(labels), 32))).float()
    candidates = Candidates(list("abcdefghijkl"), ["seen"] * 8 + ["novel"] * 4, attributes)
    return EmbeddedFold(Recogniser(Queries(torch.zeros(1))), candidates, embeddings, labels, ranks)


@pytest.fixture(scope="module")
def detector(fold):
    return fit_novelty_detector([fold], 0.0, Calibration())


def flag_unknown(detector, candidates, fold, embeddings):
    layer = OutputLayer.from_candidates(fold.classifier, candidates, None, 0.0, Calibration())
    scores = layer.compute_scores(embeddings)
    novelty = NoveltyScorer(layer).compute_novelty(detector, embeddings, scores)
    return novelty.numpy() > detector.threshold


def test_detector_records_the_rates_that_it_achieves(fold, detector):
    flags, is_known = [], []
    for mask in list_candidate_sets(fold):
        candidates = fold.candidates.get_subset(np.flatnonzero(mask))
        flags += flag_unknown(detector, candidates, fold, fold.embeddings).tolist()
        is_known += mask[fold.labels].tolist()
    flags, is_known = np.array(flags), np.array(is_known)
    assert flags[is_known].mean() == pytest.approx(detector.false_positive_rate, abs=0.002)
    assert flags[~is_known].mean() == pytest.approx(detector.detection_rate, abs=0.005)
    assert detector.false_positive_rate == pytest.approx(FALSE_POSITIVE_RATE, abs=0.01)
    assert detector.detection_rate > 0.8


def test_embedding_that_no_class_scores_is_unknown(fold, detector):
    assert flag_unknown(detector, fold.candidates, fold, torch.zeros(1, 32)).all()


def test_excluded_classes_are_unknown_beside_a_single_candidate(fold, detector):
    only, others = (fold.candidates.get_subset(np.array(rows)) for rows in ([11], range(11)))
    flags = flag_unknown(detector, replace(only, excluded=others), fold, fold.embeddings)
    assert flags[fold.labels != 11].mean() > 0.95
    assert flags[fold.labels == 11].mean() < 0.3


@pytest.mark.parametrize(("limit", "expected"), [(600, [50] * 12), (60, [5] * 12)])
def test_subsample_rows_keeps_class_proportions(fold, monkeypatch, limit, expected):
    monkeypatch.setattr("zslbench.inference.embedded_fold.MAX_SCORED_SAMPLE_COUNT", limit)
    scenario = fold.build_scenario(0.0, Calibration(), np.arange(12) < 10).subsample_rows()
    assert np.bincount(fold.labels[scenario.rows]).tolist() == expected
    assert scenario.labels.tolist() == [
        label if label < 10 else -1 for label in fold.labels[scenario.rows]
    ]


def test_subsample_rows_keeps_a_seen_a_novel_and_an_unknown_sample(fold, monkeypatch):
    monkeypatch.setattr("zslbench.inference.embedded_fold.MAX_SCORED_SAMPLE_COUNT", 1)
    scenario = fold.build_scenario(0.0, Calibration(), np.arange(12) < 10).subsample_rows()
    assert scenario.labels.tolist() == [0, 8, -1]
