"""TransZero: a transformer that encodes the regions, and decodes a query for each attribute.

Chen et al., "TransZero: Attribute-Guided Transformer for Zero-Shot Learning". Where the paper and
its release differ, this follows the release.
"""

import math
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.optimizer import ParamsT

from zslbench.errors import ZslbenchError
from zslbench.methods.base import Task
from zslbench.methods.composer.dense import Momentum
from zslbench.methods.module import ModuleBatch
from zslbench.methods.region_attention.base import AttributeNetwork, RegionAttentionMethod
from zslbench.methods.region_attention.transformer import AttributeDecoder, RegionEncoder
from zslbench.training.cost_model import ProblemShape, TrainingCost


class TransZeroNetwork(AttributeNetwork):
    def __init__(self, task: Task, method: "TransZero") -> None:
        super().__init__(task.attribute_vectors, method.unit_v)
        dimension_count = task.attribute_vectors.shape[1]
        layer_options = method.width, method.hidden, method.dropout
        self.region_embedding = nn.Linear(task.channel_count, method.width)
        self.attribute_embedding = nn.Linear(dimension_count, method.width)
        self.encoder = RegionEncoder(*layer_options, math.isqrt(task.regions.region_count))
        self.decoder = AttributeDecoder(*layer_options, method.self_attention)
        self.output_weights = nn.Parameter(torch.randn(dimension_count, method.width))

    def compute_attribute_scores(self, regions: Tensor) -> Tensor:
        """Return scores of shape (batch, attributes)."""
        attribute_vectors = self.get_attribute_vectors()
        memory = self.encoder.encode_regions(self.region_embedding(regions))
        outputs = self.decoder.decode_queries(self.attribute_embedding(attribute_vectors), memory)
        return (outputs * (attribute_vectors @ self.output_weights)).sum(dim=2)


class TransZero(RegionAttentionMethod):
    optimizer: Literal["adam", "sgd"] = "adam"
    momentum: Momentum
    """Applies only to `optimizer=sgd`."""
    width: int = Field(300, ge=1, le=4_096)
    """The size of the transformer's tokens."""
    hidden: int = Field(512, ge=1, le=16_384)
    """The size of the hidden layer in its feed-forward blocks."""
    dropout: float = Field(0.4, ge=0, lt=1)
    self_attention: bool = True
    """Whether the decoder's queries attend to each other."""
    regression: float = Field(5e-3, ge=0)
    """The weight of the squared error between the attribute scores and the class vector."""

    def validate_size(self, size: ProblemShape) -> None:
        super().validate_size(size)
        if math.isqrt(size.region_count) ** 2 != size.region_count:
            raise ZslbenchError(
                f"TransZero needs a square grid of regions, but a sample has {size.region_count}."
            )

    def build_module(self, task: Task) -> nn.Module:
        return TransZeroNetwork(task, self)

    def build_optimizer(self, parameters: ParamsT) -> torch.optim.Optimizer:
        if self.optimizer == "adam":
            return super().build_optimizer(parameters)
        return torch.optim.SGD(parameters, self.lr, self.momentum, weight_decay=self.weight_decay)

    def compute_attribute_loss(self, attribute_scores: Tensor, batch: ModuleBatch) -> Tensor:
        squared_error = functional.mse_loss(attribute_scores, batch.class_vectors[batch.labels])
        loss = super().compute_attribute_loss(attribute_scores, batch)
        return loss + self.regression * squared_error

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        """Count each token's layers. Attending to a token counts as two rows of weights."""
        attended_count = size.region_count + self.self_attention * size.attribute_count / 2
        region_rows = size.channel_count + 4 * self.width + 2 * (self.hidden + size.region_count)
        attribute_rows = 2 * (self.hidden + attended_count)
        row_count = size.region_count * region_rows + size.attribute_count * attribute_rows
        weight_count = self.width * (region_rows + attribute_rows)
        return self.estimate_network_cost(size, self.width * row_count, weight_count)
