"""A replay on a job that has a log of its own."""

from pathlib import Path

import pytest

import powerctl
from powerctl.batch.replay import early_stop, kept_keys, replay_items

GPU_LOG = Path(__file__).parents[3] / "traces/samples/generated-nvidia-smi.csv"


@pytest.fixture
def logs(tmp_path):
    for name in ("old", "new"):
        rows = "".join(f"{at},{2 + at % 2}\n" for at in range(40))
        (tmp_path / f"{name}.csv").write_text(f"time_s,power_mw\n{rows}")
    return tmp_path / "old.csv", tmp_path / "new.csv"


@pytest.fixture
def scenario(site, logs):
    own = {"trace": str(logs[0]), "trace_scope": "site", "trace_to_s": 20, "trace_loop": False}
    return site({"jobs.pretrain": own})


def jobs_of(scenario, logs, keys, loops=1.0, given=()):
    items = replay_items(scenario, "pretrain", logs, keys, loops, given)
    return [each.task.scenario.jobs["pretrain"] for each in items]


def test_a_window_belongs_to_its_own_log(scenario, logs):
    assert [each.trace_to_s for each in jobs_of(scenario, logs, {})] == [20, None]
    assert [each.trace_to_s for each in jobs_of(scenario, logs, {"trace_to_s": 9})] == [9, 9]
    assert jobs_of(scenario, logs, {}, given=["trace_to_s"])[1].trace_to_s == 20


def test_several_loops_repeat_the_log(scenario, logs):
    assert all(each.trace_loop for each in jobs_of(scenario, logs, {}, loops=3))


def test_the_keys_that_carry_over_are_named(scenario, logs):
    [words] = kept_keys(scenario, "pretrain", logs, ())
    assert "trace_scope = 'site'" in words and "trace_to_s" not in words
    assert not kept_keys(scenario, "pretrain", logs[:1], ())
    assert not kept_keys(scenario, "pretrain", logs, ["trace_scope", "trace_loop"])


def test_a_log_of_gpus_that_is_taken_for_the_meter_is_pointed_out(site):
    job = {"trace": str(GPU_LOG), "trace_scope": "site"}
    warnings = powerctl.Emulator(site({"jobs.pretrain": job})).warnings()
    assert any("log of gpu power" in each for each in warnings)


def test_a_stop_that_the_scenario_has_is_pointed_out(site):
    stopping = site({"jobs.pretrain.stop_s": 600})
    assert "stops at 600 s" in early_stop(stopping, "pretrain", ())[0]
    assert not early_stop(stopping, "pretrain", ["stop_s"]) + early_stop(site(), "pretrain", ())
