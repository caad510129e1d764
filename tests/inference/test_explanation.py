"""`explain`: the decomposition of a score, and the handling of invalid input."""

import numpy as np
import pytest
from PIL import Image

from zslbench import api


@pytest.mark.parametrize(
    ("method", "step_key"), [("composer-plus", "steps"), ("no-attention", "stage1_steps")]
)
def test_explanation_sums_to_score_difference(
    synthetic_cub, image_directory, tmp_path, method, step_key
):
    api.prepare("birds", synthetic_cub.sources)
    options = {"method": method, "changes": {step_key: 9}, "image_size": 64}
    model_path = api.train("birds", tmp_path / "model", **options)
    image_path = image_directory / "002.Bb" / "0.jpg"
    figure_path = tmp_path / "explanation.png"
    explanation = api.explain(model_path, image_path, figure_path)
    (prediction,) = api.predict(model_path, image_path, top=8)

    assert explanation.explained.name == prediction.label
    contributions = [item.contribution for item in explanation.evidence]
    assert contributions == sorted(contributions, reverse=True)
    total = sum(contributions) + explanation.kernel_ridge_contribution + explanation.bias
    assert total == pytest.approx(explanation.score_difference, abs=1e-3)
    attention_sums = [item.attention.sum() for item in explanation.evidence]
    assert attention_sums == pytest.approx([1] * 5, abs=1e-3)
    assert Image.open(figure_path).width > 1000

    best, runner_up = prediction.guesses[:2]
    runner_up_explanation = api.explain(model_path, image_path, label=runner_up.name.upper())
    score_gap = explanation.score_difference - runner_up_explanation.score_difference
    temperature = api.load_model(model_path).metadata.calibration.temperature
    log_odds = np.log(best.probability / runner_up.probability)
    assert score_gap / temperature == pytest.approx(log_odds, abs=0.02)


def test_explain_errors_name_their_cause(model_path, image_directory, cli, tmp_path):
    image_path = image_directory / "001.Aa" / "0.jpg"
    png_path = tmp_path / "bird.png"
    Image.open(image_path).save(png_path)
    for arguments, message in [
        ([image_directory], "is a directory"),
        ([image_path, "--class=dodo"], "Unknown class"),
        ([image_path, "--output", tmp_path / "figure"], "must end in .png"),
        ([png_path, "--output", png_path], "replace an input"),
    ]:
        assert message in cli("explain", model_path, *arguments, status=1).stderr
