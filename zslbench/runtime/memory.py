"""Measuring peak memory, and tuning glibc's allocator for training loops."""

import ctypes
import math
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
import torch

POLL_SECONDS = 0.02
PROBE_BYTES = 1 << 24

# The parameters of `mallopt`, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4

_malloc_options_lock = threading.Lock()


@contextmanager
def track_peak_memory(device: torch.device, record: Callable[[float], None]) -> Iterator[None]:
    """Call `record` periodically with the bytes allocated on `device` since the block began.

    Memory-mapped files, such as the feature cache, do not count. The value is NaN if the system
    cannot measure it.
    """
    read_allocated_bytes = _make_allocation_reader(device)
    initial_bytes = read_allocated_bytes()
    stop_event = threading.Event()

    def poll_memory() -> None:
        while not stop_event.wait(POLL_SECONDS):
            record(read_allocated_bytes() - initial_bytes)

    thread = threading.Thread(target=poll_memory, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
    record(read_allocated_bytes() - initial_bytes)


def _make_allocation_reader(device: torch.device) -> Callable[[], float]:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        return lambda: torch.cuda.max_memory_allocated(device)
    if device.type == "mps":
        return torch.mps.current_allocated_memory
    # Some builds of torch have a private allocator, which the heap statistics do not cover.
    initial_bytes = _read_heap_bytes()
    probe = torch.empty(PROBE_BYTES, dtype=torch.uint8)
    if _read_heap_bytes() - initial_bytes > len(probe) / 2:
        return _read_heap_bytes
    return lambda: math.nan


def _read_heap_bytes() -> float:
    """Return the bytes in use on the C heap.

    Unlike the resident set size, this falls when memory is freed, so earlier runs do not count.
    """
    if not hasattr(psutil, "heap_info"):
        return math.nan
    heap_info = psutil.heap_info()
    return heap_info.heap_used + heap_info.mmap_used


@contextmanager
def disable_malloc_trim() -> Iterator[None]:
    """Make glibc reuse even the largest freed blocks, instead of mapping new pages.

    On a CPU, page faults can take as long as the rest of a training step. Calls may be nested.
    """
    if platform.libc_ver()[0] != "glibc" or not _malloc_options_lock.acquire(blocking=False):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # These are the values at which glibc's dynamic adjustment would have ended.
        libc.mallopt(_M_MMAP_MAX, 65_536)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)
        _malloc_options_lock.release()
