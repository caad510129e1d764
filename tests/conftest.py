"""The fixtures that tests of several packages share."""

import os
import threading
from contextlib import nullcontext
from dataclasses import replace
from http.server import HTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from tests.support import faulty_methods
from tests.support.datasets import (
    CUSTOM_CLASSES,
    SPECIAL_CHARACTER_NAMES,
    copy_definitions,
    define_birds,
    make_jpeg,
)
from tests.support.fake_cuda import install_fake_cuda
from tests.support.http_server import FileRequestHandler
from tests.support.paths import REPOSITORY
from tests.support.processes import SubprocessRunner
from tests.support.runs import shorten_whitening, use_untrained_backbones
from zslbench import api
from zslbench.cli.commands import main
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.data.io import download
from zslbench.data.splits.random_splits import make_strided_holdout
from zslbench.storage.workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Give each test an empty default workspace."""
    monkeypatch.setenv("ZSLBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ZSLBENCH_RESULTS", str(tmp_path / "results"))
    return Workspace()


@pytest.fixture(scope="session")
def real_data():
    """Return the directory with the real CUB and metadata, or skip the test if it is missing."""
    directory = Path(os.environ.get("ZSLBENCH_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not (directory / "CUB").is_dir():
        pytest.skip(f"{directory} has no CUB directory. Set ZSLBENCH_TEST_DATA.")
    return directory


@pytest.fixture
def definitions(tmp_path, monkeypatch):
    """Return the root of a copy of the YAML directories, which the test may modify."""
    return copy_definitions(tmp_path / "definitions", monkeypatch)


@pytest.fixture
def untrained_backbones(monkeypatch):
    use_untrained_backbones(monkeypatch)


@pytest.fixture
def synthetic_cub(tmp_path, definitions, untrained_backbones, monkeypatch):
    """Define the dataset `birds`, and return its `SyntheticCub`. It is not prepared yet."""
    shorten_whitening(monkeypatch)
    return define_birds(definitions, tmp_path / "source")


@pytest.fixture
def special_character_dataset(synthetic_cub, workspace):
    """Prepare `birds` with `SPECIAL_CHARACTER_NAMES` as its attributes and novel classes."""
    dataset = api.prepare("birds", synthetic_cub.sources)
    is_novel = dataset.labels < len(SPECIAL_CHARACTER_NAMES)
    is_seen_test = np.arange(len(dataset.labels)) % 8 < 2
    roles = np.where(is_novel, 2, is_seen_test)  # 0 is trainval, 1 test_seen and 2 test_unseen.
    renamed_dataset = replace(
        dataset,
        classes=[*SPECIAL_CHARACTER_NAMES, "ant", "bee", "cat"],
        attributes=SPECIAL_CHARACTER_NAMES,
        splits={"proposed": roles},
        validation_folds=[[5]],
        held_out=make_strided_holdout(dataset.labels, roles),
    )
    images = enumerate(map(make_jpeg, range(len(roles))))
    DatasetArchive.write(get_dataset_path("birds", workspace), renamed_dataset, images)


@pytest.fixture
def custom_inputs(tmp_path):
    """Write a custom dataset, and return its paths as keyword arguments of `api.prepare`."""
    paths = {name: tmp_path / name for name in ("images", "attributes", "unseen")}
    rows = ["class,a,b,c,d"]
    for label, name in enumerate(CUSTOM_CLASSES):
        (paths["images"] / name).mkdir(parents=True)
        for index in range(10):
            (paths["images"] / name / f"{index}.jpg").write_bytes(make_jpeg(10 * label + index))
        binary_digits = f"{label + 1:04b}"
        rows.append(",".join([name, *binary_digits]))
    paths["attributes"].write_text("\n".join(rows))
    paths["unseen"].write_text("cat\nfox\n")
    return paths


@pytest.fixture
def subprocess_runner(tmp_path, workspace):
    faulty_methods.prepare_tiny_dataset(workspace)
    return SubprocessRunner(tmp_path)


@pytest.fixture
def cuda_scope(monkeypatch):
    """Return a context in which `cuda` exists: the real GPU, or else a `FakeCudaMode`."""
    monkeypatch.setenv("ZSLBENCH_EXPERIMENTAL_CUDA", "1")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return nullcontext() if torch.cuda.is_available() else install_fake_cuda(monkeypatch)


@pytest.fixture
def cli():
    """Return a function that runs a command, asserts its exit `status`, and re-raises any bug."""

    def invoke_command(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke_command


@pytest.fixture
def server(monkeypatch):
    """Return an HTTP server on the loopback address, which serves the content of its `files`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "RETRY_DELAY_SECONDS", 0)
    with HTTPServer(("127.0.0.1", 0), FileRequestHandler) as server:
        server.files = {}
        server.requests = []
        server.supports_ranges = True
        server.max_response_bytes = None
        server.disconnect_count = 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
