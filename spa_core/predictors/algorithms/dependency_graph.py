"""The dependency graph, from prefetching for the web (Padmanabhan and Mogul, 1996)."""

from dataclasses import replace

from spa_core.compiler import Array, kernel
from spa_core.predictors.counting import CountsModel, counted_row, counting_algorithm, row_evidence
from spa_core.predictors.inside import Bars, Inside
from spa_core.predictors.model import Evidence
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.counts import (
    ROOT,
    START,
    UNSEEN,
    add_context,
    count_child,
    longer_context,
    new_counts,
)
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.structures.ranking import choose_row, rank_one_row
from spa_core.predictors.structures.session import (
    REMEMBERED,
    recent_action,
    ring_place,
    session_layout,
)
from spa_core.predictors.wording import Wording


def empty_model(lookahead: int = 1) -> CountsModel:
    """A model that has learned nothing. Under the root is a node per action, and then its arcs."""
    return CountsModel(new_counts(lookahead))


@kernel
def _node_back(session: Record, back: int) -> int:
    """The node of a recent action, or UNSEEN if it had none when the session passed it."""
    return START if back == session["length"] else int(session["nodes"][ring_place(session, back)])


@kernel
def _propose(model: CountsModel, session: Record, candidates: Candidates, state: int) -> None:
    node = _node_back(session, 0)
    if node == UNSEEN:
        node = longer_context(model.counts, ROOT, recent_action(session, 0))
    choose_row(model.counts, node, 1.0)


@kernel
def _learn(model: CountsModel, session: Record, candidates: Candidates, event: Record) -> None:
    counts, action = model.counts, event["action"]
    for back in range(min(counts.status["longest"], session["length"] + 1)):
        node = _node_back(session, back)
        if node == UNSEEN:
            node = add_context(counts, ROOT, recent_action(session, back))
        count_child(counts, node, action)
        if node != START and recent_action(session, back) == action:
            break  # the actions before that have had their arc to this one


@kernel
def _advance(model: CountsModel, session: Record, event: Record, context: Array) -> None:
    session["nodes"][ring_place(session, -1)] = longer_context(model.counts, ROOT, event["action"])


def _evidence(model: CountsModel, candidates: Candidates, action: int) -> list[Evidence]:
    return row_evidence(model.counts, action, "soon after {context}", 1)


def _inside(model: CountsModel, candidates: Candidates, wording: Wording) -> Inside:
    row = counted_row(model.counts, int(model.counts.path[0]["node"]), wording, 1)
    title = wording.filled("what came soon after {context}", 1)
    return Inside([Bars(title, [replace(row, share=1.0)])])


ALGORITHM = counting_algorithm(
    module=__name__,
    example=empty_model,
    session=session_layout(("nodes", "u4", REMEMBERED)),
    propose=_propose,
    learn=_learn,
    advance=_advance,
    rank=rank_one_row,
    evidence=_evidence,
    inside=_inside,
    has_paths=False,
)


class DependencyGraph(CompiledPredictor):
    """What tends to come soon after the last action, not only next.

    score(b) = how many occurrences of the last action had b among the next `lookahead` actions

    >>> predictor = DependencyGraph(lookahead=2)
    >>> for action in "open edit save open view save open".split():
    ...     predictor.learn(action)
    >>> predictor.predict(top_k=1)
    [Prediction(action='save', probability=0.5)]
    """

    name, title = "dependency-graph", "Dependency graph"
    parameters = (Parameter("lookahead", 4, 1, 20, 1, "How many actions ahead an arc reaches."),)
    algorithm, empty_model = ALGORITHM, empty_model
