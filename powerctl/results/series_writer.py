"""Writes a series to a Parquet file on a thread of its own, while the run goes on."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq

from powerctl.errors import writing
from powerctl.models.core.arrays import Floats
from powerctl.results.series import PARQUET_OPTIONS, arrow_schema, to_arrow


class SeriesWriter:
    """One block is written at a time, so memory stays flat. Its failure is raised with the next."""

    def __init__(self, path: Path, names: list[str]) -> None:
        self.path, self._schema = path, arrow_schema(names)
        self._writer: pq.ParquetWriter | None = None
        self._thread = ThreadPoolExecutor(1, "powerctl-series")
        self._writing: Future[None] | None = None

    def add(self, block: Floats) -> None:
        """Begin to write rows, which must not change after this."""
        self._wait()
        self._writing = self._thread.submit(self._write, self._opened(), block)

    def close(self, block: Floats) -> None:
        """Write any last rows and finish the file. An interrupted call can be made again."""
        self._wait()
        self._thread.shutdown()
        writer = self._opened()
        if len(block):
            self._write(writer, block)
        with writing(self.path):
            writer.close()

    def _opened(self) -> pq.ParquetWriter:
        if self._writer is None:
            with writing(self.path):
                self._writer = pq.ParquetWriter(self.path, self._schema, **PARQUET_OPTIONS)
        return self._writer

    def _write(self, writer: pq.ParquetWriter, block: Floats) -> None:
        with writing(self.path):
            writer.write_table(to_arrow(self._schema, block))

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()
