"""GPFR's supervised baseline (CSLM): the same network, trained end to end on class labels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.gpfr.batched_linear import BatchedLinear
from zslbench.methods.gpfr.extractor import Extractor, concat_attribute_features
from zslbench.methods.gpfr.network import ExtractorMethod, FinalCheckpoint
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.samplers import count_steps


class EndToEnd(ExtractorMethod):
    """Trains the extractor and a linear predictor jointly, with no attribute labels."""

    def estimate_classifier_cost(self, size: ProblemShape) -> TrainingCost:
        feature_size = self._count_units(size) * self.width
        step_count = count_steps(size.sample_count, self.batch_size, self.epochs)
        training = TrainingCost.for_layers(
            step_count, self.batch_size, feature_size * size.class_count
        )
        return training + TrainingCost.for_testing(size, 1, feature_size)

    def fit(self, task: Task) -> Checkpoints:
        with task.fork_torch_rng("extractor"):
            extractor = self.create_extractor(task).to(task.device)
            extractor.fit_encoder(task.regions)
            model = _EndToEndClassifier(extractor, class_count=len(task.novel)).to(task.device)
            self.train_model(
                "Training end to end",
                model,
                model.compute_loss,
                lambda indices: (task.regions.get_batch(indices), task.labels[indices]),
                torch.arange(len(task.labels)),
            )
        return FinalCheckpoint(model.requires_grad_(False).eval())


class _EndToEndClassifier(nn.Module):
    def __init__(self, extractor: Extractor, class_count: int) -> None:
        super().__init__()
        attribute_count, _, width = extractor.classifiers.weight.shape
        self.extractor = extractor
        self.predictor = BatchedLinear(1, attribute_count * width, class_count)

    def forward(self, regions: Tensor) -> Tensor:
        """Map a batch of samples to scores of shape (batch, classes)."""
        return concat_attribute_features(self.predictor(self.extractor(regions).flatten(0, 1)))

    def compute_loss(self, regions: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self(regions), labels)
