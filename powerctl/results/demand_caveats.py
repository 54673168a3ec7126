"""Warnings for inference jobs."""

from collections.abc import Iterator

from powerctl.models.plant.plant import Plant


def demand_warnings(plant: Plant) -> Iterator[str]:
    workload = plant.state.jobs
    for name, job in zip(plant.spec.jobs, workload.jobs, strict=True):
        samples = workload.demands[job["demand_first"] :][: job["demand_count"]]
        if (over := (samples - 1).clip(0).sum() / (samples.sum() or 1)) > 0.001:
            yield (
                f"The demand of jobs.{name} peaks at {samples.max():.0%} of what its racks can "
                f"serve. Over its whole day or log, {over:.1%} of it is lost even with no cap."
            )
