from dataclasses import replace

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
from spa_core.analysis.compare import against_first, brief_verdicts, step_down
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.tally import Stretches, Tally
from spa_core.predictors.trace import Trace
from tests.generated import as_log, sessions


def moody(lengths, average, chance, lead=0):
    """A run whose hit rate varies by user and drifts in spells of 25 events, about a mean of ½."""
    bounds = np.cumsum([0, *lengths])
    spells = np.repeat(chance.uniform(-0.3, 0.3, bounds[-1] // 25 + 1), 25)[: bounds[-1]]
    talents = np.repeat(chance.normal(0, 0.05, len(lengths)), lengths) * (len(lengths) > 1)
    trace = Trace.zeros(bounds[-1])
    trace.confidence[:], trace.tied[:] = (
        1,
        chance.random(bounds[-1]) < 0.5 + lead + spells + talents,
    )
    tally = Tally(Stretches.of(bounds, 0, 2048), Scoring(), 1)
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


def tables(leads, lengths, count):
    chance = np.random.default_rng(2)
    for _ in range(count):
        yield against_leader([moody(lengths, "macro", chance, lead) for lead in leads])


@pytest.mark.parametrize("lengths", [[6400], [200] * 4, [50] * 20])
def test_of_nine_equals_the_leader_is_called_better_than_any_at_most_1_time_in_20(lengths):
    found = list(tables([0] * 9, lengths, 200))
    assert np.mean([any(each.different for each in table) for table in found]) <= 0.08
    assert all(each.different == (each.low > 0) for table in found for each in table)


def test_a_real_lead_over_eight_others_is_found():
    found = tables([0.12] + [0] * 8, [3200], 60)
    assert np.mean([all(each.different for each in table) for table in found]) >= 0.9


@pytest.mark.parametrize("means", [[0] * 3, [0] * 9, [0, 0, -9, -9], [0, 0, 0, -1, -2, -9]])
@pytest.mark.parametrize("spreads", [(1, 1), (0.1, 3)])
def test_false_leads_are_held_to_5_percent_whatever_the_others_do(means, spreads):
    means, scales = np.array(means), np.geomspace(*spreads, len(means))
    draws = np.random.default_rng(3).normal(means, scales, (4000, len(means)))
    leaders = draws.argmax(axis=1)
    gaps = (draws.max(axis=1)[:, None] - draws) / np.hypot(scales, scales[leaders, None])
    wrong = 0
    for leader, chances in zip(leaders, 2 * stats.norm.sf(gaps), strict=True):
        adjusted, _ = step_down({at: p for at, p in enumerate(chances) if at != leader})
        wrong += any(p < 0.05 and means[at] >= means[leader] for at, p in adjusted.items())
    assert wrong / len(draws) <= 0.057  # 5%, and two standard errors


def test_beaten_rivals_cost_the_leader_nothing():
    assert step_down({1: 0.04, 2: 0.03, 3: 0.02}) == ({1: 0.04, 2: 0.04, 3: 0.04}, 0.05)
    adjusted, level = step_down({1: 0.5, 2: 0.02, 3: 0.001})
    assert adjusted == pytest.approx({1: 0.5, 2: 0.06, 3: 0.006})
    assert level == pytest.approx(0.05 / 3)


def test_a_pair_with_the_leader_reads_the_same_from_either_side():
    line_up = evaluate(generate(length=400, noise=0.4), ["fxl", "ipam", "markov", "recent"]).ranked
    for place, expected in enumerate(against_leader(line_up), 1):
        turned = line_up[place:] + line_up[:place]
        found = against_first(turned, [each.label for each in turned])
        assert expected.verdict in [each.verdict for each in found]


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
    assert all(each.endswith("real for these users only.") for each in brief_verdicts([found]))


def test_a_brief_verdict_calls_a_lead_real_only_if_it_holds_against_all():
    real = compare(*evaluate(generate(), ["fxl", "frequent"]).results)
    chance = replace(real, b="Other", p_value=0.3)
    for comparisons, ending in [
        ([real, real], "the lead is real."),
        ([chance, real], "it could be chance."),
        ([real, chance], "but may not beat Other."),
    ]:
        wordings = brief_verdicts(comparisons)
        assert all(each.endswith(ending) and real.gap_text in each for each in wordings)
    assert brief_verdicts([replace(real, doubt="Misread.")])[0].startswith("No lead is called real")


def test_all_that_are_level_with_the_leader_are_named():
    results = evaluate(generate(), ["frequent", "fxl", "fxl", "fxl"]).results
    verdict = lead_verdict(against_leader(results))
    assert verdict.startswith("FxL and FxL #2 are indistinguishable")
    assert verdict.endswith("Nor can FxL be told from FxL #3.")


def test_runs_over_different_events_are_refused():
    a, b = (evaluate(generate(), ["fxl"], warmup=share).results[0] for share in (0, 0.2))
    with pytest.raises(InputError, match="same events"):
        compare(a, b)
