"""Gathers the readings into one `Telemetry`."""

from typing import TYPE_CHECKING

import numpy as np

from powerctl.models.core.signals import JobReading, JobState, RackReadings, StoreReading, Telemetry
from powerctl.models.plant.series import COLUMN

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant

_JOB_FIELDS = ["scheduled", "ended", "pauses", "stalled", "cap_mean_w"]


def job_state(scheduled: bool, ended: bool, pauses: int, stalled: bool) -> JobState:
    if ended:
        return "finished"
    if not scheduled:
        return "waiting"
    if pauses:
        return "paused"
    return "stalled" if stalled else "running"


class TelemetryReader:
    def __init__(self, plant: "Plant") -> None:
        self._plant = plant
        self._outages = plant.state.tree.feeds["outages"]
        self._store_outages = {
            "capacitor": plant.state.capacitors.outages,
            "rack_battery": plant.state.batteries.outages,
            "site_storage": plant.state.site_store.state["outages"],
        }
        self._jobs = plant.state.workload.jobs[_JOB_FIELDS]  # a view, made once: it is slow to make

    def read(self) -> Telemetry:
        plant = self._plant
        spec, state, tick = plant.spec, plant.state, plant.tick
        poll, last = plant.poller.arrived(tick), state.last_row.tolist()
        time_s = spec.run.seconds(tick)
        ceiling = plant.ceiling.outlook(tick)
        store = state.site_store.state[0]
        jobs = {
            name: JobReading(job_state(*now[:4]), now[4], *polled)
            for name, now, polled in zip(spec.jobs, self._jobs.tolist(), poll.jobs, strict=True)
        }
        racks, heat = None, poll.temperatures
        if spec.sensors.rack_detail:
            racks = RackReadings(poll.rack_kw, state.racks.cap_w.copy(), heat.rack_gpu_c)
        return Telemetry(
            time_s=time_s,
            layout=plant.layout,
            poll=poll.number,
            poll_s=plant.poller.period_s,
            grid_mw=poll.grid_mw,
            load_peak_mw=poll.load_peak_mw,
            device_mw=poll.device_mw,
            device_hidden_mw=poll.hidden_mw,
            device_age_s=time_s - poll.read_at_s,
            meter_mw=last[COLUMN.grid_mw],
            ceiling_mw=ceiling.now_mw,
            next_ceiling_mw=ceiling.next_mw,
            next_ceiling_in_s=ceiling.in_s,
            next_ceiling_ramp_s=ceiling.ramp_s,
            utility_lost=bool(self._outages.any()),
            jobs=jobs,
            stores={
                name: StoreReading(
                    last[getattr(COLUMN, f"{name}_mw")],
                    last[getattr(COLUMN, f"{name}_soc")],
                    1 - np.count_nonzero(outages := self._store_outages[name]) / len(outages),
                )
                for name in plant.layout.stores
                if getattr(spec, name).enabled
            },
            site_storage_setpoint_mw=float(store["setpoint_w"]) / 1e6,
            site_storage_margin_mw=float(store["margin_w"]) / 1e6,
            racks=racks,
            dry_bulb_c=heat.dry_bulb_c,
            wet_bulb_c=heat.wet_bulb_c,
            gpu_max_c=max((each.gpu_max_c for each in heat.buildings.values()), default=0.0),
            supply_max_c=max((each.supply_max_c for each in heat.buildings.values()), default=0.0),
            cooling=dict(heat.buildings),
        )
