"""Runs an answer once more, and says what it costs."""

import tempfile
from pathlib import Path
from typing import Any

from powerctl.errors import InputError
from powerctl.sizing.bound import Bound, bound_of
from powerctl.sizing.trials import Keys, Trial, Trials

CRUSHED_THROUGHPUT = 0.95
LONGER = 6


def confirm(
    trials: Trials, keys: Keys, with_bound: bool, out: Path | None, overwrite: bool
) -> dict[str, Any]:
    """The answer's figures, over every case and seed. With `out`, the runs are saved."""
    rows = []
    warnings: list[str] = []
    for case in trials.cases:
        result = trials.run(case, keys)
        summary, first_seed = result.summary, case.seed == trials.scenarios[case.name].run.seed
        if not Trial(case, summary).passes:
            fix = "Seed whatever its controller draws at random, so that runs repeat."
            raise InputError(f"{result.scenario.source}: the answer held once, then not. {fix}")
        row = {"case": case.name, "seed": case.seed, "throughput": summary["throughput"]}
        if with_bound:
            row["bound"] = bound_of(result, warnings.append)._asdict()
        rows.append(row)
        warnings += summary["warnings"]
        if out is not None and first_seed:
            result.save(out / case.name if len(trials.scenarios) > 1 else out, overwrite)
    throughput = min(row["throughput"] for row in rows)
    if throughput < CRUSHED_THROUGHPUT and not result.scenario.site.min_throughput:
        warnings.append(
            f"At this answer the jobs lose {1 - throughput:.0%} of their speed. "
            "Set site.min_throughput to the least that you would accept."
        )
    warnings += _longer_run_warnings(trials, keys)
    return {
        "throughput": throughput,
        "gpus_working": summary["gpus_working"],
        "bound": {name: max(row["bound"][name] for row in rows) for name in Bound._fields}
        if with_bound
        else None,
        "cases": rows,
        "warnings": list(dict.fromkeys(warnings)),
    }


def _longer_run_warnings(trials: Trials, keys: Keys) -> list[str]:
    """A slow drain or a warming breaker can outlast a run. One longer run looks for them."""
    case = trials.cases[0]
    duration_s = LONGER * trials.scenarios[case.name].run.duration_s
    try:
        with tempfile.TemporaryDirectory() as folder:  # on disk, so that memory stays flat
            summary = trials.run(case, {**keys, "run.duration_s": duration_s}, folder).summary
    except InputError as error:  # the limit on steps, the end of the weather, or a full disk
        return [f"The answer could not be tried for {duration_s:,g} s. {error}"]
    if (trial := Trial(case, summary)).passes:
        return []
    return [
        f"The answer does not last for {duration_s:,g} s: {trial.binding()['detail']}. Size again "
        "with a longer run.duration_s."
    ]


def unconfirmed() -> dict[str, Any]:
    """The same fields, where nothing holds."""
    return {"throughput": None, "gpus_working": None, "bound": None, "cases": [], "warnings": []}
