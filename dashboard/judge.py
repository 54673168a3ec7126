"""A live run against its grid limits. It remembers the worst after the series has let it go."""

import math
import time

from powerctl.limits.assessment import Finding, assess, rules_of
from powerctl.results.series import Series
from powerctl.scenario.model import Scenario

EVERY_WALL_S = 2.0
LOOKS_A_HISTORY = 10  # however fast the run, so that no window slips by between two looks


class Judge:
    def __init__(self, scenario: Scenario, history_s: float) -> None:
        self._scenario, self.every_s = scenario, history_s / LOOKS_A_HISTORY
        self._has_rules = bool(rules_of(scenario))
        self._wall_s = self.looked_at_s = -math.inf
        self.findings: list[Finding] = []

    def is_due(self, time_s: float) -> bool:
        waited = time.monotonic() - self._wall_s >= EVERY_WALL_S
        return self._has_rules and time_s - self.looked_at_s > (0 if waited else self.every_s)

    def look(self, series: Series, time_s: float) -> None:
        step_s = self._scenario.run.step_s
        start_s = time_s - series.rows * step_s
        found = assess(series.column("grid_mw"), step_s, self._scenario, start_s)
        pairs = zip(found, self.findings or found, strict=True)
        self.findings = [max(pair, key=_badness) for pair in pairs]
        self._wall_s, self.looked_at_s = time.monotonic(), time_s


def _badness(finding: Finding) -> float:
    return -1.0 if finding["measured_mw"] is None else finding["measured_mw"]
