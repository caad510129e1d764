"""The interface between a method and the runner."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn import functional

from zslbench.errors import ZslbenchError
from zslbench.features.input_spec import FeatureLayout, InputKind, InputSpec, LabelLevel
from zslbench.features.sample_set import SampleSet
from zslbench.runtime.devices import fork_global_rng, move_to_device
from zslbench.specs.definition import FROZEN_CONFIG
from zslbench.storage.artifact_cache import ArtifactCache
from zslbench.training.cost_model import ProblemShape, TrainingCost


class Shots(NamedTuple):
    """An equal number of training samples of each novel class, sorted by class."""

    regions: SampleSet
    labels: Tensor
    """Class indices of shape (samples,), on the CPU."""


class ClassText(NamedTuple):
    """The embedded name or sentences of each class."""

    embeddings: Tensor
    """L2-normalized, of shape (classes, dimensions)."""
    is_in_feature_space: bool
    """Whether they and the pooled features come from the two towers of one dual encoder."""
    is_class_vector: bool
    """Whether `Task.class_vectors` has them too, in place of attributes."""


@dataclass(frozen=True)
class Task:
    """Everything that a method may train on. It holds no test sample.

    Tensors are on the device unless stated otherwise.
    """

    regions: SampleSet
    """The training samples, whose batches have the shape that `Method.input_spec` asks for."""
    labels: Tensor
    """Class indices of shape (samples,), on the CPU."""
    class_vectors: Tensor
    """L2-normalized, of shape (classes, attributes): the attributes, or `--class-vectors`."""
    descriptions: Tensor
    """The same vectors on their original scale."""
    novel: Tensor
    """A mask of shape (classes,): true for classes with no training sample other than shots."""
    candidates: Tensor
    """A mask of shape (classes,): true for classes whose scores are evaluated."""
    attribute_vectors: Tensor
    """Word vectors of shape (attributes, dimensions). It has no columns if they are not used."""
    seed: int
    shelf: ArtifactCache
    """Caches stages that other methods or hyperparameters can reuse on this task.

    Tasks that differ only in `candidates` or `shots` share their entries.
    """
    attribute_labels: Tensor | None = None
    """Per-sample labels of shape (samples, attributes), on the CPU, if requested and available."""
    shots: Shots | None = None
    text: ClassText | None = None
    """It is set if `--class-vectors` includes names or sentences."""

    @property
    def device(self) -> torch.device:
        return self.regions.compute.device

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of large matrix multiplications."""
        return self.regions.compute.dtype

    @property
    def channel_count(self) -> int:
        """The length of a pooled feature vector, or of one region's."""
        return self.regions.channel_count

    @property
    def attribute_count(self) -> int:
        """The length of a class vector."""
        return self.class_vectors.shape[1]

    @property
    def shots_per_class(self) -> int:
        return 0 if self.shots is None else len(self.shots.labels) // int(self.novel.sum())

    def make_rng(self, stream: str) -> np.random.Generator:
        """Return a generator that depends only on the seed and on the name `stream`."""
        return np.random.default_rng([self.seed, *stream.encode()])

    @contextmanager
    def fork_torch_rng(self, stream: str) -> Iterator[None]:
        """Seed torch's global generator from `make_rng(stream)`, and restore it afterwards."""
        with fork_global_rng(self.device):
            torch.manual_seed(int(self.make_rng(stream).integers(1 << 62)))
            yield

    def to_device(self, tensor: Tensor) -> Tensor:
        """Copy `tensor` to the device without host synchronization."""
        return move_to_device(tensor, self.device)

    def concat_shots(self) -> tuple[SampleSet, Tensor]:
        """Return the training samples followed by any shots, and their labels."""
        if self.shots is None:
            return self.regions, self.labels
        samples = self.regions.concat_samples(self.shots.regions)
        return samples, torch.cat([self.labels, self.shots.labels])

    def autocast(self) -> torch.autocast:
        """Return a context in which layers compute in the run's precision."""
        is_mixed = self.dtype == torch.bfloat16
        return torch.autocast(self.device.type, torch.bfloat16, enabled=is_mixed)

    def compute_seen_loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Return the mean cross-entropy over the seen classes only.

        Args:
            scores: Of all classes, with shape (batch, classes).
            labels: Class indices of shape (batch,).
        """
        return functional.cross_entropy(scores.float().masked_fill(self.novel, -torch.inf), labels)

    def get_margin_offsets(self, margin: float) -> Tensor:
        """Return `margin` for novel classes and `-margin` for seen ones, with shape (classes,)."""
        return compute_margin_offsets(self.novel, margin)


def compute_margin_offsets(novel: Tensor, margin: float) -> Tensor:
    """Return `margin` where the mask `novel` is true, and `-margin` elsewhere."""
    return torch.where(novel, margin, -margin)


class Checkpoints(Protocol):
    """The models that one training passed through."""

    @property
    def steps(self) -> list[int]:
        """The training step of each checkpoint, in ascending order."""

    def scores(self, regions: Tensor) -> Tensor:
        """Compute class scores at every checkpoint, before any margin is added.

        Args:
            regions: A batch of the method's `InputKind`, by default with shape
                (batch, regions, channels).

        Returns:
            Scores of shape (checkpoints, batch, classes).
        """


@runtime_checkable
class GenerativeCheckpoints(Protocol):
    """Checkpoints whose generated features can be plotted beside real ones."""

    def extract_real_features(self, regions: Tensor) -> Tensor:
        """Map a batch of samples to features of shape (batch, features)."""

    def sample_pseudo_features(self, classes: Tensor) -> Tensor:
        """Map class indices of shape (batch,) to generated features of shape (batch, features)."""


class CompositionTrace(NamedTuple):
    """One step of feature composition, for the figures of `composer-pictures`."""

    samples: Tensor
    """Indices of training samples, of shape (samples,): the batch, then any fixed sources."""
    labels: Tensor
    """The batch's class indices, of shape (batch,)."""
    targets: Tensor
    """The novel classes that features are composed for, of shape (batch,)."""
    source_indices: Tensor
    """Each composed attribute's source as an index into `samples`, of shape (batch, attributes)."""
    attribute_scores: Tensor
    """Of shape (samples, attributes)."""
    attention: Tensor
    """Of shape (samples, regions, attributes)."""
    attribute_vectors: Tensor
    """After training, of shape (attributes, dimensions)."""


@runtime_checkable
class ComposingMethod(Protocol):
    """A method that can show how it composes features."""

    def trace_composition(self, task: Task) -> CompositionTrace: ...


class Method(BaseModel):
    """The base class of all methods.

    Its fields are the hyperparameters: `--set` overrides them, and every result records them.
    Only `fit` is required. Planning calls `validate_size` and `estimate_cost` before any feature
    is extracted, and the class attributes and properties below declare what `fit` receives.
    """

    model_config = FROZEN_CONFIG

    title: ClassVar[str | None] = None
    """A plugin's name in tables. It is not inherited. A built-in method's is in its YAML."""
    citation: ClassVar[str | None] = None
    """A plugin's BibTeX entry, which LaTeX tables cite. It is not inherited from a built-in."""
    version: ClassVar[int] = 1
    """Increase it when a code change alters the scores, so that cached work is not reused."""
    whole_pictures: ClassVar[bool] = False
    """Whether it takes `InputKind.POOLED`."""
    reads_images: ClassVar[bool] = False
    """Whether it takes `InputKind.IMAGES`, and trains the backbone itself."""
    reads_pixels: ClassVar[bool] = False
    """Whether it can train its own CNN, as the backbone `gpfr-cnn` requires."""
    reads_training_samples: ClassVar[bool] = True
    """If false, the features of `Task.regions` are not extracted, and `fit` must not read them."""
    reads_attribute_vectors: ClassVar[bool] = True
    needs_attributes: ClassVar[bool] = False
    """Whether each column of a class vector must be an attribute, unlike a text embedding's."""
    combines_class_vectors: ClassVar[bool] = False
    """Whether `fit` uses `Task.text` with attributes, as in `--class-vectors attributes+names`."""
    needs_dual_encoder: ClassVar[bool] = False
    """Whether its class vectors must be text embeddings in the space of the pooled features."""
    supports_shots: ClassVar[bool] = False
    """Whether `fit` trains on `Task.shots`. A plugin runs with `--shots` only if this is true."""
    makes_models: ClassVar[bool] = False
    """Whether `fit` returns `ExportableCheckpoints`, which `zslbench train` can store."""
    supports_all_classes: ClassVar[bool] = False
    """Whether `fit` works with no novel class, as `zslbench train --all-classes` requires."""
    margin_on_probabilities: ClassVar[bool] = False
    """Whether its margin is added after a softmax over all classes."""
    shares_a_gpu: ClassVar[bool] = False
    """Whether `fit` is thread-safe, which rules out torch's global generator."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        for name in ("title", "citation", "supports_shots", "reads_regions"):
            if name in cls.model_fields:
                raise TypeError(
                    f"{cls.__name__}.{name} is not a hyperparameter. Remove its type annotation"
                )
        cls.title = vars(cls).get("title")
        citing_class = next(base for base in cls.__mro__ if "citation" in vars(base))
        if citing_class not in (cls, Method) and citing_class.__module__.startswith("zslbench."):
            cls.citation = None

    @abstractmethod
    def fit(self, task: Task) -> Checkpoints:
        """Train on `task`. The runner evaluates the checkpoints and selects one."""

    @property
    def test_margin(self) -> float | None:
        """The published calibration margin between seen and novel scores. None disables it."""
        return None

    @property
    def needs_regions(self) -> bool:
        """False if it also runs on a dataset of pooled features, with one region per sample."""
        return not self.whole_pictures

    @property
    def reads_summaries(self) -> bool:
        """Whether it takes `InputKind.REGIONS_AND_POOLED`."""
        return False

    @property
    def feature_layout(self) -> FeatureLayout:
        """The views and stages that it prefers to read from a pretrained backbone."""
        return FeatureLayout()

    @property
    def validation_fold_count(self) -> int:
        """The number of the dataset's validation folds from which `val` selects."""
        return 1

    @property
    def attribute_label_level(self) -> LabelLevel | None:
        """The attribute labels that it trains on, if any. Not every dataset has them per sample."""
        return None

    @property
    def uses_individual_attributes(self) -> bool:
        """Whether it cannot take other class vectors in place of the dataset's attributes."""
        has_labels = self.attribute_label_level is not None
        return self.needs_attributes or self.reads_attribute_vectors or has_labels

    @property
    def uses_finetuned_backbone(self) -> bool:
        """Whether it takes the shared fine-tuned backbone under `--setting finetuned`."""
        return not self.reads_images

    @property
    def shared_stage_key(self) -> object:
        """A JSON value that is equal for methods that share a cached stage, or None."""
        return None

    def validate_size(self, size: ProblemShape) -> None:
        """Raise `ZslbenchError` if the hyperparameters do not suit the dimensions in `size`."""

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        """Count the operations of `fit` roughly, for the time estimates."""
        return TrainingCost()

    @property
    def input_spec(self) -> InputSpec:
        """The declarations above, validated. No code outside `methods` reads them directly."""
        declared_kinds = {
            "whole_pictures": InputKind.POOLED,
            "reads_summaries": InputKind.REGIONS_AND_POOLED,
            "reads_images": InputKind.IMAGES,
        }
        names = [name for name in declared_kinds if getattr(self, name)]
        if len(names) > 1:
            raise ZslbenchError(
                f"{type(self).__name__} sets {' and '.join(names)}, which ask for different "
                "inputs. Set at most one."
            )
        return InputSpec(
            kind=declared_kinds[names[0]] if names else InputKind.REGIONS,
            accepts_pooled_dataset=not self.needs_regions,
            accepts_pixels=self.reads_pixels,
            reads_training_samples=self.reads_training_samples,
            uses_attribute_vectors=self.reads_attribute_vectors,
            uses_finetuned_backbone=self.uses_finetuned_backbone,
            attribute_label_level=self.attribute_label_level,
            layout=self.feature_layout,
        )

    @property
    def hyperparameters(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True)

    @classmethod
    def get_full_version(cls) -> int:
        """Return the sum of the `version` attributes of the class and of its ancestors."""
        return sum(vars(base).get("version", 0) for base in cls.__mro__)

    @classmethod
    def get_hyperparameter_names(cls) -> set[str]:
        return {field.alias or name for name, field in cls.model_fields.items()}

    @classmethod
    def get_required_names(cls) -> set[str]:
        """Return the names of the hyperparameters that have no default."""
        fields = cls.model_fields.items()
        return {field.alias or name for name, field in fields if field.is_required()}
