"""A store's file: older versions, damage, copies, and turns between processes."""

import os
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, urlsplit

import pytest

from spa_core import FxL, InputError, Mixer, Store, load_base, log_from_sessions
from spa_core.databases import address
from spa_core.shipping import database, store_file
from spa_core.shipping.store_file import StoreFile
from tests.lengths import SEEDS
from tests.shipping.stores import known, on_disk, sql, teach

HERE = Path(__file__).parent
USERS = "ann", "bob", "cat", "forgotten", "stranger"
PRIVATE = 0o666 if os.name == "nt" else 0o600  # Windows has no modes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "users.db"


# Older versions


def test_version_1_opens(path):
    shutil.copy(HERE / "store-version-1.db", path)
    for _ in range(2):
        with Store(path, "fxl:k=2") as store:
            assert store.predict("ann", session="tab") == [("edit", 1.0)]  # a snapshot and events
            assert store.predict(7) == [("test", 1.0)]  # only events
            assert store.predict("forgotten") == []
            store.learn("new", "open")
    assert path.stat().st_mode & 0o777 == PRIVATE
    assert sql(path, "PRAGMA user_version") == [(store_file.VERSION,)]
    with pytest.raises(InputError, match="learned with k=2"):
        Store(path, "fxl:k=5")


def test_version_1_on_a_base_opens(path):
    shutil.copy(HERE / "store-version-1-on-base.db", path)
    with Store(path, base=load_base(HERE.parent / "predictors/version-2/team.base")) as store:
        assert store.predictor.params == Mixer().params
        assert store.predict("ann", 1) == [("own", pytest.approx(0.935628))]
        assert store.predict("bob", 1) == [("other", pytest.approx(0.935628))]


def test_version_1_takes_its_trained_predictor_before_any_snapshot(path):
    shutil.copy(HERE / "store-version-1.db", path)
    Store(path, FxL(k=2).learn_log(log_from_sessions([["trained"]] * 9))).close()
    assert Store(path, "fxl:k=2").predict(7, session="new")[0].action == "trained"


def test_upgrading_leaves_no_copy_of_a_name_or_key(path):
    shutil.copy(HERE / "store-version-1.db", path)
    with closing(sqlite3.connect(path)) as connection, connection:
        chance = random.Random(0)
        rows = [(store_file.hashed(f"u{n}"), chance.randbytes(16)) for n in range(400)]
        connection.executemany("INSERT INTO users (name, key) VALUES (?, ?)", rows)
    with Store(path, "fxl:k=2") as store:
        for number in range(0, 400, 20):
            store.forget(f"u{number}")
        content = on_disk(path)
    counts = [[content.count(each) for each in row] for row in rows]
    assert counts == [[1, 1] if number % 20 else [0, 0] for number in range(400)]


def test_many_may_upgrade_at_once(path):
    def users(_):
        with closing(StoreFile(path)) as file:
            file.open()
            return file.users_with_events()

    shutil.copy(HERE / "store-version-1.db", path)
    with ThreadPoolExecutor(4) as pool:
        assert [len(each) for each in pool.map(users, range(4))] == [2] * 4


def test_version_2_opens(path):
    shutil.copy(HERE / "store-version-2.db", path)
    with Store(path, "frequent") as store:
        assert [known(store, user) for user in USERS] == KNOWN


def test_version_3_opens_with_its_names_counts_and_answers(path):
    shutil.copy(HERE / "store-version-3.db", path)
    with Store(path, "frequent") as store:
        assert store.users() == ["ann", "7"]  # a snapshot and events; only events
        store.learn("ann", "open", session="waiting", time=0)
        stats = store.stats()
        assert (stats.events, stats.asked, stats.answered, stats.right) == (5, 5, 3, 2)
        assert known(store, "ann") == {"open": 0.75, "edit": 0.25}


# Damage

KNOWN = [
    {"trained": 0.25, "open": 0.25, "edit": 0.25, "save": 0.25},  # a snapshot and events
    {"trained": 0.5, "build": 0.5},  # a snapshot
    {"trained": 0.5, "test": 0.5},  # events
    {"trained": 1.0},
    {"trained": 1.0},
]
"""By each of `USERS`, in the file of version 2."""


def check_right_or_refused(path, content, keys):
    for old in path.parent.iterdir():
        old.unlink()
    path.write_bytes(content)
    with suppress(InputError), Store(path, "frequent") as store:
        for user, expected in zip(USERS, KNOWN, strict=True):
            with suppress(InputError):
                assert known(store, user) == expected
        with suppress(InputError):
            store.learn("new", "open")
            assert known(store, "new") == {"trained": 0.5, "open": 0.5}
        for user, key in zip(USERS, keys, strict=False):
            with suppress(InputError):
                store.forget(user)
                assert key not in on_disk(path)
                assert known(store, user) == {"trained": 1.0}


def test_a_flipped_bit_gives_the_right_answer_or_an_error(path):
    """SPA_STRESS=50 flips fifty times as many."""
    shutil.copy(HERE / "store-version-2.db", path)
    content, keys = path.read_bytes(), [key for (key,) in sql(path, "SELECT key FROM users")][:3]
    # The pages' headers and rows, and not the empty space between them
    places = [n for n in range(len(content)) if n % 4096 < 24 or any(content[max(n - 2, 0) :][:5])]
    chance = random.Random(0)
    for place in chance.choices(places, k=150 * len(SEEDS)):
        flipped = bytearray(content)
        flipped[place] ^= 1 << chance.randrange(8)
        check_right_or_refused(path, flipped, keys)


@pytest.mark.parametrize("byte", [0, 15])
def test_a_user_whose_name_is_damaged_is_not_new_and_can_be_forgotten(path, byte):
    content = bytearray((HERE / "store-version-2.db").read_bytes())
    place = content.index(store_file.hashed("ann"))
    content[place + byte] ^= 1
    path.write_bytes(content)
    with Store(path, "frequent") as store:
        with pytest.raises(InputError, match=r"User 'ann' in .* is damaged"):
            store.predict("ann")
        store.forget("ann")
        assert content[place + 16 : place + 32] not in on_disk(path)  # her key
        assert [known(store, user) for user in USERS] == [KNOWN[-1], *KNOWN[1:]]


def test_users_whose_hashes_begin_alike_stay_apart(path):
    seen = {}
    first, second = next(
        (other, n)
        for n in range(10**6)
        if (other := seen.setdefault(store_file.hashed(n)[:3], n)) != n
    )
    with Store(path, "frequent") as store:
        store.learn(first, "one")
        store.forget(second)
        store.learn(second, "two")
        assert (known(store, first), known(store, second)) == ({"one": 1}, {"two": 1})
        store.forget(first)
        assert (known(store, first), known(store, second)) == ({}, {"two": 1})


# Copies


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_backup_is_whole_and_private(path, in_memory):
    copy, usual = path.with_name("copy"), os.umask(0)
    try:
        with Store(None if in_memory else path, "frequent") as store:
            for user in range(150):
                teach(store, user, "open edit")
            store.backup(copy)
            with pytest.raises(InputError, match="exists already"):
                store.backup(copy)
    finally:
        os.umask(usual)
    assert copy.stat().st_mode & 0o777 == PRIVATE
    assert {copy.read_bytes().count(key) for (key,) in sql(copy, "SELECT key FROM users")} == {1}
    assert known(Store(copy, "frequent"), 149) == {"open": 0.5, "edit": 0.5}


# Paths


@pytest.mark.parametrize("name", [r"\\server\share\a b.db", r"C:\a#b.db", r"\\?\C:\a.db"])
def test_a_windows_path_reaches_sqlite_whole_and_without_a_host(name):
    parts = urlsplit(address(PureWindowsPath(name), "mode=rw"))
    assert (parts.netloc, unquote(parts.path), parts.query) == ("", name, "mode=rw")


def test_any_file_name_will_do(tmp_path):
    path = tmp_path / ("a#c%41 é.db" if os.name == "nt" else "a?b#c%41 é.db")
    with Store(path, "frequent") as store:
        store.learn("ann", "open")
    assert list(tmp_path.iterdir()) == [path]
    assert known(Store(path, "frequent"), "ann") == {"open": 1.0}


# SQLite's WAL-reset bug needs a write and a checkpoint at the same time


def test_no_checkpoint_runs_while_another_writes(path):
    with Store(path, "frequent") as store, closing(StoreFile(path)) as other:
        other.open()
        store.learn("ann", "open")
        before = path.read_bytes()
        other.begin(writing=True)
        store._file.has_erased = True
        store._clear_erased()
        assert path.read_bytes() == before
        other.finish()
        store._clear_erased()
        assert path.read_bytes() != before


def test_nothing_is_written_while_another_checkpoints(path, monkeypatch):
    def in_group():
        with store.group_commit():
            store.learn("ann", "open")

    monkeypatch.setattr(database, "PATIENCE", 0.01)
    with Store(path, "frequent") as store, closing(StoreFile(path)) as other:
        other.open()
        for write in (
            in_group,
            lambda: store.learn("ann", "open"),
            lambda: store.learn("new", "open"),
            lambda: store.forget("ann"),
            store.snapshot,
        ):
            store.learn("ann", "open")
            other.wait_to_write()  # the lock of a checkpoint, with none of SQLite's own
            with pytest.raises(InputError, match="another program has locked it"):
                write()
            other.finish()
