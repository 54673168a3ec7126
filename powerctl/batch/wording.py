"""A batch in words, for the terminal, the overview page and the dashboard alike."""

from typing import Any

from powerctl.batch.results import Batch, Row
from powerctl.results.wording import amount, reasons, standing

HEAD = ("Item", "Verdict", "Mean (MW)", "Peak (MW)", "Over ceiling (s)", "Throughput")


def headline(batch: Batch) -> str:
    summaries = [row.summary for row in batch.rows if row.summary]
    holding = [each for each in summaries if each["holds"]]
    parts = [f"The site holds in {len(holding):,} of {len(summaries):,} complete runs."]
    for count, words in (
        (sum(not each["sustained"] for each in holding), "Not sustained"),
        (batch.count("failed"), "Failed"),
        (batch.count("pending"), "Not yet run"),
    ):
        if count:
            parts.append(f"{words}: {count:,}.")
    return " ".join(parts)


def verdict(row: Row) -> str:
    if row.summary is None:
        return "failed" if row.status == "failed" else "not yet run"
    return standing(row.summary)[1].lower().removeprefix("site ")


def cells(row: Row) -> tuple[str, ...]:
    """Under HEAD."""
    if (summary := row.summary) is None:
        return (row.name, verdict(row), "", "", "", "")
    whose = " (generators)" * _is_island(summary)
    return (
        row.name,
        verdict(row),
        *(amount(figure(summary, f"grid_{each}_mw")) + whose for each in ("mean", "peak")),
        f"{summary['over_ceiling_s']:,g}",
        f"{summary['throughput']:.3f}",
    )


def figure(summary: dict[str, Any], name: str) -> float:
    """An island's meter reads 0, so its generators stand in for it, as they do for its ceiling."""
    return float(summary[name.replace("grid_", "generation_") if _is_island(summary) else name])


def _is_island(summary: dict[str, Any]) -> bool:
    return bool(summary.get("generators")) and not (
        summary["grid_mean_mw"] or summary["grid_peak_mw"]
    )


def remark(row: Row) -> str:
    """Why it failed, or what gave way first."""
    return next(iter(reasons(row.summary)), "") if row.summary else row.error
