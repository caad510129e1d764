"""The architecture and the training schedule that GPFR shares with its two baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from zslbench.errors import ZslbenchError
from zslbench.methods.base import Method, Task
from zslbench.methods.gpfr.encoders import ConvEncoder, Standardizer
from zslbench.methods.gpfr.extractor import Extractor
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import LossStream, train_to_completion
from zslbench.training.optimizers import create_adam
from zslbench.training.samplers import count_steps, iter_shuffled_batches

MAX_WEIGHTS = 1 << 30


class ExtractorMethod(Method):
    """The base class of the methods that train an `Extractor` on pooled features or on pixels."""

    whole_pictures: ClassVar[bool] = True
    reads_pixels: ClassVar[bool] = True
    reads_attribute_vectors: ClassVar[bool] = False

    group: int = Field(1, ge=1)
    """The number of adjacent columns that are the values of one attribute. 1 means binary."""
    hidden: int = Field(64, ge=0)
    """The size of each unit's hidden layer. 0 omits that layer."""
    width: int = Field(6, ge=1)
    """The size of each attribute's feature vector."""
    components: int = Field(0, ge=0)
    """The number of principal components to reduce the input to. 0 keeps it, as in the paper."""
    dropout: float = Field(0, ge=0, le=0.9)
    epochs: int = Field(10, ge=1, le=10_000)
    batch_size: int = Field(256, ge=1, le=4_096)
    lr: float = Field(1e-3, gt=0)

    def validate_size(self, size: ProblemShape) -> None:
        if size.attribute_count % self.group:
            raise ZslbenchError(
                f"group={self.group} does not divide the {size.attribute_count:,} attributes."
            )
        input_size = self._get_input_size(size)
        if self.hidden:
            weights_per_unit = self.hidden * (input_size + self.width)
        else:
            weights_per_unit = input_size * self.width
        weight_count = self._count_units(size) * weights_per_unit
        if weight_count > MAX_WEIGHTS:
            raise ZslbenchError(
                f"With hidden={self.hidden}, the extractor would have {weight_count:,} weights, "
                f"and the limit is {MAX_WEIGHTS:,}. Set `hidden` lower, or set `components`."
            )

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        first_layer_size = self._count_units(size) * (self.hidden or self.width)
        weight_count = first_layer_size * self._get_input_size(size)
        step_count = count_steps(size.sample_count, self.batch_size, self.epochs)
        # The input needs no gradient, which saves one of three matrix multiplications.
        training = TrainingCost.for_layers(step_count, 2 / 3 * self.batch_size, weight_count)
        extraction = TrainingCost(multiplications=size.test_sample_count * weight_count)
        return training + extraction + self.estimate_classifier_cost(size)

    def estimate_classifier_cost(self, size: ProblemShape) -> TrainingCost:
        """Count the training and testing of whatever maps attribute features to class scores."""
        return TrainingCost.for_testing(size, 1, 2 * size.attribute_count)

    def create_extractor(self, task: Task) -> Extractor:
        """Create an untrained extractor on the default device."""
        encoder: ConvEncoder | Standardizer
        if task.regions.region_count > 1:  # Each region is a pixel.
            encoder = ConvEncoder()
        else:
            encoder = Standardizer(task.regions.channel_count, self.components)
        return Extractor(
            encoder,
            attribute_count=task.descriptions.shape[1] // self.group,
            layer_sizes=[self.hidden, self.width] if self.hidden else [self.width],
            value_count=max(self.group, 2),
            dropout=self.dropout,
        )

    def create_optimizer(self, model: nn.Module) -> torch.optim.Optimizer:
        return create_adam(model.parameters(), self.lr)

    def train_model(
        self,
        description: str,
        model: nn.Module,
        compute_loss: Callable[..., Tensor],
        load_batch: Callable[[Tensor], tuple[Tensor, ...]],
        sample_indices: Tensor,
    ) -> None:
        """Train `model` for `epochs` on shuffled batches.

        Args:
            description: Names the training in progress reports and errors.
            model: The module to update.
            compute_loss: Maps the tensors of a batch to a scalar loss.
            load_batch: Maps sample indices of shape (batch,) to those tensors.
            sample_indices: The samples to train on, of shape (samples,).
        """
        index_batches = iter_shuffled_batches(sample_indices, self.batch_size, self.epochs)
        losses = LossStream(compute_loss, map(load_batch, index_batches))
        step_count = count_steps(len(sample_indices), self.batch_size, self.epochs)
        train_to_completion(description, losses, self.create_optimizer(model), step_count)

    def _count_units(self, size: ProblemShape) -> int:
        return size.attribute_count // self.group

    def _get_input_size(self, size: ProblemShape) -> int:
        if size.region_count > 1:  # Each region is a pixel.
            return ConvEncoder.output_size
        return min(self.components or size.channel_count, size.channel_count)


@dataclass(frozen=True)
class FinalCheckpoint:
    """The `Checkpoints` of a method that evaluates only its final model."""

    compute_scores: Callable[[Tensor], Tensor]
    """Maps a batch of samples to scores of shape (batch, classes)."""

    @property
    def steps(self) -> list[int]:
        return [1]

    def scores(self, regions: Tensor) -> Tensor:
        return self.compute_scores(regions)[None]
