"""Limits in a run, and `powerctl check`."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.limits.assessment import assess
from powerctl.results import wording

SWING = {"kind": "range", "window_s": 5, "max_mw": 10}
FILE = '[limits.swing]\nkind = "range"\nwindow_s = 5\nmax_mw = 10\n'
SHORT = ("single-job", "--set", "run.duration_s=30")


def write_trace(time_s, power_w):
    rows = np.column_stack([time_s, power_w])
    np.savetxt("meter.csv", rows, "%.3f", ",", header="time_s,power_w", comments="")


def test_a_limit_decides_whether_the_site_holds(site):
    uncooled = {"buildings.hall.cooling": "none"}  # so that every window has the whole swing
    free = powerctl.run(site(uncooled))
    assert free.summary["limits"] == []
    swing_mw = np.ptp(free.timeseries["grid_mw"])
    for share, holds in ((1.01, True), (0.99, False)):
        scenario = site(uncooled | {"limits.swing": SWING | {"max_mw": share * swing_mw}})
        summary = powerctl.run(scenario).summary
        assert summary["holds"] == holds
        assert summary["limits"][0]["measured_mw"] == approx(swing_mw)
        assert summary["limits"] == assess(free.timeseries["grid_mw"], 0.01, scenario)
    assert "limit swing failed" in wording.reasons(summary)[0]


def test_a_limit_that_is_not_assessed_does_not_hold_and_says_why(site):
    summary = powerctl.run(site({"site.grid_rules": ["lipa-2026"]})).summary
    reasons = " ".join(wording.reasons(summary))
    assert not summary["holds"]
    assert "set run.duration_s" in reasons
    assert "set run.step_s" in reasons


def test_a_run_that_kept_only_its_end_cannot_pass(site):
    emulator = powerctl.Emulator(site({"limits.swing": SWING}), history_s=10)
    emulator.advance(40)
    assert emulator.result().summary["limits"][0]["verdict"] == "not_assessed"


@pytest.mark.slow
def test_a_saved_run_repeats_without_its_limits_file(cli, page):
    Path("mine.toml").write_text(FILE)
    limits = ("--limits", "mine.toml", "--limits", "ercot-2026", "--set", "limits.swing.max_mw=90")
    done = cli("run", *SHORT, *limits, "--out", "a", "--strict", "--json")
    found = json.loads(done.stdout)["limits"]
    verdicts = {each["name"]: each["verdict"] for each in found}
    assert (done.returncode, verdicts) == (1, {"ercot-2026.swing": "fail", "swing": "pass"})
    Path("mine.toml").unlink()
    assert powerctl.run(powerctl.load("a")).summary["limits"] == found
    assert json.loads(cli("check", "a", "--json").stdout) == found

    page.goto(Path("a/report.html").absolute().as_uri())
    section = page.locator("section", has_text="Grid limits")
    section.locator(".scatterlayer .trace").nth(2).wait_for(state="attached")
    for words in ("not proof of compliance", "Butterworth", "proposed"):
        assert words in section.inner_text()


def test_check_reads_a_trace(cli):
    Path("mine.toml").write_text(FILE)
    time_s = np.arange(600) / 10
    write_trace(time_s, 50e6 + 8e6 * (time_s >= 20))
    done = cli("check", "meter.csv", "--limits", "mine.toml", "--json")
    (found,) = json.loads(done.stdout)
    assert (done.returncode, found["verdict"]) == (0, "pass")
    assert (found["measured_mw"], found["at_s"]) == (approx(8), approx(20, abs=0.11))
    coarse = cli("check", "meter.csv", "--limits", "ercot-2026")
    assert coarse.returncode == 1
    assert "not assessed" in coarse.stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no limits in it"),
        ("[site]\nceiling_mw = 1", "site: unknown key"),
        (FILE.replace("window_s", "windw_s"), "Did you mean 'window_s'"),
        (FILE.replace("max_mw = 10", ""), "Add max_mw or max_share"),
        (FILE.replace("range", "spectrum"), "Add low_hz and high_hz"),
        (FILE.replace("range", "spectrum") + "low_hz = 0.1\nhigh_hz = 1", "at least 20"),
        (FILE.replace("10", "11"), "an earlier file has that name"),
    ],
)
def test_a_bad_limits_file_is_named(cli, text, words):
    Path("good.toml").write_text(FILE)
    Path("bad.toml").write_text(text)
    done = cli("run", *SHORT, "--limits", "good.toml", "--limits", "bad.toml")
    assert done.returncode == 2
    assert "bad.toml" in done.stderr
    assert words in done.stderr


def test_bundled_limits_are_listed_and_suggested(cli):
    assert "proposed" in json.loads(cli("list", "--json").stdout)["limits"]["ercot-2026"]
    for given in (("--limits", "ercot"), ("--set", 'site.grid_rules=["ercot"]')):
        assert "Did you mean 'ercot-2026'" in cli("run", *SHORT, *given).stderr


def test_a_trace_with_a_hole_cannot_pass(cli):
    Path("mine.toml").write_text(FILE)
    time_s = np.delete(np.arange(600) / 10, slice(200, 300))
    write_trace(time_s, np.full(len(time_s), 50e6))
    (found,) = json.loads(cli("check", "meter.csv", "--limits", "mine.toml", "--json").stdout)
    assert found["verdict"] == "not_assessed"


@pytest.mark.parametrize(("window_s", "warns"), [(1, True), (2, False)])
def test_check_warns_of_a_ramp_one_reading_long(cli, tmp_path, window_s, warns):
    rows = (f"{second},{50 + second % 7}\n" for second in range(30))
    (tmp_path / "meter.csv").write_text("time_s,Load (MW)\n" + "".join(rows))
    rule = f'[limits.up]\nkind = "ramp"\nwindow_s = {window_s}\nmax_mw = 8\n'
    (tmp_path / "rule.toml").write_text(rule)
    done = cli("check", "meter.csv", "--limits", "rule.toml")
    assert (done.returncode, "half its size" in done.stderr) == (0, warns)
