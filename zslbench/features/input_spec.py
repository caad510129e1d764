"""The inputs that a method trains on. This module imports no torch."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

LabelLevel = Literal["sample", "class"]
View = Literal["crop", "mirrored-whole"]
"""The center crop, or the whole image, resized to a square and flipped horizontally."""


@dataclass(frozen=True)
class FeatureLayout:
    """The images and the feature maps that make up a sample's features."""

    views: tuple[View, ...] = ("crop",)
    """Their regions are concatenated in this order, and their pooled features are averaged."""
    stage_count: int = 1
    """The number of final stages, whose channels are concatenated in both kinds of features."""


class InputKind(StrEnum):
    """What a batch of samples is."""

    REGIONS = "regions"
    """L2-normalized features of shape (batch, regions, channels)."""
    POOLED = "pooled"
    """Unnormalized pooled features of shape (batch, 1, channels)."""
    REGIONS_AND_POOLED = "regions and pooled"
    """Both, joined by `feature_set.pack_features`."""
    IMAGES = "images"
    """Normalized images of shape (batch, 3, height, width)."""


@dataclass(frozen=True)
class InputSpec:
    """Everything that planning and execution know about a method's inputs."""

    kind: InputKind
    accepts_pooled_dataset: bool
    """Whether it runs on a dataset that has pooled features and no images."""
    accepts_pixels: bool
    """Whether it can train its own CNN, as the backbone `gpfr-cnn` requires."""
    reads_training_samples: bool
    uses_attribute_vectors: bool
    uses_finetuned_backbone: bool
    """Whether it takes the shared fine-tuned backbone under `--setting finetuned`."""
    attribute_label_level: LabelLevel | None
    """The attribute labels that it prefers to train on, if any."""
    layout: FeatureLayout
    """It applies as far as the backbone and the dataset allow."""
