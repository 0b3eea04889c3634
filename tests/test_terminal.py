"""The real command, in a real pseudo-terminal or with none."""

import os
import random
import re
import select
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from spa_core import InputError, extras, load_setup, read_log
from spa_core.analysis.reports import plots
from tests.cli import COMMAND, spa_json, spa_tui
from tests.lengths import SEEDS, length

if sys.platform == "win32":
    pytest.skip("needs a POSIX terminal", allow_module_level=True)

from benchmarks.terminal import Terminal

SPA = shlex.join(COMMAND)
FXL = ["-p", "fxl"]


@pytest.fixture(autouse=True)
def awkward_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.txt").touch()
    (tmp_path / "picture.png").write_bytes(
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)) * 2000
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("replay absent.txt", "absent.txt"),
        ("replay empty.txt", "empty.txt"),
        ("replay picture.png", "picture.png"),
        ("replay editor -p fxll", "Did you mean fxl"),
        ("replay editor -p fxl:k=0", "k must be"),
        ("live --top-k 101", "top-k must be"),
        ("live --record picture.png", "not a recording"),
        ("replay editor", "needs a terminal"),
        ("live", "needs a terminal"),
        ("", "needs a terminal"),
    ],
)
def test_bad_input_is_named_in_a_line(arguments, cause):
    result = spa_tui(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    (error,) = [line for line in result.stderr.splitlines() if not line.startswith("Read ")]
    assert cause in error


def test_a_large_bad_file_ends_the_app_with_its_cause():
    with Terminal([*COMMAND, "replay", "picture.png"]) as terminal:
        assert terminal.exit()[0] == 2
        assert b"spa-tui: picture.png" in terminal.output


def test_the_keys_work_after_a_pipe():
    shell = f"printf 'a\\nb\\na\\n' | {SPA} replay - --paused -p fxl"
    with Terminal(["sh", "-c", shell]) as terminal:
        terminal.until("0 / 3")
        terminal.send("\x1b[C").until("1 / 3")
        assert terminal.send("q").exit()[0] == 0


@pytest.mark.parametrize("depth", ["", "truecolor"])
@pytest.mark.parametrize("wanted", [True, False])
def test_there_is_colour_unless_none_is_wanted(wanted, depth, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    environment = {"COLORTERM": depth} | ({} if wanted else {"NO_COLOR": "1"})
    with Terminal([*COMMAND, "replay", "editor", "--paused", *FXL], environment) as terminal:
        terminal.until("hit rate")
        cells = [cell for row in terminal.screen.buffer.values() for cell in row.values()]
    colours = {colour for cell in cells for colour in (cell.fg, cell.bg)}
    grey = r"default|(bright)?(black|white)|(..)\3\3"
    assert any(not re.fullmatch(grey, colour) for colour in colours) == wanted, colours


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("", b"editor"),
        ("replay editor -p fxl", b"hit rate"),
        ("live -p fxl", b"Enter"),
        ("tasks replay grapher -r markov", b"quit"),
    ],
)
def test_a_screen_ends_when_its_terminal_goes_away_without_a_signal(arguments, shown):
    ours, theirs = os.openpty()  # it is no process's controlling terminal, so none gets SIGHUP
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    environment = {**os.environ, "COLUMNS": "120", "LINES": "36"}
    command = [*COMMAND, *arguments.split()]
    with subprocess.Popen(command, start_new_session=True, env=environment, **streams) as process:
        try:
            os.close(theirs)
            output = b""
            while shown not in output:
                assert select.select([ours], [], [], 120)[0], output
                output += os.read(ours, 1 << 16)
            os.close(ours)
            assert process.wait(30) == 129
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("arguments", "shown"), [("evaluate log.txt -p fxl", "──"), ("inspect log.txt", "開く")]
)
def test_piped_output_is_utf_8_whatever_the_code_page(arguments, shown):
    Path("log.txt").write_text("開く\ncafé\n" * 9, "utf-8")
    result = spa_tui(*arguments.split(), env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert result.returncode == 0, result.stderr
    assert shown in result.stdout


def test_a_terminal_keeps_its_code_page():
    with Terminal([*COMMAND, "inspect", "editor"], {"PYTHONIOENCODING": "ascii"}) as terminal:
        assert terminal.exit()[0] == 0
    assert terminal.output.isascii() and b"events" in terminal.output.lower()


@pytest.mark.parametrize(
    ("has_pip", "has_uv", "advice"),
    [
        (True, True, "'/my env/python' -m pip install matplotlib"),
        (False, True, "uv pip install --python '/my env/python' matplotlib"),
        (
            False,
            False,
            "'/my env/python' -m ensurepip && '/my env/python' -m pip install matplotlib",
        ),
    ],
)
def test_the_advice_for_plots_reaches_our_own_environment(has_pip, has_uv, advice, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my env/python")
    monkeypatch.setattr(extras, "find_spec", lambda name: (name == "pip" and has_pip) or None)
    monkeypatch.setattr(extras.shutil, "which", lambda name: has_uv)
    with pytest.raises(InputError) as raised:
        plots.plot_format("a.png")
    assert str(raised.value).endswith(f": {advice}")


def test_a_kill_loses_nothing_that_was_typed():
    with Terminal([*COMMAND, "live", "--record", "typed.jsonl", *FXL]) as terminal:
        terminal.until("then Enter")
        terminal.send("open\redit\roops\r\x1asave\r").until("edit › save")
        terminal.process.kill(signal.SIGKILL)
    log = read_log("typed.jsonl")
    assert [log.actions[code] for code in log.action] == ["open", "edit", "save"]


def test_the_default_recording_is_named_on_exit():
    with Terminal([*COMMAND, "live", *FXL]) as terminal:
        terminal.until("then Enter")
        terminal.send("secret\r").until("1 / 1")
        assert terminal.send("\x03").exit()[0] == 0
    path = re.search(rb"What you typed is in (\S+)", terminal.output)[1].decode()
    assert list(read_log(path).actions) == ["secret"]


def test_a_full_disk_stops_the_action_and_not_the_app():
    shell = f"ulimit -f 1; trap '' XFSZ; exec {SPA} live --record typed.jsonl -p fxl"
    with Terminal(["sh", "-c", shell]) as terminal:
        terminal.until("then Enter")
        pasted = f"\x1b[200~{'x' * 1100}\x1b[201~"
        terminal.send("open\r").until("1 / 1")
        terminal.send(f"{pasted}\r").until("Cannot record")
        assert "1 / 1" in terminal.text
    assert list(read_log("typed.jsonl").actions) == ["open"]


@pytest.mark.parametrize("command", ["evaluate", "tune", "compare", "inspect", "convert", "replay"])
def test_ctrl_c_ends_a_command_quietly(command):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # background jobs ignore it
    with subprocess.Popen([*COMMAND, command, "-"], preexec_fn=heeding, **pipes) as process:
        process.stdin.write(b"open\n" * 100_000)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=30)  # in a pipeline, the writer ends too
    assert process.returncode == 130
    assert b"Traceback" not in errors


@pytest.mark.parametrize("arguments", ["generate --length 200000", "convert team"])
def test_output_may_be_cut_short(arguments):
    result = subprocess.run(f"{SPA} {arguments} | head -1", shell=True, capture_output=True)
    assert len(result.stdout.splitlines()) == 1
    assert all(line.startswith(b"Read ") for line in result.stderr.splitlines())


def test_the_version_is_shown():
    assert re.fullmatch(r"spa-tui \d+\.\d+\.\d+\n", spa_tui("--version").stdout)


def test_shares_may_be_typed_as_percentages():
    report = spa_json("evaluate", "editor", *FXL, "--threshold", "35%", "--warmup", "0.2")
    assert (report["scoring"]["threshold"], report["scoring"]["warmup"]) == (0.35, 0.2)


def test_a_tuned_set_up_can_be_trained():
    assert spa_tui("tune", "editor", "-p", "markov", "--save", "a.toml").returncode == 0
    trained = spa_json("train", "editor", "--config", "a.toml", "-o", "a.spa")
    assert trained["params"] == load_setup("a.toml").entries[0].predictor.params


@pytest.mark.parametrize("seed", SEEDS)
def test_random_input_while_loading_and_compiling_for_the_first_time(tmp_path, seed):
    (tmp_path / "long.csv").write_text(spa_tui("generate", "--length", 40_000, "--users", 3).stdout)
    chance = random.Random(seed)
    keys = [*" \t\rtiwcadxkKmMvsuo<>[]+-12345678", "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[F", "\x1a"]
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with Terminal([*COMMAND, "replay", "long.csv"], environment) as terminal:
        terminal.until(lambda text: "Opening" in text or "hit rate" in text)
        for step in range(length(200)):
            if chance.random() < 0.03:
                terminal.process.setwinsize(chance.randint(5, 36), chance.randint(20, 120))
            leaving = step > 40 and chance.random() < 0.2  # Esc would cancel the loading
            terminal.send("\x1b[27u" if leaving else chance.choice(keys)).watch(0.001)
        assert terminal.send("\x03").exit()[0] == 0, terminal.text
