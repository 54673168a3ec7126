"""All that the thermal model reads and writes."""

from typing import NamedTuple

import numpy as np

from powerctl.models.cooling import mains
from powerctl.models.cooling.chip import Chips
from powerctl.models.cooling.design import AALC, AIR, DESIGN, FACILITY, NONE, Design, size
from powerctl.models.cooling.loop import LOOP
from powerctl.models.core.arrays import Floats, Records, aligned, record_type
from powerctl.models.core.spec import Spec
from powerctl.models.core.topology import ROW, Topology

SAMPLE_S = 1.0
"""The period of the sidecars' firmware, at which everything slower than a plate is stepped."""
BUILDING = record_type(
    floats="""
        cold_c hot_c water_c supply_position return_position cooler_drive cooler_fan chilled_w
        chillers_running chiller_wait_s hall_fans_left cooler_fans_left mains_pumps_left
        chillers_left supply_setpoint_c water_setpoint_c gpu_max_c supply_max_c fan valve
        power_w quiet_s made_j rejected_j evaporated_kg drift_kg blowdown_kg
    """,
    ints="first_rack last_rack first_loop last_loop table throttled shut_down shutdowns",
    flags="powered pumps_moving throttling",
)
"""`*_left` are the shares that faults leave. `throttled` and `shut_down` count racks now, and
`shutdowns` all that ever shut down."""
SITE = record_type(
    floats="gpu_max_c supply_max_c gpu_peak_c throttled_s opening_j", ints="throttled"
)


class Thermal(NamedTuple):
    places: tuple[int, ...]
    sample_ticks: int
    designs: Records  # by building
    buildings: Records
    loops: Records
    chips: Chips
    tables: Floats  # [building table, loop or dry cooler, hot flow, cold flow]
    mains_c: Floats  # [building, supply or return, cell]
    node_w: Floats  # what it draws from each node of the power tree
    site: Records

    def design(self, building: int) -> Design:
        return Design(*self.designs[building].item())


def build_thermal(spec: Spec, places: tuple[int, ...]) -> Thermal:
    topology, run, names = spec.topology, spec.run, list(spec.buildings)
    buildings = np.zeros(len(topology.tables), BUILDING)
    buildings["table"] = [names.index(table) for table in topology.tables]
    buildings["chillers_running"] = buildings["chillers_left"] = buildings["powered"] = 1
    designs = designs_of(spec)[buildings["table"]]
    loops = _loops(topology, designs["kind"])
    for end in ("first", "last"):
        buildings[f"{end}_rack"] = getattr(topology, f"{end}_rack")[1 : 1 + len(buildings)]
        buildings[f"{end}_loop"] = np.searchsorted(loops["first_rack"], buildings[f"{end}_rack"])
    return Thermal(
        places=places,
        sample_ticks=max(round(SAMPLE_S / run.seconds(run.frame_ticks)), 1) * run.frame_ticks,
        designs=designs,
        buildings=buildings,
        loops=loops,
        chips=Chips._make(aligned(np.zeros(spec.rack_count)) for _ in Chips._fields),
        tables=np.array([size(spec, name)[1] for name in names]),
        mains_c=np.zeros((len(buildings), 2, mains.CELLS + 1)),
        node_w=np.zeros(len(topology.ids)),
        site=np.zeros(1, SITE),
    )


def designs_of(spec: Spec) -> Records:
    """Return the design of each building table."""
    return np.array([tuple(size(spec, name)[0]) for name in spec.buildings], DESIGN)


def _loops(topology: Topology, kinds: Floats) -> Records:
    rows = np.flatnonzero(topology.kind == ROW)
    row = np.repeat(rows, (topology.last_rack - topology.first_rack)[rows])
    kind = kinds[topology.building[row]]
    heads_row = topology.first_rack[row] == np.arange(len(row))
    by_rack = np.isin(kind, (AALC, AIR))
    first = np.flatnonzero(by_rack | ((kind == FACILITY) & heads_row))
    loops = np.zeros(len(first), LOOP)
    loops["first_rack"], loops["row"] = first, row[first]
    loops["last_rack"] = np.where(by_rack[first], first + 1, topology.last_rack[row[first]])
    return loops


def stored_heat_j(thermal: Thermal) -> float:
    """Return the heat in dies, plates, coolant, aisles, mains and tanks, counted from 0 °C."""
    chips, total_j = thermal.chips, 0.0
    for index, building in enumerate(thermal.buildings):
        design = thermal.design(index)
        if design.kind == NONE:
            continue
        racks = slice(building["first_rack"], building["last_rack"])
        loops = thermal.loops[building["first_loop"] : building["last_loop"]]
        total_j += design.gpus * design.die_j_k * chips.die_c[racks].sum()
        total_j += design.gpus / design.plate_k_j * chips.plate_c[racks].sum()
        coolant_c = (loops["supply_c"] + loops["return_c"]) / 2
        total_j += design.loop_j_k * coolant_c @ (loops["last_rack"] - loops["first_rack"])
        total_j += design.racks * design.aisle_j_k * (building["cold_c"] + building["hot_c"])
        if design.kind != AALC:
            positions = building["supply_position"], building["return_position"]
            pipes_c = sum(map(mains.mean_c, thermal.mains_c[index], positions))
            water_c_s = design.mains_delay_s * pipes_c + design.tank_s * building["water_c"]
            total_j += design.racks * design.cold_w_k * water_c_s
    return float(total_j)


def heat_balance_error(thermal: Thermal) -> float:
    """Return the heat made less the heat sent outdoors and gained in store, as a share."""
    made_j, rejected_j = thermal.buildings["made_j"].sum(), thermal.buildings["rejected_j"].sum()
    gained_j = stored_heat_j(thermal) - thermal.site["opening_j"][0]
    return float(abs(made_j - rejected_j - gained_j) / max(made_j, 1.0))
