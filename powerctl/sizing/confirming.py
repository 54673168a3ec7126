"""Runs an answer once more, and says what it costs."""

from pathlib import Path
from typing import Any

from powerctl.errors import InputError
from powerctl.sizing.bound import Bound, bound_of
from powerctl.sizing.trials import Keys, Trial, Trials

CRUSHED_THROUGHPUT = 0.95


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
    return {
        "throughput": throughput,
        "gpus_working": summary["gpus_working"],
        "bound": {name: max(row["bound"][name] for row in rows) for name in Bound._fields}
        if with_bound
        else None,
        "cases": rows,
        "warnings": list(dict.fromkeys(warnings)),
    }


def unconfirmed() -> dict[str, Any]:
    """The same fields, where nothing holds."""
    return {"throughput": None, "gpus_working": None, "bound": None, "cases": [], "warnings": []}
