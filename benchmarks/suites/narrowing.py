"""Mixer's calibration among some of the actions: with `among`, with `prefix` and with `--offer`."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.report import Figure
from spa_core import END, Log, Mixer, Scoring, evaluate, read_log
from spa_core.evaluation.metrics import BINS
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.scoring import stream_for
from spa_core.predictors.event import coming_for
from spa_core.predictors.questions.next_action import NEXT_ACTION

_MOST_ERROR = 0.03
_ASKED = 8000  # events of each log, evenly spaced
_ONLINE, _FITTED = Scoring(), Scoring(protocol="cases", folds="time")
_ON_A_BASE = Scoring(protocol="new-users", folds=2, first=1000)
_COMMANDS = "Edit.*", "File.*", "Debug.St*", "Build.Build S*", "Window.*"

_RUNS: list[tuple[str, str, int | None, Scoring, tuple[str, ...]]] = [
    # The constants of `narrowing` were chosen on the first users and events of these.
    ("visual-studio-5k", "visual-studio-5k", None, _ONLINE, _COMMANDS),
    ("visual-studio-5k on a base", "visual-studio-5k", None, _ON_A_BASE, _COMMANDS),
    ("greenberg-typed", "greenberg-typed", None, _ONLINE, ("[a-l]*",)),
    ("greenberg-typed on a base", "greenberg-typed", None, _ON_A_BASE, ("[a-l]*",)),
    ("purdue", "purdue", None, _ONLINE, ("[a-z]+",)),
    ("fifa", "fifa", None, _ONLINE, ("*[0-2]",)),
    ("fifa fitted", "fifa", None, _FITTED, ("*[0-2]",)),
    # These had no part in that.
    ("visual-studio", "visual-studio", None, _ONLINE, _COMMANDS),
    ("greenberg's commands", "greenberg", 1, _ONLINE, ("[a-l]*",)),
    ("greenberg's commands on a base", "greenberg", 1, _ON_A_BASE, ("[a-l]*",)),
    ("bpi2012", "bpi2012", None, _ONLINE, ("W_*",)),
    ("bpi2012 fitted", "bpi2012", None, _FITTED, ("W_*",)),
    ("sepsis", "sepsis", None, _ONLINE, ("L*", "CRP", "IV*")),
    ("sepsis fitted", "sepsis", None, _FITTED, ("L*", "CRP", "IV*")),
]


def measure(data: Path) -> Iterator[Figure]:
    """Every figure of this suite."""
    for title, name, words, scoring, patterns in _RUNS:
        log = read_log(data / f"logs/{name}.csv.gz", words=words)
        for way, answers in _narrowed_answers(log, scoring).items():
            yield Figure(f"{title}: {way}", _error(np.array(answers)), "", at_most=_MOST_ERROR)
        (offered,) = evaluate(log, ["mixer"], scoring, offer=patterns).results
        yield Figure(f"{title}: --offer", offered.calibration.error or 0, "", at_most=_MOST_ERROR)

    log = read_log(data / "logs/visual-studio-5k.csv.gz")
    for spec in "mixer", "fxl":
        usual, offered = (evaluate(log, [spec], offer=it).results[0] for it in (None, _COMMANDS))
        yield Figure(f"{spec}: CPU time with --offer", offered.seconds / usual.seconds, "×")


def _narrowed_answers(log: Log, scoring: Scoring) -> dict[str, list[tuple[float, bool]]]:
    """For each way to narrow: the confidence of each answer, and whether it was right."""
    stream, chance = stream_for(log, scoring), random.Random(0)
    origin, step = stream.start(stream.suited(Mixer()).compile()), max(len(stream) // _ASKED, 1)
    answers = defaultdict[str, list[tuple[float, bool]]](list)
    for user, (first, last) in enumerate(pairwise(stream.user_bounds.tolist())):
        runner, names = Runner(stream, origin, first), stream.names(user)
        for position in range(first, last, step):
            event = stream.events[position]
            if (action := names.action_name(event["action"])) == END:
                continue
            runner.learn_until(position)
            so_far = names.actions.names[: stream.events["action"][first : position + 1].max() + 1]
            ways: dict[str, dict[str, Any]] = {
                "among the log's actions": {"among": _drawn(chance, action, log.actions)},
                "among the user's so far": {"among": _drawn(chance, action, so_far)},
                **{f"prefix of {length}": {"prefix": action[:length]} for length in (1, 3, 8)},
            }
            asked = runner.model_for(coming_for(event), names)
            for way, narrowing in ways.items():
                for best in NEXT_ACTION.answer(*asked, top_k=1, **narrowing):
                    answers[way].append((best.probability, best.action == action))
    return answers


def _drawn(chance: random.Random, action: str, actions: Sequence[str]) -> list[str]:
    """The true action and random others, 2 to 50 in all as far as there are enough."""
    size = chance.randint(2, 50)
    others = [each for each in chance.sample(actions, min(size, len(actions))) if each != action]
    return [action, *others[: size - 1]]


def _error(answers: np.ndarray[Any, Any]) -> float:
    confidence, is_right = answers.T
    tenth = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(tenth, confidence - is_right)).sum() / len(answers))
