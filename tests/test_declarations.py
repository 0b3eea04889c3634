"""A new question takes one file, one line of registry and one widget; a figure, one declaration."""

import csv
import json
import re
from pathlib import Path
from statistics import fmean

import pytest

from spa_core import Scoring, Store, create, evaluate, load_setup, read_log, save_setup
from spa_core.analysis.compare import against_leader
from spa_core.analysis.logs_table import evaluate_logs
from spa_core.analysis.reports.python import Inputs, Preprocessing, Shipment
from spa_core.analysis.tuning import tune
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.predictors.figures import Figure, Term
from spa_core.predictors.questions import QUESTIONS
from spa_core.predictors.questions.next_action import NextAction
from spa_core.shipping.rpc import Service
from tests.analysis.test_commands import run
from tests.evaluation.test_early import EVENTS, LOG, loop_answers
from tests.replay.races import assert_shows_evaluation, race_over
from tests.screens.driving import press, replay_screen, showing, text
from tests.small_question import Length, Lengths
from tui.screens.race.widgets.dashboard import QUESTION_WIDGETS

EDITOR = read_log("editor")


@pytest.fixture
def length(monkeypatch):
    monkeypatch.setitem(QUESTIONS, "length", Length())
    monkeypatch.setitem(QUESTION_WIDGETS, "length", Lengths)
    return Scoring(question="length")


def test_a_new_question_is_scored_as_a_loop_scores_it(length):
    guessed = [len(each[0].action) if each else 0 for each in loop_answers("ipam", EVENTS)]
    errors = [abs(guess - len(event.action)) for guess, event in zip(guessed, EVENTS, strict=True)]
    (result,) = evaluate(LOG, ["ipam"], length, keep_traces=True).results
    assert result.trace.own["off_by"].tolist() == errors
    assert result.headline == result.metrics.length_error == pytest.approx(fmean(errors))


def test_its_lowest_error_leads_in_every_ranking(length):
    evaluation = evaluate(EDITOR, ["frequent", "fxl"], length)
    frequent, fxl = (each.headline for each in evaluation.results)
    assert 0 < fxl < frequent
    (lead,) = against_leader(evaluation.results)
    assert lead.verdict.startswith(f"FxL beats Frequent by {frequent - fxl:.1f} (95% interval +")
    assert lead.a_wins > lead.b_wins
    assert evaluate_logs([EDITOR], ["frequent", "fxl"], length).mean_ranks["FxL"] == 1
    best = tune(EDITOR, ["frequent", "markov:order=0"], length).ranked[0]
    assert best.entry.predictor.params["order"] > 0 > best.gain.difference


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_it_pairs_with_every_protocol_on_the_screen_too(length, protocol):
    log = read_log("team")
    race = race_over(log, ["markov"], Scoring(question="length", protocol=protocol, first=20))
    race.seek(len(race.stream))
    assert_shows_evaluation(race, log)
    assert race.scored(race.lanes[0]).headline > 0


def test_the_commands_and_files_take_it(length, tmp_path):
    options = "editor", "-p", "fxl", "--question", "length"
    (result,) = json.loads(run("evaluate", *options, "--json").stdout)["results"]
    error = result["length_error"]
    assert result["length_error_low"] < error < result["length_error_high"]
    files = "--events", tmp_path / "events.csv", "--report", tmp_path / "report.html"
    table = run("evaluate", *options, *files).stdout
    assert re.search(rf"predictor +length error .*\n(.*\n)?FxL +{error:.1f} ", table)
    assert f"<td>{error:.1f}</td>" in (tmp_path / "report.html").read_text("utf-8")
    rows = csv.DictReader((tmp_path / "events.csv").read_text("utf-8").splitlines())
    assert fmean(float(row["off_by"]) for row in rows) == pytest.approx(error)
    save_setup(evaluate(EDITOR, ["fxl"], length).setup, tmp_path / "length.toml")
    assert load_setup(tmp_path / "length.toml").scoring == length


def test_it_ships_in_the_library_the_store_and_the_server(length):
    inputs = Inputs(sessions=False, states=False, times=False, texts=False)
    *lines, asking = Shipment(create("frequent"), length, inputs, Preprocessing()).python()
    exec("\n".join(lines), names := {})
    assert eval(asking, names) == len("open")
    with Store(None, "frequent") as store:
        store.learn("ann", "close")
        assert store.ask("length", "ann") == 5
        call = {"jsonrpc": "2.0", "id": 1, "method": "predict_length", "params": {"user": "ann"}}
        (answer,) = Service(store, print).answer(json.dumps(call).encode())
        assert json.loads(answer)["result"] == 5


async def test_the_screen_shows_its_widget_figure_and_curves(length):
    fxl, frequent = (r.headline for r in evaluate(EDITOR, ["fxl", "frequent"], length).results)
    async with showing(replay_screen("editor", ["frequent", "fxl"])) as pilot:
        while pilot.app.screen.viewer.race.scoring != length:
            await press(pilot, "y")
        await press(pilot, "end")
        assert re.search(r"FxL expects \d+ characters", text(pilot))
        assert re.search(rf"1 FxL +{fxl:.1f} .*\n.*\n.*2 Frequent +{frequent:.1f} ", text(pilot))
        assert "length error so far" in text(pilot) and "% ┤" not in text(pilot)
        await press(pilot, "c", "2")
        assert "↑ length error" in text(pilot)
        await press(pilot, "5")
        assert f"{fxl - frequent:+.1f}" in text(pilot) and "a real loss" in text(pilot)


async def test_a_new_figure_is_in_every_table_file_and_screen(monkeypatch, tmp_path):
    unranked = Figure(
        "unranked", "unranked", "given no score", Term(lambda trace, top_k: trace.tied == 0)
    )
    monkeypatch.setattr(NextAction, "figures", (*NextAction.figures, unranked))
    (result,) = evaluate(EDITOR, ["markov"], keep_traces=True).results
    share = fmean(result.trace.probability == 0)
    assert 0 < result.metrics.unranked == pytest.approx(share)

    command = "evaluate", "editor", "-p", "markov"
    (row,) = csv.DictReader(run(*command, "--csv").stdout.splitlines())
    (in_json,) = json.loads(run(*command, "--json").stdout)["results"]
    assert float(row["unranked"]) == in_json["unranked"] == result.metrics.unranked
    table = run(*command, "--report", tmp_path / "report.html").stdout
    async with showing(replay_screen("editor", ["markov"])) as pilot:
        await press(pilot, "end")
        for shown in table, (tmp_path / "report.html").read_text("utf-8"), text(pilot):
            assert "unranked" in shown and f"{share:.1%}" in shown


def test_the_engine_names_no_question_and_asks_no_protocol_for_its_name():
    root = Path(__file__).parent.parent
    names = "|".join(PROTOCOLS)
    for path in [*root.glob("spa_core/**/*.py"), *root.glob("tui/**/*.py")]:
        source = path.read_text("utf-8")
        assert not re.search(rf'protocol (==|!=|in|not in) \(?"({names})"', source), path
    engine = "evaluation/**/*.py", "analysis/**/*.py", "replay/*.py", "shipping/rpc.py"
    declared = [figure.key for figure in QUESTIONS["typing"].figures]
    for path in (each for pattern in engine for each in root.glob(f"spa_core/{pattern}")):
        used = re.search("|".join([r"\.typing\b(?! import)", *declared]), path.read_text("utf-8"))
        assert used is None, path
