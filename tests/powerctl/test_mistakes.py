"""Every mistake is reported, with its fix, and nothing that is no mistake."""

import itertools
import tomllib

import pytest

import powerctl

SMALLEST = "[site]\nceiling_mw = 5\n[buildings.hall]\nracks = 8\n[jobs.pretrain]\n"
GOOD = {
    "site": {"ceiling_mw": 5},
    "buildings": {"a": {"racks": 8}, "b": {"racks": 8}},
    "jobs": {"j": {"racks": 4}, "k": {"racks": 4}},
    "events": [{"kind": "pause_job"}, {"kind": "pause_job"}, {"kind": "utility_loss"}],
}
MISTAKES = {
    "site.ceiling_mw": "5 MW",
    "run.durration_s": 5,
    "buildings.a.cooling": "water",
    "buildings.b.platform": "clement",
    "jobs.j.swing": 1.5,
    "jobs.j.trace": "nowhere.csv",
    "jobs.k.racks": 900,
    "site.grid_rules": ["ercot"],
    "controller.gain": -1,
    "capacitor.energy_kj": "much",
    "events.0.target": "nobody",
    "events.1.at_s": -1,
}


def places(source, overrides=None):
    with pytest.raises(powerctl.InputError) as refusal:
        powerctl.load(source, overrides)
    head, *lines = str(refusal.value).splitlines()
    return sorted(each.split(":")[0].strip() for each in lines or [head.partition(": ")[2]])


@pytest.mark.parametrize("count", [1, 2, 8, len(MISTAKES)])
def test_mistakes_of_every_stage_are_reported_together(count):
    for chosen in itertools.islice(itertools.combinations(MISTAKES, count), 70):
        assert places(GOOD, {each: MISTAKES[each] for each in chosen}) == sorted(chosen)


def test_a_wrong_size_or_limit_does_not_hide_a_wrong_name():
    wrong = {"buildings.a.racks": -1, "limits.r": {"kind": "ramp"}}
    wrong |= {"jobs.j.buildings": ["nowhere"], "events.2.target": "nothing"}
    assert places(GOOD, wrong) == sorted(wrong)


@pytest.mark.parametrize("key", ["racks", "count"])
def test_a_wrong_size_does_not_make_a_copy_of_its_building_unknown(key):
    keys = {"buildings.a.count": 2, "jobs.j.buildings": ["a-2"], "events.2.target": "a-2"}
    assert places(GOOD, keys | {f"buildings.a.{key}": -1}) == [f"buildings.a.{key}"]


@pytest.mark.parametrize(
    "mistake",
    [
        {"buildings.a.racks": "many"},
        {"buildings.a.racks": None},
        {"buildings.a": 3},
        {"buildings": 3},
        {"jobs": 3},
        {"site": 3},
        {"events": 3},
        {"events": [3]},
        {"platforms": 3},
        {"site_storage.power_mw": -1, "events": [{"kind": "storage_outage"}]},
        {"controller.kind": "static", "controller.gpu_cap_w": "900"},
        {"limits.x": {"kind": "rmp", "window_s": 5, "max_mw": 1}},
        {"platforms.p": {"rack_kw": "x", "gpu_limit_w": 2000}, "controller.initial_cap_w": 1900},
    ],
)
def test_one_mistake_does_not_pass_for_several(mistake):
    assert len(places(GOOD | {"jobs": {"j": {"racks": 12}, "k": {}}}, mistake)) == 1


@pytest.mark.parametrize("size", [{"racks": 0}, {"racks": "many"}, {}, {"racks": 8, "fill_mw": 1}])
def test_a_mistake_in_a_buildings_size_does_not_hide_one_in_its_platform(size):
    found = places(GOOD | {"buildings": {"a": size | {"platform": "nope"}}}, {})
    assert len(found) == 2 and "buildings.a.platform" in found


def test_an_event_is_not_blamed_for_a_mistake_in_its_equipment():
    tables = {"generators": {"g": {"count": 2}}, "events": [{"kind": "generator_trip", "at_s": 3}]}
    assert places(GOOD | tables, {}) == ["generators.g.power_mw"]


@pytest.mark.parametrize(
    "mistake", [{"buildings.a.feeds": ["nope"]}, {"maintenance.m.target": "nope"}]
)
def test_an_unknown_name_is_reported_beside_a_mistake_that_cannot_cause_it(mistake):
    assert places(GOOD, mistake | {"site.ceiling_mw": -1}) == [*mistake, "site.ceiling_mw"]


def test_upper_case_keys_get_their_names(tmp_path):
    (tmp_path / "a.toml").write_text(SMALLEST.replace("[site]\nceiling_mw", "[SITE]\nCEILING_MW"))
    with pytest.raises(powerctl.InputError, match=r"(?s)2 mistakes.*mean 'site'.*'ceiling_mw'"):
        powerctl.load(tmp_path / "a.toml")


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("ceiling_mw = 3.5 MW", "site.ceiling_mw: Write ceiling_mw = 3.5;"),
        ("ceiling_mw = 3500 kW  # agreed", "site.ceiling_mw: Write ceiling_mw = 3.5;"),
        ("ceiling_mw = 3.5 MVA", "site.ceiling_mw: Use a plain number"),
        ("min_throughput = 25%", "min_throughput = 0.25."),
        ("min_throughput = .25", "site.min_throughput: Write min_throughput = 0.25"),
        ("support_on_backup = True", "Write support_on_backup = true"),
        ("cooling = facility", 'site.cooling: Text goes in quotes: cooling = "facility"'),
        ('events = [{kind = "pause_job", at_s = 2 min}]', "at_s: Write at_s = 120;"),
        ("ceiling_mw =", "site.ceiling_mw: It has no value"),
    ],
)
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_badly_typed_value_is_shown_how_to_be_written(tmp_path, line, fix, end):
    (tmp_path / "a.toml").write_text(f"[site]\n{line}{end}")
    with pytest.raises(powerctl.InputError) as refusal:
        powerctl.load(tmp_path / "a.toml")
    assert fix in str(refusal.value) and "\n" not in str(refusal.value)


def test_several_badly_typed_values_are_reported_together(tmp_path):
    (tmp_path / "a.toml").write_text("[site]\nceiling_mw = 3 MW\n[jobs.j]\nswing = 25%\n")
    with pytest.raises(powerctl.InputError, match=r"(?s)site.ceiling_mw.*jobs.j.swing"):
        powerctl.load(tmp_path / "a.toml")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_wide_file_needs_no_byte_order_mark(tmp_path, encoding):
    (tmp_path / "a.toml").write_text(f"# 25 °C\n{SMALLEST}", encoding)
    assert powerctl.load(tmp_path / "a.toml").rack_count == 8


@pytest.mark.parametrize(
    "text",
    [
        SMALLEST + r'trace = "logs\trace.csv"',
        SMALLEST + r"trace = 'a\b.csv'",
        r'extends = "a\new.toml"',
    ],
)
def test_a_backslash_in_a_path_is_named(tmp_path, text):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(powerctl.InputError, match="backslash") as refusal:
        powerctl.load(tmp_path / "a.toml")
    assert str(refusal.value).isprintable()


@pytest.mark.parametrize("inline", [False, True])
def test_too_many_events_are_refused_before_they_are_parsed(tmp_path, monkeypatch, inline):
    events = '[[events]]\nkind = "pause_job"\n' * 100_001
    if inline:
        events = "events = [" + '{kind = "pause_job"},\n' * 100_001 + "]\n"
    (tmp_path / "a.toml").write_text(events + SMALLEST)
    monkeypatch.delattr(tomllib, "loads")
    with pytest.raises(powerctl.InputError, match=r"events: .*limit of 100,000"):
        powerctl.load(tmp_path / "a.toml")
