"""The bilinear classifiers that ESZSL, SAE, ALE, SJE and DeViSE share."""

from torch import Tensor, nn

from zslbench.methods.pooled import Classifier, cosines, make_linear_classifier
from zslbench.training.cost_model import ProblemShape, TrainingCost


class BilinearClassifier(nn.Module):
    """Scores a class by the cosine similarity of its vector a and the projected feature x W."""

    def __init__(self, w: Tensor, class_vectors: Tensor) -> None:
        """Wrap trained weights without copying them.

        Args:
            w: The projection, of shape (channels, attributes).
            class_vectors: A matrix of shape (classes, attributes).
        """
        super().__init__()
        self.w = nn.Parameter(w, requires_grad=False)
        self.class_vectors = nn.Buffer(class_vectors)

    def forward(self, features: Tensor) -> Tensor:
        return cosines(features @ self.w, self.class_vectors)


def make_product_classifier(w: Tensor, class_vectors: Tensor) -> Classifier:
    """Return the classifier `features @ w @ class_vectors.T`, in the cheaper order of products.

    Args:
        w: The projection, of shape (channels, attributes), in float32 or float64.
        class_vectors: A float32 matrix of shape (classes, attributes).
    """
    if len(w) * len(class_vectors) <= w.numel() + class_vectors.numel():
        return make_linear_classifier((w @ class_vectors.T.to(w.dtype)).float())
    projection = w.float()
    return lambda features: features @ projection @ class_vectors.T


def estimate_product_testing(size: ProblemShape, checkpoint_count: int) -> TrainingCost:
    """Count the cost of testing classifiers from `make_product_classifier`."""
    weight_count = size.channel_count * size.attribute_count
    factored = TrainingCost.for_testing(size, checkpoint_count, size.attribute_count, weight_count)
    multiplied_out = TrainingCost.for_testing(size, checkpoint_count, size.channel_count)
    return min(factored, multiplied_out, key=lambda cost: cost.multiplications)
