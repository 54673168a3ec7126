"""What the Dimmer and the three-band controller share: their caps, and the answer to silence."""

import numpy as np

from powerctl.controllers import burn_in
from powerctl.controllers.allotment import Allotment
from powerctl.controllers.settings import ControllerSettings
from powerctl.models.core.arrays import Flags, Floats
from powerctl.models.core.signals import Command, Layout, Telemetry

SETTLING_DAMPING = 0.7
"""A settling move takes out this share of the error. The slope of load against cap is only an
estimate, and a full move could overshoot and never converge."""


class Capping:
    """Runs `law` once for each new poll. A job under a stale device falls to the safe cap."""

    allotment: Allotment

    def __init__(self, settings: ControllerSettings | None = None) -> None:
        self.settings = settings or ControllerSettings()
        self.shares: Floats = np.zeros(0)  # by job: cap ÷ limit, as last commanded
        self._layout: Layout | None = None
        self.poll = -1  # the last one that it answered
        self._resend = True

    def law(self, telemetry: Telemetry) -> Floats:
        """The next shares."""
        raise NotImplementedError

    def equilibrium(self, telemetry: Telemetry) -> Floats:
        """Shares nearer to those at which `law` would rest, given steady readings."""
        raise NotImplementedError

    def step(self, telemetry: Telemetry) -> Command | None:
        if telemetry.poll == self.poll:
            return None
        first, self.poll = self.poll < 0, telemetry.poll
        telemetry = self._follow_layout(telemetry)
        if first:
            self.shares = self.allotment.shares_in_force(telemetry)
        shares = np.minimum(self.law(telemetry), self.safe_shares(telemetry))
        shares = np.maximum(shares, self.allotment.min_share)
        if not self._resend and shares.tolist() == self.shares.tolist():
            return None
        self.shares, self._resend = shares, False
        return self._command(telemetry)

    def is_stale(self, telemetry: Telemetry) -> Flags:
        """By device. Such a reading answers no cut, so a law that heeded it would never stop."""
        return telemetry.device_age_s > telemetry.poll_s + self.settings.stale_s

    def safe_shares(self, telemetry: Telemetry) -> Floats | float:
        """Return the highest cap that stale readings allow each job."""
        if not np.count_nonzero(stale := self.is_stale(telemetry)):
            return np.inf
        safe = np.minimum(self.shares, self.settings.safe_cap_share)
        return np.where(self.allotment.jobs_under(stale), safe, np.inf)

    def settle(self, telemetry: Telemetry) -> Command:
        """Before a run: one move toward the opening equilibrium."""
        telemetry = self._follow_layout(telemetry)
        self.shares = self.allotment.shares_in_force(telemetry)
        self.shares = self.equilibrium(telemetry)
        return self._command(telemetry)

    def settling_gain(self) -> float:
        """A deep cap bites all the time, which steepens the slope by up to 1 ÷ compute_share."""
        return SETTLING_DAMPING * self.allotment.compute_share.min()

    def _follow_layout(self, telemetry: Telemetry) -> Telemetry:
        """Returns the telemetry with any burn-in as its last job."""
        if telemetry.layout is not self._layout:
            self._layout = telemetry.layout
            self.allotment = Allotment(burn_in.with_burn_in_job(telemetry.layout))
            self._resend = True  # a rack may have joined a job
            # On a site that is capping already, a burn-in starts capped.
            shares = np.append(self.shares, self.shares.min(initial=1.0))
            self.shares = shares[: len(self.allotment.limit_w)]
        self.allotment.follow_demand(telemetry)
        if self.allotment.layout is telemetry.layout:
            return telemetry
        return burn_in.with_burn_in_reading(telemetry, self.allotment.layout, self.shares[-1])

    def _command(self, telemetry: Telemetry) -> Command:
        if burn_in.NAME in telemetry.jobs:
            return burn_in.command_by_rack(telemetry.layout, self.shares)
        return Command(gpu_cap_share=dict(zip(telemetry.jobs, self.shares.tolist(), strict=True)))


def placed(telemetry: Telemetry) -> np.ndarray:
    """By job: whether it is running or may resume at any moment."""
    return np.array([job.state not in ("waiting", "finished") for job in telemetry.jobs.values()])
