"""Dips between a code's own, at the voltages where this site draws the most current.

A code gives each band by its far edge, which is the worst for recovery. The current of a load of
constant power is highest just above the voltage at which it drops out.
"""

import bisect
from collections.abc import Iterator
from typing import Any

import numpy as np

from powerctl.models.distribution.ride_through import NORMAL_PU, RideThrough
from powerctl.ride_through.bench import Bench
from powerctl.ride_through.clauses import Case, case_of
from powerctl.ride_through.code import Code

ABOVE_PU, DEEP_PU = 0.002, 0.1
TOLERANCE_SHARE = 0.05
"""So narrow a band rests on an assumed dropout voltage, so this much over a limit only warns."""


def probes_of(bench: Bench, code: Code) -> Iterator[tuple[Case, float]]:
    """Yield each, with how long after the highest load it is to begin."""
    scenario = bench.scenario
    edges_pu = {(scenario.ride_through or RideThrough()).dropout_pu}
    edges_pu |= {each.ups.low_pu for each in scenario.buildings.values() if each.ups}
    for edge_pu in sorted(edges_pu):
        if first := _probe(code, edge_pu + ABOVE_PU):
            for later_s in (0.0, *bench.fullest_meter_s(first.disturbance)):
                yield _clear_at_the_bus(bench, code, edge_pu, later_s), later_s
    # Generators export at their current limit once the racks drop out, but 0 pu shows no current.
    if scenario.generators and (case := _probe(code, DEEP_PU)):
        yield case, 0.0


def _probe(code: Code, voltage_pu: float) -> Case | None:
    """It takes its length and its terms from the band that it lies in."""
    voltage_pu = round(voltage_pu, 4)
    under = [each for each in code.voltage if each.voltage_pu <= voltage_pu < NORMAL_PU]
    if not (code.current and under):
        return None
    band = max(under, key=lambda each: each.voltage_pu)
    return case_of(band.model_copy(update={"voltage_pu": voltage_pu}))


def _clear_at_the_bus(bench: Bench, code: Code, edge_pu: float, later_s: float) -> Case:
    """The dip is at the meter, but the load reads the bus. Return the deepest that it rides."""
    scenario = bench.scenario
    staying = {
        ("ups_on_battery", building)
        for name, keys in scenario.buildings.items()
        if keys.ups and keys.ups.low_pu == edge_pu
        for building in scenario.topology.buildings_of(name)
    }
    if (scenario.ride_through or RideThrough()).dropout_pu == edge_pu:
        staying |= {("supplies_dropped", each) for each in scenario.topology.building_ids}

    def stays_on(case: Case) -> bool:
        log = bench.log_during(case.disturbance, later_s)
        return staying.isdisjoint((each.kind, each.target) for each in log)

    voltages_pu = np.arange(edge_pu + ABOVE_PU, NORMAL_PU, ABOVE_PU).tolist()
    cases = [case for each in voltages_pu if (case := _probe(code, each))]
    if stays_on(cases[0]):
        return cases[0]
    return cases[min(bisect.bisect_left(cases, True, key=stays_on), len(cases) - 1)]


def is_plainly_over(probed: dict[str, Any], code: Code) -> bool:
    assert code.current
    return bool(probed["current_share"] > (1 + TOLERANCE_SHARE) * code.current.most_share)


def near_miss(probed: dict[str, Any], code: Code) -> list[str]:
    assert code.current
    words = (
        f"In a dip to {probed['name']}, between the code's own cases, the current reaches "
        f"{probed['current_share']:.1%} of its normal highest, where {code.current.most_share:.0%} "
        "is allowed. That is too near to judge, so check the supplies' dropout voltage and "
        "current limit with their maker."
    )
    return [words] * (probed["current_share"] > code.current.most_share + 1e-6)
