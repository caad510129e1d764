"""Read the table of `prepare --attributes`, which has a row of attribute values for each class.

The class names are known from the images and locate the table; the attribute names are read from
its header or from a list. Throughout this module, `row` and `column` are indices into a worksheet.
"""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data.custom.categories import (
    CATEGORY_SEPARATOR,
    classify_categories,
    encode_categories,
    is_categorical,
    list_categories,
)
from zslbench.data.custom.class_names import NameIndex
from zslbench.data.custom.column_roles import (
    INDEX_HEADER_PATTERN,
    ColumnRole,
    classify_by_header,
    classify_by_values,
)
from zslbench.data.custom.missing_values import fill_missing_values, report_sentinel_values
from zslbench.data.custom.name_lists import (
    ATTRIBUTE_LIST_NAMES,
    MAX_LIST_WIDTH,
    find_name_lists,
    make_attribute_names,
    read_name_list,
    select_names,
)
from zslbench.data.custom.table_layout import (
    ParsedTable,
    TableLayout,
    locate_table,
    report_skipped_rows,
)
from zslbench.data.custom.values import is_missing, is_text, parse_matrix
from zslbench.data.custom.worksheets import MAX_COLUMNS
from zslbench.errors import UnknownNameError, ZslbenchError, format_truncated_list
from zslbench.runtime.log import logger


@dataclass(frozen=True)
class TableOptions:
    """The options that settle how an attribute table is read.

    Attributes:
        keep_columns: Names of columns that are attributes regardless of their detected role.
        class_names: A list of the rows' classes.
        attribute_names: A list of the columns' attributes.
        missing: The `policy` of `fill_missing_values`.
    """

    keep_columns: Collection[str] = ()
    class_names: Path | None = None
    attribute_names: Path | None = None
    missing: str | None = None


DEFAULT_OPTIONS = TableOptions()


def read_attribute_table(
    path: Path,
    classes: NameIndex,
    sample_counts: Sequence[int] = (),
    options: TableOptions = DEFAULT_OPTIONS,
) -> tuple[list[str], NDArray[np.float64]]:
    """Read the attribute names and each class's attribute values.

    Args:
        path: A delimited text file, a workbook or a .npy matrix.
        classes: The classes that have images.
        sample_counts: Each class's number of images, or an empty sequence if that is unknown.
        options: The user's options.

    Returns:
        The attribute names, and the values of shape (classes, attributes).
    """
    return extract_attributes(ParsedTable.from_file(path, classes), sample_counts, options)


def extract_attributes(
    table: ParsedTable, sample_counts: Sequence[int], options: TableOptions
) -> tuple[list[str], NDArray[np.float64]]:
    """Do what `read_attribute_table` does, for a file that is already parsed."""
    layout = locate_table(table, options.class_names)
    worksheet = layout.worksheet
    name_by_column = _name_columns(table.path, layout, options.attribute_names)
    for name in options.keep_columns:
        if name not in name_by_column.values():
            raise UnknownNameError(f"column of {worksheet.name}", name, name_by_column.values())
    numeric_columns, category_columns = _select_columns(layout, name_by_column, options)

    numbers = parse_matrix(worksheet, layout.class_rows, numeric_columns)
    report_sentinel_values(layout, numeric_columns, numbers)
    roles = classify_by_values(
        [name_by_column[column] for column in numeric_columns],
        numbers,
        layout.class_rows,
        sample_counts,
    )
    attributes = []  # Each has its column, its name and its values.
    for index, column in enumerate(numeric_columns):
        name = name_by_column[column]
        if index in roles and name not in options.keep_columns:
            _report_skipped_column(layout, column, name, roles[index])
        else:
            attributes.append((column, name, numbers[:, index]))
    for column in category_columns:
        attributes += _encode_column(layout, column, name_by_column[column], len(attributes))
    if not attributes:
        raise worksheet.make_cell_error(
            layout.top_row, layout.name_column, "this table has no attributes."
        )

    columns, names, values = zip(*sorted(attributes, key=lambda item: item[0]), strict=True)
    vectors = fill_missing_values(layout, columns, np.stack(values, axis=1), options.missing)
    for row, vector in zip(layout.class_rows, vectors, strict=True):
        if not vector.any():
            raise worksheet.make_cell_error(
                row, layout.name_column, "all attribute values of this class are 0."
            )
    report_skipped_rows(layout)
    return list(names), vectors


def _name_columns(path: Path, layout: TableLayout, list_path: Path | None) -> dict[int, str]:
    """Return the name of each column that has a header or a value, except for row indices."""
    columns = []
    for column in range(len(layout.worksheet.rows[0])):
        header, cells = layout.get_header(column), layout.get_cells(column)
        if column == layout.name_column or not (header or any(cells)):
            continue
        precedes_names = column < layout.name_column and (
            layout.header_row is not None or layout.name_column == 1
        )
        if not header and precedes_names and _has_distinct_integers(cells):
            _report_skipped_column(layout, column, "a column", ColumnRole.IDENTIFIER)
        else:
            columns.append(column)
    if layout.header_row is None or list_path:
        names = _load_attribute_names(path, len(columns), list_path)
        return dict(zip(columns, names, strict=True))

    for column in columns:
        if not layout.get_header(column):
            row = next(row for row in layout.class_rows if layout.worksheet.rows[row][column])
            address = layout.worksheet.format_address(layout.header_row, column)
            raise layout.worksheet.make_cell_error(
                row, column, f"this value has no attribute name in {address}."
            )
    return {column: " ".join(layout.get_header(column).split()) for column in columns}


def _load_attribute_names(path: Path, column_count: int, list_path: Path | None) -> list[str]:
    """Return the names in `list_path`, or in a list of that length near `path`, or else numbers."""
    for candidate_path in [list_path] if list_path else find_name_lists(path, ATTRIBUTE_LIST_NAMES):
        list_columns = read_name_list(candidate_path)
        names = select_names(list_columns)
        if len(names) == column_count and (list_path or len(list_columns) <= MAX_LIST_WIDTH):
            repeated_names = [name for name, count in Counter(names).items() if count > 1]
            if repeated_names:
                raise ZslbenchError(
                    f"{candidate_path} repeats {format_truncated_list(repeated_names)}."
                )
            logger.warning(f"Read the attribute names of {path} from {candidate_path}.")
            return names
        if list_path:
            raise ZslbenchError(
                f"--attribute-names {list_path} has {len(names):,} names, but {path} has "
                f"{column_count:,} columns of values."
            )
    names = make_attribute_names(column_count)
    logger.info(f"{path} has no header, so its columns are {format_truncated_list(names, 2)}.")
    return names


def _select_columns(
    layout: TableLayout, name_by_column: dict[int, str], options: TableOptions
) -> tuple[list[int], list[int]]:
    """Return the columns of numbers and those of categories, and log the other columns."""
    numeric_columns, category_columns = [], []
    column_by_name: dict[str, int] = {}
    for column, name in name_by_column.items():
        cells = layout.get_cells(column)
        is_kept = name in options.keep_columns
        has_categories = is_categorical(cells) or (is_kept and any(map(is_text, cells)))
        role = None if is_kept else _classify_column(name, cells, has_categories)
        if not role and all(map(is_missing, cells)):
            role = ColumnRole.EMPTY
        if role:
            _report_skipped_column(layout, column, name, role)
            continue
        if name in column_by_name:
            address = layout.worksheet.format_address(layout.top_row, column_by_name[name])
            raise layout.worksheet.make_cell_error(
                layout.top_row, column, f"the attribute {name} is already at {address}."
            )
        column_by_name[name] = column
        if has_categories:
            category_columns.append(column)
        else:
            numeric_columns.append(column)
    return numeric_columns, category_columns


def _classify_column(name: str, cells: list[str], has_categories: bool) -> ColumnRole | None:
    if INDEX_HEADER_PATTERN.fullmatch(name.lower()) and _has_distinct_integers(cells):
        return ColumnRole.IDENTIFIER
    return classify_by_header(name, cells) or (
        classify_categories(cells) if has_categories else None
    )


def _has_distinct_integers(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _encode_column(
    layout: TableLayout, column: int, name: str, attribute_count: int
) -> list[tuple[int, str, NDArray[np.float64]]]:
    """Return a binary attribute for each category. `attribute_count` others exist already."""
    cells = layout.get_cells(column)
    categories = list_categories(cells)
    if attribute_count + len(categories) > MAX_COLUMNS:
        raise layout.worksheet.make_cell_error(
            layout.top_row,
            column,
            f"its categories exceed the limit of {MAX_COLUMNS:,} attributes.",
        )
    logger.warning(
        f"Read {name} in {layout.worksheet.name} as a 0/1 attribute for each of its categories: "
        f"{format_truncated_list(categories)}."
    )
    return [
        (column, f"{name}{CATEGORY_SEPARATOR}{category}", values)
        for category, values in zip(categories, encode_categories(cells, categories).T, strict=True)
    ]


def _report_skipped_column(layout: TableLayout, column: int, name: str, role: ColumnRole) -> None:
    """Log a column that is not an attribute, or raise an error if its `role` is ambiguous."""
    worksheet = layout.worksheet
    if role is ColumnRole.AMBIGUOUS:
        raise worksheet.make_cell_error(
            layout.top_row,
            column,
            f"{name} has a different integer for each class, so it could be {role}. Remove the "
            f"column, or pass --keep-column {shlex.quote(name)} if it is an attribute.",
        )
    address = worksheet.format_address(layout.top_row, column)
    logger.warning(f"Skipped {name} at {address} of {worksheet.name}: {role}.")
