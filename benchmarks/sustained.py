"""`sustained` after a short run of a random site, against what a 4-hour run of it shows.

Usage: sustained.py [SITES [FIRST_SEED]]. Only sites that hold through their short run count.
Where the two differ, it says what a run of a day shows, which does not change the counts.
It also gives the time that deciding took, as a share of the time of a default run.
"""

import itertools
import random
import statistics
import sys
import time

import numpy as np

import powerctl

LONG_S, DAY_S, STEP_S = 4 * 3600, 24 * 3600, 0.25


def random_site(seed: int) -> powerctl.Scenario:
    draw = random.Random(seed)
    between, pick = draw.uniform, draw.choice

    def job() -> dict:
        keys = {"period_s": between(2, 12), "swing": between(0.05, 0.4), "priority": pick([1, 2])}
        keys |= {"compute_share": between(0.5, 0.85), "checkpoint_s": between(5, 20)}
        return keys | {"checkpoint_every_s": pick([None, None, between(100, 900)])}

    hall = {"racks": 16, "cooling": pick(["aalc", "facility", "none"])}
    tables: dict = {
        "run": {"duration_s": round(between(30, 600)), "step_s": STEP_S, "seed": seed},
        "site": {"ceiling_mw": between(1.75, 2.6)},
        "buildings": {"hall": hall | {"row_rating_kw": pick([None, None, between(820, 1000)])}},
        "jobs": pick([{"a": job()}, {"a": job() | {"racks": 10}, "b": job()}]),
        "controller": {"kind": pick(["dimmer", "dimmer", "three-band", "none"])},
        "weather": {"dry_bulb_c": between(10, 38)},
    }
    stores = {
        "capacitor": {"energy_kj": between(10, 100)},
        "rack_battery": {"spike_share": between(0.02, 0.2), "charge_kw": between(1, 10)},
        "site_storage": {
            "energy_mwh": 10 ** between(-2.5, 0),
            "power_mw": 10 ** between(-1.3, 0.2),
        },
    }
    chances = {"capacitor": 0.4, "rack_battery": 0.4, "site_storage": 0.9}
    return powerctl.load(
        tables | {name: keys for name, keys in stores.items() if draw.random() < chances[name]}
    )


def gives_way(scenario: powerctl.Scenario, duration_s: float = LONG_S) -> str | None:
    """What the long run shows, from its failures and its series alone."""
    result = powerctl.run(powerctl.load(scenario, {"run.duration_s": duration_s}))
    if failures := result.summary["failures"]:
        return f"{failures[0]['kind']} at {failures[0]['at_s']:.0f} s"
    for name in result.summary["stores"]:
        floor = getattr(getattr(scenario, name), "reserve_share", 0)
        quarters = result.series.column(f"{name}_soc").reshape(4, -1)
        falls = -np.diff(quarters.mean(axis=1)) * LONG_S / duration_s  # in an hour
        # A small tray is empty for most of each step, but it is not spent if it refills in each.
        refills = quarters[-1].reshape(60, -1).max(axis=1).min() > floor + 0.5
        empty = quarters[-1].min() < floor + 0.01  # a taper can keep it just off its floor
        if np.median(quarters[-1]) < floor + 0.05 and empty and not refills:
            return f"{name} is spent"
        if falls.min() > 0.002 and falls[-1] > 0.8 * falls[-2]:
            return f"{name} falls by {falls[-1]:.1%} an hour"
    return None


def timed(scenario: powerctl.Scenario) -> tuple[dict, float]:
    began_s = time.perf_counter()
    return powerctl.run(scenario).summary, time.perf_counter() - began_s


def main(sites: int = 200, first_seed: int = 0) -> None:
    counts = {"sustained": 0, "not sustained": 0, "missed": 0, "false alarm": 0}
    default_s = statistics.median(timed(powerctl.load("prometheus"))[1] for _ in range(5))
    shares = []
    for seed in itertools.count(first_seed):
        if sum(counts.values()) == sites:
            break
        summary, took_s = timed(scenario := random_site(seed))
        if not summary["holds"]:
            continue
        shares.append((took_s - summary["wall_s"]) / default_s)
        truth, said = gives_way(scenario), summary["sustained"]
        if said == bool(truth):
            shown = f"4 hours show {truth}, and a day shows {gives_way(scenario, DAY_S)}"
            print(f"seed {seed}: {shown}. We said {summary['outlook']}", flush=True)
        counts[[["false alarm", "not sustained"], ["sustained", "missed"]][said][bool(truth)]] += 1
    print(counts)
    print(f"Deciding ÷ a default run: median {np.median(shares):.2f}, most {max(shares):.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
