import runpy
from itertools import takewhile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STUDIES = [
    "storage_for_limits",
    "three_ways_to_smooth",
    "racks_under_one_ceiling",
    "four_controllers",
]


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_the_page_shows_the_tables_that_the_script_prints(study, capsys):
    page = (ROOT / "docs/studies.md").read_text(encoding="utf-8")
    shown = page.split(f"python examples/{study}.py\n```\n\n")[1].splitlines()
    tables = "\n".join(takewhile(lambda line: line[:1] in ("|", ""), shown))
    runpy.run_path(str(ROOT / f"examples/{study}.py"))
    assert capsys.readouterr().out.splitlines() == tables.splitlines()


@pytest.mark.slow
@pytest.mark.parametrize("remedy", ["Neither", "Both"])  # all four rows take a minute
def test_the_page_shows_the_islands_rows(remedy):
    row = runpy.run_path(str(ROOT / "examples/storage_for_an_island.py"))["row"](remedy)
    assert row in (ROOT / "docs/studies.md").read_text(encoding="utf-8").splitlines()
