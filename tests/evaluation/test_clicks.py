"""The protocol `clicks` and folds by time: against the oracle, the library, and for leaks."""

import random

import numpy as np
import pytest

from spa_core import (
    InputError,
    Mixer,
    Scoring,
    Setup,
    advice_for,
    create,
    evaluate,
    load,
    log_from_sessions,
    read_log,
)
from spa_core.analysis.leaderboard import remarks
from spa_core.evaluation.setup import default_line_up
from spa_core.logs import log_from_columns
from tests import clicks_oracle, oracle
from tests.cli import spa_json, spa_tui

CLICKS = Scoring(protocol="clicks")
LINE_UP = default_line_up(CLICKS)
FIRST_ORDER = "fxl:k=2"


def visits(count, items=120, seed=0):
    """Short synthetic sessions, each of which wanders among neighbouring items."""
    chance = random.Random(seed)

    def visit():
        near = int(items * chance.random() ** 2)
        return [f"i{near + int(chance.expovariate(0.1))}" for _ in range(chance.randint(1, 6))]

    return [visit() for _ in range(count)]


SESSIONS = visits(600)
EARLIER, LATER = SESSIONS[:540], SESSIONS[540:]


def result_of(spec, later=LATER, earlier=EARLIER, **options):
    logs = log_from_sessions(later), log_from_sessions(earlier)
    options |= {"protocol": "clicks", "pretrain": logs[1], "keep_traces": True}
    return evaluate(logs[0], [spec], **options).results[0]


def figures_of(result):
    return {key: getattr(result.metrics, key) for key in clicks_oracle.GAINS}


def with_visitors(sessions):
    """A log whose sessions belong to seven users in turn, so that it is not in time order."""
    rows = [(f"u{n % 7}", f"s{n}", action) for n, own in enumerate(sessions) for action in own]
    user, session, action = zip(*rows, strict=True)
    return log_from_columns(action, user=user, session=session, time=range(len(rows)))


def written(path, sessions):
    rows = (f"s{n},{action}\n" for n, own in enumerate(sessions) for action in own)
    path.write_text("session,action\n" + "".join(rows))
    return path


@pytest.mark.parametrize("top_k", [None, 3, 100])
def test_first_order_counts_match_the_oracle(top_k):
    result = result_of(FIRST_ORDER, **({"top_k": top_k} if top_k else {}))
    expected = clicks_oracle.figures(EARLIER, LATER, top_k or 20)
    assert figures_of(result) == pytest.approx(expected)
    assert result.headline == result.metrics.top_k_hit_rate
    assert result.metrics.scored == sum(len(each) - 1 for each in LATER)


@pytest.mark.parametrize("make", [log_from_sessions, with_visitors])
def test_without_pretraining_the_latest_tenth_is_scored(make):
    (result,) = evaluate(make(SESSIONS), [FIRST_ORDER], protocol="clicks").results
    assert figures_of(result) == pytest.approx(clicks_oracle.figures(EARLIER, LATER))


@pytest.mark.parametrize("name", LINE_UP)
def test_a_scored_session_changes_no_other(name):
    others = [["new", *each, "newer"] for each in visits(40, seed=1)]
    alone, behind = result_of(name).trace, result_of(name, others + LATER).trace
    for column, values in alone.columns.items():
        np.testing.assert_array_equal(behind.columns[column][-len(alone) :], values)


@pytest.mark.parametrize("name", LINE_UP)
def test_renaming_the_items_changes_no_figure(name):
    def renamed(sessions):
        return [[f"x{7 * int(item[1:]) % 1009}" for item in each] for each in sessions]

    other = result_of(name, renamed(LATER), renamed(EARLIER))
    assert vars(other.metrics) == pytest.approx(vars(result_of(name).metrics))


@pytest.mark.parametrize("name", LINE_UP)
def test_what_train_ships_is_what_was_measured(name, tmp_path):
    earlier, file = written(tmp_path / "earlier.csv", EARLIER), tmp_path / "model.spa"
    assert spa_tui("train", earlier, "-p", name, "--protocol", "clicks", "-o", file).returncode == 0
    shipped, chances = load(file), []
    for number, session in enumerate(LATER):
        for place, action in enumerate(session):
            if place:
                chances.append(dict(shipped.predict(1000, session=number)).get(action, 0))
            shipped.observe(action, session=number)
    measured = result_of(name)
    assert shipped.params == measured.predictor.params
    assert chances == pytest.approx(measured.trace.probability.tolist(), rel=1e-5)


def test_k_is_the_protocols_unless_it_is_given():
    assert (CLICKS.top_k, CLICKS.under("cases").top_k, Scoring().under("clicks").top_k) == (
        20,
        3,
        20,
    )
    assert Scoring(top_k=5).under("clicks").top_k == 5
    assert Setup.of(["fxl"], Scoring(protocol="clicks", top_k=3)).arguments()[2:4] == [
        "--top-k",
        "3",
    ]
    with pytest.raises(InputError, match="from 1 to 100"):
        Scoring(top_k=101)


def test_every_command_runs_under_it(tmp_path):
    log = [written(tmp_path / "shop.csv", SESSIONS), "--protocol", "clicks"]
    pair = ["-p", "markov", "-p", FIRST_ORDER]
    expected = clicks_oracle.figures(EARLIER, LATER)["top_k_hit_rate"]
    assert spa_json("compare", *log, *pair)["comparisons"][0].keys() > {"a_top_k_hit_rate"}
    (line,) = spa_json("curve", "top-k", *log, *pair[2:])["charts"][0]["series"]
    assert line["points"][-1] == {"k": 20, "hit_rate": pytest.approx(expected)}
    assert "top-k hit rate" in spa_tui("tune", *log, "-p", "markov").stdout
    for command in ["breakdown"], ["explain"], ["sweep", "order"], ["experiment", "noise"]:
        assert spa_tui(*command, *log, "-p", "markov").returncode == 0


@pytest.mark.parametrize(
    ("sessions", "options", "message"),
    [
        ([["a", "b"]], {"protocol": "clicks"}, "only one session"),
        ([["a", "b"], ["a"]], {"protocol": "clicks"}, "only one each"),
        (SESSIONS, {"protocol": "clicks", "folds": 3}, "--folds is for"),
        (SESSIONS, {"protocol": "new-users", "folds": "time"}, "divides sessions"),
    ],
)
def test_what_cannot_be_split_is_refused(sessions, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(log_from_sessions(sessions), ["markov"], **options)


def test_folds_by_time_score_the_latest_fifth():
    literal, earned = oracle.PREDICTORS["markov"](), []
    for session in SESSIONS[:480]:
        literal.start_session()
        for action in *session, "(end)":
            literal.learn(action, None)
    for session in SESSIONS[480:]:
        literal.history = [oracle.START]
        for action, following in zip(session, [*session[1:], "(end)"], strict=True):
            literal.history.append(action)
            earned.append(oracle.credit(literal.scores(None), following))
    (result,) = evaluate(
        with_visitors(SESSIONS), ["markov"], protocol="cases", folds="time"
    ).results
    assert (result.metrics.scored, result.headline) == (len(earned), pytest.approx(np.mean(earned)))


def test_users_without_a_late_session_are_left_out():
    log = log_from_columns([*"ab" * 5], user=[*"uuuuuuuuvv"], session=[*"1122334455"])
    stream = evaluate(log, ["markov"], protocol="cases", folds="time").stream
    assert stream.users_in(log) == ["v"]


def test_it_is_suggested_for_many_actions_in_short_sessions():
    shop = log_from_sessions(visits(900, items=5000))
    assert [each.topic for each in advice_for(shop, Scoring(protocol="cases"))] == ["clicks"]
    assert advice_for(shop, CLICKS) == advice_for(log_from_sessions(SESSIONS), Scoring()) == []


def test_cases_says_when_most_hits_are_ends():
    shop = evaluate(log_from_sessions(SESSIONS), ["frequent"], protocol="cases")
    assert "100% of Frequent's hits only say that a session is over" in remarks(shop)
    assert remarks(evaluate(read_log("form"), ["markov"], protocol="cases")) == ""


@pytest.mark.parametrize("protocol", ["pooled", "cases", "clicks"])
def test_a_shared_model_has_a_larger_limit_unless_one_is_given(protocol):
    setup = Setup.of(["mixer", "mixer:memory=24", Mixer(rate=0.1)], Scoring(protocol=protocol))
    assert [each.predictor.params["memory"] for each in setup.entries] == [256, 24, 256]
    assert setup.labels == ["Mixer", "Mixer memory=24", "Mixer rate=0.1"]
    assert [create(each.spec).params for each in setup.entries] == [
        each.predictor.params for each in setup.entries
    ]
    again = Setup.of([each.spec for each in setup.entries], setup.scoring)
    assert again.labels == setup.labels
    personal = Setup(setup.entries, Scoring())
    assert [each.predictor.params["memory"] for each in personal.entries] == [24, 24, 24]
    assert setup.entries[0].predictor.with_params(rate=0.1).label == "Mixer rate=0.1"


@pytest.mark.parametrize(
    "command", ["tune --parameter none", "breakdown", "curve top-k", "sweep memory"]
)
def test_commands_without_a_leaderboard_note_a_limit(command, tmp_path):
    log = written(tmp_path / "shop.csv", SESSIONS)
    assert "reached its limit" in spa_tui(*command.split(), log, "-p", "mixer:memory=1").stderr


def test_fit_has_the_limit_of_a_shared_model():
    log = log_from_sessions(LATER[:9])
    assert [Mixer(**own).fit(log).params["memory"] for own in ({}, {"memory": 24})] == [256, 24]


@pytest.mark.parametrize("protocol", ["personal", "pooled", "clicks"])
def test_a_result_says_when_its_limit_was_reached(protocol):
    evaluation = evaluate(
        log_from_sessions(SESSIONS), ["mixer:memory=1", "mixer"], protocol=protocol
    )
    assert [each.as_dict()["reached_memory_limit"] for each in evaluation.results] == [True, False]
    assert remarks(evaluation).startswith("Mixer memory=1 reached its limit of 1 MB")
