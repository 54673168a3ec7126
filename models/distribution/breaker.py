"""Breakers with thermal memory: τ dH/dt = m² − H, where m is load ÷ rating."""

from typing import Literal

from powerctl.models.core.compiled import kernel
from powerctl.models.core.parameters import Parameters, key

MICROLOGIC_TRIP_SHARE = 1.2
MICROLOGIC_TAU_PER_DELAY = 24.5  # fits Schneider's trip times at 1.5, 6 and 7.2 times pickup


class Breakers(Parameters):
    """The breaker of every row, switchboard and building. One that trips stays open."""

    preset: Literal["meta", "micrologic"] = key(
        "meta", "`meta` uses the four keys below; `micrologic` uses delay_s alone"
    )
    trip_share: float = key(1.05, "Steady load ÷ rating at which it trips", "assumed", ge=1, le=2)
    row_tau_s: float = key(
        421, "A row's τ; the default carries 10 % overload for 17 min", "published", ge=1
    )
    switchboard_tau_s: float = key(200, "A switchboard's τ", "assumed", ge=1)
    building_tau_s: float = key(120, "A building's τ", "assumed", ge=1)
    delay_s: float = key(8, "MicroLogic long-time delay setting", "assumed", ge=0.5, le=24)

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
    return heat + lag_share * (load_share * load_share - heat)
