"""Getting a model back to where it was, without running it from the start every time."""

from collections.abc import Callable

from spa_core.evaluation.runner import CHUNK, Runner
from spa_core.evaluation.stream import Stream
from spa_core.predictors.model import Model
from spa_core.progress import Progress

_BUDGET_BYTES = 96 << 20
_SECONDS_APART = 0.1
_BYTES_PER_SECOND_SAVED = 64 << 20
_QUICK_EVENT = 2e-6  # seconds; a model that learns faster than this is simply regrown


class Checkpoints:
    """A run's starting model, and a bounded few copies of its later ones. None is ever run."""

    def __init__(self, make_origin: Callable[[Progress], Model]) -> None:
        self._make_origin = make_origin
        self._origin: Model | None = None
        self._models: dict[int, Model] = {}
        self._spacing = 1
        self._seconds = 0.0  # since the last copy
        self._excess = 0.0  # over the whole run, beyond what quick events would have taken

    def runner_near(self, stream: Stream, position: int, progress: Progress) -> Runner:
        """A runner of the caller's own, as close before `position` as there is one to be had."""
        start = int(stream.user_bounds[stream.user_at(position)])
        origin = self._origin or self._make_origin(progress)
        if (
            self._origin is None
            and len(stream.user_bounds) == 2
            and origin.nbytes > _BUDGET_BYTES / 3
        ):
            return Runner(stream, origin, start, origin)  # too big to hold twice, and needed once
        self._origin, models = origin, self._models
        nearest = max((at for at in models if start < at <= position), default=None)
        if nearest is None:
            return Runner(stream, origin, start)
        return Runner(stream, origin, nearest, models[nearest].clone())

    def offer(self, runner: Runner, events: int, seconds: float, cursor: int) -> None:
        """Keep a copy of the runner's model, if it is the viewed user's and took long enough."""
        stream = runner.stream
        user = stream.user_at(runner.position)
        self._seconds = self._seconds + seconds if user == stream.user_at(cursor) else 0.0
        self._excess += seconds - events * _QUICK_EVENT
        if self._excess < _SECONDS_APART or self._seconds < _SECONDS_APART * self._spacing:
            return
        if runner.model.nbytes > min(self._seconds * _BYTES_PER_SECOND_SAVED, _BUDGET_BYTES / 3):
            return
        models = {at: model for at, model in self._models.items() if stream.user_at(at) == user}
        models[runner.position], self._seconds = runner.model.clone(), 0.0
        if sum(model.nbytes for model in models.values()) > _BUDGET_BYTES or len(models) > 16:
            models = {at: models[at] for at in sorted(models, reverse=True)[::2]}
            self._spacing *= 2
        self._models = models

    def forget_after(self, position: int) -> None:
        self._models = {at: model for at, model in self._models.items() if at <= position}


def bring_to(runner: Runner, position: int, progress: Progress) -> Runner:
    start = runner.position
    while runner.position < position:
        progress("Catching up", (runner.position - start) / (position - start))
        runner.learn_until(min(runner.position + CHUNK // 4, position))
    return runner
