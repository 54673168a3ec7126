"""The items of a replay: one scenario, with each trace in turn driving one of its jobs."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from powerctl.batch.items import Item, Task, check_count, folder_names, make_item
from powerctl.errors import InputError
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

_WINDOW = "trace_from_s", "trace_to_s"  # which belong to one log, where other keys suit its like


def replay_items(
    scenario: Scenario,
    job: str,
    traces: Sequence[Path],
    job_keys: Mapping[str, Any],
    loops: float | None,
    given: Collection[str] = (),
) -> list[Item]:
    """Each run lasts `loops` times its trace, or with None for the scenario's `run.duration_s`.

    `given` names the job's keys that were set for this replay, and not for the job's own log.
    """
    check_count(len(traces))

    def task(path: Path) -> Task:
        if not os.path.exists(path):  # noqa: PTH110 - never raises
            raise InputError(f"{path}: no such file or folder. Check its name.")
        own = {**job_keys, "trace": path} | ({"trace_loop": True} if (loops or 1) > 1 else {})
        if _is_another_log(scenario, job, path):
            own = dict.fromkeys(set(_WINDOW) - set(given)) | own
        keys = {f"jobs.{job}.{name}": each for name, each in own.items()}
        return Task(load(scenario, keys), job, loops)

    return [
        make_item(name, {"trace": str(path)}, partial(task, path))
        for name, path in zip(folder_names(_labels(traces)), traces, strict=True)
    ]


def kept_keys(
    scenario: Scenario, job: str, traces: Sequence[Path], given: Collection[str]
) -> list[str]:
    """Return a warning if keys that were written for the job's own log will apply to others."""
    own = scenario.jobs[job].model_dump(exclude_defaults=True, exclude={*_WINDOW, *given})
    kept = [f"{name} = {each!r}" for name, each in own.items() if name.startswith("trace_")]
    words = (
        f"jobs.{job} has keys for its own log, which apply to the replayed logs too: "
        f"{', '.join(kept)}. If they do not suit those logs, give the flags that replace them."
    )
    return [words] * bool(kept and any(_is_another_log(scenario, job, each) for each in traces))


def early_stop(scenario: Scenario, job: str, given: Collection[str]) -> list[str]:
    """Return a warning if the scenario's own schedule may cut a log short."""
    if (stop_s := scenario.jobs[job].stop_s) is None or "stop_s" in given:
        return []
    return [
        f"jobs.{job} stops at {stop_s:,g} s, so no later part of a log is played. To play all of "
        f"it, pass --set jobs.{job}.stop_s=none."
    ]


def _is_another_log(scenario: Scenario, job: str, path: Path) -> bool:
    own = scenario.jobs[job].trace
    return own is not None and os.path.realpath(own) != os.path.realpath(path)


def _labels(traces: Sequence[Path]) -> list[str]:
    """Each file's name without its endings. Namesakes take those, then their folders' names."""
    paths = [Path(os.path.abspath(each)) for each in traces]  # noqa: PTH100 - keeps links' names
    labels = [
        each.name if os.path.isdir(each) else Path(each.name.removesuffix(".gz")).stem  # noqa: PTH112
        for each in paths
    ]
    for depth in range(1, max(len(each.parts) for each in paths)):
        uses = Counter(label.casefold() for label in labels)
        labels = [
            label if uses[label.casefold()] == 1 else "-".join(path.parts[1:][-depth:])
            for label, path in zip(labels, paths, strict=True)
        ]
    return labels
