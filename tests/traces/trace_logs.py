"""One small load, written in every format. Each figure that tests expect follows from it."""

import json
from datetime import datetime, timedelta

import pytest

START, EPOCH_S = datetime(2026, 3, 14, 12), 1_773_489_600
SECONDS = range(21)


def draw_w(gpu, second):
    """Two straight lines, with means of 350.25 and 550.25 W. Their sum peaks at 1,050.5 W."""
    return (300.25 + 5 * second, 450.25 + 10 * second)[gpu]


def at(second, pattern="%Y-%m-%dT%H:%M:%S"):
    return (START + timedelta(seconds=second)).strftime(pattern)


def smi(second):
    return at(second, "%Y/%m/%d %H:%M:%S.%f")[:-3]


def long(header, row):
    lines = [row(second, gpu, draw_w(gpu, second)) for second in SECONDS for gpu in (0, 1)]
    return "\n".join([header, *lines, ""]).lstrip("\n")


def wide(header, row):
    lines = [row(second, draw_w(0, second), draw_w(1, second)) for second in SECONDS]
    return "\n".join([header, *lines, ""]).lstrip("\n")


def prometheus(*series):
    """Each series is its GPU, and labels."""
    result = [
        {
            "metric": {"__name__": "DCGM_FI_DEV_POWER_USAGE", "gpu": str(gpu)} | labels,
            "values": [[EPOCH_S + second, str(draw_w(gpu, second))] for second in SECONDS],
        }
        for gpu, labels in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def mlperf(gpu, shift_s=0):
    entries = (
        {"time_ms": (EPOCH_S + shift_s + s) * 1000, "key": "power_reading", "value": draw_w(gpu, s)}
        for s in SECONDS
    )
    return "".join(f":::MLLOG {json.dumps(entry)}\n" for entry in entries)


def is_the_load(trace):
    figures = (trace.devices, trace.duration_s, trace.interval_s, trace.mean_w, trace.peak_w)
    assert figures == pytest.approx((2, 20, 1, 900.5, 1050.5), rel=5e-4)


SMI_HEAD = "timestamp, index, name, power.draw [W], power.limit [W], temperature.gpu"
SMI = long(SMI_HEAD, lambda s, g, w: f"{smi(s)}, {g}, NVIDIA H100, {w} W, 700.00 W, 61")
METER = wide("Time,PDU A (W),PDU B (W)", lambda s, a, b: f"{at(s)},{a},{b}")
DMON_HEAD = "#Date  Time  gpu  pwr gtemp mtemp\n#YYYYMMDD HH:MM:SS Idx  W  C  C"
UUID = "GPU-5c1e77a{}-90ab-4c3d-8e2f-0123456789ab"

# By case: the format that it is, and its text.
FORMATS = {
    "smi": ("nvidia-smi", SMI),
    "smi, no units": ("nvidia-smi", SMI.replace(" W,", ",")),
    "smi, repeated header": ("nvidia-smi", SMI.replace(f"{smi(9)}, 0", f"{SMI_HEAD}\n{smi(9)}, 0")),
    "smi, no header": ("nvidia-smi", SMI.partition("\n")[2]),
    "smi, no header or units": ("nvidia-smi", SMI.partition("\n")[2].replace(" W,", ",")),
    "smi, a title for a header": ("nvidia-smi", SMI.replace(SMI_HEAD, "Night run,,,,,")),
    "smi, uuid": (
        "nvidia-smi",
        long(
            "timestamp, uuid, power.draw [W]", lambda s, g, w: f"{smi(s)}, {UUID.format(g)}, {w} W"
        ),
    ),
    "smi, uuid, no header": (
        "nvidia-smi",
        long("", lambda s, g, w: f"{smi(s)}, {UUID.format(g)}, {w} W"),
    ),
    "smi, unnamed GPUs": (
        "nvidia-smi",
        long(
            "timestamp, power.draw [W]", lambda s, g, w: f"{smi(s + g * (2 + s % 3) / 1000)}, {w} W"
        ),
    ),
    "smi, unnamed, one time": (
        "nvidia-smi",
        long("timestamp, power.draw [W]", lambda s, g, w: f"{smi(s)}, {w} W"),
    ),
    "dmon": (
        "nvidia-smi dmon",
        long(
            DMON_HEAD,
            lambda s, g, w: (
                f" {at(s, '%Y%m%d   %H:%M:%S')}  {g}  {w}  41  -"
                + f"\n{DMON_HEAD}" * (g and s == 7)
            ),
        ),
    ),
    "dmon, time only": (
        "nvidia-smi dmon",
        long(
            "#Time gpu pwr gtemp\n#HH:MM:SS Idx W C",
            lambda s, g, w: f" {at(s - 43210, '%H:%M:%S')} {g} {w} 41",
        ),
    ),
    "dcgmi": (
        "dcgmi dmon",
        long(
            f"{EPOCH_S}.0 #Entity POWER TOTEC TMPTR\n{EPOCH_S}.0 ID W mJ C",
            lambda s, g, w: f"{EPOCH_S + s}.5 GPU {g}   {w}  {9000 * s}  N/A",
        ),
    ),
    "dcgmi, dated": (
        "dcgmi dmon",
        long(
            "2026-03-14 12:00:00 #Entity POWER\n2026-03-14 12:00:00 ID",
            lambda s, g, w: f"{at(s, '%F %T')} GPU {g}   {w}",
        ),
    ),
    "amd-smi": (
        "amd-smi",
        long(
            "timestamp,gpu,socket_power,gfx_voltage,power_management,throttle_status",
            lambda s, g, w: f"{EPOCH_S + s},{g},{w},N/A,ENABLED,UNTHROTTLED",
        ),
    ),
    "rocm-smi": (
        "rocm-smi",
        long(
            "timestamp,device,Max Graphics Package Power (W),Average Graphics Package Power (W),"
            "Current Socket Graphics Package Power (W)",
            lambda s, g, w: f"{EPOCH_S + s},card{g},750.0,N/A,{w}",
        ),
    ),
    "rocm-smi, in a loop": (
        "rocm-smi",
        long(
            "",
            lambda s, g, w: (
                f"{at(s, '%a %b %d %T UTC %Y')}\ndevice,Average Graphics Package Power (W)\n"
                * (1 - g)
                + f"card{g},{w}"
            ),
        ),
    ),
    "prometheus": ("prometheus", prometheus((0, {}), (1, {}))),
    "grafana": (
        "table",
        wide(
            '"Time","GPU 0","GPU 1"',
            lambda s, a, b: f"{at(s, '%F %T')},{a} W," + (f"{b} W" if s < 9 else f"{b / 1000} kW"),
        ),
    ),
    "grafana, plain": (
        "table",
        wide('"Time","GPU 0","GPU 1"', lambda s, a, b: f"{(EPOCH_S + s) * 1000},{a},{b}"),
    ),
    "grafana, labels": (
        "dcgm",
        wide(
            "Time,"
            + ",".join(f'"DCGM_FI_DEV_POWER_USAGE{{gpu=""{g}"", job=""a""}}"' for g in (0, 1)),
            lambda s, a, b: f"{at(s)},{a},{b}",
        ),
    ),
    "wattameter": (
        "wattameter",
        wide(
            "# 2026-03-14_12:00:00.0 - Run 7\n"
            "# timestamp  reading-time[ns] gpu-0[mW] gpu-1[mW] gpu-0[C] gpu-1[C]",
            lambda s, a, b: f"  {at(s, '%F_%T.%f')} 4556{s} {a * 1000:.0f} {b * 1000:.0f} 41 42",
        ),
    ),
    "wattameter, rapl": (
        "wattameter",
        wide(
            "# timestamp reading-time[ns] cpu-0[uJ] cpu-0[W] cpu-0-core[W] cpu-1[W]",
            lambda s, a, b: f"  {at(s, '%F_%T.%f')} 4556 {s}000 {a} 0.02 {b}",
        ),
    ),
    "meter": ("table", METER),
    "meter, European": (
        "table",
        wide(
            "Zählerexport;;;\n;;;\nDatum;Uhrzeit;Leistung 1;Leistung 2\n;;kW;kW",
            lambda s, a, b: f"{at(s, '%d.%m.%Y;%T')};" + f"{a / 1000};{b / 1000}".replace(".", ","),
        ),
    ),
    "meter, groups": (
        "table",
        wide(
            ",PDU A,,PDU B,\nTime,kW,Amps,kW,Amps",
            lambda s, a, b: f"{at(s)},{a / 1000},3,{b / 1000},4",
        ),
    ),
    "meter, spaces": (
        "table",
        wide("Time   Rack1 (W)  Rack2 (W)", lambda s, a, b: f"{at(s, '%F %T')}  {a}  {b}"),
    ),
    "bmc, long": (
        "table",
        long(
            "time,host,sensor,value,unit",
            lambda s, g, w: (
                f"{at(s)},n{g},Pwr Consumption,{w},Watts\n{at(s)},n{g},Inlet Temp,24,degrees C"
            ),
        ),
    ),
    "redfish": (
        "table",
        long(
            "Timestamp,Chassis,PowerConsumedWatts,PowerCapacityWatts",
            lambda s, g, w: f"{at(s)}Z,{g},{w},3000",
        ),
    ),
    "own label": ("table", long("t_s,zone,watts", lambda s, g, w: f"{s},{('red', 'blue')[g]},{w}")),
    "phases": ("table", long("time,phase,watts", lambda s, g, w: f"{at(s)},L{g + 1},{w}")),
    "serial days": (
        "table",
        wide("row,time,a_w,b_w", lambda s, a, b: f"{s},{46000 + s / 86400:.10f},{a},{b}"),
    ),
    "row index": (
        "table",
        long(
            "index,elapsed_s,gpu_id,step_time,power_w",
            lambda s, g, w: f"{2 * s + g},{s},{g},0.{s},{w}",
        ),
    ),
    "json lines": (
        "table",
        long("", lambda s, g, w: json.dumps({"ts": EPOCH_S + s, "gpu": g, "power_w": w})),
    ),
}
