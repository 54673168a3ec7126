import pytest

import powerctl

STORE = {"site_storage.energy_mwh": 0.1, "site_storage.power_mw": 1, "run.duration_s": 600}


def summary(site, keys, *events):
    return powerctl.run(site(STORE | keys, *events, exact=False)).summary


@pytest.fixture(scope="module")
def mean_mw(site):
    return summary(site, {})["grid_mean_mw"]


@pytest.mark.parametrize("duration_s", [500, 560, 580, 600, 640])
def test_a_drain_shows_through_checkpoints(site, mean_mw, duration_s):
    keys = {"site.ceiling_mw": 0.93 * mean_mw, "jobs.pretrain.checkpoint_every_s": 180}
    found = summary(site, keys | {"run.duration_s": duration_s})
    assert found["holds"] and not found["sustained"]


def test_a_drain_that_begins_late_shows(site, mean_mw):
    order = {"kind": "ceiling", "at_s": 555, "notice_s": 5, "ceiling_mw": 0.8 * mean_mw}
    found = summary(site, {}, order)
    assert found["holds"] and not found["sustained"]


@pytest.mark.parametrize("duration_s", range(60, 200, 20))
def test_the_wake_of_a_pause_is_no_drain(site, duration_s):
    pause = {"kind": "pause_job", "at_s": 10, "duration_s": 30}
    assert summary(site, {"run.duration_s": duration_s}, pause)["sustained"]


@pytest.mark.parametrize("duration_s", [60, 120, 200, 300, 600])
def test_the_dimmers_ripple_is_no_drain(site, mean_mw, duration_s):
    keys = {"controller.kind": "dimmer", "site.ceiling_mw": 0.9 * mean_mw}
    keys |= {"jobs.pretrain.period_s": 20, "run.duration_s": duration_s}
    assert summary(site, keys)["sustained"]


@pytest.mark.parametrize("duration_s", range(290, 460, 15))
def test_a_run_that_ends_in_or_after_a_checkpoint_still_shows_its_drain(site, mean_mw, duration_s):
    keys = {"site.ceiling_mw": 0.93 * mean_mw, "run.duration_s": duration_s, "run.step_s": 0.1}
    keys |= {"jobs.pretrain.checkpoint_every_s": 300, "jobs.pretrain.checkpoint_s": 30}
    assert not summary(site, keys)["sustained"]


def test_a_run_that_ends_in_a_restart_still_shows_its_drain(site, mean_mw):
    keys = {"site.ceiling_mw": 0.93 * mean_mw, "run.step_s": 0.1}
    fault = {"kind": "interruption", "at_s": 300, "duration_s": 400}
    assert not summary(site, keys, fault)["sustained"]
