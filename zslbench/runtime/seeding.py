"""Seeding the global random generators of torch, NumPy and Python."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from zslbench.runtime.devices import fork_global_rng
from zslbench.runtime.progress import is_worker_thread


@contextmanager
def seed_global_generators(seed: int, device: torch.device, stream: str) -> Iterator[None]:
    """Seed the generators from `seed` and `stream`, and restore their states afterwards.

    This does nothing in a worker thread: other threads share the generators, and a thread-safe
    method never uses them.
    """
    if is_worker_thread():
        yield
        return
    entropy = int(np.random.default_rng([seed, *f"global {stream}".encode()]).integers(1 << 32))
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    with fork_global_rng(device):
        try:
            random.seed(entropy)
            np.random.seed(entropy)
            torch.manual_seed(entropy)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
