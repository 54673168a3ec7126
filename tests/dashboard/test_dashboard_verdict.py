"""The live page, the saved run and `powerctl check` give one verdict."""

import json
import random
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

import powerctl
from powerctl.dashboard import live as live_module
from powerctl.dashboard.library import SavedRun
from powerctl.dashboard.live import LiveRun
from powerctl.limits import meter_record
from powerctl.limits.assessment import assess_rules
from powerctl.limits.readings import Power
from powerctl.scenario.bodies import gather

COARSE = {"run.step_s": 0.1}
RAMP = {"kind": "ramp", "window_s": 20, "max_mw": 0.5}


@pytest.mark.slow
def test_an_hour_of_the_untouched_prometheus_never_warns(until):
    """It waits for a new outlook where the stores are hardest at work: in and after the pauses."""
    outlooks_s = {210, 230, 310, 350, 380, 450, 1800, 3600}
    with closing(LiveRun(powerctl.load("prometheus"), playing=False)) as live:
        for at_s in range(10, 3601, 10):
            live.step(10)
            if at_s in outlooks_s:
                until(lambda: not live.snapshot().verdict.looking_ahead)
            assert live.snapshot().verdict.words == "Site holds", at_s


@pytest.mark.slow
def test_a_run_saved_at_20_random_moments_has_the_live_verdict(small, until, tmp_path, monkeypatch):
    monkeypatch.setattr(live_module, "HISTORY_ROWS", 1000)
    events = [
        {"kind": "set", "key": "site_storage.power_mw", "value": 0.3, "at_s": 20},
        {"kind": "pump_failure", "count": 1, "target": "hall/row-1", "at_s": 70, "duration_s": 3},
        {"kind": "ceiling", "ceiling_mw": 0.9, "at_s": 110, "grace_s": 60, "duration_s": 55},
        {"kind": "leak", "at_s": 230},
    ]
    scenario = small(COARSE | {"limits.ramp": RAMP | {"max_mw": 5, "window_s": 40}}, *events)
    seen = set()
    with closing(LiveRun(scenario, playing=False)) as live:
        for at_s in sorted(random.Random(3).sample(range(1, 300), 20)):
            live.step(at_s - live.in_force.time_s)
            until(lambda: not live.snapshot().verdict.looking_ahead)
            shown = live.snapshot().verdict
            live.save(tmp_path / str(at_s))
            saved = SavedRun(tmp_path / str(at_s))
            assert saved.snapshot().verdict == shown
            again = powerctl.run(saved.result().scenario).summary  # with a judge of its own
            for name in ("holds", "sustained", "failures"):
                assert again[name] == saved.result().summary[name]
            seen.add(shown.words)
    assert seen == {"Limits not assessed", "Site holds", "Holds, not sustained", "Does not hold"}


def test_findings_so_far_are_those_of_the_whole_series(small, monkeypatch):
    monkeypatch.setattr(live_module, "HISTORY_ROWS", 1000)
    monkeypatch.setattr(meter_record, "BLOCK", 4096)
    scenario = small({"run.duration_s": 200}, {"kind": "pause_job", "at_s": 131, "duration_s": 9})
    rules = gather(["ercot-2026", "atc-2026", "lipa-2026", "aeso-2026"], {})
    with closing(LiveRun(scenario, playing=False)) as live:
        for _ in range(16):
            live.step(12.5)
            found = live.findings(rules)
    meter_mw = powerctl.run(scenario).timeseries["grid_mw"].to_numpy()
    for ours, whole in zip(found, assess_rules(Power.of(meter_mw, 0.01), rules, 3), strict=True):
        # A spectrum's windows fall elsewhere, and each is within 4 % of a transient's height.
        share = 0.04 if "band" in ours["name"] else 1e-6
        assert ours["verdict"] == whole["verdict"]
        assert (ours["measured_mw"] or 0) == pytest.approx(whole["measured_mw"] or 0, rel=share)


@pytest.mark.slow
def test_a_limit_that_failed_stays_failed_everywhere(serve, site, screen, page, cli, monkeypatch):
    monkeypatch.setattr(live_module, "HISTORY_ROWS", 1000)
    pause = {"kind": "pause_job", "at_s": 70, "duration_s": 10}
    keys = COARSE | {"buildings.hall.racks": 200, "jobs.pretrain.swing": 0}
    served = serve(site(keys, pause), paused_at_s=500)
    assert served.room.live.snapshot().column("time_s")[0] > 200
    screen.open(f"{served.url}#grid?limits=aeso-2026", "swing-chart")
    screen.says("findings", "aeso-2026.rampfail")
    screen.says("sources", "AESO (Alberta): guide")
    worst = page.inner_text("#findings td:nth-child(3)")

    page.click("#tab-runs")
    page.dblclick("#save-run")
    screen.tells("good", "Its verdict: Site holds")
    (folder,) = Path("runs").iterdir()
    page.goto(f"{served.url}#grid?limits=aeso-2026&run={folder.as_posix()}")
    screen.says("detail-time", "saved run")
    screen.says("findings", f"aeso-2026.rampfail{worst}")
    checked = cli("check", folder, "--limits", "aeso-2026", "--json")
    assert json.loads(checked.stdout)[0]["measured_mw"] == pytest.approx(
        float(worst.removesuffix(" MW")), rel=1e-3
    )
    assert (checked.returncode, "The site holds" in checked.stderr) == (1, True)


def test_what_fails_is_logged_and_marked_and_its_cause_is_kept(serve, small, screen, page):
    keys = {"buildings.hall.racks": 40, "rack_battery.energy_kwh": 0.5, "site.ceiling_mw": 9}
    cut = {"kind": "ceiling", "ceiling_mw": 1, "grace_s": 8, "at_s": 2}
    served = serve(small(keys | {"controller.kind": "none"}, cut), paused_at_s=5)
    screen.open(served.url)
    screen.says("verdict-reason", "A grace period runs for another 5 s")
    screen.says("detail-headroom", "grace, 5 s left")
    screen.says("basis", "1 s mean")
    expect(page.locator("#tile-headroom")).to_have_class("warn")

    served.room.live.step(10)
    served.room.live.inject({"kind": "utility_loss"})
    served.room.live.step(40)
    screen.says("verdict-reason", "First at 10 s, the meter went over the ceiling")
    screen.says("verdict-reason", "40 racks lost power")
    expect(page.locator("#log li.bad", has_text="over the ceiling")).to_contain_text("10.0 s")
    expect(page.locator("#log li", has_text="racks dropped")).to_contain_text("40 racks lost")
    screen.says("log", "utility loss")
    expect(screen.marks("power-chart").filter(has_text="over the ceiling")).to_have_count(1)
