"""Fits a platform's thermal constants to GPU temperatures, and checks them in the emulator."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage

from powerctl.calibration import bench
from powerctl.calibration.findings import Chart, Check, Findings, Line, Range, bounds_of
from powerctl.calibration.scale import MOST_LEVEL, SAME
from powerctl.calibration.warming import Warming, constants_of, fit_warming, liveliest
from powerctl.models.cooling.design import AIR, size
from powerctl.models.core.arrays import Floats
from powerctl.models.core.clock import FRAME_S
from powerctl.models.core.parameters import with_keys
from powerctl.models.core.platforms import BUNDLED, Platform
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario
from powerctl.traces.temperatures import GpuLog
from powerctl.words import count_of

KEYS = ("junction_k_w", "plate_w_k")
SLOWEST_S = 1.1  # between readings; a slower log cannot part the die's stage from the plate's
LEAST_STEP = 0.1  # of the limit
WIDEST = (1.5, 3.0, 1.5)  # factors within which junction_k_w, plate_w_k and plate_s count as known
POOR_K = 2.0
SETTLING_S = 1.0  # after a step, before which an averaged log cannot tell when the step came
LEAD_S = 60.0


def fit_thermal(
    gpus: list[GpuLog],
    averaging_s: float,
    limit_w: float | None,
    name: str,
    scenario: Scenario,
    job: str,
) -> Findings:
    found, gpus = Findings(), list(map(liveliest, gpus))
    platform_name, platform = bench.main_platform(scenario, job)
    table = f"platforms.{platform_name}"
    stepping = [each for each in gpus if np.ptp(each.power_w) > LEAST_STEP * each.power_w.max()]
    if reason := _unsuitable(gpus, stepping, limit_w, platform_name, platform):
        found.give_up(table, KEYS, reason)
        return found
    gpus = stepping
    _add_constants(found, gpus, averaging_s, name, scenario, job)
    if not found.fits:
        return found
    fitted = load(scenario, found.values)
    # The fit lets the coolant drift, and would so pass over the slow warming of a heat sink in air.
    if (error_k := temperature_error_k(gpus[0], averaging_s, fitted, job)) > POOR_K:
        found = Findings()
        found.give_up(table, KEYS, _misses(error_k))
        return found
    found.notes.append(
        "The temperatures were taken to be of GPUs on cold plates, at the scenario's coolant flow."
    )
    first, others = gpus[0], gpus[1:]
    what = f"The other GPUs' temperatures, from a fit to {first.name}; the worst rms"
    if not others:
        halves = (np.array_split(each, 2) for each in first[1:])
        first, *others = (GpuLog(first.name, *each) for each in zip(*halves, strict=True))
        what = "The temperatures of the log's second half, from a fit to its first; rms"
    trial = Findings()
    if np.ptp(first.power_w) > LEAST_STEP * platform.gpu_limit_w:
        _add_constants(trial, [first], averaging_s, name, scenario, job)
    if trial.fits:
        tried = load(scenario, trial.values)
        error_k = max(temperature_error_k(each, averaging_s, tried, job) for each in others[:3])
        found.checks["temperature_k"] = Check(what, error_k, "K")
        if error_k > POOR_K:
            found.warnings.append(f"The thermal fit misses unseen data by {error_k:.1f} K rms.")
    else:
        found.warnings.append("The log has too little to check the thermal fit on unseen data.")
    found.charts.append(_chart(gpus[0], averaging_s, scenario, fitted, job))
    return found


def _unsuitable(
    gpus: list[GpuLog], stepping: list[GpuLog], limit_w: float | None, name: str, platform: Platform
) -> str:
    top_w = max(float(np.percentile(each.power_w, 99)) for each in gpus)

    def suits(other: Platform) -> bool:
        if limit_w is None:
            return 0.7 <= top_w / other.gpu_limit_w <= MOST_LEVEL
        return abs(limit_w / other.gpu_limit_w - 1) <= SAME

    if not stepping or max(np.ptp(each.temperature_c) for each in stepping) < 4:
        return "The power or the temperature hardly changes. Log a start or a stop of the load."
    if not suits(platform):
        logged = f"have a limit of {limit_w:,.0f} W" if limit_w else f"peak at {top_w:,.0f} W"
        like = [each for each, other in BUNDLED.items() if suits(other)]
        such = f", such as {like[0]}" if like else ""
        return (
            f"The log's GPUs {logged}, and those of {name} have a limit of "
            f"{platform.gpu_limit_w:,.0f} W. Thermal constants do not carry from one GPU to "
            f"another. Use a scenario with the log's platform{such}, "
            "or give --limit-w if they are the same GPUs."
        )
    if (interval_s := float(np.median(np.diff(stepping[0].time_s)))) > SLOWEST_S:
        return f"A reading every {interval_s:.3g} s is too slow to show a die warm. Log it faster."
    if min(np.ptp(each.time_s) for each in stepping) < 3 * SETTLING_S:
        return "The log is too short. Log several seconds before and after a step of the load."
    return ""


def _add_constants(
    found: Findings, gpus: list[GpuLog], averaging_s: float, name: str, scenario: Scenario, job: str
) -> None:
    """Take the median GPU. The range covers all, each fit's error, and the times left assumed."""
    platform_name, platform = bench.main_platform(scenario, job)
    table, scale = f"platforms.{platform_name}", platform.plate_scale
    design = size(scenario, _building(scenario, platform_name))[0]
    if design.kind == AIR:
        reason = "The platform is cooled by air, and only a die on a cold plate can be fitted."
        found.give_up(table, KEYS, reason)
        return
    start = constants_of(design)

    def fit(gpu: GpuLog, free: int, **held: float) -> Warming:
        return fit_warming(gpu, averaging_s, design, start._replace(**held), free, scale)

    # The plate's time is one key for the whole site, so one platform's log must not set another's.
    shared = len(scenario.platforms_used()) > 1
    for free in (3, 2, 1)[shared:]:  # hold what the log cannot tell, and fit the rest again
        fits = [fit(each, free) for each in gpus]
        factors = np.median([each.factors for each in fits], axis=0)
        if (factors < WIDEST[:free]).all():
            break
    else:
        reason = "The log does not part the die's stage from the plate's. Log a longer step."
        found.give_up(table, KEYS, reason)
        return
    if (rms_k := float(np.median([each.rms_k for each in fits]))) > POOR_K:
        found.give_up(table, KEYS, _misses(rms_k))
        return
    cooling = scenario.cooling
    plates_w_k = tuple(scale * each for each in platform.plausible("plate_w_k") or ())
    assumed = {"plate_w_k": plates_w_k, **{e: cooling.plausible(e) for e in ("plate_s", "die_s")}}
    held = [
        fit(gpus[0], free, **{key: end})
        for key in start._fields[free:]
        for end in assumed[key] or ()
    ]
    source = f"the temperatures of {count_of(len(gpus), 'GPU')} in {name}"
    keys = [f"{table}.{each}" for each in KEYS] + ["cooling.plate_s"]
    for at, per_key in enumerate((scale, 1 / scale, 1)[:free]):
        values = np.array([each.constants[at] for each in fits]) * per_key
        value = float(np.median(values))
        moved = [value * each.constants[at] / fits[0].constants[at] for each in held]
        ends = [*values, *moved, value / factors[at], value * factors[at]]
        found.add(keys[at], Range(value, min(ends), max(ends)), source)
        if found.fits[keys[at]].value in bounds_of(keys[at]):
            found.warnings.append(f"The fit of {keys[at]} ended at the bound of that key.")
        elif max(ends) > WIDEST[1] * min(ends):
            found.warnings.append(f"The log bounds {keys[at]} only loosely. Log a longer step.")
    reason = "The log shows too little of the plate's slow stage. Log a longer step."
    found.give_up(table, KEYS, reason)
    if shared:
        reason = "It is shared by all of the site's platforms, and the log is of one."
    found.give_up("cooling", ("plate_s",), reason)


def _misses(error_k: float) -> str:
    return (
        f"A die on a cold plate misses these temperatures by {error_k:.1f} K rms at best. The GPUs "
        "may be cooled by air, or their coolant's temperature may have changed."
    )


def _building(scenario: Scenario, platform: str) -> str:
    own = [name for name, keys in scenario.buildings.items() if keys.platform == platform]
    last = {"air": 1, "none": 2}  # a building with cold plates comes first
    return min(own, key=lambda name: last.get(scenario.buildings[name].cooling, 0))


def emulate_temperature_c(gpu: GpuLog, averaging_s: float, scenario: Scenario, job: str) -> Floats:
    """Replay a GPU's power on one rack of the job's platform, and return the die's temperatures.

    A reading that is a mean is placed in the middle of its window. The log does not give the
    coolant's temperature, so the result is shifted to meet the log before its first step.
    """
    name, platform = bench.main_platform(scenario, job)
    keys = scenario.buildings[_building(scenario, name)]
    building = {each: getattr(keys, each) for each in ("cooling", "sidecars")}
    building |= {"cooling": "facility"} if keys.cooling == "none" else {}
    unthrottled = with_keys(platform, [], {"throttle_c": 130, "shutdown_c": 140, "extends": None})
    run_s = gpu.time_s - gpu.time_s[0] + LEAD_S
    grid_s = np.arange(0, run_s[-1] + 2 * FRAME_S, FRAME_S / 2)
    power_w = np.interp(grid_s + averaging_s / 2, run_s, gpu.power_w)
    with tempfile.TemporaryDirectory(prefix="powerctl-") as folder:
        path = Path(folder, "gpu.csv")
        np.savetxt(path, np.c_[grid_s, power_w], "%.3f", ",", header="time_s,power_w", comments="")
        trace = {"trace": str(path), "trace_scope": "gpu", "trace_limit_w": platform.gpu_limit_w}
        rig = {
            "run": {"duration_s": float(run_s[-1]) + FRAME_S, "step_s": FRAME_S / 2},
            "site": {"ceiling_mw": 1e3},
            "platforms": {"bench": unthrottled.model_dump(exclude_none=True)},
            "buildings": {"hall": building | {"racks": 1, "platform": "bench"}},
            "jobs": {"job": trace},
            "cooling": scenario.cooling.model_dump(exclude_none=True) | {"worst_flow_share": 1.0},
            "gpu": {"spread_share": 0.0},
            "controller": {"kind": "none"},
        }
        time_s, die_c = bench.emulate(load(rig), "time_s", "gpu_max_c")
    die_c = np.interp(run_s, time_s, die_c)
    stepped = np.abs(gpu.power_w - gpu.power_w[0]) > LEAST_STEP * platform.gpu_limit_w
    before = run_s < run_s[stepped.argmax()] - averaging_s
    if not before.any() or np.ptp(run_s[before]) < 3 * SETTLING_S:  # it starts in mid-step
        before = run_s >= run_s[0]
    return die_c + np.mean((gpu.temperature_c - die_c)[before])


def temperature_error_k(gpu: GpuLog, averaging_s: float, scenario: Scenario, job: str) -> float:
    """Return the rms error of the emulator's temperatures, from 1 s after each step of the load."""
    errors_k = emulate_temperature_c(gpu, averaging_s, scenario, job) - gpu.temperature_c
    interval_s = float(np.median(np.diff(gpu.time_s)))
    power_w = np.interp(gpu.time_s + averaging_s / 2, gpu.time_s, gpu.power_w)
    width = max(round((SETTLING_S - averaging_s / 2) / interval_s), 1) + 1
    past = {"size": width, "origin": (width - 1) // 2}
    moved_w = ndimage.maximum_filter1d(power_w, **past) - ndimage.minimum_filter1d(power_w, **past)
    moving = moved_w > LEAST_STEP * np.ptp(gpu.power_w)
    judged = ~moving & (np.cumsum(moving) > 0)
    return float(np.sqrt(np.mean(errors_k[judged if judged.any() else slice(None)] ** 2)))


def _chart(gpu: GpuLog, averaging_s: float, before: Scenario, after: Scenario, job: str) -> Chart:
    lines = [
        Line(label, gpu.time_s, emulate_temperature_c(gpu, averaging_s, scenario, job), role)
        for label, scenario, role in (
            ("Before the fit", before, "before"),
            ("Modelled", after, "modelled"),
        )
    ]
    lead = (
        "The emulator replays this GPU's power. Where that is a mean over a window, the modelled "
        "edges are as slow as the window."
    )
    measured = Line("Measured", gpu.time_s, gpu.temperature_c, "measured")
    return Chart(f"Temperature of {gpu.name}", lead, "Time (s)", "Die (°C)", [measured, *lines])
