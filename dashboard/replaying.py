"""Lays a trace on the scenario that is loaded, and keeps that scenario's site."""

from pathlib import Path
from typing import Any, NamedTuple

from powerctl import traces
from powerctl.errors import InputError
from powerctl.models.core.events import End, Event
from powerctl.models.plant.devices import EVENTS
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario
from powerctl.scenario.schema import kind_of
from powerctl.traces import TraceError, TraceOptions, read_trace, with_keys

SMALLEST_SITE_W = 10_000  # about one server
SMALL_SHARE = 0.05
ON_RACKS = {kind_of(each) for each in EVENTS if each.needs_racks}


class Reading(NamedTuple):
    """How the page was told to take a trace. None is the first job, or what the file says."""

    job: str | None = None
    scope: str | None = None
    unit: Any = None


class Replay(NamedTuple):
    scenario: Scenario
    whole_load: bool
    notes: list[str]


def sample_traces() -> dict[str, Path]:
    folder = Path(traces.__file__).with_name("samples")
    return {path.name: path for path in sorted(folder.glob("generated-*"))}


def with_trace(site: Scenario, path: Path, how: Reading) -> Replay:
    job: str = how.job if how.job and how.job in site.jobs else next(iter(site.jobs))
    try:
        trace = read_trace(path, TraceOptions(unit=how.unit))
    except TraceError as error:
        raise InputError(with_keys(str(error))) from None
    whole_load = (how.scope or trace.scope) == "site"
    old = (key for key in site.tables()["jobs"][job] if whole_load or key.startswith("trace_"))
    own = dict.fromkeys(old) | {"trace": path, "trace_scope": how.scope, "trace_unit": how.unit}
    keys: dict[str, Any] = {f"jobs.{job}.{key}": value for key, value in own.items()}
    if not whole_load:
        return Replay(load(site, keys), False, [])
    peak = f"{path.name} peaks at {trace.peak_w / 1e6:,.3g} MW"
    if trace.scope == "gpu" or trace.peak_w < SMALLEST_SITE_W:
        raise InputError(
            f"{peak}, so it is the log of GPUs or a server, and not of a site's meter. Choose "
            "Trace scope detected, to use it as a job's shape."
        )
    dropped, notes = _other_loads(site, job)
    if trace.peak_w < SMALL_SHARE * site.site.ceiling_mw * 1e6:
        notes.append(f"{peak}, far under the ceiling of {site.site.ceiling_mw:,g} MW.")
    return Replay(load(site, keys | dropped), True, notes)


def _other_loads(site: Scenario, job: str) -> tuple[dict[str, Any], list[str]]:
    """Return the keys that take out what a meter's log already includes, and words for them."""
    others = [name for name in site.jobs if name != job]
    events = [each.model_dump(exclude_none=True) for each in site.events if not _needs_jobs(each)]
    keys: dict[str, Any] = dict.fromkeys((*(f"jobs.{name}" for name in others), "maintenance"))
    keys |= {"events": events, "hil": None, "fitted": None}
    gone = [f"job {name}" for name in others] + ["the maintenance"] * bool(site.maintenance)
    gone += ["the events on racks and jobs"] * (len(events) < len(site.events))
    if not gone:
        return keys, []
    listed = ", and ".join(filter(None, (", ".join(gone[:-1]), gone[-1])))
    kept = (
        "The ceiling, site storage and limits are the scenario's own, with no change made by hand."
    )
    return keys, [f"The log is the whole load, so it replaces {listed}. {kept}"]


def _needs_jobs(event: Event) -> bool:
    """An event's kind decides, since a building or a feed may have the same name as a job."""
    of_job = (getattr(event, "key", None) or "").startswith("jobs.")
    return event.needs_racks or of_job or (isinstance(event, End) and event.event in ON_RACKS)
