"""One run of one case: whether it passes, and what gave way if it does not."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from powerctl.batch.variants import Keys, variant
from powerctl.results import wording
from powerctl.scenario.model import Scenario
from powerctl.sizing.backup import Forbidden, standby_tripped
from powerctl.sizing.cases import at_own_peak, shifted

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
