"""A store's record: what it holds, what it must not hold, and what can be done with it."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from spa_core import InputError, Store, evaluate, load_base, log_from_sessions, read_log
from spa_core.logs import Follower, Recorder
from spa_core.shipping.database import FileError
from spa_core.shipping.rpc import Conversation, Service
from spa_core.shipping.store_file import StoreFile
from tests.analysis.test_commands import run
from tests.shipping.stores import known, teach
from tests.shipping.test_serve_protocol import encoded, notification, request
from tests.shipping.test_store import full_disk

FIXTURE = Path(__file__).with_name("record-version-2.jsonl")
RECORD = Path("events.jsonl")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recording(spec="frequent", path="users.db", **options):
    return Store(path, spec, record=RECORD, **options)


def sessions_in(log):
    users = log.user_bounds.searchsorted(log.session_bounds[:-1], "right") - 1
    actions, bounds = [log.actions[each] for each in log.action], log.session_bounds
    spans = zip(users, bounds, bounds[1:], strict=False)
    return [(log.users[user], " ".join(actions[start:stop])) for user, start, stop in spans]


@pytest.mark.parametrize("has_times", [True, False])
def test_stats_equal_evaluate_on_the_record_after_a_restart(has_times):
    chance, messages = random.Random(0), []
    for number in range(120):
        who = {"user": chance.choice(["ann", 7]), "session": chance.choice([None, 1, "1"])}
        event = {"action": chance.choice("aabcd"), "context": {"exit": chance.choice("01")}}
        event["time"] = 1.7e9 + 60 * number - chance.random() * 200 if has_times else None
        state = chance.choice("xy")
        messages += [request("predict", **who, state=state)]
        messages += [notification("learn", **who, **event, state=state)]
        messages += [notification("end_session", **who)] * (chance.random() < 0.1)
    half = next(at for at in range(100, 200) if messages[at]["method"] == "learn")
    for part in messages[:half], messages[half:]:
        with recording("mixer") as store:
            conversation = Conversation(Service(store.compile(), pytest.fail, threshold=0.3))
            conversation.receive(encoded(*part, request("stats")))
            conversation.work(60)
    stats = json.loads(conversation.output.splitlines()[-1])["result"]
    log = read_log(RECORD, context_columns="all")
    expected = evaluate(log, ["mixer"], threshold=0.3, average="micro").results[0].metrics
    assert stats["asked"] == len(log) == 120 > stats["answered"] > stats["right"] > 0
    for figure in "hit_rate", "top_k_hit_rate", "accuracy", "applicability":
        assert stats[figure] == pytest.approx(getattr(expected, figure))
    assert "--context-column all" in read_log(RECORD).notes[-1]


def test_version_2_opens_whole():
    log = read_log(FIXTURE, context_columns="exit")
    assert sessions_in(log) == [("ann", "open edit"), ("ann", "find"), ("ann", "save"), ("7", "é")]
    assert (log.sessions, log.skipped) == (["tab", "#1", "tab#2", "1"], 1)
    assert (log.time[0], log.states[log.state[0]]) == (1711893900.25, "editor")
    assert log.context["exit"].values[log.context["exit"].codes[1]] == "0"


def test_it_is_off_by_default_and_private_when_on():
    usual = os.umask(0)
    try:
        with Store("users.db", "frequent") as store:
            store.learn("ann", "before")
        assert list(Path().iterdir()) == [Path("users.db")]
        recording().close()
    finally:
        os.umask(usual)
    assert os.name == "nt" or RECORD.stat().st_mode & 0o777 == 0o600


def test_later_openings_go_on_with_it_until_it_is_moved_away():
    def learn_without_naming_it(action):
        with Store("users.db", "frequent") as store:
            store.learn("ann", action)

    recording().close()
    learn_without_naming_it("kept")
    assert RECORD.name in run("inspect", "users.db").stdout
    RECORD.rename("old.jsonl")
    learn_without_naming_it("left out")
    assert sessions_in(read_log("old.jsonl")) == [("ann", "kept")]
    assert not RECORD.exists() and "record" not in run("inspect", "users.db").stdout
    RECORD.write_text("another file")
    learn_without_naming_it("left out")
    assert RECORD.read_text() == "another file"


def test_secrets_and_cut_text_stay_out():
    with recording() as store:
        context = {"password": "swordfish", "url": "https://ann:opensesame@host"}
        store.learn("ann", "mysql -phunter2", state="API_KEY=abc123xyz", context=context)
        store.learn("ann", "echo", text="echo zanzibar")
        assert "mysql -phunter2" in known(store, "ann")
    written = RECORD.read_text()
    assert "mysql -p<secret>" in written
    secrets = "hunter2", "abc123xyz", "swordfish", "opensesame", "zanzibar"
    assert not any(each in written for each in secrets)


def test_forgetting_reaches_it_from_any_opening_and_leaves_a_follower_in_place():
    with recording() as store:
        for user, actions in ("ann", "open"), ("zanzibar", "mine own"), ("zan", "edit"):
            teach(store, user, actions, session="zanzibar" * (user == "zanzibar"))
        follower = Follower(RECORD)
        store.backup("copy.db")
        with Store("copy.db", "frequent") as copy:
            copy.forget("ann")
        with Store("users.db", "frequent") as other:
            other.forget("zanzibar")
        store.learn("ann", "save", session="")
        assert [(each.user, each.action) for each in follower.poll()] == [("ann", "save")]
        follower.close()
    assert not any(each in RECORD.read_text() for each in ("zanzibar", "mine", "own"))
    assert sessions_in(log := read_log(RECORD)) == [("ann", "open save"), ("zan", "edit")]
    assert not log.skipped


def test_it_goes_on_after_a_torn_line_and_anew_after_being_moved_away():
    RECORD.write_text('{"format": "spa-tui rec')
    with recording(path=None) as store, recording(path=None) as other:
        store.learn("ann", "open")
        with RECORD.open("a") as file:
            file.write('{"user":"bob","acti')
        store.learn("ann", "edit")
        other.learn("ann", "save")
        assert sessions_in(read_log(RECORD)) == [("ann", "open edit save")]
        if os.name != "nt":  # where an open file cannot be moved
            shutil.move(RECORD, "old.jsonl")
            other.learn("ann", "new")
            store.learn("ann", "newer")
            assert sessions_in(read_log(RECORD)) == [("ann", "new newer")]


def test_a_refused_event_is_in_neither(monkeypatch):
    def fail(*_):
        raise FileError("full")

    with recording() as store:
        store.learn("ann", "open")
        with monkeypatch.context() as patch, pytest.raises(FileError):
            patch.setattr(StoreFile, "commit_events", fail)
            store.learn("ann", "refused by the store")
        with full_disk(), pytest.raises(InputError, match="Cannot record"):
            store.learn("ann", "refused by the record")
        store.learn("ann", "edit")
        assert known(store, "ann").keys() == {"open", "edit"}
    assert sessions_in(read_log(RECORD)) == [("ann", "open edit")]


def test_no_other_file_is_recorded_to():
    Path("log.csv").write_text("action\nopen\n")
    with Recorder("typed.jsonl") as typed:
        typed.action("open", 0)
    recording().close()
    for name in "log.csv", "typed.jsonl", "users.db", ".":
        before = Path(name).is_file() and Path(name).read_bytes()
        with pytest.raises(InputError, match="left as it is"):
            Store("users.db", "frequent", record=name)
        assert before == (Path(name).is_file() and Path(name).read_bytes())
    with pytest.raises(InputError, match="Cannot record to nowhere"):
        Store("users.db", "frequent", record="nowhere/events.jsonl")
    with pytest.raises(InputError, match="never replaced"):
        run("convert", "log.csv", "-o", RECORD)


def test_a_learned_log_is_recorded_too():
    with recording() as store:
        store.learn("ann", "first")
        store.learn_log("ann", log_from_sessions([["open", "edit"], ["find"]]))
        store.learn("ann", "last")
    expected = "first", "open edit", "find", "last"
    assert sessions_in(read_log(RECORD)) == [("ann", each) for each in expected]


def test_a_base_is_trained_from_it():
    with recording() as store:
        for user in range(3):
            teach(store, user, f"open edit own{user} open edit")
    printed = run("train", RECORD, "--as-base", "--min-users", 2, "-o", "base", "--json").stdout
    assert (json.loads(printed)["users"], load_base("base").actions) == (3, ["edit", "open"])


def test_times_in_milliseconds_are_not_dropped_silently(tmp_path):
    with Store(None, "fxl", record=tmp_path / "late.jsonl") as store:
        store.learn("ann", "open", time=1.7e12)
    assert "too large to be seconds" in " ".join(read_log(tmp_path / "late.jsonl").notes)
