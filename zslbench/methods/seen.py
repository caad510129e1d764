"""The pooled training set, for methods that hold all of it in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from zslbench.methods.base import Task
from zslbench.methods.pooled import map_features
from zslbench.runtime.devices import get_widest_dtype
from zslbench.training.class_statistics import CHUNK_ROWS, average_by_class, sum_by_class
from zslbench.training.linalg import compute_gram
from zslbench.training.scalers import Scaling, fit_scaler


@dataclass(frozen=True)
class Seen:
    """The pooled features of all training samples of the seen classes, on the task's device.

    Create it with `Seen.of(task, scaling)`. It has no hooks, and it holds no shots.
    """

    features: Tensor
    """Scaled float32 features of shape (samples, channels)."""
    labels: Tensor
    """Indices into `classes`, of shape (samples,)."""
    classes: Tensor
    """The task's indices of the seen classes in ascending order, of shape (seen_classes,)."""
    vectors: Tensor
    """Class vectors of shape (seen_classes, attributes)."""
    scale: Callable[[Tensor], Tensor]
    """Applies the scaling of `features` to other features of shape (batch, channels)."""

    @classmethod
    def of(cls, task: Task, scaling: Scaling = "none") -> Self:
        """Load the training features of `task`, then fit `scaling` to them and apply it."""
        features = map_features(task.regions, lambda batch: batch[:, 0], task.regions.channel_count)
        scale = fit_scaler(scaling, features)
        classes, labels = task.labels.to(task.device).unique(return_inverse=True)
        seen = cls(features, labels, classes, task.class_vectors[classes], scale)
        seen.transform_features(scale)
        return seen

    @property
    def counts(self) -> Tensor:
        """The number of samples of each class, with shape (seen_classes,)."""
        return self.labels.bincount()

    def transform_features(self, function: Callable[[Tensor], Tensor]) -> None:
        """Apply the row-wise `function` to `features` in place, one chunk at a time."""
        for chunk in self.features.split(CHUNK_ROWS):
            chunk.copy_(function(chunk))

    def compute_class_sums(self) -> Tensor:
        """Return each class's sum of features in float64, with shape (seen_classes, channels)."""
        return sum_by_class(self.features, self.labels, len(self.classes))

    def means(self) -> Tensor:
        """Return each class's mean feature in float32, with shape (seen_classes, channels)."""
        return average_by_class(self.features, self.labels, len(self.classes))

    def compute_gram(self) -> Tensor:
        """Return the Gram matrix XᵀX in float64, with shape (channels, channels)."""
        return compute_gram(self.features, get_widest_dtype(self.features.device))
