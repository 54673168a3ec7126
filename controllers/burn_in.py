"""Racks in burn-in belong to no job. To be capped, they pass for one, of the lowest priority."""

from dataclasses import replace

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Command, JobLayout, JobReading, Layout, Telemetry

BURNING = -2  # in `Layout.rack_job`
NAME = "(burn-in)"  # which no job can have


def with_burn_in_job(layout: Layout) -> Layout:
    """The layout itself if no rack is in burn-in."""
    burning = layout.rack_job == BURNING
    if not burning.any():
        return layout
    job = JobLayout(
        priority=min(job.priority for job in layout.jobs.values()) - 1,
        compute_share=1.0,
        gpu_limit_w=float(layout.rack_cap_max_w[burning].mean()),
        gpu_min_w=float(layout.rack_cap_min_w[burning].mean()),
        gpu_trough_w=0.0,
    )
    rack_job = np.where(burning, len(layout.jobs), layout.rack_job)
    return replace(layout, rack_job=rack_job, jobs=layout.jobs | {NAME: job})


def with_burn_in_reading(telemetry: Telemetry, layout: Layout, share: float) -> Telemetry:
    """Its GPUs draw their cap, so it needs no sensor."""
    cap_w = share * layout.jobs[NAME].gpu_limit_w
    reading = JobReading("running", cap_w, 0.0, cap_w, rest_share=0.0, throughput=0.0)
    return replace(telemetry, layout=layout, jobs=telemetry.jobs | {NAME: reading})


def command_by_rack(layout: Layout, shares: Floats) -> Command:
    by_rack = np.where(layout.rack_job < 0, 1.0, shares[np.maximum(layout.rack_job, 0)])
    return Command(gpu_cap_w=np.maximum(by_rack * layout.rack_cap_max_w, layout.rack_cap_min_w))
