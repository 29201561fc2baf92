"""Tables for notebooks, and axes for plots."""

import html
from collections.abc import Iterable, Sequence
from typing import Any


def html_table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], notes: Iterable[str] = ()
) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in rows)
    below = "".join(f"<div>{html.escape(note)}</div>" for note in notes)
    return f"<table><thead>{row('th', ['', *columns])}</thead><tbody>{body}</tbody></table>{below}"


def with_error(label: str, statistic: Sequence[float] | None) -> list[str]:
    return [label] if statistic is None else [label, f"{statistic[0]:.6g}", f"{statistic[1]:.2g}"]


def as_notes(warnings: Iterable[str]) -> list[str]:
    return [f"warning: {warning}" for warning in warnings]


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]
