"""The verdict on reproduction: measured against published scores, under the published rule."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from zslbench.report.cell import Cell
from zslbench.report.footnotes import format_selection_note
from zslbench.report.labels import HEADINGS, format_assignments, get_method_spec
from zslbench.report.model import NOT_APPLICABLE, ColumnGroup, ReportTable, TableEntry
from zslbench.report.setups import SETUP_LABELS, Setup, find_setup_differences
from zslbench.results.store import ResultStore
from zslbench.specs.method import MethodSpec
from zslbench.specs.table import TableKind, TableSpec

TOLERANCE = 1.5
"""The largest difference from a published score, in points, that counts as reproducing it."""
WITHIN_MARK = "✓"
ASSUMED_RULE = "oracle"
"""Most of the methods' released code reports the best epoch on the test set."""


@dataclass(frozen=True)
class Reproduction:
    """One cell's scores under the selection rule of its published scores."""

    cell: Cell
    method: MethodSpec
    rule: str
    scores: dict[str, float]
    """Only the table's metrics that were both measured and published."""

    @property
    def name(self) -> str:
        if self.cell.seen_classes is None:
            return self.method.title
        cell = self.cell
        return f"{self.method.title}, {cell.seen_classes} seen, {cell.tested_classes} tested"

    @property
    def has_default_hyperparameters(self) -> bool:
        """False under `--quick` or any override, whose scores are not the published method's."""
        return not (self.cell.is_quick or self.cell.made_with["changes"])

    def compute_difference(self, metric: str) -> float:
        """Round as the table does, so that a difference shown as 1.5 is within the tolerance."""
        return round(self.scores[metric] - self.cell.published[metric], 1) + 0.0  # Not -0.0.


def build_verdict_tables(
    table: TableSpec, cells: list[Cell], store: ResultStore
) -> list[ReportTable]:
    """Return, for each setting, the differences and any orderings. Stale cells are skipped."""
    if not table.paper or table.kind not in (TableKind.SCORES, TableKind.CURVES):
        return []
    by_setting = defaultdict(list)
    for cell, method in _select_cells(table, cells):
        if reproduction := _load_reproduction(table, cell, method, store):
            by_setting[cell.setting].append(reproduction)
    report_tables = []
    for setting, reproductions in sorted(by_setting.items(), reverse=True):
        report_tables.append(_build_difference_table(table, setting, reproductions))
        if ordering_table := _build_ordering_table(table, setting, reproductions):
            report_tables.append(ordering_table)
    return report_tables


def _select_cells(table: TableSpec, cells: list[Cell]) -> list[tuple[Cell, MethodSpec]]:
    """For each published score, select the cell with the closest setup, never by its scores."""
    candidates = defaultdict(list)
    for cell in cells:
        if cell.method and cell.published and not cell.is_stale:
            key = cell.method, cell.setting, cell.dataset, cell.seen_classes, cell.tested_classes
            candidates[key].append(cell)
    selected = []
    for (name, setting, *_), method_cells in candidates.items():
        method = get_method_spec(name).with_citation_for("standard" if table.standard else setting)
        selected.append((_find_closest_cell(method_cells, method), method))
    index_by_name = {name: index for index, name in enumerate(table.methods)}
    return sorted(selected, key=lambda pair: index_by_name.get(pair[1].name, len(index_by_name)))


def _find_closest_cell(cells: list[Cell], method: MethodSpec) -> Cell:
    def get_distance(cell: Cell) -> tuple[int, ...]:
        setup_count = len(_find_setup_differences(cell, method))
        return cell.is_quick, setup_count, len(cell.made_with["changes"]), -cell.seeds

    return min(cells, key=get_distance)


def _find_setup_differences(cell: Cell, method: MethodSpec) -> dict[str, tuple[object, object]]:
    """Omit the selection rule, since the verdict uses the published one."""
    differences = find_setup_differences(cell, method)
    differences.pop("select", None)
    return differences


def _load_reproduction(
    table: TableSpec, cell: Cell, method: MethodSpec, store: ResultStore
) -> Reproduction | None:
    """Return None if no metric is comparable, or the results lack the published rule."""
    rule = cell.published_with.get("select")
    if rule is None:
        rule = "last" if table.kind is TableKind.CURVES else ASSUMED_RULE  # Curves have no other.
    metrics = [name for name in table.metrics if name in cell.published and name in cell.metrics]
    if not metrics:
        return None
    if rule == cell.select:
        return Reproduction(cell, method, rule, {name: cell.metrics[name] for name in metrics})
    seed_metrics = []
    for run_id in cell.runs:
        result = store.load_result(run_id, skip_log=True)
        if result is None or rule not in result.scores:
            return None
        seed_metrics.append(result.scores[rule]["metrics"])
    scores = {name: fmean(values[name] for values in seed_metrics) for name in metrics}
    return Reproduction(cell, method, rule, scores)


def _build_difference_table(
    table: TableSpec, setting: str, reproductions: list[Reproduction]
) -> ReportTable:
    rows: defaultdict[str, dict[str, Reproduction]] = defaultdict(dict)
    for item in reproductions:
        rows[f"{item.name} ({item.rule})"][item.cell.dataset] = item
    metrics = [name for name in table.metrics if any(name in item.scores for item in reproductions)]
    groups = [
        ColumnGroup(
            table.get_dataset_heading(dataset),
            [HEADINGS[metric] for metric in metrics],
            [[_build_entry(row.get(dataset), name) for name in metrics] for row in rows.values()],
        )
        for dataset in _list_datasets(table, setting, reproductions)
    ]
    differences = [item.compute_difference(name) for item in reproductions for name in item.scores]
    within_count = sum(abs(difference) <= TOLERANCE for difference in differences)
    notes = [
        f"{WITHIN_MARK}: within {TOLERANCE} points, as are {within_count} of {len(differences)} "
        "scores. Each row uses the selection rule of its published scores.",
        *map(format_selection_note, sorted({item.rule for item in reproductions})),
        *_format_assumption_notes(reproductions),
        *_format_departure_notes(table, reproductions),
    ]
    if len(rows) > 1 and not all(item.has_default_hyperparameters for item in reproductions):
        notes.append(
            "Runs with a shortened schedule or changed hyperparameters are in no ordering."
        )
    title = f"Reproduction: measured minus published scores ({setting})"
    return ReportTable(title, "Method", list(rows), groups, notes, key=f"reproduction-{setting}")


def _list_datasets(table: TableSpec, setting: str, reproductions: list[Reproduction]) -> list[str]:
    measured = {item.cell.dataset for item in reproductions}
    ordered = dict.fromkeys([*table.get_grid(setting).datasets, *sorted(measured)])
    return [dataset for dataset in ordered if dataset in measured]


def _build_entry(reproduction: Reproduction | None, metric: str) -> TableEntry:
    if reproduction is None or metric not in reproduction.scores:
        return TableEntry(text=NOT_APPLICABLE)
    difference = reproduction.compute_difference(metric)
    prefix = f"{WITHIN_MARK} " if abs(difference) <= TOLERANCE else ""
    return TableEntry(text=f"{prefix}{difference:+.1f}")


def _format_assumption_notes(reproductions: list[Reproduction]) -> list[str]:
    assumed = [item for item in reproductions if "select" not in item.cell.published_with]
    if not assumed:
        return []
    names = _join_names(item.method.title for item in assumed)
    return [f"The published rule is not known, so {assumed[0].rule} is assumed: {names}."]


def _format_departure_notes(table: TableSpec, reproductions: list[Reproduction]) -> list[str]:
    """Return a note for each departure from the published setup, naming the cells that have it."""
    items_by_departure = defaultdict(list)
    for item in reproductions:
        for departure in _list_departures(item.cell, item.method):
            items_by_departure[departure].append(item)
    has_several_datasets = len({item.cell.dataset for item in reproductions}) > 1
    notes = []
    for departure, items in items_by_departure.items():
        names = []
        for item in items:
            is_whole_row = all(
                other in items for other in reproductions if other.method.name == item.method.name
            )
            dataset = table.get_dataset_heading(item.cell.dataset)
            is_qualified = has_several_datasets and not is_whole_row
            names.append(f"{item.name} on {dataset}" if is_qualified else item.name)
        scope = "every row" if len(items) == len(reproductions) else _join_names(names)
        notes.append(f"Run with {departure}: {scope}.")
    datasets = {item.cell.dataset for item in reproductions}
    return notes + [note for dataset, note in table.notes.items() if dataset in datasets]


def _list_departures(cell: Cell, method: MethodSpec) -> list[str]:
    departures = [
        f"{SETUP_LABELS[key]} {value} (published: {published})"
        for key, (value, published) in _find_setup_differences(cell, method).items()
    ]
    if "backbone" not in cell.published_with:
        departures.append(f"backbone {cell.backbone}, which may not be the published one")
    if cell.is_quick:
        departures.append("a shortened schedule (--quick)")
    if overrides := cell.made_with["changes"]:
        departures.append(f"changed hyperparameters ({format_assignments(overrides)})")
    return departures


def _join_names(names: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(names)).removesuffix(".")


def _build_ordering_table(
    table: TableSpec, setting: str, reproductions: list[Reproduction]
) -> ReportTable | None:
    """Count the published orderings that hold, and list both orders of each column."""
    labels = []
    rows = []
    notes = []
    for dataset in _list_datasets(table, setting, reproductions):
        dataset_items = [item for item in reproductions if item.cell.dataset == dataset]
        groups = _group_comparable(table, dataset_items)
        for group in groups:
            for metric in table.metrics:
                items = [item for item in group if metric in item.scores]
                if not (outcomes := _check_orderings(items, metric)):
                    continue
                label = f"{table.get_dataset_heading(dataset)} {HEADINGS[metric]}"
                if len(groups) > 1:
                    label += f", {Setup.from_cell(items[0].cell).format_heading()}"
                labels.append(label)
                rows.append([TableEntry(text=f"{sum(outcomes)} of {len(outcomes)}")])
                published = _format_order(
                    {item.name: item.cell.published[metric] for item in items}
                )
                measured = _format_order({item.name: item.scores[metric] for item in items})
                outcome = " holds" if all(outcomes) else f" was published, and {measured} measured"
                notes.append(f"{label}: {published}{outcome}.")
    if not rows:
        return None
    notes.append(
        "The mean scores of the table above are compared, for methods with their default "
        "hyperparameters and the same data, backbone, image size and class vectors. No "
        "significance is tested."
    )
    title = f"Reproduction: published orderings of the measured methods ({setting})"
    columns = ColumnGroup("", ["Pairs that hold"], rows)
    return ReportTable(title, "Score", labels, [columns], notes, key=f"orderings-{setting}")


def _group_comparable(
    table: TableSpec, reproductions: list[Reproduction]
) -> list[list[Reproduction]]:
    """Return the groups of several methods that may be ranked together.

    A run with other than the default hyperparameters is in no group: equal overrides, such as
    `epochs=1`, affect each method differently. In a grouped table, the published scores must have
    the same setup too.
    """
    groups: defaultdict[Hashable, list[Reproduction]] = defaultdict(list)
    for item in reproductions:
        if not item.has_default_hyperparameters:
            continue
        cell = item.cell
        counts = cell.seen_classes, cell.tested_classes
        published_setup = Setup.from_published(item.method, cell.dataset) if table.grouped else None
        groups[cell.data_key, cell.setup_key, published_setup, counts].append(item)
    return [group for group in groups.values() if len(group) > 1]


def _check_orderings(reproductions: list[Reproduction], metric: str) -> list[bool]:
    """Return whether each pair keeps its published order. A published tie has no order."""
    return [
        published_gap * (first.scores[metric] - second.scores[metric]) > 0
        for first, second in combinations(reproductions, 2)
        if (published_gap := first.cell.published[metric] - second.cell.published[metric])
    ]


def _format_order(score_by_name: dict[str, float]) -> str:
    """Return text such as "Composer > CVC = SAE"."""
    names_by_score = defaultdict(list)
    for name, score in score_by_name.items():
        names_by_score[score].append(name)
    return " > ".join(
        " = ".join(names) for _, names in sorted(names_by_score.items(), reverse=True)
    )
