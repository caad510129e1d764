"""A phase's evaluation samples as embeddings, on which sets of candidates are tried out."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from zslbench.data.archive import DatasetArchive
from zslbench.data.dataset import Indices, Mask
from zslbench.data.splits.shots import rank_test_samples
from zslbench.execution.phases import Phase
from zslbench.inference.calibration import Calibration
from zslbench.inference.candidates import Candidates
from zslbench.inference.output_layer import OutputLayer
from zslbench.methods.composer.plus.examples import Examples
from zslbench.methods.composer.recogniser import Recogniser

MAX_SAMPLES_PER_CLASS = 100
MAX_SCORED_SAMPLE_COUNT = 5_000
"""A calibration has few parameters. With this limit, its scores grow only with the class count."""
UNKNOWN_LABEL = -1


class Scenario(NamedTuple):
    """An output layer, and the samples of a fold that are not its examples."""

    layer: OutputLayer
    embeddings: Tensor
    """All of the fold's, so that scenarios share them."""
    rows: Indices
    """The samples' indices into `embeddings`."""
    labels: Indices
    """Each sample's index among the candidates, or `UNKNOWN_LABEL` if its class is none of them."""

    def subsample_rows(self) -> Self:
        """Keep about `MAX_SCORED_SAMPLE_COUNT` samples, spread evenly over the classes.

        The seen, the novel and the unknown classes keep their proportions, and at least one sample.
        """
        stride = math.ceil(len(self.rows) / MAX_SCORED_SAMPLE_COUNT)
        order = self.labels.argsort(kind="stable")
        labels = self.labels[order]
        groups = np.where(labels == UNKNOWN_LABEL, -1, self.layer.novel.cpu().numpy()[labels])
        indices = np.sort(
            np.concatenate([order[groups == group][::stride] for group in np.unique(groups)])
        )
        return self._replace(rows=self.rows[indices], labels=self.labels[indices])

    def select_embeddings(self, rows: Indices) -> Tensor:
        return self.embeddings[torch.from_numpy(rows).to(self.embeddings.device)]

    def compute_known_scores(self) -> tuple[Tensor, Indices]:
        """Return the scores, on the CPU, and the labels of the samples of the candidates."""
        is_known = self.labels != UNKNOWN_LABEL
        scores = self.layer.compute_scores(self.select_embeddings(self.rows[is_known]))
        return scores.cpu(), self.labels[is_known]


@dataclass(frozen=True)
class EmbeddedFold:
    """The model of one phase, and up to `MAX_SAMPLES_PER_CLASS` of its samples of each class."""

    classifier: Recogniser
    candidates: Candidates
    """All of the phase's classes."""
    embeddings: Tensor
    """Of shape (samples, features), on the classifier's device."""
    labels: Indices
    ranks: Indices
    """Each sample's index within its class. With `--shots K`, those below K are the shots."""

    @classmethod
    def from_phase(
        cls, phase: Phase, classifier: Recogniser, archive: DatasetArchive, seed: int
    ) -> Self:
        partition, dataset = phase.partition, archive.dataset
        ranks = rank_test_samples(partition, dataset, archive.content_hashes, seed)
        rows = np.flatnonzero((ranks >= 0) & (ranks < MAX_SAMPLES_PER_CLASS))
        embeddings = classifier.embed_sample_set(phase.test_samples.get_subset(rows))
        text = phase.task.text
        candidates = Candidates(
            names=[dataset.classes[label] for label in partition.classes],
            kinds=["novel" if is_novel else "seen" for is_novel in partition.novel],
            class_attributes=phase.task.descriptions.cpu().double().numpy(),
            text_embeddings=text.embeddings.cpu().numpy() if text else None,
        )
        return cls(classifier, candidates, embeddings, partition.test_labels[rows], ranks[rows])

    @property
    def is_novel(self) -> Mask:
        """Of shape (classes,)."""
        return self.candidates.is_novel

    def count_samples(self) -> Indices:
        """Return the number of samples of each class."""
        return np.bincount(self.labels, minlength=len(self.candidates.names))

    def build_scenario(
        self,
        margin: float,
        calibration: Calibration,
        is_candidate: Mask | None = None,
        example_count: int = 0,
        is_described: bool = True,
    ) -> Scenario:
        """Build the output layer as `predict` would.

        Args:
            margin: As for `OutputLayer.from_candidates`.
            calibration: As for `OutputLayer.from_candidates`.
            is_candidate: Marks the classes that the layer has. The default is all of them.
            example_count: The number of examples of each novel candidate.
            is_described: Whether the novel candidates keep their attribute values.
        """
        is_novel = self.is_novel
        if is_candidate is None:
            is_candidate = np.ones_like(is_novel)
        labels = np.where(is_candidate, is_candidate.cumsum() - 1, UNKNOWN_LABEL)[self.labels]
        candidates = self.candidates.get_subset(np.flatnonzero(is_candidate))
        if not is_described:
            candidates.class_attributes[is_novel[is_candidate]] = np.nan
        is_example = (is_novel & is_candidate)[self.labels] & (self.ranks < example_count)
        examples = None
        if is_example.any():
            example_rows = torch.from_numpy(np.flatnonzero(is_example)).to(self.embeddings.device)
            examples = Examples(self.embeddings[example_rows], torch.from_numpy(labels[is_example]))
        layer = OutputLayer.from_candidates(
            self.classifier, candidates, examples, margin, calibration
        )
        return Scenario(layer, self.embeddings, np.flatnonzero(~is_example), labels[~is_example])
