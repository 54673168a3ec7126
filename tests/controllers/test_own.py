import json
import math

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
