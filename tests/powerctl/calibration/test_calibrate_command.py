"""`powerctl calibrate`, and the files that it writes."""

import json
from pathlib import Path

import pytest

import powerctl

SITE = """# Our hall
extends = "base.toml"

[jobs.pretrain]  # the big one
racks = 2
compute_level = 0.95  # from the vendor

# Measured on the roof
[weather]
file = "data/air.csv"
"""
BASE = """[site]
ceiling_mw = 1
[buildings.hall]
racks = 4
platform = "hgx-h100"
[site_storage]
power_mw = 0.1
energy_mwh = 0.1
"""
CAPS = "cap_w,throughput,gpu_power_w\n350,60,340\n525,85,470\n700,100,540\n"


@pytest.fixture
def files(cli):
    Path("in/data").mkdir(parents=True)
    for name, text in {"site.toml": SITE, "base.toml": BASE, "caps.csv": CAPS}.items():
        Path("in", name).write_text(text)
    Path("in/data/air.csv").write_text("hour,dry_bulb_c\n0,20\n1,21\n2,22\n")


def test_the_users_file_keeps_its_comments_and_its_inputs(cli, files):
    settings = ("--set", "run.duration_s=5", "--set", "site_storage=false")
    arguments = ("--caps", "in/caps.csv", "--out", "out/deep/fit.toml", "--json", *settings)
    done = cli("calibrate", "in/site.toml", *arguments)
    printed, text = json.loads(done.stdout), Path("out/deep/fit.toml").read_text()
    assert done.returncode == 0
    assert {"fitted", "errors", "warnings"} <= set(printed)
    for kept in (
        "# Our hall",
        "# the big one",
        "from the vendor",
        "# Measured on the roof\n[weather]",
    ):
        assert kept in text
    assert text.count("# fitted to 3 caps") == 2
    assert 'file = "../../in/data/air.csv"' in text
    scenario = powerctl.load("out/deep/fit.toml")
    assert {each: scenario.value_of(each) for each in scenario.fitted_ranges()} == printed["fitted"]
    assert (scenario.run.duration_s, scenario.site_storage) == (5, None)

    again = ("out/deep/fit.toml", "--caps", "in/caps.csv", "--out", "out/deep/fit.toml", "--force")
    assert cli("calibrate", *again).returncode == 0
    assert Path("out/deep/fit.toml").read_text() == text


@pytest.mark.parametrize(
    "jobs",
    [
        "jobs = {pretrain = {racks = 2}}",
        "jobs.pretrain.racks = 2",
        "[jobs]\npretrain = {racks = 2}",
        '[jobs."pre train"]\n[run]\nseed = 1\n[jobs.other]\nracks = 1\nbuildings = ["hall"]',
    ],
)
def test_any_way_of_writing_a_table_takes_the_fit(cli, files, jobs):
    Path("in/site.toml").write_text(f"{jobs}\n{BASE}")
    done = cli("calibrate", "in/site.toml", "--caps", "in/caps.csv", "--out", "fit.toml", "--json")
    scenario, fitted = powerctl.load("fit.toml"), json.loads(done.stdout)["fitted"]
    assert len(fitted) == 2
    assert {each: scenario.value_of(each) for each in scenario.fitted_ranges()} == fitted


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--out a.toml", "--caps, --trace or both"),
        ("--caps in/caps.csv --out a.txt", "End its name with .toml"),
        ("--caps in/caps.csv --out in/site.toml", "already exists"),
        ("--caps in/caps.csv --out a.toml --job pretrian", "Did you mean 'pretrain'"),
        ("--caps in/caps.csv --out a.toml --period-s 3", "Give --trace too"),
        ("--caps in/none.csv --out a.toml", "none.csv"),
        ("--trace in/caps.csv --out a.toml --scope rack", "Use gpu, node or site"),
        ("--trace in/caps.csv --out a.toml --limit-w nan", "--limit-w is nan"),
        ("--caps in/caps.csv --out a.toml --gpu-limit-w 500", "--gpu-limit-w"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(cli, files, arguments, words):
    done = cli("calibrate", *arguments.split())
    assert done.returncode == 2
    assert words in done.stderr
    assert not list(Path().glob("a.*"))


@pytest.mark.slow
def test_the_page_draws_measured_against_modelled(cli, files, hall, series, log, page):
    path = log(series(hall(keys={"run.duration_s": 60})))
    done = cli(
        "calibrate", "in/site.toml", "--trace", path, "--caps", "in/caps.csv", "--out", "f.toml"
    )
    assert "Could not determine checkpoint_every_s" in done.stdout
    page.goto(Path("f.html").resolve().as_uri())
    page.wait_for_selector(".js-plotly-plot")
    assert page.locator(".legendtext", has_text="Modelled").count() == 3
