"""FREE: f-VAEGAN with a feature refiner, which a center loss and a cycle loss train.

Chen et al., "FREE: Feature Refinement for Generalized Zero-Shot Learning".
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from zslbench.methods.base import Task
from zslbench.methods.generative import Adversarial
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
from zslbench.training.inner_steps import (
    GradientAccumulator,
    disable_autocast_cache,
    take_inner_step,
)


class Refiner(AttributeDecoder):
    """A decoder whose outputs are the means and the logits of the deviations of Gaussians."""

    def to_attributes(self, outputs: Tensor) -> Tensor:
        """Return the sigmoid of a sample, or in evaluation mode that of the mean."""
        mean, deviation_logits = outputs.chunk(2, dim=-1)
        if not self.training:
            return mean.sigmoid()
        return (mean + deviation_logits.sigmoid() * torch.randn_like(mean)).sigmoid()


class RefinerVaeGan(CycleVaeGan):
    """A `CycleVaeGan` whose decoder is a `Refiner`, with a center for each seen class."""

    def __init__(self, task: Task, seen: Seen, method: "Free") -> None:
        refiner = Refiner(task.channel_count, method.hidden, 2 * task.attribute_count)
        super().__init__(task, seen, method, refiner)
        self.method = method
        self.centers = nn.Parameter(torch.randn_like(seen.vectors))
        self.optimizer.add_param_group({"params": [self.centers]})
        # The release never clears this gradient, and its hyperparameters were tuned that way.
        self.center_gradients = GradientAccumulator([self.centers])

    @disable_autocast_cache()
    def compute_loss(self, batch: Batch) -> Tensor:
        """Update the refiner and the critic on every minibatch, and return the generator's loss."""
        all_class_vectors = self.seen_vectors[batch.labels]
        for minibatch in zip(batch.features, batch.labels, all_class_vectors, strict=True):
            self._train_refiner(*minibatch)
        if self.freeze_decoder:  # The release then takes an Adam step on a gradient of zero.
            for parameter in self.decoder.parameters():
                parameter.grad = torch.zeros_like(parameter)

        real, class_vectors = batch.features[-1], all_class_vectors[-1]
        posteriors = self.encode_features(real, class_vectors)
        with torch.no_grad():
            latents = self.sample_critic_latents(batch.features, all_class_vectors, posteriors)
            critic_logits = self.generator.compute_logits(latents, all_class_vectors)
            self.train_critic(batch.features, critic_logits.sigmoid(), all_class_vectors)
        logits = self.generator.compute_logits(sample_posteriors(posteriors), class_vectors).float()
        fake = logits.sigmoid() if self.encoded_noise else self.generator(class_vectors)
        return self.compute_generator_loss(real, class_vectors, posteriors, logits, fake)

    def compute_center_loss(self, means: Tensor, labels: Tensor) -> Tensor:
        """Return the hinge loss on the squared distances to the sample's center and to another.

        Args:
            means: The refiner's means, of shape (batch, attributes).
            labels: Indices into the seen classes, of shape (batch,).
        """
        with torch.autocast(means.device.type, enabled=False):
            square_norms = means.square().sum(dim=1, keepdim=True)
            distances = square_norms + self.centers.square().sum(dim=1) - 2 * means @ self.centers.T
        labels = labels[:, None]
        if self.method.negative_center == "nearest":
            negatives = distances.detach().scatter(1, labels, torch.inf).argmin(dim=1, keepdim=True)
        else:
            negatives = torch.randint_like(labels, len(self.centers))
        intra_class_term = self.method.intra_class_weight * distances.gather(1, labels)
        inter_class_term = (1 - self.method.intra_class_weight) * distances.gather(1, negatives)
        return (self.method.center_margin + intra_class_term - inter_class_term).relu().mean()

    def _train_refiner(self, real: Tensor, labels: Tensor, class_vectors: Tensor) -> None:
        outputs = self.decoder.compute_outputs(real)
        means, _ = outputs.chunk(2, dim=1)
        center_loss = self.method.center_weight * self.compute_center_loss(means, labels)
        cycle_loss = self.compute_cycle_loss(outputs, class_vectors)
        self.center_gradients.attach_sums()
        take_inner_step(self.optimizer, center_loss + cycle_loss)


class Free(Adversarial):
    checkpoints: EmbeddingCheckpoints
    critic_steps: int = Field(1, ge=1, le=100)
    """The number of updates of the critic and of the refiner per generator update."""
    critic_weight: CriticWeight
    encoded_noise: EncodedNoise
    cycle_weight: float = Field(1e-3, ge=0)
    """The weight of the loss on the class vectors that the refiner predicts."""
    decoder_lr: DecoderLearningRate
    freeze_decoder: FreezeDecoder
    center_weight: float = Field(0.5, ge=0)
    center_margin: float = Field(200, ge=0)
    intra_class_weight: float = Field(0.8, ge=0, le=1)
    """The weight of the distance to the sample's center. The other center's is its complement."""
    negative_center: Literal["random", "nearest"] = "random"
    """How the other center is selected. A random one may be the sample's own."""

    @property
    def critic_step_count(self) -> int:
        return self.critic_steps

    def get_head_input_size(self, size: ProblemShape) -> int:
        return AttributeDecoder.get_embedding_size(size, self.hidden)

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        update_count = self.count_training_steps(size.sample_count) * (self.critic_steps + 1)
        refiner_cost = TrainingCost.for_layers(
            update_count, 1.2 * self.batch_size, self.count_network_weights(size)
        )
        return super().estimate_cost(size) + refiner_cost

    def learner(self, task: Task, seen: Seen) -> Objective:
        model = RefinerVaeGan(task, seen, self)
        return Objective(
            model.optimizer,
            model.compute_loss,
            lambda: self.train_classifier_head(task, seen, model.generator, model.decoder),
            model,
            embedding=model.decoder,
        )
