"""Each protocol against its literal definition, against the library, and for leaks."""

import json
import random
from itertools import zip_longest
from statistics import fmean

import numpy as np
import pytest

from spa_core import END, InputError, create, evaluate, explain_event, load, read_log
from spa_core.analysis.breakdown import ceiling
from spa_core.logs import log_from_columns
from spa_core.predictors.built_in import BUILT_IN
from tests import oracle
from tests.cli import spa_tui
from tests.generated import interleaved, sessions

LITERAL = ["fxl", "markov", "onisi", "adaptive-fxl"]


def rows_of(users=6, events=90):
    """(user, session, time, state, action, who) in time order. Users and sessions overlap."""
    chance = random.Random(0)
    own = [
        [(f"u{user}", session, state, action) for action, state, session in interleaved(played, 2)]
        for user in range(users)
        for played in [sessions(user % 2, 900, states=2)[user // 2 * 9 :][: events // 15]]
    ]
    mixed = [row for rows in zip_longest(*own) for row in rows if row]
    return [(*row[:2], turn // 2, *row[2:], chance.choice("xy")) for turn, row in enumerate(mixed)]


def log_of(rows):
    user, session, time, state, action, who = zip(*rows, strict=True)
    columns = {"user": user, "session": session, "time": time, "state": state}
    return log_from_columns(action, **columns, context={"who": who})


ROWS = rows_of()
USERS = list(dict.fromkeys(row[0] for row in ROWS))
CASES = [
    [row for row in ROWS if row[:2] == key]
    for key in sorted(dict.fromkeys(row[:2] for row in ROWS), key=lambda key: USERS.index(key[0]))
]


def credits(literal, rows):
    """Play rows through a literal predictor, each session with its own history."""
    histories, earned = {}, []
    for user, session, _, state, action, _ in rows:
        literal.history = histories.setdefault((user, session), [oracle.START])
        earned.append(oracle.credit(literal.scores(state), action))
        literal.learn(action, state)
    return earned


def result_of(predictor, rows=ROWS, **options):
    return evaluate(log_of(rows), [predictor], keep_traces=True, **options).results[0]


@pytest.mark.parametrize("first", [None, 20])
@pytest.mark.parametrize("name", LITERAL)
def test_pooled_is_one_model_with_figures_by_user(name, first):
    earned = list(zip(ROWS, credits(oracle.PREDICTORS[name](), ROWS), strict=True))
    by_user = [[credit for row, credit in earned if row[0] == user][:first] for user in USERS]
    result = result_of(name, protocol="pooled", first=first)
    assert result.metrics.hit_rate == pytest.approx(fmean(map(fmean, by_user)))


@pytest.mark.parametrize("first", [None, 20])
@pytest.mark.parametrize("name", LITERAL)
def test_new_users_start_from_the_other_folds(name, first):
    rates = []
    for number, user in enumerate(USERS):
        literal = oracle.PREDICTORS[name]()
        for other in (each for n, each in enumerate(USERS) if n % 4 != number % 4):
            credits(literal, [row for row in ROWS if row[0] == other])
        rates.append(fmean(credits(literal, [row for row in ROWS if row[0] == user])[:first]))
    result = result_of(name, protocol="new-users", folds=4, first=first)
    assert result.metrics.hit_rate == pytest.approx(fmean(rates))


def ended(case):
    return [*case, (*case[-1][:4], END, "")]


@pytest.mark.parametrize("name", LITERAL)
def test_cases_are_scored_by_a_frozen_model_of_the_others(name):
    earned = []
    for number, case in enumerate(CASES):
        literal = oracle.PREDICTORS[name]()
        for other in (each for n, each in enumerate(CASES) if n % 3 != number % 3):
            credits(literal, ended(other))
        literal.history = [oracle.START]
        for given, coming in zip(case, ended(case)[1:], strict=True):
            literal.history.append(given[3:5] if name == "onisi" else given[4])
            earned.append(oracle.credit(literal.scores(coming[3]), coming[4]))
    result = result_of(name, protocol="cases", folds=3)
    assert result.trace.credit().tolist() == pytest.approx(earned)
    assert result.metrics.hit_rate == pytest.approx(fmean(earned))


def keywords(row):
    return {"state": row[3], "time": row[2], "context": {"who": row[5]}, "session": row[0] + row[1]}


def confidence(predictor, row):
    best = predictor.predict(1, state=row[3], session=row[0] + row[1])
    return best[0].probability if best else 0


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_fitted_predictor_that_only_observes_gives_the_figures_of_cases(kind, tmp_path):
    training = [row for number, case in enumerate(CASES) if number % 3 for row in case]
    kind().compile().fit(log_of(training)).save(tmp_path / "model")
    predictor, confidences = load(tmp_path / "model"), []
    for case in CASES[::3]:
        for given, coming in zip(case, ended(case)[1:], strict=True):
            predictor.observe(given[4], **keywords(given))
            confidences.append(confidence(predictor, coming))
    in_fold = np.repeat(np.arange(len(CASES)) % 3 == 0, list(map(len, CASES)))
    measured = result_of(kind(), protocol="cases", folds=3).trace.confidence[in_fold]
    assert measured.tolist() == pytest.approx(confidences, rel=1e-9)


@pytest.mark.parametrize("kind", BUILT_IN)
def test_one_predictor_for_everyone_gives_the_figures_of_pooled(kind):
    predictor, by_user = kind().compile(), {user: [] for user in USERS}
    for row in ROWS:
        by_user[row[0]].append(confidence(predictor, row))
        predictor.learn(row[4], **keywords(row))
    looped = [each for user in USERS for each in by_user[user]]
    assert result_of(kind(), protocol="pooled").trace.confidence.tolist() == pytest.approx(looped)


class Learner:
    """It has no `observe` and no `session`, and predicts the commonest actions."""

    def __init__(self):
        self.counts = {}

    def learn(self, action):
        self.counts[action] = self.counts.get(action, 0) + 1

    def predict(self):
        return self.counts


@pytest.mark.parametrize("kind", [*BUILT_IN, Learner])
def test_a_scored_case_changes_no_other(kind):
    changed = [(*row[:3], "odd", f"new {row[2] % 3}", "z") for row in CASES[0]]
    before, after = (
        result_of(create(kind).compile(), rows, protocol="cases", folds=3).trace
        for rows in (
            [row for case in (first, *CASES[1:]) for row in case] for first in (CASES[0], changed)
        )
    )
    others = np.repeat([n > 0 and n % 3 == 0 for n in range(len(CASES))], list(map(len, CASES)))
    assert before.probability[others].tolist() == after.probability[others].tolist()
    assert before.probability[: len(changed)].tolist() != after.probability[: len(changed)].tolist()


@pytest.mark.parametrize("protocol", ["personal", "pooled", "new-users", "cases"])
@pytest.mark.parametrize("name", ["mixer", "access-rank"])
def test_nothing_of_the_coming_event_but_its_state_is_reached(name, protocol):
    """The very last event gets another action, time and context."""
    last = ROWS[-1]
    logs = ROWS, [*ROWS[:-1], (*last[:2], last[2] + 1e6, last[3], "other", "z")]
    confidences = []
    for rows in logs:
        evaluation = evaluate(log_of(rows), [name], protocol=protocol, keep_traces=True)
        in_log = evaluation.stream.in_log(np.arange(len(rows)))
        position = np.flatnonzero(evaluation.log.row[in_log] == len(rows) - 1)[0]
        confidences.append(evaluation.results[0].trace.confidence[position])
    assert confidences[0] == confidences[1] > 0


@pytest.mark.parametrize("protocol", ["pooled", "new-users", "cases"])
@pytest.mark.parametrize("predictor", ["fxl", "mixer", Learner])
def test_an_explanation_is_of_the_prediction_that_was_scored(predictor, protocol):
    evaluation = evaluate(log_of(ROWS), [predictor], protocol=protocol, keep_traces=True)
    (result,), stream = evaluation.results, evaluation.stream
    for position in 0, 1, 130, int(stream.user_bounds[3]), len(stream) - 1:
        reasons = explain_event(stream, result.predictor, position)
        own = next(each for each in reasons.explanations if each.action == reasons.actual)
        assert own.probability == pytest.approx(result.trace.probability[position], rel=1e-6)
    assert result.metrics.hit_rate <= ceiling(result, stream) <= 1


@pytest.mark.parametrize("protocol", ["new-users", "cases"])
def test_a_pretraining_log_takes_the_place_of_folds(protocol):
    own, others = ([row for row in ROWS if (row[0] == "u0") == is_own] for is_own in (True, False))
    given = evaluate(
        log_of(own), ["fxl"], protocol=protocol, pretrain=log_of(others), keep_traces=True
    )
    fold = ["scored" if row[0] == "u0" else "training" for row in ROWS]
    user, session, time, state, action, _ = zip(*ROWS, strict=True)
    log = log_from_columns(
        action, user=user, session=session, time=time, state=state, context={"part": fold}
    )
    folded = evaluate(log, ["fxl"], protocol=protocol, folds="part", keep_traces=True)
    probabilities = [each.results[0].trace.probability[: len(own)] for each in (given, folded)]
    assert probabilities[0].tolist() == probabilities[1].tolist()
    assert not folded.stream.pretraining_names.contexts.columns.names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "frozen"}, "one of personal, pooled"),
        ({"protocol": "cases", "folds": 1}, "2 or more"),
        ({"protocol": "cases", "folds": "who"}, "must lie in one fold"),
        ({"protocol": "cases", "folds": "part"}, "fold_column"),
        ({"folds": 3}, "--protocol new-users or cases"),
        ({"first": 0}, "1 or more"),
    ],
)
def test_impossible_protocols_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        result_of("fxl", **options)


def test_one_user_cannot_be_a_new_user_among_others():
    with pytest.raises(InputError, match=r"only one user.*--pretrain"):
        evaluate(read_log("editor"), ["fxl"], protocol="new-users")


@pytest.mark.parametrize("column", ["fold", "part"])
def test_the_command_takes_folds_from_a_column(tmp_path, column):
    lines = [f"{n},{n % 3},{row[3]},{row[4]}" for n, case in enumerate(CASES) for row in case]
    (tmp_path / "log.csv").write_text("\n".join([f"case,{column},state,action", *lines]))
    options = "--protocol", "cases", "--folds", column, "-p", "onisi", "--json"
    printed = json.loads(spa_tui("evaluate", tmp_path / "log.csv", *options).stdout)
    expected = result_of("onisi", protocol="cases", folds=3).metrics.hit_rate
    assert printed["results"][0]["hit_rate"] == pytest.approx(expected)
