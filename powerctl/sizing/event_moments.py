"""Tries an answer with the scenario's changes at other points of its jobs' load.

The answer stays that of the scenario as it is written. Where it fails at another moment, the size
that holds at all of them is given beside it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from powerctl.batch.variants import Keys, at_peak_demand, variant
from powerctl.errors import InputError
from powerctl.outlook.allowance import LONGEST_S
from powerctl.scenario.model import Scenario
from powerctl.sizing.changes import Change, changes_of
from powerctl.sizing.load_extremes import OPEN_ENDED_S, SPAN_S, LoadExtremes
from powerctl.sizing.trial import Trial
from powerctl.sizing.trials import Trials

POINTS, FINE_POINTS = 8, 24  # of a training step, at which an answer is tried and is sized again
NEAR_SHARES = (-0.75, -0.5, -0.25, 0.25, 0.5, 0.75)  # of their spacing, round the one that binds
MOST_ROUNDS = 30
AT_ONCE = 16  # moments, of which spare workers may begin the next ones
TIMES = r"(events|jobs|maintenance)\.[^.]+\.(at|start|stop)_s"  # each is the moment itself
FIRST_MOVE_ONLY = (
    "Only the first move of {} was tried at other moments. A later domain may hold "
    "more of the jobs, so confirm the size with a run that lasts through the train."
)

SizeAgain = Callable[[Trials, Keys], Keys | None]
"""Returns the sizes nearest to these, on their safe side, that hold in all of the trials."""


class OtherMoments(NamedTuple):
    warnings: list[str]
    hardest: dict[str, Any] | None = None  # the moment that binds; None if the answer always holds
    sizes: Keys | None = None  # which hold at every moment; None if none was found


class _Moment(NamedTuple):
    change: Change
    at_s: float
    where: str
    peak_after_s: float | None  # how far into the change inference meets the peak of its demand
    seed: int = 0
    undisturbed: bool = False  # with no fault or maintenance, which may idle a job throughout

    @property
    def words(self) -> str:
        peak = ", while inference is at its peak" * (self.peak_after_s is not None)
        calm = ", with no random fault or other maintenance before it" * self.undisturbed
        return f"{self.change.words} at {self.at_s:,g} s{self.where}{peak}{calm}"


def has_other_moments(trials: Trials, sizes: Keys) -> bool:
    return "scenario" in trials.scenarios and not any(re.fullmatch(TIMES, key) for key in sizes)


def at_other_moments(trials: Trials, sizes: Keys, size_again: SizeAgain) -> OtherMoments:
    """What a short outage or a trip asks of the site depends on what the jobs draw just then."""
    if not has_other_moments(trials, sizes):
        return OtherMoments([])
    moments = _Moments(trials, trials.scenarios["scenario"], sizes)
    if not (first := moments.failure(sizes, moments.every(POINTS))):
        return OtherMoments(moments.untried())
    warning = f"The answer fails if {first[0].words}: {first[1].binding()['detail']}."
    grown, hardest, cured = moments.grown(sizes, first[0], size_again)
    if not cured and grown != sizes:
        some = " and ".join(f"{key} = {each:g}" for key, each in grown.items())
        warning += (
            f" Some moments take {some}, and nothing that was tried holds if {hardest.words}."
        )
    elif hardest.words != first[0].words:
        warning += f" Of the moments that were tried, it is hardest if {hardest.words}."
    figures = {"what": hardest.words, "keys": moments.keys_at(hardest)}
    return OtherMoments([warning, *moments.untried()], figures, grown if cured else None)


def _reach_s(change: Change) -> float:
    """Return how much of a survey a change cannot use, before it can come and while it lasts."""
    lead_s = max([change.lead_s, *change.pickups_s])
    return change.earliest_s + lead_s + min(change.lasts_s or OPEN_ENDED_S, LONGEST_S)


def _undisturbed(scenario: Scenario, sizes: Keys) -> Keys:
    """Return the keys that take out random faults and maintenance, unless those are being sized."""
    keys = [f"jobs.{name}.mtbi_gpu_h" for name, job in scenario.jobs.items() if job.mtbi_gpu_h]
    keys += (f"maintenance.{name}" for name in scenario.maintenance)
    return {key: None for key in keys if not any(f"{e}.".startswith(f"{key}.") for e in sizes)}


def _times(moments: list[_Moment]) -> list[tuple[float, float | None]]:
    return [(each.at_s, each.peak_after_s) for each in moments]


class _Moments:
    def __init__(self, trials: Trials, scenario: Scenario, sizes: Keys) -> None:
        self._trials, self._scenario = trials, scenario
        self._seeds = [(scenario.run.seed + each) % 2**32 for each in range(trials.seeds)]
        jobs = scenario.jobs.values()
        self._peak_after_s = 0.0 if any(each.serves for each in jobs) else None
        uneven = any(each.trace or each.start_s or each.checkpoint_every_s for each in jobs)
        self._uneven = uneven or len(jobs) > 1
        self._undisturbed = _undisturbed(scenario, sizes)
        self._refused: dict[str, str] = {}  # by the moment's words, why it could not be played
        self._survey(sizes)

    def _survey(self, sizes: Keys) -> None:
        """A size can change how long an event lasts, and through the caps when the peaks come."""
        self._changes, self._period_s = changes_of(variant(self._scenario, sizes)), 0.0
        self._extremes: LoadExtremes | None = None
        if self._changes:
            inputs, ahead_s = self._trials.summaries.inputs, max(map(_reach_s, self._changes))
            calm = variant(self._scenario, self._undisturbed)
            extremes = LoadExtremes(calm, sizes, inputs, ahead_s if self._uneven else None)
            # The period_s of a job that follows a log serves as a guess.
            guesses_s = (each.period_s for each in self._scenario.jobs.values() if each.trace)
            self._period_s = max([round(extremes.period_s, 2), *guesses_s])
            self._extremes = extremes if self._uneven else None

    def every(self, points: int) -> Iterator[_Moment]:
        return (
            each._replace(seed=seed, undisturbed=undisturbed)
            for undisturbed in ((True, False) if self._undisturbed else (False,))
            for each in self._places(points)
            if not undisturbed or self._calming(each.change)
            for seed in self._seeds
        )

    def _calming(self, change: Change) -> Keys:
        """A train that is itself the change has to stay."""
        return {key: None for key in self._undisturbed if key not in change.trains}

    def _places(self, points: int) -> Iterator[_Moment]:
        """Yield each change at the load's extremes, and then through a step at each place."""
        for change in self._changes:
            for at_s, words in self._extremes_of(change).items():
                yield _Moment(change, at_s, f", where {words}", self._peak_after_s)
        for change in self._changes:
            for after_s in dict.fromkeys([self._peak_after_s, None]):
                if after_s is None and change.with_others:
                    continue
                for by_s in self._through_a_step(points):
                    where = ", at another point of a training step" * bool(by_s)
                    yield _Moment(change, round(change.own_s + by_s, 2), where, after_s)
            # Standby generators, for one, carry nothing as an outage begins.
            if self._peak_after_s is not None and (change.lasts_s or 0) > SPAN_S[1]:
                for by_s in self._through_a_step(points // 2):
                    at_s, after_s = round(change.own_s + by_s, 2), (change.lasts_s or 0) / 2
                    yield _Moment(change, at_s, "", after_s)
            for at_s, words in self._extremes_of(change).items():
                for by_s in self._through_a_step(points // 2)[1:]:
                    yield _Moment(
                        change, round(at_s + by_s, 2), f", near where {words}", self._peak_after_s
                    )

    def failure(self, sizes: Keys, moments: Iterable[_Moment]) -> tuple[_Moment, Trial] | None:
        coming = self._with_scenarios(moments)
        while batch := {f"moment{at}": each for at, each in enumerate(islice(coming, AT_ONCE))}:
            own = self._trials_of({name: each[1] for name, each in batch.items()})
            cases = own.cases
            for at, case in enumerate(cases):
                own.expect([sizes], cases[at + 1 :])
                try:
                    trial = own.failure(sizes, [case])
                except InputError as error:  # such as at the end of the weather
                    self._refused[batch[case.name][0].words] = str(error)
                    continue
                self._trials.runs = own.runs
                if trial:
                    return batch[case.name][0], trial
        return None

    def _trials_of(self, scenarios: dict[str, Scenario]) -> Trials:
        """Each moment has a seed of its own."""
        return replace(self._trials.with_cases(scenarios), seeds=1)

    def _with_scenarios(self, moments: Iterable[_Moment]) -> Iterator[tuple[_Moment, Scenario]]:
        for moment in moments:
            try:
                yield moment, self._scenario_at(moment)
            except InputError as error:  # such as a stop that would come before its job's start
                self._refused[moment.words] = str(error)

    def untried(self) -> list[str]:
        trains = (table for each in self._changes for table in each.trains)
        return [*map(FIRST_MOVE_ONLY.format, trains)] + [
            f"The answer could not be tried at {len(self._refused):,} of the other moments, so it "
            f"may fail at those. One is where {words}. {why}"
            for words, why in islice(self._refused.items(), 1)
        ]

    def grown(
        self, sizes: Keys, first: _Moment, size_again: SizeAgain
    ) -> tuple[Keys, _Moment, bool]:
        """Search on the moments that have failed, until no other does or one fails at any size.

        Returns the sizes, the last moment that failed, and whether the sizes hold at it.
        """
        failed, left = [first], list(self.every(FINE_POINTS))
        planned = _times(left)
        for _ in range(MOST_ROUNDS):
            cases = {f"moment{at}": self._scenario_at(each) for at, each in enumerate(failed)}
            cases |= {f"seed{e}": variant(self._scenario, {"run.seed": e}) for e in self._seeds}
            own = self._trials_of(cases)
            grown, self._trials.runs = size_again(own, sizes), own.runs
            if grown is None:
                break
            self._survey(grown)
            if _times(fresh := list(self.every(FINE_POINTS))) != planned:
                left, planned = fresh, _times(fresh)
            if not (found := self.failure(grown, self._next(failed[0], left))):
                return grown, failed[0], True
            sizes, failed = grown, [found[0], *failed]
            if found[0] in left:  # those before it held, so they are tried last
                at = left.index(found[0])
                left = left[at + 1 :] + left[:at]
        return sizes, failed[0], False

    def _next(self, binding: _Moment, left: list[_Moment]) -> Iterator[_Moment]:
        yield from left
        for share in NEAR_SHARES if self._period_s else ():
            at_s = round(binding.at_s + share * self._period_s / FINE_POINTS, 3)
            yield binding._replace(at_s=max(at_s, 0.0))

    def _extremes_of(self, change: Change) -> dict[float, str]:
        if self._extremes is None:
            return {}
        found = self._extremes.begin_s(change.lasts_s, change.earliest_s + change.lead_s)
        found = {round(at_s - change.lead_s, 6): words for at_s, words in found.items()}
        for after_s in change.pickups_s:
            for at_s in self._extremes.peak_s(change.earliest_s + after_s):
                words = f"the load is highest {after_s:g} s later, as standby generators take it up"
                found.setdefault(round(at_s - after_s, 6), words)
        return found

    def _through_a_step(self, points: int) -> list[float]:
        return [self._period_s * each / points for each in range(points if self._period_s else 1)]

    def _scenario_at(self, moment: _Moment) -> Scenario:
        return variant(self._scenario, self.keys_at(moment))

    def keys_at(self, moment: _Moment) -> dict[str, Any]:
        seed = {"run.seed": moment.seed}
        keys = dict(moment.change.keys_at(moment.at_s)) | seed
        keys |= self._calming(moment.change) if moment.undisturbed else {}
        if moment.peak_after_s is not None:
            peak_s = moment.at_s + moment.change.lead_s + moment.peak_after_s
            keys |= at_peak_demand(
                variant(self._scenario, seed), self._trials.summaries.inputs, peak_s
            )
        return keys
