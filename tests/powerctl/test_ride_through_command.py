"""`powerctl ride-through`, against closed forms of the supplies' wait and walk-in."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.ride_through import study
from powerctl.ride_through.bench import Bench, Disturbance
from powerctl.ride_through.clauses import Case, case_of, cases_of, judge, recovered_s
from powerctl.ride_through.code import Band, bundled_codes, read_code
from powerctl.ride_through.fitting import fit_perc1
from powerctl.ride_through.perc1 import Perc1
from tests.validation.record import agrees

ERCOT = read_code("ercot-nogrr-282")
HALL = {
    "site": {"ceiling_mw": 40},
    "buildings": {"a": {"racks": 200, "cooling": "none", "network_share": 0}},
    "jobs": {"j": {"synchronised": False}},
    "controller": {"kind": "none"},
    "rack_battery": {"charge_kw": 0.01, "power_kw": 200},
    "ride_through": {},
}


def verdicts(keys, code=ERCOT):
    bench = Bench(powerctl.load(HALL, keys))
    cases = [each for each in cases_of(code) if not each.disturbance.frequency_hz]
    return {
        each.name: judge(each, bench.trial(each.disturbance, 8), code, bench.most_current_mw)
        for each in cases
    }


def test_a_long_restart_wait_fails_the_recovery_clause():
    """Waits are even from 0 to 5.5 s, so nine racks in ten are back after 4.95 s."""
    keys = {"ride_through.restart_delay_s": 5.5, "ride_through.walk_in_s": 0}
    case = verdicts(keys)["0.35 pu for 0.25 s"]
    agrees("Recovery from a restart wait of up to 5.5 s", case["recovered_s"], 4.95, "s", rel=0.05)
    assert (case["verdict"], case["clause"]) == ("fail", "2.15(3)(b) and (c)")
    assert "dropout_pu" in case["gave_way"][0]


def test_a_short_restart_wait_passes():
    found = verdicts({"ride_through.restart_delay_s": 0, "ride_through.walk_in_s": 1})
    assert {each["verdict"] for each in found.values()} == {"pass"}
    assert found["0 pu for 0.15 s"]["recovered_s"] == approx(0.9, abs=0.02)
    assert found["0.8 pu for 2 s"]["recovered_s"] == 0
    assert found["0.8 pu for 2 s"]["current_share"] == approx(1 / 0.8, rel=0.01)


def test_the_later_rule_asks_for_a_quicker_return_from_a_transfer():
    later = read_code("ercot-nogrr-282-2028")
    for walk_in_s, verdict in ((1, "fail"), (0.2, "pass")):
        found = verdicts({"ride_through.walk_in_s": walk_in_s}, later)
        assert found["0.5 pu for 0.5 s"]["verdict"] == verdict


@pytest.mark.parametrize(("dips", "verdict"), [(6, "fail"), (7, "pass")])
def test_a_counter_must_survive_six_dips(dips, verdict):
    case = verdicts({"ride_through.dips_to_transfer": dips})["6 dips to 0.35 pu, 10 s apart"]
    assert (case["verdict"], case["clause"]) == (verdict, "2.15(7)")


@pytest.mark.parametrize(
    ("keys", "name", "words"),
    [
        ({"ride_through.dropout_pu": 0.85}, "0.8 pu for 2 s", "where 80% is asked for"),
        ({"ride_through.overvoltage_pu": 1.15}, "1.2 pu for 1 s", "where 100% is asked for"),
    ],
)
def test_supplies_with_a_narrow_window_fail_the_clause_on_power(keys, name, words):
    assert words in verdicts(keys)[name]["reasons"][0]


def test_the_jobs_own_swing_is_no_drop():
    found = verdicts({"jobs.j.synchronised": True, "jobs.j.swing": 0.4})["0.9 pu for 10 s"]
    assert (found["verdict"], found["dropped_mw"]) == ("pass", approx(0, abs=1e-6))


def test_perc1_follows_the_published_example():
    times = {"Tcease": 0.1, "Tdelay": 0.2, "Trecon": 0.3, "Tramp": 1}
    model = Perc1(Ipmax=2, Fcease=0.6, Frecon=0.5, **times)
    assert model.share(np.array([0.2, 0.45, 0.75, 5]), 0.4, 0.5) == approx([1, 0.4, 0.4, 0.7])


def test_the_fit_finds_the_supplies_own_settings():
    keys = {"dropout_pu": 0.7, "restart_delay_s": 0, "walk_in_s": 1.5}
    bench = Bench(powerctl.load(HALL | {"ride_through": keys}))
    unseen = [bench.trial(each.disturbance, 4) for each in cases_of(ERCOT)[:5]]
    fit = fit_perc1(bench, unseen)
    found = fit.model
    assert (found.Vcease, found.Fcease, found.Frecon) == approx((0.7, 1, 1), abs=0.02)
    assert (found.Trecon, found.Tramp) == approx((0, 1.5), abs=0.05)
    assert fit.figures()["unseen"]["rms_share"] < 0.05


@pytest.mark.parametrize("name", bundled_codes())
def test_a_bundled_code_has_its_source_and_cases_of_distinct_names(name):
    code = read_code(name)
    names = [each.name for each in cases_of(code)]
    assert code.source and code.status and len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"utility.frequency_hz": 50}, "60 Hz grid"),
        ({"buildings.a.row_rating_kw": 100}, "loses load even with no dip"),
    ],
)
def test_a_site_that_the_code_cannot_judge_is_refused(keys, words):
    from powerctl.ride_through.study import ride_through

    with pytest.raises(powerctl.InputError, match=words):
        ride_through(powerctl.load(HALL, keys))


@pytest.mark.slow
def test_the_command_takes_an_edited_copy_of_a_code(cli, page):
    text = bundled_codes()["miso-2026"].read_text().replace("within_s = 1.0", "within_s = 0.1")
    Path("mine.toml").write_text(text.replace('"MISO"', '"<b>Ours</b>"'))
    Path("site.toml").write_text(
        "[site]\nceiling_mw = 3\n[buildings.a]\nracks = 16\n[jobs.j]\n[rack_battery]\n"
    )
    done = cli("ride-through", "site.toml", "--code", "mine.toml", "--out", "a", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["passes"]) == (1, False)
    assert [each["verdict"] for each in found["cases"]] == ["fail", "fail", "pass", "pass"]
    assert tomllib.loads(Path("a/perc1.toml").read_text()) == found["perc1"]["parameters"]
    page.goto(Path("a/report.html").absolute().as_uri())
    page.locator(".scatterlayer .trace").first.wait_for(state="attached")
    assert "<b>Ours</b>" in page.inner_text("main")

    Path("mine.toml").write_text(text.replace("duration_s = 0.15", "seconds = 0.15"))
    refused = cli("ride-through", "site.toml", "--code", "mine.toml")
    assert refused.returncode == 2 and "mine.toml" in refused.stderr


def test_a_draw_that_is_back_only_until_the_floor_runs_out_has_not_recovered():
    """One small hall's racks go down and stall the job. The floor holds the rest up for 5 s."""
    small = {"racks": 4, "cooling": "none", "rack_battery": {"enabled": False}}
    keys = {"buildings.b": small, "jobs.j.synchronised": True, "gpu_floor.hold_s": 5}
    bench = Bench(powerctl.load(HALL, keys))
    case = cases_of(ERCOT)[0]
    response = bench.trial(case.disturbance, bench.watch_s)
    assert response.share[response.row(1) : response.row(3)].max() > 0.9
    assert judge(case, response, ERCOT, bench.most_current_mw)["recovered_s"] is None


def test_batteries_go_on_shaving_in_a_dip_that_the_supplies_work_through():
    """The load is then of constant power, and its current at most 1 ÷ 0.67 of its highest."""
    hall = {"site": {"ceiling_mw": 9}, "buildings": {"a": {"racks": 16}}, "jobs": {"j": {}}}
    bench = Bench(powerctl.load(hall, {"rack_battery.power_kw": 200}))
    case = cases_of(ERCOT)[3]
    found = judge(case, bench.trial(case.disturbance, 3), ERCOT, bench.most_current_mw)
    assert found["current_share"] <= 1 / 0.67 + 1e-6


@pytest.mark.parametrize("frequency_hz", [57.5, 63])
def test_generators_that_answer_the_frequency_are_no_lost_load(frequency_hz):
    gas = {"count": 4, "power_mw": 10, "dispatch_mw": 15}
    bench = Bench(powerctl.load(HALL, {"generators.gas": gas}))
    case = Case("", Disturbance(20, frequency_hz=frequency_hz), "")
    found = judge(case, bench.trial(case.disturbance, 5), ERCOT, bench.most_current_mw)
    assert (found["verdict"], found["dropped_mw"]) == ("pass", approx(0, abs=1e-6))


@pytest.mark.parametrize("hertz", [57.5, 63])
def test_storage_that_answers_the_generators_droop_is_no_change_of_load(site, hertz):
    keys = {"generators.gas": {"count": 3, "power_mw": 0.6, "dispatch_mw": 0.8}}
    bench = Bench(site(keys | {"site_storage": {"power_mw": 0.8, "energy_mwh": 0.2}}))
    response = bench.trial(Disturbance(10, frequency_hz=hertz), 5)
    assert response.mw == pytest.approx(response.usual_mw, abs=0.01)


def test_a_trial_may_outlast_the_scenario_and_its_weather(site, tmp_path):
    (tmp_path / "air.csv").write_text("time_s,dry_bulb_c,wet_bulb_c\n0,30,22\n5,30,22\n10,30,22\n")
    keys = {"run.duration_s": 5, "run.step_s": 0.001, "weather.file": str(tmp_path / "air.csv")}
    response = Bench(site(keys)).trial(Disturbance(0.1, 0.95), 12)
    assert len(response.mw) == 12_100 and response.share[-1] == approx(1, rel=1e-3)


@pytest.mark.parametrize("energy_mwh", [0.002, 0.0025])
def test_a_store_that_hides_a_missing_load_for_a_while_is_no_recovery(site, energy_mwh):
    """The UPS waits 3 s and walks in over 1 s. The store charges in its place until it is full."""
    keys = {"buildings.hall.ups": {"power_mw": 3, "restart_delay_s": 3, "walk_in_s": 1}}
    keys |= {"site_storage": {"power_mw": 4, "energy_mwh": energy_mwh, "smoothing_s": 120}}
    response = Bench(site(keys)).trial(Disturbance(0.15, 0.0), after_s=20)
    assert response.share[response.row(0.4) : response.row(0.9)].min() > 0.9
    assert recovered_s(response, 0.9) == pytest.approx(3.9, abs=0.15)


def test_an_export_in_a_dip_counts_as_current():
    """The racks drop out at 0.5 pu, and the generators go on giving what the grid can take."""
    keys = {"generators.gas": {"count": 2, "power_mw": 12, "dispatch_mw": 20}}
    bench = Bench(powerctl.load(HALL, keys))
    response = bench.trial(dip := Disturbance(0.5, 0.5), 8)
    case = judge(Case("dip", dip, ""), response, ERCOT, bench.most_current_mw)
    assert case["current_share"] == approx(20 / 0.5 / bench.load_mw, rel=0.02)
    assert case["verdict"] == "fail" and "as an export" in str(case["reasons"])


@pytest.mark.parametrize(("dropout_pu", "passes"), [(0.6, False), (0.65, True)])
def test_the_current_is_tried_just_above_the_dropout(monkeypatch, dropout_pu, passes):
    monkeypatch.setattr(study, "site_envelope", lambda *_: [])
    keys = {"ride_through.dropout_pu": dropout_pu, "ride_through.current_limit_share": 2}
    code = ERCOT.model_copy(update={"frequency": [], "repeats": None})
    figures = study.ride_through(powerctl.load(HALL, keys | {"buildings.a.racks": 8}), code).figures
    assert figures["passes"] == passes
    if passes:
        assert "the current reaches 153" in str(figures["warnings"])  # 1 ÷ 0.652
    else:
        assert figures["cases"][-1]["current_share"] == approx(1 / 0.602, rel=0.01)


def test_perc1_keeps_a_constant_power_site_at_full_power_in_a_shallow_dip():
    keys = {"rack_battery": None, "buildings.a": {"racks": 8, "cooling": "aalc"}}
    bench = Bench(powerctl.load(HALL, keys))
    model = fit_perc1(bench, []).model
    for voltage_pu in (0.7, 0.8):
        assert bench.trial(Disturbance(0.5, voltage_pu), 0).share[-1] == approx(1, abs=0.01)
        assert model.share(np.array([0.4]), voltage_pu, 0.5) == approx(1, abs=0.02)


def test_a_dip_is_also_tried_when_the_trays_are_emptiest(site):
    keys = {"capacitor": {"energy_kj": 300, "power_kw": 200}, "jobs.pretrain.period_s": 20}
    keys["run.duration_s"] = 42
    dip = {"kind": "voltage_dip", "duration_s": 0.5, "voltage_pu": 0.5}
    runs = [
        powerctl.run(site(keys, dip | {"at_s": at_s}, exact=False)) for at_s in range(20, 40, 3)
    ]
    assert {each.summary["holds"] for each in runs} == {False, True}
    bench, case = Bench(site(keys, exact=False)), case_of(Band(voltage_pu=0.5, duration_s=0.5))
    verdict, _ = study._at_its_worst(bench, case, ERCOT, 20)
    assert verdict["verdict"] == "fail" and verdict["racks_dropped"]


@pytest.mark.slow
@pytest.mark.parametrize("most_share", [ERCOT.current.most_share, 0.5])
def test_a_store_with_a_slow_ramp_cannot_hide_a_lost_job(most_share):
    """The meter falls at 0.005 MW/s, so a tenth of 2.2 MW takes 44 s, which outlasts the watch."""
    tables = {name: keys for name, keys in HALL.items() if name != "rack_battery"}
    store = {"power_mw": 3, "energy_mwh": 2, "ramp_mw_per_s": 0.005}
    job = {"synchronised": True, "swing": 0, "restart_s": 300}
    keys = {"buildings.a.racks": 16, "jobs.j": job, "site_storage": store}
    keys |= {"ride_through": {"restart_delay_s": 0, "walk_in_s": 0.1}}
    bench, case = Bench(powerctl.load(tables, keys)), cases_of(ERCOT)[0]
    brief = judge(case, bench.trial(case.disturbance, 20), ERCOT, bench.most_current_mw)
    assert brief["verdict"] == "pass"
    assert brief["racks_dropped"]
    # At half of the normal current, the case has failed before the loss shows.
    current = ERCOT.current.model_copy(update={"most_share": most_share})
    code = ERCOT.model_copy(update={"current": current})
    verdict, response = study._at_its_worst(bench, case, code, 20)
    assert verdict["verdict"] == "fail"
    assert verdict["recovered_s"] is None
    assert response.watched_s == approx(80)


@pytest.mark.slow
def test_generators_that_trip_are_no_loss_of_load_even_if_the_gpus_are_then_capped():
    """The meter's draw rises by their output, up to the ceiling."""
    gas = {"power_mw": 3, "dispatch_mw": 2.5, "under_frequency_hz": 58.5}
    keys = {"buildings.a.racks": 32, "generators.gas": gas, "controller.kind": "dimmer"}
    bench = Bench(powerctl.load(HALL, keys | {"site.ceiling_mw": 3}))
    case = min(cases_of(ERCOT), key=lambda each: each.disturbance.frequency_hz or 60)
    found, _ = study._at_its_worst(bench, case, ERCOT, 20)
    assert "frequency trip" in found["gave_way"][0]
    assert found["verdict"] == "pass"
