"""Runs a site's cases under trial values of some keys, and remembers what came of each."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from powerctl.batch.summaries import Summaries
from powerctl.batch.variants import Keys, variant
from powerctl.batch.workers import DIED
from powerctl.engine import running
from powerctl.engine.result import Result
from powerctl.errors import InputError
from powerctl.results import wording
from powerctl.scenario.model import Scenario
from powerctl.sizing.cases import shifted

Progress = Callable[[int], None]  # is told the number of runs so far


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
        return variant(scenario, {"run.seed": self.seed, **later, **keys})


class Trial(NamedTuple):
    case: Case
    summary: dict[str, Any]

    @property
    def passes(self) -> bool:
        return self.summary["holds"] and self.summary["sustained"] is not False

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
        factors = "gpus_working", "working_share", "throughput", "running_s"
        # Inference serves its demand whichever racks are up, and older trials have no work_gpu_s.
        work_s = sum(
            math.prod(job[name] for name in factors)
            if job.get("served_share") is not None or "work_gpu_s" not in job
            else job["work_gpu_s"]
            for job in jobs
        )
        return work_s / self.summary["duration_s"]


@dataclass
class Trials:
    scenarios: dict[str, Scenario]  # by the case's name
    summaries: Summaries
    seeds: int = 1
    progress: Progress | None = None
    runs: int = 0
    worst: dict[str, Case] = field(default_factory=dict)  # by name, the hardest moment found
    _done: dict[tuple, Trial] = field(default_factory=dict)
    _unsustained: set[str] = field(
        default_factory=set
    )  # cases that have failed only in the outlook

    @property
    def cases(self) -> list[Case]:
        """Each case with each seed. A case's first is at its hardest moment, once that is known."""
        return [
            case if offset else self.worst.get(name, case)
            for name, scenario in self.scenarios.items()
            for offset in range(self.seeds)
            for case in [Case(name, (scenario.run.seed + offset) % 2**32)]
        ]

    def scenario_of(self, case: Case, keys: Keys) -> Scenario:
        return case.applied_to(self.scenarios[case.name], keys)

    def count_run(self) -> None:
        self.runs += 1
        if self.progress:
            self.progress(self.runs)

    def run(self, case: Case, keys: Keys, out: str | None = None) -> Result:
        """Make a whole run, with its series and its outlook."""
        result = running.run(self.scenario_of(case, keys), out=out, inputs=self.summaries.inputs)
        self.count_run()
        return result

    def trial(self, case: Case, keys: Keys, look_ahead: bool = True) -> Trial:
        """A site that does not hold is not asked whether it is sustained."""
        memo = (case, *sorted(keys.items()))
        known = self._done.get(memo)
        if not known or (look_ahead and known.passes and known.summary["sustained"] is None):
            scenario = self.scenario_of(case, keys)
            [outcome] = self.summaries.of(
                [scenario], "if it holds" if look_ahead else "never", self.count_run
            )
            if outcome.error == DIED:
                raise InputError(f"{scenario.source}: a run could not be made. {DIED}")
            # Made again here, a run that went wrong raises its own kind of error.
            known = self._done[memo] = Trial(case, outcome.summary or self.run(case, keys).summary)
            if known.summary["holds"] and not known.passes:
                self._unsustained.add(case.name)
        return known

    def failure(self, keys: Keys, cases: Iterable[Case] | None = None) -> Trial | None:
        """Return the first of the cases in which the site does not hold, or is not sustained.

        What follows a start, a stop or a checkpoint is steady training, which has a case of its
        own. So where `cases` are given, those are not run ahead until that has been seen to matter.
        """
        for case in self.cases if cases is None else cases:
            look_ahead = cases is None or "-" not in case.name or case.name in self._unsustained
            if not (trial := self.trial(case, keys, look_ahead)).passes:
                return trial
        return None
