"""Logs and sweeps that the emulator makes with known keys."""

import numpy as np
import pandas as pd
import pytest

import powerctl

RACKS = 2


@pytest.fixture(scope="session")
def hall():
    """Makes a small site of H100s, with one job."""

    def make(job=None, keys=None):
        tables = {
            "run": {"duration_s": 200},
            "site": {"ceiling_mw": 10},
            "buildings": {"hall": {"racks": RACKS, "platform": "hgx-h100", "cooling": "facility"}},
            "jobs": {"pretrain": job or {}},
            "gpu": {"spread_share": 0},
            "controller": {"kind": "none"},
        }
        return powerctl.load(tables, keys)

    return make


@pytest.fixture(scope="session")
def series():
    """Runs a scenario. Adds one GPU's and one node's watts, for a job on H100s."""

    def run(scenario):
        emulator = powerctl.Emulator(scenario)
        emulator.advance(scenario.run.duration_s)
        result = emulator.result(look_ahead=False)
        frame, racks = result.timeseries, result.summary["jobs"]["pretrain"]["racks"]
        assert racks == RACKS
        node_w = frame["it_mw"] * 1e6 / racks / 4
        gpu_w = (node_w - (7200 - 8 * 700)) / 8
        return frame.assign(node=node_w, gpu=gpu_w, site=frame["grid_mw"] * 1e6)

    return run


@pytest.fixture
def log(tmp_path):
    """Writes what a sensor reads of a run: as nvidia-smi does, or as a plain table."""

    def write(frame, scope="gpu", interval_s=0.1, mean_s=1.0, noise=0.01, smi=True, hot=False):
        ends_s = np.r_[0, frame["time_s"]]
        energy_j = np.r_[0, (frame[scope] * np.diff(ends_s)).cumsum()]
        time_s, window_s = np.arange(1.03, ends_s[-1], interval_s), max(mean_s, 0.01)
        used_j = np.interp(time_s, ends_s, energy_j) - np.interp(
            time_s - window_s, ends_s, energy_j
        )
        power_w = used_j / window_s
        power_w += np.random.default_rng(1).normal(0, noise * power_w.mean(), len(time_s))
        table = {"time_s": time_s.round(3), "power_w": power_w.round(2)}
        if smi and scope == "gpu":
            stamps = pd.Timestamp("2026-01-05") + pd.to_timedelta(time_s.round(3), "s")
            table = {
                "timestamp": stamps.strftime("%Y/%m/%d %H:%M:%S.%f").str[:-3],
                "index": 0,
                f"power.draw{'' if mean_s else '.instant'} [W]": power_w.round(2),
                "power.limit [W]": 700,
            }
            if hot:
                die_c = np.interp(time_s, frame["time_s"], frame["gpu_max_c"])
                table |= {"temperature.gpu": die_c.round(), "temperature.memory": 50}
        path = tmp_path / "log.csv"
        pd.DataFrame(table).to_csv(path, index=False)
        return path

    return write
