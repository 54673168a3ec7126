"""What if? The futures are what the live run would do, and asking leaves it alone."""

import threading
from contextlib import closing

import numpy as np
import pytest
from dash.html import Table
from playwright.sync_api import expect

import powerctl
from powerctl.dashboard.address import Choices
from powerctl.dashboard.futures import WITH, WITHOUT, Question
from powerctl.dashboard.library import Library
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.room import LIVE, Room
from powerctl.dashboard.views import what_if


@pytest.mark.slow
def test_each_future_is_what_the_live_run_then_does(serve, small, screen, page):
    scenario = small({"rack_battery": False, "run.step_s": 0.1, "run.duration_s": 65})
    live = (served := serve(scenario, paused_at_s=5)).room.live
    screen.open_without_charts(served.url)
    screen.fill_event("Utility loss", Duration="20")
    page.click("#ask-event")
    screen.says("answer", "Without it: Site holds")
    screen.says("answer", "With it: Does not hold")
    assert (live.in_force.time_s, live.in_force.orders) == (5, [])

    screen.choose("what-if-kind", "Ceiling (MW)")
    page.fill("#ahead", "1")
    screen.type("what-if-key-value", "1.8")
    screen.says("answer", "Ceiling: 1.8 MW, ramp 10 s")
    screen.until_drawn("futures", "plot._fullData.some((each) => each.y?.at(-1) == 1.8)")
    page.dblclick("#apply")
    screen.tells("good", "Ceiling (MW) is applied")
    expect(page.locator("#apply")).to_be_hidden()
    live.step(60 - 0.1)
    futures = {label: each.column("grid_mw") for label, each in live.what_if.futures.items()}
    assert np.array_equal(futures[WITH], live.snapshot().column("grid_mw")[50:])
    assert np.array_equal(futures[WITHOUT], powerctl.run(scenario).timeseries["grid_mw"][50:])


@pytest.fixture
def answer(until, tmp_path):
    """Return the table's rows, each as the two futures' cells, and the columns that are drawn."""

    def ask(scenario, event):
        with closing(Room(scenario, Library(tmp_path))) as room:
            room.live.step(1)
            room.live.ask(Question(event["kind"], {}, "It", 30), [event])
            until(lambda: len(room.live.what_if.futures) == 2)
            panes = what_if.draw(room, room.live.snapshot(), Choices("what-if", LIVE, {}))
        _, body = next(e for e in panes["answer.children"] if isinstance(e, Table)).children
        cells = ([cell.children for cell in row.children] for row in body.children)
        drawn = [each.get("meta") for each in panes["futures.figure"]["data"]]
        return {row[0]: row[1:3] for row in cells}, drawn

    return ask


def test_a_bus_that_is_dead_throughout_is_shown_with_the_ups_that_carries_it(site, answer):
    ups = {"power_mw": 5, "energy_mwh": 0.1}
    scenario = site({"run.step_s": 0.1, "buildings.hall.ups": ups})
    rows, drawn = answer(scenario, {"kind": "utility_loss"})
    assert rows["Bus dead (s)"] == ["0", "30"] and "voltage_pu" in drawn
    assert rows["Frequency, highest (Hz)"] == ["60", "–"]
    without, with_it = map(float, rows["All UPS batteries, lowest"])
    assert with_it < 0.9 < without


def test_a_meters_log_has_no_throughput(site, answer, tmp_path):
    (log := tmp_path / "meter.csv").write_text("time_s,power_mw\n0,1\n50,2\n100,1\n")
    keys = {"jobs.pretrain.trace": str(log), "jobs.pretrain.trace_scope": "site"}
    rows, drawn = answer(site(keys, exact=False), {"kind": "ceiling", "ceiling_mw": 50})
    assert "Meter, peak (MW)" in rows and "Throughput while running" not in rows
    assert "gpu_cap_mean_w" not in drawn


def test_a_dip_shows_its_voltage_and_the_work_that_it_costs(small, answer):
    dip = {"kind": "voltage_dip", "voltage_pu": 0.3, "duration_s": 2}
    rows, drawn = answer(small({"rack_battery": False, "run.step_s": 0.1}), dip)
    assert rows["Voltage, lowest (pu)"] == ["1", "0.3"]
    without, with_it = map(float, rows["Goodput since the start"])
    assert with_it < 0.2 < 0.9 < without
    assert float(rows["Throughput while running"][1]) > 0.9  # an outage is no slow pace
    assert "voltage_pu" in drawn


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("runs_ahead = False\n  def step(self, t): pass", None),
        ("def step(self, t): assert t.time_s < 3", "stops at 3 s"),
    ],
)
def test_a_controller_that_cannot_go_ahead_is_named(small, until, tmp_path, body, words):
    (tmp_path / "own.py").write_text(f"class Own:\n  {body}")
    asked = Question("leak", {}, "Leak", 10), [{"kind": "leak"}]
    with closing(LiveRun(small({"controller.kind": f"{tmp_path}/own.py:Own"}), 1, False)) as live:
        if words is None:
            with pytest.raises(powerctl.InputError, match="cannot be run ahead"):
                live.ask(*asked)
        else:
            live.ask(*asked)
            until(lambda: not live.what_if.working)
            assert words in live.what_if.error
        assert not live.fault


SLOW_AHEAD = """
import threading, time

class Own:
    def step(self, telemetry):
        if (name := threading.current_thread().name) in ("outlook", "what if"):
            open(name, "w").close()
            time.sleep(0.2)
"""


@pytest.mark.parametrize("thread", ["outlook", "what if"])
def test_no_fork_goes_on_after_the_run_is_closed(small, until, tmp_path, monkeypatch, thread):
    """At 0.2 s a turn, either fork would take longer than closing waits for it."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(SLOW_AHEAD)
    before = set(threading.enumerate())
    with closing(LiveRun(small({"controller.kind": "own.py:Own"}), playing=False)) as live:
        live.step(1)
        if thread == "what if":
            live.ask(Question("pause_job", {}, "Pause", 3600), [{"kind": "pause_job"}])
        until((tmp_path / thread).exists)
    assert thread not in {each.name for each in set(threading.enumerate()) - before}
