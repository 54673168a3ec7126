"""Only like devices are added, energy is kept, and a source's own statements are repeated."""

import json

import numpy as np
import pandas as pd
import pytest
from trace_logs import EPOCH_S, SMI, at, is_the_load, long, mlperf, prometheus, wide

from powerctl.traces import TraceError


@pytest.mark.parametrize(
    ("column", "own", "other"),
    [
        ("Register", "A+", "A-"),
        ("Kanal", "Bezug", "Einspeisung"),
        ("channel", "Delivered", "Received"),
        ("sensor", "UPS input", "UPS output"),
        ("name", "PSU1 AC", "PSU1 DC"),
        ("OBIS", "1-1:1.29.0", "1-1:2.29.0"),
        ("Suffix", "E1", "B1"),
        ("Suunta", "kulutus", "tuotanto"),
    ],
)
def test_registers_are_not_added(read, column, own, other):
    text = wide(
        f"time,{column},watts", lambda s, a, _: f"{at(s)},{own},{a}\n{at(s)},{other},{s + 1}"
    )
    with pytest.raises(TraceError, match=r"--select|--where"):
        read(text)
    assert read(text, where=f"{column}={own}").mean_w == 350.25


def test_a_pattern_does_not_add_input_to_output(read):
    text = wide("time_s,PSU in W,PSU out W", lambda s, a, _: f"{s},{a},{0.9 * a}")
    with pytest.raises(TraceError, match="cannot be added"):
        read(text, power_column="*")
    assert read(text, power_column="*in W").mean_w == 350.25


def test_unlike_sensors_of_one_host_are_not_added_though_each_has_an_id(read):
    sensors = ((0, {"id": "7", "name": "Pwr Consumption"}), (1, {"id": "8", "name": "Fan Power"}))
    text = prometheus(*sensors).replace("DCGM_FI_DEV_POWER_USAGE", "ipmi_power_watts")
    text = text.replace('"gpu": "0", ', "").replace('"gpu": "1", ', "")
    with pytest.raises(TraceError, match="--select"):
        read(text)
    assert read(text, select="Pwr*").mean_w == 350.25


def test_numbers_that_go_round_are_not_taken_for_one_device(read):
    text = long("time_s,karte,watts", lambda s, g, w: f"{s + g / 2},{g},{w}" * ((s, g) != (5, 0)))
    with pytest.raises(TraceError, match="--device-column"):
        read(text)
    assert read(text, device_column="karte").devices == 2


def test_partitions_are_found_by_their_numbers_in_any_log(read):
    text = long(
        "time_s,gpu,power_w", lambda s, g, w: f"{s},{2 * g},{w}\n{s},{2 * g + 1},{w + s % 2}"
    )
    with pytest.raises(TraceError, match="--select '0,2'"):
        read(text)
    is_the_load(read(text, select="0,2"))
    assert read(text, select="*").devices == 4


def test_a_hosts_power_on_the_row_of_each_gpu_counts_once(read):
    text = long(
        "time_s,host,gpu,gpu_w,node_w", lambda s, g, w: f"{s},h{g},0,9,{w}\n{s},h{g},1,8,{w}"
    )
    is_the_load(read(text, power_column="node_w"))


def test_gpus_that_change_pod_on_two_hosts(read):
    def row(s, a, b):
        return f"{at(s)},{a} W,{b} W,," if s < 9 else f"{at(s)},,,{a} W,{b} W"

    is_the_load(read(wide("Time" + ",GPU 0" * 4, row)))


def test_columns_of_one_table_are_never_lined_up_by_their_starts(read):
    text = wide(
        "Time,GPU 0,GPU 1", lambda s, a, _: f"{at(s)},{a} W," if s < 9 else f"{at(s)},,{a} W"
    )
    for options in ({}, {"align": "start"}):
        with pytest.raises(TraceError, match="share no time") as refusal:
            read(text, **options)
        assert "--align" not in str(refusal.value)


@pytest.mark.parametrize(("first", "step"), [(1.6e12, 1e6), (9e8, 1e3), (1.3e15, 1e8), (7e11, 1e4)])
def test_a_count_since_boot_is_not_taken_for_unix_time(read, first, step):
    with pytest.raises(TraceError, match="--time-unit"):
        read(wide("timestamp,power_w", lambda s, a, _: f"{first + s * step:.0f},{a}"))


def counter(read, time_s, energy_j):
    rows = (f"{t},{e}\n" for t, e in zip(time_s, energy_j, strict=True))
    return read("time_s,energy_counter_J\n" + "".join(rows))


@pytest.mark.parametrize("seed", range(40))
def test_a_counters_energy_is_kept_across_gaps_flat_spells_and_bad_readings(read, seed):
    draws = np.random.default_rng(seed)
    steps_s = draws.choice([1, 1, 1, 1, 1.1, 2, 40], 120)
    power_w = draws.uniform(300, 700, 120)
    idle = draws.integers(0, 110)
    power_w[idle : idle + 10] = 0
    time_s, energy_j = np.r_[0, steps_s.cumsum()], 5e6 + np.r_[0, (power_w * steps_s).cumsum()]
    logged_j = energy_j.copy()
    for where, factor in zip((20, 50, 80), draws.choice([0, 0.01, 0.9, 1.5, 40], 3), strict=True):
        logged_j[where : where + draws.integers(1, 3)] *= factor
    trace = counter(read, time_s, logged_j)
    assert trace.mean_w * trace.duration_s == pytest.approx(np.ptp(energy_j), rel=1e-6)
    assert (trace.duration_s, trace.peak_w <= 700) == (pytest.approx(time_s[-1]), True)


def test_a_flat_spell_is_no_load_unless_the_counter_catches_up(read):
    time_s = np.arange(41)
    idle = counter(read, time_s, 9000 + 500 * (time_s - np.clip(time_s - 10, 0, 20)))
    assert (idle.mean_w, idle.peak_w, np.interp(20, idle.time_s, idle.power_w)) == (250, 500, 0)
    stalled = counter(read, time_s, 9000 + 500 * np.where(abs(time_s - 20) < 10, 10, time_s))
    assert (stalled.mean_w, stalled.peak_w) == (500, 500)


def test_a_first_reading_of_zero_is_no_burst(read):
    assert counter(read, range(20), [0, *(5e6 + 500 * np.arange(1, 20))]).peak_w == 500


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("step", ["5min", "30min", "h"])
@pytest.mark.parametrize("by_wall_clock", [False, True])
def test_a_year_of_wall_clock_times_keeps_its_hours(read, zone, step, by_wall_clock):
    stamps = pd.date_range("2025-03-01", "2025-11-10", freq=step, tz=zone)
    texts = stamps.tz_localize(None).astype(str)
    rows = [f"{text},{100 + n % 3}\n" for n, text in enumerate(texts)]
    trace = read("Time,kW\n" + "".join(sorted(rows) if by_wall_clock else rows))
    assert trace.duration_s == (stamps[-1] - stamps[0]).total_seconds()
    assert [" goes " in each for each in trace.warnings] == [True, True]


def test_a_repeated_or_missing_hour_on_another_night_is_no_clock_change(read):
    stamps = list(pd.date_range("2026-03-14 12:00", periods=49, freq="h"))  # over a Sunday
    for rows in (stamps[:14] + stamps[15:], stamps[:14] + stamps[13:]):
        assert read("Time,kW\n" + "".join(f"{t},5\n" for t in rows)).duration_s == 48 * 3600


@pytest.mark.parametrize(
    ("model", "averaging_s"),
    [
        *((name, 1) for name in ("NVIDIA H100", "NVIDIA A40", "NVIDIA RTX A6000", "NVIDIA L4")),
        *((name, 1) for name in ("NVIDIA GeForce RTX 3090", "NVIDIA RTX 2000 Ada Generation")),
        *((name, 0) for name in ("Tesla V100S-PCIE-32GB", "Tesla P40", "NVIDIA A100-SXM4-80GB")),
        *((name, 0) for name in ("NVIDIA GeForce RTX 2080 Ti", "Quadro RTX 8000", "NVIDIA T1000")),
        *((name, 0) for name in ("NVIDIA TITAN RTX", "GeForce GTX 1660", "Tesla T4")),
    ],
)
def test_nvml_averages_from_ampere_on(read, model, averaging_s):
    assert read(SMI.replace("NVIDIA H100", model)).averaging_s == averaging_s
    assert read(prometheus((0, {"modelName": model}))).averaging_s == averaging_s


@pytest.mark.parametrize(
    ("header", "averaging_s"),
    [
        ("Entity,PMLMT,EPLMT,POWER", 1),
        (
            "gpu,DCGM_FI_DEV_POWER_MGMT_LIMIT,DCGM_FI_DEV_ENFORCED_POWER_LIMIT,DCGM_FI_DEV_POWER_USAGE",
            1,
        ),
        (
            "gpu,DCGM_FI_DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS,"
            "DCGM_FI_DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS,DCGM_FI_DEV_BOARD_POWER_RAW_WATTS",
            0,
        ),
    ],
)
def test_dcgms_enforced_limit_is_taken_under_each_of_its_names(read, header, averaging_s):
    trace = read(long(f"time_s,{header}", lambda s, g, w: f"{s},{g},700,660,{w}"))
    is_the_load(trace)
    assert (trace.limit_w, trace.averaging_s) == (660, averaging_s)


def test_mlperfs_marks(read):
    def mark(key, second):
        entry = {"time_ms": (EPOCH_S + second) * 1000, "key": f"power_measurement_{key}"}
        return f":::MLLOG {json.dumps(entry)}\n"

    assert read(mark("start", 10) + mlperf(0)).mean_w == 375.25
    with pytest.raises(TraceError, match="no two readings between"):
        read(mark("start", 99) + mlperf(0))
    with pytest.raises(TraceError, match="several measurements"):
        read(mark("start", 0) + mark("stop", 5) + mark("start", 9) + mlperf(0))


def test_a_meter_that_misses_the_same_hour_each_day_is_one_device(read):
    trace = read("time_h,kW\n" + "".join(f"{h},{5 + h}\n" for h in range(101) if h % 24 != 23))
    assert (trace.devices, trace.mean_w) == (1, 55_000)
