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
    return (
        row.name,
        verdict(row),
        *(_supply_words(summary, each) for each in ("mean", "peak")),
        f"{summary['over_ceiling_s']:,g}",
        f"{summary['throughput']:.3f}",
    )


def _supply_words(summary: dict[str, Any], figure: str) -> str:
    """An island's meter reads 0, and its ceiling is on its generators."""
    if summary.get("generators") and not (summary["grid_mean_mw"] or summary["grid_peak_mw"]):
        return f"{amount(summary[f'generation_{figure}_mw'])} (generators)"
    return amount(summary[f"grid_{figure}_mw"])


def remark(row: Row) -> str:
    """Why it failed, or what gave way first."""
    return next(iter(reasons(row.summary)), "") if row.summary else row.error
