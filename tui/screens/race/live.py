"""The main screen, fed by typing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Label

from spa_core.errors import InputError
from spa_core.replay.live import LiveRace
from tui.keys import key
from tui.screens.prompt import Choice, Prompt, matching
from tui.screens.race.board import Board, Subject
from tui.screens.race.entry import ActionInput, Suggestions
from tui.screens.race.screen import LEGEND, RaceScreen

_typing = partial(key, section="Typing")
_WHILE_TYPING = ("undo", "new_session", "state", "back")


class LiveScreen(RaceScreen):
    ABOUT = (
        f"Type actions, and watch the predictors learn them. Each is recorded at once.\n\n{LEGEND}"
    )
    BAR_ORDER = (
        *("undo", "other keys", "session", "type", "tune", "why", "curves", "state", "export"),
        *("step", "predictor"),
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        _typing("i", "type", "Type actions", bar="type"),
        _typing("ctrl+z", "undo", "Undo the last action or new session", bar="undo"),
        _typing("ctrl+n", "new_session", "Start a new session", bar="session"),
        _typing("ctrl+t", "state", "Set the state that the next actions happen in", bar="state"),
        _typing("escape", "leave", "Stop typing, to use the other keys; or go back", bar="done"),
    ]

    def __init__(
        self, race: LiveRace, subject: Subject, mode: str = "live", *, by_keystroke: bool = False
    ) -> None:
        super().__init__(Board(race, subject), mode, plays=False)
        self.race = race
        self.entry = ActionInput(self.board, self._do)
        self.entry.by_keystroke = by_keystroke
        self._suggestions = Suggestions(self.board, self.entry)
        self._entry_line = Horizontal(Label(" ›"), self.entry, self._suggestions, id="entry")

    def entry_widgets(self) -> list[Widget]:
        return [self._entry_line]

    def on_mount(self) -> None:
        self.action_type()

    @property
    def is_typing(self) -> bool:
        return self.focused is self.entry

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "leave":
            return self.is_typing or super().check_action("back", ())
        if self.is_typing and action not in _WHILE_TYPING:
            return False
        return super().check_action(action, parameters)

    def repaint(self) -> None:
        hint = "type an action, then Enter" if self.is_typing else "press i to type"
        by_keystroke = self.is_typing and self.entry.by_keystroke
        self.entry.placeholder = "every key is an action" if by_keystroke else hint
        self.tuner.set_class(self.is_typing, "-brief")
        super().repaint()

    def on_descendant_focus(self) -> None:
        self.repaint()

    def on_input_changed(self) -> None:
        self._suggestions.redraw()

    def action_type(self) -> None:
        self.pause()
        self.tuner.action_done()
        self.set_focus(self.entry)
        self.board.seek(len(self.race.stream))

    def action_leave(self) -> None:
        if self.is_typing:
            self.set_focus(None)
            self.repaint()
        else:
            self.action_back()

    def action_undo(self) -> None:
        self._change(self.race.undo)

    def action_new_session(self) -> None:
        self._change(self.race.new_session)

    def action_state(self) -> None:
        known = matching([state for state in self.race.names.states.names if state])

        def choices(typed: str) -> list[Choice]:
            found = list(known(typed))
            is_new = not found or found[0].value != typed.strip()
            return found + [Choice(typed.strip(), "a new state" if typed else "no state")] * is_new

        def set_state(state: str) -> None:
            self._change(partial(self.race.set_state, state))

        hint = "The screen, dialog or folder that the user is in. ONISI and Mixer use it."
        self.app.push_screen(Prompt("State", hint, set_state, choices=choices))

    def _do(self, text: str) -> bool:
        return self._change(partial(self.race.type, text))

    def _change(self, change: Callable[[], None]) -> bool:
        try:
            change()
        except InputError as error:
            self.tell(str(error), problem=True)
            return False
        self.pause()
        self.changed()
        return True


class WhatIfScreen(LiveScreen):
    ABOUT = (
        "The predictors are as the replay left them, and learn what you type instead of what "
        f"came next. The figures count only what you type. The replay is not changed.\n\n{LEGEND}"
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        _typing("escape", "back", "Return to the replay", bar="return"),
        _typing("ctrl+o", "leave", "Stop typing, to use the other keys", bar="other keys"),
    ]

    def __init__(self, replay: Board) -> None:
        race = LiveRace.branching(replay.race, replay.subject.typing)
        super().__init__(race, replace(replay.subject, notes=()), "what if")
        self.board.focus = race.lanes[replay.race.lanes.index(replay.focus)]
        self._replays_setup = self._arguments

    @property
    def _arguments(self) -> list[str]:
        return self.race.setup.arguments()

    def action_back(self) -> None:
        if self._arguments != self._replays_setup:
            self.app.notify("That tuning was part of the what-if. The replay keeps its own.")
        super().action_back()
