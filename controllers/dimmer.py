"""A Dimmer-style controller, which eases GPU caps down as any device or the site nears its limit.

The law is our own. At each new poll, for the site and for every breaker:

    load   = the reading behind all stores, as if resting jobs trained, averaged over average_s
    error  = target_share × limit − load                                             (MW)
    change = gain × error                                                            (MW)

`Allotment` turns those changes into one cap for each job, by priority. A cap then moves by at most
step_down_w or step_up_w. This is integral control with a rate limit.
"""

from collections import deque
from functools import reduce

import numpy as np

from powerctl.controllers.capping import Capping, placed
from powerctl.controllers.reserve import DELIVERY_FACTOR, Reserve
from powerctl.controllers.settings import ControllerSettings
from powerctl.controllers.trailing import Trailing
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Telemetry

STORAGE_LOSS_SHARE, MAX_LOSS_POWER_SHARE = 0.005, 0.1
"""The room left for site storage to make good its losses: this share of the ceiling, but no more
than this share of its inverter, which at 92 % round trip loses less than that even flat out."""
RECHARGE_S, MAX_RECHARGE_SHARE = 600.0, 0.03
"""It also leaves room to win back missing charge in this time, up to this share of the ceiling."""
TROUGH_BELOW_SHARE = 0.97
"""GPUs that averaged less than this share of their cap spent part of the poll not computing. The
3 % allows for the racks' power offsets and for the edges of a phase."""


class Dimmer(Capping):
    def __init__(self, settings: ControllerSettings | None = None) -> None:
        super().__init__(settings)
        self._reserve = Reserve()
        self._loads_mw: deque[Floats] = deque()
        self._peaks_mw: deque[float] = deque()
        self._wait_until_s: dict[str, float] = {}
        self._unseen_mw = Trailing()  # the reserve, less what the caps have added so far
        self._added_mw, self._drawn_shares = 0.0, np.zeros(0)

    def law(self, telemetry: Telemetry) -> Floats:
        """Return each job's next cap, as a share of its GPUs' limit."""
        keys, allotment = self.settings, self.allotment
        error_mw = self._error_mw(telemetry, *self._averaged(telemetry))
        error_mw[self.is_stale(telemetry)] = np.inf
        rising = self._may_rise(telemetry)
        most = np.minimum(np.where(rising, 1.0, self.shares), self.safe_shares(telemetry))
        wanted = self._allot(telemetry, keys.gain * error_mw, most)

        highest = self.shares + rising * keys.step_up_w / allotment.limit_w
        lowest = np.minimum(self.shares, allotment.level) - keys.step_down_w / allotment.limit_w
        return np.minimum(np.maximum(wanted, lowest), highest)

    def equilibrium(self, telemetry: Telemetry) -> Floats:
        """Return caps nearer to rest. A job with long phases must fit while it computes."""
        under_w = [
            (drawn_w - job.gpu_w) * (job.rest_share < 1)
            for job, drawn_w in zip(telemetry.jobs.values(), self._drawn_w(telemetry), strict=True)
        ]
        busy_mw = self.allotment.gpus @ (self._slow() * under_w) * DELIVERY_FACTOR / 1e6
        load_mw = telemetry.device_mw + busy_mw
        error_mw = self._error_mw(telemetry, load_mw, self._opening_peak_mw(telemetry))
        return self._allot(telemetry, self.settling_gain() * error_mw)

    def _opening_peak_mw(self, telemetry: Telemetry) -> float:
        """A settled site reads its instant peak, of which a long window shows only a part."""
        allotment, mean_mw = self.allotment, telemetry.device_mw.item(0)
        logged = (allotment.trough_s == 0) & (allotment.compute_share < 1)  # with unknown phases
        seen = allotment.compute_s.max() / telemetry.layout.ceiling_window_s
        if seen >= 1 or logged.any() or telemetry.layout.ceiling_window_s <= telemetry.poll_s:
            return telemetry.load_peak_mw
        return mean_mw + seen * (telemetry.load_peak_mw - mean_mw)

    def _may_rise(self, telemetry: Telemetry) -> np.ndarray:
        """Return, for each job, whether its cap may rise.

        It may not while the job is paused or in a long trough, nor in a utility loss: the load is
        low only for now, and the job would resume above the ceiling.
        """
        average_s, slow, rising = self.settings.average_s, self._slow(), []
        drawn_w = self._drawn_w(telemetry)
        for index, (name, job) in enumerate(telemetry.jobs.items()):
            in_trough = slow[index] and job.gpu_w < TROUGH_BELOW_SHARE * drawn_w[index]
            if telemetry.utility_lost or in_trough:  # and until that has left the average
                self._wait_until_s[name] = telemetry.time_s + average_s + telemetry.poll_s
            rested = telemetry.time_s >= self._wait_until_s.get(name, 0.0)
            rising.append(rested and job.state in ("running", "waiting"))
        return np.array(rising)

    def _drawn_w(self, telemetry: Telemetry) -> Floats:
        return self.allotment.drawn_w(np.array([job.cap_w for job in telemetry.jobs.values()]))

    def _slow(self) -> np.ndarray:
        """Return, for each job, whether its phases are too long for the average to smooth."""
        allotment, average_s = self.allotment, self.settings.average_s
        return (allotment.trough_s >= average_s) & (allotment.compute_s >= 2 * average_s)

    def _allot(self, telemetry: Telemetry, change_mw: Floats, most: Floats | float = 1.0) -> Floats:
        taking, floor = placed(telemetry), self.settings.floor_share
        shares = self.allotment.allot(self.shares, change_mw, taking, floor, most)
        if np.count_nonzero(taking) == len(taking):
            return shares
        # On a site that is capping already, a job that is yet to start will start capped.
        return np.where(taking, shares, shares[taking].min(initial=1.0))

    def _averaged(self, telemetry: Telemetry) -> tuple[Floats, float]:
        """Return the mean loads behind all stores, and the site's peak, as if none rested."""
        reserve_mw = self._reserve.missing_mw(telemetry, self.allotment, self.shares)
        self._loads_mw.append(telemetry.device_mw + telemetry.device_hidden_mw + reserve_mw)
        self._peaks_mw.append(self._peak_mw(telemetry, reserve_mw.item(0)))
        if len(self._loads_mw) > max(round(self.settings.average_s / telemetry.poll_s), 1):
            self._loads_mw.popleft()
            self._peaks_mw.popleft()
        mean_mw = reduce(np.add, self._loads_mw) / len(self._loads_mw)
        return mean_mw, max(self._peaks_mw) + self._added_mw

    def _peak_mw(self, telemetry: Telemetry, reserve_mw: float) -> float:
        """Return the peak with the reserve, and less what the caps' moves had added to it.

        A long window shows a cut only slowly, and the law would go on cutting all that time. With
        `_added_mw`, this is what the peak will read once the window holds only the present caps.
        """
        if telemetry.layout.ceiling_window_s <= telemetry.poll_s:
            return telemetry.load_peak_mw + reserve_mw
        drawn = np.minimum(self.shares, self.allotment.level)
        if len(drawn) == len(self._drawn_shares):  # or else a burn-in has come or gone
            slopes = self.allotment.mw_per_share(self.shares)[0] * placed(telemetry)
            self._added_mw += DELIVERY_FACTOR * float(slopes @ (drawn - self._drawn_shares))
        self._drawn_shares = drawn
        self._unseen_mw.add(reserve_mw - self._added_mw, telemetry)
        return telemetry.load_peak_mw + self._unseen_mw.mean()

    def _error_mw(self, telemetry: Telemetry, load_mw: Floats, peak_mw: float) -> Floats:
        """Return each device's target less its load. The site's is read behind its storage."""
        keys = self.settings
        ceiling_mw = telemetry.most_load_mw(_lowest_ceiling_mw(telemetry, keys.lookahead_s))
        error_mw = keys.target_share * telemetry.layout.device_rating_mw - load_mw
        target_mw = min(keys.target_share * ceiling_mw, _sustainable_mw(telemetry, ceiling_mw))
        error_mw[0] = target_mw - load_mw[0]
        if keys.aim == "peak":
            error_mw[0] = min(error_mw[0], target_mw + _inverter_mw(telemetry) - peak_mw)
        if telemetry.islanded:  # no utility carries a peak that is over what the generators give
            most_mw = keys.target_share * telemetry.generation_available_mw
            error_mw[0] = min(error_mw[0], most_mw + _inverter_mw(telemetry) - peak_mw)
        return error_mw


def _lowest_ceiling_mw(telemetry: Telemetry, ahead_s: float) -> float:
    """Return the ceiling as it will be in `ahead_s`, if an announced cut lowers it by then."""
    cut_mw = max(telemetry.ceiling_mw - telemetry.next_ceiling_mw, 0.0)
    left_s = max(telemetry.next_ceiling_in_s - ahead_s, 0.0)
    to_come = min(left_s / max(telemetry.next_ceiling_ramp_s, 1e-9), 1.0)
    return telemetry.ceiling_mw - (1 - to_come) * cut_mw


def _inverter_mw(telemetry: Telemetry) -> float:
    if (store := telemetry.stores.get("site_storage")) is None:
        return 0.0
    return store.in_service_share * telemetry.layout.stores["site_storage"].power_mw


def storage_loss_mw(ceiling_mw: float, power_mw: float) -> float:
    """Return the room that is left for site storage to make good its losses."""
    return min(STORAGE_LOSS_SHARE * ceiling_mw, MAX_LOSS_POWER_SHARE * power_mw)


def _sustainable_mw(telemetry: Telemetry, ceiling_mw: float) -> float:
    """The highest mean load at which site storage can hold its margin and win back its charge."""
    if "site_storage" not in telemetry.stores:
        return np.inf
    store = telemetry.layout.stores["site_storage"]
    lacking_mwh = max(store.target_soc - telemetry.stores["site_storage"].soc, 0) * store.energy_mwh
    recharge_mw = min(lacking_mwh * 3600 / RECHARGE_S, MAX_RECHARGE_SHARE * ceiling_mw)
    loss_mw = storage_loss_mw(ceiling_mw, store.power_mw)
    return ceiling_mw - telemetry.site_storage_margin_mw - loss_mw - recharge_mw
