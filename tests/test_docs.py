"""The manual is true: its examples run, its links resolve, and its reference is the real help.

A page's examples run in order, in a folder that holds a copy of `examples`. Left out are commands
with a placeholder (`MODEL`, `your-file.csv`), and blocks that follow `<!-- not run: why -->`.
"""

import re
import shutil
import tomllib
from pathlib import Path

import pytest

import evenhand
from docs.make_reference import pages
from tests.manual import BLOCK, SCRIPTS, examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda page: page.stem)
def test_the_examples_run(page, run, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), names)
        else:
            done = run(*example[1:], main=SCRIPTS[example[0]])
            assert done.status in ({0, 1} if "--fail-on" in example else {0}), (example, done.err)


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    names = [page.relative_to(ROOT).as_posix() for page in PAGES[1:] if page.parent.name != "json"]
    assert [name for name in names if f"({name}" not in readme] == []


def test_the_generated_reference_is_up_to_date():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "Run: uv run python -m docs.make_reference"


def test_the_version_is_the_same_everywhere():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["version"] == evenhand.__version__
    assert f"\nversion: {evenhand.__version__}\n" in (ROOT / "CITATION.cff").read_text()
