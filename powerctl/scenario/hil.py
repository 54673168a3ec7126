"""The scenario's `[hil]` table, and which peer owns which actuator."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Literal

from powerctl.models.core.clock import Run
from powerctl.models.core.parameters import YEAR_S, Name, Parameters, SpecError, key, suggest
from powerctl.models.core.signals import Command
from powerctl.models.plant.devices import PlantSpec

DEFAULT_PEER = "controller"
MAX_PEERS = 64
CAPS, MEASURED, JOB_LOAD = "gpu_cap_w", "site_storage_measured_mw", "job_load_share"
OF_SITE_STORAGE = ("site_storage", "meter_setpoint")  # how the names of its fields begin
FIELDS = tuple(field.name for field in fields(Command))


class Peer(Parameters):
    """A controller or device on MQTT. Declaring any replaces the default peer, `controller`."""

    owns: list[str] | None = key(None)
    """The command fields that it may send, or `job_load_share.JOB` for one job's; default: all that
    no other peer owns."""
    period_s: float | None = key(None, gt=0, le=86400)
    """Time between its turns; default: controller.period_s."""
    timeout_s: float | None = key(None, gt=0, le=YEAR_S)
    """realtime: emulated time for which its answer may be overdue; default: 3 periods, and at least
    1 s of wall time."""
    reads: Literal["telemetry", "meter"] = key("telemetry")
    """The topic on which it gets its turn."""
    scale: float = key(1, ge=1e-6, le=1e12)
    """An inverter: the site's MW for each MW that the device reports."""
    load_scope: Literal["gpu", "node"] = key("gpu")
    """A job's load: a share of a GPU's limit, or of a whole server's full load."""


class Hil(Parameters):
    """Hardware in the loop. Only `powerctl hil` reads it, apart from `commands`."""

    mode: Literal["lockstep", "realtime"] = key("lockstep")
    """What moves time on."""
    speed: float = key(1, ge=1e-3, le=1e6)
    """realtime: emulated seconds in a wall second."""
    start_wait_s: float = key(10, ge=0, le=YEAR_S)
    """realtime: wall time for which the clock waits for the first answers."""
    late_s: float = key(0.01, gt=0)
    """realtime: a tick this far behind the wall clock is late."""
    lockstep_timeout_s: float = key(60, gt=0, le=YEAR_S)
    """lockstep: wall time without an answer that ends the run."""
    accept_events: bool = key(True)
    """Take events from the `event` topic."""
    commands: str | None = key(None, path=True)
    """A run's commands.jsonl, to play back in place of the peers."""
    peers: dict[Name, Peer] = key({}, max_length=MAX_PEERS)

    @property
    def all_peers(self) -> dict[str, Peer]:
        return self.peers or {DEFAULT_PEER: Peer()}

    def owner(self, field: str, job: str | None = None) -> str | None:
        """The peer that may send a command field, if any may."""
        claims = {_actuator(field), f"{field}.{job}"}
        rest = None
        for name, peer in self.all_peers.items():
            if peer.owns is None:
                rest = name
            elif claims.intersection(map(_actuator, peer.owns)):
                return name
        return rest

    def period_ticks(self, run: Run, controller_period_s: float) -> dict[str, int]:
        """Return the ticks between each peer's turns."""
        peers = self.all_peers.items()
        return {
            name: run.period_ticks(peer.period_s or controller_period_s) for name, peer in peers
        }

    def check(self, spec: PlantSpec) -> None:
        taken: dict[str, str] = {}
        for name, peer in self.peers.items():
            place = f"hil.peers.{name}"
            for claim in ["the rest"] if peer.owns is None else map(_actuator, peer.owns):
                if peer.owns is not None:
                    _check_claim(f"{place}.owns", claim, spec)
                for other, owner in taken.items():
                    overlap = other.startswith(f"{claim}.") or f"{claim}.".startswith(f"{other}.")
                    if overlap and owner != name:
                        problem = f"peer '{owner}' owns {other} already. List each actuator once."
                        raise SpecError(f"{place}.owns", problem)
                taken[claim] = name
            if peer.scale != 1 and self.owner(MEASURED) != name:
                raise SpecError(f"{place}.scale", f"it scales only {MEASURED}. Add that to owns.")
            loads = any(self.owner(JOB_LOAD, job) == name for job in spec.jobs)
            if peer.load_scope != "gpu" and not loads:
                problem = f"it applies only to {JOB_LOAD}. Add that to owns."
                raise SpecError(f"{place}.load_scope", problem)


def _actuator(field: str) -> str:
    return CAPS if field == "gpu_cap_share" else field


def _check_claim(place: str, claim: str, spec: PlantSpec) -> None:
    known = [*FIELDS, *(f"{JOB_LOAD}.{job}" for job in spec.jobs)]
    if claim not in known:
        raise SpecError(place, f"no actuator is named '{claim}'. {suggest(claim, known)}")
    if claim.startswith(OF_SITE_STORAGE) and spec.site_storage is None:
        raise SpecError(place, f"{claim} needs a [site_storage] table. Add one.")


def next_turn_tick(tick: int, periods: Iterable[int]) -> int:
    return min(tick - tick % period + period for period in periods)
