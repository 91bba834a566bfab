"""Small tables, as text and as HTML. The first row holds headings, the first column labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

_MOST_ROWS, _ROWS_AT_EACH_END = 100, 10


def shown(rows: int) -> Sequence[int | None]:
    """The rows worth printing, with None for a gap."""
    if rows <= _MOST_ROWS:
        return range(rows)
    return [*range(_ROWS_AT_EACH_END), None, *range(rows - _ROWS_AT_EACH_END, rows)]


def number(value: Any) -> str:
    return f"{float(value):.6g}" if "float" in type(value).__name__ else str(value)


def as_text(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def as_html(rows: list[list[str]]) -> str:
    import html

    rows = [[html.escape(cell) for cell in row] for row in rows]
    headings = "".join(f"<th>{cell}</th>" for cell in rows[0])
    body = "".join(
        f"<tr><th>{label}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for label, *cells in rows[1:]
    )
    return f"<table><thead><tr>{headings}</tr></thead><tbody>{body}</tbody></table>"
