"""A run's outcome as users get it: a record that can draw and save itself."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from powerctl.engine.folder import RunFolder, read_folder
from powerctl.results.record import RunRecord

if TYPE_CHECKING:
    import plotly.graph_objects as go


class Result(RunRecord):
    def plot(self) -> "go.Figure":
        """Load, meter, stores, caps and throughput on one time axis."""
        import plotly.graph_objects as go

        from powerctl.report.charts import power_chart

        return go.Figure(power_chart(self))

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write a run folder."""
        with RunFolder(Path(folder), overwrite) as run_folder:
            run_folder.finish(self)
        return Path(folder)


def open_run(folder: str | os.PathLike[str]) -> Result:
    """Read a run folder back."""
    return Result(**vars(read_folder(Path(folder))))
