"""What a summary says of the feeds, the UPS, the standby generators and the dips."""

from collections.abc import Callable, Iterator
from typing import Any

MOST_LINES = 8  # of each kind; the summary's file has them all
Words = Callable[[float], str]


def backup_details(summary: dict[str, Any], amount: Words, span: Words) -> list[tuple[str, str]]:
    """A run that was saved before these devices existed has none of their figures."""
    rows = []
    for field, label, words, strain in (
        ("feeds", "Feed", _feed, lambda each: each["peak_mw"] / each["rating_mw"]),
        ("ups", "UPS of", _ups, lambda each: max(1 - each["soc_min"], each["load_peak_share"])),
        ("standby", "Standby of", _standby, lambda each: each["peak_share"]),
    ):
        units = summary.get(field) or {}
        shown = sorted(units, key=lambda name: _rank(units[name], strain))[:MOST_LINES]
        rows += [
            (f"{label} {name}", ", ".join(words(each, amount, span)))
            for name, each in units.items()
            if name in shown
        ]
        if len(units) > MOST_LINES:
            others = f"{len(units) - MOST_LINES:,} others"
            rows.append(
                (f"{label.removesuffix(' of')}, {others}", "less strained than those above")
            )
    return rows + _dips(summary.get("ride_through") or {})


def _rank(unit: dict[str, Any], strain: Callable[[dict[str, Any]], float]) -> tuple[bool, float]:
    """One that tripped comes first, and then the one nearest to any of its limits."""
    return not (unit.get("tripped") or unit.get("trips")), -strain(unit)


def _feed(feed: dict[str, Any], amount: Words, span: Words) -> Iterator[str]:
    yield f"mean {amount(feed['mean_mw'])} MW"
    yield f"peak {feed['peak_mw'] / feed['rating_mw']:.0%} of {amount(feed['rating_mw'])} MW"
    if feed["tripped"]:
        yield "tripped"


def _ups(ups: dict[str, Any], amount: Words, span: Words) -> Iterator[str]:
    yield f"peak load {ups['load_peak_share']:.0%} of its rating"
    if ups["on_battery_s"]:
        yield f"{span(ups['on_battery_s'])} on battery"
    yield f"lowest charge {ups['soc_min']:.0%}"
    if ups["charge_peak_mw"]:
        yield f"recharged at up to {amount(ups['charge_peak_mw'])} MW"


def _standby(standby: dict[str, Any], amount: Words, span: Words) -> Iterator[str]:
    if not standby["starts"]:
        yield "never took load"
        return
    yield f"{span(standby['loaded_s'])} on load"
    yield f"peak {amount(standby['peak_mw'])} MW ({standby['peak_share']:.0%} of its rating)"
    yield f"lowest frequency {standby['frequency_min_hz']:.1f} Hz"
    if standby["trips"]:
        yield "tripped"


def _dips(ride: dict[str, Any]) -> list[tuple[str, str]]:
    if not (ride.get("dips") or ride.get("dropouts")):
        return []
    text = f"dips at the bus: {ride['dips']:,}; dropouts of a building's supplies: "
    text += f"{ride['dropouts']:,}"
    if ride["transferred_at_s"] is not None:
        text += f"; moved to backup at {ride['transferred_at_s']:,g} s"
    return [("Ride-through", text)]
