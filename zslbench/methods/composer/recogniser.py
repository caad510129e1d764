"""One trained model that scores samples against any class attributes, as `train` stores it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import torch
from torch import Tensor
from torch.nn import functional

from zslbench.errors import ZslbenchError
from zslbench.features.feature_set import unpack_features
from zslbench.features.sample_set import SampleSet
from zslbench.methods.composer.attention import Queries, compute_attribute_scores, compute_keys
from zslbench.methods.composer.plus.attended import AttendedFeatures, pool_foreground
from zslbench.methods.composer.plus.examples import Examples, condition_on_examples
from zslbench.methods.composer.plus.hubness import HubnessCorrection
from zslbench.methods.composer.plus.kernel_ridge import KernelRidgeClassifier
from zslbench.methods.composer.plus.text import TextPrior, TextSimilarity
from zslbench.methods.composer.plus.whitening import RegionWhitening
from zslbench.training.scalers import PowerNormalizer

# Each field's tensor name in a model file. The values are part of the format, and must not change.
KERNEL_RIDGE_TENSOR_NAMES = {
    "power": "opinion.power",
    "mean": "opinion.mean",
    "whitening": "opinion.whitening",
    "seen_vectors": "opinion.basis",
    "kernel_scale": "opinion.width",
    "coefficients": "opinion.coefficients",
    "score_scale": "opinion.weight",
    "vector_projection": "opinion.vector_projection",
}
HUBNESS_TENSOR_NAMES = {
    "class_means": "hubs.means",
    "penalty": "hubs.penalty",
    "neighbor_count": "hubs.nearest",
}
TRANSFORM_TENSOR_NAMES = {"power": "coding.power", "center": "coding.centre"}
WHITENING_TENSOR_NAMES = {"mean": "whitening.mean", "projection": "whitening.projection"}
ATTENDED_TENSOR_NAMES = {"score_mean": "attended.score_mean", "scale": "attended.scale"}
TEXT_PRIOR_TENSOR_NAMES = {
    "center": "text_prior.center",
    "vector_weights": "text_prior.vector_weights",
    "prototype_weights": "text_prior.prototype_weights",
    "weight": "text_prior.weight",
}
TEXT_SIMILARITY_TENSOR_NAMES = {
    "center": "text_similarity.center",
    "score_scale": "text_similarity.scale",
}
COMPONENTS: dict[str, tuple[type, dict[str, str]]] = {
    "attribute_transform": (PowerNormalizer, TRANSFORM_TENSOR_NAMES),
    "kernel_ridge": (KernelRidgeClassifier, KERNEL_RIDGE_TENSOR_NAMES),
    "hubness_correction": (HubnessCorrection, HUBNESS_TENSOR_NAMES),
    "region_whitening": (RegionWhitening, WHITENING_TENSOR_NAMES),
    "attended_features": (AttendedFeatures, ATTENDED_TENSOR_NAMES),
    "text_prior": (TextPrior, TEXT_PRIOR_TENSOR_NAMES),
    "text_similarity": (TextSimilarity, TEXT_SIMILARITY_TENSOR_NAMES),
}
"""The type and the tensor names of each optional component of a `Recogniser`."""


class ClassWeights(NamedTuple):
    """The linear layer that maps a `Recogniser`'s embeddings to class scores."""

    weights: Tensor
    """Of shape (classes, features). A row is the class vector, then any prototype and any text."""
    biases: Tensor
    """Of shape (classes,)."""


@dataclass(frozen=True)
class Recogniser:
    """A classifier whose class scores are linear in a sample's embedding.

    Composer sets only `queries` and `w_alpha`. The other fields are for Composer+.
    """

    queries: Queries
    w_alpha: Tensor | None = None
    """The weights that compute the keys, if the queries apply to keys."""
    offsets: Tensor | None = None
    """Biases of the attribute scores, with shape (attributes,), in models of Composer+ 1."""
    attribute_transform: PowerNormalizer | None = None
    """Maps L2-normalized class attributes to class vectors. None stands for the identity."""
    kernel_ridge: KernelRidgeClassifier | None = None
    """A second branch. With it, a sample packs its regions and its pooled features."""
    hubness_correction: HubnessCorrection | None = None
    region_whitening: RegionWhitening | None = None
    """It is applied to the regions before `queries`."""
    attended_features: AttendedFeatures | None = None
    """Further inputs of the kernel ridge branch."""
    attention_scale: Tensor | None = None
    """The scalar factor on the attribute scores in an embedding."""
    text_prior: TextPrior | None = None
    """It combines a class's attributes with its text embedding."""
    text_similarity: TextSimilarity | None = None
    """A third branch, on a dual encoder's pooled features."""

    @property
    def accepts_examples(self) -> bool:
        return self.kernel_ridge is not None

    def build_class_weights(
        self,
        class_attributes: Tensor,
        novel: Tensor,
        examples: Examples | None = None,
        text_embeddings: Tensor | None = None,
    ) -> ClassWeights:
        """Build the output layer for any set of classes.

        Args:
            class_attributes: L2-normalized rows of shape (classes, attributes). The row of a class
                that has only examples or text is NaN.
            novel: A mask of shape (classes,). Only novel classes get a bias.
            examples: Labeled samples of any of the classes, if `accepts_examples`.
            text_embeddings: L2-normalized rows of shape (classes, dimensions), if the model was
                trained with text.
        """
        weights = self.embed_attributes(class_attributes)
        return self.complete_class_weights(weights, novel, examples, text_embeddings)

    def embed_attributes(self, class_attributes: Tensor) -> Tensor:
        """Return each class's vector followed by any prototype, with shape (classes, features)."""
        vectors = class_attributes
        if self.attribute_transform is not None:
            vectors = self.attribute_transform(vectors)
        if self.kernel_ridge is None:
            return vectors
        return torch.cat([vectors, self.kernel_ridge.predict_prototypes(vectors)], dim=1)

    def complete_class_weights(
        self,
        weights: Tensor,
        novel: Tensor,
        examples: Examples | None,
        text_embeddings: Tensor | None,
    ) -> ClassWeights:
        """Do the rest of `build_class_weights`, given the `weights` from `embed_attributes`."""
        if self.text_prior is not None:
            assert text_embeddings is not None
            weights = self.text_prior.condition_weights(weights, text_embeddings)
        if examples is not None:
            if self.kernel_ridge is None or self.hubness_correction is None:
                raise ZslbenchError("Only a model of composer-plus takes example images.")
            attribute_count = self.kernel_ridge.seen_vectors.shape[1]
            seen_scores = self.hubness_correction.class_means[:, :attribute_count]
            examples = examples._replace(embeddings=examples.embeddings[:, : weights.shape[1]])
            weights = condition_on_examples(weights, examples, seen_scores.mean(dim=0))
        biases = weights.new_zeros(len(weights))
        if self.hubness_correction is not None:
            biases[novel] = self.hubness_correction.compute_biases(weights[novel])
        if self.text_similarity is not None:
            assert text_embeddings is not None
            weights = torch.cat([weights, self.text_similarity.embed_classes(text_embeddings)], 1)
        return ClassWeights(weights, biases)

    @torch.no_grad()
    def compute_embeddings(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """Embed a batch of samples.

        Args:
            samples: Regions of shape (batch, regions, channels), or the output of `pack_features`
                if there is a kernel ridge branch.

        Returns:
            Embeddings of shape (batch, features), which are the attribute scores followed by
            those of any other branches, and the attention, of shape (batch, regions, attributes).
        """
        regions, pooled = unpack_features(samples, *self._count_input_channels())
        if self.region_whitening is not None:
            regions = self.region_whitening.whiten_regions(regions)
        keys = None if self.w_alpha is None else compute_keys(regions, self.w_alpha)
        scores, _, attention = compute_attribute_scores(self.queries, regions, keys)
        if self.offsets is not None:
            scores = scores + self.offsets
        if self.kernel_ridge is None:
            return scores, attention
        attended = None
        if self.attended_features is not None:
            attended = self.attended_features(scores, pool_foreground(regions, attention))
        if self.attention_scale is not None:
            scores = self.attention_scale * scores
        branches = [scores, self.kernel_ridge.embed_features(pooled.float(), attended)]
        if self.text_similarity is not None:
            branches.append(self.text_similarity.embed_features(pooled.float()))
        return torch.cat(branches, dim=1), attention

    def embed_sample_set(self, samples: SampleSet) -> Tensor:
        """Return the embeddings of all `samples`, with shape (samples, features)."""

        def embed_chunk(chunk: Tensor) -> Tensor:
            return self.compute_embeddings(chunk)[0]

        first_embedding = embed_chunk(samples.get_batch(torch.tensor([0])))
        embeddings = first_embedding.new_empty(len(samples), first_embedding.shape[1])
        return samples.map_into(embeddings, embed_chunk)

    def _count_input_channels(self) -> tuple[int, int]:
        """Return the number of channels of a sample's regions, and of its pooled features."""
        component_count = len(self.queries.region_weights)
        pooled_count = 0 if self.kernel_ridge is None else len(self.kernel_ridge.mean)
        if self.attended_features is not None:
            pooled_count -= len(self.attended_features.score_mean) + component_count
        if self.region_whitening is None:
            return component_count, pooled_count
        return len(self.region_whitening.mean), pooled_count

    def compute_scores(self, samples: Tensor, classes: ClassWeights) -> Tensor:
        """Return the class scores of `samples`, with shape (batch, classes) and no margin."""
        embeddings, _ = self.compute_embeddings(samples)
        return functional.linear(embeddings, classes.weights, classes.biases)

    def to_tensors(self) -> dict[str, Tensor]:
        """Return the weights under their names in a model file, which must not change."""
        tensors = {
            "of_regions": self.queries.region_weights,
            "of_keys": self.queries.key_weights,
            "uniform": torch.tensor(self.queries.is_uniform),
            "w_alpha": self.w_alpha,
            "offsets": self.offsets,
            "attention_scale": self.attention_scale,
        }
        for field, (_, tensor_names) in COMPONENTS.items():
            if (component := getattr(self, field)) is not None:
                tensors |= _name_tensors(component, tensor_names)
        return {name: tensor.detach() for name, tensor in tensors.items() if tensor is not None}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], dtype: torch.dtype) -> Self:
        """Invert `to_tensors`, for samples of `dtype`."""
        queries = Queries(
            region_weights=tensors["of_regions"].to(dtype),
            key_weights=tensors["of_keys"].to(dtype) if "of_keys" in tensors else None,
            is_uniform=bool(tensors["uniform"]),
        )
        components: dict[str, Any] = {
            field: _load_component(component_type, tensors, tensor_names)
            for field, (component_type, tensor_names) in COMPONENTS.items()
        }
        return cls(
            queries,
            w_alpha=tensors.get("w_alpha"),
            offsets=tensors.get("offsets"),
            attention_scale=tensors.get("attention_scale"),
            **components,
        )


@runtime_checkable
class ExportableCheckpoints(Protocol):
    """Checkpoints of which any one can be stored as a model."""

    def export_recogniser(self, checkpoint: int) -> Recogniser:
        """Return the model at the index `checkpoint` into `steps`."""


def _name_tensors(component: object, tensor_names: dict[str, str]) -> dict[str, Tensor]:
    return {name: getattr(component, field) for field, name in tensor_names.items()}


def _load_component[Component](
    component_type: type[Component], tensors: dict[str, Tensor], tensor_names: dict[str, str]
) -> Component | None:
    """Invert `_name_tensors`. Return None if `tensors` has none of the component's."""
    fields = {field: tensors[name] for field, name in tensor_names.items() if name in tensors}
    return component_type(**fields) if fields else None
