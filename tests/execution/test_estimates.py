"""The remaining time that a command logs before each run."""

from types import SimpleNamespace

import pytest

from zslbench.execution import estimates
from zslbench.execution.estimates import Countdown, Estimate, RunSeconds


@pytest.mark.parametrize(
    ("first_estimate", "first_duration", "expected_suffix"),
    [
        pytest.param(3_600, 3_600, "10 min", id="accurate estimate"),
        pytest.param(3_600, 7_200, "20 min", id="half the speed"),
        pytest.param(3_600, 1_800, "5 min", id="twice the speed"),
        pytest.param(1, 62, "20 min", id="startup costs dominate a short run"),
    ],
)
def test_countdown_follows_the_measured_speed(
    monkeypatch, first_estimate, first_duration, expected_suffix
):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(estimates, "time", clock)
    by_run = {"first": RunSeconds(0, 0, first_estimate), "second": RunSeconds(0, 0, 600)}
    countdown = Countdown(Estimate(by_run, "CPU"))
    clock.monotonic = lambda: first_duration
    countdown.finish_run("first")
    assert countdown.format_suffix() == f" (about {expected_suffix} left in all)"
