import json
import math
import subprocess
import sys

import pytest

import powerctl

OWN = """
import powerctl

class Fixed:
    def __init__(self, cap_w, fail_at_s=None):
        self.cap_w, self.fail_at_s = cap_w, fail_at_s

    def step(self, telemetry):
        print("a stray line")
        if telemetry.time_s == self.fail_at_s:
            return 1 / 0
        return powerctl.Command(gpu_cap_w=self.cap_w)
"""
RUN = ["run", "single-job", "--set", "run.duration_s=10", "--set", "controller.kind=own.py:Fixed"]
RUN += ["--set", "controller.options.cap_w=1000", "--json"]


def test_a_class_from_a_file_runs_and_is_saved_with_the_run(cli, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    first = json.loads(cli(*RUN, "--out", "a").stdout)
    (tmp_path / "own.py").unlink()
    again = json.loads(cli("run", "a/scenario.toml", "--json").stdout)
    assert first["jobs"]["pretrain"]["gpu_cap_end_w"] == 1000
    assert again["grid_mean_mw"] == first["grid_mean_mw"]


def test_one_that_raises_is_named_and_the_run_so_far_is_kept(cli, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    done = cli(*RUN, "--set", "controller.options.fail_at_s=4", "--out", "a")
    assert done.returncode == 2
    assert (
        "own.py:Fixed raised at 4 s: ZeroDivisionError" in done.stderr and "line 11" in done.stderr
    )
    saved = powerctl.open_run("a")
    assert saved.summary["status"] == "interrupted" and len(saved.timeseries) == 400


@pytest.mark.parametrize(
    "answer",
    [
        1000,
        powerctl.Command(gpu_cap_w=math.nan),
        powerctl.Command(gpu_cap_w=-5),
        powerctl.Command(gpu_cap_w=0.8),
        powerctl.Command(gpu_cap_w="1000"),
        powerctl.Command(gpu_cap_w=[1000] * 3),
        powerctl.Command(gpu_cap_w=[[1000]] * 16),
        powerctl.Command(gpu_cap_w={"pretrian": 1000}),
        powerctl.Command(site_storage_mw=1),
    ],
)
def test_nonsense_ends_the_run(site, answer):
    class Odd:
        def step(self, telemetry):
            return answer if telemetry.time_s >= 2 else None

    with pytest.raises(powerctl.ControllerError, match="Odd returned nonsense at 2 s") as caught:
        powerctl.run(site(), Odd())
    assert len(caught.value.result.timeseries) == 200


def test_a_cap_just_past_its_range_saturates_with_a_warning_and_none_lifts_it(site):
    class Low:
        def step(self, telemetry):
            return powerctl.Command(gpu_cap_w=150 if telemetry.time_s < 5 else None)

    result = powerctl.run(site({"controller.initial_cap_w": 900}), Low())
    assert result.timeseries.gpu_cap_min_w[[0, 100, 600]].tolist() == [900, 200, 1400]
    assert any("gpu_cap_w past its range" in each for each in result.summary["warnings"])


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def step(self, telemetry):
        return self.inner.step(telemetry)


TIGHT = {"controller.kind": "dimmer", "site.ceiling_mw": 1.7, "run.duration_s": 10}


def series_under(scenario, controller):
    emulator = powerctl.Emulator(scenario, controller)
    emulator.advance(scenario.run.duration_s)
    return emulator.series(), emulator.warnings()


def test_a_wrapped_dimmer_opens_settled_as_the_dimmer_does(site):
    plain, warnings = series_under(site(TIGHT), None)
    assert plain.gpu_cap_min_w[0] < 1300
    for wrapped in Wrapper(powerctl.Dimmer()), Wrapper(Wrapper(powerctl.Dimmer())):
        series, own_warnings = series_under(site(TIGHT), wrapped)
        assert series.equals(plain) and own_warnings == warnings


@pytest.mark.parametrize(
    ("command", "cap_w"), [(powerctl.Command(gpu_cap_w=900), 900), (None, 1400)]
)
def test_a_controllers_own_settle_gives_the_opening(site, command, cap_w):
    wrapper = Wrapper(powerctl.Dimmer())
    wrapper.settle, wrapper.opens_settled = lambda telemetry: command, True
    assert series_under(site(TIGHT), wrapper)[0].gpu_cap_min_w[0] == cap_w


@pytest.mark.parametrize("settle", [lambda telemetry: 1 / 0, lambda telemetry: 900])
def test_a_settle_that_fails_is_named(site, settle):
    wrapper = Wrapper(powerctl.Dimmer())
    wrapper.settle, wrapper.opens_settled = settle, True
    with pytest.raises(powerctl.ControllerError, match=r"Wrapper .* in settle"):
        powerctl.run(site(TIGHT), wrapper)


def test_a_dimmer_that_is_only_held_in_reserve_is_pointed_out(site):
    wrapper = Wrapper(powerctl.Dimmer())
    wrapper.step = lambda telemetry: None
    assert "did not call it" in str(series_under(site(TIGHT), wrapper)[1])


def test_a_settle_method_that_means_something_else_is_not_called(site):
    wrapper = Wrapper(powerctl.Dimmer())
    wrapper.settle = lambda: 1 / 0
    assert series_under(site(TIGHT), wrapper)[0].gpu_cap_min_w[0] < 1400


NOISY = """
import atexit, os

atexit.register(print, "at exit")

class Noisy:
    def step(self, telemetry):
        print("in a turn")
        os.write(1, b"as a solver in C prints")
"""


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "margins", "ride-through"])
def test_nothing_that_it_prints_gets_into_the_json(command, tmp_path):
    (tmp_path / "own.py").write_text(NOISY)
    site = "version = 1\nrun.duration_s = 5\nbuildings.a.racks = 4\njobs.j = {}\n"
    site += "site.ceiling_mw = 5\ncontroller.kind = 'own.py:Noisy'"
    (tmp_path / "site.toml").write_text(site)
    line = [sys.executable, "-m", "powerctl", command, "site.toml", "--json"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert isinstance(json.loads(done.stdout), dict)
    assert "at exit" in done.stderr
