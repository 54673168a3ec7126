"""From the buildings' sums to the meter, and into the step's row of the series."""

from powerctl.models.core.compiled import Floats, Record, Records, kernel
from powerctl.models.distribution.losses import distribution_loss_w
from powerctl.models.loads.state import Workload
from powerctl.models.plant.series import COLUMN, FIRST_JOB_COLUMN, PER_BUILDING, PER_JOB
from powerctl.models.plant.state import PlantState
from powerctl.models.sources.meter import PRESENT, ceiling_w, lowest_ahead_w, step_meter
from powerctl.models.sources.site_storage import step_site_store

MW = 1e-6


@kernel
def record_jobs(workload: Workload, pace: float, row: Floats) -> None:
    row[COLUMN.throughput] = pace
    row[COLUMN.gpu_cap_mean_w] = workload.caps[0].mean_w
    row[COLUMN.gpu_cap_min_w] = workload.caps[0].min_w
    for index in range(len(workload.jobs)):
        job, column = workload.jobs[index], FIRST_JOB_COLUMN + index * PER_JOB
        row[column], row[column + 1], row[column + 2] = job.pace, job.cap_mean_w, job.it_w * MW


@kernel
def take_site_trace(plant: PlantState, step: int) -> None:
    """The trace is the whole load, shared by racks among the buildings. No rack is stepped."""
    tree, workload = plant.tree, plant.workload
    rack_w = workload.jobs[workload.site_job].level / len(plant.racks.job)
    for building in range(len(plant.sums)):
        sums = plant.sums[building, step]
        sums.it_w = rack_w * (tree.last_rack[1 + building] - tree.first_rack[1 + building])
        sums.input_w = sums.it_w if tree.feeds[building].outages == 0 else 0.0
        sums.short_w = sums.it_w - sums.input_w


@kernel
def step_site(plant: PlantState, rows: Floats) -> None:
    clock, totals, store = plant.clock[0], plant.meter.totals[0], plant.site_store.state[0]
    inverter, ceiling = plant.site_store.inverter, plant.meter.ceiling[PRESENT]
    fed = False
    for feed in plant.tree.feeds:
        fed |= feed.outages == 0
    for step in range(len(rows)):
        row, tick = rows[step], clock.tick + step
        load_w = _sum_buildings(plant, step, row)
        _record_heat(plant.thermal.outdoors[0], plant.thermal.buildings, row)
        # The meter is judged on a trailing mean, so storage heeds a falling ceiling that early.
        lead_ticks = len(plant.meter.window_w) + len(plant.site_store.on_the_way_w)
        limit_w = ceiling_w(ceiling, tick)
        heeded_w = lowest_ahead_w(plant.meter.ceiling, tick, lead_ticks)
        step_site_store(plant.site_store, load_w, heeded_w, fed, tick)
        step_meter(plant.meter, load_w - store.power_w, load_w, tick, clock.step_s)

        row[COLUMN.time_s] = round(tick * clock.step_s * 1e9) / 1e9
        row[COLUMN.grid_mw], row[COLUMN.ceiling_mw] = totals.grid_w * MW, limit_w * MW
        row[COLUMN.site_storage_mw] = store.power_w * MW
        row[COLUMN.site_storage_soc] = _soc(store.energy_j * inverter.on, inverter.cell.capacity_j)
        totals.site_storage_loss_j += store.loss_w * clock.step_s
        if row[COLUMN.unserved_mw] > 0.0 and totals.unserved_first_tick < 0:
            totals.unserved_first_tick = tick
    if len(rows) > 0:
        for column in range(len(plant.last_row)):
            plant.last_row[column] = rows[-1, column]


@kernel
def _record_heat(site: Record, buildings: Records, row: Floats) -> None:
    """As the last frame left it."""
    row[COLUMN.gpu_max_c], row[COLUMN.supply_max_c] = site.gpu_max_c, site.supply_max_c
    row[COLUMN.dry_bulb_c], row[COLUMN.wet_bulb_c] = site.dry_c, site.wet_c
    row[COLUMN.throttled_racks] = site.throttled
    column = len(row) - len(buildings) * PER_BUILDING
    for building in buildings:
        row[column + 2], row[column + 3] = building.gpu_max_c, building.supply_max_c
        row[column + 4], row[column + 5] = building.fan, building.valve
        column += PER_BUILDING


@kernel
def _soc(energy_j: float, capacity_j: float) -> float:
    return min(max(energy_j / capacity_j, 0.0), 1.0)  # a sum of full stores can round past 1


@kernel
def _sum_buildings(plant: PlantState, step: int, row: Floats) -> float:
    """Returns the site's load behind site storage."""
    clock, totals = plant.clock[0], plant.meter.totals[0]
    first_column = FIRST_JOB_COLUMN + PER_JOB * len(plant.workload.jobs)
    load_w = it_w = cooling_w = network_w = loss_w = burnt_w = unserved_w = 0.0
    capacitor_w = capacitor_j = battery_w = battery_j = 0.0
    for building in range(len(plant.sums)):
        sums, feed = plant.sums[building, step], plant.tree.feeds[building]
        building_w = sums.input_w
        if plant.workload.site_job < 0:
            building_w += feed.cooling_w + feed.network_w
            distribution_w = distribution_loss_w(feed, building_w)
            building_w += distribution_w
            feed.loss_sum_w += distribution_w
            cooling_w += feed.cooling_w
            network_w += feed.network_w
            loss_w += sums.supply_loss_w + distribution_w
        row[first_column + building * PER_BUILDING] = building_w * MW
        row[first_column + building * PER_BUILDING + 1] = feed.cooling_w * MW
        load_w += building_w
        it_w += sums.it_w - sums.short_w
        burnt_w += sums.burnt_w
        capacitor_w += sums.capacitor_w
        capacitor_j += sums.capacitor_j
        battery_w += sums.battery_w
        battery_j += sums.battery_j
        totals.capacitor_loss_j += sums.capacitor_loss_w * clock.step_s
        totals.rack_battery_loss_j += sums.battery_loss_w * clock.step_s
        unserved_w += feed.unserved_w + sums.short_w
        if sums.short_w > 0.0:  # some rack has to drop when the frame closes
            clock.pace_stale = clock.notable = True

    racks = len(plant.racks.job)
    row[COLUMN.it_mw], row[COLUMN.loss_mw] = it_w * MW, loss_w * MW
    row[COLUMN.cooling_mw], row[COLUMN.network_mw] = cooling_w * MW, network_w * MW
    row[COLUMN.burnt_mw], row[COLUMN.unserved_mw] = burnt_w * MW, unserved_w * MW
    row[COLUMN.capacitor_mw], row[COLUMN.rack_battery_mw] = capacitor_w * MW, battery_w * MW
    row[COLUMN.capacitor_soc] = _soc(capacitor_j, racks * plant.capacitors.tray.capacity_j)
    row[COLUMN.rack_battery_soc] = _soc(battery_j, racks * plant.batteries.shelf.cell.capacity_j)
    totals.it_j += it_w * clock.step_s
    totals.cooling_j += cooling_w * clock.step_s
    totals.network_j += network_w * clock.step_s
    totals.loss_j += loss_w * clock.step_s
    totals.burnt_j += burnt_w * clock.step_s
    totals.unserved_j += unserved_w * clock.step_s
    return load_w
