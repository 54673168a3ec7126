"""Describes the wiring to controllers."""

from typing import TYPE_CHECKING

import numpy as np

from powerctl.models.core.signals import JobLayout, Layout, StoreLayout
from powerctl.models.core.topology import KINDS
from powerctl.models.rack.capacitor import TARGET_SOC

if TYPE_CHECKING:
    from powerctl.models.plant.spec import PlantSpec
    from powerctl.models.plant.state import PlantState


def read_only(values: np.ndarray) -> np.ndarray:
    """A copy that a controller cannot change, by accident, for those that come after it."""
    copy = values.copy()
    copy.flags.writeable = False
    return copy


def describe(spec: "PlantSpec", state: "PlantState") -> Layout:
    racks, workload, topology = state.racks, state.workload, spec.topology
    platform = workload.platforms[racks.platform]
    jobs = {}
    for index, (name, keys) in enumerate(spec.jobs.items()):
        own = racks.job == index
        own = own if own.any() else ~own
        limit_w, min_w, per_level = (
            float(np.average(platform[field][own], weights=racks.working_gpus[own] + 1e-9))
            for field in ("limit_w", "min_w", "share_per_level")
        )
        job = workload.jobs[index]
        compute_share = float(job["compute_share"])
        trough_w = limit_w * (1 - float(1 - job["trough"]) * (1 if job["per_gpu"] else per_level))
        jobs[name] = JobLayout(
            keys.priority,
            compute_share,
            round(limit_w, 6),
            round(min_w, 6),
            round(trough_w, 6),
            0.0 if job["trace_count"] else round(float(job["communicate_s"]), 6),
        )
    return Layout(
        device_ids=topology.ids,
        device_kinds=tuple(KINDS[kind] for kind in topology.kind),
        device_parent=read_only(topology.parent),
        device_rating_mw=read_only(state.tree.rating_w / 1e6),
        device_first_rack=read_only(topology.first_rack),
        device_last_rack=read_only(topology.last_rack),
        rack_job=read_only(racks.job),
        rack_gpus=read_only(racks.working_gpus * (workload.site_job < 0)),
        rack_cap_min_w=read_only(platform["min_w"]),
        rack_cap_max_w=read_only(platform["limit_w"]),
        jobs=jobs,
        stores=_stores(spec),
    )


def _stores(spec: "PlantSpec") -> dict[str, StoreLayout]:
    stores, thousands = {}, spec.rack_count / 1e3
    if tray := spec.capacitor:
        energy_mwh = tray.energy_kj / 3600 * thousands
        stores["capacitor"] = StoreLayout(energy_mwh, tray.power_kw * thousands, TARGET_SOC)
    if shelf := spec.rack_battery:
        energy_mwh = shelf.energy_kwh * thousands
        stores["rack_battery"] = StoreLayout(energy_mwh, shelf.power_kw * thousands, 1.0)
    if site := spec.site_storage:
        stores["site_storage"] = StoreLayout(site.energy_mwh, site.power_mw, site.target_soc)
    return stores
