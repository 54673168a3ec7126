"""Inference beside NLR's measured power, and beside a production request log."""

import numpy as np
import pandas as pd

import powerctl
from tests.validation.record import CALIBRATION, DATA, PREDICTION, compare

NLR_W = {1: 2070, 5: 2092, 10: 2257, 20: 2575, 30: 2852, 100: 2793}  # by requests a second
FITTED_ON, SATURATED_PER_S = (1, 10, 30), 30
REQUESTS = DATA / "requests" / "azure_llm_conversation_2023.csv"


def it_mw(job, duration_s):
    tables = {
        "run": {"duration_s": duration_s, "step_s": 1},
        "site": {"ceiling_mw": 10},
        "buildings": {"hall": {"racks": 2, "platform": "hgx-h100"}},
        "jobs": {"serve": {"preset": "inference", **job}},
        "controller": {"kind": "none"},
    }
    emulator = powerctl.Emulator(powerctl.load(tables))
    emulator.advance(duration_s)
    return emulator.series().it_mw.to_numpy()


def fitted_line():
    """Return the saturated power and the base's share of it, by least squares on three points."""
    slope, base_w = np.polyfit(FITTED_ON, [NLR_W[each] for each in FITTED_ON], 1)
    saturated_w = base_w + slope * SATURATED_PER_S
    return saturated_w, base_w / saturated_w


def node_w(per_s):
    """Return the default job's power at a rate, scaled to the fit's saturated power."""
    steady = {"daily_swing_share": 0, "burst_share": 0}
    at, full = (
        it_mw(steady | {"utilisation": each}, 2)[-1] for each in (per_s / SATURATED_PER_S, 1)
    )
    return fitted_line()[0] * at / full


def power_by_minute():
    """Return each minute's power ÷ saturated, as run and as a count of the log's rows implies."""
    times = pd.to_datetime(pd.read_csv(REQUESTS).TIMESTAMP)
    time_s = (times - times.min()).dt.total_seconds().to_numpy()
    minutes = int(time_s.max() // 60) - 1  # the last takes up the odd seconds
    counts = np.bincount((time_s // 60).astype(int))[:minutes]
    demand = 0.6 * counts / (len(time_s) / time_s.max() * 60)
    full_mw = it_mw({"utilisation": 9}, 2)[-1]
    run_mw = it_mw({"requests": str(REQUESTS)}, 60 * minutes).reshape(minutes, 60).mean(axis=1)
    return run_mw / full_mw, 0.71 + 0.29 * demand.clip(0, 1)


def inference_power():
    for per_s, measured_w in NLR_W.items():
        case, standing = "at 5, 20 and 100 requests a second, fitted on 1, 10 and 30", PREDICTION
        if per_s in FITTED_ON:
            case, standing = "at 1, 10 and 30 requests a second", CALIBRATION
        compare(f"Power of NLR's inference node {case}", node_w(per_s), measured_w, "W", standing)
