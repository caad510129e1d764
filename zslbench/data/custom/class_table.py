"""Read the table of `predict --classes`, which adds classes to a trained model.

The attribute names are known from the model and locate the table; the class names are read from
one of its columns. Throughout this module, `row` and `column` are indices into a worksheet.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data.custom.categories import CATEGORY_SEPARATOR, encode_categories
from zslbench.data.custom.class_names import NameIndex, find_closest_name
from zslbench.data.custom.column_roles import (
    COMMENT_HEADER_PATTERN,
    INDEX_HEADER_PATTERN,
    NAME_HEADER_PATTERN,
    TOTAL_HEADER_PATTERN,
)
from zslbench.data.custom.header_search import find_header
from zslbench.data.custom.name_lists import make_attribute_names
from zslbench.data.custom.table_layout import align_header
from zslbench.data.custom.values import is_text, parse_matrix, parse_number
from zslbench.data.custom.worksheets import Worksheet, clean_text, parse_candidates
from zslbench.errors import ZslbenchError, format_truncated_list
from zslbench.runtime.log import logger


def read_class_table(path: Path, attribute_names: Sequence[str]) -> dict[str, NDArray[np.float64]]:
    """Map each class name in the table to its values, in the order of `attribute_names`.

    The value of an empty cell, or of one such as `NA`, is NaN, which means unknown. Attributes
    such as `habitat=forest` may be given as one column of categories, `habitat`.
    """
    category_headers = {name.partition(CATEGORY_SEPARATOR)[0] for name in attribute_names}
    known_headers = NameIndex([*attribute_names, *sorted(category_headers - {*attribute_names})])
    worksheet, header_row = _find_header_row(path, attribute_names, known_headers)
    columns, category_by_index = _find_attribute_columns(
        worksheet, header_row, attribute_names, known_headers
    )
    value_rows = [
        row
        for row in range(header_row + 1, len(worksheet.rows))
        if any(worksheet.rows[row][column] for column in columns)
    ]
    if not value_rows:
        raise worksheet.make_cell_error(header_row, columns[0], "no class follows this header.")
    name_column = _find_name_column(worksheet, header_row, columns, value_rows)
    class_rows = _select_class_rows(worksheet, header_row, name_column, value_rows)

    vector_by_name = {}
    casefolded_names = set()
    vectors = _parse_vectors(worksheet, class_rows, columns, category_by_index)
    for row, vector in zip(class_rows, vectors, strict=True):
        name = clean_text(_unescape_formula(worksheet.rows[row][name_column]))
        if not name:
            raise worksheet.make_cell_error(row, name_column, "this class has no name.")
        if name.casefold() in casefolded_names:
            raise worksheet.make_cell_error(row, name_column, f"{name} is already in the table.")
        casefolded_names.add(name.casefold())
        vector_by_name[name] = vector
    return vector_by_name


def _find_header_row(
    path: Path, attribute_names: Sequence[str], known_headers: NameIndex
) -> tuple[Worksheet, int]:
    """Return the table, oriented with a row for each class, and its row of attribute names."""

    def count_matches(cells: list[str]) -> int:
        return known_headers.count_matches(map(_unescape_formula, cells))

    candidates = list(parse_candidates(path))
    match = find_header(candidates, count_matches, "row", "attributes")
    if match:
        return align_header(match.worksheet, match.header_index), match.header_index
    if list(attribute_names) == make_attribute_names(len(attribute_names)):
        # The model's own table had no header either.
        for worksheet in candidates:
            last_row = worksheet.rows[-1] if worksheet.rows else []
            if len(last_row) == len(attribute_names) + 1 and not any(map(is_text, last_row[1:])):
                rows = [["", *attribute_names], *worksheet.rows]
                return replace(worksheet, rows=rows, first_row_number=0), 0
    raise ZslbenchError(
        f"{path} has no header with the model's attributes "
        f"({format_truncated_list(attribute_names)}). "
        "`zslbench info MODEL --format csv` prints a template."
    )


def _find_attribute_columns(
    worksheet: Worksheet, header_row: int, attribute_names: Sequence[str], known_headers: NameIndex
) -> tuple[list[int], dict[int, str]]:
    """Return each attribute's column, and by index the category of those in a column of text."""
    headers = worksheet.rows[header_row]
    column_by_name = {}
    positions = known_headers.find_positions(list(map(_unescape_formula, headers)))
    for name, columns in zip(known_headers.names, positions, strict=True):
        if len(columns) > 1:
            address = worksheet.format_address(header_row, columns[0])
            raise worksheet.make_cell_error(
                header_row,
                columns[1],
                f"the attribute {headers[columns[1]]} is already at {address}.",
            )
        if columns:
            column_by_name[name] = columns[0]

    category_by_index = {}
    for index, name in enumerate(attribute_names):
        header, _, category = name.partition(CATEGORY_SEPARATOR)
        if name not in column_by_name and header in column_by_name:
            column_by_name[name] = column_by_name[header]
            category_by_index[index] = category

    missing_names = [name for name in attribute_names if name not in column_by_name]
    if missing_names:
        unmatched_headers = [header for header in headers if not known_headers.find_indices(header)]
        closest_header = find_closest_name(missing_names[0], unmatched_headers)
        hint = "Write 0 for an attribute that a class lacks."
        if closest_header:
            hint = f"Is {closest_header!r} misspelled?"
        noun = "attribute" if len(missing_names) == 1 else "attributes"
        raise ZslbenchError(
            f"{worksheet.name} lacks the {noun} {format_truncated_list(missing_names)}. {hint}"
        )
    return [column_by_name[name] for name in attribute_names], category_by_index


def _parse_vectors(
    worksheet: Worksheet, rows: list[int], columns: list[int], category_by_index: dict[int, str]
) -> NDArray[np.float64]:
    """Return the values, of shape (rows, attributes), and log categories that the model lacks."""
    vectors = np.zeros((len(rows), len(columns)))
    indices = [index for index in range(len(columns)) if index not in category_by_index]
    vectors[:, indices] = parse_matrix(worksheet, rows, [columns[index] for index in indices])
    for column in sorted({columns[index] for index in category_by_index}):
        indices = [index for index in category_by_index if columns[index] == column]
        cells = worksheet.get_cells(rows, column)
        vectors[:, indices] = encode_categories(
            cells, [category_by_index[index] for index in indices]
        )
        for row in np.array(rows)[~vectors[:, indices].any(axis=1)]:
            logger.warning(
                f"The model has no category {worksheet.rows[row][column]!r}, in cell "
                f"{worksheet.format_address(row, column)} of {worksheet.name}. All others are 0."
            )
    return vectors


def _find_name_column(
    worksheet: Worksheet, header_row: int, attribute_columns: list[int], rows: list[int]
) -> int:
    """Return the non-attribute column that is most likely to hold the class names."""
    headers = worksheet.rows[header_row]
    other_columns = sorted(set(range(len(headers))) - set(attribute_columns))
    cells_by_column = {column: worksheet.get_cells(rows, column) for column in other_columns}
    scores = {
        column: _score_name_column(headers[column], cells)
        for column, cells in cells_by_column.items()
        if any(cells)
    }
    if not scores:
        raise worksheet.make_cell_error(
            header_row, attribute_columns[0], "expected a column of class names beside this one."
        )

    def describe_column(column: int) -> str:
        return headers[column] or worksheet.format_address(header_row, column)

    name_column = max(scores, key=lambda column: scores[column])
    for column, score in scores.items():
        if score == scores[name_column] and cells_by_column[column] != cells_by_column[name_column]:
            raise worksheet.make_cell_error(
                header_row,
                column,
                f"the class names could be in {describe_column(name_column)!r} or in "
                f"{describe_column(column)!r}. Remove one of the two, or use the header `class` "
                "for the names and a different one for the other column.",
            )
    skipped_headers = [describe_column(column) for column in scores if column != name_column]
    if skipped_headers:
        logger.warning(
            f"Skipped columns of {worksheet.name} that are not attributes of the model: "
            f"{format_truncated_list(skipped_headers)}."
        )
    return name_column


def _score_name_column(header: str, cells: list[str]) -> tuple[bool, ...]:
    """Return the evidence that a column holds class names, in descending order of priority."""
    header = header.lower()
    return (
        not COMMENT_HEADER_PATTERN.fullmatch(header),
        any(parse_number(text) is None for text in cells),
        bool(header and NAME_HEADER_PATTERN.fullmatch(header)),
        not INDEX_HEADER_PATTERN.fullmatch(header),
    )


def _select_class_rows(
    worksheet: Worksheet, header_row: int, name_column: int, value_rows: list[int]
) -> list[int]:
    """Return the `value_rows` that are not totals or units, and log the other named rows."""

    def is_class_row(row: int) -> bool:
        cells = worksheet.rows[row]
        has_units = not cells[name_column] and all(parse_number(text) is None for text in cells)
        return not (has_units or TOTAL_HEADER_PATTERN.fullmatch(cells[name_column].lower()))

    class_rows = list(filter(is_class_row, value_rows))
    skipped_rows = sorted(set(range(header_row + 1, len(worksheet.rows))) - set(class_rows))
    names = [name for name in worksheet.get_cells(skipped_rows, name_column) if name]
    if names:
        logger.warning(
            f"Skipped rows of {worksheet.name} that are not classes: "
            f"{format_truncated_list(names)}."
        )
    return class_rows


def _unescape_formula(text: str) -> str:
    """Remove the leading apostrophe that stops a spreadsheet from evaluating `text`."""
    return text[1:] if text.startswith(("'=", "'+", "'@", "'-")) else text
