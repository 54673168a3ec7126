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
from powerctl.batch.variants import Keys, variant
from powerctl.batch.workers import DIED
from powerctl.engine import running
from powerctl.engine.result import Result
from powerctl.errors import InputError
from powerctl.results import wording
from powerctl.scenario.model import Scenario
from powerctl.sizing import work_guard
from powerctl.sizing.backup import Forbidden, over_their_rating, standby_tripped
from powerctl.sizing.cases import at_own_peak, settled_by_s, shifted
from powerctl.sizing.whole_passes import over_whole_passes

Progress = Callable[[int], None]  # is told the number of runs so far
_NEAR_MISSES = {  # by the field of the outlook that tells of it
    "marginal": {
        "kind": "draining",
        "where": "site_storage",
        "detail": "site storage only just keeps its charge, and may run out over hours",
    },
    "rarely_over_ceiling": {
        "kind": "over_ceiling",
        "where": "site",
        "detail": "if the run went on, a rare checkpoint would take the meter over the ceiling",
    },
    "fails_if_checkpoints_meet": {
        "kind": "checkpoints_meet",
        "where": "site",
        "detail": "the site would fail on its generators if the checkpoints of two jobs met",
    },
}


class Case(NamedTuple):
    name: str
    seed: int
    later_s: float = 0.0  # by which its start, stop or checkpoint is put off

    def figures(self) -> dict[str, Any]:
        kind, _, job = self.name.partition("-")
        return {"case": kind, "job": job or None, "seed": self.seed}

    def applied_to(self, scenario: Scenario, keys: Keys) -> Scenario:
        """Return the case's scenario with this seed and moment, and with some keys changed."""
        later = shifted(scenario, self.name, self.later_s) if self.later_s else {}
        peak = {} if self.name == "scenario" else at_own_peak(scenario, self.seed)
        return variant(scenario, {"run.seed": self.seed, **later, **peak, **keys})


class Trial(NamedTuple):
    case: Case
    summary: dict[str, Any]
    whole: "Callable[[], Trial] | None" = None  # makes the whole run, if this one was cut short
    forbidden: Forbidden = frozenset()

    @property
    def passes(self) -> bool:
        """No size may rest on a site that is only just sustained."""
        holds = self.summary["holds"] and self.summary["sustained"] is not False
        return holds and not (self._near_misses or self._of_backup)

    @property
    def _near_misses(self) -> list[dict[str, str]]:
        outlook = self.summary["outlook"] or {}
        return [cause for field, cause in _NEAR_MISSES.items() if outlook.get(field)]

    @property
    def _of_backup(self) -> list[dict[str, Any]]:
        failures = (self.summary["outlook"] or {}).get("backup_failures", ())
        return [each for each in failures if (each["kind"], each["where"]) in self.forbidden]

    @property
    def causes(self) -> set[str]:
        """The kinds of what gave way, or would. A store that only just holds counts as draining."""
        outlook = self.summary["outlook"] or {}
        found = [*self.summary["failures"], *outlook.get("threats", ())]
        return {each["kind"] for each in (*found, *self._of_backup, *self._near_misses)}

    def binding(self) -> dict[str, Any]:
        """Return what gave way first."""
        if self.whole:
            return self.whole().binding()
        if failures := self.summary["failures"]:
            cause = {name: failures[0][name] for name in ("kind", "where", "detail")}
            if cause["kind"] == "island_blackout" and failures[1:]:  # which backup may outlast
                cause["detail"] += f", and then {failures[1]['detail']}"
            elif "generators" not in cause["detail"]:
                cause["detail"] += standby_tripped(self.summary, self.forbidden)
        elif self._of_backup:
            cause = {name: self._of_backup[0][name] for name in ("kind", "where", "detail")}
            later = self._of_backup[0].get("after_the_run", False)
            cause["detail"] = "if the run went on, " * later + cause["detail"]
            return self.case.figures() | cause | {"after_the_run": later}
        elif self.summary["sustained"]:
            cause = self._near_misses[0]
        else:
            threat = self.summary["outlook"]["threats"][0]
            alone = {"stores": {}, "outlook": {"threats": [threat]}}
            words = wording.threat_lines(self.summary if threat["kind"] == "draining" else alone)
            cause = {name: threat[name] for name in ("kind", "where")} | {
                "detail": words[0].removesuffix(".").replace("If the run", "if the run", 1)
            }
        return self.case.figures() | cause | {"after_the_run": not failures}

    @property
    def work_gpus(self) -> float:
        """The working GPUs times their pace, summed over the jobs, as a mean over the run."""
        jobs = self.summary["jobs"].values()
        factors = "gpus_working", "working_share", "throughput", "running_s"
        # Trials that an earlier release saved have no work_gpu_s.
        work_s = sum(
            job["work_gpu_s"] if "work_gpu_s" in job else math.prod(job[name] for name in factors)
            for job in jobs
        )
        return work_s / self.summary["duration_s"]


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

    def with_ample(self, keys: Keys) -> Keys | None:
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
        scenario, ample = self.scenarios[case.name], self.with_ample(keys)
        if ample and work_guard.in_doubt(scenario, summary):
            summary = work_guard.judged(scenario, summary, self.trial(case, ample, False).summary)
        whole = None if summary["status"] == "complete" else partial(self.trial, case, keys, False)
        self._done[asked] = Trial(case, summary, whole, self.forbidden)
        if self._done[asked].passes:
            self._overloads += ((keys, *e) for e in over_their_rating(summary, self.forbidden))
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
