"""How far Pst at each time step falls under that of a run at 1 ms, against what we allow for.

Usage: python benchmarks/flicker.py [HALLS [SEED]]
"""

import sys
from typing import Any

import numpy as np

import powerctl
from powerctl.limits import flicker

STEPS_S, WINDOW_S = (0.005, 0.01, 0.02), 60
HALL = {
    "run": {"duration_s": WINDOW_S},
    "site": {"ceiling_mw": 30},
    "utility": {"short_circuit_mva": 150},
    "buildings": {"hall": {"racks": 16, "cooling": "none"}},
    "jobs": {"job": {}},
    "limits": {"flicker": {"kind": "flicker", "max_pst": 100, "window_s": WINDOW_S}},
}


def random_keys(random: np.random.Generator) -> dict[str, Any]:
    def between(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    job = {"period_s": between(flicker.SHORTEST_PERIOD_S, 8), "compute_share": between(0.4, 0.9)}
    job |= {"edge_s": between(0.01, 0.2), "skew_s": between(0.002, 0.1)}
    store = {"power_mw": between(0.3, 2), "energy_mwh": 1.0}
    store |= {"delay_s": between(0.005, 0.1), "response_s": between(0.01, 0.1)}
    keys: dict[str, Any] = {"jobs.job": job, "site_storage": random.random() < 0.6 and store}
    return keys | {"capacitor": random.random() < 0.3 and {}}


def pst(keys: dict[str, Any], step_s: float) -> float:
    emulator = powerctl.Emulator(powerctl.load(HALL, keys | {"run.step_s": step_s}))
    emulator.advance(WINDOW_S)
    return float(emulator.result(look_ahead=False).summary["limits"][0]["measured"] or np.nan)


def main(halls: int = 300, seed: int = 200) -> None:
    random, gaps = np.random.default_rng(seed), []
    for keys in (random_keys(random) for _ in range(halls)):
        gaps.append(
            pst(keys, flicker.FINEST_STEP_S) / np.array([pst(keys, e) for e in STEPS_S]) - 1
        )
    for step_s, gap in zip(STEPS_S, np.transpose(gaps), strict=True):
        allowed = flicker.hidden_share(step_s, 0, 0)
        over, known = (gap > allowed).sum(), np.isfinite(gap).sum()
        print(
            f"{step_s:g} s: median {np.nanmedian(gap):.1%}, most {np.nanmax(gap):.1%}; "
            f"{over} of {known} are over the {allowed:.1%} allowed"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
