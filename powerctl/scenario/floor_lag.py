"""How long the GPU floor delays a change in the load."""

from powerctl.scenario.model import Scenario


def floor_lag_s(scenario: Scenario) -> float:
    """Return how long the GPU floor may take to bring the load all the way up or down."""
    floor = scenario.gpu_floor
    if not (floor and floor.enabled):
        return 0.0
    floor_w = floor.share * max(each.gpu_limit_w for each in scenario.platforms_used().values())
    return max(floor_w / floor.ramp_up_w_per_s, floor.hold_s + floor_w / floor.ramp_down_w_per_s)
