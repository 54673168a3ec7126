"""Warns of loads that swing in ways which the steady states of a comparison leave out."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from powerctl.comparison.hours import UNMOVED_BY_THE_CEILING, target_load_mw
from powerctl.comparison.spells import (
    BAND_SHARE,
    FANS_FOLLOW_S,
    MINUTE_S,
    NOTED_SHARE,
    Shapes,
    cut,
    means_of,
    refined,
)
from powerctl.models.cooling.weather import HOUR_S
from powerctl.models.loads.measured import MeasuredShape
from powerctl.scenario.model import Scenario

LAGGED_SHARE = 0.25  # of full power: a slow rise of this much leaves the servers' fans behind
DEEP_SWING, DEEP_PERIOD_S = 0.4, 4.0  # fans follow a deeper swing unless it is as quick as this
CAPS_FOLLOW_S = 12.0  # a controller's caps rise and fall with a stretch that lasts this long
CAPS_FOLLOW = (
    "controller: Its caps rise and fall with a job's swings, so the load comes back uncapped "
    "after a quiet stretch. These figures leave that out. In a run, the mean load can be a tenth "
    "lower, the GPUs can get hotter than gpu_max_c, and the meter may go over the ceiling."
)
COOLANT_LAGS = (
    "The coolant goes over its setpoint in a log's busy stretches, and takes minutes to come back. "
    "These figures leave out that lag, so in such hours the cooling's power and water can be out "
    "by a tenth or more. Check with a run."
)
LOGS_SLIP = (
    "Caps slow the jobs' logs at different times, so they fall out of step. These figures keep "
    "them in step, and the IT load can then be out by some percent. Check with a run."
)


def left_out(
    scenario: Scenario, shapes: Shapes, hours: pd.DataFrame, warm: bool, spells: int
) -> Iterator[str]:
    """Yield the warnings of one variant. It is `warm` if its coolant goes over the setpoint."""
    if scenario.controller.kind not in UNMOVED_BY_THE_CEILING:
        rise = _capped_rise(scenario, shapes)
        busy_mw = (1 + rise) * (hours["grid_mw"] + hours["generation_mw"]).max()
        reached = hours["capped"].any() or busy_mw > target_load_mw(scenario)
        if reached and (rise > NOTED_SHARE or spells > 1):
            yield CAPS_FOLLOW
    if spells > 1 and warm:
        yield COOLANT_LAGS
    if spells > 1 and hours["logs_slip"].any():
        yield LOGS_SLIP


def _capped_rise(scenario: Scenario, shapes: Shapes) -> float:
    """Return the share by which a job goes over its mean, for long enough to be capped."""
    # The three-band controller acts on single readings, where the others take a mean.
    follows_s = 0.0 if scenario.controller.kind == "three-band" else CAPS_FOLLOW_S
    rises = [0.0]
    for name, job in scenario.jobs.items():
        if shape := shapes.get(name):
            width = max(round(follows_s / shape.interval_s), 1)
            held = uniform_filter1d(shape.level, width, mode="wrap").max()
            rises.append(held / max(shape.level.mean(), 1e-9) - 1)
        elif job.steps and job.period_s > follows_s:
            rises.append(1 / (1 - job.swing * (1 - job.compute_share)) - 1)
    return max(rises)


def unfollowed(scenario: Scenario, shapes: Shapes) -> Iterator[str]:
    """Yield a warning for each job whose load moves in a way that the spells leave out."""
    by_air = any(each.cooling == "air" for each in scenario.buildings.values())
    follows_s = FANS_FOLLOW_S if by_air else 2 * MINUTE_S
    swings = (
        "jobs.{}: Its load swings slowly enough for the cooling to follow. These figures take the "
        "mean of that swing, so the cooling's power can be too low by a tenth or more, and "
        "gpu_max_c by several kelvins. Check with a run."
    )
    if sum(np.ptp(means_of(cut(e, MINUTE_S))) > BAND_SHARE for e in shapes.values()) > 3:
        yield (
            "jobs: The logs meet in too many ways for each to be solved, so these figures may be "
            "some percent out, and may miss the rare times at which all are busy. Check with a run."
        )
    for name, job in scenario.jobs.items():
        if (shape := shapes.get(name)) is None:
            deep = by_air and job.swing > DEEP_SWING
            if job.steps and job.period_s > (DEEP_PERIOD_S if deep else follows_s):
                yield swings.format(name)
            continue
        shape = refined(shape)
        if by_air and (
            _swing_within_minutes(shape, FANS_FOLLOW_S) > BAND_SHARE
            or _swing_within_minutes(shape, DEEP_PERIOD_S / 2) > DEEP_SWING / 2
        ):
            yield swings.format(name)
        if by_air and np.ptp(means_of(cut(shape, FANS_FOLLOW_S))) > LAGGED_SHARE:
            yield (
                f"jobs.{name}.trace: Servers' fans lag when its load comes back. Air-cooled GPUs "
                "then go several kelvins over gpu_max_c, and may throttle. Check with a run."
            )
        busiest = means_of(cut(shape, HOUR_S)).max() / max(shape.level.mean(), 1e-9) - 1
        if busiest > NOTED_SHARE:
            yield (
                f"jobs.{name}.trace: Its busiest hour draws {busiest:.0%} more than its mean. Each "
                "hour here stands for the whole log, so the peaks and any demand charge are too "
                "low. For those, choose that hour with trace_from_s and trace_to_s."
            )


def _swing_within_minutes(shape: MeasuredShape, mean_s: float) -> float:
    """Return the standard deviation, about each minute's mean, of means over that time."""
    minutes = (shape._replace(level=each) for each in cut(shape, MINUTE_S))
    return math.sqrt(np.mean([means_of(cut(e, mean_s)).var() for e in minutes]))
