"""The keys that look closer at the results, and all the keys of the main screens."""

from functools import partial
from typing import ClassVar

from textual.binding import BindingType

from tui.keys import key
from tui.screens.race.controllers import (
    MOVING_CONTROLLERS,
    LineUpController,
    TargetController,
    TuningController,
)
from tui.screens.race.export import ReportController
from tui.screens.race.patterns_controller import PatternsController
from tui.screens.race.screen import RaceController
from tui.screens.race.widgets.dashboard import Dashboard

_deciding = partial(key, section="Deciding")


class ResultsController(RaceController):
    """Opens the screens that look closer at the results, and switches the chart."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _deciding("w,enter", "why", "Why this prediction?", bar="why"),
        _deciding("c", "decide", "Curves, comparisons and breakdowns", bar="curves"),
        _deciding("y", "question", "Ask another question, such as typing", bar="question"),
        _deciding("o", "window", "Chart the figure so far, or over a window"),
    ]

    def allows(self, action: str) -> bool:
        return action != "question" or not self.viewer.race.scoring.offer

    def action_why(self) -> None:
        """Open the why screen."""
        from tui.screens.race.why import WhyScreen

        self.viewer.pause()
        self.screen.app.push_screen(WhyScreen(self.viewer))

    def action_decide(self) -> None:
        """Open the decide screen."""
        from tui.screens.race.decide import DecideScreen

        self.viewer.pause()
        self.screen.app.push_screen(DecideScreen(self.viewer))

    def action_question(self) -> None:
        """Ask the predictors the next of the questions."""
        race, log_info = self.viewer.race, self.viewer.log_info
        self.viewer.next_question()
        self.screen.refresh_bindings()
        if race.scoring.question_kind.needs_whole_lines and log_info.preprocessing.words:
            how = "R, then w," if log_info.reading_screen else "--words all"
            cut = f"These figures are for each line's first words only. {how} reads whole lines."
            self.screen.tell(cut, seconds=10)

    def action_window(self) -> None:
        """Change how many events the chart averages over."""
        self.screen.query_one(Dashboard).chart.next_window()


DASHBOARD_CONTROLLERS = (
    *MOVING_CONTROLLERS,
    LineUpController,
    TuningController,
    TargetController,
    ResultsController,
    PatternsController,
    ReportController,
)
"""For the replay and for live entry."""
