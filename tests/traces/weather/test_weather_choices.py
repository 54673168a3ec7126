"""Which column and which rows of a weather file are read, and what `powerctl trace` shows."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.engine.weather import read_record
from powerctl.traces import TraceError
from powerctl.traces.weather import read_weather

TIMES = pd.date_range("2023-07-01", periods=48, freq="h")
DRY_C = np.round(24 - 6 * np.cos(np.arange(48) * np.pi / 12), 1)


@pytest.fixture
def saved(tmp_path):
    def save(header, row, times=TIMES):
        rows = (row(time, dry) for time, dry in zip(times, DRY_C, strict=True))
        (path := tmp_path / "weather").write_text("\n".join([header, *rows, ""]), encoding="utf-8")
        return path

    return save


def epw(saved, elevation_m, pressure_pa):
    return saved(
        f"LOCATION,Town,,,TMY3,0,40,-105,-7,{elevation_m}\nCOMMENTS 1,time,temperature",
        lambda t, c: f"{t:%Y,%m,%d},{t.hour + 1},0,?9,{c},5,50,{pressure_pa}{',0' * 25}",
    )


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,temp_in,temp_out", lambda t, c: f"{t},21,{c}"),
        ("Zeit;Innentemperatur °C;Außentemperatur °C", lambda t, c: f"{t};21;{c}"),
        ("time,Surface temp C,Air temp C", lambda t, c: f"{t},{c + 9},{c}"),
        ("time,Temperature in C", lambda t, c: f"{t},{c}"),
        ("valid,tmpf,tmpc", lambda t, c: f"{t},{c * 1.8 + 32},{c}"),
        ("dateutc,tempinf,tempf", lambda t, c: f"{t},70,{c * 1.8 + 32}"),
        ("time,temperature,unit", lambda t, c: f"{t},{c + 273.15},K"),
        ("Location,time,temp_c", lambda t, c: f"Town,{t},{c}"),
        ("DATE,DailyAverageDryBulbTemperature,HourlyDryBulbTemperature", lambda t, c: f"{t},3,{c}"),
        (
            "Id,Time Zone,Temperature Units\n1,-5,F\ntime,Temperature",
            lambda t, c: f"{t},{c * 1.8 + 32}",
        ),
        ("Start time,Mean temperature,x\n2023-07-01,24,1\ntime,temp_c", lambda t, c: f"{t},{c}"),
        ("time,temp_c", lambda t, c: f"{t:%Y年%m月%d日 %H:%M},{c}"),
    ],
)
def test_the_outdoor_dry_bulb_is_found(saved, header, row):
    file = read_weather(saved(header, row))
    assert (file.dry_c, set(np.diff(file.time_s))) == (approx(DRY_C), {3600})


@pytest.mark.parametrize(
    ("header", "row", "words"),
    [
        ("time,temp 1,temp 2", lambda t, c: f"{t},{c},{c + 5}", "'temp 1', 'temp 2' could each"),
        ("time,Temp (indoor) °C", lambda t, c: f"{t},{c}", "not the outdoor air"),
        ("time,x,temp_c", lambda t, c: f"{t},a,{c}\n{t},b,{c + 5}", "several stations"),
        (
            "time,x,temp_c",
            lambda t, c: f"{t},a,{c}\n{t + pd.Timedelta('20min')},b,{c + 5}",
            "several stations",
        ),
        ("time,temp,pressure", lambda t, c: f"{t},{c},29.1", "may be in °F.*inches"),
        # Air at 50 °F with a dew point of 32 °F holds 611 Pa of a possible 1,228 Pa of vapour.
        ("time,temp,dew,rh", lambda t, c: f"{t},50,32,50", "agree only in °F"),
        ("a,b", lambda t, c: f"{t:%Y,%m,%d,%H},0,1,{c}{',0' * 25}", "LOCATION"),
    ],
)
def test_doubt_is_refused(saved, header, row, words):
    with pytest.raises(TraceError, match=words):
        read_weather(saved(header, row))


@pytest.mark.parametrize("stamp", ["%F %R", "%FT%T%z"])
@pytest.mark.parametrize("first", ["2025-03-08", "2025-11-01"])
def test_a_clock_change_keeps_every_hour(saved, first, stamp):
    times = pd.date_range(first, periods=48, freq="h", tz="America/Chicago")
    file = read_weather(saved("time,temp_c", lambda t, c: f"{t:{stamp}},{c}", times))
    assert (file.dry_c, set(np.diff(file.time_s))) == (approx(DRY_C), {3600})


@pytest.mark.parametrize(("logged_pa", "used_pa"), [(999999, 84556), (101325, 84556), (84e3, 84e3)])
def test_an_epws_elevation_gives_the_pressure_that_it_lacks(saved, logged_pa, used_pa):
    """The standard atmosphere has 84,556 Pa at 1,500 m."""
    path = epw(saved, 1500, logged_pa)
    assert read_weather(path).pressure_pa == approx(used_pa, abs=2)
    scenario = powerctl.load("single-job", {"weather.file": str(path)})
    assert "elevation of 1,500 m. Fans" in str(read_record(scenario).warnings)


def test_trace_shows_what_is_read_from_a_weather_file(cli, saved):
    path = saved("time,Indoor temp C,Outdoor temp C,wind", lambda t, c: f"{t},21,{c},3")
    shown = json.loads(cli("trace", path, "--json").stdout)
    assert (shown["kind"], shown["dry_bulb_min_c"], shown["dry_bulb_max_c"]) == ("weather", 18, 30)
    text = cli("trace", path).stdout
    assert "Dry bulb: 'Outdoor temp C', in °C" in text
    assert "'Indoor temp C' (not the outdoor air)" in text


def test_a_power_log_with_a_temperature_is_not_shown_as_weather(cli, saved):
    done = cli("trace", saved("time,power,air_temp_c", lambda t, c: f"{t},5,{c}"))
    assert (done.returncode, "--unit" in done.stderr) == (2, True)
