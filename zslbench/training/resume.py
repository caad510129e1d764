"""A training loop that saves its state periodically, and resumes after an interruption."""

import json
import math
import random
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zslbench.runtime.log import logger
from zslbench.storage.arrays import Arrays, filter_by_prefix
from zslbench.storage.resume_store import ResumeStore
from zslbench.storage.tensors import to_arrays, to_tensors
from zslbench.training.loop import LossStream, get_optimized_parameters, run_training

SAVE_SECONDS = 120

# The names under which a resume checkpoint stores its tensors.
_COMPLETED_STEPS_KEY = "done"
_RNG_STATE_KEY = "random"
_CPU_RNG_STATE_KEY = "random/cpu"
_OTHER_RNG_STATES_KEY = "random/python and numpy"
_NON_TENSOR_STATE_KEY = "non-tensor state"
_CHECKPOINT_STEPS_KEY = "steps"
_MODEL_PREFIX = "model/"
_CHECKPOINT_PREFIX = "kept {step}/"
_OPTIMIZER_PREFIX = "optimiser {index}/"

StateDict = dict[str, Tensor]


def train_with_resume(
    description: str,
    resume_store: ResumeStore,
    cache_key: object,
    model: nn.Module | None,
    build_loss_stream: Callable[[int], LossStream],
    optimizer: torch.optim.Optimizer,
    steps: int,
    checkpoints: int,
    record_checkpoint: Callable[[int], StateDict] | None = None,
    **options: Any,
) -> dict[int, StateDict]:
    """Train as `run_training` does, and save a resume checkpoint every `SAVE_SECONDS`.

    Call it from the `compute` function of `ArtifactCache.get`, which deletes that checkpoint.

    Args:
        resume_store: The store of that cache.
        cache_key: A JSON value that identifies the training.
        model: The module that `optimizer` updates. Optimizers that are attributes of its modules
            are saved too. With None, nothing is saved.
        build_loss_stream: Returns the losses that follow a number of completed steps. Its
            `batches` must be a generator, which is closed at the end.
        record_checkpoint: Called with the step of each checkpoint, and returns the tensors to
            keep. By default they are a copy of the model's `state_dict` on the CPU.

    Returns:
        The tensors of each checkpoint, by step. Those from before an interruption are on the CPU.
    """
    saved_arrays, save_arrays = resume_store.open_checkpoint(cache_key)
    state = _TrainingState(nn.Module() if model is None else model, optimizer)
    if saved_arrays:
        state.load_arrays(saved_arrays)
        logger.info(f"{description} resumes after step {state.completed_steps:,}")
    last_save_time = time.monotonic()

    def save_if_due(completed_steps: int) -> None:
        nonlocal last_save_time
        state.completed_steps = completed_steps
        if model is not None and time.monotonic() - last_save_time >= SAVE_SECONDS:
            try:
                save_arrays(state.export_arrays())
                last_save_time = time.monotonic()
            except TypeError:  # A plugin's optimizer may hold any object.
                logger.warning(
                    f"{description} cannot resume after an interruption: its state has a value "
                    "that is neither a dense tensor nor JSON."
                )
                last_save_time = math.inf

    losses: Any = build_loss_stream(state.completed_steps)
    with closing(losses.batches), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for step in run_training(
            description,
            losses,
            optimizer,
            steps,
            checkpoints,
            completed_steps=state.completed_steps,
            after_step=save_if_due,
            **options,
        ):
            tensors = record_checkpoint(step) if record_checkpoint else state.copy_model_state()
            state.checkpoints[step] = tensors
    return state.checkpoints


@dataclass
class _TrainingState:
    """Everything that a resumed training needs to give the results of an uninterrupted one."""

    model: nn.Module
    optimizer: torch.optim.Optimizer
    completed_steps: int = 0
    checkpoints: dict[int, StateDict] = field(default_factory=dict)

    def copy_model_state(self) -> StateDict:
        return {
            name: tensor.to("cpu", copy=True) for name, tensor in self.model.state_dict().items()
        }

    def export_arrays(self) -> Arrays:
        groups: dict[str, Mapping[str, Tensor]] = {_MODEL_PREFIX: self.model.state_dict()}
        for step, state_dict in self.checkpoints.items():
            groups[_CHECKPOINT_PREFIX.format(step=step)] = state_dict
        for index, (optimizer, parameter) in enumerate(self._list_optimized_parameters()):
            group = _encode_optimizer_state(optimizer.state[parameter])
            groups[_OPTIMIZER_PREFIX.format(index=index)] = group
        tensors = {
            prefix + name: tensor
            for prefix, group in groups.items()
            for name, tensor in group.items()
        }
        tensors[_COMPLETED_STEPS_KEY] = torch.tensor(self.completed_steps)
        tensors[_RNG_STATE_KEY] = self._get_device_rng_state()
        tensors[_CPU_RNG_STATE_KEY] = torch.get_rng_state()
        rng_states = [random.getstate(), np.random.get_state(legacy=False)]
        tensors[_OTHER_RNG_STATES_KEY] = _encode_json(rng_states)
        tensors[_CHECKPOINT_STEPS_KEY] = torch.tensor(list(self.checkpoints), dtype=torch.int64)
        return to_arrays(tensors)

    def load_arrays(self, arrays: Arrays) -> None:
        tensors = to_tensors(arrays)
        self.completed_steps = int(tensors[_COMPLETED_STEPS_KEY])
        self.checkpoints = {
            step: filter_by_prefix(tensors, _CHECKPOINT_PREFIX.format(step=step))
            for step in arrays[_CHECKPOINT_STEPS_KEY].tolist()
        }
        self.model.load_state_dict(filter_by_prefix(tensors, _MODEL_PREFIX))
        self._set_device_rng_state(tensors[_RNG_STATE_KEY])
        if _CPU_RNG_STATE_KEY in tensors:  # The checkpoints of 0.7.0 have only the device's.
            torch.set_rng_state(tensors[_CPU_RNG_STATE_KEY])
            (version, words, gaussian), numpy_state = _decode_json(tensors[_OTHER_RNG_STATES_KEY])
            random.setstate((version, tuple(words), gaussian))
            np.random.set_state(numpy_state)
        for index, (optimizer, parameter) in enumerate(self._list_optimized_parameters()):
            saved_state = filter_by_prefix(tensors, _OPTIMIZER_PREFIX.format(index=index))
            optimizer.state[parameter] = _decode_optimizer_state(saved_state, parameter)

    def _list_optimized_parameters(self) -> list[tuple[torch.optim.Optimizer, Tensor]]:
        """Pair each parameter with its optimizer: `optimizer` first, then those within `model`."""
        inner_optimizers = [
            value
            for module in self.model.modules()
            for value in vars(module).values()
            if isinstance(value, torch.optim.Optimizer)
        ]
        return [
            (optimizer, parameter)
            for optimizer in dict.fromkeys([self.optimizer, *inner_optimizers])
            for parameter in get_optimized_parameters(optimizer)
        ]

    @property
    def _device(self) -> torch.device:
        return get_optimized_parameters(self.optimizer)[0].device

    def _get_device_rng_state(self) -> Tensor:
        if self._device.type == "cpu":
            return torch.get_rng_state()
        return torch.get_device_module(self._device).get_rng_state(self._device)

    def _set_device_rng_state(self, state: Tensor) -> None:
        if self._device.type == "cpu":
            torch.set_rng_state(state)
        else:
            torch.get_device_module(self._device).set_rng_state(state, self._device)


def _encode_optimizer_state(state: Mapping[str, object]) -> StateDict:
    tensors = {name: value for name, value in state.items() if isinstance(value, Tensor)}
    if other_values := {name: value for name, value in state.items() if name not in tensors}:
        tensors[_NON_TENSOR_STATE_KEY] = _encode_json(other_values)
    return tensors


def _decode_optimizer_state(tensors: StateDict, parameter: Tensor) -> dict[str, object]:
    state: dict[str, object] = {}
    for name, saved in tensors.items():
        if name == _NON_TENSOR_STATE_KEY:
            state |= _decode_json(saved)
        elif saved.shape == parameter.shape and name != "step":
            # A fused optimizer needs its state to have the strides of the parameter.
            state[name] = torch.empty_like(parameter).copy_(saved)
        else:  # A scalar is stored with shape (1,).
            state[name] = (saved[0] if saved.shape == (1,) else saved).to(parameter.device)
    return state


def _encode_json(value: object) -> Tensor:
    text = json.dumps(value, default=np.ndarray.tolist)
    return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)


def _decode_json(tensor: Tensor) -> Any:
    return json.loads(tensor.numpy().tobytes())
