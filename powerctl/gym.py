"""The emulator as a Gymnasium environment. Importing this registers `powerctl/Site-v0`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from powerctl.engine.emulator import Emulator
from powerctl.errors import InputError
from powerctl.models.core.signals import Command, Telemetry
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("powerctl.gym needs Gymnasium. Install `powerctl[gym]`.") from error

HIGHEST = 10.0
"""Observations are shares, and are cut off at this."""
ENDINGS = ("breaker_trip", "racks_dropped", "heat_shutdown")
CHANGES = ("start", "stop", "checkpoint")


def _without_a_controller(source: Any) -> Scenario:
    """An event that sets the controller's kind would bring one back, beside the agent."""
    scenario = load(source, {"controller.kind": "none"})
    events = [e for e in scenario.events if getattr(e, "key", None) != "controller.kind"]
    return scenario.model_copy(update={"events": events})


class SiteEnv(gymnasium.Env):
    """One step is one control period, and the agent is the site's only controller.

    `scenario` is anything that `powerctl.load` takes. `penalty` is what a whole period over the
    ceiling costs, where a period of every job at full speed earns 1.
    """

    def __init__(self, scenario: Any = "single-job", penalty: float = 10.0) -> None:
        if not 0 <= penalty < np.inf:
            raise InputError(f"penalty is {penalty}. Give a finite number of 0 or more.")
        self.scenario, self.penalty = _without_a_controller(scenario), penalty
        self._inputs = InputFiles.read(self.scenario)
        self._opening = Emulator(self.scenario, inputs=self._inputs)
        self.emulator, self._over = self._opening.fork(), True
        self._has_store = self.scenario.site_storage is not None
        self.observation_names = [name for name, _ in self._readings(self._opening.telemetry())]
        self.action_names = [f"{name}.cap" for name in self.scenario.jobs]
        self.action_names += ["meter_setpoint"] * self._has_store
        seen, chosen = len(self.observation_names), len(self.action_names)
        self.observation_space = gymnasium.spaces.Box(-HIGHEST, HIGHEST, (seen,), np.float32)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (chosen,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Go back to a fork of the opening, or of the emulator in `options["start"]`.

        A seed becomes `run.seed`, for this episode and for those that follow without one.
        """
        super().reset(seed=seed)
        if seed is not None and seed % 2**32 != self._opening.scenario.run.seed:
            seeded = load(self.scenario, {"run.seed": seed % 2**32})
            self._opening = Emulator(seeded, inputs=self._inputs)
        start = (options or {}).get("start", self._opening)
        if not isinstance(start, Emulator) or start.finished or not self._fits(start):
            fix = "Give an unfinished Emulator of this site, such as a fork of `emulator`."
            raise InputError(f"reset: the start is no run that can go on here. {fix}")
        self.emulator, self._over = start.fork(), False
        return self._observed(self.emulator.telemetry())

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._over:
            raise InputError("step: no episode is under way. Call reset.")
        emulator, plant = self.emulator, self.emulator.plant
        command, tick, logged = self._command(action), plant.tick, len(plant.log)
        work_before, over_before = self._totals()
        unserved_j = plant.total_j("unserved_mw")
        observation, info = self._observed(emulator.step(command))
        work_s, over_ticks = self._totals()
        ticks = plant.tick - tick
        info["work"] = (work_s - work_before) / plant.spec.run.seconds(ticks)
        info["over_ceiling_share"] = (over_ticks - over_before) / ticks
        reward = info["work"] - self.penalty * info["over_ceiling_share"]
        endings = (*ENDINGS, *["island_blackout"] * self.scenario.is_island)
        terminated = any(each.kind in endings for each in plant.log[logged:])
        # A meter's log has no racks to drop, so the log has no entry for its loss.
        terminated |= plant.total_j("unserved_mw") > unserved_j
        self._over = terminated or emulator.finished
        if terminated:  # or ending an episode early would be a way out of its penalties
            run = self.scenario.run
            periods = (run.steps - plant.tick) / run.period_ticks(self.scenario.controller.period_s)
            reward -= self.penalty * (1 + periods)
        if self._over:
            summary = emulator.result(look_ahead=False).summary
            info |= {"holds": summary["holds"], "failures": summary["failures"]}
            for limit in (each for each in summary["limits"] if each["verdict"] == "fail"):
                reward -= self.penalty * (1 - limit["margin"] / abs(limit["allowed"] or 1))
        return observation, float(reward), terminated, self._over and not terminated, info

    def _fits(self, start: Emulator) -> bool:
        return [name for name, _ in self._readings(start.telemetry())] == self.observation_names

    def _command(self, action: Any) -> Command:
        action = np.asarray(action, float)
        if action.shape != (len(self.action_names),) or not np.isfinite(action).all():
            names = ", ".join(self.action_names)
            raise InputError(f"step: an action is one finite number for each of {names}.")
        along, telemetry = (np.clip(action, -1, 1) + 1) / 2, self.emulator.telemetry()
        layout, caps = telemetry.layout, {}
        lowest = layout.rack_cap_min_w / layout.rack_cap_max_w
        for index, name in enumerate(layout.jobs):
            least = lowest[layout.rack_job == index].min(initial=1.0)
            caps[name] = float(least + along[index] * (1 - least))
        if self._has_store:
            setpoint_mw = float(along[-1]) * telemetry.ceiling_mw
            return Command(gpu_cap_share=caps, meter_setpoint_mw=setpoint_mw)
        return Command(gpu_cap_share=caps)

    def _totals(self) -> tuple[float, int]:
        """Return the jobs' work so far, weighted by their racks, and the steps over the ceiling."""
        state = self.emulator.plant.state
        jobs = state.jobs.jobs
        work_s = float(np.average(jobs["whole_work_s"], weights=jobs["rated_w"]))
        return work_s, int(state.meter.record["over_ticks"].item())

    def _observed(self, telemetry: Telemetry) -> tuple[np.ndarray, dict[str, Any]]:
        values = np.array([value for _, value in self._readings(telemetry)], np.float32)
        return np.clip(values, -HIGHEST, HIGHEST), {"time_s": telemetry.time_s}

    def _readings(self, telemetry: Telemetry) -> Iterator[tuple[str, float]]:
        unit_mw, layout = self.scenario.site.ceiling_mw, telemetry.layout
        for name in ("grid", "meter", "load_peak", "ceiling", "next_ceiling"):
            yield name, getattr(telemetry, f"{name}_mw") / unit_mw
        yield "next_ceiling_in", telemetry.next_ceiling_in_s / 60
        feeds = self.scenario.feeds.items()
        shares = [telemetry.readings[f"feed.{name}.power_mw"] / e.rating_mw for name, e in feeds]
        fullest = (telemetry.device_mw[1:] / layout.device_rating_mw[1:]).max()
        yield "fullest_breaker", max([fullest, *shares])
        for name in layout.stores:
            yield f"{name}.soc", telemetry.stores[name].soc if name in telemetry.stores else 0.0
        for name, job in telemetry.jobs.items():
            limit_w = layout.jobs[name].gpu_limit_w
            yield f"{name}.running", job.state == "running"
            yield f"{name}.cap", job.cap_w / limit_w
            yield f"{name}.draw", job.gpu_w / limit_w
            yield f"{name}.throughput", job.throughput
            notice_s = layout.job_shapes[name].notice_s or 1.0
            for kind in CHANGES:
                ahead_s = [each.in_s for each in telemetry.notices if each[:2] == (name, kind)]
                yield f"{name}.{kind}", min(max(1 - min(ahead_s, default=np.inf) / notice_s, 0), 1)


gymnasium.register("powerctl/Site-v0", entry_point="powerctl.gym:SiteEnv")
