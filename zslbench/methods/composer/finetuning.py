"""The fine-tuned setting: a backbone trained together with Composer's attention head."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import torch
from pydantic import Field, ValidationError
from torch import Tensor, nn
from torch.nn import functional

from zslbench.errors import ZslbenchError
from zslbench.features.backbones import Backbone, compute_weights_hash
from zslbench.features.image_loader import ImageLoader
from zslbench.features.sample_set import SampleSet
from zslbench.features.transforms import Augmentation
from zslbench.methods.base import Task
from zslbench.methods.composer.attention import DenseAttention
from zslbench.methods.composer.dense import iter_seen_batches
from zslbench.methods.composer.stage1 import NoComp, compute_stage1_loss, load_or_train_stage1
from zslbench.specs.definition import FrozenModel, format_validation_error
from zslbench.specs.method import MethodSpec, get_finetuning_head_hyperparameters
from zslbench.storage.arrays import Arrays
from zslbench.storage.tensors import to_arrays, to_tensors
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import MAX_STEPS, LossStream
from zslbench.training.optimizers import create_adam
from zslbench.training.resume import train_with_resume
from zslbench.training.samplers import iter_balanced_blocks
from zslbench.training.schedules import make_step_schedule

TYPICAL_STAGE_COUNT = 5
"""The number of stages in a ResNet, including its stem, for the cost estimate."""
LR_MILESTONES = (0.6, 0.85)
"""The fractions of the training after which the learning rate drops."""
QUICK_HYPERPARAMETERS = {
    "finetune_head_steps": 500,
    "finetune_steps": 300,
    "finetune_batch_size": 25,
    "finetune_lr": 2e-4,
    "finetune_fixed_stages": 3,
}

FeatureLoader = Callable[[Tensor], SampleSet]
"""Returns a task's training set as features, of which those at the given indices can be read."""


class Finetuning(FrozenModel):
    """Trains the attention head on pretrained features, and then head and backbone together.

    Its fields are hyperparameters, which `--set` overrides like those of a method.
    """

    version: ClassVar[int] = 1

    finetune_head_steps: int = Field(2000, ge=1, le=MAX_STEPS)
    """The number of steps that train the head alone, on the pretrained backbone's features."""
    finetune_steps: int = Field(2000, ge=1, le=MAX_STEPS)
    finetune_batch_size: int = Field(50, ge=2, le=4_096)
    finetune_lr: float = Field(1e-4, gt=0)
    finetune_crop: float = Field(0.25, gt=0, le=1)
    """The minimum fraction of an image's area that a random crop covers."""
    finetune_fixed_stages: int = Field(0, ge=0)
    """The number of backbone stages that are frozen, counted from the stem."""

    @classmethod
    def from_overrides(cls, overrides: Mapping[str, object]) -> Self:
        """Apply those `overrides` that name a field, and ignore the others."""
        values = {key: value for key, value in overrides.items() if key in cls.model_fields}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ZslbenchError(
                f"Invalid hyperparameter for fine-tuning: {format_validation_error(error)}."
            ) from None

    @property
    def config_entry(self) -> dict[str, Any]:
        """The value of "finetuning" in a run's configuration, which is hashed into its id."""
        return {"version": self.version + NoComp.get_full_version(), "settings": self.model_dump()}

    def get_cache_key(self, dataset: str) -> dict[str, Any]:
        """Return `config_entry`, with any hyperparameters that the head takes from its YAML."""
        head_hyperparameters = get_finetuning_head_hyperparameters(dataset)
        if head_hyperparameters:
            return self.config_entry | {"head": head_hyperparameters}
        return self.config_entry

    def estimate_cost(self, dataset: str, size: ProblemShape) -> TrainingCost:
        image_count = self.finetune_steps * min(self.finetune_batch_size, size.class_count)
        trainable_fraction = max(0, 1 - self.finetune_fixed_stages / TYPICAL_STAGE_COUNT)
        backbone_cost = TrainingCost.for_backbone(
            image_count, size, trainable_fraction=trainable_fraction
        )
        return self._build_head_method(dataset).estimate_cost(size) + backbone_cost

    def train_backbone(
        self, dataset: str, task: Task, images: ImageLoader, load_features: FeatureLoader
    ) -> Backbone:
        """Return the fine-tuned backbone, from the cache if possible.

        Args:
            dataset: The dataset's name, which selects the head's hyperparameters.
            task: Has the labels of `images`.
            images: The only images that it trains on.
            load_features: Provides the pretrained features that the head trains on.
        """
        train = partial(self._train_weights, dataset, task, images, load_features)
        weights = task.shelf.get("backbone", self.get_cache_key(dataset), train)
        network = images.copy_network()
        network.load_state_dict(to_tensors(weights))
        return replace(images.backbone, network=network, weights_hash=compute_weights_hash(network))

    def _build_head_method(self, dataset: str) -> NoComp:
        overrides = {"stage1_steps": self.finetune_head_steps, "stage1_checkpoints": 1}
        method = MethodSpec.load("no-comp").build_method(dataset, overrides)
        assert isinstance(method, NoComp)
        return method

    def _train_head(self, dataset: str, task: Task, load_features: FeatureLoader) -> DenseAttention:
        """Train the head alone, on the pretrained features of the samples that its batches draw."""
        method = self._build_head_method(dataset)
        batches = itertools.islice(iter_seen_batches(task, method.batch_size), method.stage1_steps)
        regions = load_features(torch.cat([indices for indices, _ in batches]).unique())
        return load_or_train_stage1(method, replace(task, regions=regions))[method.stage1_steps]

    def _train_weights(
        self, dataset: str, task: Task, images: ImageLoader, load_features: FeatureLoader
    ) -> Arrays:
        """Train the head and then both networks, and return the backbone's state."""
        head = self._train_head(dataset, task, load_features)
        with task.fork_torch_rng("fine-tuning"):
            network = images.copy_network()
            network.freeze_stages(self.finetune_fixed_stages)
            model = nn.ModuleDict({"backbone": network, "head": head})
            model = model.to(task.device).train()
            torch.nn.utils.convert_conv2d_weight_memory_format(model, torch.channels_last)
            train_with_resume(
                "Fine-tuning",
                task.shelf.resume_store,
                self.get_cache_key(dataset),
                model,
                partial(self._build_losses, task, images, network, head),
                create_adam(model.parameters(), self.finetune_lr),
                self.finetune_steps,
                checkpoints=1,
                lr_schedule=make_step_schedule(self.finetune_steps, LR_MILESTONES),
            )
        return to_arrays(network.state_dict())

    def _build_losses(
        self,
        task: Task,
        images: ImageLoader,
        network: nn.Module,
        head: DenseAttention,
        completed_steps: int,
    ) -> LossStream:
        """Return the losses of stage 1 (Eq. 5) on random crops, after `completed_steps`."""

        def compute_loss(pixels: Tensor, labels: Tensor) -> Tensor:
            with task.autocast():
                regions = network(pixels)["regions"]
            regions = functional.normalize(regions.float(), dim=2).to(task.dtype)
            return compute_stage1_loss(task, head, regions, labels)

        rng = task.make_rng("photographs")  # The stream's name determines the scores.
        blocks = iter_balanced_blocks(task.labels, self.finetune_batch_size, rng)
        index_batches = (indices for block in blocks for indices in block)
        augmentation = Augmentation(self.finetune_crop)
        image_batches = images.iter_batches(index_batches, augmentation, task.seed, completed_steps)
        batches = ((pixels, task.labels[indices]) for pixels, indices in image_batches)
        return LossStream(compute_loss, batches)
