"""Two baselines: a Markov chain that backs off, and plain frequency."""

from spa_core.compiler import kernel
from spa_core.predictors.counting import CountsModel, counting_algorithm, empty_counts
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.counts import context_at, find_path, path_length
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.structures.ranking import rank_one_row


@kernel
def _propose(model: CountsModel, session: Record, candidates: Candidates, state: int) -> None:
    counts = model.counts
    find_path(counts, session, counts.status["longest"])
    for order in range(path_length(counts) - 1, -1, -1):
        if context_at(counts, order)["size"] > 0:
            counts.path[order]["weight"] = 1.0
            break


ALGORITHM = counting_algorithm(
    module=__name__, example=empty_counts, propose=_propose, rank=rank_one_row
)


class Markov(CompiledPredictor):
    """What has followed the longest context seen before, down to the empty one.

    >>> predictor = Markov(order=1)
    >>> for action in "edit save edit".split():
    ...     predictor.learn(action)
    >>> predictor.predict()
    [Prediction(action='save', probability=1.0)]
    """

    name, title = "markov", "Markov"
    parameters = (Parameter("order", 2, 0, 20, 1, "The longest context, in actions."),)
    algorithm, empty_model = ALGORITHM, empty_counts


class Frequent(CompiledPredictor):
    """The commonest actions so far, whatever came last.

    >>> predictor = Frequent()
    >>> for action in "edit edit edit save".split():
    ...     predictor.learn(action)
    >>> predictor.predict(top_k=1)
    [Prediction(action='edit', probability=0.75)]
    """

    name, title = "frequent", "Frequent"
    algorithm, empty_model = ALGORITHM, empty_counts
