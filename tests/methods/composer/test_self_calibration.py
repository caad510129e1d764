"""Self-calibration against the reference implementation."""

from tests.support.composer import (
    STAGE1_PARAMETERS,
    assert_same_step,
    build_model_and_reference,
    get_first_batch,
)
from zslbench.methods.composer.dense import iter_seen_batches
from zslbench.methods.composer.self_calibration import SelfCalibration


def test_self_calibration_step_matches_reference(task):
    method = SelfCalibration(batch_size=10)
    model, reference = build_model_and_reference(method, task)
    indices, labels = next(iter_seen_batches(task, 10))
    loss = method.compute_loss(task, model, task.regions.get_batch(indices), labels)
    expected = reference.compute_self_calibration_loss(*get_first_batch(task, 10), calibration=0.1)
    assert_same_step(loss, expected, model, reference, STAGE1_PARAMETERS)
