"""Why a model gives an action the probability it does."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.events import Names, novel_number
from spa_core.predictors.model import Evidence, Model
from spa_core.predictors.structures.ballot import OUTCOME

SESSION_START = "(start)"
LONGEST_CONTEXT = 64


class Explanation(NamedTuple):
    action: str
    probability: float
    evidence: list[Evidence]


def explain(model: Model, names: Names, before: Array, probe: Array, action: str) -> Explanation:
    """For a model that has learned up to the events `before`, with the one-event `probe` next."""
    number = names.actions.numbers.get(action)
    if number is None or number >= model.known_actions:
        if action not in names.novel.numbers:
            return Explanation(action, 0.0, [])
        number = novel_number(names, action)
    probe, outcome = probe.copy(), np.zeros(1, OUTCOME)
    probe["action"], probe["probe"] = number, True
    model.run(probe, names, outcome)
    if number < 0 and outcome["probability"][0] == 0:
        return Explanation(action, 0.0, [])

    history = [SESSION_START]
    for event in () if probe["opens"][0] else before[-LONGEST_CONTEXT:]:
        history = [SESSION_START] if event["opens"] else history
        history.append(names.actions.names[event["action"]])
    evidence = [
        term._replace(source=term.source.replace("{context}", " › ".join(history[-term.order :])))
        for term in model.evidence(number)
    ]
    return Explanation(action, float(outcome["probability"][0]), evidence)
