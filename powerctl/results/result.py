"""A run's outcome."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from powerctl.results.series import Series
from powerctl.scenario.model import Scenario

if TYPE_CHECKING:
    import plotly.graph_objects as go


@dataclass(eq=False)
class Result:
    scenario: Scenario = field(repr=False)  # with every injected event: running it repeats the run
    summary: dict[str, Any]
    events: pd.DataFrame = field(repr=False)
    series: Series = field(repr=False)  # `timeseries` by column, for a run too long to hold whole

    @cached_property
    def timeseries(self) -> pd.DataFrame:
        """One row a step."""
        return self.series.frame()

    def plot(self) -> "go.Figure":
        """Load, meter, stores, caps and throughput on one time axis."""
        import plotly.graph_objects as go

        from powerctl.report.charts import power_chart

        return go.Figure(power_chart(self))

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write a run folder."""
        from powerctl.results.folder import RunFolder

        with RunFolder(Path(folder), overwrite) as run_folder:
            run_folder.finish(self)
        return Path(folder)
