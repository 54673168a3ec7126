"""What must never be added in, what is dropped with a warning, and what stops the read."""

import itertools
import math

import pytest
from trace_logs import METER, SMI, at, is_the_load, long, prometheus, smi, wide

from powerctl.traces import TraceError

BESIDE = {
    "total": wide("time_s,gpu0_w,gpu1_w,total_w", lambda s, a, b: f"{s},{a},{b},{a + b}"),
    "total, not so named": wide(
        "time_s,rack_w,psu1_w,psu2_w", lambda s, a, b: f"{s},{a + b},{a},{b}"
    ),
    "total rows": wide(
        "time_s,pdu,watts", lambda s, a, b: f"{s},a,{a}\n{s},b,{b}\n{s},Total,{a + b}"
    ),
    "total on each row": long(
        "time_s,gpu,power_w,total_power_w", lambda s, g, w: f"{s},{g},{w},{750.5 + 15 * s}"
    ),
    "average and instant": long(
        "timestamp, index, power.draw.average [W], power.draw.instant [W]",
        lambda s, g, w: f"{smi(s)}, {g}, 400, {w}",
    ),
    "MIG series": prometheus(
        *((g, {"GPU_I_ID": i, "pod": f"p{i}"}) for g in (0, 1) for i in "123")
    ),
    "MIG rows": long(
        "time_s,gpu,GPU_I_ID,power_w", lambda s, g, w: f"{s},{g},1,{w}\n{s},{g},2,{w}"
    ),
    "MIG entities": long(
        "#time Entity POWER", lambda s, g, w: f"{at(s)} GPU {g} {w}\n{at(s)} GPU-I {g} {w}"
    ),
    "MIG entities alone": long(
        "#time Entity POWER", lambda s, g, w: f"{at(s)} GPU-I {g} {w}\n{at(s)} GPU-I {g + 2} {w}"
    ),
    "MIG legends": wide("Time,GPU 0,GPU 0,GPU 1", lambda s, a, b: f"{at(s)},{a} W,{a} W,{b} W"),
    "limit rows": long(
        "time_s,host,type,watts", lambda s, g, w: f"{s},h{g},draw,{w}\n{s},h{g},limit,700"
    ),
    "statistic rows": long(
        "time_s,host,stat,watts",
        lambda s, g, w: f"{s},h{g},min,{w - 9}\n{s},h{g},avg,{w}\n{s},h{g},max,{w + 9}",
    ),
    "statistic series": prometheus(
        *((g, {"instance": "a", "type": kind}) for g in (0, 1) for kind in ("now", "max", "p95"))
    ),
    "a total for each host": long(
        "time_s,host,psu,watts", lambda s, g, w: f"{s},h{g},1,{w}\n{s},h{g},Total,{w}"
    ),
    "a total without a number": wide(
        "time_s,P1 (W),P2 (W),P (W)", lambda s, a, b: f"{s},{a},{b},{a + b}"
    ),
    "a total without a unit": wide(
        "time_s,GPU 0,GPU 1,Total", lambda s, a, b: f"{s},{a},{b},{a + b}"
    ),
    "two replicas of Prometheus": prometheus(
        *((g, {"instance": f"h{g}", "prometheus_replica": r}) for g in (0, 1) for r in "ab")
    )
    .replace('"gpu": "0", ', "")
    .replace('"gpu": "1", ', ""),
    "two scrapers": prometheus(
        *((g, {"UUID": f"GPU-{g}", "instance": i}) for g in (0, 1) for i in "ab")
    ),
}


@pytest.mark.parametrize("case", BESIDE)
def test_the_same_power_is_not_added_twice(read, case):
    trace = read(BESIDE[case])
    is_the_load(trace)
    assert "not added" in str(trace.warnings) or "counted once" in str(trace.warnings)


@pytest.mark.parametrize(
    "name",
    [
        "power_limit_w",
        "Power Cap (W)",
        "max_power_w",
        "temp_c",
        "energy_kwh",
        "Power Factor",
        "Apparent Power (kVA)",
        "Reactive Power (kvar)",
        "power [%]",
        "tokens_per_watt",
        "power_p95_w",
    ],
)
def test_other_quantities_are_not_added(read, name):
    is_the_load(read(long(f"time_s,node,{name},power_w", lambda s, g, w: f"{s},{g},{700 + s},{w}")))


def test_a_total_that_is_more_than_its_parts_is_read_alone(read):
    trace = read(wide("time_s,gpu0_w,gpu1_w,total_w", lambda s, a, b: f"{s},{a},{b},{a + b + 200}"))
    assert (trace.devices, trace.mean_w) == (1, 1100.5)
    assert "not the sum" in trace.warnings[0]


def test_totals_with_only_some_of_their_parts_are_read_alone(read):
    header = "time_s,PDU A total W,PDU B total W,PDU A outlet 1 W,PDU B outlet 1 W"
    is_the_load(read(wide(header, lambda s, a, b: f"{s},{a},{b},{20 + s},{30 + s}")))


def test_a_main_feed_is_not_added_to_its_circuits(read):
    rows = one("time_s,circuit,watts", lambda s, w: f"{s},Main,{w}\n{s},Rack 1,90\n{s},Rack 2,80")
    with pytest.raises(TraceError, match="--select"):
        read(rows)
    assert read(rows, select="Main").mean_w == 350.25


def test_racks_beside_their_nodes_need_a_choice(read):
    text = long(
        "time_s,name,watts",
        lambda s, g, w: f"{s},R{g},{w}\n{s},n{2 * g},{w - 100}\n{s},n{2 * g + 1},100",
    )
    with pytest.raises(TraceError, match="--select"):
        read(text)
    is_the_load(read(text, select="R*"))


@pytest.mark.parametrize(
    ("header", "own", "other", "select"),
    [
        ("host,channel", "n{},bmc", "n{},pdu", "bmc"),
        ("node", "n{}-bmc", "n{}-pdu", "*-bmc"),
        ("host,name", "n{},Pwr Consumption", "n{},PS1 Input", "Pwr*"),
    ],
)
def test_two_meters_on_each_host_need_a_choice(read, header, own, other, select):
    text = long(
        f"time_s,{header},watts",
        lambda s, g, w: f"{s},{own.format(g)},{w}\n{s},{other.format(g)},{w / 3}",
    )
    with pytest.raises(TraceError, match="--select"):
        read(text)
    is_the_load(read(text, select=select))


def test_hosts_with_any_names_are_added(read):
    for hosts in (("gpu001", "cpu001"), ("alpha", "max"), ("p49", "p50")):
        is_the_load(read(long("time_s,host,watts", lambda s, g, w, h=hosts: f"{s},{h[g]},{w}")))


@pytest.mark.parametrize(
    "text",
    [
        prometheus((0, {"namespace": "default"}), (1, {"namespace": ""})),
        prometheus((0, {"instance": "a", "job": "pdu_a"}), (1, {"instance": "a", "job": "pdu_b"}))
        .replace('"gpu": "0", ', "")
        .replace('"gpu": "1", ', ""),
        wide("time_s,pdu1_p74_w,pdu1_p75_w", lambda s, a, b: f"{s},{a},{b}"),
        long(
            "time_s,rack,name,watts",
            lambda s, g, w: f"{s},r{g},compute1,{w - 50}\n{s},r{g},switch1,50",
        ),
    ],
    ids=["default namespace", "two jobs", "outlets", "unlike devices in racks"],
)
def test_devices_whose_names_only_look_doubtful_are_added(read, text):
    assert read(text).mean_w == pytest.approx(900.5)


def test_a_counter_of_the_billing_period_is_a_counter(read):
    text = one("time_h,Energy this billing period (kWh)", lambda s, _: f"{s},{100 + 250 * s}")
    assert read(text).mean_w == pytest.approx(250e3)


def test_gpus_that_only_a_pod_tells_apart_are_not_counted_once(read):
    text = prometheus((0, {"pod": "a"}), (0, {"pod": "b"})).replace('.25"]', '.75"]', 21)
    with pytest.raises(TraceError, match="--device-column"):
        read(text)
    trace = read(text, device_column="pod")
    assert (trace.mean_w, trace.warnings) == (701, ())


def test_a_modules_limit_is_not_its_gpus(read):
    header = "timestamp, index, power.draw [W], module.power.limit [W], power.limit [W]"
    assert read(long(header, lambda s, g, w: f"{smi(s)}, {g}, {w}, 1000, 700")).limit_w == 700


def test_gpus_need_not_be_numbered_from_zero_in_a_log_with_no_header(read):
    is_the_load(read(long("", lambda s, g, w: f"{(2, 5)[g]}, {smi(s)}, {w} W")))


def test_hosts_with_the_same_gpu_numbers_are_added(read):
    is_the_load(read(long("time_s,host,gpu,power_w", lambda s, g, w: f"{s},h{g},0,{w}")))
    is_the_load(read(long("time_s,box,gpu,power_w", lambda s, g, w: f"{s},{'xy'[g]},0,{w}")))
    is_the_load(read(prometheus((0, {"k8s_node": "a"}), (1, {"k8s_node": "b", "gpu": "0"}))))
    is_the_load(read(wide("Time,GPU 0,GPU 0", lambda s, a, b: f"{at(s)},{a} W,{b} W")))


def test_a_device_that_starts_late_is_not_overlooked(read):
    rows = (f"{s},{100 + s} W,{f'{s} W' * (s >= 400)}\n" for s in range(1001))
    trace = read("time_s,GPU 0,GPU 1\n" + "".join(rows))
    assert (trace.devices, trace.duration_s, trace.mean_w) == (2, 600, 1500)
    assert "cover only 600 s" in str(trace.warnings)


def test_rows_of_average_and_instant_readings_need_a_choice(read):
    text = long("time_s,gpu,kind,watts", lambda s, g, w: f"{s},{g},instant,{w}\n{s},{g},average,9")
    with pytest.raises(TraceError, match="--select"):
        read(text)
    is_the_load(read(text, select="instant"))


def test_selecting_a_node_does_not_add_its_total(read):
    rows = wide(
        "time_s,node,gpu0_w,gpu1_w,sum_w", lambda s, a, b: f"{s},x,{a},{b},{a + b}\n{s},y,1,1,2"
    )
    is_the_load(read(rows, select="x"))


def test_devices_is_not_taken_for_a_selection(read):
    with pytest.raises(TraceError, match="--select"):
        read(SMI, devices=1)


@pytest.mark.parametrize("row", [f"{at(0)},300.25", "#REF!,300.25,450.25"])
def test_a_broken_first_row_is_not_dropped_in_silence(read, row):
    assert "dropped" in str(read(METER.replace(f"{at(0)},300.25,450.25", row)).warnings)


def one(header, row):
    return wide(header, lambda s, a, _: row(s, a))


# The text, and the options that settle it. Each then gives the first GPU's 350.25 W.
DOUBTFUL = {
    "two meters": (
        one("time_s,bmc_w,pdu_w", lambda s, w: f"{s},{w},{w + 20}"),
        {"power_column": "bmc_w"},
    ),
    "numbered meters": (
        one("time_s,meter1_w,meter2_w", lambda s, w: f"{s},{w},{w + 9}"),
        {"power_column": "2"},
    ),
    "meter rows": (
        one("time_s,node,meter,watts", lambda s, w: f"{s},n1,bmc,{w}\n{s},n1,pdu,{w + 99}"),
        {"select": "bmc"},
    ),
    "a part and the whole": (
        one("time_s,gpu_w,node_w", lambda s, w: f"{s},{w},{w + 300}"),
        {"power_column": "GPU*"},
    ),
    "runs across": (
        one("time_s,run1_w,run2_w", lambda s, w: f"{s},{w},99"),
        {"power_column": "run1_w"},
    ),
    "runs with their times": (
        one("t1_s,p1_w,t2_s,p2_w", lambda s, w: f"{s * s},9,{s},{w}"),
        {"power_column": "p2_w"},
    ),
    "runs down": (one("run,time_s,power_w", lambda s, w: f"a,{s},{w}\nb,{s},99"), {"select": "a"}),
    "one name twice": (
        one("time_s,Power (W),Power (W)", lambda s, w: f"{s},{w},99"),
        {"power_column": "2"},
    ),
    "devices that overlap": (
        one("time_s,device,watts", lambda s, w: f"{s},gpu,{w}\n{s},node,{w + 99}"),
        {"select": "gpu"},
    ),
    "no header": (one("", lambda s, w: f"{smi(s)}, {w} W, {w + 1} W"), {"power_column": "2"}),
    "a bare name and a numbered one": (
        one("time_s,power_w,power_w.1", lambda s, w: f"{s},{w},9"),
        {"power_column": "2"},
    ),
    "no unit": (one("time_s,power", lambda s, w: f"{s},{w / 1000}"), {"unit": "kW"}),
    "no name": (one("time_s,value", lambda s, w: f"{s},{w}"), {"unit": "W"}),
    "no power": (one("time_s,x,y", lambda s, w: f"{s},{w},3"), {"power_column": "x", "unit": "W"}),
    "no time": (one("tick,power_w", lambda s, w: f"{s},{w}"), {"time_column": "tick"}),
    "serial days": (one("time,power_w", lambda s, w: f"{46000 + s / 100},{w}"), {"time_unit": "d"}),
    "day or month": (
        one("time,power_w", lambda s, w: f"{at(s - 43210 - 9 * 86400, '%d/%m/%Y %T')},{w}"),
        {"date_order": "dmy"},
    ),
    "thousands or decimal": (
        one("time_s,power [mW]", lambda s, w: f'{s},"{w * 1000:,.0f}"'),
        {"decimal": "point"},
    ),
    "thousands in a semicolon file": (
        one("time_s;power [mW]", lambda s, w: f"{s};{w:.3f}"),
        {"decimal": "comma"},
    ),
    "flat energy": (one("time_h,Wh", lambda s, _: f"{s},350.25"), {"energy": "interval"}),
    "rows in pairs": (
        one("time_s,power_w", lambda s, w: f"{s},{w - 100}\n{s},100"),
        {"devices": 2},
    ),
    "a stray year": (
        one("time,power_w", lambda s, w: f"{at(s)},{w}") + "2036-01-01,5\n",
        {"to_s": 20},
    ),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_doubt_stops_the_read_and_names_the_flag_that_settles_it(read, case):
    text, options = DOUBTFUL[case]
    with pytest.raises(TraceError, match="--" + next(iter(options)).replace("_", "-")):
        read(text)
    assert read(text, **options).mean_w == pytest.approx(350.25)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (METER + METER.replace(".25", ".75"), "starts again"),
        (
            long("time_s,a_w,temp_c", lambda s, g, w: f"{s + 30 * g},{w},9")
            + "time_s,temp_c,a_w\n99,9,300\n",
            "header changes",
        ),
        (one("time_s,power_w", lambda s, w: f"{s},{w}".replace(".", ",")), "header has 2 columns"),
        (one("time,power_w", lambda s, w: f"1.77349E+12,{w}"), "--devices|rounded"),
        (one("time_s,power_w", lambda s, w: f"{s},[N/A]"), "no reading"),
        (one("time_s,power_w", lambda s, w: f"{s},-{w}"), "negative"),
        (one("time_s,temp_c", lambda s, w: f"{s},{w}"), "no power column"),
        ('{"status": "error", "error": "bad query"}', "bad query"),
        (prometheus((0, {}))[:-40], "cut short"),
        (one("time_s,a_w,b_w", lambda s, w: f"{s},~{w},9"), "holds text"),
        ("", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_says_why(read, text, cause):
    with pytest.raises(TraceError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("cell", "warning"),
    [
        *((cell, "Missing") for cell in ("[N/A]", "[Not Supported]", "-", "", "NaN", "#DIV/0!")),
        ("about 345", "not a reading"),
        ("140737488355328.0", "sentinel"),
        ("9223372036854775794", "sentinel"),
        ("2147483632", "sentinel"),
        ("0.00 W", "Zeros"),
        ("-1", "Negative"),
    ],
)
def test_a_bad_reading_is_filled_from_its_neighbours(read, cell, warning):
    trace = read(SMI.replace("345.25 W", cell))
    is_the_load(trace)
    assert warning in str(trace.warnings)


def test_an_outage_at_a_meter_is_kept(read):
    trace = read(one("time_s,power_w", lambda s, w: f"{s},{0 if 5 <= s < 15 else 100}"))
    assert trace.mean_w == 50
    assert "kept as no load" in str(trace.warnings)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda rows: [*rows[:9], rows[8], *rows[9:]], "duplicate"),
        (lambda rows: rows + rows, "duplicate"),
        (lambda rows: [row for row in rows for _ in "12"], "duplicate"),
        (lambda rows: rows[10:] + rows[:10], "sorted"),
        (lambda rows: sorted(rows, key=lambda row: hash(float(row[-6:]) ** 0.5)), "sorted"),
        (lambda rows: rows[::-1], "newest first"),
        (lambda rows: rows[:5] + rows[15:], "the longest 11 s from 4 s"),
        (lambda rows: [*rows, "Total,7355.25,11555.25"], "no readable time"),
    ],
)
def test_disorder_in_time(read, change, warning):
    header, *rows = METER.splitlines()
    trace = read("\n".join([header, *change(rows), ""]))
    is_the_load(trace)
    assert warning in str(trace.warnings + trace.notes)


@pytest.mark.parametrize("kept", range(1, 28))
def test_a_last_line_cut_anywhere_is_dropped(read, kept):
    is_the_load(read(METER + f"{at(21)},405.25,660.25"[: kept + 5]))


def test_a_poll_that_misses_an_unnamed_gpu_does_not_swap_the_rest(read):
    rows = long("timestamp, power.draw [W]", lambda s, g, w: f"{smi(s + g / 500)}, {w} W").split(
        "\n"
    )
    trace = read("\n".join(rows[:9] + rows[10:]))
    assert [each.mean_w for each in trace.by_device] == pytest.approx([350.25, 550.25], rel=1e-4)


def test_evenly_spaced_turns_are_pointed_out(read):
    text = long("timestamp, power.draw [W]", lambda s, g, w: f"{smi(s + g / 2)}, {w} W")
    assert "--devices" in str(read(text).warnings)
    assert read(text, devices=2).devices == 2


def test_turns_that_show_only_in_the_times_are_pointed_out(read):
    rows = (f"{smi(n // 4 / 10 + n % 4 * 0.024)}, {500 + n % 7} W\n" for n in range(400))
    assert "If 4 take turns" in str(read("timestamp, power.draw [W]\n" + "".join(rows)).warnings)


def test_a_meters_own_period_is_not_taken_for_turns(read):
    assert read(one("time_s,site_kw", lambda s, _: f"{s},{(6, 7, 9, 4)[s % 4]}")).warnings == ()


def test_times_coarser_than_the_rows_keep_the_swing(read):
    rows = "".join(f"{at(n // 4)},0,{(200, 600)[n % 2]}\n" for n in range(81))
    trace = read(f"timestamp,gpu,socket_power\n{rows}")
    assert (trace.interval_s, trace.mean_w, trace.peak_w) == (0.25, 400, 600)


@pytest.mark.parametrize(
    "counter_j",
    [
        lambda s: 5000 + 400 * s,
        lambda s: (60_000 + 400 * s) % 65_536,
        lambda s: 9000 + 400 * s if s < 12 else 400 * (s - 12),
        lambda s: 0 if s == 7 else 5000 + 400 * s,
        lambda s: 17 if s == 7 else 5000 + 400 * s,
        lambda s: 5000 + 800 * (s // 2),
    ],
    ids=["steady", "wraps", "resets", "failed poll", "glitch", "slow"],
)
def test_an_energy_counter_becomes_power(read, counter_j):
    trace = read(one("time_s,energy_mJ", lambda s, _: f"{s},{counter_j(s) * 1000}"))
    assert (trace.mean_w, trace.peak_w) == pytest.approx((400, 400))


def test_energy_by_interval_is_not_taken_for_a_counter(read):
    trace = read(one("time_min,kWh", lambda s, _: f"{15 * s},{(20, 30)[s % 2]}"))
    assert (trace.mean_w, trace.peak_w) == (100_000, 120_000)


def test_a_rising_load_in_a_column_of_interval_energy_is_no_counter(read):
    trace = read(one("time_h,Interval energy (kWh)", lambda s, _: f"{s},{100 + s}"))
    assert trace.mean_w == pytest.approx(110_000)


@pytest.mark.parametrize("stamp", [0, 1], ids=["at the start", "at the end"])
def test_energy_by_interval_follows_a_change_of_interval(read, stamp):
    minutes = [*range(0, 300, 15), *range(300, 400, 5)]
    rows = [f"{pair[stamp]},{pair[1] - pair[0]}\n" for pair in itertools.pairwise(minutes)]
    trace = read("time_min,Interval kWh\n" + "".join(rows[:7] + rows[8:]))
    assert (trace.mean_w, trace.peak_w) == pytest.approx((60_000, 60_000))


def test_a_stuck_counter_is_no_load(read):
    with pytest.raises(TraceError, match="never counts up"):
        read(one("time_s,Energy counter (kWh)", lambda s, _: f"{s},123456"))


def test_a_stuck_sensor_and_a_dead_gpu_are_named(read):
    rows = (f"{s},{300 + s},{min(400 + s, 450)},N/A\n" for s in range(200))
    trace = read("time_s,gpu0_w,gpu1_w,gpu2_w\n" + "".join(rows))
    dead, stuck = trace.warnings
    assert (trace.devices, "gpu2_w" in dead, "stuck. In 'gpu1_w'" in stuck) == (2, True, True)


def test_clocks_that_disagree_cancel_a_swing_and_aligning_restores_it(read):
    rows = (
        f"{n / 10 + 2 * node},{node},{500 + 100 * math.sin(math.pi * n / 20)}\n"
        for n in range(801)
        for node in (0, 1)
    )
    text = "time_s,node,power_w\n" + "".join(rows)
    as_logged, aligned = read(text), read(text, align="start")
    swing_w = 200 * math.sin(0.45 * math.pi)  # between a sine's 5th and 95th percentiles
    assert [each.swing_w for each in as_logged.by_device] == pytest.approx([swing_w] * 2, rel=0.01)
    assert (as_logged.swing_w, aligned.swing_w) == pytest.approx((0, 2 * swing_w), abs=2)
    assert "--align start" in str(as_logged.warnings)


def test_a_sensor_that_updates_slowly_sets_the_resolution(read):
    trace = read("time_s,node_w\n" + "".join(f"{n / 10},{500 + n // 20}\n" for n in range(600)))
    assert (trace.interval_s, trace.resolution_s) == (0.1, 2)


def test_a_window(read):
    trace = read(METER, from_s=4, to_s=10)
    assert (trace.duration_s, trace.mean_w, trace.peak_w) == (6, 750.5 + 15 * 7, 900.5)
    with pytest.raises(TraceError, match="--from-s"):
        read(METER, from_s=20)


@pytest.mark.parametrize(
    ("name", "watts"), [("power_k_w", 1e3), ("Power (K W)", 1e3), ("power_m_w", 1e-3)]
)
def test_a_unit_that_a_tool_split_in_two_keeps_its_prefix(read, name, watts):
    trace = read(one(f"time_s,{name}", lambda s, w: f"{s},{w / watts}"))
    assert trace.mean_w == pytest.approx(350.25)
