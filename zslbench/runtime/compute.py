"""The device to compute on, and the precision of large matrix multiplications."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from zslbench.errors import UnknownNameError, ZslbenchError
from zslbench.runtime.cuda_kernels import format_missing_kernels, has_kernels
from zslbench.runtime.log import logger

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


@dataclass(frozen=True)
class Compute:
    """A device, and a key of `PRECISIONS`."""

    device: torch.device
    precision: str

    @classmethod
    def select(cls, device: str | None = None, precision: str | None = None) -> "Compute":
        """Validate `device` and `precision`, and fill in their defaults.

        The default device is the first GPU that torch has kernels for, or else the CPU. The default
        precision is bfloat16 if the device supports it natively.
        """
        torch_device = _parse_device(device) if device else _select_default_device()
        if not precision:
            precision = "bfloat16" if _has_native_bfloat16(torch_device) else "float32"
        if precision not in PRECISIONS:
            raise UnknownNameError("precision", precision, PRECISIONS)
        return cls(torch_device, precision)

    @classmethod
    def select_for_devices(cls, devices: Sequence[str], precision: str | None) -> "Compute":
        """Select the first of `devices`, by default with a precision that all of them support."""
        if not devices:
            return cls.select(None, precision)
        first, *others = [cls.select(device, precision) for device in devices]
        if all(other.precision == first.precision for other in others):
            return first
        return cls(first.device, "float32")

    @property
    def dtype(self) -> torch.dtype:
        return PRECISIONS[self.precision]

    @property
    def stored_dtype(self) -> torch.dtype:
        """The dtype of cached features: the more precise float16, unless it needs converting."""
        return torch.bfloat16 if self.dtype == torch.bfloat16 else torch.float16

    def describe_device(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        if self.device.type == "mps":
            return "Apple GPU"
        return f"{platform.machine()} CPU, {torch.get_num_threads()} threads"


def _select_default_device() -> torch.device:
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [torch.device("cuda", index) for index in range(gpu_count)]
    device = next(filter(has_kernels, gpus), torch.device("cpu"))
    if gpus and device.type == "cpu":
        logger.warning(f"{format_missing_kernels(gpus[0])} The CPU is used instead.")
    return device


def _parse_device(name: str) -> torch.device:
    available_names = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        available_names.append("mps")
    full_name = "cuda:0" if name == "cuda" else name
    if full_name not in available_names:
        raise ZslbenchError(
            f"This machine has no device '{name}'. It has: {', '.join(available_names)}."
        )
    device = torch.device(full_name)
    if device.type == "cuda" and not has_kernels(device):
        raise ZslbenchError(format_missing_kernels(device))
    return device


def _has_native_bfloat16(device: torch.device) -> bool:
    """Check for hardware support. torch's emulation is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "mps":
        return False
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
