"""What a reader should know of a run's feeds, backup and dips."""

from collections.abc import Container, Iterator
from itertools import compress

import numpy as np

from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario

_SITE_OFF_MAINS = ("utility_loss", "dip_transfer", "voltage_collapse", "island_blackout")
WARM_K = 0.5  # over its setpoint, water would have the chillers running


def backup_warnings(plant: Plant, scenario: Scenario) -> Iterator[str]:
    happened, buildings = {each.kind for each in plant.log}, scenario.buildings
    listed = {name for keys in buildings.values() for name in keys.feeds}
    if idle := [name for name in scenario.feeds if name not in listed]:
        yield (
            f"No building lists these feeds, so they carry nothing: {', '.join(idle)}. "
            "Name them in buildings.NAME.feeds."
        )
    if overloaded := dict.fromkeys(
        each.target for each in plant.log if each.kind == "ups_overload"
    ):
        yield (
            f"The UPS of {', '.join(overloaded)} was overloaded, and protected nothing in that "
            "time. Raise its power_mw."
        )
    yield from _over_their_rating(plant, overloaded)
    if short := dict.fromkeys(each.target for each in plant.log if each.kind == "ups_cut_short"):
        yield (
            f"The UPS of {', '.join(short)} ran out during its walk-in, so its supply took the "
            "rest of the load in one step. Raise its energy_mwh."
        )
    yield from _hidden_overshoot(plant, scenario)
    yield from _covered_by_other_backup(plant)
    for name, each in plant.devices["standby"].figures()["standby"].items():
        if each["trips"]:
            yield (
                f"The standby generators of {name} tripped, with up to {each['peak_share']:.0%} of "
                "their rating on them. Raise their power_mw, or soften the step in their load."
            )
        elif each["peak_share"] > 1:
            yield (
                f"The standby generators of {name} carried up to {each['peak_share']:.0%} of their "
                f"rating, and slowed to {each['frequency_min_hz']:.1f} Hz. They trip here only on "
                "low frequency, so check their overload rating."
            )
    if "dip_transfer" in happened and not all(keys.standby for keys in buildings.values()):
        bare = ", ".join(name for name, keys in buildings.items() if not keys.standby)
        yield (
            f"The dip counter took the site off the mains, and there are no standby generators "
            f"in {bare}. Add [buildings.NAME.standby], or leave out dips_to_transfer."
        )
    given = sum(each.kind == "voltage_dip" for each in plant.log)
    if "dip_transfer" in happened and (counted := plant.state.dip_counter.now["dips"][0]) > given:
        yield (
            f"The dip counter saw {counted} dips in {given} voltage_dip events, because the site's "
            "own load moves its voltage. Check ride_through.dip_pu and dip_hysteresis_pu."
        )
    if happened & {*_SITE_OFF_MAINS, "feeds_lost", "supplies_dropped"}:
        yield from unpaid_fans(scenario)
    yield from _waiting_chillers(plant)
    if plant.metered:
        yield from _shared_by_nameplate(plant, scenario)
    has_batteries = any(keys.rack_battery or scenario.rack_battery for keys in buildings.values())
    if plant.metered and has_batteries and happened & {*_SITE_OFF_MAINS, "feeds_lost"}:
        yield (
            "A site trace has no racks, so their batteries carry none of its load in an outage. To "
            "count them, use the scope gpu or node."
        )
    if "voltage_dip" in happened and plant.metered:
        yield (
            "A site trace has no racks whose supplies could drop out, so it draws its load through "
            "any dip. To see what a dip does to the racks, use the scope gpu or node."
        )
    step_s = scenario.run.step_s
    dips_s = [each.duration_s for each in scenario.events if each.kind == "voltage_dip"]
    if any(each is not None and each < step_s for each in dips_s):
        yield (
            f"A dip that is shorter than run.step_s lasts a whole step of {step_s:g} s, which "
            "overstates it. Lower run.step_s."
        )


def unpaid_fans(scenario: Scenario) -> Iterator[str]:
    """The warning for a site whose air-cooled racks have been on their own batteries."""
    if on_batteries := [
        name
        for name, keys in scenario.buildings.items()
        if keys.cooling == "air" and (keys.rack_battery or scenario.rack_battery) and not keys.ups
    ]:
        yield (
            f"The rack batteries of {', '.join(on_batteries)} are not charged for the servers' "
            "fans, which draw up to cooling.air.server_fan_share of the nameplate. Allow for that."
        )


def _over_their_rating(plant: Plant, overloaded: Container[str]) -> Iterator[str]:
    """A UPS whose overload timer never runs out holds, even if every step takes it over."""
    units = plant.devices["ups"].figures()["ups"]
    shares = {name: each["load_peak_share"] for name, each in units.items()}
    if over := [name for name in units if shares[name] > 1 and name not in overloaded]:
        peak_share = max(shares[name] for name in over)
        yield (
            f"The UPS of {', '.join(over)} carried up to {peak_share:.1%} of its "
            "rating, and stayed on line only through its overload allowance. Ask its maker whether "
            "such peaks may repeat, or raise its power_mw."
        )


def _hidden_overshoot(plant: Plant, scenario: Scenario) -> Iterator[str]:
    gpu, units = scenario.gpu, plant.devices["ups"].figures()["ups"]
    hidden = 0 < gpu.overshoot_s < scenario.run.step_s
    if not (hidden and any(each.steps for each in scenario.jobs.values())):
        return
    least_share = 1 / (1 + gpu.overshoot_share)
    if near := [name for name in units if least_share < units[name]["load_peak_share"] <= 1]:
        yield (
            f"The UPS of {', '.join(near)} is near its rating, and run.step_s averages away the "
            f"GPUs' overshoot of {gpu.overshoot_s:g} s, which may take it over. To see its true "
            f"peak, lower run.step_s to {gpu.overshoot_s / 2:g} or less."
        )


def _covered_by_other_backup(plant: Plant) -> Iterator[str]:
    """With no load lost, the verdict does not name the backup that gave out on the way."""
    if plant.state.meter.record[0]["unserved_first_tick"] >= 0:
        return
    if emptied := [each for each in plant.log if each.kind == "ups_empty"]:
        names = ", ".join(dict.fromkeys(each.target for each in emptied))
        yield (
            f"The UPS of {names} ran out, first at {emptied[0].time_s:,g} s, although no load was "
            "lost. Raise its energy_mwh."
        )
    blackout = next((each for each in plant.log if each.kind == "island_blackout"), None)
    if blackout and not plant.spec.is_island:
        yield (
            f"The island blacked out at {blackout.time_s:,g} s, and only the buildings' own backup "
            f"kept the load on: {blackout.detail}."
        )


def _shared_by_nameplate(plant: Plant, scenario: Scenario) -> Iterator[str]:
    tables = scenario.buildings.values()
    one_lost = any(e.kind == "utility_loss" and e.target not in ("", "site") for e in plant.log)
    equipped = any(keys.feeds or keys.ups or keys.standby for keys in tables)
    if len(scenario.topology.tables) > 1 and (equipped or one_lost):
        yield (
            "A site trace does not say which building drew the power, so it is shared by the "
            "racks' nameplate. The load on each feed, UPS and set of standby generators is only "
            "as right as that."
        )
    if any(keys.ups and not keys.ups.carries_cooling for keys in tables):
        yield (
            "A site trace does not tell cooling from IT load, so each UPS carries its building's "
            "cooling too. That overstates its load, and understates how long it lasts."
        )


def _waiting_chillers(plant: Plant) -> Iterator[str]:
    """Chillers that restart on warm water run flat out, which is often a supply's highest load."""
    due_s, water = plant.devices["cooling"].chillers_due_s(), plant.state.cooling.buildings
    needed = np.isfinite(due_s) & (water["water_c"] > water["water_setpoint_c"] + WARM_K)
    if needed.any():
        names = ", ".join(compress(plant.spec.topology.building_ids, needed))
        yield (
            f"The chillers of {names} had yet to restart as the run ended, so its peaks leave out "
            f"their return. Run well past {plant.time_s + due_s[needed].max():,.0f} s before you "
            "size a supply."
        )
