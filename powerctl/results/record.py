"""What a run leaves, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from powerctl.results.breakers import breaker_table
from powerctl.results.series import Series
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario


@dataclass(eq=False)
class RunRecord:
    scenario: Scenario = field(repr=False)  # with every injected event: running it repeats the run
    summary: dict[str, Any]
    events: pd.DataFrame = field(repr=False)
    series: Series = field(repr=False)  # `timeseries` by column, for a run too long to hold whole
    devices: pd.DataFrame = field(default_factory=breaker_table, repr=False)  # by breaker
    inputs: InputFiles = field(default_factory=InputFiles, repr=False)  # as the run read them

    @cached_property
    def timeseries(self) -> pd.DataFrame:
        """One row a step."""
        return self.series.frame()
