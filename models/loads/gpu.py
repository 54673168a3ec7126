"""What GPUs draw under a cap, and with it each rack's load."""

from powerctl.models.core.compiled import Floats, kernel, span
from powerctl.models.core.parameters import Parameters, key
from powerctl.models.core.racks import Racks
from powerctl.models.loads.wave import BUSY, REST_W


class Gpu(Parameters):
    """How GPUs follow their power limit."""

    cap_delay_s: float = key(0.1, "From a cap command to its effect", "published", ge=0, le=600)
    overshoot_share: float = key(
        0.1, "Excess over the cap as a compute phase begins", "published", ge=0, le=0.5
    )
    overshoot_s: float = key(0.05, "How long that excess lasts", "published", ge=0, le=0.25)
    spread_share: float = key(
        0.01, "Largest offset of a rack's power from its platform's", "assumed", ge=0, le=0.2
    )


@kernel
def gpu_draw_w(busy: float, rest_w: float, top_w: float) -> float:
    """Mean draw over a step that is `busy` at the cap. The cap clips the remainder too."""
    return busy * top_w + min(rest_w, max(1.0 - busy, 0.0) * top_w)


@kernel
def slots_followed(racks: Racks, first: int, last: int) -> tuple[int, int]:
    """The lowest and the highest."""
    low = high = racks.slot[first]
    for rack in span(first, last):
        low, high = min(low, racks.slot[rack]), max(high, racks.slot[rack])
    return low, high


@kernel
def step_gpus(
    racks: Racks, slots: Floats, followed: tuple[int, int], first: int, last: int
) -> None:
    """Away from a job's edges its skews all agree, which spares each rack its scalar look-up."""
    low, high = followed
    busy, rest_w, skewed = slots[low, BUSY], slots[low, REST_W], 0
    for slot in span(low, high + 1):
        skewed += (slots[slot, BUSY] != busy) | (slots[slot, REST_W] != rest_w)
    if not skewed:
        for rack in span(first, last):
            racks.gpu_w[rack] = gpu_draw_w(busy, rest_w, racks.top_w[rack])
        return
    for rack in span(first, last):
        slot = racks.slot[rack]
        racks.gpu_w[rack] = gpu_draw_w(slots[slot, BUSY], slots[slot, REST_W], racks.top_w[rack])


@kernel
def step_loads(racks: Racks, first: int, last: int) -> float:
    """Add the overhead to the GPUs. Returns the racks' total."""
    total_w = 0.0
    for rack in span(first, last):
        gpu_w = racks.gpu_w[rack]
        it_w = racks.fixed_w[rack] + racks.gpu_count[rack] * gpu_w
        racks.bus_w[rack] = it_w
        racks.gpu_sum_w[rack] += gpu_w
        total_w += it_w
    return total_w
