"""A run that is read as it goes must come to the findings of one that is read whole."""

import numpy as np
import pandas as pd
import pytest

from powerctl.limits.assessment import assess_rules
from powerctl.limits.meter_record import MeterRecord
from powerctl.limits.readings import Power, Traced
from powerctl.limits.so_far import SoFar
from powerctl.scenario.limits import Limit

STEP_S = 0.1
TIME_S = np.arange(6000) * STEP_S
BAND = Limit(kind="spectrum", low_hz=0.05, high_hz=5, max_mw=2.5)


@pytest.mark.parametrize(
    ("rule", "mw"),
    [
        (BAND, 50 + 20.0 * (TIME_S > 30)),
        (BAND, 50 + 5 * np.sin(2 * np.pi * 0.03 * TIME_S)),
        (Limit(kind="ramp", window_s=20, max_mw=10, or_longer=True), 0.6 * TIME_S),
    ],
)
def test_looks_along_the_way_end_at_the_whole_runs_finding(rule, mw):
    so_far, meter = SoFar(100, STEP_S, STEP_S, Traced()), MeterRecord()
    for part in np.split(mw, 40):
        meter.append(part)
        [live] = so_far.look({"rule": rule}, meter)
    [whole] = assess_rules(Power.of(mw, STEP_S), {"rule": rule}, 100)
    assert live["verdict"] == whole["verdict"]
    assert live["measured"] == pytest.approx(whole["measured"], rel=0.02)


def test_the_meters_record_is_saved_whole(tmp_path):
    meter = MeterRecord()
    meter.append(TIME_S)
    meter.write(tmp_path / "meter.parquet")
    assert pd.read_parquet(tmp_path / "meter.parquet").grid_mw.to_numpy() == pytest.approx(TIME_S)
