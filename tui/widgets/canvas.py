"""A widget that draws itself as plain lines, which is several times quicker than Rich tables."""

from collections.abc import Callable

from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tui.theme import LIGHT, ThemeStyles, theme_styles
from tui.widgets.line import Line


class Canvas(Widget):
    """Subclasses write `draw`, and whoever changes what it shows calls `redraw`."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.lines: list[Line] = []
        self._strips: list[Strip] = []
        self._drawn_for: object = None

    @property
    def theme(self) -> ThemeStyles:
        """The styles of the theme in use."""
        return theme_styles(self.app.theme != LIGHT.name)

    def draw(self, width: int, height: int) -> list[Line]:
        """Lines that are short, or missing, are filled with the background."""
        raise NotImplementedError

    def redraw(self) -> None:
        """Draw again, and repaint only the lines that changed."""
        before = self._strips
        self._draw()
        changed = [y for y, strip in enumerate(self._strips) if before[y : y + 1] != [strip]]
        if changed:
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for != (self.size, self.rich_style):
            self._draw()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width)

    def _draw(self) -> None:
        width, height = self.size
        base = self.rich_style
        self._drawn_for = self.size, base
        self.lines = self.draw(width, height)[:height] if width and height else []
        self.lines += [Line() for _ in range(height - len(self.lines))]
        padded = (line.pad(width).segments for line in self.lines)
        self._strips = [Strip(segments, width).apply_style(base) for segments in padded]

    def on_click(self, event: events.MouseEvent) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < len(self.lines):
            for start, stop, click in self.lines[offset.y].hotspots:
                if start <= offset.x < stop:
                    click()
                    return

    @property
    def plain(self) -> str:
        """What it shows, without styles."""
        return "\n".join(strip.text.rstrip() for strip in self._strips)


class Drawing(Canvas):
    """A canvas for a drawing function that needs no class of its own."""

    def __init__(
        self,
        draw: Callable[[ThemeStyles, int, int], list[Line]],
        *,
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._drawing = draw

    def draw(self, width: int, height: int) -> list[Line]:
        return self._drawing(self.theme, width, height)


def window(count: int, room: int, focus: int) -> range:
    """Which of `count` rows to show in `room` lines, so that row `focus` is among them."""
    first = min(max(focus - room // 2, 0), max(count - room, 0))
    return range(first, min(first + max(room, 0), count))
