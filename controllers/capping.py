"""What the Dimmer and the three-band controller share: their caps, and the answer to silence."""

import numpy as np

from powerctl.controllers.allotment import Allotment
from powerctl.controllers.settings import ControllerSettings
from powerctl.models.signals import Command, Floats, Layout, Telemetry


class Capping:
    """Runs `law` once for each new poll. A job under a stale device falls to the safe cap."""

    allotment: Allotment
    shares: Floats  # by job: cap ÷ limit, as last commanded

    def __init__(self, settings: ControllerSettings | None = None) -> None:
        self.settings = settings or ControllerSettings()
        self._layout: Layout | None = None
        self._poll = -1
        self._resend = True

    def law(self, telemetry: Telemetry) -> Floats:
        """The next shares."""
        raise NotImplementedError

    def equilibrium(self, telemetry: Telemetry) -> Floats:
        """Shares nearer to those at which `law` would rest, given steady readings."""
        raise NotImplementedError

    def step(self, telemetry: Telemetry) -> Command | None:
        if telemetry.poll == self._poll:
            return None
        first, self._poll = self._poll < 0, telemetry.poll
        self._follow_layout(telemetry)
        if first:
            self.shares = self.allotment.shares_in_force(telemetry)
        shares = self.law(telemetry)
        stale = telemetry.device_age_s > telemetry.poll_s + self.settings.stale_s
        if stale.any():
            safe = np.minimum(np.minimum(shares, self.shares), self.settings.safe_cap_share)
            shares = np.where(self.allotment.jobs_under(stale), safe, shares)
        shares = np.maximum(shares, self.allotment.min_share)
        if not self._resend and np.array_equal(shares, self.shares):
            return None
        self.shares, self._resend = shares, False
        return self._command(telemetry)

    def settle(self, telemetry: Telemetry) -> Command:
        """Before a run: one move toward the opening equilibrium."""
        self._follow_layout(telemetry)
        self.shares = self.allotment.shares_in_force(telemetry)
        self.shares = self.equilibrium(telemetry)
        return self._command(telemetry)

    def _follow_layout(self, telemetry: Telemetry) -> None:
        if telemetry.layout is not self._layout:
            self._layout, self.allotment = telemetry.layout, Allotment(telemetry.layout)
            self._resend = True  # a rack may have joined a job

    def _command(self, telemetry: Telemetry) -> Command:
        return Command(gpu_cap_share=dict(zip(telemetry.jobs, self.shares.tolist(), strict=True)))


def placed(telemetry: Telemetry) -> np.ndarray:
    """By job: whether it is running or may resume at any moment."""
    return np.array([job.state not in ("waiting", "finished") for job in telemetry.jobs.values()])
