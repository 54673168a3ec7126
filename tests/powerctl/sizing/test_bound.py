from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import powerctl
from powerctl.controllers.program import Program
from powerctl.scenario.limits import Limit
from powerctl.sizing.bound import bound_of, least_storage
from powerctl.sizing.meter import Duty, lawful_meter
from tests.validation.record import agrees

FLAT = Limit(kind="range", window_s=10, max_mw=1e-9)


def duty(load_mw, step_s, *limits, ceiling_mw=1e3, window_s=None):
    ceiling = np.broadcast_to(ceiling_mw, len(load_mw)).astype(float)
    return Duty(np.asarray(load_mw, float), step_s, ceiling, window_s or step_s, limits)


def square(share, step_s, seconds=24):
    """Between 50 and 76 MW, every 4 s."""
    period = round(4 / step_s)
    return 50 + 26.0 * (np.arange(round(seconds / step_s)) % period < round(share * period))


@pytest.mark.parametrize(("share", "step_s", "seconds"), [(0.5, 0.1, 24), (0.7, 0.01, 600)])
def test_flattening_a_square_wave(share, step_s, seconds):
    bound = least_storage(duty(square(share, step_s, seconds), step_s, FLAT))
    agrees(
        "Least storage that flattens a square wave",
        bound.energy_mwh * 3600,
        26 * share * (1 - share) * 4,
        "MJ",
        rel=1e-4,
    )
    assert bound.power_mw == pytest.approx(26 / 2, rel=1e-4)


@pytest.mark.parametrize(("foresight", "power_mw", "divisor"), [(False, 30, 2), (True, 15, 8)])
def test_holding_a_step_to_a_ramp(foresight, power_mw, divisor):
    """ΔP and ΔP² ÷ 2R if the meter may not move early. Starting early halves ΔP on each side."""
    load_mw = np.repeat([10, 40], [100, 200])
    ramp = Limit(kind="ramp", window_s=0.1, max_mw=0.2)  # 2 MW/s
    ceiling_mw = 1e3 if foresight else np.where(load_mw == 10, 10, 1e3)
    bound = least_storage(duty(load_mw, 0.1, ramp, ceiling_mw=ceiling_mw))
    assert bound.power_mw == pytest.approx(power_mw, rel=0.01)
    agrees(
        "Least storage that holds a step to a ramp",
        bound.energy_mwh * 3600,
        30**2 / (divisor * 2),
        "MJ",
        rel=0.015,
    )


def test_a_ramp_longer_than_the_finest_stretch_counts_though_no_block_fits_its_mean():
    """No block of 7 to 13 steps both divides the window and nests with the mean.

    In stairs of 1 MW and 15 s, the store takes 7, 6, … 1 MW on each side of a step of 15 MW.
    """
    ramp = Limit(kind="ramp", window_s=15, max_mw=1, average_s=2)
    bound = least_storage(duty(np.repeat([10, 25], 1000), 0.25, ramp))
    stairs_mj = 15 * sum(range(1, 8))
    assert 0.98 * stairs_mj < bound.energy_mwh * 3600 <= stairs_mj


def test_shaving_a_peak_pays_the_loss_on_the_way_out():
    load_mw = np.repeat([50, 80, 50], [100, 20, 100])
    bound = least_storage(duty(load_mw, 1, ceiling_mw=70), round_trip=0.81, inverter_mw=10)
    assert bound == pytest.approx((10, 10 * 20 / 0.9 / 3600))


def test_a_peak_that_the_ceilings_mean_hides_needs_no_store():
    assert least_storage(duty(square(0.5, 0.1), 0.1, ceiling_mw=63.1, window_s=4)) == (0, 0)


def test_a_filtered_limit_ignores_what_is_under_its_band():
    time_s = np.arange(300) * 0.2
    limit = Limit(kind="range", window_s=5, max_mw=10, low_hz=0.1, high_hz=55)
    assert least_storage(duty(4 * time_s, 0.2, limit)).power_mw == pytest.approx(0, abs=1e-6)


def test_the_sliding_range_asks_the_same_as_every_pair():
    load_mw = np.random.default_rng(0).normal(size=47).cumsum()
    for lag in (1, 4, 9):
        closed = max(
            (abs(load_mw[a] - load_mw[b]) - 0.5 * -((a - b) // lag)) / 2
            for a, b in combinations(range(47), 2)
        )
        program = Program()
        meter = lawful_meter(
            program, duty(load_mw, 1, Limit(kind="range", window_s=lag, max_mw=0.5))
        )
        power = program.variables(1)
        program.require((1, meter), (1, power), low=load_mw)
        program.require((1, meter), (-1, power), high=load_mw)
        assert program.least(power) == pytest.approx(closed)


@pytest.mark.parametrize(
    "limit",
    [
        {"kind": "range", "window_s": 5},
        {"kind": "range", "window_s": 3.33, "average_s": 0.5},
        {"kind": "ramp", "window_s": 2},
        {"kind": "ramp", "window_s": 3, "average_s": 0.37},
        {"kind": "range", "window_s": 5, "low_hz": 0.1, "high_hz": 55},
    ],
)
def test_it_never_exceeds_what_a_run_used(site, limit):
    """The limit is set to just what the run achieves, so the real store has nothing to spare."""
    store = {"power_mw": 2, "energy_mwh": 0.1, "delay_s": 0, "response_s": 0}
    keys = {"site_storage": store, "limits.own": limit | {"max_mw": 1}}
    pause = {"kind": "pause_job", "at_s": 20, "duration_s": 5}
    achieved_mw = powerctl.run(site(keys, pause)).summary["limits"][0]["measured_mw"]
    result = powerctl.run(site(keys | {"limits.own": limit | {"max_mw": achieved_mw}}, pause))
    assert result.summary["holds"]
    bound, series = bound_of(result), result.timeseries
    assert 0 < bound.power_mw <= series.site_storage_mw.abs().max()
    assert 0 < bound.energy_mwh <= 0.1 * np.ptp(series.site_storage_soc)


def test_a_spectrum_limit_takes_a_square_wave_against_the_excess():
    """A store of power P can give a sinusoid of at most 4P ÷ π."""
    load_mw = 50 + 10 * np.sin(2 * np.pi * 0.25 * (np.arange(280) + 0.5) * 0.1)
    limit = Limit(kind="spectrum", low_hz=0.1, high_hz=1, window_s=24, max_mw=4)
    bound = least_storage(duty(load_mw, 0.1, limit))
    assert bound.power_mw == pytest.approx((10 - 4) * np.pi / 4, rel=0.02)


@pytest.mark.parametrize("freedom", ["shed_mj", "burn_mj"])
def test_shedding_or_burning_takes_a_triangle_off_a_step(freedom):
    """With a store of power P, the load must ramp through ΔP − 2P, which takes (ΔP − 2P)² ÷ 2R."""
    ramp = Limit(kind="ramp", window_s=0.1, max_mw=0.2)
    step = duty(np.repeat([10, 40], [150, 150]), 0.1, ramp)
    bound = least_storage(replace(step, **{freedom: 10**2 / (2 * 2)}))
    assert bound.power_mw == pytest.approx((30 - 10) / 2, rel=0.02)


@pytest.mark.parametrize("window_s", [1, 3.4, 5, 7, 10, 23])
def test_a_long_plateau_counts_whatever_the_ceilings_window(window_s):
    """3 MW too much for 90 s. The window's mean may hide no more than its own length of that."""
    load_mw = np.repeat([23.9, 27, 23.9], [1000, 450, 1550])
    bound = least_storage(duty(load_mw, 0.2, ceiling_mw=24, window_s=window_s))
    assert bound.energy_mwh * 3600 == pytest.approx(3 * 90, rel=0.03)


@pytest.mark.parametrize("kind", ["ramp", "range"])
@pytest.mark.parametrize("window_s", [1, 5, 7, 23])
def test_a_long_ramp_counts_whatever_the_limits_window(kind, window_s):
    """A foreseen step of ΔP held to a ramp R needs ΔP² ÷ 8R. It takes 600 s of this hour."""
    limit = Limit(kind=kind, window_s=window_s, max_mw=0.05 * window_s)
    bound = least_storage(duty(np.repeat([10, 40], 9000), 0.2, limit))
    assert 0.9 < bound.energy_mwh * 3600 / (30**2 / (8 * 0.05)) < 1.001
