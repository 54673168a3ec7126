"""A known load, written in random ways, is read right or refused, and is never misread."""

import csv
import io
import json
import random
import re
from datetime import datetime, timedelta

import numpy as np
import pytest

from powerctl.traces import TraceError

SEEDS = range(400)
# The time, the device, the power, a plain value, its unit, and a temperature.
LANGUAGES = [
    ("Time", "Node", "Power", "Value", "Unit", "Temperature"),
    ("Zeitstempel", "Zähler", "Leistung", "Wert", "Einheit", "Temperatur"),
    ("Horodate", "Compteur", "Puissance", "Valeur", "Unité", "Température"),
    ("Fecha", "Equipo", "Potencia", "Valor", "Unidad", "Temperatura"),
    ("日時", "機器", "電力", "値", "単位", "温度"),
    ("Время", "Узел", "Мощность", "Значение", "Единица", "Температура"),
    ("Aika", "Laite", "Teho", "Arvo", "Yksikkö", "Lämpötila"),
]
DATES = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S+02:00",
    "%Y/%m/%d %H:%M:%S.000",
    "%d.%m.%Y %H:%M:%S",
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d-%b-%Y %H:%M:%S",
    "%a %b %d %H:%M:%S %Y",
    "%Y%m%dT%H%M%S",
    "%Y年%m月%d日 %H:%M:%S",
    "[%Y-%m-%d %H:%M:%S]",
    "range",
    1,
    1000,
]
UNITS = {"mW": 1e-3, "W": 1, "kW": 1e3, "MW": 1e6, "Wh": 3600, "kWh": 3.6e6}


def random_log(seed):
    """Its text, and the devices, duration and mean that are in it."""
    pick = random.Random(seed)
    time, device, power, value, unit_name, other = pick.choice(LANGUAGES)
    devices, count, step_s = pick.randint(1, 3), pick.randint(20, 60), pick.choice([1, 15, 60, 900])
    start = datetime(2026, pick.choice([1, 5, 7, 12]), pick.randint(1, 28), pick.randint(0, 23))
    unit, form, comma = pick.choice(list(UNITS)), pick.choice(DATES), pick.random() < 0.3
    power_w = np.random.default_rng(seed).uniform(2e4, 9e4, (count, devices))
    logged = power_w / UNITS[unit] * (step_s if unit.endswith("h") else 1)
    layout = pick.choice(["wide", "long", "unit column", "prefix", "blocks", "json"])
    in_cells = layout != "unit column" and pick.random() < 0.4
    delimiter = pick.choice(",;\t|")

    def stamp(row):
        moment = start + timedelta(seconds=row * step_s)
        if form == "range":
            return f"{moment:%d.%m.%Y %T} - {moment + timedelta(seconds=step_s):%d.%m.%Y %T}"
        if isinstance(form, int):
            return str(int((moment - datetime(1970, 1, 1)).total_seconds()) * form)
        return moment.strftime(form)

    def cell(row, at):
        text = f"{logged[row, at]:.7f}"
        return text.replace(".", "," if comma else ".") + f" {unit}" * in_cells

    def named(text):
        return text if in_cells else pick.choice(["{} ({})", "{} [{}]", "{}_{}"]).format(text, unit)

    def table(rows):
        order, out = pick.sample(range(len(rows[0])), len(rows[0])), io.StringIO()
        writer = csv.writer(out, delimiter=delimiter, lineterminator="\n")
        writer.writerows([row[at] for at in order] for row in rows)
        return out.getvalue()

    name, heat = named(value if layout == "long" else power), f"{other} (°C)"
    each = [(row, at) for row in range(count) for at in range(devices)]
    if layout == "wide":
        header = [time, heat, *(name.replace(power, f"{power} {at}") for at in range(devices))]
        rows = ([stamp(r), 21, *(cell(r, at) for at in range(devices))] for r in range(count))
        text = table([header, *rows])
    elif layout == "long":
        text = table([[time, device, name], *([stamp(r), f"n{at}", cell(r, at)] for r, at in each)])
    elif layout == "unit column":
        rows = ([stamp(r), f"n{at}", cell(r, at), unit] for r, at in each)
        text = table([[time, device, value, unit_name], *rows])
    elif layout == "prefix":
        prefix = pick.choice(["{}: ", "host{}: ", "[rank{}]:"])
        lines = table([[time, name], *([stamp(r), cell(r, at)] for r, at in each)]).splitlines()
        lines = lines[:1] * devices + lines[1:]
        text = "".join(f"{prefix.format(n % devices)}{line}\n" for n, line in enumerate(lines))
    elif layout == "blocks":
        text = "".join(
            f"{time} : {stamp(r)}\n{device} : n{at}\n{name} : {cell(r, at)}\n{heat} : 21\n\n"
            for r, at in each
        )
    else:
        records = [{time: stamp(r), device: f"n{at}", "m": {name: cell(r, at)}} for r, at in each]
        text = json.dumps({"data": records}, ensure_ascii=pick.random() < 0.5)
    if layout in ("wide", "long", "unit column"):
        details = "Id,From,To,Kind,Owner,Town,Step\n7,2026-01-01,2026-12-31,load,us,here,15\n"
        text = pick.choice(["", "Export of hall 2\n\n", details.replace(",", delimiter)]) + text
    mean_w = np.trapezoid(power_w.sum(axis=1)) / (count - 1)
    return text, (devices, (count - 1) * step_s, mean_w)


@pytest.mark.slow
def test_a_random_log_is_read_right_or_refused_with_its_cause(read):
    refusals = []
    for seed in SEEDS:
        text, known = random_log(seed)
        try:
            trace = read(text)
        except TraceError as error:
            assert re.search(r"log: .+\. .*--[a-z]+", str(error)), seed
            refusals.append((seed, str(error)))
        else:
            found = (trace.devices, trace.duration_s, trace.mean_w)
            assert found == pytest.approx(known, rel=1e-4), seed
    # Refusing everything would pass the above. Few of these logs are truly in doubt.
    assert len(refusals) < 0.05 * len(SEEDS), refusals[:10]
