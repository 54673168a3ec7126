"""Lengthens a size's runs, so that each job's log is played through."""

from powerctl.batch.variants import variant
from powerctl.engine.emulator import Emulator
from powerctl.engine.shapes import load_shapes
from powerctl.errors import InputError
from powerctl.outlook.allowance import LONGEST_S
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario


def playing_logs_through(scenario: Scenario, inputs: InputFiles) -> Scenario:
    """Return the scenario with time for one uncapped pass of each log, up to LONGEST_S.

    The verdict's fork plays the rest of a log too, but it checks no grid limit, and the bound does
    not see it. A run that is still too short says so in its warnings.
    """
    ends_s = [0.0]
    for name, shape in inputs.opened(scenario, load_shapes, "jobs")[0].items():
        job = scenario.jobs[name]
        end_s = (job.start_s or 0) + (len(shape.level) - 1) * shape.interval_s
        ends_s.append(min(end_s, job.stop_s or end_s, LONGEST_S))
    # Whole steps, so that it stops short of the seam where a log repeats.
    duration_s = round(int(max(ends_s) / scenario.run.step_s + 1e-6) * scenario.run.step_s, 6)
    if duration_s <= scenario.run.duration_s:
        return scenario
    try:
        longer = variant(scenario, {"run.duration_s": duration_s})
        Emulator(longer, inputs=inputs)
    except InputError:  # the limit on steps, or the end of the weather or the prices
        return scenario
    return longer


def lengthened(own: Scenario, longer: Scenario) -> list[str]:
    """Return the warning for an answer whose runs were longer than the user asked."""
    own_s, longer_s = own.run.duration_s, longer.run.duration_s
    words = f"The site was run for {longer_s:,g} s, not {own_s:,g} s, to play more of a job's log."
    return [words] * (longer_s > own_s)
