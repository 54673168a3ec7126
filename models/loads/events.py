"""Events that act on jobs."""

from typing import TYPE_CHECKING, Literal

from powerctl.models.core.events import Event

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant
    from powerctl.models.plant.spec import PlantSpec


class PauseJob(Event):
    """The target job ramps down to idle, and back when the event ends."""

    needs_racks = True

    kind: Literal["pause_job"]

    def check(self, spec: "PlantSpec") -> None:
        spec.find_jobs(self.target)

    def begin(self, plant: "Plant") -> None:
        plant.state.workload.jobs["pauses"][plant.spec.find_jobs(self.target)] += 1

    def end(self, plant: "Plant") -> None:
        plant.state.workload.jobs["pauses"][plant.spec.find_jobs(self.target)] -= 1
