"""Each claim's judge, on made-up figures whose answer is known and on real runs."""

import numpy as np
import pytest

from spa_core import Scoring, compare, evaluate, experiment, generate, log_from_sessions
from spa_core.analysis.claims import CLAIMS, THRESHOLDS, Observation
from spa_core.analysis.experiments import EXPERIMENTS, NOISE_LEVELS
from spa_core.evaluation.statistics import Units
from spa_core.predictors.registry import PUBLISHED

PAYS, BEST = CLAIMS["applicability"]
DECAYS, LEAD_IN_NOISE = CLAIMS["noise"]
(MEMORY,) = CLAIMS["cost"]
RANKINGS = [BEST, *CLAIMS["size"], *CLAIMS["repeats"], LEAD_IN_NOISE]
AS_IN_THE_PAPER = dict(zip(PUBLISHED, [0.3, 0.4, 0.4, 0.5, 0.6, 0.6], strict=True))


def observed(rate, places=(0.0, 0.1, 0.2), *, users=40, spread=0.005, seed=0, **fields):
    """`rate` and each of the `fields` give a value for a predictor's name and a place."""
    chance = np.random.default_rng(seed)

    def observation(name, x):
        wholes = np.full(users, 1000.0)
        parts = wholes * chance.normal(rate(name, x), spread, users)
        units = Units("user", parts, wholes, 1000 * users, "macro", np.zeros(users), 0.0)
        usual = Observation(name, units, units, 1 - x, None, 0, "")
        return usual._replace(**{field: value(name, x) for field, value in fields.items()})

    return {name: {x: observation(name, x) for x in places} for name in PUBLISHED}


def with_onisi(rate, at=None):
    return lambda name, x: rate if name == "onisi" and at in (None, x) else AS_IN_THE_PAPER[name]


@pytest.mark.parametrize("claim", RANKINGS)
@pytest.mark.parametrize(
    ("runs", "verdict", "words"),
    [
        (observed(with_onisi(0.4)), "holds", "At the closest"),
        (observed(with_onisi(0.55, at=0)), "differs", "onisi leads active-lezi by 5."),
        (observed(with_onisi(0.503), spread=0.0001), "unclear", "by 0.3 ± 0.0 points"),
        (observed(with_onisi(0.497), spread=0.0001), "unclear", "by 0.3 ± 0.0 points"),
        (observed(with_onisi(0.4), users=2, spread=0.1), "unclear", "could be chance"),
        (observed(with_onisi(0.4), users=1), "unclear", "too few events"),
        (observed(with_onisi(0.55), accuracy_at=with_onisi(0.4)), "unclear", "trails in accuracy"),
        (observed(with_onisi(0.4), doubt=lambda *_: "It is misread."), "unclear", "misread"),
    ],
)
def test_a_ranking_is_judged(claim, runs, verdict, words):
    judgment = claim.judged(runs)
    assert judgment.verdict == verdict and words in judgment.reason


def test_a_ranking_survives_a_near_tie_in_one_place_but_not_a_wide_one():
    runs = observed(with_onisi(0.5, at=0.1))
    judgment = LEAD_IN_NOISE.judged(runs)
    assert judgment.verdict == "holds" and "near tie at 10% noise" in judgment.reason
    runs["onisi"][0.1] = observed(with_onisi(0.5), spread=0.1)["onisi"][0.1]
    assert LEAD_IN_NOISE.judged(runs).verdict == "unclear"


def test_equal_predictors_seldom_differ_and_never_hold():
    runs = (observed(lambda *_: 0.5, NOISE_LEVELS, spread=0.05, seed=seed) for seed in range(60))
    verdicts = [LEAD_IN_NOISE.judged(each).verdict for each in runs]
    assert verdicts.count("differs") <= 4 and "holds" not in verdicts


@pytest.mark.parametrize(("claim", "direction"), [(PAYS, 1), (DECAYS, -1)])
@pytest.mark.parametrize(
    ("moves", "users", "verdict", "words"),
    [
        ([0, 0.05, 0.1], 40, "holds", "and the others"),
        ([0, 0.1, 0.08], 40, "holds", "fxl turns back by"),
        ([0, 0.1, 0.02], 40, "differs", "fxl's"),
        ([0, -0.05, -0.1], 40, "differs", "fxl's"),
        ([0, 0.001, 0.002], 40, "unclear", "near tie"),
        ([0, 0.05, 0.1], 1, "unclear", "too few events"),
    ],
)
def test_a_trend_is_judged(claim, direction, moves, users, verdict, words):
    def rate(name, x):
        return 0.5 + direction * (moves[round(10 * x)] if name == "fxl" else x)

    judgment = claim.judged(observed(rate, users=users))
    assert judgment.verdict == verdict and words in judgment.reason


@pytest.mark.parametrize("answered", [1.0, 0.05])
def test_a_threshold_must_leave_fewer_answers_but_not_too_few(answered):
    runs = observed(lambda _, x: x, THRESHOLDS, applicability=lambda _, x: answered if x else 1.0)
    assert PAYS.judged(runs).verdict == "unclear"


@pytest.mark.parametrize(
    ("fxl", "lezi", "last", "verdict"),
    [
        (1.1, 9, 10_000, "holds"),
        (1.1, 1.1, 10_000, "differs"),
        (4, 9, 10_000, "unclear"),
        (1.1, 1.7, 10_000, "unclear"),
        (1.1, 9, 5000, "unclear"),
    ],
)
def test_the_growth_of_memory_is_judged(fxl, lezi, last, verdict):
    def memory(name, x):
        times = 1 if x == 1000 else fxl if name == "fxl" else lezi
        return times * 1e6

    assert MEMORY.judged(observed(lambda *_: 0.5, (1000, last), memory=memory)).verdict == verdict


def test_a_judgment_s_figures_are_those_of_the_paired_test():
    log = generate(length=3000, users=6, noise=0.1)
    results = {each.label: each for each in evaluate(log, "published", warmup=0.2).results}
    reason = experiment("applicability", log, "published").judgments[1].reason
    ahead, behind = reason.removeprefix("At the closest, ").split(" by ")[0].split(" leads ")
    test = compare(results[ahead], results[behind])
    assert f"{100 * test.difference:.1f} ± {100 * test.gap.margin:.1f} points" in reason


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name != "repeats"])
@pytest.mark.parametrize("actions", ["a", "abcabcabcabc"])
def test_a_tiny_log_decides_nothing(name, actions):
    found = experiment(name, log_from_sessions([list(actions)]), "published")
    assert [each.verdict for each in found.judgments] == ["unclear"] * len(CLAIMS[name])


@pytest.mark.parametrize(
    ("line_up", "scoring"),
    [
        (PUBLISHED[1:], None),
        ([*PUBLISHED[1:], "ipam:alpha=0.5"], None),
        (["published:threshold=0.3"], None),
        (["published"], Scoring(target_accuracy=0.8)),
    ],
)
def test_only_the_paper_s_own_set_up_is_judged(line_up, scoring):
    found = experiment("applicability", generate(length=300), line_up, scoring)
    assert all("-p published" in each.reason for each in found.judgments)
