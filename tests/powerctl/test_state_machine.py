"""Features meet at random: overlapping events, commands, odd steps, forks and pickles.

Every device joins this test: its table goes in `sites`, its events in `events`, and its commands in
`commands`. Live keys and the stores' limits are found from the scenario and the list of devices.
POWERCTL_EXAMPLES=2000 runs a long search in place of the seeded quick set.
"""

import copy
import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import powerctl
from powerctl.models.plant.devices import EVENTS
from powerctl.scenario import schema
from powerctl.scenario.saving import save_scenario
from powerctl.wire import encode
from tests.strategies import table

TRACE = str(Path(__file__).parents[1] / "fixtures/format-1/node.csv")
LONGEST_EVENT_S = 12
one_of, maybe = st.sampled_from, lambda each: st.none() | each


def between(low, high):
    """Hypothesis favours the ends of a range of floats, and odd values are what we are after."""
    return st.integers(0, 997).map(lambda step: low + (high - low) * step / 997)


JOB = table(
    period_s=between(0.05, 8),
    compute_share=between(0.05, 1),
    swing=between(0, 0.5),
    priority=st.integers(0, 2),
    ramp_s=between(0, 3),
    restart_s=between(0, 4),
    rejoin_s=between(0, 3),
    optional={
        "start_s": between(0, 10),
        "stop_s": between(11, 40),
        "checkpoint_every_s": between(1, 10),
        "notice_s": between(0, 20),
        "notice_error_share": between(-1, 1),
        "mtbi_gpu_h": between(1, 5),
        "replicas": st.integers(1, 3),
        "trace": st.just(TRACE),
        "trace_loop": st.booleans(),
        "floor_share": between(0, 1),
    },
)
GENERATOR = table(
    count=st.integers(1, 4),
    power_mw=between(0.2, 5),
    dispatch_mw=between(0, 0.2),
    governor=one_of(["tgov1", "gast", "ggov1", "degov1"]),
    inertia_s=between(0.5, 6),
    restore_s=maybe(between(1, 30)),
)
DEMAND = table(
    preset=st.just("inference"),
    utilisation=between(0, 1.3),
    burst_share=between(0, 1),
    burst_s=between(1, 20),
    trace=st.none(),
    replicas=st.none(),
)
KINDS = ["dimmer", "three-band", "none", "predictive"]
COOLING = one_of(["aalc", "facility", "none"])
REJECTION = one_of(["dry", "adiabatic", "tower"])

CAPACITOR = table(energy_kj=between(0.01, 200), power_kw=between(1, 200))
RACK_BATTERY = table(
    energy_kwh=between(0.001, 1), power_kw=between(1, 200), initial_soc=between(0, 1)
)
OF_A_BUILDING = {
    "capacitor": CAPACITOR,
    "rack_battery": RACK_BATTERY,
    "feeds": st.lists(one_of("abc"), unique=True),
    "ups": table(
        power_mw=between(0.3, 9),
        energy_mwh=between(1e-4, 0.02),
        carries_cooling=st.booleans(),
        charges_on_standby=st.booleans(),
        walk_in_s=between(0, 3),
        overload_s=between(0.1, 5),
    ),
    "standby": table(power_mw=between(0.3, 9), start_s=between(0.01, 4), return_s=between(0, 4)),
}


@st.composite
def sites(draw):
    hall = table(
        racks=st.integers(6, 40),
        count=st.integers(1, 2),
        cooling=COOLING,
        racks_per_row=st.just(4),
        row_rating_kw=maybe(between(150, 600)),
        optional=OF_A_BUILDING,
    )
    annex = table(
        racks=st.integers(1, 9),
        cooling=COOLING,
        platform=one_of(["catalina", "clemente", "hgx-h100"]),
        optional=OF_A_BUILDING,
    ) | table(
        racks=st.integers(1, 9),
        cooling=st.just("air"),
        platform=st.just("hgx-h100"),
        rejection=maybe(REJECTION),
        optional=OF_A_BUILDING,
    )
    tables = table(
        run=table(
            duration_s=st.just(1000),
            step_s=one_of([0.01, 0.004, 0.03, 0.25, 1]),
            seed=st.integers(0, 9),
        ),
        site=table(ceiling_mw=between(0.3, 9), support_on_backup=st.booleans()),
        buildings=table(hall=hall, annex=annex),
        jobs=table(first=JOB.map(lambda job: job | {"racks": 3}), second=JOB),
        controller=table(kind=one_of(KINDS), period_s=one_of([1, 0.37])),
        sensors=table(
            loss_share=one_of([0, 0.3]), delay_s=between(0, 4), rack_detail=st.booleans()
        ),
        cooling=table(
            facility=table(rejection=REJECTION, chiller=st.booleans()),
            air=table(chiller=st.booleans(), inlet_shutdown_c=one_of([55, 35])),
        ),
        breakers=table(row_tau_s=one_of([421, 5]), building_tau_s=one_of([120, 3])),
        feeds=table(**dict.fromkeys("abc", table(rating_mw=between(0.5, 9)))),
        fleet=table(gpu_repair_s=between(1, 9), rack_repair_s=between(1, 9)),
        optional={
            "capacitor": CAPACITOR,
            "rack_battery": RACK_BATTERY,
            "ride_through": table(
                current_limit_share=between(1, 1.5),
                hold_up_s=one_of([0, 0.02, 0.5]),
                restart_delay_s=between(0, 3),
                walk_in_s=one_of([0, 0.5, 2]),
                dips_to_transfer=maybe(st.integers(1, 3)),
                transfer_s=between(0.1, 9),
            ),
            "site_storage": table(
                energy_mwh=between(1e-5, 0.01), power_mw=between(0.01, 9), delay_s=between(0, 0.3)
            ),
            "utility": table(short_circuit_mva=between(10, 200), transformer_mva=between(5, 30)),
            "generators": table(gas=GENERATOR, optional={"other": GENERATOR}),
            "gpu_floor": table(hold_s=between(0, 5), ramp_up_w_per_s=one_of([20, 900])),
            "maintenance": table(
                train=table(
                    domain_racks=st.integers(1, 3),
                    domain_s=between(1, 6),
                    work=one_of(["firmware", "upkeep"]),
                )
            ),
        },
    )
    tables = draw(tables)
    if "generators" in tables and draw(st.booleans()):
        tables["utility"] = {"connected": False}
    if "site_storage" in tables:
        tables["site_storage"]["grid_forming"] = draw(maybe(st.booleans()))
    tables["jobs"] = dict(sorted(tables["jobs"].items()))  # jobs take racks in this order
    tables["jobs"]["second"]["racks"] = draw(one_of([None, 3]))  # which leaves spares
    for job in tables["jobs"].values():
        job |= draw(DEMAND) if draw(st.integers(0, 2)) == 2 else {}
    if draw(st.integers(0, 7)) == 7:
        tables["jobs"] = {"first": {"trace": TRACE, "trace_scope": "site"}}
        tables.pop("maintenance", None)
    return powerctl.load(tables)


def live_values(scenario):
    """Each live key of the scenario, with values to try. Some conflict, and are refused."""
    for dotted, field, keys, name in schema.keys_of(scenario):
        value = getattr(keys, name)
        if not schema.mark(field, "live"):
            continue
        if dotted == "controller.kind":
            yield dotted, KINDS
        elif dotted == "controller.aim":
            yield dotted, ["peak", "mean"]
        elif isinstance(value, bool):
            yield dotted, [not value, value]
        else:
            yield dotted, [factor * (value or 24) for factor in (0.6, 0.9, 1.3, 0.01)]


def events(scenario):
    places = one_of([None, "hall", "annex", *scenario.topology.ids[1:8]])
    jobs, count = one_of([None, *scenario.jobs]), maybe(st.integers(1, 3))
    by_kind = {
        "pause_job": table(target=jobs),
        "interruption": table(
            target=jobs | places, radius=one_of(["gpu", "rack", "replica", "job"])
        ),
        "burn_in": table(target=jobs | places),
        "ceiling": table(
            ceiling_mw=between(0.1, 9),
            optional=dict.fromkeys(("ramp_s", "notice_s", "grace_s"), between(0, 4)),
        ),
        "set": one_of(list(live_values(scenario))).flatmap(
            lambda each: table(key=st.just(each[0]), value=one_of(each[1]))
        ),
        "utility_loss": table(target=one_of([None, "hall", *scenario.topology.building_ids])),
        "storage_outage": table(target=places | one_of(scenario.STORES)),
        "voltage_dip": table(voltage_pu=one_of([0, 0.3, 0.7, 0.85, 1.15])),
        "frequency_excursion": table(frequency_hz=between(56, 64)),
        "generator_trip": table(target=one_of([None, "gas"]), count=count),
        "feed_loss": table(target=one_of([None, *scenario.feeds])),
        "telemetry_loss": table(target=places),
        "pump_failure": table(target=places, count=count, part=one_of(["racks", "mains"])),
        "fan_failure": table(target=places, count=count, part=one_of(["coils", "hall", "coolers"])),
        "chiller_trip": table(count=count),
        "leak": table(target=places),
    }
    assert {"end", *by_kind} == set(map(schema.kind_of, EVENTS))  # `end_early` is a rule
    kinds = one_of(["utility_loss", "voltage_dip", "set", "set", *by_kind])
    return kinds.flatmap(lambda kind: by_kind[kind].map(lambda keys: keys | {"kind": kind}))


def commands(scenario):
    def by_name(names, values):
        return st.dictionaries(one_of(names), maybe(values), max_size=2)

    setpoint_c, share = between(20, 45), between(0.3, 1)
    setpoints = maybe(setpoint_c) | by_name(["hall", *scenario.topology.building_ids], setpoint_c)
    fields = {
        "gpu_cap_share": maybe(share) | by_name(list(scenario.jobs), share),
        "job_load_share": by_name(list(scenario.jobs), share),
        **dict.fromkeys(("supply_setpoint_c", "water_setpoint_c", "air_setpoint_c"), setpoints),
    }
    if scenario.gpu_floor:
        fields["gpu_floor_share"] = maybe(share) | by_name(list(scenario.jobs), share)
    if store := scenario.site_storage:
        fields["meter_setpoint_mw"] = maybe(between(0, 9))
        power_mw = maybe(between(-store.power_mw, store.power_mw))
        fields |= dict.fromkeys(("site_storage_mw", "site_storage_measured_mw"), power_mw)
    return table(optional=fields).map(lambda given: powerctl.Command(**given))


def assert_same_run(one, other):
    assert np.array_equal(one.series().to_numpy(), other.series().to_numpy())
    assert one.plant.log == other.plant.log
    assert encode(vars(one.telemetry())) == encode(vars(other.telemetry()))
    assert one.plant.figures() == other.plant.figures()


def planned_fields(scenario):
    tables = {"meter_setpoint_mw": scenario.site_storage, "gpu_floor_share": scenario.gpu_floor}
    return [field for field, table in tables.items() if table]


def settings_in_force(emulator):
    return emulator.in_force.tables() | {"events": None}, emulator.plant.in_force.settings


class Site(RuleBasedStateMachine):
    """`main` is the run. `copy` is its latest copy, which is given the same events and commands."""

    main = None

    @initialize(scenario=sites())
    def open(self, scenario):
        self.scenario, self.main = scenario, powerctl.Emulator(scenario)
        self.copy, self.sent, self.checked_rows = self.main.fork(), [], 0

    @rule(data=st.data())
    def end_early(self, data):
        if active := list(self.main.plant.active.values()):
            event = data.draw(one_of(active))
            end = {"kind": "end", "event": event.kind, "target": event.target}
            for emulator in (self.main, self.copy):
                emulator.inject(end | {"began_s": event.at_s})

    @rule(data=st.data(), duration_s=between(0.01, LONGEST_EVENT_S), in_s=maybe(between(0, 2)))
    def inject(self, data, duration_s, in_s):
        event = data.draw(events(self.scenario)) | {"duration_s": duration_s}
        event["at_s"] = in_s and self.main.time_s + in_s
        try:
            self.main.inject(event)
        except powerctl.InputError:
            return  # this site has no such equipment, or the key conflicts with another
        self.copy.inject(event)

    @rule(data=st.data())
    def command(self, data):
        command = data.draw(commands(self.scenario))
        try:
            sent = self.main.plant.tick, command
            self.main.step(command)
        except powerctl.InputError:
            return
        self.copy.step(command)
        self.sent.append(sent)

    @rule(pieces_s=st.lists(between(0, 3), min_size=1, max_size=4))
    def advance(self, pieces_s):
        """The run goes in pieces with a look at its sensors between, and its copy in one."""
        for seconds in pieces_s:
            self.main.advance(seconds)
            self.main.telemetry()
        self.go_to(self.copy, self.main.plant.tick)
        self.copy._owed_steps = self.main._owed_steps

    @rule(
        how=one_of(
            [powerctl.Emulator.fork, copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))]
        )
    )
    def copy_again(self, how):
        self.copy = how(self.main)

    def go_to(self, emulator, tick):
        emulator._owed_steps = 0.0
        emulator.advance((tick - emulator.plant.tick) * self.scenario.run.step_s)

    @invariant()
    def a_copy_repeats_its_parent(self):
        assert_same_run(self.main, self.copy)

    @invariant()
    def energy_and_heat_close(self):
        figures = self.main.plant.figures()
        assert figures["energy_balance_error"] < 1e-6 and figures["heat_balance_error"] < 1e-6
        for job in figures["jobs"].values():
            shares = [job["goodput"], *job["goodput_losses"].values()]
            assert min(shares) > -1e-9 and (sum(shares) == 0 or abs(sum(shares) - 1) < 1e-9)

    @invariant()
    def stores_and_loads_keep_their_limits(self):
        plant, run = self.main.plant, self.main.series()
        assert np.isfinite(run.to_numpy()).all()
        loads = run[["it_mw", "cooling_mw", "network_mw", "loss_mw"]]
        assert (loads >= 0).all(axis=None) and (run.unserved_mw >= 0).all()
        stores_mw = sum(run[f"{name}_mw"] for name in self.scenario.STORES)
        stores_mw += run.ups_mw + run.standby_mw
        assert np.allclose(
            run.grid_mw, loads.sum(axis=1) - stores_mw - run.generation_mw, rtol=0, atol=1e-9
        )
        for device in map(plant.devices.get, plant.layout.stores):
            energy_j, full_j = device.state.energy_j, device.capacities_j()
            assert (energy_j >= -1e-12 * full_j).all() and (energy_j <= (1 + 1e-12) * full_j).all()
        units = plant.state.ups.units
        assert (units["energy_j"] <= (1 + 1e-12) * units["capacity_j"]).all()
        assert (units["energy_j"] >= -1e-12 * units["capacity_j"]).all()

    @invariant()
    def no_store_charges_without_a_supply(self):
        """Step a fork once, and look at the stores of every building that has no supply."""
        twin = self.main.fork()
        twin.act()
        plant, intakes, bus = (
            twin.plant,
            twin.plant.state.intake.buildings,
            twin.plant.state.bus.now,
        )
        fed, live = intakes["fed"].copy(), bus["live"].item()
        live &= bus["islanded"].item() or plant.state.tree.setting.fed.any()  # its generators count
        before = {name: plant.devices[name].state.energy_j.copy() for name in plant.layout.stores}
        self.go_to(twin, plant.tick + 1)
        by_rack = np.repeat(fed | intakes["fed"], self.scenario.topology.building_racks)
        for name, before_j in before.items():
            supplied = by_rack if len(before_j) > 1 else live
            assert (supplied | (plant.devices[name].state.energy_j <= before_j)).all(), name

    def teardown(self):
        if self.main is None:
            return
        self.go_to(self.main, self.main.plant.tick + self.scenario.run.ticks(LONGEST_EVENT_S + 12))
        with tempfile.TemporaryDirectory() as folder:
            save_scenario(self.main.scenario, Path(folder))
            saved, calm = self.replayed(powerctl.load(folder)), self.replayed(self.scenario)
        pd.testing.assert_frame_equal(saved.series(), self.main.series(), check_exact=True)
        assert saved.plant.log == self.main.plant.log
        assert self.main.plant.active == {}
        if self.scenario.controller.kind == "predictive":  # whose plan rests on what has happened
            for each in (self.main, calm):
                each.plant.apply(powerctl.Command(**dict.fromkeys(planned_fields(self.scenario))))
        np.testing.assert_equal(settings_in_force(self.main), settings_in_force(calm))
        assert self.main.telemetry().ceiling_mw == calm.telemetry().ceiling_mw

    def replayed(self, scenario):
        """A saved scenario holds the events. The commands are sent again at their ticks."""
        emulator = powerctl.Emulator(scenario)
        for tick, command in self.sent:
            self.go_to(emulator, tick)
            emulator.step(command)
        self.go_to(emulator, self.main.plant.tick)
        return emulator


EXAMPLES = os.environ.get("POWERCTL_EXAMPLES")
TestSite = Site.TestCase
TestSite.settings = settings(
    max_examples=int(EXAMPLES or 40),
    derandomize=not EXAMPLES,
    phases=[Phase.generate],  # shrinking one failure takes minutes
    stateful_step_count=16,
    suppress_health_check=list(HealthCheck),
)
