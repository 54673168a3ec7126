"""A weather file's rows as one station's series: in order, once each, and with no holes."""

import numpy as np

from powerctl.traces.cells.clock_changes import typical_step, without_clock_changes
from powerctl.traces.cells.dates import DAY_S, HOUR_S
from powerctl.traces.cells.numbers import Floats, Ints
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError

MAX_MISSING_SHARE = 0.25
MAX_GAP_S = 7 * DAY_S
APART_K = 1.0  # two reports of one station at one time agree better


def on_one_clock(time_s: Floats, remarks: Remarks) -> Floats:
    timed, time_s = np.flatnonzero(np.isfinite(time_s)), time_s.copy()
    if len(timed) > 1:
        timed = timed[::-1] if time_s[timed[0]] > time_s[timed[-1]] else timed
        time_s[timed] = without_clock_changes(time_s[timed], remarks)
    return time_s


def in_order(time_s: Floats, dry_c: Floats, cells: list[str], remarks: Remarks) -> Ints:
    """The rows that have a time, one for each time: with a temperature, if any of them has."""
    timed = np.flatnonzero(np.isfinite(time_s))
    ranked = timed[np.argsort(np.isnan(dry_c[timed]), kind="stable")]
    kept = ranked[np.unique(time_s[ranked], return_index=True)[1]]
    readable = len(timed) >= (1 - MAX_MISSING_SHARE) * len(time_s)
    if readable and len(kept) > 1:
        known = timed[np.isfinite(dry_c[timed])]
        _refuse_mixture(time_s[known], dry_c[known])
    if not readable or len(kept) < max(len(timed) * 0.4, 2):
        raise TraceError(
            f"its times, such as {quote(cells[np.argmax(np.isnan(time_s))])}, cannot be read or "
            "repeat. Write them as 2026-07-15 14:00, or name their column time_s or time_h."
        )
    remarks.warn("Rows with no readable time were dropped", count=len(time_s) - len(timed))
    remarks.warn("Rows that repeat a time were dropped", count=len(timed) - len(kept))
    return kept


def _refuse_mixture(time_s: Floats, dry_c: Floats) -> None:
    """Stations that no column names show as times that repeat, or as readings that zigzag."""
    if len(time_s) < 4:
        return
    order = np.argsort(time_s, kind="stable")
    steps_s, dry_c = np.diff(time_s[order]), dry_c[order]
    changes_k = np.abs(np.diff(dry_c))
    clashes = ((steps_s == 0) & (changes_k > APART_K)).sum() > max(0.05 * len(time_s), 2)
    clashes |= ((steps_s == 0) & (changes_k > 0.1)).sum() > 0.3 * len(time_s)
    lags = range(2, min(len(dry_c) // 6, 8) + 1)
    smoothest_k = min((np.median(np.abs(dry_c[n:] - dry_c[:-n])) for n in lags), default=np.inf)
    zigzags = np.median(changes_k) > max(2 * smoothest_k, APART_K) and np.median(steps_s) < HOUR_S
    if clashes or zigzags:
        raise TraceError(
            "its rows give unlike temperatures for the same times, as several stations or sensors "
            "do. Keep the rows of one, and give each row its full date and time."
        )


def with_temperatures(kept: Ints, time_s: Floats, dry_c: Floats, remarks: Remarks) -> Ints:
    """Without reports of other things, such as the wind, between those of the temperature."""
    known = kept[np.isfinite(dry_c[kept])]
    usual_s = typical_step(time_s[known])
    if not 1.5 * typical_step(time_s[kept]) < usual_s <= 1.1 * HOUR_S:
        return kept
    # A row stays, as a missing reading, where a temperature was due and none came.
    due_s = np.r_[-np.inf, time_s[known], np.inf]
    after = np.searchsorted(due_s, time_s[kept])
    since_s, until_s = time_s[kept] - due_s[after - 1], due_s[after] - time_s[kept]
    missed = np.flatnonzero(np.minimum(since_s, until_s) > 0.9 * usual_s)
    slots = np.unique((time_s[kept][missed] - time_s[known[0]]) // usual_s, return_index=True)[1]
    stays = np.isfinite(dry_c[kept])
    stays[missed[slots]] = True
    remarks.note(f"Rows with no temperature, between those with one: {(~stays).sum():,} left out.")
    return kept[stays]


def filled(time_s: Floats, dry_c: Floats, remarks: Remarks) -> Floats:
    known = np.isfinite(dry_c)
    if known.mean() < 1 - MAX_MISSING_SHARE:
        raise TraceError(
            f"{(~known).sum():,} of its {len(known):,} dry-bulb temperatures are missing or "
            "impossible. Check that column and the unit in its name, and write plain numbers, "
            "such as -3.5."
        )
    gap_s = np.diff([time_s[0], *time_s[known], time_s[-1]]).max()
    if gap_s > MAX_GAP_S:
        raise TraceError(f"it has a gap of {gap_s / DAY_S:,.0f} days. Fill it, or cut the file.")
    remarks.warn("Missing dry-bulb temperatures were interpolated", count=int((~known).sum()))
    if gap_s > max(1.5 * np.median(np.diff(time_s)), 3 * HOUR_S):
        remarks.warn(
            f"Its longest gap, of {gap_s / HOUR_S:,.0f} h, was bridged by a straight line."
        )
    return np.interp(time_s, time_s[known], dry_c[known])
