"""Decode batches of images in parallel, at the rate that a device consumes them.

Threads suffice for a CPU. For a GPU, Pillow's Python code makes the GIL the limit, so the workers
can be forked processes, which return their pixels through shared memory.
"""

import gc
import itertools
import math
import mmap
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from zslbench.runtime.devices import uses_experimental_cuda
from zslbench.runtime.threads import PREFETCH_PER_WORKER, map_in_threads, map_with_prefetch

MAX_THREADS = 8
"""More threads than this only contend for the GIL."""
MAX_PROCESSES = 16
MIN_FORKED_IMAGE_COUNT = 2_048
"""Threads decode fewer images in about the time that forking takes."""
SLOT_BYTES = 1 << 27
"""The shared memory of each pending batch. Only the pages that are written take memory."""

Pixels = NDArray[np.uint8]
Shape = tuple[int, ...]

_worker_state: tuple[Callable[[Any], list[Pixels]], list[Pixels]] | None = None
"""In a worker process, the function and the shared slots."""


def decode_batches[Batch](
    decode: Callable[[Batch], list[Pixels]],
    batches: Iterable[Batch],
    image_count: int,
    device: torch.device,
) -> Generator[list[Pixels]]:
    """Yield `decode(batch)` for each batch in order, from workers that suit `device`.

    Args:
        decode: It must be thread-safe, and may run in a forked process. There its side effects are
            lost, and it must neither compute with torch nor read from an inherited file offset.
        batches: They are read ahead, in the calling thread.
        image_count: The approximate number of images in all batches.
        device: The consumer of the pixels.
    """
    worker_count = torch.get_num_threads()
    can_fork = sys.platform == "linux"
    if uses_experimental_cuda(device) and can_fork and image_count >= MIN_FORKED_IMAGE_COUNT:
        return map_in_processes(decode, batches, min(worker_count, MAX_PROCESSES))
    return map_in_threads(decode, batches, min(worker_count, MAX_THREADS))


def map_in_processes[Batch](
    decode: Callable[[Batch], list[Pixels]], batches: Iterable[Batch], worker_count: int
) -> Generator[list[Pixels]]:
    """Yield `decode(batch)` in order. The workers are forked, so only `batches` are pickled."""
    prefetch_count = PREFETCH_PER_WORKER * worker_count
    # An anonymous mapping is not limited by the size of /dev/shm, which is small in containers.
    slots = [np.frombuffer(mmap.mmap(-1, SLOT_BYTES), np.uint8) for _ in range(prefetch_count + 1)]
    executor = ProcessPoolExecutor(
        worker_count, multiprocessing.get_context("fork"), _initialize_worker, (decode, slots)
    )
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        executor.submit(int)  # This forks. The workers take no lock that another thread holds.
    tasks = zip(itertools.cycle(range(len(slots))), batches)
    with closing(map_with_prefetch(executor, _decode_into_slot, tasks, prefetch_count)) as outputs:
        for slot_index, batch, shapes in outputs:
            if shapes is None:
                yield decode(batch)
            else:
                yield [view.copy() for view in _split_slot(slots[slot_index], shapes)]


def is_decoder_process() -> bool:
    """Return whether this is a forked worker. If `decode` raises there, the parent repeats it."""
    return _worker_state is not None


def _initialize_worker(decode: Callable[[Any], list[Pixels]], slots: list[Pixels]) -> None:
    global _worker_state
    _worker_state = decode, slots
    gc.freeze()  # Collecting an inherited CUDA tensor would abort the process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent is killed, since an orphan would keep its file locks."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _decode_into_slot[Batch](task: tuple[int, Batch]) -> tuple[int, Batch, list[Shape] | None]:
    """Return `task` and the arrays' shapes, or None if `decode` fails or they exceed the slot.

    The parent then decodes the batch itself, which raises any error with its type and traceback.
    """
    assert _worker_state is not None
    decode, slots = _worker_state
    slot_index, batch = task
    with suppress(Exception):
        arrays = decode(batch)
        shapes = [array.shape for array in arrays]
        for view, array in zip(_split_slot(slots[slot_index], shapes), arrays, strict=True):
            view[...] = array
        return slot_index, batch, shapes
    return slot_index, batch, None


def _split_slot(slot: Pixels, shapes: list[Shape]) -> list[Pixels]:
    ends = itertools.accumulate(map(math.prod, shapes))
    return [
        slot[end - math.prod(shape) : end].reshape(shape)
        for end, shape in zip(ends, shapes, strict=True)
    ]
