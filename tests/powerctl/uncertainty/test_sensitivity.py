import json
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.engine.looking_ahead import Lookahead
from powerctl.scenario.saving import to_toml
from powerctl.uncertainty.choosing import choose
from powerctl.uncertainty.refusals import within_reach

CAMPUS = Path(__file__).parents[2] / "fixtures" / "campus-sizes" / "racks.toml"
QUICK = {"run.step_s": 0.1, "run.duration_s": 8, "buildings.hall.cooling": "none"}
SWING, COMPUTE = "jobs.pretrain.swing", "jobs.pretrain.compute_share"
PEAK_MW = 16 * (135e3 - 8 * (1400 - 180)) / 1e6  # the nameplate, less what the spare GPUs save


def mean_mw(swing=0.35, compute_share=0.7):
    return PEAK_MW * (1 - swing * (1 - compute_share))


def by_key(answer):
    return {row["key"]: row for row in answer["keys"]}


@pytest.fixture
def study(cli, site, tmp_path):
    (tmp_path / "site.toml").write_text(to_toml(site(QUICK).tables()))
    return lambda *arguments: cli("sensitivity", "site.toml", "--workers=1", *arguments)


@pytest.mark.slow
def test_the_verdict_is_tried_on_assumptions_that_the_run_itself_does_not_use(site):
    scenario = site(QUICK | {"jobs.pretrain.preset": "inference", "run.step_s": 0.25})
    key = "jobs.pretrain.capacity_by_cap"
    assert key not in powerctl.run(scenario).summary["assumed"]
    assert key in by_key(powerctl.sensitivity(scenario, "sustained", workers=1))


def test_each_effect_is_that_of_a_square_waves_mean(study):
    done = study("--on", "it_mean_mw", "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["samples"]) == (0, None)
    assert answer["base"] == approx(mean_mw())
    rows = by_key(answer)
    for key, name in ((SWING, "swing"), (COMPUTE, "compute_share")):
        for end in ("low", "high"):
            assert rows[key][f"at_{end}"] == approx(mean_mw(**{name: rows[key][end]}))
    assert rows["losses.supply_efficiency"]["effect"] == 0
    effects = [row["effect"] for row in answer["keys"]]
    assert effects == sorted(effects, reverse=True)
    assert answer["keys"][0]["key"] in answer["advice"]


@pytest.mark.slow
def test_the_percentiles_and_the_share_that_holds_are_those_of_a_uniform_range(site):
    # Under a static cap, throughput is the table's own value at that cap.
    keys = {"controller.kind": "static", "controller.gpu_cap_w": 700, "site.min_throughput": 0.55}
    tables = [[0.5, 0.5], [1, 1]], [[0.5, 0.7], [1, 1]]
    vary = {"platforms.clemente.speed_by_cap": tables}
    answer = powerctl.sensitivity(site(QUICK | keys), "throughput", vary=vary, samples=40)
    [row], spread = answer["keys"], answer["samples"]
    assert (row["at_low"], row["at_high"]) == approx((0.5, 0.7))
    assert (row["holds_at_low"], row["holds_at_high"]) == (False, True)
    assert [spread[each] for each in ("p5", "p50", "p95")] == approx([0.51, 0.6, 0.69], abs=0.006)
    assert spread["holds_share"] == spread["sustained_share"] == 0.75


def test_an_assumption_whose_ends_both_raise_the_figure_has_that_effect(site):
    key = "losses.supply_best_load_share"  # the supplies lose least near the racks' own load
    scenario = site(QUICK | {key: 0.85})
    answer = powerctl.sensitivity(scenario, "grid_mean_mw", vary={key: (0.6, 1)})
    [row] = answer["keys"]
    assert answer["base"] < min(row["at_low"], row["at_high"])
    assert row["effect"] == approx(max(row["at_low"], row["at_high"]) - answer["base"])


@pytest.mark.slow
def test_on_a_tenth_of_the_campus_the_weather_and_the_training_swing_are_near_the_top():
    tenth = {"buildings.infer.racks": 350, "jobs.serve.racks": 350, "buildings.train.racks": 150}
    scenario = powerctl.load(CAMPUS, tenth | {"site.ceiling_mw": 30})
    answer = powerctl.sensitivity(scenario, "jobs.pretrain.throughput")
    assert {"weather.dry_bulb_c", SWING} <= set(list(by_key(answer))[:4])
    assert "weather" in answer["advice"]


def test_only_the_samples_that_hold_are_run_ahead(site, monkeypatch):
    asked, outlook = [], Lookahead.outlook
    monkeypatch.setattr(Lookahead, "outlook", lambda self: asked.append(1) or outlook(self))
    vary = {"site.ceiling_mw": (1, 4)}
    answer = powerctl.sensitivity(site(QUICK), "over_ceiling_s", vary=vary, samples=10)
    assert 0 < answer["samples"]["holds_share"] < 1
    assert len(asked) == 1 + 10 * answer["samples"]["holds_share"]
    [row] = powerctl.sensitivity(site(QUICK), "outlook.watched_s", vary=vary)["keys"]
    assert row["at_low"] > 0 and row["at_high"] > 0


def test_a_run_that_cannot_be_made_is_told_and_counted(study, tmp_path):
    (tmp_path / "own.py").write_text(
        "class Own:\n def __init__(self, x): self.x = x\n"
        " def step(self, _):\n  if self.x > 0.5: raise ValueError('too much')\n"
    )
    own = ("--set=controller.kind=own.py:Own", "--set=controller.options.x=0")
    done = study(
        "--on=it_mean_mw", "--vary=controller.options.x=0,1", "--samples=4", *own, "--json"
    )
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["failed_runs"]) == (1, 3)
    assert (answer["keys"][0]["at_high"], answer["samples"]["holds_share"]) == (None, 0.5)
    assert "2 of 4 samples could not be run" in done.stderr and "too much" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--on=thruput"], "Did you mean 'throughput'"),
        (["--on=jobs.pretrain"], "jobs.pretrain.throughput"),
        (["--on=pue"], "no cooling model"),
        (["--on=throughput", "--vary=jobs.pretrain.swng=0,1"], f"Did you mean '{SWING}'"),
        (["--on=throughput", f"--vary={SWING}=0.3,0.1"], "the lower first"),
        (["--on=throughput", f"--vary={SWING}=0.1,0.2,0.3"], "powerctl sweep"),
        (["--on=throughput", f"--vary={SWING}=0.8,0.9"], "cannot swing"),
        (["--on=throughput", "--vary=jobs.pretrian.swing=0.1,0.2"], "Did you mean 'pretrain'"),
        (["--on=throughput", "--vary=controller.kind=none,dimmer"], "not a quantity"),
        (["--on=throughput", "--vary=site.ceiling_mw"], "no range of its own"),
        (["--on=throughput", "--samples=0"], "from 2 to"),
        (["--on=throughput", "--out=."], "not empty"),
    ],
)
def test_bad_input_gets_its_cause_and_its_fix(study, tmp_path, arguments, words):
    done = study(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert not list(tmp_path.glob("runs/*"))


@pytest.mark.slow
def test_the_page_draws_the_tornado_and_keeps_names_as_text(study, tmp_path, page):
    vary = (f"--vary={SWING}", f"--vary={COMPUTE}=0.5,0.9")
    done = study("--on=it_mean_mw", *vary, "--samples=5", "--out=out", "--set=name=<b>mine")
    assert done.stdout.splitlines()[-1].startswith(f"Measuring {COMPUTE}")
    assert len(pd.read_csv(tmp_path / "out/samples.csv")[[SWING, "it_mean_mw", "holds"]]) == 5
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.locator(".lead").first.inner_text() == "<b>mine"
    tornado = page.locator(".js-plotly-plot").first
    tornado.locator(".bars .point").first.wait_for()
    assert tornado.locator(".bars .point").count() == 4
    assert tornado.locator(".ytick").first.text_content().startswith(COMPUTE)


def test_no_key_is_credited_with_the_effect_of_adding_its_table(site):
    dip = {"kind": "voltage_dip", "at_s": 2, "duration_s": 0.3, "voltage_pu": 0.5}
    loss = {"kind": "utility_loss", "at_s": 5, "duration_s": 3}
    keys = {"rack_battery.power_kw": 160, "run.duration_s": 10}

    def moved(scenario):
        kept, warnings = within_reach(scenario, choose([scenario], ()))
        return any("ride_through" in each.key for each in kept), "[ride_through]" in str(warnings)

    assert moved(site(keys, dip, loss)) == (False, True)
    assert (
        moved(site(keys, dip))
        == moved(site(keys | {"ride_through": {}}, dip, loss))
        == (True, False)
    )
    answer = powerctl.sensitivity(
        site(keys), "grid_mean_mw", vary={"fabric.spine_share": (0.2, 0.4)}
    )
    assert "adds [fabric]" in str(answer["warnings"])


def test_a_dip_rests_on_the_utilitys_defaults_even_without_its_table(site):
    dip = {"kind": "voltage_dip", "at_s": 2, "duration_s": 0.3, "voltage_pu": 0.3}
    scenario = site({"generators.gas.power_mw": 1, "run.duration_s": 5}, dip)
    of_utility = [each.key for each in choose([scenario], ()) if each.key.startswith("utility.")]
    assert of_utility == ["utility.transfer_limit_pu"]
    assert powerctl.run(scenario).summary["assumed"]["utility.transfer_limit_pu"] == 2


@pytest.mark.parametrize(
    ("event", "moved"),
    [
        ({"kind": "generator_trip", "count": 1}, True),
        ({"kind": "set", "key": "generators.gas.dispatch_mw", "value": 1}, True),
        ({"kind": "pause_job"}, False),
    ],
)
def test_the_governors_count_once_an_event_moves_them(site, event, moved):
    scenario = site({"generators.gas": {"count": 2, "power_mw": 1}}, event | {"at_s": 5})
    keys = {each.key for each in choose([scenario], ())}
    assert ({"generators.gas.droop", "generators.gas.t1_s"} <= keys) == moved


@pytest.mark.parametrize(("ceiling_mw", "drains"), [(1.9, True), (100, False)])
def test_a_scenario_that_is_not_sustained_is_warned_of(site, ceiling_mw, drains):
    keys = {"site.ceiling_mw": ceiling_mw, "site_storage": {"power_mw": 2, "energy_mwh": 0.1}}
    vary = {"jobs.pretrain.swing": (0.2, 0.3)}
    answer = powerctl.sensitivity(site(QUICK | keys), "grid_mean_mw", vary=vary)
    assert answer["holds"]
    assert any("not sustained" in each for each in answer["warnings"]) == drains
