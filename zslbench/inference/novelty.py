"""Scoring how unlike all of a model's candidates an image is."""

import torch
from torch import Tensor
from torch.nn import functional

from zslbench.inference.calibration import NoveltyDetector
from zslbench.inference.output_layer import OutputLayer

RIVAL_COUNT = 5
SPAN_RIDGE = 0.03


class NoveltyScorer:
    """Compares the best candidate with all other classes, including the excluded ones."""

    def __init__(self, layer: OutputLayer) -> None:
        layers: list[OutputLayer] = [layer, layer.excluded] if layer.excluded else [layer]
        self._layer = layer
        self._attribute_count = layer.attribute_count
        self._seen_basis = self._typical_scores = None
        if hubness_correction := layer.classifier.hubness_correction:
            seen_means = hubness_correction.class_means
            weights = torch.cat([part.weights[:, : seen_means.shape[1]] for part in layers])
            novel = torch.cat([part.novel for part in layers])
            own_scores = (weights @ seen_means.T).amax(dim=1)
            self._typical_scores = torch.where(novel, own_scores[~novel].mean(), own_scores)
            self._seen_basis = _compute_basis(seen_means[:, self._attribute_count :])

    def compute_statistics(self, embeddings: Tensor, candidate_scores: Tensor) -> dict[str, Tensor]:
        """Return values of shape (batch,), each of which may only lower the novelty as it rises.

        Model files store a weight under each name, so a name's meaning must never change. A
        negated value predicts a high score for known and unknown images alike, and discounts it.

        Args:
            embeddings: Of shape (batch, features).
            candidate_scores: The layer's scores of `embeddings`, of shape (batch, candidates).
        """
        best_scores, labels = candidate_scores.max(dim=1)
        scores = candidate_scores
        if excluded := self._layer.excluded:
            scores = torch.cat([scores, excluded.compute_scores(embeddings)], dim=1)
        statistics = {
            "score": best_scores,
            "log_probability": best_scores - scores.logsumexp(dim=1),
            "is_novel": self._layer.novel[labels].float(),
            "negated_attribute_norm": -embeddings[:, : self._attribute_count].norm(dim=1),
        }
        rival_count = min(RIVAL_COUNT, scores.shape[1] - 1)
        rivals = scores.scatter(1, labels[:, None], -torch.inf).topk(rival_count).values
        gaps = best_scores[:, None] - rivals if rival_count else torch.zeros_like(scores)
        statistics |= {"gap": gaps[:, 0], "mean_gap": gaps.mean(dim=1)}
        if self._seen_basis is not None and self._typical_scores is not None:
            features = embeddings[:, self._attribute_count :][:, : self._seen_basis.shape[1]]
            projections = functional.normalize(features, dim=1) @ self._seen_basis.T
            statistics["negated_seen_projection"] = -projections.norm(dim=1)
            statistics["negated_typical_score"] = -self._typical_scores[labels]
        return statistics

    def compute_novelty(
        self, detector: NoveltyDetector, embeddings: Tensor, candidate_scores: Tensor
    ) -> Tensor:
        """Return values from 0 to 1, of shape (batch,), from those of `compute_statistics`."""
        statistics = self.compute_statistics(embeddings, candidate_scores)
        logits = [
            torch.stack([weight * statistics[name] for name, weight in model.weights.items()]).sum(
                0
            )
            + model.bias
            for model in (detector.near, detector.far)
        ]
        return torch.maximum(*logits).sigmoid()


def _compute_basis(rows: Tensor) -> Tensor:
    """Return rows of the same span, which are orthonormal but for `SPAN_RIDGE`."""
    directions = functional.normalize(rows, dim=1)
    gram = directions @ directions.T
    gram.diagonal().add_(SPAN_RIDGE)
    cholesky_factor = torch.linalg.cholesky(gram)
    basis: Tensor = torch.linalg.solve_triangular(cholesky_factor, directions, upper=False)
    return basis
