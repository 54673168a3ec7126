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


def test_trips_cascade_from_feed_to_feed(watch, load_mw):
    """Feed b goes from 90 % to 135 %. The larger c goes from 80 % to 120 %, and then 240 %."""
    keys = feeds(load_mw / 2.7, "abc") | {"feeds.c.rating_mw": load_mw / 2.4, "run.duration_s": 80}
    run = watch(keys, lose("a"))
    first_s = TAU_S * math.log((1.35**2 - 0.9**2) / (1.35**2 - TRIP_HEAT))
    heat = 1.2**2 + (0.8**2 - 1.2**2) * math.exp(-first_s / TAU_S)
    then_s = TAU_S * math.log((2.4**2 - heat) / (2.4**2 - TRIP_HEAT))
    assert run.times("breaker_trip") == pytest.approx([5 + first_s, 5 + first_s + then_s], abs=0.2)
    assert run.times("feeds_lost") == run.times("breaker_trip")[1:]


@pytest.mark.parametrize(("share", "sustained"), [(1.04, True), (1.06, False)])
def test_a_feed_on_its_way_to_a_trip_is_not_sustained(flat, load_mw, share, sustained):
    summary = powerctl.run(flat(feeds(load_mw / share) | {"run.step_s": 0.1}, lose("a"))).summary
    assert summary["holds"] and summary["sustained"] == sustained
    if not sustained:
        left_s = TAU_S * math.log(0.75 * share**2 / (share**2 - TRIP_HEAT))
        then = pytest.approx(left_s - 35, abs=1)
        found = [(e["kind"], e["where"], e["in_s"]) for e in summary["outlook"]["threats"]]
        assert found == [("breaker_trip", "b", then), ("racks_dropped", "hall", then)]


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
