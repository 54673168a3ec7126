"""Events that are ended or taken back while the run goes on."""

import pytest

import powerctl

SHORT = {"run.duration_s": 12, "run.step_s": 0.05}


@pytest.mark.parametrize(
    "event",
    [
        {"kind": "pause_job"},
        {"kind": "pump_failure", "target": "hall/row-1", "count": 1},
        {"kind": "ceiling", "ceiling_mw": 50, "ramp_s": 2, "duration_s": 8},
        {"kind": "set", "key": "weather.dry_bulb_c", "value": 35},
    ],
)
def test_an_end_equals_a_duration(site, event):
    end = {"kind": "end", "at_s": 5, "event": event["kind"], "target": event.get("target")}
    ended = powerctl.run(site(SHORT, event | {"at_s": 2}, end))
    timed = powerctl.run(site(SHORT, event | {"at_s": 2, "duration_s": 3}))
    assert ended.timeseries.equals(timed.timeseries)
    assert ended.events["kind"].equals(timed.events["kind"])


def test_an_announced_cut_that_is_ended_never_comes(site):
    cut = {"kind": "ceiling", "ceiling_mw": 1, "notice_s": 6}
    end = {"kind": "end", "event": "ceiling"}
    result = powerctl.run(site(SHORT, cut, end | {"at_s": 3}, end | {"at_s": 4}))
    assert set(result.timeseries["ceiling_mw"]) == {100}
    assert list(result.events["kind"]) == ["ceiling", "ceiling_end", "end_missed"]


def test_a_key_whose_event_was_ended_no_longer_conflicts(site):
    dry, wet = ({"kind": "set", "key": f"weather.{each}_bulb_c"} for each in ("dry", "wet"))
    end = {"kind": "end", "event": "set", "key": wet["key"], "at_s": 2}
    events = wet | {"value": 24}, end, dry | {"value": 10, "at_s": 3}
    assert powerctl.run(site(SHORT, *events)).timeseries["dry_bulb_c"].iloc[-1] == 10
    with pytest.raises(powerctl.InputError, match="Did you mean 'leak'"):
        site(SHORT, {"kind": "end", "event": "leek"})


def test_a_cancelled_event_leaves_no_trace(site):
    emulator = powerctl.Emulator(site(SHORT, {"kind": "utility_loss", "at_s": 5}))
    emulator.advance(2)
    emulator.cancel(emulator.scenario.events[0])
    emulator.advance(10)
    assert emulator.scenario.events == []
    assert emulator.series().equals(powerctl.run(site(SHORT)).timeseries)
