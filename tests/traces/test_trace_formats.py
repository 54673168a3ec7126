"""Every format, unit and way of writing the time gives the same load."""

import gzip
import io
from datetime import timedelta

import pandas as pd
import pytest
from trace_logs import EPOCH_S, FORMATS, METER, SMI, START, at, is_the_load, long, mlperf, wide

from powerctl.traces import TraceError, read_trace
from tests.validation.record import agrees


@pytest.mark.parametrize(
    ("name", "devices", "mean_w"),
    [
        ("mlperf40_gpt3_512xH100", 64, 437_274),
        ("mlperf40_llama70b_512xH100", 64, 327_312),
        ("smi_nounits_avg_vs_instant_3090.csv", 1, 235.65),
        ("smi_unknown_error.csv", 1, 46.19),
        ("smi_noheader.csv", 1, 16.52),
        ("custom_8xH100_iso.csv", 8, 1512.7),
        ("wattameter_nvml.log", 4, 934.55),
        ("frontier_25cdu_2024-04-07.csv", 25, 16_532_794),
    ],
)
def test_public_traces_read_with_no_flags(shared_data, name, devices, mean_w):
    trace = read_trace(shared_data / "traces" / name)
    assert trace.devices == devices
    agrees(
        "Means of eight public power logs, against another reading of them",
        trace.mean_w,
        mean_w,
        "W",
        rel=2e-4,
    )
    assert ("stuck" in str(trace.warnings)) == (name == "smi_unknown_error.csv")


@pytest.mark.parametrize("case", FORMATS)
def test_each_format_is_told_from_its_content(read, case):
    format, text = FORMATS[case]
    trace = read(text)
    is_the_load(trace)
    assert trace.format == format


@pytest.mark.parametrize(
    ("case", "scope", "limit_w"),
    [
        ("smi", "gpu", 700),
        ("smi, no header", "gpu", 700),
        ("rocm-smi", "gpu", 750),
        ("meter", None, None),
    ],
)
def test_scope_and_limit_come_from_the_log(read, case, scope, limit_w):
    trace = read(FORMATS[case][1])
    assert (trace.scope, trace.limit_w) == (scope, limit_w)


def test_mlperf_training_and_inference_logs(read):
    line = "Time,{},Watts,{},Volts,227.3,Amps,1.2,PF,0.98,Mark,run"
    inference = wide("", lambda s, a, _: line.format(at(s, "%m-%d-%Y %T.000"), a))
    for trace in map(read, (mlperf(0), inference)):
        assert (trace.format, trace.scope, trace.mean_w) == ("mlperf", "node", 350.25)


@pytest.mark.parametrize(
    "text",
    [
        long("# gpu pwr gtemp\n# Idx W C", lambda s, g, w: f"  {g}  {w}  40"),
        long("#Entity  POWER  TMPTR\nID  W  C", lambda s, g, w: f"GPU {g}  {w}  40"),
        long(
            "",
            lambda s, g, w: (
                "device,Average Graphics Package Power (W)\n" * (1 - g) + f"card{g},{w}"
            ),
        ),
    ],
)
def test_a_log_with_no_clock_needs_its_interval(read, text):
    with pytest.raises(TraceError, match="--interval-s"):
        read(text)
    is_the_load(read(text, interval_s=1))


def test_one_column_of_unnamed_gpus(read):
    is_the_load(read(long("power.draw [W]", lambda s, g, w: f"{w} W"), interval_s=1, devices=2))


@pytest.mark.parametrize(
    ("name", "size_w"),
    [
        ("P{} [mW]", 1e-3),
        ("p{}_mw", 1e-3),
        ("P{}_MW", 1e-3),
        ("Feed {} (MW)", 1e6),
        ("feed{}_mw", 1e6),
        ("Feed{}ActivePowerkW", 1e3),
        ("SystemW{}", 1),
        ("KW {}", 1e3),
    ],
)
def test_units(read, name, size_w):
    header = f"time_s,{name.format(1)},{name.format(2)}"
    is_the_load(read(wide(header, lambda s, a, b: f"{s},{a / size_w},{b / size_w}")))


TIMES = {
    "epoch s": lambda s: EPOCH_S + s,
    "epoch ms": lambda s: (EPOCH_S + s) * 10**3,
    "epoch us": lambda s: (EPOCH_S + s) * 10**6,
    "epoch ns": lambda s: (EPOCH_S + s) * 10**9,
    "offset changes": lambda s: f"{at(s)}+01:00" if s < 9 else f"{at(s + 3600)}+0200",
    "nanoseconds": lambda s: f"{at(s)}.123456789Z",
    "zone name": lambda s: at(s, "%F %T UTC"),
    "US, over noon": lambda s: at(s - 10, "%m/%d/%Y %I:%M:%S %p"),
    "UK, over midnight": lambda s: at(s - 43210, "%d/%m/%Y %T"),
    "either way, one day": lambda s: at(s, "01/02/2026 %T"),
    "month name": lambda s: at(s, "%d-%b-%Y %T"),
    "date(1)": lambda s: at(s, "%a %b %d %T PST %Y"),
    "compact": lambda s: at(s, "%Y%m%dT%H%M%S"),
    "digits": lambda s: at(s, "%Y%m%d%H%M%S"),
    "spreadsheet's mm:ss.0": lambda s: at(s - 10, "%M:%S.0"),
    "clock goes back": lambda s: (
        f"2026-11-01 01:59:{50 + s}" if s < 10 else f"2026-11-01 01:00:{s - 10:02}"
    ),
    "clock goes forward": lambda s: (
        f"2026-03-29 01:59:{50 + s}" if s < 10 else f"2026-03-29 03:00:{s - 10:02}"
    ),
}


@pytest.mark.parametrize("case", TIMES)
def test_times(read, case):
    trace = read(long("Time,Node,Watts", lambda s, g, w: f"{TIMES[case](s)},{g},{w}"))
    is_the_load(trace)
    assert bool(trace.warnings) == case.startswith("clock goes")


def test_a_quarter_hour_meter_across_the_autumn_change(read):
    stamps = pd.date_range("2026-10-24 22:00", periods=25, freq="15min", tz="Europe/Berlin")
    trace = read("Time,kW\n" + "".join(f"{t:%F %R},{at}\n" for at, t in enumerate(stamps, 1)))
    assert (trace.duration_s, trace.mean_w) == (6 * 3600, 13_000)


def frame():
    return pd.read_csv(io.StringIO(METER), parse_dates=["Time"])


def workbook(**sheets):
    file = io.BytesIO()
    with pd.ExcelWriter(file) as writer:
        for title, table in sheets.items():
            table.to_excel(writer, sheet_name=title, index=False, startrow=2, startcol=1)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_and_workbooks(read, pack):
    zoned = frame().set_index("Time").tz_localize("Asia/Tokyo")
    times = [(START + timedelta(seconds=s)).time() for s in range(21)]
    apart = frame().assign(Date=START.date(), Time=times)
    categories = pd.read_csv(io.StringIO(SMI)).astype({" index": "category", " name": "category"})
    about = pd.DataFrame({"Site": ["Rows"], "North": [21]})
    for content in (
        *(table.to_parquet() for table in (frame(), zoned, apart, categories)),
        workbook(About=about, Data=frame()),
        workbook(Data=apart),
    ):
        is_the_load(read(pack(content)))


def test_two_sheets_of_readings_need_a_choice(read):
    content = workbook(Monday=frame().head(5), Tuesday=frame())
    with pytest.raises(TraceError, match=r"Monday.*Tuesday.*--sheet"):
        read(content)
    is_the_load(read(content, sheet="tuesday"))
