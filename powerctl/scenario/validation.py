"""From raw tables to a checked scenario, and the checks on events."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from pydantic import TypeAdapter, ValidationError

from powerctl.controllers.settings import BUILT_IN
from powerctl.errors import InputError
from powerctl.models.core.events import End, Event, SetKey
from powerctl.models.core.parameters import SpecError, suggest, with_keys
from powerctl.models.plant.devices import EVENTS
from powerctl.scenario import schema
from powerctl.scenario.messages import explain
from powerctl.scenario.model import AnyEvent, Scenario
from powerctl.scenario.platforms import as_stated, with_inherited

_EVENT: TypeAdapter[Event] = TypeAdapter(AnyEvent)


def validate(tables: Mapping[str, Any], source: str) -> Scenario:
    """Raises SpecError for the first mistake. `mistakes.find_mistakes` gives them all."""
    try:
        scenario = build(tables)
    except ValidationError as error:
        raise explain(error) from None
    scenario._source = source
    scenario.check()
    check_fitted(scenario)
    if mistake := next(event_mistakes(scenario), None):
        raise mistake
    return scenario


def build(tables: Mapping[str, Any]) -> Scenario:
    """Check each table by itself. Raises ValidationError, or SpecError for a platform's parent."""
    stated = tables.get("platforms", {})
    scenario = Scenario.model_validate({**tables, "platforms": with_inherited(stated)})
    for name, platform in scenario.platforms.items():
        scenario.platforms[name] = as_stated(platform, stated[name])
    return scenario


def check_fitted(scenario: Scenario) -> None:
    """A range may outlive its job, but it must name a key and be of that key's kind."""
    for dotted, fit in scenario.fitted.items():
        place, value = f'fitted."{dotted}"', scenario.value_of(dotted)
        if schema.field_at(dotted) is None:
            known = (each for each, *_ in schema.keys_of(scenario))
            raise SpecError(place, f"no key has this name. {suggest(dotted, known)}")
        kind = list if isinstance(fit.low, list) else int | float
        if value is not None and (isinstance(value, bool) or not isinstance(value, kind)):
            raise SpecError(place, "low and high do not suit this key. Remove its entry.")


def event_mistakes(scenario: Scenario) -> Iterator[SpecError]:
    in_force = scenario
    for index, event in sorted(enumerate(scenario.events), key=lambda each: each[1].at_s or 0):
        try:
            in_force = check_event(event, scenario, in_force)
        except SpecError as error:
            yield SpecError(f"events.{index}.{error.place}", error.problem)


def parse_event(event: Event | Mapping[str, Any]) -> Event:
    try:
        return _EVENT.validate_python(dict(event) if isinstance(event, Mapping) else event)
    except ValidationError as error:
        found = explain(error, inside=("events", 0))
        raise SpecError(
            found.place.removeprefix("events.0").lstrip(".") or "kind", found.problem
        ) from None


def check_event(event: Event, scenario: Scenario, in_force: Scenario | None = None) -> Scenario:
    """Raise SpecError if an event does not fit. Returns the keys in force once it has begun."""
    event.check(scenario)
    in_force = in_force or scenario
    if isinstance(event, End):
        return _after_end(event, scenario, in_force)
    if not isinstance(event, SetKey):
        return in_force
    if event.target is not None:
        raise SpecError("target", "a set event names its key in full. Leave target out.")
    return with_live_key(in_force, event.key, event.value)


def _after_end(end: End, scenario: Scenario, in_force: Scenario) -> Scenario:
    kinds = [schema.kind_of(each) for each in EVENTS if not each.instant]
    if end.event not in kinds:
        raise SpecError("event", f"no '{end.event}' can be ended. {suggest(end.event, kinds)}")
    if end.event != "set":
        return in_force
    if end.key not in (keys := live_keys(scenario)):
        return scenario if end.key is None else _refuse_key(end.key, keys)
    *path, name = str(end.key).split(".")
    try:
        return with_keys(in_force, path, {name: scenario.value_of(str(end.key))})
    except ValidationError:  # the plant then sets the table's other events aside
        return scenario


def _refuse_key(dotted: str, keys: list[str]) -> NoReturn:
    problem = f"'{dotted}' is not a key of this scenario that can change during a run."
    raise SpecError("key", f"{problem} {suggest(dotted, keys)}")


def live_keys(scenario: Scenario) -> list[str]:
    return [dotted for dotted, field, *_ in schema.keys_of(scenario) if schema.mark(field, "live")]


def with_live_key(scenario: Scenario, dotted: str, value: Any) -> Scenario:
    """Return the scenario with a new value of a live key, which may not name code to run."""
    *path, name = dotted.split(".")
    field = schema.field_at(dotted)
    if not (field and schema.mark(field, "live") and scenario.value_of(".".join(path))):
        _refuse_key(dotted, live_keys(scenario))
    if dotted == "controller.kind" and value not in BUILT_IN:
        problem = "only a built-in controller can take over during a run."
        raise SpecError("value", f"{problem} {suggest(str(value), BUILT_IN)}")
    try:
        changed = with_keys(scenario, path, {name: value})
        changed.check_caps()
    except ValidationError as error:
        raise SpecError("value", str(explain(error, inside=path))) from None
    except SpecError as error:
        raise SpecError("value", str(error)) from None
    return changed


def check_job(scenario: Scenario, job: str | None) -> None:
    if job is not None and job not in scenario.jobs:
        fix = suggest(job, scenario.jobs)
        raise InputError(f"--job {job}: {scenario.source} has no such job. {fix}")
