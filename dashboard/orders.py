"""The list of active and scheduled events, each with a button that ends it."""

from typing import Any

from dash import html

from powerctl.dashboard.actions import Press, Reply
from powerctl.dashboard.address import Choices
from powerctl.dashboard.in_force import BULBS, InForce, Order
from powerctl.dashboard.room import Room
from powerctl.dashboard.widgets import Panes, action, card
from powerctl.dashboard.wording import event_words, lasting_words, no_effect
from powerctl.errors import InputError
from powerctl.models.core.events import SetKey

PANES = ["orders.children"]


def layout() -> html.Section:
    return card("Active and scheduled", html.Ul(id="orders"), id="orders-card", hidden=True)


def draw(run_id: str, in_force: InForce, choices: Choices) -> Panes:
    listed = (each for each in in_force.orders if not _changes_nothing(each, in_force))
    items = [_item(run_id, each, in_force, choices) for each in listed]
    if in_force.more_scheduled:
        items.append(html.Li(f"And {in_force.more_scheduled:,} later ones.", className="note"))
    return {"orders.children": items or [html.Li("No event is in force.", className="note")]}


def _changes_nothing(order: Order, in_force: InForce) -> bool:
    """As when a store is switched on again."""
    event, opening = order.event, in_force.opening
    if order.scheduled or order.until_s or not isinstance(event, SetKey):
        return False
    return opening.value_of(event.key) == event.value and not (
        opening.weather.file and event.key in BULBS
    )


def _item(run_id: str, order: Order, in_force: InForce, choices: Choices) -> html.Li:
    event, at_s = order.event, order.event.at_s or 0
    when = f"{'at' if order.scheduled else 'since'} {at_s:,.1f} s"
    if not order.scheduled and (notice_s := getattr(event, "notice_s", 0)):
        when = f"announced for {at_s + notice_s:,.1f} s"
    when += f", until {order.until_s:,.1f} s" if order.until_s else lasting_words(event)
    words: Any = event_words(event)
    if event.target in in_force.scenario.topology.ids:
        words = html.A(words, href=choices.link("site", focus=event.target))
    end = action(
        "Cancel" if order.scheduled else "End", "end", f"{run_id} {order.number}", once=True
    )
    return html.Li([html.Span([words, html.Small(when)]), end])


def _end(room: Room, press: Press) -> Reply | None:
    run_id, _, number = press.argument.partition(" ")
    if run_id != room.live.id:
        raise InputError("That event belonged to the run before this one.")
    undone = room.live.end(int(number))
    return Reply(f"Ended, but {no_effect(undone)}", "warn") if undone else None


ACTIONS = {"end": _end}
