"""The main layout, which the replay and live entry share."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from tui.screens.race.viewer import RaceCanvas, RaceViewer
from tui.screens.race.widgets.chart import RunningChart
from tui.screens.race.widgets.header import RaceTimeline, RecentActions
from tui.screens.race.widgets.intervals import Intervals
from tui.screens.race.widgets.keystrokes import Keystrokes
from tui.screens.race.widgets.leaderboard import Leaderboard
from tui.screens.race.widgets.paths import Paths
from tui.screens.race.widgets.predictions import Panels, arrange
from tui.screens.race.widgets.remark import Remark
from tui.screens.race.widgets.tuning import RaceTuning
from tui.screens.race.widgets.verdict import Verdict
from tui.screens.race.widgets.welcome import Welcome
from tui.widgets.bars import KeyBar
from tui.widgets.tuner import Tuner

QUESTION_WIDGETS: dict[str, type[RaceCanvas]] = {
    "typing": Keystrokes,
    "suffix": Paths,
    "time": Intervals,
}
"""By question: what the replay shows in place of the rankings, with a row for each predictor."""

_FIXED_LINES = 5  # timeline, recent actions, the verdict or the entry, settings, keys
_NARROWEST_CHART = 22

LEGEND = (
    "Each predictor shows its best guesses at the next action, and how it did on the last ones: "
    "✓ hit, ◐ tied for first, ✗ missed, · abstained. The line above them shows the "
    "latest actions of the coming event's own session.\n\n"
    "The hit rate is the share of all actions that it guessed first; top-k, among its first k. "
    "Answers is how often it guessed at all, and accuracy how often it was then right. "
    "A threshold trades answers for accuracy. With a target accuracy (A), each predictor gets "
    "the threshold that gives it, and the one that answers most often leads.\n\n"
    "y changes the question. In typing, each action is entered key by key, and one key takes a "
    "suggestion, or its next word, if that is right. Saved is the share of characters that needed "
    "no key. Mixer can compose a command line that was never run; that is marked new. "
    "For the suffix, each predictor's path through the rest of the session lies under what really "
    "came. Their similarity is 1 if they are the same, and falls with each edit between them. "
    "For the time, each predictor's 80% interval lies on one axis with the true time."
)


class Dashboard(Vertical):
    """From top to bottom: the timeline, recent actions, predictions, verdict, results, settings.

    `entry` is the line for typing actions. A dashboard that has one shows no play button and no
    verdict, as its figures are already those of all its actions.
    """

    def __init__(self, viewer: RaceViewer, mode: str, entry: Widget | None = None) -> None:
        super().__init__()
        self.viewer, self._mode, self._entry = viewer, mode, entry
        self.panels, self.leaderboard = Panels(viewer), Leaderboard(viewer)
        self.views = {name: widget(viewer) for name, widget in QUESTION_WIDGETS.items()}
        self.chart, self.tuner = RunningChart(viewer), Tuner(RaceTuning(viewer))
        self.remark, self.welcome = Remark(viewer), Welcome(viewer)
        self.verdict = Verdict(viewer)
        self._arranged_for: object = None

    def compose(self) -> ComposeResult:
        yield RaceTimeline(self.viewer, self._mode, plays=self._entry is None)
        yield RecentActions(self.viewer)
        if self._entry is not None:
            yield self._entry
        yield self.welcome
        yield self.panels
        yield from self.views.values()
        if self._entry is None:
            yield self.verdict
        yield Horizontal(self.leaderboard, self.chart, id="results")
        yield self.remark
        yield self.tuner
        yield KeyBar()

    def on_resize(self) -> None:
        self.fit()

    def on_descendant_focus(self) -> None:
        self.fit()

    def on_descendant_blur(self) -> None:
        self.fit()

    def fit(self) -> None:
        """Share out the space again if the terminal, the line-up, k or the view has changed."""
        (width, height), race = self.app.size, self.viewer.race
        lanes, top_k = len(race.lanes), race.scoring.top_k
        remarks = self.remark.is_needed
        welcomes = self.viewer.suggests_routine and not len(race.stream)
        view = self.views.get(race.scoring.question)
        if view is not None and self._entry is not None and (welcomes or not view.suits_typing):
            view = None
        abstains = self.leaderboard.has_thresholds
        spacious, focused = height >= 32, self.screen.focused
        has_news = self.viewer.focus in race.before or self.viewer.focus.run.error
        is_typing = focused is not None and focused is not self.tuner
        # On a small screen, the line under the settings is only for what they have just done.
        explains = not is_typing and (spacious or focused is self.tuner or bool(has_news))
        wanted = width, height, lanes, top_k, view, remarks, welcomes, explains, abstains
        if self._arranged_for == wanted:
            return
        self._arranged_for = wanted
        self.remark.display = remarks
        self.set_class(spacious, "-spacious")
        self.screen.set_class(not spacious, "-low")
        self.tuner.set_class(not explains, "-brief")
        # The line under the settings takes a row from the results, so the predictions stand still.
        room = height - _FIXED_LINES - (5 if spacious else 0) - int(remarks)
        cards = arrange(lanes, top_k, width, room - min(max(lanes + 1, 8), 11))
        # Seeing every predictor comes before the leaderboard's last rows.
        panels = cards if cards.columns else arrange(lanes, room, width, room - 5)
        self.panels.columns, self.panels.styles.height = panels
        self.welcome.styles.height, self.welcome.display = panels.height, welcomes
        self.panels.display = view is None and not welcomes
        for each in self.views.values():
            each.display = each is view
        if view is not None:  # with blank lines between its rows, if the results still fit
            is_airy = room >= 2 * lanes + max(lanes + 4, 14)
            above = view.heading_lines
            close = max(min(lanes + above, room - 5), above + 1)
            view.styles.height = 2 * lanes + above if is_airy else close
        figures = min(max(width * 9 // 20, 46) + (10 if abstains else 0), 84)
        self.leaderboard.styles.width = figures if width - figures >= _NARROWEST_CHART else width
