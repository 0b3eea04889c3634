"""The store scores itself: its counts, its list of users, and what `inspect` shows of them."""

import json
import random
import re
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from spa_core import FxL, InputError, Offer, Store, evaluate, learn_base
from spa_core.logs import log_from_columns
from spa_core.shipping import answers, ledger
from spa_core.shipping.shell import USER, ShellFolder, ShellStore
from spa_core.shipping.stats import Counts, Stats
from tests.analysis.test_commands import run
from tests.shipping.stores import log_of, on_disk, sql, teach
from tests.shipping.test_serve_protocol import Client, encoded, notification, request

HERE, DAY = Path(__file__).parent, 86400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "users.db"


def ask_and_teach(store, user, actions, **keywords):
    for action in actions.split():
        store.predict(user)
        store.learn(user, action, **keywords)


def counts(stats):
    return stats.events, stats.asked, stats.answered, stats.right, stats.in_top_k


@pytest.mark.parametrize(("spec", "threshold"), [("mixer", 0.2), ("fxl", 0.3), ("frequent", 0)])
@pytest.mark.parametrize("moment", ["early", "late"])
def test_with_restarts_it_counts_as_evaluate_does(path, spec, threshold, moment):
    """Twelve actions at random leave many ties, also across the edge of the top k."""
    chance, size = random.Random(0), 150
    users, sessions = chance.choices("ab", k=size), chance.choices("xyz", k=size)
    actions, times = chance.choices("abcdefghijkl", k=size), np.arange(size) * 3000.0
    store, begun = Store(path, spec), set()
    for at, (user, session) in enumerate(zip(users, sessions, strict=True)):
        if moment == "late" or (user, session) not in begun:
            store.predict(user, 2, threshold, session=session)
        begun.add((user, session))
        if at % 40 == 39:
            store.close()
            store = Store(path, spec, memory=0 if at > 100 else 10**8)
        store.learn(user, actions[at], session=session, time=times[at])
        if moment == "early":
            store.ask("next", user, 2, threshold, session=session)
    log = log_from_columns(actions, user=users, session=sessions, time=times)
    options = {"top_k": 2, "threshold": threshold, "ask": moment, "average": "micro"}
    expected = evaluate(log, [spec], **options).results[0].metrics
    for stats in store.stats(), Store(path, spec).stats():  # the second is as after a kill
        assert stats.asked == sum(day.asked for day in stats.by_day.values()) == size
        for figure in "hit_rate", "top_k_hit_rate", "accuracy", "applicability":
            assert getattr(stats, figure) == pytest.approx(getattr(expected, figure))


def test_it_counts_only_what_is_on_offer_as_evaluate_does(path):
    actions = random.Random(0).choices(["Edit.Cut", "Edit.Copy", "Idle", "Focus"], k=60)
    for action in actions:
        with Store(path, "mixer") as store:
            if store.users():
                store.predict("ann", among=Offer("Edit.*"))
        with Store(path, "mixer") as store:
            store.learn("ann", action)
            stats = store.stats()
    log = log_from_columns(actions)
    expected = evaluate(log, ["mixer"], offer="Edit.*", warmup=1 / 60).results[0].metrics
    assert (stats.events, stats.asked) == (60, expected.scored)
    assert stats.hit_rate == pytest.approx(expected.hit_rate)


def test_only_the_last_answer_of_that_session_is_marked_and_only_once():
    with Store(None, "frequent") as store:
        teach(store, "ann", "open open edit")
        store.predict("ann")
        store.predict("ann", among=iter(["edit"]))
        store.predict("ann", session="other")
        store.explain("ann", "open")
        store.observe("ann", "edit")
        store.learn("ann", "edit")
        store.end_session("ann", "other")
        store.learn("ann", "open", session="other")
        assert counts(store.stats()) == (6, 1, 1, 1, 1)


def test_counts_are_by_user_and_by_day_and_are_forgotten(path):
    with Store(path, "frequent") as store:
        ask_and_teach(store, "zanzibar", "open open", time=0)
        store.snapshot()
        ask_and_teach(store, "zanzibar", "open edit", time=DAY)
        ask_and_teach(store, 7, "open", time=DAY)
        store.predict("stranger")
        assert store.users() == ["zanzibar", "7"]
        assert counts(store.stats("zanzibar")) == (4, 4, 3, 2, 2)
        assert counts(store.stats(since="1970-01-02")) == (3, 3, 2, 1, 1)
        assert list(store.stats(7, date(1970, 1, 1)).by_day) == ["1970-01-02"]
        assert counts(store.stats("stranger")) == (0,) * 5
        with pytest.raises(InputError, match="such as 2024"):
            store.stats(since="yesterday")
        store.snapshot()
        ((content,),) = sql(path, "SELECT content FROM ledgers WHERE user = 1")
        for user in "zanzibar", "stranger":
            store.forget(user)
        store.learn("stranger", "open")
        assert (store.users(), counts(store.stats())) == (["7", "stranger"], (2, 1, 0, 0, 0))
    assert content not in on_disk(path) and b"zanzibar" not in on_disk(path)


def test_processes_share_their_counts_and_mark_no_answer_that_was_overtaken(path):
    with Store(path, "frequent") as store, Store(path, "frequent") as other:
        ask_and_teach(store, "ann", "open open")
        store.predict("ann")
        other.learn("ann", "edit", session="elsewhere")
        store.learn("ann", "open")
        store.predict("ann")
        other.snapshot()
        store.learn("ann", "open")
        for is_snapshot_taken in False, True:
            store.predict("ann")
            other.learn("ann", "open")
            if is_snapshot_taken:
                other.snapshot()
            store.learn("ann", "open")
        assert counts(store.stats()) == counts(other.stats()) == (9, 4, 3, 3, 3)


def test_a_users_counts_and_answers_take_bounded_space(path, monkeypatch):
    monkeypatch.setattr(ledger, "MOST_DAYS", 5)
    sizes = []
    with Store(path, "frequent", max_sessions=3) as store:
        for day in range(100, 160):
            ask_and_teach(store, "ann", "open", time=day * DAY)
            store.predict("ann", session=day)
            if day % 20 == 19:
                store.snapshot()
                sizes += sql(path, "SELECT length(content) FROM ledgers")[0]
        store.learn("ann", "open", time=1e18)
        assert (len(store.stats().by_day), counts(store.stats())) == (5, (61, 60, 59, 59, 59))
    assert max(sizes) - min(sizes) < 5
    kept = answers.Answers(1000)
    for session in range(100):
        kept.give(session, answers.Ranking(["open"] * 100_000, 1, 100_000, 100_000))
    assert 0 < len(kept) <= 10


def test_a_damaged_user_is_left_out(path, caplog):
    with Store(path, "frequent") as store:
        for user in "ann", "bob":
            ask_and_teach(store, user, "open open")
    sql(path, "DELETE FROM ledgers WHERE user = 1")
    with Store(path, "frequent") as store:
        assert (store.users(), store.stats().asked) == (["bob"], 2)
    assert "damaged" in caplog.text and "1 damaged" in run("inspect", path).stdout


def test_the_server_has_stats_users_and_explain():
    client, pair = Client("frequent"), [request("predict", user="ann")]
    client.send(*[*pair, notification("learn", user="ann", action="open", time=DAY)] * 3)
    stats, later, users, why, bad = client.send(
        request("stats"),
        request("stats", user="ann", since="1970-01-03"),
        request("users"),
        request("explain", user="ann", action="open"),
        request("stats", since="soon"),
    )
    day = stats["result"]["by_day"]["1970-01-02"]
    assert (day["asked"], day["answered"], day["right"], day["accuracy"]) == (3, 2, 2, 1)
    assert (stats["result"]["asked"], later["result"]["asked"], users["result"]) == (3, 0, ["ann"])
    assert why["result"]["probability"] == why["result"]["evidence"][0]["share"] == 1
    assert bad["error"]["code"] == -32602


def test_a_decline_is_told_from_chance():
    def alarms(drop):
        chance, found = np.random.default_rng(0), 0
        for _ in range(200):
            # Days differ by more than their events alone would make them.
            rates = chance.normal(0.5, 0.04, 35) - drop * (np.arange(35) >= 28)
            asked = chance.integers(100, 400, 35)
            days = {
                date.fromordinal(700_000 + day).isoformat(): Counts(n, n, n, right)
                for day, (n, right) in enumerate(
                    zip(asked, chance.binomial(asked, rates), strict=True)
                )
            }
            found += Stats(by_day=days).decline() is not None
        return found / 200

    assert alarms(-0.1) == 0 and alarms(0) <= 0.05 and alarms(0.1) >= 0.9


def test_inspect_draws_a_store_that_is_in_use(path):
    with Store(path, "recent") as store:
        for day in range(21):
            actions = "open " * 20 if day < 14 else "open open edit edit " * 5
            ask_and_teach(store, "ann\x1b[31m", actions, time=day * DAY)
        printed = run("inspect", path).stdout
        found = json.loads(run("inspect", path, "--json").stdout)
        assert found["stats"] == store.stats().as_dict()
    assert "really below" in printed and "\x1b" not in printed
    assert max(map(len, printed.splitlines())) <= 80
    (row,) = [line for line in printed.splitlines() if line.startswith("1970-01-21")]
    assert row.split()[1:] == ["20", "100.0%", "█" * 20, "50.0%", "█" * 10]


@pytest.mark.parametrize(("version", "spec", "users"), [(1, "fxl:k=2", 2), (2, "frequent", 3)])
def test_older_stores_are_inspected_unchanged_and_then_begin_to_count(path, version, spec, users):
    shutil.copy(HERE / f"store-version-{version}.db", path)
    before = on_disk(path)
    assert json.loads(run("inspect", path, "--json").stdout)["users"] == users
    assert on_disk(path) == before
    with Store(path, spec) as store:
        assert store.users() == []
        ask_and_teach(store, "ann", "open")
        assert (store.users(), store.stats().asked) == (["ann"], 1)


def test_inspect_knows_bases_and_saved_predictors(tmp_path):
    FxL(k=3).learn_log(log_of([1])).save(tmp_path / "model")
    (base := learn_base(log_of(range(2), 10), min_users=2)).save(tmp_path / "base")
    printed = run("inspect", tmp_path / "model").stdout
    assert "fxl:k=3" in printed and re.search(r"\(\d\.\d kB\)", printed) and "0.0 kB" not in printed
    assert base.id in run("inspect", tmp_path / "base").stdout


def test_shell_stats_count_lines_by_the_suggestions_that_were_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with pytest.raises(InputError, match="Nothing has been learned"):
        run("shell", "stats")
    (folder := ShellFolder()).path.mkdir(parents=True)
    with ShellStore(folder.store, "frequent") as store:
        for keys, line in [
            ([""], "git status"),  # not asked
            (["g", "git status"], "git status"),  # right
            (["g", "gi"], "git push"),  # wrong
            (["g"], "git clone https://ann:hunter2@host"),  # not learned
            ([], "git status"),  # not asked
            (["g", "l"], "ls"),  # not answered
        ]:
            for typed in keys:
                store.complete(USER, typed)
            store.learn(USER, line)
        found = json.loads(run("shell", "stats", "--json").stdout)
    assert [found[key] for key in ("events", "asked", "answered", "right")] == [5, 3, 2, 1]
    assert "50.0% of the answers" in run("shell", "stats").stdout


def test_other_clients_are_answered_while_all_users_are_read(monkeypatch):
    monkeypatch.setattr("spa_core.shipping.store.USERS_PER_STEP", 2)
    client, names = Client("frequent"), [f"u{number}" for number in range(9)]
    for name in names:
        ask_and_teach(client.store, name, "open")
    for name in names[1:5]:  # which leaves a gap in the ids
        client.store.forget(name)
    client.conversation.receive(encoded([request("stats"), request("users")]))
    turns = 0
    while client.conversation.has_work:
        client.conversation.work(0)
        teach(client.store, "u8", "open")
        turns += 1
    ((stats, users),) = client.feed()
    assert (stats["result"]["asked"], users["result"]) == (5, [names[0], *names[5:]])
    assert turns > 8 and stats["result"]["events"] > 5
