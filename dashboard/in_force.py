"""What is in force in a live run: its keys, its ceiling, and its active and scheduled events."""

import heapq
from typing import Any, NamedTuple

from powerctl.engine.emulator import Emulator
from powerctl.models.core.events import End, Event, SetKey
from powerctl.models.core.queue import Rank
from powerctl.scenario.model import Scenario

MAX_SCHEDULED = 20
BULBS = ("weather.dry_bulb_c", "weather.wet_bulb_c")


class Order(NamedTuple):
    """An event that is active, or that has yet to begin."""

    number: int
    event: Event
    scheduled: bool = False
    until_s: float | None = None


class Ceiling(NamedTuple):
    now_mw: float
    to_mw: float  # where the order in force puts it, once its ramp is over
    announced: tuple[float, float] | None  # the time and the ceiling of the next move with a notice
    grace: tuple[float, float] | None  # the time left, and what the meter may read until then


class InForce(NamedTuple):
    time_s: float
    scenario: Scenario  # with the live keys as they stand
    opening: Scenario
    ceiling: Ceiling
    orders: list[Order]
    more_scheduled: int
    air_c: tuple[float, float, float]  # the dry bulb, the wet bulb and the dew point
    mean_cap_w: float
    metered: bool

    @property
    def follows_file(self) -> bool:
        """Whether the weather is still that of the scenario's file."""
        return bool(self.opening.weather.file) and self.scenario.weather == self.opening.weather

    def switches(self, name: str) -> dict[str, bool]:
        """Return the `enabled` keys of a kind of store. A building may have a table of its own."""
        if self.metered and name != "site_storage":
            return {}
        found = {}
        for building, keys in self.scenario.buildings.items():
            if own := getattr(keys, name, None):
                found[f"buildings.{building}.{name}.enabled"] = own.enabled
            elif shared := getattr(self.scenario, name):
                found[f"{name}.enabled"] = shared.enabled
        return found

    def sets(self, *keys: str) -> list[Event]:
        active = (each.event for each in self.orders if not each.scheduled)
        return [each for each in active if isinstance(each, SetKey) and each.key in keys]


def in_force_of(emulator: Emulator, opening: Scenario) -> InForce:
    plant, seconds = emulator.plant, opening.run.seconds
    records = plant.queue.records
    ends_s = {each.item[0]: seconds(each.tick) for each in records if each.rank == Rank.END}
    orders = [
        Order(number, event, until_s=ends_s.get(number)) for number, event in plant.active.items()
    ]
    coming = [each for each in records if each.rank == Rank.BEGIN]
    orders += [Order(due.number, due.item, True) for due in heapq.nsmallest(MAX_SCHEDULED, coming)]
    return InForce(
        time_s=emulator.time_s,
        scenario=emulator.in_force,
        opening=opening,
        ceiling=_ceiling(emulator),
        orders=orders,
        more_scheduled=max(len(coming) - MAX_SCHEDULED, 0),
        air_c=plant.devices["weather"].state.now.item(0)[:3],
        mean_cap_w=float(plant.state.racks.cap_w.mean()),
        metered=plant.metered,
    )


def _ceiling(emulator: Emulator) -> Ceiling:
    plant, seconds = emulator.plant, emulator.in_force.run.seconds
    device = plant.devices["ceiling"]
    now_mw, orders = device.outlook().now_mw, device.setting
    announced = [(seconds(tick), mw) for tick, _, mw in orders.announced]
    graces = [(seconds(tick - plant.tick), mw) for _, tick, mw in device.graces if mw > now_mw]
    grace = max((each for each in graces if each[0] > 0), key=lambda each: each[::-1], default=None)
    return Ceiling(now_mw, orders.ceiling_mw, next(iter(announced), None), grace)


def ending(event: Event, in_force: InForce) -> list[dict[str, Any]]:
    """Return the events that end an active one. A weather file needs both bulbs ended."""
    both = in_force.opening.weather.file and event in in_force.sets(*BULBS)
    return [
        End(
            kind="end",
            event=each.kind,
            target=each.target,
            began_s=each.at_s,
            key=getattr(each, "key", None),
        ).model_dump(exclude_none=True)
        for each in (in_force.sets(*BULBS)[::-1] if both else [event])
    ]
