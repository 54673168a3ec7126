"""Telemetry in the shape that the views draw: rows of a series, and a scenario."""

import numpy as np

from powerctl.dashboard.snapshot import Snapshot, Verdict
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import CoolingReading, Telemetry
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.results.series import MemorySeries
from powerctl.scenario.model import Scenario

COOLING_COLUMNS = {
    "cooling_mw": "power_mw",
    **{name: name for name in ("gpu_max_c", "supply_max_c", "fan_share", "valve_share")},
}


class Readings(MemorySeries):
    """What no sensor reports is not a number."""

    def column(self, name: str) -> Floats:
        return super().column(name) if name in self.names else np.full(self.rows, np.nan)


def row_of(telemetry: Telemetry) -> dict[str, float]:
    """The telemetry under the names of a run's series."""
    layout, jobs = telemetry.layout, telemetry.jobs
    gpus = layout.device_gpus()[0] + 1e-9
    # A plant of an older release does not give the ratings.
    weights = np.array([*layout.job_rated_mw.values()]) if layout.job_rated_mw else gpus
    running = weights * [job.state == "running" for job in jobs.values()]
    own = {name: telemetry.readings.get(name, 0.0) for name in ("ups_mw", "standby_mw")}
    own["generation_mw"] = telemetry.generation_mw
    own_mw = sum(own.values()) + sum(store.power_mw for store in telemetry.stores.values())
    cooling_mw = sum(each.power_mw for each in telemetry.cooling.values())
    row = {
        "time_s": telemetry.time_s,
        "grid_mw": telemetry.meter_mw,
        "ceiling_mw": telemetry.ceiling_mw,
        # The charts add these four up to the load, and no sensor tells the last two apart.
        "it_mw": telemetry.meter_mw + own_mw - cooling_mw,
        "cooling_mw": cooling_mw,
        "network_mw": 0.0,
        "loss_mw": 0.0,
        "gpu_cap_mean_w": np.average([job.cap_w for job in jobs.values()], weights=gpus),
        "throughput": np.average([j.throughput for j in jobs.values()], weights=running + 1e-12),
        "throttled_racks": sum(each.throttled_racks for each in telemetry.cooling.values()),
        "islanded": telemetry.islanded,
        **own,
    }
    for name in (
        "gpu_max_c",
        "supply_max_c",
        "dry_bulb_c",
        "wet_bulb_c",
        "voltage_pu",
        "frequency_hz",
    ):
        row[name] = getattr(telemetry, name)
    for name in STORE_LABELS:
        row[f"{name}_mw"], row[f"{name}_soc"] = telemetry.stores.get(name, (0, np.nan))[:2]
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


def _kind(reading: CoolingReading | None) -> str:
    """An older plant does not name its kind, and has only the two with liquid."""
    if reading is None:
        return "none"
    return reading.kind or ("facility" if reading.water_c else "aalc")


def stand_in(name: str, telemetry: Telemetry | None, generates: bool = False) -> Scenario:
    """As much of the scenario as the views ask for: its sources, jobs, stores and buildings."""
    tables: dict = {"name": name, "site": {"ceiling_mw": 1.0, "ceiling_window_s": 1e-3}}
    if telemetry is None:
        tables |= {"jobs": {"job": {}}, "buildings": {"hall": {"racks": 1, "cooling": "none"}}}
        return Scenario.model_validate(tables)
    layout = telemetry.layout
    tables |= {store: {"enabled": store in telemetry.stores} for store in layout.stores}
    tables |= {"jobs": {job: {} for job in layout.jobs}, "buildings": {}}
    if generates or telemetry.permanent_island:
        tables["generators"] = {"generators": {"power_mw": 1.0}}
    if telemetry.permanent_island:
        tables["utility"] = {"connected": False}
    for building, device in _buildings(telemetry).items():
        reading = telemetry.cooling.get(building)
        tables["buildings"][building] = {
            "racks": int(layout.device_last_rack[device] - layout.device_first_rack[device]),
            "cooling": _kind(reading),
        }
    return Scenario.model_validate(tables)


def nothing(name: str, verdict: Verdict, origin: str = "") -> Snapshot:
    """A snapshot without figures, whose verdict says why."""
    return Snapshot(
        stamp=f"{name} {verdict}",
        scenario=stand_in(name, None),
        series=Readings(["time_s"], [np.empty((0, 1))]),
        lines=[],
        figures={"duration_s": 0.0, "stores": {}},
        verdict=verdict,
        pace="",
        every_step=False,
        origin=origin,
    )
