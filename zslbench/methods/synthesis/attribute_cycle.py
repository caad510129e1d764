"""What TF-VAEGAN and FREE add to a `VaeGan`: a decoder from features back to class vectors."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Task
from zslbench.methods.critic import NEGATIVE_SLOPE
from zslbench.methods.generative import MAX_EMBEDDING_CHECKPOINTS, make_linear_layer
from zslbench.methods.seen import Seen
from zslbench.methods.synthesis.vae import sample_posteriors
from zslbench.methods.synthesis.vae_gan import VaeGan
from zslbench.training.cost_model import ProblemShape
from zslbench.training.inner_steps import freeze_parameters
from zslbench.training.losses import compute_cubic_loss

if TYPE_CHECKING:
    from zslbench.methods.synthesis.free import Free
    from zslbench.methods.synthesis.tf_vaegan import TfVaegan

EmbeddingCheckpoints = Annotated[int, Field(10, ge=1, le=MAX_EMBEDDING_CHECKPOINTS)]
CriticWeight = Annotated[float, Field(10, ge=0)]
"""The weight of the critic's score in the loss of the encoder and the generator."""
EncodedNoise = Annotated[bool, Field(True)]
"""Whether the critic scores reconstructions. Otherwise it scores samples of the prior."""
DecoderLearningRate = Annotated[float, Field(1e-4, gt=0)]
FreezeDecoder = Annotated[bool, Field(False)]
"""Whether the decoder learns from real features only."""


class AttributeDecoder(nn.Module):
    """An MLP with one hidden layer that predicts the class vector of a feature."""

    def __init__(self, channel_count: int, hidden_size: int, output_size: int) -> None:
        super().__init__()
        self.hidden_layer = make_linear_layer(channel_count, hidden_size)
        self.output_layer = make_linear_layer(hidden_size, output_size)

    def compute_hidden(self, features: Tensor) -> Tensor:
        return functional.leaky_relu(self.hidden_layer(features), NEGATIVE_SLOPE)

    def compute_outputs(self, features: Tensor) -> Tensor:
        return self.output_layer(self.compute_hidden(features)).float()

    def to_attributes(self, outputs: Tensor) -> Tensor:
        """Convert the activations of `output_layer` to class vectors."""
        return functional.normalize(outputs, dim=-1)

    @staticmethod
    def get_embedding_size(size: ProblemShape, hidden_size: int) -> int:
        """Return the length of an output of `forward`."""
        return size.channel_count + hidden_size + size.attribute_count

    def forward(self, features: Tensor) -> Tensor:
        """Return the head's input, with shape (batch, channels + hidden_size + attributes)."""
        hidden = self.compute_hidden(features)
        attributes = self.to_attributes(self.output_layer(hidden).float())
        return torch.cat([features, hidden, attributes], dim=-1)


class CycleVaeGan(VaeGan):
    """A `VaeGan` with an `AttributeDecoder`.

    The decoder learns from real features in inner steps, and from generated ones in the outer
    step. Both use `optimizer`, so they share Adam's moments.
    """

    def __init__(
        self, task: Task, seen: Seen, method: "TfVaegan | Free", decoder: AttributeDecoder
    ) -> None:
        super().__init__(task, seen, method, method.critic_weight)
        self.cycle_weight = method.cycle_weight
        self.encoded_noise = method.encoded_noise
        self.freeze_decoder = method.freeze_decoder
        self.decoder = decoder
        decoder_group = {"params": decoder.parameters(), "lr": method.decoder_lr}
        self.optimizer = method.build_optimizer([*self.list_parameter_groups(), decoder_group])

    @torch.no_grad()
    def sample_critic_latents(
        self, real: Tensor, class_vectors: Tensor, last_posteriors: Tensor
    ) -> Tensor:
        """Sample the latent vectors of the critic's generated features.

        Args:
            real: Features of shape (minibatches, batch, channels).
            class_vectors: Conditions of shape (minibatches, batch, attributes).
            last_posteriors: Those of the last minibatch, which is therefore not encoded again.
        """
        if not self.encoded_noise:
            return torch.randn_like(class_vectors)
        posteriors = self.encode_features(real[:-1], class_vectors[:-1])
        return sample_posteriors(torch.cat([posteriors, last_posteriors[None]]))

    def compute_cycle_loss(self, decoder_outputs: Tensor, class_vectors: Tensor) -> Tensor:
        residuals = self.decoder.to_attributes(decoder_outputs) - class_vectors
        return self.cycle_weight * compute_cubic_loss(residuals)

    def compute_generator_loss(
        self, real: Tensor, class_vectors: Tensor, posteriors: Tensor, logits: Tensor, fake: Tensor
    ) -> Tensor:
        """Add the cycle loss of `fake` to the loss of `VaeGan`."""
        loss = super().compute_generator_loss(real, class_vectors, posteriors, logits, fake)
        with freeze_parameters(self.decoder) if self.freeze_decoder else nullcontext():
            return loss + self.compute_cycle_loss(self.decoder.compute_outputs(fake), class_vectors)
