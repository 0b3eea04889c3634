"""What every full screen and every dialog has."""

from typing import Any, ClassVar, TypeVar

from textual.binding import BindingType
from textual.notifications import SeverityLevel
from textual.screen import ModalScreen, Screen

from spa_core.text import visible
from tui.keys import key

Answer = TypeVar("Answer")


class BaseScreen(Screen[Any]):
    """A full screen. End its `compose` with a `KeyBar`."""

    AUTO_FOCUS = ""  # the focus is a mode, which closing a dialog must not enter
    ABOUT: ClassVar[str] = ""
    """Opens its help."""
    BAR_ORDER: ClassVar[tuple[str, ...]] = ()
    """The key bar's entries that come first, and so are the last to be left out."""
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "back", "Go back", bar="back"),
        key("?", "app.help", "Show the keys, and what the screen means", bar="help"),
        key("T", "app.switch_theme", "Switch between the dark and the light theme"),
        key("q", "app.quit", "Quit", bar="quit"),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # Textual's own blank screen is always at the bottom.
        return action != "back" or self.app.screen_stack[1:2] != [self]

    def action_back(self) -> None:
        if self.is_active:
            self.dismiss()

    def tell(self, message: str, *, problem: bool = False, seconds: float = 5) -> None:
        """A passing note, which may hold users' text."""
        severity: SeverityLevel = "error" if problem else "information"
        self.notify(visible(message)[:600], severity=severity, timeout=seconds, markup=False)


class Dialog(ModalScreen[Answer | None]):
    """A box over the screen. Esc closes it with no answer."""

    BINDINGS: ClassVar[list[BindingType]] = [key("escape", "close", "Close", bar="close")]

    def action_close(self) -> None:
        self.answer(None)

    def answer(self, value: Answer | None) -> None:
        if self.is_active:  # a second Enter may already be queued
            self.dismiss(value)
