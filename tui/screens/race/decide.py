"""The decide screen: tabs of curves, comparisons and breakdowns of the results."""

from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from spa_core.analysis.chart import Chart
from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.replay.finding import next_example
from tui.keys import key
from tui.screens.race import breakdown_views, curve_views, decide_views
from tui.screens.race.controllers import TargetController
from tui.screens.race.decide_views import DecideView
from tui.screens.race.export import ReportController
from tui.screens.race.patterns_view import PatternsView
from tui.screens.race.screen import RaceScreen
from tui.screens.race.table_view import Examples, TableView
from tui.screens.race.viewer import RaceViewer
from tui.screens.race.widgets.header import PredictorTabs, RaceTimeline
from tui.screens.race.widgets.tuning import THRESHOLD
from tui.screens.work import BackgroundJob, LatestJob
from tui.theme import ThemeStyles
from tui.widgets.bars import KeyBar, tabs_line
from tui.widgets.canvas import Drawing
from tui.widgets.line import Line, centred, paragraph

VIEWS: tuple[type[DecideView[Any]], ...] = (
    curve_views.ThresholdView,
    curve_views.HistoryView,
    curve_views.TopKView,
    curve_views.CalibrationView,
    decide_views.LeadView,
    breakdown_views.UsersView,
    breakdown_views.ActionsView,
    breakdown_views.ConfusionsView,
    PatternsView,
)
_FIRST_GUESSES = "This is about the next action. Views 2 and 5 follow the question."
_ABOUT_PREDICTORS = "focus_lane", "threshold", "rival", "target", "row"
_deciding = partial(key, section="Deciding")


def _arrows(adjusts: str, bar: str, less: str, more: str) -> list[Binding]:
    """← and →, in the views that have this as `DecideView.adjusts`."""
    return [
        _deciding("left", f"adjust('{adjusts}', -1)", less, bar=bar),
        _deciding("right", f"adjust('{adjusts}', 1)", more, bar=bar),
    ]


class DecideScreen(RaceScreen):
    """Shows one of `VIEWS` at a time. It moves the cursor to the end while it is open."""

    ABOUT = (
        "Curves, comparisons, breakdowns and patterns. They open on the whole log, or on the one "
        "user in view. h limits them to the events before the replay's cursor."
    )
    BAR_ORDER = (
        *("view", "example", "row", "kind", "surer", "predictor"),
        *("threshold", "events", "k", "rival", "target"),
    )
    CONTROLLERS = (TargetController, ReportController)
    BINDINGS: ClassVar[list[BindingType]] = [
        _deciding("tab", "turn(1)", "Next view", bar="view"),
        _deciding("shift+tab", "turn(-1)", "Previous view"),
        *(_deciding(str(n + 1), f"show({n})", f"View: {v.name}") for n, v in enumerate(VIEWS)),
        _deciding("up", "focus_lane(-1)", "Choose the previous predictor", bar="predictor"),
        _deciding("down", "focus_lane(1)", "Choose the next predictor", bar="predictor"),
        _deciding("up", "pattern(-1)", "Choose the previous pattern", bar="row"),
        _deciding("down", "pattern(1)", "Choose the next pattern", bar="row"),
        _deciding("j,shift+down", "row(1)", "Choose the next row", bar="row"),
        _deciding("J,shift+up", "row(-1)", "Choose the previous row", bar="row"),
        _deciding("enter", "example", "Jump to an example of the chosen row", bar="example"),
        *_arrows("kind", "kind", "Show the previous kind of pattern", "Show the next kind"),
        _deciding("+,=", "confidence(1)", "Keep only surer rules", bar="surer"),
        _deciding("-", "confidence(-1)", "Allow less sure rules", bar="surer"),
        *_arrows("threshold", "threshold", "Lower the threshold", "Raise the threshold"),
        *_arrows("history", "events", "Read off at less history", "Read off at more history"),
        *_arrows("top_k", "k", "Show one prediction fewer", "Show one more prediction"),
        *_arrows("rival", "rival", "Compare with the previous rival", "Compare with the next one"),
        _deciding("<,comma", "threshold(-1)", "Lower the threshold, in any view"),
        _deciding(">,.", "threshold(1)", "Raise the threshold, in any view"),
        _deciding(
            "h", "extent", "Switch between the whole log and up to the cursor", bar="up to here"
        ),
        _deciding("r", "rival(1)", "Choose the next rival, in any view", bar="next rival"),
        _deciding("pageup", "page(-10)", "Scroll up"),
        _deciding("pagedown", "page(10)", "Scroll down"),
        _deciding("c", "back", "Go back"),
    ]

    def __init__(self, viewer: RaceViewer, opening: DecideView[Any] | None = None) -> None:
        super().__init__(viewer)
        self.views = [opening if isinstance(opening, kind) else kind(viewer) for kind in VIEWS]
        self.view = opening or next(view for view in self.views if not view.is_aside)
        for view in self.views:
            if isinstance(view, TableView):
                view.on_click = self.action_example
        self.result: object = None
        self.body = Drawing(self._draw)
        self._tabs = Drawing(self._draw_tabs, id="tabs")
        self._latest: LatestJob[object] = LatestJob(self, self.repaint)
        self._search: BackgroundJob[Array] | None = None
        self._timeline = RaceTimeline(viewer, "curves", plays=False)
        self._predictors = PredictorTabs(viewer)
        self._cursor = viewer.race.cursor
        viewer.race.seek(viewer.race.span[1])

    def compose(self) -> ComposeResult:
        yield self._timeline
        yield self._tabs
        yield self.body
        yield self._predictors
        yield KeyBar()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "adjust":
            return parameters[0] == self.view.adjusts
        if action in ("pattern", "confidence"):
            return isinstance(self.view, PatternsView)
        if action in ("row", "example", "page") and not isinstance(self.view, TableView):
            return False
        if action in _ABOUT_PREDICTORS and not self.view.is_about_predictors:
            return False
        return super().check_action(action, parameters)

    def action_back(self) -> None:
        self._latest.cancel()
        self.viewer.race.seek(self._cursor)
        super().action_back()

    def repaint(self) -> None:
        self._predictors.display = self.view.is_about_predictors
        self._timeline.mode = "curves" if self.view.is_about_predictors else self.view.name
        super().repaint()
        race, view = self.viewer.race, self.view
        self.result = None
        # A slow predictor does not hold up the others.
        ready = [each.lane for each in self.viewer.snapshot.lanes if each.scored]
        ready = ready if view.is_about_predictors else []
        if ready or self.is_complete or not view.is_about_predictors:
            lanes = tuple((lane.run, race.scoring_of(lane)) for lane in ready)
            asked = view, view.depends_on(), race.span, race.cursor, lanes
            self.result = self._latest.outcome(asked, view.job)
            self.is_complete &= self.result is not None
        self._tabs.redraw()
        self.body.redraw()

    def _draw_tabs(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        items = []
        for number, view in enumerate(self.views):
            item = Line(f" {'¹²³⁴⁵⁶⁷⁸⁹'[number]}", theme.key)
            item.add(view.name, theme.chip if view is self.view else theme.text)
            item.add(" " if width >= 100 else "")
            items.append(item.clickable(partial(self.action_show, number)))
        return [tabs_line(items, self.views.index(self.view), width)]

    def _draw(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        if self.result is not None and not isinstance(self.result, InputError):
            note = paragraph(_FIRST_GUESSES, width, theme.warning) if self.view.is_aside else []
            return note + self.view.draw(theme, self.result, width, height - len(note))
        behind = [view for view in self.viewer.snapshot.lanes if view.is_pending]
        behind = behind if self.view.is_about_predictors else []
        waiting = f"{behind[0].label}: {behind[0].waiting_for}" if behind else self._latest.status
        return centred(str(self.result or waiting), width, height, theme.muted)

    def action_show(self, number: int) -> None:
        """Show the view with this index."""
        self.view = self.views[number % len(self.views)]
        self.refresh_bindings()
        self.repaint()

    def action_turn(self, steps: int) -> None:
        """Show the next or previous view."""
        self.action_show(self.views.index(self.view) + steps)

    async def action_adjust(self, what: str, steps: int) -> None:
        """Change what the view has on ← and →."""
        await self.run_action(f"{what}({steps})")

    def action_history(self, steps: int) -> None:
        """Move the history curve's cursor."""
        if isinstance(self.view, curve_views.HistoryView) and isinstance(self.result, Chart):
            self.view.move(self.result, steps)

    def action_threshold(self, steps: int) -> None:
        lane = self.viewer.focus
        if lane.threshold is None or self.viewer.race.scoring.target_accuracy:
            super().action_threshold(steps)
        else:
            self.viewer.race.set_own_threshold(lane, THRESHOLD.stepped(lane.threshold, steps))
            self.changed()

    def action_rival(self, steps: int) -> None:
        """Compare with the next or previous rival."""
        if rivals := self.viewer.rivals:
            place = rivals.index(self.viewer.rival_view) + steps
            self.viewer.choose_rival(rivals[place % len(rivals)].lane)

    def action_extent(self) -> None:
        """Switch between the whole log and the events before the replay's cursor."""
        race = self.viewer.race
        self.viewer.seek(self._cursor if race.cursor == race.span[1] else race.span[1])

    def action_page(self, rows: int) -> None:
        """Scroll a table by so many rows."""
        if isinstance(self.view, TableView):
            self.view.move(rows, scrolls=True)
            self.body.redraw()

    def action_row(self, rows: int) -> None:
        """Choose the next or previous row of a table."""
        if isinstance(self.view, TableView):
            self.view.move(rows)
            self.body.redraw()

    action_pattern = action_row  # on ↑ and ↓, which elsewhere choose the predictor

    def action_kind(self, steps: int) -> None:
        """Show the next or previous kind of pattern."""
        if isinstance(self.view, PatternsView):
            self.view.turn(steps)

    def action_confidence(self, steps: int) -> None:
        """Raise or lower the confidence that a rule must have."""
        if isinstance(self.view, PatternsView):
            self.view.step_confidence(steps)

    def action_example(self) -> None:
        """Go back, to the first example of the chosen row after the replay's cursor."""
        has_result = self.result is not None and not isinstance(self.result, InputError)
        if not (has_result and isinstance(self.view, TableView)):
            return
        if examples := self.view.examples(self.result):
            if self._search:
                self._search.cancel()
            jump = partial(self._jump, examples)
            self._search = BackgroundJob(self, lambda _: examples.find(), jump)

    def _jump(self, examples: Examples, positions: Array | InputError) -> None:
        if not self.is_active:
            return
        try:
            if isinstance(positions, InputError):
                raise positions
            number = next_example(positions, self._cursor)
        except InputError as error:
            self.tell(str(error))
            return
        self._cursor = self.viewer.revealed_at = int(positions[number])
        self.viewer.searched_action = examples.action or self.viewer.searched_action
        self.app.clear_notifications()
        self.tell(f"Example {number + 1:,} of {len(positions):,}: {examples.subject}", seconds=3)
        self.action_back()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        is_plot = not isinstance(self.view, TableView)
        if event.button and event.widget is self.body and is_plot:  # dragging its cursor
            self.body.on_click(event)

    def on_mouse_scroll_down(self) -> None:
        self.action_page(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_page(-3)
