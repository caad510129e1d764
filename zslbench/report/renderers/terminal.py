"""Rendering a table as plain text."""

import re
import shutil
import textwrap

from rich.cells import cell_len

from zslbench.report.model import ColumnGroup, ReportTable

FALLBACK_TERMINAL_SIZE = (100, 24)
RULE_CHARACTER = "─"
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def render_table(table: ReportTable) -> str:
    """Stack the column groups vertically, since a terminal is narrow."""
    lines = [_replace_control_characters(table.title)]
    for group in table.groups:
        lines += ["", *_render_group(table, group), ""]
    terminal_width = shutil.get_terminal_size(FALLBACK_TERMINAL_SIZE).columns
    for note in table.notes:
        lines += textwrap.wrap(
            _replace_control_characters(note), terminal_width, break_on_hyphens=False
        )
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _render_group(table: ReportTable, group: ColumnGroup) -> list[str]:
    rows = [[group.heading or table.index_header, *group.columns], *table.format_rows([group])]
    rows = [[_replace_control_characters(text) for text in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    header, *body = (_align_row(row, widths) for row in rows)
    lines = [header, " " + RULE_CHARACTER * (cell_len(header) - 1)]
    for heading, indices in table.group_rows():
        if heading:
            if indices[0] > 0:
                lines.append("")
            lines.append(f" {_replace_control_characters(heading)}:")
        lines += (body[index] for index in indices)
    return lines


def _align_row(row: list[str], widths: list[int]) -> str:
    """Align the label left and the entries right, by display width."""
    paddings = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
    entries = [padding + text for padding, text in zip(paddings[1:], row[1:], strict=True)]
    return "   ".join([f" {row[0]}{paddings[0]}", *entries])


def _replace_control_characters(text: str) -> str:
    """Keep a user's text on one line, and free of escape sequences."""
    return text if text.isprintable() else _CONTROL_CHARACTERS.sub(" ", text)
