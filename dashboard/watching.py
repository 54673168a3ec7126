"""A `powerctl hil` run, as its telemetry shows it. Nothing is published to its broker."""

import ipaddress
import threading
from collections import deque
from contextlib import suppress
from dataclasses import replace

import numpy as np

from powerctl.dashboard.snapshot import Snapshot, Verdict, entries_table
from powerctl.errors import InputError
from powerctl.hil.address import Broker, find_broker
from powerctl.hil.watch import Watch
from powerctl.models.log import Entry
from powerctl.models.signals import Floats, Telemetry
from powerctl.results.result import Result
from powerctl.results.series import MemorySeries
from powerctl.results.verdict import FAILURE_WORDS
from powerctl.results.wording import STORE_NAMES
from powerctl.scenario.model import Scenario

HISTORY_CELLS = 1_000_000
LOOK_EVERY_S = 0.05
COOLING_COLUMNS = {
    "cooling_mw": "power_mw",
    **{name: name for name in ("gpu_max_c", "supply_max_c", "fan_share", "valve_share")},
}


def local_broker(url: str) -> Broker:
    """For an address typed in the page: no other machine, and none of the server's secrets."""
    broker = find_broker(url)
    with suppress(ValueError):
        if broker.host == "localhost" or ipaddress.ip_address(broker.host).is_loopback:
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
        self._scenario = _stand_in(site_id, None)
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
            series=_Readings(names, [np.array(rows).reshape(-1, len(names))]),
            events=entries_table(log),
            figures={"duration_s": time_s},
            verdict=verdict,
            pace=self._watch.terms.mode if self._watch.terms else "waiting",
            every_step=False,
        )

    def _verdict(self, log: list[Entry]) -> Verdict:
        status = self._watch.status
        if not self._watch.link.connected:
            return Verdict("warn", "No broker", [f"Lost {self.broker.url}, and trying again."])
        if status is None:
            return Verdict("idle", "Waiting", [f"No plant has published as {self._where}."])
        if status.state == "offline":
            return Verdict("bad", "Plant offline", ["It left without finishing its run."])
        for time_s, kind, *_ in log:
            if kind in FAILURE_WORDS:
                return Verdict("bad", "Does not hold", [f"At {time_s:,g} s {FAILURE_WORDS[kind]}."])
        words = "Watching" if status.state == "running" else "Finished"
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
            row = _row(telemetry)
            with self._lock:
                if terms.run != self._run or list(row) != self._names:
                    self._run, self._names = terms.run, list(row)
                    self._rows = deque(maxlen=HISTORY_CELLS // len(row))
                if not self._rows or telemetry.time_s > self._rows[-1][0]:
                    self._scenario = _stand_in(terms.name, telemetry)
                    self._rows.append(np.array(list(row.values()), float))


class _Readings(MemorySeries):
    """What no sensor reports is not a number."""

    def column(self, name: str) -> Floats:
        return super().column(name) if name in self.names else np.full(self.rows, np.nan)


def _row(telemetry: Telemetry) -> dict[str, float]:
    """The telemetry under the names of a run's series."""
    layout, jobs = telemetry.layout, telemetry.jobs
    gpus = layout.device_gpus()[0] + 1e-9
    running = gpus * [job.state not in ("waiting", "finished") for job in jobs.values()]
    stores_mw = sum(store.power_mw for store in telemetry.stores.values())
    cooling_mw = sum(each.power_mw for each in telemetry.cooling.values())
    row = {
        "time_s": telemetry.time_s,
        "grid_mw": telemetry.meter_mw,
        "ceiling_mw": telemetry.ceiling_mw,
        # The charts add these four up to the load, and no sensor tells the last two apart.
        "it_mw": telemetry.meter_mw + stores_mw - cooling_mw,
        "cooling_mw": cooling_mw,
        "network_mw": 0.0,
        "loss_mw": 0.0,
        "gpu_cap_mean_w": np.average([job.cap_w for job in jobs.values()], weights=gpus),
        "throughput": np.average([j.throughput for j in jobs.values()], weights=running + 1e-12),
        "throttled_racks": sum(each.throttled_racks for each in telemetry.cooling.values()),
    }
    for name in ("gpu_max_c", "supply_max_c", "dry_bulb_c", "wet_bulb_c"):
        row[name] = getattr(telemetry, name)
    for name in STORE_NAMES:
        row[f"{name}_mw"], row[f"{name}_soc"] = telemetry.stores.get(name, (0.0, np.nan))
    for name, job in jobs.items():
        row |= {f"job.{name}.gpu_cap_w": job.cap_w, f"job.{name}.throughput": job.throughput}
    for name, device in _buildings(telemetry).items():
        row[f"building.{name}.power_mw"] = telemetry.device_mw[device]
        for column, reading in COOLING_COLUMNS.items():
            row[f"building.{name}.{column}"] = getattr(telemetry.cooling.get(name), reading, 0.0)
    return row


def _buildings(telemetry: Telemetry) -> dict[str, int]:
    layout = telemetry.layout
    devices = np.flatnonzero(layout.device_parent == 0).tolist()
    return {layout.device_ids[each]: each for each in devices}


def _stand_in(name: str, telemetry: Telemetry | None) -> Scenario:
    """As much of the scenario as the views ask for: its jobs, stores and buildings."""
    tables: dict = {"name": name, "site": {"ceiling_mw": 1.0, "ceiling_window_s": 1e-3}}
    if telemetry is None:
        tables |= {"jobs": {"job": {}}, "buildings": {"hall": {"racks": 1, "cooling": "none"}}}
        return Scenario.model_validate(tables)
    layout = telemetry.layout
    tables |= {store: {"enabled": store in telemetry.stores} for store in layout.stores}
    tables |= {"jobs": {job: {} for job in layout.jobs}, "buildings": {}}
    for building, device in _buildings(telemetry).items():
        reading = telemetry.cooling.get(building)
        tables["buildings"][building] = {
            "racks": int(layout.device_last_rack[device] - layout.device_first_rack[device]),
            "cooling": "none" if reading is None else "facility" if reading.water_c else "aalc",
        }
    return Scenario.model_validate(tables)
