"""Inspecting a workspace, and deleting its caches."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from zslbench.data import registry
from zslbench.data.archive import list_partial_archives
from zslbench.data.io.download_markers import list_download_entries
from zslbench.errors import UnknownNameError
from zslbench.features.paths import list_feature_entries
from zslbench.results.store import ResultStore, RunState
from zslbench.specs.dataset import DatasetSpec
from zslbench.specs.method import MethodSpec
from zslbench.specs.table import TableSpec
from zslbench.storage.artifact_cache import list_artifact_entries
from zslbench.storage.cache_entry import CacheEntry
from zslbench.storage.workspace import Workspace

CACHE_PARTS = ("features", "work", "downloads", "leftovers")


class TableInfo(NamedTuple):
    name: str
    title: str


class DatasetInfo(NamedTuple):
    name: str
    title: str
    state: str
    """Whether it is built in or prepared, or else the command that prepares it."""


class MethodInfo(NamedTuple):
    name: str
    title: str
    state: str
    """Whether it has an implementation, and the conditions under which that runs."""


def list_tables() -> list[TableInfo]:
    """Return the tables that `run` and `report` accept."""
    return [TableInfo(spec.name, spec.title) for spec in TableSpec.load_all()]


def list_datasets(workspace: Workspace) -> list[DatasetInfo]:
    """Return the datasets that have a definition, followed by the custom ones.

    Args:
        workspace: Has the prepared datasets.
    """
    specs = map(DatasetSpec.load_or_default, registry.list_dataset_names(workspace))
    return [
        DatasetInfo(spec.name, spec.title, _describe_dataset(spec, workspace)) for spec in specs
    ]


def list_methods() -> list[MethodInfo]:
    """Return the implemented methods, followed by those that have only published scores."""
    specs = sorted(MethodSpec.load_all(), key=lambda spec: not spec.has_code)
    return [MethodInfo(spec.name, spec.title, _describe_method(spec)) for spec in specs]


def status(workspace: Workspace | None = None) -> dict[str, dict[str, RunState]]:
    """Return the state of every run that has been requested, by table and run id.

    Args:
        workspace: Has the results and the locks. None uses the default directories.
    """
    workspace = workspace or Workspace()
    store = ResultStore(workspace.results)
    return {
        table: {
            run_id: store.get_run_state(run_id, workspace) for run_id in store.list_run_ids(table)
        }
        for table in store.list_tables()
    }


def group_failure_logs(run_ids: Iterable[str], workspace: Workspace) -> dict[str, list[Path]]:
    """Return the paths of failure logs by their first line, which states the cause.

    Args:
        run_ids: Runs whose state is "failed".
        workspace: Has the results directory.
    """
    store = ResultStore(workspace.results)
    paths_by_cause = defaultdict(list)
    for path in map(store.get_failure_log_path, run_ids):
        cause = path.read_text("utf-8").partition("\n")[0]
        paths_by_cause[cause].append(path)
    return dict(paths_by_cause)


def clean(
    parts: Sequence[str] = (), workspace: Workspace | None = None, *, dry_run: bool = False
) -> list[CacheEntry]:
    """Delete cache entries, without asking for confirmation.

    Only files that zslbench wrote and can recreate are deleted. An entry that another process has
    locked is skipped.

    Args:
        parts: Any of "features", "work", "downloads" and "leftovers". The default is all four.
        workspace: Has the cache. None uses the default directories.
        dry_run: Whether to return the entries without deleting them.

    Returns:
        The deleted entries, with their sizes.
    """
    workspace = workspace or Workspace()
    requested_parts = _parse_cache_parts(parts)
    deleted_entries = []
    for entry in _list_cache_entries(workspace):
        if entry.part not in requested_parts:
            continue
        with workspace.try_lock(entry.lock_name) as is_acquired:
            files = [file for file in entry.files if file.is_file() and not file.is_symlink()]
            if is_acquired and files:
                size = sum(file.stat().st_size for file in files)
                deleted_entries.append(replace(entry, files=files, size=size))
                if not dry_run:
                    deleted_entries[-1].delete_files()
    return deleted_entries


def _describe_dataset(spec: DatasetSpec, workspace: Workspace) -> str:
    if not registry.is_available(spec, workspace):
        return f"needs `zslbench prepare {spec.name}`"
    return "built in" if spec.built_in else "prepared"


def _describe_method(spec: MethodSpec) -> str:
    if spec.code:
        state = "runs, also with shots" if spec.few_shot.code else "runs"
    else:
        state = "runs with shots" if spec.few_shot.code else "quoted only"
    if spec.finetuned_only:
        state += " fine-tuned"
    if spec.slow:
        state += ", slow"
    return state


def _parse_cache_parts(parts: Sequence[str]) -> Sequence[str]:
    if isinstance(parts, str):
        parts = [parts]
    parts = [part.lower() for part in parts]
    for part in parts:
        if part not in CACHE_PARTS:
            raise UnknownNameError("part of the cache", part, CACHE_PARTS)
    return parts or CACHE_PARTS


def _list_cache_entries(workspace: Workspace) -> list[CacheEntry]:
    entries = [
        *list_feature_entries(workspace),
        *list_artifact_entries(workspace),
        *list_download_entries(workspace),
        *list_partial_archives(workspace),
    ]
    return sorted(entries, key=lambda entry: CACHE_PARTS.index(entry.part))
