"""Prediction by partial matching (Cleary and Witten, 1984), with Moffat's escape method C."""

from dataclasses import replace

from spa_core.compiler import kernel
from spa_core.predictors.counting import (
    CountsModel,
    counting_algorithm,
    empty_counts,
    escaping_rows,
    size_of,
)
from spa_core.predictors.inside import Inside, Trie
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.counts import (
    UNSEEN,
    context_at,
    count_action,
    find_path,
    locate,
    path_length,
)
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.wording import Wording


@kernel
def _propose(model: CountsModel, session: Record, candidates: Candidates, state: int) -> None:
    counts, escape = model.counts, 1.0
    find_path(counts, session, counts.status["longest"])
    for order in range(path_length(counts) - 1, -1, -1):
        context = context_at(counts, order)
        distinct = int(context["size"])
        if distinct > 0:
            counts.path[order]["weight"] = escape / (int(context["total"]) + distinct)
            escape = counts.path[order]["weight"] * distinct


@kernel
def _learn(model: CountsModel, session: Record, candidates: Candidates, event: Record) -> None:
    counts = model.counts
    locate(counts, event["action"])
    longest_that_knew = 0
    for order in range(path_length(counts)):
        if counts.path[order]["next"] != UNSEEN:
            longest_that_knew = order
    count_action(counts, session, event["action"], longest_that_knew, counts.status["longest"])


def _inside(model: CountsModel, candidates: Candidates, wording: Wording) -> Inside:
    counts = model.counts
    past_root = float(counts.path[0]["weight"] * context_at(counts, 0)["size"])
    rows = escaping_rows(counts, candidates, wording, path_length(counts), past_root)
    # Update exclusion leaves the counts of a branch's own nodes without meaning.
    trie = Trie("branches of its trie", [replace(r, counts=()) for r in rows])
    return Inside([trie], [size_of(counts, "nodes")])


ALGORITHM = counting_algorithm(
    module=__name__, example=empty_counts, propose=_propose, learn=_learn, inside=_inside
)


class PPM(CompiledPredictor):
    """The more varied a context, the more it leaves to the next shorter one.

    P_j(a) = (count(context_j, a) + distinct_j × P_(j−1)(a)) / (total_j + distinct_j)

    With update exclusion, an action is counted from the longest context down only as far as the
    first that already knew it.

    >>> predictor = PPM(order=1)
    >>> for action in "abaca":
    ...     predictor.learn(action)
    >>> [(action, round(26 * probability)) for action, probability in predictor.predict()]
    [('c', 10), ('b', 10), ('a', 6)]
    """

    name, title = "ppm", "PPM"
    parameters = (Parameter("order", 4, 0, 20, 1, "The longest context, in actions."),)
    algorithm, empty_model = ALGORITHM, empty_counts
