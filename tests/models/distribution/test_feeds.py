import math

import pytest

import powerctl

TAU_S, TRIP_HEAT = 120, 1.05**2


def feeds(rating_mw, names="ab"):
    return {f"feeds.{name}.rating_mw": rating_mw for name in names} | {
        "buildings.hall.feeds": list(names)
    }


def lose(target, at_s=5, **keys):
    return {"kind": "feed_loss", "target": target, "at_s": at_s} | keys


@pytest.fixture(scope="module")
def load_mw(watch):
    return watch({"run.duration_s": 1}).at(0).grid_mw


def test_live_feeds_share_the_load_and_the_meter_sees_no_change(watch, load_mw):
    run = watch(feeds(9, "abc"), lose("a", duration_s=10))
    shares = [run.at(at)[f"feed.{name}.power_mw"] / load_mw for at in (4, 5, 15) for name in "abc"]
    assert shares == pytest.approx([1 / 3] * 3 + [0, 0.5, 0.5] + [1 / 3] * 3)
    assert run.series.grid_mw.to_numpy() == pytest.approx(load_mw)
    assert run.emulator.telemetry().readings["feed.b.power_mw"] == pytest.approx(load_mw / 3)


def test_the_survivor_trips_on_its_heat_and_the_racks_drop(flat, load_mw):
    result = powerctl.run(flat(feeds(load_mw / 1.8), lose("a")))
    trip, dropped = result.summary["failures"][:2]
    left_s = TAU_S * math.log((1.8**2 - 0.9**2) / (1.8**2 - TRIP_HEAT))
    assert (trip["kind"], trip["where"]) == ("breaker_trip", "b")
    assert trip["at_s"] == pytest.approx(5 + left_s, abs=0.1)
    assert "after the last feed was lost" in dropped["detail"]
    assert result.summary["breaker_trips"] == 1 and result.summary["energy_balance_error"] < 1e-6
    assert result.timeseries.grid_mw.iloc[-1] == 0
    assert result.devices.set_index("id").peak_share[["a", "b"]].tolist() == pytest.approx(
        [0.9, 1.8]
    )


def test_a_trip_cascades_to_another_buildings_feed(watch, load_mw):
    keys = feeds(load_mw / 1.8) | {"feeds.c.rating_mw": load_mw / 1.8, "run.duration_s": 60}
    keys |= {"buildings.annex": {"racks": 16, "cooling": "none", "feeds": ["b", "c"]}}
    run = watch(
        keys | {"feeds.b.rating_mw": load_mw * 1.05, "breakers.building_tau_s": 20}, lose("a")
    )
    tripped = [each.target for each in run.emulator.plant.log if each.kind == "breaker_trip"]
    assert tripped[0] == "b" and len(run.times("feeds_lost")) == 1  # the job stalls, which saves c
    assert run.at(59)["feed.c.power_mw"] == pytest.approx(run.at(59).grid_mw)


@pytest.mark.parametrize(("share", "sustained"), [(1.04, True), (1.06, False)])
def test_a_feed_on_its_way_to_a_trip_is_not_sustained(flat, load_mw, share, sustained):
    summary = powerctl.run(flat(feeds(load_mw / share) | {"run.step_s": 0.1}, lose("a"))).summary
    assert summary["holds"] and summary["sustained"] == sustained
    for threat in summary["outlook"]["threats"]:
        left_s = TAU_S * math.log(0.75 * share**2 / (share**2 - TRIP_HEAT))
        assert (threat["where"], threat["in_s"]) == ("b", pytest.approx(left_s - 35, abs=1))


@pytest.mark.parametrize(
    ("keys", "events", "words"),
    [
        (feeds(9) | {"buildings.hall.feeds": ["a", "bb"]}, [], "Did you mean 'b'"),
        (feeds(9) | {"buildings.hall.feeds": ["a", "a"]}, [], "listed twice"),
        ({"buildings.hall.feeds": ["a"]}, [], r"Add \[feeds.a\]"),
        (feeds(9), [lose("hall")], "no feed is named 'hall'"),
        ({}, [lose(None)], "the site has no feeds"),
    ],
)
def test_mistakes_are_named(flat, keys, events, words):
    with pytest.raises(powerctl.InputError, match=words):
        flat(keys, *events)
