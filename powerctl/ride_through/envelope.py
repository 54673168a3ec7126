"""The site's own envelope: at each voltage, the longest dip that it recovers from in time."""

import bisect

import numpy as np

from powerctl.ride_through.bench import Bench, Disturbance, Response
from powerctl.ride_through.clauses import STAYS_BACK_S, recovered_s
from powerctl.ride_through.code import Code

VOLTAGES_PU = (0.0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.89)
MOMENTS = 3  # of those at which the cases are tried
DURATIONS_S = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 6)


def site_envelope(bench: Bench, code: Code) -> list[dict[str, float]]:
    """It takes a longer dip to be no easier than a shorter one. A `duration_s` of 0 means none."""
    after_s = max(bench.watch_s, *(each.within_s + STAYS_BACK_S for each in code.recovery))

    def in_time(response: Response) -> bool:
        backs_s = ((recovered_s(response, each.share), each.within_s) for each in code.recovery)
        return all(back_s is not None and back_s <= most_s + 1e-9 for back_s, most_s in backs_s)

    def longest_s(voltage_pu: float) -> float:
        def fails(duration_s: float) -> bool:
            dip = Disturbance(duration_s, voltage_pu)
            moments_s = bench.moments_s(dip)[:MOMENTS]
            return not all(
                in_time(bench.lasting_trial(dip, after_s, e, in_time)) for e in moments_s
            )

        return float(np.r_[0, DURATIONS_S][bisect.bisect_left(DURATIONS_S, True, key=fails)])

    return [{"voltage_pu": each, "duration_s": longest_s(each)} for each in VOLTAGES_PU]
