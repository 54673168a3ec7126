"""Beside its answer, `size` gives the size that holds at other moments of a stop or a fault."""

import pytest

import powerctl
from powerctl.sizing.wording import key_lines

pytestmark = pytest.mark.slow
KEY = "generators.gas.power_mw"
ISLAND = {
    "run": {"duration_s": 60, "step_s": 0.02},
    "site": {"ceiling_mw": 20},
    "utility": {"connected": False},
    "generators": {"gas": {"count": 3, "power_mw": 1}},
    "buildings": {"hall": {"racks": 8, "cooling": "none"}},
    "jobs": {"job": {"swing": 0.3, "ramp_s": 0.5, "jitter_share": 0}},
    "controller": {"kind": "none"},
    "limits": {"frequency": {"kind": "frequency", "max_deviation_hz": 1}},
}
STOPS = [{"jobs.job.stop_s": 42 + at / 3} for at in range(12)]
FAULTS = [
    {"events": [{"kind": "interruption", "at_s": at_s}], "run.duration_s": 400}
    for at_s in (20.5, 21, 21.5, 22, 22.5, 23, 23.5, 24)
]


def size(keys, high=6):
    return powerctl.size_key(powerctl.load(ISLAND, keys), KEY, 0.3, high, workers=1)


def holds(keys, power_mw):
    return powerctl.run(powerctl.load(ISLAND, keys | {KEY: power_mw})).summary["holds"]


@pytest.mark.parametrize(
    ("keys", "moments"),
    [
        ({"jobs.job.stop_s": 42}, STOPS),
        ({"jobs.job.stop_s": 5000}, STOPS),
        ({"jobs.job.mtbi_gpu_h": 47000}, FAULTS),
    ],
)
def test_it_is_the_least_that_holds_at_each_point_of_a_step(keys, moments):
    answer = size(keys)
    power_mw = answer["other_moments"]["value"]
    assert power_mw > 1.5 * answer["value"]
    assert all(holds(each, 1.01 * power_mw) for each in moments)
    assert not all(holds(each, 0.97 * power_mw) for each in moments)
    assert f"it takes {power_mw:g}." in key_lines(answer, largest=False)[0]
    assert "not tried on that fall" not in str(answer["warnings"])


def test_it_is_null_where_the_range_has_none():
    answer = size({"jobs.job.stop_s": 42}, high=1)
    assert answer["other_moments"] == {"value": None}
    assert "nothing that was tried holds at all" in key_lines(answer, largest=False)[0]


def test_a_site_with_no_change_has_no_other_moments():
    assert size({})["other_moments"] is None
