"""The manual's links, its index of Python names, and the grouping of --help."""

import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import powerctl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return re.sub(r"^```.*?^```", "", text_of(page), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """GitHub lowers a heading's case, drops its punctuation, and turns its spaces into hyphens."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def python_names_in(page):
    text = text_of(page)
    names = set(re.findall(r"(?<![\w/.-])powerctl(?:\.[A-Za-z_]\w*)+", text))
    for module, imported in re.findall(r"from (powerctl[\w.]*) import (\w+(?:, \w+)*)", text):
        names |= {f"{module}.{each}" for each in imported.split(", ")}
    return names


@pytest.mark.parametrize("page_file", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page_file):
    broken = []
    for link in re.findall(r"\]\(([^):]+)\)", prose_of(page_file)):
        path, _, anchor = link.partition("#")
        target = page_file.parent / path if path else page_file
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = text_of(PAGES[0])
    assert [path.name for path in PAGES[1:] if f"docs/{path.name}" not in readme] == []


@pytest.mark.parametrize(("name", "first"), [("python", "True"), ("controllers", "0.9")])
def test_the_python_examples_run(name, first, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", text_of(ROOT / f"docs/{name}.md"), re.DOTALL)
    exec("\n".join(blocks), {})
    assert capsys.readouterr().out.startswith(first)


def test_the_index_has_a_row_for_every_public_name():
    rows = re.findall(r"^\| `powerctl\.(\w+)[(`]", text_of(ROOT / "docs/python.md"), re.MULTILINE)
    assert set(powerctl.__all__) - set(rows) == set()


def test_every_python_name_in_the_manual_imports():
    names = set().union(*map(python_names_in, PAGES))
    assert {"powerctl.Emulator.fork", "powerctl.batch.results.open_batch"} <= names
    for name in sorted(names):
        pkgutil.resolve_name(name)  # which raises if there is no such name


def test_help_and_the_readme_put_each_command_under_the_same_question(cli):
    listed = re.findall(r"^(\S.*\?)$|^  ([a-z][\w-]*)  ", cli("--help").stdout, re.MULTILINE)
    shown = re.findall(r"^\| \*\*(.*\?)\*\*|\? \| `powerctl ([\w-]+)", text_of(PAGES[0]), re.M)
    assert listed[:2] == [("How do I describe my site?", ""), ("", "list")]
    assert listed == list(dict.fromkeys(shown))


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "powerctl", "--help"]
    timings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)", timings))
    assert "typer" in imported
    assert imported & {"numba", "numpy", "pandas", "pydantic", "rich"} == set()
