"""Class vectors other than a dataset's attributes, as selected by `--class-vectors`."""

__lazy_modules__ = ["zslbench.data.custom.class_vector_files", "zslbench.data.custom.table_layout"]

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from zslbench.data.custom.class_names import NameIndex, strip_name_prefix
from zslbench.data.custom.class_vector_files import (
    extract_class_sentences,
    extract_class_vectors,
    has_sentences,
)
from zslbench.data.custom.table_layout import ParsedTable
from zslbench.errors import ZslbenchError, format_truncated_list
from zslbench.features.class_vector_spec import (
    COMBINED_PREFIX,
    NAME_PLACEHOLDER,
    NAMES,
    SENTENCES,
    VECTORS,
    ClassVectorSpec,
    format_source,
)
from zslbench.features.text_encoder import ClassTexts, load_embedding_size, load_text_encoder
from zslbench.features.text_encoder_hashes import read_text_encoder_hash, write_text_encoder_hash
from zslbench.storage.arrays import Arrays
from zslbench.storage.artifact_cache import ArtifactCache
from zslbench.storage.hashing import compute_hash
from zslbench.storage.workspace import Workspace

VERSION = 1
"""Increment this when a change to the text encoders changes the embeddings."""
MAX_SENTENCE_COUNT = 200_000


class LoadedVectors(NamedTuple):
    vectors: NDArray[np.float64]
    """Of shape (classes, dimensions)."""
    weights_hash: str | None
    """The hash of the text encoder that computed them, if any."""


@dataclass(kw_only=True)
class ClassVectors:
    """A vector or texts for each class of a dataset. Texts are embedded on first use."""

    spec: ClassVectorSpec
    dimension_count: int
    file_name: str | None = None
    class_texts: ClassTexts = ()
    _loaded: LoadedVectors | None = field(default=None, repr=False)

    @classmethod
    def from_names(
        cls, class_names: Sequence[str], prompt: str, text_encoder: str, with_attributes: bool
    ) -> Self:
        class_texts = format_prompts(class_names, prompt)
        if not with_attributes:
            _check_distinct_texts(class_names, class_texts)
        kind = format_source(NAMES, with_attributes)
        return cls(
            spec=ClassVectorSpec(kind, compute_hash(class_texts), text_encoder, prompt),
            dimension_count=load_embedding_size(text_encoder),
            class_texts=class_texts,
        )

    @classmethod
    def from_file(
        cls, path: Path, class_names: Sequence[str], text_encoder: str, with_attributes: bool
    ) -> Self:
        """Read a table of vectors, or one of sentences, which `text_encoder` is for."""
        if not path.exists():
            raise ZslbenchError(
                f"--class-vectors takes attributes, names or a file, and there is no file {path}."
            )
        table = ParsedTable.from_file(path, NameIndex(class_names))
        if not has_sentences(table):
            if with_attributes:
                raise ZslbenchError(
                    f"{path} has vectors, and --class-vectors {COMBINED_PREFIX}FILE takes "
                    "sentences."
                )
            return cls._from_vectors(extract_class_vectors(table), path.name)
        class_texts = extract_class_sentences(table)
        if (sentence_count := sum(map(len, class_texts))) > MAX_SENTENCE_COUNT:
            raise ZslbenchError(
                f"{path} has {sentence_count:,} sentences. The limit is {MAX_SENTENCE_COUNT:,}."
            )
        class_texts = [sorted(texts) for texts in class_texts]
        kind = format_source(SENTENCES, with_attributes)
        return cls(
            spec=ClassVectorSpec(kind, compute_hash(class_texts), text_encoder),
            dimension_count=load_embedding_size(text_encoder),
            file_name=path.name,
            class_texts=class_texts,
        )

    @classmethod
    def _from_vectors(cls, vectors: NDArray[np.float64], file_name: str) -> Self:
        return cls(
            spec=ClassVectorSpec(VECTORS, compute_hash(vectors.tobytes())),
            dimension_count=vectors.shape[1],
            file_name=file_name,
            _loaded=LoadedVectors(vectors, None),
        )

    def load_vectors(self, workspace: Workspace) -> LoadedVectors:
        """Return the vectors. The first call loads any text encoder, to hash its weights."""
        if self._loaded is None:
            self._loaded = self._load_embeddings(workspace)
        return self._loaded

    def get_weights_hash(self, workspace: Workspace, loads_weights: bool) -> str | None:
        """Return the hash of any text encoder: the last recorded one, unless `loads_weights`."""
        if self.spec.text_encoder and not loads_weights:
            return read_text_encoder_hash(workspace, self.spec.text_encoder)
        return self.load_vectors(workspace).weights_hash

    def _load_embeddings(self, workspace: Workspace) -> LoadedVectors:
        """If the encoder cannot be loaded, the cached output of its last weights remains usable."""
        name = str(self.spec.text_encoder)
        load_error, weights_hash = None, read_text_encoder_hash(workspace, name)
        try:
            encoder = load_text_encoder(name)
        except ZslbenchError as error:
            load_error = error
        else:
            weights_hash = encoder.weights_hash
            write_text_encoder_hash(workspace, name, weights_hash)

        def embed_classes() -> Arrays:
            if load_error:
                raise load_error
            return {"embeddings": encoder.embed_classes(self.class_texts)}

        cache = ArtifactCache(workspace, [VERSION, name, weights_hash])
        arrays = cache.get("text-embeddings", self.spec.content_hash, embed_classes)
        return LoadedVectors(arrays["embeddings"].astype(np.float64), weights_hash)


def format_prompts(class_names: Sequence[str], prompt: str) -> list[list[str]]:
    """Return each class's text. `001.Black_footed_Albatross` is inserted as three words."""
    words = (strip_name_prefix(name).replace("_", " ").replace("+", " ") for name in class_names)
    return [[prompt.replace(NAME_PLACEHOLDER, " ".join(text.split()))] for text in words]


def _check_distinct_texts(class_names: Sequence[str], class_texts: list[list[str]]) -> None:
    counts = Counter(text for (text,) in class_texts)
    pairs = zip(class_names, class_texts, strict=True)
    if repeated_names := [name for name, (text,) in pairs if counts[text] > 1]:
        raise ZslbenchError(
            f"The classes {format_truncated_list(repeated_names)} differ only in a numeric prefix "
            "or a separator, so their names would have the same embedding. Rename them, or give "
            "--class-vectors a file of sentences."
        )
