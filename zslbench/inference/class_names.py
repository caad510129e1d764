"""Adding classes by their names to a model that was trained with class names."""

__lazy_modules__ = ["zslbench.features.class_vectors", "zslbench.features.text_encoder"]

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from zslbench.errors import ZslbenchError
from zslbench.features.class_vectors import format_prompts
from zslbench.features.text_encoder import load_text_encoder
from zslbench.inference.schema import ModelMetadata
from zslbench.results.staleness import TEXT_ENCODER_DEPENDENCY


def embed_class_names(metadata: ModelMetadata, names: Sequence[str]) -> NDArray[np.float32]:
    """Embed `names` as the model's own were. Its text encoder is downloaded if it is missing."""
    spec = metadata.config.class_vectors
    assert spec and spec.text_encoder and spec.prompt
    encoder = load_text_encoder(spec.text_encoder)
    if encoder.weights_hash != metadata.dependencies.get(TEXT_ENCODER_DEPENDENCY):
        raise ZslbenchError(
            f"The weights of {spec.text_encoder} are not those that the model was trained with, so "
            "it cannot embed new class names. Retrain the model with `zslbench train --force`."
        )
    return encoder.embed_classes(format_prompts(names, spec.prompt))
