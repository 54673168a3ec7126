"""Air-cooled halls, and every new kind of plant at rest and through faults."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.margins.loops import find_loops
from powerctl.models.cooling import rejection
from powerctl.models.cooling.design import size
from tests.validation.record import CALIBRATION, agrees

SLOW = {"jobs.pretrain.swing": 0, "run.step_s": 1, "controller.period_s": 600, "sensors.poll_s": 60}
AIR = SLOW | {"buildings.hall.cooling": "air", "buildings.hall.platform": "hgx-h100"}
PLANTS = {
    **{f"air, {way}": AIR | {"buildings.hall.rejection": way} for way in rejection.REJECTIONS},
    "air, towers alone": AIR | {"buildings.hall.rejection": "tower", "cooling.air.chiller": False},
    **{
        f"facility, {way}": SLOW
        | {"buildings.hall.cooling": "facility", "buildings.hall.rejection": way}
        for way in ("adiabatic", "tower")
    },
}


def ran(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator


def first_s(emulator, kind):
    return next((each.time_s for each in emulator.plant.log if each.kind == kind), None)


@pytest.mark.parametrize("plant", PLANTS)
@pytest.mark.parametrize("dry_c", [-20, 20, 45])
def test_each_plant_opens_at_rest_and_comes_to_the_same_from_elsewhere(site, plant, dry_c):
    keys, watched = PLANTS[plant], ["gpu_max_c", "supply_max_c", "cooling_mw", "it_mw"]
    opened = ran(site(keys | {"weather.dry_bulb_c": dry_c, "run.duration_s": 600})).series()[
        watched
    ]
    change = {"kind": "set", "key": "weather.dry_bulb_c", "value": dry_c}
    moved = ran(site(keys | {"run.duration_s": 8000}, change)).series()[watched]
    solved = opened.iloc[0]
    for reached in (opened.min(), opened.max(), moved.iloc[-600:].mean()):
        case = "Air-cooled halls, pads and towers at rest, against the steady solver"
        agrees(case, reached[:2].tolist(), solved[:2].tolist(), "°C", abs=0.05)
        assert reached[2:].tolist() == approx(solved[2:].tolist(), rel=5e-3)


@pytest.mark.parametrize("plant", PLANTS)
def test_each_plant_closes_its_heat_through_faults(site, plant):
    faults = [
        {"kind": "set", "key": "weather.dry_bulb_c", "value": 42, "at_s": 10},
        {"kind": "fan_failure", "part": "coolers", "at_s": 20.03, "duration_s": 200},
        {"kind": "pump_failure", "part": "mains", "at_s": 100, "duration_s": 400},
        {"kind": "fan_failure", "at_s": 550, "duration_s": 50},
        {"kind": "utility_loss", "at_s": 700, "duration_s": 20},
    ]
    keys = {"run.duration_s": 900, "run.step_s": 0.3, "site.support_on_backup": False}
    emulator = ran(site(PLANTS[plant] | keys | {"jobs.pretrain.swing": 0.2}, *faults, exact=False))
    figures = emulator.plant.figures()
    assert figures["heat_shutdowns"] > 0 and np.isfinite(emulator.series().to_numpy()).all()
    case = "Heat balance of air-cooled halls, pads and towers through faults"
    agrees(case, figures["heat_balance_error"], 0, abs=1e-9)
    assert figures["energy_balance_error"] < 1e-6


def test_a_hall_of_air_is_refused_for_a_dense_rack(site):
    with pytest.raises(powerctl.InputError, match=r"hall\.cooling: a clemente rack is too dense"):
        site({"buildings.hall.cooling": "air"})


def test_the_heat_that_a_hall_makes_is_the_electricity_that_it_uses(site):
    """In the cold the chillers rest, and only the outdoor fans' heat stays outside."""
    keys = {"losses.supply_efficiency": 1, "cooling.facility.cooler_fan_share": 0}
    emulator = ran(site(AIR | keys | {"weather.dry_bulb_c": 0}))
    run = emulator.series()
    used_j = (run.it_mw + run.network_mw + run.cooling_mw).sum() * 1e6
    assert emulator.plant.state.cooling.buildings["rejected_j"].sum() == approx(used_j, rel=1e-4)


def test_server_fans_speed_up_with_heat_until_they_are_flat_out(site):
    def rest(**keys):
        keys = {f"cooling.air.{name}": value for name, value in keys.items()}
        return ran(site(AIR | keys)).telemetry().cooling["hall"]

    cool, warm, hot = (rest(supply_c=each) for each in (18, 24, 32))
    assert cool.fan_share < warm.fan_share < hot.fan_share == 1
    assert [cool.gpu_max_c, warm.gpu_max_c] == approx([72, 72], abs=0.01)
    stream_w_k = 0.09 * 28.8 * 1172 * 0.6 * 0.9 / 32
    resistance_k_w = 0.033 + 1 / (stream_w_k * (1 - np.exp(-60 / stream_w_k)))
    assert hot.gpu_max_c == approx(hot.air_c + 700 * resistance_k_w, abs=0.01)


def test_a_hall_without_water_warms_as_its_heat_capacity_says(site):
    keys = {"run.duration_s": 400, "cooling.air.least_speed_share": 1}
    emulator = powerctl.Emulator(site(AIR | keys, {"kind": "pump_failure"}))
    stored_j_k = 28.8 * (0.7 * 1172 + 5000) + 32 * (25 * 60 + 0.18 / 0.033)
    emulator.advance(400)
    run = emulator.series().iloc[90:120]
    heat_w = (run.it_mw / 0.975 + run.network_mw + run.cooling_mw).mean() * 1e6 / 16
    chillers_idle = run.cooling_mw.mean() < 16 * 7e-3
    rise_k_s = np.polyfit(run.time_s, run.supply_max_c, 1)[0]
    assert chillers_idle and rise_k_s == approx(heat_w / stored_j_k, rel=0.05)
    assert 60 < first_s(emulator, "throttle") < first_s(emulator, "heat_shutdown") < 400
    assert "inlet air reached 55 °C" in str(emulator.plant.log)


def test_a_chiller_trip_waits_for_the_mains_and_the_hall_recovers(site):
    keys = AIR | {"weather.dry_bulb_c": 38, "run.duration_s": 4000}
    emulator = ran(site(keys, {"kind": "chiller_trip", "duration_s": 60}))
    inlet_c = emulator.series().supply_max_c
    assert inlet_c[140] == approx(inlet_c[0], abs=0.01) and inlet_c.max() > 35
    assert inlet_c.iloc[-1] == approx(inlet_c[0], abs=0.1)


@pytest.mark.parametrize("way", rejection.REJECTIONS)
def test_chillers_do_not_hunt_as_the_air_passes_the_returning_water(site, way):
    day = {"weather.kind": "design-day", "weather.dry_bulb_c": 42, "weather.wet_bulb_c": 31}
    day |= {"weather.daily_range_k": 20, "run.duration_s": 54000, "buildings.hall.rejection": way}
    assert np.ptp(ran(site(AIR | day)).series().supply_max_c) < 0.2


def test_the_air_cooled_chiller_against_pnnl(site):
    design = size(site(AIR), "hall")[0]
    cop = 1 / rejection.chiller_w(design, 1.0, np.array([24, 35, 46]), 20, 6.7)
    case = "COP of PNNL's air-cooled chiller at 24, 35 and 46 °C"
    agrees(case, cop, [3.84, 2.96, 2.22], "", CALIBRATION, rel=0.1)


def test_setpoints_reach_an_air_cooled_hall(site):
    emulator = powerctl.Emulator(site(AIR | {"run.duration_s": 3000}))
    emulator.step(powerctl.Command(air_setpoint_c=20, supply_setpoint_c=45))
    emulator.advance(2000)
    reading = emulator.telemetry().cooling["hall"]
    assert (reading.kind, reading.supply_setpoint_c, reading.water_setpoint_c) == ("air", 20, 13)
    assert reading.water_c == approx(13, abs=0.05) and 20 < reading.air_c < 22
    with pytest.raises(powerctl.InputError, match="Send air_setpoint_c"):
        emulator.step(powerctl.Command(supply_setpoint_c={"hall": 30}))


@pytest.mark.parametrize(
    ("keys", "event", "words"),
    [
        ({}, {"kind": "leak"}, "would do nothing"),
        ({}, {"kind": "fan_failure", "target": "hall/row-1"}, "serve a whole building"),
        ({"cooling.air.chiller": False}, {"kind": "chiller_trip"}, "cooling.air.chiller is false"),
    ],
)
def test_a_fault_that_an_air_cooled_hall_cannot_have_is_refused(site, keys, event, words):
    with pytest.raises(powerctl.InputError, match=words):
        site(AIR | keys, event)


def test_a_hall_that_falls_short_says_by_how_much(site):
    result = powerctl.run(site(AIR | {"cooling.air.chiller": False, "weather.dry_bulb_c": 38}))
    carried_kw = result.timeseries.it_mw.iloc[-1] * 1e3 / 16
    assert f"carries {carried_kw:.1f} of a rack's 28.8 kW" in result.summary["warnings"][0]


def test_the_server_fans_are_steady_under_their_critical_gain_and_cycle_over_it(site):
    critical = 0.05 * 10 ** (
        find_loops(site(AIR))[0]["server_fan"].margins()["gain_margin_db"] / 20
    )
    nudge = {"kind": "set", "key": "cooling.air.supply_c", "value": 23.9}
    ranges = []
    for factor in (0.7, 1.4):
        keys = {"cooling.air.gain_per_k": factor * critical, "run.duration_s": 2000}
        ranges.append(
            np.ptp(ran(site(AIR | keys, nudge)).series()["building.hall.fan_share"][-200:])
        )
    assert ranges[0] < 1e-3 and ranges[1] > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("name", ["server_fan", "dimmer"])
def test_the_fans_and_the_dimmer_oscillate_together_over_their_critical_gain(site, name):
    """Alone, the fans would be stable at four times this gain."""
    keys = AIR | {"controller.kind": "dimmer", "weather.dry_bulb_c": 10, "run.duration_s": 3000}
    keys |= {"sensors.noise_share": 1e-5, "cooling.air.gain_per_k": 0.2}
    keys |= {"controller.period_s": 1, "sensors.poll_s": 3, "run.step_s": 0.1}
    keys["site.ceiling_mw"] = 0.9 * powerctl.Emulator(site(keys)).telemetry().meter_mw
    assert "It holds the mean load" in find_loops(site(keys))[0]["dimmer"].note
    found, ranges = find_loops(site(keys))[0][name].margins(), []
    for factor in (0.8, 1.25):
        scenario = site(keys | {found["key"]: factor * found["critical_value"]})
        assert find_loops(scenario)[0][name].stable == (factor < 1)
        ranges.append(np.ptp(ran(scenario).series()["grid_mw"][-3000:]) / keys["site.ceiling_mw"])
    assert ranges[0] < 1e-3 and ranges[1] > 0.02


def test_a_very_slow_dimmer_leaves_the_fans_margin_as_it_is(site):
    keys = AIR | {"controller.kind": "dimmer", "controller.average_s": 240, "site.ceiling_mw": 0.55}
    loops = find_loops(site(keys))[0]
    assert "It holds the mean load" in loops["dimmer"].note
    assert loops["server_fan"].stable and "Dimmer" not in loops["server_fan"].note
