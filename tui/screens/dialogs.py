"""The dialogs that any screen can open: a prompt, a confirmation, help and the command palette."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any, ClassVar, NamedTuple, TypeAlias

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from spa_core.errors import InputError
from spa_core.text import visible
from tui.keys import active_keys, key
from tui.screens.base import Answer, Dialog
from tui.theme import ThemeStyles, theme_styles
from tui.widgets.canvas import Drawing, window
from tui.widgets.line import Line, paragraph
from tui.widgets.text_input import TextInput

_LISTED = 10
_MATCHES = 500
_TWO_COLUMNS = 150  # the width from which the help has them


class Choice(NamedTuple):
    """One line of a prompt's list."""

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
        listed = dict.fromkeys([*exact, *islice(found, _MATCHES)])
        return [Choice(each, note(each)) for each in listed]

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

    def _draw(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        message, style = (self._problem, theme.bad) if self._problem else (self._hint, theme.muted)
        lines = [Line(), *paragraph(message, width, style)]
        if self._choices:
            lines.append(Line())
            if self.input.value and not self._listed and not self._problem:
                lines.append(Line(" Nothing in the list matches.", theme.warning))
            rows = window(len(self._listed), height - len(lines), self._chosen)
            notes = max((len(self._listed[row].note) for row in rows), default=0)
            longest = max((cell_len(self._listed[row].value[:width]) for row in rows), default=0)
            column = min(max(longest, 8), max(width - notes - 3, width // 2))
            for row in rows:
                choice, chosen = self._listed[row], row == self._chosen
                line = Line("▌" if chosen else " ", theme.accent)
                line.cell(
                    choice.value, column, theme.strong if chosen else theme.text, cut="middle"
                )
                line.cell(f"  {choice.note}", width - line.width, theme.muted)
                line.clickable(partial(self.accept, choice.value))
                lines.append(line.on(theme.selected) if chosen else line)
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
        """Answer with `text`, or show why it is refused."""
        try:
            self.answer(self._parse(text))
        except InputError as error:
            self._problem = str(error)
            self._below.redraw()

    def action_move(self, step: int) -> None:
        """Move up or down the list."""
        self._chosen = (self._chosen + step) % max(len(self._listed), 1)
        self._below.redraw()

    def action_complete(self) -> None:
        """Put the chosen line into the input."""
        if self._listed:
            self.input.fill(self._listed[self._chosen].value)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)


class ConfirmDialog(Dialog[bool]):
    """Proposes a change under a picture, and answers True if it is accepted.

    `accepting` says what Enter does; None means that there is nothing to accept.
    """

    BINDINGS: ClassVar[list[BindingType]] = [key("enter", "accept", "Accept")]

    def __init__(
        self,
        title: str,
        text: str,
        accepting: str | None,
        picture: Callable[[ThemeStyles, int, int], list[Line]],
    ) -> None:
        super().__init__()
        self._heading, self._text, self._accepting, self._picture = title, text, accepting, picture

    def compose(self) -> ComposeResult:
        box = Drawing(self._draw, classes="dialog", id="pictured")
        box.border_title = Content(visible(self._heading))
        choices = f"enter {self._accepting} · esc leave as is" if self._accepting else "esc close"
        box.border_subtitle = Content(visible(choices))
        yield box

    def _draw(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        text = paragraph(self._text, width, theme.text)
        return [*self._picture(theme, width, height - len(text) - 1), Line(), *text]

    def action_accept(self) -> None:
        """Accept the change, if there is one."""
        self.answer(self._accepting is not None)


_SECTIONS = "Columns Reading Typing Explaining Moving Predictors Tuning Deciding Finding Users"
_PLACES = {section: place for place, section in enumerate([*_SECTIONS.split(), "General"])}
"""The order of the sections in the help. Any other comes first."""


class HelpDialog(Dialog[None]):
    """Says what the screen underneath shows, and lists the keys that work on it."""

    BINDINGS: ClassVar[list[BindingType]] = [key("?,q,f1", "close", "Close")]

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__()
        self._about: str = getattr(screen, "ABOUT", "")
        self._keys = [binding for binding, _ in active_keys(screen)]

    def compose(self) -> ComposeResult:
        theme = theme_styles(self.app.current_theme.dark)
        sections: dict[str, _KeyRows] = {}
        for each in self._keys:
            name = each.group.description if each.group else ""
            rows = sections.setdefault(name, [("", Text(name, theme.strong))])
            rows.append((each.key_display or "", Text(each.tooltip)))
        blocks = [
            sections[name] for name in sorted(sections, key=lambda n: (_PLACES.get(n, -1), n))
        ]
        opening, _, legend = self._about.partition("\n\n")
        is_wide = self.app.size.width >= _TWO_COLUMNS and len(self._keys) > 20
        with VerticalScroll(classes="dialog", id="help") as box:
            box.border_title, box.border_subtitle = "Help", "↑↓ scroll · esc close"
            box.set_class(is_wide, "-wide")
            yield Static(Text(opening, theme.text))
            columns = Table.grid(expand=True)
            columns.add_row(
                *(_key_table(theme, part) for part in _shared_out(blocks, 2 if is_wide else 1))
            )
            yield Static(columns)
            if legend:
                heading = Text("\nWhat you see\n", theme.strong)
                yield Static(Text.assemble(heading, (legend, theme.text)))


_KeyRows: TypeAlias = list[tuple[str, Text]]


def _shared_out(blocks: list[_KeyRows], columns: int) -> list[list[_KeyRows]]:
    """The blocks in their order, in columns of about equal length."""
    parts: list[list[_KeyRows]] = [[] for _ in range(columns)]
    total, before = sum(map(len, blocks)), 0
    for block in blocks:
        parts[(before + len(block) // 2) * columns // total].append(block)
        before += len(block)
    return parts


def _key_table(theme: ThemeStyles, blocks: list[_KeyRows]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style=theme.key, width=9, justify="right")
    table.add_column(style=theme.text)
    for block in blocks:
        table.add_row()
        for shown, does in block:
            table.add_row(Text(shown), does)
    return table


Command: TypeAlias = Callable[[], Awaitable[bool]]


def command_palette(screen: Screen[Any]) -> Prompt[Command]:
    """A prompt that offers, by name, everything that a key would do on `screen`."""
    keys = {it.tooltip: (it, node) for it, node in active_keys(screen) if node is not screen.app}

    def choose(name: str) -> Command:
        if name not in keys:
            raise InputError("No command has those words.")
        binding, node = keys[name]
        return partial(screen.app.run_action, binding.action, node)

    choices = matching(sorted(keys), lambda name: keys[name][0].key_display or "")
    hint = "Type a few words. Each command's key is beside it."
    return Prompt("Commands", hint, choose, choices=choices)
