"""The application: themes, help and the command palette around whichever screen it is given."""

import asyncio
import gc
import sys
from asyncio import FIRST_COMPLETED
from typing import Any, ClassVar

from textual import events
from textual.app import App
from textual.binding import BindingType
from textual.message import Message
from textual.screen import ModalScreen, Screen

from spa_core.errors import OUT_OF_MEMORY, InputError, is_out_of_memory
from spa_core.predictors.structures.memory import release_large_arrays_when_freed
from tui import settings
from tui.keys import key
from tui.screens.dialogs import Command, HelpDialog, command_palette
from tui.screens.work import Opener, open_screen
from tui.theme import DARK, LIGHT
from tui.widgets.text_input import TextInput

_LONGEST_WAIT = 1  # seconds; while the app closes, no widget answers
_QUITTING_WAIT = 1.0  # seconds


class SpaApp(App[InputError | None]):
    """Exits with the error that kept it from opening or from going on, if there was one."""

    TITLE = "spa-tui"
    CSS_PATH = "app.tcss"
    # Textual's palette and text selection can both crash on input that arrives as they change.
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ctrl+p", "palette", "Search all commands", priority=True),
        key("f1", "help", "Help, even while typing", bar="help", priority=True),
        key("ctrl+c,ctrl+q", "quit", "Quit, even while typing", bar="quit", priority=True),
    ]

    def __init__(self, first: Screen[Any] | Opener) -> None:
        super().__init__()
        self._first, self._oldest_wanted = first, 0.0
        self.parting_notes: list[str] = []
        """Printed once the terminal is restored."""
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = LIGHT.name if settings.load_theme() == "light" else DARK.name

    def on_mount(self) -> None:
        if isinstance(self._first, Screen):
            self.push_screen(self._first)
        else:
            open_screen(self, self._first)

    def post_message(self, message: Message) -> bool:
        """Ctrl-C waits its turn like any key, but after a moment those before it are dropped."""
        if isinstance(message, events.Key) and message.key == "ctrl+c":
            asyncio.get_running_loop().call_later(_QUITTING_WAIT, self._drop_keys_before, message)
        return super().post_message(message)

    def _drop_keys_before(self, event: events.Key) -> None:
        self._oldest_wanted = event.time

    async def on_event(self, event: events.Event) -> None:
        """Keys act in order. Textual would send a whole burst to where its first key goes.

        All bindings run here, so a screen that one opens or closes is done before the next key.
        """
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if is_typed and (self.return_code is not None or event.time < self._oldest_wanted):
            return  # these would only delay its end
        if is_typed:
            await self._finish_earlier_keys()
        if is_typed and isinstance(event, events.Key) and not self._is_text(event):
            self.app_focus = True
            if not await self._check_bindings(event.key, priority=True):
                await self._check_bindings(event.key)
        else:
            await super().on_event(event)

    def _is_text(self, event: events.Key) -> bool:
        return isinstance(self.focused, TextInput) and self.focused.takes(event)

    async def _finish_earlier_keys(self) -> None:
        """Wait until the focus and all around it have handled their messages, wherever it moves."""
        finished = None
        while (target := self.focused or self.screen) is not finished:
            for node in target.ancestors_with_self:
                reached = asyncio.get_running_loop().create_future()
                if node is not self and node.is_running and node.call_later(reached.set_result, 0):
                    # A widget that is removed meanwhile never answers, but its task ends.
                    ends = [reached, node.task]
                    await asyncio.wait(ends, timeout=_LONGEST_WAIT, return_when=FIRST_COMPLETED)
            finished = target

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        over_dialog = bool(self.screen_stack) and isinstance(self.screen, ModalScreen)
        return not (over_dialog and action in ("help", "palette"))

    def action_help(self) -> None:
        """Open the help for the screen in front."""
        self.push_screen(HelpDialog(self.screen))

    def action_palette(self) -> None:
        """Open the command palette."""

        def run(command: Command | None) -> None:
            if command:
                self.call_later(command)

        self.push_screen(command_palette(self.screen), run)

    def action_switch_theme(self) -> None:
        """Switch between dark and light, and remember the choice."""
        to_light = self.current_theme.dark
        self.theme = LIGHT.name if to_light else DARK.name
        try:
            settings.save_theme("light" if to_light else "dark")
        except InputError as error:
            self.notify(f"The theme will not be remembered. {error}", markup=False)

    def _handle_exception(self, error: Exception) -> None:
        # Textual has no public hook for an error in a handler, a timer or a worker.
        if is_out_of_memory(getattr(error, "error", error)):
            self._return_value = InputError(OUT_OF_MEMORY)
            self.panic()
        else:
            super()._handle_exception(error)

    def _fatal_error(self) -> None:
        from rich.traceback import Traceback  # slow to import

        # Textual's own traceback shows local variables, which can hold a log's secrets.
        self.panic(Traceback(width=None))

    def on_ready(self) -> None:
        if not self.is_headless:
            gc.freeze()  # halves the worst frame
            sys.setswitchinterval(0.001)  # keys come before interpreted background work
            release_large_arrays_when_freed()
