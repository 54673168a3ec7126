"""Keeps the peaks and troughs of a log whose readings fall between the points of an even grid."""

import numpy as np

from powerctl.traces.cells.numbers import Floats

ROUNDING_SHARE = 1e-6  # of a step


def with_turning_points(grid_s: Floats, grid_w: Floats, read_s: Floats, read_w: Floats) -> Floats:
    """Return `grid_w` with each peak and trough of the readings moved onto a point beside it.

    A range limit or a ceiling reads the very tip, which interpolation cuts off. What one point
    gains is taken from the point on the tip's other side, so that the energy stays as it was.
    """
    if len(grid_s) == len(read_s) and abs(grid_s - read_s).max() < ROUNDING_SHARE * grid_s[1]:
        return grid_w  # an even log is its own grid
    slopes = np.sign(np.diff(read_w))
    tips = np.flatnonzero(slopes[:-1] != slopes[1:]) + 1
    way = np.sign(slopes[tips - 1] - slopes[tips])  # 1 for a peak, and -1 for a trough
    left = np.clip(np.searchsorted(grid_s, read_s[tips], "right") - 1, 0, len(grid_s) - 2)
    rising = way * (grid_w[left + 1] - grid_w[left]) > 0
    near, far = left + rising, left + ~rising
    cut_w = way * (read_w[tips] - grid_w[near])
    # The far point may not pass the readings beside the tip, or it would make a tip of its own.
    room_w = np.maximum(*(way * (grid_w[far] - read_w[tips + side]) for side in (-1, 1)))
    far_w = grid_w[far] - way * np.clip(room_w, 0, cut_w)
    order = np.argsort(cut_w)  # where two tips want one point, the larger is written last
    order = order[cut_w[order] > 0]
    kept_w = grid_w.copy()
    shown = np.zeros(len(grid_w), np.bool_)
    shown[near] = True  # also those that hold a tip already
    giving = order[~shown[far[order]]]
    kept_w[far[giving]] = far_w[giving]
    kept_w[near[order]] = read_w[tips[order]]
    return kept_w
