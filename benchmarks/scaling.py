"""How time and memory grow, and how long the command line takes. Each run is its own process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

REPEATS = 3


def command(*arguments: str, **environment: str) -> tuple[float, float, bytes]:
    """Seconds, peak MB and stdout of one command."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "powerctl", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"powerctl {' '.join(arguments)} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024, output


def run(name: str, *settings: str, **environment: str) -> dict[str, float]:
    flags = [part for setting in settings for part in ("--set", setting)]
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak_mb, output = command(
            "run", name, "--json", "--out", folder, *flags, **environment
        )
    return {"total_s": seconds, "peak_mb": peak_mb, "wall_s": json.loads(output)["wall_s"]}


def medians(*cases: tuple[str, ...]) -> list[dict[str, float]]:
    rounds = [[run(*case) for case in cases] for _ in range(REPEATS)]
    return [
        {key: statistics.median(each[key] for each in repeats) for key in repeats[0]}
        for repeats in zip(*rounds, strict=True)
    ]


def with_buildings(count: int) -> tuple[str, ...]:
    """`single-job` with all three stores, in that many buildings of 288 racks."""
    stores = (f"{store}.enabled=true" for store in ("capacitor", "rack_battery", "site_storage"))
    size = f"buildings.hall.count={count}", "buildings.hall.racks=288", "jobs.pretrain.racks=none"
    return "single-job", *size, *stores, f"site.ceiling_mw={39 * count}", "run.duration_s=120"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        print(
            f"first run, compiling: {run('prometheus', POWERCTL_CACHE_DIR=cache)['total_s']:.1f} s"
        )
    run("single-job", "run.duration_s=1")
    help_s = statistics.median(command("--help")[0] for _ in range(REPEATS))
    default, few, many, short, long = medians(
        ("prometheus",),
        with_buildings(5),
        with_buildings(50),
        ("gigawatt",),
        ("gigawatt", "run.duration_s=6000"),
    )
    print(f"--help: {help_s:.2f} s; run, start to report: {default['total_s']:.1f} s")
    print(f"ten times the racks: {many['wall_s'] / few['wall_s']:.1f} times the time")
    print(f"ten times the duration: {long['wall_s'] / short['wall_s']:.1f} times the time")
    print(
        f"gigawatt: {short['total_s']:.1f} s start to report, peak {short['peak_mb']:.0f} MB; "
        f"{long['peak_mb']:.0f} MB at ten times the duration"
    )
