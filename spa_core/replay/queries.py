"""What the screen asks a run's model besides its ranking, and the answers so far."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple

from spa_core.compiler import Array
from spa_core.evaluation.runner import CHUNK, Runner
from spa_core.evaluation.stream import Stream
from spa_core.predictors.event import coming_for
from spa_core.predictors.question import Question
from spa_core.predictors.questions.next_action import ranking_of
from spa_core.predictors.questions.typing import TYPING
from spa_core.predictors.trace import MAX_TOP_K
from spa_core.progress import Progress
from spa_core.replay.checkpoints import RunnerJob

_ANSWERS_KEPT = 256


class Query(NamedTuple):
    """Something to ask a model about the event at `position`."""

    stream: Stream
    position: int
    kind: Literal["detail", "suggestion", "matches"]
    """The `detail` of the stream's question; or, for text that is `typed` at the screen's prompt,
    its continuation or the best actions that start so."""
    typed: str = ""

    @property
    def question(self) -> Question:
        """The question whose machine code it needs."""
        return self.stream.question if self.kind == "detail" else TYPING

    def answer(self, runner: Runner, upcoming: Array) -> Any:
        """Ask a runner that stands where the event is asked about. `upcoming` follows the end."""
        stream, position = self.stream, self.position
        coming = upcoming if position == len(stream) else coming_for(stream.events[position])
        names = stream.names(stream.user_at(position))
        model, coming, own_names = runner.model_for(coming, names)
        if self.kind == "detail":
            has_come = position < len(stream)
            action = names.action_name(int(stream.events[position]["action"])) if has_come else ""
            return self.question.detail(model, coming, own_names, action)
        if self.kind == "suggestion":
            return self.question.answer(model, coming, own_names, self.typed)
        ranking = ranking_of(stream.question)
        return ranking.answer(model, coming, own_names, MAX_TOP_K, prefix=self.typed)


class KeptRunner:
    """A runner that is kept between queries, so that a slightly later one costs a few steps."""

    def __init__(self) -> None:
        self._kept: tuple[Hashable, Runner] | None = None

    def at(self, source: Hashable, job: RunnerJob, progress: Progress) -> Runner:
        """The runner that the job gives. Streams with an equal `source` differ only by growth."""
        kept, self._kept = self._kept, None
        if kept and kept[0] == source and 0 <= job.position - kept[1].position < CHUNK:
            runner = kept[1]
            runner.go_on_with(job.stream)
            runner.learn_until(job.position, progress)
        else:
            del kept  # two models may be too large to hold
            runner = job(progress)
        self._kept = source, runner
        return runner

    def clear(self) -> None:
        """Let go of the runner, whose model may be holding a large checkpoint in memory."""
        self._kept = None


class Queries:
    """One run's queries and their answers. The screen asks, and the run's thread answers."""

    def __init__(self) -> None:
        self.wanted: Sequence[Query] = ()
        """In the order in which they are to be answered."""
        self.answers: dict[Query, Any] = {}
        self.runner = KeptRunner()

    def keep(self, query: Query, answer: object) -> None:
        """Keep a query's answer, and the latest others about the same stream."""
        # A new dict, since the screen's thread is reading the present one.
        kept = [each for each in self.answers.items() if each[0].stream is query.stream]
        self.answers = dict([*kept[-_ANSWERS_KEPT:], (query, answer)])
