"""When the racks of an undisturbed site draw the most and the least."""

from contextlib import suppress

import numpy as np

from powerctl.batch.variants import Keys, variant
from powerctl.engine.emulator import Emulator
from powerctl.errors import InputError
from powerctl.models.core.samples import highest_stretch
from powerctl.outlook.allowance import LONGEST_S, allowance_s
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.sizing.changes import alone
from powerctl.sizing.run_length import ends_of_logs_s

SAMPLE_S, CHUNK_S = 0.1, 60.0
SPAN_S = (0.5, 5.0)  # a brief extreme is that of the mean over a change, within these
OPEN_ENDED_S = 30.0  # over which a change with no duration is also averaged, as backup bridges it
STRETCH = 1.5  # by which a cap may lengthen a log
TIE_SHARE = 1e-3  # of the load, within which the earlier of two extremes is taken
OTHERS_WEIGHT = 0.05  # of the site's load, which decides between a job's equal peaks


def _varies_for_s(scenario: Scenario, inputs: InputFiles) -> float:
    """Logs of unlike lengths meet differently in each pass, so several are watched for long."""
    logs_s = [STRETCH * each for each in ends_of_logs_s(scenario, inputs)]
    meeting_s = allowance_s(scenario) * (len(logs_s) > 1)
    return min(max([scenario.run.duration_s, meeting_s, *logs_s]), LONGEST_S)


class LoadExtremes:
    """They are read from a run, since caps stretch a log, and jobs peak together only at times.

    `period_s` is the longest training step in it, with the wait for the fibre and a cap's stretch.
    """

    def __init__(
        self, scenario: Scenario, sizes: Keys, inputs: InputFiles, more_s: float | None
    ) -> None:
        """The run is longer by `more_s`. With None, it is only long enough to give `period_s`."""
        with suppress(InputError):
            scenario = variant(scenario, sizes)
        scenario = variant(scenario, alone(scenario))
        until_s = CHUNK_S if more_s is None else _varies_for_s(scenario, inputs) + more_s
        run = scenario.run
        site = Emulator(scenario, history_s=2 * CHUNK_S, inputs=inputs)
        site.drop_the_end()
        every, chunks = run.period_ticks(SAMPLE_S), []
        self._names, self._sample_s = list(scenario.jobs), run.seconds(every)
        columns = ["it_mw", *(f"job.{name}.it_mw" for name in self._names)]
        chunk_s = self._sample_s * max(round(min(CHUNK_S, until_s) / self._sample_s), 1)
        jobs, self.period_s = site.plant.state.jobs.jobs, 0.0
        stepping = [each.steps for each in scenario.jobs.values()]
        while site.time_s < until_s - self._sample_s:
            site.advance(chunk_s)
            chunks.append(site.series(chunk_s)[columns].to_numpy()[::every])
            steps_s = jobs["compute_s"] * jobs["stretch"] + jobs["communicate_s"]
            self.period_s = float(steps_s[stepping].max(initial=self.period_s))
        self._loads_mw = np.vstack([np.zeros((0, len(columns))), *chunks])

    def begin_s(self, lasts_s: float | None, from_s: float) -> dict[float, str]:
        """Return when each extreme begins, with words for it.

        Power is set by a brief extreme, and energy by the mean over the whole of a long change.
        """
        found = self._over(float(np.clip(lasts_s or 0.0, *SPAN_S)), from_s)
        if (whole_s := lasts_s or OPEN_ENDED_S) > SPAN_S[1]:
            longer = self._over(whole_s, from_s).items()
            found = {
                at_s: f"{e} over {whole_s:g} s" for at_s, e in longer if "highest" in e
            } | found
        return found

    def peak_s(self, from_s: float) -> list[float]:
        """Return when the site's highest brief load begins, if the run has any time left."""
        return list(self._over(SPAN_S[0], from_s))[:1]

    def _over(self, span_s: float, from_s: float) -> dict[float, str]:
        width, skipped = max(round(span_s / self._sample_s), 1), int(from_s / self._sample_s) + 1
        if len(loads_mw := self._loads_mw[skipped:]) < width:
            return {}
        site, found = loads_mw[:, 0], dict[float, str]()
        loads = {"the load is highest": site, "the load is lowest": -site}
        for index, name in enumerate(self._names * (len(self._names) > 1), 1):
            loads[f"the load of {name} is highest"] = loads_mw[:, index] + OTHERS_WEIGHT * site
        for words, load in loads.items():
            first = highest_stretch(load, width, TIE_SHARE * abs(load.max()))
            found.setdefault(round((first + skipped) * self._sample_s, 6), words)
        return found
