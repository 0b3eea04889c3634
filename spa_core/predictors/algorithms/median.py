"""A baseline for time: what has been usual after the last action."""

from spa_core.predictors.algorithms.markov import ALGORITHM
from spa_core.predictors.compiled import CompiledModel
from spa_core.predictors.counting import CountsModel, empty_counts
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.timing.model import TimedModel


class MedianModel(TimedModel, CompiledModel):
    """Counts the pauses after each action. For an action with none yet, it uses all pauses."""

    supports = (1e-6,)


def empty_model() -> CountsModel:
    """A model that has learned nothing."""
    return empty_counts(order=1)


class Median(CompiledPredictor):
    """The median time after the last action, and the actions that have followed it.

    >>> predictor = Median()
    >>> for action, time in [("brew", 0), ("pour", 240), ("brew", 3600)]:
    ...     predictor.learn(action, time=time)
    >>> predictor.predict()[0].action, predictor.predict_time().next.seconds
    ('pour', 240.0)
    """

    name, title = "median", "Median"
    tells_time = True
    algorithm, empty_model, model_class = ALGORITHM, empty_model, MedianModel
