import re
import shlex

import pytest
from rich.cells import cell_len
from textual import events

from spa_core import evaluate, read_log
from spa_core.evaluation.setup import load_setup
from spa_core.predictors.registry import DEFAULT_LINE_UP, available
from spa_core.progress import silent
from spa_core.text import percent
from tests.cli import spa_json
from tests.screens.driving import (
    board,
    click_on,
    command_line,
    current,
    launch,
    press,
    replay_screen,
    showing,
    text,
    until,
)


@pytest.mark.parametrize("size", [(80, 24), (120, 36), (200, 50)])
async def test_at_the_end_every_predictor_shows_the_figure_of_evaluate(size):
    screen = replay_screen("team", DEFAULT_LINE_UP)
    async with showing(screen, size) as pilot:
        await press(pilot, "end")
        rows = board(screen)
        for row, result in zip(rows, evaluate(read_log("team")).ranked, strict=True):
            assert re.search(f"{result.predictor.label} +{percent(result.metrics.hit_rate)}", row)
            assert result.predictor.label in screen.dashboard.panels.plain
        assert re.search("[\u2801-\u28ff]", screen.dashboard.chart.plain)


async def test_playing_stepping_and_seeking():
    screen = replay_screen()
    race, playback = screen.viewer.race, screen.viewer.playback
    async with showing(screen) as pilot:
        await press(pilot, "right", "right", "right", "left")
        assert race.cursor == 2
        await press(pilot, "g", *"50%", "enter")
        assert race.cursor == round(len(race.stream) / 2)
        await press(pilot, "g", *"soon", "enter")
        assert "not in the log" in text(pilot)
        await press(pilot, "escape", "home", *"-" * 5)
        assert (race.cursor, playback.speed) == (0, 1)
        await press(pilot, *"+" * 12, "space")
        await until(pilot, lambda: not playback.playing)
        assert race.cursor == len(race.stream)
        assert "flat out" in text(pilot)


async def test_moving_between_users():
    screen, log = replay_screen("team"), read_log("team")
    async with showing(screen) as pilot:
        await press(pilot, "]", "]")
        assert f"only {log.users[2]} 3/6" in text(pilot)
        assert screen.viewer.race.cursor == log.user_bounds[2]
        await press(pilot, "u")
        assert f"all, at {log.users[2]}" in text(pilot)


async def test_tuning_shows_before_and_after_and_the_command_reproduces_it():
    screen = replay_screen()
    async with showing(screen) as pilot:
        await press(pilot, "end", "d", "t", "shift+tab", "right")
        old, new = evaluate(read_log("editor"), ["fxl", "fxl:k=6"]).results
        change = f"{percent(old.metrics.hit_rate)} → {percent(new.metrics.hit_rate)}"
        assert f"was k=5: hit rate {change}" in text(pilot)

        await press(pilot, "enter", *"99", "enter")
        assert "from 2 to 20" in text(pilot)
        await press(pilot, "escape", "tab", "tab", "tab", "right", "right", "escape", ">", "k")
        report = spa_json(*shlex.split(command_line(screen.viewer))[1:])
        assert [each["threshold"] for each in report["results"]] == [0.05, 0.1, 0.05, 0.05]
        shown = [view.scored.metrics.top_k_hit_rate for view in screen.viewer.snapshot.lanes]
        assert shown == pytest.approx([each["top_k_hit_rate"] for each in report["results"]])


@pytest.mark.parametrize(
    ("sample", "spec", "setting"),
    [
        ("editor", "fxl", "power"),
        ("editor", "onisi", "k"),
        ("editor", "mixer", "target"),
        ("editor", "frecency", "half_life"),
        ("team", "frecency", "hours"),
    ],
)
async def test_tuning_starts_on_the_setting_that_matters(sample, spec, setting):
    screen = replay_screen(sample, [spec])
    async with showing(screen) as pilot:
        await press(pilot, "t")
        assert screen.dashboard.tuner.chosen.name == setting


def test_every_predictor_starts_tuning_on_a_setting_that_exists():
    for kind in available().values():
        assert kind.tuned_first in ("", "target", *(each.name for each in kind.parameters))


@pytest.mark.parametrize("size", [(120, 24), (120, 36)])
async def test_the_key_bar_offers_the_ways_to_tune(size):
    async with showing(replay_screen(), size) as pilot:
        for entry in ["t tune", "A target", "s sweep", "<> threshold", "e export", "? help"]:
            assert entry in text(pilot)


async def test_adding_removing_and_saving(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    async with showing(replay_screen()) as pilot:
        await press(pilot, "x", "a", *"nope", "enter")
        assert "Unknown predictor" in text(pilot)
        await press(pilot, "ctrl+u", *"onisi:k=2", "enter", "e")
        assert "predictor = ONISI(k=2)" in text(pilot)
        await press(pilot, "s", *"notes.txt", "enter", "enter", "ctrl+u", *"a.toml", "enter")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    saved = load_setup(tmp_path / "a.toml")
    assert [entry.spec for entry in saved.entries] == ["ipam", "markov", "onisi:k=2"]


async def test_the_mouse_chooses_tunes_seeks_and_plays():
    screen = replay_screen()
    viewer = screen.viewer
    async with showing(screen) as pilot:
        await click_on(pilot, "IPAM")
        await click_on(pilot, "◂0.8▸", shift=4)
        assert viewer.focus.run.predictor.spec == "ipam:alpha=0.85"
        await click_on(pilot, "●", shift=20)
        assert 0.2 < viewer.race.cursor / len(viewer.race.stream) < 0.6
        await click_on(pilot, "space play")
        assert viewer.playback.playing


async def test_a_sweep_offers_the_best_value():
    screen = replay_screen(specs=["fxl:k=2"])
    async with showing(screen) as pilot:
        await press(pilot, "t", "shift+tab", "s")
        await until(pilot, lambda: "is best on the earlier events" in text(pilot))
        best = int(re.search(r"use k=(\d+)", text(pilot))[1])
        await press(pilot, "enter")
        assert screen.viewer.focus.run.predictor.params["k"] == best > 2


AWKWARD = [
    "cd [/tmp]",
    "[bold]x[/]",
    "\x1b]0;owned\x07\x1b[2J",
    "日本語の操作" * 9,
    "y" * 5000,
    "a\u202eb",
]


@pytest.mark.parametrize("size", [(80, 24), (121, 37)])
async def test_awkward_text_is_shown_as_text_on_every_screen(tmp_path, size):
    rows = [f"{action},{action},{action}" for _ in range(3) for action in AWKWARD for _ in "ab"]
    path = tmp_path / "[red]log.csv"
    lines = ["user,state,action", *rows, *(f"z,s,{a}" for a in AWKWARD * 9)]
    path.write_text("\n".join(lines), "utf-8")
    async with showing(replay_screen(path), size) as pilot:
        seen = ""
        for keys in ["end", "left", "w", "escape", "/", "escape U", "escape c 6", "7", "8", "c e",
                     "escape i tab", "tab", "tab", "tab", "enter ctrl+t"]:  # fmt: skip
            await press(pilot, *keys.split())
            seen += text(pilot)
            assert {cell_len(line) for line in text(pilot).split("\n")} == {size[0]}
        assert "cd [/tmp]" in seen
        assert "␛]0;owned␇" in seen
        assert not re.search("[\x1b\x07\u202e]", seen)


async def test_a_failing_predictor_shows_its_error_and_the_others_go_on(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Flaky:\n"
        "    def learn(self, action):\n"
        "        raise KeyError('lost my notes')\n"
        "    def predict(self):\n"
        "        return []\n"
    )
    screen = replay_screen(specs=[f"{tmp_path / 'mine.py'}:Flaky", "fxl"])
    async with showing(screen, (200, 50)) as pilot:
        await press(pilot, "end")
        assert "lost my notes" in screen.dashboard.panels.plain
        assert re.search(r"1 FxL +\d", screen.dashboard.leaderboard.plain)
        for keys, shown in [
            ("w", "lost my notes"),
            ("escape c", "lost my notes"),
            ("5", "Comparing takes two predictors"),
            ("6", "lost my notes"),
            ("escape i a enter", "lost my notes"),
        ]:
            before = text(pilot)
            await press(pilot, *keys.split())
            assert text(pilot) != before and shown in text(pilot)
        assert re.search(r"1 FxL +0\.0%", text(pilot))


async def test_help_the_palette_and_the_remembered_theme():
    screen = replay_screen()
    async with showing(screen, (120, 70)) as pilot:
        await press(pilot, "?")
        assert re.search("space +Play or pause", text(pilot))
        await press(pilot, "escape", "ctrl+p", *"end go")
        await press(pilot, "enter")
        await until(pilot, lambda: screen.viewer.race.cursor == len(screen.viewer.race.stream))
        await press(pilot, "T")
    async with showing(replay_screen()) as pilot:
        assert not pilot.app.current_theme.dark


async def test_resizing_switches_between_cards_and_rows():
    screen = replay_screen(specs=DEFAULT_LINE_UP)
    async with showing(screen) as pilot:
        assert "╭" in screen.dashboard.panels.plain
        await pilot.resize_terminal(80, 24)
        await current(pilot)
        assert len(screen.dashboard.panels.plain.split("\n")) == len(DEFAULT_LINE_UP)


async def test_following_a_file_from_empty(tmp_path):
    path = tmp_path / "feed.txt"
    path.touch()
    screen = launch().follow(str(path), silent)()
    async with showing(screen) as pilot:
        with path.open("a") as file:
            file.write("open\nedit\nopen\nhalf a li")
        await until(pilot, lambda: "open › edit › open ›  ?" in text(pilot))
        await current(pilot)
        assert screen.viewer.focused.predictions[0].action == "edit"


async def test_keys_in_one_burst_reach_the_screen_that_the_key_before_leads_to():
    screen = replay_screen()
    async with showing(screen) as pilot:
        for key in [*"g123", "enter", "right", *"g45", "escape", "right", *"iab", "enter"]:
            pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await until(pilot, lambda: "ab ›  ?" in text(pilot), seconds=20)
        assert screen.viewer.race.cursor == 125
