"""Collects the series in blocks, which stay in memory or stream to a file."""

import copy
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from powerctl.models.core.arrays import Floats
from powerctl.results.series import FileSeries, MemorySeries, Series
from powerctl.results.series_writer import SeriesWriter

# A block is a Parquet row group. Each adds an entry for every column to the file's footer, which is
# held in memory, so small blocks would make memory grow with the length of the run.
BLOCK_CELLS = 1 << 22
LEAST_BLOCKS = 6  # of a run that streams, since the run waits only for the last to be written


class Recorder:
    def __init__(
        self, names: list[str], keep_rows: int | None, stream_to: Path | None, rows: int = 0
    ) -> None:
        """`rows` is how many a run that streams will have."""
        self.names = names
        self._block_rows = min(
            max(BLOCK_CELLS // len(names), 1000), max(keep_rows or 1 << 15, 1000)
        )
        if stream_to and keep_rows is None:
            keep_rows = self._block_rows
        if stream_to:
            self._block_rows = min(self._block_rows, max(rows // LEAST_BLOCKS + 1, 1000))
        kept = None if keep_rows is None else -(-keep_rows // self._block_rows)
        self._full: deque[Floats] = deque(maxlen=kept)
        self._open, self._filled = np.empty((self._block_rows, len(names))), 0
        self._file = SeriesWriter(stream_to, names) if stream_to else None
        self._closed = False

    def __getstate__(self) -> dict[str, Any]:
        """A copy streams to no file, and from then on keeps every row of a run that did."""
        full = deque(self._full, None if self._file else self._full.maxlen)
        unfiled = {"_file": None, "_closed": False}
        return vars(self) | unfiled | {"_full": full, "_open": self._open[: self._filled]}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Recorder":
        """Rows never change once they are written, so a copy shares them until it writes more."""
        return copy.copy(self)

    def room(self, rows: int) -> Floats:
        """Up to `rows` rows to fill, before `commit`."""
        if self._closed:
            raise RuntimeError("This run's file is closed, because its result has been taken.")
        if len(self._open) == self._filled:  # it is a copy, which has yet to get its own block
            written, self._open = self._open, np.empty((self._block_rows, len(self.names)))
            self._open[: self._filled] = written
        return self._open[self._filled : self._filled + rows]

    def commit(self, rows: int) -> None:
        self._filled += rows
        if self._filled == self._block_rows:
            if self._file:
                self._file.add(self._open)
            self._full.append(self._open)
            self._open, self._filled = np.empty_like(self._open), 0

    def latest(self, rows: float) -> pd.DataFrame:
        parts, wanted = [], rows
        for block in reversed(self._blocks()):
            parts.append(block[len(block) - round(min(wanted, len(block))) :])
            if (wanted := wanted - len(block)) <= 0:
                break
        return MemorySeries(self.names, parts[::-1]).frame()

    def series(self) -> Series:
        if self._file is None:
            return MemorySeries(self.names, self._blocks())
        self.close()
        return FileSeries(self._file.path)

    def close(self) -> None:
        """Finish the file, even if an earlier call was interrupted."""
        closed, self._closed = self._closed, True
        if self._file:
            self._file.close(self._open[: 0 if closed else self._filled])

    def _blocks(self) -> list[Floats]:
        return [*self._full, self._open[: self._filled]]
