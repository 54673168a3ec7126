"""Which racks each job gets does not depend on the order in which the jobs are written."""

from itertools import permutations

import numpy as np
import pytest

import powerctl


def placed(jobs):
    """Return each job's racks in the halls a, b and c, of 16 racks each."""
    buildings = {name: {"racks": 16, "cooling": "none"} for name in "abc"}
    scenario = powerctl.load({"site": {"ceiling_mw": 100}, "buildings": buildings, "jobs": jobs})
    by_hall = np.reshape(powerctl.Emulator(scenario).telemetry().layout.rack_job, (3, 16))
    return {name: (by_hall == index).sum(axis=1).tolist() for index, name in enumerate(jobs)}


def job(racks=None, halls=None):
    keys = {"racks": racks, "buildings": halls and list(halls)}
    return {name: value for name, value in keys.items() if value}


@pytest.mark.parametrize(
    "jobs",
    [
        {"x": (job(20), [0, 16, 4]), "y": (job(16, "a"), [16, 0, 0])},
        {"x": (job(), [6, 16, 16]), "y": (job(10), [10, 0, 0])},
        {"x": (job(16, "ab"), [0, 16, 0]), "y": (job(16, "a"), [16, 0, 0])},
        {"x": (job(10, "ab"), [0, 10, 0]), "y": (job(None, "a"), [16, 0, 0])},
        {"x": (job(None, "a"), [12, 0, 0]), "y": (job(4, "a"), [4, 0, 0])},
        {"x": (job(None, "a"), [12, 0, 0]), "y": (job(36), [4, 16, 16])},
        {"x": (job(16, "ab"), [0, 16, 0]), "y": (job(32, "ac"), [16, 0, 16])},
        {"x": (job(16, "ab"), [16, 0, 0]), "y": (job(16, "ac"), [0, 0, 16])},
        {
            "x": (job(8, "ab"), [0, 8, 0]),
            "y": (job(32, "ac"), [16, 0, 16]),
            "z": (job(), [0, 8, 0]),
        },
    ],
)
def test_every_order_of_the_jobs_gives_the_same_places(jobs):
    for order in permutations(jobs):
        assert placed({name: jobs[name][0] for name in order}) == {
            name: racks for name, (_, racks) in jobs.items()
        }


def test_jobs_with_the_same_choice_take_racks_in_file_order():
    assert placed({"y": job(20), "x": job(20)}) == {"y": [16, 4, 0], "x": [0, 12, 8]}


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        ({"x": job(), "y": job()}, "jobs.y.racks: .* 0 of the site's 48 are free"),
        ({"x": job(), "y": job(48)}, "jobs.x.racks: .* 0 of the site's 48 are free"),
        ({"x": job(17, "ab"), "y": job(16, "a")}, "needs 17 racks, but 16 of its buildings' 32"),
    ],
)
def test_jobs_that_fit_in_no_way_are_refused(jobs, message):
    with pytest.raises(powerctl.InputError, match=message):
        placed(jobs)
