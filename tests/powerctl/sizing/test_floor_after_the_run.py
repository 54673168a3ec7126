"""The GPU floor can put off the fall that follows a stop until after the run."""

import pytest

import powerctl
from powerctl.scenario.inputs import InputFiles
from powerctl.sizing.run_length import long_enough

KEYS = {
    "run.step_s": 0.25,
    "gpu_floor": {"share": 0.5, "hold_s": 30, "ramp_down_w_per_s": 20},
    "limits.r": {"kind": "ramp", "window_s": 5, "max_mw": 10},
}
CHANGES = [({"jobs.pretrain.stop_s": 25}, ()), ({}, ({"kind": "pause_job", "at_s": 25},))]


def warns_of_the_floor(scenario):
    return any("GPU floor has followed" in e for e in powerctl.run(scenario).summary["warnings"])


@pytest.mark.parametrize(("keys", "events"), CHANGES)
def test_a_study_plays_the_hold_and_the_fall_and_a_short_run_warns(site, keys, events):
    scenario = site(KEYS | keys, *events)
    longer = long_enough(scenario, InputFiles())
    floor_w = 0.5 * scenario.platform_of("hall").gpu_limit_w
    assert longer.run.duration_s >= 25 + 30 + floor_w / 20
    assert warns_of_the_floor(scenario)
    assert not warns_of_the_floor(longer)
