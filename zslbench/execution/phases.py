"""A run's phases: validation, if its rule needs one, and then the test."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from zslbench.data.dataset import Indices, Partition
from zslbench.execution.cache_keys import build_task_scope
from zslbench.execution.class_inputs import load_class_inputs
from zslbench.execution.finetuning import is_large_dataset, plan_finetuning
from zslbench.execution.tasks import build_task
from zslbench.features.backbones import DIGIT_CNN, Backbone
from zslbench.features.cache import FeatureCache
from zslbench.features.image_loader import ImageLoader
from zslbench.features.input_spec import InputKind
from zslbench.features.sample_set import SampleSet
from zslbench.methods.base import Method, Task
from zslbench.planning.grid import build_partitions, get_phase_config, list_input_samples
from zslbench.planning.plan import Run
from zslbench.runtime.loss_log import StageCurve, collect_losses
from zslbench.runtime.memory import track_peak_memory
from zslbench.runtime.progress import is_worker_thread
from zslbench.runtime.seeding import seed_global_generators
from zslbench.storage.artifact_cache import ArtifactCache
from zslbench.storage.hashing import compute_hash
from zslbench.storage.key_sets import KeySet
from zslbench.training.cuda_graphs import cuda_graph_scope


@dataclass(frozen=True)
class Phase:
    """One training, and the samples that it is evaluated on."""

    name: str
    partition: Partition
    task: Task
    test_samples: SampleSet
    weights_hash: str
    """The hash of the backbone that the samples come from."""
    backbone_curves: tuple[StageCurve, ...] = ()
    """The loss curves of the fine-tuning that the samples come from."""

    @contextmanager
    def training_scope(self, method: Method) -> Iterator[None]:
        """Seed the global generators, and record the peak memory in the task's cost tracker."""
        cost = self.task.shelf.cost
        with ExitStack() as stack:
            if is_worker_thread():
                cost.ran_concurrently = True
            else:
                stack.enter_context(track_peak_memory(self.task.device, cost.record_memory))
            stack.enter_context(cuda_graph_scope(method))
            stack.enter_context(self.task.shelf.seed_stage("fit"))
            yield


def build_phases(
    run: Run,
    feature_cache: FeatureCache,
    recomputed_keys: KeySet | None = None,
    only: str | None = None,
) -> dict[str, Phase]:
    """Load the inputs of the run's phases, extracting and fine-tuning whatever is not cached.

    Args:
        run: The run.
        feature_cache: Also gives the workspace and the device.
        recomputed_keys: As for `ArtifactCache`.
        only: The name of the single phase to build.
    """
    config, dataset, workspace = run.config, run.archive.dataset, feature_cache.workspace
    vectors = run.attribute_vectors.load_vectors(dataset, config.seed, workspace)
    vectors_key = config.attribute_vectors
    if vectors_key == "glove":
        vectors_key = compute_hash(vectors.tobytes())
    class_inputs = load_class_inputs(run, workspace)
    labels = None
    if config.has_sample_labels and dataset.attribute_labels:
        labels = dataset.attribute_labels()
    seed_stage = partial(seed_global_generators, config.seed, feature_cache.compute.device)
    sample_indices = list_phase_samples(run, only)
    phases = {}
    for name, partition in build_partitions(run.archive, config).items():
        if only not in (None, name):
            continue
        phase_run = replace(run, config=get_phase_config(config, name))
        with collect_losses() as loss_log:
            samples, weights_hash = _load_samples(
                phase_run, name, partition, sample_indices[name], feature_cache
            )
        phase_kind = "test" if name == "test" else "validation"
        scope = build_task_scope(
            phase_run.config, phase_kind, weights_hash, vectors_key, class_inputs.encoder_hash
        )
        task = build_task(
            class_inputs,
            partition,
            samples,
            attribute_vectors=torch.from_numpy(vectors),
            seed=config.seed,
            cache=ArtifactCache(workspace, scope, recomputed_keys, seed_stage),
            attribute_labels=None if labels is None else torch.from_numpy(labels[partition.train]),
        )
        test_samples = samples.get_subset(partition.test)
        backbone_curves = tuple(loss_log.list_curves())
        phases[name] = Phase(name, partition, task, test_samples, weights_hash, backbone_curves)
    return phases


def list_phase_samples(run: Run, only: str | None = None) -> dict[str, Indices]:
    """Return the samples to extract for each phase, or for the phase `only`.

    They cover any shots. Phases that share a backbone request the samples of all of them, so that
    its features are extracted, verified and copied to the device once.
    """
    partitions = build_partitions(run.archive, replace(run.config, shots=0))
    indices_by_phase = {
        name: list_input_samples(partition, run.method.input_spec)
        for name, partition in partitions.items()
        if only in (None, name)
    }
    if run.finetuning or run.config.backbone == DIGIT_CNN:
        return indices_by_phase
    return dict.fromkeys(indices_by_phase, np.concatenate(list(indices_by_phase.values())))


def load_backbone(run: Run, partition: Partition, feature_cache: FeatureCache) -> Backbone:
    """Return the backbone that the samples of `partition` come from."""
    finetuned = plan_finetuning(run, partition, feature_cache)
    layout_cache = feature_cache.with_layout(run.method.input_spec.layout)
    return layout_cache.load_backbone(run.archive, run.config.backbone, partition.train, finetuned)


def _load_samples(
    run: Run, phase: str, partition: Partition, sample_indices: Indices, feature_cache: FeatureCache
) -> tuple[SampleSet, str]:
    """Return the dataset in the method's `InputKind`, and the backbone's hash.

    Only the samples at `sample_indices` are certain to be readable.
    """
    kind = run.method.input_spec.kind
    if kind is InputKind.IMAGES:
        backbone = load_backbone(run, partition, feature_cache)
        images = ImageLoader.from_archive(run.archive, backbone, feature_cache.compute)
        return images, backbone.weights_hash
    source = run.archive, run.config.backbone, partition.train
    finetuned = plan_finetuning(run, partition, feature_cache)
    if finetuned and phase != "test" and is_large_dataset(run):
        finetuned = replace(finetuned, quantizes_regions=True)
    layout_cache = feature_cache.with_layout(run.method.input_spec.layout)
    features = layout_cache.load_features(
        *source, kind is InputKind.POOLED, finetuned, sample_indices
    )
    if kind is InputKind.REGIONS_AND_POOLED:
        pooled = layout_cache.load_features(*source, True, finetuned, sample_indices).regions
        return features.regions.with_pooled_features(pooled), features.weights_hash
    return features.regions, features.weights_hash
