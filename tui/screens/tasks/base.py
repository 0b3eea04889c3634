"""What both screens share: their layout, and painting on a clock that stops when all is still."""

from typing import ClassVar

from textual.binding import BindingType
from textual.timer import Timer

from tui.keys import key
from tui.screens.base import BaseScreen
from tui.widgets.canvas import Canvas

_FRAME_SECONDS = 1 / 25


class TasksScreen(BaseScreen):
    CSS_PATH = "tasks.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [key("h", "heat", "Show or hide the heat map")]

    def __init__(self) -> None:
        super().__init__()
        self.heat = True
        self._clock: Timer | None = None

    def tick(self) -> bool:
        """Let time pass. Returns whether more of it will change anything."""
        raise NotImplementedError

    def changed(self) -> None:
        if self._clock is None and self.is_attached:
            self._clock = self.set_interval(_FRAME_SECONDS, self._paint)

    def on_resize(self) -> None:
        self.set_class(self.size.height >= 32, "-spacious")

    def action_heat(self) -> None:
        self.heat = not self.heat
        self.changed()

    def _paint(self) -> None:
        if not self.tick() and self._clock:
            self._clock.stop()
            self._clock = None
        for canvas in self.query(Canvas).exclude("KeyBar"):
            canvas.redraw()
