"""The meter's whole history, for a run that keeps only the latest part of its other columns."""

import copy
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from powerctl.limits.windows import BLOCK
from powerctl.models.core.arrays import Floats
from powerctl.results.series import PARQUET_OPTIONS, FileSeries, Series, arrow_schema, to_arrow

WHOLE_METER = "meter.parquet"


class _Spool:
    """Full blocks in a temporary file, which only grows."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, index: int, block: Floats) -> None:
        with self._lock:
            self._file.seek(index * BLOCK * 8)
            self._file.write(block.tobytes())

    def read(self, index: int) -> Floats:
        with self._lock:
            self._file.seek(index * BLOCK * 8)
            return np.frombuffer(self._file.read(BLOCK * 8))


class MeterRecord:
    """Every step of `grid_mw`. It takes 8 bytes a step on disk, and one block in memory."""

    def __init__(self, bus_columns: Iterable[str] = ()) -> None:
        self.bus = {name: MeterRecord() for name in bus_columns}  # the same of those columns
        self._spool, self._spooled, self._writes = _Spool(), 0, True
        self._tail: list[Floats] = []
        self.rows, self.low_mw, self.high_mw = 0, np.inf, -np.inf

    def append(self, mw: Floats) -> None:
        self._tail.append(mw)
        self.rows += len(mw)
        self.low_mw, self.high_mw = mw.min(initial=self.low_mw), mw.max(initial=self.high_mw)
        while self._writes and self.rows >= (self._spooled + 1) * BLOCK:
            tail = np.concatenate(self._tail)
            self._spool.write(self._spooled, tail[:BLOCK])
            self._spooled, self._tail = self._spooled + 1, [tail[BLOCK:]]

    def branch(self) -> "MeterRecord":
        """Return a copy that shares the past. What is appended to it stays in memory."""
        self._tail = [np.concatenate(self._tail)] if self._tail else []
        twin = copy.copy(self)
        twin._tail, twin._writes = list(self._tail), False
        twin.bus = {name: each.branch() for name, each in self.bus.items()}
        return twin

    def blocks(self, first: int = 0) -> Iterator[Floats]:
        for index in range(first // BLOCK, self._spooled):
            yield self._spool.read(index)[max(first - index * BLOCK, 0) :]
        if self._tail:
            yield np.concatenate(self._tail)[max(first - self._spooled * BLOCK, 0) :]

    def write(self, path: Path) -> None:
        schema = arrow_schema(["grid_mw"])
        with pq.ParquetWriter(path, schema, **PARQUET_OPTIONS) as writer:
            for block in self.blocks():
                writer.write_table(to_arrow(schema, block[:, None]))


def whole_meter(series: Series, rows: int) -> FileSeries | None:
    """Return the record that was saved beside a series, if it is there and has that many rows."""
    if isinstance(series, FileSeries) and (path := series.path.with_name(WHOLE_METER)).is_file():
        try:
            whole = FileSeries(path)
        except (OSError, ValueError):
            return None  # the limits are then reported as not assessed
        return whole if whole.rows == rows else None
    return None
