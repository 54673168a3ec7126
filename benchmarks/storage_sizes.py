"""The store that `size --storage` returns, tried in runs that the search did not make.

Usage: storage_sizes.py [SITES [FIRST_SEED]]. Each site has two or three jobs. Each job starts,
stops and checkpoints by itself, at TRIES random moments and with new seeds. Only sites that need a
store, and for which one is found, count.
"""

import itertools
import random
import sys
from collections.abc import Iterator

import powerctl

TRIES, STEP_S, DURATION_S = 2, 0.25, 400


def random_site(draw: random.Random) -> powerctl.Scenario:
    between, pick = draw.uniform, draw.choice
    jobs = {
        name: {
            "racks": draw.randint(3, 10),
            "period_s": between(2, 10),
            "swing": pick([0, between(0.1, 0.4), between(0.1, 0.4)]),
            "ramp_s": between(1, 10),
            "checkpoint_s": between(5, 30),
        }
        for name in "abc"[: pick([2, 3])]
    }
    racks = sum(each["racks"] for each in jobs.values())
    ramp = {
        "kind": "ramp",
        "window_s": pick([10, 30, 60]),
        "max_mw": racks * between(0.02, 0.05),
        "average_s": 1,
    }
    # Polls are most of a small site's cost, so a site with no controller has few.
    dimmed, unwatched = (
        {"controller": {"kind": "dimmer"}},
        {"controller": {"kind": "none"}, "sensors": {"poll_s": 60}},
    )
    limits = pick([{}, {"ramp": ramp}, {"ramp": ramp}])
    return powerctl.load(
        {
            "run": {"duration_s": 120, "step_s": STEP_S, "seed": draw.randrange(1000)},
            "site": {"ceiling_mw": racks * between(0.122, 0.16 if limits else 0.128)},
            "buildings": {"hall": {"racks": racks, "cooling": "none"}},
            "jobs": jobs,
            "limits": limits,
            **pick([dimmed, unwatched, unwatched]),
        }
    )


def changes(scenario: powerctl.Scenario, draw: random.Random) -> Iterator[dict]:
    keys = ("start_s", "stop_s", "checkpoint_every_s")
    for job, key, _ in itertools.product(scenario.jobs, keys, range(TRIES)):
        at_s = draw.uniform(200, 260) if key == "checkpoint_every_s" else draw.uniform(30, 150)
        yield {f"jobs.{job}.{key}": at_s, "run.seed": draw.randrange(1000, 10**6)}


def main(sites: int = 30, first_seed: int = 0) -> None:
    counts = {
        "sites": 0,
        "sites that failed": 0,
        "runs": 0,
        "runs that failed": 0,
        "passed over": 0,
    }
    for seed in itertools.count(first_seed):
        if counts["sites"] == sites:
            break
        scenario = random_site(draw := random.Random(seed))
        answer = powerctl.size_storage(scenario, workers=1)
        if not answer["power_mw"]:
            counts["passed over"] += 1
            continue
        store = {f"site_storage.{key}": answer[key] for key in ("power_mw", "energy_mwh")}
        store |= answer["settings"] | {"run.duration_s": DURATION_S}
        failed = 0
        for change in changes(scenario, draw):
            counts["runs"] += 1
            emulator = powerctl.Emulator(powerctl.load(scenario, store | change))
            emulator.advance(DURATION_S)
            if failures := emulator.result(look_ahead=False).summary["failures"]:
                failed += 1
                print(f"seed {seed}, {store | change}: {failures[0]['detail']}")
        counts["sites"] += 1
        counts["sites that failed"] += failed > 0
        counts["runs that failed"] += failed
        print(f"seed {seed}: {answer['runs']} runs to size, {counts}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
