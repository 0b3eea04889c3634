from statistics import fmean

import numpy as np
import pytest

from spa_core import InputError, evaluate, generate
from spa_core.predictors.questions import QUESTIONS
from tests.evaluation import naive
from tests.evaluation.naive import USERS
from tests.generated import as_log, sessions

NAMES = ["fxl", "ipam", "frequent"]
averages = pytest.mark.parametrize("average", ["macro", "micro"])


def assert_figures(result, users, *options):
    found = vars(result.metrics)
    assert found.pop("scored") == sum(map(len, users))
    for question in QUESTIONS.keys() - {"next"}:
        assert {found.pop(figure.key) for figure in QUESTIONS[question].figures} == {None}
    assert found == pytest.approx(naive.figures(users, *options))


@averages
@pytest.mark.parametrize(
    ("threshold", "top_k"), [(0, 3), (0.5, 1), (0.3333, 10), (0.257, 2), (1, 3)]
)
def test_figures_match_their_definitions(average, threshold, top_k):
    options = {"average": average, "threshold": threshold, "top_k": top_k}
    evaluation = evaluate(as_log(*USERS), NAMES, warmup=0.2, **options)
    for name, result in zip(NAMES, evaluation.results, strict=True):
        users = naive.after_warmup([naive.played(name, user) for user in USERS], 0.2)
        assert_figures(result, users, average, threshold, top_k)


@averages
@pytest.mark.parametrize("name", ["fxl", "ipam"])
def test_figures_at_an_applicability(average, name):
    users = [
        np.array([(e.confidence, e.credit(), e.scores.get(e.action, 0)) for e in events])
        for events in (naive.played(name, user) for user in USERS)
    ]
    groups, points = users if average == "macro" else [np.concatenate(users)], []
    for threshold in np.arange(1000, -1, -1) / 1000:
        answers = [own[own[:, 0] >= max(threshold * (1 - 1e-9), 1e-300)] for own in groups]
        if means := [own[:, 1:].mean(axis=0) for own in answers if len(own)]:
            share = fmean(len(a) / len(own) for a, own in zip(answers, groups, strict=True))
            points.append((share, *np.mean(means, axis=0)))
    reached, accuracy, probability = np.array(points).T
    for wanted in (0.3, 0.6, 0.85):
        (result,) = evaluate(as_log(*USERS), [name], average=average, applicability=wanted).results
        assert result.accuracy_at == pytest.approx(np.interp(wanted, reached, accuracy))
        assert result.probability_at == pytest.approx(np.interp(wanted, reached, probability))


def test_an_applicability_that_is_never_reached_is_undefined():
    (result,) = evaluate(as_log(*USERS), ["fxl"], applicability=0.999).results
    assert result.as_dict()["accuracy_at"] is None


def test_calibration_error():
    events = [e for user in USERS for e in naive.played("fxl", user) if e.scores]
    bins = [[e for e in events if min(int(e.confidence * 10 + 1e-7), 9) == n] for n in range(10)]
    gaps = [abs(fmean(e.credit() - e.confidence for e in own)) * len(own) for own in bins if own]
    (result,) = evaluate(as_log(*USERS), ["fxl:threshold=0.45"]).results
    assert result.as_dict()["calibration_error"] == pytest.approx(sum(gaps) / len(events))


def test_pretraining_is_learning_first():
    others = [sessions(8, events=150, states=2), sessions(9, events=90, states=3)]
    evaluation = evaluate(as_log(*USERS), [*NAMES, "onisi"], pretrain=as_log(*others))
    for result in evaluation.results:
        users = [naive.played(result.predictor.name, user, others[0] + others[1]) for user in USERS]
        assert_figures(result, users, "macro", 0)


def test_pretraining_on_the_scored_log_is_refused():
    with pytest.raises(InputError, match="other users"):
        evaluate(as_log(*USERS), ["fxl"], pretrain=as_log(*USERS))


@averages
def test_a_log_of_several_batches_gives_what_one_tally_does(average):
    log = generate(length=900, users=160, noise=0.2)
    evaluation = evaluate(
        log, ["fxl"], keep_traces=True, average=average, warmup=0.1, threshold=0.4
    )
    (result,) = evaluation.results
    whole = naive.as_on_screen(evaluation, result, 0, len(log))
    assert vars(result.metrics) == pytest.approx(vars(whole.metrics))
    assert result.calibration.error == pytest.approx(whole.calibration.error)
    assert np.allclose(
        np.array(result.threshold_curve)[:, ::10], whole.threshold_curve, atol=1e-6, equal_nan=True
    )


def test_a_watcher_sees_traces_that_are_then_dropped():
    seen = []
    evaluation = evaluate(as_log(*USERS), NAMES, watch=lambda r: seen.append(len(r.trace)))
    assert seen == [len(evaluation.log)] * 3
    assert [result.trace for result in evaluation.results] == [None] * 3


def test_twins_get_different_labels():
    specs = ["fxl", "fxl:k=3", "fxl:threshold=0.4", "fxl"]
    labels = [result.label for result in evaluate(as_log(*USERS), specs).results]
    assert labels == ["FxL", "FxL k=3", "FxL t=0.4", "FxL #2"]
