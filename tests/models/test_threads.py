import pandas as pd
import pytest

import powerctl


@pytest.mark.slow
def test_the_series_is_the_same_on_any_number_of_threads():
    events = [
        {"kind": "pump_failure", "at_s": 1, "target": "b-3"},
        {"kind": "utility_loss", "at_s": 2.345, "duration_s": 3, "target": "b-5"},
    ]
    tables = {
        "run": {"duration_s": 25},
        "site": {"ceiling_mw": 300},
        "buildings": {"b": {"count": 20, "racks": 130}},
        "jobs": {"first": {"racks": 700}, "pretrain": {}},
        "capacitor": {},
        "rack_battery": {},
        "events": events,
    }
    results = []
    for threads in (1, 2, 4):
        emulator = powerctl.Emulator(powerctl.load(tables))
        emulator.plant.threads = threads
        emulator.advance(25)
        results.append(emulator.result())
    assert "heat_shutdown" in set(results[0].events.kind)
    for result in results[1:]:
        pd.testing.assert_frame_equal(result.timeseries, results[0].timeseries, check_exact=True)
        pd.testing.assert_frame_equal(result.events, results[0].events)
