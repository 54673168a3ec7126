"""`powerctl sensitivity`: how far each assumption moves one figure, and how far all do together."""

import os
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from powerctl import files
from powerctl.batch.items import LookAhead
from powerctl.batch.summaries import Summaries
from powerctl.batch.variants import variant
from powerctl.batch.work import Outcome
from powerctl.batch.workers import Tell, choose_workers
from powerctl.errors import InputError
from powerctl.results.limit_caveats import untried_in_others
from powerctl.results.wording import cautions, threat_lines
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.loading import Source, as_scenario
from powerctl.uncertainty import wording
from powerctl.uncertainty.assumption import Assumption
from powerctl.uncertainty.choosing import Ranges, choose, stated_keys
from powerctl.uncertainty.figures import check_figure, figure_of, needs_outlook
from powerctl.uncertainty.page import REPORT, page_html
from powerctl.uncertainty.refusals import within_reach
from powerctl.uncertainty.sampling import Samples, check_count, draw

ANSWER, SAMPLES = "sensitivity.json", "samples.csv"
ROUNDING_SHARE = 1e-9  # of a figure: a change this small is no effect
FEWEST_FOR_TAILS = 20
NOT_SUSTAINED = "The scenario holds but is not sustained, so a longer run would give other figures."


def sensitivity(
    scenario: Source,
    figure: str,
    *,
    vary: Ranges | None = None,
    with_assumed: bool = False,
    samples: int | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
    tell: Tell | None = None,
) -> dict[str, Any]:
    """Return what `powerctl sensitivity` prints as JSON.

    `figure` is a dotted name in a run's summary. `vary` maps keys to (low, high), and then only
    those move, unless `with_assumed`. With `out` it writes a report there, and resumes from what
    that folder holds unless `overwrite`. `workers` and `scheduler` are as for `sweep`. `progress`
    is told the share of the runs that is done.
    """
    if samples is not None:
        check_count(samples)
    scenario = as_scenario(scenario)
    folder, inputs = None if out is None else Path(out), InputFiles.read(scenario)
    stated = stated_keys(scenario)
    chosen = choose([scenario], stated, vary, with_assumed)
    assumptions, warnings = within_reach(scenario, chosen)
    with Summaries(inputs, choose_workers(workers, scheduler), folder, overwrite, tell) as runs:
        [first] = runs.of([scenario], "always")
        if first.summary is None:
            raise InputError(first.error)
        check_figure(first.summary, figure)
        base = figure_of(first.summary, figure)
        assert base is not None
        always = needs_outlook(figure)
        if first.summary["holds"] and first.summary["sustained"] is False:
            warnings.append(" ".join([NOT_SUSTAINED, *threat_lines(first.summary)]))
        # The verdict's fork can come to use an assumption that the run itself does not list.
        used = [each for each in assumptions if always or _is_used(each, first.summary)]
        total, done = 1 + 2 * len(used) + (samples or 0), count(2)

        def on_each() -> None:
            if progress:
                progress(next(done) / total)

        look_ahead: LookAhead = "always" if always else "never"
        ends = (variant(scenario, each.at(end)) for each in used for end in (0, 1))
        outcomes = runs.of(ends, look_ahead, on_each)
        pairs = zip(used, outcomes[::2], outcomes[1::2], strict=True)
        rows = [_row(each, figure, base, pair, warnings) for each, *pair in pairs]
        answer = {
            "figure": figure,
            "base": base,
            "holds": first.summary["holds"],
            "keys": sorted(rows, key=lambda row: -row["effect"]),
            "samples": None,
        }
        table = None
        if samples and not assumptions:
            warnings.append("The scenario leaves no assumption to sample.")
        elif samples:
            drawn = draw(scenario, assumptions, samples, "sensitivity")
            scenarios = (variant(scenario, drawn.keys(each)) for each in range(samples))
            sampled = runs.of(scenarios, "always" if always else "if it holds", on_each)
            answer["samples"] = _spread(drawn, sampled, figure, warnings)
            table, outcomes = _table(drawn, sampled, figure), outcomes + sampled
        others = (each.summary["warnings"] for each in outcomes if each.summary)
        warnings += untried_in_others(first.summary["warnings"], others)
        answer |= {
            "only_named": bool(vary) and not with_assumed,
            "stated": sorted((stated & first.summary["assumed"].keys()) - set(vary or ())),
            "runs": 1 + len(outcomes),
            "failed_runs": sum(bool(each.error) for each in outcomes),
            "warnings": cautions(first.summary) + warnings,
        }
        answer["advice"] = wording.advice(answer)
        if folder is not None:
            _save(folder, scenario.name, answer, table)
    return answer


def _is_used(assumption: Assumption, summary: dict[str, Any]) -> bool:
    """A key whose default is worked out from others has no value for the run to list."""
    ours = assumption.standing in ("assumed", "published") and assumption.value is not None
    return not ours or assumption.named or assumption.key in summary["assumed"]


def _row(
    assumption: Assumption, figure: str, base: float, pair: Sequence[Outcome], warnings: list[str]
) -> dict[str, Any]:
    key, (low, high) = assumption.key, (assumption.at(end) for end in (0, 1))
    at_ends = [figure_of(each.summary, figure) for each in pair]
    for keys, outcome, value in zip((low, high), pair, at_ends, strict=True):
        if value is None:
            why = outcome.error or f"{figure} is null in that run."
            warnings.append(f"No figure for {key} at {wording.shown(keys[key])}. {why}")
    # Both ends may move the figure the same way, so the scenario's own value counts too.
    numbers = all(type(each) in (int, float) for each in (low[key], assumption.value))
    ends = (low[key], high[key])
    between = not numbers or min(ends) <= assumption.value <= max(ends)
    seen = [each for each in at_ends if each is not None] + [base] * between
    effect = float(np.ptp(seen)) if seen else 0.0
    return {
        "key": key,
        "low": low[key],
        "high": high[key],
        "at_low": at_ends[0],
        "at_high": at_ends[1],
        "effect": effect if effect > ROUNDING_SHARE * abs(base) else 0.0,
        "value": assumption.value,
        "standing": assumption.standing,
        "holds_at_low": pair[0].summary and pair[0].summary["holds"],
        "holds_at_high": pair[1].summary and pair[1].summary["holds"],
        "with": {other: [low[other], high[other]] for other in low if other != key},
    }


def _spread(
    drawn: Samples, outcomes: Sequence[Outcome], figure: str, warnings: list[str]
) -> dict[str, Any]:
    values = [figure_of(each.summary, figure) for each in outcomes]
    known = [each for each in values if each is not None]
    holding = [each.summary for each in outcomes if each.summary and each.summary["holds"]]
    warnings += drawn.warnings
    if errors := [each.error for each in outcomes if each.error]:
        warnings.append(
            f"{len(errors):,} of {len(drawn):,} samples could not be run, and count as not "
            f"holding. For example: {errors[0]}"
        )
    if len(known) < len(drawn):
        warnings.append(f"The percentiles rest on the {len(known):,} samples that have {figure}.")
    if len(known) < FEWEST_FOR_TAILS:
        warnings.append(
            f"{len(known)} samples say little of the 5th and 95th percentiles. Use 100 or more."
        )
    return {
        **{
            f"p{each}": float(np.percentile(known, each)) if known else None for each in (5, 50, 95)
        },
        "holds_share": len(holding) / len(drawn),
        "sustained_share": sum(each["sustained"] for each in holding) / len(drawn),
        "count": len(drawn),
        "assumptions": len(drawn.assumptions),
        "drivers": drawn.drivers(values),
    }


def _table(drawn: Samples, outcomes: Sequence[Outcome], figure: str) -> pd.DataFrame:
    return pd.DataFrame(
        {figure: figure_of(each.summary, figure)}
        | {name: (each.summary or {}).get(name) for name in ("holds", "sustained")}
        | {"error": each.error}
        | drawn.keys(index)
        for index, each in enumerate(outcomes)
    )


def _save(folder: Path, name: str, answer: dict[str, Any], table: pd.DataFrame | None) -> None:
    values = [] if table is None else table[answer["figure"]].dropna().astype(float).tolist()
    files.write_text(folder / ANSWER, files.to_json(answer) + "\n")
    files.write_text(folder / REPORT, page_html(name, answer, values))
    if table is None:
        (folder / SAMPLES).unlink(missing_ok=True)  # those of an earlier study in this folder
    else:
        files.write_csv(folder / SAMPLES, table)
