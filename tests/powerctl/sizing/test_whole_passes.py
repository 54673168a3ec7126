"""The pace of a capped log does not depend on which part of it comes first."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.scenario.inputs import InputFiles
from powerctl.sizing.whole_passes import LOGS_DRIFT, pace_caveats

# The job runs at full speed for 210 s of its log, and at half speed for the other 90 s.
PACE = 300 / (210 + 90 / 0.5)


@pytest.fixture
def capped(site, tmp_path):
    def make(heavy_from_s, keys=None, *events):
        time_s = np.arange(0, 300.1, 0.5)
        power_w = np.where((time_s - heavy_from_s) % 300 < 90, 1000, 450)
        pd.DataFrame({"time_s": time_s, "power_w": power_w}).to_csv(tmp_path / "l.csv", index=False)
        job = {"trace": str(tmp_path / "l.csv"), "trace_scope": "gpu", "trace_limit_w": 1000}
        job["speed_by_cap"] = [[0.5, 0.5], [1, 1]]
        tables = {"run.step_s": 0.5, "controller": {"kind": "static", "gpu_cap_w": 700}}
        return site(tables | {"jobs.pretrain": job} | (keys or {}), *events)

    return make


@pytest.mark.parametrize("heavy_from_s", [0, 100, 210])
def test_the_answers_pace_is_that_of_a_whole_pass(capped, heavy_from_s):
    answer = powerctl.size_key(capped(heavy_from_s), "site.ceiling_mw", 5, 6)
    assert answer["throughput"] == approx(PACE, rel=0.005)
    assert answer["work_gpus"] == approx(PACE * 16 * 64, rel=0.005)
    assert not any("part of the way" in each for each in answer["warnings"])


@pytest.mark.slow
def test_most_work_weighs_each_value_over_whole_passes(capped):
    answer = powerctl.size_key(capped(210), "buildings.hall.racks", 4, 6, most_work=True)
    for each in answer["tried"]:
        assert each["work_gpus"] == approx(PACE * each["value"] * 64, rel=0.005)


@pytest.mark.slow
def test_a_long_log_that_is_never_capped_still_sets_the_span(site, tmp_path):
    jobs, time_s = {}, np.arange(1801)
    logs = {"pretrain": np.where(time_s > 900, 950, 300), "short": np.full(201, 950)}
    for name, power_w in logs.items():
        file = tmp_path / f"{name}.csv"
        pd.DataFrame({"time_s": time_s[: len(power_w)], "power_w": power_w}).to_csv(
            file, index=False
        )
        job = {"trace": str(file), "trace_scope": "gpu", "trace_limit_w": 1000, "racks": 8}
        jobs[f"jobs.{name}"] = job | {"floor_share": 1} if name == "pretrain" else job
    keys = {"run.step_s": 0.5, "site": {"ceiling_mw": 2, "ceiling_window_s": 900}}
    scenario = site(jobs | keys | {"controller.kind": "dimmer"})
    longer = powerctl.run(powerctl.load(scenario, {"run.duration_s": 18_000})).summary
    answer = powerctl.size_key(scenario, "site.ceiling_mw", 2, 2.001)
    assert answer["throughput"] == approx(longer["throughput"], rel=0.005)
    assert longer["throughput"] < 0.95


def test_a_job_that_starts_as_the_run_ends_is_left_out_of_the_pace(capped):
    keys = {"jobs.pretrain.racks": 12, "jobs.late": {"racks": 4, "start_s": 300}}
    answer = powerctl.size_key(capped(210, keys), "site.ceiling_mw", 5, 6)
    assert answer["throughput"] == approx(PACE, rel=0.005)


@pytest.mark.parametrize(("log_s", "warned"), [(290, True), (300, False), (200, False)])
def test_logs_that_drift_slowly_are_warned_of(capped, tmp_path, log_s, warned):
    job = {"trace": str(tmp_path / "l.csv"), "trace_scope": "gpu", "trace_to_s": log_s, "racks": 8}
    scenario = capped(0, {"jobs.pretrain.racks": 8, "jobs.b": job, "controller.kind": "dimmer"})
    inputs, summary = InputFiles.read(scenario), {"whole_passes": True}
    assert (LOGS_DRIFT in pace_caveats(scenario, inputs, summary)) == warned


@pytest.mark.slow
def test_a_part_of_a_pass_is_warned_of_where_an_event_keeps_it(capped):
    event = {"kind": "set", "key": "weather.dry_bulb_c", "value": 30, "at_s": 5}
    answer = powerctl.size_key(capped(210, {}, event), "site.ceiling_mw", 5, 6)
    assert any("part of the way through a pass" in each for each in answer["warnings"])


@pytest.mark.parametrize(("daily_swing_share", "warned"), [(0.3, True), (0, False)])
def test_a_pace_beside_inference_is_said_to_be_at_the_runs_demand(site, daily_swing_share, warned):
    serve = {"preset": "inference", "daily_swing_share": daily_swing_share, "racks": 8}
    keys = {"run.step_s": 0.5, "controller.kind": "dimmer", "jobs.pretrain.racks": 8}
    answer = powerctl.size_key(site(keys | {"jobs.serve": serve}), "site.ceiling_mw", 5, 6)
    assert any("at the demand that job serve has" in each for each in answer["warnings"]) == warned
