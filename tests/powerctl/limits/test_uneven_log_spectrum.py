"""A sinusoid in a log reads the same, whether or not the log's clock is even."""

import json
from pathlib import Path

import numpy as np
import pytest

from powerctl.traces.devices import summing

LIMIT = '[limits.tone]\nkind = "spectrum"\nlow_hz = 0.5\nhigh_hz = 4.5\nmax_mw = {}\n'


@pytest.fixture
def checked(cli):
    """Check a log of 1 MW about 30 MW, which is read ten times a second."""

    def check(hertz, jitter_s, max_mw):
        time_s = np.arange(3000) / 10 + np.random.default_rng(2).uniform(-1, 1, 3000) * jitter_s
        rows = np.c_[time_s - time_s[0], 30 + np.sin(2 * np.pi * hertz * time_s)]
        np.savetxt("log.csv", rows, "%.5f", ",", header="time_s,load_mw", comments="")
        Path("tone.toml").write_text(LIMIT.format(max_mw))
        return json.loads(cli("check", "log.csv", "--limits", "tone.toml", "--json").stdout)[0]

    return check


@pytest.mark.parametrize("hertz", [0.7, 2.3, 4.1])
@pytest.mark.parametrize("jitter_s", [0, 0.002, 0.01])
def test_it_reads_the_sinusoids_amplitude(checked, hertz, jitter_s):
    """Where a grid of step h happens to fall on the readings, it keeps 1 ÷ sinc²(f h) more."""
    found, step_s = checked(hertz, jitter_s, 0.9), 0.1 / summing.OVERSAMPLING
    assert found["verdict"] == "fail"
    assert 0.99 < found["measured_mw"] < 1.01 / np.sinc(hertz * step_s) ** 2


@pytest.mark.parametrize(("max_mw", "passes"), [(0.98, False), (3, True)])
def test_a_log_too_long_to_oversample_passes_only_with_room(checked, monkeypatch, max_mw, passes):
    monkeypatch.setattr(summing, "FINE_POINTS", 0)
    assert (checked(2.3, 0.03, max_mw)["verdict"] == "pass") == passes
