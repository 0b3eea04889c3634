"""The replay of a log, or of a file that is still being written."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from spa_core.errors import InputError
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.logs import Follower
from spa_core.replay.live import FollowingRace
from spa_core.replay.log_race import LogRace
from spa_core.replay.race import Race
from tui.keys import key
from tui.screens.race.live import WhatIfScreen
from tui.screens.race.protocol import ProtocolController
from tui.screens.race.results import DASHBOARD_CONTROLLERS
from tui.screens.race.screen import RaceScreen
from tui.screens.race.viewer import LogInfo, RaceViewer
from tui.screens.race.widgets.dashboard import LEGEND, Dashboard

_POLL_SECONDS = 0.1


class ReplayScreen(RaceScreen):
    """The dashboard over a log that is played."""

    ABOUT = (
        "The predictors guess each action of the log before they see it. They also run ahead: the "
        "verdict and the column “whole log” give the final results as soon as they are known. The "
        f"other figures cover the events so far.\n\n{LEGEND}"
    )
    BAR_ORDER = (
        *("play", "step", "tune", "why", "curves", "patterns", "target", "export", "threshold"),
        *("sweep", "protocol", "what if", "question", "predictor", "add", "speed"),
    )
    CONTROLLERS = (*DASHBOARD_CONTROLLERS, ProtocolController)
    BINDINGS: ClassVar[list[BindingType]] = [
        key("i", "what_if", "Type other actions from here on", section="Moving", bar="what if"),
        key("R", "reading", "See how the log was read, and change it", bar="reading"),
    ]

    def __init__(
        self, race: Race, log_info: LogInfo, mode: str = "replay", *, plays: bool = False
    ) -> None:
        super().__init__(RaceViewer(race, log_info))
        self.dashboard = Dashboard(self.viewer, mode)
        self.playback.playing = plays

    def compose(self) -> ComposeResult:
        yield self.dashboard

    def on_mount(self) -> None:
        self.tell_reading("Press R to change it." if self.viewer.log_info.reading_screen else "")
        for advice in self.viewer.log_info.advice:
            if advice.topic in PROTOCOLS and isinstance(self.viewer.race, LogRace):
                self.tell(f"{advice.reason} Press p, and choose {advice.topic}.", seconds=20)
            else:
                self.tell(advice.text, problem=advice.topic == "state", seconds=30)

    def on_unmount(self) -> None:
        self.viewer.race.close()

    def ask(self) -> None:
        race = self.viewer.race
        if race.wants_detail != self.playback.is_readable:
            race.wants_detail = self.playback.is_readable
            race.resume()

    def repaint(self) -> None:
        self.ask()
        self.dashboard.verdict.catch_up()
        self.dashboard.fit()
        super().repaint()
        self.is_complete &= not self.dashboard.verdict.is_due

    def action_what_if(self) -> None:
        """Open live entry at the cursor."""
        try:
            screen = WhatIfScreen(self.viewer)
        except InputError as error:
            self.tell(str(error))
            return
        self.viewer.pause()
        self.viewer.race.suspend()
        self.app.push_screen(screen)

    def action_reading(self) -> None:
        """Open the reading screen, which comes back to a replay with this line-up."""
        log_info = self.viewer.log_info
        if log_info.reading_screen is None:
            reason = "A generated log or a followed pipe cannot be read again."
            self.tell(f"{log_info.reading} {reason}".strip())
            return
        self.viewer.pause()
        self.viewer.race.suspend()
        self.app.clear_notifications()
        self.app.push_screen(log_info.reading_screen(self.viewer.race.setup))


class FollowScreen(ReplayScreen):
    """A replay to which a file's new lines are added as they are written."""

    ABOUT = f"New lines of the file are scored as they come, while you are at its end.\n\n{LEGEND}"

    def __init__(self, race: FollowingRace, log_info: LogInfo, follower: Follower) -> None:
        super().__init__(race, log_info, "follow")
        self._race, self.follower, self._told = race, follower, set(log_info.notes)

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self._poll)
        if self._race.scoring.protocol_kind.shares_one_model:
            self.tell("One model follows all users, and each event weighs the same.", seconds=8)

    def on_unmount(self) -> None:
        self.follower.close()

    def _poll(self) -> None:
        if not self.is_active:  # what is shown over the replay relies on a steady stream
            return
        try:
            events = self.follower.poll()
        except InputError as error:
            self.tell(str(error), problem=True, seconds=15)
            return
        for remark in set(self.follower.notes) - self._told:
            self._told.add(remark)
            self.tell(remark)
        if events:
            self._race.feed(events)
            self.refresh_bindings()
            self.changed()
