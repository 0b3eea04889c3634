"""Ranker, and the bounded history that it shares with the baselines for clicks."""

import pickle
import random

import numpy as np
import pytest

from spa_core import Ranker, Store, create, evaluate, log_from_sessions
from spa_core.logs import log_from_columns

SEARCHING = "ranker", "sequential-rules", "session-knn"


def visits(count, seed=0, shelves=60):
    """Each visit stays on one shelf of twelve items, and sometimes goes back to one."""
    chance, made = random.Random(seed), []
    for _ in range(count):
        shelf, visit = chance.randrange(shelves), []
        for _ in range(chance.randint(2, 6)):
            new = f"{shelf}.{int(12 * chance.random() ** 2)}"
            visit.append(chance.choice(visit) if visit and chance.random() < 0.2 else new)
        made.append(visit)
    return made


def taught(predictor, played):
    for visit in played:
        for action in visit:
            predictor.learn(action)
        predictor.start_session()
    return predictor


def test_it_beats_counts_on_a_sparse_log_and_is_about_as_sure_as_it_is_right():
    log, line_up = log_from_sessions(visits(700)), ["ranker", "fxl:k=2", "sequential-rules"]
    ranker, *others = evaluate(log, line_up, protocol="clicks", keep_traces=True).results
    assert ranker.merit > max(each.merit for each in others)
    assert ranker.metrics.mrr_at_k > max(each.metrics.mrr_at_k for each in others)
    assert ranker.trace.confidence.mean() == pytest.approx(ranker.metrics.hit_rate, abs=0.08)


def test_it_reaches_an_item_that_never_came_with_the_sessions_own():
    others = [[f"hat {n}", f"scarf {n}"] for n in range(150)]
    predictor = taught(Ranker().compile(), [["tent", "pegs"], ["pegs", "mallet"]] * 3 + others)
    predictor.observe("tent")
    assert {each.action for each in predictor.predict(3)} == {"tent", "pegs", "mallet"}
    assert "near the strongest candidates" in [
        e.source for e in predictor.explain("mallet").evidence
    ]


def test_its_evidence_and_inside_give_the_counts():
    played = [["tent", "pegs"]] * 5 + [["stove", "tent"]] * 2 + visits(50)
    predictor = taught(Ranker().compile(), played)
    predictor.observe("tent")
    details = {term.source: term.detail for term in predictor.explain("pegs").evidence}
    assert details["near tent"] == "straight after it 5 times, and before it 0 times"
    votes, chances = predictor.inside().parts
    rows = {row.source: [(f.action, f.value) for f in row.followers] for row in votes.rows}
    assert rows["straight after tent"] == [("pegs", 5)]
    assert rows["straight before tent"] == [("stove", 2)]
    assert [each[:2] for each in chances.rows[0].followers[:3]] == predictor.predict(3)


def test_it_learns_what_times_say():
    """Each visit looks at three items, and goes back to the earlier one on which it stayed."""
    chance, rows = random.Random(0), []
    for visit in range(1500):
        items, liked, time = chance.sample(range(40), 3), chance.randrange(2), visit * 1000.0
        for place, item in enumerate([*items, items[liked]]):
            rows.append((f"item {item}", str(visit), time))
            time += 90 if place == liked else 3
    action, session, time = zip(*rows, strict=True)
    returns = []
    for times in time, None:
        log = log_from_columns(action, session=session, time=times)
        trace = evaluate(log, ["ranker"], protocol="clicks", keep_traces=True).results[0].trace
        returns.append(trace.credit()[2::3].mean())
    assert returns[0] > 0.9
    assert returns[1] < 0.6


def test_a_frozen_model_and_one_that_learns_count_the_same_votes():
    counts = []
    for take in "learn", "observe":
        predictor = taught(Ranker().compile(), visits(200, shelves=2))
        for action in "0.1", "0.2", "0.1":
            getattr(predictor, take)(action)
        rows = predictor.inside().parts[0].rows[:2]
        counts.append([{f.action: f.value for f in row.followers} for row in rows])
    assert counts[0] == counts[1]


@pytest.mark.parametrize("name", SEARCHING)
def test_a_full_history_drops_its_oldest_events_and_their_names(name):
    predictor = create(f"{name}:memory=1").compile()
    predictor.learn("first", session="waiting")
    taught(predictor, [[f"old {n}", "usual"] for n in range(100)])
    taught(predictor, [[f"item {n}", f"item {n + 1}"] for n in range(0, 6000, 2)])
    loaded = pickle.loads(pickle.dumps(predictor))
    assert not any(each.startswith("old") for each in loaded._names.actions.names)
    assert loaded.memory_used() < 2e6
    for each in predictor, loaded:
        each.learn("item 5996", session="waiting")
        taught(each, [[f"new {n}", "usual"] for n in range(1500)])
        each.observe("item 5998")
    for session in None, "waiting":
        assert predictor.predict(50, session=session) == loaded.predict(50, session=session)
    assert predictor.explain("item 5999").probability > 0


def test_what_is_left_of_a_full_history_is_its_latest_part():
    played = visits(30_000, shelves=5)
    full = create("sequential-rules:memory=1,sample=20000").learn_log(log_from_sessions(played))
    kept = full.inside().figures[0].value
    assert 35_000 < kept < 50_000
    events = [(action, str(number)) for number, visit in enumerate(played) for action in visit]
    action, session = zip(*events[-kept:], strict=True)
    latest = create("sequential-rules:sample=20000")
    latest.learn_log(log_from_columns(action, session=session))
    for each in full, latest:
        each.observe("3.0")
    assert full.predict(20) == latest.predict(20)


@pytest.mark.parametrize(("memory", "is_reached"), [(1, True), (2, False)])
def test_a_result_says_whether_events_were_dropped(memory, is_reached):
    log = log_from_sessions([[f"item {n}", f"item {n + 1}"] for n in range(0, 6000, 2)])
    line_up = [f"{name}:memory={memory}" for name in SEARCHING]
    results = evaluate(log, line_up, protocol="clicks").results
    assert [each.reached_limit for each in results] == [is_reached] * 3


def test_a_store_serves_all_visitors_from_one_fitted_model(tmp_path):
    fitted = Ranker().fit(log_from_sessions(visits(300)), ends=False)
    with Store(tmp_path / "shop.db", fitted) as store:
        store.learn("everyone", "7.0", session="ann")
    with Store(tmp_path / "shop.db", fitted) as store:
        served = store.predict("everyone", 20, session="ann")
    fitted.learn("7.0", session="ann")
    assert served == fitted.predict(20, session="ann")
    assert np.mean([each.action.startswith("7.") for each in served[:5]]) > 0.7
