"""The power tree as a device: its ratings, its utility losses, its sensors and its figures."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.models.core.commands import Commands
from powerctl.models.core.device import Device, Fields, Opening, Poll
from powerctl.models.core.events import Event
from powerctl.models.core.ledger import BUILDING_POWER, IT, LOAD, UNSERVED, USE, Channel
from powerctl.models.core.parameters import Parameters, SpecError
from powerctl.models.core.racks import METERED, NO_SUPPLY
from powerctl.models.core.spec import Spec
from powerctl.models.core.topology import BUILDING, KINDS, ROW, SWITCHBOARD
from powerctl.models.distribution.breaker import Breakers
from powerctl.models.distribution.losses import Fabric, Losses
from powerctl.models.distribution.tree import FEED, Supply, Tree
from powerctl.words import count_of


class UtilityLoss(Event):
    """The site, or the target building, loses its supply. Racks drop unless their backup copes."""

    kind: Literal["utility_loss"]

    def check(self, spec: Spec) -> None:
        if spec.topology.kind[spec.topology.find(self.target)].max() > BUILDING:
            raise SpecError("target", "the utility feeds whole buildings. Name one, or none.")


class PowerTree(Device):
    name, events = "tree", (UtilityLoss,)
    channels = (
        *(Channel(name, USE) for name in ("cooling_mw", "network_mw", "loss_mw")),
        *(UNSERVED, IT, BUILDING_POWER, Channel("cooling_mw", per="building")),
    )

    class Tables(Parameters):
        fabric: Fabric | None = None
        losses: Losses = Losses()
        breakers: Breakers = Breakers()

    def build(self, spec: Spec) -> Tree:
        nodes, racks, count = spec.topology, self.racks, len(spec.topology.ids)
        feeds, network_w = np.zeros(len(nodes.tables), FEED), np.zeros(count)
        feeds["first_rack"] = first = nodes.first_rack[1 : 1 + len(feeds)]
        feeds["last_rack"] = first + nodes.building_racks * ~racks.is_out(METERED)[first]
        for kind in (SWITCHBOARD, ROW):
            own = np.flatnonzero(nodes.kind == kind)
            edges = own[0] + np.searchsorted(nodes.building[own], range(len(feeds) + 1))
            feeds[f"first_{KINDS[kind]}"], feeds[f"last_{KINDS[kind]}"] = edges[:-1], edges[1:]
        for index, (table, feed) in enumerate(zip(nodes.tables, feeds, strict=True)):
            platform, size = spec.platform_of(table), spec.racks_each[table]
            rack_w, nameplate_w = platform.rack_kw * 1e3, platform.rack_kw * 1e3 * size
            feed["supply_idle_w"], feed["supply_per_w"] = spec.losses.supply_terms(rack_w)
            feed["distribution_per_w"] = spec.losses.distribution_share / nameplate_w
            network_w[1 + index] = spec.network_share_of(table) * nameplate_w
        self.state = Tree(
            *(self.in_force(spec, (), {}), self.places, feeds),
            *(nodes.kind, nodes.parent, nodes.building, nodes.first_rack, nodes.last_rack),
            *(spec.breakers.taus_s, spec.breakers.trip_heat),
            np.zeros(count, np.bool_),
            np.zeros(count, np.bool_),
            network_w,
            *map(np.zeros, [count] * 7),
        )
        self._rate(spec)
        self._logged = self.state.tripped.copy(), racks.is_out(NO_SUPPLY)
        return self.state

    def _rate(self, spec: Spec) -> None:
        """Set each rating: the scenario's, or what carries the nameplate and the most cooling."""
        tree, racks = self.state, self.racks
        flows_w = self.steady_flows_w(racks.rated_w * racks.gain, self.shared.rated_w)
        for index, table in enumerate(spec.topology.tables):
            if ups := spec.buildings[table].ups:
                flows_w[1 + index] = ups.most_input_w(flows_w[1 + index])
        tree.rating_w[1:] = flows_w[1:] / spec.breakers.default_loading_share
        for index, keys in enumerate(spec.buildings[table] for table in spec.topology.tables):
            for kind, rating, unit_w in (
                (ROW, keys.row_rating_kw, 1e3),
                (SWITCHBOARD, keys.switchboard_rating_mw, 1e6),
                (BUILDING, keys.rating_mw, 1e6),
            ):
                if rating is not None:
                    tree.rating_w[(tree.kind == kind) & (tree.building == index)] = rating * unit_w

    def steady_flows_w(self, bus_w: Floats, cooling_w: Floats) -> Floats:
        """Return each node's flow under steady loads on the racks' buses and on the nodes."""
        tree, nodes = self.state, self.spec.topology
        feed = np.repeat(tree.feeds[["supply_idle_w", "supply_per_w"]], nodes.building_racks)
        input_w = bus_w + feed["supply_idle_w"] * (bus_w > 0) + feed["supply_per_w"] * bus_w**2
        flow_w = nodes.sum_racks(input_w) + nodes.sum_devices(cooling_w + tree.network_w)
        loss_w = tree.feeds["distribution_per_w"] * flow_w[nodes.kind == BUILDING] ** 2
        flow_w[nodes.kind == BUILDING] += loss_w
        flow_w[0] += loss_w.sum()
        return flow_w

    def in_force(self, spec: Spec, events: Sequence[UtilityLoss], commands: Commands) -> Supply:
        """A loss of the whole site reaches the buildings through the bus, as it may island."""
        fed = np.ones(len(spec.topology.tables), np.bool_)
        own = [loss for loss in events if loss.target not in (None, "site")]
        for loss in own:
            fed &= ~spec.topology.buildings_under(loss.target)
        return Supply(fed, bool(fed.any()) and len(own) == len(events))

    def settle(self, opening: Opening) -> None:
        tree, shared, racks = self.state, self.shared, self.racks
        racks.mean_input_w[:] = it_w = racks.mean_it_w
        tree.flow_w[:] = self.steady_flows_w(it_w, opening.cooling_w)
        tree.flow_w[0] += opening.load_w
        shares = shared.spec.nameplate_shares()  # of a trace of the site's meter
        opening.building_w = tree.flow_w[tree.kind == BUILDING] + opening.load_w * shares
        shared.ledger.last[shared.places[LOAD]] = tree.flow_w[0]
        peak_it_w = racks.fixed_w + racks.gpu_count * opening.top_w
        opening.peak_w += self.steady_flows_w(peak_it_w, opening.cooling_w)[0]
        opening.load_w += self.steady_flows_w(it_w - opening.shaved_w, opening.cooling_w)[0]
        self.settle_breakers(opening)

    def settle_breakers(self, opening: Opening, ups_w: Floats | float = 0.0) -> None:
        """Set their heat by the opening flows, with what each building's UPS adds to its own."""
        tree = self.state
        tree.flow_w[tree.kind == BUILDING] += ups_w * (not self.racks.is_out(METERED).any())
        deviation_w = self.spec.topology.sum_racks(opening.deviation_w)
        heat = (tree.flow_w**2 + deviation_w**2)[1:] / tree.rating_w[1:] ** 2
        # An overload that trips has no equilibrium. It opens as if it had been at its rating.
        tree.heat[1:] = np.where(heat < tree.trip_heat, heat, np.nextafter(1.0, 0.0))

    def observe(self) -> None:
        tree, nodes, note = self.state, self.spec.topology, self.shared.note
        (was_tripped, was_dropped), dropped = self._logged, self.racks.is_out(NO_SUPPLY)
        self._logged = tree.tripped.copy(), dropped
        for node in np.flatnonzero(tree.tripped & ~was_tripped):
            breaker = f"{KINDS[tree.kind[node]]} breaker rated {tree.rating_w[node] / 1e6:.4g} MW"
            racks = tree.last_rack[node] - tree.first_rack[node]
            note("breaker_trip", nodes.ids[node], f"{breaker} dropped {count_of(racks, 'rack')}")
        by_node = nodes.sum_racks(dropped & ~was_dropped)
        for node in np.flatnonzero(by_node * (tree.kind == BUILDING)):
            detail = f"{count_of(by_node[node], 'rack')} lost power: no store could carry the load"
            note("racks_dropped", nodes.ids[node], detail)

    def layout(self) -> Fields:
        nodes = self.spec.topology
        return {
            "device_ids": nodes.ids,
            "device_kinds": tuple(map(KINDS.__getitem__, nodes.kind.tolist())),
            "device_rating_mw": self.state.rating_w / 1e6,
            "device_parent": nodes.parent,
            "device_first_rack": nodes.first_rack,
            "device_last_rack": nodes.last_rack,
        }

    def poll(self, poll: Poll) -> Fields:
        """The site's node reads the load behind site storage."""
        tree, racks, ledger = self.state, self.racks, self.shared.ledger
        node_j, node_w, load = tree.energy_j.copy(), tree.flow_w.copy(), self.shared.places[LOAD]
        node_j[0], node_w[0] = ledger.totals[load], ledger.last[load]
        mean_w = poll.mean("nodes", node_j, node_w)
        rack_w = poll.mean("racks", racks.input_j, racks.mean_input_w)
        return {
            "device_mw": (mean_w if poll.averaged else node_w) * poll.noisy_mw,
            "device_hidden_mw": np.zeros(len(node_w)),
            "_rack_kw": rack_w * (poll.bias_mw * 1e3),
        }

    def figures(self) -> Fields:
        return {"breaker_trips": int(self.state.tripped.sum())}
