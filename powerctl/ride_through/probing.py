"""Dips between a code's own, at the voltages where this site draws the most current.

A code gives each band by its far edge, which is the worst for recovery. The current of a load of
constant power is highest just above the voltage at which it drops out.
"""

from typing import Any

from powerctl.models.distribution.ride_through import NORMAL_PU, RideThrough
from powerctl.ride_through.clauses import Case, case_of
from powerctl.ride_through.code import Code
from powerctl.scenario.model import Scenario

ABOVE_PU = 0.002
TOLERANCE_SHARE = 0.05
"""So narrow a band rests on an assumed dropout voltage, so this much over a limit only warns."""


def probes_of(scenario: Scenario, code: Code) -> list[Case]:
    """Each takes its length and its terms from the band that it lies in."""
    edges_pu = {(scenario.ride_through or RideThrough()).dropout_pu}
    edges_pu |= {each.ups.low_pu for each in scenario.buildings.values() if each.ups}
    probes = []
    for voltage_pu in sorted(round(each + ABOVE_PU, 4) for each in edges_pu):
        under = [each for each in code.voltage if each.voltage_pu <= voltage_pu < NORMAL_PU]
        if code.current and under:
            band = max(under, key=lambda each: each.voltage_pu)
            probes += [case_of(band.model_copy(update={"voltage_pu": voltage_pu}))]
    return probes


def is_plainly_over(probed: dict[str, Any], code: Code) -> bool:
    assert code.current
    return bool(probed["current_share"] > (1 + TOLERANCE_SHARE) * code.current.most_share)


def near_miss(probed: dict[str, Any], code: Code) -> list[str]:
    assert code.current
    words = (
        f"In a dip to {probed['name']}, just above where some load drops out, the current reaches "
        f"{probed['current_share']:.1%} of its normal highest, where {code.current.most_share:.0%} "
        "is allowed. That is too near to judge, so check the supplies' dropout voltage and "
        "current limit with their maker."
    )
    return [words] * (probed["current_share"] > code.current.most_share + 1e-6)
