"""The base classes of methods that train a softmax head on generated pooled features."""

from collections.abc import Callable, Iterator
from itertools import batched
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from zslbench.errors import ZslbenchError
from zslbench.methods.base import Task
from zslbench.methods.critic import CRITIC_STEPS, INIT_STD, NEGATIVE_SLOPE
from zslbench.methods.learning import Learning
from zslbench.methods.pooled import Classifier, make_linear_classifier
from zslbench.methods.seen import Seen
from zslbench.training.class_statistics import CHUNK_ROWS
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.samplers import count_steps
from zslbench.training.scalers import Scaling
from zslbench.training.schedules import get_checkpoint_steps
from zslbench.training.softmax import SoftmaxClassifier

MAX_SYNTHETIC_ELEMENTS = 1 << 31
MAX_EMBEDDING_CHECKPOINTS = 100
"""The limit for a method with an `Objective.embedding`, which every checkpoint copies."""


def make_linear_layer(input_size: int, output_size: int) -> nn.Linear:
    """Return a layer with normal weights and a zero bias, as in these baselines' releases."""
    layer = nn.Linear(input_size, output_size)
    nn.init.normal_(layer.weight, std=INIT_STD)
    nn.init.zeros_(layer.bias)
    return layer


class Generator(nn.Module):
    """An MLP with one hidden layer that maps noise and a class vector to a pooled feature."""

    def __init__(
        self,
        noise_size: int,
        seen: Seen,
        hidden_size: int,
        output_activation: Callable[[Tensor], Tensor] = torch.relu,
    ) -> None:
        super().__init__()
        self.noise_size = noise_size
        self.output_activation = output_activation
        self.hidden_layer = make_linear_layer(noise_size + seen.vectors.shape[1], hidden_size)
        self.output_layer = make_linear_layer(hidden_size, seen.features.shape[1])

    def compute_hidden(self, noise: Tensor, class_vectors: Tensor) -> Tensor:
        """Return the activations of the hidden layer. See `compute_logits`."""
        hidden = self.hidden_layer(torch.cat([noise, class_vectors], dim=-1))
        return functional.leaky_relu(hidden, NEGATIVE_SLOPE)

    def compute_features(self, hidden: Tensor) -> Tensor:
        """Map activations of shape (..., hidden_size) to features of shape (..., channels)."""
        return self.output_activation(self.output_layer(hidden))

    def compute_logits(self, noise: Tensor, class_vectors: Tensor) -> Tensor:
        """Compute features before the output activation.

        Args:
            noise: Latent vectors of shape (..., noise_size).
            class_vectors: Conditions of shape (..., attributes).

        Returns:
            Logits of shape (..., channels).
        """
        return self.output_layer(self.compute_hidden(noise, class_vectors))

    def forward(self, class_vectors: Tensor) -> Tensor:
        """Sample features of shape (..., channels) for class vectors of shape (..., attributes)."""
        noise = torch.randn(*class_vectors.shape[:-1], self.noise_size, device=class_vectors.device)
        return self.compute_features(self.compute_hidden(noise, class_vectors))


class Generating(Learning):
    """The base class of methods that train a `Generator` of pooled features.

    Required hook:
        `learner(task, seen)`: Called once per `fit`, before the first step. Its objective trains
            the generator, and the objective's `classifier` calls `train_classifier_head`.

    Optional hooks:
        `get_head_input_size(size)`: Called during planning. Override it if there is an embedding.
        Those of `Learning`. By default each channel is scaled to [0, 1].
    """

    scaling: ClassVar[Scaling] = "minmax"

    hidden: int = Field(4096, ge=1, le=16_384)
    """The width of the hidden layers."""
    synthetic: int = Field(300, ge=1)
    """The number of features generated per novel class, and the batch size of the head."""
    head_epochs: int = Field(25, ge=1, le=1_000)
    head_checkpoints: int = Field(8, ge=1, le=100)
    head_lr: float = Field(1e-3, gt=0)

    def validate_size(self, size: ProblemShape) -> None:
        super().validate_size(size)
        vector_size = max(size.channel_count, self.get_head_input_size(size))
        element_count = self.synthetic * size.novel_class_count * vector_size
        if element_count > MAX_SYNTHETIC_ELEMENTS:
            raise ZslbenchError(
                f"synthetic={self.synthetic:,} needs a tensor of {element_count:,} elements, and "
                f"the limit is {MAX_SYNTHETIC_ELEMENTS:,}. Reduce synthetic."
            )

    def count_network_weights(self, size: ProblemShape) -> int:
        """Return the approximate number of weights of a generator or a critic."""
        return self.hidden * (size.channel_count + size.attribute_count)

    def get_head_input_size(self, size: ProblemShape) -> int:
        return size.channel_count

    def estimate_head_cost(self, size: ProblemShape) -> TrainingCost:
        """Return the cost of training and of testing the heads of all checkpoints."""
        generated_count = self.synthetic * size.novel_class_count
        row_count = size.sample_count + generated_count
        step_count = count_steps(row_count, self.synthetic, self.head_epochs * self.checkpoints)
        input_size = self.get_head_input_size(size)
        head_count = self.checkpoints * min(self.head_checkpoints, self.head_epochs)
        generation = self.checkpoints * generated_count * self.count_network_weights(size)
        return (
            TrainingCost(multiplications=generation)
            + TrainingCost.for_softmax(step_count, self.synthetic, size.class_count, input_size)
            + TrainingCost.for_testing(size, head_count, input_size)
        )

    def train_classifier_head(
        self,
        task: Task,
        seen: Seen,
        generator: Callable[[Tensor], Tensor],
        embedding: nn.Module | None = None,
    ) -> dict[int, Classifier]:
        """Train a softmax over all classes on real seen features and generated novel features.

        Its bias toward the seen classes grows with every epoch, so several epochs are returned
        for model selection.

        Args:
            task: The task that is being fitted.
            seen: Its training set.
            generator: Samples a feature for each class vector, as a `Generator` does.
            embedding: The objective's `embedding`, which maps features to the head's input.

        Returns:
            Up to `head_checkpoints` classifiers, keyed by epoch.
        """
        novel_labels = task.novel.nonzero()[:, 0].repeat(self.synthetic)
        with task.autocast():
            generated_chunks = [
                generator(task.class_vectors[chunk]) for chunk in novel_labels.split(CHUNK_ROWS)
            ]
        if embedding is None:
            features = torch.cat([seen.features, *generated_chunks])
        else:
            chunks = [*seen.features.split(CHUNK_ROWS), *generated_chunks]
            features = _embed_chunks(task, embedding, chunks)
        labels = torch.cat([task.labels.to(novel_labels), novel_labels])
        center = torch.zeros_like(features[0])
        head = SoftmaxClassifier(center, len(task.novel), task.dtype, self.head_lr, beta1=0.5)
        checkpoint_epochs = get_checkpoint_steps(self.head_epochs, self.head_checkpoints)
        return {
            epoch: make_linear_classifier(*head.get_parameters())
            for epoch in head.iter_epochs(features, labels, self.synthetic, self.head_epochs)
            if epoch in checkpoint_epochs
        }


def _embed_chunks(task: Task, embedding: nn.Module, chunks: list[Tensor]) -> Tensor:
    """Return the embeddings of all rows in one float32 matrix, which is never held twice."""
    row_counts = [len(chunk) for chunk in chunks]
    output_size = embedding(chunks[0][:1]).shape[1]
    outputs = torch.empty(sum(row_counts), output_size, device=task.device)
    with task.autocast():
        for chunk, output in zip(chunks, outputs.split(row_counts), strict=True):
            output.copy_(embedding(chunk))
    return outputs


class Adversarial(Generating):
    """The base class of methods that train their generator against a `Critic`.

    Each `Batch` has the leading axes (critic_step_count, batch): one minibatch per critic update.
    The generator trains on the last minibatch.

    Required hook:
        `learner(task, seen)`: As for `Generating`. In addition, the objective's `loss` calls
            `Critic.update` on each minibatch.

    Optional hooks:
        `critic_step_count`: The number of critic updates per generator update.
        Those of `Generating`.
    """

    beta1: ClassVar[float] = 0.5

    @property
    def critic_step_count(self) -> int:
        return CRITIC_STEPS

    def iter_batches(self, task: Task) -> Iterator[Tensor]:
        return map(torch.stack, batched(super().iter_batches(task), self.critic_step_count))

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        update_count = self.count_training_steps(size.sample_count) * (self.critic_step_count + 1)
        row_count = min(self.batch_size, size.sample_count)
        return self.estimate_head_cost(size) + TrainingCost.for_layers(
            update_count, 2.7 * row_count, self.count_network_weights(size)
        )
