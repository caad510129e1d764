"""Rough estimates of how long runs will take on this device."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zslbench.data.dataset import Indices, Partition
from zslbench.execution.finetuning import plan_finetuning
from zslbench.features.cache import FeatureCache, LazyBackbone
from zslbench.features.input_spec import InputKind
from zslbench.planning.grid import build_partitions, get_phase_config, list_input_samples
from zslbench.planning.plan import Plan, Run
from zslbench.planning.shapes import get_input_shapes
from zslbench.runtime.log import logger
from zslbench.runtime.progress import format_duration
from zslbench.storage.hashing import compute_hash
from zslbench.storage.workspace import Workspace
from zslbench.training.cost_model import SharedStageMethod, TrainingCost, calibrate_cost_model

LONG_SECONDS = 60
"""Shorter work starts without logging its estimate."""
PRIOR_SECONDS = 60
"""The weight of the estimate against the measured speed, which startup costs distort at first."""


class RunSeconds(NamedTuple):
    """Shared work counts toward the first run that needs it."""

    extraction: float
    finetuning: float
    training: float
    """It includes testing."""


@dataclass(frozen=True)
class Estimate:
    by_run: dict[str, RunSeconds]
    device: str

    @property
    def totals(self) -> RunSeconds:
        return RunSeconds(*map(sum, zip((0, 0, 0), *self.by_run.values(), strict=True)))

    def format_lines(self) -> str:
        extraction, finetuning, training = self.totals
        run_count = len(self.by_run)
        rows = {
            "Feature extraction": extraction,
            "Shared fine-tuning": finetuning,
            f"Training ({run_count:,} run{'s' if run_count > 1 else ''})": training,
            "Total": sum(self.totals),
        }
        lines = [
            f"  {name:<24}{format_duration(seconds):>8}"
            for name, seconds in rows.items()
            if seconds
        ]
        return "\n".join([f"Rough estimate for this device ({self.device}):", *lines])


def estimate_runs(plan: Plan, runs: list[Run], workspace: Workspace) -> Estimate:
    """Estimate `runs`, given the features and backbones that are cached. Nothing is loaded."""
    shared_costs = _SharedCosts(plan, workspace)
    by_run = {}
    for run in runs:
        costs = [*shared_costs.assign_to_run(run), shared_costs.assign_training(run)]
        by_run[run.id] = RunSeconds(*map(calibrate_cost_model(plan.compute), costs))
    return Estimate(by_run, plan.compute.describe_device())


def log_estimate(estimate: Estimate, hint: str = "") -> None:
    if sum(estimate.totals) >= LONG_SECONDS:
        logger.info(f"{estimate.format_lines()}\n{hint}".strip())


class Countdown:
    """A command's remaining time: its estimate, corrected by the speed so far."""

    def __init__(self, estimate: Estimate) -> None:
        self._pending_seconds = {run_id: sum(parts) for run_id, parts in estimate.by_run.items()}
        self._total_seconds = sum(estimate.totals)
        self._start = time.monotonic()

    def finish_run(self, run_id: str) -> None:
        self._pending_seconds.pop(run_id, None)

    def format_suffix(self) -> str:
        remaining = sum(list(self._pending_seconds.values()))  # Other threads may finish runs.
        elapsed = time.monotonic() - self._start
        expected = self._total_seconds - remaining
        if expected > 0:
            remaining *= (elapsed + PRIOR_SECONDS) / (expected + PRIOR_SECONDS)
        if remaining < LONG_SECONDS:
            return ""
        return f" (about {format_duration(remaining)} left in all)"


class _SharedCosts:
    """The extraction and fine-tuning that the cache lacks, and shared stages, each counted once."""

    def __init__(self, plan: Plan, workspace: Workspace) -> None:
        self._cache = FeatureCache(workspace, plan.compute, plan.image_size, loads_weights=False)
        self._counted_keys: set[Hashable] = set()
        self._counted_samples: dict[Path, list[Indices]] = {}

    def assign_to_run(self, run: Run) -> tuple[TrainingCost, TrainingCost]:
        """Return the extraction and the fine-tuning that `run` needs and no earlier run did."""
        extraction, finetuning = TrainingCost(), TrainingCost()
        config, input_spec = run.config, run.method.input_spec
        inputs_key = config.dataset, bool(run.finetuning), input_spec
        if not run.has_pretrained_backbone or not self._count_once((inputs_key, len(run.shapes))):
            return extraction, finetuning
        partitions = build_partitions(run.archive, replace(config, shots=0))
        for (phase, partition), shape in zip(partitions.items(), run.shapes, strict=True):
            phase_run = replace(run, config=get_phase_config(config, phase))
            backbone = plan_finetuning(phase_run, partition, self._cache)
            if input_spec.kind is not InputKind.IMAGES:
                cache = self._cache.with_layout(input_spec.layout)
                is_pooled = input_spec.kind is InputKind.POOLED
                indices = list_input_samples(partition, input_spec)
                extraction += self._assign_extraction(
                    cache, run, partition, backbone, is_pooled, indices
                )
            needs_training = backbone and not backbone.is_trained and self._count_once(backbone.key)
            if run.finetuning and needs_training:
                extraction += self._assign_extraction(
                    self._cache, run, partition, None, False, partition.train
                )
                finetuning += run.finetuning.estimate_cost(config.dataset, shape)
        return extraction, finetuning

    def assign_training(self, run: Run) -> TrainingCost:
        """Return the training and testing of `run`, without any stage that an earlier run has."""
        method, config, shapes = run.method, run.config, get_input_shapes(run)
        costs = (method.estimate_cost(shape) + TrainingCost.for_loading(shape) for shape in shapes)
        cost = sum(costs, TrainingCost())
        if isinstance(method, SharedStageMethod):
            inputs = [config.dataset, config.seed, config.finetuning, config.class_vector_kind]
            key = [*inputs, config.protocol.to_training_config(), method.shared_stage_key]
            if not self._count_once(compute_hash(key)):
                cost -= sum(map(method.estimate_shared_cost, shapes), TrainingCost())
        return cost

    def _assign_extraction(
        self,
        cache: FeatureCache,
        run: Run,
        partition: Partition,
        finetuned: LazyBackbone | None,
        is_pooled: bool,
        sample_indices: Indices,
    ) -> TrainingCost:
        backbone = run.config.backbone
        directory = cache.get_directory(run.archive, backbone, partition.train, finetuned)
        cached = cache.list_cached_samples(
            run.archive, backbone, partition.train, is_pooled, finetuned
        )
        counted = self._counted_samples.setdefault(directory, [])
        missing = sample_indices[~np.isin(sample_indices, np.concatenate([cached, *counted]))]
        if not len(missing):
            return TrainingCost()
        counted.append(missing)
        image_count = len(missing) * len(cache.get_layout(run.archive, backbone).views)
        return TrainingCost.for_backbone(0, run.shapes[0], inference_image_count=image_count)

    def _count_once(self, key: Hashable) -> bool:
        """Return whether `key` is new, and remember it."""
        is_new = key not in self._counted_keys
        self._counted_keys.add(key)
        return is_new
