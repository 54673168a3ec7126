"""Towers and pads, against published points, closed forms and a measured plant."""

import pytest
from pytest import approx

import powerctl
from powerctl.models.cooling.facility import Facility
from powerctl.models.cooling.tower import tower_heat_w
from tests.validation.record import CALIBRATION, PREDICTION, agrees

WATER_W_K = 1.0918 * 4184 * 0.9956  # the Modelica tower's 1.092 L/s
TOWER = Facility().tower(WATER_W_K * 5.5)
LATENT_L_KWH = 3.6e6 / 2.44e6
PLANT = {"buildings.hall.cooling": "facility", "jobs.pretrain.swing": 0, "run.step_s": 1}
TOWERS = PLANT | {"cooling.facility.rejection": "tower", "cooling.facility.chiller": False}
ESIF_COOLING_SHARE = {-2: 0.032, 2: 0.043, 14: 0.048, 23: 0.044, 35: 0.048}


def summary_of(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.plant.figures()


def test_the_modelica_tower_at_its_design_point():
    heat_w, _ = tower_heat_w(TOWER, WATER_W_K, 1.0, 35.0, 35.0, 25.6)
    case = "Heat rejected by the Modelica Buildings tower at its design point"
    agrees(case, heat_w, WATER_W_K * 5.5, "W", CALIBRATION, rel=0.02)
    assert TOWER.tower_air_kg_s == approx(0.561 * 1.2, rel=0.02)
    assert Facility().tower_fan_share * heat_w == approx(213, rel=0.02)


@pytest.mark.parametrize(
    ("dry_c", "wet_c", "water_c", "fan"),
    [(27.8, 24.1, 35.91, 0.7343), (27.2, 24.29, 36.88, 0.6597), (27.8, 24.85, 37.41, 0.6471)],
)
def test_that_tower_off_design_against_energyplus(dry_c, wet_c, water_c, fan):
    """Three rows of the library's CoolingTower_VariableSpeed_Merkel.dat."""
    heat_w, _ = tower_heat_w(TOWER, 1.089 * 4184, fan, water_c, dry_c, wet_c)
    agrees(
        "Heat rejected by a tower at part speed, against EnergyPlus",
        heat_w,
        25380,
        "W",
        rel=0.02,
    )


def test_a_towers_water_against_the_latent_heat(site):
    """Air that leaves as warm as it came has taken only latent heat. Here it leaves at 33 °C."""
    heat_w, evaporated_kg_s = tower_heat_w(TOWER, WATER_W_K, 1.0, 35.0, 33.0, 25.6)
    case = "Water evaporated by a tower whose cooling is wholly latent, against heat ÷ latent heat"
    agrees(case, evaporated_kg_s * 3.6e6 / heat_w, LATENT_L_KWH, "L/kWh", rel=0.03)

    keys = {"buildings.hall.platform": "san-miguel", "cooling.hall.evaporation": False}
    shares = []
    for dry_c in (0, 25, 40):
        run = summary_of(site(TOWERS | keys | {"weather.dry_bulb_c": dry_c}))
        shares.append(run["evaporated_m3"] / (run["it_mean_mw"] * 40 / 3600) / LATENT_L_KWH)
    assert 0.65 < shares[0] < shares[1] < shares[2] < 1.1  # cold air also takes sensible heat


@pytest.mark.parametrize(("dry_c", "wet_c"), [(5, 2), (25, 19), (42, 22)])
def test_a_towers_water_against_coolprop(dry_c, wet_c):
    """The air leaves saturated, with the heat and the make-up water's enthalpy added to its own."""
    from CoolProp.HumidAirProp import HAPropsSI

    heat_w, evaporated_kg_s = tower_heat_w(TOWER, WATER_W_K, 1.0, 35.0, dry_c, wet_c)
    air = ("T", dry_c + 273.15, "B", wet_c + 273.15, "P", 101325)
    gained_j_kg = (heat_w + evaporated_kg_s * 4184 * 25) / TOWER.tower_air_kg_s
    leaving = HAPropsSI("W", "H", HAPropsSI("H", *air) + gained_j_kg, "R", 1, "P", 101325)
    wanted_kg_s = TOWER.tower_air_kg_s * (leaving - HAPropsSI("W", *air))
    case = "Water evaporated by a tower in cold, mild and dry air, against CoolProp"
    agrees(case, 3600 * evaporated_kg_s, 3600 * wanted_kg_s, "L/h", rel=0.03)


@pytest.mark.parametrize("cycles", [3, 12.8])
def test_blowdown_and_drift(site, cycles):
    scenario = site(TOWERS | {"cooling.facility.cycles_of_concentration": cycles})
    result = powerctl.run(scenario)
    run, valve = result.summary, result.timeseries["building.hall.valve_share"].mean()
    assert run["blowdown_m3"] == approx(run["evaporated_m3"] / (cycles - 1))
    mains_l_s = 16 * 160 / 60 * valve
    assert run["drift_m3"] == approx(8e-5 * mains_l_s * 40 / 1e3, rel=0.05)
    assert run["water_m3"] == approx(run["evaporated_m3"] + run["blowdown_m3"] + run["drift_m3"])
    it_kwh = (result.timeseries.it_mw + result.timeseries.network_mw).sum() / 3.6
    assert run["wue_l_kwh"] == approx(1e3 * run["water_m3"] / it_kwh)


def test_pads_are_wet_only_when_the_fans_are_not_enough(site):
    def water_and_power(rejection, dry_c):
        keys = {"buildings.hall.rejection": rejection, "weather.dry_bulb_c": dry_c}
        run = summary_of(site(PLANT | keys | {"cooling.hall.evaporation": False}))
        return run["water_m3"], run["cooling_mean_mw"]

    assert water_and_power("adiabatic", 25)[0] == 0
    (dry_m3, dry_mw), (wet_m3, wet_mw) = (water_and_power(e, 40) for e in ("dry", "adiabatic"))
    assert dry_m3 == 0 < wet_m3 and wet_mw < dry_mw / 2


def test_fully_wet_pads_evaporate_what_cools_their_air(site):
    keys = {"cooling.facility.rejection": "adiabatic", "cooling.hall.evaporation": False}
    keys |= {"weather.dry_bulb_c": 45, "weather.wet_bulb_c": 35}
    air_w_k = 16 * 121.5e3 / (0.63 * (5.6 + 5.5))
    wanted_m3 = air_w_k * 0.7 * (45 - 35) / 2.44e6 * 40 / 1e3
    assert summary_of(site(PLANT | keys))["evaporated_m3"] == approx(wanted_m3, rel=1e-6)


@pytest.mark.parametrize("dry_c", ESIF_COOLING_SHARE)
def test_a_plant_like_esif(site, dry_c):
    """Only what ESIF says of itself is set: towers, no chiller and a 24 °C supply."""
    keys = {"cooling.supply_c": 24, "weather.dry_bulb_c": dry_c}
    run = summary_of(site(TOWERS | keys))
    share, measured = run["cooling_mean_mw"] / run["it_mean_mw"], ESIF_COOLING_SHARE[dry_c]
    case = f"Cooling ÷ IT power at NREL's ESIF, which has towers and no chiller, at {dry_c} °C"
    agrees(case, share, measured, "", PREDICTION, rel=0.5)
    assert measured / share < 1.5


def test_a_tower_that_cannot_be_built_is_refused(site):
    with pytest.raises(powerctl.InputError, match="lower tower_water_air_ratio"):
        site({"cooling.facility.tower_water_air_ratio": 3})
