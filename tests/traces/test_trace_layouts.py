"""Layouts that are no plain table, and the options that read what is not detected."""

import json

import pandas as pd
import pytest
from trace_logs import (
    EPOCH_S,
    METER,
    SECONDS,
    SMI,
    at,
    draw_w,
    is_the_load,
    long,
    mlperf,
    prometheus,
    smi,
    wide,
)

from powerctl.traces import TraceError, TraceOptions

ROCM = "device,Average Graphics Package Power (W)"


def polls(block):
    return wide("", block)


def by_host(prefix, header="timestamp, index, power.draw [W]"):
    heads = "\n".join(prefix.format(g) + header for g in (0, 1))
    return long(heads, lambda s, g, w: f"{prefix.format(g)}{smi(s)}, 0, {w} W")


def query(s, *draws_w):
    gpus = (
        f"GPU 00000000:0{g}:00.0\n    GPU Power Readings\n        Average Power Draw   : 99.00 W\n"
        f"        Instantaneous Power Draw : {w} W\n        Current Power Limit  : 600.00 W\n"
        "        Default Power Limit  : 700.00 W\n    Power Samples\n        Avg : 12.00 W\n"
        "    GPU Memory Power Readings\n        Average Power Draw   : 30.00 W\n"
        "    Module Power Readings\n        Average Power Draw   : N/A\n"
        for g, w in enumerate(draws_w)
    )
    return f"\n====NVSMI LOG====\n\nTimestamp : {at(s, '%c')}\nAttached GPUs : 2\n" + "\n".join(
        gpus
    )


LAYOUTS = {
    "srun": by_host(" {}: "),
    "pdsh": by_host("node-{}: "),
    "mpirun": by_host("[1,{}]<stdout>:"),
    "torchrun": by_host("[rank{}]:"),
    "one header for all hosts": long("time,power_w", lambda s, g, w: f"n{g}: {at(s)},{w}"),
    "date, then pdsh": polls(
        lambda s, a, b: f"{at(s, '%c')}\nn1: Power reading: {a} Watts\nn2: Power reading: {b} Watts"
    ),
    "MLPerf under srun": "".join(
        f"{g}: {line}" for g in (0, 1) for line in mlperf(g).splitlines(keepends=True)
    ),
    "ts before CSV": long(
        "Mar 14 12:00:00 index, power.draw [W]", lambda s, g, w: f"{at(s, '%b %d %T')} {g}, {w} W"
    ),
    "brackets before CSV": long(f"[{at(0)}] gpu,power_w", lambda s, g, w: f"[{at(s)}] {g},{w}"),
    "brackets as a cell": long("time,gpu,power_w", lambda s, g, w: f"[{at(s)}],{g},{w}"),
    "date -R": polls(
        lambda s, a, b: f"{at(s, '%a, %d %b %Y %T')} +0100\n{ROCM}\ncard0,{a}\ncard1,{b}"
    ),
    "date, then spaces": polls(lambda s, a, b: f"{EPOCH_S + s}\nGPU  POWER\n0  {a} W\n1  {b} W"),
    "nvidia-smi -q": polls(query),
    "rocm-smi --showpower": polls(
        lambda s, a, b: (
            f"{at(s)}\n==== ROCm System Management Interface ====\n"
            f"GPU[0]\t\t: Average Graphics Package Power (W): {a}\n"
            f"GPU[1]\t\t: Average Graphics Package Power (W): {b}\n=========="
        )
    ),
    "amd-smi metric": long(
        "",
        lambda s, g, w: (
            f"{EPOCH_S + s}\n" * (1 - g)
            + f"GPU: {g}\n    POWER:\n        SOCKET_POWER: {w} W\n        GFX_VOLTAGE: N/A\n"
        ),
    ),
    "name=value": long("", lambda s, g, w: f"{at(s)} gpu={g} temp=61 power={w}W"),
    "units in cells": long(
        "TIME GPU FAN POWER VRAM", lambda s, g, w: f"{EPOCH_S + s} {g} 900 RPM {w} W 283 MB"
    ),
    "nested lists": long(
        "time,gpu,busy,power_w", lambda s, g, w: f"{at(s)},{g},{{'a': [1, 2], 'b': [3]}},{w}"
    ),
    "JSON, GPUs in each poll": json.dumps(
        {
            "samples": [
                {"time": at(s), "gpus": [{"index": g, "power_w": draw_w(g, s)} for g in (0, 1)]}
                for s in SECONDS
            ]
        }
    ),
    "JSON, polls in each host": json.dumps(
        [
            {"host": f"n{g}", "data": [{"ts": at(s), "watts": draw_w(g, s)} for s in SECONDS]}
            for g in (0, 1)
        ]
    ),
    "JSON, by card": polls(
        lambda s, a, b: json.dumps(
            {"time": at(s), "card0": {"Power (W)": a}, "card1": {"Power (W)": b}}, indent=1
        )
    ),
    "JSON, by column": json.dumps(
        {"time_s": list(SECONDS)} | {f"pdu{g}_w": [draw_w(g, s) for s in SECONDS] for g in (0, 1)}
    ),
    "details, padded": "Meter,Start date,End date,Unit\n7,2026-03-14,2026-03-15,W\n"
    + wide("Moment,P1 (W),P2 (W),", lambda s, a, b: f"{at(s)},{a},{b},"),
    "details, all text": "Site,Start time,Power source,Owner,Town\nNorth,noon,grid,us,here\n"
    + wide("Moment,P1 (W),P2 (W)", lambda s, a, b: f"{at(s)},{a},{b}"),
    "a row index with holes": wide(
        ",time,GPU 0,GPU 1", lambda s, a, b: f"{70 + 2 * s},{at(s)},{a},{b}"
    ),
    "GPUID": long("GPUID,TimeStampUs,Watts", lambda s, g, w: f"{g},{(EPOCH_S + s) * 10**6},{w}"),
    "two columns of units": long(
        "Heure;Site;Valeur;Unité;Tension;Unité 2", lambda s, g, w: f"{at(s)};s{g};{w};W;230 V;V"
    ),
    "phases in brackets": wide("time,Power W (A),Power W (C)", lambda s, a, b: f"{at(s)},{a},{b}"),
}


@pytest.mark.parametrize("case", LAYOUTS)
def test_each_layout_gives_the_load(read, case):
    is_the_load(read(LAYOUTS[case]))


def test_a_query_log_gives_the_limit_in_force(read):
    trace = read(LAYOUTS["nvidia-smi -q"])
    assert (trace.format, trace.limit_w, trace.averaging_s) == ("nvidia-smi", 600, 0)


def test_a_header_before_every_row_loses_none(read):
    trace = read(polls(lambda s, a, _: f"{at(s)}\n{ROCM}\ncard0,{a}"))
    assert (trace.duration_s, trace.mean_w) == (20, 350.25)


def test_three_phases_with_no_unit_in_their_names_are_all_read(read):
    text = wide("time,Power (A),Power (B),Power (C)", lambda s, a, b: f"{at(s)},{a},{b},99")
    assert read(text, unit="W").mean_w == 999.5


@pytest.mark.parametrize(
    "cell",
    [
        "{0:%Y-%m-%d %H:%M} - {1:%Y-%m-%d %H:%M}",
        "{0:%Y-%m-%d %H:%M}-{1:%H:%M}",
        "{0:%d.%m.%Y %H:%M} – {1:%H:%M}",
        "{0:%d.%m.%Y %H:%M} - {1:%d.%m.%Y %H:%M} (CET)",
        "{0:%Y-%m-%dT%H:%M:%S}-05:00/{1:%Y-%m-%dT%H:%M:%S}-05:00",
        "{0:%m/%d/%Y %I:%M %p} to {1:%m/%d/%Y %I:%M %p}",
        "{0:%Y-%m-%d},{0:%H:%M}-{1:%H:%M}",
        "{0:%Y-%m-%d},{0:%H:%M} - {1:%H:%M}",
        "{0:%Y年%m月%d日 %H時%M分}",
        "{0:%Y년 %m월 %d일 %H:%M}",
        "{0:%Y年%m月%d日},{0:%H:%M}",
        "{0:%d}. März {0:%Y %H:%M}",
        "{0:%d} de marzo de {0:%Y %H:%M}",
    ],
)
def test_ranges_and_other_languages_across_midnight(read, cell):
    edges = pd.date_range("2026-03-14 21:00", periods=26, freq="15min")
    rows = (f"{cell.format(*edges[n : n + 2])},{100 + n}\n" for n in range(25))
    trace = read("Day," * cell.count(",") + "Period,Interval kWh\n" + "".join(rows))
    assert (trace.duration_s, trace.mean_w) == (6 * 3600, pytest.approx(448e3))


@pytest.mark.parametrize(
    ("count", "name"),
    [
        (24, lambda n: f"Hour {n + 1} kWh"),
        (24, lambda n: f"{n}"),
        (24, lambda n: f"{n % 12 or 12}:00 {'AP'[n // 12]}M"),
        (48, lambda n: f"{(n + 1) // 2 % 24:02}:{(n + 1) % 2 * 30:02}"),
        (96, lambda n: f"{n // 4:02}:{n % 4 * 15:02} (kWh)"),
    ],
)
def test_a_row_for_each_day(read, count, name):
    """The load is 240 kW, but 480 kW in the second of three days."""
    days = (
        f"77,2026-05-{14 + n},kWh,{f'{kw * 24 / count},' * count}{kw * 24}\n"
        for n, kw in enumerate((240, 480, 240))
    )
    header = f"Meter,Date,Unit,{','.join(map(name, range(count)))},Total\n"
    trace = read(header + "".join(days), energy="interval")
    assert (trace.devices, trace.interval_s, trace.peak_w) == (1, 86400 / count, 480e3)
    assert trace.mean_w == pytest.approx(320e3, rel=0.005)


def test_daily_rows_of_24_numbered_columns_are_added_only_if_they_are_devices(read):
    def text(name):
        rows = (f"2026-05-{day}{f',{day}' * 24}\n" for day in (14, 15, 16))
        return f"Date,{','.join(f'{name} {n + 1} kW' for n in range(24))}\n{''.join(rows)}"

    assert read(text("Rack")).mean_w == 24 * 15e3
    with pytest.raises(TraceError, match="times of day or devices"):
        read(text("Load"))


def test_header_row_counts_every_line(read):
    summary = "Time,Peak power (W),Mean power (W)\n" + f"{at(-99)},7,8\n{at(-98)},7,8\n\n"
    with pytest.raises(TraceError, match="--header-row"):
        read(summary + METER)
    is_the_load(read(summary + METER, header_row=5))
    with pytest.raises(TraceError, match="Lower --header-row"):
        read(METER, header_row=99)


def test_time_format(read):
    text = long("when,node,watts", lambda s, g, w: f"{at(s, 'day %j of %Y at %Hh%Mm%S')},{g},{w}")
    with pytest.raises(TraceError, match="--time-format"):
        read(text)
    is_the_load(read(text, time_format="day %j of %Y at %Hh%Mm%S"))
    apart = long("a,b,node,watts", lambda s, g, w: f"{at(s, '%Y|%j,%Hh%Mm%S')},{g},{w}")
    is_the_load(read(apart.replace("|", "_"), time_column="a,b", time_format="%Y_%j %Hh%Mm%S"))
    for wrong in ("%Q", "%Y %Y", "%d.%m.%Y"):
        with pytest.raises(TraceError, match="--time-format"):
            read(text, time_format=wrong)


def test_where_finds_rows_far_down_a_table_and_series_by_their_labels(read):
    header, *rows = SMI.splitlines(keepends=True)
    text = "".join([header, *(row.replace("H100", "L4") for row in rows * 9), *rows])
    is_the_load(read(text, where="name=*H100"))
    is_the_load(read(text, where="name!=NVIDIA L4; index=0,1"))
    assert read(prometheus((0, {}), (1, {})), where="gpu=1").mean_w == 550.25
    for wrong, words in (("name=A100", "no row has"), ("nome=x", "no one column")):
        with pytest.raises(TraceError, match=words):
            read(text, where=wrong)


def test_a_nested_field_is_named_by_its_path(read):
    text = long(
        "", lambda s, g, w: json.dumps({"ts": at(s), "host": g, "ac": {"w": w}, "dc": {"w": 9}})
    )
    with pytest.raises(TraceError, match=r"'ac\.w', 'dc\.w'.*--power-column"):
        read(text)
    is_the_load(read(text, power_column="ac.w"))


def test_the_wrong_sign_is_refused(read):
    with pytest.raises(TraceError, match="against --sign"):
        read(METER, sign="negative")


@pytest.mark.parametrize(
    "options", [{"where": "x"}, {"header_row": 0}, {"time_format": "YYYY"}, {"sign": "-"}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(TraceError, match="--" + next(iter(options)).replace("_", "-")):
        TraceOptions(**options)


def test_the_notes_say_what_was_used_and_what_was_not(read):
    notes = "\n".join(read(SMI).notes)
    assert "'temperature.gpu' (another quantity" in notes
    assert "told apart by 'index'" in notes
    assert "'power.draw [W]', in W. The unit is from the log" in notes


def test_days_in_a_spreadsheets_numbers_with_their_hours_in_any_order_and_a_total(read):
    hours = range(24, 0, -1)
    days = (f"{46000 + n}{''.join(f',{24 * n + h}' for h in hours)}\n" for n in range(3))
    text = f"Date{''.join(f',HE{h} kW' for h in hours)}\n{''.join(days)}Total{',9' * 24}\n"
    trace = read(text)
    assert trace.power_w == pytest.approx([1e3 * n for n in range(1, 73)])
    with pytest.raises(TraceError, match="no column gives each row's date"):
        read(text.replace("4600", ""))


@pytest.mark.parametrize("in_kw", [lambda s: s > 9, lambda s: 5 < s < 12])
def test_a_meter_that_changes_its_unit(read, in_kw):
    text = wide(
        "time,x,y", lambda s, a, _: f"{at(s)},{a / 1e3},kW" if in_kw(s) else f"{at(s)},{a},W"
    )
    assert read(text).mean_w == pytest.approx(350.25)


def test_a_host_before_each_line_with_no_mark_after_it(read):
    text = long("n0 #Entity POWER\nn1 #Entity POWER", lambda s, g, w: f"n{g} GPU 0 {w}")
    is_the_load(read(text, interval_s=1))
