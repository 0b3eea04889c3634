"""A one-line input that never holds a control character."""

from textual import events
from textual.widgets import Input

from spa_core.text import visible


class TextInput(Input):
    """A compact input, which tells the app the keys that are text."""

    def __init__(self, value: str = "") -> None:
        super().__init__(value, compact=True)
        self.cursor_blink = False  # blinking would keep a paused screen busy

    def validate_value(self, value: str) -> str:
        return visible(value.replace("\t", " "))

    def takes(self, event: events.Key) -> bool:
        """Whether the key is for this input itself. The app looks the others up as bindings."""
        return event.is_printable

    def fill(self, value: str) -> None:
        """Replace the text, and put the cursor at its end."""
        self.value = value
        self.action_end()
