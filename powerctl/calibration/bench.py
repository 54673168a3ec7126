"""A job on a test bench: alone, on a few racks, with nothing that caps or smooths it."""

from typing import Any

import numpy as np

from powerctl.engine.emulator import Emulator
from powerctl.models.core.arrays import Floats, Ints
from powerctl.models.core.platforms import Platform
from powerctl.models.loads.placement import place
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

RACKS = 4
MAX_STEPS = 200_000
_OF_A_STEP = """period_s compute_share compute_level swing edge_s jitter_share skew_s speed_by_cap
    checkpoint_every_s checkpoint_s checkpoint_mode checkpoint_copy_s checkpoint_level"""


def platform_by_rack(scenario: Scenario, job: str) -> Ints:
    """Return, for each of a job's racks, an index into `platforms_used`."""
    return scenario.platform_by_rack()[place(scenario) == list(scenario.jobs).index(job)]


def buildings_of(scenario: Scenario, job: str) -> Ints:
    return scenario.topology.rack_building[place(scenario) == list(scenario.jobs).index(job)]


def platforms_of(scenario: Scenario, job: str) -> dict[str, Platform]:
    """Return the platforms that a job runs on, the one with most of its racks first."""
    used = list(scenario.platforms_used().items())
    counts = np.bincount(platform_by_rack(scenario, job))
    return dict(used[each] for each in np.argsort(-counts, kind="stable") if counts[each])


def main_platform(scenario: Scenario, job: str) -> tuple[str, Platform]:
    return next(iter(platforms_of(scenario, job).items()))


def racks_of(scenario: Scenario, job: str) -> int:
    return len(platform_by_rack(scenario, job))


def gpu_share_of(platform: Platform, rack_w: Any) -> Any:
    """Return a working GPU's draw as a share of its limit, in a rack that draws so much."""
    return (rack_w - platform.fixed_w) / (platform.working_gpus * platform.gpu_limit_w)


def rack_w_of(platform: Platform, gpu_share: Any) -> Any:
    return platform.fixed_w + platform.working_gpus * platform.gpu_limit_w * gpu_share


def swing_of(scenario: Scenario, job: str, top: float, fall: float, whole: bool) -> float:
    """Return the `swing` that takes GPUs from a share `top` of their limit down by `fall`.

    Those shares are means over the `whole` job, or else are of its main platform. Every rack
    swings by the same share of its load, so the job's sum does too.
    """
    used, racks = list(scenario.platforms_used().values()), platform_by_rack(scenario, job)
    platforms = [used[each] for each in racks] if whole else [main_platform(scenario, job)[1]]
    top_w, trough_w = (sum(rack_w_of(each, at) for each in platforms) for at in (top, top - fall))
    return float(1 - trough_w / max(top_w, 1.0))


def step_keys(scenario: Scenario, job: str) -> dict[str, Any]:
    """Return the keys that shape a job's steps and checkpoints."""
    return {name: getattr(scenario.jobs[job], name) for name in _OF_A_STEP.split()}


def emulate_gpu_share(
    scenario: Scenario, job: str, keys: dict[str, Any], duration_s: float, whole: bool
) -> tuple[Floats, Floats]:
    """Return times, and the GPUs' uncapped draw with these keys, as a share of their limit.

    That is a mean over the `whole` job, or else is of its main platform.
    """
    used, counts = (
        list(scenario.platforms_used().values()),
        np.bincount(platform_by_rack(scenario, job)),
    )
    shares, limits_w = [], []
    for kind in np.flatnonzero(counts) if whole else [counts.argmax()]:
        time_s, rack_w = _emulate_rack_w(scenario, job, used[kind], keys, duration_s)
        shares.append(gpu_share_of(used[kind], rack_w))
        limits_w.append(counts[kind] * used[kind].working_gpus * used[kind].gpu_limit_w)
    return time_s, np.average(shares, axis=0, weights=limits_w)


def _emulate_rack_w(
    scenario: Scenario, job: str, platform: Platform, keys: dict[str, Any], duration_s: float
) -> tuple[Floats, Floats]:
    own = step_keys(scenario, job) | keys
    step_s = float(np.clip(own["period_s"] / 400, 0.001, 0.05))
    step_s = max(each for each in (0.001, 0.002, 0.005, 0.01, 0.02, 0.05) if each <= step_s)
    bench = {
        "run": {"duration_s": min(duration_s, MAX_STEPS * step_s), "step_s": step_s},
        "site": {"ceiling_mw": 1e3},
        "platforms": {"bench": platform.model_dump(exclude={"extends"}, exclude_none=True)},
        "buildings": {"hall": {"racks": RACKS, "platform": "bench", "cooling": "none"}},
        "jobs": {"job": own},
        "gpu": scenario.gpu.model_dump() | {"spread_share": 0.0},
        "controller": {"kind": "none"},
    }
    on_bench = load(bench)
    time_s, it_mw = emulate(on_bench, "time_s", "it_mw")
    return time_s, it_mw * 1e6 / RACKS


def emulate(scenario: Scenario, *columns: str) -> list[Floats]:
    emulator = Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    series = emulator.result(look_ahead=False).series
    return [series.column(each) for each in columns]
