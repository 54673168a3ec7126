"""No limit passes on a job's log that could not have shown it to fail."""

import numpy as np
import pytest

import powerctl
from powerctl.limits.assessment import assess_saved, rules_of

ISLAND = {"utility.connected": False, "generators.gas.power_mw": 3.5}
WEAK = {"utility.short_circuit_mva": 30}
HERTZ = {"kind": "frequency", "max_deviation_hz": 2.5}
VOLTS = {"kind": "voltage", "min_pu": 0.9}
SWING = {"kind": "range", "window_s": 5, "max_mw": 5}


@pytest.fixture
def verdict(site):
    def of(limit, keys, *events):
        result = powerctl.run(site(keys | {"limits.own": limit, "run.step_s": 0.05}, *events))
        (found,) = result.summary["limits"]
        (again,) = assess_saved(result, {"other": rules_of(result.scenario)["own"]})
        assert again["verdict"] == found["verdict"]
        return found["verdict"]

    return of


def gpu_log(tmp_path, time_s):
    rows = np.c_[time_s, 650 + 20 * np.sin(time_s)]
    np.savetxt(tmp_path / "gpu.csv", rows, "%.3f", ",", header="time_s,power_w", comments="")
    return {"jobs.pretrain.trace": tmp_path / "gpu.csv", "jobs.pretrain.trace_scope": "gpu"}


@pytest.mark.parametrize(
    ("limit", "keys", "interval_s", "expected"),
    [
        (HERTZ, ISLAND, 0.25, "pass"),
        (HERTZ, ISLAND, 1, "not_assessed"),
        (HERTZ | {"average_s": 1}, ISLAND, 1, "pass"),
        (HERTZ, WEAK, 20, "pass"),  # the utility holds the frequency, whatever the load
        (VOLTS, WEAK, 1, "pass"),
        (VOLTS, WEAK, 20, "not_assessed"),
        (VOLTS, {}, 20, "pass"),
    ],
)
def test_voltage_and_frequency(verdict, tmp_path, limit, keys, interval_s, expected):
    dip = [] if keys else [{"kind": "voltage_dip", "at_s": 5, "duration_s": 1, "voltage_pu": 0.95}]
    log = gpu_log(tmp_path, np.arange(0, 200, interval_s))
    assert verdict(limit, keys | log, *dip) == expected


@pytest.mark.parametrize(("hole_at_s", "expected"), [(10, "not_assessed"), (100, "pass")])
def test_a_hole_counts_if_the_run_can_reach_it(verdict, tmp_path, hole_at_s, expected):
    time_s = np.arange(0, 200, 0.5)
    log = gpu_log(tmp_path, time_s[(time_s <= hole_at_s) | (time_s >= hole_at_s + 20)])
    assert verdict(SWING, log) == expected


@pytest.mark.parametrize(("interval_s", "expected"), [(1, "pass"), (60, "not_assessed")])
def test_a_request_log(verdict, tmp_path, interval_s, expected):
    rows = (f"{interval_s * row},{1000 + 100 * (row % 3)}\n" for row in range(60))
    (tmp_path / "requests.csv").write_text("time_s,requests\n" + "".join(rows))
    keys = {
        "jobs.pretrain.preset": "inference",
        "jobs.pretrain.requests": tmp_path / "requests.csv",
    }
    assert verdict(SWING, keys) == expected


@pytest.mark.parametrize(
    ("limit", "keys", "period_s", "expected"),
    [
        (SWING, {}, 0.3, "pass"),
        (SWING, {}, 0.15, "not_assessed"),  # a phase of 75 ms, at a step of 50
        (SWING | {"average_s": 0.5}, {}, 0.15, "pass"),
        (SWING | {"max_mw": 0.1}, {}, 0.15, "fail"),
        (VOLTS, WEAK, 0.15, "not_assessed"),
        (VOLTS, {}, 0.15, "pass"),
    ],
)
def test_no_limit_passes_on_a_job_that_the_time_step_averages_away(
    verdict, limit, keys, period_s, expected
):
    job = {"period_s": period_s, "compute_share": 0.5, "edge_s": 0, "skew_s": 0}
    assert verdict(limit, keys | {"jobs.pretrain": job, "run.duration_s": 10}) == expected
