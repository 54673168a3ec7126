"""A run saves the bytes that it read, and says what became of it if it cannot be saved."""

import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import powerctl
from powerctl.engine.running import Interrupted
from powerctl.report import page

COMMAND = (sys.executable, "-m", "powerctl", "run", "single-job")
LOG = "time_s,power_w\n" + "".join(f"{row},{5000 - 900 * (row % 3)}\n" for row in range(30))
FILES = {
    "log.csv": LOG,
    "nodes/a.csv": LOG,
    "nodes/b.csv": LOG.replace("5000", "4800"),
    "air.csv": "time,dry_bulb_c\n" + "".join(f"2026-07-01 0{h}:00,{20 + h}\n" for h in range(6)),
    "mine.py": "import powerctl\nclass Mine:\n    def step(self, telemetry):\n"
    "        return powerctl.Command(gpu_cap_w=1000)\n",
    "commands.jsonl": "".join(
        f'{{"time_s": {at_s}, "peer": "controller", "gpu_cap_w": {1200 - 20 * at_s}}}\n'
        for at_s in range(10)
    ),
}
AWAY = {"kind": "set", "at_s": 2, "duration_s": 3, "key": "controller.kind", "value": "none"}


@pytest.mark.parametrize("fate", ["moved", "overwritten"])
@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("jobs.pretrain.trace", "log.csv"),
        ("jobs.pretrain.trace", "nodes"),
        ("weather.file", "air.csv"),
        ("controller.kind", "mine.py:Mine"),
        ("hil.commands", "commands.jsonl"),
    ],
)
def test_the_bytes_that_were_read_are_used_and_saved(site, tmp_path, key, name, fate):
    given = tmp_path / "given"
    (given / "nodes").mkdir(parents=True)
    for file, text in FILES.items():
        (given / file).write_text(text)
    scenario = site({key: f"{given}/{name}", "run.duration_s": 10, "run.step_s": 0.1}, AWAY)
    expected, emulator = powerctl.run(scenario).timeseries, powerctl.Emulator(scenario)

    def spoil(_):
        for file in FILES if fate == "overwritten" else ():
            (given / file).write_text("spoilt")
        if fate == "moved":
            shutil.rmtree(given, ignore_errors=True)

    folders = [tmp_path / "run"]
    powerctl.run(scenario, out=folders[0], progress=spoil)
    emulator.advance(1)
    for index, each in enumerate((emulator.fork(), pickle.loads(pickle.dumps(emulator)), emulator)):
        each.advance(9)
        assert each.result().timeseries.equals(expected)
        folders.append(each.result().save(tmp_path / str(index)))
    wanted = {file: FILES[file] for file in FILES if file.startswith(name.partition(":")[0])}
    for inputs in (folder / "inputs" / key for folder in folders):
        saved = filter(Path.is_file, inputs.rglob("*"))
        assert {each.relative_to(inputs).as_posix(): each.read_text() for each in saved} == wanted
    assert powerctl.run(powerctl.load(folders[0])).timeseries.equals(expected)


def test_a_bad_input_is_named_by_its_own_path(site, tmp_path):
    (tmp_path / "log.csv").touch()
    with pytest.raises(powerctl.InputError, match=f"trace: {tmp_path}/log.csv: the file is empty"):
        powerctl.run(site({"jobs.pretrain.trace": tmp_path / "log.csv"}))


def ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


def test_the_first_ctrl_c_says_that_it_is_saving(site, tmp_path, caplog):
    with pytest.raises(Interrupted):
        powerctl.run(site(), out=tmp_path, progress=ctrl_c)
    assert f"saving the run so far in {tmp_path}" in caplog.text


@pytest.mark.parametrize("during", [(page, "report_html"), (powerctl.Emulator, "result")])
def test_the_second_ctrl_c_keeps_the_series_and_says_so(
    site, tmp_path, caplog, monkeypatch, during
):
    whole = powerctl.run(site(), out=tmp_path).timeseries
    monkeypatch.setattr(*during, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        powerctl.run(site(), out=tmp_path, overwrite=True, progress=ctrl_c)
    kept = pd.read_parquet(tmp_path / "incomplete/timeseries.parquet")
    assert len(kept) and kept.equals(whole[: len(kept)])
    assert f"Kept the series up to {len(kept) / 100:g} s in {tmp_path}/incomplete" in caplog.text
    assert powerctl.load(tmp_path / "incomplete") == site()
    assert powerctl.open_run(tmp_path).timeseries.equals(whole)


@pytest.mark.slow
def test_a_run_that_outgrows_the_disk_says_that_it_is_lost(site, tmp_path):
    powerctl.run(site())  # so that the kernels are in the cache
    done = subprocess.run(
        [*COMMAND, "--set=run.duration_s=1e4", "--out", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and done.stderr.endswith("s emulated so far are lost.\n")


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_console_gets_the_verdict(tmp_path, encoding):
    done = subprocess.run(
        [*COMMAND, "--set=run.duration_s=4", "--out", tmp_path / "Łódź"],
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
    )
    assert done.returncode == 0 and done.stdout.startswith(b"The site holds")
