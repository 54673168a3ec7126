"""The predictive controller on random sites.

Usage: predictive.py CHECK [SITES [FIRST_SEED]]. The checks are:

    storage   the store that `size --storage` gives under a ramp limit, over the bounds
    ceiling   throughput under a tight ceiling, against the best safe static cap and the ideal
    notices   what fails with wrong or missing notices, that does not under the Dimmer
    mixed     the same on sites with any mix of stores, the GPU floor, tight rows and bad sensors
    trays     whether a site with small trays can be sized, with and without their taper
    speed     the time of a decision on `gigawatt`, and of a run of `prometheus`

Seeds under 400 were used to tune the controller. The default is 500.
"""

import random
import sys
import time
from typing import Any

import numpy as np

import powerctl
from powerctl.controllers.predictive.controller import Predictive

STEP_S, RACK_MW = 0.1, 0.125
PREDICTIVE = {"controller.kind": "predictive"}
PERFECT_STORE = {
    "site_storage.delay_s": 0,
    "site_storage.response_s": 0,
    "site_storage.round_trip_efficiency": 1,
}


def random_site(draw: random.Random, jobs: int, duration_s: float = 300) -> dict[str, Any]:
    between = draw.uniform
    tables = {
        name: {
            "racks": draw.randint(6, 14),
            "period_s": between(2, 8),
            "compute_share": between(0.6, 0.85),
            "swing": between(0.15, 0.38),
            "ramp_s": between(1, 8),
            "checkpoint_s": between(5, 25),
        }
        for name in "abc"[:jobs]
    }
    racks = sum(each["racks"] for each in tables.values())
    return {
        "run": {"duration_s": duration_s, "step_s": STEP_S, "seed": draw.randrange(1000)},
        "site": {"ceiling_mw": 2 * RACK_MW * racks},
        "buildings": {
            "hall": {"racks": racks, "cooling": draw.choice(["none", "aalc", "facility"])}
        },
        "jobs": tables,
        "controller": {"kind": "none"},
    }


def summary(scenario: powerctl.Scenario, keys: dict[str, Any], look_ahead: bool = True) -> dict:
    emulator = powerctl.Emulator(powerctl.load(scenario, keys))
    emulator.advance(scenario.run.duration_s)
    return emulator.result(look_ahead).summary


def is_safe(scenario: powerctl.Scenario, keys: dict[str, Any]) -> bool:
    return summary(scenario, keys, False)["holds"] and summary(scenario, keys)["sustained"]


def highest_cap_w(fits: Any) -> float:
    """Return the highest cap that fits, to 1 W."""
    low_w, high_w = 200.0, 1401.0
    while high_w - low_w > 1:
        middle_w = (low_w + high_w) / 2
        low_w, high_w = (middle_w, high_w) if fits(middle_w) else (low_w, middle_w)
    return low_w


def static(cap_w: float) -> dict[str, Any]:
    """A static cap reads no sensor, and polls are most of a small site's cost."""
    quiet = {"sensors.poll_s": 60, "controller.period_s": 60}
    return quiet | {"controller.kind": "static", "controller.gpu_cap_w": min(cap_w, 1400)}


def ramp_site(seed: int) -> dict[str, Any]:
    """Return a site whose largest job takes 70 to 130 s to ramp within its limit."""
    draw = random.Random(seed)
    site = random_site(draw, 2 if seed % 4 == 3 else 1, duration_s=120)
    window_s, ramp_s = draw.choice([15, 20, 30]), draw.uniform(70, 130)
    step_mw = 0.65 * RACK_MW * max(job["racks"] for job in site["jobs"].values())
    max_mw = round(step_mw * window_s / ramp_s, 3)
    site["limits"] = {
        "ramp": {"kind": "ramp", "window_s": window_s, "max_mw": max_mw, "average_s": 2}
    }
    site["run"]["step_s"] = 0.25
    for job in site["jobs"].values():
        job["notice_s"] = round(1.5 * ramp_s)
    return site


def storage(seed: int) -> None:
    site = ramp_site(seed)
    max_mw, window_s = (site["limits"]["ramp"][name] for name in ("max_mw", "window_s"))
    answer = powerctl.size_storage(powerctl.load(site, PREDICTIVE), tolerance=0.03, workers=1)
    line = f"{len(site['jobs'])} jobs, {max_mw} MW in {window_s} s, {answer['runs']} runs: "
    if not answer["power_mw"]:
        return print(f"seed {seed}: {line}{answer['power_mw']}, {answer['binds']}")
    trade = answer["trade"]

    def over(sizes: dict) -> str:
        ratios = (answer[name] / (sizes[name] or np.nan) for name in ("power_mw", "energy_mwh"))
        return " and ".join(f"{each:.2f}" for each in ratios)

    print(
        f"seed {seed}: {line}{answer['power_mw']} MW, {answer['energy_mwh']} MWh; "
        f"{over(answer['bound'])} of the bound, {over(trade['bound'])} of the fair bound, "
        f"{over(trade['dimmer'])} of the Dimmer's; work lost {trade['work_lost_share']:.2%}; "
        f"warnings: {answer['warnings']}"
    )


def tight_site(seed: int) -> tuple[dict[str, Any], str]:
    """Return a site whose ceiling is under its mean load, and the stores that it has."""
    draw = random.Random(seed)
    site = random_site(draw, draw.choice([1, 1, 2, 3]))
    free = summary(powerctl.load(site), {}, look_ahead=False)
    site["site"]["ceiling_mw"] = ceiling_mw = free["grid_mean_mw"] * draw.uniform(0.86, 0.98)
    stores = ["none", "site", "site", "site and trays"][seed % 4]
    if stores != "none":
        power_mw = ceiling_mw * draw.uniform(0.2, 0.4)
        site["site_storage"] = {
            "power_mw": power_mw,
            "energy_mwh": power_mw * draw.uniform(0.02, 0.2),
        }
    if "trays" in stores:
        site["capacitor"] = {}
    return site, stores


def ceiling(seed: int) -> None:
    """The ideal is the static cap whose mean load is the ceiling. With no store, its peak is."""
    site, stores = tight_site(seed)
    ceiling_mw = site["site"]["ceiling_mw"]
    scenario = powerctl.load(site)
    best_w = highest_cap_w(lambda cap_w: is_safe(scenario, static(cap_w)))
    best = ideal = summary(scenario, static(best_w), look_ahead=False)["throughput"]
    own, lost = powerctl.run(powerctl.load(site, PREDICTIVE)), ""
    if stores != "none":
        bare = powerctl.load(site, {"site_storage.enabled": False})
        ideal_w = highest_cap_w(
            lambda cap_w: summary(bare, static(cap_w), False)["grid_mean_mw"] <= ceiling_mw
        )
        ideal = summary(bare, static(ideal_w), look_ahead=False)["throughput"]
        perfect = summary(scenario, PREDICTIVE | PERFECT_STORE, look_ahead=False)
        lost = f"; of the ceiling, {shortfalls(own, ceiling_mw)}; with a perfect store it holds "
        lost += f"{perfect['holds']} at {perfect['throughput'] / ideal:.4f} of the ideal"
    found = own.summary
    print(
        f"seed {seed}: {len(site['jobs'])} jobs, stores: {stores}; holds {found['holds']}, "
        f"sustained {found['sustained']}; throughput {found['throughput']:.4f}, "
        f"{found['throughput'] / best:.4f} of the best static cap's, "
        f"{found['throughput'] / ideal:.4f} of the ideal{lost}"
    )


def shortfalls(result: powerctl.Result, ceiling_mw: float) -> str:
    """Say where the power goes that the ideal has. The edges are read once it has settled."""
    series = result.timeseries
    judged_mw = series.grid_mw.rolling(round(1 / STEP_S)).mean()[len(series) // 2 :]
    edges_mw = judged_mw.max() - judged_mw.mean()
    soc, store = series.site_storage_soc, result.scenario.site_storage
    gained_mwh = (soc.iloc[-1] - soc.iloc[0]) * (store.energy_mwh if store else 0)
    parts = {
        "store losses": -series.site_storage_mw.mean() - gained_mwh * 3600 / series.time_s.max(),
        "edges": edges_mw,
        "margins": ceiling_mw - series.grid_mw.mean() - edges_mw,
    }
    return ", ".join(f"{name} {each / ceiling_mw:.2%}" for name, each in parts.items())


def notices(seed: int) -> None:
    """One job starts, one stops and one checkpoints, under tight breakers and a tight ceiling."""
    draw = random.Random(seed)
    site = random_site(draw, 3, duration_s=400)
    mean_mw = summary(powerctl.load(site), {"run.duration_s": 30}, False)["grid_mean_mw"]
    site["site"]["ceiling_mw"] = mean_mw * draw.uniform(0.8, 1.0)
    site["buildings"]["hall"] |= {"racks_per_row": 4, "row_rating_kw": draw.uniform(380, 480)}
    site["breakers"] = {"row_tau_s": draw.choice([20, 60])}
    site["site_storage"] = {
        "power_mw": mean_mw * draw.uniform(0.1, 0.4),
        "energy_mwh": mean_mw / 50,
    }
    changes = {"start_s": (100, 200), "stop_s": (200, 300), "checkpoint_every_s": (80, 160)}
    for job, (name, ends) in zip(site["jobs"].values(), changes.items(), strict=True):
        job[name] = draw.uniform(*ends)
    scenario, found = powerctl.load(site), {}

    def failures(keys: dict[str, Any]) -> list[str]:
        return sorted(each["kind"] for each in summary(scenario, keys, False)["failures"])

    for label, notice_s, error in (
        ("right", 60, 0),
        ("early", 60, -0.2),
        ("late", 60, 0.2),
        ("none", 0, 0),
    ):
        keys = {f"jobs.{name}.notice_s": notice_s for name in scenario.jobs}
        keys |= {f"jobs.{name}.notice_error_share": error for name in scenario.jobs}
        found[label] = failures(PREDICTIVE | keys)
    dimmed = failures({"controller.kind": "dimmer"})
    print(f"seed {seed}: no control {failures({})}, Dimmer {dimmed}, predictive {found}")


def mixed_site(seed: int) -> dict[str, Any]:
    """Return a site under a tight ceiling, on which each job may start, stop or checkpoint."""
    draw = random.Random(seed)
    site = random_site(draw, draw.choice([1, 2, 3]))
    mean_mw = summary(powerctl.load(site), {"run.duration_s": 30}, False)["grid_mean_mw"]
    site["site"]["ceiling_mw"] = ceiling_mw = mean_mw * draw.uniform(0.78, 1.02)
    if draw.random() < 0.7:
        power_mw, hours = ceiling_mw * draw.uniform(0.05, 0.45), draw.choice([0.005, 0.02, 0.2])
        site["site_storage"] = {"power_mw": power_mw, "energy_mwh": power_mw * hours}
    if draw.random() < 0.3:
        site["capacitor"] = {}
    if draw.random() < 0.2:
        site["gpu_floor"] = {}
    if draw.random() < 0.3:
        site["sensors"] = {"noise_share": 0.01, "bias_share": draw.choice([-0.02, 0.02])}
    if draw.random() < 0.5:
        site["buildings"]["hall"] |= {"racks_per_row": 4, "row_rating_kw": draw.uniform(380, 480)}
        site["breakers"] = {"row_tau_s": draw.choice([20, 60])}
    notice_s, error = draw.choice([(60, 0), (60, -0.2), (60, 0.2), (0, 0)])
    for job in site["jobs"].values():
        job |= {"notice_s": notice_s, "notice_error_share": error}
        if change := draw.choice(["start_s", "stop_s", "checkpoint_every_s", None]):
            job[change] = draw.uniform(70, 200)
    return site


def mixed(seed: int) -> None:
    scenario, lines = powerctl.load(mixed_site(seed)), []
    for kind in ("predictive", "dimmer"):
        found = summary(scenario, {"controller.kind": kind, "controller.aim": "peak"}, False)
        kinds = sorted(each["kind"] for each in found["failures"])
        lines.append(f"{kind} {kinds}, {found['over_ceiling_s']:g} s over the ceiling")
    print(f"seed {seed}: {'; '.join(lines)}")


def trays(seed: int) -> None:
    """Each rack has 15 kJ behind 45 kW. A checkpoint's edge is within that power."""
    site = random_site(random.Random(seed), 1, duration_s=60)
    site["jobs"]["a"] |= {"swing": 0.25, "checkpoint_level": 1}
    site["run"]["step_s"], site["sensors"] = 0.02, {"poll_s": 60}
    max_mw = 0.15 * RACK_MW * site["jobs"]["a"]["racks"]
    site["limits"] = {"ramp": {"kind": "ramp", "window_s": 10, "max_mw": max_mw}}
    for taper_s in (0, 0.5):
        site["capacitor"] = {"energy_kj": 15, "power_kw": 45, "taper_s": taper_s}
        answer = powerctl.size_storage(powerctl.load(site), tolerance=0.05, workers=1)
        print(
            f"seed {seed}: taper {taper_s} s: {answer['power_mw']} MW, {answer['energy_mwh']} MWh"
        )


class Timed(Predictive):
    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.took_s: list[float] = []

    def step(self, telemetry: powerctl.Telemetry) -> powerctl.Command | None:
        began = time.process_time()
        command = super().step(telemetry)
        self.took_s.append(time.process_time() - began)
        return command


def speed(seed: int) -> None:
    """Times are of the processor, so that a busy machine changes them little."""
    noticed = {"jobs.pretrain.notice_s": 120, "jobs.pretrain.checkpoint_every_s": 100}
    ramp = {"limits.ramp": {"kind": "ramp", "window_s": 60, "max_share": 0.15, "average_s": 1}}
    for name, keys in (
        ("gigawatt", {}),
        ("gigawatt", noticed | ramp),
        ("prometheus", {}),
        ("prometheus", noticed | ramp),
    ):
        scenario = powerctl.load(name, PREDICTIVE | keys | {"run.seed": seed})
        run_s = 150 if name == "gigawatt" else scenario.run.duration_s
        powerctl.Emulator(scenario).advance(1)  # so that compiling is not timed
        began, controller = time.process_time(), Timed(scenario.controller)
        powerctl.Emulator(scenario, controller).advance(run_s)
        print(
            f"{name}{', with notices and a ramp limit' * bool(keys)}: slowest decision "
            f"{max(controller.took_s) * 1e3:.0f} ms in {scenario.controller.period_s:g} s; "
            f"{run_s / (time.process_time() - began):.0f} times real time"
        )


def main(check: str, sites: str = "", first_seed: str = "500") -> None:
    run, usual = {
        "storage": (storage, 4),
        "ceiling": (ceiling, 16),
        "notices": (notices, 8),
        "mixed": (mixed, 80),
        "trays": (trays, 2),
        "speed": (speed, 1),
    }[check]
    for seed in range(int(first_seed), int(first_seed) + int(sites or usual)):
        run(seed)
        sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
