"""Training steps as CUDA graphs: launching their small kernels takes longer than running them."""

import os
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from zslbench.runtime.devices import move_to_device

WARMUP_CALLS = 2
"""The eager calls before a capture, in which optimizers and libraries initialize their state."""

_cuda_graphs_allowed = ContextVar("cuda_graphs_allowed", default=True)
_capture_lock = threading.RLock()
"""While one thread captures a graph, torch allows no other to capture, replay or destroy one."""


def is_built_in(method: object) -> bool:
    return type(method).__module__.startswith("zslbench.")


@contextmanager
def cuda_graph_scope(method: object) -> Iterator[None]:
    """Disable CUDA graphs by default if `method` is a plugin.

    A plugin may not meet the requirements of `wrap_in_cuda_graph`. `ZSLBENCH_CUDA_GRAPHS=1`
    enables graphs for it too.
    """
    token = _cuda_graphs_allowed.set(is_built_in(method))
    try:
        yield
    finally:
        _cuda_graphs_allowed.reset(token)


def is_cuda_graph_enabled(device: torch.device) -> bool:
    if device.type != "cuda":
        return False
    override = os.environ.get("ZSLBENCH_CUDA_GRAPHS")
    return override == "1" if override else _cuda_graphs_allowed.get()


def set_capturable(optimizer: torch.optim.Optimizer) -> None:
    """Prepare `optimizer` for capture if CUDA graphs are enabled. Call it before the first step."""
    for group in optimizer.param_groups:
        if "capturable" in group:
            group["capturable"] = is_cuda_graph_enabled(group["params"][0].device)


def wrap_in_cuda_graph(step: Callable[..., Any], device: torch.device) -> Callable[..., Any]:
    """Wrap `step` so that it replays a CUDA graph, if graphs are enabled on `device`.

    Args:
        step: A function with no host synchronization, whose Python code depends only on its
            arguments.
        device: The device that tensor arguments are copied to. They may come from the CPU.

    Returns:
        A function with the signature of `step`. Its result is valid only until the next call.
    """
    if is_cuda_graph_enabled(device):
        return CudaGraphStep(step, device)
    return lambda *arguments: step(
        *_move_tensors(arguments, partial(move_to_device, device=device))
    )


def _move_tensors(arguments: Sequence[Any], move: Callable[[Tensor], Tensor]) -> list[Any]:
    return [move(argument) if isinstance(argument, Tensor) else argument for argument in arguments]


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    static_inputs: list[Any]
    static_output: Any


class CudaGraphStep:
    """A function that captures one graph per combination of tensor shapes and other arguments."""

    def __init__(self, step: Callable[..., Any], device: torch.device) -> None:
        self._step = step
        self._device = device
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._call_counts: Counter[Hashable] = Counter()
        self._captures: dict[Hashable, _Capture] = {}
        self._caller_stream = torch.cuda.current_stream(device)
        # The default stream cannot capture. Threads must not share a stream, as it has a workspace.
        if self._caller_stream == torch.cuda.default_stream(device):
            self._capture_stream = torch.cuda.Stream(device)
        else:
            self._capture_stream = self._caller_stream

    def __del__(self) -> None:
        with _capture_lock:
            self._captures.clear()

    def __call__(self, *arguments: Any) -> Any:
        key = tuple(value.shape if isinstance(value, Tensor) else value for value in arguments)
        with _capture_lock:
            if key not in self._captures:
                inputs = _move_tensors(arguments, self._copy_to_device)
                self._call_counts[key] += 1
                if self._call_counts[key] <= WARMUP_CALLS:
                    return self._run_warmup(inputs)
                self._captures[key] = self._capture_graph(inputs)
            return self._replay_graph(self._captures[key], arguments)

    def _copy_to_device(self, tensor: Tensor) -> Tensor:
        return tensor.to(self._device, copy=True, non_blocking=True)

    def _run_warmup(self, inputs: list[Any]) -> Any:
        self._capture_stream.wait_stream(self._caller_stream)
        with torch.cuda.stream(self._capture_stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable")
            output = self._step(*inputs)
        self._caller_stream.wait_stream(self._capture_stream)
        return output

    def _capture_graph(self, inputs: list[Any]) -> _Capture:
        graph = torch.cuda.CUDAGraph()
        capturing = torch.cuda.graph(graph, self._memory_pool, self._capture_stream, "thread_local")
        with torch.cuda.device(self._device), capturing:
            output = self._step(*inputs)
        return _Capture(graph, inputs, output)

    @staticmethod
    def _replay_graph(capture: _Capture, arguments: Sequence[Any]) -> Any:
        for static_input, argument in zip(capture.static_inputs, arguments, strict=True):
            if isinstance(argument, Tensor):
                static_input.copy_(argument, non_blocking=True)
        capture.graph.replay()
        return capture.static_output
