"""All that the thermal model reads and writes."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from powerctl.models.cooling import mains
from powerctl.models.cooling.chip import DIE_S, PLATE_S, Chips, build_chips
from powerctl.models.cooling.design import AALC, DESIGN, FACILITY, NONE, Design, size
from powerctl.models.cooling.loop import LOOP
from powerctl.models.cooling.weather import Air, generate
from powerctl.models.core.compiled import Floats, Records, record_type
from powerctl.models.core.topology import ROW, Topology

if TYPE_CHECKING:
    from powerctl.models.plant.spec import PlantSpec

SAMPLE_S = 1.0  # of the firmware, and of all that is slower than a cold plate

# `*_left` are the shares that faults leave, and `*_order_c` a controller's setpoints, or 0.
# `throttled` and `shut_down` count racks now, and `shutdowns` all that ever did.
BUILDING = record_type(
    floats="""
        cold_c hot_c water_c supply_position return_position cooler_fan chilled_w
        chillers_running chiller_wait_s
        hall_fans_left cooler_fans_left mains_pumps_left chillers_left
        supply_order_c water_order_c air_order_c supply_setpoint_c water_setpoint_c
        gpu_max_c supply_max_c fan valve power_w quiet_s
        made_j rejected_j water_kg
    """,
    ints="first_rack last_rack first_loop last_loop table throttled shut_down shutdowns",
    flags="powered pumps_moving throttling",
)
# The air outdoors, and the site's figures.
OUTDOORS = record_type(
    floats="dry_c wet_c dew_c gpu_max_c supply_max_c gpu_peak_c throttled_s opening_j",
    ints="index sample_ticks throttled",
)


class Thermal(NamedTuple):
    designs: Records  # by building
    buildings: Records
    loops: Records
    chips: Chips
    tables: Floats  # [building table, loop or dry cooler, hot flow, cold flow]
    mains_c: Floats  # [building, supply or return, cell]
    air: Air
    outdoors: Records

    def design(self, building: int) -> Design:
        return Design(*self.designs[building].item())


def build_thermal(spec: "PlantSpec", air: Air | None, modelled: bool) -> Thermal:
    """`air` is a weather file's. A site whose load is measured at the meter is not `modelled`."""
    if spec.weather.file and air is None:
        raise ValueError("The scenario has a weather file. Pass its air to the plant.")
    topology, run, names = spec.topology, spec.run, list(spec.buildings)
    count = len(topology.tables)
    buildings, outdoors = np.zeros(count, BUILDING), np.zeros(1, OUTDOORS)
    buildings["first_rack"] = topology.first_rack[1 : 1 + count]
    buildings["last_rack"] = topology.last_rack[1 : 1 + count]
    buildings["table"] = [names.index(table) for table in topology.tables]
    for name in ("hall_fans_left", "cooler_fans_left", "mains_pumps_left", "chillers_left"):
        buildings[name] = 1.0
    buildings["chillers_running"], buildings["powered"] = 1.0, True
    frames = max(round(SAMPLE_S / run.seconds(run.frame_ticks)), 1)
    outdoors["sample_ticks"] = frames * run.frame_ticks

    designs = _designs(spec, buildings)
    designs["kind"] *= modelled
    loops = _loops(topology, designs["kind"])
    for end in ("first", "last"):
        buildings[f"{end}_loop"] = np.searchsorted(loops["first_rack"], buildings[f"{end}_rack"])
    return Thermal(
        designs=designs,
        buildings=buildings,
        loops=loops,
        chips=build_chips(spec.rack_count),
        tables=np.array([size(spec, name)[1] for name in names]),
        mains_c=np.zeros((count, 2, mains.CELLS + 1)),
        air=air or generate(spec.weather, run),
        outdoors=outdoors,
    )


def _designs(spec: "PlantSpec", buildings: Records) -> Records:
    by_table = np.array([tuple(size(spec, name)[0]) for name in spec.buildings], DESIGN)
    return by_table[buildings["table"]]


def _loops(topology: Topology, kinds: Floats) -> Records:
    rows = np.flatnonzero(topology.kind == ROW)
    row = np.repeat(rows, (topology.last_rack - topology.first_rack)[rows])
    kind = kinds[topology.building[row]]
    heads_row = topology.first_rack[row] == np.arange(len(row))
    first = np.flatnonzero((kind == AALC) | ((kind == FACILITY) & heads_row))
    loops = np.zeros(len(first), LOOP)
    loops["first_rack"], loops["row"] = first, row[first]
    loops["last_rack"] = np.where(kind[first] == AALC, first + 1, topology.last_rack[row[first]])
    loops["pumps_left"] = loops["fans_left"] = 1.0
    return loops


def put_setpoints_in_force(thermal: Thermal, spec: "PlantSpec") -> None:
    """The live keys, and over them what a controller has ordered."""
    designs, buildings = _designs(spec, thermal.buildings), thermal.buildings
    designs["kind"] = thermal.designs["kind"]
    for order, field in (("supply", "supply_c"), ("water", "water_c"), ("air", "air_max_c")):
        order_c = buildings[f"{order}_order_c"]
        designs[field] = np.where(order_c > 0, order_c, designs[field])
    designs["water_follows"] = buildings["water_order_c"] == 0
    thermal.designs[:] = designs


def most_cooling_w(thermal: Thermal, topology: Topology) -> Floats:
    """By device, the most that hangs on it."""
    designs = [thermal.design(index) for index in range(len(thermal.designs))]
    on_rows_w = np.array([design.most_rack_w for design in designs])
    on_feeds_w = np.array([design.most_w for design in designs]) - on_rows_w
    rack_w = np.where(topology.kind == ROW, on_rows_w[topology.building], 0.0)
    rack_w[1 : 1 + len(designs)] = on_feeds_w
    return rack_w * (topology.last_rack - topology.first_rack)


def stored_heat_j(thermal: Thermal) -> float:
    """In dies, plates, coolant, aisles, mains and tanks, counted from 0 °C."""
    chips, total_j = thermal.chips, 0.0
    for index, building in enumerate(thermal.buildings):
        design = thermal.design(index)
        if design.kind == NONE:
            continue
        racks = slice(building["first_rack"], building["last_rack"])
        loops = thermal.loops[building["first_loop"] : building["last_loop"]]
        total_j += design.gpus * DIE_S / design.junction_k_w * chips.die_c[racks].sum()
        total_j += design.gpus * PLATE_S * design.plate_ua_w_k * chips.plate_c[racks].sum()
        coolant_c = (loops["supply_c"] + loops["return_c"]) / 2
        total_j += design.loop_j_k * coolant_c @ (loops["last_rack"] - loops["first_rack"])
        total_j += design.racks * design.aisle_j_k * (building["cold_c"] + building["hot_c"])
        if design.kind == FACILITY:
            positions = building["supply_position"], building["return_position"]
            pipes_c = sum(map(mains.mean_c, thermal.mains_c[index], positions))
            water_c_s = design.mains_s * pipes_c + mains.TANK_S * building["water_c"]
            total_j += design.racks * design.cold_w_k * water_c_s
    return float(total_j)


def heat_balance_error(thermal: Thermal) -> float:
    """Heat made against heat sent outdoors and the change in what is stored, relative."""
    made_j, rejected_j = thermal.buildings["made_j"].sum(), thermal.buildings["rejected_j"].sum()
    gained_j = stored_heat_j(thermal) - thermal.outdoors["opening_j"][0]
    return float(abs(made_j - rejected_j - gained_j) / max(made_j, 1.0))
