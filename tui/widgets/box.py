"""A box in a predictor's or recogniser's colour, with text set into its edges."""

from typing import NamedTuple

from tui.theme import Ink
from tui.widgets.line import Line, shortened

MARGIN = 4
"""How much narrower the inside is."""


class Box(NamedTuple):
    ink: Ink
    colour: int
    focused: bool
    width: int

    def top(self, title: str, figure: Line) -> Line:
        title = f" {shortened(title, self.width - MARGIN - figure.width)} "
        return self._edge("┏━┓╭─╮", Line(title, self.ink.series(self.colour, bold=True)), figure)

    def sides(self, body: list[Line], rows: int) -> list[Line]:
        body = (body + [Line() for _ in range(rows)])[:rows]
        return [self._edge("┃ ┃│ │", Line(" ").extend(b.pad(self.width - MARGIN))) for b in body]

    def bottom(self, left: Line | None = None, right: Line | None = None) -> Line:
        return self._edge("┗━┛╰─╯", left or Line(), right)

    def _edge(self, glyphs: str, left: Line, right: Line | None = None) -> Line:
        first, fill, last = tuple(glyphs[:3] if self.focused else glyphs[3:])
        style, right = self.ink.series(self.colour, 1.0 if self.focused else 0.38), right or Line()
        line = Line(first, style).extend(left).pad(self.width - right.width - 1, fill, style)
        return line.extend(right).add(last, style)
