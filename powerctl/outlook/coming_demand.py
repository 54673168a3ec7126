"""Times threats with inference's demand as it comes. They were found with that demand held."""

import math

from powerctl.outlook import stores
from powerctl.outlook.allowance import allowance_s, patience_s
from powerctl.outlook.backup import emptied_batteries, timed_by_lost_racks
from powerctl.outlook.emptying import at_floor_s
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import SEEN_KINDS, Threat, as_one, failures, in_order, put_off
from powerctl.results.wording import span

MAY_COME_SOONER = (
    "Demand was played as it comes for the next {}, and no equipment gave way. After that, a lower "
    "burst may bring a failure sooner than is foretold."
)
COMES_LATER = (
    "The time is for a demand that stays high. With demand as it comes, no equipment gave way in "
    "the next {}."
)
PEAK_PASSED = (
    "With demand as it comes, the site got through the next peak, so the time is that of the one "
    "after. The test at the peak errs on the safe side, and the site may get through that one too."
)
NOT_YET_SPENT = (
    "A store's time is for a demand that stays as it is, or at its peak. With demand as it comes, "
    "the store was not spent in the next {}, and its real time may differ by a factor of two or "
    "more."
)
IN_REACH = 1.5  # a store is waited for while its fall so far would spend it in this much patience


def as_demand_comes(
    future: Future, foretold: list[Threat], every_s: float | None = None
) -> tuple[list[Threat], list[str]]:
    """Play demand as it comes, since that may bring a threat sooner or later than was foretold.

    Returns the threats, and notes on those that were not seen. `every_s` is how often the peak
    comes at which they were found, if they would come again with it.
    """
    if not foretold:
        return foretold, []
    draining = {each.where: each for each in foretold if each.kind == "draining"}
    play = _Play(future)
    threats, note = _by_first_failure(play, foretold, every_s)
    if failures(future):  # which a store may have brought on, although it was not foretold
        play.until_low_stores_show()
        threats += [Threat("draining", name, 0.0) for name in play.spent_s if name not in draining]
    unspent = play.until_spent({name for name in draining if draining[name].in_s})
    # What follows from a spent store may have come in that further time.
    seen = {each.kind: each for each in _failed(future) if play.spent_s}
    threats = [
        each._replace(in_s=play.spent_s.get(each.where, each.in_s))
        if each.kind == "draining"
        else seen.get(each.kind, each)
        for each in threats
    ]
    notes = [note * (not seen), NOT_YET_SPENT.format(span(future.elapsed_s)) * bool(unspent)]
    return in_order(threats), notes


def _by_first_failure(
    play: "_Play", foretold: list[Threat], every_s: float | None
) -> tuple[list[Threat], str]:
    future, due_s = play.future, {each.kind: each.in_s for each in reversed(foretold)}
    first_s, until_s = foretold[0].in_s, allowance_s(future.plant.spec)
    to_see_s = [due_s[kind] for kind in due_s if kind in (*SEEN_KINDS, "ups_empty")]
    play.until_a_failure(until_s if to_see_s else min(until_s, first_s))
    failed = _failed(future)
    seen = [each for each in failed if each.kind in due_s or each.in_s < first_s - future.window_s]
    if not seen:
        played_s = future.elapsed_s
        overdue = not failed and played_s > min(to_see_s, default=math.inf) + future.window_s
        if overdue and every_s:
            slow = [each for each in foretold if each.kind == "throughput"]  # which was not watched
            passed = (each for each in foretold if each not in slow)
            return slow + put_off(passed, every_s), PEAK_PASSED
        words = MAY_COME_SOONER if played_s < first_s else COMES_LATER if overdue else ""
        return foretold, words.format(span(played_s))
    # What was foretold to come with that failure is put off with it.
    later_s = max(seen[0].in_s - due_s.get(seen[0].kind, math.inf), 0.0)
    kinds = {each.kind for each in seen}
    rest = put_off((each for each in foretold if each.kind not in kinds), later_s)
    return in_order(seen + rest), ""


def _failed(future: Future) -> list[Threat]:
    return in_order(failures(future) + as_one(emptied_batteries(future), future.window_s))


class _Play:
    """Runs a fork on as a longer run would go, and notes when each battery is spent."""

    def __init__(self, future: Future) -> None:
        self.future, self.spent_s = future, dict[str, float]()
        self._windows: list[Window] = []
        names = (name for name in future.plant.layout.stores if name != "capacitor")
        self._at_floor_s: dict[str, list[float]] = {name: [] for name in names}
        future.resume_checkpoints()

    def until_a_failure(self, until_s: float) -> None:
        while not failures(self.future) and self.future.elapsed_s < until_s:
            self._run_a_window()

    def until_low_stores_show(self) -> None:
        """A store that has only just reached its floor has yet to show that it stays there."""
        for _ in range(stores.HOVER_WINDOWS):
            if any(at_s and name not in self.spent_s for name, at_s in self._at_floor_s.items()):
                self._run_a_window()

    def until_spent(self, names: set[str]) -> set[str]:
        """Return those of the stores that were not spent in the time that can be played."""
        future, spec = self.future, self.future.plant.spec
        names = names & self._at_floor_s.keys()
        while (names := names - self.spent_s.keys()) and future.elapsed_s < patience_s(spec):
            if future.elapsed_s >= allowance_s(spec) and not any(map(self._in_reach, names)):
                break
            self._run_a_window()
        return names

    def _run_a_window(self) -> None:
        future, tick = self.future, self.future.plant.tick
        self._windows.append(window := future.watch(by_rack=False))
        for name in sorted(self._at_floor_s.keys() & window.charges.keys() - self.spent_s.keys()):
            if (at_s := at_floor_s(future, name, tick, stores.floor_soc(future, name))) is not None:
                self._at_floor_s[name].append(at_s)
            if len(self._windows) > 1 and (in_s := self._spent_in_s(name)) is not None:
                self.spent_s[name] = in_s

    def _spent_in_s(self, name: str) -> float | None:
        future, windows = self.future, self._windows
        if name == "rack_battery" and not future.plant.state.intake.buildings["fed"].all():
            unknown = [Threat("draining", name, math.inf)]
            if (in_s := timed_by_lost_racks(future, unknown, failures(future))[0].in_s) < math.inf:
                return in_s
        # It may have been at its floor as the run ended too, and have recharged since.
        clear = stores.floor_soc(future, name) + stores.SPENT_SHARE
        lows = (each.charges.get(name, windows[-1].charges[name]).low for each in windows[:-1])
        since = max((at for at, low in enumerate(lows) if low > clear), default=0)
        if (from_s := stores.pinned_in_s(future, name, windows[since:])) is None:
            return None
        return next((each for each in self._at_floor_s[name] if each >= from_s - 1e-6), from_s)

    def _in_reach(self, name: str) -> bool:
        means = [each.charges[name].mean for each in self._windows if name in each.charges]
        if not means:
            return False
        future, lost = self.future, means[0] - means[-1]
        spare = means[0] - stores.floor_soc(future, name)
        return spare * future.elapsed_s < IN_REACH * lost * patience_s(future.plant.spec)
