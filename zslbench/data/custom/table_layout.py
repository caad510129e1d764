"""Locate the class names, the class rows and any header in a table of known classes.

Throughout this module, `row` and `column` are indices into a worksheet.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

from zslbench.data.custom.class_names import NameIndex, find_closest_name
from zslbench.data.custom.column_roles import INDEX_HEADER_PATTERN, NAME_HEADER_PATTERN
from zslbench.data.custom.delimited_text import MIN_VECTOR_LENGTH, SPACE
from zslbench.data.custom.header_search import HeaderMatch, find_header
from zslbench.data.custom.row_names import add_row_names
from zslbench.data.custom.values import is_text, parse_number
from zslbench.data.custom.worksheets import Worksheet, is_matrix_file, parse_candidates
from zslbench.errors import ZslbenchError, format_truncated_list
from zslbench.runtime.log import logger

MIN_MONOTONIC_LENGTH = 6
"""Fewer fractions may increase by chance, so they are not taken for a header."""


class MissingClassesError(ZslbenchError):
    """A table has no row for some or all of the classes."""


@dataclass(frozen=True)
class TableLayout:
    """A table, oriented with a row for each class.

    Attributes:
        worksheet: The cells.
        name_column: The column of class names.
        class_rows: Each class's row, in the order of the classes.
        header_row: The row of attribute names, if there is one.
    """

    worksheet: Worksheet
    name_column: int
    class_rows: list[int]
    header_row: int | None

    def get_header(self, column: int) -> str:
        return "" if self.header_row is None else self.worksheet.rows[self.header_row][column]

    def get_cells(self, column: int) -> list[str]:
        """Return each class's cell in `column`."""
        return self.worksheet.get_cells(self.class_rows, column)

    @property
    def top_row(self) -> int:
        """The row whose cells represent the columns in messages."""
        return min(self.class_rows) if self.header_row is None else self.header_row


@dataclass(frozen=True)
class ParsedTable:
    """A file that has been parsed, and searched for the names of `classes`.

    Attributes:
        candidates: Its possible grids.
        name_match: The column with the most class names, if it has any.
    """

    path: Path
    classes: NameIndex
    candidates: list[Worksheet]
    name_match: HeaderMatch | None

    @classmethod
    def from_file(cls, path: Path, classes: NameIndex) -> Self:
        candidates = list(parse_candidates(path))
        match = None if is_matrix_file(path) else find_name_column(candidates, classes)
        return cls(path, classes, candidates, match)


def locate_table(table: ParsedTable, list_path: Path | None = None) -> TableLayout:
    """Find the layout of `table`. `list_path` is that of `--class-names`."""
    path, classes, match = table.path, table.classes, table.name_match
    is_complete = match is not None and match.match_count == len(classes.names)
    named_worksheet = None
    if list_path or not is_complete:
        named_worksheet = add_row_names(path, table.candidates, classes, list_path)
    if named_worksheet:
        worksheet, name_column = named_worksheet, len(named_worksheet.rows[0]) - 1
    elif match:
        _check_tied_columns(match, classes)
        worksheet, name_column = match.worksheet, match.header_index
    else:
        raise MissingClassesError(
            f"{path} has no table with a row for any of the classes "
            f"({format_truncated_list(classes.names)}). Expected each class's name and values. If "
            "the rows have other names or codes, list them with prepare --class-names."
        )
    class_rows = _find_class_rows(worksheet, name_column, classes)
    header_row = _find_header_row(worksheet, name_column, class_rows)
    if header_row is not None and name_column == 0:
        worksheet = align_header(worksheet, header_row)
    return TableLayout(worksheet, name_column, class_rows, header_row)


def find_name_column(candidates: Iterable[Worksheet], classes: NameIndex) -> HeaderMatch | None:
    """Find the column with the most `classes`, in a grid that has another column beside it."""
    return find_header(candidates, classes.count_matches, "column", "classes", min_line_count=2)


def report_skipped_rows(layout: TableLayout) -> None:
    """Log the rows that have a name but are not among the classes."""
    worksheet, header_row = layout.worksheet, layout.header_row
    rows = [
        row
        for row, cells in enumerate(worksheet.rows)
        if (cells[-1] if header_row is None else row > header_row)
    ]
    skipped_rows = sorted(set(rows) - set(layout.class_rows))
    names = [name for name in worksheet.get_cells(skipped_rows, layout.name_column) if name]
    if names:
        logger.warning(
            f"Skipped rows of {worksheet.name} that have no images: {format_truncated_list(names)}."
        )


def is_name_header(text: str) -> bool:
    """Return whether `text` is empty or a usual header of class names or of indices."""
    text = text.lower()
    return bool(NAME_HEADER_PATTERN.fullmatch(text) or INDEX_HEADER_PATTERN.fullmatch(text))


def align_header(worksheet: Worksheet, header_row: int) -> Worksheet:
    """Shift a header that has no cell above the class names, as R's `write.table` writes it."""
    rows = worksheet.rows.copy()
    headers = rows[header_row]
    if worksheet.delimiter not in (SPACE, "\t") or headers[-1] or is_name_header(headers[0]):
        return worksheet
    if all(cells[-1] and not is_text(cells[-1]) for cells in rows[header_row + 1 :] if any(cells)):
        rows[header_row] = ["", *headers[:-1]]
    return replace(worksheet, rows=rows)


def _check_tied_columns(match: HeaderMatch, classes: NameIndex) -> None:
    """Raise an error if another column has as many class names, but in different rows."""
    worksheet, name_column = match.worksheet, match.header_index
    for column in match.tied_indices:
        if any(
            classes.find_indices(cells[name_column]) != classes.find_indices(cells[column])
            for cells in worksheet.rows
        ):
            address = worksheet.format_address(0, name_column)
            raise worksheet.make_cell_error(
                0, column, f"the class names could be here or at {address}."
            )


def _find_class_rows(worksheet: Worksheet, name_column: int, classes: NameIndex) -> list[int]:
    """Return each class's row, in the order of `classes`."""
    names = [cells[name_column] for cells in worksheet.rows]
    rows_by_label = classes.find_positions(names)
    for rows in rows_by_label:
        if len(rows) > 1:
            address = worksheet.format_address(rows[0], name_column)
            raise worksheet.make_cell_error(
                rows[1], name_column, f"the class {names[rows[1]]} is already at {address}."
            )
    missing_names = [classes.names[label] for label, rows in enumerate(rows_by_label) if not rows]
    if missing_names:
        hint = _format_unmatched_rows(worksheet, name_column, classes, missing_names[0])
        raise MissingClassesError(
            f"{worksheet.name} has no row for {format_truncated_list(missing_names)}.{hint}"
        )
    return [rows[0] for rows in rows_by_label]


def _format_unmatched_rows(
    worksheet: Worksheet, name_column: int, classes: NameIndex, missing_name: str
) -> str:
    """List the rows that have values and match no class, or only the closest to `missing_name`."""
    row_by_name = {
        cells[name_column]: row
        for row, cells in enumerate(worksheet.rows)
        if not classes.find_indices(cells[name_column]) and any(map(parse_number, cells))
    }
    if not row_by_name:
        return ""
    closest_name = find_closest_name(missing_name, row_by_name)
    descriptions = [
        f"{name[:80]!r} in cell {worksheet.format_address(row, name_column)}"
        for name, row in row_by_name.items()
        if closest_name in (None, name)
    ]
    return f" No class directory matches {format_truncated_list(descriptions)}."


def _find_header_row(worksheet: Worksheet, name_column: int, class_rows: list[int]) -> int | None:
    """Return the first header above the classes with the most text cells, then the most cells.

    The other rows there are titles, or classes that have no images.
    """
    columns = [
        column
        for column in range(len(worksheet.rows[0]))
        if column != name_column and any(worksheet.rows[row][column] for row in class_rows)
    ]
    numeric_columns = [
        column
        for column in columns
        if any(parse_number(worksheet.rows[row][column]) is not None for row in class_rows)
    ]

    def is_header(row: int) -> bool:
        cells = worksheet.rows[row]
        filled_count = sum(bool(cells[column]) for column in columns)
        if filled_count <= 1 and len(columns) - filled_count >= MIN_VECTOR_LENGTH - 1:
            return False  # A title, or one header for a whole vector.
        numbers = [cells[column] for column in numeric_columns if not is_text(cells[column])]
        numbers = list(filter(None, numbers))
        if len(set(numbers)) < len(numbers):
            return False
        if any(is_text(cells[column]) for column in numeric_columns):
            return True
        if not numeric_columns:  # A class would share a category with another.
            return not columns or all(
                cells[column] not in worksheet.get_cells(class_rows, column) for column in columns
            )
        class_cells = (worksheet.rows[index][column] for index in class_rows for column in columns)
        return bool(numbers) and _is_numeric_header(cells[name_column], numbers, class_cells)

    def score_header(row: int) -> tuple[int, int]:
        cells = [
            text
            for column, text in enumerate(worksheet.rows[row])
            if text and column != name_column
        ]
        return sum(parse_number(text) is None for text in cells), len(cells)

    return max(filter(is_header, range(min(class_rows))), key=score_header, default=None)


def _is_numeric_header(name: str, cells: list[str], class_cells: Iterable[str]) -> bool:
    """Distinguish a header such as `class,0,1,2` from the values of a class with no images."""
    numbers = [number for number in map(parse_number, cells) if number is not None]
    is_increasing = all(first < second for first, second in pairwise(numbers))
    is_integer = all(map(str.isdecimal, cells))
    if is_name_header(name) or (
        is_increasing and (is_integer or len(numbers) >= MIN_MONOTONIC_LENGTH)
    ):
        return True
    minimum = min(numbers, default=0)
    return is_integer and all((parse_number(text) or 0) < minimum for text in class_cells)
