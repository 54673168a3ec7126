"""The dynamic model comes to rest where the steady solver says, and its heat closes."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.models.cooling import mains
from powerctl.models.cooling.state import heat_balance_error
from powerctl.models.core import platforms
from tests.validation.record import agrees

DESIGNS = ["aalc", "facility"]
WATCHED = ["gpu_max_c", "supply_max_c", "cooling_mw", "it_mw"]
SLOW = {
    "jobs.pretrain.swing": 0,
    "jobs.pretrain.racks": 12,
    "run.step_s": 1,
    "controller.period_s": 600,
    "sensors.poll_s": 600,
}
STRAINED = {"cooling.hall.evaporation": False, "cooling.facility.chiller": False}


def series(scenario):
    return powerctl.run(scenario).timeseries


def outdoors(dry_c):
    return {"kind": "set", "key": "weather.dry_bulb_c", "value": dry_c}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("keys", [{}, STRAINED], ids=["default", "strained"])
@pytest.mark.parametrize("dry_c", [-20, 0, 20, 30, 37, 45])
def test_a_run_opens_at_rest_and_comes_to_the_same_from_elsewhere(site, design, keys, dry_c):
    keys = SLOW | keys | {"buildings.hall.cooling": design}
    opened = series(site(keys | {"weather.dry_bulb_c": dry_c, "run.duration_s": 900}))[WATCHED]
    moved = series(site(keys | {"run.duration_s": 12000}, outdoors(dry_c)))[WATCHED]
    solved = opened.iloc[0]
    for reached in (opened.min(), opened.max(), moved.iloc[-600:].mean()):
        agrees(
            "Temperatures at rest from −20 to 45 °C outdoors, against the steady solver",
            reached[:2].tolist(),
            solved[:2].tolist(),
            "°C",
            abs=0.05,
        )
        assert reached[2:].tolist() == approx(solved[2:].tolist(), rel=5e-3)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_swinging_job_opens_settled(site, design):
    run = series(site({"buildings.hall.cooling": design, "run.duration_s": 400, "run.step_s": 0.1}))
    first, last = run.iloc[:400], run.iloc[-400:]
    assert first.cooling_mw.mean() == approx(last.cooling_mw.mean(), rel=0.01)
    assert first.gpu_max_c.mean() == approx(last.gpu_max_c.mean(), abs=0.1)


def test_a_gpu_rests_at_its_closed_form_temperature(site):
    stream_w_k = 160 / 60 * 1.014 * 3962 * 0.85 * 0.9 / 72
    resistance_k_w = 0.012 + 1 / (stream_w_k * (1 - np.exp(-105 / stream_w_k)))
    agrees(
        "Steady temperature of a GPU",
        series(site(SLOW)).gpu_max_c.iloc[-1],
        40 + 1400 * resistance_k_w,
        "°C",
        abs=0.01,
    )


@pytest.mark.parametrize("name", platforms.BUNDLED)
@pytest.mark.parametrize("design", DESIGNS)
def test_each_design_cools_each_platform_by_default(site, name, design):
    keys = {"buildings.hall.platform": name, "buildings.hall.cooling": design}
    summary = powerctl.run(site(SLOW | keys | {"weather.dry_bulb_c": 40}, exact=False)).summary
    assert (summary["holds"], summary["throughput"], summary["warnings"]) == (True, 1, [])


FAULTS = [
    {"kind": "pump_failure", "at_s": 20.03, "duration_s": 40, "target": "hall/row-1"},
    {"kind": "fan_failure", "at_s": 100, "duration_s": 200},
    {"kind": "pause_job", "at_s": 330, "duration_s": 100},
    {"kind": "utility_loss", "at_s": 500, "duration_s": 20},
    outdoors(42) | {"at_s": 10},
]


def troubled(site, design, step_s=0.1):
    keys = {"buildings.hall.cooling": design, "run.duration_s": 600, "run.step_s": step_s}
    return site(keys | {"site.support_on_backup": False}, *FAULTS, exact=False)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("step_s", [0.03, 0.1, 0.6, 1])
def test_heat_closes_through_faults(site, design, step_s):
    result = powerctl.run(troubled(site, design, step_s))
    assert result.summary["heat_shutdowns"] > 0
    agrees("Heat balance through cooling faults", result.summary["heat_balance_error"], 0, abs=1e-9)
    assert result.summary["energy_balance_error"] < 1e-6
    assert np.isfinite(result.timeseries.to_numpy()).all()


def test_the_heat_made_is_the_electricity_used(site):
    emulator = powerctl.Emulator(site({"losses.supply_efficiency": 1, "run.duration_s": 400}))
    emulator.advance(400)
    run = emulator.series()
    used_j = (run.it_mw + run.network_mw + run.cooling_mw).sum() * 0.01e6
    assert emulator.plant.state.cooling.buildings["made_j"].sum() == approx(used_j, rel=1e-4)


def test_every_store_of_heat_counts_in_the_balance(site):
    emulator = powerctl.Emulator(site({"buildings.hall.cooling": "facility"}))
    emulator.advance(10)
    thermal = emulator.plant.state.cooling
    chips, loops, rooms = thermal.chips, thermal.loops, thermal.buildings
    stores = [chips.die_c, chips.plate_c, loops["supply_c"], loops["return_c"], thermal.mains_c]
    for stored_c in [*stores, rooms["cold_c"], rooms["hot_c"], rooms["water_c"]]:
        stored_c += 1
        assert heat_balance_error(thermal) > 1e-4
        stored_c -= 1


@pytest.mark.parametrize("design", DESIGNS)
def test_the_size_of_advance_changes_nothing(site, design):
    scenario = troubled(site, design, 0.05)
    emulator = powerctl.Emulator(scenario)
    while not emulator.finished:
        emulator.advance(0.85)
    assert emulator.series().equals(series(scenario))


@pytest.mark.parametrize("cells", [0.25, 1.6])
def test_the_mains_delay_by_volume(cells):
    ring_c, position, out_c = np.zeros(mains.CELLS + 1), 0.0, []
    for _ in range(200):
        leaving_c, position = mains.push.py_func(ring_c, position, cells, 1.0)
        out_c.append(leaving_c)
    assert out_c == approx(1.0 * (np.arange(200) >= mains.CELLS / cells), abs=1e-9)


def test_a_hall_short_of_air_recirculates(site):
    def cold_aisle_c(share):
        emulator = powerctl.Emulator(site(SLOW | {"cooling.hall.airflow_share": share}))
        emulator.advance(40)
        return emulator.telemetry().cooling["hall"].air_c

    assert cold_aisle_c(1) == approx(25 + 1.5, abs=0.5)
    assert cold_aisle_c(0.3) > 35


def test_evaporated_water_carries_the_heat_that_the_air_lost(site):
    keys = SLOW | {"weather.dry_bulb_c": 38, "buildings.hall.cooling": "facility"}
    keys |= {"buildings.hall.network_share": 0, "losses.supply_efficiency": 1}
    summary = powerctl.run(site(keys)).summary
    fresh_w_k = 0.9 * 0.1 * summary["it_mean_mw"] * 1e6 / 12
    assert summary["evaporated_m3"] == approx(fresh_w_k * (38 - 29.4) * 40 / 2.44e9, rel=1e-6)


def test_coolant_stays_over_the_dew_point(site):
    keys = {"buildings.hall.cooling": "facility", "cooling.supply_c": 18}
    keys |= {
        "weather.dry_bulb_c": 22,
        "weather.wet_bulb_c": 22,
        "cooling.facility.chiller_share": 2,
    }
    assert series(site(SLOW | keys)).supply_max_c.to_numpy() == approx(22 + 2, abs=0.01)


def test_a_design_that_falls_short_says_by_how_much(site):
    keys = SLOW | {
        "buildings.hall.sidecars": 2,
        "weather.dry_bulb_c": 30,
        "jobs.pretrain.racks": 16,
    }
    result = powerctl.run(site(keys))
    carried_kw = result.timeseries.it_mw.iloc[-1] * 1e3 / 16
    assert result.summary["throughput"] < 0.99
    assert f"carries {carried_kw:.1f} of a rack's 125.2 kW" in result.summary["warnings"][0]
