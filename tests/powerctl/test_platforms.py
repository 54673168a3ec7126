import re

import pytest

import powerctl
from powerctl.models.core.platforms import BUNDLED

TABLE = [[0.5, 0.6], [1, 1]]


@pytest.mark.parametrize("name", BUNDLED)
def test_setting_one_key_of_a_bundled_platform_changes_that_key_only(site, name):
    scenario = site({"buildings.hall.platform": name, f"platforms.{name}.speed_by_cap": TABLE})
    assert vars(scenario.platform_of("hall")) == vars(BUNDLED[name]) | {"speed_by_cap": TABLE}


def test_extends_follows_a_chain_and_later_overrides_of_the_parent(site, tmp_path):
    platforms = {"b": {"extends": "a", "gpus": 30}, "a": {"extends": "hgx-h100", "rack_kw": 30}}
    scenario = site({"platforms": platforms, "buildings.hall.platform": "b", "run.duration_s": 1})
    changed = {"extends": "a", "gpus": 30, "rack_kw": 30}
    assert vars(scenario.platform_of("hall")) == vars(BUNDLED["hgx-h100"]) | changed
    later = powerctl.load(scenario, {"platforms.hgx-h100.gpu_idle_w": 80})
    assert later.platform_of("hall").gpu_idle_w == 80
    assert powerctl.load(powerctl.run(scenario).save(tmp_path)) == scenario


def test_a_new_platform_has_no_spares_and_the_bundled_racks_keep_theirs(site):
    new = {"rack_kw": 30, "gpu_limit_w": 700, "gpus": 32}
    assert site({"platforms.new": new}).platforms["new"].working_gpus == 32
    assert [each.working_gpus for each in BUNDLED.values()] == [64, 64, 64, 32]


def test_a_platform_that_states_every_key_inherits_nothing(site):
    saved = BUNDLED["clemente"].model_dump(exclude_none=True)
    assert (
        site({"platforms.hgx-h100": saved}).platforms["hgx-h100"].model_dump(exclude_none=True)
        == saved
    )


@pytest.mark.parametrize(
    ("platforms", "message"),
    [
        ({"a": {"extends": "hgx-h10"}}, "platforms.a.extends: .*Did you mean 'hgx-h100'"),
        ({"a": {"extends": "b"}, "b": {"extends": "a"}}, "extend each other"),
        ({"a": {"extends": "a"}}, "extend each other"),
        ({"a": {"extends": 3}}, "platforms.a.extends: 3 is not valid"),
        ({"a": {"extends": "clemente", "gpus": -1}, "b": {"extends": "a"}}, "platforms.a.gpus"),
    ],
)
def test_a_bad_parent_is_one_mistake(site, platforms, message):
    with pytest.raises(powerctl.InputError, match=message) as refusal:
        site({"platforms": platforms})
    assert "\n" not in str(refusal.value)


def test_list_says_which_platforms_are_nvl72_racks(cli):
    lines = cli("list").stdout.splitlines()
    assert {each.split()[0] for each in lines if "NVL72 rack" in each} == {
        "catalina",
        "clemente",
        "san-miguel",
    }


def test_a_job_on_unlike_platforms_is_pointed_out(site):
    keys = {"buildings.b": {"racks": 4, "platform": "hgx-h100"}, "run.duration_s": 2}
    (warning,) = powerctl.run(site(keys)).summary["warnings"]
    assert "jobs.pretrain spans" in warning and "16 of clemente and 4 of hgx-h100" in warning
    apart = site(keys | {"jobs.pretrain.racks": 16, "jobs.serve.racks": 4})
    assert powerctl.run(apart).summary["warnings"] == []


LOWER = {"extends": "clemente", "gpu_limit_w": 1000}


@pytest.mark.parametrize(
    ("platforms", "words"),
    [
        # 135 kW less 72 × 1.4 kW leaves 34.2 kW.
        ({"mine": LOWER}, "from 34.2 to 63 kW.* rack_kw = 106.2 "),
        ({"a": LOWER, "mine": {"extends": "a"}}, "from 34.2 to 63 kW"),
        ({"clemente": {"gpus": 36}}, "from 34.2 to 84.6 kW.* rack_kw = 84.6 "),
        ({"clemente": {"gpu_limit_w": 1500}}, "from 34.2 to 27 kW.* rack_kw = 142.2 "),
        ({"clemente": {"rack_kw": 140}, "mine": LOWER}, "from 39.2 to 68 kW"),
        ({"mine": LOWER | {"rack_kw": 135}}, None),
        ({"a": LOWER | {"rack_kw": 110}, "mine": {"extends": "a", "spare_gpus": 0}}, None),
    ],
)
def test_an_inherited_nameplate_that_moves_the_overhead_is_pointed_out(site, platforms, words):
    keys = {"platforms": platforms, "buildings.hall.platform": [*platforms][-1]}
    scenario = site(keys | {"jobs.pretrain.swing": 0.1, "buildings.hall.cooling": "none"})
    found = powerctl.Emulator(scenario).warnings()
    assert [bool(re.search(words, each)) for each in found] == [True] * bool(words)
