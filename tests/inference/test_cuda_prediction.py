"""Prediction on CUDA: on the GPU if there is one, and otherwise on the fake device."""

import pytest

from zslbench import api


def test_model_on_cuda_matches_cpu(cuda_scope, synthetic_cub, tmp_path):
    api.prepare("birds", synthetic_cub.sources)
    image_paths = sorted(synthetic_cub.root.rglob("0.jpg"))

    def compute_outputs(model_path, device):
        model = api.load_model(model_path, device)
        predictions = api.predict(model, image_paths, examples={"okapi": image_paths[:2]})
        probabilities = [prediction.guesses[0].probability for prediction in predictions]
        novelties = [prediction.novelty for prediction in predictions]
        return [*probabilities, *novelties, api.explain(model, image_paths[0]).score_difference]

    with cuda_scope:
        model_path = api.train(
            "birds", tmp_path / "model", changes={"steps": 6}, device="cuda", precision="float32"
        )
        cuda_outputs = compute_outputs(model_path, "cuda")
        cpu_outputs = compute_outputs(model_path, "cpu")
    assert cuda_outputs == pytest.approx(cpu_outputs, abs=0.01)


def test_forked_decoders_report_unreadable_image(cuda_scope, synthetic_cub, tmp_path, monkeypatch):
    api.prepare("birds", synthetic_cub.sources)
    model_path = api.train("birds", tmp_path / "model", changes={"steps": 1}, select="last")
    (tmp_path / "broken.jpg").write_text("not an image")
    image_paths = [tmp_path / "broken.jpg", next(synthetic_cub.root.rglob("0.jpg"))]
    monkeypatch.setattr("zslbench.features.decoder_pool.MIN_FORKED_IMAGE_COUNT", 1)
    with cuda_scope:
        broken, intact = api.predict(api.load_model(model_path, "cuda"), image_paths)
    assert "cannot be decoded" in broken.problem
    assert (broken.guesses, intact.problem) == ([], None)
