"""A `powerctl hil` run, as its telemetry shows it. Nothing is published to its broker."""

import threading
from collections import deque
from dataclasses import replace

import numpy as np

from powerctl.dashboard.readings import Readings, row_of, stand_in
from powerctl.dashboard.snapshot import Snapshot, Verdict, entries_table
from powerctl.engine.result import Result
from powerctl.errors import InputError
from powerctl.hil.address import Broker, find_broker, is_loopback
from powerctl.hil.watch import Watch
from powerctl.models.core.arrays import Floats
from powerctl.models.core.device import Entry
from powerctl.results.verdict import FAILURE_WORDS

HISTORY_CELLS = 1_000_000
LOOK_EVERY_S = 0.05


def local_broker(url: str) -> Broker:
    """For an address typed in the page: no other machine, and none of the server's secrets."""
    broker = find_broker(url)
    if is_loopback(broker.host):
        return replace(broker, username=None, password=None)
    fix = f"For another, start with: powerctl dashboard --broker {broker.url}"
    raise InputError(f"The page can name only a broker on the dashboard's own machine. {fix}")


class WatchedRun:
    def __init__(self, broker: Broker, site_id: str) -> None:
        self.broker, self._where = broker, f"'{site_id}' at {broker.url}"
        self._watch = Watch(broker, site_id).__enter__()
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._run, self._names = "", ["time_s"]
        self._rows: deque[Floats] = deque()
        self._scenario = stand_in(site_id, None)
        threading.Thread(target=self._record, name="watcher", daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        self._watch.__exit__()

    def result(self) -> Result:
        raise InputError("A watched run writes its own run folder. Open that when it has finished.")

    def snapshot(self) -> Snapshot:
        with self._lock:
            scenario, names, rows = self._scenario, self._names, list(self._rows)
        lines = [each for each in self._watch.log.copy() if each.run == self._run]
        log = [Entry(each.time_s, each.kind, each.target, each.detail) for each in lines]
        time_s, verdict = (rows[-1][0] if rows else 0.0), self._verdict(log)
        return Snapshot(
            stamp=f"{self._run} {time_s} {len(log)} {verdict.words} {id(self)}",
            scenario=scenario,
            series=Readings(names, [np.array(rows).reshape(-1, len(names))]),
            events=entries_table(log),
            figures={"duration_s": time_s},
            verdict=verdict,
            pace=self._watch.terms.mode if self._watch.terms else "waiting",
            every_step=False,
        )

    def _verdict(self, log: list[Entry]) -> Verdict:
        status = self._watch.status
        # An embedded broker ends with its plant, and then the plant's last word stands.
        if not self._watch.link.connected and (status is None or status.state == "running"):
            return Verdict("warn", "No broker", [f"Lost {self.broker.url}, and trying again."])
        if status is None:
            return Verdict("idle", "Waiting", [f"No plant has published as {self._where}."])
        if status.state == "offline":
            return Verdict("bad", "Plant offline", ["It left without finishing its run."])
        for time_s, kind, *_ in log:
            if kind in FAILURE_WORDS:
                return Verdict("bad", "Does not hold", [f"At {time_s:,g} s {FAILURE_WORDS[kind]}."])
        ended = "Finished" if status.complete else "Cut short"
        words = "Watching" if status.state == "running" else ended
        return Verdict("idle", words, ["Sensor readings only. The verdict is in its run folder."])

    def _record(self) -> None:
        watch = self._watch
        while not self._closing.wait(LOOK_EVERY_S):
            if not watch.news.is_set():
                continue
            watch.news.clear()
            terms, telemetry = watch.terms, watch.telemetry()
            if terms is None or telemetry is None:
                continue
            row = row_of(telemetry)
            with self._lock:
                if terms.run != self._run or list(row) != self._names:
                    self._run, self._names = terms.run, list(row)
                    self._rows = deque(maxlen=HISTORY_CELLS // len(row))
                if not self._rows or telemetry.time_s > self._rows[-1][0]:
                    self._scenario = stand_in(terms.name, telemetry)
                    self._rows.append(np.array(list(row.values()), float))
