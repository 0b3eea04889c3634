"""Forgetting actions, and letting go of names that nothing refers to."""

import pickle
import random
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from spa_core import (
    ONISI,
    Frequent,
    FxL,
    InputError,
    Mixer,
    Store,
    adapt,
    create,
    evaluate,
    learn_base,
    load,
    log_from_sessions,
)
from spa_core.logs import log_from_columns
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.keystrokes import way_through
from tests.generated import interleaved, sessions
from tests.lengths import IS_LONG, length

CASES = log_from_sessions([[action for action, _ in each] for each in sessions(3, 900, 8)])


@pytest.fixture(scope="module")
def base():
    users = [user for user in "abcde" for _ in range(30)]
    return learn_base(log_from_columns(["ls", "cd", "make"] * 50, user=users))


@pytest.fixture(scope="module")
def fitted():
    return Mixer().fit(CASES)


class Counter:
    def __init__(self):
        self.counts = {}

    def learn(self, action, session):
        self.counts[action] = self.counts.get(action, 0) + 1

    def observe(self, action, session):
        pass

    def predict(self, session):
        return self.counts


KINDS = *(kind.name for kind in BUILT_IN), "on a base", "fitted"
with_plug_ins = pytest.mark.parametrize("make", [*KINDS, "plug-in"], indirect=True)


@pytest.fixture(params=KINDS)
def make(request, base):
    if request.param == "plug-in":
        return adapt(Counter)
    if request.param == "fitted":
        return request.getfixturevalue("fitted").clone
    return base.new_user if request.param == "on a base" else create(request.param).compile().clone


def names_in(predictor):
    saved = predictor._saved()
    return {*saved.action_names, *saved.state_names, *saved.context_names}


def names_held(predictor):
    return sum(predictor._names.sizes)


def lines(count, seed=0):
    """Mostly new ones, some usual ones, and some that return after a long or short time."""
    chance, made = random.Random(seed), []
    for turn in range(count):
        draw = chance.random()
        usual = f"make {chance.randrange(9)}"
        made.append(usual if draw < 0.15 else chance.choice(made or [usual]))
        if draw > 0.35:
            made[-1] = f"vi f{turn}"
    return made


# Names that were only observed


@with_plug_ins
def test_observed_names_leave_the_file_with_their_session(make):
    predictor = make()
    for action in "abcab":
        predictor.learn(action, session=1)
    before = names_in(predictor)
    predictor.observe("seen", state="there", context={"column": "x"}, session=2)
    predictor.predict(state="asked"), predictor.complete("typed", state="asked")
    assert "seen" in names_in(predictor)
    predictor.end_session(2)
    assert names_in(predictor) == before


@with_plug_ins
def test_memory_does_not_grow_with_observed_names(make):
    predictor, most = make(), 0
    for action in "abcab":
        predictor.learn(action, session="learned")
    for turn in range(5000):
        context = {f"column{turn}": "x"} if turn % 10 == 0 else None
        predictor.observe(f"action{turn}", state=f"state{turn}", context=context)
        most = max(most, names_held(predictor))
    assert most < 2500


@pytest.mark.parametrize(
    ("make", "gap"),
    [
        *((kind, " ") for kind in (*KINDS, "plug-in")),
        *((kind, "_") for kind in ("mixer", "on a base", "fitted")),  # only Mixer splits at spaces
    ],
    indirect=["make"],
)
def test_releasing_names_changes_no_answer(make, gap):
    """Saving releases them. One twin is saved all the time, and the other never."""
    chance, twins = random.Random(0), (make(), make())
    for turn, (action, state, session) in enumerate(interleaved(sessions(1, 350, 25, states=3))):
        is_observed = turn % 7 == 3 or 100 < turn < 200
        if is_observed and chance.random() < 0.7:
            action, state = f"rare{chance.randrange(40)}", f"rare{chance.randrange(40)}"
        action = f"do{gap}{action}"
        context = {chance.choice("pqrstu") if is_observed else "exit": chance.choice("01")}
        asked, answers = {"state": state, "session": session}, []
        for each in twins:
            answers.append([each.predict(99, **asked), each.predict(9, prefix="do", **asked)])
            answers[-1].append(each.complete(f"do{gap}", **asked) if turn % 5 == 0 else None)
            take = each.observe if is_observed else each.learn
            take(action, text=f"{action}{turn % 2}", time=turn * 700.0, context=context, **asked)
            if turn % 23 == 0:
                each.end_session(session)
        assert answers[0] == answers[1]
        if turn % (3 if IS_LONG else 8) == 0:
            twins[0]._saved()
    assert names_held(twins[0]) < names_held(twins[1])


@pytest.mark.parametrize("spec", ["mixer", "fxl", "onisi"])
def test_a_store_keeps_no_observed_name(tmp_path, spec):
    with Store(tmp_path / "users.db", spec) as store:
        store.learn("ann", "open")
        store.observe("ann", "seen", state="there", session=1)
        store.end_session("ann", 1)
    with Store(tmp_path / "users.db", spec) as store:
        held = store._users.read("ann")._names
    assert {*held.actions.names, *held.states.names} - {""} == {"open"}


def test_an_observed_action_stays_as_the_context_of_a_learned_one():
    predictor = FxL()
    predictor.observe("seen")
    predictor.learn("next")
    predictor.end_session()
    predictor = pickle.loads(pickle.dumps(predictor))
    predictor.observe("seen")
    assert predictor.predict() == [("next", 1.0)]


def test_only_onisi_keeps_the_names_of_states():
    for kind in Mixer, FxL, ONISI:
        predictor = kind()
        predictor.learn("a", state="here")
        assert ("here" in names_in(predictor)) == (kind is ONISI)


# Forgetting on request


def test_a_forgotten_action_is_gone_and_the_rest_is_kept(make, base):
    predictor = make()
    for turn in range(60):
        predictor.learn(["one", "two", "three"][turn % 3], session=1)
        predictor.learn(["secret", "four", "five"][turn % 3], session=2)
    assert predictor.complete("sec") == "secret"
    best, others = predictor.predict(session=1), names_in(predictor) - {"secret"}
    predictor.forget_actions(iter(["secret", "never came"]))
    assert "secret" not in predictor._names.actions
    assert names_in(predictor) == others
    assert list(predictor.open_sessions()) == [1, 2]
    assert predictor.predict(session=1)[0].action == next(a for a, _ in best if a != "secret")
    for each in predictor, pickle.loads(pickle.dumps(predictor)):
        assert each.complete("sec") is None
        assert each.complete("fo") == "four"
        for action in "four", "five", "four", "five":
            each.learn(action, session=2)
            assert "secret" not in dict(each.predict(99, session=2))
        each.learn("secret", session=2)
        assert each.complete("sec") == "secret"


@pytest.mark.parametrize("gap", ["_", " "])
@pytest.mark.parametrize("is_learned", [True, False])
def test_a_file_does_not_depend_on_what_a_forgotten_action_was(make, gap, is_learned):
    files = []
    for secret in f"login{gap}hunter2", f"enter{gap}sesame7":
        predictor = make()
        for turn, (action, state, session) in enumerate(interleaved(sessions(2, 300, 70))):
            event = {"state": state, "session": session, "time": turn * 2.0}
            event["context"] = {"exit": str(turn % 2), "host": str(turn % 3)}
            if turn % 40 == 7:
                (predictor.learn if is_learned else predictor.observe)(secret, **event)
            predictor.learn(f"do{gap}{action}", **event)
        for session in () if is_learned else predictor.open_sessions():
            predictor.end_session(session)
        predictor.saved_bytes()
        predictor.forget_actions([secret])
        assert secret not in names_in(predictor)
        files.append({name: each.tolist() for name, each in predictor._saved().arrays.items()})
    assert [name for name in files[0] if files[0][name] != files[1][name]] == []


@pytest.mark.parametrize("seed", range(3))
def test_a_predictor_goes_on_as_its_file_does_after_forgetting(make, seed):
    chance, predictor = random.Random(seed), make()
    events = [(line, chance.randrange(3)) for line in lines(400, seed)]
    for line, session in events[:300]:
        predictor.learn(line, session=session)
    forgotten = {line for line, _ in chance.sample(events[:300], [1, 10, 250][seed])}
    predictor.forget_actions(forgotten)
    loaded = pickle.loads(pickle.dumps(predictor))
    for line, session in events[300:]:
        best = predictor.predict(999, session=session)
        assert best == loaded.predict(999, session=session)
        assert not forgotten & dict(best).keys()
        forgotten.discard(line)
        predictor.learn(line, session=session), loaded.learn(line, session=session)


def test_forgetting_what_never_came_changes_nothing(make):
    predictor = make()
    for line in lines(100):
        predictor.learn(line)
    before = predictor.saved_bytes()
    predictor.forget_actions(["make nothing"])
    assert predictor.saved_bytes() == before


def test_forgetting_leaves_the_counts_that_the_other_actions_had():
    predictor = Frequent().learn_log(log_from_sessions([[*"axaxxbax"]]))
    predictor.forget_actions("x" for _ in range(2))
    assert predictor.predict() == [("a", 0.75), ("b", 0.25)]


def test_a_mixer_can_forget_everything_and_go_on():
    mixer = Mixer()
    for action in "abab":
        mixer.learn(action)
    mixer.forget_actions(["a", "b"])
    assert (mixer.predict(), names_in(mixer)) == ([], set())
    for action in "cdcdc":
        mixer.learn(action)
    assert mixer.predict()[0].action == "d"


def test_a_forgotten_command_line_is_not_predicted(base):
    for mixer in Mixer(), base.new_user():
        for line in ["vi a", "login hunter2", "cc a"] * 5:
            mixer.learn(line)
        mixer.forget_actions(["login hunter2"])
        mixer.learn("vi a")
        assert "login hunter2" not in {*dict(mixer.predict(99)), *names_in(mixer)}
        assert mixer.complete("c") == "cc a"
        assert not any("hunter2" in (mixer.complete(typed) or "") for typed in ("l", "login h"))
        for line in "vi b", "cc b", "vi main":
            mixer.learn(line)
        assert mixer.complete("c") == "cc main"


def test_what_cannot_be_forgotten_is_refused(base):
    with pytest.raises(InputError, match="'ls' is in the base"):
        base.new_user().forget_actions(["ls"])
    with pytest.raises(InputError, match="trained offline"):
        Mixer().fit(CASES).forget_actions(CASES.actions[:1])
    with pytest.raises(InputError, match="of your own"):
        adapt(Counter)().forget_actions(["ls"])
    with pytest.raises(TypeError):
        Mixer().forget_actions("ls")


# Forgetting under `memory`


@pytest.mark.parametrize("gap", ["_", " "])
def test_a_mixer_stops_growing_whatever_is_new(gap):
    mixer, sizes = Mixer(memory=1).compile(), []
    for turn in range(24_000):
        mixer.learn(f"do{gap}{turn}" if turn % 4 else "usual", state=f"in{turn}")
        if turn % 200 == 0:
            sizes.append(mixer.memory_used())
    assert max(sizes[80:]) < 1.1 * max(sizes[:80]) < 5e6
    assert {"usual", f"do{gap}23999"} < names_in(mixer)
    assert f"do{gap}1" not in names_in(mixer)


@pytest.mark.parametrize("gap", ["_", " "])
@pytest.mark.parametrize("is_on_base", [False, True])
def test_evaluate_and_the_library_forget_alike(tmp_path, base, gap, is_on_base):
    actions = [line.replace(" ", gap) for line in lines(9000)]
    states = [f"in{turn // 3 % 1500}" for turn in range(len(actions))]
    mixer = Mixer(memory=1).on_base(base) if is_on_base else Mixer(memory=1)
    log = log_from_columns(actions, state=states)
    trace = evaluate(log, [mixer], typing=True, keep_traces=True).results[0].trace
    mixer.compile(typing=True)
    confidence, keys = [], {}
    for turn, (action, state) in enumerate(zip(actions, states, strict=True)):
        confidence.append(sum(share for _, share in mixer.predict(1, state=state)))
        if turn > 9000 - length(5000) and turn % 5 == 0:
            keys[turn] = len(way_through(action, partial(mixer.complete, state=state)))
        mixer.learn(action, state=state)
        if turn % 2900 == 0:
            mixer.save(tmp_path / "mixer.spa")
            mixer = load(tmp_path / "mixer.spa", base=mixer.base)
    assert len(names_in(mixer)) < 0.7 * len(set(actions))
    assert np.array_equal(np.array(confidence, trace.confidence.dtype), trace.confidence)
    assert keys == {turn: trace.own["keys"][turn] for turn in keys}


def test_a_composer_of_release_0_2_still_knows_its_states():
    mixer = load(Path(__file__).with_name("composer-0.2.spa"))
    for each in mixer, pickle.loads(pickle.dumps(mixer)):
        shown = [each.complete("cat ", state=state) for state in ("home", "work")]
        assert [line.split()[1] for line in shown] == ["diary", "report"]
