"""The predictive controller's plan, as plain data."""

from typing import NamedTuple

from powerctl.models.core.arrays import Floats


class Plan(NamedTuple):
    """Every array has a value for each of `times_s`, which are the run's own times.

    `meter_mw`, `load_mw` and `store_mw` are means from that time to the next, and the last repeats.
    The others run straight from each time to the next.
    """

    times_s: Floats
    meter_mw: Floats
    meter_low_mw: Floats  # the band that keeps the grid limits; without any, 0 and the ceiling
    meter_high_mw: Floats
    ceiling_mw: Floats  # less the margins
    load_mw: Floats  # before site storage and generators
    store_mw: Floats  # positive when discharging
    store_soc: Floats  # 0 without a store
    cap_share: dict[str, Floats]  # by job, of the GPUs' limit
    floor_share: dict[str, Floats]  # by job; empty without a GPU floor
