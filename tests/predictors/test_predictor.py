"""Training on a log, saving, loading, copying and offering a choice."""

import copy
import pickle

import numpy as np
import pytest

from spa_core import (
    ONISI,
    Cancelled,
    Frequent,
    FxL,
    InputError,
    create,
    evaluate,
    load,
    log_from_sessions,
)
from spa_core.predictors.built_in import BUILT_IN
from tests.cli import spa_tui
from tests.generated import as_log, sessions
from tests.predictors.plain import Counting, Shy


def play(predictor, user):
    answers = []
    for session in user:
        for action, state in session:
            answers.append(predictor.predict(5, state=state))
            predictor.learn(action, state=state)
        predictor.start_session()
    return answers


def taught(predictor, actions):
    for action in actions:
        predictor.learn(action)
    return predictor


@pytest.mark.parametrize("kind", BUILT_IN)
def test_learn_log_is_what_pretraining_starts_from(kind):
    others, user = as_log(sessions(1, states=2), sessions(2, states=3)), sessions(3, 80, 20, 4)
    predictor = kind().compile()
    trace = evaluate(as_log(user), [predictor], pretrain=others, keep_traces=True).results[0].trace
    answers = play(predictor.learn_log(others), user)
    confidence = [answer[0].probability if answer else 0 for answer in answers]
    assert confidence == pytest.approx(trace.confidence.tolist())


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_log_of_one_session_is_continued(kind):
    history = [("once", "s0"), *(event for session in sessions(1) for event in session)]
    first, *later = user = sessions(3, 80, 20, 4)
    looped = play(kind().compile(), [history + first, *later])[len(history) :]
    assert play(kind().learn_log(as_log([history])), user) == looped
    assert dict(looped[0]).get("once", 0) < 0.1
    scored = evaluate(as_log(user, user), [kind()], pretrain=as_log([history]), keep_traces=True)
    confidence = [answer[0].probability if answer else 0 for answer in looped]
    assert scored.results[0].trace.confidence.tolist() == pytest.approx(confidence * 2)


def test_learn_log_continues_from_what_was_learned_and_survives_saving(tmp_path):
    first, second = sessions(1, 700, states=2), sessions(2, 1500, alphabet=30, states=3)
    looped, bulk = ONISI(k=3).compile(), ONISI(k=3)
    play(looped, first + second)
    play(bulk, first)
    bulk.learn_log(as_log(second)).save(tmp_path / "model")
    assert play(load(tmp_path / "model"), first) == play(bulk, first) == play(looped, first)


def test_cancelled_training_leaves_a_working_predictor(tmp_path):
    def stop(doing, share):
        if doing.startswith("Training") and share:
            raise Cancelled

    predictor = FxL()
    with pytest.raises(Cancelled):
        predictor.learn_log(log_from_sessions([list(map(str, range(40_000)))]), stop)
    taught(predictor, "xyx").save(tmp_path / "model")
    assert load(tmp_path / "model").predict() == predictor.predict() == [("y", 1.0)]


def test_a_class_of_ones_own_is_given_to_load(tmp_path):
    taught(create(Counting), "aaab").save(tmp_path / "model")
    assert load(tmp_path / "model", Counting).predict() == [("a", 0.75), ("b", 0.25)]
    with pytest.raises(InputError, match=r"adapt\(Shy\)"):
        Shy().save(tmp_path / "model")


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))]
)
@pytest.mark.parametrize("events", [0, 1300])
def test_copies_are_independent(copied, events):
    original = FxL(k=3).compile()
    play(original, sessions(1, events))
    twin = copied(original)
    assert play(twin, sessions(2)) == play(original, sessions(2))


def test_among():
    predictor = taught(Frequent(), "aaaaaabccb")
    assert predictor.predict(among=["c", "b", "unknown", "b"]) == [("b", 0.5), ("c", 0.5)]
    assert predictor.predict(1, among=iter("cb")) == [("b", 0.5)]
    assert predictor.predict(threshold=0.5, among={"b", "c"}) != []
    assert predictor.predict(threshold=0.51, among={"b", "c"}) == []
    assert predictor.predict(among={"unknown"}) == predictor.predict(among=[]) == []
    with pytest.raises(TypeError):
        predictor.predict(among="abc")


@pytest.mark.parametrize("kind", BUILT_IN)
def test_offering_everything_changes_nothing(kind):
    predictor = kind().compile()
    play(predictor, sessions(4, 200))
    taught(predictor, ["a0"])
    offered = predictor.predict(99, among=[*predictor._names.actions.names, "unknown"])
    assert [each.action for each in offered] == [each.action for each in predictor.predict(99)]
    assert dict(offered) == pytest.approx(dict(predictor.predict(99)))


def test_a_refused_event_leaves_no_trace():
    predictor = Frequent()
    for keywords in {"state": ["x"]}, {"time": "noon"}, {"time": np.inf}:
        with pytest.raises((TypeError, InputError)):
            predictor.learn("refused", **keywords)
    assert taught(predictor, "a").predict() == [("a", 1.0)]


def test_train_command(tmp_path):
    log, model = tmp_path / "log.txt", tmp_path / "model.spa"
    log.write_text("open\nedit\nedit\n")
    result = spa_tui("train", log, "-p", "fxl:k=3", "--output", model)
    assert "FxL k=3 learned 3 events" in result.stdout
    assert load(model).predict() == [("edit", 1.0)]
    refused = spa_tui("train", log, "-p", "fxl", "--output", log)
    assert (refused.returncode, log.read_text()) == (2, "open\nedit\nedit\n")
