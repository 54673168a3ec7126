"""Small duties that each ask no more than a long one does.

A program over every step of a run would take hours. So the whole load is taken in coarse block
means, and its most changeable stretch in finer and finer ones. A meter that keeps a limit step by
step keeps it in those means too, provided that the blocks fit the limit's windows. A rule that
they do not fit gets a duty of its own: its mean is taken of the load first, or it is given blocks
that do fit. A filter or a spectrum that is too fast for them is left out at that scale.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from powerctl.scenario.limits import Limit
from powerctl.sizing.meter import Duty
from powerctl.sizing.sinusoids import SAMPLES_A_CYCLE

BLOCKS = 300  # the solver's time grows with the square of this
ZOOM = 6
FINEST_S = 0.1
BLOCKS_A_CYCLE = 10  # of a filter's edge, for it to act on the means as it does on the steps


def excerpts(duty: Duty) -> Iterator[Duty]:
    least = math.ceil(len(duty.load_mw) / BLOCKS)
    while True:
        yield from _at_one_scale(duty, least)
        if least <= duty.steps(FINEST_S):
            return
        least = max(least // ZOOM, duty.steps(FINEST_S))


def _at_one_scale(duty: Duty, least: int) -> Iterator[Duty]:
    """Yield the load in blocks, and then a duty for each rule that those blocks do not fit."""
    yield (plain := _best_excerpt(duty, least))
    longest = len(duty.load_mw) - 2 * least  # of the means that leave any blocks
    if np.isinf(plain.ceiling_mw).all() and duty.steps(duty.ceiling_window_s) <= longest:
        judged = replace(_averaged(duty, duty.ceiling_window_s, []), ceiling_window_s=0.0)
        yield _best_excerpt(judged, least)
    for mean_s in sorted({each.average_s or 0 for each in duty.limits}):
        own = [each for each in duty.limits if (each.average_s or 0) == mean_s]
        kept = [each in plain.limits for each in own]
        if all(kept) or duty.steps(mean_s) > longest:
            continue
        read = _averaged(duty, mean_s, own)
        part = _best_excerpt(read, least)
        if sum(fits := [each in part.limits for each in read.limits]) > sum(kept):
            yield part
            kept = [any(pair) for pair in zip(kept, fits, strict=True)]
        for limit, is_kept in zip(read.limits, kept, strict=True):
            if not is_kept:
                yield from _as_a_ramp(read, limit, least)


def _as_a_ramp(duty: Duty, limit: Limit, least: int) -> Iterator[Duty]:
    """Yield the duty in blocks that divide the limit's window, or that are several such windows.

    A meter that moves by at most so much in one window moves by at most n times that in n.
    """
    steps = round((limit.window_s or 0) / duty.step_s, 6)
    if (
        limit.kind == "spectrum"
        or limit.filtered
        or steps < 1
        or (limit.kind == "ramp" and steps % 1)
    ):
        return
    lag = int(steps)
    size = next(each for each in itertools.count(least) if lag % each == 0 or each % lag == 0)
    windows = max(size // lag, 1)
    update = {"window_s": windows * lag * duty.step_s, "max_mw": windows * (limit.max_mw or 0)}
    ramp = limit.model_copy(update=update | {"kind": "ramp"})
    if len(duty.load_mw) >= 2 * size:
        yield _excerpt(replace(duty, limits=[ramp]), size)


def _averaged(duty: Duty, mean_s: float, limits: list[Limit]) -> Duty:
    """Return the duty for the meter's trailing mean, with the limits that read that mean.

    The same mean of a store's power and charge stays within its sizes, so this asks no more of it.
    """
    size = duty.steps(mean_s)
    return replace(
        duty,
        load_mw=pd.Series(duty.load_mw).rolling(size).mean().to_numpy()[size - 1 :],
        ceiling_mw=maximum_filter1d(duty.ceiling_mw, 2 * size - 1)[size - 1 :],
        limits=[each.model_copy(update={"average_s": None}) for each in limits],
    )


def _best_excerpt(duty: Duty, least: int) -> Duty:
    """Return it in the blocks that fit the most limits, of `least` steps or up to twice that."""
    return _excerpt(duty, max(range(least, 2 * least), key=partial(_fitting, duty)))


def _excerpt(duty: Duty, size: int) -> Duty:
    count = len(duty.load_mw) // size
    load_mw = duty.load_mw[: count * size].reshape(count, size).mean(axis=1)
    ceiling_mw = duty.ceiling_mw[: count * size].reshape(count, size).max(axis=1)
    excess = pd.Series(load_mw - ceiling_mw).rolling(BLOCKS // 3, 1, center=True)
    middle = int(np.argmax(excess.std().fillna(0)))
    start = max(min(middle - BLOCKS // 2, count - BLOCKS), 0)
    part = slice(start, start + BLOCKS)
    return Duty(
        load_mw[part],
        size * duty.step_s,
        ceiling_mw[part] + (0 if _nests(duty, duty.ceiling_window_s, size) else np.inf),
        duty.ceiling_window_s,
        [limit for limit in duty.limits if _fits(duty, limit, size)],
        duty.shed_mj,
        duty.burn_mj,
    )


def _fitting(duty: Duty, size: int) -> int:
    fitting = sum(_fits(duty, limit, size) for limit in duty.limits)
    return fitting + _nests(duty, duty.ceiling_window_s, size)


def _nests(duty: Duty, mean_s: float | None, size: int) -> bool:
    """Whether a trailing mean is whole blocks, or a block is whole trailing means."""
    steps = duty.steps(mean_s)
    return steps % size == 0 or size % steps == 0


def _fits(duty: Duty, limit: Limit, size: int) -> bool:
    block_s = size * duty.step_s
    if limit.kind == "spectrum":
        slow_enough = (limit.low_hz or 0) * block_s * SAMPLES_A_CYCLE <= 1
        return slow_enough and _nests(duty, limit.average_s, size)
    lag = round((limit.window_s or 0) / block_s, 6)
    if lag < 1 or (limit.kind == "ramp" and lag % 1) or not _nests(duty, limit.average_s, size):
        return False
    slow = [(hertz or 0) * block_s * BLOCKS_A_CYCLE <= 1 for hertz in (limit.low_hz, limit.high_hz)]
    return size == 1 or (slow[0] and (slow[1] or (limit.high_hz or 0) * block_s >= 2))
