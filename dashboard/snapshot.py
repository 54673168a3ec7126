"""What a page draws: a live run, a saved one or a watched one, at one moment."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from powerctl.models.signals import Floats
from powerctl.report.charts import with_load
from powerctl.report.panels import Columns
from powerctl.results import wording
from powerctl.results.result import Result
from powerctl.results.series import Series
from powerctl.scenario.model import Scenario


class Verdict(NamedTuple):
    tone: str  # good, warn, bad or idle
    words: str
    reasons: list[str]


class SiteState(NamedTuple):
    """Copies of the plant's state, by device and by rack."""

    flow_mw: Floats
    rating_mw: Floats
    heat_share: Floats  # of the heat at which its breaker trips
    dead: np.ndarray
    rack_mw: Floats
    rack_cap_w: Floats
    rack_gpu_c: Floats
    rack_powered: np.ndarray


@dataclass(frozen=True, eq=False)
class Snapshot:
    stamp: str  # changes whenever anything else here does
    scenario: Scenario  # with the live keys as they stand
    series: Series
    events: pd.DataFrame
    figures: dict[str, Any]  # those of the summary that are known
    verdict: Verdict
    pace: str
    site: SiteState | None = None
    actions: pd.DataFrame | None = None  # play, pause and the like: they leave the plant alone
    _columns: dict[str, Floats] = field(default_factory=dict)

    def column(self, name: str) -> Floats:
        if name not in self._columns:
            self._columns[name] = with_load(self.series.column)(name)
        return self._columns[name]

    def now(self, name: str) -> float:
        """The latest value, as a mean over the window in which the ceiling is judged."""
        if not self.series.rows:
            return np.nan
        rows = self.scenario.run.period_ticks(self.scenario.site.ceiling_window_s)
        return float(self.column(name)[-rows:].mean())

    def last(self, name: str) -> float:
        return float(self.column(name)[-1]) if self.series.rows else np.nan

    def between(self, from_s: float, to_s: float) -> Columns:
        """The rows of a span, and one more on each side so that lines reach its edges."""
        first, last = np.searchsorted(self.column("time_s"), (from_s, to_s))
        return lambda name: self.column(name)[max(first - 1, 0) : last + 1]


class Source(Protocol):
    def snapshot(self) -> Snapshot: ...

    def result(self) -> Result: ...


def verdict_of(summary: dict[str, Any]) -> Verdict:
    """Needs only a summary's `failures` and `stores`."""
    reasons = wording.reasons(summary)
    if summary["failures"]:
        return Verdict("bad", "Does not hold", reasons)
    if any(store["draining"] for store in summary["stores"].values()):
        return Verdict("warn", "Holds, not sustained", reasons)
    return Verdict("good", "Site holds", reasons)
