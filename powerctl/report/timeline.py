"""The event log as a reader wants it: with repeats folded, and with whatever failed the verdict."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from powerctl.report.key_words import logged_words, setting_label, setting_words, spaced
from powerctl.results.record import RunRecord
from powerctl.results.verdict import FAILURE_WORDS
from powerctl.scenario import schema
from powerctl.words import count_of

BURST_S = 5.0  # entries of one kind and place that follow each other this closely are one line
MAX_NAMED = 3
UNLOGGED = {
    "over_ceiling": "over the ceiling",
    "limit": "limit failed",
    "unserved": "load unserved",
    "throughput": "throughput too low",
}
"""The failures that the plant does not log, because they are found in its figures."""
NOT_DONE = {
    "event_skipped": "a meter's log is the load as measured, and has no racks to act on",
    "set_refused": "it conflicts with another setting",
    "set_overridden": "a ceiling order is in force, and counts first",
    "interruption_missed": "no job runs there now",
    "end_missed": "it was no longer active",
}
"""Entries which say that an event had no effect, with the reason."""
NAME_AN_EVENT = ("event_skipped", "end_missed", "scheduled", "cancelled")  # in their detail
GAVE_WAY = (
    *("supplies_dropped", "dip_transfer", "standby_trip"),
    *("ups_empty", "ups_cut_short", "ups_overload"),
)
PRESSES = ("play", "pause", "step", "speed")  # of the dashboard's buttons
_COUNTED = re.compile(r"([\d,]+) racks? (lost power.*)")


class Line(NamedTuple):
    time_s: float
    kind: str
    target: str
    detail: str
    targets: tuple[str, ...] = ()  # of all the entries that it stands for
    entries: int = 1
    last_s: float = 0.0
    owner: str = ""  # which run's it is, on a chart of several

    @property
    def tone(self) -> str:
        if self.kind in FAILURE_WORDS | UNLOGGED or self.kind.endswith("_error"):
            return "bad"
        warns = self.kind in (
            "warning",
            "throttle",
            *GAVE_WAY,
            "frequency_trip",
            *NOT_DONE,
        ) or self.kind.endswith(("_lost", "_fallback"))
        return "warn" * warns

    @property
    def label(self) -> str:
        """A few words, for a mark on a chart and the head of a line."""
        label = UNLOGGED.get(self.kind) or spaced(self.kind)
        if self.kind == "set":
            label = setting_words(*self.detail.partition(", ")[0].partition("=")[::2])
        return f"{self.owner}: {label}" if self.owner else label

    @property
    def words(self) -> str:
        where = ", ".join(self.targets[:MAX_NAMED])
        where += f" and {len(self.targets) - MAX_NAMED:,} more" * (len(self.targets) > MAX_NAMED)
        text = ": ".join(filter(None, (where, self._detail_words())))
        if self.kind == "event_skipped":
            text += f", because {NOT_DONE[self.kind]}"
        if self.entries > 1:
            text += f" ({self.entries:,} entries, the last at {self.last_s:,.1f} s)"
        return text

    def _detail_words(self) -> str:
        """`detail` stays as events.csv has it, with the names of keys and kinds."""
        if self.kind == "set_end":
            return setting_label(self.detail)[0]
        if self.kind in NAME_AN_EVENT:
            return spaced(self.detail)
        if self.kind == "job_interrupted":  # which begins with its cause
            return re.sub(r"^\w+", lambda cause: spaced(cause[0]), self.detail)
        is_order = "=" in self.detail and self.kind in schema.event_kinds()
        return logged_words(self.kind, self.detail) if is_order else self.detail


class Timeline:
    """Takes entries in the order in which they were logged."""

    def __init__(self, entries: Iterable[Sequence[Any]] = ()) -> None:
        self._lines: list[Line] = []
        self._open: dict[tuple[str, str], int] = {}  # by kind and place, its latest line
        self._orders = set(schema.event_kinds())
        self.add(entries)

    @classmethod
    def of(cls, events: pd.DataFrame) -> "Timeline":
        return cls(events.itertuples(index=False))

    def add(self, entries: Iterable[Sequence[Any]]) -> None:
        for time_s, kind, target, detail in entries:
            new = Line(time_s, kind, target, detail, (target,) * bool(target), 1, time_s)
            place = kind, re.sub(r"(-\d+)?(/.*)?$", "", target, count=1)  # a building's table
            at = self._open.get(place)
            if at is not None and self._repeats(new, at):
                self._lines[at] = _folded(self._lines[at], new)
            else:
                self._open[place] = len(self._lines)
                self._lines.append(new)

    def lines(self, failures: Iterable[dict[str, Any]] = (), end_s: float = 0.0) -> list[Line]:
        """A failure of the run as a whole, such as its throughput, stands at `end_s`."""
        found = [
            Line(end_s if each["at_s"] is None else each["at_s"], each["kind"], "", each["detail"])
            for each in failures
            if each["kind"] in UNLOGGED and (each["kind"] != "limit" or each["at_s"] is not None)
        ]
        return sorted([*self._lines, *found], key=lambda line: line.time_s)

    def _repeats(self, new: Line, at: int) -> bool:
        """Orders and lost links are never folded, and other details only where they are alike."""
        old = self._lines[at]
        alike = new.detail == old.detail or new.kind in FAILURE_WORDS
        if new.kind in self._orders or new.kind.endswith("_lost") or not alike:
            return False
        if new.kind in PRESSES:  # across another line, a fold would put them out of order
            return at == len(self._lines) - 1
        return new.time_s - old.last_s <= BURST_S


def _folded(old: Line, new: Line) -> Line:
    detail = old.detail
    if (had := _COUNTED.match(old.detail)) and (more := _COUNTED.match(new.detail)):
        racks = sum(int(each[1].replace(",", "")) for each in (had, more))
        detail = f"{count_of(racks, 'rack')} {had[2]}"
    targets = old.targets + tuple(each for each in new.targets if each not in old.targets)
    return old._replace(detail=detail, targets=targets, entries=old.entries + 1, last_s=new.time_s)


def most_telling(lines: Sequence[Line], count: int) -> list[Line]:
    """Up to `count` lines, in order. Routine gives way to causes and failures, the oldest first."""
    if len(lines) <= count:
        return list(lines)
    orders, seen, ranks = set(schema.event_kinds()), set(), []
    for index, line in enumerate(lines):
        first = line.kind not in seen
        seen.add(line.kind)
        recent = index >= len(lines) - count // 4
        ranks.append((first or recent, line.kind in orders, bool(line.tone), index))
    return [lines[index] for index in sorted(each[-1] for each in sorted(ranks)[-count:])]


def run_lines(result: RunRecord) -> list[Line]:
    summary = result.summary
    return Timeline.of(result.events).lines(summary["failures"], summary["duration_s"])
