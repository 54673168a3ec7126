"""Figures and events in the page's own words."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from powerctl.dashboard.messages import plain
from powerctl.models.core.device import Entry
from powerctl.models.core.events import Event, SetKey
from powerctl.report.key_words import key_words, sentence_case, setting_words, spaced
from powerctl.report.timeline import NOT_DONE
from powerctl.scenario.model import Scenario


def shown(value: Any, form: str, missing: str = "–") -> str:
    return missing if value is None or math.isnan(value) else form.format(value).replace("-", "−")


def megawatts(value_mw: float) -> str:
    """With a steady number of decimals, so that a live figure does not jump about."""
    size = abs(value_mw)
    return shown(value_mw, f"{{:,.{0 if size >= 1000 else 1 if size >= 10 else 2}f}} MW")


def power_words(power_mw: float) -> str:
    return megawatts(power_mw) if abs(power_mw) >= 1 else f"{power_mw * 1e3:,.0f} kW"


def flow_words(out_mw: float, amount: Callable[[float], str] = megawatts) -> str:
    """Return what a store is doing."""
    if not abs(out_mw) >= 5e-4:
        return "idle"
    return f"{amount(abs(out_mw))} {'out' if out_mw > 0 else 'in'}"


def clock(time_s: float) -> str:
    minutes, seconds = divmod(int(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def kind_label(kind: str) -> str:
    return sentence_case(spaced(kind))


def event_words(event: Event) -> str:
    """What it does, without when."""
    if isinstance(event, SetKey):
        return setting_words(event.key, event.value)
    keys = event.model_dump(exclude={"kind", "at_s", "duration_s", "target"}, exclude_defaults=True)
    parts = [key_words(*each).removeprefix(f"{event.kind} ") for each in keys.items()]
    head = kind_label(event.kind) + (f" in {event.target}" if event.target else "")
    return f"{head}: {', '.join(parts)}" if parts else head


def lasting_words(event: Event) -> str:
    return f" for {event.duration_s:,g} s" if event.duration_s else ""


def no_effect(entries: Iterable[Entry]) -> str:
    """Why events did not do what was asked."""
    reasons = (
        plain(each.detail) if each.kind == "set_refused" else f"{NOT_DONE[each.kind]}."
        for each in entries
    )
    return " ".join(dict.fromkeys(reasons))


def inputs_words(scenario: Scenario, figures: dict[str, Any]) -> str:
    """The files that drive a run."""
    parts = []
    for name, job in scenario.jobs.items():
        if job.trace:
            scope = (figures.get("jobs", {}).get(name, {}).get("trace") or {}).get("scope")
            file = Path(job.trace).name
            parts.append(f"the load is {file}" if scope == "site" else f"{name} follows {file}")
    if scenario.weather.file:
        parts.append(f"weather from {Path(scenario.weather.file).name}")
    return " · ".join(parts)
