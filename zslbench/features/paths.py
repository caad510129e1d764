"""The file layout of the feature cache. This module imports no torch."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from zslbench.storage.cache_entry import CacheEntry
from zslbench.storage.hashing import HASH_PATTERN
from zslbench.storage.workspace import Workspace

QUANTIZED_KIND = "quantized_regions"
FEATURE_KINDS = ("pooled", "first_fc", "pixels", QUANTIZED_KIND, "regions")


def get_values_path(directory: Path, kind: str) -> Path:
    return (directory if kind == "regions" else directory / kind) / f"{kind}.bin"


def get_index_path(values_path: Path) -> Path:
    return values_path.with_name("index.json")


def find_directory(workspace: Workspace, dataset_name: str, suffix: str) -> Path:
    """Return the directory whose name ends in `suffix`, whichever dataset it is named after.

    If there is none, or there are several and one is the dataset's own, that one is returned.
    """
    own_directory = workspace.home / "features" / f"{dataset_name}-{suffix}"
    if own_directory.exists():
        return own_directory
    return min(own_directory.parent.glob(f"*-{glob.escape(suffix)}"), default=own_directory)


def list_dataset_names(workspace: Workspace, label: str) -> list[str]:
    """Return the datasets that a directory `<dataset>-<label>-<hash>` is named after."""
    pattern = re.compile(f"(.+)-{re.escape(label)}-{HASH_PATTERN}")
    matches = (pattern.fullmatch(path.name) for path in workspace.home.glob("features/*"))
    return sorted({match[1] for match in matches if match})


def get_lock_name(directory: Path) -> str:
    """Return the lock of a feature directory, which does not depend on the dataset's name."""
    return f"features-{directory.name.rpartition('-')[2]}"


def build_feature_entry(directory: Path) -> CacheEntry:
    """Return an entry with every file that the cache may write in `directory`."""
    values_paths = [get_values_path(directory, kind) for kind in FEATURE_KINDS]
    files = [file for path in values_paths for file in (get_index_path(path), path)]
    return CacheEntry("features", directory.name, files, get_lock_name(directory))


def list_feature_entries(workspace: Workspace) -> Iterator[CacheEntry]:
    for directory in sorted(workspace.home.glob("features/*")):
        if re.fullmatch(f".+-{HASH_PATTERN}", directory.name) and not directory.is_symlink():
            yield build_feature_entry(directory)
