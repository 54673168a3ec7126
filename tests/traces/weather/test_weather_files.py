"""Weather files as they come, and the air that a run takes from them."""

import bz2
import gzip
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.errors import InputError
from powerctl.traces import TraceError
from powerctl.traces.weather import read_weather, reading

# Three days across the end of January, which a typical year takes from two different years.
DAYS = [(1988, 1, 30), (1988, 1, 31), (1979, 2, 1)]
HOURS = [(*day, hour) for day in DAYS for hour in range(1, 25)]
DRY_C = np.round(5 + np.arange(72) / 4, 2)
TIMES = pd.date_range("2001-01-30 01:00", periods=72, freq="h")


def epw(dry_c=DRY_C, hours=HOURS):
    head = "LOCATION,Somewhere,,,TMY3,0,40,-83,-5,247\nDATA PERIODS,1,1,Data,Sunday, 1/30, 2/ 1\n"
    return head + "".join(
        f"{y},{m},{d},{h},60,?9?9,{dry},2.5,70,99100{',0' * 25}\n"
        for (y, m, d, h), dry in zip(hours, dry_c, strict=True)
    )


def tmy3(dry_c=DRY_C, date="{m:02}/{d:02}/{y}", midnight="24:00"):
    head = '724280,"SOMEWHERE",OH,-5.0,40,-83,247\nDate (MM/DD/YYYY),Time (HH:MM),ETRN (W/m^2),'
    head += "Dry-bulb (C),Dry-bulb source,Dew-point (C),Dew-point source,Pressure (mbar)\n"
    return head + "".join(
        f"{date.format(y=y, m=m, d=d)},{midnight if h == 24 else f'{h}:00'},0,{dry},A,2.5,A,991\n"
        for (y, m, d, h), dry in zip(HOURS, dry_c, strict=True)
    )


def table(header="time,dry_bulb_c,dew_point_c", stamp="%Y-%m-%d %H:%M", dry=DRY_C, dew=2.5):
    rows = (f"{time:{stamp}},{value},{dew}\n" for time, value in zip(TIMES, dry, strict=True))
    return f"{header}\n{''.join(rows)}"


def european(text):
    return text.replace(",", ";").replace(".", ",").replace("\n", ";;\r\n")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "weather.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


FILES = {
    "epw": epw(),
    "epw gzipped": gzip.compress(epw().encode()),
    "epw re-saved": european(epw()).encode("utf-8-sig"),
    "tmy3": tmy3(),
    "tmy3 re-saved": tmy3(date="{m}/{d}/{y}", midnight="24:00:00"),
    "tmy3 midnight as 0:00": tmy3(midnight="0:00"),
    "tmy3 midnight as a date": tmy3(midnight="1/1/1900 0:00"),
    "tmy3 day first": european(tmy3(date="{d}/{m}/{y}")),
    "csv": table(),
    "csv utf-16 with tabs": table().replace(",", "\t").encode("utf-16"),
    "csv with a title and a zone": "Site, north\n\n" + table(stamp="%Y-%m-%dT%H:%M:%S-05:00"),
    "csv in fahrenheit": table(
        "Date,Temp (°F),Dew Point (°F)", "%m/%d/%Y %I:%M %p", DRY_C * 1.8 + 32, 36.5
    ),
    "csv in parts": table("Year,Month,Day,Hour,Temperature,DewPoint", "%Y,%m,%d,%H"),
    "csv with digits for a time": table(stamp="%Y%m%d%H"),
    "csv with hundreds for hours": table("date,hour,dry_bulb_c,dew_c", "%Y%m%d,%H%M"),
    "csv newest first": "\n".join(["time,tmpc,dwpc", *table().splitlines()[:0:-1]]),
}


@pytest.mark.parametrize("name", FILES)
def test_each_form_gives_the_same_hours(saved, name):
    file = read_weather(saved(FILES[name]))
    assert pd.to_datetime(file.time_s, unit="s").tolist() == TIMES.tolist()
    assert (file.dry_c, file.dew_c) == (approx(DRY_C), approx(2.5))


@pytest.mark.parametrize(("make", "code"), [(epw, 99.9), (tmy3, -9900), (tmy3, ""), (tmy3, "NaN")])
def test_a_missing_value_is_interpolated_and_told(saved, make, code):
    file = read_weather(saved(make([code if at in (7, 8) else c for at, c in enumerate(DRY_C)])))
    assert file.dry_c == approx(DRY_C)
    assert file.warnings == ("Missing dry-bulb temperatures were interpolated: 2.",)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("a,b\n1,2\n3,4\n", "time,dry_bulb_c"),
        (table("time,temperature,dew", dry=DRY_C + 60), "too hot for °C"),
        (epw([99.9] * 72), "72 of its 72"),
        (table(stamp="soon"), "'soon'"),
        (table(dry=["5,5"] * 72), "quote any number"),
        (b"PK\x03\x04 and so on", "save it as CSV"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_its_cause(saved, content, words):
    with pytest.raises(TraceError, match=rf"weather\.txt: .*{words}"):
        read_weather(saved(content))


def test_the_columbus_year(shared_data):
    file = read_weather(shared_data / "weather/columbus_oh.epw.gz")
    assert (len(file.time_s), set(np.diff(file.time_s)), file.warnings) == (8760, {3600}, ())
    assert (file.dry_c.mean(), file.dry_c.min(), file.dry_c.max()) == approx(
        (11.06, -18.9, 34.4), abs=0.005
    )


@pytest.fixture
def outdoors(site):
    def run(keys, *events):
        keys = {"run.step_s": 1, "run.duration_s": 7201, "controller.period_s": 3600} | keys
        return powerctl.run(site(keys | {"sensors.poll_s": 3600}, *events)).timeseries

    return run


def test_a_run_starts_at_its_date_in_any_year(outdoors, saved):
    keys = {"weather.file": saved(epw()), "run.start_time": datetime(2026, 1, 31, 23, 30)}
    assert outdoors(keys).dry_bulb_c[[0, 3600]].tolist() == approx([16.625, 16.875])


def test_a_whole_year_repeats_and_a_part_of_one_does_not(outdoors, saved):
    days = pd.date_range("1990-01-01", "1990-12-31")
    hours = [(1990, day.month, day.day, hour) for day in days for hour in range(1, 25)]
    year = saved(epw([10] + [20] * 8759, hours))
    keys = {"weather.file": year, "run.start_time": datetime(2026, 12, 31, 23)}
    assert outdoors(keys).dry_bulb_c[[0, 3600, 7200]].tolist() == approx([20, 20, 10])
    keys["weather.file"] = saved(epw())
    with pytest.raises(InputError, match="runs from 2001-01-30 01:00 to 2001-02-02 00:00"):
        outdoors(keys)
    with pytest.raises(InputError, match="ends 3,600 s into"):
        outdoors(keys | {"run.start_time": datetime(2001, 2, 2)})


def test_a_set_event_overrides_a_file_while_it_lasts(outdoors, saved):
    hot = {"kind": "set", "key": "weather.dry_bulb_c", "value": 40, "at_s": 10, "duration_s": 90}
    dry_c = outdoors({"weather.file": saved("time_s,dry_bulb_c\n0,10\n7200,20\n")}, hot).dry_bulb_c
    assert dry_c[[0, 50, 3600]].tolist() == approx([10, 40, 15])


def test_a_design_day_and_a_heat_wave(outdoors):
    keys = {"weather.kind": "design-day", "weather.dry_bulb_c": 32.8, "weather.wet_bulb_c": 23.2}
    keys |= {"run.start_time": datetime(2026, 7, 15, 3), "run.duration_s": 43201}
    day = outdoors(keys)
    assert day.dry_bulb_c[[0, 43200]].tolist() == approx([32.8 - 10.5, 32.8])
    assert day.wet_bulb_c[43200] == approx(23.2)
    wave = outdoors(keys | {"weather.kind": "heat-wave", "weather.wave_start_s": 600})
    assert (wave.dry_bulb_c - day.dry_bulb_c)[[600, 2400, 43200]].tolist() == approx([0, 3, 6])


def test_a_packed_file_is_refused_by_its_packing_or_its_unpacked_size(tmp_path, monkeypatch):
    text, path = epw().encode(), tmp_path / "site.epw"
    path.write_bytes(bz2.compress(text))
    with pytest.raises(TraceError, match=r"site\.epw: it is packed with bzip2"):
        read_weather(path)
    path.write_bytes(gzip.compress(text))
    monkeypatch.setattr(reading, "MAX_BYTES", len(text) - 1)
    with pytest.raises(TraceError, match="too large"):
        read_weather(path)


@pytest.mark.parametrize(
    "stamp",
    [
        lambda hour: f"2026-07-15T{hour + 2:02}:00:00+02:00",
        lambda hour: f"2026-07-15 {hour:02}:00Z",
        lambda hour: str(1784073600 + 3600 * hour),
    ],
)
def test_a_start_with_an_offset_is_that_moment_in_a_file_with_a_zone(outdoors, saved, stamp):
    """The dry bulb is the hour in UTC, and noon at UTC−5 is 17:00 there."""
    rows = "".join(f"{stamp(hour)},{hour}\n" for hour in range(22))
    start = datetime.fromisoformat("2026-07-15T12:00:00-05:00")
    keys = {"weather.file": saved(f"time,dry_bulb_c\n{rows}"), "run.start_time": start}
    assert outdoors(keys).dry_bulb_c[0] == approx(17)
