import numpy as np
import pytest
from scipy import stats

from spa_core import (
    FxL,
    InputError,
    Scoring,
    against_leader,
    compare,
    evaluate,
    generate,
    lead_verdict,
)
from spa_core.analysis.breakdown import user_rows
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.tally import Stretches, Tally
from spa_core.evaluation.trace import Trace
from tests.generated import as_log, sessions


def moody(lengths, average, chance):
    """A run whose hit rate varies by user and drifts in spells of 25 events, about a mean of ½."""
    bounds = np.cumsum([0, *lengths])
    spells = np.repeat(chance.uniform(-0.3, 0.3, bounds[-1] // 25 + 1), 25)[: bounds[-1]]
    talents = np.repeat(chance.normal(0, 0.05, len(lengths)), lengths) * (len(lengths) > 1)
    trace = Trace.zeros(bounds[-1])
    trace.confidence[:], trace.tied[:] = 1, chance.random(bounds[-1]) < 0.5 + spells + talents
    tally = Tally(Stretches.of(bounds, 0, 2048), 3, 0, 1)
    tally.add(*tally.summed(0, trace))
    return Scored(FxL(), Scoring(average=average), tally, trace, None, 0, int(bounds[-1]))


@pytest.mark.parametrize(
    ("lengths", "average", "least"),
    [
        ([3000], "macro", 0.025),
        ([400] * 2, "macro", 0.02),
        ([400] * 3, "macro", 0.025),
        ([200, 300, 400, 500, 900], "macro", 0.025),
        ([100] * 30, "micro", 0.025),
        ([3000, 100, 100, 200], "micro", 0),
    ],
)
def test_equals_whose_events_depend_on_each_other_differ_1_time_in_20(lengths, average, least):
    chance = np.random.default_rng(1)
    pairs = ([moody(lengths, average, chance) for _ in "ab"] for _ in range(400))
    assert least <= np.mean([compare(*pair).different for pair in pairs]) <= 0.08


@pytest.mark.parametrize("users", [1, 4])
def test_on_random_actions_predictors_differ_1_time_in_20(users):
    logs = (generate(length=600, users=users, alphabet=4, filler=1, seed=n) for n in range(200))
    verdicts = [compare(*evaluate(log, ["markov", "recent"]).results) for log in logs]
    assert 0.02 <= np.mean([each.different for each in verdicts]) <= 0.085


def test_over_users_it_is_the_paired_t_test():
    a, b = evaluate(generate(length=300, users=12, noise=0.2), ["fxl", "markov"]).results
    expected = stats.ttest_rel(*([row.hit_rate for row in user_rows(each)] for each in (a, b)))
    found = compare(a, b)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=1e-6)


def test_the_verdict_names_the_leader_whichever_comes_first():
    a, b = evaluate(generate(), ["frequent", "fxl"]).results
    assert compare(a, b).verdict == compare(b, a).verdict
    assert compare(a, b).verdict.startswith("FxL beats Frequent by ")
    assert compare(a, b).verdict.endswith("the lead is real.")


def test_two_users_are_not_taken_for_everybody():
    log = as_log(sessions(1, 1000, noise=0), sessions(2, 1000, noise=0.9))
    found = compare(*evaluate(log, ["markov", "frequent"]).results)
    assert not found.different
    assert "for these users, but for people in general" in found.verdict


def test_all_that_are_level_with_the_leader_are_named():
    results = evaluate(generate(), ["frequent", "fxl", "fxl", "fxl"]).results
    verdict = lead_verdict(against_leader(results))
    assert verdict.startswith("FxL and FxL #2 are indistinguishable")
    assert verdict.endswith("Nor can FxL be told from FxL #3.")


def test_runs_over_different_events_are_refused():
    a, b = (evaluate(generate(), ["fxl"], warmup=share).results[0] for share in (0, 0.2))
    with pytest.raises(InputError, match="same events"):
        compare(a, b)
