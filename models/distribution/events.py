"""Events that act on the supply and the stores."""

from typing import TYPE_CHECKING, Literal

from powerctl.models.core.events import Event
from powerctl.models.core.parameters import REQUIRED, YEAR_S, SpecError, key, suggest
from powerctl.models.core.topology import BUILDING

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant
    from powerctl.models.plant.spec import PlantSpec

STORES = ("capacitor", "rack_battery", "site_storage")


class Ceiling(Event):
    """The utility moves the ceiling. `duration_s` counts from when the notice runs out."""

    kind: Literal["ceiling"]
    ceiling_mw: float = key(REQUIRED, "The new ceiling", gt=0, le=1e6)
    notice_s: float = key(0, "From the announcement at at_s until it moves", ge=0, le=YEAR_S)
    ramp_s: float = key(0, "How long it takes to move, and to move back", ge=0, le=YEAR_S)
    grace_s: float = key(0, "How long after the notice the old ceiling counts", ge=0, le=YEAR_S)

    @property
    def lasts_s(self) -> float | None:
        return self.duration_s and self.notice_s + self.duration_s

    def check(self, spec: "PlantSpec") -> None:
        if self.target not in (None, "site"):
            raise SpecError("target", "the ceiling belongs to the whole site. Leave target out.")

    def begin(self, plant: "Plant") -> None:
        plant.ceiling.announce(self, plant.tick)

    def end(self, plant: "Plant") -> None:
        plant.ceiling.withdraw(self, plant.tick)


class UtilityLoss(Event):
    """The site, or the target building, loses its supply. Rack batteries ride through."""

    kind: Literal["utility_loss"]

    def check(self, spec: "PlantSpec") -> None:
        if spec.topology.kind[spec.topology.find(self.target)].max() > BUILDING:
            raise SpecError("target", "the utility feeds whole buildings. Name one, or none.")

    def begin(self, plant: "Plant") -> None:
        self._count(plant, +1)

    def end(self, plant: "Plant") -> None:
        self._count(plant, -1)

    def _count(self, plant: "Plant", change: int) -> None:
        topology = plant.spec.topology
        under = topology.devices_under(self.target)[topology.kind == BUILDING]
        plant.state.tree.feeds["outages"][under] += change
        plant.racks_changed()


class StorageOutage(Event):
    """Stores stop working. The target is a kind of store, or a device whose racks' stores stop."""

    kind: Literal["storage_outage"]

    def check(self, spec: "PlantSpec") -> None:
        declared = [store for store in STORES if getattr(spec, store)]
        if not declared or (self.target in STORES and self.target not in declared):
            missing = self.target if self.target in STORES else "store"
            raise SpecError("target", f"the site has no {missing}. Add one, or drop the event.")
        names = (*declared, *spec.topology.tables, *spec.topology.ids)
        if self.target is not None and self.target not in names:
            fix = suggest(self.target, names)
            raise SpecError("target", f"no store or device is named '{self.target}'. {fix}")

    def begin(self, plant: "Plant") -> None:
        self._count(plant, +1)

    def end(self, plant: "Plant") -> None:
        self._count(plant, -1)

    def _count(self, plant: "Plant", change: int) -> None:
        state, target = plant.state, self.target
        racks = plant.spec.topology.racks_under(None if target in STORES else target)
        if target not in ("rack_battery", "site_storage"):
            state.capacitors.outages[racks] += change
        if target not in ("capacitor", "site_storage"):
            state.batteries.outages[racks] += change
        if target in (None, "site", "site_storage"):
            state.site_store.state["outages"] += change
