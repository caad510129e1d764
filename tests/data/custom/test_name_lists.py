"""The list of names that `predict --classes` takes."""

import pytest

from zslbench.data.custom.name_lists import read_single_column_list

NAMES = ["sea lion", "snow leopard"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("sea lion\nsnow leopard\n", NAMES),
        ("\ufeffClass\r\nsea  lion \r\n\r\nsnow leopard", NAMES),
        ("class_name\nsea lion\nsnow leopard", NAMES),
        ("Zoo report\n\nclass\nsea lion\nsnow leopard", NAMES),
        ("cork\nlabel", ["cork", "label"]),
        ("1. sea lion\n2. snow leopard", NAMES),
        ("id;label\n0;sea lion\n1;snow leopard", NAMES),
        ({"Animals": [["Names"], *([name] for name in NAMES)]}, NAMES),
        ('"Lion, sea"\nokapi,\n', ["Lion, sea", "okapi"]),
        ("747 jet", ["747 jet"]),
        ("1 euro\n2 euro", ["1 euro", "2 euro"]),
        ("Boeing 747\nA380 freighter", ["Boeing 747", "A380 freighter"]),
        ("class\n", []),
        ("", []),
    ],
)
def test_read_single_column_list_returns_whole_names(write_table, content, expected):
    assert read_single_column_list(write_table(content)) == expected


@pytest.mark.parametrize(
    "content",
    [
        "okapi,1,0\n",
        "class,a,b\nokapi,,",
        "class a b\nokapi 1 0",
        "1,okapi,0.5\n2,gnu,",
        "Lion, sea\nokapi",
        {"First": [["okapi"]], "Second": [["gnu"]]},
    ],
)
def test_read_single_column_list_returns_none_for_table(write_table, content):
    assert read_single_column_list(write_table(content)) is None
