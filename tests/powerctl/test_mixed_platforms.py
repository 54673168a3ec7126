"""A job on two platforms draws in each hall what a job of that hall alone would."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl import Command

pytestmark = pytest.mark.slow
HALLS = {
    "new": {"racks": 8, "platform": "catalina", "cooling": "none"},
    "old": {"racks": 24, "platform": "hgx-h100", "cooling": "none"},
}
SERVING = {"preset": "inference", "daily_swing_share": 0, "burst_share": 0}


def emulator_of(jobs, order, cap_w):
    tables = {
        "run": {"duration_s": 12, "step_s": 0.005},
        "site": {"ceiling_mw": 9},
        "gpu": {"spread_share": 0},
        "buildings": {name: HALLS[name] for name in order},
        "jobs": jobs,
        "controller": {"kind": "static", "gpu_cap_w": cap_w} if cap_w else {"kind": "none"},
    }
    return powerctl.Emulator(powerctl.load(tables))


def gpu_w(emulator):
    """By hall, the opening mean, and the least and the most that a GPU then draws."""
    racks, seen = emulator.plant.racks, []
    opening = racks.mean_gpu_w.copy()
    for _ in range(600):
        emulator.advance(0.02)
        seen.append(racks.gpu_w.copy())
    topology = emulator.scenario.topology
    first = {
        name: list(topology.rack_building).index(at)
        for at, name in enumerate(topology.building_ids)
    }
    figures = np.array([opening, np.min(seen, axis=0), np.max(seen, axis=0)])
    return {name: figures[:, rack] for name, rack in first.items()}


@pytest.mark.parametrize("order", [("new", "old"), ("old", "new")])
@pytest.mark.parametrize("utilisation", [0, 0.01, 0.4, 0.9])
@pytest.mark.parametrize("cap_w", [400, 600, 1200])
def test_inference(order, utilisation, cap_w):
    job = SERVING | {"utilisation": utilisation}
    one = gpu_w(emulator_of({"both": job}, order, cap_w))
    two = gpu_w(emulator_of({name: job | {"buildings": [name]} for name in HALLS}, order, cap_w))
    for name in HALLS:
        assert one[name] == approx(two[name])


@pytest.mark.parametrize("order", [("new", "old"), ("old", "new")])
def test_a_saturated_gpu_draws_a_cap_that_is_one_share_on_both(order):
    emulator = emulator_of({"both": SERVING | {"utilisation": 1}}, order, None)
    emulator.step(Command(gpu_cap_share=0.55))
    emulator.advance(0.5)
    assert sorted(set(emulator.plant.racks.gpu_w.round(6))) == approx([0.55 * 700, 0.55 * 1200])


def test_the_overshoot_is_a_share_of_the_limit_under_the_lower_cap_too():
    job = {"jitter_share": 0, "skew_s": 0, "edge_s": 0.01}
    assert gpu_w(emulator_of({"both": job}, HALLS, 600))["new"][2] == approx(600 + 0.15 * 1200)


def test_racks_under_a_lower_cap_than_a_real_gpus_keep_to_theirs():
    emulator = emulator_of({"both": {}}, HALLS, 800)
    emulator.plant.apply(Command(job_load_share={"both": 1.0}))
    drawn = gpu_w(emulator)
    assert (drawn["new"][2], drawn["old"][2]) == approx((800, 700))
