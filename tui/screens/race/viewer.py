"""What the race screens and their widgets share: the race, and the user's choices in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from spa_core.analysis.advice import Advice
from spa_core.analysis.reports.python import Inputs, Preprocessing
from spa_core.evaluation.setup import Setup
from spa_core.evaluation.stream import Stream
from spa_core.predictors.questions import QUESTIONS
from spa_core.replay.live import LiveRace, TypedInput
from spa_core.replay.playback import RacePlayback
from spa_core.replay.race import Lane, Race
from spa_core.replay.snapshot import LATEST_EVENTS, LaneView, snapshot
from spa_core.replay.whole_log import WholeLog
from tui.log_options import LogOptions
from tui.screens.base import BaseScreen
from tui.widgets.canvas import Canvas
from tui.widgets.names import ShortNames, short_names


@dataclass
class LogInfo:
    """Where a race's events come from, and how they were read."""

    name: str
    source: str | None
    """The log as the command line names it; None for typed actions."""
    options: LogOptions
    """The options that it was read with."""
    preprocessing: Preprocessing
    """What those options did to the actions, which shipped code must do too."""
    typed_input: TypedInput
    """How typed actions are cleaned and recorded."""
    notes: tuple[str, ...] = ()
    """The reader's remarks, which are shown when the screen opens."""
    reading: str = ""
    """How the user's own file was read, in a line; empty for samples and typed actions."""
    doubt: str = ""
    """Why that reading is probably wrong, if it is."""
    advice: Sequence[Advice] = ()
    """Signs that the way it is scored misleads."""
    reading_screen: Callable[[Setup], BaseScreen] | None = None
    """Makes the screen that reads the log anew, for a race with this set-up."""


class RaceViewer:
    """A race as the user sees it: its playback, its latest snapshot, and what is chosen.

    Whoever changes anything here calls `changed`.
    """

    def __init__(self, race: Race, log_info: LogInfo) -> None:
        self.race, self.log_info = race, log_info
        self.on_change: Callable[[], None] = lambda: None
        """Set by the screen in front, which repaints itself."""
        self.suggests_routine = False
        """Whether someone is about to type lines to predictors that have learned nothing."""
        self.rival: Lane | None = None
        self.searched_action: str | None = None
        """The action that was last searched for."""
        self.revealed_at: int | None = None
        """Where a jump ended: there the action to come is shown."""
        self.compared_at: int | None = None
        """Where the last jump to a disagreement with the rival ended."""
        self.playback = RacePlayback(race)
        self.focus = race.lanes[0]
        self.windows = (LATEST_EVENTS, None, 100) if self.is_live else (None, 100, 1000)
        """How many of the latest events the chart can average over. None is all so far."""
        self.window: int | None = self.windows[0]
        self.snapshot = snapshot(race)
        self.whole: WholeLog | None = None
        """The final results, which a replay keeps up to date. Typed actions have none."""
        self._inputs: tuple[Stream, Inputs] | None = None

    def changed(self) -> None:
        """Have the screen in front show a change to the race, or to anything here."""
        self.on_change()

    @property
    def is_live(self) -> bool:
        """Whether the actions are typed, and so few that the latest deserve their own figure."""
        return isinstance(self.race, LiveRace)

    @property
    def inputs(self) -> Inputs:
        """What the predictors are told besides the actions. A stream is searched only once."""
        stream = self.race.stream
        if self._inputs is None or self._inputs[0] is not stream:
            self._inputs = stream, Inputs.of(stream)
        if self.is_live:
            return replace(self._inputs[1], sessions=True, times=True)
        return self._inputs[1]

    @property
    def short_names(self) -> ShortNames:
        """Shortens the actions of the user in view."""
        return short_names(self.race.names.actions)

    @property
    def focused(self) -> LaneView:
        """The snapshot of the predictor that is chosen."""
        views = self.snapshot.lanes
        return next((view for view in views if view.lane is self.focus), views[0])

    @property
    def rivals(self) -> list[LaneView]:
        """The other predictors, best first."""
        return [view for view in self.snapshot.ranked if view is not self.focused]

    @property
    def rival_view(self) -> LaneView:
        """The snapshot of the chosen rival, or else of the best other predictor."""
        rivals = self.rivals or [self.focused]
        return next((view for view in rivals if view.lane is self.rival), rivals[0])

    @property
    def revealed(self) -> str | None:
        """The action to come, if a search stopped here."""
        return self.race.next_action if self.revealed_at == self.race.cursor else None

    def choose_rival(self, lane: Lane) -> None:
        """Compare the focused predictor with this one."""
        self.rival = lane
        self.changed()

    def focus_on(self, lane: Lane) -> None:
        """Choose this predictor, unless it has been removed."""
        if lane in self.race.lanes:
            self.focus = lane
            self.changed()

    def move_focus(self, steps: int) -> None:
        """Choose the next or previous predictor."""
        lanes = self.race.lanes
        self.focus_on(lanes[(lanes.index(self.focus) + steps) % len(lanes)])

    def next_question(self) -> None:
        """Ask the next of the questions that suit the log, and after the last the first."""
        stream = self.race.stream
        is_open = stream.is_growing and not len(stream)  # its events may yet suit any question
        names = [
            name
            for name, question in QUESTIONS.items()
            if is_open or question is stream.question or not question.why_not(stream.events)
        ]
        self.race.set_question(names[(names.index(self.race.scoring.question) + 1) % len(names)])
        self.focus_on(self.focus if self.focus in self.race.lanes else self.race.lanes[0])

    def pause(self) -> None:
        """Stop playing."""
        self.playback.playing = False

    def seek(self, position: int) -> None:
        """Move the cursor to this event."""
        self.race.seek(position)
        self.changed()


class RaceCanvas(Canvas):
    """A widget that draws part of a race. The screen redraws it after every change."""

    heading_lines = 1
    """For a question's view: how many lines stand above the predictors' rows."""
    suits_typing = False
    """Likewise: whether it takes the place of the rankings where actions are typed, too."""

    def __init__(self, viewer: RaceViewer) -> None:
        super().__init__()
        self.viewer = viewer
