"""Asking for one value, typed or picked from a list."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import ClassVar, NamedTuple, TypeAlias

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content

from spa_core.errors import InputError
from spa_core.text import visible
from tui.keys import key
from tui.screens.base import Answer, Dialog
from tui.theme import Ink
from tui.widgets.canvas import Drawing, window
from tui.widgets.line import Line, paragraph
from tui.widgets.text_input import TextInput

_LISTED = 10
_MATCHES = 500


class Choice(NamedTuple):
    value: str
    note: str = ""


Choices: TypeAlias = Callable[[str], Sequence[Choice]]


def matching(values: Sequence[str], note: Callable[[str], str] = lambda value: "") -> Choices:
    """The values that hold every word that was typed; one that is exactly that comes first."""

    def choices(typed: str) -> list[Choice]:
        found: Iterable[str] = values
        for word in typed.casefold().split():
            found = filter(partial(_holds, word), found)
        exact = [typed.strip()] if typed.strip() in values else []
        return [
            Choice(each, note(each)) for each in dict.fromkeys([*exact, *islice(found, _MATCHES)])
        ]

    return choices


def _holds(word: str, value: str) -> bool:
    return word in value.casefold()


class Prompt(Dialog[Answer]):
    """Answers with `parse` of the chosen or typed text. An `InputError` is shown in place."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("up", "move(-1)", "Previous choice"),
        key("down", "move(1)", "Next choice"),
        key("tab", "complete", "Complete with the choice", priority=True),
    ]

    def __init__(
        self,
        title: str,
        hint: str,
        parse: Callable[[str], Answer],
        *,
        value: str = "",
        choices: Choices | None = None,
    ) -> None:
        super().__init__()
        self._heading, self._hint, self._parse, self._choices = title, hint, parse, choices
        self.input = TextInput(value)
        self._listed: Sequence[Choice] = choices(value) if choices else []
        self._listed_for = value
        self._chosen = 0
        self._problem = ""
        self._below = Drawing(self._draw)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog", id="prompt") as box:
            box.border_title = Content(visible(self._heading))
            picking = "↑↓ choose · tab complete · " if self._choices else ""
            box.border_subtitle = f"{picking}enter accept · esc cancel"
            yield self.input
            self._below.styles.height = 4 + (_LISTED if self._choices else 0)
            yield self._below

    def _draw(self, ink: Ink, width: int, height: int) -> list[Line]:
        message, style = (self._problem, ink.bad) if self._problem else (self._hint, ink.muted)
        lines = [Line(), *paragraph(message, width, style)]
        if self._choices:
            lines.append(Line())
            rows = window(len(self._listed), height - len(lines), self._chosen)
            notes = max((len(self._listed[row].note) for row in rows), default=0)
            longest = max((cell_len(self._listed[row].value[:width]) for row in rows), default=0)
            column = min(max(longest, 8), max(width - notes - 3, width // 2))
            for row in rows:
                choice, chosen = self._listed[row], row == self._chosen
                line = Line("▌" if chosen else " ", ink.accent)
                line.cell(choice.value, column, ink.strong if chosen else ink.text, cut="middle")
                line.cell(f"  {choice.note}", width - line.width, ink.muted)
                line.clickable(partial(self.accept, choice.value))
                lines.append(line.on(ink.selected) if chosen else line)
        return lines

    def on_input_changed(self) -> None:
        if self.input.value != self._listed_for:
            self._listed_for, self._chosen, self._problem = self.input.value, 0, ""
            self._listed = self._choices(self.input.value) if self._choices else []
            self._below.redraw()

    def on_input_submitted(self) -> None:
        self.on_input_changed()
        self.accept(self._listed[self._chosen].value if self._listed else self.input.value)

    def accept(self, text: str) -> None:
        try:
            self.answer(self._parse(text))
        except InputError as error:
            self._problem = str(error)
            self._below.redraw()

    def action_move(self, step: int) -> None:
        self._chosen = (self._chosen + step) % max(len(self._listed), 1)
        self._below.redraw()

    def action_complete(self) -> None:
        if self._listed:
            self.input.fill(self._listed[self._chosen].value)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)
