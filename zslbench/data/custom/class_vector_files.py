"""Read the file of `--class-vectors`, which has either a vector or sentences for each class."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

from zslbench.data.custom.attribute_table import TableOptions, extract_attributes
from zslbench.data.custom.table_layout import ParsedTable, is_name_header
from zslbench.data.custom.values import is_text, parse_number
from zslbench.data.custom.worksheets import Worksheet
from zslbench.errors import ZslbenchError, format_truncated_list
from zslbench.runtime.log import logger

MIN_SENTENCE_WORD_COUNT = 3


def has_sentences(table: ParsedTable) -> bool:
    """Return whether the classes' rows have only text, or sentences and a column of indices."""
    classes, match = table.classes, table.name_match
    if match is None:
        return False
    name_column = match.header_index
    rows = [cells for cells in match.worksheet.rows if classes.find_indices(cells[name_column])]
    columns = [
        cells for column, cells in enumerate(zip(*rows, strict=True)) if column != name_column
    ]
    numeric_columns = filter(_is_mostly_numeric, columns)
    numeric_count = len(list(islice(numeric_columns, 2)))  # Two are enough to rule out sentences.
    min_word_count = MIN_SENTENCE_WORD_COUNT if numeric_count else 1
    return numeric_count <= 1 and any(
        len(text.split()) >= min_word_count and is_text(text) for cells in columns for text in cells
    )


def extract_class_vectors(table: ParsedTable) -> NDArray[np.float64]:
    """Return the values in a class table, of shape (classes, dimensions).

    They are all finite, and no row is all 0.
    """
    return extract_attributes(table, (), TableOptions(missing="error"))[1]


def extract_class_sentences(table: ParsedTable) -> list[list[str]]:
    """Return the sentences of each class, from rows that have a class name and text."""
    path, classes, match = table.path, table.classes, table.name_match
    class_names = classes.names
    if match is None:
        raise _make_missing_error(path, class_names)
    worksheet, name_column = match.worksheet, match.header_index
    names = [cells[name_column] for cells in worksheet.rows]
    labels = list(map(classes.find_index, names))
    rows = [row for row, label in enumerate(labels) if label is not None]
    spans = _find_sentence_spans(worksheet, name_column, rows)

    sentences: list[list[str]] = [[] for _ in class_names]
    unknown_names: dict[str, None] = {}
    for row, (label, cells) in enumerate(zip(labels, worksheet.rows, strict=True)):
        texts = [text for span in spans if (text := worksheet.join_cells(cells[span]))]
        if label is not None:
            sentences[label] += texts
        elif texts and row > rows[0]:
            unknown_names[repr(names[row][:80])] = None
    missing_names = [name for name, texts in zip(class_names, sentences, strict=True) if not texts]
    if missing_names:
        raise _make_missing_error(path, missing_names)
    if unknown_names:
        logger.warning(
            f"Skipped rows of {worksheet.name} that match no class: "
            f"{format_truncated_list(list(unknown_names))}."
        )
    return sentences


def _is_mostly_numeric(cells: Sequence[str]) -> bool:
    return 2 * sum(parse_number(text) is not None for text in cells) > len(cells)


def _find_sentence_spans(worksheet: Worksheet, name_column: int, rows: list[int]) -> list[slice]:
    """Return the columns of each sentence in a row. An unquoted sentence may span several."""
    width = len(worksheet.rows[0])
    headers = next((cells for cells in reversed(worksheet.rows[: rows[0]]) if any(cells)), None)
    if headers and headers[name_column] and is_name_header(headers[name_column]):
        last_column = max(column for column, text in enumerate(headers) if text)
    elif worksheet.delimiter in ("", "\t"):
        last_column = width - 1
    else:
        last_column = min(name_column + 1, width - 1)
    spans = [slice(column, column + 1) for column in range(last_column) if column != name_column]
    if last_column != name_column or not spans:
        spans.append(slice(max(last_column, name_column + 1), width))

    def count_words(span: slice) -> float:
        """Return the median length of the texts in `span`, or 0 if it has none."""
        texts = (worksheet.join_cells(worksheet.rows[row][span]) for row in rows)
        return median([len(text.split()) for text in texts if is_text(text)] or [0])

    word_counts = list(map(count_words, spans))
    if max(word_counts) < MIN_SENTENCE_WORD_COUNT and sum(map(bool, word_counts)) > 1:
        raise ZslbenchError(
            f"{worksheet.name} has several columns of short texts, which could be sentences or "
            "categories. Keep one column of sentences, or use prepare --attributes for categories."
        )
    min_word_count = min(MIN_SENTENCE_WORD_COUNT, max(word_counts))
    return [span for span, count in zip(spans, word_counts, strict=True) if count >= min_word_count]


def _make_missing_error(path: Path, class_names: Sequence[str]) -> ZslbenchError:
    return ZslbenchError(f"{path} has no sentence for {format_truncated_list(class_names)}.")
