"""The fine-tuned backbone that all methods and seeds on a partition share."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from zslbench.data.dataset import Partition
from zslbench.execution.cache_keys import build_finetuning_scope
from zslbench.execution.class_inputs import ClassInputs, get_text_encoder_hash, load_class_inputs
from zslbench.execution.tasks import build_task
from zslbench.features.attribute_vectors import draw_random_vectors
from zslbench.features.backbones import Backbone
from zslbench.features.cache import FeatureCache, LazyBackbone
from zslbench.features.image_loader import ImageLoader
from zslbench.features.sample_set import SampleSet
from zslbench.planning.plan import Run
from zslbench.storage.artifact_cache import ArtifactCache
from zslbench.storage.hashing import compute_hash

REGION_VALUE_BYTES = 2
LARGE_CACHE_BYTES = 40e9
"""A dataset is large if the regions of all its samples exceed this."""


def is_large_dataset(run: Run) -> bool:
    """Return whether fine-tuning saves disk space on the run's dataset.

    The warm-up's features are then deleted, and a validation backbone's regions are quantized.
    """
    shape = run.backbone_shape
    value_count = len(run.archive.dataset.files) * shape.region_count * shape.channel_count
    return value_count * REGION_VALUE_BYTES > LARGE_CACHE_BYTES


def plan_finetuning(
    run: Run, partition: Partition, feature_cache: FeatureCache
) -> LazyBackbone | None:
    """Return the backbone that is fine-tuned on `partition.train`, if the run uses one."""
    finetuning = run.finetuning
    if finetuning is None:
        return None
    archive, dataset, workspace = run.archive, run.archive.dataset, feature_cache.workspace
    source = archive, run.config.backbone, partition.train
    scope = build_finetuning_scope(run.config, partition.train)
    if (spec := run.config.class_vectors) and not spec.includes_attributes:
        scope += [spec.to_dict(), get_text_encoder_hash(run, feature_cache)]
    cache = ArtifactCache(workspace, [scope, feature_cache.get_weights_hash(run.config.backbone)])
    key = finetuning.get_cache_key(dataset.name)
    backbone_key = compute_hash([scope, key])

    def load_or_train() -> Backbone:
        pretrained = feature_cache.load_backbone(*source)
        images = ImageLoader.from_archive(archive, pretrained, feature_cache.compute)
        class_vectors = load_class_inputs(run, workspace).vectors
        vectors = draw_random_vectors(class_vectors.shape[1], seed=0)
        task = build_task(
            ClassInputs(class_vectors),
            replace(partition, shots=None),
            images,
            attribute_vectors=torch.from_numpy(vectors),
            seed=0,
            cache=cache,
        )
        # The pretrained weights under a key of their own, which gives them a separate directory.
        temporary = LazyBackbone(compute_hash([backbone_key, "warm-up"]), lambda: pretrained, True)

        def load_warmup_features(indices: Tensor) -> SampleSet:
            sample_indices = partition.train[indices.numpy()]
            is_cached = np.isin(sample_indices, feature_cache.list_cached_samples(*source)).all()
            backbone = temporary if is_large_dataset(run) and not is_cached else None
            features = feature_cache.load_features(*source, False, backbone, sample_indices)
            return features.regions.get_subset(partition.train)

        train_images = images.get_subset(partition.train)
        backbone = finetuning.train_backbone(dataset.name, task, train_images, load_warmup_features)
        feature_cache.delete_features(feature_cache.get_directory(*source, temporary))
        return backbone

    cache.replay_loss_curves("backbone", key)
    return LazyBackbone(backbone_key, load_or_train, cache.has_entry("backbone", key))
