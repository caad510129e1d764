"""Metrics and selection rules, against scikit-learn and their definitions."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import auc, average_precision_score, recall_score

from zslbench.data.dataset import Partition
from zslbench.errors import ZslbenchError
from zslbench.evaluation import metrics, selection, testing
from zslbench.evaluation.metrics import compute_precisions, find_top_samples
from zslbench.evaluation.predictions import SamplePredictions
from zslbench.evaluation.protocols.class_subset import ClassSubsetProtocol
from zslbench.evaluation.protocols.generalized import GeneralizedProtocol
from zslbench.evaluation.testing import evaluate_checkpoints
from zslbench.features import feature_set
from zslbench.runtime.compute import Compute

NOVEL = np.array([False, True, False, False, True, True])


@dataclass
class FixedCheckpoints:
    """Checkpoints with given scores. A sample's one feature is its index."""

    steps: list
    table: np.ndarray

    def scores(self, chunk):
        return torch.from_numpy(self.table)[:, chunk[:, 0, 0].long()]


def make_index_features(sample_count):
    stored = torch.arange(sample_count).half().view(-1, 1, 1)
    return feature_set.FeatureSet.from_tensor(stored, Compute.select("cpu", "float32"))


def evaluate_scores(scores, labels, steps=None):
    features = make_index_features(len(labels))
    return evaluate_checkpoints(
        FixedCheckpoints(steps or [1, 2, 3], scores), features, labels, NOVEL
    )


def make_random_scores(seed, skill=(1, 1, 1)):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(6), rng.choice(6, 70, p=[0.5, 0.2, 0.1, 0.1, 0.1, 0])])
    scores = rng.normal(size=(3, len(labels), 6)) + np.multiply.outer(skill, np.eye(6)[labels])
    return (scores - NOVEL).astype(np.float32), labels


def compute_reference_metrics(scores, labels, margin):
    def compute_accuracy(predicted, classes):
        return 100 * recall_score(
            labels, predicted, labels=np.flatnonzero(classes), average="macro"
        )

    predicted = (scores + np.where(NOVEL, margin, -margin)).argmax(axis=1)
    seen, novel = compute_accuracy(predicted, ~NOVEL), compute_accuracy(predicted, NOVEL)
    among_novel, rows = np.where(NOVEL, scores.astype(float), -np.inf), NOVEL[labels]
    softmax = scipy.special.softmax(among_novel, axis=1)[rows]
    expected = [average_precision_score(labels[rows] == c, softmax[:, c]) for c in (1, 4, 5)]
    return {
        "zsl": compute_accuracy(among_novel.argmax(axis=1), NOVEL),
        "seen": seen,
        "novel": novel,
        "h": 2 * seen * novel / (seen + novel or 1),
        "map": 100 * np.mean(expected),
    }


@given(st.integers(0, 10_000), st.floats(-3, 3))
def test_metrics_match_their_definitions(seed, margin):
    scores, labels = make_random_scores(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feature_set, "CHUNK_VALUES", 5)
        record = evaluate_scores(scores, labels)
    assert record.compute_metrics(1, margin) == pytest.approx(
        compute_reference_metrics(scores[1], labels, margin)
    )


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), max_size=30))
def test_average_precision_handles_ties_like_scikit_learn(pairs):
    scores, relevant = map(np.array, zip((2, True), (3, False), *pairs, strict=True))
    expected = 100 * average_precision_score(relevant, scores)
    precisions = compute_precisions(
        np.stack([scores, scores], axis=1).astype(float), relevant.astype(int)
    )
    assert 100 * precisions[relevant].mean() == pytest.approx(expected)


@given(st.integers(0, 10_000), st.integers(1, 20))
def test_top_samples_match_stable_sort(seed, sample_count):
    scores = np.random.default_rng(seed).integers(4, size=(sample_count, 7)).astype(np.float32)
    expected = (-scores).argsort(axis=0, kind="stable")[:8].T
    assert np.array_equal(find_top_samples(scores, 8), expected)


def test_record_is_independent_of_batches_and_column_blocks(monkeypatch):
    scores, labels = make_random_scores(0)
    expected = evaluate_scores(scores, labels).to_arrays()
    monkeypatch.setattr(testing, "MANY_CLASSES", 1)
    monkeypatch.setattr(testing, "MAX_BATCH_SCORES", 100)
    monkeypatch.setattr(metrics, "COLUMN_BLOCK_SIZE", 2)
    np.testing.assert_equal(evaluate_scores(scores, labels).to_arrays(), expected)


def test_confident_samples_are_still_ranked():
    labels = np.array([0, 1, 4, 5])
    scores = np.zeros((3, 4, 6), dtype=np.float32)
    scores[:, 1, 1], scores[:, 2, 1] = 90, 60
    scores[:, 3, 5] = 20
    scores[:, 2, 4] = 1
    ranked = evaluate_scores(scores, labels).retrieval[0]
    # Class 1 and class 5 each find their sample first. Class 4 finds its own second.
    assert ranked == pytest.approx((100 + 50 + 100) / 3)


@given(st.integers(0, 10_000))
def test_best_margin_maximizes_h(seed):
    record = evaluate_scores(*make_random_scores(seed))
    best = record.compute_metrics(0, record.find_best_margin(0))["h"]
    assert all(
        record.compute_metrics(0, margin)["h"] <= best + 1e-9 for margin in np.linspace(-4, 4, 41)
    )


def test_each_rule_reads_its_own_record():
    test = evaluate_scores(*make_random_scores(0, skill=(4, 1, 0)), steps=[10, 20, 30])
    validation = evaluate_scores(*make_random_scores(1, skill=(0, 4, 1)), steps=[6, 11, 17])
    assert selection.apply_selection_rules(test, validation, 1.0) == {
        "oracle": (0, test.find_best_margin(0)),
        "val": (1, validation.find_best_margin(1)),
        "last": (2, 1.0),
    }
    assert selection.apply_selection_rules(test, None, None) == {
        "oracle": (0, 0.0),
        "last": (2, 0.0),
    }
    assert selection.apply_selection_rules(test, validation, None)["val"] == (1, 0.0)


def test_non_finite_scores_raise():
    scores, labels = make_random_scores(0)
    scores[2, 5, 0] = np.nan
    with pytest.raises(ZslbenchError, match="diverged"):
        evaluate_scores(scores, labels)


@given(st.integers(0, 10_000))
def test_ausuc_is_the_area_under_a_margin_sweep(seed):
    scores, labels = make_random_scores(seed)
    gaps = np.sort(scores[0][:, ~NOVEL].max(axis=1) - scores[0][:, NOVEL].max(axis=1)) / 2
    margins = [gaps[0] - 1, *(gaps[:-1] + gaps[1:]) / 2, gaps[-1] + 1]
    predicted = (scores[0] + np.multiply.outer(margins, 2.0 * NOVEL - 1)[:, None]).argmax(axis=2)
    recalls = np.array([(predicted[:, labels == c] == c).mean(axis=1) for c in range(6)])
    seen, novel = recalls[~NOVEL].mean(axis=0), recalls[NOVEL].mean(axis=0)
    record = evaluate_scores(scores, labels)
    assert record.compute_ausuc(0) == pytest.approx(100 * auc(novel, seen))
    by_class = np.array([*record.compute_novel_class_accuracies(0, margins[30]).values()])
    assert by_class == pytest.approx(100 * recalls[NOVEL][:, [-1, 30]])


@given(st.integers(0, 10_000), st.sampled_from([None, 0.0, 0.5, -1.0]), st.booleans())
def test_predictions_give_the_stored_metrics_despite_ties(seed, margin, is_generalized):
    records = {}
    for offset, phase in enumerate(["validation", "test"]):
        scores, labels = make_random_scores(seed + offset)
        rows = NOVEL[labels] | is_generalized
        records[phase] = evaluate_scores(scores[:, rows].round(), labels[rows])
    test, dataset_labels = records["test"], np.array([2, 3, 5, 7, 300, 301])
    no_samples, sample_indices = np.arange(0), 1000 * np.arange(len(test.labels))
    partition = Partition(
        dataset_labels, NOVEL, no_samples, no_samples, sample_indices, test.labels, NOVEL
    )
    run_scores = GeneralizedProtocol().compute_scores(
        {phase: record.to_arrays() for phase, record in records.items()},
        SimpleNamespace(classes=list(map(str, range(302)))),
        partition,
        margin,
    )
    predictions = SamplePredictions.from_arrays(run_scores.predictions.to_arrays())
    assert predictions.sample_indices.tolist() == sample_indices.tolist()
    assert predictions.labels.tolist() == dataset_labels[test.labels].tolist()
    assert set(predictions.predicted) == {"val", "last", "oracle"}
    for rule, score in run_scores.by_rule.items():
        for metric in score["metrics"].keys() - {"h", "map"}:
            is_covered, hits = predictions.compute_hits(rule, metric)
            labels = predictions.labels
            accuracies = [hits[labels == label].mean() for label in set(labels[is_covered])]
            assert round(100 * float(np.mean(accuracies)), 8) == score["metrics"][metric]


@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.5, -1.0]))
def test_ties_go_to_a_seen_class_and_then_to_the_first_class(seed, margin):
    scores, labels = make_random_scores(seed)
    scores = scores.round()
    tie_breaks = 1e-3 * NOVEL + 1e-5 * np.arange(6)
    expected = (scores[1] + np.where(NOVEL, margin, -margin) - tie_breaks).argmax(axis=1)
    assert evaluate_scores(scores, labels).predict_labels(1, margin).tolist() == expected.tolist()


@given(st.integers(0, 10_000))
def test_class_subset_predictions_give_the_stored_accuracy(seed):
    scores, labels = make_random_scores(seed)
    scores, labels = scores[:, NOVEL[labels]].round(), labels[NOVEL[labels]]
    indices = np.arange(len(labels))
    partition = Partition(10 * np.arange(6), NOVEL, indices[:0], labels[:0], indices, labels, NOVEL)
    protocol = ClassSubsetProtocol(3, 3, unseen_only=True, train_samples=None)
    arrays = protocol.evaluate_phase(
        FixedCheckpoints([1, 2, 3], scores),
        make_index_features(len(labels)),
        partition,
        margin_on_probabilities=False,
        is_test_phase=True,
    )
    run_scores = protocol.compute_scores({"test": arrays}, None, partition, None)
    predicted = run_scores.predictions.predicted["last"]
    assert predicted.tolist() == (10 * np.where(NOVEL, scores[2], -np.inf).argmax(1)).tolist()
    accuracy = np.mean([(predicted[labels == label] == 10 * label).mean() for label in (1, 4, 5)])
    assert run_scores.by_rule["last"]["metrics"] == {"accuracy": round(100 * float(accuracy), 8)}
