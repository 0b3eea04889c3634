"""JSON-RPC 2.0 as its specification has it, without a process or a socket."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core import FxL, Mixer, Store
from spa_core.predictors.question import Question
from spa_core.predictors.questions import QUESTIONS
from spa_core.shipping.rpc import MOST_BYTES, STORE_ERROR, Conversation, Service
from spa_core.shipping.store_file import StoreFile
from tests.shipping.stores import known
from tests.shipping.test_store import Fussy, full_disk

METHODS = "learn", "observe", "predict", "complete", "predict_suffix", "predict_time"
METHODS += "end_session", "forget", "explain", "stats", "users"


def request(method, request_id=1, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


def encoded(*messages):
    return b"".join(
        (m if isinstance(m, bytes) else json.dumps(m).encode()) + b"\n" for m in messages
    )


class Client:
    def __init__(self, predictor="fxl", **defaults):
        self.reports, self.store = [], Store(None, predictor)
        self.conversation = Conversation(Service(self.store, self.reports.append, **defaults))

    def feed(self, *chunks):
        for chunk in chunks:
            self.conversation.receive(chunk)
            while self.conversation.has_work:
                self.conversation.work(0)
        lines = self.conversation.output.splitlines()
        self.conversation.output.clear()
        return list(map(json.loads, lines))

    def send(self, *messages):
        return self.feed(encoded(*messages))

    def call(self, method, **params):
        (response,) = self.send(request(method, **params))
        return response["result"]

    def learn(self, actions):
        assert not self.send(*(notification("learn", user="ann", action=a) for a in actions))


def test_every_keyword_reaches_the_library():
    client, predictor = Client("mixer"), Mixer()
    for turn in range(60):
        where = {"state": f"s{turn % 2}", "session": [None, 7, "tab"][turn % 3]}
        asking = {"top_k": 2, "threshold": 0.1, "among": ["a0", "a1", "a3"], **where}
        expected = [each._asdict() for each in predictor.predict(**asking)]
        assert client.call("predict", user="ann", **asking) == expected
        event = {"action": f"a{turn * turn % 5}", "text": f"a {turn % 4}", **where}
        event["context"], method = {"exit": str(turn % 2)}, "learn" if turn % 7 else "observe"
        time = datetime.fromtimestamp(1.7e9 + turn**3, UTC)
        getattr(predictor, method)(time=time, **event)
        spelled = time.isoformat().replace("+00:00", "Z") if turn % 2 else time.timestamp()
        assert client.call(method, user="ann", time=spelled, **event) is None
        if turn % 20 == 0:
            predictor.end_session("tab")
            client.call("end_session", user="ann", session="tab")
    assert expected
    client.call("forget", user="ann")
    assert client.call("predict", user="ann") == []


def test_defaults_give_way_to_a_request():
    client = Client("frequent", top_k=1, threshold=0.6)
    client.learn("aabc")
    assert client.call("predict", user="ann") == []
    assert client.call("predict", user="ann", threshold=None) == []
    assert client.call("predict", user="ann", threshold=0) == [{"action": "a", "probability": 0.5}]
    assert len(client.call("predict", user="ann", threshold=0, top_k=5)) == 3


def test_what_is_typed_is_completed():
    client = Client("frequent")
    client.learn(["ls", "ls", "git status"])
    assert [client.call("complete", user="ann", typed=each) for each in "gx"] == [
        "git status",
        None,
    ]
    assert [each["action"] for each in client.call("predict", user="ann", prefix="g")] == [
        "git status"
    ]


def test_parameters_by_position():
    client = Client("frequent")
    learning = request("learn") | {"params": ["ann", "a"]}
    asking = request("predict") | {"params": ["ann", 1]}
    assert client.send(learning, asking)[1]["result"] == [{"action": "a", "probability": 1}]


@pytest.mark.parametrize(
    ("method", "order"),
    [
        ("learn", "user, action, state, time, text, session, context"),
        ("observe", "user, action, state, time, text, session, context"),
        ("predict", "user, top_k, threshold, state, among, prefix, session"),
        ("complete", "user, typed, state, session"),
        ("end_session", "user, session"),
        ("forget", "user"),
    ],
)
def test_parameters_are_in_the_documented_order(method, order):
    (answer,) = Client().send(request(method))
    assert answer["error"]["message"] == f"{method} needs user. It takes: {order}."


class Rival(NamedTuple):
    action: str
    others: list


class RunnerUp(Question):
    """Which action is at this rank, and which are ahead of it?"""

    name, method = "runner-up", "runner_up"

    def answer(self, model, coming, names, rank: int, *, loudly: bool = False):
        *ahead, (action, _) = model.best(coming.item(), names, rank)
        return Rival(action.upper() if loudly else action, ahead)


def test_a_new_question_is_asked_of_the_store_and_served(monkeypatch):
    monkeypatch.setitem(QUESTIONS, RunnerUp.name, RunnerUp())
    client = Client("frequent")
    client.learn("aaab")
    assert client.store.ask("runner-up", "ann", 2, loudly=True) == ("B", [("a", 0.75)])
    expected = {"action": "b", "others": [{"action": "a", "probability": 0.75}]}
    assert client.call("runner_up", user="ann", rank=2, session="tab") == expected
    by_position, *refused = client.send(
        request("runner_up") | {"params": ["ann", 1, True, "editor"]},
        request("runner_up", user="ann"),
        request("runner_up", user="ann", rank=2, loudly="yes"),
    )
    assert by_position["result"] == {"action": "A", "others": []}
    assert [each["error"] for each in refused] == [
        {
            "code": -32602,
            "message": "runner_up needs rank. It takes: user, rank, loudly, state, session.",
        },
        {"code": -32602, "message": "loudly must be true or false."},
    ]


@pytest.mark.parametrize("request_id", [0, -5, 2**70, 1.5, "", "x\n\ud800é", None])
def test_an_id_comes_back(request_id):
    answers = Client().send(request("predict", request_id, user="ann"))
    assert answers == [{"jsonrpc": "2.0", "id": request_id, "result": []}]


@pytest.mark.parametrize(
    ("message", "code", "request_id", "words"),
    [
        (b"{", -32700, None, "not JSON"),
        (b'"\xff"', -32700, None, "UTF-8"),
        (b"[NaN]", -32700, None, "NaN"),
        pytest.param(b"[" * 500_000, -32700, None, "not JSON", id="deep"),
        pytest.param(b"1" * 10_000, -32700, None, "not JSON", id="digits"),
        pytest.param(b'"%b"' % (b"x" * MOST_BYTES), -32600, None, "at most", id="long"),
        ([], -32600, None, "an object"),
        (3, -32600, None, "an object"),
        ({}, -32600, None, "jsonrpc"),
        ({"jsonrpc": "2.0", "method": 1}, -32600, None, "method"),
        ({"id": 4, "method": "predict"}, -32600, 4, "jsonrpc"),
        (request("predict", True), -32600, None, "id"),
        (request("predict", [1]), -32600, None, "id"),
        (b'{"jsonrpc":"2.0","method":"predict","id":1e999}', -32600, None, "id"),
        ({**request("predict"), "params": "ann"}, -32600, 1, "params"),
        (request("close"), -32601, 1, f"Choose from: {', '.join(METHODS)}."),
        (request("learn", user="ann"), -32602, 1, "needs action"),
        (request("learn", action="a", user=None), -32602, 1, "needs user"),
        ({**request("forget"), "params": ["ann", "bo"]}, -32602, 1, "too many"),
        (request("predict", user="ann", topk=3), -32602, 1, "top_k"),
        (request("predict", user=True), -32602, 1, "user must be a string or an integer"),
        (request("predict", user="ann", top_k=0), -32602, 1, "at least 1"),
        (request("predict", user="ann", top_k=2.5), -32602, 1, "an integer"),
        (request("predict", user="ann", threshold=2), -32602, 1, "from 0 to 1"),
        (request("predict", user="ann", among="ab"), -32602, 1, "array of strings"),
        (request("predict", user="ann", among=[[]]), -32602, 1, "array of strings"),
        (request("learn", user="ann", action="a", context={"x": 0}), -32602, 1, "of strings"),
        (request("learn", user="ann", action="a", time="noon"), -32602, 1, "ISO 8601"),
        (request("learn", user="ann", action="a", time=1.7e12), -32602, 1, "milliseconds"),
    ],
)
def test_a_bad_message_gets_its_error_and_the_next_is_answered(message, code, request_id, words):
    bad, good = Client().send(message, request("predict", 2, user="ann"))
    assert (bad["id"], bad["error"]["code"], "result" in bad) == (request_id, code, False)
    assert words in bad["error"]["message"]
    assert good == {"jsonrpc": "2.0", "id": 2, "result": []}


def test_a_batch_is_answered_in_order_without_its_notifications():
    client, learning = Client("frequent"), notification("learn", user="ann", action="a")
    assert client.send([learning, learning]) == []
    (answers,) = client.send([learning, request("predict", "p", user="ann"), 1, [], request("x")])
    assert answers[0] == {
        "jsonrpc": "2.0",
        "id": "p",
        "result": [{"action": "a", "probability": 1}],
    }
    errors = [(each["id"], each["error"]["code"]) for each in answers[1:]]
    assert errors == [(None, -32600), (None, -32600), (1, -32601)]


def test_failed_notifications_get_no_answer_but_one_report():
    client = Client()
    assert client.send(*[notification("learn", user="ann")] * 3) == []
    assert len(client.reports) == 1
    assert "needs action" in client.reports[0]


def test_an_endless_line_is_refused_once_and_not_kept():
    client = Client()
    (refusal,) = client.feed(*[b"x" * 65536] * 100)
    assert refusal["error"]["code"] == -32600
    assert client.conversation.size == 0
    assert client.feed(b"xx\n" + encoded(request("predict", user="ann")))[0]["result"] == []


@given(st.lists(st.integers(1, 90), min_size=1))
def test_it_makes_no_difference_how_the_bytes_arrive(sizes):
    messages = [request("learn", user="ann", action="é ✓"), request("predict", user="ann")]
    text = "\ufeff" + "\r\n \r\n\n".join(json.dumps(m, ensure_ascii=False) for m in messages)
    data, chunks = text.encode(), []
    while data:
        size = sizes[len(chunks) % len(sizes)]
        chunks, data = [*chunks, data[:size]], data[size:]
    answers = Client("frequent").feed(*chunks, b"")
    assert [each["result"] for each in answers] == [None, [{"action": "é ✓", "probability": 1}]]


_TEXT = st.text(st.characters(), max_size=3) | st.sampled_from(["\ud800", "\0", "2020-01-01"])
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | _TEXT | st.just(2**70),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_TEXT, inner, max_size=2),
    max_leaves=3,
)
_NAMES = ["user", "action", "state", "time", "text", "session", "context", "top_k", "among"]


@given(st.lists(st.tuples(st.sampled_from(_NAMES), _VALUES), min_size=5, max_size=20))
def test_no_value_causes_an_internal_error(changes):
    client = Client(FxL)
    for name, value in changes:
        for method in METHODS:
            usual = {"user": "ann", **({"action": "a"} if method in ("learn", "observe") else {})}
            usual |= {"typed": "a"} if method == "complete" else {}
            (answer,) = client.send(request(method, **usual | {name: value}))
            assert "result" in answer or answer["error"]["code"] in (-32602, -32000), answer


# Calls that wait together share one commit


def learning(user, action):
    return request("learn", user=user, action=action)


def answered(store, *messages):
    """The results or error codes of messages that all arrive at once."""
    conversation = Conversation(Service(store, print))
    conversation.receive(encoded(*messages))
    conversation.work(1e6)
    responses = map(json.loads, conversation.output.splitlines())
    return [each["error"]["code"] if "error" in each else each["result"] for each in responses]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*["learn"] * 4, "predict", "observe", "end_session", "forget"]),
            st.sampled_from(["ann", "bob"]),
            st.sampled_from(["a", "b", "bad"]),
        ),
        max_size=25,
    ),
    st.sampled_from([0, 10**9]),
)
def test_calls_that_come_together_are_answered_as_if_one_by_one(calls, memory):
    messages = [
        request(method, user=user, **({"action": action} if method in METHODS[:2] else {}))
        for method, user, action in [*calls, ("predict", "ann", ""), ("predict", "bob", "")]
    ]
    with Store(None, Fussy, memory=memory) as one, Store(None, Fussy, memory=memory) as other:
        assert answered(one, *messages) == [answered(other, each)[0] for each in messages]


def test_what_is_answered_together_is_in_the_file_after_one_commit(tmp_path, monkeypatch):
    store, commits, commit = Store(tmp_path / "users.db", Fussy), [], StoreFile.commit
    store.learn("ann", "a")
    monkeypatch.setattr(StoreFile, "commit", lambda file: commits.append(commit(file)))
    assert answered(store, *(learning("ann", "b") for _ in range(3))) == [None] * 3
    assert len(commits) == 1
    assert known(Store(tmp_path / "users.db", Fussy), "ann") == {"a": 0.25, "b": 0.75}


def test_a_session_too_many_is_ended_in_the_same_commit(tmp_path):
    store = Store(tmp_path / "users.db", "fxl", max_sessions=2)
    store.learn("ann", "a")
    tabs = [request("learn", user="ann", action="a", session=tab) for tab in range(3)]
    assert answered(store, *tabs) == [None] * 3
    for each in store, Store(tmp_path / "users.db", "fxl"):
        assert list(each._users.read("ann").open_sessions()) == [1, 2]


def test_if_their_commit_fails_each_is_refused_and_none_shows(tmp_path):
    store = Store(tmp_path / "users.db", Fussy)
    store.learn("ann", "a")
    with full_disk():
        found = answered(store, *[learning("ann", "b")] * 2, request("predict", user="ann"))
    assert found == [STORE_ERROR, STORE_ERROR, [{"action": "a", "probability": 1}]]


def test_if_another_process_writes_before_their_commit_each_is_learned_once(tmp_path, monkeypatch):
    store, other = Store(tmp_path / "users.db", Fussy), Store(tmp_path / "users.db", Fussy)
    for user in "ann", "bob":
        store.learn(user, "a")

    def after_another(file, events):
        monkeypatch.undo()
        other.learn("bob", "c")
        file.commit_events(events)

    monkeypatch.setattr(StoreFile, "commit_events", after_another)
    assert answered(store, learning("ann", "b"), learning("bob", "b")) == [None, None]
    assert known(store, "ann") == {"a": 0.5, "b": 0.5}
    assert known(store, "bob") == pytest.approx(dict.fromkeys("abc", 1 / 3))
