"""Users' own classes, through the library and the command line."""

import array
import enum
import itertools
import json
import logging
import math
import os
import pickle
import random
import re
import subprocess
import sys
import threading
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from spa_core import (
    FxL,
    InputError,
    Mixer,
    Parameter,
    PredictorError,
    adapt,
    create,
    evaluate,
    load,
    log_from_sessions,
)
from spa_core.logs import log_from_columns
from spa_core.predictors.compiled import CompiledModel
from spa_core.predictors.plugins.guard import guarded
from spa_core.predictors.registry import available
from spa_core.predictors.saving import STEPS, read_file, write_saved
from tests.cli import spa_tui
from tests.generated import as_log, sessions
from tests.predictors.plain import Attentive, Counting, Shy, Tabbed, TabbedShy

MINE = """\
print("loading")
class Mine:
    def __init__(self, N=2, decay=0.5, loud=False, threshold=0.1, label="x"):
        self.last, self.settings = None, (N, decay, loud, threshold)
    def learn(self, action):
        print("learning", action)
        self.last = action
        1 / (action != "boom")
    def predict(self):
        return self.last
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def answering(answer):
    class Fixed(Counting):
        def predict(self):
            return answer

    return create(Fixed)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"a": 1, "b": 3, "c": 0}, {"b": 0.75, "a": 0.25}),
        ([("a", 0.1), ("b", np.float32(0.5))], {"b": 0.5, "a": 0.1}),
        (iter([["a", 2], ["b", 6]]), {"b": 0.75, "a": 0.25}),
        (["b", "a", "b"], {"b": 2 / 3, "a": 1 / 3}),
        (("a", 0.4), {"a": 0.4}),
        ({"b", "a"}, {"a": 0.5, "b": 0.5}),
        ("ab", {"ab": 1}),
        (None, {}),
        ([], {}),
    ],
)
def test_forms_of_answer(answer, expected):
    assert answering(answer).predict() == list(expected.items())


@pytest.mark.parametrize("answer", [7, [1, 2, 3], {"a": -1.0}, {"a": np.nan}, {"a": None}, {1: 1}])
def test_bad_answers_name_the_method(answer):
    with pytest.raises(PredictorError, match=r"Fixed failed at .*test_own.py, line \d+: predict"):
        answering(answer).predict()


def test_a_plain_class_scores_like_its_built_in_twin():
    log = as_log(sessions(1), sessions(2))
    own, built_in = evaluate(log, [create(Counting), "frequent"], keep_traces=True).results
    assert vars(own.metrics) == pytest.approx(vars(built_in.metrics))
    assert own.best.tolist() == built_in.best.tolist()
    assert own.memory > 0


def test_an_action_that_never_came_can_be_predicted_offered_and_explained():
    predictor = answering({"new": 0.6, "other": 0.2})
    assert predictor.predict(1) == [("new", 0.6)]
    assert predictor.explain("new").probability == 0.6
    assert predictor.predict(among={"other"}) == [("other", 1.0)]
    assert dict(predictor.predict(among={"other", "unscored"})) == pytest.approx({"other": 0.5})
    log = log_from_sessions([["new", "x"]])
    assert evaluate(log, [predictor]).results[0].metrics.hit_rate == 0.5


def test_parameters_come_from_the_constructor(mine):
    predictor = create("mine.py:Mine:n=500,loud=true,own_threshold=0.3")
    assert predictor.params == {"N": 500, "decay": 0.5, "loud": 1, "own_threshold": 0.3}
    assert repr(predictor.new_model().instance.settings) == "(500, 0.5, True, 0.3)"
    assert predictor.label == "Mine N=500 loud=1 own_threshold=0.3"
    assert predictor.parameters[0].stepped(500, -1) == 499
    assert all(each.default in each.values() for each in predictor.parameters)
    with pytest.raises(InputError, match="N must be a whole number, not"):
        create("mine.py:Mine:N=1.5")


def test_declared_parameters_are_enforced():
    class Declared(Counting):
        parameters = (Parameter("size", 3, 1, 9, 2, "How many."),)

        def __init__(self, size):
            super().__init__()

    assert adapt(Declared)(size=9).predict() == []
    with pytest.raises(InputError, match="from 1 to 9"):
        adapt(Declared)(size=10)


@pytest.mark.parametrize(
    "spec", ["mine.py", "mine.py:N=3", "mine.py:Mine:decay=0.25", "tests.predictors.plain:Shy:k=3"]
)
def test_spec_and_repr_reproduce_it(mine, spec):
    predictor, namespace = create(spec), {}
    exec(f"{predictor.import_line}\nagain = {predictor!r}", namespace)
    for again in namespace["again"], create(predictor.spec):
        assert (type(again), again.params) == (type(predictor), predictor.params)


def test_a_pickle_opens_in_another_process(mine):
    predictor = create("mine.py")
    predictor.learn("a")
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict()[0].action)"
    output = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(predictor))
    assert output.split() == [b"a"]


def test_an_edited_file_is_read_again(mine):
    create("mine.py")
    mine.write_text(MINE.replace("N=2", "N=4"))
    assert create("mine.py").params["N"] == 4
    assert list(mine.parent.iterdir()) == [mine]


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        (MINE, "gone.py:Mine", "Cannot read gone.py"),
        (MINE, "mine.py:Yours", "no class Yours. Its predictors: Mine"),
        (MINE + "class Two(Mine): pass", "mine.py", "Name a class.*Mine, Two"),
        ("class Mine: pass", "mine.py:Mine", "must be a class with a learn and a predict"),
        ("\nclass Mine(:", "mine.py:Mine", r"mine.py, line 2: SyntaxError"),
        ("import sys\nsys.exit(3)", "mine.py:Mine", r"mine.py, line 2: SystemExit: 3"),
        (MINE.replace("N=2", "N"), "mine.py", "give 'N' a default"),
        (MINE.replace("predict(self", "predict(self, past"), "mine.py", "needs 'past'"),
        (MINE.replace("None, (", "nothing, ("), "mine.py", "line 4: NameError"),
        (MINE, "fxll:k", "Did you mean fxl"),
        (MINE, "no_such_package.sub:Mine", "No module named 'no_such_package'"),
    ],
)
def test_what_cannot_be_used_is_explained(mine, source, spec, message):
    mine.write_text(source)
    with pytest.raises(InputError, match=message):
        create(spec).new_model()


def test_what_it_raises_names_class_error_file_and_line(mine):
    predictor = create("mine.py")
    with pytest.raises(PredictorError, match=r"Mine failed at .*mine.py, line 8: ZeroDivision"):
        predictor.learn("boom")


def test_what_cannot_be_copied_is_a_predictor_error():
    class Locked(Counting):
        def __init__(self):
            self.lock = threading.Lock()

    with pytest.raises(PredictorError, match="Copying Locked failed"):
        create(Locked).new_model().clone()


def test_prints_do_not_corrupt_json(mine):
    result = spa_tui("evaluate", "-", "-p", "mine.py:Mine", "--json", stdin="a\na\nb\nb\n")
    assert json.loads(result.stdout)["results"][0]["hit_rate"] == 0.5
    assert "learning b" in result.stderr


def test_other_threads_still_print_to_standard_output(capsys):
    with guarded("Mine"):
        print("inside")
        other = threading.Thread(target=print, args=["elsewhere"])
        other.start()
        other.join()
    assert tuple(capsys.readouterr()) == ("elsewhere\n", "inside\n")


def test_entry_points(tmp_path, monkeypatch):
    package = tmp_path / "extra-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: extra\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[spa_tui.predictors]\nattentive = tests.predictors.plain:Attentive\nbroken = gone:Gone\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert create("attentive:pause=5").spec == "attentive:pause=5"
    with pytest.warns(UserWarning, match="broken"):
        assert list(available())[-1] == "attentive"
    with pytest.raises(PredictorError, match="No module named 'gone'"):
        create("broken")


def test_a_subclass_is_measured_with_its_overrides():
    log = log_from_sessions([["a"] * 9])
    results = evaluate(log, [FxL(), Shy(), create(Shy)]).results
    assert [result.metrics.applicability for result in results] == [7 / 9, 0, 0]
    assert [result.predictor.label for result in results] == ["FxL", "Shy", "Shy"]
    assert create(Shy(k=3)).label == "Shy k=3"


@pytest.mark.parametrize("kind", [FxL, Mixer])
def test_a_subclass_that_passes_everything_on_scores_like_its_base(kind):
    class Passing(kind):
        def predict(self, *arguments, **keywords):
            return super().predict(*arguments, **keywords)

    log = as_log(sessions(3, 150, states=2))
    assert not isinstance(create(Passing()).new_model(), CompiledModel)
    base, *others = evaluate(log, [kind().compile(), Passing(), create(Passing)]).results
    assert [vars(each.metrics) for each in others] == [pytest.approx(vars(base.metrics))] * 2


def test_a_subclass_that_only_sets_parameters_runs_compiled():
    class Short(FxL):
        def __init__(self, length=2):
            super().__init__(k=length)

    assert isinstance(create(Short).new_model(), CompiledModel)
    own, built_in = evaluate(as_log(sessions(3)), [create(Short), "fxl:k=2"]).results
    assert own.metrics == built_in.metrics


@pytest.mark.parametrize("make", [adapt(Attentive), Shy])
def test_pickling_keeps_what_it_learned(make):
    predictor = make()
    for action in "abbabb":
        predictor.learn(action)
    assert pickle.loads(pickle.dumps(predictor)).predict() == predictor.predict() != []


# Sessions, contexts and observing

OVERLAPPING = log_from_columns(list("axbyaxby"), session=list("12123434"), time=range(8))


def instance_of(predictor):
    return predictor._own_model().instance


class Listening:
    def __init__(self):
        self.heard = []

    def learn(self, action, **keywords):
        self.heard.append((action, keywords))

    def start_session(self):
        self.heard.append("start")

    def predict(self, **keywords):
        assert "session" not in keywords


class Resetting(FxL):
    def start_session(self):
        super().start_session()


class HalfNamed(Counting):
    def learn(self, action, session=None):
        assert session is None


@pytest.mark.parametrize("kind", [Counting, Listening, Shy, Resetting, HalfNamed])
def test_a_class_that_does_not_name_sessions_never_mixes_them(kind):
    predictor = create(kind)
    assert not predictor.new_model().takes_sessions
    predictor.learn("a", session=1)
    predictor.learn("b", session=2)
    for go_back in partial(predictor.learn, "c"), predictor.predict:
        with pytest.raises(PredictorError, match="one session at a time"):
            go_back(session=1)
    predictor.learn("d", session=2)
    predictor.end_session(1)
    predictor.learn("e", session=1)


def test_it_is_given_overlapping_sessions_whole():
    heard = instance_of(create(Listening).learn_log(OVERLAPPING)).heard
    assert "".join(each[0] for each in heard) == "sabsxysabsxy"


def test_sessions_have_distinct_ids_though_slots_are_reused():
    class Noting:
        def __init__(self):
            self.heard, self.ended = [], []

        def learn(self, action, session):
            self.heard.append(f"{action}{session}")

        def end_session(self, session):
            self.ended.append(session)

        def predict(self, session):
            return str(session)

    predictor = create(Noting).learn_log(OVERLAPPING)
    assert instance_of(predictor).heard == ["a1", "x2", "b1", "y2", "a3", "x4", "b3", "y4"]
    assert sorted(instance_of(predictor).ended) == [1, 2, 3, 4]
    assert predictor.predict(session="tab") == [("5", 1.0)]
    predictor.learn("a", session="tab")
    assert [predictor.predict(session=each)[0].action for each in ("tab", "new")] == ["5", "6"]


@pytest.mark.parametrize("kind", [Tabbed, TabbedShy])
def test_observing_moves_only_its_own_session(kind):
    predictor = create(kind)
    for action, session in zip("axby", "1212", strict=True):
        predictor.learn(action, session=session)
    predictor.observe("a", session="1")
    predictor.observe("x", session="2")
    assert [predictor.predict(session=each) for each in "12"] == [[("b", 1.0)], [("y", 1.0)]]


@pytest.mark.parametrize("kind", [Counting, Shy])
def test_observing_needs_an_observe_of_its_own(kind):
    with pytest.raises(PredictorError, match="Give it an observe method"):
        create(kind).observe("a")


def test_context_is_that_of_the_event_just_learned():
    predictor, listening = create(Tabbed), create(Listening)
    for action, status in [("make", "1"), ("edit", ""), ("make", "0"), ("run", ""), ("make", "1")]:
        for each in predictor, listening:
            each.learn(action, context={"exit": status} if status else None)
    assert predictor.predict() == [("edit", 1.0)]
    usual = {"state": None, "time": None}
    assert instance_of(listening).heard[1:3] == [
        ("make", {**usual, "text": "make", "context": {"exit": "1"}}),
        ("edit", {**usual, "text": "edit"}),
    ]


def test_a_run_gives_context_only_after_its_event():
    statuses = ["1", "", "0", ""] * 3
    log = log_from_columns(["make", "edit", "make", "run"] * 3, context={"exit": statuses})
    assert evaluate(log, [create(Tabbed)]).results[0].metrics.hit_rate == 7 / 12


# Saving


@pytest.fixture
def reloaded(tmp_path):
    def reload(predictor):
        predictor.save(tmp_path / "saved")
        return load(tmp_path / "saved", predictor.plain)

    return reload


def holding(value):
    predictor = create(Holder)
    instance_of(predictor).held = value
    return predictor


class Holder(Counting):
    def double(self, number):
        return 2 * number

    def __half(self):
        return 0.5

    @classmethod
    def kind(cls):
        return cls

    def hold_callables(self, prior):
        numbers, chance = defaultdict(), random.Random(1)
        numbers.default_factory = numbers.__len__
        self.held = SimpleNamespace(
            nested=defaultdict(lambda: defaultdict(lambda extra=1: prior + extra + self.bonus)),
            windows=defaultdict(partial(deque, maxlen=2)),
            nodes=defaultdict(Node),
            numbers=numbers,
            serials=defaultdict(itertools.count(5).__next__),
            methods=[self.double, self.__half, self.kind, chance.random, math.log, holding],
            chance=chance,
        )
        self.bonus = 100


class Node:
    __slots__ = ("children", "parent")

    def __init__(self, parent=None):
        self.parent, self.children = parent, {}


class Vertex:
    def __init__(self, name):
        self.neighbours, self.name = set(), name

    def __hash__(self):
        return hash(self.name)


class Table(dict):
    def __missing__(self, key):
        return self.default


class Mood(enum.Enum):
    CALM = 1


@dataclass(frozen=True, slots=True)
class Key:
    words: tuple


@dataclass
class Row:
    total: int = 0
    seen: list = field(default_factory=list)


class Guarded:
    def __init__(self, text):
        self.text, self.lock = text, threading.Lock()

    def __getstate__(self):
        return self.text.encode()

    def __setstate__(self, state):
        self.__init__(state.decode())


Pair = namedtuple("Pair", "first second")
START = object()
MOVED = OrderedDict(a=1, b=2)
MOVED.move_to_end("a")
DATA = [
    {None: 1, 2: -0.0, 2.5: True, ("a", (1,)): b"\xff", frozenset([1]): "\udc80", Key(("a",)): []},
    [math.inf, math.nan, 10**30, 1j, Fraction(1, 3), Decimal("0.1"), range(1, 9, 2), bytearray(2)],
    [Counter("abb"), MOVED, defaultdict(list, a=[1]), deque("abc", 3), {1, 2}, (), Mood.CALM],
    [Pair(1, [2]), Row(2, ["a"]), SimpleNamespace(a=1), array.array("d", [0.1]), START],
    [datetime(2020, 1, 2, 3, tzinfo=UTC), date(2020, 1, 2), timedelta(1.5), Path("a/b")],
    [re.compile("a+", re.I), logging.getLogger("mine"), np.dtype("f4"), np.float32],
    [np.arange(6.0).reshape(2, 3).T, np.arange(9)[::2], np.zeros((0, 2)), np.array(["a", "bc"])],
    [np.ones(2, [("a", "i2"), ("b", "f4", 2)]), np.array([{}, "a"], object), np.array(3)],
    [np.float32(0.1), np.float64(0.1), np.int64(3), np.str_("a"), np.bool_(True)],
]


@pytest.mark.parametrize("value", DATA)
def test_data_is_saved(reloaded, value):
    assert repr(instance_of(reloaded(holding(value))).held) == repr(value)


def test_a_number_of_any_length_is_saved(reloaded):
    assert instance_of(reloaded(holding(-1 << 50_000))).held == -1 << 50_000


def test_random_numbers_go_on_and_arrays_stay_writable(reloaded):
    sources = [random.Random(1), np.random.default_rng(2), np.random.RandomState(3)]
    for each in sources:
        each.random()
    *loaded, weights = instance_of(reloaded(holding([*sources, np.zeros(2)]))).held
    assert [each.random() for each in loaded] == [each.random() for each in sources]
    weights += 1


def test_functions_and_methods_work_on_the_loaded_instance(reloaded):
    predictor = create(Holder)
    instance_of(predictor).hold_callables(prior=10)
    held = instance_of(predictor).held
    assert (held.nested["a"]["b"], held.numbers["a"], held.serials["a"]) == (111, 0, 5)
    loaded = instance_of(reloaded(predictor))
    held, loaded.bonus = loaded.held, 200
    assert [held.nested[a][b] for a, b in ("ab", "ac", "bc")] == [111, 211, 211]
    assert (held.numbers["b"], held.serials["b"], held.windows["a"].maxlen) == (1, 6, 2)
    assert type(held.nodes["a"]) is Node
    assert held.methods[:4] == [
        loaded.double,
        loaded._Holder__half,
        Holder.kind,
        held.chance.random,
    ]
    assert held.methods[4:] == [math.log, holding]


def test_shared_references_cycles_and_great_depth(reloaded):
    root = tip = Node()
    for _ in range(5000):
        tip = tip.children.setdefault("a", Node(tip))
    ring, table, one, other = ([],), Table(a=1), Vertex("one"), Vertex("other")
    ring[0].append(ring)
    table.default = table
    one.neighbours.add(other)
    other.neighbours.add(one)
    predictor = holding([root, tip, ring, table, one])
    for twin in reloaded(predictor), predictor.clone(), pickle.loads(pickle.dumps(predictor)):
        node, end, ring, table, one = instance_of(twin).held
        for _ in range(5000):
            assert node.children["a"].parent is node
            node = node.children["a"]
        assert node is end is not tip
        assert ring[0][0] is ring and table["b"] is table and table["a"] == 1
        assert one in next(iter(one.neighbours)).neighbours


@pytest.mark.parametrize("make", [partial(FxL, k=3), Mixer, Shy, adapt(Attentive)])
def test_predictors_as_members(reloaded, make):
    member = make()
    for action in "abcab":
        member.learn(action)
    loaded, learn = instance_of(reloaded(holding([member, member.learn]))).held
    for teach in learn, member.learn:
        teach("c")
    assert (type(loaded), loaded.params) == (type(member), member.params)
    assert loaded.predict() == member.predict() != []


def test_getstate_is_the_way_out(reloaded):
    loaded = instance_of(reloaded(holding(Guarded("model")))).held
    assert loaded.text == "model" and loaded.lock.acquire()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (threading.Lock(), r"self.held holds the _thread.lock"),
        ({"a": [Row(seen=iter([]))]}, r"self.held\[…\]\[…\].seen holds the list_iterator"),
        (Node(defaultdict(os.getcwd)), r"self.held.parent\[…\] holds the function getcwd"),
        (FxL().save, "self.held holds the function Predictor.save"),
        (np.zeros(1).tofile, "self.held holds the function ndarray.tofile"),
        (random.SystemRandom(), "self.held holds the random.SystemRandom"),
        (subprocess.Popen, "self.held holds the class Popen"),
    ],
)
def test_what_is_not_data_is_refused_and_leaves_no_file(tmp_path, value, message):
    with pytest.raises(PredictorError, match=f"Holder cannot be saved: {message}.*__getstate__"):
        holding(value).save(tmp_path / "saved")
    assert not list(tmp_path.iterdir())


def test_one_that_was_never_used_pickles_whatever_it_would_hold(mine):
    mine.write_text("import threading\n" + MINE.replace("None, (", "None, (threading.Lock(), "))
    assert pickle.loads(pickle.dumps(create("mine.py:N=3"))).params["N"] == 3


@pytest.mark.parametrize(
    "steps",
    [
        [["named", "os:system"]],
        [["named", ":subprocess"]],
        [["new", "Popen", "true"]],
        [["new", "function", "os:system", None, None]],
        [["new", "method", [0], "__init_subclass__"]],
        [["new", "method", [0], "__setattr__"]],
        [["named", ":Holder"], ["attributes", [1], "predict", None]],
        [["named", ":holding"], ["attributes", [1], "__defaults__", None]],
        [["new", "FxL"], ["attributes", [1], "params", None]],
        [["items", [7]]],
        [["bytes", 99]],
        "nonsense",
    ],
)
def test_a_file_cannot_reach_other_code(tmp_path, steps):
    create(Holder).save(tmp_path / "saved")
    saved = read_file(tmp_path / "saved")
    arrays = saved.arrays | {STEPS: np.frombuffer(json.dumps(steps).encode(), np.uint8)}
    with (tmp_path / "saved").open("wb") as file:
        write_saved(file, replace(saved, arrays=arrays))
    with pytest.raises(InputError, match=r"is damaged|has changed"):
        load(tmp_path / "saved", Holder)


def test_a_member_has_its_parameters_checked(reloaded):
    member = FxL()
    member.learn("a")
    member.params["k"] = 1000
    with pytest.raises(InputError, match="k must be"):
        reloaded(holding(member))


def test_a_file_moves_with_its_class_and_notices_changes(mine):
    (mine.parent / "beside_mine.py").write_text("class Part: pass")
    source = "from beside_mine import Part\n" + MINE.replace(
        "None, (", "None, (Part(), lambda: 7, "
    )
    mine.write_text(source)
    assert (
        spa_tui("train", "-", "-p", "mine.py", "--output", "saved", stdin="a\nb\n").returncode == 0
    )
    (mine.parent / "moved.py").write_text("\n\n" + source)
    loaded = load("saved", "moved.py")
    assert loaded.predict() == [("b", 1.0)] and instance_of(loaded).settings[1]() == 7
    mine.write_text(source.replace("lambda: 7", "lambda: 6, lambda: 7"))
    with pytest.raises(InputError, match=r"Mine has changed.*lambda"):
        load("saved", "mine.py")
    with pytest.raises(InputError, match="holds 'Mine', not Counting"):
        create(Counting).from_saved(replace(read_file("saved"), params={}), "saved")


class Terse(FxL):
    def predict(self, top_k=3, threshold=0.0, *, state=None, session=None):
        return super().predict(1, threshold, state=state, session=session)


class Passing(FxL):
    def predict(self, *arguments, **keywords):
        return super().predict(*arguments, **keywords)


@pytest.mark.parametrize(("kind", "session"), [(Terse, "tab"), (Passing, None)])
@pytest.mark.parametrize("is_adapted", [False, True])
def test_a_subclass_that_only_predicts_loads_adapted_or_not(tmp_path, kind, session, is_adapted):
    predictor = create(kind) if is_adapted else kind()
    for action in "abca":
        predictor.learn(action, session=session)
    predictor.save(tmp_path / "saved")
    for loaded in load(tmp_path / "saved", kind), predictor.load(tmp_path / "saved"):
        assert loaded.predict(session=session) == [("b", 1.0)]


def test_a_subclass_says_how_to_open_the_file_of_its_adapted_class(tmp_path):
    create(Terse).save(tmp_path / "saved")
    with pytest.raises(InputError, match=r"load\(path, Terse\)"):
        Terse.load(tmp_path / "saved")


def test_a_session_that_it_has_left_stays_left_after_loading(reloaded):
    predictor = create(Attentive)
    for session in "12":
        predictor.learn("a", session=session)
    loaded = reloaded(predictor)
    loaded.learn("b", session="2")
    with pytest.raises(PredictorError, match="one session at a time"):
        loaded.predict(session="1")


def test_the_stand_in_for_text_reveals_nothing(tmp_path, reloaded):
    contents = []
    for secret in "hunter2", "swordfish":
        predictor = create(Listening)
        for text in f"login {secret}", "login ann", f"login {secret}":
            predictor.learn("login", text=text)
        loaded = reloaded(predictor)
        contents.append((tmp_path / "saved").read_bytes())
    assert contents[0] == contents[1]
    loaded.learn("login", text="login bob")
    texts = [keywords["text"] for _, keywords in instance_of(loaded).heard[1:]]
    assert texts == ["login #1", "login #2", "login #1", "login #3"]


def test_a_version_1_file_opens_and_saves_again(reloaded):
    loaded = load(Path(__file__).with_name("version-1-plugin.spa"), Attentive)
    assert loaded.params["pause"] == 5
    for each in loaded, reloaded(loaded):
        assert dict(each.predict(5)) == pytest.approx(
            {"save": 4.5 / 6.5, "build": 1.5 / 6.5, "close None": 0.5 / 6.5}
        )
