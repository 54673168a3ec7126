"""The compiled loop, which wires the devices together from the jobs to the meter."""

from powerctl.models.cooling.stepping import book_heat, cool_building, gather_heat
from powerctl.models.cooling.weather import read_air
from powerctl.models.core.arrays import Floats
from powerctl.models.core.compiled import entry, inlined
from powerctl.models.core.ledger import book, close_step, sum_buildings
from powerctl.models.core.racks import close_racks
from powerctl.models.distribution import tree as distribution
from powerctl.models.distribution.feeds import close_feeds, step_feeds
from powerctl.models.distribution.ride_through import draw_supplies, entries, limit_supplies
from powerctl.models.loads.floor import step_floors
from powerctl.models.loads.gpu import step_gpus, step_loads
from powerctl.models.loads.metered import step_metered
from powerctl.models.loads.pace import find_slowest, set_rack_loads
from powerctl.models.loads.workload import close_jobs, step_jobs, sum_jobs
from powerctl.models.plant import threads
from powerctl.models.plant.backup import bridge_blackout, step_backup, switch_intakes
from powerctl.models.plant.devices import PlantState
from powerctl.models.rack.battery import step_rack_batteries
from powerctl.models.rack.capacitor import step_capacitors
from powerctl.models.rack.store import RackBus
from powerctl.models.sources.ceiling import lowest_ahead_w, step_ceiling
from powerctl.models.sources.meter import step_meter
from powerctl.models.sources.standby import book_standby_frequency
from powerctl.models.sources.supply import step_supply, switch_supply

STEP, STEP_AND_SUM, CLOSE = range(3)  # what there is to do in each building


@entry
def advance(plant: PlantState, rows: Floats, close: bool, thread: int) -> int:
    """Take a step for each of `rows` and fill it. Returns how many it took.

    It stops early after a frame with something to log. `close` ends the last frame even if it is
    not full. Any `thread` but 0 only helps with the buildings; as an entry of its own, that would
    compile every rack kernel a second time.
    """
    clock, buildings = plant.clock[0], len(plant.tree.feeds)
    task, done, steps, last_round = STEP, 0, 0, 0
    # Every task goes through one call of `_work`, so that it can be compiled in line. A real call
    # would copy the addresses of all the plant's arrays, which costs as much as two small steps.
    while True:
        if thread > 0:
            last_round = threads.next_round(plant.work, last_round)
            if last_round < 0:
                return 0
        elif task == STEP_AND_SUM:
            task = CLOSE
            if clock.tick % plant.cooling.sample_ticks == 0:
                read_air(plant.weather.setting, plant.weather.now[0], clock.tick * clock.step_s)
            threads.post(plant.work, task, 0, buildings)
        else:
            if clock.frame_steps == 0:
                _switch(plant)
                if clock.to_log or done == len(rows):
                    return done
            if done == len(rows) and not close:
                return done
            steps = min(len(rows) - done, clock.frame_ticks - clock.tick % clock.frame_ticks)
            _step_jobs(plant, steps)
            full = (clock.tick + steps) % clock.frame_ticks == 0
            task = STEP_AND_SUM if full or (close and done + steps == len(rows)) else STEP
            threads.post(plant.work, task, steps, buildings)
        _work(plant, thread)
        if thread > 0:
            continue
        threads.wait_for_all(plant.work, buildings)
        if task == CLOSE:
            _close_site(plant)
        else:
            for step in range(steps):
                _step_site(plant, step, rows[done + step])
            done += steps


@inlined
def _switch(plant: PlantState) -> None:
    """Before a frame, move any switch that is due, and work out again what each rack draws."""
    clock = plant.clock[0]
    if clock.derive:
        switch_supply(plant.bus, plant.generators, plant.site_storage)
    # What has happened is logged first, or a rack could go down and come back unseen.
    if not clock.to_log and switch_intakes(plant):
        clock.derive = clock.to_log = True
    if clock.derive:
        intakes, waiting = plant.intake.buildings, plant.supplies.waiting
        distribution.switch_racks(plant.tree, plant.racks, intakes, waiting)
        find_slowest(plant.jobs, plant.gpu_floor, plant.racks)
        set_rack_loads(plant.jobs, plant.gpu_floor, plant.racks)
        clock.derive = False


@inlined
def _step_jobs(plant: PlantState, steps: int) -> None:
    clock = plant.clock[0]
    for step in range(steps):
        values = plant.ledger.values[step]
        clock.to_log |= step_jobs(plant.jobs, clock.tick + step, step, clock.step_s, values)
        step_metered(plant.metered, plant.jobs.jobs, plant.intake.live, clock.step_s, values)
    clock.frame_steps += steps


@inlined
def _close_site(plant: PlantState) -> None:
    """End a frame, once every building has ended it."""
    clock = plant.clock[0]
    clock.derive |= close_jobs(plant.jobs, clock.frame_steps * clock.step_s)
    distribution.close_site(plant.tree)
    clock.to_log |= close_feeds(plant.feeds, clock)
    gather_heat(plant.cooling, clock)
    clock.frame_steps = 0


@inlined
def _step_site(plant: PlantState, step: int, row: Floats) -> None:
    """Take one step from the buildings' feeds to the meter, and fill its row of the series."""
    clock, values = plant.clock[0], plant.ledger.values[step]
    bridged_w = bridge_blackout(plant, values)
    step_feeds(plant.feeds, clock.step_s, values)
    book_standby_frequency(plant.standby, step, values)
    load_w, tick = sum_buildings(plant.ledger, step), clock.tick
    book(values, plant.weather.places, (plant.weather.now[0].dry_c, plant.weather.now[0].wet_c))
    book_heat(plant.cooling, values)
    allowed_w, fed = step_ceiling(plant.ceiling, tick, values), plant.tree.setting.any_fed
    bus, store = plant.bus, plant.site_storage
    soon_w = lowest_ahead_w(plant.ceiling.moves, tick, store.lead_ticks)
    if step_supply(bus, plant.generators, store, load_w, soon_w, fed, tick, values):
        clock.derive = clock.to_log = True
    step_meter(plant.meter, bus.now[0], allowed_w, tick, values)
    bus.now[0].load_w += bridged_w  # a blackout is told of with the whole load
    close_step(plant.ledger, step, tick, clock.step_s, row)
    clock.tick += 1


@inlined
def _work(plant: PlantState, thread: int) -> None:
    """Do the posted task in one building after another, until none is left."""
    clock, tree, racks, work = plant.clock[0], plant.tree, plant.racks, plant.work
    cooling = plant.cooling
    for done in range(len(tree.feeds) + 1):
        building = threads.claim(work, thread, len(tree.feeds))
        if building < 0:
            if done > 0:
                threads.finish(work, done)
            return
        if work[threads.TASK] == CLOSE:
            intake, node_w = plant.intake.buildings[building], cooling.node_w
            switched = distribution.close_building(tree, racks, node_w, building, intake, clock)
            fed, air = intake.cooled, plant.weather.now[0]
            derive, to_log = cool_building(cooling, racks, air, tree.dead, fed, building, clock)
        else:
            (derive, switched), to_log = _step_building(plant, building), False
        # Threads share the clock, so its flags are only ever raised here: `|=` could lower one.
        if derive or switched:
            clock.derive = True
        if to_log or switched:
            clock.to_log = True


@inlined
def _step_building(plant: PlantState, building: int) -> tuple[bool, bool]:
    """Take a building through the posted steps, while its racks are in the processor's cache.

    Returns whether a GPU floor moved, and whether there is news of its racks' supplies.
    """
    clock, racks, tree, jobs = plant.clock[0], plant.racks, plant.tree, plant.jobs
    first, last = tree.feeds[building].first_rack, tree.feeds[building].last_rack
    supplies, intake = plant.supplies, plant.intake.buildings[building]
    hall = supplies.halls[building]
    fed, riding, logged = intake.fed, hall.riding, entries(hall)
    moved, short, floor_on = False, False, plant.gpu_floor.setting.on
    if clock.frame_steps == plant.work[threads.STEPS]:  # the frame's first steps
        distribution.gather_support_loads(tree, plant.cooling.node_w, building, intake)
    for step in range(plant.work[threads.STEPS]):
        booked = plant.ledger.by_building[building, step]
        step_gpus(racks, jobs.wave, step, step == 0 or floor_on, first, last)
        if floor_on:
            moved |= step_floors(plant.gpu_floor, jobs, racks, step, first, last, booked)
        on_supplies = intake.fed and not hall.recovering
        booked[jobs.places[0]] += step_loads(racks, on_supplies, first, last)
        if riding:
            fed = limit_supplies(supplies, racks, hall, first, last)
        bus = RackBus(racks.bus_w, supplies.most_w, building, first, last, fed)
        step_capacitors(plant.capacitor, bus, booked)
        step_rack_batteries(plant.rack_battery, bus, booked)
        if riding:
            short |= draw_supplies(supplies, racks, hall, (first, last), fed, booked)
        values = plant.ledger.values[step]
        short |= distribution.step_feed(tree, racks, building, fed or riding, booked, values)
        if intake.backed:
            step_backup(plant, building, step, booked)
    if plant.work[threads.TASK] == STEP_AND_SUM:
        close_racks(racks, first, last, clock.frame_steps, clock.step_s)
        sum_jobs(jobs.jobs, jobs.sums[building], racks, first, last)
    return moved, short or entries(hall) != logged
