"""Checks the site's polled sensor against the fast meter, which has no noise and no bias."""

from collections import deque
from dataclasses import replace
from statistics import median, median_high
from typing import Literal

from powerctl.models.core.signals import Telemetry

Quality = Literal["noisy", "exact", "unchecked"]
"""Of a poll of the site's load. One that is unchecked is noisy, where those around it are exact."""
CHECKED_POLLS, MOST_DEVIATIONS = 15, 5.0
"""A gain counts unless it is that many median deviations under the median of so many polls."""


class SiteSensor:
    """With no store and no generator at the meter, both read the same peak in each poll.

    The ratio of the two is the sensor's gain in that poll, with its noise and its bias.
    """

    def __init__(self) -> None:
        self.quality: Quality = "noisy"
        self._gains: deque[float] = deque(maxlen=CHECKED_POLLS)
        self._gain, self._poll = 1.0, -1

    def corrected(self, telemetry: Telemetry) -> Telemetry:
        """Return the telemetry with the site's load as the fast meter would have read it."""
        supplied = "site_storage" in telemetry.stores or telemetry.generation_available_mw
        if supplied or telemetry.generation_mw or telemetry.utility_lost:
            self._gain, self.quality = median(self._gains or [1.0]), "noisy"
        elif telemetry.poll != self._poll:
            self._poll = telemetry.poll
            self._take(telemetry)
        if self._gain == 1:
            return telemetry
        device_mw, peak_mw = telemetry.device_mw.copy(), telemetry.load_peak_mw / self._gain
        device_mw[0] /= self._gain
        peak_mw = telemetry.meter_peak_mw if self.quality == "unchecked" else peak_mw
        return replace(telemetry, device_mw=device_mw, load_peak_mw=peak_mw)

    def _take(self, telemetry: Telemetry) -> None:
        polled_mw, true_mw = telemetry.load_peak_mw, telemetry.meter_peak_mw
        if not telemetry.poll:  # that of the settled site, which has a mean and no peak
            polled_mw = telemetry.grid_mw
            true_mw = true_mw if telemetry.time_s else telemetry.meter_mw
        if min(polled_mw, true_mw) <= 0:
            return
        self._gains.append(gain := polled_mw / true_mw)
        # The meter's peak may be the last moment of the poll before, which makes a gain too low.
        usual = median_high(self._gains)
        least = usual - MOST_DEVIATIONS * median(abs(each - usual) for each in self._gains)
        self._gain, self.quality = (gain, "exact") if gain >= least else (usual, "unchecked")
