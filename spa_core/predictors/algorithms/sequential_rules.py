"""Sequential rules, from session-based recommendation (Ludewig and Jannach, 2018)."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.inside import ContextRow, ContextTable, Inside
from spa_core.predictors.model import Evidence
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.searching import (
    MEMORY,
    SearchingPredictor,
    StoringModel,
    events_stored,
    searching_algorithm,
)
from spa_core.predictors.structures.candidates import Candidates, add_score
from spa_core.predictors.structures.history import (
    NEIGHBOUR,
    NEVER,
    History,
    find_neighbours,
    new_history,
)
from spa_core.predictors.structures.pool import Record, record
from spa_core.predictors.structures.session import REMEMBERED, recent_action
from spa_core.predictors.wording import Wording

_STATUS = np.dtype([("sample", "i8"), ("decay", "f8"), ("voters", "i8")])
_VOTER = np.dtype([("action", "u4"), ("weight", "f8")])


class RulesModel(NamedTuple):
    """The learned events, from which rules are counted when they are needed."""

    history: History
    neighbours: Array
    voters: Array
    """The session's latest actions in the latest prediction, the last one first."""
    status: Record


def empty_model(
    steps: int = 1, last: int = 1, decay: float = 0.5, sample: int = 1, memory: int = 1
) -> RulesModel:
    """A model that has learned nothing."""
    status = record(_STATUS, sample=sample, decay=decay)
    return RulesModel(
        new_history(memory), np.zeros(steps, NEIGHBOUR), np.zeros(last, _VOTER), status
    )


@kernel
def _propose(model: RulesModel, session: Record, candidates: Candidates, state: int) -> None:
    history, found, weight = model.history, model.neighbours, 1.0
    if history.status["only_stores"]:
        return
    model.status["voters"] = min(session["length"], len(model.voters))
    for back in range(model.status["voters"]):
        action, total = recent_action(session, back), 0.0
        position = history.actions.items[action]["latest"]
        for _ in range(model.status["sample"]):
            if position == NEVER:
                break
            for each in range(find_neighbours(history, position, len(found), 0, found)):
                add_score(candidates, found[each]["action"], weight / found[each]["step"])
                total += weight / found[each]["step"]
            position = history.events.items[position]["earlier"]
        model.voters[back]["action"], model.voters[back]["weight"] = action, weight
        candidates.status["total"] += total
        weight *= model.status["decay"]


def _rules(model: RulesModel, action: int) -> tuple[Array, Array]:
    """What has come soon after an action, with each rule's weight."""
    history, found = model.history, model.neighbours
    position, near = history.actions.items[action]["latest"], [found[:0]]
    while position != NEVER and len(near) <= model.status["sample"]:
        near.append(found[: find_neighbours(history, position, len(found), 0, found)].copy())
        position = history.events.items[position]["earlier"]
    neighbours = np.concatenate(near)
    followers, rule = np.unique(neighbours["action"], return_inverse=True)
    return followers, np.bincount(rule, 1 / neighbours["step"])


def _evidence(model: RulesModel, candidates: Candidates, action: int) -> list[Evidence]:
    terms = []
    for back, (voter, weight) in enumerate(model.voters[: model.status["voters"]].tolist()):
        followers, weights = _rules(model, voter)
        if own := float(weights[followers == action].sum()):
            detail = f"a rule of weight {own:,.2f} × {weight:.3g}"
            terms.append(Evidence("soon after {first}", detail, own * weight, back + 1))
    return terms


def _inside(model: RulesModel, candidates: Candidates, wording: Wording) -> Inside:
    rows = []
    for voter, weight in model.voters[: model.status["voters"]].tolist():
        followers, weights = _rules(model, voter)
        total = float(weights.sum())
        rows.append(
            ContextRow(
                context=(wording.names.action_name(voter),),
                followers=wording.followers(followers, weights),
                total=total,
                share=total and weight * total / float(candidates.status["total"]),
            )
        )
    table = ContextTable("what came soon after each of the latest actions", rows, ",.1f")
    return Inside([table], [events_stored(model.history)])


ALGORITHM = searching_algorithm(
    module=__name__, example=empty_model, propose=_propose, evidence=_evidence, inside=_inside
)


class SequentialRules(SearchingPredictor):
    """What has come soon after the session's latest actions, and the sooner the better.

    Each time that b came d steps after a, the rule from a to b gained 1 / d. An action's score is
    the sum of its rules from the `last` actions, each `decay` times as strong as the one after it.

    >>> predictor = SequentialRules(last=1)
    >>> for action in "shoes socks laces".split():
    ...     predictor.learn(action, session="ann")
    >>> predictor.observe("shoes", session="bob")
    >>> [(action, round(chance, 2)) for action, chance in predictor.predict(session="bob")]
    [('socks', 0.67), ('laces', 0.33)]
    """

    name, title = "sequential-rules", "Sequential rules"
    parameters = (
        Parameter("steps", 10, 1, 30, 1, "How many actions ahead a rule reaches."),
        Parameter("last", 5, 1, REMEMBERED, 1, "How many of the session's latest actions vote."),
        Parameter("decay", 0.5, 0.05, 1.0, 0.05, "An action's weight, against the one after it."),
        Parameter(
            "sample", 1000, 100, 20_000, 100, "How many of an action's latest uses make its rules."
        ),
        MEMORY,
    )
    adjustable = tuple(each.name for each in parameters)
    interpreting_cost = 20.0
    algorithm, empty_model, model_class = ALGORITHM, empty_model, StoringModel
