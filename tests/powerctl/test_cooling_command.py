"""`powerctl cooling`."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.comparison.hours import site_at_rest
from powerctl.comparison.loads import halls_of
from powerctl.comparison.study import compare
from powerctl.models.cooling.weather import generate

SMALL = ("single-job", "--set", "buildings.hall.racks=16", "--set", "jobs.pretrain.racks=15")
STRAINED = {"cooling.hall.evaporation": False, "cooling.facility.chiller": False}


def at_rest(scenario):
    air = generate(scenario.weather, scenario.run)
    return site_at_rest(scenario, halls_of(scenario), air).iloc[0]


@pytest.mark.parametrize("design", ["aalc", "facility"])
@pytest.mark.parametrize(
    "keys",
    [
        {"weather.dry_bulb_c": -20},
        {"weather.dry_bulb_c": 38, "jobs.pretrain.racks": 8},
        {"weather.dry_bulb_c": 48, "jobs.pretrain.swing": 0} | STRAINED,
        {"controller.kind": "dimmer", "site.ceiling_mw": 2.1, "jobs.pretrain.swing": 0},
        {"controller.kind": "static", "controller.gpu_cap_w": 1100, "jobs.pretrain.swing": 0},
    ],
    ids=["cold", "half idle", "throttled", "dimmed", "static"],
)
def test_an_hour_at_rest_is_what_a_run_gives(site, design, keys):
    slow = {"buildings.hall.cooling": design, "run.duration_s": 400, "run.step_s": 0.1}
    scenario = site(keys | slow)
    hour, summary = at_rest(scenario), powerctl.run(scenario).summary
    assert hour.grid_mw == approx(summary["grid_mean_mw"], rel=2e-3)
    assert hour.cooling_mw == approx(summary["cooling_mean_mw"], rel=0.01)
    assert hour.pue == approx(summary["pue"], abs=2e-4)
    assert hour.gpu_max_c == approx(summary["gpu_max_c"], abs=0.3)
    assert hour.evaporated_m3_h == approx(summary["evaporated_m3"] * 9, rel=0.01)
    assert hour.throttled == (summary["throttled_s"] > 0)


def test_the_scenarios_own_weather_and_the_sweep(cli):
    done = cli("cooling", *SMALL, "--set", "weather.dry_bulb_c=40", "--json", "--out", "out")
    aalc, facility = json.loads(done.stdout).values()
    assert (done.returncode, aalc["hours"], aalc["dry_bulb_mean_c"]) == (0, 1, 40)
    rows = {row["dry_bulb_c"]: row for row in facility["by_dry_bulb"]}
    assert list(rows) == list(range(-20, 46, 5))
    assert rows[40]["cooling_mw"] == approx(facility["cooling_mean_mw"], rel=1e-3)
    assert list(aalc["throttles_after_s"]) == ["pump_failure", "fan_failure"]
    assert 5 <= aalc["throttles_after_s"]["pump_failure"] <= 8
    assert facility["throttles_after_s"]["fan_failure"] > 150  # the mains' delay
    assert not Path("out/hourly.csv").exists()
    assert "--force" in cli("cooling", *SMALL, "--out", "out").stderr


@pytest.mark.slow
def test_a_weather_file_hour_by_hour(cli, page):
    Path("w.csv").write_text("time_h,dry_bulb_c,wet_bulb_c\n0,5,3\n1,25,19\n2,52,28\n3,52,28\n")
    strained = ("--set", "cooling.hall.evaporation=false", "--set", "site.power_factor=0.8")
    done = cli("cooling", *SMALL, *strained, "--weather", "w.csv", "--out", "out")
    assert "kW short" in done.stderr and "Over 4 hours" in done.stdout
    hourly = pd.read_csv("out/hourly.csv")
    assert hourly.grid_mw.equals(hourly.aalc_grid_mw)
    assert hourly.grid_mvar.to_numpy() == approx(0.75 * hourly.grid_mw.to_numpy(), abs=1e-5)
    assert hourly.aalc_gpu_max_c[2:].tolist() == approx([87, 87], abs=0.01)
    page.goto(Path("out/report.html").absolute().as_uri())
    assert page.locator(".js-plotly-plot").count() == 2
    assert "2 h" in page.locator("tr", has_text="Throttled by heat").inner_text()


def test_the_columbus_year_under_each_design(cli, shared_data):
    done = cli("cooling", *SMALL, "--weather", shared_data / "weather/columbus_oh.epw.gz", "--json")
    aalc, facility = json.loads(done.stdout).values()
    assert (aalc["hours"], aalc["dry_bulb_mean_c"]) == (8760, approx(11.06, abs=0.005))
    assert facility["cooling_share"] < aalc["cooling_share"] == approx(0.05, abs=0.01)
    assert aalc["throttled_h"] == facility["throttled_h"] == 0
    hourly = pd.read_csv(next(Path("runs").glob("*/hourly.csv")), parse_dates=["timestamp"])
    assert hourly.facility_grid_mw.mean() == approx(facility["grid_mean_mw"])
    assert hourly.grid_mw.groupby(hourly.timestamp.dt.month).mean().idxmax() == 7


@pytest.mark.parametrize(("name", "words"), [("absent.epw", "does not exist"), (".", "not a file")])
def test_a_bad_weather_file_writes_nothing(cli, name, words):
    done = cli("cooling", *SMALL, "--weather", name)
    assert (done.returncode, words in done.stderr, Path("runs").exists()) == (2, True, False)


def test_a_trace_counts_whole_and_no_hotter_than_its_peak(site, tmp_path):
    rows = (f"{second},{150 if second < 60 else 560}\n" for second in range(601))
    (tmp_path / "log.csv").write_text("time_s,gpu_w\n" + "".join(rows))
    keys = {"jobs.pretrain.trace": tmp_path / "log.csv", "jobs.pretrain.trace_limit_w": 700}
    scenario = site(keys | {"run.duration_s": 600, "run.step_s": 0.1})
    figures, summary = compare(scenario).figures["aalc"], powerctl.run(scenario).summary
    assert figures["it_mean_mw"] == approx(summary["it_mean_mw"], rel=1e-3)
    settled = powerctl.run(powerctl.load(scenario, {"jobs.pretrain.trace_from_s": 60}))
    assert figures["gpu_max_c"] == approx(settled.summary["gpu_max_c"], abs=0.2)


CAMPUS = {
    "buildings.hall.cooling": "facility",
    "buildings.infer": {"racks": 8, "platform": "hgx-h100", "cooling": "air"},
    "jobs.pretrain.racks": 16,
    "jobs.flat": {"preset": "background", "racks": 8},
    "weather.dry_bulb_c": 33,
}


@pytest.mark.parametrize("rejection", ["dry", "adiabatic", "tower"])
def test_an_hour_of_a_mixed_site_is_what_a_run_gives(site, rejection):
    keys = {"cooling.facility.rejection": rejection, "run.duration_s": 400, "run.step_s": 0.1}
    keys |= {"generators.gas": {"power_mw": 1, "dispatch_mw": 0.5}, "gpu.spread_share": 0.02}
    scenario = site(CAMPUS | keys)
    hour, summary = at_rest(scenario), powerctl.run(scenario).summary
    assert hour.grid_mw == approx(summary["grid_mean_mw"], rel=2e-3)
    assert hour.cooling_mw == approx(summary["cooling_mean_mw"], rel=0.01)
    assert hour.water_m3_h == approx(summary["water_m3"] * 9, rel=0.01)
    assert hour.gpu_max_c == approx(summary["gpu_max_c"], abs=0.3)


def test_a_variant_changes_only_the_chosen_buildings_and_is_priced(site):
    prices = {"energy_per_mwh": 60, "demand_per_mw_month": 744 * 5, "water_per_m3": 2}
    scenario = site(CAMPUS | {"prices": prices})
    study = compare(
        scenario, ["wet:cooling.facility.rejection=tower,cooling.supply_c=30"], ["hall"]
    )
    assert list(study.figures) == ["as-built", "wet"]
    same = powerctl.load(scenario, {"buildings.hall.rejection": "tower", "cooling.supply_c": 30})
    hour, wet = at_rest(same), study.figures["wet"]
    assert (wet["grid_peak_mw"], wet["water_m3"]) == approx((hour.grid_mw, hour.water_m3_h), 1e-4)
    assert wet["wue_l_kwh"] == approx(hour.water_m3_h / (hour.it_mw + hour.network_mw), 1e-4)
    assert wet["cost"] == approx((60 + 5) * hour.grid_mw + 2 * hour.water_m3_h, 1e-4)


@pytest.mark.parametrize("other", ["air", "none"])
def test_no_hall_is_put_on_cold_plates_unasked(site, other):
    scenario = site(CAMPUS)
    figures = compare(powerctl.load(scenario, {"buildings.infer.cooling": other})).figures
    assert [list(each["buildings"]) for each in figures.values()] == [["hall"], ["hall"]]
    assert (figures["aalc"]["pue"] is None, figures["aalc"]["cost"]) == (other == "none", None)
    assert 1 < figures["facility"]["compared_pue"] < 1.2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--variant", "towers"], "Did you mean 'tower'?"),
        (["--variant", "air"], "too dense for air"),
        (["--variant", "a:cooling.suply_c=30"], "supply_c"),
        (["--variant", "a:site.ceiling_mw=3"], "--set"),
        (["--variant", "a:cooling=none"], "no cooling model"),
        (["--variant", "cooling.supply_c=30"], "it has no name"),
        (["--variant", "dry", "--variant", "dry"], "twice"),
        (["--building", "hal"], "Did you mean 'hall'?"),
    ],
)
def test_a_bad_variant_writes_nothing(cli, arguments, words):
    done = cli("cooling", *SMALL, *arguments)
    assert (done.returncode, words in done.stderr, Path("runs").exists()) == (2, True, False)


def test_inference_follows_its_day_hour_by_hour(site):
    serve = {"preset": "inference", "racks": 8, "utilisation": 0.7, "daily_swing_share": 0.6}
    keys = {"jobs.flat": serve, "run.duration_s": 86400, "run.step_s": 1}
    scenario = site(CAMPUS | keys | {"controller.period_s": 600, "sensors.poll_s": 600})
    hours = compare(scenario, ["as-built"]).hours["as-built"]
    emulator = powerctl.Emulator(scenario)
    emulator.advance(86400)
    ran_mw = emulator.series().grid_mw.to_numpy().reshape(24, -1).mean(axis=1)
    assert hours.grid_mw.to_numpy() == approx(ran_mw, abs=0.05 * (ran_mw.max() - ran_mw.min()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "capped_h", "over"),
    [
        ({}, 1, False),
        ({"jobs.pretrain.floor_share": 1}, 0, True),
        ({"site.ceiling_mw": 0.8}, 1, True),
        ({"controller.kind": "none"}, 0, True),
    ],
)
def test_an_hour_is_capped_only_if_its_load_fell_and_says_if_that_was_too_little(
    site, keys, capped_h, over
):
    scenario = site({"controller.kind": "dimmer", "site.ceiling_mw": 1.8} | keys)
    figures = compare(scenario).figures["aalc"]
    assert figures["capped_h"] == capped_h
    assert ("over the ceiling" in str(figures["warnings"])) == over


@pytest.mark.slow
def test_it_warns_of_an_island_whose_load_is_under_its_generators_least(site):
    keys = {"utility.connected": False, "generators.gas": {"power_mw": 10, "min_load_share": 0.4}}
    assert "cannot go under 4.000 MW" in str(compare(site(keys)).figures["aalc"]["warnings"])
