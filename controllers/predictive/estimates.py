"""What the polls say that the jobs' models do not: the other loads, and the true peak."""

from collections import deque

import numpy as np

from powerctl.controllers.allotment import Allotment
from powerctl.controllers.predictive.jobs import METER_FACTOR, JobModels, in_state
from powerctl.controllers.predictive.sensor import Quality
from powerctl.controllers.trailing import Trailing, poll_began_s
from powerctl.models.core.arrays import Flags, Floats
from powerctl.models.core.signals import Telemetry

FOLLOW_RANGE, USUAL_SCATTER_SHARE = (0.03, 0.4), 0.0012
"""The other loads follow each poll by a share that falls as the polls scatter, from the top of
this range at the usual scatter."""
SCATTER_FOLLOW, MOST_NOISE_SHARE = 0.1, 0.02
"""Polls that scatter by more than that share are of single moments, and have the swing in them."""
RISE_FOLLOW = 0.3  # of each poll, in the mean by which the other loads run ahead of their estimate
WARMING_SHARE, WARMING_S = 0.008, 300.0
"""For about that long after the jobs' load rises, fans may speed up faster than polls can follow.
Exact polls leave no margin for noise to cover that, so this share of the rise is kept free."""
STEADY_CAP_SHARE = 0.02
PEAK_POLLS, PERIODS_TO_WATCH, UNSEEN_PEAK_SHARE = 60, 3, 0.003
"""The peak is the highest of this many polls. Until the longest step has been watched that often,
it is taken to be that share of the load above the model's."""
UNMET_PEAK_SHARE = 0.001  # of the ceiling: room for the model's error where peaks have not met
TRUSTED_RELIEF_SHARE = 0.75
"""What trays take off the peak of several jobs depends on how the jobs' steps line up, and the
worst may not have come yet. With no site storage to catch it, only this share is counted on."""
CAP_MEMORY_S = 120.0
STEADY_LAYOUT_SHARE = 0.001  # of the load, which may join or leave a job in a poll that counts


class Estimates:
    def __init__(self) -> None:
        self.other_mw: Floats = np.zeros(0)  # by device: all but the working GPUs
        self.doubt_mw = 0.0  # how much higher the site's may well be
        self._scatter_mw = self._rise_mw = 0.0
        self._cooled_mw = 0.0  # the jobs' load with which cooling has caught up
        self._caps: deque[tuple[float, Floats]] = deque()  # those in force, with their times
        self._peaks_mw: deque[float] = deque(maxlen=PEAK_POLLS)  # each less the model's
        self._opening_peak_mw = 0.0
        self._running = np.zeros(0, np.bool_)
        self._models_mw = Trailing()  # the model's peak, at each of a row of steady polls
        self._allotment: Allotment | None = None
        self._moves_mw: deque[tuple[float, Floats]] = deque()  # of GPUs, by device, with the times

    def note_layout(self, time_s: float, allotment: Allotment) -> None:
        """Polls are late, so the next ones still hold the GPUs that have joined or left a job."""
        if self._allotment and allotment is not self._allotment:
            moved_mw = np.zeros((len(allotment.gpus), len(allotment.limit_w) + 1))
            for sign, each in ((1, allotment), (-1, self._allotment)):
                rated_mw = (each.gpus - each.dropped_gpus) * each.limit_w * METER_FACTOR / 1e6
                moved_mw[:, : len(each.limit_w)] += sign * rated_mw
            self._moves_mw.append((time_s, abs(moved_mw).sum(axis=1)))
        self._allotment = allotment
        while self._moves_mw and self._moves_mw[0][0] < time_s - CAP_MEMORY_S:
            self._moves_mw.popleft()

    def note_caps(self, time_s: float, caps: Floats) -> None:
        if self._caps and len(caps) != len(self._caps[-1][1]):
            self._caps.clear()
        self._caps.append((time_s, caps))
        while self._caps[0][0] < time_s - CAP_MEMORY_S:
            self._caps.popleft()

    def open(self, telemetry: Telemetry, jobs: JobModels, caps: Floats) -> None:
        """Begin from one poll. That of a settled site has every job at its top at once."""
        self.other_mw = self._other_mw(telemetry, jobs)
        self._models_mw.clear()
        self._scatter_mw = USUAL_SCATTER_SHARE * telemetry.device_mw[0]
        self._running = running = in_state(telemetry, "running")
        speed, drawn, rested = _polled(telemetry, jobs)
        jobs.learn(caps, speed, drawn, running & ~rested & (telemetry.poll == 0), np.inf)
        self._cooled_mw = _jobs_mw(jobs, caps, running)
        top_mw = self.other_mw[0] + jobs.mw @ np.where(running, jobs.high(caps), drawn)
        self._opening_peak_mw = UNSEEN_PEAK_SHARE * top_mw
        self._opening_peak_mw += max(telemetry.load_peak_mw - top_mw, 0.0)

    def take(self, telemetry: Telemetry, jobs: JobModels, quality: Quality) -> None:
        """Learn from a new poll."""
        error_mw, since_s = self._other_mw(telemetry, jobs) - self.other_mw, poll_began_s(telemetry)
        moves_mw = (each for at_s, each in self._moves_mw if at_s > since_s)
        moved_mw = sum(moves_mw, np.zeros(len(error_mw)))
        error_mw -= np.clip(error_mw, -moved_mw, moved_mw)
        error_mw[0] *= quality != "unchecked"
        load_mw = max(telemetry.device_mw[0], 1e-9)
        # One large error is a change in the load, and must not pass for noise.
        miss_mw = min(abs(error_mw[0]), 4 * self._scatter_mw + 1e-4 * load_mw)
        self._scatter_mw += SCATTER_FOLLOW * (miss_mw - self._scatter_mw)
        scatter = max(self._scatter_mw / load_mw, USUAL_SCATTER_SHARE)
        follow = max(FOLLOW_RANGE[1] * (USUAL_SCATTER_SHARE / scatter) ** 0.5, FOLLOW_RANGE[0])
        fresh = telemetry.device_age_s <= telemetry.device_age_s.min() + 1e-6
        self.other_mw = self.other_mw + follow * fresh * error_mw
        self._rise_mw += RISE_FOLLOW * (fresh[0] * error_mw[0] - self._rise_mw)
        # What scatter is left in exact polls is the model's own, and the highest peak has it too.
        exact = quality != "noisy" and scatter < MOST_NOISE_SHARE
        doubt_mw = max(self._rise_mw, 0.0) if exact else follow**0.5 * self._scatter_mw
        running = in_state(telemetry, "running")
        risen_mw = _jobs_mw(jobs, self._caps[-1][1], running) - self._cooled_mw
        self._cooled_mw += risen_mw * min(telemetry.poll_s / WARMING_S, 1.0)
        warming_mw = WARMING_SHARE * max(risen_mw, 0.0) * (exact and bool(telemetry.cooling))
        self.doubt_mw = 2 * doubt_mw + warming_mw

        if not np.array_equal(running, self._running):
            self._running = running
            self._peaks_mw.clear()
            self._models_mw.clear()
        caps = np.array([each for at_s, each in self._caps if at_s >= since_s])
        speed, drawn, rested = _polled(telemetry, jobs)
        if "capacitor" in telemetry.stores and (running & rested).any():
            self._peaks_mw.clear()  # the end of a rest empties the trays, which then hide less
        steady = running & ~rested & (np.ptp(caps, axis=0) < STEADY_CAP_SHARE)
        jobs.learn(caps.mean(axis=0), speed, drawn, steady, telemetry.poll_s)
        laid_out = moved_mw[0] <= STEADY_LAYOUT_SHARE * load_mw
        if not (fresh[0] and laid_out and np.array_equal(steady, running)):
            self._models_mw.clear()
            return
        peak = ceiling_peak(jobs, caps.max(axis=0), telemetry.layout.ceiling_window_s)
        peak = np.where(running, peak, drawn)
        model_mw = self.other_mw[0] + jobs.mw @ peak - self._lacking_mw(jobs, peak)
        self._models_mw.add(model_mw, telemetry)
        if self._models_mw.is_full():  # the peak is a mean over all of those polls
            # The peak and the mean of a poll have the same noise, which their difference lacks.
            noise_mw = (1 - follow) * error_mw[0] * (scatter < MOST_NOISE_SHARE and not exact)
            self._peaks_mw.append(telemetry.load_peak_mw - noise_mw - self._models_mw.mean())

    def peak_error_mw(self, telemetry: Telemetry, jobs: JobModels) -> float:
        """Return the true peak less the model's. Trays in the racks make it negative."""
        swinging = (
            self._running & jobs.swings if len(self._running) == len(jobs.mw) else jobs.swings
        )
        period_s = (jobs.period_s * swinging).max()
        seen_mw = max(self._peaks_mw, default=-np.inf)
        if len(self._peaks_mw) * telemetry.poll_s < max(PERIODS_TO_WATCH * period_s, 1e-9):
            return max(seen_mw, self._opening_peak_mw)
        # Jobs that have not peaked together yet will, and a trace may not have been at its top.
        unsure = swinging.sum() > 1 or (swinging & jobs.traced).any()
        whole = jobs.seen_shares(telemetry.layout.ceiling_window_s)[0][swinging] == 1
        if unsure and whole.all() and "capacitor" not in telemetry.stores:
            return max(seen_mw, 0.0) + UNMET_PEAK_SHARE * telemetry.ceiling_mw
        if unsure and "capacitor" in telemetry.stores and "site_storage" not in telemetry.stores:
            return max(seen_mw, TRUSTED_RELIEF_SHARE * seen_mw)
        return seen_mw

    def _other_mw(self, telemetry: Telemetry, jobs: JobModels) -> Floats:
        """The jobs' models hold all that a dropped replica's GPUs draw, even while they idle."""
        assert self._allotment is not None
        gpus, dropped = self._allotment.gpus, self._allotment.dropped_gpus
        gpus_w = (gpus - dropped) @ [job.gpu_w for job in telemetry.jobs.values()]
        gpus_w += dropped @ (jobs.idle * jobs.limit_w)
        return telemetry.device_mw + telemetry.device_hidden_mw - METER_FACTOR * gpus_w / 1e6

    def _lacking_mw(self, jobs: JobModels, drawn: Floats) -> float:
        """Return what the models keep for dropped replicas, which no poll shows."""
        assert self._allotment is not None
        lacking_w = self._allotment.dropped_gpus[0] @ ((drawn - jobs.idle) * jobs.limit_w)
        return METER_FACTOR * float(lacking_w) / 1e6


def ceiling_peak(jobs: JobModels, caps: Floats, window_s: float) -> Floats:
    """Return each job's highest draw, as a mean over the ceiling's window."""
    mean = jobs.mean(caps)
    return mean + jobs.seen_shares(window_s)[0] * (jobs.high(caps) - mean)


def _jobs_mw(jobs: JobModels, caps: Floats, running: Flags) -> float:
    return float(jobs.mw @ np.where(running, jobs.mean(caps), jobs.idle))


def _polled(telemetry: Telemetry, jobs: JobModels) -> tuple[Floats, Floats, Flags]:
    """Return each job's speed, its draw as a share, and whether it rested."""
    polled = [(job.throughput, job.gpu_w, job.rest_share) for job in telemetry.jobs.values()]
    speed, gpu_w, rest_share = np.array(polled).T
    return speed, gpu_w / jobs.limit_w, rest_share > 0
