"""What one rule reads through a series, and whether the series can tell."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from powerctl.limits import band_filter, spectrum, windows
from powerctl.models.core.arrays import Floats
from powerctl.models.loads.job import STEPS_A_PHASE
from powerctl.scenario.limits import MIN_CYCLES, BusLimit, Limit
from powerctl.scenario.model import Scenario

BUS_COLUMNS = ("voltage_pu", "meter_voltage_pu", "frequency_hz")
DEFAULT_CYCLES = 10
MIN_SAMPLES_A_RANGE = 4
GAP_INTERVALS = 5  # a shorter gap is the jitter of a logger
# A filter's edge is soft, so the Nyquist frequency may fall a little short of it: 50 Hz for 55.
FILTER_EDGE_SHARE = 0.9


class BusRecord(NamedTuple):
    """A run's series of voltage and frequency. Each can be read more than once."""

    columns: Mapping[str, Callable[[], windows.Blocks]]
    nominal_hz: float


class Traced(NamedTuple):
    """The slowest of the logs that drove a run's load, and any job too fast for its time step."""

    resolution_s: float = 0.0
    interval_s: float = 0.0  # between the readings, which the run joins with straight lines
    is_site: bool = False  # whether it was the whole load
    may_export: bool = False  # whether negative readings of a meter were dropped from it
    gap_s: float = 0.0  # the longest hole in the part of any trace that the run can play
    requests_s: float = 0.0  # over which a log of requests was counted
    blurred_s: float = 0.0  # the shortest phase of a generated job, if the time step hides it
    period_s: float = math.inf  # the shortest training step of a generated job

    @classmethod
    def by(cls, jobs: Iterable[Mapping[str, Any]], scenario: Scenario) -> "Traced":
        """Each job is as a summary describes it. The first release gave only a resolution."""
        jobs = list(jobs)
        notes = [each["trace"] for each in jobs if each.get("trace")]
        phases_s = (each.blurred_phase_s(scenario.run.step_s) for each in scenario.jobs.values())
        return cls(
            max((each["resolution_s"] for each in notes), default=0.0),
            max((each.get("interval_s", each["resolution_s"]) for each in notes), default=0.0),
            any(each["scope"] == "site" for each in notes),
            any(each.get("may_export") for each in notes),
            max((each.get("gap_s", 0.0) for each in notes), default=0.0),
            max((each.get("requests_interval_s", 0.0) for each in jobs), default=0.0),
            min(filter(None, phases_s), default=0.0),
            min((each.period_s for each in scenario.jobs.values() if each.steps), default=math.inf),
        )

    def blur(self, step_s: float, average_s: float | None) -> str | None:
        """Return why a limit may read low at this time step. A mean of its own hides as much."""
        if not self.blurred_s or (average_s or 0) >= STEPS_A_PHASE * step_s:
            return None
        return (
            f"what there is passes, but a job has a phase of {self.blurred_s:.3g} s, which the "
            "time step averages away. Lower run.step_s to under "
            f"{self.blurred_s / STEPS_A_PHASE:.3g}"
        )

    def doubt(self, needed_s: float, what: str) -> str | None:
        """Return why these logs cannot show `what`, which needs readings that far apart."""
        most_s = needed_s * (1 + 1e-6)
        needs = f"which needs a reading every {needed_s:.3g} s or less"
        if self.resolution_s > most_s:
            slow = f"a job's trace has a reading only every {self.resolution_s:.3g} s"
            return f"{slow}, too slow to show {what}, {needs}"
        if self.requests_s > most_s:
            slow = f"a job's requests are counted only every {self.requests_s:.3g} s"
            fix = "Count them more finely with requests_step_s, or use a generated demand"
            return f"{slow}, too slow to show {what}, {needs}. {fix}"
        if self.gap_s > most_s:
            fix = "Cut the hole out with trace_from_s or trace_to_s"
            return f"what there is passes, but a job's trace lacks {self.gap_s:,.7g} s. {fix}"
        return None


class Power(NamedTuple):
    """An evenly spaced series in MW, which can be read more than once."""

    blocks: Callable[[], windows.Blocks]
    rows: int
    step_s: float
    interval_s: float  # at which it was really sampled, before any resampling
    start_s: float = 0.0
    gap_s: float = 0.0  # the longest stretch without a sample: a hole, or a start that was not kept
    traced: Traced = Traced()
    counts_from_s: float = 0.0  # earlier readings are left out, because they were assessed before
    bus: BusRecord | None = None  # the voltage and frequency that went with it, if they are known
    is_means: bool = True  # whether each row is a mean over its step, as a run's is

    @classmethod
    def of(
        cls, mw: Floats, step_s: float, interval_s: float | None = None, start_s: float = 0.0
    ) -> "Power":
        values = np.asarray(mw, dtype=float)
        if not np.isfinite(values).all():
            raise ValueError("The series has values that are not finite numbers.")
        interval_s = max(interval_s or 0, step_s)
        return cls(lambda: windows.in_blocks(values), len(values), step_s, interval_s, start_s)


def coarsest_interval_s(limit: Limit) -> float:
    """The longest sampling interval at which the rule can be assessed."""
    window_s, bounds = limit.window_s or math.inf, [limit.average_s or math.inf]
    bounds.append(window_s / MIN_SAMPLES_A_RANGE if limit.kind == "range" else window_s)
    if limit.high_hz:
        bounds.append(0.5 / (limit.high_hz * (FILTER_EDGE_SHARE if limit.filtered else 1)))
    if limit.low_hz:
        bounds.append(0.25 / limit.low_hz)
    return min(bounds)


def window_still_grows(rule: Limit | BusLimit, series_s: float) -> bool:
    """A spectrum rule with no window takes all of a short series, so more of it may read lower."""
    if not isinstance(rule, Limit) or rule.window_s:
        return False
    return series_s < DEFAULT_CYCLES / (rule.low_hz or 1) + (rule.average_s or 0)


@dataclass(frozen=True)
class Gauge:
    """A rule, laid on a series."""

    limit: Limit
    power: Power

    @property
    def window_s(self) -> float:
        if self.limit.window_s:
            return self.limit.window_s
        cycle_s = 1 / (self.limit.low_hz or 1)
        whole_s = (self.power.rows - self._mean_size + 1) * self.power.step_s
        return min(max(whole_s, MIN_CYCLES * cycle_s), DEFAULT_CYCLES * cycle_s)

    @property
    def obstacle(self) -> str | None:
        """Why the series cannot tell, if it cannot."""
        power, coarsest_s = self.power, coarsest_interval_s(self.limit)
        if power.interval_s > coarsest_s * (1 + 1e-6):
            unit = 10 ** (math.floor(math.log10(coarsest_s)) - 1)
            return (
                f"it needs a sample every {math.floor(coarsest_s / unit + 1e-9) * unit:.2g} s or "
                f"less, and the series has one every {power.interval_s:.3g} s"
            )
        if power.rows < self._least_rows:
            return (
                f"it needs {self._least_rows * power.step_s:,.7g} s of series, "
                f"and there are {power.rows * power.step_s:,.7g} s"
            )
        return None

    @property
    def doubt(self) -> str | None:
        """Why the series can show a failure, but not a pass."""
        power = self.power
        if power.gap_s > max(coarsest_interval_s(self.limit), GAP_INTERVALS * power.interval_s):
            return f"what there is passes, but {power.gap_s:,.7g} s of the series are missing"
        doubt = power.traced.doubt(coarsest_interval_s(self.limit), "this limit's swing")
        if doubt or self.limit.kind == "spectrum":  # which is corrected for the step's mean
            return doubt
        return power.traced.blur(power.step_s, self.limit.average_s)

    @property
    def run_up_rows(self) -> int:
        """Twice the rows after which a reading no longer depends on where the series began."""
        return 2 * (self._least_rows + 4 * self._settling_rows)

    def readings(self) -> Iterator[tuple[Floats, Floats]]:
        """Times and MW, in blocks. A range or ramp is timed at its window's end, a spectrum at
        its middle."""
        power = self.power
        if self.limit.kind == "spectrum":
            blocks, joined_s = self._averaged(power.blocks()), power.traced.interval_s
            sizes = self._size, power.step_s, joined_s * power.traced.is_site
            mean_s = power.step_s * power.is_means
            for starts, mw in spectrum.amplitudes(blocks, self.limit, *sizes, mean_s):
                yield self._time_s(starts + self._size // 2), mw
            return
        done, opening_mw = 0, self._opening_mw()
        for mw in self._changes(power.blocks()):
            early_mw = opening_mw[done : done + len(mw)]
            mw[: len(early_mw)] = np.minimum(mw[: len(early_mw)], early_mw)
            yield self._time_s(done + self._size - 1 + np.arange(len(mw))), mw
            done += len(mw)

    def early_breach_s(self, most_mw: float) -> float:
        """Return when a range passes that within the first window, before it has any reading."""
        if self.limit.kind != "range" or self.limit.filtered or self.power.counts_from_s:
            return math.inf
        mw = windows.first(self._averaged(self.power.blocks()), math.floor(self._steps) + 1)
        over = np.flatnonzero(np.maximum.accumulate(mw) - np.minimum.accumulate(mw) > most_mw)
        return round(float(self._time_s(over)[0]), 9) if len(over) else math.inf

    def _opening_mw(self) -> Floats:
        """The first readings, with the filter run backward into them.

        A filter that starts at rest takes the start of the series for an event. Backward it has
        settled by then. A real event shows both ways, so the lesser of the two readings counts.
        """
        if not self._settling_rows:
            return np.empty(0)
        backward = windows.first(self.power.blocks(), self._least_rows)[::-1]
        return np.concatenate(list(self._changes([backward])))[::-1][: self._settling_rows]

    def _changes(self, blocks: windows.Blocks) -> Iterator[Floats]:
        if self.limit.filtered:
            blocks = band_filter.filtered(blocks, self.limit, self.power.step_s)
        if self.limit.or_longer:
            steps = self._size - 1
            mw_a_step = (self.limit.max_mw or 0) / self._steps
            return windows.lasting_ramps(self._averaged(blocks), steps, mw_a_step)
        measure = windows.ranges if self.limit.kind == "range" else windows.ramps
        return measure(self._averaged(blocks), self._steps)

    def _averaged(self, blocks: windows.Blocks) -> windows.Blocks:
        return windows.trailing_means(blocks, self._mean_size) if self._mean_size > 1 else blocks

    def _time_s(self, rows: np.ndarray) -> Floats:
        return self.power.start_s + (rows + self._mean_size - 1) * self.power.step_s

    @property
    def _steps(self) -> float:
        return round(self.window_s / self.power.step_s, 6)

    @property
    def _size(self) -> int:
        """Samples in a window."""
        return round(self._steps) if self.limit.kind == "spectrum" else math.ceil(self._steps) + 1

    @property
    def _mean_size(self) -> int:
        return max(round((self.limit.average_s or 0) / self.power.step_s), 1)

    @property
    def _settling_rows(self) -> int:
        return round(band_filter.settling_s(self.limit) / self.power.step_s)

    @property
    def _least_rows(self) -> int:
        return self._size + self._mean_size - 1 + 2 * self._settling_rows
