"""Times a spent store under a long log, whose windows and passes are too long to time it."""

import numpy as np

from powerctl.outlook import stores
from powerctl.outlook.future import Future
from powerctl.outlook.outlook import Outlook
from powerctl.outlook.threats import Threat, in_order

AT_FLOOR_SOC = 1e-4  # a taper brings a store ever nearer to its floor, but never onto it


def as_played(outlook: Outlook, untouched: Future) -> Outlook:
    """Give each store that was seen to be spent the time at which it first reaches its floor.

    `untouched` stands at the end of the run. A time past the watch was foretold, and stays.
    """
    timed = (
        _first_at_floor(each, untouched.fork())
        if each.kind == "draining" and each.in_s <= outlook.watched_s
        else each
        for each in outlook.threats
    )
    return outlook._replace(threats=in_order(timed))


def _first_at_floor(spent: Threat, trial: Future) -> Threat:
    run = trial.plant.spec.run
    trial.resume_checkpoints()
    while trial.elapsed_s < spent.in_s + 2 * trial.window_s:  # it may have been rounded down
        tick, floor = trial.plant.tick, stores.floor_soc(trial, spent.where)
        trial.run.advance(trial.window_s)
        floor = min(floor, stores.floor_soc(trial, spent.where))  # an outage takes a reserve away
        series, rows = trial.run.recorder.series(), trial.plant.tick - tick
        socs = series.between(series.rows - rows, series.rows).column(f"{spent.where}_soc")
        if len(low := np.flatnonzero(socs <= floor + AT_FLOOR_SOC)):
            at_s = trial.since_end_s(run.seconds(tick + int(low[0])))
            return spent._replace(in_s=at_s)
    return spent
