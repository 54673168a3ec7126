"""Generators behind the meter: their keys, their trips, and their part in the run's figures."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from powerctl.models.core.commands import Commands
from powerctl.models.core.device import Device, Fields, Opening
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import (
    REQUIRED,
    Name,
    Parameters,
    SpecError,
    assumed,
    key,
    suggest,
)
from powerctl.models.core.spec import Spec
from powerctl.models.sources.bus import GENERATION
from powerctl.models.sources.governor_keys import Machine
from powerctl.models.sources.governors import GOVERNOR
from powerctl.models.sources.station import GROUP, Station
from powerctl.models.sources.utility import STIFF

MAX_TABLES, MAX_UNITS = 32, 10_000
TRIP_SHARE = 0.05  # of the nominal frequency, each way, where a table sets no relay of its own


class Generator(Machine):
    """Like generators on the site bus, which run all the time."""

    count: int = key(1, ge=1, le=MAX_UNITS)
    """How many units."""
    power_mw: float = key(REQUIRED, ge=1e-3, le=1e5)
    """Rating of each unit, and its per-unit base."""
    dispatch_mw: float | None = key(None, ge=0, le=1e6, live=True)
    """Output of all together while the utility is connected; default: all that they can give."""
    restore_s: float | None = key(None, ge=1, le=86400)
    """Time constant of an island's return to its nominal frequency; default: droop alone."""
    under_frequency_hz: float | None = key(None, ge=0, le=70)
    """They trip under this; default: 5 % under the nominal."""
    over_frequency_hz: float | None = key(None, ge=40, le=200)
    """And over this; default: 5 % over the nominal."""
    trip_delay_s: float = assumed(1, (0.2, 10), ge=0, le=3600)
    """For how long the frequency must stay outside those."""

    @property
    def most_mw(self) -> float:
        return self.count * self.power_mw * self.max_load_share

    @property
    def least_mw(self) -> float:
        return self.count * self.power_mw * (self.min_load_share or 0)

    @property
    def output_mw(self) -> float:
        """What they give beside the utility, which is never less than their least load."""
        return self.most_mw if self.dispatch_mw is None else max(self.dispatch_mw, self.least_mw)

    def relays_hz(self, nominal_hz: float) -> tuple[float, float]:
        under_hz, over_hz = self.under_frequency_hz, self.over_frequency_hz
        under_hz = nominal_hz * (1 - TRIP_SHARE) if under_hz is None else under_hz
        return under_hz, over_hz or nominal_hz * (1 + TRIP_SHARE)

    def uses(self, name: str, scenario: Any) -> bool:
        """Beside the utility, the governors act only on a trip or a change of dispatch."""
        moved = scenario.event_kinds & {"utility_loss", "frequency_excursion", "generator_trip"}
        keys_set = (each.key for each in scenario.events if each.kind == "set")
        dispatched = any(each.startswith("generators.") for each in keys_set)
        return bool(moved) or dispatched or scenario.is_island

    def check(self, place: str, spec: Spec) -> None:
        utility = spec.utility or STIFF
        if (self.dispatch_mw or 0) > self.most_mw * (1 + 1e-9):
            problem = f"these units give at most {self.most_mw:g} MW together. Lower it."
            raise SpecError(f"{place}.dispatch_mw", problem)
        if self.droop < 0.001 and utility.connected:
            problem = "with no droop, a generator cannot hold a dispatch beside the utility."
            raise SpecError(f"{place}.droop", f"{problem} Raise it to 0.001 or more.")
        under_hz, over_hz = self.relays_hz(utility.frequency_hz)
        if not under_hz < utility.frequency_hz < over_hz:
            name = "under" if under_hz >= utility.frequency_hz else "over"
            problem = f"they would trip at the nominal {utility.frequency_hz:g} Hz. Set it {name}."
            raise SpecError(f"{place}.{name}_frequency_hz", problem)


class GeneratorTrip(Event):
    """Generators leave the bus. The target is a generator table. Counts that overlap add up."""

    kind: Literal["generator_trip"]
    count: int | None = key(None, ge=1, le=MAX_UNITS)
    """Units lost from each table that it names; default: all."""

    def check(self, spec: Spec) -> None:
        if not spec.generators:
            raise SpecError("kind", "the site has no [generators]. Add some, or drop the event.")
        if self.target not in (None, *spec.generators):
            fix = suggest(self.target or "", spec.generators)
            raise SpecError("target", f"no generator table is named '{self.target}'. {fix}")
        most = max(keys.count for name, keys in spec.generators.items() if self.reaches(name))
        if (self.count or 0) > most:
            raise SpecError("count", f"that table has only {most} units. Lower it.")

    def reaches(self, table: str) -> bool:
        return self.target in (None, table)

    def replaces(self, other: Event) -> bool:
        return False


class Generators(Device):
    name, events, channels = "generators", (GeneratorTrip,), (GENERATION,)

    class Tables(Parameters):
        generators: dict[Name, Generator] = key({}, max_length=MAX_TABLES)

    @classmethod
    def check_keys(cls, spec: Spec) -> None:
        for name, keys in spec.generators.items():
            keys.check(f"generators.{name}", spec)
        store = spec.site_storage
        forms = store and store.enabled and store.forms_grid(spec)
        if spec.is_island and not (spec.generators or forms):
            problem = "this island has no supply. Add [generators.NAME], or a [site_storage] that "
            raise SpecError("utility.connected", f"{problem}is enabled and grid-forming.")

    def build(self, spec: Spec) -> Station:
        tables, nominal_hz = spec.generators.values(), (spec.utility or STIFF).frequency_hz
        units, groups = np.zeros(len(tables), GOVERNOR), np.zeros(len(tables), GROUP)
        for index, keys in enumerate(tables):
            units[index], group = keys.record()[0], groups[index]
            group["unit_w"], group["trip_delay_s"] = keys.power_mw * 1e6, keys.trip_delay_s
            group["under_hz"], group["over_hz"] = keys.relays_hz(nominal_hz)
            if keys.restore_s and keys.droop:
                group["restore_per_s"] = 1 / (keys.droop * keys.restore_s)
        self._logged = groups["tripped"].copy()
        return Station(units, groups)

    def in_force(
        self, spec: Spec, events: Sequence[GeneratorTrip], commands: Commands
    ) -> list[tuple[int, float]]:
        """By table, the units that no event has taken out, and the dispatch in watts."""
        return [
            (
                max(keys.count - sum(e.count or keys.count for e in events if e.reaches(name)), 0),
                1e6 * (keys.most_mw if keys.dispatch_mw is None else keys.dispatch_mw),
            )
            for name, keys in spec.generators.items()
        ]

    def follow(self, setting: list[tuple[int, float]]) -> None:
        self.setting = setting
        for group, each in zip(self.state.groups, setting, strict=True):
            group["in_service"], group["dispatch_w"] = each

    def settle(self, opening: Opening) -> None:
        """An island opens at its nominal frequency, with all units at one share of their limit."""
        (units, groups), now = self.state, self.shared.devices["bus"].state.now[0]
        if now["islanded"] and now["inertia_j"]:
            opening.generation_w = opening.load_w - opening.supplied_w
            shares = units["max_load_share"] * opening.generation_w / now["available_w"]
        else:
            shares = units["reference_pu"].copy()
            opening.generation_w = float(shares @ (groups["running"] * groups["unit_w"]))
        groups["opening_pu"], groups["opening"] = shares, True
        opening.islanded = bool(now["islanded"])
        self.shared.ledger.last[self.places[0]] = opening.generation_w

    def observe(self) -> None:
        groups, logged = self.state.groups, self._logged
        self._logged = groups["tripped"].copy()
        for name, group, was_logged in zip(self.spec.generators, groups, logged, strict=True):
            if group["tripped"] and not was_logged:
                side = "under" if group["trip_hz"] < group["under_hz"] else "over"
                detail = f"the frequency reached {group['trip_hz']:.2f} Hz, {side} the generators' "
                detail += f"limit of {group[f'{side}_hz']:g} Hz"
                self.shared.note("frequency_trip", name, detail)

    def figures(self) -> Fields:
        tables = zip(self.spec.generators.items(), self.state.groups, strict=True)
        return {
            "generation_mean_mw": self.shared.mean_mw("generation_mw"),
            "generators": {
                name: {
                    "count": keys.count,
                    "running": int(group["running"]),
                    "tripped_on_frequency": bool(group["tripped"]),
                    "peak_load_share": float(group["peak_pu"]),
                }
                for (name, keys), group in tables
            },
        }
