"""Decoding in forked processes."""

import multiprocessing
import os
import signal
import sys
import time

import numpy as np
import psutil
import pytest

from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.errors import CorruptFileError
from zslbench.features import decoder_pool
from zslbench.features.decoder_pool import is_decoder_process, map_in_processes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks decoders")


def make_arrays(length):
    return [np.full((length, 3), length, np.uint8), np.array([is_decoder_process()], np.uint8)]


def test_batches_keep_their_order_and_large_ones_are_decoded_by_the_parent(monkeypatch):
    monkeypatch.setattr(decoder_pool, "SLOT_BYTES", 100)
    outputs = list(map_in_processes(make_arrays, range(40), 2))
    for length, (pixels, [is_from_worker]) in enumerate(outputs):
        np.testing.assert_array_equal(pixels, make_arrays(length)[0])
        assert is_from_worker == (3 * length < 100)
    assert len(outputs) == 40
    assert not multiprocessing.active_children()


def test_worker_error_keeps_its_type(tmp_path):
    def fail_to_decode(batch):
        raise CorruptFileError(tmp_path, "a cause", "A hint.")

    with pytest.raises(CorruptFileError, match="a cause"):
        list(map_in_processes(fail_to_decode, range(9), 2))
    assert not multiprocessing.active_children()


def test_workers_read_one_open_archive(special_character_dataset, workspace):
    archive = DatasetArchive.open(get_dataset_path("birds", workspace))
    indices = list(range(len(archive.dataset.files))) * 4
    with archive.open_images() as load_image:

        def decode_row(index):
            return [np.array(load_image(index)), np.array([is_decoder_process()], np.uint8)]

        for index, outputs in zip(indices, map_in_processes(decode_row, indices, 3), strict=True):
            np.testing.assert_array_equal(outputs[0], load_image(index))
            assert outputs[1].all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_workers_exit_when_the_parent_is_killed():
    context = multiprocessing.get_context("fork")
    has_started = context.Event()

    def decode_until_killed():
        for _ in map_in_processes(make_arrays, range(9), 2):
            has_started.set()
            time.sleep(60)

    parent = context.Process(target=decode_until_killed)
    parent.start()
    assert has_started.wait(30)
    workers = psutil.Process(parent.pid).children()
    os.kill(parent.pid, signal.SIGKILL)
    parent.join(30)  # The workers hold the pipe that this waits on.
    assert len(workers) == 2
    deadline = time.monotonic() + 30
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not any(map(is_running, workers))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
