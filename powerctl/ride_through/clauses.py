"""One case of a grid code, and the verdict of its clauses on what the meter read."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from powerctl.ride_through.bench import Disturbance, Response
from powerctl.ride_through.code import Band, Code

DRAW_TOLERANCE_SHARE, DRAW_MEAN_S = 0.05, 0.1
"""No code gives a tolerance for the power during a dip. We allow this much, on a mean this long."""
STAYS_BACK_S = 0.5
"""The draw has recovered once it stays at its target for this long."""
MEASURABLE_PU = 0.05  # under this voltage, power says little of the current
GIVING_WAY = (
    *("dip_transfer", "racks_dropped", "breaker_trip", "frequency_trip", "voltage_collapse"),
    *("ups_empty", "ups_overload", "ups_on_battery", "supplies_dropped", "supplies_limited"),
)
"""The entries of the event log that explain a fall in the draw, the gravest first."""


class Case(NamedTuple):
    name: str
    disturbance: Disturbance
    clause: str
    band: Band | None = None  # where the code says what the site must draw meanwhile


def case_of(band: Band) -> Case:
    name = f"{band.voltage_pu:g} pu for {band.duration_s:g} s"
    return Case(name, Disturbance(band.duration_s, band.voltage_pu), band.clause, band)


def cases_of(code: Code) -> list[Case]:
    cases = list(map(case_of, code.voltage))
    for each in code.frequency:
        held = Disturbance(each.duration_s, frequency_hz=each.frequency_hz)
        cases.append(Case(f"{each.frequency_hz:g} Hz for {each.duration_s:g} s", held, each.clause))
    if keys := code.repeats:
        starts_s = tuple(keys.every_s * index for index in range(keys.dips))
        name = f"{keys.dips} dips to {keys.voltage_pu:g} pu, {keys.every_s:g} s apart"
        dips = Disturbance(keys.duration_s, keys.voltage_pu, None, starts_s)
        cases.append(Case(name, dips, keys.clause))
    return cases


def recovered_s(response: Response, share: float) -> float | None:
    """Return the longest that the draw took to be back at a share, once the supply was normal.

    It is None if the draw was not back before the next dip, or the end of the trial. It is None too
    if the draw fell away again, as when a job has lost racks and its GPUs' floor runs out.
    """
    back_s = _back_s(response, share)
    if back_s is None:
        return None
    later = slice((response.row(response.disturbance.end_s + back_s) + len(response.mw)) // 2, None)
    lasts = response.mw[later].sum() >= (share - 1e-9) * response.usual_mw[later].sum()
    return back_s if lasts else None


def _back_s(response: Response, share: float) -> float | None:
    disturbance, width, times_s = response.disturbance, response.row(STAYS_BACK_S), []
    under = np.r_[0, np.cumsum(response.share < share - 1e-9)]
    nexts = [*map(response.row, disturbance.starts_s[1:]), len(response.mw)]
    for start_s, until in zip(disturbance.starts_s, nexts, strict=True):
        first = response.row(start_s) + response.row(disturbance.duration_s)
        rows = np.arange(first, until)
        back = under[np.minimum(rows + width, until)] == under[rows]
        if not back.any():
            return None
        back_row = _past_relapses(response, share, first + int(back.argmax()), until)
        if back_row is None:
            return None
        times_s.append(round((back_row - first) * response.step_s, 9))
    return max(times_s)


def _past_relapses(response: Response, share: float, first: int, until: int) -> int | None:
    """Return the row from which a draw that was back at the row `first` stays back, if any.

    Jobs that the dip put out of step are compared by their means over a training step.
    """
    width = response.row(max(response.drift_s, DRAW_MEAN_S))
    short_mw = (share - 1e-9) * response.usual_mw[first:until] - response.mw[first:until]
    sums = np.r_[0, np.cumsum(short_mw)]
    if not len(relapses := np.flatnonzero(sums[width:] > sums[:-width])):
        return first
    last = first + int(np.flatnonzero(short_mw[: relapses[-1] + width] > 0)[-1])
    return None if first + relapses[-1] + width == until else last + 1


def judge(case: Case, response: Response, code: Code, most_current_mw: float) -> dict[str, Any]:
    """Return an entry of the JSON's `cases`."""
    normal_mw = np.maximum(most_current_mw, response.usual_mw)  # a held load may pass the former
    currents = response.mw / np.maximum(response.voltage_pu, MEASURABLE_PU) / normal_mw
    currents[response.voltage_pu < MEASURABLE_PU] = 0.0
    current_share = float(np.abs(currents).max())  # generators export once the racks drop out
    breaches = [*_of_draw(case, response, code), *_of_recovery(case, response, code)]
    if code.current and current_share > code.current.most_share + 1e-6:
        words = f"its current reached {current_share:.1%} of its normal highest"
        words += ", as an export" * bool(currents.max() < current_share)
        breaches.append(
            (code.current.clause, f"{words}, where {code.current.most_share:.0%} is allowed")
        )
    clauses = dict.fromkeys(clause for clause, _ in breaches if clause)
    return {
        "name": case.name,
        "verdict": "fail" if breaches else "pass",
        "dropped_mw": max(float((response.usual_mw - response.mw).max()), 0.0),
        "recovered_s": recovered_s(response, code.recovery[0].share),
        "current_share": current_share,
        "clause": "; ".join(clauses) or case.clause,
        "reasons": [words for _, words in breaches],
        "gave_way": _gave_way(response),
        "racks_dropped": any(each.kind == "racks_dropped" for each in response.log),
    }


def _of_draw(case: Case, response: Response, code: Code) -> Iterator[tuple[str, str]]:
    band, disturbance = case.band, case.disturbance
    during = response.share[: response.row(disturbance.duration_s)]
    width = min(response.row(DRAW_MEAN_S), len(during))
    least = float(np.convolve(during, np.ones(width) / width, "valid").min())
    if disturbance.frequency_hz and least < DRAW_TOLERANCE_SHARE:
        yield case.clause, "it stopped drawing from the grid"
    if not band or band.draw == "any":
        return
    needed = min(band.voltage_pu, 1.0) if band.draw == "proportional" else 1.0
    back_s = recovered_s(response, code.recovery[0].share)
    excused = band.or_back_in_s and back_s is not None and back_s <= band.or_back_in_s
    if least < needed - DRAW_TOLERANCE_SHARE and not excused:
        words = f"its draw fell to {least:.0%}, where {needed:.0%} is asked for"
        later = f", and it was not back within {band.or_back_in_s:g} s" if band.or_back_in_s else ""
        yield case.clause, words + later


def _of_recovery(case: Case, response: Response, code: Code) -> Iterator[tuple[str, str]]:
    """Where a counter moved the site to its backup, it broke the clause on repeated dips."""
    counted = any(each.kind == "dip_transfer" for each in response.log)
    for keys in code.recovery:
        back_s = recovered_s(response, keys.share)
        if back_s is None or back_s > keys.within_s + 1e-9:
            never = f"did not, in the {response.watched_s:.0f} s watched, return for good"
            took = never if back_s is None else f"took {back_s:g} s to return"
            words = f"its draw {took} to {keys.share:.0%}, where {keys.within_s:g} s are allowed"
            yield code.repeats.clause if counted and code.repeats else keys.clause, words


def _gave_way(response: Response) -> list[str]:
    """The first entry of each kind, with how many other buildings logged the same."""
    lines = []
    for kind in GIVING_WAY:
        if entries := [each for each in response.log if each.kind == kind]:
            others = len({each.target for each in entries}) - 1
            where = (entries[0].target or "site") + (f" and {others} more" if others else "")
            lines.append(
                f"{kind.replace('_', ' ').replace('ups', 'UPS')} in {where}: {entries[0].detail}"
            )
    return lines
