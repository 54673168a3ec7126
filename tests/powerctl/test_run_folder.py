import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.report.charts import amplitude_spectrum
from powerctl.report.thinning import keep_extremes

SHORT = ("run", "single-job", "--set", "run.duration_s=20")


def test_a_run_writes_its_folder_and_repeats_from_it(cli):
    done = cli(*SHORT, "--out", "a", "--json")
    names = ["devices.parquet", "events.csv", "report.html", "scenario.toml", "summary.json"]
    names.append("timeseries.parquet")
    assert sorted(each.name for each in Path("a").iterdir()) == names
    assert json.loads(done.stdout) == json.loads(Path("a/summary.json").read_text())
    assert cli("run", "a/scenario.toml", "--out", "b").stdout.startswith("The site holds")
    assert pd.read_parquet("a/timeseries.parquet").equals(pd.read_parquet("b/timeseries.parquet"))


def test_strict_and_what_gave_way(cli):
    tight = (*SHORT, "--set", "site.ceiling_mw=50", "--set", "controller.kind=none")
    assert cli(*tight).returncode == 0
    done = cli(*tight, "--strict")
    assert done.returncode == 1
    assert done.stdout.startswith("The site does not hold.\nFirst at 0 s, the meter went over")


def test_a_run_is_not_overwritten_unasked(cli):
    cli(*SHORT, "--out", "a")
    before = Path("a/summary.json").read_text()
    assert cli(*SHORT, "--out", "a").returncode == 2
    assert Path("a/summary.json").read_text() == before
    assert cli(*SHORT, "--out", "a", "--force", "--set", "run.duration_s=5").returncode == 0
    assert len(powerctl.open_run("a").timeseries) == 500


@pytest.mark.slow
def test_ctrl_c_leaves_a_readable_run(tmp_path):
    command = [
        sys.executable,
        "-m",
        "powerctl",
        *SHORT,
        "--set",
        "run.duration_s=4e5",
        "--out",
        tmp_path,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (tmp_path / "timeseries.parquet.partial").exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[0].startswith("Interrupted at")
    saved = powerctl.open_run(tmp_path)
    assert (process.returncode, saved.summary["status"]) == (130, "interrupted")
    assert len(saved.timeseries) == round(saved.summary["duration_s"] / 0.01) > 0


def test_export_resamples_across_blocks(cli):
    cli(*SHORT, "--set", "run.duration_s=400", "--set", "site.power_factor=0.8", "--out", "a")
    assert cli("export", "a", "a.csv", "--resample-s", "7").returncode == 0
    table, run = pd.read_csv("a.csv"), pd.read_parquet("a/timeseries.parquet")
    expected = run.grid_mw.groupby(run.index // 700).agg(["mean", "min", "max"])
    assert table[["grid_mw", "grid_mw_min", "grid_mw_max"]].to_numpy() == approx(
        expected.to_numpy()
    )
    assert table.grid_mvar.to_numpy() == approx(0.75 * table.grid_mw.to_numpy())
    assert cli("export", "a", "a.csv").returncode == 2


def test_the_series_can_be_read_during_a_run_with_bounded_history(site):
    emulator = powerctl.Emulator(site({"run.duration_s": 300}), history_s=20)
    emulator.advance(250.005)
    assert emulator.series(2).time_s.to_numpy() == approx(np.arange(24800, 25000) * 0.01)
    assert 2000 <= len(emulator.series()) <= 4000


def test_a_result_saves_and_plots(site, tmp_path):
    result = powerctl.run(site())
    assert powerctl.open_run(result.save(tmp_path / "a")).timeseries.equals(result.timeseries)
    assert "Utility meter" in [trace.name for trace in result.plot().data]


def test_thinning_keeps_a_lone_peak():
    values = np.zeros(1_000_003)
    values[[123_457, 1_000_001]] = 9, -4
    kept = keep_extremes(values, 500)
    assert len(kept) <= 504 and (values[kept].max(), values[kept].min()) == (9, -4)


@pytest.mark.parametrize("hertz", [0.25, 0.2583, 7.77])
def test_the_spectrum_reads_a_tones_amplitude(hertz):
    tone = 100 + 3 * np.sin(2 * np.pi * hertz * np.arange(30000) * 0.01)
    frequency, amplitude = amplitude_spectrum(tone, 0.01)
    assert (frequency[amplitude.argmax()], amplitude.max()) == approx((hertz, 3), rel=0.015)


@pytest.mark.slow
def test_the_report_draws_offline_and_keeps_names_as_text(site, tmp_path, page):
    powerctl.run(site({"name": "<img src=x>", "capacitor": {}}), out=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_selector(".scatterlayer .trace")
    assert page.inner_text("h1") == "The site holds and is sustained."
    assert page.locator(".lead").first.inner_text() == "<img src=x>"


def test_a_result_that_did_not_look_ahead_can_be_saved(site, tmp_path):
    emulator = powerctl.Emulator(site({"run.duration_s": 1}))
    emulator.advance(1)
    report = (emulator.result(look_ahead=False).save(tmp_path / "run") / "report.html").read_text()
    assert "The site holds." in report
