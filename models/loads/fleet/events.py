"""Events of fleet life."""

from typing import Literal

from powerctl.models.core.events import Event
from powerctl.models.core.parameters import SpecError, key, suggest
from powerctl.models.core.spec import Spec
from powerctl.models.loads.fleet.settings import Radius


class _OnRacks(Event):
    """Its target is a job, or else a building or device."""

    needs_racks = True

    def check(self, spec: Spec) -> None:
        names = dict.fromkeys((*spec.jobs, *spec.topology.tables, *spec.topology.ids))
        if self.target is not None and self.target not in names:
            fix = suggest(self.target, names)
            raise SpecError("target", f"no job, building or device is named '{self.target}'. {fix}")


class Interruption(_OnRacks):
    """A fault in each job's first rack in the target. `duration_s` replaces the recovery time."""

    instant = True  # the job's recovery ends it

    kind: Literal["interruption"]
    radius: Radius = key("replica")
    """What it takes out; a GPU or a rack then needs repair."""


class BurnIn(_OnRacks):
    """Every GPU of the target, spares too, runs at full power. Jobs give up those racks."""

    kind: Literal["burn_in"]
