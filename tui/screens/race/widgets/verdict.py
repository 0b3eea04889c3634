"""The line above the results: who leads over the whole log, by how much, and if that is real."""

from functools import partial

from rich.cells import cell_len

from spa_core.analysis.compare import brief_verdicts, lead_verdict
from spa_core.errors import InputError
from spa_core.replay.whole_log import WholeLog
from spa_core.text import counted
from tui.screens.race.viewer import RaceCanvas, RaceViewer
from tui.screens.work import BackgroundJob
from tui.widgets.line import Line, fitted


class Verdict(RaceCanvas):
    """Shows the verdict, and has the viewer's `whole` results worked out in the background."""

    def __init__(self, viewer: RaceViewer) -> None:
        super().__init__(viewer)
        self._job: BackgroundJob[WholeLog] | None = None
        self._problem = ""

    def catch_up(self) -> None:
        """Drop the results that no longer hold, and ask for those that can now be had."""
        known = self.viewer.whole
        whole = self.viewer.whole = WholeLog.of(self.viewer.race, known)
        if known is None or (known.stream, known.settings) != (whole.stream, whole.settings):
            self._problem = ""
            if self._job:
                self._job.cancel()
        if self.is_due:
            self.call_after_refresh(self._begin)  # the frame comes first

    @property
    def is_due(self) -> bool:
        """Whether some run has ended, and what follows from that is not shown yet."""
        return self.viewer.whole is not None and self.viewer.whole.has_work and not self._problem

    def _begin(self) -> None:
        whole, is_busy = self.viewer.whole, self._job is not None and self._job.running
        if whole and self.is_due and not is_busy:
            self._job = BackgroundJob(self, whole.worked_out, self._take)

    def _take(self, outcome: WholeLog | InputError) -> None:
        if isinstance(outcome, InputError):
            self._problem = str(outcome)
        else:
            self.viewer.whole = outcome
        self.viewer.changed()

    def draw(self, width: int, height: int) -> list[Line]:
        theme, whole = self.theme, self.viewer.whole and self.viewer.whole.latest
        if whole is None or not whole.settings:
            return []
        line = Line(f" {self._scope(whole, width)}: ", theme.accent)
        if whole.comparisons is None:
            return [line.add(self._problem or whole.progress_text, theme.muted)]
        leader = whole.ranked[0]
        sentence = fitted(width - line.width, *self._wordings(whole))
        before, name, after = sentence.partition(whole.labels[leader])
        line.add(before, theme.strong).add(name, theme.series(leader.colour, bold=True))
        return [line.add(after, theme.strong).clickable(partial(self.viewer.focus_on, leader))]

    def _scope(self, whole: WholeLog, width: int) -> str:
        race = self.viewer.race
        user = "" if race.viewed_user is None else race.users[race.viewed_user]
        user = user if cell_len(user) <= width // 8 else "this user"
        if race.stream.is_growing:
            return counted(whole.events, "event") + (f" of {user}" if user else "")
        return f"All of {user}" if user else "Whole log"

    def _wordings(self, whole: WholeLog) -> list[str]:
        """The verdict, from the fullest way to say it to the briefest."""
        if whole.comparisons:
            return [lead_verdict(whole.comparisons), *brief_verdicts(whole.comparisons)]
        lane = whole.ranked[0]
        scored, label = whole.figures[lane], whole.labels[lane]
        if scored.misses_target:
            return [f"{label} cannot reach the target."]
        figure = scored.scoring.headline
        alone = f"{label} alone, {figure.label} {figure.text(scored.headline)}."
        return [f"{alone} Press a to add a rival.", alone]
