import json

import pytest

import powerctl

REPLAY = ("replay", "--scenario", "site.toml", "--out", "out")


def test_each_trace_runs_for_its_length_and_a_bad_one_fails_alone(cli, desk):
    (desk.path / "notes.csv").write_text("nothing to see\n")
    traces = desk.trace("a/log.csv"), desk.trace("b/log.csv", 100, 4), "notes.csv", "gone.csv"
    done = cli(*REPLAY, *traces)
    table = desk.table()
    assert done.returncode == 1
    assert list(table.name) == ["a-log.csv", "b-log.csv", "notes", "gone"]
    assert list(table.status) == ["complete", "complete", "failed", "failed"]
    assert list(map(float, table.duration_s[:2])) == pytest.approx([6, 4], abs=0.11)
    assert "notes.csv" in table.error[2]
    assert "no such file" in table.error[3]

    (desk.path / traces[1]).unlink()  # the run folder has its own copy
    again = powerctl.run(powerctl.load("out/b-log.csv"))
    assert again.summary["grid_mean_mw"] == pytest.approx(float(table.grid_mean_mw[1]), rel=1e-12)


@pytest.mark.parametrize(
    ("arguments", "duration_s"),
    [(["--loops", 2.5], 15), (["--duration-s", 20], 20), (["--set", "run.duration_s=3"], 3)],
)
def test_the_length_can_be_chosen(cli, desk, arguments, duration_s):
    done = cli(*REPLAY, desk.trace("log.csv"), "--json", *arguments)
    assert json.loads(done.stdout)[0]["duration_s"] == pytest.approx(duration_s, abs=0.26)


def test_a_site_trace_reaches_the_meter_as_measured(cli, desk):
    done = cli(*REPLAY, desk.trace("log.csv"), "--scope", "site", "--json")
    row = json.loads(done.stdout)[0]
    assert row["grid_mean_mw"] * 1e6 == pytest.approx(0.7 * 700 + 0.3 * 300, rel=0.01)
    assert row["jobs.pretrain.trace.scope"] == "site"


def test_it_says_how_a_folder_was_taken_and_a_window_shortens_the_run(cli, desk):
    desk.trace("logs/node-a.csv"), desk.trace("logs/node-b.csv")
    done = cli(*REPLAY, "logs", "--from-s", 1, "--to-s", 4)
    assert "logs: one trace (" in done.stderr
    assert list(desk.table().duration_s) == pytest.approx([3], abs=0.11)


@pytest.mark.slow
def test_a_changed_trace_is_run_again_and_the_other_is_not(cli, desk):
    traces = desk.trace("one.csv"), desk.trace("two.csv")
    cli(*REPLAY, *traces)
    before = desk.table()
    desk.trace("two.csv", low_w=500)  # the same size
    cli(*REPLAY, *traces)
    after = desk.table()
    assert after.wall_s[0] == before.wall_s[0]
    assert after.grid_mean_mw[1] > before.grid_mean_mw[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--job", "pretrian"], "Did you mean 'pretrain'?"),
        (["--loops", 0], "--loops"),
        (["--loops", 2, "--duration-s", 5], "Leave one out"),
        (["--scope", "rack"], "trace_scope"),
        (["other.csv", "--combine"], "one folder"),
    ],
)
def test_bad_options_stop_the_whole_replay(cli, desk, arguments, words):
    done = cli(*REPLAY, desk.trace("log.csv"), *arguments)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.slow
def test_names_stay_text_in_the_table_and_on_the_page(cli, desk, page):
    names = "=HYPERLINK(1).csv", "<img src=x onerror=alert(1)> #1 & 50%.csv"
    cli(*REPLAY, *map(desk.trace, names), "<b>gone.csv")
    table = desk.table()
    assert (table.name[0], table.trace[0]) == ("HYPERLINK(1)", "'=HYPERLINK(1).csv")

    page.goto((desk.path / "out/report.html").as_uri())
    assert page.inner_text("h1") == "The site holds in 2 of 2 complete runs. Failed: 1."
    assert page.locator("main img, main b").count() == 0
    assert "<b>gone.csv: no such file" in page.inner_text("table")
    page.wait_for_selector(".point")
    assert page.locator(".scatterlayer .point").count() == 2 * 5
    page.get_by_role("link", name="50%").click()
    assert page.inner_text("h1") == "The site holds and is sustained."
