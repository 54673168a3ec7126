"""A run that is killed, crowded out or short of disk loses nothing that was finished."""

import os
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import powerctl
from powerctl.models.core import compiled

SHORT = ("run", "single-job", "--set", "run.duration_s=20")
COMMAND = (sys.executable, "-m", "powerctl")


@contextmanager
def long_run(folder, *flags):
    """A run that is streaming to the folder, and is killed when the block ends."""
    command = [*COMMAND, *SHORT, "--set", "run.duration_s=4e5", "--out", folder, *flags]
    with subprocess.Popen(command) as process:
        try:
            while not Path(folder, "timeseries.parquet.partial").exists():
                assert process.poll() is None
                time.sleep(0.02)
            yield
        finally:
            process.kill()


@pytest.mark.slow
def test_a_second_run_is_kept_out_and_a_killed_one_does_not_pass_for_complete(cli):
    with long_run("a"):
        second = cli(*SHORT, "--out", "a", "--force")
    assert second.returncode == 2 and "another run is writing here" in second.stderr
    with pytest.raises(powerctl.InputError, match="was killed"):
        powerctl.open_run("a")
    assert cli(*SHORT, "--out", "a").returncode == 0
    assert not list(Path("a").glob("*.partial"))


@pytest.mark.slow
def test_a_killed_overwrite_leaves_the_earlier_run(cli):
    cli(*SHORT, "--out", "a")
    with long_run("a", "--force"):
        pass
    assert len(powerctl.open_run("a").timeseries) == 2000


@pytest.mark.slow
@pytest.mark.parametrize("most_bytes", [20_000, 2_000_000], ids=["series", "report"])
def test_a_full_disk_leaves_the_earlier_run(cli, most_bytes):
    cli(*SHORT, "--out", "a")
    before = {path.name: path.read_bytes() for path in Path("a").iterdir()}
    done = subprocess.run(
        [*COMMAND, *SHORT, "--set", "run.seed=1", "--out", "a", "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1 and "Free some space" in done.stderr
    assert {path.name: path.read_bytes() for path in Path("a").iterdir()} == before


def test_an_unwritable_folder_is_refused_before_the_run(cli):
    Path("file").touch()
    done = cli(*SHORT, "--out", "file/a")
    assert done.returncode == 2 and "cannot write" in done.stderr


def test_with_nowhere_to_write_there_is_no_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("POWERCTL_CACHE_DIR", str(tmp_path / "file/cache"))
    assert compiled.cache_folder.__wrapped__() is None


@pytest.mark.slow
def test_another_process_on_another_thread_count_repeats_a_run(tmp_path):
    here = powerctl.run(powerctl.load("gigawatt", {"run.duration_s": 5})).timeseries
    command = [*COMMAND, "run", "gigawatt", "--set", "run.duration_s=5", "--out", tmp_path]
    subprocess.run(command, env=os.environ | {"NUMBA_NUM_THREADS": "1"}, check=True)
    pd.testing.assert_frame_equal(powerctl.open_run(tmp_path).timeseries, here, check_exact=True)


@pytest.mark.slow
def test_a_run_is_kept_when_only_its_report_does_not_fit(tmp_path):
    done = subprocess.run(
        [*COMMAND, *SHORT, "--out", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "without its report" in done.stderr
    assert len(powerctl.open_run(tmp_path).timeseries) == 2000
