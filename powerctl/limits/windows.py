"""Sliding windows over a series that comes in blocks. Time is linear, and memory is a window's."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from powerctl.models.core.arrays import Floats

BLOCK = 1 << 16
Blocks = Iterable[Floats]


def in_blocks(values: Floats) -> Iterator[Floats]:
    return (values[start : start + BLOCK] for start in range(0, len(values), BLOCK))


def overlapping(blocks: Blocks, overlap: int) -> Iterator[Floats]:
    """Each window of `overlap + 1` samples lies whole in exactly one of the blocks yielded."""
    held, count = [], 0
    for block in blocks:
        held.append(block)
        if (count := count + len(block)) >= 2 * overlap + BLOCK:
            yield (joined := np.concatenate(held))
            held, count = [joined[count - overlap :]], overlap
    if count > overlap:
        yield np.concatenate(held)


def first(blocks: Blocks, count: int) -> Floats:
    return next(overlapping(blocks, count - 1))[:count]


def trailing_means(blocks: Blocks, size: int) -> Iterator[Floats]:
    for block in overlapping(blocks, size - 1):
        sums = np.concatenate([[0.0], np.cumsum(block - block[0])])
        yield block[0] + (sums[size:] - sums[:-size]) / size


def ramps(blocks: Blocks, steps: float) -> Iterator[Floats]:
    """|P(t + window) − P(t)|, for a window that is `steps` long."""
    for block in overlapping(blocks, math.ceil(steps)):
        ends = _window_ends(block, steps)
        yield abs(ends - block[: len(ends)])


def lasting_ramps(blocks: Blocks, steps: int, mw_a_step: float) -> Iterator[Floats]:
    """The most of |P(t + τ) − P(t)| − rate × (τ − window), over every τ of a window or longer."""
    least, done = np.full((2, 1), np.inf), 0
    for block in overlapping(blocks, steps):
        count = len(block) - steps
        signed, allowed = np.array([block, -block]), mw_a_step * (done + np.arange(count))
        least = np.minimum(
            np.minimum.accumulate(signed[:, :count] - allowed, axis=1), least[:, -1:]
        )
        yield (signed[:, steps:] - allowed - least).max(axis=0)
        done += count


def ranges(blocks: Blocks, steps: float) -> Iterator[Floats]:
    """max − min over each window, both of its ends included."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    size = math.floor(steps) + 1
    for block in overlapping(blocks, math.ceil(steps)):
        ends = _window_ends(block, steps)
        whole = slice(size // 2, size // 2 + len(ends))  # the filters' windows are centred
        high, low = maximum_filter1d(block, size)[whole], minimum_filter1d(block, size)[whole]
        yield np.maximum(high, ends) - np.minimum(low, ends)


def _window_ends(block: Floats, steps: float) -> Floats:
    """P(t + window), on a straight line between samples."""
    after = block[math.ceil(steps) :]
    before = block[math.floor(steps) :][: len(after)]
    return before + steps % 1 * (after - before)
