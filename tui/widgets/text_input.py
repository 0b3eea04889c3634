"""A one-line input that never holds a control character."""

from textual.widgets import Input

from spa_core.text import visible


class TextInput(Input):
    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True)
        self.cursor_blink = False  # blinking would keep a paused screen busy

    def validate_value(self, value: str) -> str:
        return visible(value.replace("\t", " "))

    def fill(self, value: str) -> None:
        self.value = value
        self.action_end()
