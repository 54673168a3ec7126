"""The loop of a user's own LinearController on the GPU caps."""

import control
from scipy.optimize import brentq

from powerctl.controllers.linear import LinearController
from powerctl.errors import InputError
from powerctl.margins import caps
from powerctl.margins.loop import Loop, NoLoop, Response, System, weakest
from powerctl.models.core.signals import Command
from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario

PROBE_W = 2.0
NO_FANS = caps.FanPath([], 0.0)


def own_loop(scenario: Scenario, plant: Plant, controller: object) -> Loop:
    if not isinstance(controller, LinearController):
        raise NoLoop("it is neither the Dimmer nor a LinearController")
    if controller.actuator != "gpu_cap_w" or controller.error is not None:
        raise NoLoop("only a LinearController on gpu_cap_w, with its default error, has a model")
    reading = plant.telemetry()
    target_mw = controller.target_share * reading.most_load_mw(reading.ceiling_mw)

    def excess_mw(cap_w: float) -> float:
        return caps.steady_under(plant, Command(gpu_cap_w=cap_w)).device_mw[0] - target_mw

    low_w, cap_w = plant.layout.rack_cap_min_w.min() + PROBE_W, plant.layout.rack_cap_max_w.max()
    if excess_mw(low_w) >= 0:
        raise NoLoop("no cap brings the load down to its target")
    if excess_mw(cap_w) > 0:
        cap_w = brentq(excess_mw, low_w, cap_w, xtol=0.01)
    low, high = (caps.steady_under(plant, Command(gpu_cap_w=w)) for w in (cap_w - PROBE_W, cap_w))
    slope = (high.device_mw - high.cooling_mw - low.device_mw + low.cooling_mw)[0] / PROBE_W
    times = caps.timing(plant, scenario)
    try:
        law = control.tf(controller.discretised(times.period_s))
    except ValueError as error:
        raise InputError(f"controller.kind: {error}.") from None
    path = caps.FanPath.between(plant, low, high, 0, slope * PROBE_W) if slope else NO_FANS
    note = (
        f"At a cap of {cap_w:,.0f} W the load moves by {slope:.4g} MW a watt. It acts every "
        f"{times.period_s:g} s, with {times.dead_s:.3g} s of dead time."
    )
    if path.fans:
        note += " This loop includes the servers' fans, but their own margins leave it out."

    def loop_of(plant_part: System) -> Loop:
        open_loop = law * slope * plant_part
        response = Response("Polled load, after a step in its target", control.feedback(open_loop))
        return Loop("Your controller", open_loop, response, note)

    window_s = caps.reading_window_s(scenario, times)
    return weakest([loop_of(each) for each in caps.polled(times, window_s, path)])
