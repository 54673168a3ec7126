"""What the predictive controller gives up for a smaller store: work lost, and energy burnt."""

from collections.abc import Callable
from typing import Any

from powerctl.batch.variants import Keys
from powerctl.sizing.bound import Bound, bound_of
from powerctl.sizing.trials import Trials


def trade_figures(
    trials: Trials, keys: Keys, ample: Keys, rows: list[dict[str, Any]], warn: Callable[[str], None]
) -> dict[str, Any]:
    """Add each case's costs to its row, and return the largest of each, with the fair bound."""
    bounds = []
    for case, row in zip(trials.cases, rows, strict=True):
        sized, unshaped = trials.run(case, keys), trials.run(case, ample)
        summary, full = sized.summary, unshaped.summary["throughput"]
        row["work_lost_share"] = max(1 - summary["throughput"] / full, 0.0) if full else 0.0
        row["burnt_mwh"] = summary["burnt_mwh"]
        # With no store in the answer, there is nothing to bound.
        stored = sized.scenario.site_storage and sized.scenario.site_storage.enabled
        bounds.append(bound_of(sized, warn, unshaped) if stored else Bound(0.0, 0.0))
    return {
        **{name: max(row[name] for row in rows) for name in ("work_lost_share", "burnt_mwh")},
        "bound": {name: max(getattr(each, name) for each in bounds) for name in Bound._fields},
    }
