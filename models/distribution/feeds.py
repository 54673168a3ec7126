"""Feeds from the site's bus to its buildings, each with a breaker of its own."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags, Floats, Ints, Record, Records, record_type
from powerctl.models.core.commands import Commands
from powerctl.models.core.compiled import inlined, kernel
from powerctl.models.core.device import Device, Fields, Opening, Poll
from powerctl.models.core.events import Event
from powerctl.models.core.ledger import BUILDING_POWER, Channel
from powerctl.models.core.parameters import REQUIRED, Name, Parameters, SpecError, key, suggest
from powerctl.models.core.spec import Spec
from powerctl.models.distribution.breaker import warmed

MAX_FEEDS = 200
BREAKER = record_type(
    floats="rating_w heat open_j energy_j frame_j peak_w peak_at_s", flags="tripped"
)
"""`open_j` is the energy of the open frame, and `frame_j` is `energy_j` as the last whole frame
ended. `peak_w` is the highest mean of a whole frame."""


class Feed(Parameters):
    """A line from the site's bus to the buildings that list it. Its breaker is like theirs."""

    rating_mw: float = key(REQUIRED, gt=0, le=1e6)
    """Of its breaker."""


class FeedLoss(Event):
    """The target feed, or every feed, goes dead. Its buildings' other feeds take its load."""

    kind: Literal["feed_loss"]

    def check(self, spec: Spec) -> None:
        if not spec.feeds:
            problem = "the site has no feeds. Add [feeds.NAME] tables, or use a utility_loss."
            raise SpecError("target", problem)
        if self.target is not None and self.target not in spec.feeds:
            fix = suggest(self.target, spec.feeds)
            raise SpecError("target", f"no feed is named '{self.target}'. {fix}")


class FeedState(NamedTuple):
    setting: Flags  # by feed, whether an event has taken it out
    places: tuple[int, ...]
    breakers: Records  # by feed
    # A link joins a building to one of its feeds. Those of building b start at first_link[b].
    first_link: Ints
    link_feed: Ints
    link_share: Floats  # of its building's load
    tau_s: float
    trip_heat: float


class Feeds(Device):
    name, events = "feeds", (FeedLoss,)
    channels = BUILDING_POWER, Channel("power_mw", per="feed")

    class Tables(Parameters):
        feeds: dict[Name, Feed] = key({}, max_length=MAX_FEEDS)

    class BuildingTables(Parameters):
        feeds: list[str] = key([], max_length=MAX_FEEDS)
        """Its load is shared equally among those that are live; default: straight from the bus."""

    @classmethod
    def check_keys(cls, spec: Spec) -> None:
        for building, keys in spec.buildings.items():
            for name in keys.feeds:
                place = f"buildings.{building}.feeds"
                if name not in spec.feeds:
                    fix = suggest(name, spec.feeds) if spec.feeds else f"Add [feeds.{name}]."
                    raise SpecError(place, f"no feed is named '{name}'. {fix}")
                if keys.feeds.count(name) > 1:
                    raise SpecError(place, f"'{name}' is listed twice. List each feed once.")

    def build(self, spec: Spec) -> FeedState:
        names, breakers = list(spec.feeds), np.zeros(len(spec.feeds), BREAKER)
        breakers["rating_w"] = [keys.rating_mw * 1e6 for keys in spec.feeds.values()]
        listed = [spec.buildings[table].feeds for table in spec.topology.tables]
        link_feed = np.array([names.index(name) for each in listed for name in each], np.int64)
        self._logged, self._cut_off = breakers["tripped"].copy(), np.zeros(len(listed), np.bool_)
        return FeedState(
            *(self.in_force(spec, (), {}), self.places, breakers),
            *(np.cumsum([0, *map(len, listed)]), link_feed),
            np.array([1 / len(each) for each in listed for _ in each], np.float64),
            *(float(spec.breakers.taus_s[0]), float(spec.breakers.trip_heat)),
        )

    def in_force(self, spec: Spec, events: Sequence[FeedLoss], commands: Commands) -> Flags:
        lost = {each.target for each in events}
        return np.array([bool(lost & {None, name}) for name in spec.feeds], np.bool_)

    @property
    def ids(self) -> list[str]:
        """A feed goes by its name, unless a building has that name too."""
        taken = {*self.spec.buildings, *self.spec.topology.building_ids, "site"}
        return [f"feed.{name}" if name in taken else name for name in self.spec.feeds]

    def _carried_w(self, building_w: Floats) -> Floats:
        feeds = self.state
        link_w = np.repeat(building_w, np.diff(feeds.first_link)) * feeds.link_share
        return np.bincount(feeds.link_feed, link_w, len(feeds.breakers)).astype(np.float64)

    def settle(self, opening: Opening) -> None:
        breakers, nodes = self.state.breakers, self.spec.topology
        deviation_w = nodes.sum_racks(opening.deviation_w)[1 : 1 + len(nodes.tables)]
        self._opening_w = self._carried_w(opening.building_w)
        heat = (self._opening_w**2 + self._carried_w(deviation_w) ** 2) / breakers["rating_w"] ** 2
        breakers["heat"] = np.where(heat < self.state.trip_heat, heat, np.nextafter(1.0, 0.0))

    def observe(self) -> None:
        if not self.spec.feeds:
            return
        breakers, note = self.state.breakers, self.shared.note
        for feed in np.flatnonzero(breakers["tripped"] & ~self._logged):
            detail = f"feed breaker rated {breakers['rating_w'][feed] / 1e6:.4g} MW opened"
            note("breaker_trip", self.ids[feed], detail)
        self._logged = breakers["tripped"].copy()
        live = ~(self.setting | breakers["tripped"])[self.state.link_feed]
        by_building = np.split(live, self.state.first_link[1:-1])
        for at, name in enumerate(self.spec.topology.building_ids):
            was, self._cut_off[at] = self._cut_off[at], len(by_building[at]) > 0
            self._cut_off[at] &= not by_building[at].any()
            if self._cut_off[at] != was:
                note("feeds_back" if was else "feeds_lost", name, "" if was else "none is live")

    def poll(self, poll: Poll) -> Fields:
        if not self.spec.feeds:
            return {}
        mean_w = poll.mean(self.name, self.state.breakers["energy_j"], self._opening_w)
        read_mw = (mean_w * poll.bias_mw).tolist()
        return {f"feed.{name}.power_mw": read_mw[at] for at, name in enumerate(self.spec.feeds)}

    def figures(self) -> Fields:
        by_feed = {
            name: {
                "rating_mw": float(each["rating_w"] / 1e6),
                "mean_mw": float(each["energy_j"] / 1e6 / (self.shared.time_s or 1)),
                "peak_mw": float(each["peak_w"] / 1e6),
                "tripped": bool(each["tripped"]),
            }
            for name, each in zip(self.spec.feeds, self.state.breakers, strict=True)
        }
        return {"feeds": by_feed, "breaker_trips": int(self.state.breakers["tripped"].sum())}


@inlined
def share_feeds(feeds: FeedState, building: int) -> bool:
    """Share a building's load among its live feeds. Returns whether it still reaches the bus."""
    links, live = range(feeds.first_link[building], feeds.first_link[building + 1]), 0
    for link in links:
        feed = feeds.link_feed[link]
        is_live = not (feeds.setting[feed] or feeds.breakers[feed].tripped)
        feeds.link_share[link] = 1.0 if is_live else 0.0
        live += is_live
    for link in links:
        feeds.link_share[link] /= max(live, 1)
    return live > 0 or len(links) == 0


@inlined
def step_feeds(feeds: FeedState, step_s: float, values: Floats) -> None:
    """Book each feed's part of what the buildings drew in this step."""
    building_at, feed_at = feeds.places
    for building in range(len(feeds.first_link) - 1 if len(feeds.link_feed) else 0):
        for link in range(feeds.first_link[building], feeds.first_link[building + 1]):
            power_w = feeds.link_share[link] * values[building_at + building]
            values[feed_at + feeds.link_feed[link]] += power_w
            feeds.breakers[feeds.link_feed[link]].open_j += power_w * step_s


@kernel
def close_feeds(feeds: FeedState, clock: Record) -> bool:
    """Warm the feeds' breakers by the frame's mean load. Returns whether one tripped."""
    frame_s, trips = clock.frame_steps * clock.step_s, 0
    for each in feeds.breakers:
        share = each.open_j / frame_s / each.rating_w
        each.energy_j, each.open_j = each.energy_j + each.open_j, 0.0
        each.heat = warmed(each.heat, share, -math.expm1(-frame_s / feeds.tau_s))
        if each.heat >= feeds.trip_heat and not each.tripped:
            each.tripped, trips = True, trips + 1
        if clock.tick % clock.frame_ticks == 0:
            mean_w = (each.energy_j - each.frame_j) / (clock.frame_ticks * clock.step_s)
            each.frame_j = each.energy_j
            if mean_w > each.peak_w * (1 + 1e-9):  # so that rounding does not move its time
                each.peak_w, each.peak_at_s = mean_w, clock.tick * clock.step_s
    return trips > 0
