"""Wording that every layer needs."""


def count_of(count: float, noun: str) -> str:
    """Return "1 rack" or "1,200 racks"."""
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"
