"""The base classes of every full screen and every dialog, and of a screen's controllers."""

from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.binding import BindingType
from textual.notifications import SeverityLevel
from textual.screen import ModalScreen, Screen

from spa_core.text import visible
from tui.keys import key

Answer = TypeVar("Answer")
Owner = TypeVar("Owner")


class Controller(Generic[Owner]):
    """A group of keys with their `action_` methods, for any screen that lists it in `CONTROLLERS`.

    Example:
        class RestartController(Controller[RaceScreen]):
            BINDINGS = [key("0", "restart", "Go to the first event")]

            def action_restart(self) -> None:
                self.screen.viewer.seek(0)
    """

    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self, screen: Owner) -> None:
        self.screen = screen

    def allows(self, action: str) -> bool:
        """Return False to switch an action off for now, and to hide its key."""
        return True


class BaseScreen(Screen[Any]):
    """A full screen. End its `compose` with a `KeyBar`."""

    AUTO_FOCUS = ""  # the focus is a mode, which closing a dialog must not enter
    ABOUT = ""
    """The text at the top of its help."""
    CONTROLLERS: ClassVar[tuple[type[Controller[Any]], ...]] = ()
    """The controllers whose keys it has, besides its own `BINDINGS`."""
    BAR_ORDER: ClassVar[tuple[str, ...]] = ()
    """The key bar's entries that come first, and so are the last to be left out."""
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "back", "Go back", bar="back"),
        key("?", "app.help", "Show the keys, and what the screen means", bar="help"),
        key("T", "app.switch_theme", "Switch between the dark and the light theme"),
        key("q", "app.quit", "Quit", bar="quit"),
    ]

    def __init_subclass__(cls) -> None:
        controllers = vars(cls).get("CONTROLLERS", ())
        keys = [binding for each in controllers for binding in each.BINDINGS]
        cls.BINDINGS = [*keys, *vars(cls).get("BINDINGS", ())]
        super().__init_subclass__()

    def __init__(self) -> None:
        super().__init__()
        self._controllers = [kind(self) for kind in self.CONTROLLERS]
        for controller in self._controllers:
            # Textual looks for a key's action on the screen itself.
            for name in dir(controller):
                if name.startswith("action_"):
                    assert not hasattr(self, name), f"{name} is defined twice"
                    setattr(self, name, getattr(controller, name))

    async def on_event(self, event: events.Event) -> None:
        """Once the app is ending, Textual gives a new screen no widgets, so it is not set up."""
        sets_up = isinstance(event, events.Mount | events.ScreenResume)
        if not sets_up or self.app.return_code is None:
            await super().on_event(event)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if not all(controller.allows(action) for controller in self._controllers):
            return False
        # Textual's own blank screen is always at the bottom.
        return action != "back" or self.app.screen_stack[1:2] != [self]

    def action_back(self) -> None:
        """Close the screen."""
        if self.is_active:
            self.dismiss()

    def tell(self, message: str, *, problem: bool = False, seconds: float = 5) -> None:
        """Show a message for a few seconds. It may hold users' text."""
        severity: SeverityLevel = "error" if problem else "information"
        self.notify(visible(message)[:600], severity=severity, timeout=seconds, markup=False)


class Dialog(ModalScreen[Answer | None]):
    """A box over the screen. Esc closes it with no answer."""

    BINDINGS: ClassVar[list[BindingType]] = [key("escape", "close", "Close", bar="close")]

    def action_close(self) -> None:
        """Close it with no answer."""
        self.answer(None)

    def answer(self, value: Answer | None) -> None:
        """Close it, and hand `value` to whoever opened it."""
        if self.is_active:  # a second Enter may already be queued
            self.dismiss(value)
