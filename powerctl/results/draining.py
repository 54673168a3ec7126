"""Whether a store is still draining, cycle over cycle, as the run ends."""

import numpy as np

from powerctl.models.signals import Floats

WINDOW_S = 40.0
SLOWEST_EMPTYING_S = 7 * 86400.0


def drain_per_s(soc: Floats, step_s: float, cycle_s: float, target_soc: float) -> float:
    """The share of its charge that the store is losing each second, or 0 if it is not.

    The charge is averaged over each of the last three windows, of a few load cycles each. It is
    draining if it falls through all three by more than its own ripple explains, and is below the
    charge that it returns to.
    """
    size = min(round(max(WINDOW_S, 3 * cycle_s) / step_s), len(soc) // 3)
    if size < 1:
        return 0.0
    windows = soc[-3 * size :].reshape(3, size)
    first, middle, last = np.average(windows, axis=1, weights=np.hanning(size + 2)[1:-1])
    fall = first - last
    ripple = np.ptp(windows[-1] + fall * np.arange(size) / (2 * size))
    rate = fall / (2 * size * step_s)
    steady = min(first - middle, middle - last) > 0.1 * fall
    draining = (
        steady and fall > 0.5 * ripple and last < target_soc and rate > 1 / SLOWEST_EMPTYING_S
    )
    return float(rate) if draining else 0.0
