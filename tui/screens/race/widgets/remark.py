"""The line under the results, on what they would otherwise seem to say."""

from spa_core.analysis.leaderboard import best_accuracy_text, ends_remark, users_short_text
from spa_core.evaluation.holdout import HOLDOUT
from spa_core.text import share_text
from tui.screens.race.viewer import RaceCanvas
from tui.screens.race.widgets.welcome import ADVICE, ROUNDS, ROUTINE
from tui.widgets.line import Line, fitted

_FIRST_ACTIONS = (ROUNDS + 1) * len(ROUTINE)
_MANY_ENDS = 1 / 8  # of the events; fewer seldom make up most of the hits
_LATER = f"Thresholds are chosen on the earlier {1 - HOLDOUT:.0%}, and scored on the rest."
_LATER_BRIEFLY = f"Figures are from the later {HOLDOUT:.0%}."


class Remark(RaceCanvas):
    """Says what a target accuracy promises, or that unequal thresholds make the order unfair.

    It also says when a memory limit was reached, or most hits are ends of sessions.
    In live entry it suggests what to type, for the first few actions.
    """

    @property
    def is_needed(self) -> bool:
        """Whether there is anything to say. It does not change as the cursor moves."""
        if self.viewer.race.scoring.target_accuracy or self._is_unfair or self._is_new:
            return True
        return bool(self._limited) or self._has_many_ends

    @property
    def _is_new(self) -> bool:
        return self.viewer.suggests_routine and 0 < len(self.viewer.race.stream) < _FIRST_ACTIONS

    @property
    def _limited(self) -> list[str]:
        return [view.label for view in self.viewer.snapshot.lanes if view.lane.run.reached_limit]

    @property
    def _has_many_ends(self) -> bool:
        stream = self.viewer.race.stream
        return len(stream.ends) > _MANY_ENDS * len(stream)

    def _on_ends_or_limits(self, width: int) -> str:
        race, view = self.viewer.race, self.viewer.focused
        if (scored := view.scored) is not None and self._has_many_ends:
            trace = scored.traced[scored.start : scored.stop]
            on_ends = race.stream.hits_on_ends(trace, scored.start, view.threshold)
            if ends := ends_remark(scored, view.label, on_ends):
                return fitted(width, f"{ends} The protocol clicks leaves ends out.", ends)
        if not self._limited:
            return ""
        forgot = f"A memory limit made {' and '.join(self._limited)} forget some of the log."
        return fitted(width, f"{forgot} A higher memory may do better.", forgot)

    @property
    def _is_unfair(self) -> bool:
        race = self.viewer.race
        thresholds = {race.scoring_of(lane).threshold for lane in race.lanes}
        return len(thresholds) > 1 and race.scoring.question_kind.has_threshold

    def draw(self, width: int, height: int) -> list[Line]:
        if not self.is_needed:
            return []
        if target := self.viewer.race.scoring.target_accuracy:
            return [Line(f" {self._on_target(share_text(target), width - 1)}", self.theme.warning)]
        if not self._is_unfair and not self._is_new:
            return [Line(f" {self._on_ends_or_limits(width - 1)}", self.theme.warning)]
        if not self._is_unfair:
            return [Line(f" {ADVICE}", self.theme.accent)]
        text = fitted(
            width - 1,
            "Thresholds differ and an abstention counts as a miss, so this order is not fair. "
            "A ranks them at equal accuracy.",
            "Thresholds differ, so this order is not fair. A ranks them at equal accuracy.",
        )
        return [Line(f" {text}", self.theme.warning)]

    def _on_target(self, target: str, width: int) -> str:
        label, scored = self.viewer.focused.label, self.viewer.focused.scored
        if scored is None or not scored.metrics.scored:
            openings = [f"{target} is an average."]
        elif scored.misses_target:
            best = best_accuracy_text(scored)
            openings = [
                f"{label} can promise only {best} from the events so far.",
                f"{label} can promise only {best} so far.",
            ]
        elif short := users_short_text(scored):
            average = f"{target} is an average"
            openings = [f"{average}: with {label}, {short}.", f"{average}: {short}."]
        else:
            openings = [f"{target} is an average over the events.", f"{target} is an average."]
        endings = _LATER, _LATER_BRIEFLY
        return fitted(width, *(f"{start} {end}" for end in endings for start in openings))
