"""Runs that ask only whether a site gives way, and so end as soon as that is known."""

from typing import Any

from powerctl.engine.emulator import Emulator
from powerctl.limits.assessment import is_too_near, rules_of
from powerctl.limits.readings import window_still_grows
from powerctl.results.verdict import has_given_way

LOOKS, LOOKS_AT_LIMITS = 32, (4, 8, 16)
"""A run is looked at this many times. Grid limits cost more, so they are read at only a few."""


def screen(emulator: Emulator, until_s: float) -> dict[str, Any] | None:
    """Run to the first failure, or to `until_s`. Return the summary if that is short of the end.

    Its `holds` then counts only what no later part of the run could undo.
    """
    scenario = emulator.scenario
    span_s, rules = min(until_s, scenario.run.duration_s), rules_of(scenario)
    for look in range(1, LOOKS + 1):
        emulator.advance(span_s / LOOKS)
        if emulator.finished or (look == LOOKS and until_s >= scenario.run.duration_s):
            break
        gave_way = has_given_way(emulator.plant)
        if gave_way or look == LOOKS or (rules and look in LOOKS_AT_LIMITS):
            summary = emulator.result(look_ahead=False).summary
            broken = any(
                each["verdict"] == "fail" or is_too_near(each)
                for each in summary["limits"]
                if not window_still_grows(rules[each["name"]], emulator.time_s)
            )
            summary["holds"] = not (broken or gave_way)
            if look == LOOKS or not summary["holds"]:
                return summary
    return None
