"""The files of `--class-vectors`: a vector or sentences for each class."""

import numpy as np
import pytest

from zslbench.data.custom.class_names import NameIndex
from zslbench.data.custom.class_vector_files import (
    extract_class_sentences,
    extract_class_vectors,
    has_sentences,
)
from zslbench.data.custom.table_layout import ParsedTable
from zslbench.errors import ZslbenchError

CLASS_NAMES = ["002.Polar_Bear", "001.Cat"]
SENTENCES = [["A big, white bear."], ["It has soft fur.", "It hunts at night."]]
ROWS = [["cat", SENTENCES[1][0]], ["polar bear", SENTENCES[0][0]], ["Cat", SENTENCES[1][1]]]


def parse_table(path, class_names=CLASS_NAMES):
    return ParsedTable.from_file(path, NameIndex(class_names))


def format_rows(header, row_format):
    return header + "\n".join(row_format.format(*row, index) for index, row in enumerate(ROWS))


@pytest.mark.parametrize(
    "content",
    [
        format_rows("", "{0}\t{1}"),
        format_rows("", "{0},{1}"),
        format_rows("", "{0}: {1}"),
        format_rows("class,sentence\n", "{0},{1}"),
        format_rows("class;sentence;source\n", "{0};{1};book").encode("utf-16"),
        format_rows("caption,label\n", '"{1}",{0}'),
        format_rows("class,number,text\n", '{0},{2},"{1}"'),
        {"Data": [["cat", *SENTENCES[1]], ROWS[1]]},
    ],
)
def test_extract_class_sentences_accepts_format_variants(write_table, content):
    path = write_table(content)
    assert has_sentences(parse_table(path))
    assert extract_class_sentences(parse_table(path)) == SENTENCES


def test_extract_class_sentences_reports_missing_and_unknown_classes(write_table, capsys):
    text = format_rows("", "{0}\t{1}")
    extract_class_sentences(parse_table(write_table(f"{text}\ncta\tA typo.")))
    assert "match no class: 'cta'" in capsys.readouterr().err
    with pytest.raises(ZslbenchError, match="no sentence for dog"):
        extract_class_sentences(parse_table(write_table(text), [*CLASS_NAMES, "dog"]))


@pytest.mark.parametrize(
    "content",
    ["cat 1 2 0\npolar_bear 0 1 0.5", "class,a,b,c,notes\ncat,1,2,0,a b c\npolar bear,0,1,0.5,"],
)
def test_extract_class_vectors_returns_rows_in_class_order(write_table, content):
    path = write_table(content)
    assert not has_sentences(parse_table(path))
    assert extract_class_vectors(parse_table(path)).tolist() == [[0, 1, 0.5], [1, 2, 0]]


def test_extract_class_vectors_reads_npy_in_dataset_order(tmp_path):
    path = tmp_path / "vectors.npy"
    np.save(path, [[1, 2, 3], [0, 1, 0]])
    assert not has_sentences(parse_table(path))
    assert extract_class_vectors(parse_table(path)).tolist() == [[1, 2, 3], [0, 1, 0]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1, 2, 3], [1, np.nan, 0]], "B2: expected a number"),
        ([[1, 2, 3], [1, np.inf, 0]], "B2: expected a number"),
        ([[1, 2, 3], [0, 0, 0]], "are 0"),
    ],
)
def test_extract_class_vectors_raises_for_invalid_row(tmp_path, values, message):
    np.save(tmp_path / "vectors.npy", values)
    with pytest.raises(ZslbenchError, match=message):
        extract_class_vectors(parse_table(tmp_path / "vectors.npy"))
