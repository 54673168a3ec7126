"""Limits assessed over a run that is still going on."""

import threading

from powerctl.limits.assessment import Finding, assess_rules, combined
from powerctl.limits.meter_record import MeterRecord
from powerctl.limits.readings import BusRecord, Gauge, Power, Traced, window_still_grows
from powerctl.scenario.bodies import Rules
from powerctl.scenario.limits import BusLimit, Limit


class SoFar:
    """The findings cover the run from its start, but a limit in MW reads only what is new."""

    def __init__(
        self,
        rating_mw: float,
        step_s: float,
        interval_s: float,
        traced: Traced,
        nominal_hz: float = 60.0,
    ) -> None:
        self._rating_mw = rating_mw
        self._power = Power(lambda: (), 0, step_s, interval_s, traced=traced)
        self._nominal_hz = nominal_hz
        self._known: dict[tuple[str, str], tuple[int, Finding]] = {}  # with the rows that it saw
        self._lock = threading.Lock()

    def branch(self) -> "SoFar":
        power = self._power
        twin = SoFar(
            self._rating_mw, power.step_s, power.interval_s, power.traced, self._nominal_hz
        )
        twin._known = dict(self._known)
        return twin

    def follow(self, traced: Traced) -> None:
        """Take on what is known of the jobs' logs, such as a gap that the run has now reached."""
        if traced != self._power.traced:
            with self._lock:
                self._power, self._known = self._power._replace(traced=traced), {}

    def look(self, rules: Rules, meter: MeterRecord) -> list[Finding]:
        return [self._look_at(name, rule, meter) for name, rule in rules.items()]

    def _look_at(self, name: str, rule: Limit | BusLimit, meter: MeterRecord) -> Finding:
        with self._lock:
            seen, earlier = self._known.get((name, repr(rule)), (0, None))
            if earlier and seen >= meter.rows:
                return earlier
            power, first = self._power._replace(rows=meter.rows), 0
            # How far an `or_longer` ramp is over its limit can depend on all of the past.
            over_long = earlier and earlier["verdict"] == "fail" and getattr(rule, "or_longer", 0)
            if over_long or window_still_grows(rule, seen * power.step_s):
                earlier = None
            elif isinstance(rule, Limit) and not Gauge(rule, power._replace(rows=seen)).obstacle:
                gauge = Gauge(rule, power)
                first = max(seen - gauge.run_up_rows, 0)
                # A filter starts afresh at `first`, so the readings just after that do not count.
                settled = first + gauge.run_up_rows // 2 if first else 0
                power = power._replace(counts_from_s=settled * power.step_s)
            power = power._replace(
                blocks=lambda: meter.blocks(first),
                rows=meter.rows - first,
                start_s=first * power.step_s,
                bus=BusRecord(
                    {name: each.blocks for name, each in meter.bus.items()}, self._nominal_hz
                ),
            )
            (found,) = assess_rules(power, {name: rule}, self._rating_mw)
            found = combined(found, earlier) if earlier and isinstance(rule, Limit) else found
            if found["meter_range_mw"] is not None:
                found["meter_range_mw"] = float(meter.high_mw - meter.low_mw)
            self._known[name, repr(rule)] = meter.rows, found
            return found
