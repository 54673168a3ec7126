"""Whether a live run holds so far."""

import math
import threading
import time
from typing import Any

from powerctl.dashboard.snapshot import Verdict, verdict_of
from powerctl.engine.looking_ahead import Lookahead
from powerctl.limits.assessment import Finding, assess, combined, rules_of
from powerctl.models.plant.plant import Plant
from powerctl.results.series import Series
from powerctl.results.verdict import failures
from powerctl.scenario.model import Scenario

EVERY_WALL_S = 2.0
LOOKS_A_HISTORY = 10  # however fast the run, so that no window slips by between two looks
REST_SHARE = 4  # between two outlooks it rests for this many times as long as one took


class Judge:
    """Assesses the grid limits, and remembers the worst after the series has let it go."""

    def __init__(
        self, scenario: Scenario, history_s: float, interval_s: float, trace_s: float = 0.0
    ) -> None:
        self._intervals_s = interval_s, trace_s
        self._scenario, self.every_s = scenario, history_s / LOOKS_A_HISTORY
        self._has_rules = bool(rules_of(scenario))
        self._wall_s = self.looked_at_s = -math.inf
        self.findings: list[Finding] = []
        self._lock = threading.Lock()

    def is_due(self, time_s: float) -> bool:
        waited = time.monotonic() - self._wall_s >= EVERY_WALL_S
        return self._has_rules and time_s - self.looked_at_s > (0 if waited else self.every_s)

    def look(self, series: Series, time_s: float) -> None:
        step_s = self._scenario.run.step_s
        start_s = time_s - series.rows * step_s
        found = assess(
            series.column("grid_mw"), step_s, self._scenario, start_s, *self._intervals_s
        )
        with self._lock:
            pairs = zip(found, self.findings or found, strict=True)
            self.findings = [combined(*pair) for pair in pairs]
        self._wall_s, self.looked_at_s = time.monotonic(), time_s


class Forecaster:
    """Works out whether the run is sustained, on a thread of its own and as often as is cheap."""

    def __init__(self) -> None:
        self.outlook: dict[str, Any] = {"threats": []}
        self.at_s, self._next_wall_s = 0.0, 0.0

    def is_due(self, time_s: float) -> bool:
        return time_s > self.at_s and time.monotonic() >= self._next_wall_s

    def begin(self, lookahead: Lookahead, time_s: float) -> None:
        self._next_wall_s = math.inf
        threading.Thread(
            target=self._work, args=(lookahead, time_s), name="outlook", daemon=True
        ).start()

    def _work(self, lookahead: Lookahead, time_s: float) -> None:
        began = time.monotonic()
        try:
            self.outlook, self.at_s = lookahead.outlook(), time_s
        finally:
            now = time.monotonic()
            self._next_wall_s = now + max(EVERY_WALL_S, REST_SHARE * (now - began))


def verdict_so_far(
    plant: Plant, outlook: dict[str, Any], figures: dict[str, Any], fault: str
) -> Verdict:
    if fault:
        return Verdict("bad", "Stopped", [f"{fault} Reset to start again."])
    if not plant.tick:
        return Verdict("idle", "Not started", ["Press Play or Step."])
    failed = failures(plant, figures["throughput"], figures["limits"])
    draining = (each for each in outlook["threats"] if each["kind"] == "draining")
    stores = {each["where"]: {"draining": True, "empty_in_s": each["in_s"]} for each in draining}
    found = {"failures": [each._asdict() for each in failed], "stores": stores, "outlook": outlook}
    verdict = verdict_of(found | {"sustained": not outlook["threats"]})
    unassessed = sum(each["verdict"] == "not_assessed" for each in figures["limits"])
    if failed and len(failed) == unassessed:  # most need only more time
        return Verdict("warn", "Limits not assessed", verdict.reasons)
    return verdict
