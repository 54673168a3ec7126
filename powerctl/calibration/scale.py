"""What a watt in the log means for a GPU of the scenario."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from powerctl.calibration import bench
from powerctl.calibration.meter import Logged, meter_line_w
from powerctl.models.core.platforms import Platform
from powerctl.models.loads.measured import Scope
from powerctl.scenario.model import Scenario
from powerctl.traces import Trace

LEAST_LEVEL, MOST_LEVEL = 0.6, 1.08  # a log is taken to be of this equipment only in between
SAME = 0.03  # limits this close are of one GPU
NODE_GPUS = 8


@dataclass(frozen=True)
class Scale:
    """The log's load is `base_w` + `full_w` × the GPUs' draw as a share of their limit."""

    base_w: float
    full_w: float
    absolute: bool  # otherwise the log's top was only set equal to the job's compute_level
    remark: str = ""
    whole: bool = False  # the share is a mean over the whole job, and not of its main platform

    def share(self, load_w: Any) -> Any:
        return (load_w - self.base_w) / self.full_w

    def load_w(self, share: Any) -> Any:
        return self.base_w + self.full_w * share


def guess_scope(trace: Trace, scenario: Scenario, job: str) -> Scope:
    """Tell from its size what a device is, in a log that does not say."""
    platform, top_w = bench.main_platform(scenario, job)[1], float(np.percentile(trace.power_w, 95))
    if top_w / trace.devices <= MOST_LEVEL * platform.gpu_limit_w:
        return "gpu"
    racks_w = bench.racks_of(scenario, job) * platform.working_w
    over_racks = top_w > 1.03 * racks_w and top_w / trace.devices > 1.03 * platform.working_w
    part_of_site = top_w / trace.devices > 1e6 and top_w < LEAST_LEVEL * racks_w
    return "site" if over_racks or part_of_site else "node"


def find_scale(
    trace: Trace, scope: Scope, limit_w: float | None, logged: Logged, scenario: Scenario, job: str
) -> Scale:
    """`logged` is of the whole log, and `limit_w` is one device's full power."""
    high_w = logged.levels.high_w.value
    name, platform = bench.main_platform(scenario, job)
    if scope == "site":
        candidates = {"the scenario's site": meter_line_w(scenario, job, logged)}
    elif limit_w is not None:
        scale = _of_devices(platform, scope, trace.devices * limit_w)
        differs = scope == "gpu" and abs(limit_w / platform.gpu_limit_w - 1) > SAME
        remark = (
            f"The log's GPUs have a limit of {limit_w:,.0f} W, and those of {name} "
            f"{platform.gpu_limit_w:,.0f} W. Its levels were carried over as shares of the limit. "
            "If the log was taken under a cap, its period is too long: log the job uncapped."
        )
        return Scale(*scale, True, remark * differs)
    else:
        sizes_w = _device_sizes_w(platform, name, scope, trace.devices)
        if scope == "node":
            racks = bench.racks_of(scenario, job)
            sizes_w[f"the job's {racks:,} racks"] = racks * platform.working_w
        candidates = {what: _of_devices(platform, scope, each) for what, each in sizes_w.items()}
    for what, (base_w, full_w) in candidates.items():
        if LEAST_LEVEL <= (high_w - base_w) / full_w <= MOST_LEVEL:
            fix = "" if scope == "site" else " If it is not, give a device's with --limit-w."
            remark = f"The log's full power was taken to be that of {what}.{fix}"
            return Scale(base_w, full_w, True, remark, scope == "site")
    base_w, full_w = next(iter(candidates.values()))
    factor = high_w / (base_w + full_w * scenario.jobs[job].compute_level)
    if scope == "site":
        remark = "The log is not of the size of the scenario's site. Describe the site first."
    else:
        remark = (
            f"The log does not give the full power of a {scope.replace('gpu', 'GPU')}, and its "
            f"{high_w / trace.devices:,.0f} W do not suit {name}. Give that with --limit-w."
        )
    return Scale(factor * base_w, factor * full_w, False, remark, scope == "site")


def _device_sizes_w(platform: Platform, name: str, scope: Scope, devices: int) -> dict[str, float]:
    if scope == "gpu":
        each_w = {f"GPUs of {name}": platform.gpu_limit_w}
    else:
        each_w = {f"racks of {name}": platform.working_w}
        if not platform.spare_gpus and platform.gpus % NODE_GPUS == 0:
            node_w = platform.working_w * NODE_GPUS / platform.gpus
            each_w[f"{NODE_GPUS}-GPU nodes of {name}"] = node_w
    return {f"{what}, {size_w:,.0f} W each": devices * size_w for what, size_w in each_w.items()}


def _of_devices(platform: Platform, scope: Scope, full_w: float) -> tuple[float, float]:
    fixed = 0.0 if scope == "gpu" else platform.fixed_w / platform.working_w
    return fixed * full_w, (1 - fixed) * full_w
