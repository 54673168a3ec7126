"""The jobs as a device: their starts, stops and pauses, their sensors and their figures."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from powerctl.models.core.arrays import Floats, Record
from powerctl.models.core.commands import Checker, CommandError, Commands
from powerctl.models.core.device import Device, Fields, Opening, Poll
from powerctl.models.core.events import Event
from powerctl.models.core.ledger import IT, JOB_POWER, Channel
from powerctl.models.core.parameters import REQUIRED, Name, Parameters, SpecError, key
from powerctl.models.core.queue import Rank
from powerctl.models.core.racks import METERED
from powerctl.models.core.signals import (
    KEEP,
    Command,
    DemandReading,
    JobLayout,
    JobReading,
    JobState,
)
from powerctl.models.core.spec import MAX_JOBS, Spec
from powerctl.models.loads.job import Job
from powerctl.models.loads.opening import earlier_pause_w, earlier_surplus_s, opening_gpu_w
from powerctl.models.loads.placement import place
from powerctl.models.loads.progress import gpu_share, is_many_jobs
from powerctl.models.loads.serving import serving_level, serving_pace
from powerctl.models.loads.workload import Workload, build_workload

MAX_LOAD_SHARE = 1.5
TRACE_BUSY_S = 60.0
"""A trace is taken to stay at its peak for this long, which is long enough to warm a cold plate."""
_POLLED_SUMS = ("it_j", "gpu_j", "rested_s", "work_s", "running_s")
OPENING_S = 20.0  # over which a real device's load is set against the one that the run opened at
AT_CAP_SHARE = 0.97  # of its cap, from which a real GPU is taken to be held by it


class PauseJob(Event):
    """The target job ramps down to idle, and back when the event ends."""

    needs_racks = True

    kind: Literal["pause_job"]

    def check(self, spec: Spec) -> None:
        spec.find_jobs(self.target)


class Jobs(Device):
    name, events, commands = "jobs", (PauseJob,), ("job_load_share",)
    channels = (
        *(IT, Channel("throughput"), Channel("gpu_cap_mean_w"), Channel("gpu_cap_min_w")),
        Channel("demand_share", per="job", serving=True),
        *(Channel("throughput", per="job"), Channel("gpu_cap_w", per="job"), JOB_POWER),
    )

    class Tables(Parameters):
        jobs: dict[Name, Job] = key(REQUIRED, min_length=1, max_length=MAX_JOBS)

    @classmethod
    def check_keys(cls, spec: Spec) -> None:
        used = list(spec.platforms_used().items())
        job_of_rack, platform_of_rack = place(spec), spec.platform_by_rack()
        for index, (name, job) in enumerate(spec.jobs.items()):
            for kind in np.unique(platform_of_rack[job_of_rack == index]):
                platform_name, platform = used[kind]
                most = platform.max_swing(job.compute_level)
                if job.trace is None and most < 0:
                    idle = platform.gpu_idle_w / platform.gpu_limit_w
                    problem = (
                        f"an idle GPU of {platform_name} draws {idle:.3f}. Use more than that."
                    )
                    raise SpecError(f"jobs.{name}.compute_level", problem)
                if job.trace is None and not job.serves and job.swing > most:
                    raise SpecError(
                        f"jobs.{name}.swing",
                        f"{platform_name} cannot swing by {job.swing:g}, even with its GPUs idle. "
                        f"Use at most {np.floor(most * 1000) / 1000:g}.",
                    )

    def build(self, spec: Spec) -> Workload:
        self.racks.job[:] = place(spec)
        for index, job in enumerate(spec.jobs.values()):
            for at_s, flag in ((job.start_s, "scheduled"), (job.stop_s, "ended")):
                if at_s is not None:
                    self.shared.queue.add(spec.run.ticks(at_s), Rank.JOB, self.name, (index, flag))
        inputs = self.shared.inputs
        workload = build_workload(spec, inputs["traces"], inputs["demands"], self.places)
        for index, job in enumerate(workload.jobs):
            job["rated_w"] = self.racks.rated_w[self.racks.job == index].sum()
            platforms = workload.platforms[self.racks.platform[self.racks.job == index]]
            job["full_gpus"] = platforms["working_gpus"].sum()
            job["full_w"] = (platforms["working_gpus"] * platforms["limit_w"]).sum()
        self._logged = workload.jobs.copy()
        return workload

    def in_force(self, spec: Spec, events: Sequence[PauseJob], commands: Commands) -> list[tuple]:
        """For each job: whether it is paused, whether a real GPU gives its load, and that load."""
        paused = {index for each in events for index in spec.find_jobs(each.target)}
        shares = enumerate(map(commands.get("job_load_share", {}).get, spec.jobs))
        return [(index in paused, each is not None, each or 0.0) for index, each in shares]

    def follow(self, setting: list[tuple]) -> None:
        self.setting = self.state.jobs[["paused", "outside", "outside_level"]] = setting
        self.state.jobs["was_outside"] |= self.state.jobs["outside"]

    def handle(self, item: tuple[int, str]) -> None:
        self.state.jobs[item[1]][item[0]] = True

    def settle(self, opening: Opening) -> None:
        racks, jobs, floor = self.racks, self.state.jobs, self.shared.devices["gpu_floor"]
        gpu_w, deviation_w = opening_gpu_w(self.state, floor.state, racks)
        racks.mean_gpu_w[:], opening.deviation_w = gpu_w, racks.gpu_count * deviation_w
        racks.mean_it_w[:] = racks.usual_w[:] = racks.fixed_w + racks.gpu_count * gpu_w
        own, traced = np.maximum(racks.job, 0), jobs["trace_count"] > 0
        working = (racks.job >= 0) & (jobs["envelope"][own] > 0) & ~jobs["serves"][own]
        opening.top_w = np.where(working, np.maximum(racks.top_w, gpu_w), gpu_w)
        mixed = np.array([is_many_jobs(each) for each in jobs])[own]
        most_w = np.minimum.reduce([racks.cap_w, racks.thermal_cap_w, racks.uncapped_w])
        racks.busiest_gpu_w[:] = most_w * (working & mixed & (gpu_w > 0))
        opening.busy_s = np.where(traced, TRACE_BUSY_S, jobs["compute_s"] * jobs["stretch"])[own]
        rest_s = np.where(traced, TRACE_BUSY_S, jobs["communicate_s"])
        opening.period_s = opening.busy_s + rest_s[own]
        run = self.spec.run
        ticks = run.period_ticks(self.spec.site.ceiling_window_s)
        ago_s = np.linspace(run.seconds(ticks), 0.0, ticks + 1)
        opening.earlier_s = earlier_surplus_s(jobs, racks, opening.top_w, ago_s)
        if not floor.setting.on:  # a floor would have filled those dips
            opening.earlier_pause_w = earlier_pause_w(self.state, racks, ago_s)
        jobs["it_w"] = np.bincount(own, racks.mean_it_w * (racks.job >= 0), len(jobs))
        gpus_w = np.bincount(own, gpu_w * racks.working_gpus * (racks.job >= 0), len(jobs))
        share, jobs["lowest_share"] = jobs["envelope"], 1.0
        pace = [serving_pace(job) if job["serves"] else job["speed"] for job in jobs]
        rates = jobs["it_w"], gpus_w, 1 - share, pace * share, np.ones(len(jobs))
        self._settled = np.array(rates)  # at which the polled sums rise
        self._early_w = self._settled[0].copy()

    def opening_loads_w(self) -> Floats:
        """Return by job the load that the plant settled at, and a real device's mean just after."""
        return np.array([self._settled[0], self._early_w]).T

    def observe(self) -> None:
        for name, job, was in zip(self.spec.jobs, self.state.jobs, self._logged, strict=True):
            if job["scheduled"] > was["scheduled"]:
                self.shared.note("job_start", name)
            if job["checkpoints"] > was["checkpoints"]:
                self.shared.note("checkpoint", name, f"{job['checkpoint_s']:g} s")
            if job["ended"] > was["ended"]:
                self.shared.note("job_stop", name)
        self._logged = self.state.jobs.copy()

    def check(self, command: Command, checker: Checker) -> None:
        if (shares := command.job_load_share) is KEEP:
            return
        for name, share in checker.by_name("job_load_share", shares, "job", self.spec.jobs).items():
            if self.state.jobs["at_meter"].any():
                raise CommandError("job_load_share cannot replace a trace of the site's meter.")
            Checker(strict=True).number(f"job_load_share.{name}", share, 0, MAX_LOAD_SHARE)

    def layout(self) -> Fields:
        racks, platforms, jobs = self.racks, self.state.platforms, {}
        by_platform = platforms["limit_w"], platforms["min_w"], platforms["share_per_level"]
        for index, (name, keys) in enumerate(self.spec.jobs.items()):
            own, job = racks.job == index, self.state.jobs[index]
            own = own if own.any() else ~own
            gpus = np.bincount(racks.platform[own], racks.working_gpus[own] + 1e-9, len(platforms))
            limit_w, min_w, per_level = (float(each @ gpus / gpus.sum()) for each in by_platform)
            level = float(job["compute_level"])
            swing = float(1 - job["trough"]) * (1 if job["per_gpu"] else per_level - 1 + level)
            floor = self.spec.gpu_floor  # which can lift a GPU above its job's own level
            most = (
                1.0
                if job["outside"]
                else max(level, floor.share if floor and floor.enabled else 0.0)
            )
            trough_s = 0.0 if job["trace_count"] else float(job["communicate_s"])
            figures = (
                round(each, 6)
                for each in (limit_w, min_w, limit_w * (level - swing), trough_s, most)
            )
            jobs[name] = JobLayout(keys.priority, float(job["compute_share"]), *figures)
        rack_gpus = racks.working_gpus * ~racks.is_out(METERED)
        floors = {
            name: keys.floor_share
            for name, keys in self.spec.jobs.items()
            if keys.floor_share is not None
        }
        spares = platforms["gpus"] - platforms["working_gpus"]
        overhead_w = (platforms["overhead_w"] + spares * platforms["idle_w"])[racks.platform]
        overhead_mw = np.bincount(racks.job.clip(0), overhead_w * (racks.job >= 0), len(jobs)) / 1e6
        return {
            "jobs": jobs,
            "job_overhead_mw": dict(zip(jobs, overhead_mw.tolist(), strict=True)),
            "job_floor_shares": floors,
            "job_rated_mw": dict(
                zip(jobs, (self.state.jobs["rated_w"] / 1e6).tolist(), strict=True)
            ),
            "rack_job": racks.job,
            "rack_gpus": rack_gpus,
            "rack_full_gpus": platforms["working_gpus"][racks.platform] * ~racks.is_out(METERED),
        }

    def poll(self, poll: Poll) -> Fields:
        jobs = self.state.jobs
        time_s = self.spec.run.seconds(self.shared.tick)
        if poll.period_s and time_s < OPENING_S + poll.period_s:
            real = jobs["outside"] & (jobs["running_s"] > time_s - poll.period_s)
            self._early_w[real] = jobs["it_j"][real] / time_s
        means = poll.mean(self.name, np.array([jobs[each] for each in _POLLED_SUMS]), self._settled)
        by_job = zip(*means.tolist(), jobs["gpus"].tolist(), strict=True)
        polled = [
            (it_w * poll.bias_mw, gpus_w / max(gpus, 1), rested, work / running if running else 0.0)
            for it_w, gpus_w, rested, work, running, gpus in by_job
        ]
        return {"_jobs": polled}

    def read(self, polled: Fields) -> Fields:
        jobs = zip(self.state.jobs, polled["_jobs"], strict=True)
        now = (JobReading(_state(job), float(job["cap_mean_w"]), *means) for job, means in jobs)
        demand = {
            name: self._demand(self.state.jobs[index])
            for index, (name, keys) in enumerate(self.spec.jobs.items())
            if keys.serves
        }
        return {"jobs": dict(zip(self.spec.jobs, now, strict=True)), "demand": demand}

    def _demand(self, job: Record) -> DemandReading:
        """Its `uncapped_w` is a mean over the job's GPUs, which may be of several platforms."""
        platforms, racks = self.state.platforms, self.racks
        gpus = np.bincount(racks.platform, racks.working_gpus * (racks.job == job["index"]))
        kinds = np.flatnonzero(gpus) if gpus.any() else np.array([job["platform"]])
        each_w = [self._uncapped_w(job, platforms[kind]) for kind in kinds]
        mean_w = each_w[0] if len(kinds) == 1 else np.average(each_w, weights=gpus[kinds])
        return DemandReading(float(job["demand"]), float(mean_w))

    def _uncapped_w(self, job: Record, platform: Record) -> float:
        share = gpu_share(job, platform, serving_level(job, platform))
        if job["outside"]:  # a real GPU that is at its cap may want anything up to its limit
            at_cap = job["outside_level"] >= AT_CAP_SHARE * job["highest_share"]
            share = max(job["outside_level"], float(at_cap))
        return float(max(share * platform["limit_w"], platform["idle_w"]))

    def figures(self) -> Fields:
        shared, jobs = self.shared, self.state.jobs
        by_job = {
            name: {
                "racks": int(job["racks"]),
                "priority": keys.priority,
                "throughput": float(job["work_s"] / (job["running_s"] or 1)),
                "work_gpu_s": float(job["gpu_work_s"]),
                "working_share": float(job["whole_work_s"] / job["work_s"])
                if job["work_s"]
                else 1.0,
                "served_share": served_share(job),
                "running_s": round(float(job["running_s"]), 6),
                "gpu_cap_end_w": float(job["cap_mean_w"]),
            }
            for (name, keys), job in zip(shared.spec.jobs.items(), jobs, strict=True)
        }
        running_s = jobs["rated_w"] @ jobs["running_s"]
        return {
            "racks": len(shared.racks.job),
            "gpus_installed": int(self.state.platforms["gpus"][shared.racks.platform].sum()),
            "it_mean_mw": shared.mean_mw("it_mw"),
            "throughput": float(jobs["rated_w"] @ jobs["work_s"] / (running_s or 1)),
            "jobs": by_job,
        }


def served_share(job: Record) -> float | None:
    """Return the share of its demand so far that a job has served, or None for training."""
    if not job["serves"]:
        return None
    return float(job["served_s"] / job["demand_s"]) if job["demand_s"] else 1.0


def _state(job: Record) -> JobState:
    if job["ended"]:
        return "finished"
    if not job["scheduled"]:
        return "waiting"
    return "paused" if job["paused"] else "stalled" if job["stalled"] else "running"
