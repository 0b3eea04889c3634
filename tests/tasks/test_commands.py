import csv
import re
import subprocess

import pytest

from spa_core import tasks
from spa_core.tasks.recording import table_text
from tests.cli import COMMAND, spa_json, spa_tui
from tests.tasks.made_up import symbol_trials, trace_trials


@pytest.fixture
def table(tmp_path):
    rows = [
        f"{trial.user},{trial.name},{trial.task},{symbol}\n"
        for trial in symbol_trials().trials
        for symbol in trial.columns[0]
    ]
    (tmp_path / "trials.csv").write_text("user,session,task,action\n" + "".join(rows))
    return tmp_path / "trials.csv"


def test_evaluate_gives_the_public_keys(table):
    report = spa_json("tasks", "evaluate", table, "-r", "markov", "-r", "crf:c=2", "--by-user")
    assert (report["trials"], report["folds"]) == (12, 4)
    assert [each["recognizer"] for each in report["results"]] == ["markov", "crf"]
    ours = tasks.evaluate(symbol_trials(), ["markov", "crf:c=2"], by_user=True)
    for each, outcome in zip(report["results"], ours.outcomes, strict=True):
        assert each["accuracy"] == 1 - len(each["misjudged"]) / 12
        assert each["confidence"] == pytest.approx(ours.confidence(outcome))
        assert each["accuracy_on_unseen_users"] == each["accuracy"]
        assert each["seconds"] > 0


def test_evaluate_prints_the_papers_tables():
    result = spa_tui("tasks", "evaluate", "grapher", "-r", "markov", "--folds", 3)
    for expected in ["51 trials", "samples  errors", "→ line", "share of time", "taken for"]:
        assert expected in result.stdout
    assert re.search(r"accuracy +unseen users.*\n(.*\n)?markov +68.6% +76.5% ", result.stdout)
    assert "(3 folds by user)" in result.stdout


def test_a_crf_tags_crfpp_data(tmp_path):
    (tmp_path / "train").write_text("the D NP\ncat N NP\nran V VP\n\nrun V VP\nit N NP\n\n" * 3)
    (tmp_path / "template").write_text("U0:%x[0,1]\r\nB\r\n")
    options = ["--templates", "template", "-o", "model"]
    trained = spa_json("tasks", "train", "train", *options, cwd=tmp_path)
    assert (trained["recognizer"], trained["weights"]) == ("crf", 3 * 2 + 4)
    assert trained["objective"] > 0
    result = spa_tui("tasks", "recognize", "model", "-", "--tags", stdin="a N\nb V\n", cwd=tmp_path)
    assert result.stdout == "a\tN\tNP\nb\tV\tVP\n\n"
    of_cursor = spa_tui("tasks", "recognize", "model", "grapher", "--tags", cwd=tmp_path)
    assert (of_cursor.returncode, "trained on symbols" in of_cursor.stderr) == (2, True)


def test_a_model_recognises_a_plain_log(table, tmp_path):
    spa_json("tasks", "train", table, "--output", tmp_path / "model")
    found = spa_json("tasks", "recognize", tmp_path / "model", "-", stdin="d\na\nd\n---\nc\nb\nc\n")
    assert [each["task"] for each in found["results"]] == ["sort", "read"]
    assert found["accuracy"] is None


def test_a_task_model_gives_a_log_its_states(table, tmp_path):
    spa_json("tasks", "train", table, "-r", "markov", "--output", tmp_path / "model")
    result = spa_tui("convert", "-", "--task-model", tmp_path / "model", stdin="d\nd\nb\n")
    rows = csv.DictReader(result.stdout.splitlines())
    assert [row["state"] for row in rows] == ["", "sort", "sort"]


@pytest.mark.parametrize("output", ["traces.csv", "link", "areas.toml", "templates", "old.csv"])
def test_a_model_replaces_no_input_and_no_recording(tmp_path, output):
    texts = {
        "traces.csv": table_text(trace_trials().trials, "user,session,task,time_ms,x,y\n"),
        "old.csv": table_text(trace_trials().trials),
        "areas.toml": "[areas]\nwest = { rectangle = [0, 0, 500, 600] }\n",
        "templates": "U0:%x[0,0]\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link").symlink_to("traces.csv")
    options = ["--areas", "areas.toml", "--templates", "templates", "-o", output]
    with (tmp_path / "traces.csv").open() as piped:
        command = [*COMMAND, "tasks", "train", "-", *options]
        result = subprocess.run(command, stdin=piped, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert "never replaced" in result.stderr
    assert {name: (tmp_path / name).read_text() for name in texts} == texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "trials.csv", "-o", "trials.csv"], "never replaced"),
        (["recognize", "trials.csv", "trials.csv"], "not a task model"),
        (["evaluate", "grapher", "--grid", "many"], "4x4"),
        (["evaluate", "grapher", "--dt", "nan"], "milliseconds"),
    ],
)
def test_bad_input_exits_with_2(table, arguments, message):
    before = table.read_bytes()
    result = spa_tui("tasks", *arguments, cwd=table.parent)
    assert table.read_bytes() == before
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
