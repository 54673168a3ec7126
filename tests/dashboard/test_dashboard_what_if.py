"""What if? The futures are what the live run would do, and asking leaves it alone."""

from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

import powerctl
from powerctl.dashboard.futures import WITH, WITHOUT, Question
from powerctl.dashboard.live import LiveRun


def test_each_future_is_what_the_live_run_then_does(serve, small, screen, page):
    scenario = small({"rack_battery": False, "run.step_s": 0.05, "run.duration_s": 65})
    live = (served := serve(scenario, paused_at_s=5)).room.live
    screen.open(served.url)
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
    live.step(60 - 0.05)
    futures = {label: each.column("grid_mw") for label, each in live.what_if.futures.items()}
    assert np.array_equal(futures[WITH], live.snapshot().column("grid_mw")[100:])
    assert np.array_equal(futures[WITHOUT], powerctl.run(scenario).timeseries["grid_mw"][100:])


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
