"""Changing a store: parameters in place, rebuilding it from a log, and exporting a user."""

import random
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from spa_core import (
    Cancelled,
    Frequent,
    FxL,
    InputError,
    Mixer,
    Store,
    create,
    learn_base,
    load,
    log_from_sessions,
)
from spa_core.logs import csv_text, log_from_columns
from spa_core.predictors.built_in import BUILT_IN
from spa_core.shipping.rebuild import rebuild_store
from spa_core.shipping.shell import USER, ShellStore
from tests.analysis.test_commands import run
from tests.shipping.stores import known, log_of, sql, teach
from tests.shipping.test_serve import ASK, results

HERE = Path(__file__).parent
STORE, RECORD = "users.db", "events.jsonl"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def play(store):
    """Calls of every kind, in sessions that overlap and that stay open."""
    chance = random.Random(0)
    for number in range(80):
        user, session = chance.choice(["ann", 7]), chance.choice([None, 1, "1"])
        store.predict(user, session=session)
        method = store.observe if number % 9 == 0 else store.learn
        event = {"state": chance.choice("xy"), "time": 1e9 + number, "context": {"exit": "0"}}
        method(user, chance.choice([" a", "b", "c", "d"]), session=session, **event)
        if number % 13 == 0:
            store.end_session(user, session)


def answers(store):
    return [store.predict(user, 9, session=each) for user in ("ann", 7) for each in (None, 1, "1")]


# In place


@pytest.mark.parametrize("kind", [k for k in BUILT_IN if k.adjustable], ids=lambda kind: kind.name)
def test_parameters_that_do_not_shape_the_model_change_in_place(kind):
    declared = [each for each in kind.parameters if each.name in kind.adjustable]
    changed = kind(**{each.name: each.stepped(each.default, 1) for each in declared})
    with Store(STORE, kind) as store:
        play(store)
        before = answers(store)
    with Store(STORE, changed) as store, Store(None, changed) as all_along:
        play(all_along)
        is_rate = kind.name in ("mixer", "ranker", "frecency")  # which only later events show
        assert answers(store) == (before if is_rate else answers(all_along))
    with Store(STORE, kind.name) as store:
        store.export("ann", "ann")
    assert load("ann").params == changed.params


def test_a_new_rate_holds_for_old_users_and_in_running_processes():
    trained = Mixer().learn_log(log_from_sessions([["open", "edit"]]))
    with Store(STORE, trained) as running:
        teach(running, "ann", "open edit save")
        running.snapshot()
        running.export("ann", "before")
        Store(STORE, "mixer:rate=0.5").close()
        teach(running, "ann", "open find " * 20)
        unchanged = load("before")
        for action in ("open find " * 20).split():
            unchanged.learn(action)
        assert running.predict("ann") != unchanged.predict()
        assert running.predict("ann") == Store(STORE, "mixer").predict("ann")
        assert running.predictor.params["rate"] == 0.5 and "edit" in known(running, "new")


def test_a_user_fits_into_less_memory_and_keeps_their_habits():
    chance = random.Random(0)
    parts = [f"open edit save {chance.random():.3} {chance.random():.2}" for _ in range(1500)]
    with Store(STORE, "mixer") as store:
        store.learn_log("ann", log_from_sessions([" ".join(parts).split()]))
        store.export("ann", "before")
    with Store(STORE, "mixer:memory=1") as store:
        teach(store, "ann", "open edit")
        assert store.predict("ann", 1, 0.5)[0].action == "save"
        store.export("ann", "after")
    assert load("after").memory_used() < 2e6 < load("before").memory_used()


@pytest.mark.parametrize(("kind", "opening"), [(FxL, Store), (Mixer, ShellStore)])
def test_a_release_with_other_defaults_strands_no_store(kind, opening, monkeypatch):
    with opening(STORE, kind.name) as store:
        teach(store, USER, "open edit open")
        before = store.predict(USER), store.predictor.params
    moved = [replace(each, default=each.stepped(each.default, 1)) for each in kind.parameters]
    monkeypatch.setattr(kind, "parameters", tuple(moved))
    for given in kind.name, kind, kind():
        with opening(STORE, given) as store:
            assert (store.predict(USER), store.predictor.params) == before


def test_the_server_says_what_it_keeps_and_takes_a_default_that_is_named():
    Store(STORE, "fxl:power=2").close()
    assert "goes on as fxl:power=2" in results(["--store", STORE, "-p", "fxl"], ASK)[1]
    assert not results(["--store", STORE, "-p", "fxl:power=1,threshold=0.5"], ASK)[1]
    assert Store(STORE, "fxl").predictor.params["power"] == 1


# Rebuilding


@pytest.mark.parametrize("spec", ["fxl:k=2", "mixer"])
def test_the_refusals_command_gives_users_as_if_served_all_along(spec):
    with Store(STORE, "fxl", record=RECORD, max_sessions=2) as store:
        play(store)
        stats = store.stats()
    with pytest.raises(InputError, match="rebuild it from its record") as refusal:
        Store(STORE, spec)
    printed = run(*shlex.split(str(refusal.value).partition(": spa-tui ")[2])).stdout
    assert "2 users from 80 events" in printed
    with Store(STORE, spec) as store, Store(None, spec, max_sessions=2) as all_along:
        play(all_along)
        assert answers(store) == answers(all_along)
        assert (store.stats(), store.users()) == (stats, all_along.users())
        store.forget("ann")
    assert "ann" not in Path(RECORD).read_text()


def test_without_a_log_the_refusal_says_so():
    Store(STORE, "fxl").close()
    for change in (lambda: Store(STORE, "fxl:k=2")), (lambda: rebuild_store(STORE, "ipam")):
        with pytest.raises(InputError, match=r"a log of \w+ events. It has kept none"):
            change()
    with pytest.raises(InputError, match="no such file"):
        run("store", "rebuild", "typo.db", "-p", "fxl")
    assert not Path("typo.db").exists()


def test_any_log_teaches_each_user_what_learn_log_would():
    Store(STORE, "fxl").close()
    Path("log.csv").write_text("".join(csv_text(log_of([1]))))
    run("store", "rebuild", STORE, "log.csv", "-p", "mixer", "--context-column", "all")
    expected = create("mixer").learn_log(log_of([1])).predict(9, state="x")
    assert Store(STORE, "mixer").predict("u1", 9, state="x") == expected


def test_nothing_is_lost_without_force():
    with Store(STORE, Frequent().learn_log(log_from_sessions([["trained"]]))) as store:
        teach(store, "ann", "early")
        teach(store, "bob", "early")
    with Store(STORE, "frequent", record=RECORD) as store:
        teach(store, "ann", "late")
    with pytest.raises(InputError, match=r"lacks 1 user.*part of the events of 1 user.*trained"):
        rebuild_store(STORE, "markov")
    assert rebuild_store(STORE, "markov", force=True) == ("markov", 1, 1, 1)
    with Store(STORE, "markov") as store:
        assert (store.users(), known(store, "ann"), known(store, "bob")) == (
            ["ann"],
            {"late": 1},
            {},
        )
    assert rebuild_store(STORE, "fxl").users == 1


def test_a_record_that_began_after_an_upgrade_is_known_to_be_partial():
    shutil.copy(HERE / "store-version-2.db", STORE)
    with Store(STORE, "frequent", record=RECORD) as store:
        for user in "ann", "bob", "cat":
            store.learn(user, "late")
    with pytest.raises(InputError, match="part of the events of 3 users"):
        rebuild_store(STORE, "markov")


def test_a_rebuild_is_all_or_nothing_and_running_processes_notice_it():
    def cancel_at_the_second_user(doing, share):
        if doing.startswith("Rebuilding") and share > 0:
            raise Cancelled

    with Store(STORE, "fxl", record=RECORD) as running:
        play(running)
        before = answers(running)
        with pytest.raises(Cancelled):
            rebuild_store(STORE, "frequent", progress=cancel_at_the_second_user)
        assert answers(Store(STORE, "fxl")) == before
        rebuild_store(STORE, "frequent")
        recorded = Path(RECORD).read_bytes()
        for user in "ann", "new":
            with pytest.raises(InputError, match="has been rebuilt"):
                running.learn(user, "refused")
    assert Path(RECORD).read_bytes() == recorded
    assert "refused" not in known(Store(STORE, "frequent"), "ann")


def test_a_rebuild_mends_a_damaged_user():
    with Store(STORE, "frequent") as store:
        store.learn("ann", "open")
    sql(STORE, "DELETE FROM ledgers")
    rebuild_store(STORE, "frequent", log=log_from_columns(["open"], user="ann"))
    assert known(Store(STORE, "frequent"), "ann") == {"open": 1.0}


# Exporting


def test_a_user_is_exported_as_a_saved_predictor():
    (base := learn_base(log_of(range(2), 10), min_users=2)).save("base")
    with Store(STORE, "mixer:rate=0.1", base) as store:
        play(store)
        expected = store.predict(7, session=1)
        with pytest.raises(InputError, match="never replaced"):
            store.export(7, STORE)
    exporting = ["store", "export", STORE, "--base", "base", "-o"]
    run(*exporting, "seven", "7")
    assert load("seven", base=base).predict(session=1) == expected
    for words, message in [
        (["x", "nobody"], "no user 'nobody'"),
        (["base", "7"], "never replaced"),
    ]:
        with pytest.raises(InputError, match=message):
            run(*exporting, *words)


def test_a_learned_log_is_not_lost_with_the_record_that_held_it():
    with Store(STORE, "frequent", record=RECORD) as store:
        store.learn_log("ann", log_from_sessions([["open", "edit"]]))
        Path(RECORD).rename("old.jsonl")
        teach(store, "ann", "late")
    with pytest.raises(InputError, match="part of the events of 1 user"):
        rebuild_store(STORE, "markov")
    with Path("old.jsonl").open("a") as file:
        file.write(Path(RECORD).read_text())
    assert rebuild_store(STORE, "markov", log="old.jsonl").events == 3
