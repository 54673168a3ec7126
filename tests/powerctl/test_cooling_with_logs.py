"""`powerctl cooling` against a run, where the load moves so slowly that the cooling follows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.comparison import study

AIR = {"buildings.hall": {"platform": "hgx-h100", "cooling": "air"}}
RUN = {"run": {"duration_s": 7200, "step_s": 0.5}, "weather.dry_bulb_c": 15}


@pytest.fixture(autouse=True)
def _no_faults(monkeypatch):
    monkeypatch.setattr(study, "seconds_to_throttle", lambda *_: {})  # slow, and tested elsewhere


@pytest.fixture
def log(tmp_path):
    """Makes a job whose log has steps of 4 s, and idles for a share of its time."""

    def make(idle_share, log_s=1800):
        time_s = np.arange(0, log_s + 0.1, 0.5)
        idle = (time_s > 325) & (time_s < 325 + idle_share * log_s)
        power_w = np.where(idle, 90, np.where(time_s % 4 < 3, 685, 400))
        file = tmp_path / f"{idle_share}-{log_s}.csv"
        pd.DataFrame({"time_s": time_s, "power_w": power_w}).to_csv(file, index=False)
        return {"trace": str(file), "trace_scope": "gpu", "trace_limit_w": 700}

    return make


def compared(scenario):
    found = study.compare(scenario, ["as-built"])
    return found.figures["as-built"] | {"warnings": " ".join(found.warnings)}


def agreed(scenario):
    figures, emulator = compared(scenario), powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    summary = emulator.result(look_ahead=False).summary
    assert figures["it_mean_mw"] == approx(summary["it_mean_mw"], rel=0.01)
    assert figures["cooling_mean_mw"] == approx(summary["cooling_mean_mw"], rel=0.02)
    assert figures["pue"] == approx(summary["pue"], abs=0.003)
    assert figures["throttled_h"] == summary["throttled_s"] == 0
    return figures, summary


@pytest.mark.parametrize("idle_share", [0.2, 0.5])
@pytest.mark.parametrize("hall", [AIR, {}, {"buildings.hall.cooling": "facility"}])
def test_a_log_with_an_idle_stretch_needs_the_cooling_of_a_run(site, log, hall, idle_share):
    figures, _ = agreed(site(RUN | hall | {"jobs.pretrain": log(idle_share)}))
    assert ("fans lag" in figures["warnings"]) == (hall == AIR)


def test_two_logs_of_unlike_lengths_meet_as_in_a_run(site, log):
    jobs = {"jobs.pretrain": log(0.5) | {"racks": 8}, "jobs.other": log(0.3, 1200) | {"racks": 8}}
    agreed(site(RUN | AIR | jobs))


def test_two_jobs_that_take_turns_on_one_log_are_not_capped(site, log):
    job = log(0.5, 1200) | {"racks": 8}
    keys = {"jobs.pretrain": job, "jobs.other": job, "controller.kind": "dimmer"}
    keys |= {"site.ceiling_mw": 2.1}
    turns = site(RUN | keys | {"jobs.other.start_s": 600})
    assert compared(turns)["capped_h"] == 0 < compared(site(RUN | keys))["capped_h"]


def test_logs_of_nearly_one_length_drift_into_step(site, log):
    keys = {"jobs.pretrain": log(0.5, 1200) | {"racks": 8}, "controller.kind": "dimmer"}
    keys |= {"jobs.other": log(0.5, 1220) | {"racks": 8, "start_s": 600}, "site.ceiling_mw": 2.1}
    figures = compared(site(RUN | keys))
    assert figures["capped_h"] == 2 and "comes back uncapped" in figures["warnings"]


@pytest.mark.slow
def test_the_busy_part_of_a_log_is_capped_and_so_lasts_longer(site, log):
    keys = {"jobs.pretrain": log(0.5), "controller.kind": "dimmer", "site.ceiling_mw": 1.9}
    keys |= {"run.duration_s": 36_000}  # so that the last pass, which is cut short, weighs little
    figures, summary = agreed(site(RUN | keys))
    assert figures["capped_h"] == 10 and summary["throughput"] < 0.98


@pytest.mark.slow
@pytest.mark.parametrize("lengths_s", [(1200, 1200), (1200, 1560), (1200, 1560, 1920, 2280)])
def test_each_capped_log_is_slowed_by_its_own_cap(site, log, lengths_s):
    """Under a static cap the jobs do not affect each other, so the split cannot matter."""
    keys = RUN | {"controller": {"kind": "static", "gpu_cap_w": 650}}
    names, racks = ("pretrain", "b", "c", "d"), 16 // len(lengths_s)
    jobs = {
        f"jobs.{name}": log(0.5, log_s) | {"racks": racks}
        for name, log_s in zip(names, lengths_s, strict=False)
    }
    one, several = (compared(site(keys | each)) for each in ({"jobs.pretrain": log(0.5)}, jobs))
    for name in ("it_mean_mw", "cooling_mean_mw"):
        assert several[name] == approx(one[name], rel=0.01)


@pytest.mark.parametrize(("start_s", "warned"), [(None, False), (600, True)])
def test_capped_logs_that_take_turns_are_said_to_fall_out_of_step(site, log, start_s, warned):
    job = log(0.5, 1200) | {"racks": 8}
    keys = {"jobs.pretrain": job, "jobs.b": job | ({"start_s": start_s} if start_s else {})}
    figures = compared(site(keys | {"controller": {"kind": "static", "gpu_cap_w": 650}}))
    assert ("fall out of step" in figures["warnings"]) == warned


@pytest.mark.parametrize(("dry_bulb_c", "warned"), [(25, False), (44, True)])
def test_coolant_that_goes_over_its_setpoint_is_said_to_lag(site, log, dry_bulb_c, warned):
    weather = {"dry_bulb_c": dry_bulb_c, "wet_bulb_c": dry_bulb_c - 11}
    figures = compared(site({"jobs.pretrain": log(0.5), "weather": weather}))
    assert ("leave out that lag" in figures["warnings"]) == warned


@pytest.mark.parametrize(
    ("period_s", "swing", "warned"), [(8, 0.35, False), (60, 0.35, True), (8, 0.6, True)]
)
def test_steps_that_the_servers_fans_follow_are_warned_of(site, period_s, swing, warned):
    job = {"period_s": period_s, "swing": swing}
    scenario = site(RUN | AIR | {"jobs.pretrain": job, "weather.dry_bulb_c": 5})
    figures = compared(scenario) if warned else agreed(scenario)[0]
    assert ("swings slowly" in figures["warnings"]) == warned


@pytest.mark.parametrize(("log_s", "warned"), [(1800, False), (14_400, True)])
def test_a_log_whose_hours_differ_is_warned_of(site, log, log_s, warned):
    assert (
        "busiest hour" in compared(site({"jobs.pretrain": log(0.4, log_s)}))["warnings"]
    ) == warned


def square(tmp_path, period_s, busy_s):
    time_s = np.arange(6001) / 10
    power_w = np.where(time_s % period_s < busy_s, 690, 320)
    pd.DataFrame({"time_s": time_s, "power_w": power_w}).to_csv(tmp_path / "a.csv", index=False)
    job = {"trace": str(tmp_path / "a.csv"), "trace_scope": "gpu", "trace_limit_w": 700}
    return {"jobs.pretrain": job, "run": {"duration_s": 600, "step_s": 0.05}}


def settled(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.series(scenario.run.duration_s / 2)


@pytest.mark.parametrize("hall", [AIR, {"buildings.hall.cooling": "facility"}])
@pytest.mark.parametrize(("period_s", "busy_s"), [(10, 0.5), (4, 3), (120, 5), (20, 10)])
def test_a_logs_brief_peaks_heat_a_gpu_as_in_a_run(site, tmp_path, hall, period_s, busy_s):
    scenario = site(hall | square(tmp_path, period_s, busy_s))
    assert compared(scenario)["gpu_max_c"] == approx(settled(scenario).gpu_max_c.max(), abs=1.5)


def test_each_job_in_a_hot_hall_throttles_by_its_own_temperature(site):
    serve = {"preset": "inference", "utilisation": 0.9, "daily_swing_share": 0, "burst_share": 0}
    keys = {"jobs.serve": serve | {"racks": 4}, "buildings.hall.sidecars": 2}
    scenario = site(keys | {"weather.dry_bulb_c": 40, "run": {"duration_s": 400, "step_s": 0.05}})
    figures = compared(scenario)
    assert figures["throttled_h"] == 1
    assert figures["it_mean_mw"] == approx(settled(scenario).it_mw.mean(), rel=0.015)


@pytest.mark.parametrize(
    ("kind", "period_s", "ceiling_share", "warned"),
    [
        ("dimmer", 4, 0.95, False),
        ("dimmer", 60, 0.95, True),
        ("dimmer", 60, 1.05, True),
        ("dimmer", 60, 1.5, False),
        ("three-band", 4, 0.9, True),
    ],
)
def test_a_load_that_moving_caps_lower_is_warned_of(
    site, tmp_path, kind, period_s, ceiling_share, warned
):
    keys = square(tmp_path, period_s, period_s / 2) | {"buildings.hall.cooling": "facility"}
    ceiling_mw = ceiling_share * compared(site(keys))["grid_mean_mw"]
    scenario = site(keys | {"controller.kind": kind, "site.ceiling_mw": ceiling_mw})
    figures = compared(scenario)
    too_high = figures["it_mean_mw"] > 1.02 * settled(scenario).it_mw.mean()
    assert ("comes back uncapped" in figures["warnings"]) == too_high == warned


def test_the_predictive_controller_is_said_to_hold_the_peaks_down(site):
    figures = compared(site({"controller.kind": "predictive", "site.ceiling_mw": 2.2}))
    assert "and not its peaks" in figures["warnings"]
