"""What a page draws: a live run, a saved one or a watched one, at one moment."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from powerctl.controllers.predictive.plan import Plan
from powerctl.dashboard.in_force import InForce
from powerctl.engine.result import Result
from powerctl.limits.assessment import Finding
from powerctl.models.core.arrays import Floats, Records
from powerctl.models.core.racks import UNPOWERED
from powerctl.models.plant.plant import Plant
from powerctl.report.charts import is_metered, with_load
from powerctl.report.panels import Columns
from powerctl.report.timeline import Line
from powerctl.results import wording
from powerctl.results.series import MemorySeries, Series
from powerctl.scenario.bodies import Rules
from powerctl.scenario.model import Scenario

KEPT_CELLS = 20_000_000
UNMARKED = {"play", "pause", "step", "speed", "scheduled", "cancelled", "trace", "warning"}
"""Lines of the log that leave the plant alone."""
WHOLE_RUN_S = -1.0  # the time of a line that has none, as a saved run's warnings have none


class Verdict(NamedTuple):
    tone: str  # good, warn, bad or idle
    words: str
    reasons: list[str]
    looking_ahead: bool = False  # whether it is sustained has yet to be worked out again


class SiteState(NamedTuple):
    """Copies of the plant's state, by device and by rack."""

    flow_mw: Floats
    rating_mw: Floats
    heat_share: Floats  # of the heat at which its breaker trips
    dead: np.ndarray
    unfed: np.ndarray  # in a utility loss; the site is, when all of its buildings are
    rack_mw: Floats
    rack_cap_w: Floats
    rack_gpu_c: Floats
    rack_powered: np.ndarray
    cooling: Records  # by building, as are the next two
    intakes: Records
    ups: Records
    feeds_lost: np.ndarray
    utility_lost: bool


@dataclass(frozen=True, eq=False)
class Snapshot:
    stamp: str  # changes whenever anything else here does
    scenario: Scenario  # with the live keys as they stand
    series: Series
    lines: list[Line]  # the log, oldest first
    figures: dict[str, Any]  # those of the summary that are known
    verdict: Verdict
    pace: str
    site: SiteState | None = None
    in_force: InForce | None = None  # only the live run has it
    written: Scenario | None = None  # a live run's as it opened, with every event so far
    plan: dict[str, Floats] | None = None  # the controller's, under the series' names
    every_step: bool = True  # or only readings now and then
    has_gpus: bool = True  # all that telemetry says of whether the load is a meter's log
    stale: bool = False  # its figures should be moving, and are not
    origin: str = ""
    _columns: dict[str, Floats] = field(default_factory=dict)

    @property
    def marks(self) -> list[Line]:
        return [each for each in self.lines if each.kind not in UNMARKED]

    @property
    def metered(self) -> bool:
        return is_metered(self.figures) or not self.has_gpus

    @property
    def supply(self) -> str:
        """The column that the ceiling applies to."""
        name = self.scenario.ceiling_column
        return name if name in self.series.names else "grid_mw"

    @property
    def is_island(self) -> bool:
        return self.supply != "grid_mw"

    @property
    def supply_label(self) -> str:
        return "Generators" if self.is_island else "Meter"

    @property
    def as_written(self) -> Scenario:
        return self.written or self.scenario

    def column(self, name: str) -> Floats:
        values = self._columns.get(name)
        if values is None:
            values = with_load(self.series.column)(name)
            if len(self._columns) * len(values) < KEPT_CELLS:
                self._columns[name] = values
        return values

    def now(self, name: str) -> float:
        """The latest value, as a mean over the window in which the ceiling is judged."""
        return self.last(name, self.scenario.run.period_ticks(self.scenario.site.ceiling_window_s))

    def last(self, name: str, rows: int = 1) -> float:
        end = self.series.rows
        return float(self._rows(end - rows, end)(name).mean()) if end else np.nan

    def between(self, from_s: float, to_s: float) -> Columns:
        """The rows of a span, and one more on each side so that lines reach its edges."""
        first, last = np.searchsorted(self.column("time_s"), (from_s, to_s))
        return self._rows(int(first) - 1, int(last) + 1)

    def _rows(self, first: int, last: int) -> Columns:
        if isinstance(self.series, MemorySeries):  # far quicker than a whole column
            return with_load(self.series.between(first, last).column)
        return lambda name: self.column(name)[max(first, 0) : last]


class Source(Protocol):
    def snapshot(self) -> Snapshot: ...

    def result(self) -> Result: ...

    def findings(self, rules: Rules) -> list[Finding]: ...


def site_state(plant: Plant) -> SiteState:
    tree, racks, chips = plant.state.tree, plant.state.racks, plant.state.cooling.chips
    lost = ~plant.state.intake.buildings["fed"]
    return SiteState(
        flow_mw=tree.flow_w / 1e6,
        rating_mw=tree.rating_w / 1e6,
        heat_share=tree.heat / tree.trip_heat,
        dead=tree.dead.copy(),
        unfed=np.append(lost.all(), lost[tree.building[1:]]),
        rack_mw=racks.mean_input_w / 1e6,
        rack_cap_w=np.minimum(racks.cap_w, racks.thermal_cap_w),
        rack_gpu_c=np.where(chips.worst_die_c != 0, chips.worst_die_c, np.nan),
        rack_powered=~racks.is_out(UNPOWERED),
        cooling=plant.state.cooling.buildings.copy(),
        intakes=plant.state.intake.buildings.copy(),
        ups=plant.state.ups.units.copy(),
        feeds_lost=plant.state.feeds.setting.copy(),
        utility_lost=not plant.devices["bus"].setting.connected,
    )


def planned_columns(plan: Plan, plant: Plant) -> dict[str, Floats]:
    supply = plant.spec.ceiling_column
    columns = {"time_s": plan.times_s, supply: plan.meter_mw, "load_mw": plan.load_mw}
    columns |= {"site_storage_mw": plan.store_mw, "site_storage_soc": plan.store_soc}
    for name, share in plan.cap_share.items():
        columns[f"job.{name}.gpu_cap_w"] = share * plant.layout.jobs[name].gpu_limit_w
    return columns


def verdict_of(summary: dict[str, Any]) -> Verdict:
    """Needs only a summary's `failures`, `sustained`, `outlook` and `stores`."""
    return Verdict(*wording.standing(summary), wording.reasons(summary))
