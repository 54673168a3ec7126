"""Each rule against closed forms."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from powerctl.limits import windows
from powerctl.limits.assessment import assess_rules
from powerctl.limits.readings import Power
from powerctl.scenario.bodies import bundled_bodies, gather
from powerctl.scenario.limits import Limit
from tests.validation.record import agrees

STEP_S = 0.01
TIME_S = np.arange(20_000) * STEP_S
STEP = 100 + 12.0 * (TIME_S >= 50)
RAMP = 100 + 0.3 * TIME_S


def sine(hertz, amplitude=4, phase=0.7):
    return 100 + amplitude * np.sin(2 * np.pi * hertz * TIME_S + phase)


def square(period_s, duty=0.5, swing=10.0):
    steps = round(period_s / STEP_S)
    return 100 + swing * (np.arange(len(TIME_S)) % steps < round(duty * steps))


def find(mw, step_s=STEP_S, interval_s=None, rating_mw=None, **keys):
    rules = {"rule": Limit(**{"max_mw": 10} | keys)}
    return assess_rules(Power.of(mw, step_s, interval_s), rules, rating_mw)[0]


def read(mw, **keys):
    return find(mw, **keys)["measured_mw"]


@pytest.mark.parametrize("kind", ["range", "ramp"])
def test_a_step_reads_its_height_at_its_time(kind):
    found = find(STEP, kind=kind, window_s=5)
    assert (found["measured_mw"], found["at_s"], found["margin_mw"]) == (12, 50, -2)
    assert found["verdict"] == "fail"
    assert find(STEP, kind=kind, window_s=5, max_mw=12)["verdict"] == "pass"


@pytest.mark.parametrize("kind", ["range", "ramp"])
@pytest.mark.parametrize("window_s", [5, 0.05, 0.047, 60])
def test_a_ramp_reads_its_slope_times_the_window(kind, window_s):
    agrees(
        "Range and ramp rules on a ramp",
        read(RAMP, kind=kind, window_s=window_s),
        0.3 * window_s,
        "MW",
    )
    assert read(-RAMP, kind=kind, window_s=window_s, average_s=3) == approx(0.3 * window_s)


@pytest.mark.parametrize("window_s", [0.5, 2, 3, 4])
def test_a_sine_and_a_square_wave(window_s):
    chord = 8 * abs(np.sin(np.pi * 0.25 * window_s))
    assert read(sine(0.25), kind="ramp", window_s=window_s) == approx(chord, abs=1e-3)
    assert read(sine(0.25), kind="range", window_s=window_s) == approx(
        chord if window_s < 2 else 8, abs=1e-3
    )
    assert read(square(4), kind="range", window_s=window_s) == 10
    assert read(square(4), kind="ramp", window_s=window_s) == (0 if window_s == 4 else 10)


def test_averaging_spreads_a_step_and_shrinks_a_sine():
    assert read(STEP, kind="ramp", window_s=1, average_s=4) == approx(3)
    averaged = read(sine(0.25), kind="range", window_s=5, average_s=1)
    assert averaged == approx(8 * np.sinc(0.25), rel=1e-3)


@pytest.mark.parametrize("hertz", [0.1, 0.1083, 0.25, 1 + 0.5 / 60, 1 + 0.0625 / 60, 3.337, 5])
@pytest.mark.parametrize("combine", ["largest", "sum"])
def test_a_tone_reads_its_amplitude_on_a_bin_or_between_two(hertz, combine):
    low_hz, high_hz = (0.1, 5) if combine == "largest" else (0.05, 6)
    keys = {"low_hz": low_hz, "high_hz": high_hz, "window_s": 60, "combine": combine}
    agrees(
        "Amplitude of a tone on or between FFT bins",
        read(sine(hertz), kind="spectrum", **keys),
        4,
        "MW",
        rel=0.01,
    )


@pytest.mark.parametrize("hertz", [0.2, 0.225, 0.31])
def test_a_tone_in_the_shortest_window(hertz):
    keys = {"low_hz": 0.2, "high_hz": 1, "window_s": 10}
    assert read(sine(hertz), kind="spectrum", **keys) == approx(4, rel=0.03)


def test_tones_add_up_inside_the_band_and_not_outside():
    mw = sine(0.53, 3) + sine(1.71, 2) + sine(9, 20)
    band = {"kind": "spectrum", "low_hz": 0.2, "high_hz": 5}
    assert read(mw, **band) == approx(3, rel=0.005)
    assert read(mw, **band, combine="sum") == approx(5, rel=0.005)


@pytest.mark.parametrize("duty", [0.5, 0.7])
@pytest.mark.parametrize(("harmonic", "low_hz", "high_hz"), [(1, 0.1, 5), (3, 0.7, 0.9)])
def test_a_square_wave_reads_its_fourier_terms(duty, harmonic, low_hz, high_hz):
    term = 20 / (np.pi * harmonic) * abs(np.sin(np.pi * harmonic * duty))
    keys = {"low_hz": low_hz, "high_hz": high_hz, "window_s": 60}
    assert read(square(3.7, duty), kind="spectrum", **keys) == approx(term, rel=0.01)


@pytest.mark.parametrize("at_s", [50, 50.6, 51.25, 52])
def test_a_pulse_reads_alike_wherever_it_falls_among_the_windows(at_s):
    """At the top of a Hann taper, a short pulse of area A reads 4 A ÷ the window."""
    pulse = 100 + 12.0 * (abs(TIME_S - at_s) < 0.045)
    keys = {"kind": "spectrum", "low_hz": 0.2, "high_hz": 1, "window_s": 20}
    assert read(pulse, **keys) == approx(4 * 12 * 0.09 / 20, rel=0.005)


def test_the_spectrum_of_a_step_and_of_a_ramp():
    keys = {"kind": "spectrum", "low_hz": 0.5, "high_hz": 5, "window_s": 20}
    found = find(STEP, **keys)
    assert found["measured_mw"] == approx(2 * 12 / (np.pi * 0.5 * 20), rel=0.03)
    assert found["at_s"] == approx(50, abs=1.3)
    assert read(RAMP, **keys) < 0.01


@pytest.mark.parametrize("phase", [0, 0.7, np.pi / 2])
@pytest.mark.parametrize(("hertz", "order"), [(0.1, 2), (0.05, 2), (1, 2), (4, 1), (0.25, 4)])
def test_the_filter_has_butterworths_gain_from_the_first_second(hertz, order, phase):
    gain = (1 + (0.1 / hertz) ** (2 * order)) ** -0.5 * (1 + (hertz / 4) ** (2 * order)) ** -0.5
    keys = {"low_hz": 0.1, "high_hz": 4, "filter_order": order, "window_s": 20}
    found = find(sine(hertz, phase=phase), kind="range", **keys)
    assert found["measured_mw"] == approx(8 * gain, rel=0.03)
    assert f"order-{order} Butterworth" in found["method"]


def test_a_filtered_step_undershoots_and_is_seen_while_the_filter_settles():
    keys = {"kind": "range", "window_s": 5, "low_hz": 0.1}
    with_undershoot = 12 * (1 + np.exp(-np.pi / 2))
    assert read(STEP, **keys) == approx(with_undershoot, rel=0.01)
    assert 12 <= read(STEP[4800:], **keys) <= with_undershoot  # 2 s in


def test_blocks_change_nothing(monkeypatch):
    mw = np.cumsum(np.random.default_rng(0).normal(size=5000))
    filtered = {"kind": "range", "window_s": 1, "low_hz": 1, "high_hz": 9}
    whole = find(mw, **filtered)
    monkeypatch.setattr(windows, "BLOCK", 7)
    mean = pd.Series(mw).rolling(30).mean()
    ranges = mean.rolling(101).max() - mean.rolling(101).min()
    for kind, expected in (("range", ranges), ("ramp", mean.diff(100).abs())):
        found = find(mw, kind=kind, window_s=1, average_s=0.3)
        assert found["measured_mw"] == approx(expected.max())
        assert found["at_s"] == approx(expected.round(9).idxmax() * STEP_S)
    assert find(mw, **filtered) == whole


@pytest.mark.parametrize(
    ("rows", "interval_s", "keys"),
    [
        (500, None, {"kind": "range", "window_s": 5}),
        (0, None, {"kind": "ramp", "window_s": 5}),
        (550, None, {"kind": "ramp", "window_s": 5, "average_s": 1}),
        (2000, None, {"kind": "range", "window_s": 5, "low_hz": 0.1}),
        (1900, None, {"kind": "spectrum", "low_hz": 0.1, "high_hz": 5}),
        (9000, 3, {"kind": "range", "window_s": 5}),
        (9000, 2, {"kind": "ramp", "window_s": 1}),
        (9000, 2, {"kind": "ramp", "window_s": 60, "average_s": 1}),
        (9000, None, {"kind": "spectrum", "low_hz": 5, "high_hz": 55}),
        (9000, 0.02, {"kind": "range", "window_s": 5, "low_hz": 0.1, "high_hz": 55}),
        (9000, None, {"kind": "range", "window_s": 5, "max_share": 0.1}),
    ],
)
def test_what_cannot_be_told_never_passes(rows, interval_s, keys):
    found = find(np.ones(rows), interval_s=interval_s, **keys)
    assert (found["verdict"], found["measured_mw"]) == ("not_assessed", None)
    assert found["reason"]


@pytest.mark.parametrize(("rating_mw", "max_mw"), [(50, 5), (500, 10)])
def test_the_lesser_of_a_share_and_a_cap_applies(rating_mw, max_mw):
    found = find(STEP, rating_mw=rating_mw, kind="range", window_s=5, max_share=0.1)
    assert found["max_mw"] == max_mw


def test_a_flat_series_passes_every_bundled_rule():
    power = Power.of(np.full(68_000, 90.0), 0.009)
    findings = assess_rules(power, gather(bundled_bodies(), {}), 100)
    assert {each["verdict"] for each in findings} == {"pass"}


@pytest.mark.parametrize("sign", [1, -1])
def test_a_large_change_is_held_to_its_rate_from_end_to_end(sign):
    """Two steps of 40 MW, 120 s apart, are 80 MW where 0.5 MW/s allows 60."""
    time_s = np.arange(100_000) * STEP_S
    power = Power.of(200 + sign * 40.0 * ((time_s >= 600) * 1 + (time_s >= 720)), STEP_S)
    rule = {"kind": "ramp", "window_s": 100, "max_mw": 50}
    rules = {"plain": Limit(**rule), "lasting": Limit(**rule, or_longer=True)}
    plain, lasting = assess_rules(power, rules, None)
    assert plain["measured_mw"] == approx(40)
    assert lasting["measured_mw"] == approx(80 - 0.5 * 20, abs=0.01)
    assert lasting["first_at_s"] == approx(720)


def test_memory_does_not_grow_with_the_series():
    rules, block, peaks = gather(["ercot-2026", "aeso-2026"], {}), sine(0.25), []
    for count in (10, 10, 100):
        power = Power(lambda count=count: [block] * count, count * len(block), STEP_S, STEP_S)
        tracemalloc.start() if peaks else None  # the first pass pays for the imports
        assess_rules(power, rules, None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
