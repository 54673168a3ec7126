"""When each row of a tariff applies, and in what unit."""

import numpy as np
import pandas as pd
import pytest

from powerctl.traces import TraceError
from powerctl.traces.tariffs import read_tariff

JULY_S = pd.Timestamp("2026-07-15").timestamp()
DAY = [40] * 7 + [60] * 9 + [200] * 5 + [50] * 3
PERIODS = [(0, 7, 40), (7, 16, 60), (16, 21, 200), (21, 24, 50)]
HOURS = [(hour, hour + 1, price) for hour, price in enumerate(DAY)]


@pytest.fixture
def tariff(tmp_path):
    def read(header, rows):
        (tmp_path / "rates.csv").write_text("\n".join([header, *rows]) + "\n")
        return read_tariff(tmp_path / "rates.csv", "energy")

    return read


def by_hour(found, from_s=0.0):
    time_s = from_s + 3600 * (np.arange(24) + 0.5)
    assert found.edges_s[0] < time_s[0]
    return found.per_mwh[np.searchsorted(found.edges_s, time_s) - 1].tolist()


@pytest.mark.parametrize("periods", [PERIODS, HOURS])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time", "{0:02}:00-{1:02}:00"),
        ("time", "{0}:00 - {1}:00"),
        ("Hour Ending", "{0:02}:00-{1:02}:00"),
        ("Hour Ending", "{1:02}:00"),
        ("Hour Ending", "{1}"),
        ("end_time", "{1:02}:00"),
        ("from,to", "{0:02}:00,{1:02}:00"),
        ("hour", "{0}"),
        ("hour", "{1}"),
    ],
)
def test_a_daily_tariff(tariff, header, row, periods):
    found = tariff(f"{header},price_per_mwh", (f"{row.format(*e)},{e[2]}" for e in periods))
    assert (found.clock, by_hour(found)) == ("daily", DAY)


@pytest.mark.parametrize("periods", [PERIODS, HOURS])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time", "2026-07-15 {0:02}:00-{1:02}:00"),
        ("date,time", "2026-07-15,{0:02}:00-{1:02}:00"),
        ("end_time", "2026-07-15 {1:02}:00"),
        ("interval_end_utc", "2026-07-15 {1:02}:00"),
        ("validTo", "2026-07-15 {1:02}:00"),
        ("date,HE", "2026-07-15,{1}"),
    ],
)
def test_a_dated_tariff(tariff, header, row, periods):
    found = tariff(f"{header},price_per_mwh", (f"{row.format(*e)},{e[2]}" for e in periods))
    assert by_hour(found, JULY_S) == DAY


def test_a_range_may_pass_midnight(tariff):
    found = tariff("time,price_per_mwh", ["07:00-22:00,95", "22:00-07:00,40"])
    assert by_hour(found) == [40] * 7 + [95] * 15 + [40] * 2


@pytest.mark.parametrize(("header", "mark"), [("time", "-"), ("start,end", ",")])
def test_ranges_that_do_not_meet_are_refused(tariff, header, mark):
    with pytest.raises(TraceError, match="next does not start"):
        tariff(f"{header},price_per_mwh", [f"07:00{mark}10:00,95", f"17:00{mark}07:00,40"])


@pytest.mark.parametrize("zero", ["+00:00", "Z"])
def test_london_keeps_its_wall_clock_in_summer(tariff, zero):
    times = pd.date_range("2026-03-28", "2026-04-01", freq="h", tz="Europe/London")
    rows = (f"{each.isoformat().replace('+00:00', zero)},{each.hour}" for each in times)
    found = tariff("time,price_per_mwh", rows)
    assert found.clock == "local"
    for day in ("2026-03-28", "2026-03-31"):
        assert by_hour(found, pd.Timestamp(day).timestamp()) == list(range(24))


@pytest.mark.parametrize(
    ("name", "count", "warned"), [("time_h", 24, False), ("hour", 48, False), ("hour", 6, True)]
)
def test_hours_that_are_no_day_count_from_the_start(tariff, name, count, warned):
    found = tariff(f"{name},price_per_mwh", (f"{hour},{hour}" for hour in range(count)))
    assert (found.clock, bool(found.warnings)) == ("elapsed", warned)


@pytest.mark.parametrize(
    "name",
    ["priceCentsPerKwh", "Price (Eurocent/kWh)", "Pris (öre/kWh)", "ØrePerKWh", "USc/kWh",
     "GBp/kWh", "Prix (centimes/kWh)", "EURct/kWh", "c€/kWh", "PRICE_CENTS_KWH"],
)  # fmt: skip
def test_hundredths(tariff, name):
    found = tariff(f"time,{name}", ["07:00,9.5", "22:00,4"])
    assert (found.per_mwh.tolist(), found.warnings) == (pytest.approx([40, 95, 40]), ())


@pytest.mark.parametrize("name", ["Price Zone C ($/MWh)", "recentPricePerMWh", "Central $/MWh"])
def test_whole_units(tariff, name):
    assert tariff(f"time,{name}", ["07:00,95", "22:00,40"]).per_mwh.tolist() == [40, 95, 40]


def test_a_price_that_may_be_in_hundredths_gives_a_warning(tariff):
    assert "hundredths" in tariff("time,price_per_kwh", ["07:00,9.5", "22:00,4"]).warnings[0]
    assert not tariff("time,JPY/kWh", ["07:00,29", "22:00,14"]).warnings


def test_advice_names_no_flag(tariff):
    rows = (f"07/0{day}/2026 {hour:02}:00,{hour}" for day in (1, 2) for hour in range(24))
    with pytest.raises(TraceError, match=r"either way round\. Write times as 2026-07-15 14:00"):
        tariff("time,price_per_mwh", rows)
    assert "--" not in " ".join(tariff("time,price_per_mwh", ["0,5", "60,6"]).warnings)


@pytest.mark.parametrize("periods", [PERIODS, HOURS])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time", "2026-07-15 {0:02}:00-{1:02}:00"),
        ("date,time", "2026-07-15,{0:02}:00-{1:02}:00"),
        ("date,from,to", "2026-07-15,{0:02}:00,{1:02}:00"),
        ("start,end", "2026-07-15T{0:02}:00:00+02:00,2026-07-15T{1:02}:00:00+02:00"),
    ],
)
def test_dated_ranges_that_do_not_meet_give_a_warning(tariff, header, row, periods):
    def warnings(periods):
        rows = (f"{row.format(*each)},{each[2]}" for each in periods)
        return [each for each in tariff(f"{header},price_per_mwh", rows).warnings if "end" in each]

    assert not warnings(periods)
    assert len(warnings(periods[:1] + periods[2:])) == 1
