"""TF-VAEGAN: f-VAEGAN with an attribute decoder, whose hidden layer feeds back into the generator.

Narayan et al., "Latent Embedding Feedback and Discriminative Features for Zero-Shot
Classification".
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from zslbench.methods.base import Task
from zslbench.methods.critic import NEGATIVE_SLOPE
from zslbench.methods.generative import Adversarial, make_linear_layer
from zslbench.methods.learning import Batch, Objective
from zslbench.methods.seen import Seen
from zslbench.methods.synthesis.attribute_cycle import (
    AttributeDecoder,
    CriticWeight,
    CycleVaeGan,
    DecoderLearningRate,
    EmbeddingCheckpoints,
    EncodedNoise,
    FreezeDecoder,
)
from zslbench.methods.synthesis.vae import sample_posteriors
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.inner_steps import disable_autocast_cache, take_inner_step
from zslbench.training.samplers import count_steps


class FeedbackVaeGan(CycleVaeGan):
    """A `CycleVaeGan` with a network from the decoder's hidden layer to the generator's."""

    def __init__(self, task: Task, seen: Seen, method: "TfVaegan") -> None:
        decoder = AttributeDecoder(task.channel_count, method.hidden, task.attribute_count)
        super().__init__(task, seen, method, decoder)
        self.feedback_weight = method.feedback_weight
        self.feedback = nn.Sequential(
            make_linear_layer(method.hidden, method.hidden),
            nn.LeakyReLU(NEGATIVE_SLOPE),
            make_linear_layer(method.hidden, method.hidden),
            nn.LeakyReLU(NEGATIVE_SLOPE),
        )
        self.optimizer.add_param_group(
            {"params": self.feedback.parameters(), "lr": method.feedback_lr}
        )
        # A checkpoint within the first epoch must not apply the untrained feedback network.
        self.is_feedback_trained = nn.Buffer(torch.tensor(False))

    @disable_autocast_cache()
    def compute_loss(self, batch: Batch, has_feedback: bool) -> Tensor:
        """Update the decoder and the critic on every minibatch, and return the generator's loss."""
        all_class_vectors = self.seen_vectors[batch.labels]
        real, class_vectors = batch.features[-1], all_class_vectors[-1]
        posteriors = self.encode_features(real, class_vectors)
        critic_latents = self.sample_critic_latents(batch.features, all_class_vectors, posteriors)
        self._train_on_real(batch.features, all_class_vectors, critic_latents, has_feedback)

        hidden = self.generator.compute_hidden(sample_posteriors(posteriors), class_vectors)
        if has_feedback:
            self.is_feedback_trained.fill_(True)
            hidden = hidden + self.feedback_weight * self._compute_feedback(hidden)
        logits = self.generator.output_layer(hidden).float()
        fake = logits.sigmoid()
        if not self.encoded_noise:
            hidden = self.generator.compute_hidden(torch.randn_like(class_vectors), class_vectors)
            if has_feedback:  # As in the release, this feedback is that of the reconstruction.
                feedback = self.feedback(self.decoder.compute_hidden(fake).detach())
                hidden = hidden + self.feedback_weight * feedback
            fake = self.generator.compute_features(hidden)
        return self.compute_generator_loss(real, class_vectors, posteriors, logits, fake)

    def sample_features(self, class_vectors: Tensor, feedback_weight: float) -> Tensor:
        """Generate features of shape (batch, channels) from prior noise."""
        hidden = self.generator.compute_hidden(torch.randn_like(class_vectors), class_vectors)
        if self.is_feedback_trained:
            hidden = hidden + feedback_weight * self._compute_feedback(hidden)
        return self.generator.compute_features(hidden)

    def _compute_feedback(self, generator_hidden: Tensor) -> Tensor:
        with torch.no_grad():
            features = self.generator.compute_features(generator_hidden)
            decoder_hidden = self.decoder.compute_hidden(features)
        return self.feedback(decoder_hidden)

    def _train_on_real(
        self, real: Tensor, class_vectors: Tensor, latents: Tensor, has_feedback: bool
    ) -> None:
        """Update the decoder and the critic. The tensors have the axes (minibatches, batch, ...).

        Only the decoder changes between minibatches, so the other networks take all at once.
        """
        with torch.no_grad():
            hidden = self.generator.compute_hidden(latents, class_vectors)
            fake = self.generator.compute_features(hidden)
        decoder_hiddens = []
        for index, features in enumerate(real):
            outputs = self.decoder.compute_outputs(features)
            take_inner_step(self.optimizer, self.compute_cycle_loss(outputs, class_vectors[index]))
            if has_feedback:
                decoder_hiddens.append(self.decoder.compute_hidden(fake[index]).detach())
        if has_feedback:
            with torch.no_grad():
                feedback = self.feedback(torch.stack(decoder_hiddens))
                fake = self.generator.compute_features(hidden + self.feedback_weight * feedback)
        self.train_critic(real, fake, class_vectors)


class TfVaegan(Adversarial):
    checkpoints: EmbeddingCheckpoints
    critic_weight: CriticWeight
    encoded_noise: EncodedNoise
    cycle_weight: float = Field(0.01, ge=0)
    """The weight of the attribute decoder's loss."""
    decoder_lr: DecoderLearningRate
    freeze_decoder: FreezeDecoder
    feedback_weight: float = Field(1, ge=0)
    """The factor on the feedback in training, which every second epoch applies."""
    synthesis_feedback_weight: float = Field(1, ge=0)
    """The factor on the feedback when features are generated for the head."""
    feedback_lr: float = Field(1e-5, gt=0)

    def get_step_args(self, task: Task, completed_steps: int) -> tuple[bool]:
        epoch = completed_steps // count_steps(len(task.labels), self.batch_size, 1)
        return (epoch % 2 == 1,)

    def get_head_input_size(self, size: ProblemShape) -> int:
        return AttributeDecoder.get_embedding_size(size, self.hidden)

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        step_count = self.count_training_steps(size.sample_count)
        minibatch_count = self.critic_step_count + 1
        # The decoder's updates, and the forward passes of the encoder and of the decoder.
        decoder_cost = TrainingCost.for_layers(
            step_count * minibatch_count, 1.8 * self.batch_size, self.count_network_weights(size)
        )
        feedback_cost = TrainingCost.for_layers(
            step_count / 2, (minibatch_count + 2) / 3 * self.batch_size, 2 * self.hidden**2
        )
        return super().estimate_cost(size) + decoder_cost + feedback_cost

    def learner(self, task: Task, seen: Seen) -> Objective:
        model = FeedbackVaeGan(task, seen, self)

        def sample_features(class_vectors: Tensor) -> Tensor:
            return model.sample_features(class_vectors, self.synthesis_feedback_weight)

        return Objective(
            model.optimizer,
            model.compute_loss,
            lambda: self.train_classifier_head(task, seen, sample_features, model.decoder),
            model,
            embedding=model.decoder,
        )
