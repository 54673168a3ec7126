"""The event log of a page names no keys. events.csv keeps them."""

import pytest

import powerctl
from powerctl.report.key_words import setting_words
from powerctl.report.timeline import Timeline, run_lines


def test_a_run_s_orders_are_logged_in_words(site):
    events = [
        {"kind": "ceiling", "ceiling_mw": 50, "ramp_s": 2, "duration_s": 9},
        {"kind": "set", "key": "cooling.supply_c", "value": 31, "at_s": 1, "duration_s": 1},
        {"kind": "pump_failure", "target": "hall/row-1", "count": 1, "at_s": 3},
        {"kind": "voltage_dip", "voltage_pu": 0.95, "at_s": 4, "duration_s": 0.5},
    ]
    result = powerctl.run(site({"run.duration_s": 4.2}, *events))
    assert [(each.label, each.words) for each in run_lines(result) if each.kind != "job_start"] == [
        ("ceiling", "50 MW, ramp 2 s, for 9 s"),
        ("Cooling supply 31 °C", "for 1 s"),
        ("set end", "Cooling supply"),
        ("pump failure", "hall/row-1: count 1"),
        ("voltage dip", "voltage 0.95 pu, for 0.5 s"),
    ]
    assert "cooling.supply_c=31, duration_s=1" in set(result.events["detail"])


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("capacitor.enabled", False, "Capacitor trays off"),
        ("buildings.hall_a.capacitor.enabled", "True", "Capacitor trays of hall_a on"),
        ("generators.gas.dispatch_mw", 40.0, "Dispatch of gas 40 MW"),
        ("site_storage.ramp_mw_per_s", 0.5, "Site storage ramp 0.5 MW/s"),
        ("site_storage.hold_ceiling", False, "Site storage hold ceiling off"),
    ],
)
def test_a_setting_is_named_with_its_place_and_unit(key, value, words):
    assert setting_words(key, value) == words


def test_kinds_are_words_and_other_text_is_left_alone():
    entries = [(0, "scheduled", "", "feed_loss at 9 s"), (1, "ups_empty", "my_hall", "a=b")]
    entries.append((2, "job_interrupted", "j", "utility_loss in my_hall: it restarts"))
    assert [(each.label, each.words) for each in Timeline(entries).lines()] == [
        ("scheduled", "feed loss at 9 s"),
        ("UPS empty", "my_hall: a=b"),
        ("job interrupted", "j: utility loss in my_hall: it restarts"),
    ]
