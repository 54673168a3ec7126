"""A `powerctl hil` run, as its telemetry shows it. Nothing is published to its broker."""

import logging
import threading
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from powerctl.dashboard.readings import Readings, row_of, stand_in
from powerctl.dashboard.snapshot import Snapshot, Verdict
from powerctl.engine.result import Result
from powerctl.errors import InputError, writing
from powerctl.files import write_csv
from powerctl.hil.address import Broker, find_broker, is_loopback
from powerctl.hil.health import Health, State
from powerctl.hil.watch import Watch
from powerctl.limits.assessment import Finding
from powerctl.models.core.arrays import Floats
from powerctl.models.core.device import Entry
from powerctl.models.core.signals import Telemetry
from powerctl.report.timeline import Line, Timeline
from powerctl.results.verdict import FAILURE_WORDS
from powerctl.scenario.bodies import Rules

HISTORY_CELLS = 1_000_000
MAX_ENTRIES = 100_000
LOOK_EVERY_S = 0.05
SENSORS_ONLY = "Sensor readings only. The verdict is in its run folder."
LOST = {State.NO_BROKER: "broker_lost", State.SILENT: "telemetry_lost", State.OFFLINE: "plant_lost"}


def local_broker(url: str) -> Broker:
    """For an address typed in the page: no other machine, and none of the server's secrets."""
    broker = find_broker(url)
    if is_loopback(broker.host):
        return replace(broker, username=None, password=None)
    fix = f"For another, start with: powerctl dashboard --broker {broker.url}"
    raise InputError(f"The page can name only a broker on the dashboard's own machine. {fix}")


class WatchedRun:
    def __init__(self, broker: Broker, site_id: str) -> None:
        self.broker, self.site_id = broker, site_id
        self._watch = Watch(broker, site_id).__enter__()
        self._health, self._state = Health(self._watch), State.WAITING
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._scenario, self._stores = stand_in(site_id, None), dict[str, dict]()
        self._fault = ""
        self._begin("", ["time_s"])
        threading.Thread(target=self._record, name="watcher", daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        self._watch.__exit__()

    def result(self) -> Result:
        raise InputError("A watched run writes its own run folder. Open that when it has finished.")

    def findings(self, rules: Rules) -> list[Finding]:
        return []

    def save(self, folder: Path) -> None:
        """Write the readings and the log as they are on screen. A gap is a row without values."""
        with self._lock:
            readings, log = pd.DataFrame(list(self._rows), columns=self._names), list(self._log)
        if readings.empty:
            raise InputError("No telemetry has come yet, so there is nothing to save.")
        with writing(folder):
            folder.mkdir(parents=True)
            write_csv(folder / "telemetry.csv", readings)
            write_csv(folder / "events.csv", pd.DataFrame(log, columns=Entry._fields))

    def snapshot(self) -> Snapshot:
        with self._lock:
            scenario, names, rows = self._scenario, self._names, list(self._rows)
            lines, state, logged = self._timeline.lines(), self._state, len(self._log)
        time_s, verdict = (rows[-1][0] if rows else 0.0), self._verdict(state, lines)
        terms = self._watch.terms
        return Snapshot(
            stamp=f"{self._run} {time_s} {logged} {verdict} {id(self)}",
            scenario=scenario,
            series=Readings(names, [np.array(rows).reshape(-1, len(names))]),
            lines=lines,
            figures={"duration_s": time_s, "stores": self._stores},
            verdict=verdict,
            pace=terms.mode if terms and state == State.RUNNING else state.value,
            every_step=False,
            has_gpus=self._has_gpus or not rows,
            stale=state in LOST or bool(self._fault),
            origin=f"watching '{self.site_id}' at {self.broker.url}",
        )

    def _verdict(self, state: State, lines: list[Line]) -> Verdict:
        """Whether the figures are still coming outranks what they showed."""
        is_island = self._scenario.is_island
        failed = [
            f"At {each.time_s:,g} s {FAILURE_WORDS[each.kind]}."
            for each in lines
            # With a utility, backup may carry the site through a blackout of its island.
            if each.kind in FAILURE_WORDS and (each.kind != "island_blackout" or is_island)
        ][:1]
        old = f"The last reading came {self._health.age_s:,.0f} s ago." * bool(self._rows)
        tone, words, reason = {
            State.NO_BROKER: ("warn", "No broker", f"{self.broker.url} does not answer. {old}"),
            State.SILENT: (
                "warn",
                "No telemetry",
                f"The broker answers, but the plant is silent. {old}",
            ),
            State.OFFLINE: ("bad", "Plant offline", f"It left without finishing its run. {old}"),
            State.WAITING: ("idle", "Waiting", f"No plant has published as '{self.site_id}'."),
            State.HELD: ("idle", "Plant waiting", "Its clock stands until its peers answer."),
            State.FINISHED: ("idle", "Finished", SENSORS_ONLY),
            State.CUT_SHORT: (
                "warn",
                "Cut short",
                f"It was stopped before its end. {SENSORS_ONLY}",
            ),
            State.RUNNING: ("idle", "Does not hold" if failed else "Watching", SENSORS_ONLY),
        }[state]
        if self._fault and state != State.NO_BROKER:
            tone, words, reason = "warn", "No telemetry", self._fault
        return Verdict("bad" if failed else tone, words, [*failed, reason])

    def _begin(self, run: str, names: list[str]) -> None:
        self._run, self._names, self._timeline = run, names, Timeline()
        self._rows: deque[Floats] = deque(maxlen=HISTORY_CELLS // len(names))
        self._log: deque[Entry] = deque(maxlen=MAX_ENTRIES)
        self._broken = self._generates = self._has_gpus = False

    def _record(self) -> None:
        while not self._closing.wait(LOOK_EVERY_S):
            try:
                self._look()
            except Exception as error:  # a dead thread would leave old figures that look live
                if not self._fault:
                    logging.getLogger(__name__).exception("Telemetry could not be read")
                self._fault = f"The dashboard cannot read the plant's telemetry: {error!r}."

    def _look(self) -> None:
        watch = self._watch
        news = watch.news.is_set()
        watch.news.clear()
        terms, telemetry = watch.terms, watch.telemetry() if news else None
        with self._lock:
            if terms and telemetry:
                self._broken |= bool(self._fault)
                self._take(terms.run, terms.name, telemetry)
                self._fault = ""
            while watch.log and terms and terms.run == self._run:
                if (line := watch.log.popleft()).run == self._run:
                    self._note(Entry(line.time_s, line.kind, line.target, line.detail))
            self._follow(self._health.look(telemetry))

    def _take(self, run: str, name: str, telemetry: Telemetry) -> None:
        row = row_of(telemetry)
        if run != self._run or list(row) != self._names:
            self._begin(run, list(row))
        if self._rows and telemetry.time_s <= (last_s := self._rows[-1][0]):
            return
        if self._rows and self._broken:
            self._rows.append(np.array([last_s, *[np.nan] * (len(row) - 1)]))
            unknown = f"readings and events since {last_s:,.1f} s may be missing"
            self._note(Entry(telemetry.time_s, "telemetry_back", "", unknown))
        # The layout does not list generators, so they are known once they have run.
        self._generates |= bool(telemetry.generation_mw)
        self._has_gpus |= bool(telemetry.layout.rack_gpus.any())
        self._broken, self._scenario = False, stand_in(name, telemetry, self._generates)
        self._stores = {name: each._asdict() for name, each in telemetry.stores.items()}
        self._rows.append(np.array(list(row.values()), float))

    def _follow(self, state: State) -> None:
        # After a lost broker the plant is silent until it has found the broker again.
        news = state != self._state and not (self._broken and state == State.SILENT)
        if news and self._rows and (state in LOST or state == State.CUT_SHORT):
            self._broken = True
            self._note(Entry(self._rows[-1][0], LOST.get(state, "cut_short"), "", ""))
        self._state = state

    def _note(self, entry: Entry) -> None:
        self._log.append(entry)
        self._timeline.add([entry])
