import re
import warnings
from pathlib import Path

import pytest
from pytest import approx

import powerctl

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("powerctl.gym")

SMALL = {"run.step_s": 0.1, "run.duration_s": 20, "site.ceiling_mw": 3}


def make(scenario, **options):
    return gymnasium.make("powerctl/Site-v0", scenario=scenario, **options).unwrapped


def test_gymnasiums_own_checker_passes_without_a_warning(site):
    from gymnasium.utils.env_checker import check_env

    jobs = {"jobs.pretrain.racks": 8, "jobs.other": {"racks": 8, "start_s": 5, "notice_s": 9}}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make(site(SMALL | jobs | {"site_storage": {}, "capacitor": {}}, exact=False)))


def test_a_blackout_ends_an_episode_on_a_meters_log_and_costs_each_step_that_is_left(
    site, tmp_path
):
    """A period of 0.5 s is rounded to two steps of 0.2 s."""
    (log := tmp_path / "meter.csv").write_text("time_s,meter_kw\n0,2000\n30,2000\n60,2000\n")
    keys = {"jobs.pretrain": {"trace": str(log), "trace_scope": "site"}}
    keys |= {"run.step_s": 0.2, "controller.period_s": 0.5}
    env = make(site(SMALL | keys, {"kind": "utility_loss", "at_s": 4}))
    env.reset()
    steps = [env.step([1]) for _ in range(11)]
    assert [each[2] for each in steps] == [False] * 10 + [True]
    assert steps[-1][1] == approx(steps[-1][4]["work"] - 10 * (50 - 10))


def test_the_fullest_breaker_may_be_a_feeds(site):
    keys = {f"feeds.{name}.rating_mw": 1.5 for name in "ab"} | {"buildings.hall.feeds": ["a", "b"]}
    loss = {"kind": "feed_loss", "target": "a", "at_s": 1}
    env = make(site(SMALL | keys | {"jobs.pretrain.swing": 0}, loss))
    env.reset()
    seen = [env.step([1])[0] for _ in range(12)][-1][env.observation_names.index("fullest_breaker")]
    assert seen == approx(env.emulator.series()["feed.b.power_mw"].iloc[-1] / 1.5, rel=1e-3)
    assert seen > 1.4


def test_the_reward_is_the_work_less_the_time_over_the_ceiling(site):
    env = make(site(SMALL | {"jobs.pretrain.swing": 0, "site.ceiling_mw": 2}), penalty=4)
    env.reset()
    assert env.step([1])[1] == approx(1 - 4)
    half = 2 * (700 - 200) / (1400 - 200) - 1
    steps = [env.step([half]) for _ in range(19)]
    assert steps[-1][1] == approx(0.613)  # the platform's table at half of the limit
    assert [each[2:4] for each in steps[-2:]] == [(False, False), (False, True)]
    with pytest.raises(powerctl.InputError, match="Call reset"):
        env.step([1])


def test_a_trip_ends_the_episode_and_costs_the_steps_that_are_left(site):
    env = make(site(SMALL | {"buildings.hall.row_rating_kw": 100, "breakers.row_tau_s": 1}))
    env.reset()
    _, reward, terminated, _, info = env.step([1])
    assert terminated and not info["holds"] and reward == approx(info["work"] - 10 * 20)


def test_a_reset_from_a_fork_goes_on_as_the_episode_did(site):
    env = make(
        site(SMALL | {"jobs.pretrain.stop_s": 12, "jobs.pretrain.notice_s": 10}, exact=False)
    )
    env.reset(seed=3)
    for _ in range(7):
        observation = env.step([0.3])[0]
    assert dict(zip(env.observation_names, observation, strict=True))["pretrain.stop"] == 0.5
    start = env.emulator.fork()
    first = [env.step([-0.2])[0].tolist() for _ in range(4)]
    env.reset(options={"start": start})
    assert [env.step([-0.2])[0].tolist() for _ in range(4)] == first
    with pytest.raises(powerctl.InputError, match="one finite number"):
        env.step([float("nan")])


def test_the_manuals_example_runs(capsys):
    page = (Path(__file__).parents[2] / "docs/gymnasium.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
    uncapped, capped = map(float, re.findall(r"return (\S+)", capsys.readouterr().out))
    assert uncapped < 0 < capped


@pytest.mark.slow
def test_the_lowest_action_is_the_lowest_cap_of_every_platform(site):
    old = {"buildings.old": {"racks": 16, "platform": "hgx-h100", "cooling": "none"}}
    env = make(site(SMALL | old | {"site.ceiling_mw": 9}))
    env.reset()
    for _ in range(3):
        env.step([-1])
    assert env.emulator.plant.racks.cap_w == approx(env.emulator.telemetry().layout.rack_cap_min_w)


@pytest.mark.slow
def test_no_event_brings_the_scenarios_controller_back(site):
    wake = {"kind": "set", "at_s": 1, "key": "controller.kind", "value": "dimmer"}
    env = make(site(SMALL | {"site.ceiling_mw": 1}, wake))
    env.reset(seed=3)
    for _ in range(5):
        env.step([1])
    assert env.emulator.in_force.controller.kind == "none"
