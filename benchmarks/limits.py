"""What limits and wear cost: beside the run that they judge, and as its series grows."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import powerctl
from powerctl.limits.assessment import assess_rules
from powerctl.limits.readings import Power
from powerctl.results.wear import rainflow_cycles
from powerctl.scenario.bodies import gather

STEP_S = 0.005
COPIES = (4, 40)  # of the run's 10 minutes


def best_s(work: Callable[[], object]) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(3))


def peak_mb(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    result = powerctl.run(powerctl.load("prometheus", {"run.step_s": STEP_S}))
    run_s, mw = result.summary["wall_s"], result.series.column("grid_mw")
    socs = [result.series.column(f"{store}_soc") for store in result.summary["stores"]]
    wear_s = best_s(lambda: [rainflow_cycles(soc) for soc in socs])
    print(f"rainflow, three stores: {wear_s / run_s:.1%} of the run's stepping time")
    for body in ("ercot-2026", "lipa-2026"):
        works = [
            partial(
                assess_rules,
                Power(lambda copies=copies: [mw] * copies, copies * len(mw), STEP_S, STEP_S),
                gather([body], {}),
                None,
            )
            for copies in COPIES
        ]
        (short_s, long_s), (short_mb, long_mb) = map(best_s, works), map(peak_mb, works)
        print(
            f"{body}: {short_s / COPIES[0] / run_s:.1%} of the stepping time; ten times the series "
            f"takes {long_s / short_s:.1f} times the time and {long_mb / short_mb:.2f} times the "
            f"memory ({long_mb:.0f} MB)"
        )


if __name__ == "__main__":
    main()
