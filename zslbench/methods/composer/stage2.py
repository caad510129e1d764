"""Stage 2 of Algorithm 1: W_α is frozen, and the novel classes join the loss.

Each method supplies its own features of novel classes, through `build_stage2_losses`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Protocol

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from zslbench.features.sample_set import SampleSet
from zslbench.methods.base import Task
from zslbench.methods.composer.attention import DenseAttention
from zslbench.methods.composer.checkpoints import AttentionCheckpoints
from zslbench.methods.composer.dense import build_region_losses, create_optimizer
from zslbench.training.loop import MAX_CHECKPOINTS, MAX_STEPS, LossStream, run_training
from zslbench.training.samplers import iter_balanced_blocks

MAX_KEY_BYTES = 3 << 29
"""The limit on the size of all training samples' precomputed keys: 1.5 GiB."""

Stage2Steps = Annotated[int, Field(4000, ge=1, le=MAX_STEPS)]
Stage2Checkpoints = Annotated[int, Field(40, ge=1, le=MAX_CHECKPOINTS)]


class Stage2Method(Protocol):
    """What stage 2 needs from a method."""

    batch_size: int
    lr: float
    weight_decay: float
    attention: bool
    grounding: bool
    stage2_steps: int
    stage2_checkpoints: int

    def build_stage2_losses(self, task: Task, model: DenseAttention) -> Iterator[Tensor]:
        """Return the loss of each step. The attention weights of `model` are already frozen."""


def train_stage2(method: Stage2Method, task: Task, model: DenseAttention) -> AttentionCheckpoints:
    """Continue to train the final `model` of stage 1, in place."""
    model.v.requires_grad_(method.grounding)
    model.freeze_attention()
    checkpoint_steps = run_training(
        "Stage 2",
        method.build_stage2_losses(task, model),
        create_optimizer(model, method.lr, method.weight_decay, momentum=0),
        method.stage2_steps,
        method.stage2_checkpoints,
    )
    # Evaluating a checkpoint takes only a forward pass, which counts as half a use.
    use_keys = method.attention and _are_keys_faster(task, method.stage2_checkpoints / 2)
    models = ((step, model) for step in checkpoint_steps)
    return AttentionCheckpoints.from_models(task, models, use_keys=use_keys)


def compute_stage2_loss(
    task: Task,
    margin: float,
    real_scores: Tensor,
    labels: Tensor,
    synthetic_scores: Tensor,
    targets: Tensor,
) -> Tensor:
    """Compute the zero-shot loss (Eq. 15): the sum of two mean cross-entropies over all classes.

    Args:
        task: Has the class vectors.
        margin: The calibration margin.
        real_scores: Attribute scores of seen samples, of shape (batch, attributes).
        labels: Their class indices, of shape (batch,).
        synthetic_scores: Attribute scores of composed or generated features, of the same shape.
        targets: Their novel classes' indices, of shape (batch,).
    """
    offsets = task.get_margin_offsets(margin)
    attribute_scores = torch.cat([real_scores, synthetic_scores])
    class_scores = functional.linear(attribute_scores, task.class_vectors, offsets)  # Eq. 4
    return 2 * functional.cross_entropy(class_scores, torch.cat([labels, targets]))


def iter_stage2_blocks(task: Task, batch_size: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Sample the batches and the targets of a block of steps at a time, indefinitely.

    Yields:
        Indices of training samples and of novel classes, on the CPU, both of shape (steps, batch).
    """
    rng = task.make_rng("stage 2")
    novel_classes = task.novel.nonzero()[:, 0].cpu().numpy()
    for block in iter_balanced_blocks(task.labels, batch_size, rng):
        yield block, torch.from_numpy(rng.choice(novel_classes, block.shape))


def build_keyed_losses(
    method: Stage2Method,
    task: Task,
    model: DenseAttention,
    compute_loss: Callable[..., Tensor],
    samples: SampleSet,
    batches: Iterator[Sequence[Tensor]],
) -> LossStream:
    """Like `build_region_losses`, but the regions are followed by their keys, or by None."""
    keys = _precompute_keys(method, task, model, samples)

    def compute_keyed_loss(regions: Tensor, indices: Tensor, *rest: Tensor) -> Tensor:
        batch_keys = None if keys is None else keys.index_select(0, task.to_device(indices))
        return compute_loss(regions, batch_keys, *rest)

    keyed_batches = ((indices, indices, *rest) for indices, *rest in batches)
    return build_region_losses(compute_keyed_loss, samples, keyed_batches)


def _precompute_keys(
    method: Stage2Method, task: Task, model: DenseAttention, samples: SampleSet
) -> Tensor | None:
    """Return the keys of all `samples`, or None unless they save time and fit `MAX_KEY_BYTES`."""
    dtype = samples.compute.dtype
    shape = torch.Size((len(samples), samples.region_count, model.v.shape[1]))
    if not method.attention or shape.numel() * dtype.itemsize > MAX_KEY_BYTES:
        return None
    if not _are_keys_faster(task, method.stage2_steps * method.batch_size / len(samples)):
        return None
    return samples.map_into(torch.empty(shape, dtype=dtype, device=task.device), model.compute_keys)


def _are_keys_faster(task: Task, use_count: float) -> bool:
    """Return whether a key costs less than it saves in `use_count` forward and backward passes."""
    attribute_count, dimension_count = task.attribute_vectors.shape
    channel_count = task.regions.channel_count
    saved_multiplications = 2 * use_count * attribute_count * (channel_count - dimension_count)
    return saved_multiplications > channel_count * dimension_count
