"""A fake CUDA device that computes on the CPU and enforces CUDA's restrictions.

Host and device tensors cannot be mixed, every host synchronization is recorded, and a graph
replays its captured operations without running Python code. It does not model CUDA's kernels,
streams or speed.
"""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _device
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

CPU = torch.device("cpu")
CUDA = torch.device("cuda:0")
MPS = torch.device("mps")

SYNCHRONIZING_FUNCTIONS = {
    *("item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "nonzero"),
    *("unique", "bincount", "masked_select", "linalg_solve", "linalg_eigh", "linalg_cholesky"),
}
HOST_DATA_CONSTRUCTORS = {"tensor", "new_tensor", "as_tensor"}
INDEXING_FUNCTIONS = {"__getitem__", "__setitem__"}
CROSS_DEVICE_FUNCTIONS = {
    "copy_",
    "expand_as",
    "view_as",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "_parse_to",
}


def find_tensors(*nested_values):
    return [value for value in tree_leaves(nested_values) if isinstance(value, Tensor)]


def is_on_gpu(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def mark_device(result, on_gpu):
    """Tag the storage of every tensor in `result`, so that its views have the same device."""
    with torch._C.DisableTorchFunction():
        for tensor in find_tensors(result):
            tensor.untyped_storage().is_on_gpu = on_gpu
    return result


class FakeCudaMode(TorchFunctionMode):
    """While it is entered, the current thread has the device `cuda:0`.

    Attributes:
        waits: The name of each function that synchronized with the host.
        graphs: The `FakeGraph`s that were captured.
    """

    def __init__(self, device=CUDA):
        super().__init__()
        self.device = device
        self.host_syncs = []
        self.graphs = []
        self._is_capturing = False

    @contextmanager
    def capture_graph(self, graph, *_):
        """Replace `torch.cuda.graph`."""
        self.graphs.append(graph)
        self._is_capturing = True
        with graph:
            yield
        self._is_capturing = False

    def __torch_function__(self, function, types, arguments=(), options=None):
        name = function.__name__
        options = dict(options or {})
        tensors = find_tensors(arguments, options)
        gpu_tensor_count = sum(map(is_on_gpu, tensors))

        if name == "__get__" and gpu_tensor_count:
            if function.__self__.__name__ == "device":
                return self.device
            if function.__self__.__name__ == "is_cuda":
                return self.device == CUDA
        if name == "to":
            return self._move_tensor(*arguments, **options)
        if name == "cpu":
            return self._move_tensor(*arguments, CPU, **options)
        if name == "copy_" and gpu_tensor_count == 1:
            self._record_transfer(name, is_on_gpu(tensors[0]), options.get("non_blocking"))
        if name in CROSS_DEVICE_FUNCTIONS:
            return function(*arguments, **options)

        device = options.get("device")
        if device is None and function in _device._device_constructors():
            device = _device.CURRENT_DEVICE
        if device is None:
            is_result_on_gpu = gpu_tensor_count > 0
        else:
            is_result_on_gpu = torch.device(device).type == self.device.type
            if is_result_on_gpu:
                options["device"] = CPU
        if is_result_on_gpu and name in HOST_DATA_CONSTRUCTORS:
            self._record_sync(name)
        if gpu_tensor_count:
            self._validate_gpu_call(name, arguments, tensors)
        result = function(*arguments, **options)
        return self._mark_result(result, on_gpu=True) if is_result_on_gpu else result

    def _validate_gpu_call(self, name, arguments, tensors):
        assert name not in ("numpy", "__array__"), "NumPy cannot read a tensor on the device"
        # CUDA accepts zero-dimensional CPU tensors as scalars.
        has_cpu_tensor = any(tensor.ndim and not is_on_gpu(tensor) for tensor in tensors)
        if name in INDEXING_FUNCTIONS:
            assert is_on_gpu(tensors[0]), "a tensor on the CPU is indexed from the device"
            indices = find_tensors(arguments[1])
            has_mask_or_scalar = any(
                index.dtype == torch.bool or not index.ndim for index in indices
            )
            if has_cpu_tensor or has_mask_or_scalar:
                self._record_sync(name)
            return
        is_in_place = name.endswith("_") and not name.endswith("__")
        writes_to_cpu = is_in_place and not is_on_gpu(tensors[0])
        assert not has_cpu_tensor and not writes_to_cpu, f"{name} mixes the CPU and the device"
        if name in SYNCHRONIZING_FUNCTIONS:
            self._record_sync(name)

    def _move_tensor(self, tensor, *arguments, copy=False, **options):
        device, dtype, non_blocking, memory_format = torch._C._nn._parse_to(*arguments, **options)
        if device is not None and device.type == "meta":
            return tensor.to(*arguments, **options)
        template_tensors = find_tensors(arguments)
        if template_tensors:
            to_gpu = is_on_gpu(template_tensors[0])
        elif device is None:
            to_gpu = is_on_gpu(tensor)
        else:
            to_gpu = device.type == self.device.type
        is_transfer = to_gpu != is_on_gpu(tensor)
        if is_transfer:
            self._record_transfer("to", to_gpu, non_blocking)
        memory_format = memory_format or torch.preserve_format
        result = tensor.to(dtype=dtype, copy=copy or is_transfer, memory_format=memory_format)
        return self._mark_result(result, to_gpu)

    def _mark_result(self, result, on_gpu):
        if on_gpu and self.device == MPS:
            assert all(tensor.dtype != torch.float64 for tensor in find_tensors(result))
        return mark_device(result, on_gpu)

    def _record_transfer(self, name, to_gpu, non_blocking):
        if self._is_capturing or not (to_gpu and non_blocking):
            self._record_sync(name)

    def _record_sync(self, name):
        assert not self._is_capturing, f"{name} synchronizes with the device during graph capture"
        self.host_syncs.append(name)


class FakeGraph(TorchDispatchMode):
    """Replaces `torch.cuda.CUDAGraph`."""

    def __init__(self):
        super().__init__()
        self.replay_count = 0
        self._calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options = options or {}
        inputs = tree_map_only(Tensor, Tensor.detach, (arguments, options))
        result = operation(*arguments, **options)
        is_view = operation.is_view or torch.Tag.inplace_view in operation.tags
        if operation.namespace == "aten" and not is_view:
            static_outputs = [tensor.detach() for tensor in find_tensors(result)]
            self._calls.append((operation, inputs, static_outputs))
        return result

    def replay(self):
        self.replay_count += 1
        if self.replay_count == 1:  # Unlike on CUDA, the capture has already run the operations.
            return
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for operation, (arguments, options), static_outputs in self._calls:
                outputs = find_tensors(operation(*arguments, **options))
                for static_output, output in zip(static_outputs, outputs, strict=True):
                    if static_output.data_ptr() != output.data_ptr():
                        static_output.copy_(output)


class FakeGenerator(torch.Generator):
    """A CPU generator that reports the device it was created for."""

    def __new__(cls, device=CPU):
        return super().__new__(cls)

    def __init__(self, device=CPU):
        self._device = torch.device(device)

    @property
    def device(self):
        return self._device


def install_fake_cuda(monkeypatch, device=CUDA):
    """Patch torch for the rest of the test, and return the `FakeCudaMode` to enter."""
    mode = FakeCudaMode(device)
    initialize_autocast = torch.autocast.__init__

    def initialize_cpu_autocast(autocast, device_type, *arguments, **options):
        initialize_autocast(autocast, "cpu", *arguments, **options)

    def map_in_current_thread(function, items, *arguments, **options):
        return (function(item) for item in items)

    monkeypatch.setattr(torch, "cuda", _create_cuda_module(mode))
    monkeypatch.setattr(torch, "get_device_module", torch.get_device_module.__wrapped__)
    monkeypatch.setattr(torch, "Generator", FakeGenerator)
    monkeypatch.setattr(torch.autocast, "__init__", initialize_cpu_autocast)
    # The mode applies only to the thread that enters it.
    monkeypatch.setattr("zslbench.features.extraction.map_in_threads", map_in_current_thread)
    # Gradient clipping groups tensors by device in C++, which sees the real device.
    monkeypatch.setattr(
        "torch.nn.utils.clip_grad._group_tensors_by_device_and_dtype",
        lambda tensor_lists: {(tensor_lists[0][0].device, None): (tensor_lists, None)},
    )
    return mode


def install_fake_mps(monkeypatch):
    """Like `install_fake_cuda`, for a device `mps` that refuses float64."""
    mode = install_fake_cuda(monkeypatch, MPS)
    for name in ("get_rng_state", "set_rng_state"):
        monkeypatch.setattr(torch.mps, name, getattr(torch.cuda, name))
    monkeypatch.setattr(torch.mps, "current_allocated_memory", _make_stub(0))
    monkeypatch.setattr(torch.backends.mps, "is_available", _make_stub(True))
    return mode


def _create_cuda_module(mode):
    stream = torch.cpu.Stream()
    return_values = {
        "device_count": 1,
        "get_device_name": "No GPU",
        "get_device_capability": (9, 0),
        "mem_get_info": (1 << 36, 1 << 36),
        "max_memory_allocated": 0,
        "reset_peak_memory_stats": None,
        "synchronize": None,
        "graph_pool_handle": None,
        "empty_cache": None,
        "Stream": stream,
        "current_stream": stream,
        "default_stream": stream,
        "stream": nullcontext(),
        "device": nullcontext(),
    }
    cuda = SimpleNamespace(**vars(torch.cuda))
    for name, value in return_values.items():
        setattr(cuda, name, _make_stub(value))
    cuda.CUDAGraph = FakeGraph
    cuda.graph = mode.capture_graph
    cuda.get_rng_state = lambda device: torch.get_rng_state()
    cuda.set_rng_state = lambda state, device: torch.set_rng_state(state)
    return cuda


def _make_stub(return_value):
    return lambda *arguments, **options: return_value
