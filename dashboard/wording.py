"""Figures, events and messages in the page's own words."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from powerctl.errors import InputError
from powerctl.models.core.device import Entry
from powerctl.models.core.events import Event, SetKey
from powerctl.models.loads.job import Job
from powerctl.report.key_words import (
    key_words,
    sentence_case,
    setting_words,
    spaced,
    words_and_unit,
)
from powerctl.report.timeline import NOT_DONE
from powerctl.scenario.model import Scenario

# The emulator's messages are written for someone who edits a scenario or types a command.
_REWORDED = {
    r"^(event: )?(value: )?": "",
    r"Use a plain number[^.]*\.": "Type a number.",
    r",? without quotes( or a decimal point)?": "",
    r"\s*\(set run\.duration_s\)": "",
    r'trace_scope = "site" is probably meant \(in replay, [^)]*\)': (
        "If it is a site's meter, choose Trace scope site and upload it again by itself"
    ),
    r'set the scope "(\w+)"': r"choose Trace scope \1",
    r"Keep the files of one kind with trace_select, or read": "Upload the files of one kind, or",
    r"\bread one at a time(, with trace_select)?": "upload one at a time",
    r" \(see trace_select\)| See trace_select( and trace_align)?\.": "",
    r"use --scope (\w+) \(in a scenario, [^)]*\)[^.]*": r"upload it with Trace scope \1",
    r"jobs\.[^.:]+\.trace: ": "",
    r"\btrace_(scope|unit)\b": r"Trace \1",
    r"\b(weather: |(weather\.)?(?=(dry|wet)_bulb_c\b(?!=)))": "",
    r"\b(dry|wet)_bulb_c\b(?!=)": r"the \1 bulb",
    r"\bcontroller\.gpu_cap_w\b(?!=)": "the static cap",
    r"\bsite\.ceiling_mw\b(?!=)": "the site's ceiling",
    r"--broker:": "Broker:",
    r"--site-id\b": "Site id",
}
_TRACE_KEYS = "|".join(name for name in Job.model_fields if name.startswith("trace_"))
_TRACE_KEY = rf"(?<![\w/])({_TRACE_KEYS})\b(?!\.\w)"
_NO_FIELD = "The page has no field for that key: upload a scenario that sets it, with the trace."


class ScenarioFileError(InputError):
    """A mistake in an uploaded scenario. Its message keeps the file's own keys."""


def plain(message: str) -> str:
    for pattern, words in _REWORDED.items():
        message = re.sub(pattern, words, message)
    return f"{message} {_NO_FIELD}" if re.search(_TRACE_KEY, message) else message


def shown(value: Any, form: str, missing: str = "–") -> str:
    return missing if value is None or math.isnan(value) else form.format(value).replace("-", "−")


def megawatts(value_mw: float) -> str:
    """With a steady number of decimals, so that a live figure does not jump about."""
    size = abs(value_mw)
    return shown(value_mw, f"{{:,.{0 if size >= 1000 else 1 if size >= 10 else 2}f}} MW")


def clock(time_s: float) -> str:
    minutes, seconds = divmod(int(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def kind_label(kind: str) -> str:
    return sentence_case(spaced(kind))


def key_label(name: str) -> str:
    words, unit = words_and_unit(name)
    return sentence_case(words) + (f" ({unit})" if unit else "")


def event_words(event: Event) -> str:
    """What it does, without when."""
    if isinstance(event, SetKey):
        return setting_words(event.key, event.value)
    keys = event.model_dump(exclude={"kind", "at_s", "duration_s", "target"}, exclude_defaults=True)
    parts = [key_words(*each).removeprefix(f"{event.kind} ") for each in keys.items()]
    head = kind_label(event.kind) + (f" in {event.target}" if event.target else "")
    return f"{head}: {', '.join(parts)}" if parts else head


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
