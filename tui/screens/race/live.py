"""The screens that are fed by typing: live entry, and "what if" from a replay."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Label

from spa_core.errors import InputError
from spa_core.predictors.keystrokes import next_word
from spa_core.predictors.questions.suffix import SUFFIX
from spa_core.replay.live import LiveRace
from spa_core.replay.past import is_new
from spa_core.replay.snapshot import completions
from spa_core.text import visible
from tui.keys import key
from tui.screens.dialogs import Choice, Prompt, matching
from tui.screens.race.results import DASHBOARD_CONTROLLERS
from tui.screens.race.screen import RaceScreen
from tui.screens.race.viewer import LogInfo, RaceCanvas, RaceViewer
from tui.screens.race.widgets.dashboard import LEGEND, Dashboard
from tui.widgets.canvas import Canvas
from tui.widgets.line import Line, shortened
from tui.widgets.text_input import TextInput

_typing = partial(key, section="Typing")
_WHILE_TYPING = ("undo", "new_session", "state", "why_typed")
_LONGEST_AHEAD = 32  # cells for each later action of a path


class ActionInput(TextInput):
    """Calls `on_action` with each line that is entered, or with each key if `by_keystroke`.

    The chosen predictor's suggestion follows the text, dimmed.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        _typing("enter,ctrl+j", "submit", "Do the typed action"),
        _typing("right", "take(False)", "Take the dimmed suggestion", bar="take"),
        _typing("ctrl+right,alt+f", "take(True)", "Take its next word", bar="word"),
        _typing("tab,down", "complete(1)", "Complete it; again for the next suggestion"),
        _typing("shift+tab,up", "complete(-1)", "Complete it with the previous suggestion"),
        _typing(
            "ctrl+k", "keystrokes", "Switch between lines and single keys as actions", bar="keys"
        ),
    ]

    def __init__(self, viewer: RaceViewer, on_action: Callable[[str], bool]) -> None:
        super().__init__()
        self.viewer, self._on_action = viewer, on_action
        self.select_on_focus = False
        self.by_keystroke = False
        self._completing: tuple[list[str], int] | None = None
        self._taken = ""

    @property
    def typed(self) -> str | None:
        """The text that the predictors are to continue; None if each key is an action."""
        if self.by_keystroke:
            return None
        # The input shows control characters by stand-ins, which a taken line must not keep.
        shown = visible(self._taken)
        is_taken = self.value.startswith(shown)
        return (self._taken + self.value[len(shown) :] if is_taken else self.value).lstrip()

    @property
    def suggestion(self) -> str | None:
        """The chosen predictor's whole line for the text as it is now, if that is known."""
        viewer = self.viewer
        is_current = self.screen.focused is self and viewer.snapshot.typed == self.typed
        if self.path and self.path[0] != self.typed:
            return self.path[0]
        return viewer.focused.suggestion if is_current and not self.path else None

    @property
    def path(self) -> list[str]:
        """The chosen predictor's suffix, if one is asked for and its first action fits the text."""
        viewer, typed = self.viewer, self.typed
        if (
            viewer.snapshot.question is not SUFFIX
            or typed is None
            or self.screen.focused is not self
        ):
            return []
        is_ahead = viewer.race.has_next and viewer.playback.is_at_end
        path: list[str] = (viewer.focused.detail if is_ahead else None) or []
        return path if path and path[0].startswith(typed) else []

    def show_suggestion(self, hint: str) -> None:
        """Show the rest of the suggestion after the text. With neither, show `hint`."""
        rest = visible((self.suggestion or "")[len(self.typed or "") :])
        rest += "".join(f" › {shortened(action, _LONGEST_AHEAD)}" for action in self.path[1:])
        self.placeholder = rest if rest and not self.value else hint
        self._suggestion = self.value + rest

    def action_take(self, by_word: bool) -> None:
        """At the end of the text, take the suggestion or its next word. Otherwise move right."""
        if not self.cursor_at_end or not self.selection.is_empty:
            (self.action_cursor_right_word if by_word else self.action_cursor_right)()
            return
        if self.suggestion is None:
            self.viewer.changed()  # the last key may have come in the same burst
        if (line := self.suggestion) is not None:
            typed = len(self.typed or "")
            word = next_word(line, typed) if by_word else ""
            self._taken = line[: typed + len(word)] if word else line
            self.fill(self._taken)

    @property
    def suggestions(self) -> tuple[list[str], int | None]:
        """What Tab offers, and which of them the line now holds."""
        if self._completing and visible(self._completing[0][self._completing[1]]) == self.value:
            return self._completing
        offered = completions(self.viewer.race, self.viewer.snapshot, self.value)
        first = [] if self.suggestion is None else [self.suggestion]
        return list(dict.fromkeys([*first, *offered])), None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (self.by_keystroke and action in ("submit", "complete", "take"))

    def takes(self, event: events.Key) -> bool:
        if self.by_keystroke:
            return not event.key.startswith("ctrl+") and event.key != "escape"
        return super().takes(event)

    def on_key(self, event: events.Key) -> None:
        if self.by_keystroke:
            named = event.character is None or not event.is_printable or event.key == "space"
            self._on_action(event.key if named else event.character or "")
            event.prevent_default().stop()

    def on_paste(self, event: events.Paste) -> None:
        """Each whole line that is pasted is an action."""
        *whole, rest = event.text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        event.prevent_default().stop()
        for line in whole:
            self.insert_text_at_cursor(line)
            if not self._submit():
                return
        self.insert_text_at_cursor(rest)

    async def action_submit(self) -> None:
        self._submit()

    def _submit(self) -> bool:
        typed, value = self.typed, self.value
        self.value = ""  # first, so that the next event's predictions are not narrowed to it
        if is_done := self._on_action(value if typed is None else typed):
            self._completing, self._taken = None, ""
        else:
            self.fill(value)
        return is_done

    def action_complete(self, step: int) -> None:
        """Fill the line with the next or previous suggestion."""
        offered, chosen = self.suggestions
        if offered:
            chosen = (min(step, 0) if chosen is None else chosen + step) % len(offered)
            self._completing, self._taken = (offered, chosen), offered[chosen]
            self.fill(offered[chosen])

    def do(self, action: str) -> None:
        """Take `action` as if it had been typed and entered."""
        if self._on_action(action):
            self.value = ""

    def action_keystrokes(self) -> None:
        """Switch between lines and single keys as actions."""
        self.by_keystroke = not self.by_keystroke
        self.refresh_bindings()
        self.viewer.changed()


class Suggestions(RaceCanvas):
    """The completions that Tab offers, beside the input."""

    def __init__(self, viewer: RaceViewer, entry: ActionInput) -> None:
        super().__init__(viewer)
        self._entry = entry

    def draw(self, width: int, height: int) -> list[Line]:
        theme = self.theme
        if self.screen.focused is not self._entry or self._entry.by_keystroke:
            return []
        offered, chosen = self._entry.suggestions
        race, suggestion, line = self.viewer.race, self._entry.suggestion, Line()
        if suggestion is not None and is_new(race, suggestion, race.cursor):
            line.add(" new ", theme.warning)
        line.add(" tab" if offered else "", theme.key)
        for number, action in list(enumerate(offered))[max((chosen or 0) - 1, 0) :]:
            name = f" {self.viewer.short_names.fit(action, max(width // 2, 8))} "
            if line.width + len(name) >= width:
                break
            style = theme.text if number == 0 else theme.muted
            line.add(
                name, theme.chip if number == chosen else style, partial(self._entry.do, action)
            )
        return [line]


class LiveScreen(RaceScreen):
    """The dashboard with a line for typing actions, which the predictors learn at once."""

    ABOUT = (
        "Type actions, and watch the predictors learn them. Each is recorded at once. As you type, "
        "each predictor shows only actions that start so, and the chosen one's suggestion follows "
        f"your text, dimmed.\n\n{LEGEND}"
    )
    BAR_ORDER = (
        *("undo", "other keys", "type", "tune", "why", "session", "curves", "state", "export"),
        *("target", "sweep", "threshold", "step", "predictor", "question"),
    )
    CONTROLLERS = DASHBOARD_CONTROLLERS
    BINDINGS: ClassVar[list[BindingType]] = [
        _typing("i", "type", "Type actions", bar="type"),
        _typing("ctrl+y", "why_typed", "Why this suggestion?", bar="why"),
        _typing("ctrl+z", "undo", "Undo the last action or new session", bar="undo"),
        _typing("ctrl+n", "new_session", "Start a new session", bar="session"),
        _typing("ctrl+t", "state", "Set the state that the next actions happen in", bar="state"),
        _typing("escape", "leave", "Stop typing, to use the other keys; or go back", bar="done"),
    ]

    def __init__(
        self, race: LiveRace, log_info: LogInfo, mode: str = "live", *, by_keystroke: bool = False
    ) -> None:
        super().__init__(RaceViewer(race, log_info))
        self.race = race
        self.entry = ActionInput(self.viewer, lambda text: self._change(partial(race.type, text)))
        self.entry.by_keystroke = by_keystroke
        self._suggestions = Suggestions(self.viewer, self.entry)
        entry_line = Horizontal(Label(" ›"), self.entry, self._suggestions, id="entry")
        self.dashboard = Dashboard(self.viewer, mode, entry_line)
        self._began_empty = mode == "live" and not len(race.stream) + race.stream.training_size
        self._only_text_changed = False

    def compose(self) -> ComposeResult:
        yield self.dashboard

    def on_mount(self) -> None:
        self.tell_reading()
        self.action_type()

    def on_unmount(self) -> None:
        self.viewer.race.close()

    @property
    def is_typing(self) -> bool:
        """Whether keys go to the input."""
        return self.focused is self.entry

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "why_typed":
            return self.is_typing
        if action == "leave":
            return self.is_typing or super().check_action("back", ())
        if self.is_typing and action not in _WHILE_TYPING:
            return False
        return super().check_action(action, parameters)

    def ask(self) -> None:
        if self.race.typed != self.entry.typed:
            self.race.typed = self.entry.typed
            self.race.resume()

    def repaint(self) -> None:
        self.ask()
        self.viewer.suggests_routine = self._began_empty and not self.entry.by_keystroke
        hint = "type an action, then Enter" if self.is_typing else "press i to type"
        by_keystroke = self.is_typing and self.entry.by_keystroke
        self.dashboard.fit()
        super().repaint()
        self.entry.show_suggestion("every key is an action" if by_keystroke else hint)

    def on_descendant_focus(self) -> None:
        self.repaint()

    def on_input_changed(self) -> None:
        self._only_text_changed = self.playback.is_at_end
        if self.race.typed == self.entry.typed:
            self.repaint()
        else:
            self.playback.seek(1)
            self.changed()
        self._only_text_changed = False

    def outdated(self) -> Iterable[Canvas]:
        if self._only_text_changed:
            return self.dashboard.panels, self._suggestions
        return super().outdated()

    def action_why_typed(self) -> None:
        """Open the why screen without leaving the line."""
        self.changed()
        self.action_why()  # type: ignore[attr-defined]

    def action_type(self) -> None:
        """Go to the end, and start typing."""
        self.viewer.pause()
        self.dashboard.tuner.action_done()
        self.set_focus(self.entry)
        self.playback.seek(1)
        self.changed()

    def action_leave(self) -> None:
        """Stop typing, or else go back."""
        if self.is_typing:
            self.set_focus(None)
            self.repaint()
        else:
            self.action_back()

    def action_undo(self) -> None:
        """Undo the last action or new session."""
        self._change(self.race.undo)

    def action_new_session(self) -> None:
        """Start a new session."""
        self._change(self.race.new_session)

    def action_state(self) -> None:
        """Ask for the state that the next actions happen in."""
        known = matching([state for state in self.race.names.states.names if state])

        def choices(typed: str) -> list[Choice]:
            found = list(known(typed))
            if found and found[0].value == typed.strip():
                return found
            return [*found, Choice(typed.strip(), "a new state" if typed else "no state")]

        def set_state(state: str) -> None:
            self._change(partial(self.race.set_state, state))

        hint = "The screen, dialog or folder that the user is in. ONISI and Mixer use it."
        self.app.push_screen(Prompt("State", hint, set_state, choices=choices))

    def _change(self, change: Callable[[], None]) -> bool:
        try:
            change()
        except InputError as error:
            self.tell(str(error), problem=True)
            return False
        self.viewer.pause()
        self.changed()
        return True


class WhatIfScreen(LiveScreen):
    """Live entry that goes on from a replay's cursor, and leaves the replay as it is."""

    ABOUT = (
        "The predictors are as the replay left them, and learn what you type instead of what came "
        f"next. The figures count only what you type. The replay is not changed.\n\n{LEGEND}"
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        _typing("escape", "back", "Return to the replay", bar="return"),
        _typing("ctrl+o", "leave", "Stop typing, to use the other keys", bar="other keys"),
    ]

    def __init__(self, replay: RaceViewer) -> None:
        measured = replay.race.measured_setup
        race = LiveRace.branching(replay.race, replay.log_info.typed_input)
        if race.scoring.target_accuracy:  # a few typed actions could not choose thresholds
            race.set_thresholds(measured)
        super().__init__(race, replace(replay.log_info, notes=()), "what if")
        self.viewer.focus = race.lanes[replay.race.lanes.index(replay.focus)]
        self._replay_arguments = race.setup.arguments()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action == "back" or super().check_action(action, parameters)

    def action_back(self) -> None:
        if self._replay_arguments != self.race.setup.arguments():
            self.app.notify("That tuning was part of the what-if. The replay keeps its own.")
        super().action_back()
