"""The verdict on reproduction."""

from dataclasses import replace

import pytest

from tests.support.reports import find_markdown_rows
from zslbench import api
from zslbench.report.verdict import build_verdict_tables
from zslbench.results.store import ResultStore
from zslbench.specs.table import TableSpec


@pytest.mark.parametrize("select", [None, "val", "last", "oracle"])
def test_difference_uses_published_rule_under_any_select(add_result, select):
    add_result(54, seed=0)  # The mean under oracle is 60.0, and 59.9 was published.
    add_result(56, seed=1)
    text = api.report("table3", "markdown", select)
    assert find_markdown_rows(text, "Composer (oracle)") == [["-9.4", "-6.4", "-23.8", "✓ +0.1"]]
    assert "1 of 4 scores" in text
    assert "chosen on the TEST set" in text
    assert "is assumed" not in text


@pytest.mark.parametrize(
    ("h", "expected"), [(56.4, "✓ +1.5"), (56.5, "+1.6"), (53.4, "✓ -1.5"), (54.89, "✓ +0.0")]
)
def test_tolerance_is_inclusive(add_result, h, expected):
    add_result(h)
    (row,) = find_markdown_rows(api.report("table3", "markdown"), "Composer (oracle)")
    assert row[-1] == expected


def test_rule_is_per_method_and_assumption_is_stated(add_result):
    add_result(52.5, method="cada-vae")
    add_result(52, method="random")
    text = api.report("table3", "markdown")
    assert find_markdown_rows(text, "CADA-VAE (last)") == [["–", "-3.5", "-11.6", "✓ +0.0"]]
    assert "not known, so oracle is assumed: Random Comp." in text


def test_orderings_are_counted_and_listed(add_result):
    add_result(50)
    add_result(55, method="random")
    add_result(40, method="f-translator")
    text = api.report("table3", "markdown")
    assert find_markdown_rows(text, "CUB H") == [["2 of 3"]]
    assert find_markdown_rows(text, "CUB ZSL") == [["0 of 3"]]  # The measured scores are tied.
    assert (
        "CUB H: Composer > Random Comp > f-Translator was published, and "
        "Random Comp > Composer > f-Translator measured."
    ) in text.replace("\\", "")


def test_methods_with_different_backbones_are_not_ordered(add_result):
    add_result(50)
    add_result(40, method="random", backbone="resnet101.tv_in1k")
    assert "published orderings" not in api.report("table3")


@pytest.mark.parametrize("departure", [{"fields": {"is_quick": True}}, {"overrides": {"steps": 2}}])
def test_shortened_runs_are_not_ordered(add_result, departure):
    add_result(50, **departure)
    add_result(30, method="cada-vae", **departure)
    text = api.report("table3", "markdown")
    assert "published orderings" not in text
    assert "are in no ordering" in text

    add_result(55, method="random")
    add_result(40, method="f-translator")
    assert find_markdown_rows(api.report("table3", "markdown"), "CUB H") == [["1 of 1"]]


def test_closest_setup_is_selected_regardless_of_score(add_result):
    add_result(54.9, overrides={"beta": 3})
    add_result(30)
    text = api.report("table3", "markdown")
    assert find_markdown_rows(text, "Composer (oracle)")[0][-1] == "-24.9"


def test_departures_are_stated(add_result, workspace):
    add_result(50, overrides={"beta": 3})
    cells = [replace(cell, is_quick=True) for cell in api.cells("table3")]
    (table,) = build_verdict_tables(TableSpec.load("table3"), cells, ResultStore(workspace.results))
    assert [note for note in table.notes if note.startswith("Run with")] == [
        "Run with backbone resnet50.tv_in1k (published: resnet101.tv_in1k): every row.",
        "Run with attribute vectors glove (published: word2vec): every row.",
        "Run with a shortened schedule (--quick): every row.",
        "Run with changed hyperparameters (beta=3): every row.",
    ]


def test_only_selected_current_results_are_loaded(add_result, workspace, monkeypatch):
    for beta in range(5):
        add_result(50, overrides={"beta": beta})
    cells = api.cells("table3")
    table, store = TableSpec.load("table3"), ResultStore(workspace.results)
    loaded_ids = []
    monkeypatch.setattr(ResultStore, "load_result", lambda _, id, **__: loaded_ids.append(id))
    assert not build_verdict_tables(table, [replace(cell, is_stale=True) for cell in cells], store)
    assert not loaded_ids
    build_verdict_tables(table, cells, store)
    assert len(loaded_ids) == 1


@pytest.mark.parametrize("format", ["terminal", "markdown", "latex", "html"])
def test_only_paper_tables_have_verdict(add_result, format):
    add_result(50)
    add_result(50, table="demo")
    assert "measured minus published" in api.report("table3", format)
    assert "measured minus published" not in api.report("demo", format)
