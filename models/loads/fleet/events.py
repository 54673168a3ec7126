"""Events of fleet life."""

from typing import TYPE_CHECKING, Literal

from powerctl.models.core.compiled import Flags
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import SpecError, key, suggest
from powerctl.models.loads.fleet.settings import Radius

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant
    from powerctl.models.plant.spec import PlantSpec


class _OnRacks(Event):
    """Its target is a job, or else a building or device."""

    needs_racks = True

    def check(self, spec: "PlantSpec") -> None:
        names = dict.fromkeys((*spec.jobs, *spec.topology.tables, *spec.topology.ids))
        if self.target is not None and self.target not in names:
            fix = suggest(self.target, names)
            raise SpecError("target", f"no job, building or device is named '{self.target}'. {fix}")

    def _racks(self, plant: "Plant") -> Flags:
        if self.target in plant.spec.jobs:
            return plant.fleet.pool.owner == plant.spec.find_jobs(self.target)[0]
        return plant.spec.topology.racks_under(self.target)


class Interruption(_OnRacks):
    """A fault in each job's first rack in the target. `duration_s` replaces the recovery time."""

    kind: Literal["interruption"]
    radius: Radius = key("replica", "What it takes out; a GPU or a rack then needs repair")

    @property
    def lasts_s(self) -> None:
        return None  # the job's recovery ends it

    def begin(self, plant: "Plant") -> None:
        racks = self._racks(plant)
        hit = [job for job in plant.fleet.jobs if job.active and racks[job.racks].any()]
        if not hit:
            plant.note("interruption_missed", self.target, "no job runs there now")
        for job in hit:
            seat = int(racks[job.racks].argmax())
            plant.fleet.strike(job, seat, "forced", self.radius, self.duration_s)
        plant.fleet.act()


class BurnIn(_OnRacks):
    """Every GPU of the target, spares too, runs at full power. Jobs give up those racks."""

    kind: Literal["burn_in"]

    def begin(self, plant: "Plant") -> None:
        plant.fleet.begin_burn_in(self, self._racks(plant))

    def end(self, plant: "Plant") -> None:
        plant.fleet.end_burn_in(self)
