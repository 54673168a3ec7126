"""Goodput, interruptions, spares and maintenance, in words."""

from typing import Any

SHOWN_SHARE = 0.0005  # a smaller loss would print as 0.0%
LOSS_NAMES = {
    "checkpoint": "checkpoints",
    "redone": "work redone",
    "restart": "restarts",
    "rejoin": "replicas rejoining",
    "waiting": "waiting for racks",
    "maintenance": "maintenance",
    "burn_in": "burn-in",
    "ramp": "ramping up",
    "pause": "pauses",
    "network": "fibre delay",
}


def fleet_details(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """A line for each subject that the run has anything to say on."""
    rows, fleet = [], summary["fleet"]
    losses = sorted(summary["goodput_losses"].items(), key=lambda each: -each[1])
    if lost := [f"{LOSS_NAMES[name]} {share:.1%}" for name, share in losses if share > SHOWN_SHARE]:
        rows.append(("Goodput lost to", ", ".join(lost)))
    if causes := summary["interruption_causes"].items():
        counts = (f"{cause.replace('_', ' ')} {count:,}" for cause, count in causes)
        rows.append(("Interruptions by cause", ", ".join(counts)))
    if causes or fleet["maintenance"]:
        repairs = f"racks {fleet['racks_in_repair']:,}, GPUs {fleet['gpus_in_repair']:,}"
        rows.append(("Spares at the end", f"racks {fleet['spare_racks']:,}; in repair: {repairs}"))
    for name, train in fleet["maintenance"].items():
        done = f"{train['domains_done']:,} domains done, of {train['domains']:,} in a round"
        rows.append((f"Maintenance {name}", f"{done}; stopped for {train['stopped_s']:,.0f} s"))
    return rows
