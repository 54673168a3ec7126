"""The part of the compiled loop that wires each building to its feeds, its UPS and its standby."""

from powerctl.models.core.arrays import Floats
from powerctl.models.core.compiled import inlined
from powerctl.models.core.ledger import FEEDS
from powerctl.models.distribution.dip_counter import count_dips
from powerctl.models.distribution.feeds import share_feeds
from powerctl.models.distribution.intake import book_draw, switch_intake
from powerctl.models.distribution.ups import draw_on_ups, step_ups
from powerctl.models.plant.devices import PlantState
from powerctl.models.rack.battery import draw_on_batteries
from powerctl.models.sources.site_storage import most_alone_w
from powerctl.models.sources.standby import step_standby

ROUNDING_SHARE = 1e-12  # of the load, so that rounding leaves none of it unserved


@inlined
def switch_intakes(plant: PlantState) -> bool:
    """As a frame opens, work out what feeds each building. Returns whether that has changed."""
    clock, bus, intakes, supplies = plant.clock[0], plant.bus.now[0], plant.intake, plant.supplies
    if not intakes.site[0].open:
        return False
    # A loss of supply is no dip: the count goes on from the voltage that comes after it.
    changed = count_dips(plant.dip_counter, bus.voltage_pu if bus.live else 1.0, clock.tick)
    on_bus = bus.live and not plant.dip_counter.now[0].transferred
    intakes.site[0].off_mains = False
    for building in range(len(intakes.buildings)):
        mains = share_feeds(plant.feeds, building) and plant.tree.setting.fed[building] and on_bus
        ups, hall = plant.ups.units[building], supplies.halls[building]
        changed |= switch_intake(
            intakes, building, bus.voltage_pu, mains, ups, supplies.keys, hall, clock
        )
    return changed


@inlined
def step_backup(plant: PlantState, building: int, step: int, booked: Floats) -> None:
    """Pass what a building has drawn in a step through its UPS, to the mains or to its standby."""
    intake, ups = plant.intake.buildings[building], plant.ups.units[building]
    values, step_s = plant.ledger.values[step], plant.clock[0].step_s
    draw_w = values[plant.intake.power_place + building]
    if ups.present:
        feed = plant.tree.feeds[building]
        beside_w = 0.0 if ups.carries_cooling else feed.cooling_w - feed.fans_w
        ups.may_charge &= not plant.tree.dead[1 + building]
        given_w = draw_w - beside_w
        taken_w = step_ups(plant.ups, building, given_w, step_s, booked)
        feed.ups_w += taken_w - given_w if feed.last_rack > feed.first_rack else 0.0
        draw_w = beside_w + taken_w
    load_w = book_draw(plant.intake, building, draw_w, booked, values)
    booked[plant.standby.places[0]] += load_w
    if step_standby(plant.standby, building, step, intake.on_standby, load_w, step_s):
        intake.standby_failed = True


@inlined
def bridge_blackout(plant: PlantState, values: Floats) -> float:
    """Let the buildings' batteries give what an island's inverter cannot. Returns that power.

    The island blacks out only as the frame ends, but a real UPS or rack battery would take over
    at once. Without this, the rest of the frame would count as unserved load.
    """
    now, feeds, place = plant.bus.now[0], plant.tree.feeds, plant.intake.power_place
    if not now.islanded or now.inertia_j > 0.0:
        return 0.0
    load_w = total_w = 0.0
    for building in range(len(feeds)):
        load_w += values[place + building]
    short_w = load_w - most_alone_w(plant.site_storage)
    if short_w <= 0.0:
        return 0.0
    now.overloaded, step_s = True, plant.clock[0].step_s
    share = min(short_w / load_w + ROUNDING_SHARE, 1.0)
    for building, feed in enumerate(feeds):
        wanted_w = share * values[place + building]
        given_w = draw_on_ups(plant.ups, building, wanted_w, step_s, values)
        given_w += draw_on_batteries(
            plant.rack_battery,
            building,
            feed.first_rack,
            feed.last_rack,
            wanted_w - given_w,
            values,
        )
        values[place + building] -= given_w
        total_w += given_w
    values[FEEDS] -= total_w
    return total_w
