"""Studies and sweeps read their files once, resume, and agree on any number of workers."""

import json
import os
import signal

import pytest

import powerctl

# It counts its runs, waits while there is trouble and `x` is high, and can spoil the input files.
CONTROLLER = """
import time
from pathlib import Path

class Own:
    def __init__(self, home, x=0, spoil=False):
        with Path(home, "any.calls").open("a") as calls:
            print(0, x, file=calls)
        while x > 0.9 and Path(home, "trouble").exists():
            time.sleep(0.02)
        if spoil:
            Path(home, "log.csv").unlink(missing_ok=True)
            Path(home, "own.py").write_text("spoilt")

    def step(self, telemetry):
        pass
"""
NETWORK = "buildings.hall.network_share"


@pytest.fixture
def own(desk):
    (desk.path / "own.py").write_text(CONTROLLER)
    return {
        "controller.kind": f"{desk.path}/own.py:Own",
        "controller.options.home": str(desk.path),
        "jobs.pretrain.trace": str(desk.path / desk.trace("log.csv")),
        "run.step_s": 0.1,
    }


def flags(keys):
    return [f"--set={key}={value}" for key, value in keys.items()]


@pytest.mark.slow
@pytest.mark.parametrize(
    "study",
    [
        lambda site, _: powerctl.size_key(site, "site.ceiling_mw", 1, 5)["value"],
        lambda site, _: powerctl.size_storage(site)["cases"],
        lambda site, _: powerctl.sensitivity(site, "grid_mean_mw", vary={NETWORK: None})["keys"],
        lambda site, out: list(powerctl.sweep(site, {"run.seed": [0, 1]}, out=out).table().pue),
    ],
    ids=["find", "storage", "sensitivity", "sweep"],
)
def test_files_that_go_or_change_after_the_start_change_nothing(desk, own, study):
    whole, spoiling = (
        powerctl.load(desk.path / "site.toml", own | {"controller.options.spoil": each})
        for each in (False, True)
    )
    assert study(whole, desk.path / "whole") == study(spoiling, desk.path / "spoilt")
    assert not (desk.path / "log.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_study_that_is_stopped_resumes_to_the_same_answer(cli, desk, own, how):
    vary = (f"--vary={NETWORK}", "--vary=controller.options.x=0,1", "--samples=4", "--json")
    command = ("sensitivity", "site.toml", "--on=grid_mean_mw", *vary, *flags(own))
    desk.trouble.touch()
    process = desk.start(*command, "--out=out", "--workers=1")
    desk.until(lambda: len(desk.calls("any")) == 5)
    assert "another study is writing here" in cli(*command, "--out=out", "--workers=1").stderr
    os.killpg(process.pid, how)
    _, told = process.communicate(timeout=60)
    if how == signal.SIGINT:
        assert process.returncode == 130 and "again with --out out" in told
    desk.trouble.unlink()
    with (desk.path / "out/runs.jsonl").open("a") as journal:
        journal.write('\n{"inputs": "cut sho')

    resumed = cli(*command, "--out=out", "--workers=1")
    assert len(desk.calls("any")) == 5 + 1 + 4
    assert resumed.stdout == cli(*command, "--out=fresh", "--workers=1").stdout

    desk.trace("log.csv", low_w=100)
    changed = json.loads(cli(*command, "--out=out", "--workers=1").stdout)
    assert changed["base"] < json.loads(resumed.stdout)["base"]


@pytest.mark.slow
def test_one_worker_two_workers_and_dask_agree(cli, desk, own):
    distributed = pytest.importorskip("distributed")
    sure = ("--confidence=0.5", "--samples=10", f"--vary={NETWORK}=0,0.5", "--json", *flags(own))
    command = ("size", "site.toml", "--find=site.ceiling_mw", "--between", 1, 5, *sure)
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as dask:
        places = ("--workers=1", "--workers=2", f"--scheduler={dask.scheduler_address}")
        first, *others = (json.loads(cli(*command, each).stdout) for each in places)
    assert first["value"] > first["confidence"]["plain"]["value"]
    assert others == [first, first]
