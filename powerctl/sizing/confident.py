"""`size --confidence`: from the plain answer to one that holds in a share of the samples.

Every sample is run at the plain answer. The search then watches only those that failed, and every
sample is run again at what it finds. An answer is given only after that check.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from powerctl.batch.variants import Keys, Refused
from powerctl.errors import InputError
from powerctl.results.limit_caveats import untried_in_others
from powerctl.scenario.model import Scenario
from powerctl.sizing.assurance import Confidence
from powerctl.sizing.sampled import Cases, Cause, Point, SampledSite
from powerctl.sizing.search import Search
from powerctl.sizing.trials import Trials
from powerctl.uncertainty.choosing import choose
from powerctl.uncertainty.refusals import within_reach
from powerctl.uncertainty.sampling import draw

SUSPECTS_A_FAILURE = 3  # that are gathered for each sample that may fail, before a search
TRUSTING_ROUNDS = 2  # after these, holding is plainly not monotonic, and nothing is inferred


class Found(NamedTuple):
    point: Point
    binds: tuple[Cause | None, ...]  # for each size; None where the plain answer's stands


class ConfidentSearch:
    """`scenario` has a value of each key in `sized`, and `trials` has the cases as they stand."""

    def __init__(
        self,
        asked: Confidence,
        scenario: Scenario,
        trials: Trials,
        sized: Iterable[str],
        keys_at: Callable[[Point], Keys],
        cases_of: Cases,
        plain: Point,
        tolerance: float,
    ) -> None:
        scenarios = [scenario, *cases_of(scenario).values()]
        chosen = choose(scenarios, {*asked.stated, *sized}, asked.vary, asked.with_assumed)
        assumptions, self.warnings = within_reach(scenario, chosen)
        if not assumptions:
            raise InputError(
                "--confidence: no assumption is left to sample. Name some with --vary."
            )
        samples = draw(scenario, assumptions, asked.samples, "sizing")
        self.warnings += [*samples.warnings, *asked.warnings(len(plain))]
        self._site = SampledSite(scenario, samples, trials, keys_at, cases_of)
        self._asked, self._plain, self._tolerance = asked, plain, tolerance
        self._allowed = asked.allowed(len(plain))
        self._watched: set[int] = set()
        self._strict = False

    def one_key(self, end: float, whole: bool) -> Found | None:
        """Return the value nearest to the plain answer, toward `end`, that holds often enough."""

        def search() -> Found | None:
            value, binds = self._nearest(lambda each: (each,), self._plain[0], end, whole=whole)
            return None if value is None else Found((value,), (binds,))

        return self._checked(search)

    def store(self, least: Point, ample: Point) -> Found | None:
        """Return the power and the energy. Each takes half of the samples that may fail."""
        power_from, energy_from = map(max, self._plain, least)

        def for_power(suspects: set[int]) -> int:
            hopeless = len(self._site.failing_among(ample, suspects, self._allowed, 0))
            return min((self._allowed + hopeless) // 2, self._allowed)

        def search() -> Found | None:
            power_mw, power_binds = self._nearest(
                lambda each: (each, ample[1]), power_from, ample[0], for_power
            )
            if power_mw is None:
                return None
            energy_mwh, energy_binds = self._nearest(
                lambda each: (power_mw, each), energy_from, ample[1]
            )
            if energy_mwh is None:
                return None
            return Found((power_mw, energy_mwh), (power_binds, energy_binds))

        return self._checked(search)

    def figures(self, found: Found | None, safest: Point, names: Iterable[str]) -> dict[str, Any]:
        """Return the answer's `confidence`. Without an answer, it tells of the safest point."""
        point, count = found.point if found else safest, self._asked.samples
        failing, at_plain = self._site.failing(point), self._site.failing(self._plain)
        if errors := [each["detail"] for each in failing.values() if each["kind"] == "error"]:
            self.warnings.append(
                f"{len(errors):,} of {count:,} samples could not be run, and count as failing. "
                f"For example: {errors[0]}."
            )
        if found:
            trials, keys = self._site.trials, self._site.keys_at(point)
            own = [w for case in trials.cases for w in trials.trial(case, keys).summary["warnings"]]
            self.warnings += untried_in_others(own, self._site.warnings(point))
        blamed = at_plain if found else failing
        drivers = self._site.samples.drivers([each in blamed for each in range(count)])
        throughputs, names = self._site.throughputs(point), list(names)
        return {
            "share": self._asked.share,
            "samples": count,
            "assumptions": len(self._site.samples.assumptions),
            "only_named": bool(self._asked.vary) and not self._asked.with_assumed,
            "must_hold": count - self._allowed,
            "checked_at": dict(zip(names, point, strict=True)),
            "holds_share": (count - len(failing)) / count,
            "throughput_p5": float(np.percentile(throughputs, 5)) if throughputs else None,
            "plain": dict(zip(names, self._plain, strict=True))
            | {"holds_share": (count - len(at_plain)) / count},
            "drivers": drivers,
        }

    def first_failure(self, point: Point) -> Cause | None:
        causes = self._site.failing(point).items()
        return next((cause | {"sample": sample} for sample, cause in causes), None)

    def _checked(self, search: Callable[[], Found | None]) -> Found | None:
        found: Found | None = Found(self._plain, (None,) * len(self._plain))
        rounds = 0
        while found:
            failing, plainly = self._site.failing(found.point), self._plain_failure(found.point)
            if len(failing) <= self._allowed and not plainly:
                break
            self._watched |= failing.keys()
            self._strict |= bool(plainly) or (rounds := rounds + 1) > TRUSTING_ROUNDS
            found = search()
        return found

    def _plain_failure(self, point: Point) -> Cause | None:
        """An answer must hold as the scenario stands too, since that is the run which is shown."""
        trials, keys = self._site.trials, self._site.keys_at(point)
        try:
            return (trial := trials.failure(keys)) and trial.binding()
        except Refused as error:
            cause = {"kind": "invalid", "where": "site", "detail": str(error.cause)}
            return trials.cases[0].figures() | cause

    def _nearest(
        self,
        point_of: Callable[[float], Point],
        start: float,
        end: float,
        may_fail: Callable[[set[int]], int] | None = None,
        whole: bool = False,
    ) -> tuple[float | None, Cause | None]:
        """Return the first value from `start` at which few enough samples fail, and what binds.

        To show that a value holds takes a run of every watched sample, and to show that it fails
        takes a few. So it searches on a few suspects, and adds those that fail at what it finds.
        """
        safer = 0 if self._strict else 1 if end >= start else -1
        watched = range(self._asked.samples) if self._strict else self._watched
        suspects: set[int] = set()
        failing: dict[float, dict[int, Cause]] = {}

        def passes(value: float) -> bool:
            at_safer = (causes for each, causes in failing.items() if safer * (each - value) > 0)
            known = {sample: cause for causes in at_safer for sample, cause in causes.items()}
            rest, more = suspects - known.keys(), most - len(known)
            failing[value] = known | self._site.failing_among(point_of(value), rest, more, safer)
            too_many = len(failing[value]) > most
            return not (too_many or (self._strict and self._plain_failure(point_of(value))))

        while True:
            most = may_fail(suspects) if may_fail else self._allowed
            low, high = sorted((start, end))
            search = Search(
                passes, low, high, end < start, whole, self._tolerance, whole_scan=False
            )
            if (value := search.run()) is None:
                return None, None
            enough = SUSPECTS_A_FAILURE * (most + 1)
            found = self._site.failing_among(point_of(value), watched, enough, safer).keys()
            if len(found) <= most or found <= suspects:
                break
            suspects |= found
        if (beyond := search.beyond) is None:
            return value, None
        newly = (each for each in failing[beyond] if each not in failing[value])
        if (sample := next(newly, None)) is None:
            return value, {"value": beyond} | (self._plain_failure(point_of(beyond)) or {})
        return value, {"value": beyond} | failing[beyond][sample] | {"sample": sample}
