"""Breakers with thermal memory: τ dH/dt = m² − H, where m is load ÷ rating."""

from typing import Literal

from powerctl.models.core.compiled import kernel
from powerctl.models.core.parameters import Parameters, Source, assumed, key, published

MICROLOGIC_TRIP_SHARE = 1.2
MICROLOGIC_TAU_PER_DELAY = 24.5  # fits Schneider's trip times at 1.5, 6 and 7.2 times pickup


class Breakers(Parameters):
    """The breaker of every row, switchboard and building. One that trips stays open."""

    preset: Literal["meta", "micrologic"] = key("meta")
    """`meta` uses the four keys below; `micrologic` uses delay_s alone."""
    trip_share: float = assumed(1.05, (1, 1.2), ge=1, le=2)
    """Steady load ÷ rating at which it trips."""
    row_tau_s: float = published(421, Source.DYNAMO, ge=1)
    """A row's τ; the default carries 10 % overload for 17 min."""
    switchboard_tau_s: float = assumed(200, (100, 421), ge=1)
    """A switchboard's τ."""
    building_tau_s: float = assumed(120, (60, 300), ge=1)
    """A building's τ."""
    delay_s: float = assumed(8, (2, 24), ge=0.5, le=24)
    """MicroLogic long-time delay setting."""

    default_loading_share: float = key(0.95, gt=0, le=1)
    """A rating that is left out is this much loaded at full power, so that nothing caps for it."""

    def uses(self, name: str, scenario: object) -> bool:
        return (name == "delay_s") == (self.preset == "micrologic")

    @property
    def trip_heat(self) -> float:
        return (self.trip_share if self.preset == "meta" else MICROLOGIC_TRIP_SHARE) ** 2

    @property
    def taus_s(self) -> tuple[float, float, float]:
        """For a building, a switchboard and a row."""
        if self.preset == "meta":
            return self.building_tau_s, self.switchboard_tau_s, self.row_tau_s
        tau_s = MICROLOGIC_TAU_PER_DELAY * self.delay_s
        return tau_s, tau_s, tau_s


@kernel
def warmed(heat: float, load_share: float, lag_share: float) -> float:
    """Return a breaker's heat H after one frame of τ dH/dt = m² − H, which is dimensionless.

    This is the usual thermal model of a long-time trip. It fits the trip times in Schneider's
    MicroLogic bulletin 48049-137-05.
    """
    return heat + lag_share * (load_share * load_share - heat)
