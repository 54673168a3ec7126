"""Nothing finished is lost, nothing half-written passes for complete, and the message helps."""

import json
import os
import resource
import signal

import pytest

import powerctl
from powerctl.batch.results import open_batch

OUT = ("--out", "out", "--workers", "1")


def statuses(desk):
    return list(desk.table().status)


@pytest.mark.slow
def test_after_kill_9_a_batch_resumes_and_meanwhile_keeps_a_second_one_out(cli, desk):
    desk.trouble.touch()
    command = desk.sweep("first,wait,last", *OUT)
    batch = desk.start(*command)
    desk.until(lambda: desk.calls("wait"))

    second = cli(*command)
    assert second.returncode == 2
    assert "another run is writing here" in second.stderr

    batch.kill()
    batch.communicate(timeout=60)  # its pipes close only once its worker has ended too
    assert "complete" not in statuses(desk)[1:]
    assert [each.name for each in desk.path.glob("out/act-*")] == ["act-first"]

    desk.trouble.unlink()
    assert cli(*command).returncode == 0
    assert statuses(desk) == ["complete"] * 3
    assert [len(desk.calls(act)) for act in ("first", "wait", "last")] == [1, 2, 1]
    assert not list(desk.path.glob("out/.*"))


@pytest.mark.slow
def test_ctrl_c_keeps_what_is_done_and_says_how_to_go_on(desk):
    desk.trouble.touch()
    batch = desk.start(*desk.sweep("first,wait,last", *OUT, "--json"))
    desk.until(lambda: desk.calls("wait"))
    os.killpg(batch.pid, signal.SIGINT)
    printed, told = batch.communicate(timeout=60)
    assert batch.returncode == 130
    assert "again with --out out" in told
    assert "Traceback" not in told
    assert "a controller's own print" in told
    assert statuses(desk) == ["complete", "pending", "pending"]
    assert json.loads(printed) == open_batch(desk.path / "out").records()


@pytest.mark.slow
def test_a_full_disk_stops_the_batch_and_it_resumes_with_room(cli, desk):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (7_000_000, 7_000_000))

    powerctl.run(powerctl.load("site.toml"))  # the kernels are not to be cached under that limit
    (desk.path / "big.py").write_text("class Idle:\n def step(self, _): pass\n#" + " " * 8_000_000)
    command = ("sweep", "site.toml", "--vary", "controller.kind=dimmer,big.py:Idle,none", *OUT)
    batch = desk.start(*command, preexec_fn=little_room)
    _, told = batch.communicate(timeout=120)
    assert batch.returncode == 2
    assert "Free some space" in told
    assert "Finished items are kept" in told
    assert "Traceback" not in told
    assert statuses(desk) == ["complete", "pending", "pending"]
    assert [each.name for each in desk.path.glob("out/kind-*")] == ["kind-dimmer"]

    assert "1 of 3 items are already done" in cli(*command).stderr
    assert statuses(desk) == ["complete"] * 3


@pytest.mark.parametrize("out", ["site.toml/out", "site.toml", "locked"])
def test_an_unwritable_folder_is_refused_before_any_run(cli, desk, out):
    (desk.path / "locked").mkdir(0o500)
    if out == "locked" and os.access("locked", os.W_OK):  # root may write anywhere
        (desk.path / "locked/.lock").mkdir()
    done = cli(*desk.sweep("first", "--out", out))
    assert done.returncode == 2
    assert f"{out}: cannot write" in done.stderr
    assert not desk.calls("first")


def test_a_worker_that_dies_costs_only_an_item_that_kills_it_twice(cli, desk):
    desk.trouble.touch()
    done = cli(*desk.sweep("die,first,die_once,raise,last", "--out", "out", "--workers", "2"))
    table = desk.table()
    assert done.returncode == 1
    assert list(table.status) == ["failed", "complete", "complete", "failed", "complete"]
    assert "worker died" in table.error[0]
    assert "no luck" in table.error[3]
    assert [len(desk.calls(act)) for act in ("die", "first", "die_once")] == [2, 1, 2]
    assert not (desk.path / "out/act-raise").exists()
