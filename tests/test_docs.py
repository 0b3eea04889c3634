"""The docs' examples run, and the docs keep up with the product."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import spa_core
from spa_core import evaluate
from spa_core.logs import log_from_sessions, samples
from tests.cli import spa_tui
from tui.cli.commands import app
from tui.screens.race.decide import DecideScreen
from tui.screens.race.live import ActionInput, WhatIfScreen
from tui.screens.race.replay import ReplayScreen
from tui.screens.race.why import WhyScreen
from tui.screens.reading.screen import ReadingScreen
from tui.widgets.tuner import Tuner

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def command_lines(page):
    shell = "".join(blocks(page, "sh|bash|console")).replace("\\\n", " ")
    lines = (line.removeprefix("$ ") for line in shell.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("spa-tui ")]


def named(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=named)
def test_the_python_examples_run(page, tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    command = [sys.executable, "examples.py"]
    result = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if command_lines(page)], ids=named)
def test_the_commands_have_their_options_and_those_on_samples_run(page, tmp_path):
    for words in command_lines(page):
        words = words[: next((n for n, word in enumerate(words) if word in "|><"), None)]
        command = COMMANDS[words[0]]
        command = getattr(command, "commands", {}).get(words[1] if words[1:] else "", command)
        known = {name for option in command.params for name in option.opts} | {"--help"}
        assert {word for word in words if re.match("--?[a-z]", word)} <= known, words
        if set(words[1:]) & set(samples()) and not {"replay", "live", "record"} & set(words):
            result = spa_tui(*words, cwd=tmp_path)
            assert result.returncode == 0, (words, result.stderr)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=named)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", [name for name in spa_core.__all__ if not name.isupper()])
def test_every_public_name_has_an_example_or_says_whose_shows_it(name):
    text = " ".join(getattr(spa_core, name).__doc__.split())
    if ">>>" not in text:
        other = re.search(r"`(\w+)`[^`]* example", text)[1]
        assert ">>>" in getattr(spa_core, other).__doc__


def test_the_index_of_options_is_whole():
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    flags = {each.opts[0] for each in COMMANDS["evaluate"].params if each.opts[0][0] == "-"}
    flags = {each for each in flags if not each.endswith("-column")} - {"--predictor"}
    assert [flag for flag in sorted(flags) if f"`{flag}`" not in page] == []


def test_every_figure_is_defined_in_one_table():
    log = log_from_sessions([["open", "save"] * 20])
    (result,) = evaluate(log, ["fxl"], target_accuracy=0.5).results
    pages = [page for page in PAGES if page.stem != "experiments"]  # one is named after a figure
    rows = [line for page in pages for line in page.read_text("utf-8").splitlines()]
    cells = ["".join(row.split("|")[1:3]) for row in rows if row.count("|") == 4]
    told_in_words = {"predictor", "label", "params", "applicability_low", "applicability_high"}
    for key in result.as_dict().keys() - told_in_words:
        assert sum(f"`{key}`" in each for each in cells) == 1, key


def test_every_command_and_page_is_listed():
    commands, readme = (
        (ROOT / name).read_text("utf-8") for name in ("docs/commands.md", "README.md")
    )
    assert [name for name in COMMANDS if f"`{name}" not in commands] == []
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(
    "kind", [ReplayScreen, ReadingScreen, WhatIfScreen, WhyScreen, DecideScreen, Tuner, ActionInput]
)
def test_every_key_is_listed(kind):
    page = (ROOT / "docs/keys.md").read_text("utf-8")
    ours = [each for each in kind.__mro__ if each.__module__.startswith("tui.")]
    shown = {binding.key_display for each in ours for binding in vars(each).get("BINDINGS", ())}
    assert shown
    assert [key for key in shown if f"`{key.replace('^', 'ctrl+')}`" not in page] == []
