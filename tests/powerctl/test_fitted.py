"""The `[fitted]` table."""

import pytest

import powerctl
from powerctl.scenario.saving import save_scenario
from powerctl.scenario.template import template

SLOW, MIDDLE, FAST = ([[0.5, speed], [1, 1]] for speed in (0.6, 0.65, 0.7))
SWING, SPEED = "jobs.pretrain.swing", "jobs.pretrain.speed_by_cap"
RANGES = {SWING: (0.1, 0.12), SPEED: (SLOW, FAST)}


def with_fits(fitted):
    job = {"swing": 0.11, "speed_by_cap": MIDDLE}
    return powerctl.load({"extends": "single-job", "jobs": {"pretrain": job}, "fitted": fitted})


@pytest.fixture
def scenario():
    return with_fits(
        {
            SWING: {"value": 0.11, "low": 0.1, "high": 0.12, "source": "a.csv"},
            SPEED: {"value": MIDDLE, "low": SLOW, "high": FAST},
        }
    )


def test_a_saved_scenario_and_a_template_keep_the_ranges(scenario, tmp_path):
    save_scenario(scenario, tmp_path)
    (tmp_path / "site.toml").write_text(template(scenario), encoding="utf-8")
    for source in (scenario, tmp_path, tmp_path / "site.toml"):
        assert powerctl.load(source).fitted_ranges() == RANGES


def test_a_range_is_dropped_with_its_value(scenario):
    assert list(powerctl.load(scenario, {SWING: 0.2}).fitted_ranges()) == [SPEED]
    other_job = {"jobs.pretrain": False, "jobs.other.racks": 4}
    assert powerctl.load(scenario, other_job).fitted_ranges() == {}


def test_a_range_with_no_value_always_holds():
    dotted = "platforms.clemente.junction_k_w"
    assert with_fits({dotted: {"low": 0.01, "high": 0.02}}).fitted_ranges() == {
        dotted: (0.01, 0.02)
    }


@pytest.mark.parametrize(
    ("dotted", "entry", "words"),
    [
        ("jobs.pretrain.swng", {"low": 0.1, "high": 0.2}, f"Did you mean '{SWING}'"),
        (SWING, {"low": 0.3, "high": 0.2}, "low is above high"),
        (SWING, {"low": "a", "high": 0.2}, "use a number"),
        (SWING, {"low": SLOW, "high": FAST}, "do not suit"),
        (SWING, {"low": 0.1}, "high: missing"),
    ],
)
def test_a_bad_entry_is_refused(dotted, entry, words):
    with pytest.raises(powerctl.InputError, match=words):
        with_fits({dotted: entry})
