"""Power through the tree of devices, and the trips that cut it."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from powerctl.models.core.compiled import Flags, Floats, Ints, Records, kernel, record_type, span
from powerctl.models.core.racks import Racks
from powerctl.models.core.topology import BUILDING, ROW, SWITCHBOARD
from powerctl.models.distribution.breaker import warmed
from powerctl.models.loads.network import fabric_factor

if TYPE_CHECKING:
    from powerctl.models.plant.spec import PlantSpec

RECENT_S = 30.0
RATED_SHARE = 0.95  # a default rating is this much loaded at full power, so nothing caps for it

# The loads at a building's feed hold for a frame. `outages` counts the utility losses in force.
FEED = record_type(
    floats="""
        supply_idle_w supply_per_w distribution_per_w
        cooling_w network_w unserved_w loss_sum_w
    """,
    ints="outages first_board last_board first_row last_row",
)


class Tree(NamedTuple):
    """By device, in the order of `Topology`, unless it says otherwise."""

    kind: Ints
    parent: Ints
    building: Ints
    first_rack: Ints
    last_rack: Ints
    rating_w: Floats  # 0 for the site, which has a ceiling instead
    cooling_w: Floats  # hangs on this device itself; may change between frames
    network_w: Floats  # likewise
    flow_w: Floats  # mean of the last frame; for the site, behind site storage
    energy_j: Floats
    heat: Floats
    goal_heat: Floats  # where the load of the last RECENT_S would take it
    tripped: Flags
    dead: Flags  # tripped, or beneath a trip
    feeds: Records  # by building
    starved: Flags  # by rack: dropped in a utility loss
    rack_stops: Ints  # by rack: other reasons to be off, such as heat, counted
    taus_s: tuple[float, float, float]
    trip_heat: float
    support_on_backup: bool


def build_tree(spec: "PlantSpec") -> Tree:
    topology = spec.topology
    count = len(topology.ids)
    feeds, network_w = np.zeros(len(topology.tables), FEED), np.zeros(count)
    for name, kind in (("board", SWITCHBOARD), ("row", ROW)):
        devices = np.flatnonzero(topology.kind == kind)
        edges = devices[0] + np.searchsorted(topology.building[devices], range(len(feeds) + 1))
        feeds[f"first_{name}"], feeds[f"last_{name}"] = edges[:-1], edges[1:]
    for index, table in enumerate(topology.tables):
        keys, feed = spec.buildings[table], feeds[index]
        rack_w = spec.platform_of(table).rack_kw * 1e3
        nameplate_w = rack_w * spec.racks_each[table]
        feed["supply_idle_w"], feed["supply_per_w"] = spec.losses.supply_terms(rack_w)
        feed["distribution_per_w"] = spec.losses.distribution_share / nameplate_w
        gpus = spec.platform_of(table).gpus * spec.racks_each[table]
        network_w[1 + index] = keys.network_share * nameplate_w * fabric_factor(spec.fabric, gpus)
    return Tree(
        kind=topology.kind,
        parent=topology.parent,
        building=topology.building,
        first_rack=topology.first_rack,
        last_rack=topology.last_rack,
        rating_w=np.zeros(count),
        cooling_w=np.zeros(count),
        network_w=network_w,
        flow_w=np.zeros(count),
        energy_j=np.zeros(count),
        heat=np.zeros(count),
        goal_heat=np.zeros(count),
        tripped=np.zeros(count, np.bool_),
        dead=np.zeros(count, np.bool_),
        feeds=feeds,
        starved=np.zeros(spec.rack_count, np.bool_),
        rack_stops=np.zeros(spec.rack_count, np.int64),
        taus_s=spec.breakers.taus_s,
        trip_heat=spec.breakers.trip_heat,
        support_on_backup=spec.site.support_on_backup,
    )


def steady_flows_w(spec: "PlantSpec", tree: Tree, bus_w: Floats, cooling_w: Floats) -> Floats:
    """By device, the flow for steady loads on the racks' buses and cooling loads on devices."""
    topology = spec.topology
    buildings = topology.kind == BUILDING
    feed = np.repeat(tree.feeds, (topology.last_rack - topology.first_rack)[buildings])
    input_w = bus_w + feed["supply_idle_w"] + feed["supply_per_w"] * bus_w**2
    flow_w = topology.sum_racks(input_w) + topology.sum_devices(cooling_w + tree.network_w)
    loss_w = tree.feeds["distribution_per_w"] * flow_w[buildings] ** 2
    flow_w[buildings] += loss_w
    flow_w[0] += loss_w.sum()
    return flow_w


def rate_devices(spec: "PlantSpec", tree: Tree, nameplate_w: Floats, cooling_w: Floats) -> None:
    """Set each rating: the scenario's, or what carries the nameplate and the most cooling."""
    tree.rating_w[1:] = steady_flows_w(spec, tree, nameplate_w, cooling_w)[1:] / RATED_SHARE
    for index, table in enumerate(spec.topology.tables):
        keys = spec.buildings[table]
        for kind, rating, unit_w in (
            (ROW, keys.row_rating_kw, 1e3),
            (SWITCHBOARD, keys.switchboard_rating_mw, 1e6),
            (BUILDING, keys.rating_mw, 1e6),
        ):
            if rating is not None:
                tree.rating_w[(tree.kind == kind) & (tree.building == index)] = rating * unit_w


@kernel
def _levels(tree: Tree, building: int) -> tuple[tuple[int, int], ...]:
    """A building's rows, its switchboards and itself, each from the first to one past the last."""
    feed = tree.feeds[building]
    rows, boards = (feed.first_row, feed.last_row), (feed.first_board, feed.last_board)
    return rows, boards, (1 + building, 2 + building)


@kernel
def gather_support_loads(tree: Tree, building: int) -> None:
    """As a frame opens, add up a building's cooling and network load."""
    feed, cooling_w, network_w = tree.feeds[building], 0.0, 0.0
    if feed.outages == 0:
        for first, last in _levels(tree, building):
            for device in span(first, last):
                cooling_w += 0.0 if tree.dead[device] else tree.cooling_w[device]
                network_w += 0.0 if tree.dead[device] else tree.network_w[device]
    feed.cooling_w, feed.network_w = cooling_w, network_w


@kernel
def switch_racks(tree: Tree, racks: Racks) -> None:
    """Power the racks that can be, and add up the load that goes without."""
    for feed in tree.feeds:
        feed.unserved_w = 0.0
    for device in range(1, len(tree.kind)):
        tree.dead[device] = tree.tripped[device] or tree.dead[tree.parent[device]]
        feed = tree.feeds[tree.building[device]]
        if tree.dead[device] or (feed.outages > 0 and not tree.support_on_backup):
            feed.unserved_w += tree.network_w[device]
        if tree.kind[device] == ROW:
            for rack in range(tree.first_rack[device], tree.last_rack[device]):
                tree.starved[rack] &= feed.outages > 0
                cut_off = tree.dead[device] or tree.starved[rack]
                racks.powered[rack] = not cut_off and tree.rack_stops[rack] == 0
                feed.unserved_w += racks.usual_w[rack] if cut_off else 0.0


@kernel
def close_building(tree: Tree, racks: Racks, building: int, steps: int, step_s: float) -> bool:
    """Sum the frame's flows and warm the breakers. Returns whether one tripped."""
    feed, levels, tripped = tree.feeds[building], _levels(tree, building), False
    for first, last in levels:
        for device in span(first, last):
            fed = (feed.outages == 0) & (not tree.dead[device])
            tree.flow_w[device] = tree.cooling_w[device] + tree.network_w[device] if fed else 0.0
    for row in span(feed.first_row, feed.last_row):
        flow_w = tree.flow_w[row]
        for rack in span(tree.first_rack[row], tree.last_rack[row]):
            flow_w += racks.mean_input_w[rack]
        tree.flow_w[row] = flow_w
        tree.flow_w[tree.parent[row]] += flow_w
    for board in span(feed.first_board, feed.last_board):
        tree.flow_w[1 + building] += tree.flow_w[board]
    tree.flow_w[1 + building] += feed.loss_sum_w / steps
    feed.loss_sum_w = 0.0
    for first, last in levels:
        tripped |= _warm_breakers(tree, first, last, steps * step_s)
    return tripped


@kernel
def _warm_breakers(tree: Tree, first: int, last: int, frame_s: float) -> bool:
    """Of one kind. Returns whether one tripped."""
    lag = -math.expm1(-frame_s / tree.taus_s[tree.kind[first] - BUILDING])
    recent, trips = -math.expm1(-frame_s / RECENT_S), 0
    for device in span(first, last):
        share = tree.flow_w[device] / tree.rating_w[device]
        tree.energy_j[device] += tree.flow_w[device] * frame_s
        tree.heat[device] = heat = warmed(tree.heat[device], share, lag)
        tree.goal_heat[device] = warmed(tree.goal_heat[device], share, recent)
        trips += (heat >= tree.trip_heat) & (not tree.tripped[device])
        tree.tripped[device] |= heat >= tree.trip_heat
    return trips > 0


@kernel
def close_site(tree: Tree) -> None:
    tree.flow_w[0] = 0.0
    for building in range(len(tree.feeds)):
        tree.flow_w[0] += tree.flow_w[1 + building]
