"""The event log, newest first."""

from functools import lru_cache

from dash import html

from powerctl.dashboard.messages import plain
from powerctl.dashboard.snapshot import WHOLE_RUN_S, Snapshot
from powerctl.dashboard.widgets import Panes, card
from powerctl.dashboard.wording import shown
from powerctl.report.timeline import Line, most_telling

PANES = ["log.children"]
MAX_LINES = 200


def layout() -> html.Section:
    count = html.Span(id="interruptions", className="note")
    return card("Event log", html.Ol(id="log", tabIndex=0), tools=[count], id="log-card")


def draw(snapshot: Snapshot) -> Panes:
    kept = most_telling(snapshot.lines, MAX_LINES)
    items = [_item(line) for line in reversed(kept)]
    if left_out := len(snapshot.lines) - len(kept):
        words = f"{left_out:,} routine lines are left out. Runs, Download, Events has them."
        items.append(_remark(words))
    count = shown(snapshot.figures.get("interruptions"), "Interruptions: {:,}", "")
    return {
        "log.children": items or [_remark("Nothing has happened yet.")],
        "interruptions.textContent": count,
    }


def _remark(words: str) -> dict:
    return html.Li(words, className="note").to_plotly_json()


@lru_cache(maxsize=4 * MAX_LINES)
def _item(line: Line) -> dict:
    """As plain data, which is far quicker to compare with the last frame than components."""
    words = [html.B(line.label).to_plotly_json(), f" {plain(line.words)}"]
    when = "the run" if line.time_s == WHOLE_RUN_S else f"{line.time_s:,.1f} s"
    parts = [html.Time(when).to_plotly_json(), html.Span(words).to_plotly_json()]
    return html.Li(parts, className=line.tone).to_plotly_json()
