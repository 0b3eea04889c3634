import csv
import io
import os

import pytest
import typer
from typer.testing import CliRunner

from spa_core.logs import ReadOptions, read_log
from tests.cli import spa_json, spa_tui
from tests.logs.views import rows
from tui.cli import console
from tui.cli.groups import with_groups
from tui.log_options import LogOptions


def column(text, name="action"):
    return [row[name] for row in csv.DictReader(io.StringIO(text))]


def test_convert_keeps_formulas_as_text_and_words_as_they_are(read):
    harmless = ["-l", "+1", "@x", "--color=auto", "007", "a;=b"]
    formulas = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x!A0", "'=a"]
    source = "\n".join(harmless + formulas)
    printed = spa_tui("convert", "-", stdin=source).stdout
    assert column(printed) == harmless + [f"'{each}" for each in formulas]
    assert rows(read(printed)) == rows(read(source))


def test_convert_keeps_an_order_that_the_times_contradict(write, tmp_path):
    history = write("#1700000009\nls secret\n#1700000001\npwd\n")
    assert spa_tui("convert", history, "-o", tmp_path / "out.csv").returncode == 0
    assert rows(read_log(tmp_path / "out.csv")) == rows(read_log(history))
    refused = spa_tui("convert", history, "-o", history)
    assert refused.returncode == 2 and "secret" in history.read_text()


def test_inspect_counts_and_reports_what_was_skipped(write):
    path = write("Case ID;Activity;Timestamp\n1;a;60\n1;a;61\n1;;62\n2;\x1b[2Jb;120\n")
    summary = spa_json("inspect", path)
    counts = [
        summary[key] for key in ("format", "users", "sessions", "events", "actions", "skipped")
    ]
    assert counts == ["csv", 1, 2, 3, 2, 1]
    assert summary["commonest"][0] == {"action": "a", "count": 2, "share": 2 / 3}
    assert (summary["last_time"], summary["repeat_share"]) == ("1970-01-01T00:02:00Z", 1 / 3)
    assert (summary["empty_roles"], summary["doubt"]) == (["user"], None)
    result = spa_tui("inspect", path)
    assert "action = Activity" in result.stdout and "\x1b" not in result.stdout
    assert "line 4" in result.stderr


def test_history_finds_the_users_own_and_shows_no_arguments(home):
    assert "HISTFILE" in spa_tui("convert", "--history").stderr
    (home / ".bash_history").write_text("KEY='a secret' curl secret\nls\n")
    assert spa_tui("convert", "--history").stdout == "action\ncurl\nls\n"
    assert column(spa_tui("convert", "--history", "--words", "2").stdout) == ["curl secret", "ls"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name a log"),
        (["missing.csv"], "no such file"),
        (["editor", "--words", "x"], "--words"),
    ],
)
def test_bad_arguments_exit_with_2(arguments, cause):
    result = spa_tui("inspect", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr and "Traceback" not in result.stderr


@pytest.mark.skipif(os.name != "posix" or os.getuid() == 0, reason="needs permissions that bind")
def test_an_unreadable_file(write):
    path = write("a\n")
    path.chmod(0)
    assert "Permission denied" in spa_tui("inspect", path).stderr


def test_options_give_back_the_flags_that_reproduce_them():
    app, parsed = typer.Typer(), []

    @app.command()
    @with_groups
    def command(reading: LogOptions):
        parsed.append(reading)

    typed = "--words 2 --header no --separator tab --context-column a --no-state --session-gap 30m"
    arguments = [*typed.split(), "--ignore", "-l", "--ignore", "b*", "--sample-users", "0.05"]
    CliRunner().invoke(app, arguments)
    (given,) = parsed
    assert given.arguments() == arguments and LogOptions().arguments() == []
    assert given.read_options() == ReadOptions(
        words=2,
        header=False,
        separator="\t",
        context_columns="a",
        no_state=True,
        session_gap=1800,
        ignore=("-l", "b*"),
        sample_users=0.05,
    )


@pytest.mark.parametrize("shell", ["zsh", "bash"])
def test_ones_own_keystrokes_end_with_the_way_to_have_them(home, shell):
    (home / f".{shell}_history").write_text("git pull\nmake test\n" * 3)
    own = spa_tui("evaluate", "--history", "--typing", "-p", "recent")
    advice = own.stderr.splitlines()[-1]
    assert (".zshrc" in advice, "only in zsh" in advice) == (shell == "zsh", shell == "bash")


def test_progress_in_a_file_does_not_repeat_itself(monkeypatch, capsys):
    monkeypatch.setattr(console, "_LINE_SECONDS", -1)
    with console.progress_bar() as progress:
        for share in (0, 0.001, 0.5, 0.5):
            progress("Reading", share)
    assert capsys.readouterr().err == "Reading: 0%\nReading: 50%\n"
