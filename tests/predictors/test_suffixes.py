"""Predicting suffixes: the measure, the central path, and how each kind of predictor answers."""

import json
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core import (
    END,
    FxL,
    Markov,
    Mixer,
    PredictorError,
    Store,
    adapt,
    evaluate,
    load,
    load_base,
)
from spa_core import log_from_sessions as log_of_sessions
from spa_core.errors import InputError
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.saving import read_file
from spa_core.predictors.suffixes.central import Paths, most_central
from spa_core.predictors.suffixes.sampling import LONGEST
from spa_core.predictors.suffixes.similarity import aligned, similarity
from spa_core.shipping.rpc import Service
from tests.predictors.plain import Counting, Shy, Tabbed
from tests.predictors.test_mixer_offline import claims, log_of, observe
from tests.replay.races import OneSession
from tests.suffix_oracle import literal_similarity

ROUTINE = ["edit", "test", "commit"]
paths = st.lists(st.sampled_from("abc"), max_size=9).map(tuple)


@given(paths, paths, st.sampled_from([1, 20]))
def test_the_measure_is_the_literal_one_and_the_alignment_shows_its_edits(guess, truth, times):
    guess, truth = guess * times, truth * times
    for swaps in False, True:
        assert similarity(guess, truth, swaps=swaps) == literal_similarity(guess, truth, swaps)
    pairs = aligned(guess, truth)
    assert [tuple(filter(None, (pair[side] for pair in pairs))) for side in (0, 1)] == [
        guess,
        truth,
    ]
    edits = sum(a != b for a, b in pairs)
    assert 1 - edits / max(len(guess), len(truth), 1) == similarity(guess, truth)


@given(st.lists(st.tuples(paths, st.integers(1, 4)), min_size=1, max_size=6))
def test_no_path_is_more_like_the_others_than_the_central_one(weighted):
    numbers = np.array([ord(action) for path, _ in weighted for action in path], np.int32)
    drawn = Paths.within(numbers, len(weighted))
    drawn.lengths[:], drawn.weights[:] = zip(*((len(p), w) for p, w in weighted), strict=True)
    drawn.starts[1:] = drawn.lengths.cumsum()[:-1]

    def merit(own):
        return sum(weight * literal_similarity(own, path) for path, weight in weighted)

    chosen = tuple(map(chr, most_central(drawn, 128)))
    assert merit(chosen) == pytest.approx(max(merit(path) for path, _ in weighted))


@pytest.mark.parametrize("kind", BUILT_IN, ids=lambda kind: kind.name)
def test_asking_leaves_no_mark_and_a_loaded_copy_answers_alike(kind, tmp_path):
    predictor = kind()
    assert predictor.predict_suffix() == []
    for action in ROUTINE * 4:
        predictor.learn(action, session="tab", time=1e9)
    predictor.save(tmp_path / "before")
    suffix = predictor.predict_suffix(session="tab")
    assert len(suffix) == 5 and set(suffix) <= set(ROUTINE)
    assert predictor.saved_bytes() == (tmp_path / "before").read_bytes()
    assert load(tmp_path / "before").predict_suffix(session="tab") == suffix


@pytest.mark.parametrize("kind", [Markov, adapt(OneSession), adapt(Tabbed)])
def test_it_leaves_a_loop_that_the_likeliest_actions_would_never_leave(kind):
    predictor = kind(order=1) if kind is Markov else kind()
    predictor.fit(log_of_sessions([["open", *["call"] * 4, "decide", "pay", "file"]] * 3))
    predictor.learn("open")
    predictor.learn("call")
    assert predictor.predict(1)[0].action == "call"
    suffix = predictor.predict_suffix()
    assert suffix[-3:] == ["decide", "pay", "file"] and len(suffix) < 9
    assert predictor.predict_suffix() == suffix


def test_a_path_that_never_ends_is_cut():
    predictor = Markov(order=1).fit(log_of_sessions([["a"]]))
    for action in "xyxy":
        predictor.learn(action)
    assert predictor.predict_suffix() == ["x", "y"] * (LONGEST // 2)


def test_compiled_and_interpreted_paths_are_the_same():
    answers = []
    for is_interpreted in True, False:
        predictor = FxL().compile(suffixes=True).fit(log_of(claims(20)))
        if is_interpreted:
            predictor._own_model().interpret()
        answers.append([observe(predictor, a).predict_suffix() for a in ("open", "scan", "file")])
    assert answers[0] == answers[1] and answers[0][-1][0] == "check"


def returning(answer):
    class Own(Counting):
        def predict_suffix(self):
            return answer

    return adapt(Own)()


def test_a_plugins_own_suffix_is_cut_at_the_end_or_after_five():
    assert returning(repeat("a")).predict_suffix() == ["a"] * 5
    assert returning(None).predict_suffix() == []
    fitted = returning((*"abcdefg", END, "h")).fit(log_of_sessions([["a"]]))
    assert fitted.predict_suffix() == [*"abcdefg"]


@pytest.mark.parametrize("answer", ["save", {"save": 1.0}, [("save", 1.0)], 3])
def test_a_plugins_bad_suffix_is_refused(answer):
    with pytest.raises(PredictorError, match=r"predict_suffix returned a \w+ that is no list"):
        returning(answer).predict_suffix()


def test_a_subclass_that_ranks_in_its_own_way_is_followed_in_that_way():
    shy = adapt(Shy)()
    for action in "aaaab" * 3:
        shy.learn(action)
    assert shy.predict_suffix() == [*"ababa"]


@pytest.fixture(scope="module")
def fitted():
    return Mixer().fit(log_of(claims()))


def test_a_fitted_mixer_reads_the_rest_from_the_context_and_the_pace(fitted):
    def rest(channel, pause):
        return observe(fitted.clone(), "open scan file check", channel, pause).predict_suffix()

    assert rest("web", 0) == ["decide", "pay"]
    assert rest("post", 4000) == ["recheck", "decide", "refuse"]
    assert observe(fitted.clone(), "open file scan check decide pay").predict_suffix() == []
    assert fitted.predict_suffix()[0] == "open"  # before any event it has no precedent


def test_a_fitted_mixer_ships_as_it_was_measured(fitted, tmp_path):
    rows = [(case, time + 1e6, *rest) for case, time, *rest in claims(6, seed=1)]
    options = {"protocol": "cases", "question": "suffix", "pretrain": log_of(claims())}
    (result,) = evaluate(log_of(rows), ["mixer"], keep_traces=True, **options).results
    fitted.save(tmp_path / "mixer")
    shipped, looped = load(tmp_path / "mixer"), []
    for place, (case, time, action, context) in enumerate(rows):
        shipped.observe(action, time=time, context=context, session=case)
        truth = [row[2] for row in rows[place + 1 :] if row[0] == case]
        looped.append(similarity(shipped.predict_suffix(session=case), truth))
    assert result.trace.own["similarity"].tolist() == looped


@pytest.mark.parametrize("name", ["actions", "sizes", "starts", "points", "weights"])
def test_damaged_precedents_are_refused(fitted, tmp_path, name):
    fitted.save(tmp_path / "mixer")
    saved, key = read_file(tmp_path / "mixer"), f"precedents.{name}"
    damaged = replace(saved, arrays=saved.arrays | {key: saved.arrays[key].astype(int) + 10**6})
    with pytest.raises(InputError, match="damaged"):
        Mixer.from_saved(damaged, "It")


def test_a_mixer_that_was_fitted_before_version_4_draws_its_suffixes(tmp_path):
    """It was saved after `fit` on `claims(60)`."""
    old = Path(__file__).with_name("version-3-offline.spa")
    assert read_file(old).version == 3
    load(old).save(tmp_path / "again")
    mixer = observe(load(tmp_path / "again"), "open scan file check decide", "post")
    assert mixer.predict_suffix() == ["refuse"]


def test_a_new_user_on_a_base_is_given_a_path_of_other_users_actions():
    base = load_base(Path(__file__).with_name("version-2") / "team.base")
    user = base.new_user()
    suffix = user.predict_suffix()
    assert len(suffix) == 5 and suffix[0] in dict(user.predict(8)) and not user.learned_actions()


def test_the_store_and_the_server_answer_as_the_predictor_does():
    with Store(None, "fxl") as store:
        for action in ROUTINE * 3:
            store.learn("ann", action, session="tab")
        expected = [*ROUTINE, "edit", "test"]
        assert store.predict_suffix("ann", session="tab") == expected
        params = {"user": "ann", "session": "tab"}
        call = {"jsonrpc": "2.0", "id": 1, "method": "predict_suffix", "params": params}
        (answer,) = Service(store, print).answer(json.dumps(call).encode())
        assert json.loads(answer)["result"] == expected
