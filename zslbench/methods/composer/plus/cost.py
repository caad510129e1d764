"""The operation counts of Composer+, for the time estimate."""

from typing import NamedTuple

from zslbench.methods.composer.plus.ensemble import POOLED_COMPONENT_COUNT
from zslbench.methods.composer.plus.whitening import WHITENING_REGION_COUNT
from zslbench.training.cost_model import ProblemShape, TrainingCost

PCA_PASS_COUNT = 5
"""The number of multiplications of the rows by a basis in `compute_principal_components`."""


class BranchShapes(NamedTuple):
    """The dimensions of the attention's input, which depend on the feature layout."""

    problem: ProblemShape
    region_count: int
    channel_count: int
    component_count: int

    def estimate_training(
        self, step_count: int, batch_size: int, sampled_region_count: int
    ) -> TrainingCost:
        """Count the cost of the cached stage, which fits both branches."""
        size, ridge_size = self.problem, self._ridge_size
        seen_count = size.seen_class_count
        batch_size = min(batch_size, seen_count)
        whitening = (
            PCA_PASS_COUNT * WHITENING_REGION_COUNT * self.channel_count * self.component_count
        )
        pooled_pca = PCA_PASS_COUNT * size.channel_count * self._pooled_component_count
        embedding = size.sample_count * (
            self._region_multiplications + pooled_pca + 2 * ridge_size**2
        )
        regression = seen_count**3 / 3 + seen_count**2 * (size.attribute_count + ridge_size)
        row_count = batch_size * sampled_region_count
        return (
            TrainingCost.for_layers(step_count, row_count, self._attention_weight_count)
            + TrainingCost.for_class_scores(
                step_count * batch_size, seen_count, size.attribute_count
            )
            + TrainingCost(multiplications=whitening + embedding + regression)
        )

    def estimate_inference(self) -> TrainingCost:
        """Count the cost of the prototypes, the hubness correction and testing."""
        size = self.problem
        embedding_size = size.attribute_count + self._ridge_size
        class_pair_count = (size.class_count + size.novel_class_count) * size.seen_class_count
        ridge_input_size = size.channel_count + size.attribute_count + self.component_count
        per_sample = self._region_multiplications + ridge_input_size * self._ridge_size
        testing = TrainingCost.for_testing(size, 1, embedding_size, per_sample)
        return testing + TrainingCost(multiplications=class_pair_count * embedding_size)

    @property
    def _attention_weight_count(self) -> int:
        return 2 * self.component_count * self.problem.attribute_count

    @property
    def _region_multiplications(self) -> int:
        """The multiplications that whiten and score all regions of one sample."""
        whitening_weight_count = self.channel_count * self.component_count
        return self.region_count * (whitening_weight_count + self._attention_weight_count)

    @property
    def _pooled_component_count(self) -> int:
        return min(POOLED_COMPONENT_COUNT, self.problem.channel_count)

    @property
    def _ridge_size(self) -> int:
        """The length of a prototype."""
        return self._pooled_component_count + self.problem.attribute_count + self.component_count
