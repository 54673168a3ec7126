"""Whether throughput, as a mean since the run began, is heading under a minimum."""

from collections.abc import Sequence

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat

PACE_RIPPLE = 0.005  # of throughput over two windows, under a controller that is at rest


def too_slow(future: Future, windows: Sequence[Window]) -> list[Threat]:
    """Return the minimums that throughput, as a mean since the run began, falls under."""
    spec, rated_w = future.plant.spec, future.plant.state.jobs.jobs["rated_w"]
    lately = _lately(future, windows)
    shares = {
        name: (np.eye(len(rated_w))[index], keys.min_throughput)
        for index, (name, keys) in enumerate(spec.jobs.items())
    }
    found = []
    for where, (weights, least) in [*shares.items(), ("site", (rated_w, spec.site.min_throughput))]:
        work_s, running_s = lately @ weights
        # The work in hand above the minimum, as the run ends and through the windows.
        times_s = [time_s for time_s, _ in future.path]
        worked_s = np.array([each for _, each in future.path]) @ weights
        spare_s = worked_s @ [1, -least]
        spent = np.flatnonzero(spare_s < -PACE_RIPPLE * (worked_s[:, 1] - worked_s[0, 1]) - 1e-9)
        if len(spent) and (after := spent[0]):
            before = np.flatnonzero(spare_s[:after] >= -1e-9)[-1]
            between = spare_s[before] / (spare_s[before] - spare_s[before + 1])
            in_s = times_s[before] + float(between) * (times_s[before + 1] - times_s[before])
            found.append(Threat("throughput", where, in_s))
        elif work_s < (least - PACE_RIPPLE) * running_s:
            lately_s = windows[-1].end_s - windows[max(len(windows) - 3, 0)].end_s
            left_s = spare_s[-1] * lately_s / (least * running_s - work_s)
            found.append(Threat("throughput", where, max(times_s[-1] + float(left_s), 0.0)))
    return found


def _lately(future: Future, windows: Sequence[Window]) -> Floats:
    """Return each job's work and its running time, over the last two windows.

    Those may hold only the slow part of a long trace, so such a job's pace is that of a whole pass.
    Until one has been seen, nothing says that it is slow.
    """
    lately = windows[-1].worked_s - windows[max(len(windows) - 3, 0)].worked_s
    worked_s = np.array([future.worked_s, *(each.worked_s for each in windows)])
    for job in np.flatnonzero(future.traced_s > future.window_s / 2):
        (work_s, running_s), traced_s, pace = worked_s[:, :, job].T, future.traced_s[job], 1.0
        if work_s[-1] - work_s[0] >= traced_s:
            pace = traced_s / (running_s[-1] - np.interp(work_s[-1] - traced_s, work_s, running_s))
        lately[0, job] = pace * lately[1, job]
    return lately
