"""A finding, with the choice to apply it."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from spa_core.text import visible
from tui.keys import key
from tui.screens.base import Dialog
from tui.theme import Ink
from tui.widgets.canvas import Drawing
from tui.widgets.line import Line, paragraph


class Offer(Dialog[bool]):
    """Answers True if it is accepted. With no `accepting` there is nothing to accept."""

    BINDINGS: ClassVar[list[BindingType]] = [key("enter", "accept", "Accept")]

    def __init__(
        self,
        title: str,
        text: str,
        accepting: str | None,
        picture: Callable[[Ink, int, int], list[Line]] | None = None,
    ) -> None:
        super().__init__()
        self._heading, self._text, self._accepting, self._picture = title, text, accepting, picture

    def compose(self) -> ComposeResult:
        box = Drawing(self._draw, classes="dialog", id="pictured" if self._picture else "offer")
        box.border_title = Content(visible(self._heading))
        choices = f"enter {self._accepting} · esc leave as is" if self._accepting else "esc close"
        box.border_subtitle = Content(visible(choices))
        yield box

    def _draw(self, ink: Ink, width: int, height: int) -> list[Line]:
        text = paragraph(self._text, width, ink.text)
        if self._picture is None:
            return text
        return [*self._picture(ink, width, height - len(text) - 1), Line(), *text]

    def action_accept(self) -> None:
        self.answer(self._accepting is not None)
