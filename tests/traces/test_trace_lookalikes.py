"""Names that look like something else: subtotals, windows, lettered racks and GPU servers."""

import numpy as np
import pytest

from powerctl.traces import TraceError, TraceOptions, names, read_trace
from powerctl.traces.requests import read_requests
from powerctl.traces.weather import read_weather

RIPPLE = np.random.default_rng(0).normal(0, 0.3, (4, 20)).round(2)
A, B, C, D = (kw + np.r_[each, -each] for kw, each in zip((10, 13, 17, 21), RIPPLE, strict=True))
ALL = A + B + C + D  # 61 kW
TIMES = [f"2026-05-14 10:{minute:02}:00" for minute in range(40)]
RACKS = {"A1": A, "A2": B, "B1": C, "B2": D}
ROWS = {"Row A total": A + B, "Row B total": C + D}


def wide(series, suffix=""):
    rows = zip(TIMES, *series.values(), strict=True)
    lines = (",".join([time, *(f"{each:.2f}{suffix}" for each in row)]) for time, *row in rows)
    return "\n".join([",".join(["time", *series]), *lines]) + "\n"


def long(series, label="location"):
    rows = (f"{t},{n},{kw[at]:.2f}\n" for at, t in enumerate(TIMES) for n, kw in series.items())
    return f"time,{label},power_kw\n" + "".join(rows)


def kw(trace):
    return pytest.approx(trace.mean_w / 1e3, rel=0.005)


@pytest.mark.parametrize(
    ("series", "load_kw", "devices"),
    [
        (ROWS | {"Site total": ALL}, 61, 2),
        (ROWS | {"DC1 total": ALL}, 61, 2),
        (ROWS | {"Site total": 1.1 * ALL}, 67.1, 1),
        ({"Hall A total": A, "Total": ALL}, 61, 1),
        (RACKS | ROWS | {"Grand total": ALL}, 61, 4),
        (RACKS | {"Row A total": A + B, "Grand total": ALL}, 61, 4),
        (RACKS | {"Row A subtotal": A + B, "Row B subtotal": C + D}, 61, 4),
        (RACKS | ROWS | {"Hall total": ALL, "Site total": ALL}, 61, 4),
        ({f"Rack {name} total": each for name, each in RACKS.items()} | ROWS, 61, 4),
        (ROWS, 61, 2),
        ({"alpha total": A, "beta total": A[::-1], "gamma total": B}, 33, 3),
    ],
)
def test_each_level_of_totals_counts_once(read, series, load_kw, devices):
    trace = read(long(series))
    assert (kw(trace), trace.devices) == (load_kw, devices)


def test_a_total_that_may_hold_the_others_gives_a_warning(read):
    assert "may hold" in " ".join(read(long(ROWS | {"DC1 total": 1.1 * ALL})).warnings)


@pytest.mark.parametrize("title", ["total", "building"])
@pytest.mark.parametrize("whole", [{"power_kw": ALL}, {"feed_a_kw": A + C, "feed_b_kw": B + D}])
def test_a_folders_total_is_not_added_to_files_of_several_devices(tmp_path, title, whole):
    (tmp_path / "rack1.csv").write_text(wide({"feed_a_kw": A, "feed_b_kw": B}))
    (tmp_path / "rack2.csv").write_text(wide({"feed_a_kw": C, "feed_b_kw": D}))
    (tmp_path / f"{title}.csv").write_text(wide(whole))
    trace = read_trace(tmp_path, TraceOptions())
    assert (kw(trace), trace.devices) == (61, 4)


@pytest.mark.parametrize(
    "name",
    ["demand_{}min_kw", "power_{}s_kw", "Power {}m (kW)", "kW {}-Minute", "pdu_{}h_kw",
     "Demand{}MinKw", "POWER_{}S_KW", "power_kw_{}sec"],
)  # fmt: skip
def test_two_windows_of_one_meter_are_not_added(read, name):
    with pytest.raises(TraceError, match="same load"):
        read(wide({name.format(5): A, name.format(15): B}))


def test_nor_are_files_that_differ_by_their_window(tmp_path):
    for minutes, load in ((5, A), (15, B)):
        (tmp_path / f"meter_{minutes}min.csv").write_text(wide({"power_kw": load}))
    with pytest.raises(TraceError, match="same load"):
        read_trace(tmp_path, TraceOptions())


@pytest.mark.parametrize("name", ["pdu{}_5min_kw", "Rack {}H (kW)", "feed_{}_s_kw"])
def test_devices_with_one_window_or_a_letter_are_added(read, name):
    assert kw(read(wide({name.format(1): A, name.format(2): B}))) == 23


@pytest.mark.parametrize(
    ("name", "suffix", "unit"),
    [
        ("Rack {}01", " kW", None),
        ("Rack {}01", "", "kW"),
        ("{}-01", "", "kW"),
        ("Row {}", " kW", None),
        ("kW Rack {}01", "", None),
        ("kW Feed {}", "", None),
        ("rack_{}_01_kw", "", None),
        ("Power {}01 (kW)", "", None),
    ],
)
def test_rows_j_and_w_are_no_units(read, name, suffix, unit):
    series = {name.format(row): each for row, each in zip("GHJW", RACKS.values(), strict=True)}
    trace = read(wide(series, suffix), unit=unit)
    assert (kw(trace), trace.devices) == (61, 4)


@pytest.mark.parametrize("name", ["{}01", "Rack {}01"])
def test_rows_d_h_s_and_t_are_no_times(read, name):
    series = {name.format(row): each for row, each in zip("DHST", RACKS.values(), strict=True)}
    assert kw(read(wide(series), unit="kW")) == 61


def test_a_last_letter_that_may_be_either_stops_the_read(read):
    with pytest.raises(TraceError, match="may be a unit"):
        read(wide({"Rack W": A, "Rack X": B}), unit="kW")


def test_a_lone_unit_is_still_one():
    watts = ("rack_w", "Rack W", "power_w_1", "Power W1", "pdu_17kw_w", "Rack J01 W", "node_w_2")
    assert set(map(names.unit_of, watts)) == {"W"}
    assert set(map(names.unit_of, ("energy_j", "gpu0_j", "Rack W01 (J)", "energy_j_0"))) == {"J"}


@pytest.mark.parametrize(
    ("label", "name"),
    [("host", "gpu00{}"), ("host", "gpu{}"), ("device", "gpu-node-{}"), ("name", "gpu0{}"),
     (None, "gpu00{}_kw"), (None, "gpu{}_kw")],
)  # fmt: skip
def test_servers_named_for_their_gpus_keep_their_outage(read, label, name):
    on = np.r_[np.ones(10), np.zeros(20), np.ones(10)]
    series = {name.format(1): A * on, name.format(2): B * on}
    trace = read(long(series, label) if label else wide(series))
    assert trace.scope is None
    assert trace.mean_w == pytest.approx(11_500, rel=0.05)


def test_gpus_are_still_gpus(read):
    assert read(long({"gpu0": A / 30, "gpu1": B / 30}, "device")).scope == "gpu"


@pytest.mark.parametrize(
    ("name", "per_s"),
    [
        ("job:http_requests:rate5m", 10),
        ("job:http_requests_total:irate1m", 10),
        ("sum(rate(http_requests_total[5m]))", 10),
        ("requests_per_sec_5min_avg", 10),
        ("requests_sec_5min_avg", 10),
        ("requests_per_min_1h_avg", 10 / 60),
        ("requests_per_1min", 10 / 60),
    ],
)
def test_a_rates_window_is_not_its_unit(tmp_path, name, per_s):
    (tmp_path / "log.csv").write_text(wide({name: A}))
    summary = read_requests(tmp_path / "log.csv").summary()
    assert summary["mean_per_s"] == pytest.approx(per_s, rel=0.005)


def test_counts_that_overlap_are_refused(tmp_path):
    (tmp_path / "log.csv").write_text(wide({"job:http_requests:increase5m": A}))
    with pytest.raises(TraceError, match="over 300 s"):
        read_requests(tmp_path / "log.csv")


def weather(tmp_path, name, value):
    rows = "".join(f"2026-07-15 {hour:02}:00,33,40,{value}\n" for hour in range(9))
    (tmp_path / "air.csv").write_text(f"time,dry_bulb_c,rh,{name}\n{rows}")
    return read_weather(tmp_path / "air.csv")


@pytest.mark.parametrize(
    "name", ["Wet Bulb Globe Temperature (C)", "wetbulbglobe_c", "WBGT temp C", "Globe temp (C)"]
)
def test_a_globe_is_neither_bulb(tmp_path, name):
    found = weather(tmp_path, name, 29)
    assert found.dry_c[0] == 33
    assert np.isnan(found.wet_c).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [("Pressure (mmHg)", 760), ("pressure_torr", 760), ("Pressure", "760 mmHg"),
     ("pressure_psi", 14.696), ("Pressure (mbar)", 1013.25), ("Atm pressure", 1013.25)],
)  # fmt: skip
def test_one_atmosphere_in_each_unit(tmp_path, name, value):
    assert weather(tmp_path, name, value).pressure_pa == pytest.approx(101_325, rel=1e-4)


def test_a_pressure_that_may_be_mmhg_gives_a_warning(tmp_path):
    assert "mercury" in " ".join(weather(tmp_path, "Pressure", 755).warnings)
    assert "mercury" not in " ".join(weather(tmp_path, "Pressure (hPa)", 755).warnings)
