"""The least site storage that could meet the ceiling and the grid limits.

The store knows the whole load in advance, acts at once, and starts and ends at any charge. It may
be given a controller's other freedoms too: energy to shed by caps, and energy to burn in the floor.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from powerctl.controllers.program import Program, Term, Unsolved
from powerctl.engine.result import Result
from powerctl.limits.assessment import rules_of
from powerctl.models.core.arrays import Floats
from powerctl.models.sources.ceiling import Ceiling, Grace, with_grace
from powerctl.scenario.limits import Limit
from powerctl.scenario.model import Scenario
from powerctl.sizing.excerpts import excerpts
from powerctl.sizing.meter import Duty, lawful_meter

Warn = Callable[[str], None]


class Bound(NamedTuple):
    """Each is the least by itself: one store may not reach both."""

    power_mw: float
    energy_mwh: float


def bound_of(result: Result, warn: Warn = warnings.warn, unshaped: Result | None = None) -> Bound:
    """On the load of this run, for a store with this run's losses.

    `unshaped` is the same case with a store so large that the load was left as it is. The bound is
    then on that load, with as much energy to shed and to burn as this run did.
    """
    scenario, column = result.scenario, result.series.column
    site, store = scenario.site, scenario.site_storage
    assert store is not None
    limits = [
        rule.model_copy(update={"max_mw": rule.allowed_mw(site.ceiling_mw)})
        for rule in rules_of(scenario).values()
        if isinstance(rule, Limit)
    ]
    ceiling = pd.Series(_judged_mw(column("ceiling_mw"), scenario)).rolling(2, 1).max()
    load_mw = column("grid_mw") + column("site_storage_mw")
    duty = Duty(load_mw, scenario.run.step_s, ceiling.to_numpy(), site.ceiling_window_s, limits)
    if unshaped:
        own, burnt_mw = unshaped.series.column, column("burnt_mw")
        whole_mw = own("grid_mw") + own("site_storage_mw") - own("burnt_mw")
        shed_mj = max(float((whole_mw - load_mw + burnt_mw).sum()), 0.0) * duty.step_s
        burn_mj = float(burnt_mw.sum()) * duty.step_s
        duty = replace(duty, load_mw=whole_mw, shed_mj=shed_mj, burn_mj=burn_mj)
    return least_storage(duty, store.round_trip_efficiency, store.power_mw, warn)


def _judged_mw(ceiling_mw: Floats, scenario: Scenario) -> Floats:
    """Return what the meter may read, which is the old ceiling while a new one is in its grace."""
    ticks, graces = scenario.run.ticks, list[Grace]()
    orders = (each for each in scenario.events if isinstance(each, Ceiling))
    timed = ((ticks(each.at_s or 0) + ticks(each.notice_s), each) for each in orders)
    for first, order in sorted(timed, key=lambda each: each[0]):
        if first < len(ceiling_mw):
            old_mw = float(ceiling_mw[first - 1]) if first else scenario.site.ceiling_mw
            graces = with_grace(graces, order, old_mw, first, scenario)
    judged_mw = ceiling_mw.copy()
    for first, end, old_mw in graces:
        judged_mw[first:end] = np.maximum(judged_mw[first:end], old_mw)
    return judged_mw


def least_storage(
    duty: Duty, round_trip: float = 1.0, inverter_mw: float = np.inf, warn: Warn = warnings.warn
) -> Bound:
    """A store with losses needs `inverter_mw`, or it could burn any surplus by cycling."""
    parts = list(excerpts(duty))

    def largest(size: str, least: Callable[[Duty], float]) -> float:
        found = 0.0
        for part in parts:
            try:
                found = max(found, least(part))
            except Unsolved as error:
                warn(
                    f"The solver failed on part of the load, so the bound on {size} may be far "
                    f"too low. The answer does not rest on it. The solver says: {error}"
                )
        return found

    judged_mw = pd.Series(duty.load_mw).rolling(duty.steps(duty.ceiling_window_s)).mean()
    over_mw = float((judged_mw - duty.ceiling_mw).fillna(0).max()) * (duty.shed_mj == 0)
    power_mw = largest("power", _least_power_mw)
    energy_mj = largest("energy", lambda part: _least_energy_mj(part, round_trip**0.5, inverter_mw))
    return Bound(max(over_mw, power_mw), energy_mj / 3600)


def _shaping(program: Program, duty: Duty) -> list[Term]:
    """Return what is shed less what is burnt, each within its energy."""
    terms: list[Term] = []
    for sign, most_mj in ((1, duty.shed_mj), (-1, duty.burn_mj)):
        if most_mj:
            moved = program.variables(
                len(duty.load_mw), 0, np.maximum(duty.load_mw, 0) if sign > 0 else np.inf
            )
            program.require((duty.step_s, moved[None]), high=most_mj)
            terms.append((sign, moved))
    return terms


def _least_power_mw(duty: Duty) -> float:
    program = Program()
    meter, power = lawful_meter(program, duty), program.variables(1, 0)
    shaping = _shaping(program, duty)
    program.require((1, meter), (1, power), *shaping, low=duty.load_mw)
    program.require((1, meter), (-1, power), *shaping, high=duty.load_mw)
    return program.least(power)


def _least_energy_mj(duty: Duty, efficiency: float, inverter_mw: float) -> float:
    program, count = Program(), len(duty.load_mw)
    meter, capacity = lawful_meter(program, duty), program.variables(1, 0)
    out, into, stored = (program.variables(each, 0) for each in (count, count, count + 1))
    supplies = (1, meter), (1, out), (-1, into), *_shaping(program, duty)
    program.require(*supplies, low=duty.load_mw, high=duty.load_mw)
    program.require((1, out), (1, into), high=inverter_mw)
    flows = (duty.step_s / efficiency, out), (-duty.step_s * efficiency, into)
    program.require((1, stored[1:]), (-1, stored[:-1]), *flows, low=0, high=0)
    program.require((1, stored), (-1, capacity), high=0)
    return program.least(capacity)
