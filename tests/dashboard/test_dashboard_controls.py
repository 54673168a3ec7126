"""The page shows what is in force, and does what was asked."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

import powerctl
from powerctl.dashboard import changes, event_form, hands_on, status
from powerctl.dashboard.actions import failure_words
from powerctl.dashboard.drawing import next_frame
from powerctl.dashboard.library import Library, SavedRun
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.messages import NEXT_UPLOAD, NO_FIELD, plain
from powerctl.dashboard.room import Room
from powerctl.report.charts import power_chart

CLICKS = "(ids) => ids.forEach((id) => document.getElementById(id).click())"


@pytest.mark.slow
def test_quick_clicks_are_neither_lost_nor_doubled_nor_reordered(serve, small, screen, page):
    served = serve(small({"site.ceiling_mw": 152}), paused_at_s=1)
    screen.open_without_charts(served.url)
    page.dblclick("#ceiling-down")
    page.dblclick("#switch-capacitor")
    page.evaluate(CLICKS, ["step"] * 10)
    screen.says("tile-time", "0:00:11")
    expect(page.locator("#ceiling")).to_have_attribute("placeholder", "137.2")
    assert [each.kind for each in served.room.live.result().scenario.events] == [
        *("ceiling", "ceiling", "set", "set")
    ]
    screen.fill_event("Pump failure", Target="hall/row-2", Count="1")
    page.fill("#event-key-at_s", "none")
    page.dblclick("#fire")
    screen.tells("good", "Pump failure fired")
    expect(page.locator("#orders li", has_text="Pump failure")).to_have_count(1)

    page.fill("#wet-bulb", "hot")
    page.evaluate(CLICKS, ["switch-capacitor", "reset"])
    screen.says("verdict-words", "Not started")
    expect(page.locator("#switch-capacitor")).to_have_attribute("aria-checked", "true")
    expect(page.locator("#wet-bulb")).to_have_value("")
    page.click("#tab-power")
    screen.says("power-chart", "Nothing has run yet")


@pytest.mark.slow
def test_events_are_listed_and_ended_and_the_download_repeats_that(serve, small, screen, page):
    cut = {"kind": "ceiling", "ceiling_mw": 2, "notice_s": 100}
    served = serve(small({}, cut, {"kind": "leak", "at_s": 6}), paused_at_s=2)
    page.set_viewport_size({"width": 1366, "height": 650})
    screen.open_without_charts(served.url)
    screen.says("orders", "announced for 100.0 s")
    page.click("#ceiling-up")
    screen.tells("warn", "the move to 2.00 MW at 100 s still stands")
    screen.says("orders", "Ceiling: 3.15 MW")
    screen.fire("Set", Key="site.ceiling_mw", Value=".5")
    screen.tells("warn", "Set had no effect: a ceiling order is in force")
    screen.fill_event("Storage outage", Target="all")
    expect(page.locator("#fire")).to_be_in_viewport()
    page.press("#event-key-target", "Enter")
    screen.says("tile-site_storage", "out")
    for words in ("Storage outage", "Leak", "Ceiling: 2 MW"):
        screen.end(words)
        expect(page.locator("#orders")).not_to_contain_text(words)
    screen.says("tile-site_storage", "%")

    screen.type("wet-bulb", "26")
    screen.tells("bad", "Wet bulb (°C): the wet bulb (26) is over the dry bulb (25)")
    screen.type("wet-bulb", "24")
    screen.says("orders", "Wet bulb 24 °C")
    screen.type("wet-bulb", "typical")
    expect(page.locator("#orders")).not_to_contain_text("Wet bulb")
    screen.type("dry-bulb", "10")
    screen.says("orders", "Dry bulb 10 °C")
    served.room.live.step(10)
    result = served.room.live.result()
    assert "leak" not in set(result.events["kind"])
    assert powerctl.run(powerctl.load(result.scenario)).timeseries.equals(result.timeseries)


@pytest.mark.parametrize(("factor", "ceiling_mw"), [(1.05, 73.5), (0.95, 57)])
def test_a_nudge_never_moves_the_ceiling_the_other_way(site, factor, ceiling_mw):
    ramp = {"kind": "ceiling", "ceiling_mw": 60, "ramp_s": 10}
    with closing(LiveRun(site({"site.ceiling_mw": 80}, ramp), playing=False)) as live:
        live.step(5)
        (event,) = changes.nudged(factor, live.in_force)
    assert event["ceiling_mw"] == pytest.approx(ceiling_mw, abs=0.02)


@pytest.mark.parametrize(
    ("name", "text", "air_c"),
    [("wet-bulb", "28", (38, 28)), ("wet-bulb", "24", (38, 24)), ("dry-bulb", "38", (38, 27))],
)
def test_a_bulb_takes_over_from_a_weather_file_as_it_stands(small, tmp_path, name, text, air_c):
    (tmp_path / "air.csv").write_text("time_s,dry_bulb_c,wet_bulb_c\n0,38,27\n60,38,27\n")
    with closing(LiveRun(small({"weather.file": tmp_path / "air.csv"}), playing=False)) as live:
        live.inject(*changes.setting(name, text, live.in_force))
        live.step(2)
        assert live.in_force.air_c[:2] == pytest.approx(air_c)
        live.end(live.in_force.orders[0].number)
        live.inject(*changes.setting("dry-bulb", "25", live.in_force))
        live.step(2)
        assert live.in_force.air_c[0] == 25


@pytest.mark.slow
def test_a_switch_takes_in_the_stores_that_buildings_have_of_their_own(small):
    keys = {"capacitor": False, "buildings.hall.capacitor": {}, "buildings.bare.racks": 8}
    with closing(LiveRun(small(keys), playing=False)) as live:
        live.step(1)
        panes = hands_on.draw(live.in_force)
        assert panes["switch-capacitor.aria-checked"] == "true"
        assert not panes["switch-capacitor.disabled"]
        live.inject(*changes.setting("capacitor", "off", live.in_force))
        assert status.readings(live.snapshot())["capacitor"].value == "off"
        lines = {each["meta"]: each["y"] for each in power_chart(live.result())["data"]}
    assert lines["capacitor_soc"][-1] is None


def test_a_store_that_was_switched_off_is_saved_as_off_with_what_it_did(small, tmp_path):
    with closing(LiveRun(small(), playing=False)) as live:
        live.step(5)
        live.inject(*changes.setting("site_storage", "off", live.in_force))
        live.step(5)
        live.save(tmp_path / "run")
    saved = SavedRun(tmp_path / "run")
    assert status.readings(saved.snapshot())["site_storage"].value == "off"
    store, series = saved.result().summary["stores"]["site_storage"], saved.result().timeseries
    assert store["soc_min"] == series["site_storage_soc"][:500].min() > 0.5
    lines = {each["meta"]: each["y"] for each in power_chart(saved.result())["data"]}
    assert lines["site_storage_soc"][500:] == [None] * 501


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("it needs 60 s (set run.duration_s).", "it needs 60 s."),
        ("Set trace_unit to W.", f"Set Trace unit to W. {NEXT_UPLOAD}"),
        (
            'To unscale, use --scope site (in a scenario, trace_scope = "site"), with one job.',
            f"To unscale, use Trace scope site, with one job. {NEXT_UPLOAD}",
        ),
        ("trace_unit.csv: empty.", "trace_unit.csv: empty."),
        ("Set trace_align to start.", f"Set trace_align to start. {NO_FIELD}"),
    ],
)
def test_messages_name_what_the_page_has(message, words):
    assert plain(message) == words


@pytest.mark.parametrize(
    ("kind", "typed", "words"),
    [
        ("setting:dry-bulb", {"value": "300"}, "Dry bulb (°C): 300.0 is out of range."),
        ("setting:static-cap", {"value": "-3"}, "Static cap (W): -3.0 is out of range."),
        ("setting:gpu_floor", {"value": "on"}, "GPU floor: This run has none to switch."),
        ("ceiling", {}, "Ceiling: Ceiling (MW): Fill this in."),
        ("leak", {"duration_s": "5 s"}, "Leak: Duration (s): '5 s' is not a number."),
        ("set", {"key": "qq", "value": "1"}, "Use one of: site.ceiling_mw, weather.dry_bulb_c,"),
    ],
)
def test_a_refusal_names_its_field_once_and_offers_what_can_be_typed(
    small, tmp_path, kind, typed, words
):
    with closing(Room(small(), Library(tmp_path))) as room:
        room.start(room.opening, playing=False)
        with pytest.raises(powerctl.InputError) as refused:
            event_form.apply(room, kind, typed, "fired")
    assert words in failure_words(refused.value)


def test_a_zoom_that_a_reset_has_emptied_says_so(small, tmp_path):
    with closing(Room(small(), Library(tmp_path))) as room:
        panes = next_frame(room, {"place": {"view": "power"}, "zoom": [5000, 5010]}, {}).panes
    assert "may have been reset" in panes["power-chart.figure"]["layout"]["annotations"][0]["text"]
