"""Chooses what a study varies: our defaults, fitted keys, and the ranges that the user gives."""

import math
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from powerctl.errors import InputError
from powerctl.models.cooling import moist_air
from powerctl.models.cooling.weather import usual_dew_c
from powerctl.models.core.parameters import Parameters, suggest
from powerctl.models.core.platforms import SpeedTable
from powerctl.results.assumptions import possible_assumptions
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario
from powerctl.uncertainty.assumption import Assumption, Span, Standing, is_wide

Ranges = Mapping[str, Sequence[Any] | None]  # by key; None stands for the key's own range
WET_BULB = "weather.wet_bulb_c"
DEW_RANGE_K = 6  # on each side of the usual dew point, where the user gave only the dry bulb
_MILDER_WHEN_HIGH = ("weather.daily_range_k", "weather.wave_ramp_s")


def stated_keys(scenario: Scenario) -> set[str]:
    """Return the keys that the user wrote, which are theirs even where they equal our default.

    A fitted key is written too, but it varies over the uncertainty of its fit. A saved scenario
    writes out nearly every key, so in such a file a table that leaves none out tells us nothing.
    """

    def is_partial(table: Parameters) -> bool:
        left_out = vars(table).keys() - table.model_fields_set
        return any(getattr(table, name) is not None for name in left_out)

    keys = [(dotted, table, name) for dotted, _, table, name in schema.keys_of(scenario)]
    given = [n in table.model_fields_set for _, table, n in keys if getattr(table, n) is not None]
    is_saved = sum(given) > len(given) / 2
    return {
        dotted
        for dotted, table, name in keys
        if name in table.model_fields_set and (is_partial(table) or not is_saved)
    } - scenario.fitted_ranges().keys()


def choose(
    scenarios: Iterable[Scenario],
    fixed: Iterable[str],
    vary: Ranges | None = None,
    with_assumed: bool = False,
) -> list[Assumption]:
    """Return all that a run of any of the scenarios could rest on, apart from the `fixed` keys.

    With `vary`, return only those keys, unless `with_assumed` asks for the others too.
    """
    scenarios = list(scenarios)
    ours = {each.key: each for scenario in scenarios for each in _ours(scenario)}
    given = [_given(scenarios[0], key, ends, ours) for key, ends in (vary or {}).items()]
    if given and not with_assumed:
        return given
    taken = {*fixed, *(each.key for each in given)}
    others = [each for key, each in ours.items() if key not in taken]
    if any(each.key == "weather.dry_bulb_c" for each in (*given, *others)):
        others = [each for each in others if each.key != WET_BULB]  # it follows the dry bulb
    weather = [each for each in others if each.key.startswith("weather.")]
    return (
        given
        + _as_one(weather)
        + _with_stages_joined([each for each in others if each not in weather])
    )


def _with_stages_joined(assumptions: list[Assumption]) -> list[Assumption]:
    """Move a GPU's two thermal keys together, since their sum is known far better than its split.

    A higher `junction_k_w` goes with a higher `plate_w_k`, which is a lower resistance.
    """
    by_key = {each.key: each for each in assumptions}
    for key, junction in list(by_key.items()):
        table, _, name = key.rpartition(".")
        plate = by_key.get(f"{table}.plate_w_k")
        if name == "junction_k_w" and plate and plate.standing == junction.standing == "assumed":
            by_key[key] = replace(junction, spans=junction.spans + by_key.pop(plate.key).spans)
    return list(by_key.values())


def _ours(scenario: Scenario) -> list[Assumption]:
    found = []
    for key, (value, ends, _) in possible_assumptions(scenario).items():
        field = schema.field_at(key)
        published = field is not None and schema.mark(field, "standing") == "published"
        standing: Standing = "published" if published else "assumed"
        found.append(_assumption(key, ends or _wet_bulbs_c(scenario), value, standing))
    fits = scenario.fitted_ranges().items()
    return found + [_assumption(key, ends, scenario.value_of(key), "fitted") for key, ends in fits]


def _assumption(key: str, ends: Any, value: Any, standing: Standing) -> Assumption:
    low, high = ends
    kinds = _kinds(key)
    if whole := int in kinds and float not in kinds:
        low, high = math.ceil(low), math.floor(high)
    by_ratios = standing in ("assumed", "published") and is_wide(low, high)
    return Assumption((Span(key, low, high, whole, by_ratios),), value, standing)


def _kinds(key: str) -> tuple[Any, ...]:
    field = schema.field_at(key)
    return (field.annotation, *typing.get_args(field.annotation)) if field else ()


def _wet_bulbs_c(scenario: Scenario) -> list[float]:
    dry_c = scenario.weather.dry_bulb_c
    dews_c = (min(usual_dew_c(dry_c) + side * DEW_RANGE_K, dry_c) for side in (-1, 1))
    return [min(round(float(moist_air.wet_from_dew_c(dry_c, each)), 1), dry_c) for each in dews_c]


def _as_one(weather: list[Assumption]) -> list[Assumption]:
    """Join the weather's keys, so that they go from the mildest to the most severe together."""
    if len(weather) < 2:
        return weather
    first, *others = sorted(weather, key=lambda each: each.key in _MILDER_WHEN_HIGH)
    spans = (
        span._replace(low=span.high, high=span.low) if span.key in _MILDER_WHEN_HIGH else span
        for each in (first, *others)
        for span in each.spans
    )
    return [Assumption(tuple(spans), first.value, first.standing)]


def _given(
    scenario: Scenario, key: str, ends: Sequence[Any] | None, ours: dict[str, Assumption]
) -> Assumption:
    place, kinds = f"--vary {key}", _kinds(key)
    if not kinds and not key.startswith(("controller.options.", "events.")):
        known = [*ours, *(each for each, *_ in schema.keys_of(scenario))]
        raise InputError(f"{place}: no key has this name. {suggest(key, known)}")
    if ends is None:
        if key not in ours:
            raise InputError(f"{place}: it has no range of its own here. Give KEY=LOW,HIGH.")
        return replace(ours[key], named=True)
    ends = [each.tolist() if hasattr(each, "tolist") else each for each in _pair(ends, place)]
    if all(isinstance(each, list) for each in ends) and key.endswith(".speed_by_cap"):
        _check_tables(ends, place)
    elif not (bool in kinds and ends == [False, True]):
        _check_numbers(ends, kinds, place)
    value = scenario.value_of(key)
    return _assumption(key, ends, _event_value(scenario, key) if value is None else value, "given")


def _event_value(scenario: Scenario, key: str) -> Any:
    table, index, name, *_ = *key.split("."), "", ""
    known = table == "events" and index.isdecimal() and int(index) < len(scenario.events)
    return getattr(scenario.events[int(index)], name, None) if known else None


def _pair(ends: Any, place: str) -> list[Any]:
    pair = list(ends) if isinstance(ends, Iterable) and not isinstance(ends, str) else []
    if len(pair) != 2:
        fix = "Give LOW,HIGH. To compare a list of values, use powerctl sweep."
        raise InputError(f"{place}: a range has two ends. {fix}")
    return pair


def _check_tables(ends: list[Any], place: str) -> None:
    try:
        for table in ends:
            TypeAdapter(SpeedTable).validate_python(table)
    except ValidationError:
        fix = "Give two tables of rising positive pairs that end at [1, 1]."
        raise InputError(f"{place}: not a speed table. {fix}") from None


def _check_numbers(ends: list[Any], kinds: tuple[Any, ...], place: str) -> None:
    if kinds and int not in kinds and float not in kinds:
        raise InputError(f"{place}: not a quantity. Compare its values with powerctl sweep.")
    numbers = all(type(each) in (int, float) and math.isfinite(each) for each in ends)
    if not (numbers and ends[0] < ends[1]):
        raise InputError(f"{place}: not a range. Give two finite numbers, the lower first.")
    if kinds and float not in kinds and math.ceil(ends[0]) > math.floor(ends[1]):
        raise InputError(f"{place}: the key takes whole numbers, and none lies there. Widen it.")
