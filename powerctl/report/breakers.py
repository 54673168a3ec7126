"""The report's section on the most loaded breakers."""

from powerctl.report import html
from powerctl.results.record import RunRecord
from powerctl.results.wording import amount

SHOWN = 10
HEAD = ("Breaker", "Rating (MW)", "Peak (MW)", "Peak ÷ rating", "At (s)")


def breakers_section(result: RunRecord) -> str:
    worst = result.devices.nlargest(SHOWN, "peak_share")
    rows = [
        (name, amount(rating_mw), amount(peak_mw), f"{share:.1%}", f"{at_s:,g}")
        for name, rating_mw, peak_mw, share, at_s in worst.itertuples(index=False)
    ]
    lead = (
        f"The {len(rows)} most loaded of {len(result.devices):,}. A peak is the highest mean over "
        "0.1 s, or over a longer step. A breaker trips on its heat, and not on a short peak."
    )
    return html.section("Breakers", lead, html.table(rows, HEAD)) if rows else ""
