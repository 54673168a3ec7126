from importlib.metadata import version

import numpy as np
import pytest

import powerctl


def test_every_public_name_is_its_object_whatever_was_imported_before():
    names = {"Dimmer", "read_trace", "sweep", "size_key", "size_storage"}
    assert names <= set(powerctl.__all__)
    assert [getattr(powerctl, each).__name__ for each in powerctl.__all__] == powerctl.__all__


def test_version(cli):
    done = cli("--version")
    assert (done.returncode, done.stdout) == (0, f"powerctl {version('powerctl')}\n")


def test_a_wrapped_dimmer_acts_as_the_built_in_one(site):
    class Wrapper:
        def __init__(self):
            self.dimmer = powerctl.Dimmer()

        def step(self, telemetry):
            return self.dimmer.step(telemetry)

    keys = {"controller.kind": "dimmer", "controller.initial_cap_w": 1400, "site.ceiling_mw": 1.7}
    wrapped = powerctl.run(site(keys), Wrapper()).timeseries
    assert wrapped.gpu_cap_mean_w.iloc[-1] < 1400
    assert wrapped.equals(powerctl.run(site(keys)).timeseries)


def test_a_sweep_takes_pythons_own_values(site, tmp_path):
    vary = {"site.ceiling_mw": np.array([1.0, 100.0]), "run.seed": range(-1, 1)}
    table = powerctl.sweep(site({"run.duration_s": 4}), vary, out=str(tmp_path)).table()
    assert table.status.tolist() == ["failed", "complete"] * 2
    assert table[["site.ceiling_mw", "holds"]][1::2].to_numpy().tolist() == [
        [1, False],
        [100, True],
    ]
    with pytest.raises(powerctl.InputError, match="no list of values"):
        powerctl.sweep(site(), {"controller.kind": "dimmer"})


def test_read_trace_takes_keywords_and_raises_the_usual_error(tmp_path):
    (tmp_path / "log.csv").write_text("time_s,power\n0,2\n1,2\n2,2\n")
    assert powerctl.read_trace(tmp_path / "log.csv", unit="kW").mean_w == 2000
    with pytest.raises(powerctl.InputError, match="Did you mean 'unit'"):
        powerctl.read_trace(tmp_path / "log.csv", units="kW")
    with pytest.raises(powerctl.InputError, match="does not exist"):
        powerctl.read_trace(tmp_path / "none.csv")
