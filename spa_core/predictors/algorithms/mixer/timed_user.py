"""One user's mixer on a base, with a sense of time."""

from spa_core.predictors.algorithms.mixer.base.user import UserModel
from spa_core.predictors.timing.model import TimedModel
from spa_core.predictors.timing.pauses import SUPPORTS


class TimedUser(TimedModel, UserModel):
    """A base holds no times, so it knows only this user's own pauses."""

    supports = SUPPORTS
