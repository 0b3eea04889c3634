"""Breakdowns, jumps and reasons, against a loop over the library's `predict` and `learn`."""

from collections import Counter
from statistics import fmean

import pytest

from spa_core import (
    Scoring,
    breakdown,
    create,
    evaluate,
    explain_event,
    next_disagreement,
    next_miss,
    next_occurrence,
)
from tests.evaluation import naive
from tests.evaluation.naive import USERS, as_on_screen
from tests.generated import as_log, sessions
from tests.predictors import plain

LOG = as_log(*USERS)
ACTIONS = [LOG.actions[code] for code in LOG.action]


def predictions(spec, threshold):
    for user in USERS:
        predictor = create(spec)
        for session in user:
            predictor.start_session()
            for action, state in session:
                yield predictor.predict(3, threshold, state=state)
                predictor.learn(action, state=state)


def answers(spec, threshold):
    return [best[0].action if best else None for best in predictions(spec, threshold)]


@pytest.mark.parametrize("spec", ["fxl", f"{plain.__file__}:Attentive"])
def test_confusions_and_precision(spec):
    evaluation = evaluate(LOG, [spec], keep_traces=True, threshold=0.3)
    found = breakdown(evaluation.results[0], evaluation.stream, None)
    pairs = Counter(pair for pair in zip(ACTIONS, answers(spec, 0.3), strict=True) if pair[1])
    wrong = {pair: count for pair, count in pairs.items() if pair[0] != pair[1]}
    assert {(each.actual, each.predicted): each.events for each in found.confusions} == wrong
    assert found.confusions[0].events == max(wrong.values())
    for row in found.actions:
        assert row.predicted == sum(n for (_, said), n in pairs.items() if said == row.action)
        assert (row.precision or 0) * row.predicted == pytest.approx(pairs[row.action, row.action])


@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize("others", [[], sessions(7, events=12)])
def test_users_actions_and_ceiling(average, others):
    pretrain = as_log(others) if others else None
    evaluation = evaluate(
        LOG, ["fxl"], pretrain=pretrain, keep_traces=True, warmup=0.1, average=average
    )
    found = breakdown(evaluation.results[0], evaluation.stream, 4)
    users = naive.after_warmup([naive.played("fxl", user, others) for user in USERS], 0.1)
    assert found.ceiling == pytest.approx(naive.mean(users, average, lambda e: not e.is_new))
    assert [row.hit_rate for row in found.users] == pytest.approx(
        [fmean(e.credit() for e in own) for own in users]
    )
    events = [e for own in users for e in own]
    counts = Counter(e.action for e in events)
    assert [row.events for row in found.actions] == [count for _, count in counts.most_common(4)]
    for row in found.actions:
        own = [e.credit(3) for e in events if e.action == row.action]
        assert row.top_k_hit_rate == pytest.approx(fmean(own))


def test_a_breakdown_on_the_screen_stops_at_the_cursor():
    evaluation, start = evaluate(LOG, ["fxl"], keep_traces=True), int(LOG.user_bounds[1])
    for count in (0, 1, 30):
        shown = as_on_screen(evaluation, evaluation.results[0], start, start + count)
        found = breakdown(shown, evaluation.stream, None)
        assert {row.action: row.events for row in found.actions} == Counter(ACTIONS[start:][:count])


def test_jumps_both_ways():
    evaluation = evaluate(LOG, ["fxl", "ipam"], keep_traces=True, threshold=0.3)
    a, b = evaluation.results
    missed = [not (e.credit() and e.answered(0.3)) for u in USERS for e in naive.played("fxl", u)]
    differ = [x != y for x, y in zip(answers("fxl", 0.3), answers("ipam", 0.3), strict=True)]
    searches = [
        (missed, lambda *span: next_miss(a, *span)),
        (differ, lambda *span: next_disagreement(a, b, *span)),
        ([False] * len(LOG), lambda *span: next_disagreement(a, a, *span)),
        *(
            (
                [each == name for each in ACTIONS],
                lambda *span, name=name: next_occurrence(evaluation.stream, name, *span),
            )
            for name in ("a0", "a11", "never")
        ),
    ]
    for holds, search in searches:
        for position in range(0, len(LOG), 13):
            for stop, step in ((len(LOG), 1), (min(position + 3, len(LOG)), 1), (-1, -1)):
                expected = next((at for at in range(position, stop, step) if holds[at]), None)
                assert search(position, stop) == expected


@pytest.mark.parametrize("spec", ["fxl", "onisi", "active-lezi", "jacobs-blockeel"])
def test_reasons_add_up_to_what_was_predicted(spec):
    stream, expected = evaluate(LOG, [spec]).stream, list(predictions(spec, 0))
    for position in (0, 40, int(LOG.user_bounds[1]), 200, len(LOG) - 1):
        reasons = explain_event(stream, create(spec), position, Scoring(), ["never"])
        listed = reasons.explanations[: reasons.listed]
        assert [each[:2] for each in listed] == expected[position]
        assert reasons.actual == ACTIONS[position]
        assert {reasons.actual, "never"} <= {each.action for each in reasons.explanations}
        for each in reasons.explanations:
            assert sum(term.share for term in each.evidence) == pytest.approx(each.probability)
