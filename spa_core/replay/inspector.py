"""The reasons for a prediction at the cursor, for the why screen."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from spa_core.analysis.explain import Reasons, reasons_of
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.stream import Stream
from spa_core.predictors.event import coming_for
from spa_core.predictors.inside import Change, Inside, with_changes
from spa_core.predictors.model import Model
from spa_core.predictors.predictor import compile_for
from spa_core.predictors.questions.next_action import ranking_of
from spa_core.progress import Progress
from spa_core.replay.queries import KeptRunner
from spa_core.replay.race import Lane, Race


@dataclass(frozen=True)
class Inspection(Reasons):
    """The reasons for a prediction, with the inside of the model that made it."""

    inside: Inside
    """The last action's changes are marked, except in a frozen model or a plug-in."""


class Inspector:
    """Explains predictions at the cursor. It keeps its model, so the next event costs one step."""

    def __init__(self) -> None:
        self._runner = KeptRunner()
        self._last: tuple[Hashable, Change | None] | None = None
        self._lock = threading.Lock()

    def job(
        self, race: Race, lane: Lane, suggested: Mapping[str, str] | None = None
    ) -> Callable[[Progress], Inspection]:
        """Read the race now, and return the slow part, which any thread may call.

        The `suggested` lines, each with the text that it continues, are explained too.
        """
        run, stream, cursor = lane.run, race.stream, race.cursor
        scoring = replace(race.scoring_of(lane), top_k=run.results.depth)
        coming, names, came = race.coming, race.names, race.next_action
        matches, start, job = race.queries.get("matches"), race.user_start, run.runner_job(cursor)
        runner_for = partial(self._runner.at, (run, stream))

        def last_change(position: int, progress: Progress) -> Change | None:
            if position == start:
                return None
            if self._last is None or self._last[0] != (run, stream, position):
                runner = runner_for(replace(job, position=position - 1), progress)
                runner.learn_since_asked(progress)
                self._last = (run, stream, position), _last_change(runner, stream)
            return self._last[1]

        def work(progress: Progress) -> Inspection:
            with self._lock:
                compile_for([run.predictor], cursor - start + stream.training_size, progress)
                asked_job = job.as_asked(progress)
                last = last_change(asked_job.position, progress)
                model, event, known = runner_for(asked_job, progress).model_for(coming, names)
                asked = event, known
                reasons = reasons_of(model, *asked, came, scoring)
                if matches:
                    ranking = ranking_of(stream.question)
                    best = ranking.answer(model, *asked, scoring.top_k, prefix=matches.typed)
                    listed = [ranking.explain(model, *asked, action) for action, _ in best]
                    reasons = replace(reasons, listed=len(listed), explanations=listed)
                explained = {each.action: each for each in reasons.explanations}
                ranked = list(explained)[: reasons.listed]
                for line, typed in (suggested or {}).items():
                    if line in ranked and not matches:  # its rank is that before any key
                        continue
                    composed = model.explain_completion(*asked, typed)
                    if composed is not None or line not in explained:
                        explained[line] = composed or model.explain(*asked, line)
                reasons = replace(reasons, explanations=list(explained.values()))
                inside = model.inside(*asked, list(explained))
                if last:
                    previous = stream.events[asked_job.position - 1]
                    goes_on = not coming["opens"][0] and coming["session"][0] == previous["session"]
                    inside = with_changes(inside, last, is_of_this_session=bool(goes_on))
                return Inspection(**vars(reasons), inside=inside)

        return work

    def close(self) -> None:
        """Let go of its model."""
        self._runner.clear()


def _last_change(runner: Runner, stream: Stream) -> Change | None:
    """Have the runner's model learn its next event, and compare its inside before and after."""
    position = runner.position
    event, names = stream.events[position], stream.names(stream.user_at(position))
    action = names.action_name(int(event["action"]))
    asked, model = (coming_for(event), names, [action]), runner.model
    if not isinstance(model, Model) or model.inside_again(*asked) is None:
        return None
    if runner.reorders:  # it would learn others' events too on its way to this user's next
        model = model.clone()
    before, again = model.inside(*asked), model.inside_again(*asked)
    assert again is not None
    if runner.reorders:
        model.run(stream.events[position : position + 1], names)
    else:
        runner.learn_until(position + 1)
    return Change(action, before, again())
