"""A building's standby generators, as one engine under DEGOV1 that carries the building alone."""

from typing import Any, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, Record, Records, record_type
from powerctl.models.core.compiled import inlined, kernel
from powerctl.models.core.device import J_PER_MWH, Device, Fields
from powerctl.models.core.ledger import SOURCE, Channel
from powerctl.models.core.parameters import REQUIRED, YEAR_S, Parameters, assumed, key
from powerctl.models.core.spec import Spec, supply_may_fail
from powerctl.models.sources.governor_keys import Machine
from powerctl.models.sources.governors import GOVERNOR, settle_governor, step_machine
from powerctl.models.sources.utility import STIFF

ENGINE = record_type(
    floats="rating_w trip_pu loaded_s energy_j peak_w slowest_pu trip_load_w",
    ints="starts trips",
    flags="loaded",
)
"""`trip_pu` and `slowest_pu` are errors of speed, as shares of the nominal."""


class Standby(Parameters):
    """Standby generators for the whole building, cooling included. Each copy has its own."""

    power_mw: float = key(REQUIRED, gt=0, le=1e5)
    """The most that they give together."""
    start_s: float = assumed(10, (7, 45), gt=0, le=YEAR_S)
    """From the loss of supply to taking load."""
    return_s: float = assumed(30, (10, 1800), ge=0, le=YEAR_S)
    """How long the mains must be good before the load goes back to them, without a break."""
    inertia_s: float = assumed(1.5, (0.5, 2), ge=0.05, le=100)
    """H, the energy of the turning mass ÷ the rating."""
    ramp_share_per_s: float = assumed(1, (0.4, 2), gt=0, le=1000)
    """How fast the engines' power can move, in ratings a second."""
    trip_speed_share: float = assumed(0.78, (0.7, 0.9), gt=0.5, lt=1)
    """They trip under this share of their speed, and stay out until the mains are back."""

    def uses(self, name: str, scenario: Any) -> bool:
        return supply_may_fail(scenario)

    def machine(self) -> Machine:
        """They have no droop, since they share their bus with nothing."""
        own = {"inertia_s": self.inertia_s, "ramp_share_per_s": self.ramp_share_per_s}
        return Machine(governor="degov1", droop=0, **own)


class Standbys(NamedTuple):
    places: tuple[int, ...]
    engines: Records  # by building
    governors: Records
    frequency_hz: Floats  # [step of the frame, building]; 0 without load. Empty if there are none.
    nominal_hz: float


class StandbyGenerators(Device):
    name, channels = "standby", (Channel("standby_mw", SOURCE), Channel("standby_hz"))

    class BuildingTables(Parameters):
        standby: Standby | None = None

    def build(self, spec: Spec) -> Standbys:
        tables = [spec.buildings[table].standby for table in spec.topology.tables]
        engines, governors = np.zeros(len(tables), ENGINE), np.zeros(len(tables), GOVERNOR)
        for at, keys in enumerate(tables):
            if keys:
                engines[["rating_w", "trip_pu"]][at] = (
                    keys.power_mw * 1e6,
                    keys.trip_speed_share - 1,
                )
                governors[at] = keys.machine().record()[0]
        self._logged_trips = engines["trips"].copy()
        frequency_hz = np.zeros((spec.run.frame_ticks, len(tables) * any(tables)))
        nominal_hz = float((spec.utility or STIFF).frequency_hz)
        return Standbys(self.places, engines, governors, frequency_hz, nominal_hz)

    def observe(self) -> None:
        engines = self.state.engines
        for at in np.flatnonzero(engines["trips"] > self._logged_trips):
            engine, self._logged_trips[at] = engines[at], engines["trips"][at]
            detail = (
                f"frequency fell under {(1 + engine['trip_pu']) * self.state.nominal_hz:.4g} Hz"
            )
            detail += f", with {engine['trip_load_w'] / 1e6:.4g} MW"
            detail += f" on generators rated {engine['rating_w'] / 1e6:.4g} MW"
            self.shared.note("standby_trip", self.spec.topology.building_ids[at], detail)

    def read(self, polled: Fields) -> Fields:
        if not self.state.frequency_hz.size:
            return {}
        power_w, frequency_hz = map(self.shared.ledger.last.item, self.places)
        return {"standby_mw": power_w * 1e-6, "standby_hz": frequency_hz}

    def figures(self) -> Fields:
        engines = zip(self.spec.topology.building_ids, self.state.engines, strict=True)
        return {"standby": {name: self._of(each) for name, each in engines if each["rating_w"]}}

    def _of(self, engine: Record) -> Fields:
        slowest_hz = float((1 + engine["slowest_pu"]) * self.state.nominal_hz)
        return {
            "starts": int(engine["starts"]),
            "trips": int(engine["trips"]),
            "loaded_s": round(float(engine["loaded_s"]), 6),
            "energy_mwh": float(engine["energy_j"] / J_PER_MWH),
            "peak_mw": float(engine["peak_w"] / 1e6),
            "peak_share": float(engine["peak_w"] / engine["rating_w"]),
            "frequency_min_hz": slowest_hz if engine["starts"] else None,
        }


@kernel
def step_standby(
    standbys: Standbys, building: int, step: int, on: bool, load_w: float, step_s: float
) -> bool:
    """Carry a building's load for one step, from idle if it is the first. Returns whether it trips.

    The generators carry the rest of that frame, as they do while a real relay and breaker act.
    """
    engine, governor = standbys.engines[building], standbys.governors[building]
    starting, engine.loaded = on and not engine.loaded, on
    if not on:
        return False
    if starting:
        settle_governor(governor, 0.0)
        engine.starts, engine.trip_load_w = engine.starts + 1, 0.0
    speed_pu = step_machine(governor, load_w / engine.rating_w, step_s)
    standbys.frequency_hz[step, building] = standbys.nominal_hz * (1.0 + speed_pu)
    engine.loaded_s += step_s if load_w > 0.0 else 0.0
    engine.energy_j += load_w * step_s
    engine.peak_w, engine.slowest_pu = max(engine.peak_w, load_w), min(engine.slowest_pu, speed_pu)
    if speed_pu >= engine.trip_pu or engine.trip_load_w > 0.0:
        return False
    engine.trips, engine.trip_load_w = engine.trips + 1, max(load_w, 1.0)
    return True


@inlined
def book_standby_frequency(standbys: Standbys, step: int, values: Floats) -> None:
    """Book the lowest frequency among the generators that carry load, or 0 if none does."""
    lowest_hz = 0.0
    for building in range(standbys.frequency_hz.shape[1]):
        own_hz, standbys.frequency_hz[step, building] = standbys.frequency_hz[step, building], 0.0
        lowest_hz = own_hz if lowest_hz == 0.0 or 0.0 < own_hz < lowest_hz else lowest_hz
    values[standbys.places[1]] = lowest_hz
