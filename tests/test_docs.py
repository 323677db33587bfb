"""The examples in the README and the docs are run, each page from its own scratch folder."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chronoc.specs.loading import loads

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


def run_command(command, cli):
    """The status and the output. Plain `chronoc` commands stay in this process, which is much quicker."""
    if command.startswith("chronoc ") and not re.search(r"[|<>&;*$]|\bwatch\b", command):
        run = cli(*shlex.split(command)[1:])
        return run.status, run.err + run.out
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    run = subprocess.run(["bash", "-c", command], capture_output=True, text=True, env=os.environ | path)
    return run.returncode, run.stderr + run.stdout


def shows(output, shown):
    """Whether each `shown` line is a whole line of the output, in order. `...` stands for any text."""
    lines = (" ".join(line.split()) for line in output.splitlines())
    patterns = (
        ".*".join(re.escape(" ".join(piece.split())) for piece in line.split("..."))
        for line in shown
        if line.strip() not in ("", "...")
    )
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


def test_shown_lines_must_be_whole_and_in_order():
    output = "long_outage  12\nflap  3\n"
    assert shows(output, ["long_outage 12", "...", "flap ..."])
    assert not shows(output, ["long_outage"])
    assert not shows(output, ["long_outage 1"])
    assert not shows(output, ["flap 3", "long_outage 12"])


def run_session(session, cli):
    for step in re.split(r"^\$ ", session.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        status, output = run_command(command, cli)
        assert status in ((0, 1) if " check " in command else (0,)) or "error:" in step, (
            f"{command}\n{output}"
        )
        assert shows(output, shown), f"{command}\n{output}"


def run_python(code, names, page):
    if ">>>" not in code:
        exec(code, names)
        return
    test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, clear_globs=False).failed
    names.update(test.globs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run(page, cli, tmp_path, monkeypatch):
    for folder in ("examples", "specs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {}
    for language, block in BLOCK.findall(text):
        if named := re.match(r"# file: (\S+)\n", block):
            block = block[named.end() :]
            Path(named[1]).write_text(block)
        if language == "console":
            run_session(block, cli)
        elif language == "python":
            run_python(block, names, page)
        elif language == "yaml" and block.startswith("version:"):
            assert loads(block).chronicles


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_a_heading():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for name, anchor in LINK.findall(BLOCK.sub("", page.read_text())):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {name}#{anchor}")
    assert broken == []
