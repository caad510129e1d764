"""What every training of a `DenseAttention` needs: weights, an optimizer, batches and scores."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from zslbench.features.sample_set import SampleSet
from zslbench.methods.base import Task
from zslbench.methods.composer.attention import DenseAttention
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import LossStream
from zslbench.training.optimizers import RMSprop
from zslbench.training.samplers import iter_balanced_blocks

# Hyperparameters that several classes declare, each with its default and its bounds.
BatchSize = Annotated[int, Field(50, ge=1, le=4_096)]
LearningRate = Annotated[float, Field(1e-4, gt=0)]
WeightDecay = Annotated[float, Field(1e-4, ge=0)]
Momentum = Annotated[float, Field(0.9, ge=0, lt=1)]
UnitV = Annotated[bool, Field(False)]
"""Whether to L2-normalize the attribute vectors in every forward pass, not only at the start."""
Margin = Annotated[float, Field(1.0)]
"""It is added to the scores of novel classes, and subtracted from those of seen classes."""


def create_initial_weights(task: Task) -> dict[str, Tensor]:
    """Return the weights by the parameter names of `DenseAttention`. Attention starts uniform."""
    shape = (task.attribute_vectors.shape[1], task.regions.channel_count)
    w_e = torch.from_numpy(task.make_rng("weights").standard_normal(shape, dtype=np.float32))
    return {
        "v": functional.normalize(task.attribute_vectors, dim=1),
        "w_e": w_e.to(task.device),
        "w_alpha": torch.zeros(shape, device=task.device),
    }


def create_optimizer(
    model: DenseAttention, lr: float, weight_decay: float, momentum: float
) -> torch.optim.Optimizer:
    """Create an RMSprop optimizer for the parameters that are not frozen."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return RMSprop(parameters, lr, weight_decay, momentum)


def iter_seen_batches(task: Task, batch_size: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield sample indices and labels indefinitely. A batch has one sample of a class at most."""
    for block in iter_balanced_blocks(task.labels, batch_size, task.make_rng("stage 1")):
        yield from zip(block, task.to_device(task.labels[block]), strict=True)


def build_region_losses(
    compute_loss: Callable[..., Tensor], samples: SampleSet, batches: Iterator[Sequence[Tensor]]
) -> LossStream:
    """Return the losses of `batches`, with each one's first item replaced by those samples.

    Samples on a GPU are gathered within the step's CUDA graph, which saves a copy of them and most
    of the host's work.

    Args:
        compute_loss: Takes regions, and then the other items of a batch.
        samples: The set that is indexed.
        batches: Each starts with indices on the CPU.
    """
    if read_batch := samples.make_device_reader():
        return LossStream(lambda indices, *rest: compute_loss(read_batch(indices), *rest), batches)
    loaded_batches = ((samples.get_batch(indices), *rest) for indices, *rest in batches)
    return LossStream(compute_loss, loaded_batches)


def compute_class_scores(
    task: Task, model: DenseAttention, regions: Tensor, keys: Tensor | None = None
) -> Tensor:
    """Compute the class scores (Eq. 4), without a margin.

    Args:
        task: Has the class vectors.
        model: Computes the attribute scores.
        regions: Features of shape (batch, regions, channels).
        keys: Any precomputed keys, of shape (batch, regions, dimensions).

    Returns:
        Scores of shape (batch, classes).
    """
    return model(regions, keys).real @ task.class_vectors.T


def estimate_attention_cost(
    size: ProblemShape, batch_size: int, step_count: int, checkpoint_count: int
) -> TrainingCost:
    """Count `step_count` training steps, and the testing of `checkpoint_count` models."""
    batch_size = min(batch_size, size.class_count)
    weight_count = size.attribute_count * size.channel_count
    per_sample = size.region_count * weight_count
    return (
        TrainingCost.for_layers(step_count, batch_size * size.region_count, weight_count)
        + TrainingCost.for_class_scores(
            step_count * batch_size, size.class_count, size.attribute_count
        )
        + TrainingCost.for_testing(size, checkpoint_count, size.attribute_count, per_sample)
    )
