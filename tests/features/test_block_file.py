"""Appending subsets of samples to a feature file, resuming, and verifying it."""

import io
import os
import threading
import zlib
from contextlib import suppress

import numpy as np
import pytest
import torch

from zslbench.errors import CorruptFileError
from zslbench.features import block_index
from zslbench.features.block_file import BlockFile
from zslbench.features.block_writer import open_block_writer
from zslbench.storage.documents import DocumentFormat

SAMPLE_COUNT = 40
BLOCK_SIZE = 4
VALUES = torch.arange(SAMPLE_COUNT * 6.0).view(SAMPLE_COUNT, 2, 3)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(block_index, "BLOCK_SIZE", BLOCK_SIZE)
    return tmp_path / "regions.bin"


def open_file(path):
    return BlockFile(path, SAMPLE_COUNT, torch.float32)


def append_samples(path, indices, batch_size=3, interrupt_after=None):
    file = open_file(path)
    file.require_weights("weights")
    with suppress(KeyboardInterrupt), file.open_appender(indices, VALUES.shape[1:]) as append_batch:
        for batch in VALUES[indices[:interrupt_after]].split(batch_size):
            append_batch(batch)
        if interrupt_after is not None:
            raise KeyboardInterrupt


@pytest.mark.parametrize("seed", range(5))
def test_rows_match_samples_after_random_appends_and_interruptions(path, seed):
    rng = np.random.default_rng(seed)
    expected_samples = []
    for is_interrupted in (False, True, True, False):
        missing = open_file(path).list_missing_samples(rng.integers(SAMPLE_COUNT, size=20))
        stop = int(rng.integers(len(missing))) if is_interrupted else None
        append_samples(path, missing, int(rng.integers(1, 10)), stop)
        expected_samples += missing[: stop and stop - stop % BLOCK_SIZE].tolist()
        file = open_file(path)
        assert file.list_samples().tolist() == expected_samples
        assert torch.equal(file.map_tensor(), VALUES[expected_samples])


def test_index_of_format_version_1_is_read_and_extended(path):
    blocks = [block.numpy().tobytes() for block in VALUES[:8].split(BLOCK_SIZE)]
    path.write_bytes(b"".join(blocks) + b"uncommitted")
    checksums = list(map(zlib.crc32, blocks))
    content = {"weights": "weights", "shape": list(VALUES.shape), "checksums": checksums}
    DocumentFormat("zslbench feature index", 1).write(path.with_name("index.json"), content)
    append_samples(path, np.array([20, 30]))
    assert torch.equal(open_file(path).map_tensor(), VALUES[[*range(8), 20, 30]])


def test_modified_block_of_later_segment_is_reported(path):
    append_samples(path, np.arange(10, 15))
    append_samples(path, np.arange(2, 8))
    path.write_bytes(path.read_bytes()[:-1] + b"\xff")
    with pytest.raises(CorruptFileError, match="block at sample 6 is modified"):
        open_file(path)


def test_other_weights_empty_the_file_and_keep_existing_maps_valid(path):
    append_samples(path, np.arange(6))
    file = open_file(path)
    values = file.map_tensor()
    file.require_weights("other weights")
    assert not len(file.list_samples()) and not len(open_file(path).list_samples())
    assert torch.equal(values, VALUES[:6])


def test_writing_continues_during_sync(path, monkeypatch):
    all_written = threading.Event()
    commits = []

    class SignalingFile(io.FileIO):
        def flush(self):
            if self.tell() == 100:
                all_written.set()

    def wait_until_written(_):
        assert all_written.wait(timeout=30)

    monkeypatch.setattr(os, "fsync", wait_until_written)
    with SignalingFile(path, "a") as file, open_block_writer(file, 2, 100, commits.append) as write:
        for _ in range(50):
            write(memoryview(b"ab"))
    assert len(commits) <= 3
    assert commits[-1] == [zlib.crc32(b"ab")] * 50


def test_failed_write_is_raised_and_nothing_follows_it(path):
    commits = []

    class FailingFile(io.FileIO):
        def write(self, data):
            if data == b"cd":
                raise OSError("No space left")
            return super().write(data)

    with (
        FailingFile(path, "a") as file,
        pytest.raises(OSError, match="No space left"),
        open_block_writer(file, 2, 6, commits.append) as write,
    ):
        for data in (b"ab", b"cd", b"ef"):
            write(memoryview(data))
    assert path.read_bytes() == b"ab"
    assert commits == [[zlib.crc32(b"ab")]]
