"""Series that may measure the same load: two meters, or separate runs."""

from collections import Counter

from powerctl.traces import names
from powerctl.traces.columns.channel import Channel
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import quote, some
from powerctl.traces.trace import TraceError

SAME_LOAD_SHARE = 0.85  # two meters either side of a power supply agree this well
_BARE_IDS = ("id", "ID", "Id", "sensor_id", "index")
_REGISTERS = frozenset({"register", "obis", "direction", "flow", "suffix", "richtung", "sens"})


def refuse_same_load(
    devices: list[Channel], guessed: dict[str, str], options: TraceOptions
) -> None:
    """Stop where nothing says that the series add up. `guessed` is as in Log."""
    columns = list(dict.fromkeys(each.quantity for each in devices))
    metered = any(names.has(name, names.METER) for name in columns)
    if not options.power_column and _may_be_one_load(columns, devices, metered):
        raise _doubt(columns, "--power-column")
    for key in devices[0].labels:
        titles = list(dict.fromkeys(each.labels.get(key, "") for each in devices))
        # A sensor's id tells it from the others too, but only its name says what it measures.
        ignored = {key, *_BARE_IDS} if names.is_open_label(key) else {key}
        others = {
            frozenset(e for e in each.labels.items() if e[0] not in ignored) for each in devices
        }
        if len(others) * len(columns) >= len(devices) or len(titles) < 2:
            continue
        if key in guessed and _may_be_registers(guessed[key], titles):
            _unless_selected(
                titles,
                options.select,
                f"nothing says that {some(titles, 8)} under {quote(guessed[key])} are like "
                "devices. Name the one to read with --select. Only if they are devices that add "
                "up, name the column with --device-column.",
            )
        if _are_views_of_one(titles) or _are_unlike_sensors(key, titles, devices):
            _unless_selected(titles, options.select)
        if names.has(key, names.PLACE):
            continue
        if names.label_kind(key) == "meter" and _may_be_one_load(titles, devices, True):
            _unless_selected(titles, options.select)
        refuse_views(titles, options.select)


def refuse_both_ways(devices: list[Channel], options: TraceOptions) -> None:
    """Stop at input beside output, or import beside export, unless each was asked for by name."""
    by_flag = [("--power-column", options.power_column, [each.quantity for each in devices])]
    for key in dict.fromkeys(key for each in devices for key in each.labels):
        if not names.has(key, names.HOST):
            by_flag.append(("--select", options.select, [e.labels.get(key, "") for e in devices]))
    for flag, asked, texts in by_flag:
        if not asked or "*" in asked or len(names.matching(asked, texts)) < len(texts):
            refuse_directions(list(dict.fromkeys(texts)), flag)


def refuse_directions(titles: list[str], flag: str) -> None:
    outward = [title for title in titles if names.direction_of(title) == "out"]
    inward = [title for title in titles if names.direction_of(title) == "in"]
    rest = inward or [title for title in titles if title not in outward]
    if outward and rest:
        raise TraceError(
            f"{some(outward)} may be output or export, and cannot be added to {some(rest)}. Name "
            f"those of one direction with {flag}; the input or import is what a site draws."
        )


def _may_be_registers(column: str, titles: list[str]) -> bool:
    """Of a column that tells rows apart, and whose name does not say that they are devices."""
    return names.has(column, _REGISTERS) or len(set(map(_letters, titles))) > 1


def _letters(title: str) -> tuple[str, ...]:
    return tuple(word for word in names.family(title) if word != "#")


def refuse_views(titles: list[str], select: str | None) -> None:
    """Devices, or files, with names such as 'bmc' and 'pdu', or 'meter 1m' and 'meter 5m'."""
    split = {(names.stem(rest), spans_s) for rest, spans_s in map(names.split_windows, titles)}
    if len({rest for rest, _ in split}) < len(split):
        _unless_selected(titles, select)
    if len({names.VIEWS.intersection(names.words(title)) for title in titles} - {frozenset()}) > 1:
        _unless_selected(titles, select)


def _are_views_of_one(titles: list[str]) -> bool:
    """As 'n1-bmc' and 'n1-pdu' are. 'gpu1' and 'cpu1' are usually two hosts."""
    views = names.VIEWS - {"gpu", "cpu"}
    kept = Counter(
        tuple(word for word in words if word not in views)
        for words in set(map(names.words, titles))
        if not views.isdisjoint(words)
    )
    return any(count > 1 for count in kept.values())


def _are_unlike_sensors(key: str, titles: list[str], devices: list[Channel]) -> bool:
    """Whether a label of no known meaning gives a host series that are named unalike."""
    if not names.is_open_label(key):
        return False
    places = [each for each in devices[0].labels if each != key and names.has(each, names.HOST)]
    pairs = {(each.labels.get(key), *map(each.labels.get, places)) for each in devices}
    measures = any(names.role_of(title) in ("power", "energy") for title in titles)
    return (measures or len(pairs) > len(titles)) and len(set(map(names.family, titles))) > 1


def _unless_selected(titles: list[str], select: str | None, message: str = "") -> None:
    if not all(names.matching(part, titles) for part in (select or "\0").split(",")):
        raise TraceError(message) if message else _doubt(titles, "--select")


def _may_be_one_load(titles: list[str], devices: list[Channel], metered: bool) -> bool:
    if len(titles) < 2:
        return False
    if len({names.family(title) for title in titles}) > 1 or names.has(titles[0], names.RUN):
        return True
    means = [each.values.mean() for each in devices]
    return metered and len(devices) == 2 and min(means) > SAME_LOAD_SHARE * max(means)


def _doubt(titles: list[str], flag: str) -> TraceError:
    return TraceError(
        f"{some(titles, 8)} may be separate runs, or meters of the same load. "
        f"Name the one to read, or all that add up ('*' is all), with {flag}."
    )
