"""A week of `single-job` at a 1 s step, with interruptions and without. Give days for less."""

import sys
import tempfile
import time

import powerctl


def week(days: float, keys: dict[str, object]) -> tuple[float, dict]:
    keys = keys | {"run.step_s": 1, "run.duration_s": days * 86400}
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        summary = powerctl.run(powerctl.load("single-job", keys), out=folder).summary
        return time.perf_counter() - began, summary


if __name__ == "__main__":
    days = float(sys.argv[1]) if sys.argv[1:] else 7
    week(0.001, {})  # loads the kernels
    faulty_s, summary = week(days, {"jobs.pretrain.preset": "pretraining"})
    quiet_s, _ = week(days, {})
    print(
        f"{days:g} days with {summary['interruptions']} interruptions and goodput "
        f"{summary['goodput']:.3f}: {faulty_s:.1f} s with its run folder and report, "
        f"{faulty_s / quiet_s:.2f} times the run without them"
    )
