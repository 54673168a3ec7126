"""Every default says where it comes from."""

import pytest

import powerctl
from powerctl.scenario import schema

EVERYTHING = {
    "run": {"duration_s": 2},
    "site": {"ceiling_mw": 9},
    "platforms": {"own": {"rack_kw": 135, "gpu_limit_w": 1400}},
    "buildings": {
        "air": {"racks": 8, "platform": "own"},
        "water": {"racks": 8, "cooling": "facility", "rejection": "adiabatic"},
        "closed": {"racks": 2, "platform": "hgx-h100", "cooling": "air", "rejection": "tower"},
    },
    "jobs": {"job": {"racks": 12, "checkpoint_every_s": 1}},
    "maintenance": {"train": {}},
    **{name: {} for name in ("fabric", "gpu_floor", "capacitor", "rack_battery", "site_storage")},
}
FIELDS = {dotted: field for dotted, field, *_ in schema.keys_of(powerctl.load(EVERYTHING))}
ASSUMED = {
    dotted: field for dotted, field in FIELDS.items() if schema.mark(field, "standing") == "assumed"
}


def test_every_key_is_described_and_every_published_one_names_its_source():
    assert [dotted for dotted, field in FIELDS.items() if not field.description] == []
    published = [each for each in FIELDS.values() if schema.mark(each, "standing") == "published"]
    assert len(published) > 30 and all(schema.mark(each, "source") for each in published)


@pytest.mark.parametrize("dotted", ASSUMED)
def test_an_assumed_default_lies_in_a_range_whose_ends_both_run(dotted):
    default, (low, high) = ASSUMED[dotted].default, schema.mark(ASSUMED[dotted], "plausible")
    if isinstance(default, int | float):
        assert low <= default <= high and low < high
    for end in (low, high):
        emulator = powerctl.Emulator(powerctl.load(EVERYTHING, {dotted: end}))
        emulator.advance(2)
        figures = emulator.plant.figures()
        assert figures["energy_balance_error"] < 1e-9 and figures["heat_balance_error"] < 1e-9
