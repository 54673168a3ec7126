"""The thermal model against makers' ratings and other people's code."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.models.cooling import aalc, fluids, moist_air
from powerctl.models.cooling.chip import plate_w_k
from powerctl.models.cooling.exchanger import Exchanger, counterflow, crossflow, look_up
from powerctl.models.cooling.facility import Facility
from powerctl.models.cooling.rejection import cooler_w_k
from tests.validation.record import CALIBRATION, agrees

# One rack that gives exactly `rack_kw` to its coolant.
BARE = {"jobs.pretrain.swing": 0, "buildings.hall.racks": 1, "run.step_s": 0.1}


def rack_of(rack_kw, gpus=72, **more):
    platform = {"rack_kw": rack_kw, "gpu_limit_w": 1400, "gpus": gpus, "spare_gpus": 0}
    return BARE | {"platforms.clemente": platform | {"liquid_share": 1} | more}


def loop_after(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.plant.state.cooling.loops[0]


@pytest.mark.parametrize(
    ("supply_c", "flow_l_min"), [(25, 59), (30, 71), (35, 89), (40, 119), (45, 177)]
)
def test_lenovos_flows_return_at_55(site, supply_c, flow_l_min):
    keys = rack_of(135, liquid_share=0.9, plate_w_k=200) | {
        "buildings.hall.cooling": "facility",
        "buildings.hall.racks_per_row": 1,
        "buildings.hall.cdus_per_row": flow_l_min / 60 * 1.014 / 20.6,
        "cooling.supply_c": supply_c,
        "cooling.facility.water_offset_k": 10,
        "weather.dry_bulb_c": 0,
    }
    loop = loop_after(site(keys))
    assert loop["supply_c"] == approx(supply_c, abs=0.01)
    agrees("Return temperature at Lenovo's five GB300 flows", loop["return_c"], 55, "°C", abs=1)


def cdu_loop(site, heat_kw, unit, water_c, pump_speed=1.0):
    """A CDU with its valve wide open, because its setpoint is the water's temperature."""
    keys = rack_of(heat_kw, gpus=1) | {
        "buildings.hall.cooling": "facility",
        "buildings.hall.racks_per_row": 1,
        "buildings.hall.cdus_per_row": unit.pop("units", 1),
        "cooling.supply_c": water_c,
        "cooling.pump_speed_share": pump_speed,
        "cooling.facility": unit | {"water_offset_k": 0},
        "weather.dry_bulb_c": -10,
    }
    return loop_after(site(keys))


@pytest.mark.parametrize(
    ("heat_kw", "approach_k", "flow_kg_s", "water_kg_s"),
    [(2000, 3, 31.48, 32.30), (1368, 4, 20.6, 20.6)],
    ids=["deschutes", "xdu1350"],
)
def test_a_cdu_at_its_rating(site, heat_kw, approach_k, flow_kg_s, water_kg_s):
    unit = {
        "cdu_rating_kw": heat_kw,
        "cdu_approach_k": approach_k,
        "cdu_flow_kg_s": flow_kg_s,
        "cdu_water_kg_s": water_kg_s,
        "cdu_pump_kw": 0,
    }
    agrees(
        "Supply of Google's Deschutes and Vertiv's XDU1350 CDUs at their ratings",
        cdu_loop(site, heat_kw, unit, 25)["supply_c"],
        25 + approach_k,
        "°C",
        CALIBRATION,
        abs=0.02,
    )


def test_the_modelica_buildings_cdu_off_design(site):
    """Half of the example's plant, since a rack is limited to 5 MW."""
    unit = {
        "units": 0.5,
        "cdu_rating_kw": 6336,
        "cdu_approach_k": 6,
        "cdu_flow_kg_s": 6336e3 / 5 / fluids.COOLANT_J_KG_K,
        "cdu_water_kg_s": 6336e3 / 5 / fluids.COOLANT_J_KG_K,
        "cdu_pump_kw": 70 / 0.906**3,
    }
    loop = cdu_loop(site, 6336 / 2, unit, 36, pump_speed=0.906)
    agrees(
        "Supply and return of the Modelica Buildings CDU, off design",
        (loop["supply_c"], loop["return_c"]),
        (42.19, 47.71),
        "°C",
        abs=0.2,
    )


def test_the_bac_dry_cooler_at_its_rating():
    keys = Facility()
    table = keys.cooler(2931e3).table(1)
    agrees(
        "Heat rejected by a BAC dry cooler at its rating",
        cooler_w_k(keys, table, 1.0, 1.0) * (46.1 - 35),
        2931e3,
        "W",
        CALIBRATION,
        rel=1e-3,
    )
    assert cooler_w_k(keys, table, 1.0, 0.0) * (46.1 - 35) == approx(0.125 * 2931e3, rel=1e-3)
    assert keys.cooler_fan_share * 2931 == approx(117.7, rel=0.02)


@pytest.mark.parametrize("ntu", [0.1, 1, 4])
@pytest.mark.parametrize("ratio", [0.05, 0.6, 1])
def test_effectiveness_against_ht(ntu, ratio):
    from ht import effectiveness_from_NTU

    agrees(
        "Counterflow effectiveness, against `ht`",
        counterflow(ntu, ratio),
        effectiveness_from_NTU(ntu, ratio, "counterflow"),
    )
    same = effectiveness_from_NTU(ntu, ratio, "crossflow approximate")
    assert crossflow(ntu, ratio) == approx(same)
    agrees(
        "Our crossflow approximation, against the exact one in `ht`",
        crossflow(ntu, ratio),
        effectiveness_from_NTU(ntu, ratio, "crossflow"),
        rel=0.04,
    )


def test_a_table_follows_its_exchanger_and_never_beats_the_second_law():
    unit = Exchanger(counterflow, 1368e3, 4, 80e3, 90e3, 0.5)
    hot, cold = np.random.default_rng(0).uniform(0, 1, (2, 2000))
    read_w_k, exact_w_k = look_up(unit.table(1), hot, cold), unit.conductance_w_k(hot, cold)
    flowing = np.minimum(hot, cold) > 0.2
    assert read_w_k[flowing] == approx(exact_w_k[flowing], rel=2e-3)
    assert (read_w_k <= np.minimum(80e3 * hot, 90e3 * cold)).all()


@pytest.mark.slow
def test_fluids_against_coolprop():
    from CoolProp.CoolProp import PropsSI

    def at(name, fluid, celsius):
        return PropsSI(name, "T", 273.15 + celsius, "P", 101325, fluid)

    assert at("D", "INCOMP::MPG[0.25]", 40) == approx(fluids.COOLANT_KG_M3, rel=5e-3)
    agrees(
        "Heat capacity of the coolant, against CoolProp",
        fluids.COOLANT_J_KG_K,
        at("C", "INCOMP::MPG[0.25]", 40),
        "J/kg K",
        rel=5e-3,
    )
    assert at("D", "Air", 30) * at("C", "Air", 30) == approx(fluids.AIR_J_M3_K, rel=5e-3)
    liquid_j, vapour_j = PropsSI("H", "T", 298.15, "Q", [0, 1], "Water")
    assert vapour_j - liquid_j == approx(fluids.EVAPORATION_J_KG, rel=5e-3)


@pytest.mark.parametrize("pressure_pa", [101325, 84000])
def test_moist_air_against_coolprop(pressure_pa):
    from CoolProp.HumidAirProp import HAPropsSI

    for dry_c, share in [(-20, 0.7), (-3, 0.9), (10, 0.6), (25, 0.57), (35, 0.4), (45, 0.1)]:
        wet_c, dew_c = (
            HAPropsSI(name, "T", dry_c + 273.15, "R", share, "P", pressure_pa) - 273.15
            for name in "BD"
        )
        agrees(
            "Wet bulb, against CoolProp",
            moist_air.wet_from_dew_c(dry_c, dew_c, pressure_pa),
            wet_c,
            "°C",
            abs=0.05,
        )
        assert moist_air.dew_from_wet_c(dry_c, wet_c, pressure_pa) == approx(dew_c, abs=0.15)
        assert moist_air.dew_from_humidity_c(dry_c, share) == approx(dew_c, abs=0.05)


def test_the_cold_plate_against_ocps_curve(shared_data):
    curve = pd.read_csv(shared_data / "cooling/ocp_cold_plate_resistance.csv")
    curve = curve[(curve.fluid == "PG25") & (curve.flow_L_min >= 0.7)]
    resistance_k_w = 1 / plate_w_k(63, curve.flow_L_min.to_numpy() * fluids.W_K_PER_L_MIN)
    agrees(
        "Resistance of OCP's cold plate, with a UA of 63 W/K",
        resistance_k_w,
        curve.case_to_inlet_K_per_W.to_numpy(),
        "K/W",
        CALIBRATION,
        rel=0.032,
    )


def test_the_fan_tables_are_metas(shared_data):
    for source, up_to_c, duty in pd.read_csv(
        shared_data / "cooling/meta_aalc_fan_table.csv"
    ).to_numpy():
        coolant = aalc.COOLANT_DUTIES[np.searchsorted(aalc.COOLANT_EDGES_C, up_to_c)]
        assert (aalc.air_duty(up_to_c) if source == "air_inlet" else coolant) == duty / 100
