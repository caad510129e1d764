"""The attention branch of Composer+: Composer's dense attention, conditioned and regularized.

It learns V W_e and V W_α directly, so it needs no attribute vectors. It trains on a random subset
of each sample's whitened regions.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from zslbench.methods.base import Task
from zslbench.methods.composer.attention import Queries, compute_attribute_scores
from zslbench.methods.composer.plus.whitening import RegionSampler
from zslbench.training.loop import LossStream, train_to_completion
from zslbench.training.schedules import make_linear_schedule

TYPICAL_ATTRIBUTE_COUNT = 300


def train_attention(
    task: Task,
    sampler: RegionSampler,
    component_count: int,
    *,
    step_count: int,
    lr: float,
    weight_decay: float,
    decay_lr: bool,
) -> Tensor:
    """Train the branch on the seen classes (Eq. 5) with AdamW, starting from zero weights.

    Returns:
        The `Queries.region_weights` of whitened regions, of shape (components, 2 * attributes).
    """
    shape = component_count, task.attribute_count
    score_weights = torch.zeros(shape, device=task.device, requires_grad=True)
    logit_weights = torch.zeros(shape, device=task.device, requires_grad=True)
    # Adam moves all weights at similar rates, so class scores would grow with `attribute_count`.
    score_scale = math.sqrt(TYPICAL_ATTRIBUTE_COUNT / task.attribute_count)
    class_weights = (score_scale * task.class_vectors[~task.novel]).T.contiguous()
    seen_indices = (~task.novel).cumsum(dim=0) - 1

    def compute_loss(regions: Tensor, labels: Tensor) -> Tensor:
        queries = Queries(torch.cat([score_weights, logit_weights], dim=1).to(task.dtype))
        scores = compute_attribute_scores(queries, regions)
        return functional.cross_entropy(scores.real @ class_weights, seen_indices[labels])

    parameter_groups = [
        {"params": [score_weights], "weight_decay": weight_decay},
        {"params": [logit_weights], "weight_decay": weight_decay * 0.5},
    ]
    train_to_completion(
        "Training",
        LossStream(compute_loss, sampler.iter_batches(task.make_rng("batches"))),
        torch.optim.AdamW(parameter_groups, lr, fused=True),
        step_count,
        lr_schedule=make_linear_schedule(step_count) if decay_lr else lambda completed_steps: 1.0,
    )
    return torch.cat([score_weights, logit_weights], dim=1).detach()
