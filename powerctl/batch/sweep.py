"""The items of a sweep: every combination of the varied keys' values."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from pathlib import PurePath
from typing import Any

from powerctl.batch.inputs import SharedFiles
from powerctl.batch.items import Item, Task, check_count, folder_names, make_item
from powerctl.errors import InputError
from powerctl.scenario.model import Scenario
from powerctl.scenario.overrides import parse_value

Loader = Callable[[list[str]], Scenario]  # from KEY=VALUE settings
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|.""", re.DOTALL)


def parse_varied(arguments: Iterable[str], fixed: Iterable[str] = ()) -> dict[str, list[str]]:
    """`--vary KEY=A,B,C` arguments as each key's values, still as typed."""
    varied: dict[str, list[str]] = {}
    for argument in arguments:
        dotted, _, text = (part.strip() for part in argument.partition("="))
        values = split_values(text)
        if not (dotted and all(values)):
            raise InputError(f"--vary {argument}: a value is missing. Write it as KEY=A,B,C.")
        if dotted in varied or dotted in fixed:
            fix = "List all its values in one --vary, and leave it out of --set."
            raise InputError(f"--vary {dotted}: the key is given twice. {fix}")
        varied[dotted] = list(dict.fromkeys(values))
    return varied


def split_values(text: str) -> list[str]:
    """At each comma that is outside brackets and quotes."""
    values, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "[{") - (token in "]}")
        if token == "," and depth == 0:
            values.append("")
        else:
            values[-1] += token
    return [value.strip() for value in values]


def sweep_items(load: Loader, varied: dict[str, list[str]]) -> list[Item]:
    check_count(math.prod(map(len, varied.values())))
    cases = [dict(zip(varied, values, strict=True)) for values in product(*varied.values())]
    files = SharedFiles()
    return [
        make_item(name, _values(case), partial(_task, load, files, case))
        for name, case in zip(folder_names(map(label_of, cases)), cases, strict=True)
    ]


def _task(load: Loader, files: SharedFiles, case: dict[str, str]) -> Task:
    return files.given_to(Task(load([f"{dotted}={text}" for dotted, text in case.items()])))


def _values(case: dict[str, str]) -> dict[str, Any]:
    """Numbers and switches as such, and all else as typed."""
    values = {dotted: parse_value(dotted, text) for dotted, text in case.items()}
    return {
        dotted: value if fits_a_cell(value) else case[dotted] for dotted, value in values.items()
    }


def fits_a_cell(value: Any) -> bool:
    return isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))


def label_of(case: dict[str, str]) -> str:
    """Each key by its last word, where that tells it from the others.

    It holds no `=`, which Parquet readers take for a partition that adds a column.
    """
    words = [dotted.rpartition(".")[2] for dotted in case]
    return "__".join(
        f"{word if words.count(word) == 1 else dotted}-{PurePath(text).name}"
        for word, (dotted, text) in zip(words, case.items(), strict=True)
    )
