"""The utility's meter, and its trailing mean against the ceiling."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, Record, Records, record_type
from powerctl.models.core.compiled import inlined
from powerctl.models.core.device import J_PER_MWH, Device, Fields, Opening, Poll
from powerctl.models.core.ledger import LOAD, SOURCE, UNSERVED, Channel, book
from powerctl.models.core.spec import Spec

METER = record_type(
    floats="""grid_window_w load_window_w load_peak_w window_peak_w grid_peak_w over_peak_w
        export_sum_w""",
    ints="over_ticks over_first_tick unserved_first_tick",
)
"""`load_*` is the load behind site storage. A `*_first_tick` is -1 until that happens."""


class Readings(NamedTuple):
    record: Records
    window_w: Floats  # a ring of [meter, load]
    places: tuple[int, ...]


class Meter(Device):
    name, channels = "meter", (Channel("grid_mw", SOURCE), LOAD, UNSERVED)

    def build(self, spec: Spec) -> Readings:
        record = np.zeros(1, METER)
        record["over_first_tick"] = record["unserved_first_tick"] = -1
        window_w = np.zeros((spec.run.period_ticks(spec.site.ceiling_window_s), 2))
        return Readings(record, window_w, self.places)

    def settle(self, opening: Opening) -> None:
        record, supplied_w = self.state.record, opening.load_w - opening.supplied_w
        grid_w = supplied_w - opening.generation_w
        judged_w = opening.generation_w if opening.islanded else grid_w
        # Stores may have flattened the steps before the run, so only a dip in them is counted.
        dip_j = np.minimum(opening.earlier_s, 0.0) * (opening.peak_w - opening.load_w)
        dip_w = -np.diff(dip_j) / self.spec.run.step_s - opening.earlier_pause_w
        self.state.window_w[:] = np.add.outer(dip_w, (judged_w, opening.load_w))
        judged_w, load_w = judged_w + dip_w.mean(), opening.load_w + dip_w.mean()
        record["grid_window_w"], record["load_window_w"] = judged_w, load_w
        self._opening_generation_w = opening.load_w if opening.islanded else opening.generation_w
        record["window_peak_w"], record["grid_peak_w"] = judged_w, min(grid_w, 0.0)
        record["load_peak_w"], self.shared.ledger.last[self.places[0]] = opening.peak_w, grid_w

    def layout(self) -> Fields:
        window_s = self.spec.site.ceiling_window_s
        return {"limits": self.shared.inputs["limits"], "ceiling_window_s": window_s}

    def poll(self, poll: Poll) -> Fields:
        ledger, peak_w, place = self.shared.ledger, self.state.record["load_peak_w"], self.places[0]
        settled_w = ledger.last[self.places[1]] - self._opening_generation_w
        mean_w = poll.mean("grid", ledger.totals[place], settled_w)
        grid_w = mean_w if poll.averaged else ledger.last[place]
        scale = poll.noisy_mw.item(0)
        fields = {"grid_mw": float(grid_w) * scale, "load_peak_mw": peak_w.item() * scale}
        window_w = self.state.record["window_peak_w"]
        fields["meter_peak_mw"] = window_w.item() / 1e6
        peak_w[0], window_w[0] = 0.0, self.state.record["grid_window_w"].item()
        return fields

    def read(self, polled: Fields) -> Fields:
        return {"meter_mw": self.shared.ledger.last.item(self.places[0]) * 1e-6}

    def import_mean_mw(self) -> float:
        """Return the mean of what it has taken from the utility, with any export counted as 0."""
        export_mw = self.state.record["export_sum_w"].item() / 1e6 / max(self.shared.tick, 1)
        return self.shared.mean_mw("grid_mw") + export_mw

    def figures(self) -> Fields:
        shared, record = self.shared, self.state.record[0]
        return {
            "grid_peak_mw": float(record["grid_peak_w"] / 1e6),
            "grid_mean_mw": shared.mean_mw("grid_mw"),
            "over_ceiling_s": shared.spec.run.seconds(int(record["over_ticks"])),
            "unserved_mwh": shared.total_j("unserved_mw") / J_PER_MWH,
        }


@inlined
def step_meter(meter: Readings, bus: Record, allowed_w: float, tick: int, values: Floats) -> None:
    """Judge the mean of the meter over the last `site.ceiling_window_s` against what is allowed.

    Where the site has no utility at all, the generators' output takes the meter's place.
    """
    grid_w, load_w = bus.import_w, bus.load_w
    judged_w = bus.generation_w if bus.permanent_island else grid_w
    record, window_w, slot = meter.record[0], meter.window_w, tick % len(meter.window_w)
    book(values, meter.places, (grid_w, load_w))
    record.grid_window_w += (judged_w - window_w[slot, 0]) / len(window_w)
    record.load_window_w += (load_w - window_w[slot, 1]) / len(window_w)
    window_w[slot, 0], window_w[slot, 1] = judged_w, load_w
    record.export_sum_w += max(-grid_w, 0.0)
    record.grid_peak_w = max(record.grid_peak_w, grid_w)
    record.load_peak_w = max(record.load_peak_w, record.load_window_w)
    record.window_peak_w = max(record.window_peak_w, record.grid_window_w)
    if record.grid_window_w > allowed_w * (1 + 1e-9):  # the running mean carries rounding
        record.over_ticks += 1
        record.over_peak_w = max(record.over_peak_w, record.grid_window_w - allowed_w)
        if record.over_first_tick < 0:
            record.over_first_tick = tick
    if values[meter.places[2]] > 0.0 and record.unserved_first_tick < 0:
        record.unserved_first_tick = tick
