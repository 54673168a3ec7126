"""A burst of inference may come at any point of a long training step or of a log."""

import numpy as np
import pytest

import powerctl

BURST_AT_S, WINDOW_S = 3000, 10


@pytest.fixture(params=["step", "log"])
def site(request, tmp_path):
    """Training is high for a fifth of its cycle. Demand has one burst, of 20 s."""
    requests = np.where(np.arange(400) // 2 == BURST_AT_S // 20, 180, 100)
    rows = (f"{10 * at},{count}" for at, count in enumerate(requests))
    (tmp_path / "demand.csv").write_text("\n".join(["time_s,requests", *rows]))
    rows = (f"{at},{9000 if at < 80 else 5000}" for at in range(401))
    (tmp_path / "power.csv").write_text("\n".join(["time_s,power_w", *rows]))
    train = {
        "step": {"period_s": 200, "compute_share": 0.2, "checkpoint_every_s": None},
        "log": {"trace": tmp_path / "power.csv"},
    }[request.param]
    serve = {"preset": "inference", "utilisation": 0.5, "requests": tmp_path / "demand.csv"}
    return {
        "run": {"step_s": 1},
        "site": {"ceiling_mw": 9, "ceiling_window_s": WINDOW_S},
        "buildings": {name: {"racks": 8, "cooling": "none"} for name in "ti"},
        "controller": {"kind": "none", "period_s": 60},
        "sensors": {"poll_s": 60},
        "jobs": {"train": train | {"buildings": ["t"]}, "serve": serve | {"buildings": ["i"]}},
    }


@pytest.mark.parametrize("duration_s", [60, 130, 290])
def test_the_verdict_takes_both_at_their_highest_wherever_the_run_ends(site, duration_s):
    series = powerctl.run(powerctl.load(site, {"run.duration_s": 4000})).timeseries
    train, serve = (series[f"building.{name}.power_mw"].rolling(WINDOW_S).mean() for name in "ti")
    rest_mw = (series.grid_mw.rolling(WINDOW_S).mean() - train - serve).max()
    both_mw = train.max() + serve.max() + rest_mw

    def sustained(share):
        keys = {"run.duration_s": duration_s, "site.ceiling_mw": share * both_mw}
        return powerctl.run(powerctl.load(site, keys)).summary["sustained"]

    assert (sustained(0.985), sustained(1.015)) == (False, True)


TIGHT = {
    "run": {"duration_s": 120, "step_s": 0.1},
    "site": {"ceiling_window_s": 30},
    "buildings": {
        "t": {"racks": 12, "cooling": "facility"},
        "i": {"racks": 30, "platform": "hgx-h100", "cooling": "air"},
    },
    "jobs": {
        "t": {"buildings": ["t"], "min_throughput": 0.7},
        "s": {"preset": "inference", "utilisation": 0.6, "priority": 2, "floor_share": 1}
        | {"min_throughput": 0.999, "buildings": ["i"]},
    },
}


@pytest.mark.parametrize("ceiling_mw", [2.5, 2.625])
@pytest.mark.slow
def test_no_threat_is_timed_by_a_peak_that_the_site_was_seen_to_get_through(ceiling_mw):
    summary = powerctl.run(powerctl.load(TIGHT, {"site.ceiling_mw": ceiling_mw})).summary
    over_s = [e["in_s"] for e in summary["outlook"]["threats"] if e["kind"] == "over_ceiling"]
    assert over_s and min(over_s) > 86400
    assert "got through the next peak" in summary["outlook"]["assumes"]


@pytest.mark.slow
def test_a_slow_job_beside_inference_gets_a_verdict():
    summary = powerctl.run(powerctl.load(TIGHT, {"site.ceiling_mw": 2.375})).summary
    assert [each["kind"] for each in summary["outlook"]["threats"]] == ["throughput"]
