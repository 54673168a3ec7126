"""From an inference job's request log to the shape of its demand."""

from datetime import UTC, datetime

import numpy as np

from powerctl.errors import InputError
from powerctl.models.loads.demand import DAY_S, DemandShape, generated_day
from powerctl.models.loads.job import Job
from powerctl.scenario.model import Scenario
from powerctl.traces import TraceError, TraceOptions
from powerctl.traces.options import RequestOptions
from powerctl.words import OPENS_APART

EPOCH = datetime(1970, 1, 1)
EDGE_SHARE = 1 / 6
"""A log says nothing of demand within an interval. A step would put a false edge on the meter, and
a line from one middle to the next would blur each interval's count."""
LEAST_REQUESTS = 100  # in an interval; chance alone moves such a count by 10 %
_KEYS = {
    "--demand-step-s": "requests_step_s",
    "--request-column": "requests_column",
    "--request-unit": "requests_unit",
    "--time-column": "requests_time_column",
    "--time-unit": "requests_time_unit",
    "--where": "requests_where",
}


def load_demands(scenario: Scenario) -> tuple[dict[str, DemandShape], list[str]]:
    """Return the shape of each inference job's demand, and the warnings of their logs."""
    shapes, warnings = {}, []
    for name, job in scenario.jobs.items():
        if job.requests is not None:
            place = f"jobs.{name}.requests"
            try:
                shapes[name], found = _from_log(job, job.requests, scenario)
            except TraceError as error:
                raise InputError(f"{scenario.source}: {place}: {_in_keys(str(error))}") from None
            warnings += [f"{place}: {_in_keys(each)}" for each in found]
        elif job.serves:
            shapes[name] = generated_day(name, job, scenario.run)
    return shapes, warnings


def repeats_after_s(scenario: Scenario, shapes: dict[str, DemandShape]) -> dict[str, float]:
    """By the warning that a log of requests repeats, return the longest run that is spared it."""
    found = {}
    for name, shape in shapes.items():
        if scenario.jobs[name].requests is not None:
            length_s = len(shape.level) * shape.interval_s
            words = f"It is {length_s:,.0f} s long and ends within the run, so it repeats."
            found[f"jobs.{name}.requests: {words}"] = length_s + shape.interval_s - shape.from_s
    return found


def _in_keys(message: str) -> str:
    for flag, name in _KEYS.items():
        message = message.replace(flag, name)
    return message


def _from_log(job: Job, path: str, scenario: Scenario) -> tuple[DemandShape, list[str]]:
    from powerctl.traces.requests import read_requests  # here, since few runs need its libraries

    log = read_requests(
        path,
        RequestOptions(job.requests_column, job.requests_unit, demand_step_s=job.requests_step_s),
        TraceOptions(
            time_column=job.requests_time_column,
            time_unit=job.requests_time_unit,
            where=job.requests_where,
        ),
    )
    per_s, interval_s, warnings = log.requests_per_s, float(log.edges_s[1]), list(log.warnings)
    if not per_s.any():
        raise TraceError("it has no requests. Check its column of counts, or give another log.")
    length_s, start = len(per_s) * interval_s, scenario.run.start_time
    from_s = job.demand_from_s or 0.0
    if job.demand_from_s is None and start and log.start_s is not None:
        if log.in_utc and start.tzinfo:
            start = start.astimezone(UTC)
        elif log.in_utc:
            warnings.append(
                "Its times were put in UTC, so run.start_time was read as UTC. Give it an offset."
            )
        from_s = (start.replace(tzinfo=None) - EPOCH).total_seconds() - log.start_s
        if not 0 <= from_s < length_s:
            from_s = from_s % DAY_S if from_s % DAY_S < length_s else 0.0
            opens = "that time of its first day" if from_s else "its first row"
            warnings.append(f"It does not cover run.start_time, so the run opens at {opens}.")
    elif job.demand_from_s is None and log.start_s is not None and scenario.follows_two_clocks:
        warnings.append(OPENS_APART)
    if log.request_unit == "row" and (count := np.mean(per_s) * interval_s) < LEAST_REQUESTS:
        warnings.append(
            f"It has about {count:.2g} requests in each {interval_s:g} s, so much of its swing is "
            "chance, which would even out over many racks. Raise requests_step_s."
        )
    return DemandShape(per_s / per_s.mean(), interval_s, EDGE_SHARE, from_s), warnings
