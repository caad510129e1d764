"""The temperature, the margins of classes with examples, and the novelty detector."""

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from zslbench.inference.calibration import Calibration, ExampleCalibration
from zslbench.inference.calibration_fitting import ScoredSamples, fit_temperature


def make_fold(scores, labels):
    return ScoredSamples(scores, labels.numpy(), np.zeros(scores.shape[1], bool))


@pytest.mark.parametrize("label_bonus", [-1, 0.5, 3, 30])
def test_fit_temperature_minimizes_smoothed_cross_entropy(label_bonus):
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(98) % 7
    scores = torch.randn(98, 7, generator=generator) + label_bonus * torch.eye(7)[labels]
    temperatures = torch.logspace(-2, 2, 1001, dtype=torch.float64)
    logits = scores.T / temperatures[:, None, None]
    losses = cross_entropy(logits, labels.expand(1001, -1), reduction="none", label_smoothing=0.01)
    folds = list(map(make_fold, scores.split(60), labels.split(60)))
    expected = temperatures[losses.sum(dim=1).argmin()].item()
    assert fit_temperature(folds) == pytest.approx(expected, rel=0.01)


def test_fit_temperature_recovers_scale_of_logits():
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(4000, 10, generator=generator)
    labels = torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0]
    assert fit_temperature([make_fold(3 * logits, labels)]) == pytest.approx(3, rel=0.05)


def test_fit_temperature_is_not_certain_without_errors():
    temperature = fit_temperature([make_fold(torch.eye(4), torch.arange(4))])
    assert 0.8 < (torch.eye(4) / temperature).softmax(1)[0, 0] < 0.95


def test_interpolate_classes_uses_each_count_and_description():
    points = [(1, True, 4.0), (5, True, 1.0), (1, False, 9.0), (5, False, 3.0)]
    calibration = Calibration(
        examples=tuple(
            ExampleCalibration(
                example_count=count, is_described=is_described, margin=margin, temperature=2
            )
            for count, is_described, margin in points
        )
    )
    counts = np.array([0, 1, 2, 50, 1, 2])
    margins, temperatures = calibration.interpolate_classes(7, counts, np.arange(6) < 4)
    assert margins.tolist() == pytest.approx([7, 4, 2.5, 1, 9, 6])
    assert temperatures.tolist() == [1, 2, 2, 2, 2, 2]


def test_blend_temperatures_follows_the_fraction_of_novel_classes():
    calibration = Calibration(seen_temperature=1, novel_fraction=0.4)
    actual = [calibration.blend_temperatures(np.full(count, 3.0), 10) for count in (0, 1, 2, 10)]
    assert actual == pytest.approx([1, 2, 3, 3])
