"""The store: what it answers, what it keeps, and what it must not keep."""

import gc
import gzip
import os
import random
import shutil
import sqlite3
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest

from benchmarks.suites import shipping
from spa_core import (
    Cancelled,
    FxL,
    InputError,
    Mixer,
    PredictorError,
    Store,
    evaluate,
    learn_base,
    log_from_sessions,
)
from spa_core.logs import log_from_columns
from spa_core.logs.event import text_id
from spa_core.predictors.built_in import BUILT_IN
from spa_core.shipping import database, store_file, store_users
from spa_core.shipping import store as store_module
from tests.shipping.stores import known, log_of, on_disk, sql, teach
from tests.test_docs import ROOT, blocks

EVENTS = "(SELECT * FROM events WHERE typeof(content) = 'blob')"  # without their counts


@pytest.fixture(scope="module")
def base():
    return learn_base(log_of(range(10, 16)))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "users.db"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Fussy:
    """Counts actions, and fails on one of them after counting it."""

    def __init__(self):
        self.counts = {}

    def learn(self, action):
        self.counts[action] = self.counts.get(action, 0) + 1
        if action == "bad":
            raise ValueError(action)
        if action == "unsavable":
            self.lock = threading.Lock()

    def predict(self):
        return self.counts


# What it answers


@pytest.mark.parametrize("name", [kind.name for kind in BUILT_IN])
def test_with_restarts_it_predicts_as_evaluate_does(path, name):
    assert shipping.differences(path, log_of(range(2)), name, None, restart_every=25) == 0


def test_on_a_base_it_predicts_as_evaluate_does(path, base):
    assert (
        shipping.differences(path, log_of(range(2), seed=1), "mixer", base, restart_every=25) == 0
    )


def test_the_moment_of_asking_decides_which_figures_it_gives():
    chance = random.Random(0)
    actions, sessions = chance.choices("abc", k=80), chance.choices("xyz", k=80)
    found, after_previous = {"early": [], "late": []}, {}
    with Store(None, "fxl") as store:
        for action, session in zip(actions, sessions, strict=True):
            just_before = dict(store.predict("ann", session=session))
            found["late"].append(just_before.get(action, 0))
            found["early"].append(after_previous.get(session, just_before).get(action, 0))
            store.learn("ann", action, session=session)
            after_previous[session] = dict(store.predict("ann", session=session))
    assert found["early"] != pytest.approx(found["late"])
    log = log_from_columns(actions, session=sessions, time=range(80))
    for moment, asking in ("early", {}), ("late", {"ask": "late"}):
        (result,) = evaluate(log, ["fxl"], keep_traces=True, **asking).results
        assert found[moment] == pytest.approx(result.trace.probability, abs=1e-6)


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.parametrize("memory", [0, 10**8])
def test_each_user_is_like_a_predictor_of_their_own(path, in_memory, memory, monkeypatch):
    monkeypatch.setattr(store_users, "SNAPSHOT_EVENTS", 7)
    monkeypatch.setattr(store_users, "_BYTES_PER_SNAPSHOT_EVENT", 10**9)
    chance, alone = random.Random(1), {user: FxL(k=2) for user in ("ann", 7, "\ud800\0é")}
    stores = [Store(None if in_memory else path, "fxl:k=2", memory=memory)]
    stores += [] if in_memory else [Store(path, FxL(k=2), memory=memory)]
    for _ in range(300):
        store, user = chance.choice(stores), chance.choice(list(alone))
        action, session = chance.choice(["a", "b", "\udc80\n"]), chance.choice([None, 1, "1"])
        method, arguments, keywords = chance.choice(
            [
                ("learn", [action], {"time": datetime.now(UTC), "context": {"exit": "0"}}),
                ("learn", [action], {"state": "home"}),
                ("observe", [action], {}),
                ("end_session", [], {}),
                ("predict", [2, 0.4], {"among": ["a", "b"]}),
                ("predict", [], {}),
                ("explain", [action], {}),
            ]
        )
        expected = getattr(alone[user], method)(*arguments, session=session, **keywords)
        assert getattr(store, method)(user, *arguments, session=session, **keywords) == expected
    assert known(store, "7") == dict(alone[7].predict(10_000))


def test_asking_about_a_stranger_stores_nothing(path, base):
    with Store(path, base=base) as store:
        assert store.predict("ann") == base.new_user().predict() != []
        store.end_session("ann")
        store.forget("ann")
    assert sql(path, "SELECT * FROM users") == []


def test_users_start_from_a_trained_predictor(path):
    trained = FxL().learn_log(log_from_sessions([["open", "edit"], ["open", "edit"]]))
    with Store(path, trained) as store:
        store.learn("ann", "open")
        assert store.predict("ann") == [("edit", 1.0)]
    assert trained.predict() == [("open", 1.0)]


@pytest.mark.parametrize("kind", [FxL, Mixer])
@pytest.mark.parametrize("closed", [False, True])
def test_lone_surrogates_stay_apart_from_what_they_spell(path, kind, closed):
    names, alone, store = ["\ud83d", "\ud83d\ude00", "\U0001f600"], kind(), Store(path, kind)
    for name in names * 2:
        for session in names:
            keywords = {"state": name, "session": session, "context": {name: name}}
            alone.learn(name, **keywords)
            store.learn(names[1], name, **keywords)
    if closed:
        store.close()
    with Store(path, kind) as store:
        for name in names:
            asked = {"state": name, "session": name}
            assert store.predict(names[1], **asked) == alone.predict(**asked)
        assert store.predict(names[2]) == []


def test_a_whole_log_is_learned_at_once_or_not_at_all(path):
    def cancel(*_):
        raise Cancelled

    log = log_from_sessions([["open", "edit", "open"]])
    with Store(path, "frequent").compile() as store, Store(path, "frequent") as other:
        other.learn("ann", "first")
        with pytest.raises(Cancelled):
            store.learn_log("ann", log, cancel)
        store.learn_log("ann", log)
        expected = {"open": 0.5, "edit": 0.25, "first": 0.25}
        assert known(store, "ann") == known(other, "ann") == expected
        assert sql(path, f"SELECT * FROM {EVENTS}") == []


def test_two_windows_of_the_documented_palette_lose_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = {}
    exec(next(b for b in blocks(ROOT / "docs/shipping.md", "python") if "class Palette" in b), page)
    first, second = page["Palette"]("palette.db"), page["Palette"]("palette.db")
    for command in ["build", "test"] * 50:
        first.chose(command, "editor")
    second.chose("deploy", "editor")
    assert first.rows(["build", "deploy", "test"], "editor")[0] == ("build", True)
    first.close()
    second.close()
    with Store("palette.db") as store:
        sources = {
            command: [term.detail for term in store.explain("me", command).evidence]
            for command in ("build", "deploy")
        }
    assert any(detail.startswith("50 of 101 times") for detail in sources["build"]), sources
    assert any(detail.startswith("1 of 101 times") for detail in sources["deploy"]), sources


# Nothing is lost


@pytest.mark.skipif(os.name != "posix", reason="its writers need POSIX")
def test_kills_lose_nothing(path):
    acknowledged, lost = shipping.after_kills(path, 10)
    assert lost == 0 < acknowledged
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.skipif(os.name != "posix", reason="its writers need POSIX")
def test_two_processes_lose_nothing(path):
    assert shipping.after_two_writers(path, 300) == (600, 0)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file sizes")
def test_a_full_disk_loses_nothing(path):
    acknowledged, lost = shipping.after_full_disks(path, 3)
    assert lost == 0 < acknowledged


@pytest.mark.parametrize("meanwhile", ["learn", "close", "forget"])
def test_a_store_that_was_alone_notices_the_first_other_writer(path, meanwhile):
    with Store(path, "frequent") as store, Store(path, "frequent") as other:
        teach(store, "ann", "one two")
        other.learn("ann", "other")
        if meanwhile != "learn":
            other.close() if meanwhile == "close" else other.forget("ann")
        store.learn("ann", "last")
        expected = {"last"} if meanwhile == "forget" else {"one", "two", "other", "last"}
        assert (
            known(store, "ann").keys() == known(Store(path, "frequent"), "ann").keys() == expected
        )


def test_threads_lose_nothing(path):
    with Store(path, "frequent") as store, Store(path, "frequent") as other:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: (store, other)[n % 2].learn("ann", str(n)), range(400)))
        assert known(store, "ann") == pytest.approx({str(n): 1 / 400 for n in range(400)})


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_forked_child_goes_on_after_its_parent_closes(path, in_memory):
    store = Store(None if in_memory else path, "frequent").compile()
    store.learn("ann", "before")
    closed, closing_now = os.pipe()
    if not (child := os.fork()):
        try:
            store.learn("ann", "early")
            os.read(closed, 1)
            store.learn("ann", "late")
            os._exit(not {"before", "early", "late"} <= known(store, "ann").keys())
        finally:
            os._exit(2)
    store.learn("ann", "parent")
    store.close()
    os.write(closing_now, b".")
    assert os.waitpid(child, 0)[1] == 0
    if not in_memory:
        with Store(path, "frequent") as store:
            assert known(store, "ann").keys() == {"before", "early", "late", "parent"}


# Refused events


@pytest.mark.parametrize(
    "bad",
    [
        {"user": None},
        {"user": True},
        {"action": 1},
        {"state": 1},
        {"time": "noon"},
        {"time": float("inf")},
        {"text": 1},
        {"session": 1.0},
        {"session": []},
        {"context": {"exit": 0}},
        {"context": ["exit"]},
    ],
    ids=lambda bad: str(bad)[:20],
)
def test_an_event_of_a_bad_type_changes_nothing(path, bad):
    with Store(path, "frequent") as store:
        store.learn("ann", "open", session=1)
        with pytest.raises((TypeError, InputError)):
            store.learn(**{"user": "ann", "action": "edit"} | bad)
        assert known(store, "ann") == known(Store(path, "frequent"), "ann") == {"open": 1.0}


def test_an_event_that_a_plug_in_half_learned_is_undone(path):
    with Store(path, Fussy) as store:
        store.learn("ann", "open")
        for user in "ann", "bob":
            with pytest.raises(PredictorError):
                store.learn(user, "bad")
        store.learn("cat", "edit")
        assert [known(store, user) for user in ("ann", "bob")] == [{"open": 1.0}, {}]
    with Store(path, Fussy) as store:
        assert [known(store, user) for user in ("ann", "bob")] == [{"open": 1.0}, {}]


def test_a_user_who_cannot_be_saved_keeps_their_events(path, caplog):
    with Store(path, Fussy, memory=0) as store:
        store.learn("ann", "unsavable")
        store.learn("bob", "open")
    assert "lock" in caplog.text
    assert sql(path, f"SELECT count(*) FROM {EVENTS}") == [(1,)]
    assert known(Store(path, Fussy), "ann") == {"unsavable": 1.0}


@contextmanager
def full_disk():
    resource = pytest.importorskip("resource")  # Windows has none
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("reopened", [False, True])
def test_it_answers_on_a_full_disk_and_goes_on_afterwards(path, reopened):
    store = Store(path, "frequent").compile()
    store.learn("ann", "open")
    if reopened:
        store.close()
    with full_disk():
        store = Store(path, "frequent") if reopened else store
        with pytest.raises(InputError, match=r"Cannot use .*users\.db"):
            store.learn("ann", "refused")
        assert known(store, "ann") == {"open": 1.0}
    store.learn("ann", "edit")
    assert known(store, "ann") == known(Store(path, "frequent"), "ann")
    assert known(store, "ann").keys() == {"open", "edit"}


def test_a_closed_store_says_so(path):
    with Store(path, "fxl") as store:
        store.close()
    with pytest.raises(InputError, match="is closed"):
        store.predict("ann")


# What it must not keep


@pytest.mark.skipif(os.name != "posix", reason="needs permissions")
def test_its_files_are_private(path):
    before = os.umask(0)
    try:
        with Store(path, "fxl") as store:
            store.learn("ann", "open")
            modes = {part.name: part.stat().st_mode & 0o777 for part in path.parent.iterdir()}
    finally:
        os.umask(before)
    assert modes == dict.fromkeys(["users.db", "users.db-wal", "users.db-shm"], 0o600)


@pytest.mark.parametrize("cause", ["call", "close", "count", "time", "memory"])
def test_a_snapshot_erases_the_events_and_their_key(path, cause, monkeypatch):
    monkeypatch.setattr(store_module, "UPKEEP_SECONDS", 0.01)
    store, other = Store(path, "fxl", memory=0), Store(path, "fxl")  # so that the log stays
    teach(store, "ann", "open edit", time=1234567.25)
    traces = sql(path, f"SELECT key FROM users UNION SELECT content FROM {EVENTS}")
    assert len(traces) == 3
    if cause == "count":
        teach(store, "ann", "open " * store_users.SNAPSHOT_EVENTS)
    elif cause == "time":
        monkeypatch.setattr(store_module, "SNAPSHOT_SECONDS", 0.01)
    elif cause == "memory":
        store.learn("bob", "open")
    else:
        store.snapshot() if cause == "call" else store.close()
        assert not any(trace in on_disk(path) for (trace,) in traces)
    eventually(lambda: not any(trace in on_disk(path) for (trace,) in traces))
    assert other.explain("ann", "edit", session="new").action == "edit"
    assert other.predict("ann", session="new") == [("open", 1.0)]


def test_closing_takes_the_snapshots_that_a_killed_process_did_not(path):
    teach(Store(path, "fxl"), "ann", "open edit")
    Store(path, "fxl").close()
    assert sql(path, f"SELECT * FROM {EVENTS}") == []


def test_nothing_of_cut_text_is_written(tmp_path):
    def written(secret):
        with Store(tmp_path / secret, Mixer().compile()) as store:
            for _ in range(3):
                store.learn("ann", "login", text=f"login {secret}")
            row = store._file.find(store_file.hashed("ann"))
            events = store._file.events(row, 0)
            store.snapshot()
            snapshot = store._file.snapshot(store._file.find(store_file.hashed("ann")))
        content = b"".join(events) + gzip.decompress(snapshot.partition(b"\n")[2])
        assert len(events) == 3 and secret.encode() not in content
        assert text_id(f"login {secret}").to_bytes(4, "little") not in content
        return events

    assert written("hunter2") == written("swordfish")


def test_forgetting_erases_a_user_from_the_file_and_from_others_memory(path, monkeypatch):
    monkeypatch.setattr(store_module, "UPKEEP_SECONDS", 0.01)
    with Store(path, "frequent") as store, Store(path, "frequent") as other:
        teach(store, "ann", "secret secret")
        teach(store, "bob", "open")
        store.snapshot()
        teach(other, "ann", "secret")
        traces = [*sql(path, "SELECT hash, key FROM users WHERE id = 1")[0]]
        for table in "snapshots", EVENTS:
            traces += sql(path, f"SELECT content FROM {table} WHERE user = 1")[0]
        assert all(trace in on_disk(path) for trace in traces)
        store.forget("ann")
        assert not any(trace in on_disk(path) for trace in traces)
        eventually(lambda: not other._users._active)  # though nobody calls it
        assert known(store, "ann") == known(other, "ann") == {}
        other.learn("ann", "anew")
        assert (known(store, "ann"), known(store, "bob")) == ({"anew": 1.0}, {"open": 1.0})


def test_rewriting_erases_the_old_user_and_others_go_on_from_the_new(path, monkeypatch):
    monkeypatch.setattr(store_module, "UPKEEP_SECONDS", 0.01)
    with Store(path, "frequent") as store, Store(path, "frequent") as other:
        for _ in range(2):
            teach(other, "ann", "secret")
            other.snapshot()
            teach(other, "ann", "secret")
            traces = [*sql(path, "SELECT key FROM users")[0]]
            for table in "snapshots", EVENTS:
                traces += sql(path, f"SELECT content FROM {table}")[0]
            store.rewrite("ann", lambda own: own.fit(log_from_sessions([["open"]])))
            assert not any(trace in on_disk(path) for trace in traces)
            eventually(lambda: not other._users._active)  # though nobody calls it
        other.learn("ann", "edit")
    assert known(Store(path, "frequent"), "ann").keys() == {"open", "(end)", "edit"}


@pytest.mark.parametrize("then", ["learn", "close"])
def test_a_store_that_was_alone_does_not_undo_a_rewrite(path, then):
    with Store(path, "frequent") as store, Store(path, "frequent") as other:
        teach(store, "ann", "secret secret")
        other.rewrite("ann", lambda own: own.fit(log_from_sessions([["open"]])))
        store.learn("ann", "open") if then == "learn" else store.close()
    assert known(Store(path, "frequent"), "ann").keys() == {"open", "(end)"}


def test_a_rewrite_that_fails_or_finds_nobody_changes_nothing(path):
    def fail(own):
        own.learn("half")
        raise Cancelled

    with Store(path, "frequent") as store:
        store.learn("ann", "open")
        store.rewrite("bob", fail)
        with pytest.raises(Cancelled):
            store.rewrite("ann", fail)
        assert (known(store, "ann"), known(store, "bob")) == ({"open": 1.0}, {})


def test_no_old_key_is_left_among_many_users(path):
    old = set()
    with Store(path, "frequent").compile() as store:
        for users in range(120), range(60, 200):
            for user in users:
                store.learn(user, "open")
            old |= {each for row in sql(path, "SELECT hash, key FROM users") for each in row}
            store.snapshot()
            for user in users[::9]:
                store.forget(user)
    old -= {each for row in sql(path, "SELECT hash, key FROM users") for each in row}
    content = on_disk(path)
    assert len(old) > 250 and not any(each in content for each in old)


def test_forgetting_says_so_if_a_reader_keeps_the_log(path, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.05)
    with Store(path, "fxl") as store, closing(sqlite3.connect(path)) as reader:
        store.learn("ann", "open")
        reader.executescript("BEGIN; SELECT * FROM users")
        with pytest.raises(InputError, match="still in its log"):
            store.forget("ann")


# Bounds


def test_sessions_that_never_end_are_ended_longest_waiting_first(path):
    for first in 0, 20:
        with Store(path, "fxl", max_sessions=3) as store:
            for tab in range(first, first + 20):
                teach(store, "ann", "open edit", session=tab)
                store.observe("ann", "open", session="steady")
    with Store(path, "fxl", max_sessions=3) as store:
        store.learn("ann", "open", session="new")
        sessions = store._users._active[store_file.hashed("ann")].predictor.open_sessions()
        assert list(sessions) == [39, "steady", "new"]
        assert store.predict("ann", session="steady")[0].action == "edit"


def test_memory_is_bounded(path, base):
    with Store(path, base=base, memory=2_000_000).compile() as store:
        teach(store, "first", "open edit save")
        store.snapshot()
        tracemalloc.start()
        for user in range(30):
            teach(store, user, "open edit save")
            store.predict(user)
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert 700_000 < held < 2_000_000


# Opening


def test_a_newer_version_is_refused(path):
    Store(path, "fxl").close()
    sql(path, f"PRAGMA user_version = {store_file.VERSION + 1}")
    with pytest.raises(InputError, match="newer spa-tui"):
        Store(path, "fxl")


@pytest.mark.parametrize(
    ("spec", "message"),
    [("ipam", "users of 'fxl', not of 'ipam'"), ("fxl:k=5", "learned with k=2")],
)
def test_another_predictor_is_refused(path, spec, message):
    Store(path, "fxl:k=2").close()
    with pytest.raises(InputError, match=message):
        Store(path, spec)


def test_a_newer_base_keeps_what_users_learned(path, base, tmp_path):
    with Store(path, base=base) as store:
        teach(store, "ann", "mine own routine " * 8 + "mine")
    teach(Store(path, base=base), "bob", "his other habit " * 8 + "his")  # never closed
    with pytest.raises(InputError, match=base.id):
        Store(path)
    learn_base(log_of(range(6), routines=["audit deploy", "open edit"])).save(tmp_path / "new")
    with Store(path, base=tmp_path / "new") as store:
        assert [store.predict(user)[0].action for user in ("ann", "bob")] == ["own", "other"]
        assert "audit" in known(store, "ann")


def test_a_first_base_is_for_new_users(path, base):
    with Store(path) as store:
        teach(store, "ann", "mine own mine")
        before = known(store, "ann")
    with Store(path, base=base) as store:
        assert known(store, "ann") == before
        assert "open" in known(store, "bob")


def test_only_mixer_takes_a_base(path, base):
    with pytest.raises(InputError, match="Only mixer"):
        Store(path, "fxl", base)
    assert not path.exists()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE snapshots SET content = substr(content, 2) WHERE user = 1",
        "UPDATE snapshots SET content = 'text' WHERE user = 1",
        "UPDATE users SET key = randomblob(16) WHERE id = 1",
        "UPDATE users SET hash = randomblob(16) WHERE id = 1",
        "DELETE FROM snapshots WHERE user = 1",
        "DELETE FROM events WHERE user = 1 AND position = 0",
        "DELETE FROM events WHERE user = 1 AND position = 1",
        "DELETE FROM events WHERE user = 1",
    ],
)
def test_a_damaged_user_leaves_the_others_alone(path, damage):
    with Store(path, "frequent") as store:
        teach(store, "ann", "open")
    teach(Store(path, "frequent"), "ann", "edit save")
    sql(path, damage)
    with Store(path, "frequent") as store:
        store.learn("bob", "open")
        for call in (lambda: store.predict("ann")), (lambda: store.learn("ann", "open")):
            with pytest.raises(InputError, match=r"User 'ann' in .* is damaged"):
                call()
    with Store(path, "frequent") as store:
        store.forget("ann")
        assert (known(store, "ann"), known(store, "bob")) == ({}, {"open": 1.0})


def test_a_store_that_was_cut_short_is_refused(path):
    Store(path, "fxl").close()
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="is damaged"):
        Store(path, "fxl")


@pytest.mark.parametrize("kind", ["text", "byte", "database", "database with a log", "folder"])
def test_what_is_not_a_store_is_never_changed(path, kind, tmp_path_factory):
    if kind == "folder":
        path.mkdir()
    elif kind.startswith("database"):
        theirs = tmp_path_factory.mktemp("theirs") / path.name
        with closing(sqlite3.connect(theirs, isolation_level=None)) as connection:
            connection.execute(f"PRAGMA journal_mode = {'WAL' if 'log' in kind else 'DELETE'}")
            connection.execute("CREATE TABLE history (command)")
            shutil.copytree(theirs.parent, path.parent, dirs_exist_ok=True)
    else:
        path.write_text("user,action\n" * 500 if kind == "text" else "\n")

    def listing():
        files = path.parent.iterdir()
        return {f: (f.stat().st_mode, f.is_file() and f.read_bytes()) for f in files}

    before = listing()
    with pytest.raises(InputError, match="is not a store"):
        Store(path, "fxl")
    assert listing() == before


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot open .*nowhere.*No such file"):
        Store(tmp_path / "nowhere/users.db")
