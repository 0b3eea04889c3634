from dataclasses import replace

import pytest

from spa_core import tasks
from spa_core.errors import InputError
from spa_core.tasks import RECOGNIZERS, Sampling, TaskData, Trial
from spa_core.tasks.validation import Folds
from tests.tasks.made_up import symbol_trials, trace_trials


@pytest.mark.parametrize("recipe", [*RECOGNIZERS, "crf:min_count=3,c=10"])
@pytest.mark.parametrize("make", [symbol_trials, trace_trials])
def test_a_fold_says_what_a_model_of_the_other_trials_would(recipe, make):
    """So nothing leaks from the trials left out: not areas, features or a warm start."""
    data = make()
    (outcome,) = tasks.evaluate(data, [recipe], folds=4).outcomes
    for fold in range(4):
        others = [trial for index, trial in enumerate(data.trials) if index % 4 != fold]
        cold = tasks.train(TaskData("", others), recipe).recognize(data.trials[fold])
        assert outcome.verdicts[fold][-1].task == cold.task
        assert outcome.verdicts[fold][-1].probabilities == pytest.approx(
            cold.probabilities, abs=1e-4
        )


@pytest.mark.parametrize("name", RECOGNIZERS)
def test_a_task_with_one_trial_is_never_recognised(name):
    lone = Trial("lone", "rare", columns=(list("zzzz"),))
    (result,) = tasks.evaluate(TaskData("", [*symbol_trials().trials, lone]), [name]).as_dict()[
        "results"
    ]
    assert {"task": "rare", "samples": 1, "errors": 1, "rate": 0} in result["per_task"]
    assert result["misjudged"][-1]["departures"] == []


@pytest.mark.parametrize("name", RECOGNIZERS)
def test_early_verdicts_do_not_see_the_rest(name):
    data = trace_trials()
    moves = data.trials[0].trace
    x = moves.x.copy()
    x[moves.time_ms > moves.duration_ms / 2] += 600
    other = TaskData("", [replace(data.trials[0], trace=replace(moves, x=x)), *data.trials[1:]])
    one, two = (
        tasks.evaluate(each, [name], Sampling(dt_ms=50), folds=2).outcomes[0].verdicts[0]
        for each in (data, other)
    )
    assert one[:2] == two[:2]
    assert one[2] != two[2]


def test_how_trials_are_split():
    assert Folds(symbol_trials()).count == 12
    assert Folds(symbol_trials(each=67, length=1)).count == 10
    assert Folds(symbol_trials(), count=5).fold.tolist() == [0, 1, 2, 3, 4] * 2 + [0, 1]
    assert Folds(symbol_trials(each=2), by_user=True).fold.tolist() == [0, 0, 0, 1, 1, 1]
    with pytest.raises(InputError, match="one user"):
        Folds(symbol_trials(each=1), by_user=True)
    with pytest.raises(InputError, match="from 2 to 12"):
        Folds(symbol_trials(), count=13)


def test_the_report_explains_a_misjudged_trial():
    texts = {"x": ["aaab", "aaaa", "abbb"], "y": ["bbbb", "bbbb", "bbab"]}
    trials = [Trial(text, task, columns=(text,)) for task in texts for text in texts[task]]
    report = tasks.evaluate(TaskData("", trials), ["hmm:states=1"]).as_dict()
    (result,) = report["results"]
    assert report["profiles"]["x"] == pytest.approx({"a": 2 / 3, "b": 1 / 3})
    assert result["confusion"]["x"] == {"x": 2, "y": 1}
    wrong = result["misjudged"][0]
    assert (wrong["trial"], wrong["recognized"]) == ("abbb", "y")
    assert wrong["departures"][0] == pytest.approx(
        {"area": "a", "share": 1 / 4, "usual": 7 / 8, "usual_for_recognized": 1 / 12}
    )
