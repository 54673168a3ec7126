"""A report prints whole, and reads on a phone."""

import pytest

import powerctl
from powerctl.report.timeline import Timeline, most_telling

CHARTS = """() => [...document.querySelectorAll(".js-plotly-plot")].map((plot) => {
  const box = plot.querySelector(".main-svg").getBoundingClientRect();
  const boxes = (what) => [...plot.querySelectorAll(what)].map((e) => e.getBoundingClientRect());
  const [legends, panels] = [boxes(".infolayer > [class^=legend]"), boxes(".nsewdrag")];
  const apart = (a, b) => a.bottom <= b.top + 2 || a.top >= b.bottom - 2;
  return {
    width: box.width, height: box.height, plot: plot._fullLayout._size.w, legends: legends.length,
    ticks: boxes(".xtick text").filter((each) => each.width).length,
    inside: legends.every((each) => each.right <= box.right + 1 && each.top >= box.top - 1),
    clear: legends.every((a) => panels.every((b) => apart(a, b))),
  };
})"""
# The labels that touch one of `marks`. An event's must clear the panels, and a row's its markers.
OVERPRINTED = """(marks) => [...document.querySelectorAll(".annotation-text")].filter((text) => {
    const a = text.getBoundingClientRect();
    return [...document.querySelectorAll(marks)].map((each) => each.getBoundingClientRect()).some(
      (b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1);
  }).map((text) => text.textContent)"""


@pytest.fixture(scope="module")
def reports(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    keys = {"capacitor": {}, "rack_battery": {}, "site.grid_rules": ["ercot-2026", "lipa-2026"]}
    scenario = site(keys | {"run.step_s": 0.1}, {"kind": "pause_job", "at_s": 9, "duration_s": 3})
    powerctl.sweep(scenario, {"site.ceiling_mw": [9, 1]}, out=folder / "batch", workers=1)
    run = next(folder.glob("batch/*/report.html"))
    vary = {"jobs.pretrain.swing": (0.1, 0.3), "weather.dry_bulb_c": (10, 40)}
    powerctl.sensitivity(scenario, "grid_peak_mw", vary=vary, out=folder / "tornado", workers=1)
    return {"run": run} | {name: folder / name / "report.html" for name in ("batch", "tornado")}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["run", "batch", "tornado"])
def test_on_a_phone_and_on_paper(reports, page, kind):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(reports[kind].as_uri())
    charts = page.evaluate(CHARTS)
    assert charts and all(
        each["plot"] > 270 and each["inside"] and each["clear"] for each in charts
    )
    assert min(each["ticks"] for each in charts) >= 2
    tables = [each.bounding_box() for each in page.locator("section > table").all()]
    assert max(each["x"] + each["width"] for each in tables) <= 390
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(OVERPRINTED, ".nsewdrag" if kind == "run" else ".point") == []
    assert page.locator("th").count() == page.locator("thead th").count()  # so each sheet has it

    page.set_viewport_size({"width": 1280, "height": 900})
    closed = "document.querySelectorAll('details:not([open])').length"
    page.evaluate(
        f"addEventListener('beforeprint', () => (window.printed = [({CHARTS})(), {closed}]))"
    )
    page.pdf(format="A4")
    charts, closed = page.evaluate("window.printed")
    assert closed == 0
    for each in charts:  # A4 less its margins of 12 mm, at 96 px an inch
        assert each["width"] <= 703 and each["height"] <= 1031
        assert each["legends"] and each["inside"] and each["clear"]


def test_a_long_log_folds_repeats_and_keeps_the_cause():
    dropped = [(9 + at / 10, "racks_dropped", "hall-1", "2 racks lost power") for at in range(600)]
    routine = [(100.0 * at, "checkpoint", "job", "") for at in range(1, 500)]
    lines = most_telling(Timeline([(5, "utility_loss", "", ""), *dropped, *routine]).lines(), 40)
    assert [each.kind for each in lines[:2]] == ["utility_loss", "racks_dropped"]
    assert lines[1].words == "hall-1: 1,200 racks lost power (600 entries, the last at 68.9 s)"
    assert (len(lines), lines[-1].time_s) == (40, 49900)


def test_presses_of_the_dashboards_buttons_stay_in_order():
    kinds = ["pause", "play", "pause"]
    lines = Timeline((at, kind, "", "") for at, kind in enumerate(kinds)).lines()
    assert [each.kind for each in lines] == kinds
