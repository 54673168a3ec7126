"""Runs a site's cases under trial values of some keys, and remembers what came of each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from powerctl.engine import running
from powerctl.engine.result import Result
from powerctl.results import wording
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

Keys = Mapping[str, Any]
Progress = Callable[[int], None]  # is told the number of runs so far


class Case(NamedTuple):
    name: str
    seed: int


class Trial(NamedTuple):
    case: Case
    summary: dict[str, Any]

    @property
    def passes(self) -> bool:
        return self.summary["holds"] and self.summary["sustained"]

    def binding(self) -> dict[str, Any]:
        """What gave way first."""
        draining = [name for name, store in self.summary["stores"].items() if store["draining"]]
        if self.summary["failures"]:
            cause = {
                name: self.summary["failures"][0][name] for name in ("kind", "where", "detail")
            }
        else:
            detail = wording.reasons(self.summary)[0].removesuffix(".")
            cause = {"kind": "draining", "where": draining[0], "detail": detail}
        return {"case": self.case.name, "seed": self.case.seed} | cause


@dataclass
class Trials:
    scenarios: dict[str, Scenario]  # by the case's name
    seeds: int = 1
    progress: Progress | None = None
    runs: int = 0
    _done: dict[tuple, Trial] = field(default_factory=dict)

    @property
    def cases(self) -> list[Case]:
        return [
            Case(name, (scenario.run.seed + offset) % 2**32)
            for name, scenario in self.scenarios.items()
            for offset in range(self.seeds)
        ]

    def run(self, case: Case, keys: Keys, out: str | None = None) -> Result:
        scenario = load(self.scenarios[case.name], {"run.seed": case.seed, **keys})
        result = running.run(scenario, out=out)
        self.runs += 1
        if self.progress:
            self.progress(self.runs)
        return result

    def trial(self, case: Case, keys: Keys) -> Trial:
        memo = (case, *sorted(keys.items()))
        if memo not in self._done:
            self._done[memo] = Trial(case, self.run(case, keys).summary)
        return self._done[memo]

    def failure(self, keys: Keys, cases: Iterable[Case] | None = None) -> Trial | None:
        """The first of the cases in which the site does not hold, or is not sustained."""
        trials = (self.trial(case, keys) for case in (self.cases if cases is None else cases))
        return next((trial for trial in trials if not trial.passes), None)
