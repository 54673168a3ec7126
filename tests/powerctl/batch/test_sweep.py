import json

import pandas as pd
import pytest

import powerctl
from powerctl.batch.items import folder_names
from powerctl.batch.results import open_batch
from powerctl.batch.sweep import parse_varied

SWEEP = ("sweep", "site.toml", "--out", "out")


@pytest.mark.slow
def test_each_combination_is_the_run_that_its_keys_give(cli, desk):
    varied = ("--vary", "site.ceiling_mw=0.5,3", "--vary", "run.seed=0,1")
    done = cli(*SWEEP, *varied, "--json")
    assert done.returncode == 0  # a site that does not hold is a result, not a failure
    table = desk.table()
    assert list(table)[:5] == ["name", "status", "error", "site.ceiling_mw", "run.seed"]
    assert list(table.holds) == [False, False, True, True]
    for row, printed in zip(table.to_dict("records"), json.loads(done.stdout), strict=True):
        keys = {name: row[name] for name in ("site.ceiling_mw", "run.seed")}
        alone = powerctl.run(powerctl.load("site.toml", keys))
        assert printed["grid_mean_mw"] == alone.summary["grid_mean_mw"]
        assert row["throughput"] == pytest.approx(alone.summary["throughput"], rel=1e-12)
        saved = pd.read_parquet(f"out/{row['name']}/timeseries.parquet")
        pd.testing.assert_frame_equal(saved, alone.timeseries)

    batch = open_batch("out")
    assert batch.records() == json.loads(done.stdout)
    assert batch.run(table.name[1]).scenario.run.seed == 1


def test_a_bad_value_fails_alone_with_its_reason(cli, desk):
    done = cli(*SWEEP, "--vary", "site.ceiling_mw=-1,nan,3")
    table = desk.table()
    assert (done.returncode, list(table.status)) == (1, ["failed", "failed", "complete"])
    assert "site.ceiling_mw: -1 is out of range" in table.error[0]
    assert list(table.racks) == ["", "", "16"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--vary", "site.celing_mw=1,2"], "ceiling_mw"),
        (["--vary", "run.seed"], "KEY=A,B,C"),
        (["--vary", "run.seed=1,,2"], "a value is missing"),
        (["--vary", "run.seed=1,2", "--set", "run.seed=3"], "given twice"),
        ([f"--vary={key}={','.join(map(str, range(101)))}" for key in "ab"], "limit of 10,000"),
    ],
)
def test_a_sweep_that_cannot_start_leaves_nothing(cli, desk, arguments, words):
    done = cli(*SWEEP, *arguments)
    assert done.returncode == 2
    assert words in done.stderr
    assert not (desk.path / "out").exists()


def test_commas_inside_lists_and_quotes_do_not_split_values():
    assert parse_varied(['a=["x","y"], [], "p,q",1,1']) == {"a": ['["x","y"]', "[]", '"p,q"', "1"]}


def test_names_are_safe_and_distinct_on_any_file_system():
    labels = ["Run", "run", "../up", "=1+1", "results.csv", "NUL", "", "é" * 200, "é" * 201]
    names = folder_names(labels)
    assert names[:7] == ["Run", "run-2", "_up", "1+1", "results.csv-2", "_NUL", "item"]
    assert names[7] != names[8]
    assert len(names[8].encode()) <= 120


@pytest.mark.slow
def test_a_second_run_does_only_what_is_new_changed_or_damaged(cli, desk):
    cli(*desk.sweep("a,b", "--out", "out"))
    series = desk.path / "out/act-b/timeseries.parquet"
    series.write_bytes(series.read_bytes()[:100])
    done = cli(*desk.sweep("a,b,c", "--out", "out"))
    assert [len(desk.calls(act)) for act in "abc"] == [1, 2, 1]
    assert "1 of 3 items are already done" in done.stderr

    with (desk.path / "own.py").open("a") as controller:
        controller.write("# edited\n")
    done = cli(*desk.sweep("a", "--out", "out"))
    assert len(desk.calls("a")) == 2
    assert "changed" in done.stderr
    assert powerctl.open_run("out/.replaced/act-a").summary["status"] == "complete"
    assert list(desk.table().name) == ["act-a"]

    cli(*desk.sweep("a", "--out", "out", "--force"))
    assert len(desk.calls("a")) == 3


@pytest.mark.parametrize("name", ["results.csv", "seed-1/notes.txt"])
def test_files_from_elsewhere_are_not_replaced_unasked(cli, desk, name):
    own = desk.path / "out" / name
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    done = cli(*SWEEP, "--vary", "run.seed=1")
    assert (done.returncode, own.read_text()) == (2, "mine")
    assert "--force" in done.stderr
