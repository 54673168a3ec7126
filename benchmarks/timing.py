"""What the benchmarks share: a timed command, and a figure with its spread."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from typing import NamedTuple


class Timed(NamedTuple):
    seconds: float
    peak_mb: float
    output: bytes


def command(*arguments: str, **environment: str) -> Timed:
    """Run one `powerctl` command in a process of its own."""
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
    return Timed(time.perf_counter() - began, usage.ru_maxrss / 1024, output)


def spread(values: Iterable[float], digits: int = 1) -> str:
    """Return the median of the repeats, with their lowest and highest."""
    values = list(values)
    middle, low, high = statistics.median(values), min(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"
