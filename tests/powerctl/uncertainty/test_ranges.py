"""What a study varies, how far, and what it does with values that the scenario refuses."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.uncertainty.choosing import choose, stated_keys
from powerctl.uncertainty.refusals import within_reach
from powerctl.uncertainty.sampling import draw

SWING, LEVEL = "jobs.pretrain.swing", "jobs.pretrain.compute_level"
TABLE, DRY, WET = "platforms.clemente.speed_by_cap", "weather.dry_bulb_c", "weather.wet_bulb_c"


def chosen(scenario, **more):
    return {each.key: each for each in choose([scenario], stated_keys(scenario), **more)}


def weather(scenario):
    return [each for key, each in chosen(scenario).items() if key.startswith("weather")]


def test_the_weather_moves_as_one_from_mild_to_severe(site):
    [usual] = weather(site())
    assert list(usual.at(1)) == [DRY]  # the wet bulb follows it
    [wave] = weather(site({"weather.kind": "heat-wave"}))
    mild, severe = wave.at(0), wave.at(1)
    assert mild[DRY] < severe[DRY] and mild["weather.wave_rise_k"] < severe["weather.wave_rise_k"]
    assert mild["weather.daily_range_k"] > severe["weather.daily_range_k"]
    [humidity] = weather(site({DRY: 35}))
    assert humidity.at(0)[WET] < 24 < humidity.at(1)[WET] < 35
    assert weather(site({DRY: 35, WET: 20})) == []


def test_a_value_that_the_user_wrote_is_theirs_though_it_equals_the_default(site):
    assert SWING in chosen(site())
    assert SWING not in chosen(site({SWING: 0.35}))
    assert weather(site({DRY: 25}))[0].key == WET
    assert SWING in chosen(powerctl.load(site().tables()))  # as saved, with every key written out


def test_a_fitted_key_takes_its_own_range_and_leaves_the_runs_list(site):
    tables = site({"run.duration_s": 1}).tables()
    scenario = powerctl.load(tables | {"fitted": {SWING: {"low": 0.33, "high": 0.36}}})
    fitted = chosen(scenario)[SWING]
    assert (fitted.standing, fitted.at(0), fitted.at(1)) == ("fitted", {SWING: 0.33}, {SWING: 0.36})
    assert SWING not in powerctl.run(scenario).summary["assumed"]


def test_a_key_that_matters_only_under_a_cap_is_sampled_on_an_uncapped_site(site):
    scenario = site({"run.duration_s": 1, "controller.kind": "dimmer"})
    later = {TABLE, "gpu.cap_delay_s", "controller.gain"}
    assert later <= chosen(scenario).keys() - powerctl.run(scenario).summary["assumed"].keys()


def test_a_named_key_moves_alone_unless_the_others_are_asked_for(site):
    vary = {SWING: (0.2, 0.3)}
    assert list(chosen(site(), vary=vary)) == [SWING]
    both = chosen(site(), vary=vary, with_assumed=True)
    assert both.keys() == chosen(site()).keys() and both[SWING].at(1) == {SWING: 0.3}


def test_a_refused_end_is_cut_to_the_most_that_is_taken_and_says_so(site):
    scenario = site({WET: 20})
    asked = chosen(scenario, vary={SWING: (0.1, 0.9), DRY: None})
    (swing, dry), warnings = within_reach(scenario, list(asked.values()))
    most = 64 * (1400 - 180) / (135e3 - 8 * (1400 - 180))  # every working GPU falls to idle
    assert (swing.at(0)[SWING], swing.at(1)[SWING]) == approx((0.1, most), abs=2e-4)
    assert dry.at(0)[DRY] == approx(20, abs=0.01)
    assert "not 0.1 to 0.9" in warnings[0] and "no air can be" in warnings[1]


def test_values_that_are_refused_together_are_drawn_again_and_counted(site):
    asked = chosen(
        site(), vary={SWING: (0.3, 0.6), LEVEL: (0.5, 1), "losses.distribution_share": None}
    )
    samples = draw(site(), list(asked.values()), 50, "a test")
    for each in range(50):
        site(samples.keys(each))
    assert "of 50 samples" in samples.warnings[0] and "cannot swing" in samples.warnings[0]
    # The key that had no part in it still has one sample in each fiftieth of its range.
    assert sorted((50 * samples.shares[:, 2]).astype(int)) == list(range(50))


@pytest.mark.parametrize("name", ["prometheus", "hyperion", "heat-wave", "interruptions"])
def test_the_samples_of_a_bundled_site_are_valid_and_within_their_ranges(name):
    scenario = powerctl.load(name)
    assumptions, _ = within_reach(scenario, list(chosen(scenario).values()))
    samples = draw(scenario, assumptions, 5, "a test")
    for index in range(5):
        sampled = powerctl.load(scenario, samples.keys(index))
        for span in (span for each in assumptions for span in each.spans):
            value, ends = sampled.value_of(span.key), (span.low, span.high)
            if isinstance(value, list):
                slow, speed, fast = (
                    np.interp(0.5, *np.transpose(each)) for each in (ends[0], value, ends[1])
                )
                assert slow <= speed <= fast
            else:
                assert min(ends) <= value <= max(ends)


def test_a_key_that_a_fit_wrote_into_the_file_still_varies():
    tables = {"site": {"ceiling_mw": 5}, "buildings": {"hall": {"racks": 8}}}
    tables |= {"jobs": {"pretrain": {"swing": 0.2, "period_s": 4}}}
    scenario = powerctl.load(tables | {"fitted": {SWING: {"low": 0.18, "high": 0.22}}})
    varied = {each.key: each for each in choose([scenario], stated_keys(scenario))}
    assert varied[SWING].at(1) == {SWING: 0.22} and "jobs.pretrain.period_s" not in varied
    stages = varied["platforms.clemente.junction_k_w"].at(0)
    assert stages == {"platforms.clemente.junction_k_w": 0.006, "platforms.clemente.plate_w_k": 63}


def test_a_table_that_the_user_wrote_whole_stays_fixed():
    losses = powerctl.load("single-job").losses.model_dump()
    stated = stated_keys(powerctl.load("single-job", {"losses": losses}))
    assert {f"losses.{name}" for name in losses} <= stated
