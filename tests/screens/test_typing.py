"""Suggestions in live entry, the typing view, and the savings on one's own history."""

import re

import pytest

from spa_core import evaluate, read_log
from spa_core.text import percent
from tests.cli import spa_json
from tests.screens.driving import (
    board,
    click_on,
    command_line,
    launch,
    press,
    replay_screen,
    showing,
    text,
    until,
)
from tests.screens.test_live import live_screen, recorded
from tui.screens.start import StartScreen

HISTORY = ["git commit -m fix", "make test", "git push", "make clean", "ls"] * 4


def history(tmp_path, lines=HISTORY):
    (tmp_path / "lines.txt").write_text("\n".join(lines))
    return str(tmp_path / "lines.txt")


def entry_line(pilot):
    return pilot.app.screen.entry.render_line(0).text.rstrip()


async def test_panels_narrow_and_the_suggestion_is_taken_whole_or_by_the_word(tmp_path):
    screen = live_screen(tmp_path / "r.jsonl", history(tmp_path), specs=["recent", "after-last"])
    async with showing(screen, (80, 24)) as pilot:
        assert entry_line(pilot) == "ls"
        await press(pilot, "m")
        assert (screen.entry.value, entry_line(pilot)) == ("m", "make clean")
        assert "make test" in screen.dashboard.panels.plain
        assert "git" not in screen.dashboard.panels.plain
        await press(pilot, "ctrl+right")
        assert screen.entry.value == "make"
        await press(pilot, "space", "t", "right", "enter")
        await press(pilot, "g", "i", "left", "right")  # within the text, it only moves
        assert screen.entry.value == "gi"
        await press(pilot, "escape", "down", "i")
        assert entry_line(pilot) == screen.viewer.snapshot.lanes[1].suggestion
        await press(pilot, "z")
        assert entry_line(pilot) == "giz"
        assert screen.dashboard.panels.plain.count("knows nothing that starts so") == 2
        await press(pilot, "backspace", "enter")  # a suggestion that is not taken is not entered
    assert recorded(tmp_path / "r.jsonl") == [["make test", "gi"]]


async def test_a_suggestion_for_earlier_text_is_never_shown_or_taken(tmp_path):
    screen = live_screen(tmp_path / "r.jsonl", history(tmp_path), specs=["recent"])
    async with showing(screen) as pilot:
        screen.race.scheduler.assign([], 0)
        screen.race.scheduler.assign = lambda *_: None  # no answer comes any more
        await pilot.press("g", "right")
        assert screen.entry.value == entry_line(pilot) == "g"
        assert "make" not in screen.dashboard.panels.plain


async def test_why_explains_the_suggestion_without_leaving_the_line(tmp_path):
    screen = live_screen(tmp_path / "r.jsonl", history(tmp_path), specs=["recent"])
    async with showing(screen) as pilot:
        await press(pilot, *"make t", "ctrl+y")
        assert "evidence for make test" in text(pilot)
        await press(pilot, "escape", "right", "enter")
    assert recorded(tmp_path / "r.jsonl") == [["make test"]]


async def test_the_typing_view_shows_the_keys_and_ends_at_the_figures_of_its_command(tmp_path):
    screen = replay_screen(history(tmp_path), ["recent", "after-last"])
    async with showing(screen, (200, 50)) as pilot:
        await press(pilot, "y", "g", "6", "enter")
        rows = screen.dashboard.views["typing"].plain.split("\n")
        recent, after_last = (row for row in rows if "make test" in row[:40])
        # Recent offers "git commit…", then "make clean": m, its first word, a space, t, the rest.
        assert recent.split()[1:4] == ["make", "test", "5"]
        assert "44%" in recent
        assert after_last.split()[2:5] == ["make", "test", "1"]
        assert "take a word" in text(pilot)
        await press(pilot, "end")
        results = spa_json(*command_line(screen.viewer).split()[1:])["results"]
        best_first = board(screen)
        figures = sorted((each["keystrokes_saved"] for each in results), reverse=True)
        assert [re.search(r"\S+%", row)[0] for row in best_first] == [
            percent(each) for each in figures
        ]
        while screen.viewer.race.scoring.question != "next":
            await press(pilot, "y")
        assert "saved" not in text(pilot)


@pytest.mark.parametrize("shell", ["zsh", "bash"])
async def test_the_start_screen_shows_savings_first_and_lines_only_when_asked(
    tmp_path, monkeypatch, shell
):
    lines = [*HISTORY, "deploy --password hunter2", *HISTORY]
    (path := tmp_path / f".{shell}_history").write_text("\n".join(lines) + "\n")
    monkeypatch.setenv("HISTFILE", str(path))
    log = read_log(path, words="all")
    expected = evaluate(log, ["mixer", "recent"], typing=True, warmup=0.2).results
    async with showing(StartScreen(launch()), (80, 24)) as pilot:
        await click_on(pilot, "How much typing would I save?")
        await until(pilot, lambda: "of your keystrokes" in text(pilot))
        for advice in 'eval "$(spa-tui shell zsh)"', "copy the zsh line":
            assert (advice in text(pilot)) == (shell == "zsh")
        for result in expected:
            assert percent(result.metrics.keystrokes_saved) in text(pilot)
        assert not any(word in text(pilot) for word in ["git", "make", "deploy"])
        await press(pilot, "l")
        await until(pilot, lambda: "next line" in text(pilot))
        await press(pilot, "left")
        assert "deploy --password" in text(pilot)
        assert "hunter2" not in text(pilot)


async def test_a_composed_suggestion_is_shown_and_explained(tmp_path):
    names = [f"{first}{second}dir" for first in "abcdefg" for second in "hijkl"]
    lines = [f"{command} {name}" for name in names for command in ("mkdir", "cd")]
    source = history(tmp_path, [*lines, "mkdir unheard"])
    async with showing(live_screen(tmp_path / "r.jsonl", source, specs=["mixer"])) as pilot:
        await press(pilot, "c")
        assert entry_line(pilot) == "cd unheard"
        assert text(pilot).count(" new") >= 2  # beside the input, and in Mixer's row
        await press(pilot, "ctrl+y")
        assert "evidence for cd unheard" in text(pilot)
        assert "likely at that point" in text(pilot)
