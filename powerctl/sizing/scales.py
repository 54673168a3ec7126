"""Rough sizes and times of a site, which set where a search looks and how long its runs last."""

import math

from powerctl.limits.assessment import rules_of
from powerctl.scenario.limits import Limit
from powerctl.scenario.model import Scenario

SWING_SHARE = 0.45  # of `full_load_mw`: about the step from idle to full power


def full_load_mw(scenario: Scenario) -> float:
    """Return a generous figure: the racks' nameplate, and half as much again for all else."""
    return 1.5e-3 * sum(
        keys.count * scenario.racks_each[name] * scenario.platform_of(name).rack_kw
        for name, keys in scenario.buildings.items()
    )


def limits_mw_per_s(scenario: Scenario) -> list[float]:
    return [
        (rule.allowed_mw(scenario.site.ceiling_mw) or 0) / rule.window_s
        for rule in rules_of(scenario).values()
        if isinstance(rule, Limit) and rule.kind != "spectrum" and rule.window_s
    ]


def longest_window_s(scenario: Scenario) -> float:
    """Return the longest window of any limit, or 0 if none has one."""
    windows_s = (getattr(each, "window_s", 0) or 0 for each in rules_of(scenario).values())
    return max(windows_s, default=0)


def meter_lag_s(scenario: Scenario) -> float:
    """Return the longest that the meter may take to follow a start or a stop."""
    store = scenario.site_storage
    assert store is not None
    step_mw = scenario.site.ceiling_mw
    if not any(each.trace for each in scenario.jobs.values()):  # a meter's log has no nameplate
        step_mw = min(step_mw, full_load_mw(scenario))
    ramp_s = step_mw / store.ramp_mw_per_s if store.ramp_mw_per_s else 0.0
    if scenario.controller.kind == "predictive":  # its plan sets the ramp, from the limits
        rate = min(limits_mw_per_s(scenario), default=math.inf)
        ramp_s = round(SWING_SHARE * full_load_mw(scenario) / rate)
    return max(ramp_s, 3 * store.smoothing_s, scenario.site.ceiling_window_s)
