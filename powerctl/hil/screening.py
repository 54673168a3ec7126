"""Checks what arrives, so that only a sound command reaches the plant."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from powerctl.hil import messages
from powerctl.hil.inbox import Mail
from powerctl.models.core.commands import CommandError
from powerctl.models.core.signals import KEEP, Command
from powerctl.models.loads.device import MAX_LOAD_SHARE
from powerctl.models.plant.plant import Plant
from powerctl.scenario.hil import JOB_LOAD, Hil, Peer
from powerctl.wire import explain


class Refusal(Exception):
    def __init__(self, reason: messages.Reason, detail: str, step: int | None = None) -> None:
        super().__init__(detail)
        self.reason, self.detail, self.step = reason, detail, step


def parse(model: Any, mail: Mail, max_bytes: int, run: str) -> Any:
    if mail.retained:
        raise Refusal("retained", "it could outlive its run. Publish without the retain flag.")
    if mail.size > max_bytes:
        raise Refusal("oversized", f"{mail.size:,} bytes are past the limit of {max_bytes:,}.")
    try:
        message = model.model_validate_json(mail.payload)
    except ValidationError as error:
        raise Refusal(*explain(error)) from None
    if message.run != run:
        raise Refusal("other_run", f"this run is '{run}', not {message.run!r:.60}.")
    return message


def check_owner(command: Command, name: str, hil: Hil) -> None:
    for field, value in vars(command).items():
        if value is KEEP:
            continue
        for job in value if field == JOB_LOAD else [None]:
            if (owner := hil.owner(field, job)) != name:
                what = field if job is None else f"{field}.{job:.70}"
                whose = f"peer '{owner}'" if owner else "no peer"
                raise Refusal("not_owned", f"{what} belongs to {whose}. See hil.peers.{name}.owns.")


def for_plant(command: Command, peer: Peer, plant: Plant) -> Command:
    """Return it in the plant's terms. As in process, the plant clips all but nonsense."""
    if isinstance(measured_mw := command.site_storage_measured_mw, float):
        command = replace(command, site_storage_measured_mw=measured_mw * peer.scale)
    try:
        plant.check(command)
    except CommandError as error:
        ranged = "outside its range" in str(error) or "finite number" in str(error)
        raise Refusal("out_of_range" if ranged else "malformed", str(error)) from None
    if peer.load_scope == "node" and command.job_load_share is not KEEP:
        shares = command.job_load_share.items()
        by_gpu = {
            job: None if each is None else _gpu_share(each, job, plant) for job, each in shares
        }
        command = replace(command, job_load_share=by_gpu)
    return command


def _gpu_share(node_share: float, job: str, plant: Plant) -> float:
    """A server's overhead is steady, so its GPUs make the whole of its swing.

    The job's racks then draw that share of their full load in all, whatever their platforms.
    """
    racks, platforms = plant.racks, plant.state.jobs.platforms
    own = racks.job == plant.spec.find_jobs(job)[0]
    kinds = platforms[racks.platform[own] if own.any() else racks.platform]
    per_level = np.average(
        kinds["share_per_level"], weights=kinds["working_gpus"] * kinds["limit_w"]
    )
    share = 1 - (1 - node_share) * float(per_level)
    return min(max(share, 0.0), MAX_LOAD_SHARE)
