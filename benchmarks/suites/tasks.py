"""Task recognition: the CRF beside python-crfsuite, accuracy early and late, and live latency."""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pycrfsuite

from benchmarks.report import Figure, best_seconds
from benchmarks.trial_sets import sensor_trials, session_openings
from spa_core import evaluate, tasks
from spa_core.compiler import compile_all
from spa_core.logs import Log, log_from_columns
from spa_core.predictors.built_in import BUILT_IN
from spa_core.tasks import RECOGNIZERS, RecognizerSpec, Sampling, TaskData, Templates, Trial
from spa_core.tasks.grapher import SAMPLE
from spa_core.tasks.recognizers.base import verdicts_after
from spa_core.tasks.validation import SHARES, Folds, TaskReport

_OPTIMUM = {"map-clicks": 25.85215, "grapher-simulated": 61.8034}
_BLEND_AIMS = {"map-clicks": 98.7, "grapher-simulated": 86, "mouse-activity": 58, "kh2017": 67.4}
_HOMES = (10, 11, 12)
_STATE_PREDICTORS = ("onisi", "mixer")


def measure(data: Path) -> Iterator[Figure]:
    sets = {name: tasks.read_trials(data / "tasks" / f"{name}.csv.gz") for name in _BLEND_AIMS}
    compile_all(program for kind in RECOGNIZERS.values() for program in kind.programs)
    for name in _OPTIMUM:
        yield from _beside_crfsuite(name, sets[name])
    yield from _accuracies(sets, data)
    yield from _latency()
    yield from _states_help(SAMPLE, tasks.read_trials(SAMPLE), _sample_areas())
    for name in ("map-clicks", "grapher-simulated", "mouse-activity"):
        yield from _states_help(name, sets[name], Sampling())


def _beside_crfsuite(name: str, data: TaskData) -> Iterator[Figure]:
    """The peer is given its features ready-made; our time includes expanding the templates."""
    group = Templates().unigram
    features = [
        [group.keys(window) for window in group.windows(trial.columns, 0, len(trial.columns[0]))]
        for trial in data.trials
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model"))

        def peer_fit(left_out: int | None = None) -> float:
            trainer = pycrfsuite.Trainer(verbose=False)
            every = {"feature.possible_states": True, "feature.possible_transitions": True}
            trainer.set_params({"c1": 0, "c2": 0.5, **every})
            for index, (steps, trial) in enumerate(zip(features, data.trials, strict=True)):
                if index != left_out:
                    trainer.append(steps, [trial.task] * len(steps))
            trainer.train(path)
            return float(trainer.logparser.last_iteration["loss"])

        def peer_leave_one_out() -> list[float]:
            losses = []
            for index, steps in enumerate(features):
                losses.append(peer_fit(index))
                tagger = pycrfsuite.Tagger()
                with tagger.open(path):
                    tagger.tag(steps)
            return losses

        cpu = partial(best_seconds, clock=time.process_time)
        objective = tasks.train(data, "crf").recognizer.facts()["objective"]
        yield Figure(f"{name}: objective", objective, "", at_most=peer_fit() + 1e-6)
        yield Figure(
            f"{name}: from the known optimum", abs(objective / _OPTIMUM[name] - 1), "", at_most=1e-4
        )
        ratio = cpu(peer_fit) / cpu(lambda: tasks.train(data, "crf"))
        yield Figure(f"{name}: one fit, against crfsuite", ratio, "×", at_least=2)
        began = time.process_time()
        losses = peer_leave_one_out()
        peer_seconds = time.process_time() - began
        ratio = peer_seconds / cpu(lambda: tasks.evaluate(data, ["crf"], unseen_users=False))
        yield Figure(f"{name}: leave-one-out, against crfsuite", ratio, "×", at_least=10)
    yield from _warm_against_cold(name, data, losses)


def _warm_against_cold(name: str, data: TaskData, peer_losses: Sequence[float]) -> Iterator[Figure]:
    folds, spec = Folds(data), RecognizerSpec.parse("crf")
    differing = worse = 0
    for index, peer_loss in enumerate(peer_losses):
        fold, steps = folds.without(index), folds.examples[index].steps
        others = TaskData(name, [data.trials[each] for each in fold.training])
        warm, cold = fold.train(spec), tasks.train(others, spec).recognizer
        one, other = (verdicts_after(each, steps, [len(steps)])[0] for each in (warm, cold))
        differing += one.task != other.task or abs(one.confidence - other.confidence) > 1e-3
        worse += warm.facts()["objective"] > peer_loss + 1e-6  # the peer prints six decimals
    yield Figure(f"{name}: folds where warm and cold starts differ", differing, "", at_most=0)
    yield Figure(f"{name}: folds with a worse objective than crfsuite", worse, "", at_most=0)


def _accuracies(sets: Mapping[str, TaskData], data: Path) -> Iterator[Figure]:
    """Blend's design was chosen while looking at `sets` and purdue, but not at these homes."""
    sets = {**sets, "purdue": session_openings(data / "logs" / "purdue.csv.gz", actions=12)}
    homes = {f"synthetic home {seed}": sensor_trials(seed) for seed in _HOMES}
    for group, named in ("design sets", sets), ("synthetic homes", homes):
        reports = [tasks.evaluate(trials) for trials in named.values()]
        for name, report in zip(named, reports, strict=True):
            yield from _accuracy(name, report)
        yield from _lead(group, reports)


def _lead(name: str, reports: Sequence[TaskReport]) -> Iterator[Figure]:
    """Means over sets, since in a small one a single trial is worth several points."""
    for stage, share in enumerate(SHARES):
        rows = [[each.accuracy(outcome, stage) for outcome in each.outcomes] for each in reports]
        means = dict(zip(RECOGNIZERS, 100 * np.mean(rows, 0), strict=True))
        lead = means.pop("blend") - max(means.values())
        yield Figure(f"{name}: blend less its best rival after {share:.0%}", lead, "points", 0)


def _accuracy(name: str, report: TaskReport) -> Iterator[Figure]:
    for outcome in report.outcomes:
        label, ours = f"{name}: {outcome.spec.label}", outcome.spec.label == "blend"
        accuracy, confidence = 100 * report.accuracy(outcome), 100 * report.confidence(outcome)
        for stage, share in enumerate(SHARES[:-1]):
            yield Figure(f"{label} after {share:.0%}", 100 * report.accuracy(outcome, stage), "%")
        yield Figure(f"{label} accuracy", accuracy, "%", _BLEND_AIMS.get(name) if ours else None)
        if (unseen := report.accuracy_on_unseen_users(outcome)) is not None:
            yield Figure(f"{label} accuracy on unseen users", 100 * unseen, "%")
        bounds = (-10, 10) if ours else (None, None)
        yield Figure(f"{label} confidence less accuracy", confidence - accuracy, "points", *bounds)


def _sample_areas() -> Sampling:
    return Sampling(areas=tasks.areas_beside(SAMPLE))


def _latency(samples: int = 20_000, timed: int = 1000) -> Iterator[Figure]:
    data = tasks.read_trials(SAMPLE)
    points = np.random.default_rng(0).uniform(0, 720, (samples, 2)).tolist()
    for name in RECOGNIZERS:
        model = tasks.train(data, name, _sample_areas())
        assert model.observer
        tracker, times = model.cursor_tracker(), []
        for step, (x, y) in enumerate(points):
            began = time.process_time()
            tracker.move(step * model.observer.dt_ms, x, y)
            assert tracker.task
            times.append(1000 * (time.process_time() - began))
        for part, stretch in ("first", times[:timed]), ("last", times[-timed:]):
            label = f"{name}: a live sample, 99th percentile of the {part} {timed:,} of {samples:,}"
            yield Figure(label, float(np.percentile(stretch, 99)), "ms", at_most=5)


def _states_help(name: str, data: TaskData, sampling: Sampling) -> Iterator[Figure]:
    """All trials play as one user's, mixed, each with states from a model that has not seen it."""
    folds = Folds(data, sampling, 10)
    trials = [trial.as_visits(folds.observer) if folds.observer else trial for trial in data.trials]
    models = [
        tasks.train(TaskData(name, [t for t, f in zip(trials, folds.fold, strict=True) if f != n]))
        for n in range(folds.count)
    ]
    action: list[str] = []
    session: list[str] = []
    recognised: list[str] = []
    true: list[str] = []
    for index in np.random.default_rng(0).permutation(len(trials)).tolist():
        log = tasks.with_task_states(_as_log(trials[index]), models[folds.fold[index]])
        assert log.state is not None
        action += trials[index].columns[0]
        session += [str(index)] * len(log)
        recognised += [log.states[state] for state in log.state]
        true += [trials[index].task] * len(log)
    for predictor in (each.name for each in BUILT_IN if each.name in _STATE_PREDICTORS):
        for kind, state in ("no state", ""), ("recognised task", recognised), ("true task", true):
            log = log_from_columns(action, session=session, state=state)
            rate = evaluate(log, [predictor], warmup=0.2).results[0].metrics.hit_rate
            yield Figure(f"{name}: {predictor} hit rate, {kind}", 100 * (rate or 0), "%")


def _as_log(trial: Trial) -> Log:
    return log_from_columns(trial.columns[0])
