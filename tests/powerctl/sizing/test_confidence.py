import json

import pytest
from pytest import approx
from scipy import stats

import powerctl
from powerctl.scenario.saving import to_toml
from powerctl.sizing import size_key, size_storage
from powerctl.sizing.assurance import Confidence
from powerctl.sizing.wording import key_lines

QUICK = {"run.step_s": 0.1, "run.duration_s": 8, "buildings.hall.cooling": "none"}
LOSSLESS = {"losses.supply_efficiency": 1, "losses.distribution_share": 0}
CEILING, NETWORK = "site.ceiling_mw", "buildings.hall.network_share"
RACK_MW, WORKING_MW = 0.135, 0.135 - 8 * (1400 - 180) / 1e6
SURE = {"confidence": 0.8, "samples": 30, "vary": {NETWORK: (0.05, 0.45)}}


def share_under(network_share):
    return (network_share - 0.05) / 0.4


@pytest.mark.parametrize(("share", "sizes"), [(0.5, 1), (0.9, 1), (0.9, 2), (0.99, 1)])
def test_the_failures_allowed_are_the_most_that_leave_the_share_nine_times_in_ten(
    site, share, sizes
):
    asked = Confidence.asked(site(), share, None, None, False)

    def assured(failures):  # by the order statistics of a uniform sample
        return stats.beta.ppf(0.1, asked.samples + 1 - failures - sizes, failures + sizes)

    assert assured(asked.allowed(sizes)) >= share > assured(asked.allowed(sizes) + 1)


@pytest.mark.slow
def test_the_ceiling_is_the_peak_load_at_that_quantile_of_the_range(cli, site, tmp_path):
    (tmp_path / "site.toml").write_text(to_toml(site(QUICK | LOSSLESS).tables()))
    command = (
        *("size", "site.toml", "--find", CEILING, "--between", 1, 5, "--tolerance=0.002"),
        *("--confidence=0.8", "--samples=30", f"--vary={NETWORK}=0.05,0.45", "--workers=1"),
        "--out=sized",
    )
    answer = json.loads(cli(*command, "--json").stdout)
    sure = answer["confidence"]
    assert sure["plain"]["value"] == approx(16 * (WORKING_MW + 0.08 * RACK_MW), rel=0.002)
    covered = share_under((answer["value"] / 16 - WORKING_MW) / RACK_MW)
    assert (sure["must_hold"] - 1) / 30 <= covered <= sure["must_hold"] / 30 + 0.01
    assert covered >= 0.8 and sure["holds_share"] >= sure["must_hold"] / 30
    assert [each["key"] for each in sure["drivers"]] == [NETWORK]
    assert answer["runs"] < 6 * 30  # a search for each sample would take 16 × 30
    assert powerctl.open_run("sized").scenario.site.ceiling_mw == answer["value"]

    again = cli(*command)
    assert again.returncode == 0 and "Resuming" in again.stderr
    for words in (f"= {answer['value']:g} is", f"{sure['plain']['value']:g}, which", "30, of 1"):
        assert words in again.stdout
    page = (tmp_path / "sized/report.html").read_text()
    assert page.count("Plain answer") == 3  # in the table, and as a line on each chart


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["largest", "most_work"])
def test_the_most_racks_are_those_that_fit_at_that_quantile(site, goal):
    scenario = site(QUICK | LOSSLESS | {CEILING: 7})
    answer = size_key(scenario, "buildings.hall.racks", 10, 80, **{goal: True}, **SURE)
    needed = answer["confidence"]["must_hold"]

    def covered(racks):
        return share_under((7 / racks - WORKING_MW) / RACK_MW)

    assert answer["confidence"]["plain"]["value"] == 7 // (WORKING_MW + 0.08 * RACK_MW)
    assert covered(answer["value"]) >= (needed - 1) / 30
    assert covered(answer["value"] + 1) <= needed / 30
    assert answer["binds"]["value"] == answer["value"] + 1


@pytest.mark.slow
def test_a_range_that_ends_too_soon_has_no_answer_and_says_how_near_it_came(site):
    end_mw = 16 * (WORKING_MW + 0.25 * RACK_MW)
    answer = size_key(site(QUICK | LOSSLESS), CEILING, 2, end_mw, **SURE)
    assert answer["value"] is None and answer["binds"]["kind"] == "over_ceiling"
    assert answer["confidence"]["holds_share"] == approx(share_under(0.25), abs=1 / 30)


@pytest.mark.slow
def test_the_answer_is_never_less_safe_than_the_plain_one(site):
    lighter = SURE | {"samples": 4, "vary": {NETWORK: (0, 0.05)}}
    answer = size_key(site(QUICK), CEILING, 2, 5, **lighter)
    assert answer["value"] == answer["confidence"]["plain"]["value"]
    assert any("4 samples can only show" in each for each in answer["warnings"])


@pytest.mark.slow
def test_a_sample_that_fails_only_past_the_plain_answer_still_counts(site, tmp_path):
    """Under this controller, the samples that need the least fail in a band above that."""
    (tmp_path / "own.py").write_text(
        "class Own:\n def __init__(self, x): self.x = x\n def step(self, seen):\n"
        "  if self.x > 0.5 and seen.ceiling_mw < 4: raise ValueError('no')\n"
        "  if self.x < 0.3 and 3.5 < seen.ceiling_mw < 6: raise ValueError('no')\n"
    )
    own = {"controller.kind": f"{tmp_path}/own.py:Own", "controller.options.x": 0.4}
    sure = SURE | {"samples": 12, "vary": {"controller.options.x": (0, 1)}}
    answer = size_key(site(QUICK | own), CEILING, 2, 9, **sure)
    assert answer["value"] == approx(6, rel=0.01) and answer["confidence"]["holds_share"] == 1


@pytest.mark.slow
def test_the_store_carries_the_peak_over_the_ceiling_at_that_quantile(site):
    instant = {f"site_storage.{each}": 0 for each in ("delay_s", "response_s", "smoothing_s")}
    # With long troughs and the whole inverter to recharge by, only the peak asks for power.
    easy = {"jobs.pretrain.compute_share": 0.2, "site_storage.restore_power_share": 1}
    keys = QUICK | LOSSLESS | instant | easy | {CEILING: 2.19, "site_storage.margin_share": 0}
    scenario = site(keys | {"site.ceiling_window_s": 0.5})
    sure = {"confidence": 0.6, "samples": 10, "vary": {NETWORK: (0.05, 0.15)}}
    answer = size_storage(scenario, tolerance=0.03, **sure)
    assert answer["confidence"]["plain"] | {"holds_share": 0} == dict.fromkeys(
        ("power_mw", "energy_mwh", "holds_share"), 0
    )
    network_share = ((2.19 + answer["power_mw"]) / 16 - WORKING_MW) / RACK_MW
    assert 0.8 <= (network_share - 0.05) / 0.1 <= 1.05
    assert answer["confidence"]["holds_share"] >= 0.9 and answer["energy_mwh"] > 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--confidence=90"], "such as 0.9"),
        (["--confidence=1"], "up to 0.999"),
        (["--samples=50"], "need --confidence"),
        (["--confidence=0.9", f"--vary={CEILING}=1,2"], "the search sets this key"),
    ],
)
def test_bad_input_gets_its_cause_and_its_fix(cli, arguments, words):
    done = cli("size", "single-job", "--find", CEILING, "--between", 1, 99, *arguments)
    assert done.returncode == 2 and words in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fitted", "advice"),
    [
        ({}, "measuring {}"),
        ({NETWORK: {"low": 0.05, "high": 0.45}}, "fitting {} to more measurements"),
    ],
)
def test_a_fitted_key_is_not_to_be_measured_as_if_it_never_was(site, fitted, advice):
    scenario = site(QUICK | {"run.duration_s": 2, "fitted": fitted})
    asked = SURE | {"vary": {NETWORK: None}, "workers": 1}
    _, rows = key_lines(size_key(scenario, CEILING, 1, 5, tolerance=0.005, **asked), largest=False)
    assert dict(rows)["To narrow it, begin by"] == advice.format(NETWORK)
