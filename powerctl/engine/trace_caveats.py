"""Where a job's racks cannot do what its log did."""

import numpy as np

from powerctl.engine.scaling import full_rack_w, kinds_of_racks
from powerctl.limits.assessment import rules_of
from powerctl.limits.windows import trailing_means
from powerctl.models.core.arrays import Floats
from powerctl.models.loads.measured import MeasuredShape
from powerctl.scenario.limits import Limit
from powerctl.scenario.model import Scenario

HIDDEN_SHARE = 0.1  # of a log's excess over the ceiling: less than this may go unseen
LOST_SWING_SHARE = 0.02  # a smaller loss is within a log's own noise
SLOWEST_SWING_S = 5.0  # readings any further apart miss whole training steps
SEAM_RATIO, SEAM_RANGE_SHARE = 1.2, 0.1
"""A seam counts if it is this much larger than the log's steps, and this share of its range."""


def cut_troughs(shape: MeasuredShape, scenario: Scenario, job: str) -> list[str]:
    """No GPU draws less than its idle power, and the rest of a rack's load does not move."""
    if shape.scope == "site":
        return []
    platforms = list(scenario.platforms_used().values())
    idle = 0.0
    for each in (platforms[kind] for kind in np.unique(kinds_of_racks(scenario, job))):
        moving_w = each.working_gpus * (each.gpu_limit_w - each.gpu_idle_w)
        idle = max(idle, 1 - moving_w / full_rack_w(each, shape.scope))
    low, high = shape.level.min(), shape.level.max()
    if idle - low <= LOST_SWING_SHARE * (high - low) or high == low:
        return []
    return [
        f"The trace falls to {low:.0%} of full power, but these racks idle at {idle:.0%}. Its "
        f"troughs are cut off there, so {min((idle - low) / (high - low), 1):.0%} of its range is "
        "lost, and the meter's swing is understated. Use the platform that was measured, or lower "
        "its gpu_idle_w."
    ]


def seam(shape: MeasuredShape, scenario: Scenario, job: str) -> list[str]:
    """A trace that repeats jumps from its last reading to its first."""
    level, keys = shape.level, scenario.jobs[job]
    end_s = (keys.start_s or 0) + shape.pass_s
    jump = abs(level[-1] - level[0])
    usual = max(SEAM_RATIO * abs(np.diff(level)).max(), SEAM_RANGE_SHARE * np.ptp(level))
    if not keys.trace_loop or end_s >= scenario.run.duration_s - 1e-6 or jump <= usual:
        return []
    return [
        f"Where the trace repeats, the load jumps by {jump / np.ptp(level):.0%} of its range, more "
        "than between any two of its readings. Limits and storage meet that jump as a real one. "
        "To avoid it, cut the trace at like levels with trace_from_s and trace_to_s."
    ]


def hidden_peak(shape: MeasuredShape, scenario: Scenario, name: str) -> list[str]:
    """Over its own interval, the lines between readings keep only three quarters of a lone peak."""
    count = max(round(scenario.site.ceiling_window_s / shape.interval_s), 1)
    if shape.scope != "site" or count > len(shape.level):
        return []
    joined = np.convolve(np.pad(shape.level, 1, "edge"), [1 / 8, 3 / 4, 1 / 8], "valid")
    own_mw, seen_mw = (
        max(means.max() for means in trailing_means([each], count)) / 1e6
        for each in (shape.level, joined)
    )
    if not 0 < own_mw - scenario.site.ceiling_mw < (own_mw - seen_mw) / HIDDEN_SHARE:
        return []
    return [
        f"Over the ceiling's window its readings reach {own_mw:.4g} MW, which is over the ceiling. "
        f"The run joins them with straight lines, and so sees only about {seen_mw:.4g} MW. Allow "
        "for that, or use a finer log."
    ]


def unseen_swing(shape: MeasuredShape, scenario: Scenario, job: str) -> list[str]:
    window_s = scenario.site.ceiling_window_s
    if shape.interval_s <= max(window_s, SLOWEST_SWING_S) * (1 + 1e-6):
        return []
    return [
        f"Its readings are {shape.interval_s:,.3g} s apart, but the ceiling is judged over "
        f"{window_s:g} s. Any swing between the readings is missing, so peaks and the need for "
        "storage are understated. Use a finer log, or raise site.ceiling_window_s."
    ]


def blurred_tips(shape: MeasuredShape, scenario: Scenario, job: str) -> list[str]:
    """Each time step has the log's mean through it, so a long step cuts off sharp peaks."""
    step_s = scenario.run.step_s
    allowed_mw = {
        name: rule.allowed_mw(scenario.site.ceiling_mw) or 0.0
        for name, rule in rules_of(scenario).items()
        if isinstance(rule, Limit) and rule.kind != "spectrum" and (rule.average_s or 0) <= step_s
    }
    if shape.scope != "site" or not allowed_mw:
        return []
    level = shape.level[: int(scenario.run.duration_s / shape.interval_s) + 2]
    cut_mw = _most_cut(level, step_s / shape.interval_s) / 1e6
    name = min(allowed_mw, key=allowed_mw.__getitem__)
    if cut_mw <= LOST_SWING_SHARE * allowed_mw[name]:
        return []
    return [
        f"Time steps of {step_s:g} s cut up to {cut_mw:.3g} MW off its peaks and troughs, so the "
        f"limit {name} may read too low. Lower run.step_s, or use powerctl check on the log."
    ]


def _most_cut(level: Floats, step: float) -> float:
    """Return the most by which a tip passes the means of the steps around it.

    `step` is the length of a time step, counted in readings.
    """
    slopes = np.diff(level)
    tips = np.flatnonzero(slopes[:-1] * slopes[1:] < 0) + 1
    edges = np.clip((tips[:, None] // step + np.arange(-1, 3)) * step, 0, len(slopes))
    before = np.minimum(edges.astype(int), len(slopes) - 1)
    along, sums = edges - before, np.r_[0, np.cumsum(level[:-1] + slopes / 2)]
    areas = np.diff(sums[before] + along * (level[before] + along * slopes[before] / 2))
    spans, way = np.diff(edges), np.sign(slopes[tips - 1])[:, None]
    cuts = way * (level[tips, None] - areas / np.maximum(spans, 1e-12))
    return float(np.where(spans > 1e-6, cuts, np.inf).min(axis=1).max(initial=0))
