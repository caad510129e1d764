"""Preparing, loading and exporting datasets."""

__lazy_modules__ = [
    "zslbench.data.custom.attribute_table",
    "zslbench.data.custom.reader",
    "zslbench.data.xlsa.export",
    "zslbench.features.backbone_selection",
    "zslbench.features.cache",
    "zslbench.report.renderers.machine_readable",
    "zslbench.runtime.compute",
]

import re
from collections.abc import Sequence
from pathlib import Path

from zslbench.data import registry
from zslbench.data.archive import DatasetArchive, PooledFeatures
from zslbench.data.custom.attribute_table import TableOptions
from zslbench.data.custom.reader import CustomInputs
from zslbench.data.dataset import Dataset
from zslbench.data.summary import format_summary
from zslbench.data.validation import check_backbone_label
from zslbench.data.xlsa.export import check_no_export_files, write_xlsa_files
from zslbench.errors import UnknownNameError, ZslbenchError
from zslbench.features.backbone_selection import resolve_backbone_name, select_backbone
from zslbench.features.cache import FeatureCache
from zslbench.report.renderers.machine_readable import format_csv
from zslbench.runtime.compute import Compute
from zslbench.specs.dataset import DatasetSpec
from zslbench.storage.workspace import Workspace, to_path

PathList = Path | str | Sequence[Path | str]
"""One path or several."""

SAMPLE_COLUMNS = ["file", "class", "role"]
BOX_COLUMNS = ["xmin", "ymin", "xmax", "ymax"]
MISSING_POLICIES = ("mean", "zero")


def prepare(
    dataset: str,
    sources: PathList = (),
    workspace: Workspace | None = None,
    *,
    images: PathList | None = None,
    attributes: Path | str | None = None,
    unseen: Path | str | None = None,
    seed: int | None = None,
    keep_columns: str | Sequence[str] = (),
    class_names: Path | str | None = None,
    attribute_names: Path | str | None = None,
    missing: str | None = None,
    labels: PathList = (),
    label_column: str | None = None,
    like: str | None = None,
    features: Path | str | None = None,
    backbone: str | None = None,
    force: bool = False,
) -> Dataset:
    """Read a dataset, validate it and store it in the workspace.

    A custom dataset takes `images` instead of `sources`, and a dataset of the user's own features
    takes `like` and `features`.

    Args:
        dataset: The name of a published dataset, or a new name.
        sources: Archives or directories to read. Without any, the official files are downloaded.
        workspace: Receives the dataset. None uses the default directories.
        images: Directories or archives that have a subdirectory of images for each class, or
            images that `labels` lists.
        attributes: A text, xlsx or .npy table of the classes' attributes. Without it, runs use
            the class names or other class vectors.
        unseen: A file that lists the novel classes. Without it, they are the classes that have
            only test images, or else a random quarter.
        seed: The seed of a custom dataset's test and validation splits. The default is 0.
        keep_columns: Attributes to keep although they resemble an identifier, a count or a total.
        class_names: A list of the classes of the rows of `attributes`.
        attribute_names: A list of the attributes of its columns.
        missing: What replaces a missing value in it: "mean" or "zero". The default is the mean,
            unless an empty cell could stand for 0.
        labels: Lists of each image's file and class, which replace class directories.
        label_column: The header or the letter of their column of classes.
        like: The prepared dataset whose samples, classes and splits `features` belong to.
        features: A .npy, .npz or safetensors file of pooled (samples × channels) or region
            (samples × regions × channels) features.
        backbone: The label of `features` in reports. The default is the file's stem.
        force: Whether to replace a file at the destination that is not a prepared dataset.
    """
    workspace = workspace or Workspace()
    source_paths = _list_paths(sources)
    image_paths = _list_paths(images or ())
    table_options = {
        "--keep-column": keep_columns,
        "--class-names": class_names,
        "--attribute-names": attribute_names,
        "--missing": missing,
    }
    custom_options = {
        **table_options,
        "--attributes": attributes,
        "--unseen": unseen,
        "--seed": seed is not None,
        "--labels": labels,
        "--label-column": label_column,
    }
    custom_flags = [flag for flag, value in custom_options.items() if value]
    is_custom = image_paths or custom_flags
    if like or features or backbone:
        if not (like and features) or source_paths or is_custom:
            raise ZslbenchError(
                "A dataset of features requires --like DATASET and --features FILE, and accepts "
                "only --backbone and --force with them."
            )
        path = to_path(features)
        label = check_backbone_label(backbone) if backbone else _get_default_label(path)
        return registry.prepare_feature_dataset(
            dataset, like, path, label, workspace, force
        ).dataset
    if not is_custom:
        return registry.prepare_dataset(dataset, source_paths, workspace, force).dataset

    if source_paths or not image_paths:
        raise ZslbenchError(
            "Only a custom dataset, which requires --images, accepts "
            f"{', '.join(custom_flags) or '--images'}. "
            f"{'Omit --from' if source_paths else 'Add --images'}."
        )
    for flag, value in table_options.items():
        if value and not attributes:
            raise ZslbenchError(f"{flag} requires --attributes.")
    if missing is not None and missing not in MISSING_POLICIES:
        raise UnknownNameError("choice of --missing", missing, MISSING_POLICIES)
    inputs = CustomInputs(
        images=image_paths,
        attributes=_to_optional_path(attributes),
        unseen=_to_optional_path(unseen),
        seed=seed or 0,
        table_options=TableOptions(
            keep_columns=[keep_columns] if isinstance(keep_columns, str) else keep_columns,
            class_names=_to_optional_path(class_names),
            attribute_names=_to_optional_path(attribute_names),
            missing=missing,
        ),
        labels=_list_paths(labels),
        label_column=label_column,
    )
    return registry.prepare_custom_dataset(dataset, inputs, workspace, force).dataset


def load(dataset: str, workspace: Workspace | None = None) -> Dataset:
    """Return a prepared dataset. A built-in one is prepared on first use.

    Args:
        dataset: The dataset's name.
        workspace: Has the dataset. None uses the default directories.
    """
    return _open_archive(dataset, workspace).dataset


def describe(dataset: str, workspace: Workspace | None = None) -> str:
    """Return the summary that `zslbench prepare` prints.

    Args:
        dataset: The name of a prepared dataset.
        workspace: Has the dataset. None uses the default directories.
    """
    return format_summary(_open_archive(dataset, workspace))


def format_samples(dataset: Dataset, split: str) -> str:
    """Return a CSV table of each sample's file, class, role and any bounding box.

    Args:
        dataset: As `load` returns it.
        split: The split that assigns the roles, such as "proposed" or "validation".
    """
    rows = dataset.samples(split)
    if dataset.boxes is None:
        return format_csv(SAMPLE_COLUMNS, rows)
    indices, _ = dataset.get_roles(split)
    boxes = dataset.boxes[indices].tolist()
    rows_with_boxes = [(*row, *box) for row, box in zip(rows, boxes, strict=True)]
    return format_csv(SAMPLE_COLUMNS + BOX_COLUMNS, rows_with_boxes)


def export(
    dataset: str,
    output: Path | str,
    workspace: Workspace | None = None,
    *,
    backbone: str | None = None,
    image_size: int | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> None:
    """Write pooled features and the split as `res101.mat`, `att_splits.mat` and class lists.

    Args:
        dataset: The name of a prepared dataset.
        output: The directory to write. It must not contain the files of an earlier export.
        workspace: Has the dataset and the feature cache. None uses the default directories.
        backbone: The name of a timm model. The default depends on the dataset.
        image_size: The side of the backbone's input, in pixels.
        device: "cpu", "cuda", "cuda:N" or "mps". The default is CUDA if it is available.
        precision: "float32" or "bfloat16". The default is bfloat16 if the device supports it.
    """
    workspace = workspace or Workspace()
    output_directory = to_path(output)
    check_no_export_files(output_directory)
    archive = _open_archive(dataset, workspace)
    default_backbone = DatasetSpec.load_or_default(archive.dataset.name).backbone
    requested_backbone = backbone and resolve_backbone_name(backbone)
    backbone = select_backbone(archive, requested_backbone, default_backbone, image_size)
    output_directory.mkdir(parents=True, exist_ok=True)
    feature_cache = FeatureCache(workspace, Compute.select(device, precision), image_size)
    train_indices = archive.dataset.get_test_partition().train
    features = feature_cache.load_pooled_array(archive, backbone, train_indices)
    write_xlsa_files(output_directory, archive.dataset, PooledFeatures(features, backbone))


def _get_default_label(path: Path) -> str:
    return re.sub(r"[^\w.]+|\.{2,}", "-", path.stem, flags=re.ASCII).strip("-.")[:60] or "features"


def _to_optional_path(path: Path | str | None) -> Path | None:
    return None if path is None else to_path(path)


def _list_paths(paths: PathList) -> list[Path]:
    if isinstance(paths, Path | str):
        paths = [paths]
    return [to_path(path) for path in paths]


def _open_archive(dataset: str, workspace: Workspace | None) -> DatasetArchive:
    workspace = workspace or Workspace()
    return registry.load_dataset(registry.find_dataset_spec(dataset, workspace), workspace)
