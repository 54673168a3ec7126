"""An inference job's keys, and its demand over time.

Demand is a share of what the job's racks can serve uncapped. It is a ring of samples, so a
generated day and a request log both repeat, and the highest demand is known before the run.
"""

from typing import Literal, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.models.core.clock import Run
from powerctl.models.core.compiled import equation
from powerctl.models.core.draws import generator
from powerctl.models.core.parameters import YEAR_S, Parameters, Source, assumed, key, published
from powerctl.models.core.platforms import FASTEST_SPEED, SLOWEST_SPEED, SpeedTable

DAY_S, HOUR_S = 86400.0, 3600.0
INFERENCE_SPEED = [
    [0.25, 0.23],
    [0.5, 0.78],
    [0.625, 0.87],
    [0.75, 0.93],
    [0.875, 0.98],
    [1.0, 1.0],
]
"""Emerald AI's inference on 256 GPUs."""
GENERATED_KEYS = ("daily_swing_share", "peak_hour", "burst_share", "burst_s")


class InferenceKeys(Parameters):
    utilisation: float | None = key(None, ge=0, le=10)
    """Of an inference job: mean demand, as a share of what its racks can serve uncapped."""
    daily_swing_share: float = assumed(0.3, (0.1, 0.6), ge=0, le=1)
    """inference: how far the day's peak is above the mean, as a share of the mean."""
    peak_hour: float = key(15, ge=0, le=24)
    """inference: the local hour of that peak."""
    burst_share: float = assumed(0.05, (0.02, 0.15), ge=0, le=1)
    """inference: standard deviation of the random bursts, as a share of demand."""
    burst_s: float = assumed(30, (10, 300), ge=1, le=HOUR_S)
    """inference: how long a burst takes to build, and to fade."""
    requests: str | None = key(None, path=True)
    """inference: a request log, whose shape replaces the daily shape and the bursts."""
    requests_step_s: float | None = key(None, ge=1e-3, le=DAY_S)
    """Requests are counted over this; default: the log's own interval, or a minute."""
    requests_column: str | None = key(None)
    """The column with each interval's requests; default: detected."""
    requests_unit: Literal["row", "count", "counter", "per_s", "per_min", "per_h"] | None = key(
        None
    )
    """What a row of the log holds; default: detected."""
    requests_time_column: str | None = key(None)
    """Its name or position; default: detected."""
    requests_time_unit: Literal["ns", "us", "ms", "s", "min", "h", "d"] | None = key(None)
    """Of a time column that holds numbers; default: detected."""
    requests_where: str | None = key(None)
    """The rows to keep, as COLUMN=VALUES or COLUMN!=VALUES; default: all."""
    demand_from_s: float | None = key(None, ge=0, le=YEAR_S)
    """inference: how far into its day or its log the run opens; default: by run.start_time."""
    base_power_share: float = published(0.71, Source.NLR_INFERENCE, (0.5, 0.8), gt=0, le=1)
    """inference: its racks' load under a trickle of requests ÷ their saturated load."""
    wake_share: float = assumed(0.033, (0.005, 0.033), gt=0, le=1)
    """inference: under this demand its GPUs begin to idle, and their draw falls in a line."""
    capacity_by_cap: SpeedTable = assumed(INFERENCE_SPEED, (SLOWEST_SPEED, FASTEST_SPEED))
    """inference: rising [cap ÷ limit, capacity] pairs; speed_by_cap replaces it."""

    @property
    def serves(self) -> bool:
        return self.utilisation is not None


class DemandShape(NamedTuple):
    """Samples that each stand for one interval, and have a mean of 1."""

    level: Floats
    interval_s: float
    edge_share: float  # of an interval: the time in which one sample gives way to the next
    from_s: float  # where the run opens

    @property
    def peak_s(self) -> float:
        """When the highest sample comes."""
        return (float(self.level.argmax()) + 0.5) * self.interval_s


STEADY = DemandShape(np.ones(1), DAY_S, 1.0, 0.0)


def generated_day(name: str, keys: InferenceKeys, run: Run) -> DemandShape:
    """Return (1 + swing × cos(2π (t − peak) ÷ day)) × burst, from midnight.

    A burst is a log-normal draw with a mean of 1, made afresh every `burst_s`.
    """
    count = round(DAY_S / keys.burst_s)
    from_peak = (np.arange(count) + 0.5) / count - keys.peak_hour / 24
    sigma = np.sqrt(np.log1p(keys.burst_share**2))
    bursts = generator(run.seed, f"bursts of {name}").lognormal(0, sigma, count)
    level = (1 + keys.daily_swing_share * np.cos(2 * np.pi * from_peak)) * bursts
    from_s = run.time_of_day_s if keys.demand_from_s is None else keys.demand_from_s
    return DemandShape(level / level.mean(), DAY_S / count, 1.0, from_s)


@equation
def demand_at(samples: Floats, position: float, edge_share: float) -> float:
    """Return the demand at a position, which counts intervals from the start of the first."""
    from_middle = max(position - 0.5, 0.0)
    index = int(from_middle)
    along = min(max((from_middle - index - 0.5) / edge_share + 0.5, 0.0), 1.0)
    here = samples[index % len(samples)]
    return here + along * (samples[(index + 1) % len(samples)] - here)
