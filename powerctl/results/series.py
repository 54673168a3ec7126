"""A run's series, in memory or on disk, read a column or a batch of rows at a time."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from powerctl.models.core.arrays import Floats

# Dictionaries and statistics cost more to write than noisy floats gain from them.
PARQUET_OPTIONS = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
TURNED_ROWS = 256


def arrow_schema(names: Sequence[str]) -> pa.Schema:
    return pa.schema(dict.fromkeys(names, pa.float64()))


def to_arrow(schema: pa.Schema, rows: Floats) -> pa.Table:
    columns = np.empty(rows.shape[::-1])
    for first in range(0, len(rows), TURNED_ROWS):  # a piece at a time stays in the cache
        columns[:, first : first + TURNED_ROWS] = rows[first : first + TURNED_ROWS].T
    return pa.table(list(columns), schema=schema)


class MemorySeries:
    def __init__(self, names: Sequence[str], blocks: list[Floats]) -> None:
        self.names, self._blocks = list(names), blocks
        self.rows = sum(map(len, blocks))

    def column(self, name: str) -> Floats:
        index = self.names.index(name)
        return np.concatenate([block[:, index] for block in self._blocks])

    def between(self, first: int, last: int) -> "MemorySeries":
        """Those rows, without a copy."""
        starts = np.cumsum([0, *map(len, self._blocks)])
        parts = zip(self._blocks, starts, strict=False)
        blocks = [block[max(first - at, 0) : max(last - at, 0)] for block, at in parts]
        return type(self)(self.names, [block for block in blocks if len(block)] or blocks[:1])

    def batches(self, names: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        for block in self._blocks:
            yield pd.DataFrame(block, columns=self.names)[list(names or self.names)]

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(np.concatenate(self._blocks), columns=self.names, copy=False)

    def write(self, path: Path) -> None:
        schema = arrow_schema(self.names)
        with pq.ParquetWriter(path, schema, **PARQUET_OPTIONS) as writer:
            for block in self._blocks:
                writer.write_table(to_arrow(schema, block))


class FileSeries:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        with pq.ParquetFile(path) as file:
            self.names, self.rows = list(file.schema_arrow.names), int(file.metadata.num_rows)
            self._footer = file.metadata

    def column(self, name: str) -> Floats:
        with pq.ParquetFile(self.path, metadata=self._footer) as file:
            return file.read([name], use_threads=False).column(0).to_numpy()

    def batches(self, names: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        with pq.ParquetFile(self.path, metadata=self._footer) as file:
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, names and list(names)).to_pandas()

    def frame(self) -> pd.DataFrame:
        return pd.read_parquet(self.path)

    def write(self, path: Path) -> None:
        shutil.copyfile(self.path, path)


Series = MemorySeries | FileSeries
