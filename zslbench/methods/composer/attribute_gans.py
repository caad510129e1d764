"""Attribute GANs, from Composer's Table III: stage 2 on features from one GAN per attribute.

The paper gives no further details. Each GAN here is a Wasserstein GAN conditioned on the class
vector, and all of them run as one batch.
"""

import itertools
from collections.abc import Iterator
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from zslbench.errors import ZslbenchError
from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.composer.attention import DenseAttention
from zslbench.methods.composer.dense import Margin, estimate_attention_cost, iter_seen_batches
from zslbench.methods.composer.stage1 import StagedMethod, load_or_train_stage1
from zslbench.methods.composer.stage2 import (
    Stage2Checkpoints,
    Stage2Steps,
    build_keyed_losses,
    compute_stage2_loss,
    iter_stage2_blocks,
    train_stage2,
)
from zslbench.methods.critic import CRITIC_STEPS, INIT_STD, NEGATIVE_SLOPE, Critic
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import MAX_STEPS, LossStream, train_to_completion
from zslbench.training.optimizers import create_adam

NOISE_SIZE = 16
MAX_CRITIC_WEIGHTS = 1 << 29


class AttributeGenerators(nn.Module):
    """A two-layer generator for each attribute."""

    def __init__(self, attribute_count: int, hidden_size: int, channel_count: int) -> None:
        super().__init__()
        hidden_shape = (attribute_count, NOISE_SIZE + attribute_count, hidden_size)
        output_shape = (attribute_count, hidden_size, channel_count)
        self.hidden_weight = nn.Parameter(INIT_STD * torch.randn(hidden_shape))
        self.output_weight = nn.Parameter(INIT_STD * torch.randn(output_shape))
        self.hidden_bias = nn.Parameter(torch.zeros(attribute_count, 1, hidden_size))
        self.output_bias = nn.Parameter(torch.zeros(attribute_count, 1, channel_count))

    def forward(self, conditions: Tensor) -> Tensor:
        """Generate dense features.

        Args:
            conditions: Scaled class vectors of shape (batch, attributes).

        Returns:
            Scaled features of shape (attributes, batch, channels).
        """
        attribute_count = len(self.hidden_weight)
        noise = torch.randn(attribute_count, len(conditions), NOISE_SIZE, device=conditions.device)
        inputs = torch.cat([noise, conditions.expand(attribute_count, -1, -1)], dim=2)
        hidden = torch.baddbmm(self.hidden_bias, inputs, self.hidden_weight)
        hidden = functional.leaky_relu(hidden, NEGATIVE_SLOPE)
        return torch.baddbmm(self.output_bias, hidden, self.output_weight).relu()


class AttributeGans(StagedMethod):
    """Trains the GANs after stage 1, and uses their features as Composer uses composed ones."""

    shares_a_gpu: ClassVar[bool] = False

    stage2_steps: Stage2Steps
    stage2_checkpoints: Stage2Checkpoints
    margin: Margin
    gan_steps: int = Field(1000, ge=1, le=MAX_STEPS)
    gan_hidden: int = Field(64, ge=1, le=4_096)
    """The width of the hidden layer in each generator and critic."""
    gan_lr: float = Field(1e-3, gt=0)

    def fit(self, task: Task) -> Checkpoints:
        with task.fork_torch_rng("gans"):
            model = load_or_train_stage1(self, task)[self.stage1_steps]
            return train_stage2(self, task, model)

    def build_stage2_losses(self, task: Task, model: DenseAttention) -> Iterator[Tensor]:
        generators = self._train_generators(task, model)
        feature_scale = _compute_feature_scale(task)
        conditions = _compute_conditions(task)

        def compute_loss(
            regions: Tensor, keys: Tensor | None, labels: Tensor, targets: Tensor
        ) -> Tensor:
            with task.autocast():
                features = generators(conditions[targets])
            embedding = model.build_queries(task.dtype, for_keys=True).region_weights.T  # V W_e
            scaled_scores = (features @ embedding[:, :, None])[:, :, 0].T  # Eq. 3
            synthetic_scores = scaled_scores.float() / feature_scale
            real_scores = model(regions, keys).real
            return compute_stage2_loss(  # Eq. 15
                task, self.margin, real_scores, labels, synthetic_scores, targets
            )

        batches = (
            (indices, task.labels[indices], targets)
            for index_block, target_block in iter_stage2_blocks(task, self.batch_size)
            for indices, targets in zip(index_block, target_block, strict=True)
        )
        return build_keyed_losses(self, task, model, compute_loss, task.regions, batches)

    def _train_generators(self, task: Task, model: DenseAttention) -> AttributeGenerators:
        """Return trained generators, frozen and in the task's dtype."""
        generators, losses, optimizer = self.build_gan_training(task, model)
        train_to_completion("Training the GANs", losses, optimizer, self.gan_steps)
        generators.zero_grad()
        return generators.requires_grad_(False).to(task.dtype)

    def build_gan_training(
        self, task: Task, model: DenseAttention
    ) -> tuple[AttributeGenerators, LossStream, torch.optim.Optimizer]:
        """Create the generators, and their losses and optimizer.

        They learn the dense features (Eq. 2) under the attention of `model`. Computing one loss
        also updates the critics `CRITIC_STEPS` times.
        """
        attribute_count = task.class_vectors.shape[1]
        feature_scale = _compute_feature_scale(task)
        conditions = _compute_conditions(task)
        generators = AttributeGenerators(
            attribute_count, self.gan_hidden, task.regions.channel_count
        ).to(task.device)
        critics = Critic(task, self.gan_hidden, self.gan_lr, (attribute_count,))

        def update_critics(regions: Tensor, labels: Tensor) -> None:
            real = (feature_scale * model(regions).attention).mT @ regions  # Eq. 2
            batch_conditions = conditions[labels]
            critics.update(real.transpose(0, 1), generators(batch_conditions), batch_conditions)

        def compute_loss(*tensors: Tensor) -> Tensor:
            """Take the regions and labels of each critic step, alternately."""
            with task.autocast():
                last_conditions = conditions[tensors[-1]]
                fake = generators(last_conditions)
                with torch.no_grad():
                    for regions, labels in itertools.batched(tensors, 2):
                        update_critics(regions, labels)
                return -critics(fake, last_conditions).mean(dim=1).sum()

        tensors = itertools.chain.from_iterable(
            (task.regions.get_batch(indices), labels)
            for indices, labels in iter_seen_batches(task, self.batch_size)
        )
        losses = LossStream(compute_loss, itertools.batched(tensors, 2 * CRITIC_STEPS))
        return generators, losses, create_adam(generators.parameters(), self.gan_lr, beta1=0.5)

    @property
    def test_margin(self) -> float:
        return self.margin

    def validate_size(self, size: ProblemShape) -> None:
        weight_count = self._count_critic_weights(size)
        if weight_count > MAX_CRITIC_WEIGHTS:
            raise ZslbenchError(
                f"With gan_hidden={self.gan_hidden}, the critics would have {weight_count:,} "
                f"weights, and the limit is {MAX_CRITIC_WEIGHTS:,}. Reduce `gan_hidden`."
            )

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        weight_count = self._count_critic_weights(size)
        step_count = self.stage1_steps + self.stage2_steps
        attention_cost = estimate_attention_cost(
            size, self.batch_size, step_count, self.stage2_checkpoints
        )
        gan_cost = TrainingCost.for_layers(
            self.gan_steps * (CRITIC_STEPS + 1), 2.7 * self.batch_size, weight_count
        )
        # Generating features takes only a forward pass, which is a third of a training step.
        sampling_cost = TrainingCost.for_layers(
            self.stage2_steps / 3, self.batch_size, weight_count
        )
        return attention_cost + gan_cost + sampling_cost

    def _count_critic_weights(self, size: ProblemShape) -> int:
        return size.attribute_count * self.gan_hidden * (size.channel_count + size.attribute_count)


def _compute_feature_scale(task: Task) -> float:
    """Return a factor on dense features that suits weights initialized with `INIT_STD`."""
    return task.regions.channel_count**0.5 / 4


def _compute_conditions(task: Task) -> Tensor:
    """Return the class vectors scaled to a root mean square of 1, which suits the same weights."""
    return task.class_vectors * task.class_vectors.shape[1] ** 0.5
