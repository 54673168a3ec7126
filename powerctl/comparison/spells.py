"""Splits power logs into spells of like load, because cooling does not go in proportion to heat.

Fans draw as the cube of their speed, and chillers and caps have thresholds. So a log that idles for
a while needs more cooling than a steady load with the same mean.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from powerctl.comparison.hours import STRETCH
from powerctl.models.loads.measured import MeasuredShape
from powerctl.scenario.model import Scenario

Shapes = dict[str, MeasuredShape]
MINUTE_S, LONGEST_SAMPLE_S = 60.0, 6.0
BAND_SHARE = 0.08  # of full power: minutes whose means lie in one such band count as alike
WIDEST_BAND_SHARE, USUAL_SPELLS, MOST_SPELLS = 0.25, 12, 32
EDGE_SHARE = 0.1  # of a minute, shared among the logs
MOMENTS, MOMENTS_APART_S = 100_000, 37.082039  # out of step with any log of a round length
FANS_FOLLOW_S = 12.0  # servers' fans rise and fall with a swing that is slower than this
NOTED_SHARE = 0.02  # by which a log's busiest hour may pass its mean, or one log slip on another


class Spell(NamedTuple):
    share: float  # of the time, if no job is slowed
    shapes: Shapes  # by job, the minutes of its log that belong to this spell
    followed_shares: dict[str, float]  # by job, the most that servers' fans follow ÷ its peak


def spells_of(scenario: Scenario, shapes: Shapes) -> list[Spell]:
    """Return one spell with the whole of each log, unless a mean moves from minute to minute."""
    if not shapes or any(each.scope == "site" for each in shapes.values()):
        return [Spell(1.0, shapes, {})]
    fine = {name: refined(each) for name, each in shapes.items()}
    minutes = [cut(each, MINUTE_S) for each in fine.values()]
    at = _side_by_side(scenario, shapes, [len(each) for each in minutes])
    means = np.column_stack([means_of(own)[i] for own, i in zip(minutes, at.T, strict=True)])
    spell_of = _grouped(means)
    shares = _shares(spell_of, means.sum(axis=1))
    held = [cut(e._replace(level=_held(e)), MINUTE_S) for e in fine.values()]

    def spell(member: np.ndarray, share: float) -> Spell:
        parts, followed = {}, {}
        for job, (name, shape) in enumerate(fine.items()):
            own = np.unique(at[member, job])
            level = np.concatenate([minutes[job][each] for each in own])
            parts[name] = shapes[name] if member.all() else shape._replace(level=level)
            most = max(held[job][each].max() for each in own)
            followed[name] = min(most / max(level.max(), 1e-9), 1.0)
        return Spell(share, parts, followed)

    return [spell(spell_of == each, float(shares[each])) for each in np.flatnonzero(shares)]


def mixed(spells: Sequence[Spell], rests: Sequence[pd.DataFrame], shapes: Shapes) -> pd.DataFrame:
    """Return `site_at_rest` of whole logs, given that of each of their spells.

    Powers and flows are means, temperatures are the highest, and a flag is set by any spell.
    """
    whole = rests[0].drop(columns=[f"{STRETCH}.{name}" for name in shapes])
    if len(rests) == 1:
        return whole
    times = [e.share * _stretch(rest, shapes) for e, rest in zip(spells, rests, strict=True)]
    for name in whole:
        values = np.array([each[name] for each in rests])
        highest = values.dtype == bool or name.endswith("_c")
        whole[name] = values.max(axis=0) if highest else np.average(values, axis=0, weights=times)
    drawn_mw = whole["grid_mw"] + whole["generation_mw"]
    gaps = [np.ptp(each.to_numpy(), axis=1) for rest in rests for each in _in_step(rest, shapes)]
    return whole.assign(
        pue=drawn_mw / (whole["it_mw"] + whole["network_mw"]),
        logs_slip=np.max(gaps, axis=0) > NOTED_SHARE,  # so that they do not meet as they were laid
    )


def _in_step(rest: pd.DataFrame, shapes: Shapes) -> list[pd.DataFrame]:
    """Return the stretches of the logs of each length, which meet alike in every pass."""
    by_length: dict[float, list[str]] = {}
    for name, shape in shapes.items():
        by_length.setdefault(len(shape.level) * shape.interval_s, []).append(f"{STRETCH}.{name}")
    return [rest[each] for each in by_length.values()]


def _stretch(rest: pd.DataFrame, shapes: Shapes) -> np.ndarray:
    """Return how much longer a spell lasts for its caps. Logs that drift are each slowed apart."""
    return np.prod([each.max(axis=1) for each in _in_step(rest, shapes)], axis=0)


def _side_by_side(scenario: Scenario, shapes: Shapes, counts: list[int]) -> np.ndarray:
    """Return [moment, job], the minute of each log at many moments of a long, uncapped run."""
    if len(counts) == 1:
        return np.arange(counts[0])[:, None]
    starts_s = [scenario.jobs[name].start_s or 0.0 for name in shapes]
    logs_s = [each.pass_s for each in shapes.values()]
    time_s = MOMENTS_APART_S * np.arange(max(MOMENTS, max(logs_s) / MOMENTS_APART_S))
    minutes = (time_s[:, None] - starts_s) / logs_s % 1 * counts
    # Two minutes that only just overlap are together too briefly for caps or cooling to follow.
    lasting = (abs(minutes - minutes.round()) > EDGE_SHARE / len(counts)).all(axis=1)
    return minutes[lasting].astype(int)


def refined(shape: MeasuredShape) -> MeasuredShape:
    """Racks follow the line between samples, so a slow log passes through the levels between."""
    parts = min(math.ceil(shape.interval_s / LONGEST_SAMPLE_S), 600)
    if parts == 1:
        return shape
    at = np.arange(parts * (len(shape.level) - 1) + 1) / parts
    level = np.interp(at, np.arange(len(shape.level)), shape.level)
    return shape._replace(level=level, interval_s=shape.interval_s / parts)


def cut(shape: MeasuredShape, span_s: float) -> list[np.ndarray]:
    """Cut a log into equal parts of about that length, each of two samples or more."""
    count = min(round(len(shape.level) * shape.interval_s / span_s), len(shape.level) // 2)
    return np.array_split(shape.level, max(count, 1))


def means_of(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([each.mean() for each in parts])


def _held(shape: MeasuredShape) -> np.ndarray:
    """Return, by sample, the highest mean over FANS_FOLLOW_S of the stretches that include it."""
    width = max(round(FANS_FOLLOW_S / shape.interval_s), 1)
    means = uniform_filter1d(shape.level.astype(float), width, mode="wrap")
    return maximum_filter1d(means[::-1], width, mode="wrap")[::-1]


def _grouped(means: np.ndarray) -> np.ndarray:
    """Number the rows of [minute, job] so that those in the same bands share a number."""
    width = BAND_SHARE
    while True:
        _, numbers = np.unique((means - means.min(axis=0)) // width, axis=0, return_inverse=True)
        if numbers.max() < USUAL_SPELLS or width > WIDEST_BAND_SHARE:
            return numbers.ravel()
        width *= 1.25


def _shares(spell_of: np.ndarray, load: np.ndarray) -> np.ndarray:
    """Return each spell's share of the time. Of too many, an even sample stands for all."""
    if spell_of.max() >= MOST_SPELLS:
        at = (np.arange(MOST_SPELLS) + 0.5) / MOST_SPELLS * len(load)
        spell_of = spell_of[np.argsort(load, kind="stable")[at.astype(int)]]
    return np.bincount(spell_of) / len(spell_of)
