"""The compiled loop: frames of steps, each from the jobs through the racks to the meter."""

from powerctl.models.compiled import Floats, entry, kernel
from powerctl.models.cooling.stepping import step_cooling
from powerctl.models.electrical.capacitor import step_capacitors
from powerctl.models.electrical.losses import step_supplies
from powerctl.models.electrical.outage import brake_gpus, shed_shortfall
from powerctl.models.electrical.rack_battery import step_rack_batteries
from powerctl.models.electrical.tree import close_tree, gather_support_loads, switch_racks
from powerctl.models.racks import close_racks
from powerctl.models.site_step import record_jobs, step_site
from powerctl.models.state import PlantState
from powerctl.models.workload.floor import step_floor
from powerctl.models.workload.gpu import step_gpus, step_loads
from powerctl.models.workload.pace import set_pace
from powerctl.models.workload.stepping import close_jobs, step_jobs


@entry
def advance(plant: PlantState, rows: Floats, close: bool) -> int:
    """Take a step for each of `rows` and fill it. Returns how many it took.

    It stops early after a notable frame. `close` ends the last frame even if it is not full.
    """
    clock, done = plant.clock[0], 0
    while True:
        if clock.frame_steps == 0:
            _open_frame(plant)
        steps = min(len(rows) - done, clock.frame_ticks - clock.tick % clock.frame_ticks)
        for step in range(steps):
            row = rows[done + step]
            pace = step_jobs(plant.workload, clock, clock.tick + step, step)
            record_jobs(plant.workload, pace, plant.sums[0, step], row)
        if plant.workload.site_job < 0:
            for building in range(len(plant.sums)):
                _step_building(plant, building, steps)
        step_site(plant, rows[done : done + steps])
        clock.tick += steps
        clock.frame_steps += steps
        done += steps

        full = clock.tick % clock.frame_ticks == 0
        if clock.frame_steps > 0 and (full or (close and done == len(rows))):
            _close_frame(plant)
        if done == len(rows) or clock.notable:
            return done


@kernel
def _open_frame(plant: PlantState) -> None:
    clock = plant.clock[0]
    if clock.pace_stale:
        switch_racks(plant.tree, plant.racks)
        set_pace(plant.workload, plant.racks)
        clock.pace_stale = False
    gather_support_loads(plant.tree)


@kernel
def _step_building(plant: PlantState, building: int, steps: int) -> None:
    """Within a frame no building depends on another, so each runs on while it is in the cache."""
    racks, workload, feed = plant.racks, plant.workload, plant.tree.feeds[building]
    first, last = plant.tree.first_rack[1 + building], plant.tree.last_rack[1 + building]
    fed = feed.outages == 0
    for step in range(steps):
        sums, slots = plant.sums[building, step], workload.wave.slots[step]
        sums.burnt_w = sums.short_w = sums.input_w = sums.supply_loss_w = 0.0
        sums.capacitor_w = sums.capacitor_loss_w = sums.capacitor_j = 0.0
        sums.battery_w = sums.battery_loss_w = sums.battery_j = 0.0

        step_gpus(racks, slots, first, last)
        if workload.floor.on:
            floor_share = workload.wave.floor_share[step]
            sums.burnt_w = step_floor(racks, workload.platforms, slots, floor_share, first, last)
        if not fed:
            brake_gpus(racks, first, last)
        sums.it_w = step_loads(racks, first, last)
        if plant.capacitors.tray.on:
            flows = step_capacitors(plant.capacitors, racks.bus_w, first, last)
            sums.capacitor_w, sums.capacitor_loss_w, sums.capacitor_j = flows
        if plant.batteries.shelf.on:
            flows = step_rack_batteries(plant.batteries, racks.bus_w, fed, first, last)
            sums.battery_w, sums.battery_loss_w, sums.battery_j = flows
        if fed:
            sums.input_w, sums.supply_loss_w = step_supplies(racks, feed, first, last)
        else:
            sums.short_w = shed_shortfall(racks, plant.tree.starved, first, last)


@kernel
def _close_frame(plant: PlantState) -> None:
    clock = plant.clock[0]
    close_racks(plant.racks, clock.frame_steps, clock.step_s)
    close_jobs(plant.workload, plant.racks, clock.frame_steps * clock.step_s)
    if close_tree(plant.tree, plant.racks, clock.frame_steps, clock.step_s):
        clock.pace_stale = clock.notable = True
    step_cooling(plant.thermal, plant.racks, plant.tree, clock)
    clock.frame_steps = 0
