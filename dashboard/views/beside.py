"""The verdicts and figures that stand beside a chart of two runs, in Compare and in What if?"""

import math
from typing import Any

from dash import html

from powerctl.dashboard.address import Choices
from powerctl.dashboard.messages import plain
from powerctl.dashboard.snapshot import Snapshot
from powerctl.results.wording import amount

TABLE_PX = 380


def chart_px(choices: Choices) -> float:
    """Return the width that is left for the chart. A phone shows the table under it."""
    return choices.width_px - TABLE_PX * (not choices.narrow)


def verdict_words(label: str, run: Snapshot) -> html.P:
    verdict = run.verdict
    reasons = [*map(plain, verdict.reasons), *["Looking ahead…"] * verdict.looking_ahead]
    return html.P(
        [html.B(f"{label}: {verdict.words}. ", className=verdict.tone), " ".join(reasons)]
    )


def figure_rows(figures: list[dict[str, Any]]) -> list[list[str]]:
    """A row for each figure that any of them has, with the change if there are two."""
    rows = []
    for label in dict.fromkeys(label for each in figures for label in each):
        values: list[Any] = [each.get(label) for each in figures]
        changes = [_change(values[0], each) if None not in values else "" for each in values[1:]]
        rows.append([label, *("–" if each is None else amount(each) for each in values), *changes])
    return rows


def lowest_charge(run: Snapshot, store: str) -> float | None:
    """The series has 0 while a store is switched off, as well as while it is empty."""
    soc = run.column(f"{store}_soc")
    switched = any(each.kind == "set" and f"{store}.enabled=" in each.detail for each in run.lines)
    return round(float((soc[soc > 0] if switched else soc).min()), 3) if soc.any() else None


def _change(before: float, after: float) -> str:
    """A change far beneath the four figures that are shown is no difference to an engineer."""
    if math.isclose(before, after, rel_tol=1e-5, abs_tol=1e-9):
        return "0"
    return f"{'+' if after > before else '−'}{amount(abs(after - before))}"
