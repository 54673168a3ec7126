"""A sweep's or a replay's items, the worst first, a page at a time."""

import math
from collections.abc import Callable
from typing import Any

from dash import html

from powerctl.batch import overview, wording
from powerctl.batch.results import Row
from powerctl.batch.wording import headline
from powerctl.dashboard.address import Choices
from powerctl.dashboard.figures import blank
from powerctl.dashboard.library import Library
from powerctl.dashboard.widgets import Panes, field, graph, select, table
from powerctl.errors import InputError
from powerctl.report.narrow import changed

CONTROLS = {"batch": "batch"}
PANES = ["batch.options", "batch-chart.figure", "batch-table.children", "batch-lead.children"]
PAGE_ROWS = 25
FIGURES = ("grid_mean_mw", "grid_peak_mw", "over_ceiling_s", "throughput")  # as in the table
WORST_FIRST = "verdict"


def layout() -> list[Any]:
    return [
        html.Div(field("Batch", select("batch", [])), className="row"),
        html.Div(id="batch-lead", className="row"),
        html.Div(id="batch-table"),
        graph("batch-chart"),
    ]


def draw(library: Library, choices: Choices) -> Panes:
    keys = library.batches()
    on_screen = [each for each in keys if f"{choices.source}/".startswith(f"{each}/")]
    key = choices.address.get("batch") or next(iter([*on_screen, *keys]), None)
    panes: Panes = {
        "batch.options": list(dict.fromkeys([*keys, *filter(None, [key])])),
        "batch.value": key,
    }
    try:
        if key is None:
            raise InputError(f"No sweep or replay has written to {library.folder}.")
        batch = library.batch(key)
    except InputError as error:
        return panes | dict(zip(PANES[1:], (blank(), [], str(error)), strict=True))
    limits = overview.limit_readings(batch.rows)
    orders = _orders(limits)
    sort = choices.address.get("sort", WORST_FIRST)
    sort = sort if sort.removeprefix("-") in orders else WORST_FIRST
    rows = _sorted(batch.rows, orders[sort.removeprefix("-")], sort.startswith("-"))
    pages = math.ceil(len(rows) / PAGE_ROWS)
    page = int(choices.one_of("page", [str(each + 1) for each in range(max(pages, 1))]))
    shown = rows[(page - 1) * PAGE_ROWS : page * PAGE_ROWS]
    labels = overview.head(limits)
    head = [_sorter(*each, sort, choices) for each in zip(labels, orders, strict=False)]
    body = [_cells(row, limits, key, choices) for row in shown]
    return panes | {
        "batch-lead.children": [html.B(headline(batch)), _pager(page, pages, len(rows), choices)],
        "batch-table.children": table([*head, labels[-1]], body, wide=True),
        "batch-chart.figure": _chart(shown, rows, choices),
    }


def _orders(limits: dict[str, dict[str, float]]) -> dict[str, Callable[[Row], Any]]:
    """By column of the table, what it sorts by. None is for an item that has no such figure."""

    def figure(name: str) -> Callable[[Row], Any]:
        return lambda row: row.summary and wording.figure(row.summary, name)

    def reading(name: str) -> Callable[[Row], Any]:
        return lambda row: limits[name].get(row.name)

    orders = {"name": lambda row: 0, WORST_FIRST: overview.rank}
    return (
        orders
        | {name: figure(name) for name in FIGURES}
        | {f"limit {name}": reading(name) for name in limits}
    )


def _sorted(rows: list[Row], order: Callable[[Row], Any], falling: bool) -> list[Row]:
    """Ties are in the batch's own order, or its reverse. Items without the figure come last."""
    known = sorted((row for row in rows if order(row) is not None), key=order)
    return known[:: -1 if falling else 1] + [row for row in rows if order(row) is None]


def _sorter(label: str, name: str, sort: str, choices: Choices) -> html.A:
    """A first click brings the worst to the top, and a second turns the order round."""
    rising, falling = name, f"-{name}"
    first = rising if name in ("name", WORST_FIRST, "throughput") else falling
    arrow = {rising: " ▲", falling: " ▼"}.get(sort, "")
    link = choices.link(sort={rising: falling, falling: rising}.get(sort, first), page=None)
    return html.A(label + arrow, href=link, title=label)


def _pager(page: int, pages: int, items: int, choices: Choices) -> html.Div:
    def turn(label: str, to: int) -> html.A:
        more: dict[str, Any] = {"aria-disabled": str(not 1 <= to <= pages).lower()}
        return html.A(
            label, href=choices.link(page=min(max(to, 1), pages)), className="button", **more
        )

    words = f"{(page - 1) * PAGE_ROWS + 1:,} to {min(page * PAGE_ROWS, items):,} of {items:,}"
    parts = [html.Span(words, className="note"), turn("Previous", page - 1), turn("Next", page + 1)]
    return html.Div(parts, className="links", hidden=pages < 2)


def _cells(row: Row, limits: dict[str, Any], batch: str, choices: Choices) -> list[Any]:
    name, verdict, *figures, why = overview.cells(row, limits)
    link = choices.link("power", run=f"{batch}/{name}", batch=batch, window=None)
    warnings = [
        html.Span(f" {each}", className="warn") for each in (row.summary or {}).get("warnings", ())
    ]
    return [
        html.A(name, href=link) if row.summary else name,
        html.B(verdict, className=overview.tone(row)),
        *figures,
        [why, *warnings] if why or warnings else "",
    ]


def _chart(shown: list[Row], rows: list[Row], choices: Choices) -> dict[str, Any]:
    figure = overview.comparison_chart(shown, rows)
    layout, changes = figure["layout"], figure["layout"].pop("meta")
    if choices.narrow:
        layout = changed(changed(layout, changes["narrow"]), changes["phone"])
    return figure | {"layout": layout, "least_px": layout.pop("height")}
