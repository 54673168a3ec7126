"""The fan and valve loops' linear models against the emulator."""

import numpy as np
import pytest

import powerctl
from powerctl.margins.loops import find_loops
from tests.validation.record import agrees

STEADY = {"jobs.pretrain.swing": 0, "run.step_s": 0.1, "run.duration_s": 1500}
STEADY |= {"controller.period_s": 500, "sensors.poll_s": 500}
FACILITY = {
    "buildings.hall.cooling": "facility",
    "weather.dry_bulb_c": 15,
    "weather.wet_bulb_c": 10,
}
CASES = [
    ("aalc_fan", {}),
    ("aalc_fan", {"cooling.loop_volume_s": 20, "cooling.hall.recirculation_share": 0.2}),
    ("cdu_valve", FACILITY),
    ("cdu_valve", FACILITY | {"cooling.facility.water_offset_k": 12}),
]


class SteadyWater:
    def __init__(self, water_c):
        self.water_c = water_c

    def step(self, telemetry):
        return powerctl.Command(water_setpoint_c=self.water_c)


def supply_after_step(site, keys, step_k):
    """The supply's change, as a share of a step in its setpoint at 10 s."""
    scenario = site(
        keys, {"kind": "set", "at_s": 10.1, "key": "cooling.supply_c", "value": 40 + step_k}
    )
    water = SteadyWater(40 - scenario.cooling.facility.water_offset_k)
    supply_c = powerctl.run(scenario, water).timeseries["supply_max_c"].to_numpy()
    return (supply_c[105::10] - supply_c[105]) / step_k


@pytest.mark.parametrize(("name", "keys"), CASES)
def test_the_step_response_agrees(site, name, keys):
    loop = find_loops(site(STEADY | keys))[0][name]
    _, predicted = loop.response.step(1400)
    miss = abs(supply_after_step(site, STEADY | keys, 0.01)[: len(predicted)] - predicted).max()
    agrees(
        "Worst miss of the linear model on a small step, as a share of the step", miss, 0, abs=0.03
    )


@pytest.mark.parametrize(("name", "keys"), CASES)
def test_steady_under_the_critical_gain_and_oscillating_over_it(site, name, keys):
    margins = find_loops(site(STEADY | keys))[0][name].margins()
    gains = ({margins["key"]: share * margins["critical_value"]} for share in (0.7, 1.4))
    steady, ringing = (supply_after_step(site, STEADY | keys | gain, 1e-6)[-300:] for gain in gains)
    assert np.ptp(steady) < 0.05
    assert np.ptp(ringing) > 10


@pytest.mark.parametrize("keys", [keys for name, keys in CASES if name == "cdu_valve"])
def test_after_a_large_step_the_valves_speed_limit_sets_the_critical_gain(site, keys):
    margins = find_loops(site(STEADY | keys))[0]["cdu_valve"].margins()
    gains = ({margins["key"]: share * margins["large_step_critical_value"]} for share in (0.7, 1.4))
    steady, ringing = (supply_after_step(site, STEADY | keys | gain, 0.5)[-300:] for gain in gains)
    assert np.ptp(steady) < 0.05
    assert np.ptp(ringing) > 0.3


def test_very_slow_poles_are_not_lost_to_rounding(site):
    keys = {"cooling.loop_volume_s": 3600, "cooling.aalc.integral_s": 1e5}
    margins = find_loops(site(keys))[0]["aalc_fan"].margins()
    assert margins["stable"]
    assert margins["phase_margin_deg"] > 80  # nearly a proportional law on one lag


def test_a_loop_at_its_limit_has_no_margins_and_says_so(site):
    loops, absent = find_loops(site({"buildings.hall.sidecars": 2}))
    assert "aalc_fan" not in loops
    assert "rests at 100%" in absent["aalc_fan"]
