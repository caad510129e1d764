"""Fixtures for the tests of stored models."""

import pytest

from tests.support.datasets import copy_definitions, define_birds
from tests.support.runs import shorten_whitening, use_untrained_backbones
from zslbench import api


@pytest.fixture(scope="session")
def model_bytes(tmp_path_factory):
    """A briefly trained model. Its images are generated, so its scores are only compared."""
    root = tmp_path_factory.mktemp("model")
    workspace = api.Workspace(root / "home", root / "results")
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_untrained_backbones(monkeypatch)
        shorten_whitening(monkeypatch)
        birds = define_birds(copy_definitions(root / "definitions", monkeypatch), root / "source")
        api.prepare("birds", birds.sources, workspace)
        path = api.train("birds", root / "model", workspace, changes={"steps": 20}, image_size=64)
    return path.read_bytes()


@pytest.fixture
def model_path(model_bytes, tmp_path):
    """A copy of that model, which the test may modify."""
    path = tmp_path / "birds.safetensors"
    path.write_bytes(model_bytes)
    return path


@pytest.fixture
def image_directory(synthetic_cub):
    """The images of the model's dataset, in a subdirectory for each class."""
    return synthetic_cub.root / "images"
