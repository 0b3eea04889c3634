import random
import shlex
import sqlite3
import sys
from contextlib import closing

import pytest

from spa_core.logs.preview import START_EVENTS
from spa_core.progress import silent
from spa_core.text import shell_word
from tests.cli import COMMAND, spa_json, spa_tui
from tests.screens.driving import (
    click_on,
    command_line,
    launch,
    press,
    replay_screen,
    showing,
    text,
    until,
)
from tui.screens.race.replay import ReplayScreen
from tui.screens.reading.screen import ReadingScreen
from tui.screens.start import StartScreen

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
STEPS = ["open", "cd [/tmp]", "\x1b[2J保存"]


@pytest.fixture
def table(tmp_path):
    """No column is clearly anything but the time. There are two people and four boxes."""
    rows = [f"p{n % 2},b{n % 4},{STEPS[n % 3]},{1_700_000_000 + 600 * n},ok" for n in range(24)]
    path = tmp_path / "odd one.csv"
    path.write_text("\n".join(["alpha,the box,gamma,timestamp,delta", *rows]), "utf-8")
    return path


@pytest.fixture
def history(tmp_path):
    path = tmp_path / ".bash_history"
    path.write_text(f"deploy --to moon\nexport TOKEN={TOKEN}\nls\n" * 5)
    return path


async def assign(pilot, heading, key):
    await click_on(pilot, heading)
    await press(pilot, key)


async def replaying(pilot):
    await press(pilot, "enter")
    await until(pilot, lambda: isinstance(pilot.app.screen, ReplayScreen))
    await press(pilot)
    return pilot.app.screen.viewer


async def test_an_ambiguous_table_is_settled_and_the_command_repeats_it(table):
    async with showing(replay_screen(table), (80, 24)) as pilot:
        assert "Which column holds the action?" in text(pilot)
        await press(pilot, "enter")
        assert isinstance(pilot.app.screen, ReadingScreen)
        await assign(pilot, "gamma", "a")
        assert "24 events  3 actions" in text(pilot)
        assert "cd [/tmp]" in text(pilot) and "\x1b" not in text(pilot)
        await assign(pilot, "alpha", "u")
        await assign(pilot, "the box", "s")
        await assign(pilot, "delta", "c")
        assert "2 users  4 sessions" in text(pilot)
        assert f"--session-column {shell_word('the box')}" in text(pilot)
        command = shlex.split(command_line(await replaying(pilot)))
        assert len(pilot.app.screen_stack) == 2
    assert "--context-column" in command
    found = spa_json(*command[1:])
    assert [found[each] for each in ("users", "sessions", "events")] == [2, 4, 24]


async def test_the_start_screen_asks_too_and_escape_returns_to_it(table):
    async with showing(StartScreen(launch())) as pilot:
        await press(pilot, "o")
        pilot.app.screen.accept(str(table))
        await until(pilot, lambda: "Which column" in text(pilot))
        await assign(pilot, "gamma", "a")
        await replaying(pilot)
        await press(pilot, "escape")
        assert isinstance(pilot.app.screen, StartScreen)


def test_without_a_terminal_the_table_is_refused_with_its_cause(table):
    result = spa_tui("replay", table)
    assert result.returncode == 2 and "--action-column" in result.stderr


async def test_settings_change_the_result_and_can_be_undone(table):
    async with showing(replay_screen(table)) as pilot:
        await assign(pilot, "gamma", "a")
        await press(pilot, "g", *"soon", "enter")
        assert "not a duration" in text(pilot)
        await press(pilot, "ctrl+u", *"5m", "enter")
        assert "24 sessions" in text(pilot)
        await press(pilot, "i", *"op*", "enter")
        assert "16 events  2 actions" in text(pilot)
        assert f"--session-gap 5m --ignore {shell_word('op*')}" in text(pilot)
        await press(pilot, "i", "enter")
        assert "24 events" in text(pilot)
        await press(pilot, "z", "z", "z")
        assert "24 events" in text(pilot) and "--session-gap" not in text(pilot)


async def test_a_replay_comes_back_with_its_line_up_and_more_words(history):
    async with showing(replay_screen(history)) as pilot:
        before = pilot.app.screen
        assert "Read " in text(pilot)
        await press(pilot, "x", "k", "R", "enter")
        assert pilot.app.screen is before
        setup = before.viewer.race.setup
        await press(pilot, "R", "f", *"text", "enter")
        assert "first keep all words" in text(pilot) and "moon" not in text(pilot)
        await press(pilot, "z", "w", *"all", "enter")
        assert "deploy --to moon" in text(pilot) and TOKEN not in text(pilot)
        viewer = await replaying(pilot)
        assert viewer.race.setup.arguments() == setup.arguments() and len(setup.entries) == 2
        assert "--words all" in command_line(viewer)
        assert "deploy --to moon" in viewer.race.names.actions.names
        assert pilot.app.screen_stack[1:] == [pilot.app.screen] != [before]


async def test_a_followed_file_is_still_followed_afterwards(table):
    table.write_text(table.read_text("utf-8") + "\n", "utf-8")
    async with showing(launch().follow(str(table), silent)()) as pilot:
        await assign(pilot, "gamma", "a")
        viewer = await replaying(pilot)
        with table.open("a") as file:
            file.write("p0,b0,late,1800000000,ok\n")
        await until(pilot, lambda: len(viewer.race.stream) == 25)


async def test_a_long_file_is_previewed_and_a_late_fault_is_shown(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("alpha,gamma\n" + "x,open\ny,save\n" * 3 * START_EVENTS + "x,\0\n")
    async with showing(replay_screen(path)) as pilot:
        await assign(pilot, "gamma", "a")
        assert "a preview of its start only" in text(pilot)
        await press(pilot, "enter")
        await until(pilot, lambda: "NUL" in text(pilot))
        assert isinstance(pilot.app.screen, ReadingScreen)


async def test_a_log_in_which_nothing_recurs_gets_no_verdict(tmp_path):
    path = tmp_path / "lines.txt"
    path.write_text("".join(f"line-{n}\n" for n in range(200)))
    async with showing(replay_screen(path), (200, 50)) as pilot:
        assert "The reading is probably wrong" in text(pilot)
        await press(pilot, "R")
        assert "The reading is probably wrong" in text(pilot)
        await press(pilot, "escape", "end", "c", "5")
        await until(pilot, lambda: "The reading is probably wrong" in text(pilot))


@pytest.mark.parametrize(("seed", "size"), [(0, (80, 24)), (1, (200, 50)), (2, (30, 8))])
async def test_random_keys_break_nothing_and_reveal_nothing(table, history, seed, size):
    chance = random.Random(seed)
    keys = [*"austecx+fgirzdbhpRT1", *["left", "right", "up", "down", "enter"] * 3, "escape"]
    for source in (table, history):
        async with showing(replay_screen(source), size) as pilot:
            for _ in range(12):
                if isinstance(pilot.app.screen, ReplayScreen):
                    await press(pilot, "R")
                await press(pilot, *chance.choices(keys, k=2))
                assert "moon" not in text(pilot) and "\x1b" not in text(pilot)
            assert pilot.app.is_running


async def test_a_folder_of_ambiguous_tables_shows_its_first_file(table):
    table.with_name("second.csv").write_bytes(table.read_bytes())
    async with showing(replay_screen(table.parent)) as pilot:
        await assign(pilot, "gamma", "a")
        assert "2 users" in text(pilot) and "48 events" in text(pilot)


async def test_a_database_asks_for_its_table_and_then_for_its_action(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as database:
        for name in ("clicks", "taps"):
            database.execute(f"CREATE TABLE {name} AS SELECT 'x' AS alpha, '{name}!' AS gamma")
    async with showing(replay_screen(tmp_path / "app.db")) as pilot:
        assert "Which table holds the log?" in text(pilot)
        await press(pilot, "b", *"taps", "enter")
        await assign(pilot, "gamma", "a")
        assert list((await replaying(pilot)).race.names.actions.names) == ["taps!"]


async def test_lines_become_columns_by_their_separator(tmp_path):
    (tmp_path / "log").write_text("ann>open\nbob>save\nann>save\n")
    async with showing(replay_screen(tmp_path / "log"), (80, 24)) as pilot:
        await press(pilot, "R", "p", ">", "enter")
        await press(pilot, "h", *"no", "enter")
        await assign(pilot, "open", "a")
        assert "3 events  2 actions" in text(pilot) and "--action-column 2" in text(pilot)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")
@pytest.mark.parametrize("command", ["cat {} | {} replay -", "{1} replay <(cat {0})"])
def test_a_pipe_is_read_again_and_its_reading_is_printed_on_exit(table, command):
    from benchmarks.terminal import Terminal

    shell = command.format(shlex.quote(str(table)), shlex.join(COMMAND)) + " --paused -p fxl"
    with Terminal(["bash", "-c", shell]) as terminal:
        terminal.until("Which column")
        terminal.send("a").until("24 events")
        terminal.send("\r").until("0 / 24")
        assert terminal.send("q").exit()[0] == 0
        assert b" as csv: action = " in terminal.output.rpartition(b"\x1b[?1049l")[2]


async def test_a_second_ambiguity_is_a_question_with_its_key(tmp_path):
    path = tmp_path / "days.csv"
    path.write_text("session,action,timeframe,eventdate\n1,a,900,2031-05-06\n1,b,50,2031-05-06\n")
    assert f"choose there: spa-tui replay {path}" in spa_tui("inspect", path).stderr
    async with showing(replay_screen(path), (120, 30)) as pilot:
        assert "A choice is needed" in text(pilot)
        assert "The column eventdate holds" in text(pilot)
        assert "t makes the chosen column the time" in text(pilot)
        await assign(pilot, "timeframe  ", "t")
        assert "b › a" in text(pilot)
