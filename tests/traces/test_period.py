"""The dominant period of a trace."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from powerctl.traces import read_trace
from powerctl.traces.period import dominant_period

TIME_S = np.arange(0, 600, 0.1)


@pytest.fixture
def period_of(tmp_path):
    def find(power_w):
        rows = np.c_[TIME_S, power_w]
        np.savetxt(tmp_path / "a.csv", rows, "%.3f", ",", header="time_s,power_w", comments="")
        return dominant_period(read_trace(tmp_path / "a.csv"))

    return find


def square_w(time_s, period_s, compute_share=0.7):
    return 400 + 200 * (time_s % period_s < compute_share * period_s)


@pytest.mark.parametrize("compute_share", [0.3, 0.7, 0.93])
def test_a_harmonic_is_not_taken_for_the_period(period_of, compute_share):
    found = period_of(square_w(TIME_S, 7.37, compute_share))
    assert found.period_s == pytest.approx(7.37, rel=0.002)


def test_checkpoints_and_idling_do_not_shift_it(period_of):
    """Six steps of 5.3 s and a pause of 12 s put the spectrum's lines at 43.8 ÷ 8 s and so on."""
    since_s = TIME_S % 43.8
    power_w = np.where(since_s < 31.8, square_w(since_s, 5.3), 90)
    noise_w = np.random.default_rng(0).normal(0, 8, len(TIME_S))
    found = period_of(np.where(TIME_S > 380, power_w, 90) + noise_w)
    assert found.period_s == pytest.approx(5.3, rel=0.005)


@pytest.mark.parametrize("memory", [0, 0.9, 0.99, 1])
def test_noise_has_no_period(period_of, memory):
    noise_w = lfilter([1], [1, -memory], np.random.default_rng(1).normal(size=len(TIME_S)))
    found = period_of(500 + noise_w)
    assert found.period_s is None
    assert "Nothing in the log repeats" in found.reason


def test_the_command_prints_it(cli):
    samples = Path(__file__).parents[2] / "traces" / "samples"
    shown = json.loads(cli("trace", samples / "generated-pdu.csv", "--json").stdout)
    assert shown["period_s"] == pytest.approx(12, rel=0.005)  # as generate.py has it
    text = cli("trace", samples / "generated-pdu.csv", "--to-s", 20).stdout
    assert "not shown" in text
    assert "too short" in text


def test_edges_between_two_readings_are_no_sign_of_a_beat():
    trace = read_trace(Path(__file__).parents[2] / "traces" / "samples" / "generated-dcgm.json")
    assert dominant_period(trace).period_s == pytest.approx(20, rel=0.005)
