"""A run's series as CSV, a batch of rows at a time."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from powerctl.errors import InputError
from powerctl.files import replacing
from powerctl.limits.readings import Traced
from powerctl.results.record import RunRecord


def export_csv(result: RunRecord, path: Path, resample_s: float | None = None) -> None:
    run = result.scenario.run
    batches = _with_reactive_power(result)
    if resample_s is not None:
        steps = resample_s / run.step_s
        if not (1 - 1e-9 <= steps < math.inf and math.isclose(steps, round(steps))):
            fix = f"Use a whole multiple of {run.step_s:g}."
            raise InputError(f"--resample-s {resample_s:g}: not a number of the run's steps. {fix}")
        batches = _resampled(batches, round(steps))
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        for index, batch in enumerate(batches):
            if run.start_time:
                offsets = pd.to_timedelta(batch["time_s"], unit="s").dt.round("us")
                batch.insert(1, "timestamp", (run.start_time + offsets).map(_iso))
            batch.to_csv(file, index=False, header=index == 0, float_format="%.12g")


def export_warnings(result: RunRecord) -> list[str]:
    """The rows are a time step apart, which hides how coarse the logs behind them were."""
    jobs = result.summary["jobs"].items()
    logs = {name: Traced.by([job], result.scenario) for name, job in jobs}
    step_s = result.scenario.run.step_s
    return [
        f"Job {name} followed a log with a reading every {interval_s:.3g} s. The CSV has finer "
        "rows but no finer detail, so it understates fast swings. To check grid limits, give "
        "`powerctl check` the run's folder, which allows for that."
        for name, log in logs.items()
        if (interval_s := log.resolution_s or log.requests_s) > step_s * (1 + 1e-6)
    ]


def _iso(moment: pd.Timestamp) -> str:
    return moment.isoformat(timespec="milliseconds")


def _with_reactive_power(result: RunRecord) -> Iterator[pd.DataFrame]:
    power_factor = result.scenario.site.power_factor
    for batch in result.series.batches():
        if power_factor is not None:
            batch = batch.assign(grid_mvar=batch["grid_mw"] * math.tan(math.acos(power_factor)))
        yield batch


def _resampled(batches: Iterator[pd.DataFrame], steps: int) -> Iterator[pd.DataFrame]:
    """Each interval's mean, minimum and maximum, at the time of its start."""
    left = None
    for batch in batches:
        rows = batch if left is None else pd.concat([left, batch])
        whole = len(rows) // steps * steps
        left = rows.iloc[whole:]
        yield _reduced(rows.iloc[:whole], steps)
    if left is not None and len(left):
        yield _reduced(left, len(left))


def _reduced(rows: pd.DataFrame, steps: int) -> pd.DataFrame:
    columns = {"time_s": rows["time_s"].to_numpy()[::steps]}
    for name in rows.columns.drop("time_s"):
        values = rows[name].to_numpy().reshape(-1, steps)
        for suffix, reduce in (("", np.mean), ("_min", np.min), ("_max", np.max)):
            columns[f"{name}{suffix}"] = reduce(values, axis=1)
    return pd.DataFrame(columns)
