"""Fits to cap sweeps, checked by running the fitted scenario under caps."""

import pandas as pd
import pytest

import powerctl
from powerctl.traces.caps import CapOptions

SPEED, LEVEL = "jobs.pretrain.speed_by_cap", "jobs.pretrain.compute_level"


def under_cap(scenario, cap_w, series):
    keys = {"controller.kind": "static", "controller.gpu_cap_w": cap_w, "run.duration_s": 120}
    frame = series(powerctl.load(scenario, keys | {"run.step_s": 0.05}))
    return frame["throughput"].iloc[-1], frame["gpu"].mean()


def test_four_emerald_caps_predict_the_other_two(hall, series, shared_data, tmp_path):
    table = pd.read_csv(shared_data / "powercap" / "emerald_256gpu_llm.csv")
    unseen = table["GPU power cap"].isin([250, 350])
    table[~unseen].to_csv(tmp_path / "four.csv", index=False)
    for name, rows in table[unseen].groupby("Workload"):
        options = CapOptions(workload=name)
        result = powerctl.calibrate(hall(), caps=tmp_path / "four.csv", cap_options=options)
        for cap_w, speed in rows[["GPU power cap", "normalized throughput"]].to_numpy():
            modelled = under_cap(result.scenario, cap_w / 400 * 700, series)[0]
            assert modelled == pytest.approx(speed, rel=0.04)


def test_an_emulated_sweep_gives_back_its_speeds_and_level(hall, series, tmp_path):
    truth = hall({"compute_level": 0.85})
    rows = [(cap_w, *under_cap(truth, cap_w, series)) for cap_w in (500, 700, 300, 600, 400)]
    lines = [f"{cap_w},{2 / speed},{power_w}" for cap_w, speed, power_w in rows]
    (tmp_path / "caps.csv").write_text("\n".join(["power_limit_w,step_time_s,avg_power_w", *lines]))
    result = powerctl.calibrate(hall(), caps=tmp_path / "caps.csv")
    assert result.fitted[LEVEL] == pytest.approx(0.85, abs=0.005)
    assert under_cap(result.scenario, 450, series) == pytest.approx(
        under_cap(truth, 450, series), rel=0.02
    )


@pytest.fixture
def sweep(tmp_path):
    speeds = {"pretrain": (50, 80, 101, 100), "finetune": (70, 90, 96, 100)}
    lines = [
        f"{name},{cap_w},{speed}"
        for name, own in speeds.items()
        for cap_w, speed in zip((350, 490, 630, 700), own, strict=True)
    ]
    (tmp_path / "caps.csv").write_text("\n".join(["model,cap_w,tokens_per_s", *lines]))
    return tmp_path / "caps.csv"


def test_each_workload_goes_to_the_job_of_its_name(sweep):
    result = powerctl.calibrate("prometheus", caps=sweep)
    assert result.fitted["jobs.finetune.speed_by_cap"] == [
        [0.5, 0.7],
        [0.7, 0.9],
        [0.9, 0.96],
        [1, 1],
    ]
    # 101 and 100 cannot both stand in a table that never falls, so each becomes 100.5.
    assert [each[1] for each in result.fitted[SPEED]] == [0.4975, 0.796, 1, 1]
    assert "mean power" in result.undetermined[LEVEL]
    assert list(powerctl.calibrate("prometheus", caps=sweep, job="pretrain").fitted) == [SPEED]


def test_workloads_with_no_job_give_a_range_that_holds_them_all(hall, sweep):
    other = hall(keys={"jobs.pretrain": False, "jobs.mine.racks": 1})
    result = powerctl.calibrate(other, caps=sweep)
    low, high = result.ranges["jobs.mine.speed_by_cap"]
    assert low[0][1] < 0.5 < 0.7 < high[0][1]
    assert any("--workload" in each for each in result.warnings)


def test_a_log_gives_the_level_and_the_sweep_checks_it(hall, series, log, tmp_path):
    truth = series(hall({"compute_level": 0.9, "swing": 0.2}))
    text = f"cap_w,throughput,gpu_power_w\n400,6,390\n550,9,500\n700,10,{truth['gpu'].mean()}\n"
    (tmp_path / "caps.csv").write_text(text)
    result = powerctl.calibrate(hall(), caps=tmp_path / "caps.csv", trace=log(truth))
    assert result.fitted[LEVEL] == pytest.approx(0.9, abs=0.01)
    assert "log.csv" in result.scenario.fitted[LEVEL].source
    assert SPEED in result.fitted
    assert abs(result.errors["power.pretrain"]) < 0.01


def test_an_inference_jobs_level_is_the_sweeps_own_mean(site, tmp_path):
    rows = "cap_w,throughput,power_w\n1400,100,980\n1200,98,950\n1000,92,900\n700,65,690\n"
    (tmp_path / "caps.csv").write_text(rows)
    serving = site({"jobs.pretrain.preset": "inference"})
    result = powerctl.calibrate(serving, caps=tmp_path / "caps.csv")
    assert result.fitted[LEVEL] == pytest.approx(980 / 1400)
