"""Whether the site holds and is sustained, and if not, what gave way, where and when."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from powerctl.limits.wording import shortfall
from powerctl.models.core.device import J_PER_MWH, Entry
from powerctl.models.core.racks import LOST_POWER
from powerctl.models.loads.device import served_share
from powerctl.models.plant.plant import Plant
from powerctl.results.outages import OUTAGES, cause_of_loss
from powerctl.results.series import Series
from powerctl.results.wear import wear_figures

# Entries of the event log at which the site stops holding.
FAILURE_WORDS = {
    "breaker_trip": "a breaker tripped",
    "racks_dropped": "load went unserved",
    "heat_shutdown": "racks shut down from heat",
    "voltage_collapse": "the voltage collapsed",
    "island_blackout": "the island blacked out",
}
CAUSES = ("voltage_collapse", "island_blackout")  # told before what they bring down with them


class Failure(NamedTuple):
    kind: str
    where: str
    at_s: float | None  # None for a figure of the whole run
    detail: str


def has_given_way(plant: Plant) -> bool:
    """Return whether the meter has been over the ceiling, or any load has been lost."""
    totals = plant.state.meter.record[0]
    lost = totals["unserved_first_tick"] >= 0 or plant.racks.is_out(LOST_POWER).any()
    return bool(lost or totals["over_ticks"])


def blackout_counts(plant: Plant) -> bool:
    """It is no failure if backup has carried the site through the loss of its utility."""
    return bool(plant.spec.is_island or plant.state.meter.record[0]["unserved_first_tick"] >= 0)


def failures(plant: Plant, throughput: float, limits: Iterable[dict] = ()) -> list[Failure]:
    """One for each kind, timed from when it first happened, earliest first."""
    totals, run, site = plant.state.meter.record[0], plant.spec.run, plant.spec.site
    logged: dict[str, list[Entry]] = {}
    for entry in plant.log:
        if entry.kind in FAILURE_WORDS:
            logged.setdefault(entry.kind, []).append(entry)
    if not blackout_counts(plant):
        logged.pop("island_blackout", None)
    listed = []
    for kind, entries in logged.items():
        where, detail = OUTAGES[kind](plant, entries)
        listed.append(Failure(kind, where, entries[0].time_s, f"{FAILURE_WORDS[kind]}: {detail}"))
    if totals["unserved_first_tick"] >= 0:
        at_s = run.seconds(int(totals["unserved_first_tick"]))
        if not any(_explains(each, at_s, run.seconds(run.frame_ticks)) for each in listed):
            detail = f"load went unserved{cause_of_loss(plant, at_s)}"
            listed.append(Failure("unserved", "site", at_s, detail))
    if totals["over_ticks"]:
        judged = "the generators" if plant.spec.is_island else "the meter"
        detail = (
            f"{judged} went over the ceiling, by up to {totals['over_peak_w'] / 1e6:,.3g} MW "
            f"and for {run.seconds(int(totals['over_ticks'])):,g} s in all"
        )
        at_s = run.seconds(int(totals["over_first_tick"]))
        listed.append(Failure("over_ceiling", "site", at_s, detail))
    if throughput < site.min_throughput - 1e-9:
        detail = _under(throughput, "site", site.min_throughput)
        listed.append(Failure("throughput", "site", None, detail))
    for (name, keys), job in zip(plant.spec.jobs.items(), plant.state.jobs.jobs, strict=True):
        own = job["work_s"] / (job["running_s"] or 1)
        served, what = served_share(job), "throughput"
        if served is not None:
            own, what = served, "the served share"
        if job["scheduled_s"] and own < keys.min_throughput - 1e-9:
            why = "" if job["running_s"] else ", since the job was paused or stalled throughout"
            detail = _under(own, f"jobs.{name}", keys.min_throughput, what) + why
            listed.append(Failure("throughput", name, None, detail))
    listed += [
        Failure("limit", "site", each["first_at_s"], shortfall(each))
        for each in limits
        if each["verdict"] != "pass"
    ]
    return sorted(listed, key=lambda each: (each.at_s is None, each.at_s, each.kind not in CAUSES))


def _explains(logged: Failure, unserved_at_s: float, frame_s: float) -> bool:
    """Return whether it is why load first went unserved. An entry can be up to a frame late.

    A loss of supply can take its load later, once the stores are spent. Heat does so at once.
    """
    late_s = round((logged.at_s or 0.0) - unserved_at_s, 6)
    return late_s <= frame_s and (logged.kind != "heat_shutdown" or late_s >= -frame_s)


def _under(throughput: float, table: str, least: float, what: str = "throughput") -> str:
    """With as many digits as it takes to show that it is under."""
    digits = next((each for each in range(3, 9) if round(throughput, each) < least), 9)
    return f"{what} is {throughput:.{digits}f}, under {table}.min_throughput of {least:g}"


def store_states(plant: Plant) -> dict[str, dict[str, Any]]:
    """By store that is modelled: whether it is switched on, and how much of it is in service.

    A trace of the site's meter already includes what the stores in the racks did.
    """
    return {
        name: {
            "enabled": plant.devices[name].enabled,
            "in_service_share": plant.devices[name].in_service_share(),
        }
        for name in plant.layout.stores
        if name == "site_storage" or not plant.metered
    }


def store_figures(plant: Plant, series: Series) -> dict[str, dict[str, Any]]:
    """By store that was switched on at any time: how far it was used while it was."""
    figures: dict[str, dict[str, Any]] = {}
    switched = {
        each.detail.partition(".enabled=")[0].rpartition(".")[2]  # of the site, or of a building
        for each in plant.log
        if each.kind == "set"
    }
    for name, state in store_states(plant).items():
        if not (series.rows and (state["enabled"] or name in switched)):
            continue
        device, store, soc = (
            plant.devices[name],
            plant.layout.stores[name],
            series.column(f"{name}_soc"),
        )
        if name in switched and soc.any():
            soc = soc[soc > 0]  # the series has 0 while it is off
        elif not state["enabled"]:
            continue
        power_mw = series.column(f"{name}_mw")
        if name == "capacitor":
            power_mw = power_mw - series.column("hold_up_mw")
        figures[name] = state | {
            "discharge_peak_mw": max(0.0, float(power_mw.max())),
            "charge_peak_mw": max(0.0, float(-power_mw.min())),
            "loss_mwh": float(plant.ledger.totals[device.places[1]] / J_PER_MWH),
            "soc_min": float(soc.min()),
            "soc_max": float(soc.max()),
            "soc_end": float(soc[-1]),
        }
        moved_share = float(device.state.moved_j.sum()) / (store.energy_mwh * J_PER_MWH)
        series_s = series.rows * plant.spec.run.step_s
        figures[name] |= wear_figures(soc, series_s, moved_share, plant.time_s)
    return figures
