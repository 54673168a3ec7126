"""Summer time on a wall clock that states no offset. A change neither loses nor adds an hour."""

from datetime import date, timedelta

import numpy as np

from powerctl.traces.cells.dates import DAY_S, HOUR_S
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.remarks import Remarks

# Sundays, as a month and the first day that they can fall on: in North America, Europe,
# Australia, New Zealand and Chile.
_FORWARD = ((3, 8), (3, 25), (4, 1), (9, 2), (9, 24), (10, 1))
_BACK = ((11, 1), (10, 25), (4, 1))
_YEARS_S = (0, 7e9)  # 1970 to 2191


def typical_step(time_s: Floats) -> float:
    steps = np.abs(np.diff(time_s[:200_000]))
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0


def is_regular(time_s: Floats) -> bool:
    """Whether most of the distinct times come at one pace, as a poll's do."""
    steps = np.diff(np.unique(time_s[np.isfinite(time_s)]))
    return len(steps) > 0 and bool(np.isclose(steps, np.median(steps), 0.2, 0).mean() > 0.6)


def without_clock_changes(time_s: Floats, remarks: Remarks) -> Floats:
    """Takes the times in the order of the file, oldest first. Some may come out of order."""
    step_s = typical_step(time_s)
    if not 0 < step_s <= HOUR_S or not _YEARS_S[0] < time_s.min() <= time_s.max() < _YEARS_S[1]:
        return time_s
    shifts = _jumps(time_s, step_s, remarks)
    for midnight_s in _sundays_s(_BACK, time_s) if step_s < HOUR_S else ():
        shifts = shifts + _sorted_hour(time_s, midnight_s, remarks)
    return time_s + shifts if np.any(shifts) else time_s


def _day(time_s: float) -> date:
    return date(1970, 1, 1) + timedelta(days=time_s // DAY_S)


def _sundays_s(rules: tuple[tuple[int, int], ...], time_s: Floats) -> list[float]:
    first_s, last_s = time_s.min(), time_s.max()
    years = range(_day(first_s).year, _day(last_s).year + 1)
    days = (date(year, *rule) for year in years for rule in rules)
    found = ((day - _day(0)).days + 6 - day.weekday() for day in days)
    return [day * DAY_S for day in found if first_s - DAY_S < day * DAY_S < last_s + DAY_S]


def _tell(way: str, time_s: float, remarks: Remarks) -> None:
    remarks.warn(
        f"The clock goes {way} an hour on {_day(time_s)}; that was undone as a clock change."
    )


def _jumps(time_s: Floats, step_s: float, remarks: Remarks) -> Floats | float:
    """An hour's jump that lands on the hour, at night.

    A missing hour and a repeated row look the same as a change, so those count only on its dates.
    """
    steps, slack_s = np.diff(time_s), min(2 * step_s + 1, HOUR_S / 4)
    jumps = np.flatnonzero(np.abs(np.abs(steps - step_s) - HOUR_S) < slack_s) + 1
    if not len(jumps):
        return 0.0
    sundays_s = {True: _sundays_s(_FORWARD, time_s), False: _sundays_s(_BACK, time_s)}
    shifts = np.zeros(len(time_s))
    for at in jumps:
        now_s, forward = time_s[at], bool(steps[at - 1] > step_s)
        if now_s % HOUR_S > step_s + slack_s or 4 < now_s % DAY_S // HOUR_S < 23:
            continue
        on_the_day = (now_s + HOUR_S) // DAY_S * DAY_S in sundays_s[forward]
        if on_the_day or steps[at - 1] < 0:
            shifts[at] = -HOUR_S if forward else HOUR_S
            _tell("forward" if forward else "back", now_s, remarks)
    return np.cumsum(shifts)


def _sorted_hour(time_s: Floats, midnight_s: float, remarks: Remarks) -> Floats | float:
    """An export that is sorted by the wall clock has the repeated hour's two passes in turn."""
    night_s = time_s - midnight_s
    near = night_s[(night_s >= -3 * HOUR_S) & (night_s <= 6 * HOUR_S)]
    if len(near) < 6 or (np.diff(near) < 0).any():
        return 0.0
    # A row is stamped at the start of its interval or at the end, so an hour has two forms.
    starts_s = np.add.outer(np.arange(-1, 4) * HOUR_S, (0, 1e-3)).ravel()
    counts = np.searchsorted(near, starts_s + HOUR_S) - np.searchsorted(near, starts_s)
    start_s = starts_s[counts.argmax()]
    outside = near[(near < start_s) | (near >= start_s + HOUR_S)]
    if len(outside) < 2 or not 1.7 < counts.max() * np.median(np.diff(outside)) / HOUR_S < 2.3:
        return 0.0
    rows = np.flatnonzero((night_s >= start_s) & (night_s < start_s + HOUR_S))
    again = np.r_[False, np.diff(time_s[rows]) == 0]
    shifts = np.where(night_s >= start_s + HOUR_S, float(HOUR_S), 0.0)
    shifts[rows[again] if again.mean() > 0.25 else rows[1::2]] = HOUR_S
    _tell("back", midnight_s, remarks)
    return shifts
