"""The deciding commands: in this process for speed, and a few as real processes."""

import csv
import html
import io
import json
import re
import shlex
import shutil

import pytest
from typer.testing import CliRunner

from spa_core import InputError, evaluate, load_setup, read_log
from spa_core.logs import locate
from tests.analysis.test_tuning import changing_chain
from tests.cli import spa_json, spa_tui
from tests.predictors import plain
from tui.cli.commands import app

TWO = ["-p", "fxl", "-p", "ipam"]
COMMANDS = [
    ["evaluate"],
    ["compare"],
    ["curve", "all"],
    ["breakdown"],
    ["explain"],
    ["tune", "--target-accuracy", "0.8", "--parameter", "k"],
    ["experiment", "applicability"],
    ["experiment", "size"],
    ["experiment", "cost"],
]
every_command = pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
BROKEN = """
class Broken:
    def learn(self, action):
        raise KeyError("no such thing")

    def predict(self):
        return []
"""


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@every_command
def test_three_forms_of_output(command):
    text, as_json, as_csv = (
        run(*command, "team", *TWO, "-p", "jacobs-blockeel", *form).stdout
        for form in ([], ["--json"], ["--csv"])
    )
    assert "FxL" in text and max(map(len, text.split("\n"))) <= 80
    assert "fxl" in json.dumps(json.loads(as_json)).lower()
    header, *rows = csv.reader(io.StringIO(as_csv))
    assert len(rows) > 1 and {len(row) for row in rows} == {len(header)}


def test_an_experiment_s_text_has_the_claims_and_remarks_of_its_json():
    command = "experiment", "applicability", "form", "-p", "published"
    printed, found = run(*command), json.loads(run(*command, "--json").stdout)
    assert found["claims"] and found["remarks"][0] in " ".join(printed.stderr.split())
    for each in found["claims"]:
        assert all(each[key] in " ".join(printed.stdout.split()) for key in ("claim", "reason"))


@every_command
def test_a_broken_plug_in_is_reported_and_the_others_go_on(command, tmp_path):
    (tmp_path / "mine.py").write_text(BROKEN)
    result = run(*command, "team", "-p", tmp_path / "mine.py", *TWO, "--json")
    (failure,) = json.loads(result.stdout)["failures"]
    assert "line 4: KeyError" in failure["error"] and failure["error"] in result.stderr
    assert "ipam" in result.stdout.lower() and "fxl" in result.stdout.lower()


@every_command
@pytest.mark.parametrize(
    "content", ["a\n", "user,action\n" + "".join(f"u{n},a\n" for n in range(40))]
)
def test_a_log_with_next_to_nothing_in_it(command, content, tmp_path):
    (tmp_path / "log").write_text(content)
    for form in ([], ["--json"], ["--csv"]):
        if command[0] == "tune":
            with pytest.raises(InputError, match="too few events"):
                run(*command, tmp_path / "log", *TWO, *form)
        else:
            assert "nan" not in run(*command, tmp_path / "log", *TWO, *form).stdout.lower()


def test_evaluate_prints_the_library_s_figures():
    printed = spa_json("evaluate", "form", *TWO, "--warmup", 0.2)
    expected = evaluate(read_log("form"), ["fxl", "ipam"], warmup=0.2).results
    for found, result in zip(printed["results"], expected, strict=True):
        assert found | {"seconds": 0} == result.as_dict() | {"seconds": 0}
    assert printed["verdict"].startswith("FxL beats IPAM")


def test_a_tuned_set_up_goes_into_a_report_whose_command_reproduces_it(tmp_path):
    config, report = tmp_path / "best.toml", tmp_path / "report.html"
    tuned = run("tune", "editor", *TWO, "--target-accuracy", 0.8, "--save", config, "--json")
    best = json.loads(tuned.stdout)["results"][0]
    options = ["--config", config, "--warmup", 0.7, "--words", 1]
    first = run("evaluate", "editor", *options, "--report", report, "--json").stdout
    command = html.unescape(re.search("<pre>spa-tui (.*)</pre>", report.read_text("utf-8"))[1])
    again = run(*shlex.split(command), "--json").stdout
    for printed in (first, again):
        assert json.loads(printed)["results"][0]["accuracy"] == pytest.approx(best["accuracy"])


def test_the_options_printed_for_a_saved_plug_in_load_it(tmp_path):
    spec, config = f"{plain.__file__}:Attentive", tmp_path / "my best.toml"
    said = run("tune", "habits", "-p", spec, "--parameter", "none", "--save", config).stderr
    options = shlex.split(said.rpartition("Use it with")[2])
    assert options == ["--config", str(config), "--trust"]
    assert "Attentive" in run("evaluate", "habits", *options).stdout


def test_tune_neither_prints_nor_saves_values_that_did_not_hold_up(tmp_path):
    log = changing_chain()
    (tmp_path / "log.txt").write_text("\n".join(log.actions[code] for code in log.action))
    config = tmp_path / "best.toml"
    printed = run("tune", tmp_path / "log.txt", "-p", "markov:order=1", "--save", config).stdout
    assert "The starting values stay" in printed and "order=3" not in printed
    assert load_setup(config).entries[0].predictor.params == {"order": 1}


def test_explain_jumps():
    def explained(*options):
        return json.loads(run("explain", "team", *TWO, "--json", *options).stdout)

    start = ["--user", "agent-3", "--event", 200]
    miss = explained(*start, "--next", "miss")
    assert miss["user"] == "agent-3" and miss["event"] >= 200 and miss["results"][0]["credit"] == 0
    a, b = explained(*start, "--next", "disagreement")["results"]
    assert a["candidates"][0]["action"] != b["candidates"][0]["action"]
    assert explained(*start, "--next", "action", "--action", "tag")["actual"] == "tag"


def test_sweep():
    found = json.loads(run("sweep", "order", "editor", "-p", "markov", "--json").stdout)
    assert re.search(
        rf"{found['best']} .*% +best", run("sweep", "order", "editor", "-p", "markov").stdout
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate log.txt --events log.txt", "is an input"),
        ("evaluate editor --pretrain log.txt --events log.txt", "is an input"),
        ("tune log.txt --config mine.toml --save mine.toml", "is an input"),
        ("evaluate log.txt --events a.svg --plot a.svg", "same name"),
        ("evaluate log.txt --report missing/a.html", "folder does not exist"),
        ("evaluate log.txt --report a.pdf", r"in \.html"),
        ("evaluate log.txt --json --csv", "not both"),
        ("evaluate log.txt --config none.toml", "Cannot read none.toml"),
        ("curve log.txt", "Unknown curve"),
        ("experiment speed", "Unknown experiment"),
        ("compare log.txt -p fxl", "two predictors"),
        ("breakdown log.txt --by day", "user, action or confusion"),
        ("explain log.txt --event 0", "from 1 to"),
        ("explain log.txt --user ada", "no user 'ada'"),
        ("explain log.txt --next action", "with --action"),
        ("sweep kk log.txt -p fxl", "no parameter 'kk'"),
    ],
)
def test_bad_input(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(locate("habits"), "log.txt")
    (tmp_path / "mine.toml").write_text("version = 1\n")
    with pytest.raises(InputError, match=message):
        run(*arguments.split())
    assert (tmp_path / "log.txt").read_bytes() == locate("habits").read_bytes()


def test_a_broken_plug_in_alone_is_bad_input(tmp_path):
    (tmp_path / "mine.py").write_text(BROKEN)
    result = spa_tui("evaluate", "editor", "-p", tmp_path / "mine.py")
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert "line 4: KeyError" in result.stderr


def test_inspect_counts_repetitive_sequences(tmp_path):
    (tmp_path / "log.txt").write_text("".join(f"open\nedit\nsave\nother {n}\n" for n in range(6)))
    found = json.loads(run("inspect", tmp_path / "log.txt", "--json").stdout)
    assert found["repetitive_sequences"]["by_length"] == [{"length": 3, "sequences": 1}]
    assert "No rule" in run("inspect", tmp_path / "log.txt").stdout
    assert "rule" not in run("inspect", tmp_path / "log.txt", "--no-repeats").stdout
