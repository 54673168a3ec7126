import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from powerctl.batch import cluster

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def dask():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running
        running.scheduler_comm.timeout = (
            1  # or closing waits 30 s for a scheduler that a test ended
        )


@pytest.mark.slow
def test_one_worker_two_workers_and_dask_with_one_killed_agree(cli, desk, dask):
    trace = f"jobs.pretrain.trace={desk.trace('log.csv')}"
    command = desk.sweep("first,wait", "--vary", "run.seed=0,1,2", "--set", trace)

    def kill_a_busy_worker():
        try:
            pid, _ = desk.until(lambda: desk.calls("wait"))[0]
            os.kill(pid, signal.SIGKILL)
        finally:
            desk.trouble.unlink()

    desk.trouble.touch()
    with ThreadPoolExecutor(1) as thread:
        killing = thread.submit(kill_a_busy_worker)
        assert cli(*command, "--out", "dask", "--scheduler", dask.scheduler_address).returncode == 0
        killing.result()
    assert len(desk.calls("wait")) == 3 + 1
    assert not any(path.startswith(str(desk.path)) for _, path in desk.calls("first"))

    on_dask = desk.table("dask").drop(columns="wall_s")
    assert on_dask.grid_mean_mw.nunique() == 3
    for workers in "12":
        assert cli(*command, "--out", workers, "--workers", workers).returncode == 0
        assert desk.table(workers).drop(columns="wall_s").equals(on_dask)
        for name in on_dask.name:
            here, there = (f"{each}/{name}/timeseries.parquet" for each in (workers, "dask"))
            assert pd.read_parquet(here).equals(pd.read_parquet(there))


@pytest.mark.slow
def test_a_folder_trace_travels_and_an_error_names_the_users_file(cli, desk, dask):
    desk.trace("nodes/a.csv"), desk.trace("nodes/b.csv")
    (desk.path / "bad.csv").write_text("nothing to see\n")
    where = ("--scenario", "site.toml", "--out", "out", "--scheduler", dask.scheduler_address)
    done = cli("replay", "nodes", "bad.csv", "--combine", *where)
    table = desk.table()
    assert (done.returncode, list(table.status)) == (1, ["complete", "failed"])
    assert str(desk.path / "bad.csv") in table.error[1]
    assert len(list(desk.path.glob("out/nodes/inputs/*/nodes/*.csv"))) == 2


def test_a_scheduler_that_is_not_there_is_bad_input(cli, desk, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as held:  # bound and not listening, so it refuses
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        done = cli(*desk.sweep("first", "--out", "out", "--scheduler", address))
    assert done.returncode == 2
    assert "cannot connect" in done.stderr
    assert not (desk.path / "out").exists()


@pytest.mark.slow
def test_losing_the_scheduler_stops_the_batch_and_keeps_what_is_done(cli, desk, dask):
    """Last in the file, because it ends the cluster."""

    def stop_the_scheduler():
        try:
            desk.until(lambda: desk.calls("wait"))
        finally:
            # The scheduler itself, not the cluster: a batch waits for ever on one with no workers.
            dask.sync(dask.scheduler.close)
            desk.trouble.unlink()

    desk.trouble.touch()
    where = ("--out", "out", "--scheduler", dask.scheduler_address, "--workers", 1)
    with ThreadPoolExecutor(1) as thread:
        stopping = thread.submit(stop_the_scheduler)
        done = cli(*desk.sweep("first,wait,last", *where))
        stopping.result()
    assert done.returncode == 2
    assert "the connection was lost" in done.stderr
    assert list(desk.table().status) == ["complete", "pending", "pending"]
