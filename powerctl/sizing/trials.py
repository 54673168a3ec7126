"""Runs a site's cases under trial values of some keys, and remembers what came of each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from powerctl.engine import running
from powerctl.engine.result import Result
from powerctl.results import wording
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario
from powerctl.sizing.cases import shifted

Keys = Mapping[str, Any]
SHIFT_SHARES = (1 / 3, 2 / 3)
Progress = Callable[[int], None]  # is told the number of runs so far


class Case(NamedTuple):
    name: str
    seed: int
    shift_share: float = 0.0  # of a training step, by which its change comes later

    def figures(self) -> dict[str, Any]:
        kind, _, job = self.name.partition("-")
        return {"case": kind, "job": job or None, "seed": self.seed}


class Trial(NamedTuple):
    case: Case
    summary: dict[str, Any]

    @property
    def passes(self) -> bool:
        return self.summary["holds"] and self.summary["sustained"]

    def binding(self) -> dict[str, Any]:
        """What gave way first."""
        if self.summary["failures"]:
            cause = {
                name: self.summary["failures"][0][name] for name in ("kind", "where", "detail")
            }
        else:
            threat = self.summary["outlook"]["threats"][0]
            alone = {"stores": {}, "outlook": {"threats": [threat]}}
            words = wording.threat_lines(self.summary if threat["kind"] == "draining" else alone)
            cause = {name: threat[name] for name in ("kind", "where")} | {
                "detail": words[0].removesuffix(".")
            }
        return self.case.figures() | cause

    @property
    def work_gpus(self) -> float:
        """The working GPUs times their pace, summed over the jobs, as a mean over the run."""
        jobs = self.summary["jobs"].values()
        work_s = sum(job["gpus_working"] * job["throughput"] * job["running_s"] for job in jobs)
        return work_s / self.summary["duration_s"]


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

    @property
    def all_cases(self) -> list[Case]:
        """Those, and each start, stop and checkpoint again at other moments and seeds."""
        return self.cases + [
            Case(case.name, (case.seed + self.seeds * (1 + index)) % 2**32, share)
            for index, share in enumerate(SHIFT_SHARES)
            for case in self.cases
            if "-" in case.name
        ]

    def run(self, case: Case, keys: Keys, out: str | None = None) -> Result:
        scenario = self.scenarios[case.name]
        later = shifted(scenario, case.name, case.shift_share) if case.shift_share else {}
        scenario = load(scenario, {"run.seed": case.seed, **later, **keys})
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
        trials = (self.trial(case, keys) for case in (self.all_cases if cases is None else cases))
        return next((trial for trial in trials if not trial.passes), None)
