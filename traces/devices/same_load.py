"""Series that may measure the same load: two meters, or separate runs."""

from collections import Counter

from powerctl.traces import names
from powerctl.traces.columns.channel import Channel
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import some
from powerctl.traces.trace import TraceError

SAME_LOAD_SHARE = 0.85  # two meters either side of a power supply agree this well


def refuse_same_load(devices: list[Channel], options: TraceOptions) -> None:
    """Stop where nothing says that the series add up."""
    columns = list(dict.fromkeys(each.quantity for each in devices))
    metered = any(names.has(name, names.METER) for name in columns)
    if not options.power_column and _may_be_one_load(columns, devices, metered):
        raise _doubt(columns, "--power-column")
    for key in devices[0].labels:
        titles = list(dict.fromkeys(each.labels.get(key, "") for each in devices))
        others = {
            frozenset(each.labels.items() - {(key, each.labels.get(key))}) for each in devices
        }
        if len(others) * len(columns) >= len(devices):
            continue
        if _are_views_of_one(titles) or _are_unlike_sensors(key, titles, devices):
            _unless_selected(titles, options.select)
        if names.has(key, names.PLACE):
            continue
        if names.label_kind(key) == "meter" and _may_be_one_load(titles, devices, True):
            _unless_selected(titles, options.select)
        refuse_views(titles, options.select)


def refuse_views(titles: list[str], select: str | None) -> None:
    """Devices, or files, with names such as 'bmc' and 'pdu', or 'node' and 'gpu'."""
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
    """Whether a label of no known meaning gives each of several hosts series named unalike."""
    if not names.is_open_label(key):
        return False
    places = [each for each in devices[0].labels if each != key and names.has(each, names.HOST)]
    pairs = {(each.labels.get(key), *map(each.labels.get, places)) for each in devices}
    return len(pairs) > len(titles) and len(set(map(names.family, titles))) > 1


def _unless_selected(titles: list[str], select: str | None) -> None:
    if not all(names.matching(part, titles) for part in (select or "\0").split(",")):
        raise _doubt(titles, "--select")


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
