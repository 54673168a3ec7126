"""How far ahead a plan looks, and in blocks of what length."""

import math

from powerctl.controllers.predictive.jobs import JobModels
from powerctl.controllers.predictive.rules import Rule
from powerctl.controllers.settings import ControllerSettings

LEAST_HORIZON_S, HORIZON_RAMPS = 90.0, 1.6
"""The horizon is this many times the ramp that the grid limits ask for the largest job."""
LEAST_BLOCK_S, MOST_BLOCKS = 6.0, 32


def slowest_mw_per_s(rules: list[Rule]) -> float:
    return min(rule.max_mw / rule.window_s for rule in rules)


def slowest_window_s(rules: list[Rule]) -> float | None:
    return min(rules, key=lambda rule: rule.max_mw / rule.window_s).window_s if rules else None


def needed_horizon_s(rules: list[Rule], jobs: JobModels) -> float:
    if not rules:
        return LEAST_HORIZON_S
    ramp_s = (jobs.mw * (jobs.top - jobs.idle)).max() / slowest_mw_per_s(rules)
    return max(HORIZON_RAMPS * ramp_s, LEAST_HORIZON_S)


def blocks_of(
    rules: list[Rule], jobs: JobModels, keys: ControllerSettings, period_s: float
) -> tuple[float, int]:
    """Return a block's length, and their number. Whole blocks fill the slowest rule's window."""
    horizon_s = keys.horizon_s or needed_horizon_s(rules, jobs)
    block_s = max(horizon_s / MOST_BLOCKS, LEAST_BLOCK_S, 2 * period_s)
    if (window_s := slowest_window_s(rules)) and window_s >= block_s:
        block_s = window_s / math.floor(window_s / block_s)
    return block_s, max(math.ceil(horizon_s / block_s), 3)
