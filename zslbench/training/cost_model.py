"""Approximate operation counts of a training and its testing, and their time on a device."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol, Self, runtime_checkable

import torch

from zslbench.runtime.compute import Compute

STEP_OVERHEAD_SECONDS = {"cpu": 1e-3, "cuda": 3e-4, "mps": 2e-3}
LOOP_ITERATION_SECONDS = 2e-5
IMAGE_SECONDS = 6e-4
SCORE_SECONDS = 3e-9
RANKED_SCORE_SECONDS = 2e-8
MULTIPLICATIONS_PER_SOFTMAX_SCORE = 100
"""The time that a loss and its gradient take for each class score, in multiplications."""
BYTES_PER_UPDATE = 40
"""The memory traffic per weight of an Adam step and of rounding the weight and its gradient."""
PEAK_THROUGHPUT_FRACTION = {"cpu": 0.6, "cuda": 0.15, "mps": 0.3}
"""The throughput of a network's small matrix multiplications, relative to one large one."""


class ProblemShape(NamedTuple):
    """The dimensions of a training, which are known before any feature is extracted."""

    sample_count: int
    class_count: int
    attribute_count: int
    region_count: int
    channel_count: int
    backbone_multiplications: float
    """The number of multiplications in the backbone's forward pass on one image."""
    novel_class_count: int = 0
    candidate_class_count: int = 0
    backbone_stage_count: int = 0
    test_sample_count: int = 0
    novel_test_sample_count: int = 0

    @property
    def seen_class_count(self) -> int:
        return self.class_count - self.novel_class_count


@dataclass(frozen=True)
class TrainingCost:
    """Operation counts that do not depend on the device. `+` combines those of several stages."""

    steps: float = 0
    multiplications: float = 0
    updates: float = 0
    """The number of times that a single weight is updated."""
    loop_iterations: float = 0
    """The iterations of Python loops over single samples."""
    images: float = 0
    """The number of images that are decoded and cropped."""
    scores: float = 0
    """The number of class scores that are evaluated, over all test samples and checkpoints."""
    ranked_scores: float = 0
    """The number of those that are also stored and ranked, for the retrieval metric."""

    @classmethod
    def for_layers(cls, steps: float, rows: float, weights: float) -> "TrainingCost":
        """Count the cost of training linear layers.

        Args:
            steps: The number of optimizer steps.
            rows: The number of input vectors per step.
            weights: The total number of weights in the layers.
        """
        return cls(steps, multiplications=3 * steps * rows * weights, updates=steps * weights)

    @classmethod
    def for_class_scores(cls, rows: float, class_count: float, vector_size: float) -> Self:
        """Count the cost of a loss on the inner products of `rows` vectors with constant ones."""
        per_score = 2 * vector_size + MULTIPLICATIONS_PER_SOFTMAX_SCORE
        return cls(multiplications=rows * class_count * per_score)

    @classmethod
    def for_softmax(cls, steps: float, rows: float, class_count: float, vector_size: float) -> Self:
        """Count the cost of training a linear classifier on constant inputs, `rows` per step."""
        scoring = cls.for_class_scores(steps * rows, class_count, vector_size)
        # Such a step has no autograd, so it has about a quarter of the overhead.
        return cls(steps / 4, scoring.multiplications, steps * class_count * vector_size)

    @classmethod
    def for_testing(
        cls, shape: ProblemShape, checkpoint_count: float, embedding_size: float, weights: float = 0
    ) -> Self:
        """Count the cost of scoring the test samples and of evaluating the scores.

        Args:
            shape: Has the counts of test samples and of classes.
            checkpoint_count: The number of models that are tested.
            embedding_size: The length of the vectors whose inner product is a class score.
            weights: The multiplications with which one model embeds one sample.
        """
        row_count = checkpoint_count * shape.test_sample_count
        novel_row_count = checkpoint_count * shape.novel_test_sample_count
        return cls(
            multiplications=row_count * (weights + embedding_size * shape.class_count),
            loop_iterations=checkpoint_count * shape.novel_class_count + row_count / 10,
            scores=row_count * shape.class_count,
            ranked_scores=novel_row_count * shape.novel_class_count,
        )

    @classmethod
    def for_loading(cls, shape: ProblemShape) -> Self:
        """Count the cost that any method has of partitioning and reading the samples."""
        sample_count = shape.sample_count + shape.test_sample_count
        value_count = sample_count * shape.region_count * shape.channel_count
        return cls(updates=value_count, loop_iterations=sample_count)

    @classmethod
    def for_backbone(
        cls,
        training_image_count: float,
        shape: ProblemShape,
        inference_image_count: float = 0,
        trainable_fraction: float = 1,
    ) -> "TrainingCost":
        """Count the cost of passing images through the backbone.

        Training all layers counts as six forward passes: three matrix multiplications per layer,
        and as much again for the other operations.
        """
        passes_per_training_image = 1 + 5 * trainable_fraction
        pass_count = passes_per_training_image * training_image_count + inference_image_count
        return cls(
            multiplications=pass_count * shape.backbone_multiplications,
            images=training_image_count + inference_image_count,
        )

    def __add__(self, other: "TrainingCost") -> "TrainingCost":
        return TrainingCost(*(getattr(self, key) + value for key, value in vars(other).items()))

    def __sub__(self, other: "TrainingCost") -> "TrainingCost":
        return TrainingCost(*(getattr(self, key) - value for key, value in vars(other).items()))


@runtime_checkable
class SharedStageMethod(Protocol):
    """A method whose `estimate_cost` includes a stage that is cached by `shared_stage_key`."""

    def estimate_shared_cost(self, size: ProblemShape) -> TrainingCost:
        """Count the operations of that stage."""


@cache
def calibrate_cost_model(compute: Compute) -> Callable[[TrainingCost], float]:
    """Time a matrix multiplication and a copy, and return a function from a cost to seconds."""
    device_type = compute.device.type
    size = 4096 if device_type == "cuda" else 768
    matrix = torch.ones(size, size, dtype=compute.dtype, device=compute.device)
    source, target = torch.ones(2, 2 * size * size + (16 << 20), device=compute.device)

    matmul_seconds = _measure_min_seconds(lambda: matrix @ matrix)
    copy_seconds = _measure_min_seconds(lambda: target.copy_(source))
    multiplication_seconds = matmul_seconds / size**3 / PEAK_THROUGHPUT_FRACTION[device_type]
    update_seconds = BYTES_PER_UPDATE * copy_seconds / (2 * source.nbytes)

    def estimate_seconds(cost: TrainingCost) -> float:
        return (
            cost.steps * STEP_OVERHEAD_SECONDS[device_type]
            + cost.multiplications * multiplication_seconds
            + cost.updates * update_seconds
            + cost.loop_iterations * LOOP_ITERATION_SECONDS
            + cost.images * IMAGE_SECONDS
            + cost.scores * SCORE_SECONDS
            + cost.ranked_scores * RANKED_SCORE_SECONDS
        )

    return estimate_seconds


def _measure_min_seconds(operation: Callable[[], torch.Tensor], repeats: int = 5) -> float:
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        operation().view(-1)[0].item()  # Reading a value synchronizes with the device.
        durations.append(time.perf_counter() - start)
    return min(durations)
