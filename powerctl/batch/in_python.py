"""`powerctl.sweep`: a sweep whose values are Python's own."""

import math
import os
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from powerctl.batch.inputs import SharedFiles
from powerctl.batch.items import Item, Task, check_count, folder_names, make_item
from powerctl.batch.results import Batch
from powerctl.batch.runner import run_batch
from powerctl.batch.sweep import fits_a_cell, label_of
from powerctl.batch.workers import choose_workers
from powerctl.errors import InputError
from powerctl.files import new_folder
from powerctl.scenario.loading import Source, load
from powerctl.scenario.model import Scenario


def sweep(
    scenario: Source,
    vary: Mapping[str, Iterable[Any]],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Batch:
    """Run every combination of some dotted keys' values. `.table()` of the result compares them.

    It writes a batch folder, `out` or a new one in runs/, and resumes what that holds unless
    `overwrite`. The runs are made in this process, unless `workers` asks for several or `scheduler`
    names a Dask cluster. A script that asks for several needs `if __name__ == "__main__":`.
    """
    make, base = choose_workers(workers, scheduler), load(scenario)
    items = _items(base, _listed(vary))
    title = f"Sweep of {base.name} over {', '.join(vary)}"
    batch = run_batch(title, items, Path(out or new_folder("sweep")), make, force=overwrite)
    if batch.count("pending"):
        raise KeyboardInterrupt(f"Finished items are kept. To resume, pass out='{batch.path}'.")
    return batch


def _listed(vary: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    example = 'Pass keys with lists of values, as in {"site.ceiling_mw": [65, 75]}.'
    if not (isinstance(vary, Mapping) and vary):
        raise InputError(f"sweep: nothing is varied. {example}")
    listed = {}
    for dotted, values in vary.items():
        many = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        listed[dotted] = [_plain(each) for each in values] if many else []
        if not listed[dotted]:
            raise InputError(f"sweep: {dotted} has no list of values. {example}")
    return listed


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _items(base: Scenario, vary: dict[str, list[Any]]) -> list[Item]:
    files = SharedFiles()

    def task(case: dict[str, Any]) -> Task:
        return files.given_to(Task(load(base, case)))

    check_count(math.prod(map(len, vary.values())))
    cases = [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    names = folder_names(label_of({key: str(each[key]) for key in each}) for each in cases)
    return [
        make_item(
            name,
            {key: value if fits_a_cell(value) else str(value) for key, value in case.items()},
            partial(task, case),
        )
        for name, case in zip(names, cases, strict=True)
    ]
