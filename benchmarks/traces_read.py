"""Reading an nvidia-smi log against pandas.read_csv plus to_datetime, each in its own process.

Usage: python benchmarks/traces_read.py [ROWS]
"""

import gzip
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from powerctl.traces import TraceError, TraceOptions
from powerctl.traces.opening.source import MAX_BYTES
from powerctl.traces.reading import read_trace

GPUS = 8
HEADER = "timestamp, index, utilization.gpu [%], temperature.gpu, power.draw [W], power.limit [W]\n"


def write_log(path: Path, rows: int) -> None:
    draws = np.random.default_rng(0)
    with path.open("w") as file:
        file.write(HEADER)
        for first in range(0, rows, 100_000):
            poll, gpu = np.divmod(np.arange(first, min(first + 100_000, rows)), GPUS)
            stamps = np.datetime_as_string(np.datetime64("2026-01-05", "ms") + poll * 100 + gpu)
            power_w = np.where(poll % 40 < 28, 650, 300) + draws.uniform(-30, 30, len(poll))
            columns = zip(stamps.tolist(), gpu.tolist(), power_w.tolist(), strict=True)
            text = "".join(f"{t}, {g}, 98 %, 61, {w:.2f} W, 700.00 W\n" for t, g, w in columns)
            file.write(text.replace("-", "/").replace("T", " "))


def ours(path: Path) -> None:
    assert read_trace(path, TraceOptions()).devices == GPUS


def baseline(path: Path) -> None:
    pd.to_datetime(pd.read_csv(path)["timestamp"], format="%Y/%m/%d %H:%M:%S.%f")


def refused(path: Path) -> None:
    try:
        ours(path)
    except TraceError as error:
        assert "too large" in str(error)


def _timed(work: Callable[[Path], None], path: Path) -> tuple[float, float]:
    start = time.perf_counter()
    work(path)
    to_gb = 1e-9 if sys.platform == "darwin" else 1024e-9
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * to_gb


def measure(work: Callable[[Path], None], path: Path) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_timed, (work, path))


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, times_s = Path(folder, "log"), []
        for count in (rows // 10, rows):
            write_log(path, count)
            (ours_s, ours_gb), (pandas_s, pandas_gb) = measure(ours, path), measure(baseline, path)
            times_s.append(ours_s)
            print(
                f"{count:,} rows: {ours_s:.2f} s and {ours_gb:.2f} GB; pandas {pandas_s:.2f} s "
                f"and {pandas_gb:.2f} GB; time ratio {ours_s / pandas_s:.2f}"
            )
        print(f"Ten times the rows cost {times_s[1] / times_s[0]:.1f} times as much")
        with path.open("wb") as file:
            file.truncate(MAX_BYTES + 1)
        print(f"A file past the limit is refused in {measure(refused, path)[0]:.3f} s")
        path.write_bytes(gzip.compress(b"0" * (MAX_BYTES // 100)) * 1000)
        print(f"A gzip file of ten times the limit, in {measure(refused, path)[0]:.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
