"""Why a predictor said what it did at one event, for the command line and the screen alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.stream import Stream
from spa_core.predictors.event import NOTHING, Names, coming_for
from spa_core.predictors.model import Explanation, Model
from spa_core.predictors.predictor import Predictor, compile_for
from spa_core.predictors.questions.next_action import ranking_of
from spa_core.predictors.registry import create
from spa_core.predictors.structures.candidates import LISTED, OUTCOME
from spa_core.predictors.trace import Trace
from spa_core.progress import Progress, labelled, silent


@dataclass(frozen=True)
class Reasons:
    """One prediction, with the evidence for each of its candidates."""

    actual: str | None
    """The action that came, or None if the event is still to come."""
    answered: bool
    credit: float
    """1 for a hit and 0 for a miss or an abstention; between for a tie."""
    listed: int
    """How many of the `explanations`, from the first, are its top k."""
    explanations: list[Explanation]
    """Its top k, and then the true action and any that were asked about."""
    is_left_out: bool
    """Whether the event is not scored, because its action is not offered."""

    def as_dict(self) -> dict[str, Any]:
        """The form that `explain --json` prints."""
        candidates = [
            {
                "action": each.action,
                "rank": rank if rank <= self.listed else None,
                "probability": each.probability,
                "evidence": [
                    {"source": term.source, "detail": term.detail, "share": term.share}
                    for term in each.evidence
                ],
            }
            for rank, each in enumerate(self.explanations, 1)
        ]
        credit = None if self.is_left_out else self.credit
        return {"answered": self.answered, "credit": credit, "candidates": candidates}


def explain_event(
    stream: Stream,
    predictor: Predictor,
    position: int,
    scoring: Scoring | None = None,
    also: Iterable[str] = (),
    progress: Progress = silent,
) -> Reasons:
    """The evidence for its top k, the true action and `also` those, as an event is asked about.

    `position` counts the whole stream's events from 0, in playing order.

    >>> from spa_core import FxL, log_from_sessions
    >>> stream = Stream.of(log_from_sessions([["open", "save"] * 3]))
    >>> explain_event(stream, FxL(), 5).explanations[0].action
    'save'
    """
    if not 0 <= position < len(stream):
        raise InputError(f"position must be from 0 to {len(stream) - 1}, not {position}.")
    stream = scoring.applied_to(stream) if scoring else stream
    user, event = stream.user_at(position), stream.events[position]
    first, names = int(stream.user_bounds[user]), stream.names(user)
    compile_for([predictor], position - first + stream.training_size, progress)
    runner = Runner(stream, stream.start(stream.suited(create(predictor)), progress), first)
    runner.learn_until(runner.asked_at(position), labelled(progress, f"Running {predictor.label}"))
    actual = names.action_name(int(event["action"]))
    model, coming, names = runner.model_for(coming_for(event), names)
    return reasons_of(model, coming, names, actual, scoring or Scoring(), also)


def reasons_of(
    model: Model,
    coming: Array,
    names: Names,
    actual: str | None,
    scoring: Scoring,
    also: Iterable[str] = (),
) -> Reasons:
    """Ask a model what comes next, and why. It learns nothing."""
    asked, outcome = coming.copy(), np.zeros(1, OUTCOME)
    best = np.zeros((1, scoring.top_k), LISTED)
    asked["action"] = NOTHING if actual is None else names.actions.get(actual)
    ranking = ranking_of(scoring.question_kind)
    ranking.score(model, asked, names, outcome, best)
    listed = [names.action_name(each) for each in best["action"][0].tolist() if each != NOTHING]
    actions = dict.fromkeys([*listed, *([] if actual is None else [actual]), *also])
    trace = Trace.viewing(outcome)
    return Reasons(
        actual,
        bool(trace.is_sure(scoring.threshold)[0]),
        float(trace.hits(scoring.threshold)[0]),
        len(listed),
        [ranking.explain(model, coming, names, action) for action in actions],
        actual is not None and not ranking.scores(actual),
    )
