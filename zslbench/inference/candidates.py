"""The classes that a model chooses from."""

__lazy_modules__ = [
    "zslbench.data.custom.class_table",
    "zslbench.data.custom.name_lists",
    "zslbench.methods.composer.imputation",
]

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zslbench.data.custom.class_names import NameIndex
from zslbench.data.custom.class_table import read_class_table
from zslbench.data.custom.name_lists import read_single_column_list
from zslbench.data.dataset import Indices, Mask, normalize_rows
from zslbench.errors import UnknownNameError, ZslbenchError, format_truncated_list
from zslbench.inference.class_names import embed_class_names
from zslbench.inference.input_images import ExampleSource, InputImage, list_example_images
from zslbench.inference.model_file import ModelFile
from zslbench.inference.schema import ModelMetadata
from zslbench.methods.composer.imputation import impute_attributes
from zslbench.runtime.log import logger
from zslbench.storage.workspace import to_path

KINDS_BY_AMONG = {
    "all": ("seen", "novel", "added"),
    "novel": ("novel", "added"),
    "added": ("added",),
}
MIN_DUPLICATE_COSINE = 0.999
"""The cosine similarity from which class attributes count as a rounded copy of the model's."""

ClassAttributeSource = Path | str | Mapping[str, ArrayLike] | list[str]
"""The path of a class table, or each class's values in the order of the model's attributes.

An empty cell or NaN is an unknown value. A model that was trained with class names also takes
names alone: a list, or a file with one on each row.
"""


@dataclass(frozen=True)
class Candidates:
    """The classes that are scored: some or all of the model's, followed by any added ones."""

    names: list[str]
    kinds: list[str]
    """For each class, "seen" or "novel" as in the model's dataset, or else "added"."""
    class_attributes: NDArray[np.float64]
    """Unnormalized, of shape (classes, attributes). A class with no description has a NaN row."""
    example_images: Mapping[str, list[InputImage]] = field(default_factory=dict)
    """By name, for the classes that have any."""
    text_embeddings: NDArray[np.float32] | None = None
    """Of shape (classes, dimensions), if the model was trained with names or sentences."""
    excluded: Self | None = None
    """The model's classes that `--among` removed, if any."""

    @classmethod
    def from_model_file(
        cls,
        model_file: ModelFile,
        added_classes: ClassAttributeSource | None,
        among: str,
        examples: ExampleSource | None = None,
    ) -> Self:
        """Extend the model's classes, and keep the kinds that `among` selects.

        Args:
            model_file: Has the model's classes.
            added_classes: Descriptions. One that repeats a class of the model adds nothing.
            among: A key of `KINDS_BY_AMONG`.
            examples: Images of any novel or added class, or of a class with no description.
        """
        if among not in KINDS_BY_AMONG:
            raise UnknownNameError("choice of --among", among, KINDS_BY_AMONG)
        metadata = model_file.metadata
        candidates = cls(
            names=metadata.class_names,
            kinds=["novel" if is_novel else "seen" for is_novel in metadata.novel_mask],
            class_attributes=model_file.class_attributes,
        )
        if added_classes:
            candidates = candidates._add_descriptions(_read_descriptions(added_classes, model_file))
        if examples is not None:
            candidates = candidates._add_examples(list_example_images(examples))
        candidates = candidates._add_text_embeddings(model_file)
        undefined_names = [
            name
            for name, is_described in zip(candidates.names, candidates.is_described, strict=True)
            if not is_described and name not in candidates.example_images
        ]
        if undefined_names:
            raise ZslbenchError(
                "These classes have neither attribute values nor --examples: "
                f"{format_truncated_list(undefined_names)}."
            )
        is_kept = np.isin(candidates.kinds, KINDS_BY_AMONG[among])
        if not is_kept.any():
            raise ZslbenchError(
                f"--among {among} needs --classes or --examples with a class that the model lacks."
            )
        excluded = None if is_kept.all() else candidates.get_subset(np.flatnonzero(~is_kept))
        return replace(candidates.get_subset(np.flatnonzero(is_kept)), excluded=excluded)

    @property
    def is_described(self) -> Mask:
        """Whether each class has an attribute value or a text embedding."""
        has_text = self.text_embeddings is not None
        return np.asarray(~np.isnan(self.class_attributes).all(axis=1) | has_text)

    @property
    def is_novel(self) -> Mask:
        """Whether each class had no training sample."""
        return np.asarray(np.array(self.kinds) != "seen")

    def get_subset(self, indices: Indices) -> Self:
        names = [self.names[index] for index in indices]
        text = self.text_embeddings
        return replace(
            self,
            names=names,
            kinds=[self.kinds[index] for index in indices],
            class_attributes=self.class_attributes[indices],
            text_embeddings=None if text is None else text[indices],
            example_images={
                name: self.example_images[name] for name in names if name in self.example_images
            },
        )

    def get_label(self, name: str) -> int:
        """Return the index of the class `name`, or raise `UnknownNameError`."""
        label = NameIndex(self.names).find_index(name)
        if label is None:
            raise UnknownNameError("class", name, self.names)
        return label

    def _add_descriptions(self, row_by_name: Mapping[str, NDArray[np.float64]]) -> Self:
        """Append the classes that are new, with their unknown values imputed."""
        name_index = NameIndex(self.names)
        new_rows = {}
        for name, row in row_by_name.items():
            label = name_index.find_index(name)
            if label is None:
                new_rows[name] = row
            elif not _is_rounded_copy(row, self.class_attributes[label]):
                raise ZslbenchError(
                    f"The model has a class {self.names[label]} with different attribute values. "
                    f"Rename or remove {name} in --classes."
                )
        if not new_rows:
            return self
        rows = impute_attributes(np.array(list(new_rows.values())), self.class_attributes)
        return self._append_classes(list(new_rows), rows)

    def _add_examples(self, images_by_name: Mapping[str, list[InputImage]]) -> Self:
        """Assign each list of images to the class of its name, which is appended if it is new."""
        name_index = NameIndex(self.names)
        example_images: dict[str, list[InputImage]] = {}
        new_names, seen_names = [], []
        for name, images in images_by_name.items():
            label = name_index.find_index(name)
            if label is None:
                new_names.append(name)
                example_images[name] = images
            elif self.kinds[label] == "seen":
                seen_names.append(name)
            else:
                example_images.setdefault(self.names[label], []).extend(images)
        if seen_names:
            logger.warning(
                "Skipped the examples of classes that the model was trained on: "
                f"{format_truncated_list(seen_names)}."
            )
        if new_names:
            logger.info(f"Added from examples alone: {format_truncated_list(new_names)}.")
        rows = np.full((len(new_names), self.class_attributes.shape[1]), np.nan)
        return replace(self._append_classes(new_names, rows), example_images=example_images)

    def _add_text_embeddings(self, model_file: ModelFile) -> Self:
        """Embed the names of the added classes, if the model was trained with names."""
        metadata, embeddings = model_file.metadata, model_file.text_embeddings
        added_names = self.names[len(metadata.class_names) :]
        if added_names:
            _check_extensible(metadata)
        if embeddings is None or not added_names:
            return replace(self, text_embeddings=embeddings)
        embeddings = np.concatenate([embeddings, embed_class_names(metadata, added_names)])
        vectors = self.class_attributes if metadata.attribute_names else embeddings.astype(float)
        return replace(self, class_attributes=vectors, text_embeddings=embeddings)

    def _append_classes(self, names: list[str], rows: NDArray[np.float64]) -> Self:
        return replace(
            self,
            names=self.names + names,
            kinds=self.kinds + ["added"] * len(names),
            class_attributes=np.concatenate([self.class_attributes, rows]),
        )


def _check_extensible(metadata: ModelMetadata) -> None:
    spec = metadata.config.class_vectors
    if spec and spec.is_from_file:
        raise ZslbenchError(
            f"No class can be added to a model that was trained with {spec.kind} from a file. "
            "Train one with --class-vectors attributes, names or attributes+names."
        )


def _read_descriptions(
    source: ClassAttributeSource, model_file: ModelFile
) -> dict[str, NDArray[np.float64]]:
    """Return each class's row in the model's units. It is NaN if `source` has only names."""
    metadata = model_file.metadata
    _check_extensible(metadata)
    takes_names = model_file.text_embeddings is not None
    if takes_names and isinstance(source, Path | str):
        names = read_single_column_list(to_path(source))
        if names == []:
            raise ZslbenchError(f"{source} lists no class.")
        if names:
            logger.info(f"Read the class names in {source}: {format_truncated_list(names)}.")
        source = source if names is None else names
    if isinstance(source, Mapping | Path | str):
        if not metadata.attribute_names:
            raise ZslbenchError(
                "The model was trained with class names and no attributes, so --classes takes one "
                "name on each row. Quote a name that contains a comma."
            )
        rows = _read_class_attributes(source, metadata.attribute_names)
        return {name: row / model_file.attribute_scales for name, row in rows.items()}
    if not takes_names:
        raise ZslbenchError(
            "A class can be added by its name alone only to a model that was trained with "
            "--class-vectors names or attributes+names."
        )
    return dict.fromkeys(source, np.full(model_file.class_attributes.shape[1], np.nan))


def _read_class_attributes(
    source: Path | str | Mapping[str, ArrayLike], attribute_names: Sequence[str]
) -> dict[str, NDArray[np.float64]]:
    """Return the validated attribute values of each class in `source`."""
    if isinstance(source, Path | str):
        source = read_class_table(to_path(source), attribute_names)
    rows = {name: np.asarray(values, dtype=np.float64) for name, values in source.items()}
    for name, row in rows.items():
        if row.shape != (len(attribute_names),) or np.isinf(row).any():
            raise ZslbenchError(
                f"Class {name} needs a finite number, or NaN if it is unknown, for "
                f"each of {len(attribute_names)} attributes."
            )
        if not np.isnan(row).all() and not np.nan_to_num(row).any():
            raise ZslbenchError(f"All attribute values of class {name} are 0. One must be nonzero.")
    return rows


def _is_rounded_copy(row: NDArray[np.float64], original: NDArray[np.float64]) -> bool:
    """Compare the values that are not NaN in `row`, up to a common factor."""
    known = np.stack([row, original])[:, ~np.isnan(row)]
    cosine = float(normalize_rows(known).prod(axis=0).sum())
    return not known.size or cosine >= MIN_DUPLICATE_COSINE
