"""A cap slows each part of a log as it slows a log of that part alone."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.models.loads.sections import sections_of

INTERVAL_S, PART_S = 0.25, 300
OWN_TABLE = {"jobs.pretrain.speed_by_cap": [[0.3, 0.5], [0.5, 0.8], [1, 1]]}


def steps(top, share=0.7, period_s=5, duration_s=PART_S, trough=0.35):
    time_s = np.arange(0, duration_s, INTERVAL_S)
    return np.where(time_s % period_s < share * period_s, top, min(trough, top))


HIGH, LOW, BRIEF, IDLE = steps(1.0), steps(0.8), steps(1.0, share=0.3), steps(0.15)


@pytest.fixture
def played(site, tmp_path):
    """Plays some parts once under a cap of half the limit, and gives the time that it took."""

    def play(*parts, keys=None, interval_s=INTERVAL_S, figure="running_s"):
        level = np.concatenate(parts)
        log = pd.DataFrame({"time_s": np.arange(len(level)) * interval_s, "power_w": 700 * level})
        log.to_csv(tmp_path / "log.csv", index=False)
        job = {"trace": str(tmp_path / "log.csv"), "trace_scope": "gpu", "trace_limit_w": 700}
        tables = {f"jobs.pretrain.{name}": value for name, value in job.items()}
        tables |= {"jobs.pretrain.trace_loop": False, "run.step_s": 0.5}
        tables |= {"run.duration_s": round(3 * len(level) * interval_s)}
        tables |= {"controller.kind": "static", "controller.gpu_cap_w": 700}
        emulator = powerctl.Emulator(site(tables | (keys or {})))
        emulator.advance(emulator.scenario.run.duration_s)
        return emulator.result(False).summary["jobs"]["pretrain"][figure]

    return play


@pytest.mark.slow
@pytest.mark.parametrize("keys", [None, OWN_TABLE])
@pytest.mark.parametrize(
    "parts",
    [(LOW, HIGH), (HIGH, LOW), (HIGH, BRIEF), (LOW, HIGH[:400], LOW, HIGH), (*[LOW] * 20, HIGH)],
)
def test_a_log_takes_as_long_as_its_parts(played, parts, keys):
    alone_s = {id(each): played(each, keys=keys) for each in {id(e): e for e in parts}.values()}
    whole_s = played(*parts, keys=keys)
    assert whole_s == approx(sum(alone_s[id(each)] for each in parts), rel=0.005)


@pytest.mark.parametrize("first", [LOW, HIGH, BRIEF])
def test_the_pace_does_not_depend_on_what_comes_later(played, first):
    keys = {"jobs.pretrain.speed_by_cap": [[0.5, 0.8], [1, 1]]}

    def throughput(*parts):
        return played(*parts, keys=keys | {"run.duration_s": 200}, figure="throughput")

    for later in (LOW, HIGH, BRIEF, IDLE):
        assert throughput(first, later) == approx(0.8, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("rests", [1, 40])
def test_idle_time_is_not_slowed_and_does_not_slow_training(played, rests):
    whole_s = played(*[IDLE] * rests, HIGH, keys=OWN_TABLE)
    assert whole_s == approx(rests * PART_S + PART_S / 0.8, abs=2)


def test_every_reading_of_a_slow_log_is_work(played):
    level = np.r_[[0.7] * 3, [1.0] * 3, [0.7] * 3]
    assert played(level, keys=OWN_TABLE, interval_s=60) == approx(8 * 60 / 0.8, abs=1)


@pytest.mark.parametrize("period_s", [1, 7.3, 60, 110])
@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_steady_training_is_one_section(period_s, share):
    level = steps(1.0, share, period_s, duration_s=20 * 110)
    level = level + np.random.default_rng(1).normal(0, 0.02, len(level))
    assert len(sections_of(level, INTERVAL_S, 0.85)) == 1
