"""A log keeps its peaks and troughs, wherever its readings fall on the even grid."""

import numpy as np
import pytest

from powerctl.traces import TraceOptions, read_trace
from powerctl.traces.devices import summing

ROWS, SPIKES = 600, np.arange(20, 600, 29)


def clock_s(kind):
    even_s, draw = np.arange(ROWS, dtype=float), np.random.default_rng(1)
    if kind == "slips":
        return even_s - 0.5 * (even_s > 100)
    return even_s + draw.uniform(-0.2, 0.2, ROWS)


@pytest.mark.parametrize("kind", ["slips", "jitters"])
@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("meters", [1, 2])
@pytest.mark.parametrize("fine_points", [summing.FINE_POINTS, 0], ids=["short", "long"])
def test_each_lone_reading_is_kept_whole(tmp_path, monkeypatch, kind, way, meters, fine_points):
    monkeypatch.setattr(summing, "FINE_POINTS", fine_points)  # a long log is not oversampled
    time_s, kw = clock_s(kind), np.full(ROWS, 300.0)
    kw[SPIKES] += way * 110
    header = ",".join(["time_s", *(f"meter{each}_kw" for each in range(meters))])
    path = tmp_path / "log.csv"
    np.savetxt(path, np.c_[time_s, *[kw] * meters], "%.4f", ",", header=header, comments="")
    trace = read_trace(path, TraceOptions(power_column="*"))
    excess_w = way * (trace.power_w / meters - 300e3)
    near = abs(trace.time_s - (time_s - time_s[0])[SPIKES, None]) < 1
    assert (near * excess_w).max(axis=1) == pytest.approx(110e3)
    assert excess_w.min() == pytest.approx(0, abs=1e-3)
    area = np.trapezoid(way * (kw - 300) * 1e3, time_s)
    assert np.trapezoid(excess_w, trace.time_s) == pytest.approx(area, rel=0.05)


def test_a_steady_ramp_keeps_its_slope(tmp_path):
    time_s, path = clock_s("jitters").round(3), tmp_path / "log.csv"
    np.savetxt(path, np.c_[time_s, 300 + time_s], "%.3f", ",", header="time_s,kw", comments="")
    trace = read_trace(path)
    assert np.diff(trace.power_w) / np.diff(trace.time_s) == pytest.approx(1e3)
