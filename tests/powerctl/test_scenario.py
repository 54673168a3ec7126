import tomllib
from pathlib import Path

import pytest

import powerctl
from powerctl import bundled
from powerctl.scenario.reference import reference

SMALLEST = "[site]\nceiling_mw = 5\n[buildings.hall]\nracks = 8\n[jobs.pretrain]\n"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("site.celing_mw=3", "site.celing_mw: unknown key. Did you mean 'ceiling_mw'?"),
        ("site.ceiling_kw=3", "Did you mean 'ceiling_mw'?"),
        ("site.ceiling_mw=70 MW", "the unit is in the key's name"),
        ("site.ceiling_mw=true", "a plain number"),
        ("site.ceiling_mw=nan", "a finite number"),
        ("capacitor.energy_kj=-1", "capacitor.energy_kj: -1 is out of range"),
        ("jobs.pretrain.racks=600", "needs 600 racks, but 523"),
        ("jobs.pretrain.swing=0.9", "Use at most 0.623"),
        ("jobs.pretrian.swing=0.2", "Did you mean 'pretrain'?"),
        ("jobs.pretrain.trace=nowhere.csv", "nowhere.csv does not exist"),
        ("buildings.hall.racks=1000000000000", "past the limit of 200,000"),
        ("buildings.hall.platform=clement", "Did you mean 'clemente'?"),
        ("run.step_s=2", "at most 1"),
        ("run.duration_s=1e7", "past the limit of 50,000,000"),
        ("controller.kind=dimer", "Did you mean 'dimmer'?"),
        ("controller.kind=static", "Set controller.gpu_cap_w"),
        ("controller.initial_cap_w=5000", "Use 200 to 1400"),
        ("version=2", "Upgrade powerctl"),
        ("ceiling", "KEY=VALUE"),
        ('events=[{kind="pause"}]', "Did you mean 'pause_job'?"),
        ('events=[{kind="pause_job", target="x"}]', "events.0.target: no job is named 'x'"),
        (
            'events=[{kind="ceiling", ceiling=3}]',
            "events.0.ceiling: unknown key. Did you mean 'ceiling_mw'?",
        ),
        ('events=[{kind="set", key="run.seed", value=1}]', "can change during a run"),
        (
            'events=[{kind="set", key="site.ceiling_mw", value=-1}]',
            "events.0.value: site.ceiling_mw: -1",
        ),
        ('events=[{kind="set", key="controller.kind", value="a.py:B"}]', "only a built-in"),
        ('events=[{kind="storage_outage"}]', "the site has no store"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(cli, setting, message):
    done = cli("run", "single-job", "--set", setting)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and done.stderr.count("\n") == 1
    assert not Path("runs").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_however_an_editor_saved_it(tmp_path, encoding, newline):
    (tmp_path / "a.toml").write_text(f"# 25 °C\n{SMALLEST}", encoding, newline=newline)
    scenario = powerctl.load(tmp_path / "a.toml")
    assert (scenario.rack_count, scenario.capacitor) == (8, None)


def test_broken_toml_names_its_line(tmp_path):
    (tmp_path / "a.toml").write_text("[site]\nceiling_mw = 5 MW\n")
    with pytest.raises(powerctl.InputError, match=r"a\.toml: not valid TOML.*line 2"):
        powerctl.load(tmp_path / "a.toml")


def test_extends_merges_tables_and_anchors_paths_at_their_own_file(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/t.csv").touch()
    (tmp_path / "base/a.toml").write_text(f'{SMALLEST}trace = "t.csv"\n[capacitor]\n')
    (tmp_path / "b.toml").write_text(
        'extends = "base/a.toml"\ncapacitor = false\n[buildings.hall]\nfill_mw = 1.35\n'
    )
    scenario = powerctl.load(tmp_path / "b.toml")
    assert (scenario.rack_count, scenario.capacitor, scenario.site.ceiling_mw) == (10, None, 5)
    assert scenario.jobs["pretrain"].trace == str(tmp_path / "base/t.csv")


def test_a_circle_of_extends_is_refused(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "a.toml"')
    with pytest.raises(powerctl.InputError, match="extend each other"):
        powerctl.load(tmp_path / "a.toml")


@pytest.mark.parametrize("name", bundled.scenario_files())
def test_init_writes_the_same_scenario(cli, name):
    tables = tomllib.loads(cli("init", name).stdout)
    assert powerctl.load(tables | {"name": name}) == powerctl.load(name)


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs/scenario-keys.md"
    assert page.read_text(encoding="utf-8") == reference(), "run `make docs`"
