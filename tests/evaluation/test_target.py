"""A target accuracy: each predictor's own threshold, and ranking by events answered."""

import csv

import numpy as np
import pytest

from spa_core import Scoring, create, evaluate, load_setup, read_log, save_setup, tune
from spa_core.analysis.compare import against_leader, compare, lead_verdict
from spa_core.analysis.curves import running_headline
from spa_core.analysis.sweep import sweep_parameter
from spa_core.errors import InputError
from spa_core.evaluation.holdout import at_target, middles, parts
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import stream_for
from spa_core.evaluation.statistics import estimate, units_of
from spa_core.evaluation.tally import Stretches, Tally
from spa_core.logs import log_from_columns
from spa_core.predictors.trace import Trace
from tests.cli import spa_json, spa_tui

SPECS = ["frequent", "ipam", "fxl"]


def by_user(result, threshold, *, later):
    """Each user's events, answers and hits in one part, straight from the trace."""
    trace, bounds = result.trace, result.user_bounds
    sizes = np.diff(bounds)
    is_later = np.concatenate([np.arange(size) >= int(0.7 * size) for size in sizes])
    terms = np.ones(len(trace)), trace.answered(threshold), trace.hits(threshold)
    return [np.add.reduceat(each * (is_later == later), bounds[:-1], dtype=float) for each in terms]


def promised(result, threshold):
    """Wilson's lower bound on the macro accuracy of the earlier part."""
    events, answers, hits = by_user(result, threshold, later=False)
    p, n, z = (hits / answers).mean(), (answers / events).mean() * events.sum(), 1.645
    return (p + z * z / (2 * n) - z * np.sqrt(p * (1 - p) / n + (z / n) ** 2 / 4)) / (1 + z * z / n)


def test_each_gets_its_lowest_threshold_and_the_most_answers_lead():
    evaluation = evaluate(read_log("team"), SPECS, target_accuracy=0.75, keep_traces=True)
    fxl, ipam, frequent = evaluation.ranked
    assert [each.label for each in evaluation.ranked] == ["FxL", "IPAM", "Frequent"]
    for result in (fxl, ipam):
        threshold = result.scoring.threshold
        lower = [promised(result, step / 100) for step in range(round(100 * threshold))]
        assert max(lower) < 0.75 <= promised(result, threshold)
        events, answers, hits = by_user(result, threshold, later=True)
        assert result.headline == pytest.approx((answers / events).mean())
        assert result.metrics.accuracy == pytest.approx((hits / answers).mean())
        assert result.metrics.scored == events.sum()
        assert result.users_short == (hits / answers < 0.75).sum()
        assert running_headline(result, 50, None)[1][-1] == pytest.approx(result.headline)
        assert estimate(units_of(result, result.scoring.headline)).value == pytest.approx(
            result.headline
        )
    assert (frequent.misses_target, frequent.headline, frequent.scoring.threshold) == (
        True,
        None,
        0,
    )
    assert compare(fxl, ipam).difference == pytest.approx(fxl.headline - ipam.headline)
    assert compare(fxl, ipam).verdict.startswith("In events answered at 75% accuracy, FxL beats")
    assert compare(frequent, fxl).verdict == "FxL reaches 75% accuracy, and Frequent cannot."
    for first, who in (fxl, "Only FxL"), (frequent, "No predictor"):
        verdict = lead_verdict(against_leader([frequent, first, frequent]))
        assert verdict == f"{who} reaches 75% accuracy."


def calibrated(chances, users, random):
    """A run that is right with these chances, and knows them up to a little noise."""
    size = len(chances)
    confidence = (chances + random.normal(0, 0.03, size)).clip(0.01, 1)
    missed = (random.random(size) > chances).astype(np.int32)
    trace = Trace(confidence, chances, missed, np.ones(size, np.int32))
    bounds, scoring = np.arange(users + 1) * (size // users), Scoring(target_accuracy=0.8)
    tally = Tally(Stretches.of(bounds, 0, 4096).cut(middles(bounds, scoring)), scoring, 100)
    tally.add(*tally.summed(0, trace))
    return at_target(*parts(Scored(create("fxl"), scoring, tally, trace, None, 0, size)))


@pytest.mark.parametrize(("users", "events"), [(1, 4000), (12, 500), (20, 5000)])
def test_the_luck_of_a_threshold_is_seldom_called_a_real_lead(users, events):
    """If thresholds were taken as given, half of these equals or more would be told apart."""
    random, called_real = np.random.default_rng(0), 0
    for _ in range(20):
        chances = random.beta(2, 1.3, users * events)
        called_real += compare(*(calibrated(chances, users, random) for _ in "ab")).different
    assert called_real <= 3


def test_the_thresholds_that_it_gave_are_what_is_saved(tmp_path):
    log, path = read_log("team"), tmp_path / "setup.toml"
    evaluation = evaluate(log, ["fxl:threshold=0.1", *SPECS[:2]], target_accuracy=0.75)
    with pytest.raises(InputError, match="measured_setup"):
        save_setup(evaluation.setup, path)
    save_setup(evaluation.measured_setup, path)
    saved = load_setup(path)
    fxl, _, ipam = (each.scoring.threshold for each in evaluation.results)
    assert [each.spec for each in saved.entries] == [
        f"fxl:threshold={fxl}",
        f"ipam:threshold={ipam}",
    ]


@pytest.mark.parametrize("protocol", ["personal", "pooled", "new-users", "cases"])
def test_it_chooses_and_scores_as_tune_does(protocol):
    log, scoring = read_log("team"), Scoring(protocol=protocol, warmup=0.1, target_accuracy=0.7)
    (result,) = evaluate(log, ["fxl"], scoring).results
    choice = tune(log, ["fxl"], scoring, parameters=[]).ranked[0].choice
    assert choice.threshold == result.scoring.threshold > 0
    assert choice.accuracy == pytest.approx(result.metrics.accuracy)
    assert choice.applicability == pytest.approx(result.headline)
    at = round(1000 * choice.threshold)
    assert result.threshold_curve.accuracy[at] == pytest.approx(choice.accuracy)


def changing(later_noise):
    """A routine, of whose last 30% this share is replaced by random actions."""
    random, actions = np.random.default_rng(0), np.arange(2000) % 5
    is_noise = (np.arange(2000) >= 1400) & (random.random(2000) < later_noise)
    return [f"a{each}" for each in np.where(is_noise, random.integers(0, 5, 2000), actions)]


def test_the_later_events_have_no_part_in_the_threshold():
    steady, noisy = (
        evaluate(log_from_columns(changing(noise)), ["ipam"], target_accuracy=0.8).results[0]
        for noise in (0, 0.05)
    )
    assert steady.target == noisy.target
    assert noisy.metrics.accuracy < 0.95 < steady.metrics.accuracy


def test_a_threshold_that_fails_on_the_next_events_is_not_shipped(tmp_path):
    path, page, rows = (tmp_path / name for name in ("log.txt", "report.html", "events.csv"))
    path.write_text("\n".join(changing(0.4)))
    options = path, "-p", "ipam", "--target-accuracy", "0.8"
    (result,) = spa_json("evaluate", *options, "--report", page, "--events", rows)["results"]
    assert (result["reaches_target"], result["scored"]) == (False, 600)
    assert result["best_accuracy"] == pytest.approx(result["accuracy"])
    scored = [row["scored"] for row in csv.DictReader(rows.read_text().splitlines())]
    assert scored == ["0"] * 1400 + ["1"] * 600
    for text in page.read_text(), spa_tui("tune", *options, "--parameter", "none").stdout:
        assert "no threshold to ship" in " ".join(text.split())
        assert "threshold=0" not in text
        assert "--threshold 0" not in text


def test_a_threshold_of_its_own_does_not_make_a_predictor_lose():
    results = evaluate(read_log("team"), ["fxl:threshold=0.7", "ipam", "frequent"]).results
    wary, bold, weak = results
    assert wary.headline < bold.headline
    assert not compare(bold, wary).different
    assert "hit rates cannot rank them" in compare(bold, wary).verdict
    assert "beats FxL" not in lead_verdict(against_leader(results))
    assert compare(wary, weak).different  # ahead in both accuracy and hits


def test_a_sweep_goes_by_events_answered():
    scoring = Scoring(target_accuracy=0.75)
    stream = stream_for(read_log("editor"), scoring)
    found = sweep_parameter(stream, "fxl:k=2", scoring, "k")
    assert found.best > 2
    assert found.later.headline.key == "applicability"
    hopeless = sweep_parameter(stream, "ipam", Scoring(target_accuracy=0.99), "alpha")
    assert hopeless.verdict == "No value reaches 99% accuracy on the earlier events."


def test_the_commands_take_it():
    options = "team", "-p", "frequent", "-p", "fxl", "--target-accuracy", "75%"
    frequent, fxl = spa_json("evaluate", *options)["results"]
    assert (frequent["reaches_target"], fxl["reaches_target"]) == (False, True)
    assert fxl["applicability_low"] < fxl["applicability"] < fxl["applicability_high"]
    printed = " ".join(spa_tui("evaluate", *options).stdout.split())
    assert f"with FxL, {fxl['users_short']} of 6 users fall" in printed
    assert "the figures are from the later 30%" in printed
    assert "Leave out --threshold" in spa_tui("evaluate", *options, "--threshold", "0.2").stderr
    with pytest.raises(InputError, match="none applies to typing"):
        Scoring(typing=True, target_accuracy=0.8)
