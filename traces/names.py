"""What the name of a column, a label or a device says about it."""

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from typing import Literal

Role = Literal["power", "energy", "limit", "other", "unknown"]
LabelKind = Literal["gpu", "place", "meter", "run", "slice", "metric", "unit"]

WATTS = {"uW": 1e-6, "mW": 1e-3, "W": 1.0, "kW": 1e3, "MW": 1e6, "GW": 1e9}
JOULES = {"uJ": 1e-6, "mJ": 1e-3, "J": 1.0, "kJ": 1e3, "Wh": 3.6e3, "kWh": 3.6e6, "MWh": 3.6e9}
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
MILLI_OR_MEGA = "mw"  # where the letter case cannot be trusted


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _spellings(**units: str) -> dict[str, str]:
    return {word: unit for unit, spelt in units.items() for word in (unit.lower(), *spelt.split())}


_UNITS = {unit.lower(): unit for unit in WATTS | JOULES} | _spellings(
    W="watt watts wattage вт", kW="kilowatt kilowatts квт", mW="milliwatt milliwatts",
    MW="megawatt megawatts", uW="microwatts", J="joule joules", mJ="millijoules", uJ="microjoules",
    Wh="watthours втч", kWh="kwhr kwhrs kilowatthours квтч",
) | {"mw": MILLI_OR_MEGA}  # fmt: skip
_TIME_UNITS = _spellings(
    ns="nanos nanoseconds nsec", us="micros microseconds usec", ms="millis milliseconds msec",
    s="sec secs second seconds", min="mins minute minutes", h="hr hrs hour hours", d="days",
)  # fmt: skip

TIME = _set(
    "time timestamp timestamps ts t datetime date epoch elapsed unix unixtime stamp"
    " zeit zeitstempel uhrzeit datum heure horodatage horodate fecha hora ora tijd"
    " 日時 日付 時刻 時間 时间 日期 일시 시간 время дата"
)
_TIME_FILLERS = _set("utc gmt local iso rel relative wall clock since start sample in of yyyymmdd")
POWER = _set(
    "power pwr powerdraw draw demand leistung wirkleistung puissance potencia potência potenza"
    " vermogen 電力 功率 전력 мощность"
)
_ENERGY = _set("energy energie énergie energia energía 電力量 电量 энергия")
_LIMIT = _set("limit cap tdp tgp capacity rating rated budget threshold setpoint ceiling")
NOT_THE_SETTING = _set("min max default def minimum maximum")
_OTHER = NOT_THE_SETTING | _set(
    "peak std stddev stdev factor pf reactive apparent va kva mva var kvar mvar kvah kvarh state"
    " status violation throttle reasons temp temperature util utilization utilisation percent pct"
    " voltage volts amps freq frequency clock clocks mhz hz rpm per efficiency mode management"
    " cost price count headroom mib mb gb bytes celsius profile percentile quantile"
    " blindleistung scheinleistung réactive apparente reactiva aparente reattiva"
)
_OTHER_UNIT = re.compile(r"%|°|[\[(]\s*(?:[FV]|m[VA])\s*[\])]|\bk?Wh?\s*/|/\s*[kM]?Wh", re.I)
PHASE_OR_UNIT = re.compile(r"(?i)(?<=[\[(])\s*[AC]\s*(?=[\])])")  # or amperes, or degrees
# Units that a column of units holds beside those of power and energy.
_OTHER_UNITS = _set("v a c f hz rpm va kva var kvar kvah kvarh volts amps degrees percent")
_PERCENTILE = r"p(50|75|90|95|99|999)(?!\d)"  # but only where it cannot be an outlet's number
_STATISTICS = _set("min max minimum maximum peak lowest highest stddev stdev")
ENERGY_COUNTER = _set("counter cumulative accumulated register lifetime total zählerstand")
ENERGY_INTERVAL = _set("interval incremental")
AVERAGE = _set("average avg mean averaged smoothed")
INSTANT = _set("instant instantaneous inst current now raw")
TOTAL = _set(
    "total totals subtotal subtotals grandtotal sum all overall aggregate combined gesamt summe"
    " zwischensumme totale totaal 合計 合计"
)
RUN = _set("run trial experiment exp rep repeat seed test attempt scenario config")
METER = _set("meter sensor source method")
GPU = _set("gpu gpus card nvml dcgm nvidia")
HOST = _set("host hostname node nodename server machine instance bmc ip")
PLACE = HOST | _set(
    "rack row pdu outlet psu feed circuit channel building hall room site location cabinet"
    " chassis ups panel socket cdu cluster datacenter zone region"
)
# Each of these sees some of what another does.
VIEWS = _set(
    "bmc ipmi redfish pdu psu ups wall node system rack site gpu nvml cpu rapl dram input output"
    " average avg instant ac dc"
)
# A supply's input and output, and a meter's import and export, never add up to a load.
_INWARD = _set(
    "in input inputs import imported delivered forward bezug eingang soutirage entrée entrada"
    " prelievo afname pin"
)
_OUTWARD = _set(
    "out output outputs export exported received reverse generation generated einspeisung ausgang"
    " injection sortie salida immissione teruglevering pout solar pv"
)
# What dcgmi dmon calls DCGM's fields.
_SHORT = {"powinst": "power instant", "pmlmt": "power limit", "eplmt": "enforced power limit"}
_GLUED = re.compile(r"\b(gpu|card|dev|device|node|host|meter|rack|pdu|psu)(id|idx|index|no|num)\b")
_READING = _set("reading readings over during sample sampling period")
_SIDES = _set("north south east west left right")
LETTERED = _set("rack row aisle cabinet cab hall room zone phase")  # as in 'Rack J01'
_LONE_UNIT = re.compile(r"(?:(?<![A-Za-z])[jwJW]|(?<=[a-z]{3})[JW])(?![A-Za-z])")
_ADDRESS = re.compile(
    rf"(?i)^[a-z][ _.-]?\d\d|\b({'|'.join(sorted(LETTERED))})[ _-]?[a-z](?![a-z])"
)
_SPAN = re.compile(
    r"(\d+(?:\.\d+)?)([ _-]?)((?i:ms(?:ec)?|sec(?:ond)?s?|min(?:ute)?s?|h(?:ou)?rs?|days?|[smh]))"
    r"(?:(?![A-Za-z\d])|(?=(?!Wh)[A-Z][a-z]))"
)
_LABEL_FILLERS = _set("id index idx name number no num nr label labels tags")
_LABELS: dict[LabelKind, frozenset[str]] = {
    "slice": _set("mig xcp partition pod container namespace pid"),
    "gpu": _set("gpu uuid pci bus serial minor card entity device dev accelerator rank local"),
    "place": PLACE,
    "meter": METER,
    "run": RUN,
    "metric": _set("metric field measurement quantity parameter variable series tag"),
    "unit": _set("unit units uom"),
}


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """'GPU0 ActivePower(kW)' gives gpu, 0, active, power, kw."""
    name = unicodedata.normalize("NFKC", name[:300]).replace("μ", "u")
    # Tools that tidy names turn 'kW' into 'k_w' or 'K W'.
    name = re.sub(
        r"(?i)(?<![a-z])([km])[ _](wh?)(?![a-z])", lambda m: m.expand(r" \1\2").lower(), name
    )
    name = re.sub(r"(k|(?:(?<![A-Za-z])|(?<=ower))[mu])(Wh?|J|VA[Rr]?)(?![a-z])", _apart, name)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", name)
    name = _GLUED.sub(r"\1 \2", name.lower().replace("_", " "))
    name = re.sub(r"\b(k?w|kilowatt|watt|к?вт)[ ·⋅*.-](h|hr|hours?|ч)\b", _hours, name)
    found = re.findall(r"\d+|[a-z]+(?=[\u3000-\ud7ff])|[\u3000-\ud7ff]+|[^\W\d_]+", name)
    return tuple(word for each in found for word in _SHORT.get(each, each).split())


def _hours(found: re.Match[str]) -> str:
    """'kW h' and 'kilowatt-hours' are energy."""
    return "kwh" if found[1][0] in "kк" else "wh"


def _apart(found: re.Match[str]) -> str:
    return f" {found[0].lower()} "


def has(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def _with_addresses(name: str) -> str:
    """The J of 'Rack J01' and the W of 'kW Feed W' get an accent, so that they spell no unit."""

    def marked(found: re.Match[str]) -> str:
        letter, after = found[0], name[found.end() :]
        before = "".join(words(name[: found.start()])[-1:])
        if before in (POWER if letter in "wW" else _ENERGY) and not re.match(r"\d\d", after):
            return letter
        numbered = re.match(r"[ _.-]?\d" if before in LETTERED or not before else r"-?\d", after)
        stated = any(len(word) > 1 and word in _UNITS for word in words(name))
        # 'rack_w' and 'Rack W' are watts, but nobody logs a rack in joules.
        lettered = before in (LETTERED if letter in "jJ" else ("row", "aisle") * letter.isupper())
        placed = before in PLACE | LETTERED or (letter in "jJ" and before in POWER)
        if letter in "wW" and before and not (placed or stated or re.match(r"-?0\d", after)):
            return letter  # 'SystemW1'
        if numbered or lettered or (stated and (placed or before in _UNITS) and _bare(name, found)):
            return " ĵ" if letter in "jJ" else " ŵ"
        return letter

    return _LONE_UNIT.sub(marked, name[:300])


def _bare(name: str, letter: re.Match[str]) -> bool:
    """Not in brackets, and not after a rating, as the last letter of 'pdu_17kw_w' is."""
    return not re.search(r"(?i)([\[(]|\d ?kw[ _-])$", name[: letter.start()])


@lru_cache(4096)
def unit_of(name: str) -> str | None:
    """A unit of power or energy. A lone W or J counts only as the last word, or in brackets."""
    name = _with_addresses(name)
    bracketed = [each for inside in re.findall(r"[\[(](\w+)[\])]", name) for each in words(inside)]
    letters = [word for word in words(name) if not word.isdigit() and word not in AVERAGE | INSTANT]
    after_power = [word for before, word in pairwise(letters) if before in POWER]
    spelt = bracketed + letters[-1:] + after_power + [word for word in letters if len(word) > 1]
    unit = next((_UNITS[word] for word in spelt if word in _UNITS), None)
    if unit == MILLI_OR_MEGA and (exact := re.search("mW|MW", name)):
        return unit if name.isupper() and name != "MW" else exact[0]
    return unit


def is_unit(text: str) -> bool:
    """Whether a cell under a header is a unit, or the like: 'kW', '[s]', 'HH:MM:SS'."""
    parts = words(text)
    return bool(parts) and all(word in _UNITS or word in _TIME_UNITS for word in parts)


def is_any_unit(text: str) -> bool:
    """Whether a cell is a unit that a meter or a sensor may log, and nothing more."""
    return len(text) < 20 and all(word in _UNITS or word in _OTHER_UNITS for word in words(text))


def direction_of(name: str) -> Literal["in", "out"] | None:
    """Of 'PSU1 Power In' or 'Export', and of a meter's registers: 'A-', or 1.8.0 in OBIS."""
    if code := re.search(r"(?<![\w.])(?:[AP]([-+])(?!\w)|([12])\.(?:[78]|29)\.\d(?![\d.]))", name):
        return "in" if (code[1] or code[2]) in "+1" else "out"
    name = re.sub(r"(?i)\bin [km]?wh?\b", "", name)  # 'Power in kW'
    return "out" if has(name, _OUTWARD) else "in" if has(name, _INWARD) else None


def time_unit_of(name: str) -> str | None:
    return next((_TIME_UNITS[word] for word in reversed(words(name)) if word in _TIME_UNITS), None)


def is_time(name: str) -> bool:
    """Whether it names the time and nothing else, unlike 'step_time' or 'reading-time[ns]'."""
    if _ADDRESS.search(name):  # 'H01' and 'T01' are racks
        return False
    own = {word for word in words(name) if not word.isdigit()} - _TIME_FILLERS
    return bool(own) and all(word in TIME or word in _TIME_UNITS for word in own)


def role_of(name: str, cell_unit: str | None = None) -> Role:
    unit = unit_of(name) or cell_unit
    plain = re.sub(r"(?i)\d+[ _-]?min", "", name)  # a 15 min demand is no minimum
    if _OTHER_UNIT.search(name) or re.search(rf"(?i)power[ _.]?{_PERCENTILE}", name):
        return "other"
    if PHASE_OR_UNIT.search(name) and not unit:
        return "other"
    if has(name, _LIMIT):
        return "limit" if unit in (*WATTS, MILLI_OR_MEGA) or has(name, POWER) else "other"
    if has(plain, _OTHER) or (unit is None and has(_ADDRESS.sub(" ", name), TIME)):
        return "other"
    if unit:
        return "energy" if unit in JOULES else "power"
    return "energy" if has(name, _ENERGY) else "power" if has(name, POWER) else "unknown"


def statistic_role(text: str) -> Role | None:
    """Of a label's value that says no more than 'max', 'p95' or 'power limit'."""
    own = {word for word in words(text) if word not in POWER and word not in _UNITS}
    if own and own <= _LIMIT | _STATISTICS:
        return "limit" if own <= _LIMIT else "other"
    return "other" if re.fullmatch(_PERCENTILE, text) else None


def is_open_label(key: str) -> bool:
    """Whether its name leaves open what its values tell apart."""
    return label_kind(key) is None or key.startswith("device ") or key in ("name", "label")


def label_kind(name: str) -> LabelKind | None:
    """What a column of labels tells apart."""
    own = set(words(name)) - _LABEL_FILLERS
    if own & _LABELS["slice"] or own in (
        {"gpu", "i"},
        {"gpu", "i", "profile"},
        {"gpu", "instance"},
    ):
        return "slice"
    if not own:
        return None if not words(name) else "metric" if name.strip() == "__name__" else "gpu"
    return next((kind for kind, known in _LABELS.items() if own <= known), None)


def stem(name: str) -> tuple[str, ...]:
    """The same for the average and the instant reading of one thing, in any unit."""
    dropped = AVERAGE | INSTANT | POWER | (_READING if has(name, POWER) else set())
    own = words(_with_addresses(name))
    return tuple(word for word in own if word not in dropped and word not in _UNITS)


@lru_cache(4096)
def split_windows(name: str) -> tuple[str, tuple[float, ...]]:
    """The name without its spans of time, and those in seconds: 300 for 'demand_5min_kw'."""
    name, spans_s = name[:300], []

    def taken(found: re.Match[str]) -> str:
        number, gap, unit = found.groups()
        head, tail = name[: found.start()], name[found.end() :]
        before = "".join(words(head)[-1:])
        address = before in PLACE | LETTERED | GPU or (len(before) < 2 and before != "p")
        # 'Rack 1H', 'rack1h' and 'feed_1_s' are places, and 'gpu0_m_w' is in milliwatts.
        if len(unit) == 1 and address and (unit.isupper() or head[-1:].isalpha() or (gap and head)):
            return found[0]
        if gap and unit in "mM" and re.match(r"(?i)[ _]wh?(?![a-z])", tail):
            return found[0]
        unit = {"m": "min", "day": "d"}.get(unit.lower()) or _TIME_UNITS[unit.lower()]
        spans_s.append(float(number) * SECONDS[unit])
        return " "

    return _SPAN.sub(taken, name), tuple(spans_s)


def family(name: str) -> tuple[str, ...]:
    """The same for 'PDU 1' and 'PDU 2', or 'Feed A' and 'Feed B', but not for '1s' and '10s'."""
    if re.search(r"(column|unnamed) \d", name):
        return words(name)
    name, windows_s = split_windows(name)
    name = re.sub(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4,12})*", " 0 ", name)
    kept = tuple(w for w in stem(name) if not (w.isdigit() or len(w) == 1 or w in _SIDES))
    numbered = ("#",) * (kept != stem(name))  # 'power' may be the sum of 'power 1' on
    return (*kept, *numbered, *(f"{each:g} s" for each in windows_s))


def matching(wanted: str, names: list[str]) -> list[int]:
    """The positions of names that a flag asks for. Empty if any of its parts finds none."""
    folded = [name.strip().casefold() for name in names]

    def find(part: str) -> list[int]:
        part = part.strip().casefold()
        pattern = part.replace("[", "[[]")  # brackets hold units here
        bare = (re.sub(r"\s*[\[(][^\[(]*$", "", name) for name in folded)
        found = [at for at, name in enumerate(folded) if fnmatchcase(name, pattern)]
        return found or [at for at, name in enumerate(bare) if name == part]

    if whole := find(wanted):
        return whole
    parts = [find(part) for part in wanted.split(",")]
    return sorted({at for part in parts for at in part}) if all(parts) else []
