"""The Dimmer's loop: an integrator on a mean of late polls.

    L(z) = gain × (true slope ÷ nominal slope) × 1 / (1 − 1/z) × mean of N polls × polled(z)

The Dimmer divides by a nominal slope: GPUs × compute_share. But a cap also stretches the compute
phase. With speed v and compute share c, a GPU's mean draw is cap − (1 − c) v (cap − trough), so
its true slope is 1 − (1 − c) (v + (cap − trough) dv/dcap), and losses add to that.
"""

from typing import NamedTuple

import control
import numpy as np

from powerctl.controllers.allotment import Allotment
from powerctl.margins import blocks, caps
from powerctl.margins.loop import Loop, NoLoop, Response, System, weakest
from powerctl.margins.server_fans import CHILLERS
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Command, Telemetry
from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario

PROBE_SHARE = 0.002  # of a device's load
AT_TARGET_SHARE = 0.97  # of its target, from which the ripple of a device's load may reach it
MOST_COUPLED_SAMPLES = 200  # a Dimmer with a longer memory is too slow to ring with the fans


class OperatingPoint(NamedTuple):
    slope_ratio: float  # true ÷ nominal
    words: str
    path: caps.FanPath
    capping: bool


def dimmer_loop(scenario: Scenario, plant: Plant) -> Loop:
    """Return the weakest of its loops. Each device that it holds at the target closes one."""
    times, points = caps.timing(plant, scenario), operating_points(scenario, plant)
    among = f" This is the weakest of the {len(points)} loops that it closes." * (len(points) > 1)
    return weakest([_loop_at(e._replace(words=e.words + among), scenario, times) for e in points])


def _loop_at(point: OperatingPoint, scenario: Scenario, times: caps.Timing) -> Loop:
    keys, period_s, polls = scenario.controller, times.period_s, _polls(scenario, times)
    averaging = blocks.mean_of(polls, period_s)
    note = (
        f"{point.words} The true slope is {point.slope_ratio:.3f} times the nominal one. It acts "
        f"every {period_s:g} s on {polls} reading(s), with {times.dead_s:.3g} s of dead time."
    )

    def loop_of(plant_part: System) -> Loop:
        forward = keys.gain * point.slope_ratio * blocks.running_sum(period_s) * plant_part
        step = control.feedback(forward, averaging)
        response = Response("Polled load, after a step in its target", step)
        return Loop("Dimmer", forward * averaging, response, note, "controller.gain", keys.gain)

    window_s = caps.reading_window_s(scenario, times)
    return weakest([loop_of(each) for each in caps.polled(times, window_s, point.path)])


def capped_fan_loops(scenario: Scenario, plant: Plant) -> list[Loop]:
    """Return the loops of the servers' fans whose power the Dimmer answers.

    The Dimmer is restated at the fans' faster rate, which leaves out only its aliasing.
    """
    try:
        points = operating_points(scenario, plant)
    except NoLoop:
        return []
    return [loop for point in points for loop in _fan_loops_at(point, scenario, plant)]


def _fan_loops_at(point: OperatingPoint, scenario: Scenario, plant: Plant) -> list[Loop]:
    times = caps.timing(plant, scenario)
    if not (point.capping and point.path.fans and point.path.share):
        return []
    sample_s = plant.spec.run.seconds(plant.state.cooling.sample_ticks)
    polls, window_s = _polls(scenario, times), caps.reading_window_s(scenario, times)
    # Each reading's weight on the load is spread evenly over its window, some time back.
    ages_s = times.dead_s + times.period_s * np.arange(polls)
    if ages_s[-1] + window_s > MOST_COUPLED_SAMPLES * sample_s:
        return []
    count = blocks.taps((ages_s[-1] + window_s) / sample_s) + 2
    edges_s = sample_s * (np.arange(count + 1) - 1)
    seen = np.clip((edges_s[:, None] - ages_s) / window_s, 0, 1).mean(axis=1)
    gain = scenario.controller.gain * point.slope_ratio * sample_s / times.period_s
    dimmer = gain * blocks.running_sum(sample_s) * blocks.weighted_past(np.diff(seen), sample_s)
    through_caps = point.path.share * control.feedback(control.ss(dimmer))
    return [each.loop(through_caps) for each in point.path.fans]


def _polls(scenario: Scenario, times: caps.Timing) -> int:
    return max(round(scenario.controller.average_s / times.poll_s), 1)


def operating_points(scenario: Scenario, plant: Plant) -> list[OperatingPoint]:
    """Return one for each device at its target, or else for the fullest on which a cap acts.

    Of the breakers that have the same jobs beneath them, only the fullest counts.
    """
    keys, layout, before = scenario.controller, plant.layout, plant.telemetry()
    allotment = Allotment(layout)
    allotment.follow_demand(before)
    # Site storage holds the site's target under its own margin.
    site_mw = before.most_load_mw(before.ceiling_mw)
    site_mw -= before.site_storage_margin_mw / keys.target_share
    limit_mw, load_mw = np.append(site_mw, layout.device_rating_mw[1:]), before.device_mw.copy()
    store_mw = layout.stores["site_storage"].power_mw if "site_storage" in before.stores else 0
    # In an island the Dimmer holds the peak under what the generators give, whatever its aim.
    peak_mw = before.load_peak_mw - store_mw
    peak_limit_mw = site_mw if keys.aim == "peak" else np.inf
    if before.islanded:
        peak_limit_mw = min(peak_limit_mw, max(before.generation_available_mw, 1e-9))
    if peak_leads := peak_mw / peak_limit_mw > load_mw[0] / site_mw:
        load_mw[0], limit_mw[0] = peak_mw, peak_limit_mw
    fullness, fullest = load_mw / limit_mw, dict[tuple[bool, ...], int]()
    for device in np.argsort(-fullness, kind="stable").tolist():
        if (jobs := allotment.gpus[device] > 0).any():
            fullest.setdefault((device == 0, *jobs), device)
    points: list[OperatingPoint] = []
    for device in fullest.values():
        if points and fullness[device] < AT_TARGET_SHARE * keys.target_share:
            break
        on_peak = peak_leads and device == 0
        if point := _point_at(device, load_mw, on_peak, allotment, before, scenario, plant):
            points.append(point)
    if not points:
        raise NoLoop(
            "no cap can lower the opening load: the caps are at their least, a trace opens under "
            "them (set trace_from_s), or it is a site trace"
        )
    return points


def _point_at(
    device: int,
    load_mw: Floats,
    on_peak: bool,
    allotment: Allotment,
    before: Telemetry,
    scenario: Scenario,
    plant: Plant,
) -> OperatingPoint | None:
    """Ask the Dimmer's own allotment for a small cut at a device, and see what comes."""
    keys, layout, shares = scenario.controller, plant.layout, allotment.shares_in_force(before)
    change_mw = -PROBE_SHARE * load_mw * (np.arange(len(load_mw)) == device)
    cut = allotment.allot(shares, change_mw, np.ones(len(shares), bool), keys.floor_share)
    # A cap above what a job draws saves nothing, and the Dimmer knows that.
    moved = np.minimum(cut, allotment.level) - np.minimum(shares, allotment.level)
    nominal_mw = allotment.mw_per_share(shares)[device] @ moved
    low, high = (  # in this order, to leave the plant as it was
        caps.steady_under(plant, Command(gpu_cap_share=dict(zip(layout.jobs, each, strict=True))))
        for each in (cut.tolist(), shares.tolist())
    )
    true_mw = low.peak_mw - high.peak_mw if on_peak else (low.device_mw - high.device_mw)[device]
    true_mw -= (low.cooling_mw - high.cooling_mw)[device]
    if nominal_mw > -1e-6 * PROBE_SHARE * load_mw[device] or true_mw == 0:
        return None

    name = list(layout.jobs)[int(np.argmin(moved))]
    where = f"the {'peak' if on_peak else 'mean'} load of {layout.device_ids[device]}"
    words = f"It holds {where}, with {name} at {before.jobs[name].cap_w:,.0f} W."
    if shares.min() >= 1:
        words = f"It is not capping. This is where it would begin, on {where}."
    if true_mw > 0:
        words += " A lower cap raises the load here: it stretches the compute phase too far."
    if on_peak:
        words += " A mean stands in for the highest of its readings, which understates the margins."
    path = caps.FanPath.between(plant, low, high, device, -true_mw)
    if path.fans and path.share:
        words += f" The hall's fans follow a cap, and add {path.share:.0%} to its effect."
        words += f" {CHILLERS}"
    return OperatingPoint(float(true_mw / nominal_mw), words, path, bool(shares.min() < 1))
