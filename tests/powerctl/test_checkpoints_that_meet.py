"""An island that takes each job's checkpoint alone may still trip when two of them meet."""

import pytest
from pytest import approx

import powerctl

pytestmark = pytest.mark.slow
OVER_HZ = "generators.gas.over_frequency_hz"


@pytest.fixture
def island(site):
    def make(first_s, second_s, keys):
        job = {"racks": 8, "checkpoint_s": 20, "swing": 0.1, "ramp_s": 0}
        tables = {
            "run.step_s": 0.1,
            "utility.connected": False,
            "generators.gas": {"count": 2, "power_mw": 2, "over_frequency_hz": 60.7},
            "jobs.pretrain": job | {"checkpoint_every_s": first_s, "period_s": 4},
            "jobs.other": job | {"checkpoint_every_s": second_s, "period_s": 5.3},
        }
        return site(tables | keys, exact=False)

    return make


def failures_in_4_h(scenario):
    emulator = powerctl.Emulator(powerctl.load(scenario, {"run.duration_s": 14_400}))
    emulator.advance(14_400)
    return emulator.result(False).summary["failures"]


@pytest.mark.parametrize(
    ("first_s", "second_s", "keys"),
    [(300, 420, {}), (600, 600, {"jobs.other.checkpoint_first_s": 550})],
)
def test_the_blackout_is_foretold_at_the_time_of_a_longer_run(island, first_s, second_s, keys):
    summary = powerctl.run(scenario := island(first_s, second_s, keys)).summary
    threat, failure = summary["outlook"]["threats"][0], failures_in_4_h(scenario)[0]
    assert threat["kind"] == failure["kind"] == "island_blackout"
    assert 40 + threat["in_s"] == approx(failure["at_s"], abs=1)


def test_checkpoints_of_unlike_lengths_are_also_tried_as_they_end_together(island):
    relay = {"over_frequency_hz": 65, "under_frequency_hz": 58.7, "trip_delay_s": 0.2}
    keys = {f"generators.gas.{key}": value for key, value in (relay | {"restore_s": 5}).items()}
    keys |= {"jobs.pretrain.checkpoint_s": 60, "jobs.other.checkpoint_s": 160}
    keys |= {"jobs.pretrain.jitter_share": 0, "jobs.other.jitter_share": 0}
    scenario = island(600, 1160, keys | {"jobs.other.period_s": 4})
    threat = powerctl.run(scenario).summary["outlook"]["threats"][0]
    assert 40 + threat["in_s"] == approx(failures_in_4_h(scenario)[0]["at_s"], abs=1)


def test_larger_jobs_on_the_mains_do_not_hide_a_meeting_on_standby_generators(site):
    standby = {"power_mw": 3, "ramp_share_per_s": 0.15, "inertia_s": 0.5}
    keys = {"run.step_s": 0.1, "buildings.big.racks": 20}
    keys["buildings.hall"] = {"ups": {"power_mw": 3}, "standby": standby}
    for name, building, racks, period_s, every_s in (
        ("pretrain", "hall", 8, 4, 300),
        ("b", "hall", 8, 5.3, 420),
        ("c", "big", 10, 4, 1000),
        ("d", "big", 10, 4, 1300),
    ):
        job = {"racks": racks, "buildings": [building], "period_s": period_s, "swing": 0.1}
        keys[f"jobs.{name}"] = job | {"checkpoint_every_s": every_s, "checkpoint_s": 20}
    scenario = site(keys, {"kind": "utility_loss", "at_s": 5, "target": "hall"}, exact=False)
    outlook = powerctl.run(scenario).summary["outlook"]
    assert outlook["fails_if_checkpoints_meet"] and "jobs pretrain and b" in outlook["assumes"]
    in_step = {"jobs.b.checkpoint_every_s": 300, "jobs.b.period_s": 4}
    in_step |= {"jobs.b.jitter_share": 0, "jobs.pretrain.jitter_share": 0}
    assert failures_in_4_h(powerctl.load(scenario, in_step))


def test_an_island_with_room_for_both_is_sustained_with_no_doubt(island):
    summary = powerctl.run(scenario := island(300, 420, {OVER_HZ: 61.1})).summary
    assert summary["sustained"] and not summary["outlook"]["fails_if_checkpoints_meet"]
    assert not failures_in_4_h(scenario)


def test_no_size_rests_on_checkpoints_that_have_yet_to_meet(island):
    outlook = powerctl.run(apart := island(1800, 1300, {})).summary["outlook"]
    assert outlook["fails_if_checkpoints_meet"] and "begin together" in outlook["assumes"]
    size_mw = powerctl.size_key(apart, "generators.gas.power_mw", 1.5, 4)["value"]
    assert not failures_in_4_h(island(300, 420, {"generators.gas.power_mw": size_mw}))
