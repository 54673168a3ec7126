"""With no start given, the weather, the demand and the prices still meet at the right hours."""

import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.comparison.study import compare

SERVING = {"preset": "inference", "utilisation": 0.5, "burst_share": 0}
SHORT = {"run.duration_s": 20, "run.step_s": 0.1}


@pytest.fixture
def file(tmp_path):
    def write(name, first, column, values):
        times = pd.date_range(first, periods=len(values), freq="h") if first else range(len(values))
        pd.DataFrame({"time" if first else "time_h": times, column: values}).to_csv(
            tmp_path / name, index=False
        )
        return tmp_path / name

    return write


def summary_of(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.result(look_ahead=False).summary


def test_demand_and_a_daily_tariff_open_at_the_weathers_first_reading(site, file, tmp_path):
    (tmp_path / "day.csv").write_text("time,price_per_mwh\n00:00,10\n08:00,200\n")
    keys = SHORT | {"weather.file": file("air.csv", "2026-07-31 03:00", "dry_bulb_c", [20] * 30)}
    keys |= {"jobs.pretrain": SERVING, "prices.energy_file": tmp_path / "day.csv"}
    found = summary_of(site(keys))
    given = summary_of(site(keys | {"run.start_time": "2026-07-31T03:00:00"}))
    assert found["grid_mean_mw"] == given["grid_mean_mw"]
    assert found["energy_cost"] == approx(10 * found["grid_mean_mw"] * 20 / 3600)


@pytest.mark.parametrize(
    ("first", "price", "warned"), [("2026-07-31 00:00", 3, False), ("2026-01-01 00:00", 0, True)]
)
def test_dated_prices_meet_the_weather_if_they_cover_it(site, file, first, price, warned):
    keys = SHORT | {"weather.file": file("air.csv", "2026-07-31 03:00", "dry_bulb_c", [20] * 30)}
    keys["prices.energy_file"] = file("prices.csv", first, "price_per_mwh", range(100, 130))
    found = summary_of(site(keys))
    assert found["energy_cost"] == approx((100 + price) * found["grid_mean_mw"] * 20 / 3600)
    assert ("to line them up" in str(found["warnings"])) == warned


@pytest.mark.parametrize(("job", "warned"), [(SERVING, True), ({}, False)])
def test_weather_with_no_dates_is_warned_of_beside_a_daily_demand(site, file, job, warned):
    keys = SHORT | {"weather.file": file("air.csv", None, "dry_bulb_c", [20] * 30)}
    warnings = summary_of(site(keys | {"jobs.pretrain": job}))["warnings"]
    assert ("taken to be at noon" in str(warnings)) == warned


@pytest.mark.parametrize(("kind", "warned"), [("design-day", True), ("constant", False)])
def test_a_request_log_is_warned_of_beside_a_generated_day(site, file, kind, warned):
    job = SERVING | {"requests": file("log.csv", "2026-07-31 03:00", "requests", [900, 800] * 9)}
    del job["burst_share"]
    warnings = summary_of(site(SHORT | {"jobs.pretrain": job, "weather.kind": kind}))["warnings"]
    assert ("to line them up" in str(warnings)) == warned


@pytest.mark.slow
def test_a_comparison_takes_generated_weather_in_the_middle_of_each_hour(site):
    """From 06:00 to 12:00 the mean of the day's cosine is 0, so the air is half its range down."""
    keys = {"weather": {"kind": "design-day", "dry_bulb_c": 38, "daily_range_k": 10}}
    keys |= {"run": {"start_time": "2026-07-31T06:00:00", "duration_s": 6 * 3600, "step_s": 1}}
    (figures, *_) = compare(site(keys), ["aalc"]).figures.values()
    assert figures["dry_bulb_mean_c"] == approx(33, abs=0.01)


@pytest.mark.slow
def test_a_comparison_caps_for_a_users_controller_and_says_so(site, tmp_path):
    (tmp_path / "own.py").write_text("import powerctl\nclass Own(powerctl.Dimmer): ...\n")
    keys = {"site.ceiling_mw": 1.9, "controller.kind": f"{tmp_path / 'own.py'}:Own"}
    study = compare(site(keys), ["aalc"])
    assert study.figures["aalc"]["grid_mean_mw"] == approx(0.99 * 1.9, rel=0.001)
    assert "own.py:Own cannot be solved at rest" in str(study.warnings)


@pytest.mark.slow
def test_a_comparison_has_the_mean_load_of_requests_that_stop_within_each_hour(site, tmp_path):
    rows = "".join(f"{60 * each},{900 * (each % 30 < 10)}\n" for each in range(60))
    (tmp_path / "log.csv").write_text("time_s,requests\n" + rows)
    job = {"preset": "inference", "utilisation": 0.3, "requests": tmp_path / "log.csv"}
    scenario = site({"jobs.pretrain": job, "run.duration_s": 3600, "run.step_s": 1})
    compared_mw = compare(scenario, ["aalc"]).figures["aalc"]["it_mean_mw"]
    assert compared_mw == approx(summary_of(scenario)["it_mean_mw"], rel=0.02)
