"""The `sh` and `python` blocks of each page of the manual work, in order, from an empty folder.

The tutorial's `toml` blocks are added to its project file, as its reader is told to do.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

import landcal
from landcal.cli import app

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLES = {path.name: path for path in sorted((DOCS.parent / "examples").glob("*.py"))}
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = {page.name: page.read_text(encoding="utf-8") for page in sorted(DOCS.glob("*.md"))}


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if BLOCK.search(text)])
def test_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(PAGES[page]):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        elif language == "toml":
            tomllib.loads(code)
            if page == "tutorial.md":
                with Path("study/project.toml").open("a", encoding="utf-8") as project:
                    project.write(code)
        elif shell := shutil.which("sh"):
            done = subprocess.run([shell, "-exc", code], capture_output=True, text=True, errors="replace")
            assert done.returncode == 0, done.stdout + done.stderr
        else:
            pytest.skip("there is no `sh` on the PATH to run the page's commands")


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_is_short_and_runs(name, tmp_path):
    assert len(EXAMPLES[name].read_text(encoding="utf-8").splitlines()) < 60
    command = [sys.executable, EXAMPLES[name]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    assert done.stdout


def test_extending_page_links_to_every_example():
    assert set(re.findall(r"\.\./examples/(\w+\.py)", PAGES["extending.md"])) == set(EXAMPLES)


def test_readme_lists_every_page():
    readme = (DOCS.parent / "README.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| \[.*\]\(docs/(.+\.md)\)", readme, re.MULTILINE)) == set(PAGES)


def test_reference_names_every_command_and_public_name():
    commands = [command.name or command.callback.__name__ for command in app.registered_commands]
    assert [name for name in commands if f"landcal {name}" not in PAGES["commands.md"]] == []
    assert [name for name in landcal.__all__ if not re.search(rf"`{name}\b", PAGES["commands.md"])] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not heading or heading in anchors(target), f"{file}#{heading}"
