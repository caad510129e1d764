"""Fitting the kernel ridge branch on the attention branch, and combining the two."""

from dataclasses import replace

import torch
from torch import Tensor

from zslbench.features.feature_set import FeatureSet
from zslbench.methods.base import Task
from zslbench.methods.composer.attention import Queries, compute_attribute_scores
from zslbench.methods.composer.plus.attended import AttendedFeatures, pool_foreground
from zslbench.methods.composer.plus.hubness import HubnessCorrection
from zslbench.methods.composer.plus.kernel_ridge import KernelRidgeClassifier, select_power
from zslbench.methods.composer.plus.whitening import RegionSampler, compute_principal_components
from zslbench.methods.composer.recogniser import Recogniser
from zslbench.methods.pooled import map_features
from zslbench.methods.seen import Seen
from zslbench.training.class_statistics import average_by_class
from zslbench.training.linalg import compute_product_std
from zslbench.training.scalers import power_normalize

SCORE_STD = 3.0
"""Each branch's scores are scaled to this standard deviation, so one margin suits any dataset."""
HUBNESS_NEIGHBOR_COUNT = 5
POOLED_COMPONENT_COUNT = 512


def fit_second_branch(
    task: Task,
    sampler: RegionSampler,
    pooled: FeatureSet,
    queries: Queries,
    *,
    attended_weight: float,
    vector_whitening: float,
) -> Recogniser:
    """Add the kernel ridge branch to a trained attention. Neither is scaled yet.

    Args:
        task: Has the transformed class vectors.
        sampler: Has the training samples' whitened regions.
        pooled: Their pooled features.
        queries: The attention's weights on whitened regions.
        attended_weight: The length of each attended feature, relative to the pooled features.
        vector_whitening: As for `KernelRidgeClassifier.fit`.
    """
    seen = Seen.of(replace(task, regions=pooled))
    power = select_power(seen.features)
    seen.transform_features(lambda features: power_normalize(features, power))
    pooled_mean = seen.features.mean(dim=0)
    variances, components = compute_principal_components(
        seen.features.sub_(pooled_mean), POOLED_COMPONENT_COUNT, task.make_rng("pooled")
    )
    pooled_length = variances.sum().sqrt()

    attribute_scores, foreground = _apply_attention(sampler, queries)
    attended = AttendedFeatures(attribute_scores.mean(dim=0), attended_weight * pooled_length)
    features = torch.cat(
        [seen.features @ components, attended(attribute_scores, foreground)], dim=1
    )
    seen = replace(seen, features=features)
    kernel_ridge = KernelRidgeClassifier.fit(seen, power, vector_whitening)

    seen.transform_features(kernel_ridge.embed_centered_features)
    score_means = average_by_class(attribute_scores, seen.labels, len(seen.classes))
    hubness_correction = HubnessCorrection(
        class_means=torch.cat([score_means, seen.means()], dim=1),
        penalty=torch.tensor(0.0),
        neighbor_count=torch.tensor(HUBNESS_NEIGHBOR_COUNT),
    )
    return Recogniser(
        queries,
        attended_features=attended,
        kernel_ridge=_fold_projection(kernel_ridge, pooled_mean, components),
        hubness_correction=hubness_correction,
    )


def scale_branches(
    model: Recogniser, seen_prototypes: Tensor, kernel_ridge_weight: float, hub_penalty: float
) -> Recogniser:
    """Standardize and weight the branches' scores on the mean embeddings of the seen classes.

    Args:
        model: The output of `fit_second_branch`.
        seen_prototypes: Its `predict_prototypes` of the seen classes.
        kernel_ridge_weight: That branch's weight, in [0, 1]. The attention has the remainder.
        hub_penalty: The value of `HubnessCorrection.penalty`.
    """
    kernel_ridge, hubness_correction = model.kernel_ridge, model.hubness_correction
    assert kernel_ridge is not None and hubness_correction is not None
    seen_vectors = kernel_ridge.seen_vectors
    attention_means, ridge_means = hubness_correction.class_means.tensor_split(
        [seen_vectors.shape[1]], dim=1
    )
    attention_scale = _compute_scale(attention_means, seen_vectors, 1 - kernel_ridge_weight)
    ridge_scale = _compute_scale(ridge_means, seen_prototypes, kernel_ridge_weight)
    class_means = torch.cat([attention_scale * attention_means, ridge_scale * ridge_means], dim=1)
    return replace(
        model,
        attention_scale=attention_scale,
        kernel_ridge=kernel_ridge._replace(score_scale=ridge_scale),
        hubness_correction=hubness_correction._replace(
            class_means=class_means, penalty=torch.tensor(hub_penalty)
        ),
    )


def _fold_projection(
    kernel_ridge: KernelRidgeClassifier, pooled_mean: Tensor, components: Tensor
) -> KernelRidgeClassifier:
    """Convert a classifier of the pooled features' `components` to one of the pooled features."""
    component_count = components.shape[1]
    pooled_rows, attended_rows = kernel_ridge.whitening.tensor_split([component_count])
    return kernel_ridge._replace(
        mean=torch.cat([pooled_mean, kernel_ridge.mean[component_count:]]),
        whitening=torch.cat([components @ pooled_rows, attended_rows]),
    )


def _apply_attention(sampler: RegionSampler, queries: Queries) -> tuple[Tensor, Tensor]:
    """Return each training sample's attribute scores and foreground."""
    component_count, column_count = queries.region_weights.shape
    sizes = [column_count // 2, component_count]

    def embed_chunk(chunk: Tensor) -> Tensor:
        regions = sampler.apply_whitening(chunk)
        scores, _, attention = compute_attribute_scores(queries, regions)
        return torch.cat([scores, pool_foreground(regions, attention)], dim=1)

    scores, foreground = map_features(sampler.features, embed_chunk, sum(sizes)).split(sizes, dim=1)
    return scores, foreground


def _compute_scale(embeddings: Tensor, class_weights: Tensor, weight: float) -> Tensor:
    """Return the factor that gives their scores the standard deviation `SCORE_STD * weight`."""
    return SCORE_STD * weight / compute_product_std(embeddings, class_weights).clamp(min=1e-6)
