"""Non-negative orthogonal matching pursuit (Eq. 11 and 19), for many targets at once.

It takes only inner products, so its cost does not depend on the vectors' dimension.
"""

import torch
from torch import Tensor
from torch.nn import functional

from zslbench.runtime.devices import to_widest_dtype

STOP_RELATIVE_ERROR = 1e-3
"""A pursuit stops when its residual is shorter than this fraction of the target."""
ZERO_TOLERANCE = 1e-10
RIDGES = {torch.float64: 1e-13, torch.float32: 1e-6}
"""Keeps the least-squares systems solvable when vectors differ only by rounding errors."""
MAX_PIVOTS_PER_WEIGHT = 10
MAX_ENUMERATED_SYSTEMS = 1 << 17


def select_related_samples(gram: Tensor, cross: Tensor, k: int) -> Tensor:
    """Select the samples whose non-negative combination best reconstructs each unit-length target.

    The first sample is always selected, so that every target has a source to compose from.

    Args:
        gram: Inner products between samples, of shape (batches, samples, samples).
        cross: Inner products of targets with samples, of shape (batches, targets, samples).
        k: The maximum number of samples for a target.

    Returns:
        Sample indices of shape (batches, targets, min(k, samples)), in the order of selection,
        padded with -1 where a pursuit stopped early.
    """
    batch_count, target_count, sample_count = cross.shape
    gram = to_widest_dtype(gram).flatten(0, 1)
    cross = to_widest_dtype(cross).flatten(0, 1)
    use_enumeration = is_sync_free(cross.device, len(cross), k)
    selected = torch.full((len(cross), min(k, sample_count)), -1, device=cross.device)
    selected[:, 0] = cross.argmax(dim=1)
    running = torch.arange(len(cross), device=cross.device)
    is_free = torch.ones_like(running, dtype=torch.bool)[:, None]
    for size in range(1, selected.shape[1]):
        # Fit each running pursuit's target to the `size` samples in its support.
        padded_support = selected[running, :size]
        support = padded_support.clamp(min=0)
        running_cross = cross[running]
        gram_rows = gram[(running // target_count * sample_count)[:, None] + support]
        support_gram = gram_rows.gather(2, support[:, None].expand(-1, size, -1))
        support_cross = running_cross.gather(1, support)
        if use_enumeration:
            weights = _solve_by_enumeration(support_gram, support_cross)
        else:
            weights = _solve_by_pivoting(support_gram, support_cross, is_free)
        weights.clamp_(min=0)

        # Add the sample that correlates most with the residual.
        correlations = running_cross - (weights[:, None] @ gram_rows)[:, 0]
        best_correlation, best_sample = correlations.scatter_(1, support, 0).max(dim=1)
        squared_error = 1 - (weights * support_cross).sum(dim=1)
        should_continue = (
            (best_correlation > ZERO_TOLERANCE)
            & (squared_error >= STOP_RELATIVE_ERROR**2)
            & (padded_support[:, -1] >= 0)
        )
        selected[:, size].index_copy_(0, running, best_sample.where(should_continue, -1))
        if not use_enumeration:  # Dropping the finished pursuits synchronizes with the host.
            running = running[should_continue]
            is_free = functional.pad(weights[should_continue] > 0, (0, 1), value=True)
    return selected.view(batch_count, target_count, -1)


def is_sync_free(device: torch.device, target_count: int, k: int) -> bool:
    """Return whether the pursuit enumerates all active sets, which avoids host synchronization."""
    return device.type == "cuda" and target_count * 2 ** (k - 1) <= MAX_ENUMERATED_SYSTEMS


def _solve_by_enumeration(gram: Tensor, cross: Tensor) -> Tensor:
    """Solve non-negative least squares by trying every subset of free weights at once."""
    bits = torch.arange(cross.shape[1], device=cross.device)
    subsets = torch.arange(2 ** len(bits), device=cross.device)[:, None] >> bits & 1
    weights, kkt_violations = _solve_active_set(gram[:, None], cross[:, None], subsets.bool())
    max_violations = kkt_violations.amax(dim=2, keepdim=True).nan_to_num(torch.inf)
    return weights.take_along_dim(max_violations.argmin(dim=1, keepdim=True), dim=1)[:, 0]


def _solve_by_pivoting(gram: Tensor, cross: Tensor, is_free: Tensor) -> Tensor:
    """Solve non-negative least squares by principal pivoting, starting from the mask `is_free`.

    Flipping only the first violating weight (Murty's rule) terminates, and keeps the free vectors
    linearly independent even if the whole set is not. Rounding errors can break that guarantee,
    so the number of pivots is bounded.
    """
    is_free = is_free.clone()
    weights = torch.empty_like(cross)
    unsolved = torch.arange(len(cross), device=cross.device)
    for _ in range(MAX_PIVOTS_PER_WEIGHT * gram.shape[1]):
        weights[unsolved], kkt_violations = _solve_active_set(
            gram[unsolved], cross[unsolved], is_free[unsolved]
        )
        has_violation, first_violation = (kkt_violations > ZERO_TOLERANCE).max(dim=1)
        unsolved = unsolved[has_violation]
        if len(unsolved) == 0:
            break
        is_free[unsolved, first_violation[has_violation]] ^= True
    return weights


def _solve_active_set(gram: Tensor, cross: Tensor, is_free: Tensor) -> tuple[Tensor, Tensor]:
    """Solve least squares with all weights fixed at zero except those where `is_free`.

    Returns:
        The weights, and each one's violation of the Karush-Kuhn-Tucker conditions. If no violation
        is positive, the weights are the non-negative least-squares solution.
    """
    identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    is_free_pair = is_free[..., None] & is_free[..., None, :]
    system = torch.where(is_free_pair, gram, identity) + RIDGES[gram.dtype] * identity
    solution = torch.linalg.solve_ex(system, (cross * is_free)[..., None]).result
    weights = solution[..., 0]
    return weights, torch.where(is_free, -weights, cross - (gram @ solution)[..., 0])
