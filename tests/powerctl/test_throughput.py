"""A cap on a point of a job's own speed table gives that point's speed, whatever the sampling."""

import pytest

import powerctl

CAPPED = {
    "run": {"duration_s": 240},
    "site": {"ceiling_mw": 10},
    "buildings": {"a": {"racks": 2, "cooling": "none"}},
    "controller": {"kind": "static", "gpu_cap_w": 700},
}


@pytest.mark.parametrize("step_s", [0.1, 1])
@pytest.mark.parametrize("watts", [(700, 700, 400, 400), (1400, 1300, 1400, 500, 900)])
def test_a_coarse_log_slows_as_its_table_says(tmp_path, step_s, watts):
    log = tmp_path / "log.csv"
    rows = (f"{at},{each}" for at, each in enumerate(watts * 60 + watts[:1]))
    log.write_text("\n".join(["time_s,power_w", *rows]))
    job = {"speed_by_cap": [[0.5, 0.5], [1, 1]], "trace": str(log), "trace_scope": "gpu"}
    scenario = powerctl.load(CAPPED | {"jobs": {"j": job}}, {"run.step_s": step_s})
    assert powerctl.run(scenario).summary["throughput"] == pytest.approx(0.5, abs=0.003)


def test_a_site_just_at_its_minimum_holds():
    keys = {"site.min_throughput": 0.8, "run.step_s": 0.1, "run.duration_s": 60}
    job = {"speed_by_cap": [[0.5, 0.8], [1, 1]]}
    summary = powerctl.run(powerctl.load(CAPPED | {"jobs": {"j": job}}, keys)).summary
    assert summary["holds"] and summary["sustained"]
