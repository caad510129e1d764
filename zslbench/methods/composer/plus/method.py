"""The hyperparameters of Composer+, and the steps of its training."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from zslbench.features.feature_set import FeatureSet
from zslbench.features.input_spec import FeatureLayout
from zslbench.methods.base import Checkpoints, ClassText, Method, Task
from zslbench.methods.composer.attention import Queries
from zslbench.methods.composer.plus.attention import train_attention
from zslbench.methods.composer.plus.cost import BranchShapes
from zslbench.methods.composer.plus.ensemble import SCORE_STD, fit_second_branch, scale_branches
from zslbench.methods.composer.plus.examples import Examples
from zslbench.methods.composer.plus.kernel_ridge import select_power
from zslbench.methods.composer.plus.text import TextPrior, TextSimilarity
from zslbench.methods.composer.plus.whitening import RegionSampler, fit_whitening
from zslbench.methods.composer.recogniser import ClassWeights, Recogniser
from zslbench.methods.seen import Seen
from zslbench.storage.arrays import Arrays
from zslbench.storage.tensors import to_arrays, to_tensors
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import MAX_STEPS
from zslbench.training.scalers import PowerNormalizer, power_normalize

POST_TRAINING_KEYS = {
    "second_opinion",
    "hub_penalty",
    "text_weight",
    "text_prior",
    "folds",
    "margin",
}
"""The hyperparameters that the cached branches do not depend on."""


class ComposerPlus(Method):
    """Trains an attention branch and a kernel ridge branch, and adds their standardized scores."""

    version: ClassVar[int] = 1
    """It adds to that of `Method`."""
    reads_attribute_vectors: ClassVar[bool] = False
    makes_models: ClassVar[bool] = True
    supports_all_classes: ClassVar[bool] = True
    supports_shots: ClassVar[bool] = True
    combines_class_vectors: ClassVar[bool] = True

    whole_view: bool = False
    """Whether it reads the whole image, mirrored, as well as the center crop."""
    stages: int = Field(3, ge=1, le=4)
    """The number of the backbone's final stages that make up a region."""
    steps: int = Field(1000, ge=1, le=MAX_STEPS)
    batch_size: int = Field(32, ge=1, le=4_096)
    lr: float = Field(0.15, gt=0)
    weight_decay: float = Field(0.15, ge=0)
    """It is decoupled, as in AdamW, and halved for the weights of the attention logits."""
    decay_lr: bool = True
    """Whether the learning rate decays linearly to zero."""
    kept_regions: float = Field(0.7, gt=0, le=1)
    """The fraction of a sample's regions that a training step uses."""
    dimensions: int = Field(384, ge=1)
    """The maximum number of principal components of the regions."""
    whitening: float = Field(0.3, ge=0, le=0.5)
    """Each principal component is divided by this power of its variance."""
    power: float = Field(0.5, gt=0, le=4)
    """The exponent that is applied to the class attributes, unless any is negative."""
    centred: bool = True
    """Whether the seen classes' mean is then subtracted from the class attributes."""
    attended_weight: float = Field(0.7, ge=0, le=100)
    """The length of each attended feature in the kernel ridge branch, if the pooled one's is 1."""
    vector_whitening: float = Field(0.3, ge=0, le=0.5)
    """Like `whitening`, for the class vectors in the kernel."""
    second_opinion: float = Field(0.45, ge=0, le=1)
    """The weight of the kernel ridge scores in the ensemble."""
    hub_penalty: float = Field(0.25, ge=0, le=1)
    """A novel class's score is lowered by this fraction of its mean on the nearest seen classes."""
    text_weight: float = Field(1.5, ge=0, le=100)
    """The weight of a dual encoder's image-text similarity, if the other branches' sum to 1."""
    text_prior: float = Field(0.1, ge=0, le=100)
    """The weight of what a class's text predicts about it, if that of its attributes is 1."""
    folds: int = Field(3, ge=1, le=3)
    """The number of validation folds that `val` selects the margin on."""
    margin: float = 1.7

    def fit(self, task: Task) -> Checkpoints:
        key = [self.get_full_version(), self.shared_stage_key]
        arrays = task.shelf.get("branches", key, lambda: self._train_branches(task))
        unscaled = Recogniser.from_tensors(to_tensors(arrays, task.device), task.dtype)
        weights = unscaled.embed_attributes(task.class_vectors)
        seen_prototypes = weights[~task.novel, task.attribute_count :]
        model = scale_branches(unscaled, seen_prototypes, self.second_opinion, self.hub_penalty)
        if task.text:
            model = self._add_text_components(model, task, task.text)
        examples = None
        if task.shots is not None:
            examples = Examples(model.embed_sample_set(task.shots.regions), task.shots.labels)
        class_weights = model.complete_class_weights(
            weights, task.novel, examples, task.text.embeddings if task.text else None
        )
        return FinalCheckpoint([self.steps], model, class_weights)

    def _train_branches(self, task: Task) -> Arrays:
        """Train on the seen classes alone, and return the tensors of an unscaled `Recogniser`."""
        assert isinstance(task.regions, FeatureSet)
        regions, pooled = task.regions.split_pooled_features()
        attribute_transform = self._fit_attribute_transform(task)
        task = replace(task, class_vectors=attribute_transform(task.class_vectors))

        regions_per_sample = self._count_sampled_regions(regions.region_count)
        sampler = RegionSampler(regions, task.labels, self.batch_size, regions_per_sample)
        rng = task.make_rng("whitening")
        whitening = fit_whitening(sampler, rng, self.dimensions, self.whitening)
        sampler = sampler.with_whitening(whitening)
        region_weights = train_attention(
            task,
            sampler,
            whitening.projection.shape[1],
            step_count=self.steps,
            lr=self.lr,
            weight_decay=self.weight_decay,
            decay_lr=self.decay_lr,
        )
        queries = Queries(region_weights.to(task.dtype))
        model = fit_second_branch(
            task,
            sampler,
            pooled,
            queries,
            attended_weight=self.attended_weight,
            vector_whitening=self.vector_whitening,
        )
        model = replace(model, attribute_transform=attribute_transform, region_whitening=whitening)
        return to_arrays(model.to_tensors())

    def _add_text_components(self, model: Recogniser, task: Task, text: ClassText) -> Recogniser:
        assert isinstance(task.regions, FeatureSet)
        assert model.kernel_ridge and model.hubness_correction
        embeddings = text.embeddings[~task.novel]
        if not text.is_class_vector:
            vectors = model.kernel_ridge.seen_vectors
            means = model.hubness_correction.class_means[:, vectors.shape[1] :]
            prior = TextPrior.fit(embeddings, vectors, means, self.text_prior)
            model = replace(model, text_prior=prior)
        if text.is_in_feature_space:
            _, pooled = task.regions.split_pooled_features()
            means = Seen.of(replace(task, regions=pooled), "unit").means()
            similarity = TextSimilarity.fit(embeddings, means, SCORE_STD * self.text_weight)
            model = replace(model, text_similarity=similarity)
        return model

    def _fit_attribute_transform(self, task: Task) -> PowerNormalizer:
        power = select_power(task.class_vectors[~task.novel], self.power)
        seen_mean = power_normalize(task.class_vectors, power)[~task.novel].mean(dim=0)
        return PowerNormalizer(power, seen_mean if self.centred else torch.zeros_like(seen_mean))

    def _count_sampled_regions(self, region_count: int) -> int:
        return math.ceil(self.kept_regions * region_count)

    @property
    def test_margin(self) -> float:
        return self.margin

    @property
    def needs_regions(self) -> bool:
        return False

    @property
    def reads_summaries(self) -> bool:
        return True

    @property
    def feature_layout(self) -> FeatureLayout:
        if self.whole_view:
            return FeatureLayout(("crop", "mirrored-whole"), self.stages)
        return FeatureLayout(stage_count=self.stages)

    @property
    def validation_fold_count(self) -> int:
        return self.folds

    @property
    def shared_stage_key(self) -> object:
        return self.model_dump(exclude=POST_TRAINING_KEYS)

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        return self.estimate_shared_cost(size) + self._measure_branches(size).estimate_inference()

    def estimate_shared_cost(self, size: ProblemShape) -> TrainingCost:
        branches = self._measure_branches(size)
        sampled_count = self._count_sampled_regions(branches.region_count)
        return branches.estimate_training(self.steps, self.batch_size, sampled_count)

    def _measure_branches(self, size: ProblemShape) -> BranchShapes:
        layout = self.feature_layout
        region_count, channel_count = size.region_count, size.channel_count
        if size.backbone_multiplications:  # A dataset of features has only one layout.
            region_count *= len(layout.views)
            # Each earlier stage typically has half as many channels as the next.
            channel_count = round(channel_count * (2 - 0.5 ** (layout.stage_count - 1)))
        return BranchShapes(size, region_count, channel_count, min(self.dimensions, channel_count))


@dataclass(frozen=True)
class FinalCheckpoint:
    """The model after the last step, as `Checkpoints` of length one.

    The learning rate decays to zero, so no earlier checkpoint is worth evaluating.
    """

    steps: list[int]
    model: Recogniser
    class_weights: ClassWeights

    def scores(self, regions: Tensor) -> Tensor:
        return self.model.compute_scores(regions, self.class_weights)[None]

    def export_recogniser(self, checkpoint: int) -> Recogniser:
        return self.model
