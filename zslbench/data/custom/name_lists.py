"""Read a list that names the rows or the columns of a table, such as AwA's `classes.txt`."""

import re
from itertools import pairwise
from pathlib import Path

from zslbench.data.custom.delimited_text import SPACE
from zslbench.data.custom.values import is_text
from zslbench.data.custom.worksheets import Worksheet, clean_text, parse_candidates

CLASS_LIST_NAMES = ("classes.txt", "class_names.txt", "classnames.txt", "label_list.txt")
ATTRIBUTE_LIST_NAMES = (
    "predicates.txt",
    "attribute_names.txt",
    "attribute_list.txt",
    "attributes.txt",
)
SEARCH_DEPTH = 3
"""CUB's `attributes.txt` is two directories above its matrix."""
MAX_LIST_BYTES = 1 << 20
MAX_LIST_WIDTH = 3
"""A file with more bytes or columns is read as a list only if an option names it."""

KEY_PATTERN = re.compile(r"\S*\d")
"""Matches an identifier such as `7`, `n02085620` or `Label_A_07`."""
KEYED_LINE_PATTERN = re.compile(rf"({KEY_PATTERN.pattern})[.):]?\s+(.+)")
HEADER_WORD_PATTERN = re.compile(r"(attribute|class|id|index|label|name|predicate)(e?s)?")
LATE_HEADER_WORDS = {"class", "classes", "name", "names"}
"""A header below the first row has one of these. The others, such as `label`, may be classes."""
MAX_TITLE_ROW_COUNT = 4


def find_name_lists(table_path: Path, file_names: tuple[str, ...]) -> list[Path]:
    """Return the files with `file_names` in the table's directory and above it, nearest first."""
    table_path = table_path.absolute()
    paths = (
        directory / name for directory in table_path.parents[:SEARCH_DEPTH] for name in file_names
    )
    return [
        path
        for path in paths
        if path != table_path and path.is_file() and path.stat().st_size <= MAX_LIST_BYTES
    ]


def read_name_list(path: Path) -> list[list[str]]:
    """Return the columns of a list, each of which has a name or an identifier for every entry.

    If the entries are numbered, they are sorted by their numbers.
    """
    rows = _remove_header(_split_rows(_parse_worksheets(path)))
    if len(rows) == 1:
        return rows
    if all(row[0].isdecimal() and len(row) > 1 for row in rows):
        rows.sort(key=lambda row: int(row[0]))
    return [list(column) for column in zip(*rows, strict=True)]


def read_single_column_list(path: Path) -> list[str] | None:
    """Return the names in a file with one on each row, or None if the file is a table.

    Unlike in `read_name_list`, no other source confirms the names. So a leading number is removed
    only if it numbers the rows: `747 jet` is one name.
    """
    worksheets = _parse_worksheets(path)
    column_count = max(map(_count_columns, worksheets), default=0)
    if column_count > 2 or len({worksheet.name for worksheet in worksheets}) > 1:
        return None
    rows = _remove_header(_split_rows(worksheets))
    if _is_numbered_list(rows):
        return [clean_text(name) for _, name in rows]
    if column_count > 1:
        return None
    return [line for (line,) in _remove_header([[line] for line in _join_lines(worksheets)])]


def select_names(columns: list[list[str]]) -> list[str]:
    """Return the first of `columns` that has names rather than identifiers, or else the last."""
    name_columns = (column for column in columns if not all(map(KEY_PATTERN.fullmatch, column)))
    return next(name_columns, columns[-1] if columns else [])


def make_attribute_names(count: int) -> list[str]:
    """Return the names of the attributes of a table that has neither a header nor a list."""
    return [f"attribute_{number}" for number in range(1, count + 1)]


def _parse_worksheets(path: Path) -> list[Worksheet]:
    return [worksheet for worksheet in parse_candidates(path) if worksheet.rows]


def _count_columns(worksheet: Worksheet) -> int:
    """Return the most cells in a row. Spaces and colons separate cells only before values."""
    rows = [list(filter(None, cells)) for cells in worksheet.rows]
    if worksheet.delimiter in (SPACE, ":"):
        rows = [cells for cells in rows if len(cells) > 2 and not any(map(is_text, cells[-2:]))]
    return max(map(len, rows), default=1)


def _is_numbered_list(rows: list[list[str]]) -> bool:
    """Return whether `rows` are distinct names after consecutive numbers from 0 or 1."""
    if len(rows) < 2 or not all(len(row) == 2 and row[0].isdecimal() for row in rows):
        return False
    numbers = sorted(int(number) for number, _ in rows)
    is_consecutive = numbers[0] <= 1 and all(b - a == 1 for a, b in pairwise(numbers))
    return is_consecutive and len({name for _, name in rows if is_text(name)}) == len(rows)


def _remove_header(rows: list[list[str]]) -> list[list[str]]:
    """Return the rows below any header, which may follow a title."""
    for index, row in enumerate(rows[: MAX_TITLE_ROW_COUNT + 1]):
        words = re.findall(r"[^\W_]+", " ".join(row).lower())
        is_header = words and all(map(HEADER_WORD_PATTERN.fullmatch, words))
        if is_header and (index == 0 or LATE_HEADER_WORDS.intersection(words)):
            return rows[index + 1 :]
    return rows


def _join_lines(candidates: list[Worksheet]) -> list[str]:
    """Return the text of each row that is not empty."""
    return [
        sheet.join_cells(cells) for sheet in candidates[:1] for cells in sheet.rows if any(cells)
    ]


def _split_rows(candidates: list[Worksheet]) -> list[list[str]]:
    """Split the lines at a delimiter that all of them have, or else after a leading identifier."""
    if not candidates:
        return []
    for worksheet in candidates:
        rows = [list(filter(None, cells)) for cells in worksheet.rows if any(cells)]
        rows = _trim_unnumbered_rows(rows)
        width = min(map(len, rows))
        if worksheet.delimiter not in (SPACE, ":") and width > 1:
            return [row[:width] for row in rows]
    lines = _join_lines(candidates)
    rows = _trim_unnumbered_rows(
        [
            list(match.groups()) if (match := KEYED_LINE_PATTERN.fullmatch(line)) else [line]
            for line in lines
        ]
    )
    return rows if min(map(len, rows)) > 1 else [[line] for line in lines]


def _trim_unnumbered_rows(rows: list[list[str]]) -> list[list[str]]:
    """Remove any titles and footers around a list that is numbered from 0 or 1."""
    indices = [index for index, row in enumerate(rows) if len(row) > 1 and row[0].isdecimal()]
    if 2 * len(indices) <= len(rows) or min(int(rows[index][0]) for index in indices) > 1:
        return rows
    return rows[indices[0] : indices[-1] + 1]
