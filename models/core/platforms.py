"""Rack platforms, as data."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from powerctl.models.core.parameters import REQUIRED, Parameters, Source, assumed, key, published

# The speed of a whole training step against cap ÷ limit. docs/models.md gives the sources.
LOWEST_MEASURED_CAP_SHARE = 0.25
A100_SPEED = [[0.25, 0.19], [0.5, 0.63], [0.625, 0.78], [0.75, 0.865], [0.875, 0.94], [1.0, 1.0]]
"""Emerald AI's pre-training, which lies between their fine-tuning and the Zeus project's jobs."""
BLACKWELL_SPEED = [
    [0.25, 0.19],
    [0.41, 0.496],
    [0.5, 0.613],
    [0.636, 0.77],
    [0.8333, 0.95],
    [1.0, 1.0],
]
"""One B300 and Meta's one point. Under 0.41 it is the A100's."""
SLOWEST_SPEED = [
    [0.25, 0.16],
    [0.5, 0.46],
    [0.58, 0.56],
    [0.67, 0.7],
    [0.75, 0.83],
    [0.875, 0.905],
    [1.0, 1.0],
]
FASTEST_SPEED = [
    [0.25, 0.25],
    [0.5, 0.815],
    [0.625, 0.91],
    [0.75, 0.955],
    [0.875, 0.99],
    [1.0, 1.0],
]
"""These two enclose every measured curve of LLM training that we know."""
MAX_SPEED_POINTS = 32
PLATE_LIMIT_W = 1400
H100_COOLING = {
    "liquid_share": (0.75, (0.7, 0.85)),
    "plate_w_k": (153, (63, 250)),
    "junction_k_w": (0.033, (0.026, 0.037)),
}
"""Each key's value and plausible range. docs/cooling.md gives the measurements behind them."""
_LENGTH = Field(min_length=2, max_length=MAX_SPEED_POINTS)


def _rising(table: list[list[float]]) -> list[list[float]]:
    pairs = all(len(point) == 2 and min(point) > 0 for point in table) and table[-1] == [1, 1]
    if not pairs or any(a[0] >= b[0] or a[1] > b[1] for a, b in pairwise(table)):
        raise ValueError("speed_by_cap must be rising positive pairs that end at [1, 1].")
    return table


SpeedTable = Annotated[list[list[float]], _LENGTH, AfterValidator(_rising)]


class Platform(Parameters):
    """A kind of rack. The table's name is what a building's `platform` refers to."""

    extends: str | None = key(None)
    """The platform that gives every key left out; default: the bundled one of this name, if any."""
    rack_kw: float = key(REQUIRED, gt=0, le=5000)
    """Nameplate, with every GPU at its limit."""
    gpu_limit_w: float = key(REQUIRED, ge=10, le=20000)
    """Highest GPU power limit."""
    gpus: int = published(72, Source.PROMETHEUS, ge=1, le=2048)
    """GPUs installed in a rack."""
    spare_gpus: int = key(0, ge=0)
    """Of those, idle spares."""
    gpu_min_w: float = published(200, Source.NVIDIA_SMI, gt=0)
    """Lowest GPU power limit that can be set."""
    gpu_idle_w: float = published(180, Source.NVIDIA_SMI, ge=0)
    """Draw of an idle GPU."""
    speed_by_cap: SpeedTable = assumed(BLACKWELL_SPEED, (SLOWEST_SPEED, FASTEST_SPEED))
    """Rising [cap ÷ limit, speed] pairs for a whole training step, ending at [1, 1]."""
    liquid_share: float = assumed(0.9, (0.85, 1), ge=0, le=1)
    """Of a rack's heat; at least its GPUs' goes to liquid."""
    throttle_c: float = published(87, Source.NVIDIA_SMI, ge=60, le=130)
    """A GPU slows itself to stay under this."""
    shutdown_c: float = published(92, Source.NVIDIA_SMI, ge=60, le=140)
    """Its rack shuts down at this."""
    plate_w_k: float = assumed(105, (63, 250), ge=20, le=1000)
    """UA of a cold plate, for each 1,400 W of a higher limit."""
    junction_k_w: float = assumed(0.012, (0.006, 0.017), ge=0.003, le=0.1)
    """From die to plate, the fast stage of a GPU's warming; divided likewise for a higher limit."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.spare_gpus >= self.gpus:
            raise ValueError("spare_gpus leaves no GPU to work. Set it below gpus.")
        if not self.gpu_idle_w <= self.gpu_min_w < self.gpu_limit_w:
            raise ValueError(
                "GPU powers are out of order. Keep gpu_idle_w ≤ gpu_min_w < the limit."
            )
        if self.overhead_w < 0:
            gpus_kw = self.gpus * self.gpu_limit_w / 1e3
            raise ValueError(f"its GPUs alone draw {gpus_kw:g} kW. Raise rack_kw to at least that.")
        if self.shutdown_c <= self.throttle_c:
            raise ValueError("it would shut down before it throttles. Raise shutdown_c.")
        return self

    def plausible(self, name: str) -> tuple[Any, Any] | None:
        """The H100's own values have their own ranges, on any platform that takes them over."""
        value, ends = H100_COOLING.get(name, (None, None))
        return ends if getattr(self, name) == value else super().plausible(name)

    @property
    def working_gpus(self) -> int:
        return self.gpus - self.spare_gpus

    @property
    def overhead_w(self) -> float:
        """CPUs, switches and fans: the nameplate less all GPUs at their limit."""
        return self.rack_kw * 1e3 - self.gpus * self.gpu_limit_w

    @property
    def fixed_w(self) -> float:
        """What a rack draws apart from its working GPUs."""
        return self.overhead_w + self.spare_gpus * self.gpu_idle_w

    @property
    def working_w(self) -> float:
        """A rack's full working load: working GPUs at their limit, spares idle."""
        return self.fixed_w + self.working_gpus * self.gpu_limit_w

    @property
    def share_per_level(self) -> float:
        return self.working_w / (self.working_gpus * self.gpu_limit_w)

    @property
    def plate_scale(self) -> float:
        """A GPU that draws more than a GB300 is assumed to have a package to match."""
        return max(self.gpu_limit_w / PLATE_LIMIT_W, 1.0)

    def max_swing(self, compute_level: float = 1.0) -> float:
        """Return the swing of a rack whose GPUs fall from that share of their limit to idle."""
        computing_w = self.working_gpus * compute_level * self.gpu_limit_w
        return (computing_w - self.working_gpus * self.gpu_idle_w) / (self.fixed_w + computing_w)


NVL72 = ("catalina", "clemente", "san-miguel")  # their 8 spares are from Source.PROMETHEUS
BUNDLED = {
    "catalina": Platform(
        rack_kw=120, gpu_limit_w=1200, spare_gpus=8, gpu_idle_w=166, liquid_share=0.85
    ),
    "clemente": Platform(rack_kw=135, gpu_limit_w=1400, spare_gpus=8),
    "san-miguel": Platform(rack_kw=175, gpu_limit_w=1800, spare_gpus=8, liquid_share=1),
    # Four 8-GPU nodes, each at the 7.2 kW that MLPerf's GPT-3 logs show. Its GPUs are given cold
    # plates, and the rest of its heat goes to air.
    "hgx-h100": Platform(
        rack_kw=28.8,
        gpu_limit_w=700,
        gpus=32,
        spare_gpus=0,
        gpu_idle_w=69,
        speed_by_cap=A100_SPEED,
        liquid_share=H100_COOLING["liquid_share"][0],
        plate_w_k=H100_COOLING["plate_w_k"][0],
        junction_k_w=H100_COOLING["junction_k_w"][0],
    ),
}
