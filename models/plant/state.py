"""All that the compiled plant reads and writes."""

from typing import NamedTuple

import numpy as np

from powerctl.models.cooling.state import Thermal, build_thermal, most_cooling_w
from powerctl.models.cooling.weather import Air
from powerctl.models.core.clock import CLOCK
from powerctl.models.core.compiled import Floats, Ints, Records, record_type
from powerctl.models.core.racks import Racks, build_racks
from powerctl.models.distribution.tree import Tree, build_tree, rate_devices
from powerctl.models.loads.floor import build_floor, open_floors
from powerctl.models.loads.job import place
from powerctl.models.loads.measured import MeasuredShape
from powerctl.models.loads.state import Workload, build_workload
from powerctl.models.plant.series import column_names
from powerctl.models.plant.spec import PlantSpec
from powerctl.models.plant.threads import build_board
from powerctl.models.rack import battery as rack_battery
from powerctl.models.rack import capacitor
from powerctl.models.sources import site_storage
from powerctl.models.sources.meter import Meter, build_meter

# What one building's racks add up to in one step.
SUMS = record_type(
    floats="""
        it_w burnt_w short_w input_w supply_loss_w
        capacitor_w capacitor_loss_w capacitor_j battery_w battery_loss_w battery_j
    """
)


class PlantState(NamedTuple):
    clock: Records
    racks: Racks
    workload: Workload
    capacitors: capacitor.Capacitors
    batteries: rack_battery.RackBatteries
    site_store: site_storage.SiteStore
    tree: Tree
    thermal: Thermal
    meter: Meter
    sums: Records  # [building, step of the frame]
    last_row: Floats
    board: Ints  # where threads find their work


def build_state(
    spec: PlantSpec, shapes: dict[str, MeasuredShape], air: Air | None = None
) -> PlantState:
    run, count = spec.run, spec.rack_count
    clock = np.zeros(1, CLOCK)
    clock["step_s"], clock["frame_ticks"], clock["pace_stale"] = run.step_s, run.frame_ticks, True
    platforms = list(spec.platforms_used().values())
    racks = build_racks(
        platforms, spec.platform_by_rack(), place(spec), spec.gpu.spread_share, run.seed
    )
    tree, workload = build_tree(spec), build_workload(spec, shapes)
    open_floors(workload.floor, racks, workload.jobs)
    thermal = build_thermal(spec, air, modelled=workload.site_job < 0)
    nameplate_w = np.array([each.rack_kw * 1e3 for each in platforms])[racks.platform]
    rate_devices(spec, tree, nameplate_w * racks.gain, most_cooling_w(thermal, spec.topology))
    return PlantState(
        clock=clock,
        racks=racks,
        workload=workload,
        capacitors=capacitor.build_capacitors(spec.capacitor, run.step_s, count),
        batteries=rack_battery.build_rack_batteries(spec.rack_battery, run.step_s, count),
        site_store=site_storage.build_site_store(spec.site_storage, run.step_s),
        tree=tree,
        thermal=thermal,
        meter=build_meter(spec.site, run),
        sums=np.zeros((len(tree.feeds), run.frame_ticks), SUMS),
        board=build_board(),
        last_row=np.zeros(len(column_names(spec))),
    )


def retuned(state: PlantState, spec: PlantSpec) -> PlantState:
    """The same state under new values of the live keys."""
    step_s = spec.run.step_s
    tray = capacitor.build_tray(spec.capacitor, step_s)
    shelf = rack_battery.build_shelf(spec.rack_battery, step_s)
    # A store that is switched off is not stepped, so its idea of the mean load is out of date.
    if not state.capacitors.tray.on:
        state.capacitors.mean_w[:] = state.racks.usual_w
    if not state.batteries.shelf.on:
        state.batteries.mean_w[:] = state.racks.usual_w
    floor = build_floor(spec.gpu_floor, step_s)
    if floor.on and not state.workload.floor.on:
        open_floors(floor, state.racks, state.workload.jobs)
    inverter = site_storage.build_inverter(spec.site_storage, step_s)
    return state._replace(
        workload=state.workload._replace(floor=floor),
        capacitors=state.capacitors._replace(tray=tray),
        batteries=state.batteries._replace(shelf=shelf),
        site_store=state.site_store._replace(inverter=inverter),
    )


def stored_j(state: PlantState) -> float:
    in_racks_j = state.capacitors.energy_j.sum() + state.batteries.energy_j.sum()
    return float(in_racks_j + state.site_store.state["energy_j"][0])
