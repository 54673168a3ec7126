"""The power tree's state and kernels: the flow through each node, and the trips that cut it."""

import math
from typing import NamedTuple

from powerctl.models.core.arrays import Flags, Floats, Ints, Record, Records, record_type
from powerctl.models.core.compiled import inlined, kernel, span
from powerctl.models.core.ledger import FEEDS, book
from powerctl.models.core.racks import NO_SUPPLY, TRIPPED, Racks
from powerctl.models.core.topology import BUILDING, ROW
from powerctl.models.distribution.breaker import warmed
from powerctl.models.distribution.losses import shed_shortfall, step_supplies

FEED = record_type(
    floats="""supply_idle_w supply_per_w distribution_per_w cooling_w fans_w network_w unserved_w
        loss_w ups_w""",
    ints="first_rack last_rack first_switchboard last_switchboard first_row last_row",
)
"""A building's feed. Its loads other than the racks hold for a frame. The racks that are stepped
run from `first_rack` to just before `last_rack`. `loss_w` is a sum over the frame's steps, and so
is `ups_w`, which is what a UPS takes less what it gives.
`fans_w` is the part of `cooling_w` that servers' own fans draw."""


class Supply(NamedTuple):
    fed: Flags  # by building: no utility loss names it. `intake.py` says what feeds it.
    any_fed: bool


class Tree(NamedTuple):
    """The arrays are by node, in the order of `Topology`."""

    setting: Supply
    places: tuple[int, ...]
    feeds: Records  # by building
    kind: Ints
    parent: Ints
    building: Ints
    first_rack: Ints
    last_rack: Ints
    taus_s: tuple[float, float, float]
    trip_heat: float
    tripped: Flags
    dead: Flags  # tripped, or beneath a trip
    network_w: Floats  # the load that hangs on the node itself
    rating_w: Floats  # 0 for the site, which has a ceiling instead
    flow_w: Floats  # the mean of the last frame
    energy_j: Floats
    heat: Floats
    frame_j: Floats  # `energy_j` as the last whole frame ended
    peak_w: Floats  # the highest mean of a whole frame
    peak_at_s: Floats  # when that frame ended


@kernel
def _levels(tree: Tree, building: int) -> tuple[tuple[int, int], ...]:
    """Return the ranges of nodes that are a building's rows, its switchboards, and itself."""
    feed = tree.feeds[building]
    rows = feed.first_row, feed.last_row
    return rows, (feed.first_switchboard, feed.last_switchboard), (1 + building, 2 + building)


@kernel
def gather_support_loads(tree: Tree, node_cooling_w: Floats, building: int, intake: Record) -> None:
    """As a frame opens, add up a building's cooling and network load."""
    feed, cooling_w, network_w = tree.feeds[building], 0.0, 0.0
    for first, last in _levels(tree, building):
        for node in span(first, last):
            cooling_w += 0.0 if tree.dead[node] else node_cooling_w[node]
            network_w += 0.0 if tree.dead[node] else tree.network_w[node]
    fans_w = 0.0
    for row in span(feed.first_row, feed.last_row if intake.fans_in_racks else feed.first_row):
        fans_w += 0.0 if tree.dead[row] else node_cooling_w[row]
    feed.fans_w = fans_w if intake.fed else 0.0
    feed.cooling_w = feed.fans_w + (cooling_w - fans_w if intake.cooling_drawn else 0.0)
    feed.network_w = network_w if intake.fed else 0.0


@inlined
def step_feed(
    tree: Tree, racks: Racks, building: int, fed: bool, booked: Floats, values: Floats
) -> bool:
    """Add up what a building draws in one step. Returns whether a rack went short of power.

    The building's transformers and cables lose k P² at a load P, all in watts.
    """
    feed, (it, power, cooling) = tree.feeds[building], tree.places[-3:]
    input_w = supply_loss_w = short_w = 0.0
    if fed:
        input_w, supply_loss_w = step_supplies(racks, feed, feed.first_rack, feed.last_rack)
    else:
        short_w = shed_shortfall(racks, feed.first_rack, feed.last_rack)
        booked[it] = max(booked[it] - short_w, 0.0)
    load_w = input_w + feed.cooling_w + feed.network_w
    loss_w = feed.distribution_per_w * load_w * load_w
    feed.loss_w += loss_w
    amounts = feed.cooling_w, feed.network_w, supply_loss_w + loss_w, feed.unserved_w + short_w
    book(booked, tree.places, amounts)
    booked[FEEDS] += load_w + loss_w
    book(values, (power + building, cooling + building), (load_w + loss_w, feed.cooling_w))
    return short_w > 0.0


@kernel
def switch_racks(tree: Tree, racks: Racks, intakes: Records, waiting: Flags) -> None:
    """Mark the racks beneath a trip, bring back those whose supply has, and add up lost load.

    `waiting` marks the racks whose own supply has yet to restart.
    """
    for feed in tree.feeds:
        feed.unserved_w = 0.0
    for node in range(1, len(tree.kind)):
        tree.dead[node] = tree.tripped[node] or tree.dead[tree.parent[node]]
        feed, intake = tree.feeds[tree.building[node]], intakes[tree.building[node]]
        if tree.dead[node] or intake.network_lost:
            feed.unserved_w += tree.network_w[node]
        if tree.kind[node] == ROW:
            for rack in range(tree.first_rack[node], tree.last_rack[node]):
                fed = intake.fed and not waiting[rack]
                out = racks.out[rack] & ~(NO_SUPPLY * fed) | TRIPPED * tree.dead[node]
                racks.out[rack] = out
                feed.unserved_w += racks.usual_w[rack] if out & (TRIPPED | NO_SUPPLY) else 0.0


@kernel
def close_building(
    tree: Tree, racks: Racks, node_cooling_w: Floats, building: int, intake: Record, clock: Record
) -> bool:
    """Sum the frame's flows and warm the breakers. Returns whether one tripped."""
    feed, levels, tripped = tree.feeds[building], _levels(tree, building), False
    network = 1.0 * intake.fed
    for first, last in levels:
        fans = intake.fans_in_racks and first == feed.first_row
        cooling = network if fans else 1.0 * intake.cooling_drawn
        for node in span(first, last):
            own_w = cooling * node_cooling_w[node] + network * tree.network_w[node]
            tree.flow_w[node] = 0.0 if tree.dead[node] else own_w
    for row in span(feed.first_row, feed.last_row):
        flow_w = tree.flow_w[row]
        for rack in span(tree.first_rack[row], tree.last_rack[row]):
            flow_w += racks.mean_input_w[rack]
        tree.flow_w[row] = flow_w
        tree.flow_w[tree.parent[row]] += flow_w
    for switchboard in span(feed.first_switchboard, feed.last_switchboard):
        tree.flow_w[1 + building] += tree.flow_w[switchboard]
    beside_w = (feed.loss_w + feed.ups_w) / clock.frame_steps
    tree.flow_w[1 + building] = max(tree.flow_w[1 + building] + beside_w, 0.0)
    feed.loss_w = feed.ups_w = 0.0
    for first, last in levels:
        tripped |= _warm_breakers(tree, first, last, clock)
    return tripped


@kernel
def _warm_breakers(tree: Tree, first: int, last: int, clock: Record) -> bool:
    """Warm a range of breakers of one kind. Returns whether one tripped."""
    frame_s = clock.frame_steps * clock.step_s
    lag = -math.expm1(-frame_s / tree.taus_s[tree.kind[first] - BUILDING])
    trips = 0
    for node in span(first, last):
        share = tree.flow_w[node] / tree.rating_w[node]
        tree.energy_j[node] += tree.flow_w[node] * frame_s
        tree.heat[node] = heat = warmed(tree.heat[node], share, lag)
        trips += (heat >= tree.trip_heat) & (not tree.tripped[node])
        tree.tripped[node] |= heat >= tree.trip_heat
    for node in span(first, last if clock.tick % clock.frame_ticks == 0 else first):
        mean_w = (tree.energy_j[node] - tree.frame_j[node]) / (clock.frame_ticks * clock.step_s)
        tree.frame_j[node] = tree.energy_j[node]
        if mean_w > tree.peak_w[node] * (1 + 1e-9):  # so that rounding does not move its time
            tree.peak_w[node], tree.peak_at_s[node] = mean_w, clock.tick * clock.step_s
    return trips > 0


@kernel
def close_site(tree: Tree) -> None:
    tree.flow_w[0] = 0.0
    for building in range(len(tree.feeds)):
        tree.flow_w[0] += tree.flow_w[1 + building]
