"""Site storage's loop.

The inverter follows the load by feed-forward, which cannot go unstable. Its one feedback path
restores the charge:  L(z) = step ÷ restore_s × 1 / (z − 1) × delay × the inverter's lag.
"""

import math

import control

from powerctl.margins import blocks
from powerctl.margins.loop import Loop, NoLoop, Response
from powerctl.scenario.model import Scenario

MAX_DELAY_STEPS = 200  # past this the model takes several of the run's steps as one


def storage_loop(scenario: Scenario) -> Loop:
    keys, run = scenario.site_storage, scenario.run
    if keys is None or not keys.enabled:
        raise NoLoop("the scenario has no site storage")
    late = run.ticks(keys.delay_s)
    step_s = run.seconds(max(math.ceil(late / MAX_DELAY_STEPS), 1))
    inverter = blocks.delay(keys.delay_s, step_s) * blocks.mean_lag(keys.response_s, step_s)
    restoring = control.tf([step_s / keys.restore_s], [1, -1], step_s)
    discharge = (1 - blocks.lag(keys.smoothing_s, step_s)) * control.feedback(inverter, restoring)
    shown_s = 6 * (keys.smoothing_s + 2 * keys.delay_s + 2 * keys.response_s + step_s)
    return Loop(
        "Site storage",
        restoring * inverter,
        Response("Meter, after a step in the load", 1 - discharge, shown_s),
        "The loop is the return to target_soc; the inverter follows the load by feed-forward. It "
        "is taken as under the ceiling, within its power and ramp limits, and without losses.",
        "site_storage.restore_s",
        keys.restore_s,
        gain_power=-1,
    )
