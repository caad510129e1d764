"""The two uses that Composer+ has for the text embedding of a class, both in closed form."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.linalg import solve
from torch.nn import functional

from zslbench.training.linalg import compute_product_std

RIDGE = 0.3


class TextPrior(NamedTuple):
    """A ridge regression from a class's text embedding to its class vector and its prototype."""

    center: Tensor
    """The mean of the seen classes' text embeddings, of shape (dimensions,)."""
    vector_weights: Tensor
    """Of shape (dimensions, attributes)."""
    prototype_weights: Tensor
    """Of shape (dimensions, channels)."""
    weight: Tensor
    """The scalar weight of the prediction, if that of the class's attributes is 1."""

    @classmethod
    def fit(cls, embeddings: Tensor, vectors: Tensor, means: Tensor, weight: float) -> Self:
        """Fit the regression. Each tensor has a row for each seen class.

        Args:
            embeddings: The text embeddings.
            vectors: The unit-length class vectors.
            means: The mean embedding in the kernel ridge branch.
            weight: The value of the field.
        """
        center = embeddings.mean(dim=0)
        keys = functional.normalize(embeddings - center)
        is_dual = len(keys) <= keys.shape[1]  # The smaller of two equivalent systems is solved.
        gram = keys @ keys.T if is_dual else keys.T @ keys
        gram.diagonal().add_(RIDGE)
        projection = solve(gram, keys).T if is_dual else solve(gram, keys.T)
        prototype_weights = projection @ functional.normalize(means)
        return cls(center, projection @ vectors, prototype_weights, center.new_tensor(weight))

    def condition_weights(self, weights: Tensor, embeddings: Tensor) -> Tensor:
        """Move each class's vector and prototype toward those that its text predicts.

        Args:
            weights: Each class's unit-length vector and prototype, of shape (classes, features).
                The row of a class with no attributes is NaN, and becomes the prediction.
            embeddings: The text embeddings, of shape (classes, dimensions).
        """
        keys = embeddings - self.center
        parts = weights.tensor_split([self.vector_weights.shape[1]], dim=1)
        conditioned = []
        for part, matrix in zip(parts, (self.vector_weights, self.prototype_weights), strict=True):
            predicted = functional.normalize(keys @ matrix)
            combined = functional.normalize(part + self.weight * predicted)
            conditioned.append(torch.where(part.isnan(), predicted, combined))
        return torch.cat(conditioned, dim=1)


class TextSimilarity(NamedTuple):
    """A branch that scores a class by a dual encoder's cosine similarity of image and text.

    Scores are the inner products of `embed_features` with `embed_classes`.
    """

    center: Tensor
    """The mean of the seen classes' text embeddings. It changes all scores of a sample equally."""
    score_scale: Tensor

    @classmethod
    def fit(cls, embeddings: Tensor, means: Tensor, score_std: float) -> Self:
        """Scale the seen classes' scores of their mean features to the deviation `score_std`.

        Args:
            embeddings: The seen classes' text embeddings, of shape (seen classes, dimensions).
            means: Their mean L2-normalized pooled features, of the same shape.
            score_std: The standard deviation.
        """
        center = embeddings.mean(dim=0)
        unscaled_std = compute_product_std(means, embeddings - center)
        return cls(center, score_std / unscaled_std.clamp(min=1e-6))

    def embed_features(self, pooled: Tensor) -> Tensor:
        return self.score_scale * functional.normalize(pooled)

    def embed_classes(self, embeddings: Tensor) -> Tensor:
        return embeddings - self.center
