"""The compiled loop: frames of steps, each from the jobs through the racks to the meter."""

from powerctl.models.cooling.stepping import cool_building, gather_heat, step_outdoors
from powerctl.models.core.compiled import Floats, entry, kernel
from powerctl.models.core.racks import close_racks
from powerctl.models.distribution.losses import step_supplies
from powerctl.models.distribution.outage import brake_gpus, shed_shortfall
from powerctl.models.distribution.tree import (
    close_building,
    close_site,
    gather_support_loads,
    switch_racks,
)
from powerctl.models.loads.floor import lift_to_floors, move_floors
from powerctl.models.loads.gpu import slots_followed, step_gpus, step_loads
from powerctl.models.loads.pace import set_pace
from powerctl.models.loads.stepping import close_jobs, step_jobs, sum_jobs
from powerctl.models.plant import threads as crew
from powerctl.models.plant.site_step import record_jobs, step_site, take_site_trace
from powerctl.models.plant.state import PlantState
from powerctl.models.rack.battery import step_rack_batteries
from powerctl.models.rack.capacitor import step_capacitors

STEP, STEP_AND_SUM, CLOSE = range(3)  # what there is to do in each building


@entry
def advance(plant: PlantState, rows: Floats, close: bool, thread: int) -> int:
    """Take a step for each of `rows` and fill it. Returns how many it took.

    It stops early after a notable frame. `close` ends the last frame even if it is not full.
    Any `thread` but 0 only helps with the buildings; as an entry of its own, that would
    compile every rack kernel a second time.
    """
    clock, done, buildings = plant.clock[0], 0, len(plant.sums)
    last_round = 0
    while thread > 0:
        last_round = crew.next_round(plant.board, last_round)
        if last_round < 0:
            return 0
        _work(plant, thread)
    while True:
        if clock.frame_steps == 0 and clock.pace_stale:
            switch_racks(plant.tree, plant.racks)
            set_pace(plant.workload, plant.racks)
            clock.pace_stale = False
        steps = min(len(rows) - done, clock.frame_ticks - clock.tick % clock.frame_ticks)
        for step in range(steps):
            pace = step_jobs(plant.workload, clock, clock.tick + step, step)
            record_jobs(plant.workload, pace, rows[done + step])
            if plant.workload.site_job >= 0:
                take_site_trace(plant, step)
        clock.frame_steps += steps
        full = (clock.tick + steps) % clock.frame_ticks == 0
        closing = clock.frame_steps > 0 and (full or (close and done + steps == len(rows)))

        crew.post(plant.board, STEP_AND_SUM if closing else STEP, steps, buildings)
        _work(plant, thread)
        crew.wait_for_all(plant.board, buildings)
        step_site(plant, rows[done : done + steps])
        clock.tick += steps
        done += steps

        if closing:
            step_outdoors(plant.thermal, clock)
            crew.post(plant.board, CLOSE, 0, buildings)
            _work(plant, thread)
            crew.wait_for_all(plant.board, buildings)
            close_jobs(plant.workload, clock.frame_steps * clock.step_s)
            close_site(plant.tree)
            gather_heat(plant.thermal, clock)
            clock.frame_steps = 0
        if done == len(rows) or clock.notable:
            return done


@kernel
def _work(plant: PlantState, thread: int) -> None:
    """Do the posted task in one building after another, until none is left."""
    clock, tree, racks, board = plant.clock[0], plant.tree, plant.racks, plant.board
    for done in range(len(plant.sums) + 1):
        building = crew.claim(board, thread, len(plant.sums))
        if building < 0:
            if done > 0:
                crew.finish(board, done)
            return
        if board[crew.TASK] == CLOSE:
            if close_building(tree, racks, building, clock.frame_steps, clock.step_s):
                clock.pace_stale = clock.notable = True
            cool_building(plant.thermal, racks, tree, clock, building)
            continue
        if clock.frame_steps == board[crew.STEPS]:  # the frame's first
            gather_support_loads(tree, building)
        if plant.workload.site_job < 0:
            _step_building(plant, building, board[crew.STEPS])
        if board[crew.TASK] == STEP_AND_SUM:
            first, last = tree.first_rack[1 + building], tree.last_rack[1 + building]
            close_racks(racks, first, last, clock.frame_steps, clock.step_s)
            sum_jobs(plant.workload.sums[building], racks, first, last)


@kernel
def _step_building(plant: PlantState, building: int, steps: int) -> None:
    """Within a frame no building depends on another, so each runs on while it is in the cache."""
    racks, workload, feed = plant.racks, plant.workload, plant.tree.feeds[building]
    first, last = plant.tree.first_rack[1 + building], plant.tree.last_rack[1 + building]
    fed, followed = feed.outages == 0, slots_followed(racks, first, last)
    for step in range(steps):
        sums, slots = plant.sums[building, step], workload.wave.slots[step]
        sums.burnt_w = sums.short_w = sums.input_w = sums.supply_loss_w = 0.0
        sums.capacitor_w = sums.capacitor_loss_w = sums.capacitor_j = 0.0
        sums.battery_w = sums.battery_loss_w = sums.battery_j = 0.0

        step_gpus(racks, slots, followed, first, last)
        if workload.floor.on:
            floor, platform = workload.floor, workload.platforms[racks.platform[first]]
            if move_floors(floor, racks, platform, workload.wave.working[step], first, last):
                plant.clock[0].pace_stale = True  # threads share it, so it is only ever raised
            sums.burnt_w = lift_to_floors(racks, platform, slots, first, last)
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
