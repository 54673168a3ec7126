"""A python-control system as a controller."""

from dataclasses import replace
from pathlib import Path

import control
import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl import LinearController
from powerctl.margins.loops import find_loops

S = control.tf("s")
PI = 200 + 60 / S
FLAT = {"jobs.pretrain.swing": 0, "run.step_s": 0.1, "site.ceiling_mw": 1.9}
FLAT |= {"buildings.hall.cooling": "none"}
FILE = """
import control
import powerctl

class Mine(powerctl.LinearController):
    def __init__(self, gain=1.0):
        super().__init__(gain * control.tf([200, 60], [1, 0]))
"""


@pytest.fixture(scope="module")
def outputs(site):
    """A controller's answers to errors a second apart, on a store of ±10 MW."""
    opening = powerctl.Emulator(site({"site_storage.power_mw": 10})).telemetry()

    def answer(system, errors, **keys):
        own = LinearController(system, "site_storage_mw", error=lambda each: each.meter_mw, **keys)
        own.step(opening)
        readings = (replace(opening, time_s=1.0 + at, meter_mw=e) for at, e in enumerate(errors))
        return np.array([own.step(each).site_storage_mw for each in readings])

    return answer


@pytest.mark.parametrize("method", ["tustin", "zoh"])
@pytest.mark.parametrize("form", [control.tf, control.ss])
def test_within_its_range_it_is_the_discretised_system(outputs, form, method):
    system, errors = (S + 2) / (S**2 + 0.4 * S + 1), np.random.default_rng(0).normal(size=40) / 4
    sampled = control.sample_system(system, 1, method)
    expected = control.forced_response(sampled, U=errors).outputs
    assert outputs(form(system), errors, method=method) == approx(expected)
    assert outputs(form(sampled), errors) == approx(expected)


def test_a_plain_gain_and_a_range_of_ones_own(outputs):
    assert outputs(control.tf(2, 1), [1, 4, -9], high=5).tolist() == [2, 5, -10]


@pytest.mark.parametrize(
    "system", [2 + 0.5 / S, 1 / S, 1 / (S * (3 * S + 1)), (S + 0.2) ** 2 / (S * (0.5 * S + 1))]
)
def test_the_time_spent_at_a_limit_does_not_delay_leaving_it(outputs, system):
    short, long = (outputs(system, [5] * held + [-1] * 30)[held - 1 :] for held in (200, 2000))
    assert long[0] == 10
    assert long == approx(short, abs=0.01)
    assert long[10] < 10


def test_it_holds_the_site_at_its_target_and_recovers_from_no_cap(site):
    roomy = {"kind": "ceiling", "at_s": 100, "ceiling_mw": 3, "duration_s": 600}
    controller = LinearController(PI)
    for _ in range(2):  # a second run starts it afresh
        series = powerctl.run(site(FLAT | {"run.duration_s": 800}, roomy), controller).timeseries
        assert series["grid_mw"][[990, 7990]].tolist() == approx([0.99 * 1.9] * 2, rel=0.002)
        assert series["gpu_cap_mean_w"][6990] == 1400
        assert series["gpu_cap_mean_w"][7050] < 1400


@pytest.mark.slow
def test_it_drives_site_storage_from_the_fast_meter(site):
    keys = FLAT | {"site_storage.power_mw": 1, "controller.period_s": 0.1}
    series = powerctl.run(site(keys), LinearController(2 / S, "site_storage_mw")).timeseries
    assert series["grid_mw"].iloc[-1] == approx(0.99 * 1.9)


def test_from_a_scenarios_file_it_has_margins_that_the_emulator_bears_out(site, tmp_path):
    Path(tmp_path, "mine.py").write_text(FILE)
    keys = FLAT | {"controller.kind": f"{tmp_path}/mine.py:Mine", "run.duration_s": 600}
    critical = 10 ** (find_loops(site(keys))[0]["controller"].margins()["gain_margin_db"] / 20)
    runs = (site(keys | {"controller.options": {"gain": share * critical}}) for share in (0.7, 1.4))
    steady_w, ringing_w = (powerctl.run(each).timeseries["gpu_cap_mean_w"][-900:] for each in runs)
    assert np.ptp(steady_w) < 0.1
    assert np.ptp(ringing_w) > 10


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: LinearController(S + 1), "Filter its derivative"),
        (lambda: LinearController([1, 2]), "control.tf"),
        (lambda: LinearController(control.append(control.ss(PI), control.ss(PI))), "one input"),
        (lambda: LinearController(PI, "fan"), "gpu_cap_w"),
        (lambda: LinearController(PI, "site_storage_mw"), r"no \[site_storage\]"),
        (lambda: LinearController(control.tf([1], [1, -1], 0.5)), "runs every 3 s"),
    ],
)
def test_what_cannot_run_says_why(site, make, words):
    with pytest.raises((TypeError, ValueError, powerctl.ControllerError), match=words):
        powerctl.run(site(), make())
