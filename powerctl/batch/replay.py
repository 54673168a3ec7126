"""The items of a replay: one scenario, with each trace in turn driving one of its jobs."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from powerctl.batch.items import Item, Task, check_count, folder_names, make_item
from powerctl.errors import InputError
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario


def replay_items(
    scenario: Scenario,
    job: str,
    traces: Sequence[Path],
    job_keys: Mapping[str, Any],
    loops: float | None,
) -> list[Item]:
    """Each run lasts `loops` times its trace, or with None for the scenario's `run.duration_s`."""
    check_count(len(traces))

    def task(path: Path) -> Task:
        if not os.path.exists(path):  # noqa: PTH110 - never raises
            raise InputError(f"{path}: no such file or folder. Check its name.")
        keys = {f"jobs.{job}.{name}": each for name, each in {**job_keys, "trace": path}.items()}
        return Task(load(scenario, keys), job, loops)

    return [
        make_item(name, {"trace": str(path)}, partial(task, path))
        for name, path in zip(folder_names(_labels(traces)), traces, strict=True)
    ]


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
