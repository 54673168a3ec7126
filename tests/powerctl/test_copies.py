"""Forks, deep copies and pickles of a running emulator, and stepping it from outside."""

import copy
import pickle
import subprocess
import sys
import threading

import control
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl import Command

BUSY = {
    "site.ceiling_mw": 1.9,
    "controller.kind": "dimmer",
    "capacitor": {},
    "rack_battery": {},
    "site_storage": {"power_mw": 0.5, "energy_mwh": 0.05},
    "gpu_floor": {"share": 0.5},
    "jobs.pretrain.racks": 14,
    "jobs.pretrain.mtbi_gpu_h": 3,
    "jobs.pretrain.restart_s": 2,
    "sensors.loss_share": 0.1,
}
EVENTS = [
    {"kind": "ceiling", "at_s": 2, "notice_s": 2, "ramp_s": 6, "grace_s": 9, "ceiling_mw": 1.6},
    {"kind": "pause_job", "at_s": 14, "duration_s": 4},
    {"kind": "utility_loss", "at_s": 22, "duration_s": 5},
    {"kind": "pump_failure", "at_s": 24, "duration_s": 9, "target": "hall/row-1"},
]
COPIES = {
    "fork": powerctl.Emulator.fork,
    "deepcopy": copy.deepcopy,
    "pickle": lambda emulator: pickle.loads(pickle.dumps(emulator)),
}
OWN = """import powerctl

class Stairs:
    cap_w = 1400

    def step(self, telemetry):
        self.cap_w -= 10
        return powerctl.Command(gpu_cap_w=self.cap_w)
"""


def finished(emulator, look_ahead=True):
    emulator.advance(99)
    return emulator.result(look_ahead)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.timeseries, other.timeseries, check_exact=True)
    pd.testing.assert_frame_equal(one.events, other.events)
    assert one.summary | {"wall_s": 0} == other.summary | {"wall_s": 0}


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("at_s", [0, 3.03, 7.77, 15.01, 24.55])
def test_a_copy_repeats_its_parent_in_a_notice_a_ramp_a_pause_and_an_outage(site, how, at_s):
    scenario = site(BUSY, *EVENTS, exact=False)
    parent = powerctl.Emulator(scenario)
    parent.advance(at_s)
    twin, other = COPIES[how](parent), COPIES[how](parent)
    other.inject({"kind": "burn_in"})
    other.advance(5)  # which neither the parent nor the twin may notice
    look_ahead = at_s > 20  # which takes most of the time, and starts from the same end
    whole = finished(powerctl.Emulator(scenario), look_ahead)
    assert_same(finished(parent, look_ahead), whole)
    assert_same(finished(twin, look_ahead), whole)
    assert not finished(other, look_ahead=False).timeseries.equals(whole.timeseries)


@pytest.mark.slow
def test_a_pickle_goes_on_in_another_process_with_a_controller_from_a_file(site, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    parent = powerctl.Emulator(site({"controller.kind": f"{tmp_path}/own.py:Stairs"}))
    parent.advance(7.77)
    code = (
        "import pickle, sys; run = pickle.load(sys.stdin.buffer); run.advance(99); "
        "pickle.dump(run.series(), sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(parent), capture_output=True, check=True
    )
    expected = finished(parent).timeseries
    pd.testing.assert_frame_equal(pickle.loads(done.stdout), expected, check_exact=True)
    assert expected.gpu_cap_mean_w.iloc[-1] == 1400 - 40 * 10


@pytest.mark.parametrize("how", COPIES)
def test_a_linear_controller_with_a_lambda_is_copied_with_its_state(site, how):
    law = powerctl.LinearController(control.tf([40], [1, 0]), error=lambda seen: 1.8 - seen.grid_mw)
    parent = powerctl.Emulator(site(), law)
    parent.advance(20)
    twin = COPIES[how](parent)
    assert_same(finished(twin), finished(parent))
    assert parent.series().gpu_cap_mean_w.iloc[-1] < 1400


def test_a_fork_of_a_run_that_streams_leaves_its_file_alone(site, tmp_path):
    parent = powerctl.Emulator(site(), stream_to=tmp_path / "series.parquet")
    parent.advance(10)
    assert_same(finished(parent.fork()), finished(parent))
    assert len(pd.read_parquet(tmp_path / "series.parquet")) == 4000


def test_a_controller_that_cannot_be_copied_is_named(site):
    class Wired:
        def __init__(self):
            self.lock = threading.Lock()

        def step(self, telemetry):
            return None

    with pytest.raises(powerctl.InputError, match=r"Wired cannot be copied .* __deepcopy__"):
        powerctl.Emulator(site(), Wired()).fork()


def test_a_controller_can_look_ahead_on_a_fork(site):
    class Looking:
        emulator, foreseen_mw = None, None

        def step(self, telemetry):
            if telemetry.time_s == 5:
                self.foreseen_mw = self.emulator.fork().step(Command(gpu_cap_w=900)).meter_mw
                return Command(gpu_cap_w=900)

    looking = Looking()
    looking.emulator = emulator = powerctl.Emulator(site(), looking)
    emulator.advance(6)
    assert looking.foreseen_mw == emulator.telemetry().meter_mw


def test_stepping_equals_running_under_the_same_law(site):
    class Law:
        def step(self, telemetry):
            return Command(gpu_cap_w=1400 * min(telemetry.ceiling_mw / telemetry.grid_mw, 1))

    scenario = site({"site.ceiling_mw": 1.9}, *EVENTS[:2], exact=False)
    emulator = powerctl.Emulator(scenario)
    seen = emulator.telemetry()
    while not emulator.finished:
        seen = emulator.step(Law().step(seen))
    stepped = emulator.result()
    assert stepped.timeseries.equals(powerctl.run(scenario, Law()).timeseries)
    assert "leaves out the commands given to step()" in str(stepped.summary["warnings"])
    with pytest.raises(powerctl.InputError, match="the run ended at 40 s"):
        emulator.step()


def test_a_step_without_a_command_leaves_the_site_to_its_own_controller(site):
    scenario = site(BUSY | {"controller.period_s": 0.5}, *EVENTS)
    emulator = powerctl.Emulator(scenario)
    assert [emulator.step(None).time_s for _ in range(80)] == approx(
        [(1 + n) / 2 for n in range(80)]
    )
    assert_same(emulator.result(), powerctl.run(scenario))


def test_a_bad_command_is_refused_and_changes_nothing(site):
    emulator = powerctl.Emulator(site())
    with pytest.raises(powerctl.InputError, match=r"step: gpu_cap_w is 1e\+06, outside its range"):
        emulator.step(Command(gpu_cap_w=1e6, supply_setpoint_c=30))
    assert_same(finished(emulator), powerctl.run(site()))
