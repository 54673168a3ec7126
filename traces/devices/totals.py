"""Series that are the sum of others. The channels here are in watts, and in order."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from powerctl.traces import names
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.channel import Channel
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import TraceError

SAMPLE = 2000  # readings that are compared
TOLERANCE = 0.02  # between a total and the sum of its parts
MOST_LEVELS = 8
_WHOLE = names.TOTAL | {"grand", "site", "facility", "campus", "plant", "datacenter", "load"}


def without_totals(devices: list[Channel], remarks: Remarks) -> list[Channel]:
    means = [each for each in devices if names.AVERAGE.issuperset(names.words(each.name) or "?")]
    totals = [each for each in devices if names.has(each.name, names.TOTAL)]
    if not (totals or means):
        totals = _unnamed_total(devices, remarks)
    summaries = {*totals, *means}
    parts = [each for each in devices if each not in summaries]
    if len(totals) > 1 and not (parts and _add_up(totals, parts)):
        totals, subtotals = _split_levels(totals, parts, remarks)
        if subtotals and parts:
            remarks.warn(f"The subtotals {some(each.name for each in subtotals)} were not added.")
        parts = parts or _finest(totals, subtotals)
    if not summaries or not parts:
        return devices
    adding_up = not totals or _add_up(totals, parts)
    if not adding_up:
        totals = _once_each(totals, parts)
        adding_up = _add_up(totals, parts)
    if not adding_up:
        remarks.warn(
            f"Only the total {some(each.name for each in totals)} was read. It is not the sum of "
            f"{some(each.name for each in parts)}; to read those, set --select."
        )
        return totals
    left_out = some(each.name for each in (*totals, *means))
    remarks.warn(f"The total {left_out} was not added to its parts.")
    return parts


def without_total_files(files: dict[str, list[Channel]], remarks: Remarks) -> list[Channel]:
    """A file of a folder may be the total of the others, however many devices each holds."""
    if all(len(channels) == 1 for channels in files.values()):
        return without_totals([channels[0] for channels in files.values()], remarks)
    sums = [
        replace(own[0], name=title, labels={}, values=_sum_at(own[0].time_s, own))
        for title, own in files.items()
    ]
    return [each for kept in without_totals(sums, remarks) for each in files[kept.name]]


def refuse_levels(devices: list[Channel]) -> None:
    """Stop where a few devices may hold the others, as racks do to their nodes."""
    main = next((each for each in devices if _is_main(each.name)), None)
    rest = [each for each in devices if each is not main]
    if main and rest and (1 + TOLERANCE) * main.values.mean() > sum(e.values.mean() for e in rest):
        raise TraceError(
            f"{quote(main.name)} draws more than the rest together, so it may feed them. Name the "
            "devices to read, or all with '*', with --select."
        )
    kinds = defaultdict(list)
    for each in devices:
        kinds[_letters(each.name)].append(each)
    for few in kinds.values() if len(kinds) <= MOST_LEVELS else ():
        for many in kinds.values():
            if 1 < len(few) < len(many) and _add_up(few, many):
                raise TraceError(
                    f"{some(each.name for each in few)} add up to the same as "
                    f"{some(each.name for each in many)}, so they may be their totals. Name the "
                    "devices to read, or all with '*', with --select."
                )


def _levels(totals: list[Channel]) -> list[list[Channel]]:
    """Those that are named alike, with the largest total's first."""
    levels = defaultdict(list)
    for each in sorted(totals, key=lambda each: -each.values.mean()):
        levels[names.family(each.name)].append(each)
    return [sorted(level, key=totals.index) for level in levels.values()]


def _split_levels(
    totals: list[Channel], parts: list[Channel], remarks: Remarks
) -> tuple[list[Channel], list[Channel]]:
    """Return the outermost totals, and the subtotals that they hold."""
    top, *lower = _levels(totals)
    if not lower:
        _unnamed_total(totals, remarks)  # it warns if one of them is the sum of the others
        return totals, []
    rest = [each for each in totals if each not in top]
    groups = [rest, *(level for level in lower[:MOST_LEVELS] if len(level) > 1)]
    if any(len(top) < len(group) and _add_up(top, group) for group in (*groups, parts)):
        return top, rest
    if all(_mean_w(top) < (1 - TOLERANCE) * _mean_w(group) for group in groups):
        return totals, []
    if _is_whole(top[0].name):
        return top, rest
    remarks.warn(
        f"{some(each.name for each in top)} may hold {some(each.name for each in rest)}, but "
        "these totals were added. If it does, name those to read with --select."
    )
    return totals, []


def _finest(totals: list[Channel], subtotals: list[Channel]) -> list[Channel]:
    """The subtotals that stand for the parts, in a log that has nothing but totals."""
    levels = sorted(_levels(subtotals), key=len, reverse=True)[:MOST_LEVELS]
    return next((level for level in levels if _add_up(totals, level)), subtotals)


def _is_whole(name: str) -> bool:
    """'Total', 'Site total' or 'total.csv', but not 'Site 2 total'."""
    return _WHOLE.issuperset(names.stem(re.sub(r"(\.[a-z]{2,7})+$", "", name)))


def _mean_w(channels: list[Channel]) -> float:
    return sum(float(each.values.mean()) for each in channels)


def _sum_at(time_s: Floats, channels: list[Channel]) -> Floats:
    start = np.zeros(len(time_s))
    return sum((np.interp(time_s, each.time_s, each.values) for each in channels), start)


def _once_each(totals: list[Channel], parts: list[Channel]) -> list[Channel]:
    """A long table may repeat a node's total on the row of each of its parts."""
    if not (totals[0].labels and any(each.labels == totals[0].labels for each in parts)):
        return totals
    return list({each.values[:SAMPLE].tobytes(): each for each in totals}.values())


def _is_main(name: str) -> bool:
    """'Main' or 'Main feed' may feed the rest, but not 'Main hall'."""
    own = set(names.stem(name)) - {"feed", "breaker", "meter", "supply"}
    return own in ({"main"}, {"mains"}, {"incomer"})


def _unnamed_total(devices: list[Channel], remarks: Remarks) -> list[Channel]:
    largest = max(devices, key=lambda each: each.values.mean())
    rest = [each for each in devices if each is not largest]
    if sum(each.values.any() for each in rest) < 2 or not _add_up([largest], rest):
        return []
    unlike = all(names.family(each.name) != names.family(largest.name) for each in rest)
    if unlike or (not _numbered(largest) and all(map(_numbered, rest))):
        return [largest]
    remarks.warn(
        f"{quote(largest.name)} equals the sum of the others, but is named like them and was "
        "added. If it is their total, leave it out with --select."
    )
    return []


def _letters(name: str) -> tuple[str, ...]:
    return tuple(word for word in names.words(name) if not word.isdigit())


def _numbered(channel: Channel) -> bool:
    return _letters(channel.name) != names.words(channel.name)


def _add_up(totals: list[Channel], parts: list[Channel]) -> bool:
    time_s = totals[0].time_s[:SAMPLE]
    whole_w, parts_w = _sum_at(time_s, totals), _sum_at(time_s, parts)
    return bool(np.isclose(parts_w, whole_w, TOLERANCE).mean() > 0.9)
