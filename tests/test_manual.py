import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page_file", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page_file):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page_file.read_text(encoding="utf-8"))
    assert [link for link in links if not (page_file.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [path.name for path in PAGES[1:] if f"docs/{path.name}" not in readme] == []


@pytest.mark.parametrize(("name", "first"), [("scenarios", "True"), ("controllers", "0.9")])
def test_the_python_examples_run(name, first, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, {})
    assert capsys.readouterr().out.startswith(first)
