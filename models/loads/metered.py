"""A load that was measured at the site's meter.

Such a trace includes the racks, their stores, the cooling, the network and the losses. So it hangs
on the site's bus, shared among the buildings by their racks' nameplate, and those parts draw
nothing more.
"""

from typing import NamedTuple

from powerctl.models.core.arrays import Flags, Floats, Records
from powerctl.models.core.compiled import inlined
from powerctl.models.core.device import Device, Opening
from powerctl.models.core.ledger import BUILDING_POWER, FEEDS, IT, JOB_POWER, UNSERVED, book
from powerctl.models.core.racks import METERED
from powerctl.models.core.spec import Spec


class Metered(NamedTuple):
    job: int  # the job whose trace it is, or -1
    share: Floats  # by building
    places: tuple[int, ...]


def without_measured_parts(spec: Spec) -> Spec:
    """Return the scenario less the cooling, network and losses that a meter's trace includes."""
    bare = {"cooling": "none", "network_share": 0.0}
    buildings = {name: keys.model_copy(update=bare) for name, keys in spec.buildings.items()}
    losses = spec.losses.model_copy(update={"distribution_share": 0.0})
    return spec.model_copy(update={"buildings": buildings, "losses": losses})


class MeteredLoad(Device):
    name, channels = "metered", (IT, UNSERVED, BUILDING_POWER, JOB_POWER)

    def build(self, spec: Spec) -> Metered:
        at_meter = self.shared.devices["jobs"].state.jobs["at_meter"]
        self.racks.mark(METERED, slice(None), at_meter.any())
        job = int(at_meter.argmax()) if at_meter.any() else -1
        return Metered(job, spec.nameplate_shares(), self.places)

    def settle(self, opening: Opening) -> None:
        workload, job = self.shared.devices["jobs"].state, self.state.job
        if job >= 0:
            levels_w = workload.opening_levels[job] * workload.jobs["envelope"][job]
            opening.load_w += levels_w.mean()
            opening.peak_w += levels_w.max()


@inlined
def step_metered(load: Metered, jobs: Records, fed: Flags, step_s: float, values: Floats) -> None:
    """Book the trace's level in watts. In a building without a supply it goes unserved."""
    it, unserved, building_power, job_power = load.places
    for building in range(len(load.share) if load.job >= 0 else 0):
        load_w = jobs[load.job].level * load.share[building]
        served_w = load_w * fed[building]
        places = it, FEEDS, building_power + building, job_power + load.job, unserved
        book(values, places, (served_w, served_w, served_w, served_w, load_w - served_w))
        jobs[load.job].it_j += served_w * step_s
