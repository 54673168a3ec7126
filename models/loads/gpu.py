"""What GPUs draw under a cap, and with it each rack's load."""

from powerctl.models.core.compiled import inlined, kernel, span
from powerctl.models.core.parameters import Parameters, Source, assumed, published
from powerctl.models.core.racks import Racks
from powerctl.models.loads.wave import BUSY, REST_W, SKEWS, Wave


class Gpu(Parameters):
    """How GPUs follow their power limit."""

    cap_delay_s: float = assumed(0.1, (0.05, 40), ge=0, le=600)
    """From a cap command to its effect."""
    overshoot_share: float = assumed(0.15, (0.1, 0.2), ge=0, le=0.5)
    """Excess draw as a compute phase begins, as a share of the GPU's limit, under any cap."""
    overshoot_s: float = published(0.05, Source.STABILIZATION, ge=0, le=0.25)
    """How long that excess lasts."""
    repay_s: float = assumed(0.5, (0.2, 0.9), ge=0.01, le=10)
    """The time over which that excess is paid back, so that the limit holds over a second."""
    spread_share: float = assumed(0.01, (0, 0.03), ge=0, le=0.2)
    """Largest offset of a rack's power from its platform's."""


@kernel
def gpu_draw_w(busy: float, rest_w: float, top_w: float) -> float:
    """Return a GPU's mean watts over a step of which the share `busy` is spent at its cap."""
    return busy * top_w + min(rest_w, max(1.0 - busy, 0.0) * top_w)


@inlined
def step_gpus(racks: Racks, wave: Wave, step: int, afresh: bool, first: int, last: int) -> None:
    """Set each rack's GPU draw from its waveform.

    Away from a job's edges all skews agree, and the loop needs no look-up and can be vectorised.
    The draw is then as it was in the step before, and is set only if that must be done `afresh`.
    """
    skewed = wave.skewed[step]
    while first < last:
        end, at = min(racks.alike_until[first], last), racks.wave[first]
        if not wave.level[step, at // SKEWS]:
            for rack in span(first, end):
                at, top_w = racks.wave[rack], racks.top_w[rack]
                racks.gpu_w[rack] = gpu_draw_w(skewed[at, BUSY], skewed[at, REST_W], top_w)
        elif afresh:
            busy, rest_w = skewed[at, BUSY], skewed[at, REST_W]
            for rack in span(first, end):
                racks.gpu_w[rack] = gpu_draw_w(busy, rest_w, racks.top_w[rack])
        first = end


@inlined
def step_loads(racks: Racks, fed: bool, first: int, last: int) -> float:
    """Add the overhead to the GPUs' draw, and return the racks' total in watts.

    While a rack runs on its battery, its GPUs are kept from overshooting their cap.
    """
    total_w = 0.0
    for rack in span(first, first if fed else last):
        racks.gpu_w[rack] = min(racks.gpu_w[rack], racks.cap_w[rack])
    for rack in span(first, last):
        gpu_w = racks.gpu_w[rack]
        racks.bus_w[rack] = it_w = racks.fixed_w[rack] + racks.gpu_count[rack] * gpu_w
        racks.gpu_sum_w[rack] += gpu_w
        total_w += it_w
    return total_w
