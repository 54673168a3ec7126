"""What if? Two forks of the live run go ahead, one with a change and one without."""

import logging
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from powerctl.controllers.base import ControllerError
from powerctl.dashboard.judge import Change, JudgedRun, judged
from powerctl.dashboard.snapshot import Snapshot, Verdict, verdict_of
from powerctl.engine.background import Background
from powerctl.errors import InputError
from powerctl.models.core.arrays import Floats
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.report.timeline import Timeline
from powerctl.results.series import MemorySeries
from powerctl.results.verdict import store_states
from powerctl.results.wording import span

WITHOUT, WITH = "Without it", "With it"
COLUMNS = ["time_s", "grid_mw", "ceiling_mw", "gpu_cap_mean_w", "throughput", "gpu_max_c"]
COLUMNS += ["generation_mw", "voltage_pu", "frequency_hz", "ups_soc", "standby_mw"]
COLUMNS += [f"{store}_soc" for store in STORE_LABELS]
MAX_STEPS = 1_000_000
TOTALS = {
    "over_ceiling_s": "Over the ceiling (s)",
    "unserved_mwh": "Unserved (MWh)",
    "breaker_trips": "Breaker trips",
    "heat_shutdowns": "Heat shutdowns",
}


class Question(NamedTuple):
    kind: str  # with `typed`, the form as it was filled in
    typed: dict[str, str]
    words: str
    ahead_s: float


class WhatIf:
    """`futures` fills as they are worked out. The figures in TOTALS count from the fork on."""

    def __init__(self, run: JudgedRun, question: Question, change: Change) -> None:
        if not run.emulator.lookahead().has_controller:
            raise InputError(
                "This controller cannot be run ahead: a copy of it could act outside the emulator."
            )
        if question.ahead_s > MAX_STEPS * run.step_s:
            raise InputError("That is too far ahead for this scenario's step. Choose less.")
        left_s = run.emulator.scenario.run.duration_s - run.emulator.time_s
        if question.ahead_s > left_s + run.step_s / 2:
            raise InputError(
                f"The live run ends in {span(left_s)}, so look less far ahead. With a short file "
                "of weather or prices it ends at run.duration_s, which you can raise."
            )
        self.question, self.from_s = question, run.emulator.time_s
        self.futures: dict[str, Snapshot] = {}
        self.error, self.applied_s = "", 0.0
        self._opening, self._logged = run.emulator.plant.figures(), len(run.emulator.plant.log)
        forks = {WITHOUT: run.fork(), WITH: run.fork()}
        self._rows: dict[str, list[Floats]] = {label: [] for label in forks}
        for label, fork in forks.items():
            fork.on_rows = partial(_keep, self._rows[label])
        try:
            self.undone = forks[WITH].inject(change)
        except ControllerError as error:
            raise InputError(str(error)) from None
        self.threads = [Background("what if", partial(self._work, *each)) for each in forks.items()]

    @property
    def working(self) -> bool:
        return any(each.is_alive() for each in self.threads)

    def cancel(self) -> None:
        for thread in self.threads:
            thread.cancel()

    def _work(self, label: str, fork: JudgedRun) -> None:
        emulator, end_s = fork.emulator, self.from_s + self.question.ahead_s
        try:
            fork.advance(end_s - emulator.time_s)
            figures = self._figures(fork)
            holding = verdict_of(judged(figures, {"threats": []}))
            undecided = holding.tone != "bad"  # a site that has given way needs no outlook
            self._publish(label, fork, figures, holding._replace(looking_ahead=undecided))
            if undecided:
                verdict = verdict_of(judged(figures, emulator.lookahead().outlook()))
                self._publish(label, fork, figures, verdict)
        except Exception as error:  # which the page must show, or it would wait for good
            if not isinstance(error, ControllerError):
                logging.getLogger(__name__).exception("A what-if failed")
            self.error = f"{label}, the run stops at {emulator.time_s:,g} s. {error}"

    def _figures(self, fork: JudgedRun) -> dict[str, Any]:
        plant, limits = fork.emulator.plant, fork.limits.look(fork.rules, fork.meter)
        figures = plant.figures()
        figures |= {name: figures[name] - self._opening[name] for name in TOTALS}
        for job, logs in fork.job_logs.items():
            figures["jobs"][job] |= logs
        failures = fork.failures(figures["throughput"], limits)
        return figures | {"limits": limits, "failures": failures, "stores": store_states(plant)}

    def _publish(
        self, label: str, fork: JudgedRun, figures: dict[str, Any], verdict: Verdict
    ) -> None:
        emulator = fork.emulator
        timeline = Timeline(emulator.plant.log[self._logged :])
        self.futures[label] = Snapshot(
            stamp=label,
            scenario=emulator.in_force,
            series=MemorySeries(COLUMNS, [np.concatenate(self._rows[label])]),
            lines=timeline.lines(figures["failures"], emulator.time_s),
            figures=figures,
            verdict=verdict,
            pace="",
        )


def _keep(kept: list[Floats], rows: MemorySeries) -> None:
    kept.append(np.column_stack([rows.column(name) for name in COLUMNS]))
