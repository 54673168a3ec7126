"""Goodput: where a job's scheduled time went. All times are seconds of the whole job."""

from collections import deque

from powerctl.models.core.arrays import Record, Records

OUTAGES = ("restart", "rejoin", "waiting", "maintenance", "burn_in")
LOSSES = ("checkpoint", "redone", *OUTAGES, "ramp", "pause", "network")


class TimeAccount:
    """The kernel counts what happens within a step. This adds outages and work thrown away."""

    def __init__(self, jobs: Records, index: int) -> None:
        self._jobs, self._index = jobs, index
        self._lost_s = dict.fromkeys(("redone", *OUTAGES), 0.0)
        self._out: dict[str, float] = {}  # by cause, the share of the job that is out
        self._out_since_s = 0.0
        self._saved_s = 0.0  # `trained_s` in the last checkpoint that was written in full
        self._writing: deque[tuple[int, float]] = deque()
        self._checkpoints = 0

    @property
    def job(self) -> Record:
        return self._jobs[self._index]

    def set_out(self, shares: dict[str, float]) -> None:
        self._lost_s = self._outages_s()
        self._out, self._out_since_s = shares, float(self.job["due_s"])

    def follow_checkpoints(self, tick: int, write_ticks: int) -> None:
        if self.job["checkpoints"] != self._checkpoints:
            self._checkpoints = int(self.job["checkpoints"])
            self._writing.append((tick + write_ticks, float(self.job["checkpointed_s"])))
        while self._writing and self._writing[0][0] <= tick:
            self._saved_s = self._writing.popleft()[1]

    def save(self) -> None:
        """A planned stop writes a checkpoint on its way out."""
        self._writing.clear()
        self._saved_s = self.job["stepped_s"] = float(self.job["trained_s"])

    def roll_back(self) -> float:
        """Go back to the last checkpoint that was written in full. Returns the time lost."""
        self._writing.clear()
        return self._discard(self._saved_s)

    def repeat_step(self) -> None:
        self._discard(float(self.job["stepped_s"]))

    def losses_s(self) -> dict[str, float]:
        job = self.job
        lost_s = self._outages_s() | {
            "checkpoint": job["saving_s"],
            "ramp": job["ramping_s"],
            "pause": job["scheduled_s"] - job["due_s"],
            "network": job["in_fibre_s"],
        }
        return {cause: float(lost_s[cause]) for cause in LOSSES}

    def _outages_s(self) -> dict[str, float]:
        out_s = float(self.job["due_s"]) - self._out_since_s
        return {cause: s + self._out.get(cause, 0.0) * out_s for cause, s in self._lost_s.items()}

    def _discard(self, kept_s: float) -> float:
        lost_s = float(self.job["trained_s"]) - kept_s
        self._lost_s["redone"] += lost_s
        self.job["trained_s"] = self.job["stepped_s"] = kept_s
        return lost_s
