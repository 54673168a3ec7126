"""Where `powerctl cooling` meets backup, inference, floors, islands and dated files."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.comparison import study
from powerctl.comparison.faults import seconds_to_throttle
from powerctl.models.cooling.design import size

SERVE = {"preset": "inference", "utilisation": 0.6, "daily_swing_share": 0, "burst_share": 0}
AIR = {"racks": 16, "platform": "hgx-h100", "cooling": "air", "rejection": "tower"}
BASE = {
    "run": {"duration_s": 60, "step_s": 0.1},
    "site": {"ceiling_mw": 10},
    "buildings": {"hall": AIR},
    "jobs": {"serve": SERVE},
    "controller": {"kind": "none"},
}
TRAIN = {"jobs.train.racks": 8, "jobs.train.swing": 0}
ISLAND = {"utility.connected": False, "generators.gas": {"count": 2, "power_mw": 0.22}}


@pytest.fixture(autouse=True)
def _no_faults(monkeypatch, tmp_path):
    monkeypatch.setattr(study, "seconds_to_throttle", lambda *_: {})  # slow, and tested elsewhere
    monkeypatch.chdir(tmp_path)


def compared(keys):
    found = study.compare(powerctl.load(BASE, keys), ["as-built"])
    return found.figures["as-built"] | {"warnings": " ".join(found.warnings)}


def ran(keys):
    scenario = powerctl.load(BASE, keys)
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.result(look_ahead=False)


def write_hours(name, first, count, **columns):
    times = pd.date_range(first, periods=count, freq="h")
    stamps = times.strftime("%Y-%m-%dT%H:%M:%S" + "Z" * first.endswith("Z"))
    pd.DataFrame({"time": stamps, **columns}).to_csv(name, index=False)
    return name


@pytest.mark.parametrize(
    ("cooling", "ups"),
    [
        ("air", {"power_mw": 1, "carries_cooling": True}),
        ("facility", {"power_mw": 1, "efficiency": 0.9}),
        ("facility", {"power_mw": 0.2}),
    ],
)
def test_a_ups_loses_what_it_does_in_a_run(cooling, ups):
    keys = {"buildings.hall.cooling": cooling, "buildings.hall.ups": ups}
    figures, summary = compared(keys), ran(keys).summary
    assert figures["pue"] == approx(summary["pue"], abs=5e-4)
    assert figures["grid_mean_mw"] == approx(summary["grid_mean_mw"], rel=1e-3)
    assert ("bypass" in figures["warnings"]) == (ups["power_mw"] < 1)


@pytest.mark.parametrize(("power_mw", "overloaded"), [(0.48, True), (0.5, False)])
def test_a_ups_that_only_the_peaks_overload_is_warned_of_as_in_a_run(power_mw, overloaded):
    keys = TRAIN | {"jobs.train.swing": 0.4, "buildings.hall.cooling": "facility"}
    keys |= {"buildings.hall.ups": {"power_mw": power_mw, "overload_s": 10}}
    assert ("overloaded" in " ".join(ran(keys).summary["warnings"])) == overloaded
    assert ("The peaks of training" in compared(keys)["warnings"]) == overloaded


def test_a_ups_carries_an_air_halls_server_fans_and_none_of_its_plant():
    bare, backed = (
        compared({}),
        compared({"buildings.hall.ups": {"power_mw": 1, "efficiency": 0.8}}),
    )
    emulator = powerctl.Emulator(powerctl.load(BASE))
    emulator.advance(60)
    plant_mw = emulator.plant.state.cooling.node_w[1] / 1e6  # the fans are on the rows' nodes
    loss_mw = backed["grid_mean_mw"] - bare["grid_mean_mw"]
    assert loss_mw == approx(0.25 * (bare["grid_mean_mw"] - plant_mw), rel=1e-3)


@pytest.mark.parametrize(
    "keys",
    [
        {"jobs.serve.utilisation": 0},
        {"jobs.serve.utilisation": 0.01},
        {"jobs.serve.utilisation": 0.12, "jobs.serve.wake_share": 0.22},
        {"jobs.serve.utilisation": 0.3, "gpu_floor.share": 0.7},
        {"jobs.serve.utilisation": 0, "controller": {"kind": "static", "gpu_cap_w": 300}},
        {"jobs.serve.utilisation": 0, "jobs.serve.racks": 8, **TRAIN},
        {"jobs.serve.utilisation": 1.4},
    ],
)
def test_inference_draws_what_it_does_in_a_run_at_any_demand(keys):
    figures, summary = compared(keys), ran(keys).summary
    assert figures["it_mean_mw"] == approx(summary["it_mean_mw"], rel=2e-3)
    assert figures["cooling_mean_mw"] == approx(summary["cooling_mean_mw"], rel=0.01)


@pytest.mark.parametrize(
    "keys",
    [
        {"controller": {"kind": "static", "gpu_cap_w": 350}},
        {"controller": {"kind": "static", "gpu_cap_w": 350}, "jobs.serve.floor_share": 0.6},
        {"controller.kind": "dimmer", "site.ceiling_mw": 0.5},
        {"controller.kind": "dimmer", "site.ceiling_mw": 0.3},
    ],
)
def test_no_controller_caps_a_job_under_its_floor(keys):
    jobs = {"jobs.serve.racks": 8, "jobs.serve.floor_share": 1, **TRAIN}
    figures, series = compared(jobs | keys), ran(jobs | keys).timeseries
    assert figures["it_mean_mw"] == approx(series.it_mw.iloc[-1], rel=5e-3)
    assert figures["throttled_h"] == 0


def test_an_island_short_of_generators_is_told_or_capped():
    assert "at most 0.440 MW. They fall short for 1 h" in compared(ISLAND)["warnings"]
    keys = ISLAND | {"controller.kind": "dimmer", "controller.target_share": 0.95}
    capped = compared(keys)
    assert capped["generation_peak_mw"] == approx(0.95 * 0.44, rel=1e-3)
    assert (capped["capped_h"], "fall short" in capped["warnings"]) == (1, False)


def test_dated_weather_keeps_the_offset_of_the_start():
    keys = {
        "weather.file": write_hours("w.csv", "2026-07-15", 4, dry_bulb_c=25, wet_bulb_c=18),
        "prices.energy_file": write_hours("p.csv", "2026-07-15T00:00Z", 24, price=np.arange(24)),
        "run.start_time": "2026-07-15T02:00:00-05:00",
    }
    figures = compared(keys)
    assert figures["energy_cost"] == approx((5 + 6 + 7 + 8) * figures["grid_mean_mw"])
    assert "offset" not in figures["warnings"]


@pytest.mark.parametrize("weather", [False, True])
def test_with_no_date_each_file_opens_at_its_first_row(tmp_path, weather):
    rising = np.arange(24)
    keys = {
        "prices.energy_file": write_hours("p.csv", "2026-07-15 03:00", 24, price=10 + rising),
        "prices.carbon_file": write_hours("c.csv", "2025-02-01T00:00Z", 24, carbon=400 + rising),
        "jobs.serve.requests": write_hours("r.csv", "2024-03-01", 24, requests=1000 + 99 * rising),
        "jobs.serve.requests_unit": "count",
        "run.duration_s": 120,
    }
    if weather:
        (tmp_path / "w.csv").write_text("time_h,dry_bulb_c,wet_bulb_c\n0,25,18\n0.5,25,18\n")
        keys["weather.file"] = "w.csv"
    figures = compared(keys)
    assert figures["energy_cost"] == approx(10 * figures["grid_mean_mw"])
    assert figures["carbon_kg"] == approx(400 * figures["grid_mean_mw"])
    assert figures["it_mean_mw"] == approx(ran(keys).summary["it_mean_mw"], rel=2e-3)
    assert "does not cover" not in figures["warnings"]
    assert weather or "Set run.start_time to line them up" in figures["warnings"]


@pytest.mark.parametrize("cooling", ["air", "aalc", "facility"])
def test_a_part_filled_fabric_is_powered_and_cooled_as_the_same_network_share_is(cooling):
    own = {"buildings.hall.cooling": cooling, "weather.dry_bulb_c": 35}
    ports = 4 * 16 * powerctl.load(BASE).platform_of("hall").gpus
    fabric = own | {"fabric": {"gpus": ports, "spine_share": 0.3}}
    same = own | {"buildings.hall.network_share": 0.08 * (0.7 + 0.3 * 4)}
    for name in ("pue", "grid_mean_mw"):
        assert ran(fabric).summary[name] == approx(ran(same).summary[name], rel=1e-9)
        assert compared(fabric)[name] == approx(compared(same)[name], rel=1e-9)
    times_s = [
        seconds_to_throttle(powerctl.load(BASE, e), ["hall"], 35, 25) for e in (fabric, same)
    ]
    assert times_s[0] == approx(times_s[1])


def test_generators_give_their_least_load_if_the_dispatch_is_under_it():
    keys = {"generators.gas": {"power_mw": 0.4, "dispatch_mw": 0.05, "min_load_share": 0.5}}
    summary = ran(keys).summary
    assert compared(keys)["generation_mean_mw"] == approx(0.2) == summary["generation_mean_mw"]
    assert "give 0.2 MW, because their dispatch_mw" in str(summary["warnings"])


@pytest.mark.parametrize(("short_circuit_mva", "collapses"), [(0.7, True), (20, False)])
def test_a_grid_too_weak_for_the_load_is_warned_of(short_circuit_mva, collapses):
    keys = {"utility.short_circuit_mva": short_circuit_mva}
    assert ("voltage_collapse" in str(ran(keys).summary["failures"])) == collapses
    assert ("voltage would collapse" in compared(keys)["warnings"]) == collapses


@pytest.mark.parametrize("first", ["2026-07-01T00:00-05:00", "2026-07-01T05:00Z"])
def test_a_weather_files_own_offset_places_it_among_prices_in_utc(first):
    times = [each.isoformat() for each in pd.date_range(first, periods=6, freq="h")]
    pd.DataFrame({"time": times, "dry_bulb_c": 20, "dew_point_c": 9}).to_csv("air.csv", index=False)
    prices = write_hours("prices.csv", "2026-07-01T00:00Z", 24, price_per_mwh=10.0 * np.arange(24))
    figures = compared({"weather.file": "air.csv", "prices.energy_file": prices})
    assert figures["energy_cost"] == approx(figures["grid_mean_mw"] * 10 * sum(range(5, 11)))
    assert ("site's own clock" in figures["warnings"]) == first.endswith("Z")


def test_a_site_that_generates_most_of_its_power_is_capped_as_in_a_run():
    keys = {"generators.gas.power_mw": 0.4, "site.ceiling_mw": 0.02, "controller.kind": "dimmer"}
    keys |= {"jobs.serve.utilisation": 1}
    assert compared(keys)["grid_mean_mw"] == approx(0.99 * 0.42 - 0.4, rel=0.02)


@pytest.mark.parametrize(("power_mw", "warned"), [(0.5, True), (0.1, False)])
def test_exports_that_an_hours_mean_hides_are_warned_of(power_mw, warned):
    keys = {"jobs.train.racks": 15, "jobs.serve.racks": 1, "prices.energy_per_mwh": 60}
    keys["generators.gas.power_mw"] = power_mw
    assert (ran(keys).timeseries.grid_mw.min() < 0) == warned
    assert ("export in the troughs" in compared(keys)["warnings"]) == warned


def test_water_cooled_chillers_fail_with_the_towers_fans():
    keys = {"weather.dry_bulb_c": 35, "run.duration_s": 3600, "run.step_s": 1}
    keys |= {"jobs.serve.utilisation": 1, "controller.period_s": 60, "sensors.poll_s": 60}
    failure = {"kind": "fan_failure", "part": "coolers", "at_s": 10}
    assert ran(keys).summary["throttled_s"] == 0
    assert ran(keys | {"events": [failure]}).summary["throttled_s"] > 0


@pytest.mark.parametrize(
    "store", [{}, {"margin_share": 0.1}, {"margin_share": 0.1, "hold_ceiling": False}]
)
def test_the_dimmer_leaves_site_storage_its_margin_as_in_a_run(store):
    keys = {"controller.kind": "dimmer", "site.ceiling_mw": 0.48, "jobs.serve.utilisation": 1}
    keys["site_storage"] = {"power_mw": 0.2, "energy_mwh": 0.1} | store
    assert compared(keys)["it_mean_mw"] == approx(ran(keys).summary["it_mean_mw"], rel=3e-3)


@pytest.mark.parametrize("hold_ceiling", [True, False])
def test_hours_that_a_store_may_shave_are_not_said_to_fail(hold_ceiling):
    store = {"power_mw": 0.2, "energy_mwh": 1, "hold_ceiling": hold_ceiling}
    keys = {"site.ceiling_mw": 0.4, "site_storage": store}
    warnings = compared(keys)["warnings"]
    assert ran(keys).summary["holds"] == hold_ceiling
    assert ("leave out site storage" in warnings) == hold_ceiling != ("would fail" in warnings)


@pytest.mark.parametrize(("racks", "racks_per_row"), [(6, 8), (12, 24)])
def test_a_buildings_only_row_has_all_its_cdus_however_short_it_is(racks, racks_per_row):
    hall = {"racks": racks, "platform": "clemente", "cooling": "facility", "cdus_per_row": 1}
    short, full = ({"buildings.hall": hall | {"racks_per_row": e}} for e in (racks_per_row, racks))
    for name in ("cooling_mean_mw", "gpu_max_c"):
        assert ran(short).summary[name] == approx(ran(full).summary[name], rel=1e-6)
    times_s = [seconds_to_throttle(powerctl.load(BASE, e), ["hall"], 35, 25) for e in (short, full)]
    assert times_s[0] == approx(times_s[1])


def test_the_cdu_of_a_short_last_row_draws_its_whole_power():
    hall = {"racks": 12, "platform": "clemente", "cooling": "facility", "cdus_per_row": 1}
    scenario = powerctl.load(BASE, {"buildings.hall": hall, "cooling.facility.cdu_pump_kw": 10})
    assert 12 * size(scenario, "hall")[0].pump_w == approx(2 * 10e3)
