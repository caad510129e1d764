"""Stage 1 of Algorithm 1: train the dense attention on the seen classes (Eq. 5)."""

from copy import deepcopy
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field
from torch import Tensor

from zslbench.methods.base import Checkpoints, Method, Task
from zslbench.methods.composer.attention import DenseAttention
from zslbench.methods.composer.checkpoints import AttentionCheckpoints
from zslbench.methods.composer.dense import (
    BatchSize,
    LearningRate,
    Momentum,
    UnitV,
    WeightDecay,
    build_region_losses,
    compute_class_scores,
    create_initial_weights,
    create_optimizer,
    estimate_attention_cost,
    iter_seen_batches,
)
from zslbench.storage.arrays import Arrays
from zslbench.storage.tensors import to_arrays, to_tensors
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import MAX_CHECKPOINTS, MAX_STEPS, LossStream, run_training


class StagedMethod(Method):
    """The base class of the methods that start with stage 1.

    Its fields and its version determine that stage, so methods that agree on them train it once.
    """

    makes_models: ClassVar[bool] = True
    shares_a_gpu: ClassVar[bool] = True

    batch_size: BatchSize
    lr: LearningRate
    weight_decay: WeightDecay
    momentum: Momentum
    unit_v: UnitV
    stage1_steps: int = Field(2000, ge=1, le=MAX_STEPS)
    stage1_checkpoints: int = Field(10, ge=1, le=MAX_CHECKPOINTS)
    attention: bool = True
    """Whether to learn the attention. Otherwise it is uniform."""
    grounding: bool = True
    """Whether to train the attribute vectors."""

    @property
    def needs_regions(self) -> bool:
        return self.attention

    @property
    def stage1_cache_key(self) -> list[object]:
        hyperparameters = self.model_dump(include=set(StagedMethod.model_fields))
        return [StagedMethod.get_full_version(), hyperparameters]

    @property
    def shared_stage_key(self) -> object:
        return self.stage1_cache_key

    def estimate_shared_cost(self, size: ProblemShape) -> TrainingCost:
        return estimate_attention_cost(size, self.batch_size, self.stage1_steps, checkpoint_count=0)


def compute_stage1_loss(
    task: Task, model: DenseAttention, regions: Tensor, labels: Tensor
) -> Tensor:
    """Compute the cross-entropy over the seen classes (Eq. 5).

    Args:
        task: Has the class vectors.
        model: The model to train.
        regions: Features of shape (batch, regions, channels).
        labels: Class indices of shape (batch,).
    """
    return task.compute_seen_loss(compute_class_scores(task, model, regions), labels)


def build_stage1_losses(method: StagedMethod, task: Task, model: DenseAttention) -> LossStream:
    batches = iter_seen_batches(task, method.batch_size)
    return build_region_losses(partial(compute_stage1_loss, task, model), task.regions, batches)


def train_stage1(method: StagedMethod, task: Task) -> Arrays:
    """Train a new model, and return "steps" and each parameter, stacked over the checkpoints."""
    weights = create_initial_weights(task)
    if not method.attention:
        del weights["w_alpha"]
    model = DenseAttention(**weights, unit_v=method.unit_v)
    model.v.requires_grad_(method.grounding)
    checkpoint_steps = run_training(
        "Stage 1",
        build_stage1_losses(method, task, model),
        create_optimizer(model, method.lr, method.weight_decay, method.momentum),
        method.stage1_steps,
        method.stage1_checkpoints,
    )
    states = {step: deepcopy(to_arrays(model.state_dict())) for step in checkpoint_steps}
    stacked = {name: np.stack([state[name] for state in states.values()]) for name in weights}
    return {"steps": np.array(list(states)), **stacked}


def load_or_train_stage1(method: StagedMethod, task: Task) -> dict[int, DenseAttention]:
    """Return the model at each checkpoint of stage 1, by step, from the cache if possible."""
    arrays = task.shelf.get("stage1", method.stage1_cache_key, lambda: train_stage1(method, task))
    steps = arrays.pop("steps").tolist()
    stacked = to_tensors(arrays, task.device)
    models = {}
    for index, step in enumerate(steps):
        weights = {name: tensor[index] for name, tensor in stacked.items()}
        models[step] = DenseAttention(**weights, unit_v=method.unit_v)
    return models


class NoComp(StagedMethod):
    """The ablation "No Comp": stage 1 alone."""

    def fit(self, task: Task) -> Checkpoints:
        return AttentionCheckpoints.from_models(task, load_or_train_stage1(self, task).items())

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        return estimate_attention_cost(
            size, self.batch_size, self.stage1_steps, self.stage1_checkpoints
        )
