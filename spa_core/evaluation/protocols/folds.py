"""Dealing users or sessions into folds, and training a model for each fold."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from spa_core.clock import work_time
from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.options import ScoringOptions
from spa_core.logs.arrival import whole_sessions_by_arrival
from spa_core.logs.log import Column, Log, changes, owners
from spa_core.parallel import in_threads
from spa_core.predictors.predictor import Predictor
from spa_core.progress import Progress

Trained = TypeVar("Trained")
TRAINING_ONLY = -1
"""In place of the fold of a session that is learned, but never scored."""
LATEST_SHARE = 0.2
"""The share of the sessions that `--folds time` scores."""


def in_folds(
    log: Log, scoring: ScoringOptions, bounds: Array, unit: str, pretrain: Log | None
) -> tuple[Log, Array]:
    """The log without its column of folds, and the fold of each user or session in `bounds`."""
    count = len(bounds) - 1
    if pretrain is not None:
        return log, np.zeros(count, np.int64)
    if isinstance(scoring.folds, int):
        fold = np.arange(count) % scoring.folds
    elif scoring.fold_column is None:
        if unit != "session":
            raise InputError("--folds time divides sessions, so it is for --protocol cases.")
        fold = latest_part(log, LATEST_SHARE)
    else:
        log, column = fold_column(log, scoring.folds)
        codes = column.codes[bounds[:-1]]
        if len(mixed := np.flatnonzero(column.codes != np.repeat(codes, np.diff(bounds)))):
            name = (log.users if unit == "user" else log.sessions)[owners(bounds)[mixed[0]]]
            raise InputError(
                f"The {unit} {name!r} has several values of {scoring.folds!r}. "
                f"A {unit} must lie in one fold."
            )
        fold = np.unique(codes, return_inverse=True)[1]
    if not fold.any():
        problem = f"only one {unit}" if count == 1 else f"all its {unit}s in one fold"
        raise InputError(
            f"--protocol {scoring.protocol} scores each {unit} with a model of the others, but "
            f"{log.name} has {problem}. Give the training data as --pretrain LOG."
        )
    return log, fold


def latest_part(log: Log, share: float) -> Array:
    """By session: fold 0 for this share of them that began last, and TRAINING_ONLY for the rest."""
    count = len(log.sessions)
    if count == 1:
        raise InputError(
            f"Later sessions are scored with a model of the earlier ones, but {log.name} has only "
            "one session. Give the training data as --pretrain LOG."
        )
    session = owners(log.session_bounds)[whole_sessions_by_arrival(log)]
    fold = np.full(count, TRAINING_ONLY)
    fold[session[changes(session)][-max(round(share * count), 1) :]] = 0
    return fold


def fold_column(log: Log, name: str) -> tuple[Log, Column]:
    """The log without the named column, which predictors must not get, and that column."""
    context = {key: each for key, each in log.context.items() if key.lower() != name.lower()}
    found = [each for key, each in log.context.items() if key not in context]
    if log.fold is not None and dict(log.columns).get("fold", "fold").lower() == name.lower():
        found.append(log.fold)
    if not found:
        raise InputError(
            f"{log.name} was read without a column {name!r} of folds. In Python, name it as "
            f"read_log(…, fold_column={name!r})."
        )
    return replace(log, context=context), found[0]


def train_folds(
    train: Callable[[int, Progress], Trained],
    needed: Array,
    predictor: Predictor,
    progress: Progress,
) -> tuple[dict[int, Trained], float]:
    """What `train` gives for each fold that is needed, and the CPU time that it took in all."""

    def timed(number: int, progress: Progress) -> tuple[Trained, float]:
        began = work_time()
        return train(number, progress), work_time() - began

    numbers = np.unique(needed).tolist()
    jobs = [partial(timed, number) for number in numbers]
    trained, seconds = zip(*in_threads(jobs, progress, f"Training {predictor.label}"), strict=True)
    return dict(zip(numbers, trained, strict=True)), sum(seconds)
