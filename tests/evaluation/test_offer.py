"""`--offer`: everything is learned, but only what matches is offered and scored."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from spa_core import (
    InputError,
    Offer,
    Scoring,
    breakdown,
    compare,
    create,
    curve,
    evaluate,
    explain_event,
    load_setup,
    log_from_sessions,
    save_setup,
)
from spa_core.analysis.jumps import next_miss
from spa_core.analysis.reports.python import Inputs, Preprocessing, Shipment
from spa_core.logs import log_from_columns
from spa_core.replay.live import FollowingRace
from spa_core.shipping.instructions import ways_to_ship
from tests.cli import spa_json, spa_tui
from tests.generated import as_log, sessions
from tests.replay.races import (
    WHOLE,
    assert_shows_evaluation,
    assert_shows_predictions,
    compiled_setup,
    race_over,
    settled,
    teach,
)
from tests.replay.test_overlap import overlapping
from tests.screens.driving import press, showing, text
from tui.launch import Launch

PATTERNS = "a[1-4]", "a1?"
OFFER, SCORING = Offer(*PATTERNS), Scoring(offer=PATTERNS)
NEVER_OFFERED = [[("a0", "s0")] * 30]
USERS = [sessions(1, 200), NEVER_OFFERED, sessions(2, 150)]
LOG = as_log(*USERS)
WORKING = ["edit", "idle", "save", "edit", "tick", "undo"] * 10


def credits(predictor, played, threshold):
    """What a program earns on each offered event."""
    earned = []
    for session in played:
        predictor.start_session()
        for action, state in session:
            best = predictor.predict(99, threshold, state=state, among=OFFER)
            if action in OFFER:
                tied = [name for name, share in best if share == pytest.approx(best[0][1], 1e-9)]
                earned.append((action in tied) / max(len(tied), 1))
            predictor.learn(action, state=state)
    return earned


@pytest.mark.parametrize("spec", ["mixer", "fxl", WHOLE])
def test_the_figures_are_those_of_a_program_that_asks_among_the_offer(spec):
    (result,) = evaluate(LOG, [spec], SCORING, threshold=0.5, keep_traces=True).results
    earned = list(filter(None, (credits(create(spec), user, 0.5) for user in USERS)))
    assert result.metrics.scored == sum(map(len, earned)) < len(LOG)
    assert result.metrics.hit_rate == pytest.approx(np.mean([np.mean(each) for each in earned]))
    assert curve("top-k", [result]).series[0].y[0] == pytest.approx(result.metrics.hit_rate)
    assert result.threshold_curve.applicability[500] == pytest.approx(result.metrics.applicability)


def test_what_is_not_offered_is_still_context():
    evaluation = evaluate(log_from_sessions([WORKING]), ["fxl:k=2"], offer="save|undo", warmup=0.2)
    (result,) = evaluation.results
    assert (result.metrics.scored, result.metrics.hit_rate) == (16, 1)


@pytest.mark.parametrize("protocol", ["pooled", "new-users", "cases", "clicks"])
def test_every_protocol_predicts_and_scores_only_offered_actions(protocol):
    options = {"protocol": protocol, "keep_traces": True, "min_users": 1}
    evaluation = evaluate(LOG, ["mixer" if protocol == "new-users" else "fxl"], SCORING, **options)
    found = breakdown(evaluation.results[0], evaluation.stream, None)
    assert found.confusions and all(row.predicted in OFFER for row in found.confusions)
    usual = evaluate(LOG, ["fxl"], **options)
    every = breakdown(usual.results[0], usual.stream, None).actions
    assert {row[:2] for row in found.actions} == {row[:2] for row in every if row.action in OFFER}
    assert sum(row.events for row in found.users) == evaluation.results[0].metrics.scored


def test_comparisons_jumps_and_explanations_keep_to_the_offer():
    evaluation = evaluate(LOG, ["mixer", "fxl"], SCORING, keep_traces=True)
    (mixer, fxl), stream = evaluation.results, evaluation.stream
    assert compare(mixer, fxl).units == 2
    with pytest.raises(InputError, match="different questions"):
        compare(mixer, evaluate(LOG, ["fxl"]).results[0])
    position = next_miss(mixer, 100, len(LOG))
    reasons = explain_event(stream, create("mixer"), position, SCORING)
    assert all(each.action in OFFER for each in reasons.explanations)
    best = reasons.explanations[0]
    assert best.probability == pytest.approx(mixer.trace.confidence[position])
    assert sum(term.share for term in best.evidence) == pytest.approx(best.probability)


def test_the_printed_code_gives_the_measured_confidences():
    played = sessions(5, 80)
    evaluation = evaluate(as_log(played), ["mixer"], SCORING, keep_traces=True)
    (result,), inputs = evaluation.results, Inputs.of(evaluation.stream)
    python, store, server, _ = ways_to_ship(
        Shipment(result.predictor, result.scoring, inputs, Preprocessing())
    )
    *lines, learning, asking = python.code
    names, confidences = {}, []
    exec("\n".join(lines), names)
    for session in played:
        names["predictor"].start_session()
        for names["action"], names["state"] in session:
            confidences.append(max((each.probability for each in eval(asking, names)), default=0))
            exec(learning, names)
    assert confidences == pytest.approx(result.trace.confidence.tolist())
    assert "among=offer" in store.text and "--offer 'a[1-4]' --offer 'a1?'" in server.text


def test_the_commands_take_it(tmp_path):
    log, events = tmp_path / "log.txt", tmp_path / "events.csv"
    log.write_text("\n".join(WORKING))
    options = "-p", "fxl", "--offer", "save", "--offer", "u*"
    found = spa_json("evaluate", log, *options, "--events", events)
    assert found["results"][0]["scored"] == 20 and found["scoring"]["offer"] == ["save", "u*"]
    rows = list(csv.DictReader(events.read_text().splitlines()))
    assert {row["action"] for row in rows if row["scored"] == "1"} == {"save", "undo"}
    assert {row["prediction_1"] for row in rows} == {"", "save", "undo"}
    assert (
        "not offered" in spa_tui("explain", log, *options, "-p", "frequent", "--event", 56).stdout
    )
    assert "matches no action" in spa_tui("evaluate", log, "--offer", "sav").stderr
    assert "for the next action" in spa_tui("evaluate", log, *options, "--typing").stderr
    assert "must be patterns" in spa_tui("evaluate", log, "--offer", "").stderr


def test_the_server_offers_what_its_set_up_says():
    calls = [("learn", {"action": each}) for each in ["Idle", "Idle", "Edit.Copy", "Idle"]]
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"user": "u", **params}})
        for method, params in [*calls, ("predict", {})]
    ]
    config = Path(__file__).with_name("version-4.toml")
    served = spa_tui("serve", "--config", config, stdin="\n".join(lines) + "\n")
    answer = json.loads(served.stdout.splitlines()[-1])["result"]
    assert answer == [{"action": "Edit.Copy", "probability": 1.0}]


def test_a_set_up_keeps_it(tmp_path):
    fixture = Path(__file__).with_name("version-4.toml")
    setup = load_setup(fixture)
    assert setup.arguments()[2:] == ["--offer", "Edit.*", "--offer", "File.Save"]
    save_setup(setup, tmp_path / "again.toml")
    assert load_setup(tmp_path / "again.toml").scoring == setup.scoring
    (tmp_path / "bad.toml").write_text("[scoring]\noffer = [1]")
    with pytest.raises(InputError, match="must be patterns"):
        load_setup(tmp_path / "bad.toml")


def test_a_replay_shows_the_offer_before_any_event_and_the_figures_of_evaluate():
    played = sessions(6, 120)
    log = as_log(played)
    race = race_over(log, ["mixer", "fxl"], SCORING)
    cursor = next(n for n, (action, _) in enumerate(played[0]) if n > 8 and action not in OFFER)
    race.seek(cursor)
    assert_shows_predictions(race, teach([played[0][:cursor]]), "s0", among=OFFER)
    assert settled(race).lanes[0].answers
    race.seek(len(log))
    assert_shows_evaluation(race, log)
    race.close()


def test_a_followed_log_with_open_sessions_gives_the_figures_of_evaluate():
    events = [each._replace(state="") for each in overlapping(2, 90)]
    race = FollowingRace.after(None, None, compiled_setup(["mixer", "fxl"], SCORING))
    for start in range(0, len(events), 9):
        race.feed(events[start : start + 9])
        settled(race)
    columns = {name: [getattr(each, name) for each in events] for name in ("session", "time")}
    assert_shows_evaluation(race, log_from_columns([each.action for each in events], **columns))
    race.close()


async def test_the_screen_names_the_offer_and_keeps_its_question(tmp_path):
    (tmp_path / "log.txt").write_text("\n".join(WORKING))
    launch = Launch(compiled_setup(["fxl"], Scoring(offer="save|undo")), plays=False)
    screen = launch.replay(str(tmp_path / "log.txt"), lambda *_: None)()
    async with showing(screen) as pilot:
        await press(pilot, "end", "y")
        assert "offer save|undo" in text(pilot)
        assert screen.viewer.race.scoring.question == "next"
