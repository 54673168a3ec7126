"""Wording that every layer needs."""


def count_of(count: float, noun: str) -> str:
    """Return "1 rack" or "1,200 racks"."""
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


OPENS_APART = (
    "It opens at its first row, which may be another time of day than that of the run's other "
    "weather, demand or prices. Set run.start_time to line them up."
)
