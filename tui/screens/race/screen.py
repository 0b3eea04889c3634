"""What replay and live entry share: the layout, the line-up and its tuning."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from spa_core.errors import InputError
from spa_core.evaluation.setup import Entry
from spa_core.predictors.registry import available
from tui.keys import key
from tui.screens.prompt import Prompt, matching
from tui.screens.race.board import Board
from tui.screens.race.chart import RunningChart
from tui.screens.race.finding import FindingScreen
from tui.screens.race.leaderboard import Leaderboard
from tui.screens.race.panels import Panels, arrange
from tui.screens.race.recent import RecentActions
from tui.screens.race.recipe import RecipeDialog, RecipePanel
from tui.screens.race.status import StatusLine
from tui.screens.race.tuner import Tuner
from tui.widgets.keybar import KeyBar

_line_up = partial(key, section="Predictors")
_tuning = partial(key, section="Tuning")
_FIXED_LINES = 5  # status, recent actions, two of the tuner, keys

LEGEND = (
    "Each predictor shows its best guesses at the next action, and how it did on the last ones: "
    "✓ hit, ◐ tied for first, ✗ missed, · abstained. ┃ separates sessions.\n\n"
    "The hit rate is the share of all actions that it guessed first; top-k, among its first k. "
    "Answers is how often it dared to guess, and accuracy how often it was then right. "
    "A threshold trades answers for accuracy."
)


class RaceScreen(FindingScreen):
    BAR_ORDER: ClassVar[tuple[str, ...]] = (
        *("play", "step", "tune", "why", "curves", "what if", "export", "predictor", "add"),
        *("speed", "threshold", "user", "sweep"),
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        _line_up("up", "focus_lane(-1)", "Choose the previous predictor", bar="predictor"),
        _line_up("down", "focus_lane(1)", "Choose the next predictor", bar="predictor"),
        _line_up("a", "add", "Add a predictor", bar="add"),
        _line_up("d", "duplicate", "Duplicate this predictor, to race two settings"),
        _line_up("x,delete", "remove", "Remove this predictor"),
        _tuning("t,tab", "tune", "Tune this predictor's parameters and the rest", bar="tune"),
        _tuning("<,comma", "threshold(-1)", "Lower everyone's threshold", bar="threshold"),
        _tuning(">,.", "threshold(1)", "Raise everyone's threshold", bar="threshold"),
        _tuning("k", "top_k(1)", "Show one more prediction"),
        _tuning("K", "top_k(-1)", "Show one prediction fewer"),
        _tuning("e", "recipe", "Export: the command and the Python for this set-up", bar="export"),
        _tuning("s", "sweep", "Sweep the chosen parameter for its best value", bar="sweep"),
        key("w,enter", "why", "Why this prediction?", section="Deciding", bar="why"),
        key("c", "decide", "Curves, comparisons and breakdowns", section="Deciding", bar="curves"),
        key("o", "window", "Chart the hit rate so far, or over a window"),
    ]

    def __init__(self, board: Board, mode: str, *, plays: bool) -> None:
        super().__init__(board)
        self.status = StatusLine(board, mode, plays=plays)
        self.panels, self.leaderboard = Panels(board), Leaderboard(board)
        self.chart, self.tuner = RunningChart(board), Tuner(board)
        self._arranged_for: object = None

    def compose(self) -> ComposeResult:
        yield self.status
        yield RecentActions(self.board)
        yield from self.entry_widgets()
        yield self.panels
        with Horizontal(id="results"):
            with Vertical(id="standings"):
                yield self.leaderboard
                yield RecipePanel(self.board)
            yield self.chart
        yield self.tuner
        yield KeyBar()

    def entry_widgets(self) -> list[Widget]:
        return []

    def on_mount(self) -> None:
        for remark in self.board.subject.notes:
            self.tell(remark, seconds=15)

    def on_resize(self) -> None:
        self._arrange()

    def on_unmount(self) -> None:
        self.board.race.close()

    def repaint(self) -> None:
        self._arrange()
        super().repaint()

    def _arrange(self) -> None:
        (width, height), race = self.app.size, self.board.race
        lanes, top_k = len(race.lanes), race.scoring.top_k
        if self._arranged_for == (width, height, lanes, top_k):
            return
        self._arranged_for = width, height, lanes, top_k
        spacious = height >= 32
        self.set_class(spacious, "-spacious")
        room = height - _FIXED_LINES - 3 * spacious  # the entry takes a line from the tuner
        cards = arrange(lanes, top_k, width, room - min(max(lanes + 1, 8), 11))
        # Seeing every predictor comes before the leaderboard's last rows.
        panels = cards if cards.columns else arrange(lanes, room, width, room - 5)
        self.panels.columns, self.panels.styles.height = panels
        self.leaderboard.styles.height = max(min(lanes + 1, room - panels.height), 0)
        standings = min(max(width * 11 // 20, 46), 78) if width >= 68 else width
        self.query_one("#standings").styles.width = standings

    def action_add(self) -> None:
        kinds = available()

        def add(spec: str) -> None:
            self.board.focus_on(self.board.race.add(Entry.of(spec.strip())))

        hint = "Pick one, or type what -p takes: fxl:k=7, or my_file.py:MyClass."
        choices = matching(list(kinds), lambda name: kinds[name].summary())
        self.app.push_screen(Prompt("Add a predictor", hint, add, choices=choices))

    def action_duplicate(self) -> None:
        board = self.board
        try:
            board.focus_on(board.race.add(board.focus.entry, after=board.focus))
        except InputError as error:
            self.tell(str(error), problem=True)

    def action_remove(self) -> None:
        board, lanes = self.board, self.board.race.lanes
        place = lanes.index(board.focus)
        try:
            board.race.remove(board.focus)
        except InputError as error:
            self.tell(str(error), problem=True)
        board.focus_on(lanes[min(place, len(lanes) - 1)])

    def action_tune(self) -> None:
        self.tuner.begin()

    def action_window(self) -> None:
        self.chart.next_window()

    def action_recipe(self) -> None:
        self.app.push_screen(RecipeDialog(self.board))

    def action_sweep(self) -> None:
        from tui.screens.race.sweeping import sweep

        names, chosen = list(self.board.focus.run.predictor.params), self.tuner.chosen.name
        if names:
            sweep(self, chosen if chosen in names else names[0])
        else:
            self.tell(f"{self.board.focused.label} has no parameters to sweep.")

    def action_why(self) -> None:
        from tui.screens.why.screen import WhyScreen

        self.pause()
        self.app.push_screen(WhyScreen(self.board))

    def action_decide(self) -> None:
        from tui.screens.decide.screen import DecideScreen

        self.pause()
        self.app.push_screen(DecideScreen(self.board))
