"""A title line with a timeline in the middle, which the mouse can click and drag."""

from textual import events

from tui.widgets.canvas import Canvas
from tui.widgets.line import Click, Line, shortened


class Timeline(Canvas):
    """Subclasses write `seek`, and `draw` by way of `around`."""

    def __init__(self) -> None:
        super().__init__(classes="top")
        self._track = range(0)

    def seek(self, share: float) -> None:
        raise NotImplementedError

    def heading(self, mode: str, name: str, width: int) -> Line:
        line = Line(f" {mode} ", self.ink.chip)
        return line.add(f" {shortened(name, max(width // 5, 12), 'middle')} ", self.ink.strong)

    def pace(self, playing: bool, speed: str, toggle: Click) -> Line:
        line = Line(" ▶ ", self.ink.good) if playing else Line(" ‖ ", self.ink.warning)
        return line.add(f"{speed} ", self.ink.text).clickable(toggle).add("+- ", self.ink.key)

    def around(self, left: Line, right: Line, width: int, played: float, ready: float = 1) -> Line:
        """`played` and `ready` are shares of the whole."""
        ink, room = self.ink, width - left.width - right.width - 1
        self._track = range(left.width + 1, left.width + 1 + max(room, 0))
        if room > 2:
            track = Line("━" * round(played * (room - 1)) + "●", ink.accent)
            track.add("━" * max(round(ready * (room - 1)) + 1 - track.width, 0), ink.faint)
            left.add(" ").extend(track.pad(room, "╌", ink.faint))
        return left.flush_right(right, width)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.x in self._track:
            self.capture_mouse()
            self._seek_to(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._seek_to(event.x)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _seek_to(self, x: int) -> None:
        self.seek((x - self._track.start) / max(len(self._track) - 1, 1))
