"""Saved predictors: what they hold, what they do not, and files that cannot be trusted."""

import gzip
import io
import json
import os
import pickle
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core import IPAM, ONISI, FxL, InputError, load, load_base, log_from_sessions
from spa_core.predictors import saving
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.saving import read_file, read_saved, write_saved
from tests.generated import interleaved, sessions

VERSION_1 = Path(__file__).with_name("version-1.spa")
VERSION_2 = Path(__file__).with_name("version-2")  # also holds a base of version 1
PREDICTED = json.loads((VERSION_2 / "predictions.json").read_text())  # just before saving
VERSION_4 = Path(__file__).with_name("version-4")  # each was fitted on sessions with times
ANSWERED = json.loads((VERSION_4 / "predictions.json").read_text())
# They keep the sequences, or rows up to a cap.
KEEP_MORE = "onisi", "cpt-plus", "after-last", "mixer", "ranker", "sequential-rules", "session-knn"


def play(predictor, events):
    """Every seventh event, and a long stretch, are only observed."""
    answers = []
    for turn, (action, state, session) in enumerate(events):
        answers.append(predictor.predict(99, state=state, session=session))
        take = predictor.observe if turn % 7 == 3 or 100 < turn < 160 else predictor.learn
        take(action, state=state, time=turn * 700.0, session=session)
    return answers


@pytest.mark.parametrize("alphabet", [10, 500])
@pytest.mark.parametrize("kind", BUILT_IN)
def test_loading_continues_exactly_with_many_sessions_open(tmp_path, kind, alphabet):
    events = interleaved(sessions(1, 1200, alphabet, states=3, noise=0.3 + alphabet / 1000))
    original, loaded = kind().compile(), kind()
    for start in range(0, len(events), 200):
        loaded.save(tmp_path / "model")
        loaded = load(tmp_path / "model")
        assert play(loaded, events[start : start + 200]) == play(original, events[start:][:200])


@pytest.mark.parametrize("kind", [k for k in BUILT_IN if k.name not in KEEP_MORE])
def test_the_file_does_not_grow_with_the_history(kind):
    def size(repeats):
        log = log_from_sessions([list("abcabd"), list("bcad")] * repeats)
        saved = kind().learn_log(log)._saved()
        return sum(array.size for array in saved.arrays.values())

    assert size(20_000) == size(2_000)


def test_counts_do_not_tell_in_which_order_sessions_came():
    middle = [list("abab")] * 2 + [list("cdcd")] * 3 + [list("badc")] * 5
    one, other = (
        pickle.dumps(FxL().learn_log(log_from_sessions([list("abcd"), *each, list("abcd")] * 40)))
        for each in (middle, middle[::-1])
    )
    assert one == other


@pytest.mark.parametrize("kind", BUILT_IN)
def test_the_file_is_private_and_holds_nothing_of_uncut_text(tmp_path, kind):
    contents = []
    for password in "hunter2", "letmein":
        predictor = kind().compile()
        for action in ["login", "ls", "login", "cd", "login"] * 3:
            predictor.learn(action, text=f"{action} --password {password}")
        predictor.save(tmp_path / "model")
        contents.append(((tmp_path / "model").read_bytes(), pickle.dumps(predictor)))
    assert contents[0] == contents[1]
    assert os.name != "posix" or (tmp_path / "model").stat().st_mode & 0o077 == 0


@given(st.lists(st.text(st.characters(), max_size=3)), st.sampled_from([None, "", "tab", 7]))
def test_any_names_and_an_open_session_survive(tmp_path, actions, session):
    predictor = FxL()
    for action in actions * 2:
        predictor.learn(action, session=session)
    predictor.save(tmp_path / "model")
    assert FxL.load(tmp_path / "model").predict(session=session) == predictor.predict(
        session=session
    )


def test_lone_surrogates_stay_apart_from_what_they_spell(tmp_path):
    names, predictor = ["\ud83d\ude00", "\U0001f600"], ONISI()
    for name in names:
        predictor.learn(name, state=name, session=name)
    predictor.save(tmp_path / "model")
    saved = load(tmp_path / "model")._saved()
    assert saved.action_names == saved.state_names == saved.sessions == names


@pytest.mark.parametrize("path", sorted(VERSION_2.glob("*.spa")), ids=lambda path: path.stem)
def test_parameters_that_a_file_lacks_have_their_defaults(tmp_path, path, monkeypatch):
    def without_parameters(source, kind):
        saved = replace(read_file(source, kind), params={})
        with (tmp_path / kind).open("wb") as file, monkeypatch.context() as patch:
            patch.setitem(saving._VERSIONS, kind, saved.version)
            write_saved(file, saved, kind)
        return tmp_path / kind

    base = bare_base = None
    if path.stem == "on-base":
        base = load_base(VERSION_2 / "team.base")
        bare_base = load_base(without_parameters(VERSION_2 / "team.base", "base"))
        assert (bare_base.id, bare_base.params) == (base.id, base.params)
    whole = load(path, base=base)
    bare = load(without_parameters(path, "predictor"), base=bare_base)
    assert bare.params == whole.params == type(whole)().params
    assert bare.predict(99) == whole.predict(99)


def test_version_1_opens(tmp_path):
    load(VERSION_1).save(tmp_path / "model")
    for predictor in load(VERSION_1), load(tmp_path / "model"):
        assert (type(predictor), predictor.params) == (ONISI, {"k": 2, "alpha": 0.5, "depth": 12})
        assert dict(predictor.predict(state="editor")) == pytest.approx(
            {"編集": 5 / 6, "save": 1 / 6}
        )


@pytest.mark.parametrize("name", PREDICTED)
def test_version_2_predicts_as_it_did_when_saved(name):
    base = load_base(VERSION_2 / "team.base") if name == "on-base" else None
    predictions = load(VERSION_2 / f"{name}.spa", base=base).predict(2, state="x", session="a")
    assert dict(predictions) == pytest.approx(PREDICTED[name], abs=1e-4)


@pytest.mark.parametrize("name", ANSWERED)
def test_version_4_answers_as_it_did_when_saved(name):
    predictor, expected = load(VERSION_4 / f"{name}.spa"), ANSWERED[name]
    assert dict(predictor.predict(2, session="a")) == pytest.approx(expected["next"], abs=1e-4)
    if predictor.tells_time:
        seconds = [each.seconds for each in predictor.predict_time(session="a")]
        assert seconds == pytest.approx(expected["seconds"], rel=1e-3)
        assert predictor.predict_suffix(session="a") == expected["suffix"]


@pytest.mark.parametrize("version", [1, 2])
def test_damage_anywhere_is_noticed(tmp_path, version):
    path = tmp_path / "model"
    load(VERSION_1).save(path)
    whole, expected = (VERSION_1 if version == 1 else path).read_bytes(), load(path).predict()
    for place in range(len(whole)):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match=r"damaged|not a saved predictor"):
            load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            assert load(path).predict() == expected  # gzip's date, say
        except InputError as error:
            assert str(path) in str(error)


def altered(arrays, chance):
    """The arrays with one value, length or type changed, or one missing."""
    name = chance.choice(sorted(arrays))
    array, how = (
        arrays[name].astype("f8" if arrays[name].dtype.kind == "f" else "i8"),
        chance.random(),
    )
    if how < 0.05 or not array.size:
        return {key: value for key, value in arrays.items() if key != name}
    if how < 0.15:
        return arrays | {name: chance.choice([array.ravel()[1:], array.astype("f4"), array[None]])}
    flat, place = array.reshape(-1), chance.randrange(array.size)
    strange = [np.nan, np.inf, 1e30] if array.dtype.kind == "f" else [1 << 31, 1 << 40]
    flat[place] = chance.choice([*strange, -1, 0, 1, flat[place] + 1, flat[place] - 1, flat.max()])
    return arrays | {name: array}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_file_with_altered_arrays_is_refused_or_stays_within_its_memory(kind):
    """Machine code checks no index, but the interpreted form does."""
    events, chance, refused = interleaved(sessions(2, 90, 40, states=2)), random.Random(1), 0
    original = kind().compile()
    play(original, events[:-8])
    saved = original._saved()
    for _ in range(12 if kind.interpreting_cost > 10 else 40):
        file = io.BytesIO()
        write_saved(file, replace(saved, arrays=altered(saved.arrays, chance)))
        file.seek(0)
        try:
            loaded = kind.from_saved(read_saved(file, "it"), "it")
        except InputError:
            refused += 1
        else:
            loaded._own_model().interpret()
            play(loaded, events[-8:])
    assert refused


def rewritten(path, first_actions=(), **changes):
    first, _, packed = VERSION_1.read_bytes().partition(b"\n")
    header, _, columns = gzip.decompress(packed).partition(b"\n")
    start = np.array(first_actions, "<i4").tobytes()
    content = json.dumps(json.loads(header) | changes).encode(), start + columns[len(start) :]
    path.write_bytes(first + b"\n" + gzip.compress(b"\n".join(content)))
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"events": 10**12}, "too large"),
        ({"events": 3}, "damaged"),
        ({"events": -1}, "damaged"),
        ({"actions": ["only"]}, "damaged"),
        ({"states": [[], 2]}, "damaged"),
        ({"first_actions": [0, 200]}, "damaged"),
        ({"first_actions": [0, -5]}, "damaged"),
        ({"params": {"k": 10**9}}, "k must be"),
        ({"params": {"self": 1}}, "no parameter 'self'"),
        ({"predictor": "future"}, "newer spa-tui"),
    ],
)
def test_impossible_contents_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load(rewritten(tmp_path / "model", **changes))


def test_other_files_are_explained(tmp_path):
    (tmp_path / "newer").write_bytes(b"spa-tui predictor 5\n")
    for name, message in [("newer", "Upgrade"), ("gone", "Cannot read"), (".", "Cannot read")]:
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)
    with pytest.raises(InputError, match="holds 'onisi', not IPAM"):
        IPAM.load(VERSION_1)


@pytest.mark.parametrize("own", [False, True])
def test_loading_never_runs_code_that_the_file_names(tmp_path, own):
    (tmp_path / "named.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError):
        load(rewritten(tmp_path / "model", predictor=f"{tmp_path}/named.py:Mine", own=own))
    assert not (tmp_path / "ran").exists()
