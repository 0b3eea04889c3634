"""Moving through the log: playing, stepping, seeking, and going from user to user."""

import math
from functools import partial
from time import monotonic
from typing import ClassVar

from textual.binding import BindingType
from textual.timer import Timer

from spa_core.errors import InputError
from tui.keys import PLAYER_KEYS, key
from tui.screens.prompt import Prompt, matching
from tui.screens.race.board import Board
from tui.screens.race.board_screen import FRAME_SECONDS, BoardScreen

_users = partial(key, section="Users")


class TransportScreen(BoardScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        *PLAYER_KEYS,
        key("g", "go_to", "Go to an event by number, or by percentage", section="Moving"),
        _users("[", "user(-1)", "Show the previous user alone", bar="user"),
        _users("]", "user(1)", "Show the next user alone", bar="user"),
        _users("u", "all_users", "Switch between this user alone and all so far, averaged"),
        _users("U", "pick_user", "Pick a user by name"),
    ]

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._clock: Timer | None = None
        self._ticked_at = 0.0

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("user", "all_users", "pick_user"):
            return len(self.board.race.users) > 1
        return super().check_action(action, parameters)

    def repaint(self) -> None:
        # The clock exists only while playing, so a paused screen does nothing at all.
        if self.board.playback.playing and self._clock is None:
            self._clock, self._ticked_at = self.set_interval(FRAME_SECONDS, self._tick), monotonic()
        elif not self.board.playback.playing and self._clock is not None:
            self._clock.stop()
            self._clock = None
        super().repaint()

    def _tick(self) -> None:
        now, playback = monotonic(), self.board.playback
        elapsed, self._ticked_at = now - self._ticked_at, now
        if self.board.changed != self.changed:  # another screen has the board, and its own clock
            return
        if not playback.playing or playback.advance(min(elapsed, 0.5)):
            self.repaint()

    def pause(self) -> None:
        self.board.playback.playing = False

    def action_play(self) -> None:
        self.board.playback.toggle()
        self.changed()

    def action_step(self, events: int) -> None:
        self.pause()
        self.board.seek(self.board.race.cursor + events)

    def action_leap(self, share: float) -> None:
        start, stop = self.board.race.span
        events = math.ceil(abs(share) * (stop - start))
        self.board.seek(self.board.race.cursor + (events if share > 0 else -events))

    def action_speed(self, steps: int) -> None:
        self.board.playback.change_speed(steps)
        self.changed()

    def action_go_to(self) -> None:
        start, stop = self.board.race.span
        hint = f"A number of events from 0 to {stop - start:,}, or a share such as 40%."

        def go(text: str) -> None:
            digits = text.replace(",", "").replace(" ", "")
            try:
                events = float(digits[:-1]) / 100 * (stop - start) if "%" in digits else int(digits)
            except ValueError:
                events = -1
            if not 0 <= events <= stop - start:
                raise InputError(f"That is not in the log. {hint}")
            self.board.seek(start + round(events))

        self.app.push_screen(Prompt("Go to", hint, go))

    def action_user(self, steps: int) -> None:
        race = self.board.race
        self._view((race.user + steps) % len(race.users))

    def action_all_users(self) -> None:
        race = self.board.race
        self._view(race.user if race.viewed_user is None else None)

    def action_pick_user(self) -> None:
        def pick(name: str) -> None:
            if name not in self.board.race.users:
                raise InputError("No user has that name.")
            self._view(self.board.race.users.index(name))

        users = matching(self.board.race.users)
        self.app.push_screen(
            Prompt("Show one user", "Type to narrow the list.", pick, choices=users)
        )

    def _view(self, user: int | None) -> None:
        self.board.race.view_user(user)
        self.changed()
