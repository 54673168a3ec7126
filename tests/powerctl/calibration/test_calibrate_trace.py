"""Fits to power logs: those that the emulator made with known keys, and public ones."""

import numpy as np
import pytest

import powerctl
from powerctl.traces import TraceOptions

JOB = {"period_s": 6.3, "swing": 0.25, "compute_share": 0.65, "compute_level": 0.9}
PAUSES = {"checkpoint_every_s": 50, "checkpoint_s": 9, "checkpoint_level": 0.5}


def keys_of(result):
    return {dotted.rpartition(".")[2]: value for dotted, value in result.fitted.items()}


def assert_recovered(result, job):
    keys = keys_of(result)
    assert keys["period_s"] == pytest.approx(job["period_s"], rel=0.02)
    assert keys["swing"] == pytest.approx(job["swing"], rel=0.1)
    assert keys["compute_share"] == pytest.approx(job["compute_share"], abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "sensor"),
    [
        ({}, {}),
        ({}, {"interval_s": 1.0, "noise": 0.03}),
        ({"period_s": 4.33, "jitter_share": 0}, {"interval_s": 1.0, "noise": 0.003}),
        ({}, {"smi": False}),
        ({"jitter_share": 0.08, "start_s": 40, "stop_s": 180}, {}),
        ({"period_s": 2.1, "compute_share": 0.7}, {}),  # the trough is shorter than the mean
        ({"period_s": 0.8}, {"mean_s": 0, "interval_s": 0.02}),
        ({}, {"scope": "node", "interval_s": 0.5}),
    ],
)
def test_known_keys_are_recovered(hall, series, log, job, sensor):
    job = JOB | job
    result = powerctl.calibrate(hall(), trace=log(series(hall(job)), **sensor))
    assert_recovered(result, job)
    assert keys_of(result)["compute_level"] == pytest.approx(0.9, abs=0.015)
    for name in ("period_s", "swing"):
        low, high = result.ranges[f"jobs.pretrain.{name}"]
        assert low <= job[name] <= high
    for name, most in (("mean", 0.02), ("period", 0.02), ("swing", 0.1)):
        assert abs(result.errors[f"trace_{name}"]) < most


def test_the_written_scenario_repeats_the_run_with_its_checkpoints(hall, series, log, tmp_path):
    truth = series(hall(JOB | PAUSES))
    powerctl.calibrate(hall(), trace=log(truth)).save(tmp_path / "fit.toml")
    fitted = powerctl.load(tmp_path / "fit.toml")
    job = fitted.jobs["pretrain"]
    assert job.checkpoint_every_s == pytest.approx(50, abs=JOB["period_s"])
    assert job.checkpoint_s == pytest.approx(9, abs=0.25)
    assert job.checkpoint_level == pytest.approx(0.5, abs=0.03)
    again = series(fitted)
    assert again["site"].mean() == pytest.approx(truth["site"].mean(), rel=0.01)
    shares = [0.02, 0.25, 0.95]
    assert again["site"].quantile(shares).tolist() == pytest.approx(
        truth["site"].quantile(shares).tolist(), rel=0.01
    )


def test_fitted_keys_are_no_longer_assumptions(hall, series, log):
    result = powerctl.calibrate(hall(), trace=log(series(hall(JOB, {"run.duration_s": 60}))))
    assumed = powerctl.run(powerctl.load(result.scenario, {"run.duration_s": 5})).summary["assumed"]
    assert "jobs.pretrain.jitter_share" in assumed
    assert len(result.fitted) == 4
    assert not set(assumed) & set(result.fitted)


def test_a_site_meter_is_taken_back_through_cooling_and_losses(hall, series, log):
    path = log(series(hall(JOB)), "site", noise=0.003)
    result = powerctl.calibrate(hall(), trace=path, scope="site")
    assert keys_of(result)["swing"] == pytest.approx(0.25, rel=0.03)
    assert keys_of(result)["compute_level"] == pytest.approx(0.9, abs=0.015)
    stored = hall(keys={"capacitor.energy_kj": 40, "capacitor.power_kw": 20})
    result = powerctl.calibrate(stored, trace=path, scope="site")
    assert "capacitor" in result.undetermined["jobs.pretrain.swing"]


def test_another_gpu_is_carried_over_as_shares_of_its_limit(hall, series, log):
    result = powerctl.calibrate("prometheus", trace=log(series(hall(JOB))), job="finetune")
    assert all(each.startswith("jobs.finetune.") for each in result.fitted)
    assert keys_of(result)["compute_level"] == pytest.approx(0.9, abs=0.01)
    # An H100 rack draws 6.4 kW and 32 × 700 W; catalina 33.6 kW, 8 idle GPUs and 64 × 1,200 W.
    fall = 0.25 * (6400 + 0.9 * 22400) / 22400
    swing = fall * 76800 / (33600 + 8 * 166 + 0.9 * 76800)
    assert keys_of(result)["swing"] == pytest.approx(swing, rel=0.02)
    assert any("limit of 700 W" in each for each in result.warnings)


@pytest.mark.parametrize(
    ("job", "sensor"),
    [
        ({"period_s": 4}, {"interval_s": 5}),  # a beat of 20 s
        ({"period_s": 4.6}, {"interval_s": 5, "mean_s": 0}),
        ({"period_s": 2.4}, {"interval_s": 2}),
        ({"period_s": 1.2}, {"interval_s": 1}),
        ({"period_s": 5}, {"interval_s": 2, "smi": False}),  # every second trough is missed
        ({"period_s": 1.13, "compute_share": 0.52}, {"interval_s": 1, "noise": 0.003}),
        ({"period_s": 0.8}, {}),
        ({"period_s": 1, "checkpoint_every_s": 40}, {"interval_s": 0.5}),
    ],
)
def test_a_log_that_is_too_slow_gets_no_number(hall, series, log, job, sensor):
    truth = series(hall(JOB | job, {"run.duration_s": 400, "run.step_s": 0.05}))
    result = powerctl.calibrate(hall(), trace=log(truth, **sensor))
    assert result.fitted == {}
    assert "too slow" in result.undetermined["jobs.pretrain.period_s"]


@pytest.mark.slow
def test_the_user_can_settle_what_the_log_leaves_open(hall, series, log):
    job = JOB | {"period_s": 2.1, "compute_share": 0.7}
    path = log(series(hall(job)), smi=False)
    result = powerctl.calibrate(hall(), trace=path)
    assert "--averaging-s" in result.undetermined["jobs.pretrain.swing"]
    assert_recovered(powerctl.calibrate(hall(), trace=path, averaging_s=1), job)

    job = JOB | {"period_s": 25.3}
    path = log(series(hall(job, {"run.duration_s": 900, "run.step_s": 0.1})), interval_s=3)
    assert powerctl.calibrate(hall(), trace=path).fitted == {}
    assert_recovered(powerctl.calibrate(hall(), trace=path, period_s=26), job)
    assert powerctl.calibrate(hall(), trace=path, period_s=15).fitted == {}


def test_a_flat_load_gives_nothing(hall, series, log):
    assert powerctl.calibrate(hall(), trace=log(series(hall({"swing": 0})))).fitted == {}


def test_half_of_the_gpt3_log_predicts_the_steps_of_the_other(hall, series, shared_data):
    folder = shared_data / "traces" / "mlperf40_gpt3_512xH100"
    result = powerctl.calibrate(hall(), trace=folder, trace_options=TraceOptions(to_s=300))
    node_w = series(powerctl.load(result.scenario, {"run.duration_s": 300}))["node"]
    later = powerctl.read_trace(folder, from_s=300)
    assert node_w.mean() == pytest.approx(later.mean_w / 64, rel=0.03)
    # Two evaluations, read from a plot. With them the halves' own swings differ by 5 %.
    steps = (np.abs(later.time_s - 119) > 9) & (np.abs(later.time_s - 261) > 9)
    measured_w, modelled_w = (
        np.ptp(np.percentile(each, [5, 95])) for each in (later.power_w[steps] / 64, node_w)
    )
    assert modelled_w == pytest.approx(measured_w, rel=0.03)


def test_no_other_public_log_gets_a_step(hall, shared_data):
    others = [each for each in (shared_data / "traces").iterdir() if "gpt3" not in each.name]
    for path in (each for each in others if "wattameter" not in each.name):
        assert powerctl.calibrate(hall(), trace=path).fitted == {}, path.name
