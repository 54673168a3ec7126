"""Runs a site's cases under many samples of its assumptions, with as few runs as will do."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from powerctl.batch.variants import Keys, Refused, variant
from powerctl.scenario.model import Scenario
from powerctl.sizing import work_guard
from powerctl.sizing.moments import moments_of
from powerctl.sizing.trial import Case, Trial
from powerctl.sizing.trials import Trials
from powerctl.uncertainty.sampling import Samples

Point = tuple[float, ...]  # a value of each key that is sized
Cause = dict[str, Any]  # what gave way, as in an answer's `binds`
Cases = Callable[[Scenario], dict[str, Scenario]]
FIRST_ROUND = 8  # samples. It does not follow the number of workers, so that no answer does.


class Verdict(NamedTuple):
    cause: Cause | None  # None where the site holds and is sustained
    throughput: float | None = None
    warnings: Sequence[str] = ()


class SampledSite:
    """`keys_at` gives a point's keys, and `cases_of` the cases of a sample's scenario."""

    def __init__(
        self,
        scenario: Scenario,
        samples: Samples,
        trials: Trials,
        keys_at: Callable[[Point], Keys],
        cases_of: Cases,
    ) -> None:
        self.samples, self.trials, self.keys_at = samples, trials, keys_at
        self._scenario, self._cases_of = scenario, cases_of
        self._scenarios: dict[int, dict[str, Scenario]] = {}
        self._seen: dict[tuple[int, Case], dict[Point, Verdict]] = defaultdict(dict)
        self._with_ample: dict[tuple[int, Case], dict[str, Any] | None] = {}  # summaries
        self._failures: Counter[Any] = Counter()  # by sample, by case's name, and by both

    def failing(self, point: Point) -> dict[int, Cause]:
        """Run every sample at a point, and return those that fail."""
        return self._judge(point, range(len(self.samples)), 0)

    def failing_among(
        self, point: Point, samples: Iterable[int], most: int, safer: int
    ) -> dict[int, Cause]:
        """Return those that fail, but stop once more than `most` have.

        A run that held is taken to hold wherever each value is as safe. `safer` is 1 if higher
        values are safer, −1 if lower ones are, and 0 to take nothing on trust.
        """
        due = sorted(samples, key=lambda each: (-self._failures[each], each))
        found: dict[int, Cause] = {}
        size = FIRST_ROUND
        while due and len(found) <= most:
            found |= self._judge(point, due[:size], safer)
            due, size = due[size:], 2 * size
        return found

    def throughputs(self, point: Point) -> list[float]:
        """Return each sample's least throughput in the runs that were made at a point."""
        least: dict[int, float] = {}
        for (sample, _), verdicts in self._seen.items():
            if point in verdicts and (throughput := verdicts[point].throughput) is not None:
                least[sample] = min(throughput, least.get(sample, throughput))
        return list(least.values())

    def warnings(self, point: Point) -> Iterator[Sequence[str]]:
        """Yield the warnings of each run that held at a point."""
        for verdicts in self._seen.values():
            if point in verdicts and not verdicts[point].cause:
                yield verdicts[point].warnings

    def _judge(self, point: Point, samples: Iterable[int], safer: int) -> dict[int, Cause]:
        """Run each sample's cases, the likeliest to fail first, until one does."""
        found: dict[int, Cause] = {}
        samples = list(samples)
        while samples:
            due = []
            for sample in samples:
                seen = {case: self._seen[sample, case] for case in self._cases(sample)}
                causes = (each[point].cause for each in seen.values() if point in each)
                if cause := next(filter(None, causes), None):
                    found[sample] = cause
                elif untried := [case for case in seen if not _holds(seen[case], point, safer)]:
                    due.append((sample, untried[0]))
            self._run(point, due)
            samples = [sample for sample, _ in due]
        return dict(sorted(found.items()))

    def _cases(self, sample: int) -> list[Case]:
        """Samples also differ in the moment of a start, a stop or a checkpoint."""
        cases = (
            (others := moments_of(self.trials, each.name))[sample % len(others)]._replace(
                seed=each.seed
            )
            if "-" in each.name
            else each
            for each in self.trials.cases
        )
        return sorted(
            cases, key=lambda case: (-self._failures[sample, case], -self._failures[case.name])
        )

    def _run(self, point: Point, due: Sequence[tuple[int, Case]]) -> None:
        started = []

        def scenarios() -> Iterable[Scenario]:
            for sample, case in due:
                try:
                    scenario = self._scenario_of(sample, case, self.keys_at(point))
                except Refused as error:
                    self._note(sample, case, point, _no_run(case, "invalid", str(error.cause)))
                else:
                    started.append((sample, case))
                    yield scenario

        outcomes = self.trials.summaries.of(scenarios(), "if it holds", self.trials.count_run)
        doubted = {
            each
            for each, outcome in zip(started, outcomes, strict=True)
            if self.trials.ample
            and outcome.summary
            and work_guard.in_doubt(self._scenario, outcome.summary)
        }
        self._run_with_ample(sorted(doubted - self._with_ample.keys()))
        for (sample, case), (error, _, summary) in zip(started, outcomes, strict=True):
            if summary is None:
                self._note(sample, case, point, _no_run(case, "error", error))
            else:
                if (sample, case) in doubted and (ample := self._with_ample[sample, case]):
                    summary = work_guard.judged(self._scenario, summary, ample)
                trial = Trial(case, summary, forbidden=self.trials.forbidden)
                if not (cause := None if trial.passes else trial.binding()):
                    self.trials.note_overloads(self.keys_at(point), summary, f"Sample {sample}: ")
                self._note(
                    sample, case, point, Verdict(cause, summary["throughput"], summary["warnings"])
                )

    def _run_with_ample(self, due: Sequence[tuple[int, Case]]) -> None:
        """A sample that the ceiling caps harder does less work with any store."""
        scenarios = (self._scenario_of(*each, self.trials.ample or {}) for each in due)
        outcomes = self.trials.summaries.of(scenarios, "never", self.trials.count_run)
        self._with_ample |= zip(due, (each.summary for each in outcomes), strict=True)

    def _scenario_of(self, sample: int, case: Case, keys: Keys) -> Scenario:
        if sample not in self._scenarios:
            sampled = variant(self._scenario, self.samples.keys(sample))
            self._scenarios[sample] = self._cases_of(sampled)
        return case.applied_to(self._scenarios[sample][case.name], keys)

    def _note(self, sample: int, case: Case, point: Point, verdict: Verdict) -> None:
        self._seen[sample, case][point] = verdict
        if verdict.cause:
            self._failures.update([sample, case.name, (sample, case)])


def _no_run(case: Case, kind: str, detail: str) -> Verdict:
    cause = {"kind": kind, "where": "site", "detail": detail.removesuffix(".")}
    return Verdict(case.figures() | cause)


def _holds(seen: dict[Point, Verdict], point: Point, safer: int) -> bool:
    """Return whether a run held here, or at a point past which it has never failed."""

    def is_as_safe(one: Point, other: Point) -> bool:
        return all(safer * (a - b) >= 0 for a, b in zip(one, other, strict=True))

    if point in seen or not safer:
        return point in seen
    failed = [each for each, verdict in seen.items() if verdict.cause]
    return any(
        is_as_safe(point, held) and not any(is_as_safe(each, held) for each in failed)
        for held in seen
        if held not in failed
    )
