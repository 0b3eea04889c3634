"""Continuing what is typed: against the ranking itself, and against the literal rules."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core import END, AfterLast, Frecency, Frequent, FxL, Recent, Store, adapt, create, load
from spa_core.errors import PredictorError
from spa_core.logs import Event, log_from_sessions
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.event import EVENT, Names, coming_event
from spa_core.predictors.keystrokes import way_through
from spa_core.predictors.narrowing import Narrowing
from spa_core.vocabulary import Vocabulary
from tests import typing_oracle

RULES = {Recent: "Recent", AfterLast: "AfterLast", Frequent: "Frequent"}
RANKERS = [kind.name for kind in BUILT_IN if kind.name not in ("mixer", "after-last")]
short_lines = st.lists(st.text("ab é😀", min_size=1, max_size=6), min_size=1, max_size=40)


def commands(count, seed=0):
    draw = random.Random(seed)
    files = [f"{name}{draw.choice(['', '.c', '.txt'])}" for name in range(count // 8 + 2)]
    return [
        " ".join([draw.choice(["ls", "ls -l", "cd", "cat", "cc"]), *draw.sample(files, k)])
        for k in draw.choices([0, 1, 2], [4, 4, 1], k=count)
    ]


def taught(predictor, lines):
    for line in lines:
        predictor.learn(line)
    return predictor


@pytest.mark.parametrize("kind", RULES)
@given(lines=short_lines)
def test_the_shells_rules_suggest_what_the_oracle_does(kind, lines):
    predictor, rule = kind(), getattr(typing_oracle, RULES[kind])()
    for line in lines:
        for typed in (line[:length] for length in range(len(line) + 1)):
            assert predictor.complete(typed) == rule.suggest(typed)
        keys = way_through(line, predictor.complete)
        assert len(keys) == typing_oracle.keystrokes(line, rule.suggest)
        assert "".join(key.text for key in keys) == line
        predictor.learn(line)
        rule.learn(line)


def test_after_last_searches_only_the_newest_matches():
    predictor = taught(AfterLast(), ["make", "vi old", *(f"cat {n}" for n in range(200)), "vi new"])
    predictor.learn("make")
    assert [predictor.complete(typed) for typed in ("", "v")] == ["make", "vi old"]


@pytest.mark.parametrize("spec", [*RANKERS, "markov:order=0", "fxl:k=2"])
def test_a_ranker_continues_with_its_best_match_or_else_the_newest(spec):
    predictor, lines = create(spec).compile(typing=True), commands(200)
    for place, line in enumerate(lines):
        if place % 9 in (0, 1):  # so that it catches up with one event, and with several
            for typed in (line[:length] for length in range(len(line))):
                matches = [e for e in lines[:place] if e.startswith(typed) and e != typed]
                ranked = [each.action for each in predictor.predict(1, among=matches)]
                if spec != "frecency" or ranked:
                    assert predictor.complete(typed) == [None, *matches, *ranked][-1]
        predictor.learn(line)


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_prefix_is_among_the_actions_that_begin_with_it(kind):
    lines = commands(60)
    predictor = taught(kind(), lines)
    for prefix in ("l", "ls", "ls -l ", "c", "cat 1", "x"):
        found = predictor.predict(5, prefix=prefix)
        wanted = predictor.predict(5, among=[line for line in lines if line.startswith(prefix)])
        assert [each.action for each in found] == [each.action for each in wanted]
        if kind.name in ("mixer", "ranker"):  # unlike a list, a prefix leaves room for new ones
            assert all(each[1] < wanted[0][1] for each in found)
        else:
            assert [each[1] for each in found] == pytest.approx([each[1] for each in wanted])
    assert {each.action for each in predictor.predict(among=["ls", "cd"], prefix="c")} <= {"cd"}


@pytest.mark.parametrize("kind", BUILT_IN)
def test_asking_changes_nothing_saved_and_a_loaded_one_agrees(kind, tmp_path):
    lines, asked, quiet = commands(50), kind().compile(typing=True), kind()
    for line in lines:
        asked.complete(line[:2], state="elsewhere", session="another")
        asked.learn(line)
        quiet.learn(line)
    mine, theirs = asked._saved(), quiet._saved()
    assert (mine.state_names, mine.sessions) == (theirs.state_names, theirs.sessions)
    assert all(np.array_equal(mine.arrays[key], each, True) for key, each in theirs.arrays.items())
    quiet.save(tmp_path / "saved")
    twins = load(tmp_path / "saved"), asked.clone()
    for typed in {line[:length] for line in lines for length in range(5)}:
        assert {twin.complete(typed) for twin in twins} == {asked.complete(typed)}


@pytest.mark.parametrize("kind", [FxL, Frecency, AfterLast])
def test_neither_an_end_nor_what_was_only_observed_is_suggested(kind):
    predictor = kind().fit(log_from_sessions([["open", "save"]] * 3))
    predictor.observe("open")
    predictor.observe("save")
    assert predictor.complete("") in ("open", "save")
    predictor.observe("quit")
    assert (predictor.complete(END[:2]), predictor.complete("q")) == (None, None)


def test_frecency_fades_by_time_or_else_by_events():
    timed = Frecency(hours=2.0)
    for action, hour in [("a", 0), ("a", 0), ("b", 4)]:
        timed.learn(action, time=hour * 3600)
    assert dict(timed.predict()) == pytest.approx({"b": 1 / 1.5, "a": 0.5 / 1.5})
    counted = taught(Frecency(half_life=1), "aab")
    assert dict(counted.predict()) == pytest.approx({"b": 1 / 1.75, "a": 0.75 / 1.75})


def test_frecency_completes_beyond_the_actions_that_it_lists():
    others = [f"cat {number}" for number in range(50)] * 4
    predictor = taught(Frecency(half_life=2000), ["vi often", "vi often", "vi once", *others])
    assert (predictor.predict(prefix="vi"), predictor.complete("vi")) == ([], "vi often")


class Counting:
    def __init__(self):
        self.counts = {}

    def learn(self, action):
        self.counts[action] = self.counts.get(action, 0) + 1

    def predict(self):
        return self.counts


class Silent(Counting):
    def predict(self):
        return None


class Shouting(Counting):
    def complete(self, typed, state):
        return f"{typed}! in {state} after {[*self.counts]}" if typed != "bad" else "other"


@pytest.mark.parametrize(("plain", "kind"), [(Counting, Frequent), (Silent, Recent)])
@given(lines=short_lines)
def test_a_plug_in_that_only_ranks_continues_like_a_built_in(plain, kind, lines):
    own, built_in = adapt(plain)(), kind()
    for line in lines:
        assert way_through(line, own.complete) == way_through(line, built_in.complete)
        own.learn(line)
        built_in.learn(line)


def test_a_plug_in_may_complete_in_its_own_way():
    predictor = taught(adapt(Shouting)(), ["ls -l"])
    assert predictor.complete("hi", state="/tmp") == "hi! in /tmp after ['ls -l']"
    assert predictor.predict(prefix="ls") == [("ls -l", 1.0)]
    with pytest.raises(PredictorError, match="complete returned a line that does not begin"):
        predictor.complete("bad")


def test_a_subclass_continues_by_its_own_ranking():
    class Rarest(Frequent):
        def predict(self):
            return [each.action for each in reversed(super().predict(100))]

    lines = ["cat a", "cat b", "cat b"]
    assert taught(adapt(Rarest)(), lines).complete("c") == "cat a"


def test_a_subclass_that_ranks_like_its_built_in_breaks_ties_like_it():
    class Passing(Frequent):
        def predict(self):
            return super().predict(100)

    lines = ["cat a", "cat b"]
    assert taught(adapt(Passing)(), lines).complete("c") == "cat b"
    assert taught(Frequent(), lines).complete("c") == "cat b"


def test_a_store_completes_for_each_user():
    with Store(None, "frequent") as store:
        store.learn("ann", "git pull")
        store.learn("bob", "git push")
        assert [store.complete(user, "g") for user in ("ann", "bob", "cy")] == [
            "git pull",
            "git push",
            None,
        ]
        assert store.predict("ann", prefix="x") == []


class GrowingWhileRead(Vocabulary):
    """Gains a name each time it is counted, as when someone types while a thread reads it."""

    def __len__(self):
        count = super().__len__()
        self.add(f"a later one {count}")
        return count


def give(model, names, actions):
    """Have a model learn one session."""
    rows = [names.numbered(Event(each), 0, turn == 0) for turn, each in enumerate(actions)]
    model.run(np.array(rows, EVENT), names)


@pytest.mark.parametrize("name", [kind.name for kind in BUILT_IN])
def test_a_name_that_is_added_during_a_search_changes_no_match(name):
    model, names, coming = create(name).new_model(), Names(), coming_event(state=0)
    for session in (["ab", "ac"], ["ab", "ac"], ["ab", "ac"], ["ab"]):
        give(model, names, session)
    expected = model.clone().among(coming, names, Narrowing(prefix="a"), 5)
    names.actions = GrowingWhileRead(names.actions.names)
    assert expected and model.among(coming, names, Narrowing(prefix="a"), 5) == expected


@pytest.mark.parametrize("name", [kind.name for kind in BUILT_IN])
def test_a_name_that_is_undone_before_it_is_learned_leaves_its_number_free(name):
    model, names, coming = create(name).new_model(), Names(), coming_event(state=0)
    give(model, names, ["ab"])
    after_undo = names.copy()
    names.actions.add("undone")
    assert model.complete(coming, names, "a") == "ab"
    give(model, after_undo, ["xy"])
    assert [model.complete(coming, after_undo, typed) for typed in "xu"] == ["xy", None]
