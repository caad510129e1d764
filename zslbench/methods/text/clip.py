"""CLIP's zero-shot classifier (Radford et al. 2021), which is not trained."""

from typing import ClassVar

from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.pooled import PooledMethod, Scorer, cosines
from zslbench.training.cost_model import ProblemShape, TrainingCost

LOGIT_SCALE = 100.0


class CLIP(PooledMethod):
    """Scores a class by the cosine similarity of the image's embedding and its text's."""

    needs_dual_encoder: ClassVar[bool] = True
    reads_training_samples: ClassVar[bool] = False

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        return TrainingCost.for_testing(size, 1, size.channel_count)

    def fit(self, task: Task) -> Checkpoints:
        return Scorer.of({1: lambda features: LOGIT_SCALE * cosines(features, task.class_vectors)})
