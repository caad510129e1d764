"""CADA-VAE: a softmax in the latent space that autoencoders of images and class vectors share.

Schönfeld et al., "Generalized Zero- and Few-Shot Learning via Aligned Variational Autoencoders".
"""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from zslbench.errors import ZslbenchError
from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.pooled import (
    PooledMethod,
    Scorer,
    load_or_train_module,
    map_features,
    to_feature_matrix,
)
from zslbench.methods.synthesis.vae import compute_kl_divergence
from zslbench.runtime.progress import track_progress
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.loop import LossStream
from zslbench.training.optimizers import create_adam
from zslbench.training.resume import train_with_resume
from zslbench.training.samplers import count_steps, group_by_class
from zslbench.training.scalers import compute_min_and_range
from zslbench.training.softmax import SoftmaxClassifier


class LinearWarmup(NamedTuple):
    """A loss weight that rises linearly from 0 between two percentages of the schedule."""

    start_percent: float
    end_percent: float
    final_weight: float


LOSS_WARMUPS = {
    "kl": LinearWarmup(0, 93, 0.25),
    "cross": LinearWarmup(21, 75, 2.37),
    "align": LinearWarmup(6, 22, 8.13),
}
"""The weights of the KL, cross-reconstruction and distribution alignment losses."""
XAVIER_GAIN = 0.5
CLASSIFIER_BATCH_SIZE = 32
MAX_LATENT_ELEMENTS = 1 << 30


def _make_mlp(
    input_size: int, hidden_size: int, output_size: int, head_count: int = 1
) -> nn.Module:
    """Return an MLP whose output concatenates `head_count` separately initialized heads."""
    hidden_layer = nn.Linear(input_size, hidden_size)
    output_layer = nn.Linear(hidden_size, head_count * output_size)
    for weight in (hidden_layer.weight, *output_layer.weight.data.chunk(head_count)):
        nn.init.xavier_uniform_(weight, XAVIER_GAIN)
    for layer in (hidden_layer, output_layer):
        nn.init.zeros_(layer.bias)
    return nn.Sequential(hidden_layer, nn.ReLU(inplace=True), output_layer)


def sample_latents(posteriors: Tensor) -> Tensor:
    """Sample as the authors' release does: one noise value per sample, scaled by the variance.

    Args:
        posteriors: Means followed by log variances, of shape (..., 2 * latent_size).

    Returns:
        Latent vectors of shape (..., latent_size).
    """
    mean, log_variance = posteriors.chunk(2, dim=-1)
    return mean + log_variance.exp() * torch.randn_like(mean[..., :1])


class Autoencoders(nn.Module):
    """A VAE for each modality. The names of its layers and buffers are keys of a cache entry."""

    lowest: Tensor
    """The minimum of each channel over the training features."""
    span: Tensor
    """The range of each channel over the training features."""

    def __init__(self, channel_count: int, attribute_count: int, latent_size: int) -> None:
        super().__init__()
        self.image_encoder = _make_mlp(channel_count, 1560, latent_size, head_count=2)
        self.image_decoder = _make_mlp(latent_size, 1660, channel_count)
        self.class_encoder = _make_mlp(attribute_count, 1450, latent_size, head_count=2)
        self.class_decoder = _make_mlp(latent_size, 665, attribute_count)
        self.register_buffer("lowest", torch.zeros(channel_count))
        self.register_buffer("span", torch.ones(channel_count))

    def scale_features(self, features: Tensor) -> Tensor:
        return (features - self.lowest) / self.span

    def encode_features(self, features: Tensor) -> Tensor:
        """Return means followed by log variances, with shape (batch, 2 * latent_size)."""
        return self.image_encoder(self.scale_features(features))

    def compute_loss(
        self, features: Tensor, class_vectors: Tensor, loss_weights: Mapping[str, Tensor]
    ) -> Tensor:
        """Compute the loss, summed over the batch.

        Args:
            features: Unscaled features of shape (batch, channels).
            class_vectors: The vector of each sample's class, of shape (batch, attributes).
            loss_weights: A scalar for each key of `LOSS_WARMUPS`.
        """
        # The first axis is the modality, so each decoder takes both in one matrix multiplication.
        posteriors = torch.stack(
            [self.encode_features(features), self.class_encoder(class_vectors)]
        ).float()
        latents = sample_latents(posteriors)
        mean, log_variance = posteriors.chunk(2, dim=2)
        image_residuals = self.image_decoder(latents) - self.scale_features(features)
        image_errors = image_residuals.abs().sum(dim=(1, 2))
        class_errors = (self.class_decoder(latents) - class_vectors).abs().sum(dim=(1, 2))
        reconstruction_loss, cross_loss = image_errors + class_errors.flip(0)
        kl_loss = compute_kl_divergence(mean, log_variance)
        moment_differences = torch.cat([mean, (log_variance / 2).exp()], dim=2).diff(dim=0)
        alignment_loss = torch.linalg.vector_norm(moment_differences, dim=2).sum()
        return reconstruction_loss + (
            loss_weights["kl"] * kl_loss
            + loss_weights["cross"] * cross_loss
            + loss_weights["align"] * alignment_loss
        )


class LatentClassifiers(nn.Module):
    """A linear classifier of the posterior means for each epoch of the softmax."""

    def __init__(self, autoencoders: Autoencoders, weights: Tensor, biases: Tensor) -> None:
        """Wrap weights of shape (epochs, latent_size, classes) and biases of (epochs, classes)."""
        super().__init__()
        self.autoencoders = autoencoders
        self.weights = nn.Parameter(weights, requires_grad=False)
        self.biases = nn.Parameter(biases, requires_grad=False)

    def forward(self, features: Tensor) -> Tensor:
        """Map features of shape (batch, channels) to scores of shape (epochs, batch, classes)."""
        means, _ = self.autoencoders.encode_features(features).chunk(2, dim=1)
        return means @ self.weights + self.biases[:, None]


class CadaVae(PooledMethod):
    supports_shots: ClassVar[bool] = True

    latent: int = Field(64, ge=1, le=4_096)
    """The dimension of the latent space."""
    epochs: int = Field(100, ge=1, le=10_000)
    batch_size: int = Field(50, ge=1, le=4_096)
    lr: float = Field(1.5e-4, gt=0)
    latents: int = Field(200, ge=1)
    """The number of latent vectors per seen class that the softmax trains on.

    A novel class has twice as many. If it has shots, half of its vectors come from them.
    """
    classifier_epochs: int = Field(25, ge=1, le=1_000)

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        step_count = count_steps(size.sample_count, self.batch_size, self.epochs)
        weight_count = 3220 * size.channel_count + 2115 * size.attribute_count
        latent_count = self.latents * (size.candidate_class_count + size.novel_class_count)
        softmax_steps = count_steps(latent_count, CLASSIFIER_BATCH_SIZE, self.classifier_epochs)
        return (
            TrainingCost.for_layers(step_count, 1.5 * self.batch_size, weight_count)
            + TrainingCost.for_softmax(
                softmax_steps, CLASSIFIER_BATCH_SIZE, size.class_count, self.latent
            )
            + TrainingCost.for_testing(size, self.classifier_epochs, self.latent)
        )

    def validate_size(self, size: ProblemShape) -> None:
        class_count = size.candidate_class_count
        element_count = 2 * self.latents * class_count * self.latent
        if element_count > MAX_LATENT_ELEMENTS:
            raise ZslbenchError(
                f"latents={self.latents:,} for {class_count:,} classes needs a tensor of "
                f"{element_count:,} elements, and the limit is {MAX_LATENT_ELEMENTS:,}. "
                "Reduce latents."
            )

    def fit(self, task: Task) -> Checkpoints:
        autoencoder_hyperparameters = self.model_dump(exclude={"latents", "classifier_epochs"})
        key = [self.get_full_version(), autoencoder_hyperparameters]
        model = load_or_train_module(
            task,
            "autoencoders",
            key,
            lambda: self.build_autoencoders(task),
            lambda model: self._train_autoencoders(task, model, key),
        )
        with task.fork_torch_rng("classifier"):
            classifiers = self._train_classifiers(task, model)
        return Scorer(list(range(1, self.classifier_epochs + 1)), classifiers)

    def build_autoencoders(self, task: Task) -> Autoencoders:
        return Autoencoders(task.regions.channel_count, task.class_vectors.shape[1], self.latent)

    def build_optimizer(self, model: Autoencoders) -> torch.optim.Optimizer:
        return create_adam(model.parameters(), self.lr, amsgrad=True)

    def compute_loss_weights(self, epoch: int) -> dict[str, float]:
        """Return the weight of each loss in `LOSS_WARMUPS` during `epoch`, counted from 0."""
        percent = 100 * epoch / self.epochs
        return {
            name: float(np.interp(percent, [start_percent, end_percent], [0, final_weight]))
            for name, (start_percent, end_percent, final_weight) in LOSS_WARMUPS.items()
        }

    def build_loss_stream(
        self, task: Task, model: Autoencoders, completed_steps: int = 0
    ) -> LossStream:
        def compute_loss(regions: Tensor, labels: Tensor, loss_weights: Tensor) -> Tensor:
            with task.autocast():
                weights_by_name = dict(zip(LOSS_WARMUPS, loss_weights, strict=True))
                return model.compute_loss(
                    regions[:, 0], task.class_vectors[labels], weights_by_name
                )

        remaining = itertools.islice(self._iter_batches(task), completed_steps, None)
        batches = (
            (task.regions.get_batch(indices), task.labels[indices], loss_weights)
            for indices, loss_weights in remaining
        )
        return LossStream(compute_loss, batches)

    def sample_classifier_data(self, task: Task, model: Autoencoders) -> tuple[Tensor, Tensor]:
        """Sample the training set of the softmax, for the candidate classes only.

        The images of a class are used cyclically, and each image is encoded once.

        Returns:
            Latent vectors of shape (samples, latent), and their class indices of shape (samples,).
        """
        samples, sample_labels = task.concat_shots()
        order, class_starts, class_sizes = group_by_class(sample_labels)
        offsets = np.arange(self.latents) % class_sizes[:, None]
        indices = order[class_starts[:, None] + offsets].ravel()
        unique_indices, inverse_indices = np.unique(indices, return_inverse=True)
        image_posteriors = map_features(
            samples.get_subset(unique_indices),
            lambda batch: model.encode_features(to_feature_matrix(batch)),
            2 * self.latent,
        )[torch.from_numpy(inverse_indices)]
        image_labels = sample_labels[torch.from_numpy(indices)].to(task.device)

        vectors_per_novel_class = self.latents if task.shots else 2 * self.latents
        novel_labels = task.novel.nonzero()[:, 0].repeat(vectors_per_novel_class)
        novel_posteriors = model.class_encoder(task.class_vectors)[novel_labels]

        posteriors = torch.cat([image_posteriors, novel_posteriors])
        labels = torch.cat([image_labels, novel_labels])
        is_candidate = task.candidates[labels]
        return sample_latents(posteriors[is_candidate]), labels[is_candidate]

    def _iter_batches(self, task: Task) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the sample indices and the loss weights of each step. Batches are independent."""
        rng = task.make_rng("autoencoder batches")
        sample_count = len(task.labels)
        batch_size = min(self.batch_size, sample_count)
        for epoch in range(self.epochs):
            weights_by_name = self.compute_loss_weights(epoch)
            loss_weights = torch.tensor(list(weights_by_name.values()), device=task.device)
            for _ in range(count_steps(sample_count, batch_size, 1)):
                indices = torch.from_numpy(rng.choice(sample_count, batch_size, replace=False))
                yield indices, loss_weights

    def _train_autoencoders(self, task: Task, model: Autoencoders, key: object) -> None:
        """Fit the feature scaling of `model`, then train it. `key` is that of its cache entry."""
        extrema = to_feature_matrix(task.regions.get_batch(torch.arange(1)))
        for chunk in task.regions.iter_chunks():
            extrema = torch.stack(torch.cat([extrema, to_feature_matrix(chunk)]).aminmax(dim=0))
        model.lowest, model.span = compute_min_and_range(extrema)
        train_with_resume(
            "Training the autoencoders",
            task.shelf.resume_store,
            ["autoencoders", key],
            model,
            partial(self.build_loss_stream, task, model),
            self.build_optimizer(model),
            count_steps(len(task.labels), self.batch_size, self.epochs),
            checkpoints=1,
        )

    def _train_classifiers(self, task: Task, model: Autoencoders) -> LatentClassifiers:
        latents, labels = self.sample_classifier_data(task, model)
        center = torch.zeros_like(latents[0])
        softmax = SoftmaxClassifier(center, len(task.novel), latents.dtype, lr=1e-3, beta1=0.5)
        nn.init.xavier_uniform_(softmax.weight, XAVIER_GAIN)
        epoch_count = self.classifier_epochs
        parameters_by_epoch = []
        with track_progress("Training the classifier", epoch_count) as advance_progress:
            for _ in softmax.iter_epochs(latents, labels, CLASSIFIER_BATCH_SIZE, epoch_count):
                advance_progress(1)
                parameters_by_epoch.append(softmax.get_parameters())
        weights, biases = zip(*parameters_by_epoch, strict=True)
        return LatentClassifiers(model, torch.stack(weights), torch.stack(biases))
