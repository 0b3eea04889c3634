"""The keys that work on the screen underneath, and what it shows."""

from itertools import groupby
from typing import Any, ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from tui.keys import active_keys, key
from tui.screens.base import Dialog
from tui.theme import ink_for

_SECTIONS = (
    "Typing",
    "Explaining",
    "Moving",
    "Predictors",
    "Tuning",
    "Deciding",
    "Finding",
    "Users",
)


def _place(section: str) -> int:
    return (*_SECTIONS, "General").index(section) if section in (*_SECTIONS, "General") else -1


class HelpScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [key("?,q,f1", "close", "Close")]

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__()
        self._about: str = getattr(screen, "ABOUT", "")
        self._keys = [binding for binding, _ in active_keys(screen)]

    def compose(self) -> ComposeResult:
        ink = ink_for(self.app.current_theme.dark)
        sections = [binding.group.description if binding.group else "" for binding in self._keys]
        ranked = sorted(zip(sections, self._keys, strict=True), key=lambda p: (_place(p[0]), p[0]))
        with VerticalScroll(classes="dialog", id="help") as box:
            box.border_title, box.border_subtitle = "Help", "↑↓ scroll · esc close"
            yield Static(Text(self._about, ink.text))
            for section, pairs in groupby(ranked, lambda pair: pair[0]):
                table = Table.grid(padding=(0, 2))
                table.add_column(style=ink.key, width=9, justify="right")
                table.add_column(style=ink.text)
                table.add_row()
                table.add_row("", Text(section, ink.strong))
                for _, binding in pairs:
                    table.add_row(Text(binding.key_display or ""), Text(binding.tooltip))
                yield Static(table)
