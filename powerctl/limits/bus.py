"""What a limit on voltage, frequency or flicker reads through a run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from powerctl.limits import flicker, windows
from powerctl.limits.readings import Power
from powerctl.limits.wording import DEVIATION
from powerctl.models.core.arrays import Floats
from powerctl.scenario.limits import Limit

UNITS = {"voltage": "pu", "frequency": "Hz", "flicker": "Pst"}
STIFF_PU = 1e-9  # solving through a transformer leaves this much rounding at the meter
SLOWEST_TRACE_S = {"voltage": 1.0, "frequency": 0.25}
"""Voltage follows the peaks of a training step, and an island's frequency follows its edges."""


@dataclass(frozen=True)
class BusGauge:
    """A rule, laid on a run's record of the site bus."""

    limit: Limit
    power: Power

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that a reading may be."""
        if self.limit.kind == "flicker":
            return -math.inf, self.limit.max_pst or 0.0
        low, high, deviation = self.limit.band
        return -math.inf if low is None else low, deviation or high or math.inf

    @property
    def method(self) -> str:
        limit = self.limit
        place = "the meter" if self._column == "meter_voltage_pu" else "the site bus"
        if limit.kind == "flicker":
            lamp = f"a {flicker.lamp_for(self._nominal_hz).volts} V lamp"
            source = "this time step" + " and log" * bool(self.power.traced.resolution_s)
            low = f"a pass allows {self.lost_share:.1%} more, for what {source} may hide"
            return f"Pst at {place} over {self._window_s:g} s, for {lamp}; {low}"
        what = f"{limit.kind} at {place}"
        if limit.band[2]:
            what = f"{DEVIATION} {self._nominal:g} {UNITS[limit.kind]} of the {what}"
        return what + (f", as a {limit.average_s:g} s trailing mean" if limit.average_s else "")

    @property
    def lost_share(self) -> float:
        """By how much a finer time step, or a finer log, might raise the reading."""
        if self.limit.kind != "flicker":
            return 0.0
        traced = self.power.traced
        return flicker.hidden_share(self.power.step_s, traced.interval_s, traced.resolution_s)

    @property
    def obstacle(self) -> str | None:
        """Why the series cannot tell, if it cannot."""
        power = self.power
        if power.bus is None or self._column not in power.bus.columns:
            return f"the series has no {self._column}, which only a run's own has"
        if power.rows < self._size:
            length_s = power.rows * power.step_s
            return f"it needs {self._window_s:,.7g} s of series, and there are {length_s:,.7g} s"
        if self.limit.kind != "flicker":
            return None
        if power.step_s > flicker.COARSEST_STEP_S * (1 + 1e-6):
            return (
                f"it needs a sample every {flicker.COARSEST_STEP_S:g} s or less, "
                f"and the series has one every {power.step_s:.3g} s"
            )
        if all((abs(block - 1) < STIFF_PU).all() for block in self._blocks()):
            return (
                "the voltage there is taken to be stiff. Give utility.short_circuit_mva, or read "
                'a connected site behind its transformer with at = "bus"'
            )
        return None

    @property
    def doubt(self) -> str | None:
        """Why the series can show a failure, but not a pass."""
        power = self.power
        if power.gap_s:
            return f"what there is passes, but {power.gap_s:,.7g} s of the series are missing"
        if self.limit.kind == "flicker":
            return self._flicker_doubt
        needed_s = max(SLOWEST_TRACE_S[self.limit.kind], self.limit.average_s or 0)
        doubt = power.traced.doubt(needed_s, f"how the load moves the {self.limit.kind}")
        doubt = doubt or power.traced.blur(power.step_s, self.limit.average_s)
        return doubt if doubt and self._follows_the_load else None

    @property
    def _flicker_doubt(self) -> str | None:
        step_s, traced = self.power.step_s, self.power.traced
        if traced.period_s < flicker.SHORTEST_PERIOD_S and step_s > flicker.FINEST_STEP_S * 1.001:
            return (
                f"what there is passes, but a job's training step lasts only {traced.period_s:g} "
                f"s. Lower run.step_s to {flicker.FINEST_STEP_S:g}"
            )
        slow = traced.doubt(flicker.SLOWEST_TRACE_S, "the edges that are seen as flicker")
        return slow or traced.blur(step_s, None)

    @property
    def _follows_the_load(self) -> bool:
        """A stiff grid's voltage and a utility's frequency only step, as events begin and end."""
        moved = (abs(np.diff(block)) > 1e-12 for block in self._blocks())
        return any((each[:-2] & each[1:-1] & each[2:]).any() for each in moved)

    def readings(self) -> Iterator[tuple[Floats, Floats]]:
        """Times and readings, in blocks. Each is timed at the end of its window."""
        power, size = self.power, self._size
        if self.limit.kind == "flicker":
            lamp = flicker.lamp_for(self._nominal_hz)
            levels = flicker.sensations(self._blocks(), power.step_s, lamp)
            rows, pst = np.array([*flicker.pst_by_window(levels, size)]).T
            yield power.start_s + rows * power.step_s, pst
            return
        done = size - 1
        for block in windows.trailing_means(self._blocks(), size) if size > 1 else self._blocks():
            time_s = power.start_s + (done + np.arange(len(block))) * power.step_s
            yield time_s, abs(block - self._nominal) if self.limit.band[2] else block
            done += len(block)

    @property
    def holds_its_nominal(self) -> bool:
        return self.bounds[0] < self._origin < self.bounds[1]

    def used_share(self, readings: Floats) -> Floats:
        """Return readings as a share of the room between the nominal and the limit."""
        (low, high), origin = self.bounds, self._origin
        return np.maximum(
            (readings - origin) / (high - origin), (origin - readings) / (origin - low)
        )

    @property
    def _origin(self) -> float:
        """What it reads on an ideal supply."""
        return 0.0 if self.limit.kind == "flicker" or self.limit.band[2] else self._nominal

    def _blocks(self) -> Iterator[Floats]:
        assert self.power.bus is not None
        return filter(len, self.power.bus.columns[self._column]())

    @property
    def _column(self) -> str:
        if self.limit.kind == "frequency":
            return "frequency_hz"
        at = self.limit.at or ("meter" if self.limit.kind == "flicker" else "bus")
        return "meter_voltage_pu" if at == "meter" else "voltage_pu"

    @property
    def _nominal_hz(self) -> float:
        return self.power.bus.nominal_hz if self.power.bus else 60.0

    @property
    def _nominal(self) -> float:
        return self._nominal_hz if self.limit.kind == "frequency" else 1.0

    @property
    def _window_s(self) -> float:
        if self.limit.kind == "flicker":
            return self.limit.window_s or flicker.WINDOW_S
        return self.limit.average_s or self.power.step_s

    @property
    def _size(self) -> int:
        return max(round(self._window_s / self.power.step_s), 1)
