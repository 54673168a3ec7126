"""A sweep's or a replay's items, side by side."""

from typing import Any

from dash import html

from powerctl.batch import wording
from powerctl.batch.overview import comparison_chart
from powerctl.dashboard.figures import blank
from powerctl.dashboard.library import Library
from powerctl.dashboard.widgets import Panes, field, graph, note, select, table

PANES = ["batch.options", "batch-chart.figure", "batch-chart.style", "batch-table.children"]
MAX_ROWS = 200


def layout(library: Library) -> list[Any]:
    batches = library.batches()
    return [
        html.Div(
            field("Batch", select("batch", batches, next(iter(batches), None))), className="row"
        ),
        graph("batch-chart"),
        html.Div(id="batch-table"),
    ]


def draw(library: Library, key: str | None) -> Panes:
    keys = library.batches()
    if key is None or key not in keys:
        words = (
            "Choose a batch." if keys else f"No sweep or replay has written to {library.folder}."
        )
        return dict(zip(PANES, (keys, blank(words), {}, []), strict=True))
    batch = library.batch(key)
    figure = comparison_chart(batch)
    size = {"flex": "none", "minHeight": f"{figure['layout'].pop('height') / 13:.0f}rem"}
    rows = [(*wording.cells(row), wording.remark(row)) for row in batch.rows[:MAX_ROWS]]
    more = f" Here are the first {MAX_ROWS}." if len(batch.rows) > MAX_ROWS else ""
    lead = note(f"{wording.headline(batch)}{more} Open or compare any of them under Compare.")
    return dict(
        zip(PANES, (keys, figure, size, [lead, table((*wording.HEAD, ""), rows)]), strict=True)
    )
