"""A run's figures: what `summary.json` holds."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from powerctl.limits.assessment import assess_run
from powerctl.models.plant.plant import Plant
from powerctl.results.caveats import assumed_values, warnings
from powerctl.results.goodput import fleet_figures, goodput_figures
from powerctl.results.series import Series
from powerctl.results.thermal import thermal_figures
from powerctl.results.verdict import failures, store_figures

if TYPE_CHECKING:
    from powerctl.engine.emulator import Emulator

FORMAT = 1
J_PER_MWH = 3.6e9


def summarize(emulator: "Emulator", series: Series) -> dict[str, Any]:
    plant, scenario = emulator.plant, emulator.scenario
    figures = plant_figures(plant)
    limits = assess_run(series, scenario, emulator.meter_interval_s)
    failed = failures(plant, figures["throughput"], limits)
    stores = store_figures(plant, series)
    jobs = _job_figures(plant)
    for name, note in emulator.trace_notes.items():
        jobs[name]["trace"] = {key: value for key, value in note.items() if key != "warnings"}
    return {
        "format": FORMAT,
        "powerctl": version("powerctl"),
        "name": scenario.name,
        "status": "complete" if emulator.finished else "interrupted",
        "holds": not failed,
        "sustained": not any(store["draining"] for store in stores.values()),
        "failures": [each._asdict() for each in failed],
        "controller": emulator.controller_name,
        **figures,
        "meter_interval_s": emulator.meter_interval_s,
        "wall_s": emulator.wall_s,
        "jobs": jobs,
        "stores": stores,
        "fleet": fleet_figures(plant),
        "limits": limits,
        "warnings": warnings(emulator),
        "assumed": assumed_values(scenario),
    }


def plant_figures(plant: Plant) -> dict[str, Any]:
    """The figures that need no series, and so are cheap to read while the run goes on."""
    state, run = plant.state, plant.spec.run
    totals, jobs, racks = state.meter.totals[0], state.workload.jobs, state.racks
    duration_s = plant.time_s
    return {
        "racks": len(racks.job),
        "gpus_installed": int(state.workload.platforms["gpus"][racks.platform].sum()),
        "gpus_working": int(sum(job.gpus for job in plant.fleet.jobs)),
        "duration_s": duration_s,
        "step_s": run.step_s,
        "ceiling_mw": plant.ceiling.outlook(plant.tick).now_mw,
        "grid_peak_mw": float(totals["grid_peak_w"] / 1e6),
        "grid_mean_mw": _ratio(totals["grid_j"] / 1e6, duration_s),
        "it_mean_mw": _ratio(totals["it_j"] / 1e6, duration_s),
        "over_ceiling_s": run.seconds(int(totals["over_ticks"])),
        "breaker_trips": int(state.tree.tripped.sum()),
        "unserved_mwh": float(totals["unserved_j"] / J_PER_MWH),
        "burnt_mwh": float(totals["burnt_j"] / J_PER_MWH),
        "throughput": _ratio(jobs["racks"] @ jobs["work_s"], jobs["racks"] @ jobs["running_s"]),
        **goodput_figures(plant.fleet.jobs),
        "energy_balance_error": plant.energy_balance_error(),
        **thermal_figures(plant),
    }


def _job_figures(plant: Plant) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "racks": int(job["racks"]),
            "priority": keys.priority,
            "throughput": _ratio(job["work_s"], job["running_s"]),
            "running_s": round(float(job["running_s"]), 6),
            "gpu_cap_end_w": float(job["cap_mean_w"]),
            **goodput_figures([recovery]),
        }
        for (name, keys), job, recovery in zip(
            plant.spec.jobs.items(), plant.state.workload.jobs, plant.fleet.jobs, strict=True
        )
    }


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
