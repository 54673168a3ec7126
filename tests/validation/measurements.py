"""The model beside measurements. A miss is a figure for the page, so nothing is asserted here."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import find_peaks

import powerctl
from powerctl.calibration.thermal import temperature_error_k
from powerctl.traces import TraceOptions
from powerctl.traces.caps import CapOptions
from powerctl.traces.temperatures import read_temperatures
from tests.validation.inference import inference_power
from tests.validation.record import CALIBRATION, DATA, PREDICTION, compare

NODES_A_RACK = 4
ZEUS_A100 = {0.58: 0.57, 0.67: 0.71, 0.75: 0.84, 0.83: 0.93, 0.92: 0.97}


def hall(keys=None, platform="hgx-h100"):
    tables = {
        "run": {"duration_s": 300},
        "site": {"ceiling_mw": 10},
        "buildings": {"hall": {"racks": 8, "platform": platform, "cooling": "facility"}},
        "jobs": {"pretrain": {}},
        "gpu": {"spread_share": 0},
        "controller": {"kind": "none"},
    }
    return powerctl.load(tables, keys)


def speed(scenario, cap_share):
    keys = {"controller.kind": "static", "controller.gpu_cap_w": 700 * cap_share}
    keys["platforms.hgx-h100.gpu_min_w"] = 100  # the sweeps go lower than an H100 can be set
    return powerctl.run(powerctl.load(scenario, keys | {"run.duration_s": 5})).summary["throughput"]


def node_w(scenario):
    """Return one node's power as MLPerf logs it, which we take to be a mean over each 2 s."""
    it_mw = powerctl.run(powerctl.load(scenario, {"run.duration_s": 300})).timeseries.it_mw
    return it_mw.rolling(200).mean().dropna().to_numpy() * 1e6 / 8 / NODES_A_RACK


def swing(power_w):
    low_w, high_w = np.percentile(power_w, [5, 95])
    return 1 - low_w / high_w


def step_swing(power_w):
    """Return (peak − trough) ÷ peak of the median step, which pauses for evaluation do not move."""
    peaks_w, troughs_w = (
        power_w[find_peaks(sign * power_w, prominence=power_w.std())[0]] for sign in (1, -1)
    )
    return 1 - np.median(troughs_w) / np.median(peaks_w)


def speed_under_caps():
    table = pd.read_csv(DATA / "powercap" / "emerald_256gpu_llm.csv")
    table = table.assign(share=table["GPU power cap"] / 400, speed=table["normalized throughput"])
    tuning = table[table.Workload.str.startswith("ft_") & (table.share < 1)]
    for case, points in (
        (
            "Default H100 speed, against Emerald AI's fine-tuning",
            tuning[["share", "speed"]].to_numpy(),
        ),
        ("Default H100 speed, against the Zeus project's A100 training", ZEUS_A100.items()),
    ):
        for share, measured in points:
            compare(case, speed(hall(), share), measured, "", PREDICTION)
    unseen = table["GPU power cap"].isin([250, 350])
    with tempfile.TemporaryDirectory() as folder:
        table[~unseen].drop(columns=["share", "speed"]).to_csv(
            four := Path(folder, "four.csv"), index=False
        )
        for name, rows in table[unseen].groupby("Workload"):
            fitted = powerctl.calibrate(hall(), caps=four, cap_options=CapOptions(workload=name))
            case = "Speed of Emerald AI's four workloads at two caps, fitted on the other four"
            got = [speed(fitted.scenario, share) for share in rows.share]
            compare(case, got, rows.speed, "", PREDICTION)


def training_power():
    folder = DATA / "traces" / "mlperf40_gpt3_512xH100"
    later = powerctl.read_trace(folder, from_s=300)
    measured_w = later.power_w / later.devices
    fitted = powerctl.calibrate(hall(), trace=folder, trace_options=TraceOptions(to_s=300))
    for how, scenario in (("default job", hall()), ("fitted on the first 300 s", fitted.scenario)):
        got_w = node_w(scenario)
        compare(
            f"Mean of a GPT-3 node in the last 300 s, {how}",
            got_w.mean(),
            later.mean_w / later.devices,
            "W",
            PREDICTION,
        )
        compare(
            f"Swing of its median step, {how}",
            step_swing(got_w),
            step_swing(measured_w),
            "",
            PREDICTION,
        )
        compare(
            f"Its range from the 5th to the 95th percentile, pauses included, {how}",
            swing(got_w),
            swing(measured_w),
            "",
            PREDICTION,
        )
    llama = powerctl.read_trace(DATA / "traces" / "mlperf40_llama70b_512xH100")
    high_w = (np.percentile(each, 95) for each in (node_w(hall()), llama.power_w / llama.devices))
    compare("95th percentile of a Llama 2 70B node, default job", *high_w, "W", PREDICTION)


def gpu_temperature():
    path = DATA / "traces" / "wattameter_nvml.log"
    gpus = read_temperatures(path, TraceOptions())
    fitted = powerctl.calibrate(hall(), trace=path, trace_options=TraceOptions(select="gpu-0*"))
    for case, scenario, judged, standing in (
        (
            "Error (rms) of three GPUs from 1 s after a load step, fitted on a fourth",
            fitted.scenario,
            gpus[1:],
            PREDICTION,
        ),
        (
            "Error (rms) of the default H100 from 1 s after that load step",
            hall(),
            gpus,
            CALIBRATION,
        ),
    ):
        errors_k = [temperature_error_k(each, 1.0, scenario, "pretrain") for each in judged]
        compare(case, errors_k, 0, "K", standing, relative=False)


def one_b300():
    platform = {
        "gpu_limit_w": 1100,
        "gpus": 1,
        "spare_gpus": 0,
        "rack_kw": 1.1,
        "gpu_idle_w": 183.5,
    }
    keys = {"platforms.clemente": platform, "buildings.hall.racks": 1, "run.duration_s": 10}
    keys |= {"jobs.pretrain.swing": 0.8, "buildings.hall.cooling": "none"}
    for cap_w, peak_w in ((1100, 1284), (500, 717)):
        capped = keys | {"controller.kind": "static", "controller.gpu_cap_w": cap_w}
        got_w = 1e6 * powerctl.run(hall(capped, "clemente")).timeseries.it_mw.max()
        compare(
            "Peak of a B300 at its limit, and under a 500 W cap", got_w, peak_w, "W", CALIBRATION
        )


def cooling():
    flat = {"jobs.pretrain.swing": 0, "run.step_s": 0.1, "run.duration_s": 200}
    for kind, case, aim_s in (
        (
            "fan_failure",
            "Time to throttle with no sidecar fans, against the least of the 1 to 3 min aimed at",
            60,
        ),
        (
            "pump_failure",
            "Time to throttle with no pumps, against the 6 s of our own first estimate",
            6,
        ),
    ):
        keys = flat | {"buildings.hall.cooling": "aalc", "events": [{"kind": kind, "at_s": 0}]}
        events = powerctl.run(hall(keys, "clemente")).events
        compare(case, events.time_s[events.kind == "throttle"].min(), aim_s, "s", CALIBRATION)


ALL = (speed_under_caps, training_power, inference_power, gpu_temperature, one_b300, cooling)
