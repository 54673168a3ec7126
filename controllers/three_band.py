"""Dynamo's three bands: cap above the first, down to the second, and uncap below the third."""

import numpy as np

from powerctl.controllers.capping import Capping, placed
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Telemetry


class ThreeBand(Capping):
    _moved = False

    def law(self, telemetry: Telemetry) -> Floats:
        # The poll after a move still holds some of the load from before it.
        shares = self.shares if self._moved else self._bands(telemetry)
        self._moved = not np.allclose(shares, self.shares)
        return shares

    def _bands(self, telemetry: Telemetry) -> Floats:
        keys, load_mw, limit_mw = self.settings, telemetry.device_mw, _limits_mw(telemetry)
        over = (load_mw > keys.cap_above_share * limit_mw) & ~self.is_stale(telemetry)
        cut_mw = np.where(over, keys.cap_to_share * limit_mw - load_mw, np.inf)
        most = np.minimum(self.shares, self.safe_shares(telemetry))  # a cut raises no cap
        cut = self.allotment.allot(self.shares, cut_mw, placed(telemetry), keys.floor_share, most)
        held = self.allotment.jobs_under(load_mw >= keys.uncap_below_share * limit_mw)
        held |= telemetry.utility_lost
        return np.where(held, np.minimum(cut, self.shares), 1.0)

    def equilibrium(self, telemetry: Telemetry) -> Floats:
        keys, load_mw, limit_mw = self.settings, telemetry.device_mw, _limits_mw(telemetry)
        if (self.shares == 1).all() and (load_mw <= keys.cap_above_share * limit_mw).all():
            return self.shares
        change_mw = self.settling_gain() * (keys.cap_to_share * limit_mw - load_mw)
        return self.allotment.allot(self.shares, change_mw, placed(telemetry), keys.floor_share)


def _limits_mw(telemetry: Telemetry) -> Floats:
    site_mw = telemetry.most_load_mw(telemetry.ceiling_mw)
    return np.concatenate([[site_mw], telemetry.layout.device_rating_mw[1:]])
