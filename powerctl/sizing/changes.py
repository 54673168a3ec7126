"""The changes that may come at any time: events, stops and starts, faults and maintenance."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from powerctl.batch.variants import Keys
from powerctl.limits.assessment import rules_of
from powerctl.models.core.events import End, Event
from powerctl.models.loads.job import Job
from powerctl.outlook.allowance import LONGEST_S
from powerctl.scenario.model import Scenario
from powerctl.sizing.moments import DRIFT_RESTORES
from powerctl.sizing.run_length import SUPPLY_LOSSES
from powerctl.sizing.scales import longest_window_s, meter_lag_s

LEAD_S, SETTLE_S = 20.0, 60.0  # before a job is stopped on an island, and after its last move
MOST_OF_A_KIND = 2  # of the events, that are each brought to the load's extremes
NEVER_S = 1e7  # for what would have to come before the run


class Change(NamedTuple):
    words: str
    own_s: float  # when it comes, unless it is moved
    lasts_s: float | None
    keys_at: Callable[[float], Keys]  # that make it come at a time
    with_others: bool = False  # an earlier change moves it too, so its own time is covered
    earliest_s: float = 0.0  # before which a job's notice would be cut short
    lead_s: float = 0.0  # from its time until it has moved the site, as an announcement has
    pickups_s: tuple[float, ...] = ()  # from its time until standby generators take up load
    trains: tuple[str, ...] = ()  # the tables of maintenance whose first move the change is


def changes_of(scenario: Scenario) -> list[Change]:
    """Any fall in the load can trip an island's generators.

    Elsewhere one job's late stop has a case of its own, but jobs that stop together have none.
    """
    found = list(_written(scenario))
    if scenario.is_island and scenario.generators:
        return [*found, *_late_stops(scenario, 1), *_faults(scenario), *_trains(scenario)]
    if rules_of(scenario):
        return [*found, *_late_stops(scenario, 2), *_trains(scenario)]
    return found


class _Written(NamedTuple):
    kind: str  # of an event, or a job's name
    words: str
    at_s: float
    lasts_s: float | None = None
    lead_s: float = 0.0
    notice_s: float = 0.0  # of a job, which runs before its time


def _written(scenario: Scenario) -> Iterator[Change]:
    """Yield each event and stop of the run, or else each start. They all move together."""
    found, duration_s = _written_by_key(scenario), scenario.run.duration_s
    times_s = {key: each.at_s for key, each in found.items()}
    for index, event in enumerate(scenario.events):  # an end names its event by that event's time
        if isinstance(event, End) and event.began_s is not None:
            times_s[f"events.{index}.began_s"] = event.began_s
    spare_s = (max(each.at_s - each.notice_s, 0.0) for each in found.values() if each.notice_s)
    sooner_s, kinds = min(spare_s, default=math.inf), list[str]()
    inside = (each for each in found.values() if each.at_s < duration_s)
    for each in sorted(inside, key=lambda each: -(each.lasts_s or math.inf)):
        if kinds.count(each.kind) < MOST_OF_A_KIND:
            yield Change(
                each.words,
                each.at_s,
                each.lasts_s,
                partial(_moved, duration_s, times_s, each.at_s),
                with_others=bool(kinds),
                earliest_s=max(each.at_s - sooner_s, 0.0),
                lead_s=each.lead_s,
                pickups_s=_pickups_s(scenario, each),
            )
            kinds.append(each.kind)


def _pickups_s(scenario: Scenario, change: _Written) -> tuple[float, ...]:
    """Return when standby generators take their first load, and when the racks have walked in."""
    found = set[float]()
    for keys in scenario.buildings.values() if change.kind in SUPPLY_LOSSES else ():
        if keys.standby and keys.standby.start_s < (change.lasts_s or math.inf):
            taker = keys.ups or scenario.ride_through
            walk_s = taker.restart_delay_s + taker.walk_in_s if taker else 0.0
            found |= {keys.standby.start_s, keys.standby.start_s + walk_s}
    return tuple(sorted(found))


def _written_by_key(scenario: Scenario) -> dict[str, _Written]:
    found = {}
    for index, event in enumerate(scenario.events):
        if not _stands(event, scenario):
            words, at_s = f"events.{index} ({event.kind}) comes", event.at_s or 0.0
            lead_s = event.moments_s()[0] - at_s
            found[f"events.{index}.at_s"] = _Written(
                event.kind, words, at_s, event.duration_s, lead_s
            )
    # A start that moved with its job's stop would leave that stop at the same point of a step.
    for verb in ("stop", "start"):
        for name, job in scenario.jobs.items():
            if at_s := getattr(job, f"{verb}_s"):
                words = f"jobs.{name} {verb}s"
                found[f"jobs.{name}.{verb}_s"] = _Written(name, words, at_s, notice_s=job.notice_s)
        if any(each.at_s < scenario.run.duration_s for each in found.values()):
            break
    return found


def _stands(event: Event, scenario: Scenario) -> bool:
    """Return whether an event is how the site stands throughout, and so is no change."""
    ended = any(isinstance(each, End) and each.ends(event) for each in scenario.events)
    return not (event.at_s or event.duration_s or event.instant or ended)


def _moved(duration_s: float, times_s: dict[str, float], own_s: float, at_s: float) -> Keys:
    """The run moves its end too, since the verdict's fork checks no grid limit."""
    by_s, keys = at_s - own_s, dict[str, Any]()
    for key, was_s in times_s.items():
        if was_s < duration_s and was_s + by_s >= 0:
            keys[key] = round(was_s + by_s, 6)
        else:
            keys[key] = None if key.endswith("start_s") and was_s < duration_s else NEVER_S
    return keys | {"run.duration_s": duration_s + math.ceil(max(by_s, 0.0))}


def _late_stops(scenario: Scenario, least_jobs: int) -> Iterator[Change]:
    """Yield the stops that come after the run. Those that are close in time stay so."""
    stops_s = {name: job.stop_s or 0.0 for name, job in scenario.jobs.items()}
    late = sorted((at_s, name) for name, at_s in stops_s.items() if at_s >= scenario.run.duration_s)

    store = scenario.site_storage  # whose charge takes that long to come back to its target
    close_s = max(SETTLE_S, DRIFT_RESTORES * store.restore_s if store else 0.0)

    def keys_at(after_s: dict[str, float], at_s: float) -> Keys:
        keys = {f"jobs.{name}.stop_s": round(at_s + each, 6) for name, each in after_s.items()}
        ends_s = (each + scenario.jobs[name].ramp_s for name, each in after_s.items())
        return alone(scenario) | _lasting(scenario, at_s + max(ends_s)) | keys

    while late:
        after_s, last_s = {}, late[0][0]
        for at_s, name in late:
            if at_s < min(last_s + close_s, late[0][0] + LONGEST_S):
                after_s[name], last_s = at_s - late[0][0], at_s
        late = late[len(after_s) :]
        if len(after_s) < least_jobs:
            continue
        words = (
            " and ".join(f"jobs.{name}" for name in after_s) + " stop" + "s" * (len(after_s) < 2)
        )
        notice_s = min(max(scenario.jobs[name].notice_s for name in after_s), LONGEST_S)
        own_s = _all_running_s(scenario, after_s) + notice_s
        yield Change(words, own_s, None, partial(keys_at, after_s), earliest_s=notice_s)


def _faults(scenario: Scenario) -> Iterator[Change]:
    def keys_at(name: str, at_s: float) -> Keys:
        fault = {"kind": "interruption", "at_s": at_s, "target": name, "radius": "job"}
        return alone(scenario, fault) | _lasting(scenario, at_s + _back_s(scenario.jobs[name]))

    for name, job in scenario.jobs.items():
        if job.mtbi_gpu_h and job.synchronised and not job.serves:
            own_s = _all_running_s(scenario, [name])
            yield Change(f"a fault stops jobs.{name}", own_s, None, partial(keys_at, name))


def _trains(scenario: Scenario) -> Iterator[Change]:
    """A train stops the jobs in a domain as a fault does, and at any point of their steps.

    Trains that set out together stay together.
    """

    def keys_at(tables: tuple[str, ...], at_s: float) -> Keys:
        back_s = max(map(_back_s, scenario.jobs.values()))
        starts = {f"{table}.start_s": at_s for table in tables}
        return alone(scenario) | _lasting(scenario, at_s + back_s) | starts

    starts_s = {f"maintenance.{name}": keys.start_s for name, keys in scenario.maintenance.items()}
    for start_s in dict.fromkeys(starts_s.values()):
        tables = tuple(table for table in starts_s if starts_s[table] == start_s)
        words = " and ".join(tables) + (" set out" if tables[1:] else " sets out")
        own_s = _all_running_s(scenario, scenario.jobs)
        yield Change(words, own_s, None, partial(keys_at, tables), trains=tables)


def _back_s(job: Job) -> float:
    return min(job.restart_s + job.restart_stagger_s, LONGEST_S) + job.ramp_s


def _all_running_s(scenario: Scenario, names: Iterable[str]) -> float:
    jobs = (scenario.jobs[name] for name in names)
    return LEAD_S + max((each.start_s or 0.0) + each.ramp_s for each in jobs)


def _lasting(scenario: Scenario, until_s: float) -> dict[str, Any]:
    lag_s = longest_window_s(scenario) + (meter_lag_s(scenario) if scenario.site_storage else 0.0)
    until_s += min(lag_s, LONGEST_S)
    return {"run.duration_s": round(until_s + SETTLE_S)}


def alone(scenario: Scenario, *events: Keys) -> dict[str, Any]:
    """Return the keys that leave the site as it stands, with no change but these events."""
    keys: dict[str, Any] = {f"jobs.{name}.stop_s": None for name in scenario.jobs}
    # The others keep their places in the list, since the key that is sized may name one.
    kept = [
        table | ({} if _stands(each, scenario) else {"at_s": NEVER_S})
        for each, table in zip(
            scenario.events, scenario.tables_to_vary().get("events", ()), strict=True
        )
    ]
    return keys | {"events": [*kept, *events]}
