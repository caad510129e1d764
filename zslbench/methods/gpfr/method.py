"""GPFR: an extractor, a repository of its outputs, and a predictor trained on samples of those."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from zslbench.data.dataset import Indices
from zslbench.errors import ZslbenchError
from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.gpfr.attributes import AttributeClassifiers
from zslbench.methods.gpfr.extractor import Extractor, concat_attribute_features
from zslbench.methods.gpfr.probabilities import sample_categorical
from zslbench.methods.gpfr.repository import Repository, compute_confidence
from zslbench.runtime.devices import to_widest_dtype
from zslbench.runtime.progress import track_progress
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.samplers import count_steps, iter_full_batches
from zslbench.training.softmax import SoftmaxClassifier

MAX_REPOSITORY_SAMPLES = 1 << 16
MAX_VECTORS_PER_ITERATION = 1 << 29
UPDATES_PER_SAMPLED_VECTOR = 10
"""The time to sample and gather a vector, in the `updates` of a `TrainingCost`."""
GROUP_CLASS_COUNT = 128
"""The number of classes in a sampled softmax. See `GPFR.full_softmax_limit`."""
GROUP_PSEUDO_SIZE = 10
"""The maximum number of pseudo samples per class on which a group trains."""


class Predictor(NamedTuple):
    """A linear classifier of concatenated attribute features."""

    weight: Tensor
    """A matrix of shape (attributes * width, predicted classes)."""
    bias: Tensor
    """A vector of shape (predicted classes,)."""


class GPFR(AttributeClassifiers):
    """Trains a class predictor on pseudo features that combine real attribute features."""

    version: ClassVar[int] = 1
    """It adds to that of `Method`."""

    positive: float = Field(0.5, ge=0.5, lt=1)
    """Δ+: the minimum probability of a present attribute, or of a multivalued one's label."""
    negative: float = Field(0.5, gt=0, le=0.5)
    """Δ-: the maximum probability of an absent attribute."""
    least: int = Field(50, ge=1)
    """The number of most confident vectors that a bucket stores regardless of those margins."""
    pseudo_size: int = Field(1_000, ge=1)
    """The number of pseudo samples per class and iteration."""
    iterations: int = Field(5, ge=1, le=1_000)
    predictor_epochs: int = Field(1, ge=1, le=1_000)
    predictor_batch_size: int = Field(64, ge=1)
    predictor_lr: float = Field(3e-4, gt=0)
    full_softmax_limit: int = Field(1_024, ge=GROUP_CLASS_COUNT)
    """With more classes, the predictor trains on random groups of them, at a linear cost."""

    @property
    def test_margin(self) -> float:
        return 0.0

    def validate_size(self, size: ProblemShape) -> None:
        super().validate_size(size)
        class_count = self._count_predicted_classes(size)
        if class_count > self.full_softmax_limit:
            return
        vector_count = class_count * self.pseudo_size * self._count_units(size)
        if vector_count > MAX_VECTORS_PER_ITERATION:
            raise ZslbenchError(
                f"With pseudo_size={self.pseudo_size}, an iteration would sample {vector_count:,} "
                f"vectors, and the limit is {MAX_VECTORS_PER_ITERATION:,}. Set `pseudo_size` lower "
                "and `iterations` higher."
            )

    def estimate_classifier_cost(self, size: ProblemShape) -> TrainingCost:
        class_count, unit_count = self._count_predicted_classes(size), self._count_units(size)
        feature_size = unit_count * self.width
        sample_count = self.iterations * class_count * self.pseudo_size
        batch_size = self.predictor_batch_size
        step_count = count_steps(sample_count, batch_size, self.predictor_epochs)
        softmax_size = GROUP_CLASS_COUNT if class_count > self.full_softmax_limit else class_count
        return (
            TrainingCost(updates=UPDATES_PER_SAMPLED_VECTOR * sample_count * unit_count)
            + TrainingCost.for_softmax(step_count, batch_size, softmax_size, feature_size)
            + TrainingCost.for_testing(size, self.iterations, feature_size)
        )

    def fit(self, task: Task) -> Checkpoints:
        class_distributions = self.compute_class_distributions(task)
        is_validation = self.get_validation_mask(task)
        is_predicted = task.candidates.cpu().index_fill(0, task.labels[is_validation], True)
        predicted_classes = is_predicted.nonzero()[:, 0].to(task.device)

        extractor = self.load_or_train_extractor(task)
        repository, feature_mean = self._build_repository(
            task, extractor, class_distributions, ~is_validation
        )
        predictors = self._iter_predictors(
            task, repository, class_distributions[predicted_classes], feature_mean
        )
        if is_validation.any():
            predictors = _iter_best_predictors(
                predictors, task, extractor, predicted_classes, is_validation
            )
        weights, biases = map(torch.stack, zip(*predictors, strict=True))
        return GPFRCheckpoints(
            extractor=extractor,
            weights=weights,
            biases=biases,
            predicted_classes=predicted_classes,
            repository=repository,
            class_distributions=class_distributions,
            rng=task.make_rng("shown"),
        )

    def _count_predicted_classes(self, size: ProblemShape) -> int:
        return min(size.candidate_class_count + self.validation_classes, size.class_count)

    def _build_repository(
        self, task: Task, extractor: Extractor, class_distributions: Tensor, is_training: Tensor
    ) -> tuple[Repository, Tensor]:
        """Return the repository of the samples in `is_training`, and their mean feature vector."""
        rng = task.make_rng("repository")
        indices = np.sort(rng.permutation(is_training.nonzero()[:, 0])[:MAX_REPOSITORY_SAMPLES])
        features = _extract_features(task, extractor, indices)
        # A target may be a probability, so each sample's label is sampled from it.
        targets = self.compute_targets(task, class_distributions, torch.from_numpy(indices))
        labels = sample_categorical(targets, torch.arange(len(targets), device=task.device), rng).T
        if self.group == 1:
            thresholds = [1 - self.negative, self.positive]
        else:
            thresholds = [self.positive] * self.group
        confidence = compute_confidence(extractor.compute_log_probabilities(features))
        repository = Repository(
            features, labels, confidence, confidence.new_tensor(thresholds), self.least
        )
        return repository, concat_attribute_features(features).mean(dim=0)

    def _iter_predictors(
        self, task: Task, repository: Repository, class_distributions: Tensor, feature_mean: Tensor
    ) -> Iterator[Predictor]:
        """Yield the predictor of the given classes after each iteration on new pseudo features."""
        class_count = len(class_distributions)
        rng = task.make_rng("pseudo features")
        create_classifier = partial(
            SoftmaxClassifier, feature_mean, dtype=task.dtype, lr=self.predictor_lr
        )
        train_classifier = partial(self._train_on_pseudo_features, repository, rng)

        def iter_full_softmax() -> Iterator[Predictor]:
            classifier = create_classifier(class_count)
            while True:
                train_classifier(classifier, class_distributions, self.pseudo_size)
                yield Predictor(*classifier.get_parameters())

        def iter_sampled_softmax() -> Iterator[Predictor]:
            # Adam divides by the gradient's RMS, which is this much lower in the full softmax.
            lr = self.predictor_lr * math.sqrt(class_count / GROUP_CLASS_COUNT)
            # Momentum would apply one group's gradient to the next group's classes.
            classifier = create_classifier(GROUP_CLASS_COUNT, lr=lr, beta1=0.0)
            weight = feature_mean.new_zeros(class_count, len(feature_mean))
            bias = feature_mean.new_zeros(class_count)
            pseudo_size = min(self.pseudo_size, GROUP_PSEUDO_SIZE)
            group_count = count_steps(
                class_count, GROUP_CLASS_COUNT, self.pseudo_size / pseudo_size
            )
            groups = map(task.to_device, iter_full_batches(class_count, GROUP_CLASS_COUNT, rng))
            while True:
                for classes in islice(groups, group_count):
                    classifier.weight.copy_(weight[classes].T)
                    classifier.bias.copy_(bias[classes])
                    train_classifier(classifier, class_distributions[classes], pseudo_size)
                    weight[classes], bias[classes] = classifier.weight.T, classifier.bias
                yield Predictor(weight.T.clone(), bias - weight @ feature_mean)

        is_sampled = class_count > self.full_softmax_limit
        predictors = iter_sampled_softmax() if is_sampled else iter_full_softmax()
        with track_progress("Training the predictor", self.iterations) as add_progress:
            for predictor in islice(predictors, self.iterations):
                add_progress(1)
                yield predictor

    def _train_on_pseudo_features(
        self,
        repository: Repository,
        rng: np.random.Generator,
        classifier: SoftmaxClassifier,
        class_distributions: Tensor,
        pseudo_size: int,
    ) -> None:
        """Sample `pseudo_size` features of each of the classifier's classes, and train on them."""
        device = class_distributions.device
        labels = torch.arange(len(class_distributions), device=device).repeat(pseudo_size)
        vector_indices = repository.sample_indices(class_distributions, labels, rng)
        for _ in range(self.predictor_epochs):
            order = torch.from_numpy(rng.permutation(len(labels))).to(device)
            index_batches = order.split(self.predictor_batch_size)
            label_batches = labels[order].split(self.predictor_batch_size)
            for indices, batch_labels in zip(index_batches, label_batches, strict=True):
                features = repository.gather_features(vector_indices.index_select(0, indices))
                classifier.step(features, batch_labels)


def _extract_features(task: Task, extractor: Extractor, indices: Indices) -> Tensor:
    """Return the features of some training samples, with shape (attributes, width, samples)."""
    chunks = task.regions.get_subset(indices).iter_chunks()
    return torch.cat([extractor(chunk) for chunk in chunks], dim=2)


def _iter_best_predictors(
    predictors: Iterator[Predictor],
    task: Task,
    extractor: Extractor,
    predicted_classes: Tensor,
    is_validation: Tensor,
) -> Iterator[Predictor]:
    """Replace each predictor by the best one so far, which is the paper's validation.

    The criterion is the per-class accuracy on the validation classes, with those classes and the
    novel ones as candidates. The later predictor wins a tie.
    """
    validation_indices = np.flatnonzero(is_validation)
    features = concat_attribute_features(_extract_features(task, extractor, validation_indices))
    labels = task.labels[is_validation].to(task.device)
    is_candidate = task.novel[predicted_classes] | torch.isin(predicted_classes, labels)
    candidate_classes = predicted_classes[is_candidate]
    sample_weights = 1 / to_widest_dtype(labels.bincount()[labels])
    best_accuracy_sum = -1.0
    for predictor in predictors:
        scores = features @ predictor.weight + predictor.bias
        predicted_labels = candidate_classes[scores[:, is_candidate].argmax(dim=1)]
        accuracy_sum = round(sample_weights[predicted_labels == labels].sum().item(), 9)
        if accuracy_sum >= best_accuracy_sum:
            best_accuracy_sum = accuracy_sum
            best_predictor = predictor
        yield best_predictor


@dataclass(frozen=True)
class GPFRCheckpoints:
    """The predictor after each iteration. It implements `GenerativeCheckpoints` too."""

    extractor: Extractor
    weights: Tensor
    """The predictors' weights, of shape (iterations, attributes * width, predicted classes)."""
    biases: Tensor
    """The predictors' biases, of shape (iterations, predicted classes)."""
    predicted_classes: Tensor
    """The indices of the candidate and validation classes."""
    repository: Repository
    class_distributions: Tensor
    """The probabilities of all classes, of shape (classes, attributes, values)."""
    rng: np.random.Generator
    """The generator of `sample_pseudo_features`."""

    @property
    def steps(self) -> list[int]:
        return list(range(1, len(self.weights) + 1))

    def scores(self, regions: Tensor) -> Tensor:
        """Return scores of shape (iterations, batch, classes), with 0 for unpredicted classes."""
        logits = self.extract_real_features(regions) @ self.weights + self.biases[:, None]
        scores = logits.new_zeros(*logits.shape[:2], len(self.class_distributions))
        return scores.index_copy_(2, self.predicted_classes, logits)

    def extract_real_features(self, regions: Tensor) -> Tensor:
        return concat_attribute_features(self.extractor(regions))

    def sample_pseudo_features(self, classes: Tensor) -> Tensor:
        indices = self.repository.sample_indices(self.class_distributions, classes, self.rng)
        return self.repository.gather_features(indices)
