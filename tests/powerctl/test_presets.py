"""A job whose preset is changed is the job that the new preset gives."""

from itertools import product

import pytest

import powerctl
from powerctl.models.loads.fleet.settings import PRESETS
from powerctl.scenario.saving import save_scenario

SITE = """version = 1
site.ceiling_mw = 9
buildings.hall.racks = 16
[jobs.x]
ramp_s = 7
"""


def written(folder, name, preset, more=""):
    (path := folder / f"{name}.toml").write_text(
        SITE + f'preset = "{preset}"\n' * bool(preset) + more
    )
    return path


@pytest.mark.parametrize(("old", "new"), list(product(PRESETS, [*PRESETS, None])))
def test_nothing_is_left_of_the_old_preset(tmp_path, old, new):
    parent, wanted = written(tmp_path, "old", old), powerctl.load(written(tmp_path, "new", new))
    (saved := tmp_path / "saved").mkdir()
    save_scenario(loaded := powerctl.load(parent), saved)
    for source in (parent, loaded, saved):
        assert powerctl.load(source, {"jobs.x.preset": new}).jobs == wanted.jobs
    if new:
        child = {"extends": str(parent), "jobs": {"x": {"preset": new}}}
        assert powerctl.load(child).jobs == wanted.jobs
    assert loaded.jobs == powerctl.load(parent).jobs


def test_a_jobs_own_keys_outlast_its_preset(tmp_path):
    path = written(tmp_path, "old", "reinforcement-learning", "period_s = 9\n")
    job = powerctl.load(path, {"jobs.x.preset": "pretraining"}).jobs["x"]
    assert (job.period_s, job.swing) == (9, 0.35)
    path = written(tmp_path, "own", None, "swing = 0.25\n")
    assert powerctl.load(path, {"jobs.x.preset": "pretraining"}).jobs["x"].swing == 0.25


def test_a_demand_of_the_users_own_is_not_carried_into_training(tmp_path):
    path = written(tmp_path, "old", "inference", "utilisation = 0.7\n")
    with pytest.raises(powerctl.InputError, match="only inference has utilisation"):
        powerctl.load(path, {"jobs.x.preset": "pretraining"})


def test_a_presets_guesses_are_listed_as_assumed(site):
    keys = {"jobs.pretrain.preset": "reinforcement-learning", "jobs.pretrain.period_s": 11}
    assumed = powerctl.run(site(keys | {"run.step_s": 0.1})).summary["assumed"]
    assert (assumed["jobs.pretrain.swing"], assumed["jobs.pretrain.compute_share"]) == (0.25, 0.4)
    assert "jobs.pretrain.period_s" not in assumed
