from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import powerctl
from powerctl.batch.summaries import Summaries
from powerctl.batch.workers import InProcess
from powerctl.engine.prices import bill
from powerctl.scenario.inputs import InputFiles
from powerctl.sizing.trials import Trials
from powerctl.sizing.wording import key_lines
from powerctl.sizing.worth import store_worth
from powerctl.traces import TraceError
from powerctl.traces.tariffs import read_tariff

QUICK = {"run.step_s": 0.1}
JULY_S = (datetime(2026, 7, 1) - datetime(1970, 1, 1)).total_seconds()


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "rates.csv").write_text(text, encoding="utf-8")
        return str(tmp_path / "rates.csv")

    return save


def test_a_run_has_no_cost_without_prices(site):
    summary = powerctl.run(site(QUICK | {"prices.water_per_m3": 2})).summary
    assert summary["energy_cost"] is summary["carbon_kg"] is None


@pytest.mark.parametrize("history_s", [None, 1])
def test_constant_rates_apply_to_the_metered_energy(site, history_s):
    keys = {"prices.energy_per_mwh": 60, "prices.carbon_kg_per_mwh": 0, "run.duration_s": 360}
    emulator = powerctl.Emulator(site(QUICK | keys), history_s=history_s)
    emulator.advance(360)
    summary = emulator.result(look_ahead=False).summary
    assert summary["energy_cost"] == pytest.approx(6 * summary["grid_mean_mw"])
    assert summary["carbon_kg"] == 0


def test_a_file_prices_each_step_and_is_saved_with_the_run(site, saved, tmp_path):
    file = saved("time,price_per_mwh,carbon_g_per_kwh\n07:00,95,300\n22:00,-40,500\n")
    keys = {"prices.energy_file": file, "prices.carbon_file": file}
    keys["run.start_time"] = "2026-07-01T21:59:50"
    result = powerctl.run(site(QUICK | keys), out=tmp_path / "run")
    day_mwh, night_mwh = (
        each.sum() / 36000 for each in np.split(result.series.column("grid_mw"), [100])
    )
    assert result.summary["energy_cost"] == pytest.approx(95 * day_mwh - 40 * night_mwh)
    assert result.summary["carbon_kg"] == pytest.approx(300 * day_mwh + 500 * night_mwh)
    assert "Cost of the metered energy" in (tmp_path / "run/report.html").read_text()
    (tmp_path / "rates.csv").unlink()
    again = powerctl.run(powerctl.load(tmp_path / "run"))
    assert again.summary["energy_cost"] == pytest.approx(result.summary["energy_cost"])


def rows(header, row, hours=range(24)):
    return "\n".join([header, *(row.format(h=h, end=h + 1, v=10 + h) for h in hours)]) + "\n"


@pytest.mark.parametrize(
    ("text", "quantity", "scale"),
    [
        (rows("time,price_per_mwh", "2026-07-01 {h:02}:00,{v}"), "energy", 1),
        (rows("time,price_per_mwh", "2026-07-01 {h:02}:00,{v}", range(23, -1, -1)), "energy", 1),
        (rows("time,Price ($/MWh)", "2026-07-01T{h:02}:00:00-05:00,${v}.00"), "energy", 1),
        (rows("Zeit;Preis (ct/kWh)", "01.07.2026 {h:02}:00;{v},0"), "energy", 10),
        (rows("timestamp,EUR/kWh,load_mw", "2026-07-01 {h:02}:00,0.0{v},5"), "energy", 1),
        (rows("Date,Hour Ending,Point,LMP $/MWh", "2026-07-01,{end:02}:00,HB,{v}"), "energy", 1),
        (rows("Date,HE,LMP $/MWh", "2026-07-01,{end},{v}"), "energy", 1),
        (rows("date,hour,price_per_mwh", "2026-07-01,{h},{v}"), "energy", 1),
        (rows("time,Carbon Intensity gCO₂eq/kWh", "2026-07-01 {h:02}:00,{v}"), "carbon", 1),
        (rows("time,price,co2_lb_per_mwh", "2026-07-01 {h:02}:00,3,{v}"), "carbon", 0.45359237),
        (rows("time,carbon_kg_per_kwh", "2026-07-01 {h:02}:00,0.0{v}"), "carbon", 1),
    ],
)
def test_layouts_give_the_same_day(saved, text, quantity, scale):
    tariff = read_tariff(saved(text), quantity)
    assert tariff.edges_s - JULY_S == pytest.approx(3600 * np.arange(25))
    assert tariff.per_mwh == pytest.approx(scale * np.arange(10, 34))
    assert (tariff.clock, tariff.warnings) == ("local", ())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (rows("time,day_price,spot_price", "2026-07-01 {h:02}:00,{v},3"), "energy_column"),
        (rows("time,carbon_g_per_kwh", "2026-07-01 {h:02}:00,{v}"), "no column"),
        (rows("time,price", "2026-07-01 {h:02}:00,{v}\n2026-07-01 {h:02}:00,1"), "several zones"),
        (rows("zone,price", "a,{v}"), "no time column"),
    ],
)
def test_a_doubtful_file_is_refused(saved, text, words):
    with pytest.raises(TraceError, match=words):
        read_tariff(saved(text), "energy")


def test_a_file_must_cover_the_run(site, saved):
    scenario = site({"prices.energy_file": saved("time_s,price\n0,50\n10,60\n")})
    with pytest.raises(powerctl.InputError, match=r"prices\.energy_file: it ends 20 s into"):
        powerctl.Emulator(scenario)


def test_a_start_with_an_offset_finds_its_hour_in_utc(site, saved):
    file = saved(rows("time,price_per_mwh", "2026-07-01T{h:02}:00:00Z,{v}"))
    start = datetime(2026, 7, 1, 9, tzinfo=timezone(timedelta(hours=-5)))
    found = bill(site({"prices.energy_file": file}), np.ones(1), start=start)
    assert (found["cost"], found["warnings"]) == (pytest.approx(24), [])


def test_a_year_adds_demand_charges_and_water(site):
    prices = {"energy_per_mwh": 60, "demand_per_mw_month": 1000, "water_per_m3": 2}
    grid_mw = np.full(8760, 10.0)
    grid_mw[[0, 1, 31 * 24]] = 15, 14, 12  # two peaks in January, and one in February
    found = bill(site({"prices": prices}), grid_mw, water_m3=500)
    assert found["demand_cost"] == pytest.approx(1000 * (15 + 12 + 10 * 10))
    assert found["cost"] == pytest.approx(60 * 87611 + 127_000 + 1000)
    assert bill(site(), grid_mw)["cost"] is None


def test_a_year_of_prices_meets_another_year_by_the_date(site, saved):
    times = pd.date_range("2025-07-01", periods=8760, freq="h")
    file = saved(pd.DataFrame({"time": times, "price_per_mwh": times.month}).to_csv(index=False))
    grid_mw = np.zeros(8760)
    grid_mw[[0, -1]] = 1, 100
    found = bill(site({"prices.energy_file": file}), grid_mw, water_m3=1)
    assert found["cost"] == pytest.approx(1 + 1200)
    assert "water has no price" in found["warnings"][-1]


@pytest.mark.slow
def test_a_store_is_set_against_the_best_cap(site):
    """A cap of 1,120 W meets this ceiling, and by the table costs a fifth of the training."""
    keys = QUICK | {"run.duration_s": 12, "jobs.pretrain.speed_by_cap": [[0.5, 0.5], [1, 1]]}
    keys |= {"jobs.pretrain.compute_share": 0.3, "buildings.hall.cooling": "none"}
    capped = site(keys | {"controller.kind": "static", "controller.gpu_cap_w": 1120})
    keys["site.ceiling_mw"] = powerctl.run(capped).summary["grid_peak_mw"]
    keys["site_storage"] = {"power_mw": 1, "energy_mwh": 0.1}
    keys["prices"] = {"site_storage_per_mw": 1e5, "site_storage_per_mwh": 2e5, "gpu_per_hour": 2}
    answer = powerctl.size_key(site(keys), "site_storage.power_mw", 1, 1.001)
    cost = answer["cost"]
    assert cost["storage"] == pytest.approx(1.2e5)
    assert cost["saved_gpu_hours_a_year"] == pytest.approx(0.2 * 1024 * 8760, rel=0.03)
    assert cost["payback_years"] == pytest.approx(1.2e5 / (2 * cost["saved_gpu_hours_a_year"]))
    assert "It pays for itself in" in dict(key_lines(answer, False)[1])
    assert not any("yearly saving" in each for each in answer["warnings"])


@pytest.mark.slow
def test_a_store_is_not_set_against_dropping_requests():
    """Inference has the lower priority, so a Dimmer that caps for the peaks would shed it."""
    serving = {"preset": "inference", "utilisation": 0.95, "priority": 0, "floor_share": 0.3}
    tables = {
        "run": {"duration_s": 60, "step_s": 0.25},
        "site": {"ceiling_mw": 0.47},
        "buildings": {"a": {"racks": 16, "platform": "hgx-h100", "cooling": "none"}},
        "jobs": {"t": {"racks": 8}, "s": serving | {"daily_swing_share": 0, "burst_share": 0}},
        "site_storage": {"energy_mwh": 0.01},
        "prices": {"site_storage_per_mw": 2e5, "gpu_per_hour": 3},
    }
    answer = powerctl.size_key(powerctl.load(tables), "site_storage.power_mw", 0.05, 0.06)
    assert "peaks" not in (answer["cost"]["without_storage"] or "")


@pytest.mark.parametrize("when", [{"at_s": 5}, {}])
def test_a_pause_of_inference_hides_no_way_to_do_without_a_store_and_is_warned_of(site, when):
    keys = {"run.step_s": 0.25, "jobs.pretrain.preset": "inference", "site_storage": {}}
    pause = {"kind": "pause_job", "duration_s": 5} | when
    scenario = site(keys | {"prices.gpu_per_hour": 2}, pause)
    with Summaries(InputFiles(), InProcess) as summaries:
        trials, warnings = Trials({"scenario": scenario}, summaries), []
        assert store_worth(trials, {}, warnings.append)["without_storage"]
    assert "takes the scenario's events to come again every" in warnings[0]


def test_a_price_names_the_part_that_it_leaves_out_and_the_part_that_was_not_sized(site):
    keys = {"run.step_s": 0.25, "site_storage": {"energy_mwh": 7}}
    scenario = site(keys | {"prices.site_storage_per_mwh": 100})
    with Summaries(InputFiles(), InProcess) as summaries:
        trials, warnings = Trials({"scenario": scenario}, summaries), []
        cost = store_worth(trials, {"site_storage.power_mw": 2}, warnings.append)
    assert cost["storage"] == 700
    assert "leaves out its 2 MW" in warnings[0]
    assert "counts 7 MWh" in warnings[1]


def test_a_cap_that_only_a_later_case_needs_is_said_to_stay_on_all_year(site):
    keys = {"run.step_s": 0.25, "site_storage": {}, "prices.gpu_per_hour": 2}
    peak_mw = powerctl.run(site({"run.step_s": 0.25})).summary["grid_peak_mw"]
    cut = {"kind": "ceiling", "at_s": 10, "duration_s": 20, "ceiling_mw": 0.9 * peak_mw}
    with Summaries(InputFiles(), InProcess) as summaries:
        trials, warnings = (
            Trials({"steady": site(keys), "scenario": site(keys, cut)}, summaries),
            [],
        )
        best = store_worth(trials, {}, warnings.append)["without_storage"]
    assert any(best in each and "stay on all year" in each for each in warnings)


@pytest.mark.parametrize(("key", "warned"), [("carbon_kg_per_mwh", True), ("gpu_per_hour", False)])
def test_fuel_is_said_to_be_left_out_only_where_energy_is_counted(site, key, warned):
    keys = {"generators.gas": {"power_mw": 1, "dispatch_mw": 0.5}, f"prices.{key}": 2}
    assert any("fuel" in each for each in powerctl.run(site(keys)).summary["warnings"]) == warned


def test_exports_earn_nothing_when_only_the_latest_rows_are_kept(site):
    keys = {"prices.energy_per_mwh": 60, "generators.gas": {"power_mw": 2.1}}
    series = powerctl.run(scenario := site(QUICK | keys)).timeseries
    assert series.grid_mw.min() < -0.1 and series.grid_mw.max() > 0.1
    emulator = powerctl.Emulator(scenario, history_s=1)
    emulator.advance(scenario.run.duration_s)
    bought_mwh = series.grid_mw.clip(lower=0).mean() * scenario.run.duration_s / 3600
    assert emulator.result(look_ahead=False).summary["energy_cost"] == pytest.approx(
        60 * bought_mwh
    )


@pytest.mark.slow
def test_an_islands_store_has_a_price_too(site):
    keys = {"run": {"duration_s": 12, "step_s": 0.05}, "utility.connected": False}
    keys |= {"generators.gas": {"count": 2, "power_mw": 1.2, "restore_s": 30}}
    keys["site_storage"] = {"power_mw": 1, "energy_mwh": 0.1}
    keys["prices"] = {"site_storage_per_mw": 1e5, "site_storage_per_mwh": 2e5, "gpu_per_hour": 2}
    answer = powerctl.size_key(site(keys), "site_storage.power_mw", 1, 1.001)
    assert answer["bound"] is None
    assert answer["cost"]["storage"] == pytest.approx(1.2e5)
