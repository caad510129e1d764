"""What DAZLE and MSDN share: bilinear forms of attribute vectors and regions, and RMSprop."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from zslbench.methods.base import Task
from zslbench.methods.composer.dense import Momentum, create_initial_weights
from zslbench.methods.region_attention.base import AttributeNetwork, RegionAttentionMethod
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.optimizers import RMSprop


class BilinearNetwork(AttributeNetwork):
    """Has matrices W₁, W₂, … of shape (dimensions, channels). All but W₁ start at zero."""

    def __init__(self, task: Task, method: "BilinearMethod") -> None:
        super().__init__(task.attribute_vectors, method.unit_v)
        first = create_initial_weights(task)["w_e"]
        others = [torch.zeros_like(first) for _ in range(method.matrix_count - 1)]
        self.matrices = nn.Parameter(torch.stack([first, *others]))

    def project_regions(self, regions: Tensor) -> tuple[Tensor, ...]:
        """Return v_aᵀ W f_r for each matrix W, with shape (batch, regions, attributes)."""
        queries = self.get_attribute_vectors() @ self.matrices
        # One wide matrix multiplication is faster than one for each matrix.
        return (regions @ queries.flatten(0, 1).T).chunk(len(queries), dim=2)


def sum_over_regions(attention: Tensor, values: Tensor) -> Tensor:
    """Reduce the product of two tensors of shape (batch, regions, attributes), in float32."""
    return (attention * values).sum(dim=1, dtype=torch.float32)


class BilinearMethod(RegionAttentionMethod):
    """Trains a `BilinearNetwork`."""

    momentum: Momentum

    @property
    @abstractmethod
    def matrix_count(self) -> int:
        """The length of `BilinearNetwork.matrices`."""

    def build_optimizer(self, parameters: Any) -> torch.optim.Optimizer:
        return RMSprop(parameters, self.lr, self.weight_decay, self.momentum)

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        weight_count = self.matrix_count * size.attribute_count * size.channel_count
        return self.estimate_network_cost(size, size.region_count * weight_count, weight_count)
