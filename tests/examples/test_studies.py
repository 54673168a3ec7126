import re
import runpy
from itertools import takewhile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STUDIES = ["storage_for_limits", "three_ways_to_smooth", "racks_under_one_ceiling"]


def printed_and_shown(study, capsys):
    page = (ROOT / "docs/studies.md").read_text(encoding="utf-8")
    shown = page.split(f"python examples/{study}.py\n```\n\n")[1].splitlines()
    tables = "\n".join(takewhile(lambda line: line[:1] in ("|", ""), shown))
    runpy.run_path(str(ROOT / f"examples/{study}.py"))
    return capsys.readouterr().out.splitlines(), tables.splitlines()


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_the_page_shows_the_tables_that_the_script_prints(study, capsys):
    printed, shown = printed_and_shown(study, capsys)
    assert printed == shown


@pytest.mark.slow
def test_the_page_shows_the_four_controllers(capsys):
    """Rounding errors move the last column's throughput by up to half of its last digit."""
    printed, shown = printed_and_shown("four_controllers", capsys)
    assert printed[:2] == shown[:2]
    for rows in zip(printed[2:], shown[2:], strict=True):
        ours, theirs = (re.fullmatch(r"(.*\| )(\d\.\d{3})([^|]*\|)", row) for row in rows)
        assert ours.group(1, 3) == theirs.group(1, 3)
        assert float(ours[2]) == pytest.approx(float(theirs[2]), abs=0.0011)


@pytest.mark.slow
@pytest.mark.parametrize("remedy", ["Neither", "Both"])  # all four rows take a minute
def test_the_page_shows_the_islands_rows(remedy):
    row = runpy.run_path(str(ROOT / "examples/storage_for_an_island.py"))["row"](remedy)
    assert row in (ROOT / "docs/studies.md").read_text(encoding="utf-8").splitlines()
