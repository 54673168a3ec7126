"""Lengthens a size's runs, so that they play out each job's log and each event that they begin.

The verdict's fork plays those out too, but it checks no grid limit, and the bound does not see it.
A run that is still too short says so in its warnings.
"""

from collections.abc import Iterator, Sequence

from powerctl.batch.variants import variant
from powerctl.engine.emulator import Emulator
from powerctl.engine.shapes import load_shapes
from powerctl.errors import InputError
from powerctl.limits.assessment import rules_of
from powerctl.outlook.allowance import LONGEST_S
from powerctl.scenario.floor_lag import floor_lag_s
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.sizing.scales import longest_window_s, meter_lag_s

SUPPLY_LOSSES = ("utility_loss", "feed_loss", "voltage_dip")


def long_enough(scenario: Scenario, inputs: InputFiles, with_events: bool = True) -> Scenario:
    """Return the scenario with the time that this takes, up to LONGEST_S.

    Events are left to the fork unless there is a grid limit, or `with_events` asks for them.
    """
    logs_s = (min(each, LONGEST_S) for each in ends_of_logs_s(scenario, inputs))
    until_s = max([scenario.run.duration_s, *logs_s])
    if with_events or rules_of(scenario):
        until_s = _past_changes_s(scenario, until_s)
    # Whole steps, so that it stops short of the seam where a log repeats.
    duration_s = round(int(until_s / scenario.run.step_s + 1e-6) * scenario.run.step_s, 6)
    if duration_s <= scenario.run.duration_s:
        return scenario
    try:
        longer = variant(scenario, {"run.duration_s": duration_s})
        Emulator(longer, inputs=inputs)
    except InputError:  # the limit on steps, or the end of the weather or the prices
        return scenario
    return longer


def lengthened(own: Scenario, longer_s: float) -> list[str]:
    """Return the warning for an answer whose runs were longer than the user asked."""
    own_s = own.run.duration_s
    words = (
        f"The site was run for {longer_s:,g} s, not {own_s:,g} s, to play out what it had begun."
    )
    return [words] * (longer_s > own_s)


def left_to_the_fork(scenario: Scenario) -> list[str]:
    """Return the warning for an answer whose runs end in the middle of an event."""
    duration_s = scenario.run.duration_s
    ends_s = [max(moments_s) for begins_s, moments_s in _changes(scenario) if begins_s < duration_s]
    if (end_s := max(ends_s, default=0.0)) <= duration_s:
        return []
    return [
        f"The runs end at {duration_s:,g} s, in an event that lasts until {end_s:,g} s. The rest "
        "of it is covered only by the verdict of sustained, and the throughput leaves it out. "
        "To run all of it, raise run.duration_s."
    ]


def ends_of_logs_s(scenario: Scenario, inputs: InputFiles) -> Iterator[float]:
    """Yield when each log has had one uncapped pass."""
    for name, shape in inputs.opened(scenario, load_shapes, "jobs")[0].items():
        job = scenario.jobs[name]
        end_s = (job.start_s or 0) + shape.pass_s
        yield min(end_s, job.stop_s or end_s)


def _past_changes_s(scenario: Scenario, until_s: float) -> float:
    """Return when the meter has settled after all that begins before then."""
    tail_s = max(each.ramp_s for each in scenario.jobs.values()) + longest_window_s(scenario)
    tail_s += meter_lag_s(scenario) if scenario.site_storage else 0.0
    tail_s += floor_lag_s(scenario) if rules_of(scenario) else 0.0
    for begins_s, moments_s in sorted([*_changes(scenario), *_returns(scenario)]):
        if begins_s < until_s:
            ends_s = (min(each + tail_s, LONGEST_S) for each in moments_s if each < LONGEST_S)
            until_s = max([until_s, *ends_s])
    return until_s


def changes_later(scenario: Scenario, until_s: float) -> bool:
    """Return whether an event, a start or a stop begins between the run's end and that time."""
    return any(scenario.run.duration_s <= begins_s < until_s for begins_s, _ in _changes(scenario))


def _changes(scenario: Scenario) -> list[tuple[float, Sequence[float]]]:
    """Return when each event, start and stop begins, with the times at which it moves the site."""
    times_s = (at_s for job in scenario.jobs.values() for at_s in (job.start_s, job.stop_s))
    events = (((each.at_s or 0), each.moments_s()) for each in scenario.events)
    return sorted([*events, *((at_s, [at_s]) for at_s in times_s if at_s is not None)])


def _returns(scenario: Scenario) -> Iterator[tuple[float, Sequence[float]]]:
    """Yield when each loss of supply begins, with when the load that it moved is on the mains.

    Only a grid limit needs those, since the verdict's fork plays them too.
    """
    dips, held_s = scenario.ride_through, 0.0
    if dips and dips.dips_to_transfer:
        held_s = dips.transfer_s or 0.0
    for event in scenario.events if rules_of(scenario) else ():
        if event.kind not in SUPPLY_LOSSES or not event.duration_s:
            continue
        off_s = event.duration_s + held_s * (event.kind == "voltage_dip")
        begins_s, backs_s = event.at_s or 0.0, []
        for keys in scenario.buildings.values():
            taker, standby = keys.ups or dips, keys.standby
            wait_s = standby.return_s if standby and off_s >= standby.start_s else 0.0
            wait_s += taker.restart_delay_s + taker.walk_in_s if taker else 0.0
            backs_s.append(begins_s + off_s + wait_s)
        yield begins_s, backs_s
