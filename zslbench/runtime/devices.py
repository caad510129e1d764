"""Operations whose right form depends on the kind of device."""

import os
from contextlib import AbstractContextManager

import torch
from torch import Tensor


def move_to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy `tensor` to `device`, without host synchronization on CUDA.

    Only CUDA has read pageable memory by the time that an asynchronous copy returns.
    """
    return tensor.to(device, non_blocking=device.type == "cuda")


def uses_experimental_cuda(device: torch.device) -> bool:
    """Return whether to take the CUDA paths that are tested on a simulated device only."""
    return device.type == "cuda" and os.environ.get("ZSLBENCH_EXPERIMENTAL_CUDA") == "1"


def get_widest_dtype(device: torch.device) -> torch.dtype:
    """Return float64, or float32 on MPS, which has no float64."""
    return torch.float32 if device.type == "mps" else torch.float64


def to_widest_dtype(tensor: Tensor) -> Tensor:
    return tensor.to(get_widest_dtype(tensor.device))


def fork_global_rng(device: torch.device) -> AbstractContextManager[object]:
    """Return a context that restores torch's global generators of the CPU and of `device`."""
    devices = [] if device.type == "cpu" else [device]
    return torch.random.fork_rng(devices, device_type=device.type)
