"""Runs a site's cases under trial values of some keys, and remembers what came of each."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, product
from operator import itemgetter
from typing import Any, NamedTuple

from powerctl.batch.items import Task
from powerctl.batch.summaries import Summaries
from powerctl.batch.variants import Keys
from powerctl.batch.workers import DIED
from powerctl.engine import running
from powerctl.engine.result import Result
from powerctl.errors import InputError
from powerctl.scenario.model import Scenario
from powerctl.sizing import work_guard
from powerctl.sizing.backup import Forbidden, over_their_rating
from powerctl.sizing.cases import settled_by_s
from powerctl.sizing.trial import Case, Trial
from powerctl.sizing.whole_passes import over_whole_passes

Progress = Callable[[int], None]  # is told the number of runs so far


class _Asked(NamedTuple):
    case: Case
    keys: tuple[tuple[str, Any], ...]
    look_ahead: bool
    screen_s: float | None

    @classmethod
    def of(
        cls, case: Case, keys: Keys, look_ahead: bool = True, screen_s: float | None = None
    ) -> "_Asked":
        return cls(case, tuple(sorted(keys.items())), look_ahead, screen_s)


@dataclass
class Trials:
    scenarios: dict[str, Scenario]  # by the case's name
    summaries: Summaries
    seeds: int = 1
    progress: Progress | None = None
    runs: int = 0
    worst: dict[str, Case] = field(default_factory=dict)  # by name, the hardest moment found
    late: set[str] = field(default_factory=set)  # the cases that have failed after their change
    screens: bool = False  # whether `failure` may cut a run short
    forbidden: Forbidden = frozenset()  # failures of backup with which no trial passes
    ample: Keys | None = None  # the store against whose work `work_guard` judges each trial
    most_power_mw: float = math.inf  # of a store, where a larger one is known to fail
    # By trial that passed, its keys and what `over_their_rating` found. Other cases add to it.
    _overloads: list[tuple[Keys, float, str]] = field(default_factory=list)
    _done: dict[_Asked, Trial] = field(default_factory=dict)
    _paced: dict[_Asked, dict[str, Any]] = field(default_factory=dict)  # summaries
    _expected: list[_Asked] = field(default_factory=list)
    _label: object = field(default_factory=object)  # which tells its tasks from other trials'

    def with_cases(self, scenarios: dict[str, Scenario], same_moments: bool = False) -> "Trials":
        """Return trials of other cases, which go on counting from these."""
        worst, late = (self.worst, self.late) if same_moments else ({}, set())
        fresh: dict[str, Any] = {"_done": {}, "_paced": {}, "_expected": [], "_label": object()}
        return replace(self, scenarios=scenarios, worst=worst, late=late, **fresh)

    def guard_work(self, ample: Keys) -> None:
        """Judge trials against that store from now on, and forget those that were not."""
        self.ample, self._done = ample, {}

    def _with_ample(self, keys: Keys) -> Keys | None:
        """Return the keys of the run that guards a trial's work, if there is one.

        A trial that sets its own minimum, even one of 0, has no guard.
        """
        if not self.ample or "site.min_throughput" in keys:
            return None
        others = {key: each for key, each in keys.items() if key != "site_storage.enabled"}
        others.update(self.ample)
        return None if others == keys else others

    @property
    def cases(self) -> list[Case]:
        """Each case with each seed. A case's first is at its hardest moment, once that is known."""
        return [
            case if offset else self.worst.get(name, case)
            for name, scenario in self.scenarios.items()
            for offset in range(self.seeds)
            for case in [Case(name, (scenario.run.seed + offset) % 2**32)]
        ]

    def note_overloads(self, keys: Keys, summary: dict[str, Any], lead: str = "") -> None:
        """Take the summary of a run that passed. `lead` opens any warning that comes of it."""
        found = over_their_rating(summary, self.forbidden)
        self._overloads += ((keys, share, lead + words) for share, words in found)

    def overload_warnings(self, key: str, value: float) -> list[str]:
        """Warn of the worst overload of the backup being sized, in any trial of that value."""
        found = [(share, words) for keys, share, words in self._overloads if keys.get(key) == value]
        return [max(reversed(found), key=itemgetter(0))[1]] if found else []

    def go_back_to(self, worst: dict[str, Case]) -> None:
        """Forget the hardest moments that were found since. Other trials may share the record."""
        self.worst.clear()
        self.worst.update(worst)

    def scenario_of(self, case: Case, keys: Keys) -> Scenario:
        return case.applied_to(self.scenarios[case.name], keys)

    def count_run(self) -> None:
        self.runs += 1
        if self.progress:
            self.progress(self.runs)

    def run(self, case: Case, keys: Keys) -> Result:
        """Make a whole run, with its series and its outlook."""
        result = running.run(self.scenario_of(case, keys), inputs=self.summaries.inputs)
        self.count_run()
        return result

    def trial(self, case: Case, keys: Keys, look_ahead: bool = True) -> Trial:
        """Make a whole run. A site that does not hold is not asked whether it is sustained."""
        return self._made(_Asked.of(case, keys, look_ahead))

    def paced(self, trial: Trial, keys: Keys) -> Trial:
        """Return a whole trial of those keys, with its work taken over whole passes of any logs."""
        if (asked := _Asked.of(trial.case, keys)) not in self._paced:
            scenario = self.scenario_of(trial.case, keys)
            self._paced[asked] = over_whole_passes(scenario, self.summaries.inputs, trial.summary)
        return trial._replace(summary=self._paced[asked])

    def begin(self, case: Case, keys: Keys) -> None:
        """Have a spare worker begin a `trial`, while this process goes on with something else."""
        self.summaries.begin(self._tasks([_Asked.of(case, keys)]))

    def expect(self, keys: Iterable[Keys], cases: Sequence[Case] | None = None) -> None:
        """Say what `failure` is likely to be asked next, for any workers that would stand idle.

        This changes no answer, and a run that is never asked for is not counted.
        """
        self._expected = [
            self._ask(case, each, cases is not None)
            for each in islice(keys, 2 * (self.summaries.slots() - 1))
            for case in (self.cases if cases is None else cases)
        ]

    def failure(self, keys: Keys, cases: Iterable[Case] | None = None) -> Trial | None:
        """Return the first of the cases in which the site does not hold, or is not sustained.

        What follows a start, a stop or a checkpoint is steady training, which has a case of its
        own. So where `cases` are given, those end once their change has passed, and are not run
        ahead, until that has been seen to matter.
        """
        asked = [
            self._ask(case, keys, cases is not None)
            for case in (self.cases if cases is None else cases)
        ]
        for index, each in enumerate(asked):
            if not (trial := self._made(each, asked[index + 1 :])).passes:
                if cases is None and self._made(self._ask(each.case, keys, True)).passes:
                    self.late.add(each.case.name)
                return trial
        return None

    def _ask(self, case: Case, keys: Keys, briefly: bool) -> _Asked:
        briefly = briefly and "-" in case.name and case.name not in self.late
        scenario = self.scenarios[case.name]
        whole = not briefly or (self.ample and work_guard.guarded(scenario))
        until_s = math.inf if whole else settled_by_s(scenario, case.name)
        screen_s = until_s + case.later_s if self.screens else None
        return _Asked.of(case, keys, not briefly, screen_s)

    def _known(self, asked: _Asked) -> Trial | None:
        """Return an earlier trial that answers this question too."""
        for screen_s, look_ahead in product((asked.screen_s, math.inf, None), (False, True)):
            known = self._done.get(asked._replace(screen_s=screen_s, look_ahead=look_ahead))
            if not known or (known.whole and asked.screen_s is None):
                continue
            if look_ahead == asked.look_ahead and screen_s == asked.screen_s:
                return known
            if known.passes and look_ahead >= asked.look_ahead:
                return known
            if not known.summary["holds"] and asked.screen_s in (None, math.inf):
                return known
        return None

    def _made(self, asked: _Asked, coming: Iterable[_Asked] = ()) -> Trial:
        """Return a trial. Spare workers begin those that are `coming`, and then the expected."""
        if known := self._known(asked):
            return known
        others = (each for each in dict.fromkeys((*coming, *self._expected)) if each != asked)
        label, case, keys = (self._label, asked), asked.case, dict(asked.keys)
        outcome = self.summaries.outcome(label, self._task(asked), self._tasks(others))
        self.count_run()
        if outcome.error == DIED:
            source = self.scenarios[case.name].source
            raise InputError(f"{source}: a run could not be made. {DIED}")
        # Made again here, a run that went wrong raises its own kind of error.
        summary = outcome.summary or self.run(case, keys).summary
        scenario, ample = self.scenarios[case.name], self._with_ample(keys)
        if ample and work_guard.in_doubt(scenario, summary):
            summary = work_guard.judged(scenario, summary, self.trial(case, ample, False).summary)
        whole = None if summary["status"] == "complete" else partial(self.trial, case, keys, False)
        self._done[asked] = Trial(case, summary, whole, self.forbidden)
        if self._done[asked].passes:
            self.note_overloads(keys, summary)
        return self._done[asked]

    def _tasks(self, asked: Iterable[_Asked]) -> Iterator[tuple[Hashable, Task]]:
        """Yield the runs that have not been begun. One that is refused waits until it is needed."""
        for each in asked:
            if not (self._known(each) or self.summaries.has((self._label, each))):
                with suppress(InputError):
                    yield (self._label, each), self._task(each)

    def _task(self, asked: _Asked) -> Task:
        scenario, screen_s = self.scenario_of(asked.case, dict(asked.keys)), asked.screen_s
        if asked.look_ahead:
            return Task(scenario, look_ahead="if it holds", screen_s=screen_s)
        return Task(scenario, look_ahead="never", screen_s=screen_s)
