"""The further figures and the tables for a paper, against their definitions."""

import csv
import json
import math
from collections import Counter
from statistics import fmean, stdev

import pytest

from spa_core import Details, InputError, evaluate, evaluate_logs, headline_interval, read_log
from tests.analysis.test_commands import run
from tests.analysis.test_protocols import PLUG_INS, write
from tests.evaluation.test_protocols import CASES, ROWS, log_of


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(PLUG_INS)
    write("log.csv", ROWS)


def with_events(*options):
    """The result with its details, and the row of each scored event with its whole ranking."""
    more = "--details", "--json", "--top-k", 30, "--events", "events.csv"
    (result,) = json.loads(run("evaluate", "log.csv", *options, *more).stdout)["results"]
    with open("events.csv") as file:  # noqa: PTH123
        return result, [row for row in csv.DictReader(file) if row["scored"] == "1"]


def measures_of(rows):
    pairs = [(r["action"], r["prediction_1"] if r["answered"] == "1" else None) for r in rows]
    came, said = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    f1 = {
        action: 2 * pairs.count((action, action)) / (came[action] + said[action])
        for action in {*came, *said} - {None}
    }

    def covariance(xs, ys):
        """Of the two as vectors with a one for their action."""
        same = fmean(x == y for x, y in zip(xs, ys, strict=True))
        return same - sum(xs.count(each) * ys.count(each) for each in set(xs)) / len(xs) ** 2

    def brier(row):
        chances = {row[f"prediction_{k}"]: float(row[f"probability_{k}"]) for k in range(1, 31)}
        actions = {*chances, row["action"]}
        return sum((chances.get(each, 0) - (each == row["action"])) ** 2 for each in actions)

    xs, ys = zip(*pairs, strict=True)
    return {
        "macro_f1": fmean(f1.values()),
        "weighted_f1": fmean(f1[action] for action in xs),
        "mcc": covariance(xs, ys) / math.sqrt(covariance(xs, xs) * covariance(ys, ys)),
        "brier": fmean(map(brier, rows)),
    }


@pytest.mark.parametrize(
    "options",
    [
        "-p mixer --protocol cases --folds part",
        "-p fxl --threshold 0.5 --warmup 0.2",
        "-p markov --protocol pooled --no-state",
        "-p markov --protocol clicks",
    ],
)
def test_the_measures_match_their_definitions(options):
    result, rows = with_events(*options.split())
    expected = measures_of(rows)
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_a_predictor_that_gets_whole_sessions_has_the_same_measures_in_either_order():
    options = "-p", "own.py:Online"
    by_time, whole = (with_events(*options, "--order", each)[0] for each in ("time", "sessions"))
    assert by_time["whole_sessions"]
    assert by_time["brier"] == pytest.approx(whole["brier"])


@pytest.mark.parametrize(
    ("options", "names"),
    [("cases --folds part", "01"), ("cases --folds 3", "123"), ("new-users --folds 3", "123")],
)
def test_each_fold_has_its_figures_with_their_mean_and_deviation(options, names):
    result, rows = with_events("-p", "markov", "--protocol", *options.split())
    rates = []
    for name, fold in zip(names, result["folds"], strict=True):
        own = [row for row in rows if row["fold"] == name]
        users = {row["user"] for row in own} if "new-users" in options else {""}
        by_user = ([float(r["hit"]) for r in own if r["user"].endswith(user)] for user in users)
        rates.append(fmean(map(fmean, by_user)))
        assert (fold["fold"], fold["scored"]) == (name, len(own))
        assert fold["hit_rate"] == pytest.approx(rates[-1], abs=1e-5)
        assert fold["macro_f1"] == pytest.approx(measures_of(own)["macro_f1"])
    assert result["fold_means"]["hit_rate"] == pytest.approx(fmean(rates), abs=1e-5)
    assert result["fold_deviations"]["hit_rate"] == pytest.approx(stdev(rates), abs=1e-5)


@pytest.mark.parametrize(("protocol", "first"), [("cases", 2), ("pooled", 1)])
def test_events_have_their_positions_and_each_prefix_length_its_figure(protocol, first):
    result, rows = with_events("-p", "fxl", "--protocol", protocol)
    for case in CASES[:5]:
        own = [int(r["position"]) for r in rows if (r["user"], r["session"]) == case[0][:2]]
        assert own == list(range(first, first + len(case)))
    assert sum(each["scored"] for each in result["prefix_lengths"]) == len(rows)
    for each in result["prefix_lengths"]:
        ends = [int(end) for end in each["prefix_length"].split("-")]
        hits = [float(r["hit"]) for r in rows if ends[0] < int(r["position"]) <= ends[-1] + 1]
        assert each["hit_rate"] == pytest.approx(fmean(hits), abs=1e-5)


def test_another_question_has_its_own_figures_by_fold():
    details = Details(log := log_of(ROWS))
    options = {"protocol": "cases", "question": "typing", "watch": details}
    (result,) = evaluate(log, ["markov"], **options).results
    saved = [fold.values["keystrokes_saved"] for fold in details.by_label["Markov"].folds]
    assert min(saved) < result.headline < max(saved)
    assert details.by_label["Markov"].measures == {}
    with pytest.raises(InputError, match="watch="):
        details(result)


def test_details_are_there_only_when_asked_for():
    plain, full = (
        run("evaluate", "log.csv", "-p", "fxl", "--protocol", "cases", *more).stdout
        for more in ([], ["--details"])
    )
    for words in "macro F1", "deviation", "prefix":
        assert words in full and words not in plain
    header = run("evaluate", "log.csv", "-p", "fxl", "--details", "--csv").stdout.split("\n")[0]
    assert {"mcc", "hit_rate_prefix_3"} < set(header.split(","))


def test_a_table_has_its_measure_intervals_and_marks(tmp_path):
    best, _ = evaluate(read_log("editor"), ["fxl", "frequent"]).results
    rate, margin = f"{100 * best.headline:.1f}", f"{100 * headline_interval(best).margin:.1f}"
    line_up = "editor", "-p", "frequent", "-p", "fxl"
    markdown = run("evaluate", *line_up, "--markdown").stdout
    assert markdown.startswith("Hit rate on editor.txt")
    assert f"| FxL | **{rate}%** ± {margin}† |" in markdown
    latex = run("evaluate", *line_up, "--latex", "--events", "events.csv").stdout
    assert rf"FxL & \textbf{{{rate}\%}} $\pm$ {margin}$^\dagger$ &" in latex
    assert latex.isascii() and (tmp_path / "events.csv").exists()
    table = evaluate_logs(map(read_log, ["editor", "shell"]), ["fxl", "frequent"])
    assert f"| editor.txt | **{rate}%** ± {margin}† |" in table.markdown()


def test_a_lone_predictor_is_not_marked_as_the_best():
    assert "**" not in run("evaluate", "editor", "shell", "-p", "fxl", "--markdown").stdout


def test_a_lead_that_could_be_chance_has_no_mark():
    printed = run("evaluate", "editor", "-p", "fxl", "-p", "fxl", "-p", "frequent", "--markdown")
    assert "**" in printed.stdout and "†" not in printed.stdout
