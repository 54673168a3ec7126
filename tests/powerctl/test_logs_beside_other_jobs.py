"""A long log beside another log, checkpoints, a minimum throughput or a long event."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl

pytestmark = pytest.mark.slow


@pytest.fixture
def log(tmp_path):
    """Makes the keys of a job whose GPUs draw 690 W between two times of its log, else 350 W."""

    def make(length_s, from_s, to_s):
        time_s, file = np.arange(length_s), tmp_path / f"{length_s}-{from_s}.csv"
        power_w = np.where((from_s <= time_s) & (time_s < to_s), 690, 350)
        pd.DataFrame({"time_s": time_s, "power_w": power_w}).to_csv(file, index=False)
        return {"trace": str(file), "trace_scope": "gpu", "trace_limit_w": 700}

    return make


def two_halls(one, other, ceiling_mw, energy_mwh, duration_s, kind="none"):
    return powerctl.load(
        {
            "run": {"duration_s": duration_s, "step_s": 0.25},
            "site": {"ceiling_mw": ceiling_mw, "ceiling_window_s": 60},
            "buildings": {"a": {"racks": 8}, "b": {"racks": 8}},
            "jobs": {"x": one | {"buildings": ["a"]}, "y": other | {"buildings": ["b"]}},
            "controller": {"kind": kind},
            "site_storage": {"power_mw": 1, "energy_mwh": energy_mwh},
        }
    )


def foretold_s(scenario, kind):
    summary = powerctl.run(scenario).summary
    assert summary["holds"]
    times_s = (each["in_s"] for each in summary["outlook"]["threats"] if each["kind"] == kind)
    return next((scenario.run.duration_s + each for each in times_s), None)


def longer(scenario, duration_s):
    emulator = powerctl.Emulator(powerctl.load(scenario, {"run.duration_s": duration_s}))
    emulator.advance(duration_s)
    return emulator.result(False).summary


def first_failure_s(scenario, duration_s):
    return next((each["at_s"] for each in longer(scenario, duration_s)["failures"]), None)


@pytest.mark.parametrize(("energy_mwh", "duration_s", "fails"), [(0.08, 600, 1), (0.15, 1199, 0)])
def test_two_logs_are_watched_until_they_meet_as_they_first_did(log, energy_mwh, duration_s, fails):
    scenario = two_halls(log(1200, 0, 600), log(1100, 550, 1100), 2.123, energy_mwh, duration_s)
    seen_s = first_failure_s(scenario, 40_000)
    assert bool(seen_s) == fails
    assert foretold_s(scenario, "over_ceiling") == approx(seen_s, abs=5)


@pytest.mark.parametrize(("ceiling_mw", "energy_mwh"), [(2.12, 0.1), (2.08, 0.3)])
def test_a_pass_with_a_checkpoint_in_it_hides_no_drain(log, ceiling_mw, energy_mwh):
    training = {"checkpoint_every_s": 1700, "checkpoint_s": 120}
    scenario = two_halls(log(1200, 0, 600), training, ceiling_mw, energy_mwh, 300)
    assert foretold_s(scenario, "over_ceiling") == approx(first_failure_s(scenario, 20_000), abs=30)


@pytest.mark.parametrize(("other_s", "doubted"), [(1100, True), (1200, False)])
def test_it_says_when_passes_differ(log, other_s, doubted):
    scenario = two_halls(log(1200, 0, 600), log(other_s, 500, 900), 3, 1, 60)
    assumes = powerctl.run(scenario).summary["outlook"]["assumes"] or ""
    assert ("differently in each pass" in assumes) == doubted


def test_a_job_is_not_judged_by_the_heavy_part_of_anothers_log(log):
    logged = log(1800, 600, 1800) | {"floor_share": 1}
    scenario = two_halls({"min_throughput": 0.73}, logged, 2.1, 1, 1800, "dimmer")
    assert longer(scenario, 14_400)["holds"]
    assert foretold_s(scenario, "throughput") is None


def test_nor_by_its_light_part(log):
    logged = log(1800, 300, 900) | {"floor_share": 1, "start_s": 1500}
    scenario = two_halls({"min_throughput": 0.91}, logged, 2.1, 1, 1800, "dimmer")
    at_s = foretold_s(scenario, "throughput")
    assert [longer(scenario, round(at_s) + by_s)["holds"] for by_s in (-60, 60)] == [True, False]


def test_an_outage_of_hours_is_played_with_the_log(log):
    ups = {"power_mw": 3, "energy_mwh": 3, "carries_cooling": True}
    tables = {
        "run": {"duration_s": 300, "step_s": 0.25},
        "site": {"ceiling_mw": 9},
        "buildings": {"a": {"racks": 16, "ups": ups}},
        "jobs": {"x": log(1800, 0, 600)},
        "events": [{"kind": "utility_loss", "at_s": 200, "duration_s": 7000}],
    }
    scenario = powerctl.load(tables)
    assert foretold_s(scenario, "racks_dropped") == approx(first_failure_s(scenario, 7000), abs=1)
