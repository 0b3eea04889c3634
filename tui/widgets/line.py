"""A line of the screen, built left to right. All text, users' included, reaches it through here."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Literal, NamedTuple, Self, TypeAlias

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from spa_core.text import visible
from tui.theme import ThemeStyles

Click: TypeAlias = Callable[[], object]
Cut: TypeAlias = Literal["end", "middle"]

_NUMBER = re.compile(r"(?<![\w.])[-+±]?\d+(?:(?:[,./–]|e[-+])\d+)*%?")
_LONGEST_NUMBER = 16  # characters; a longer run of digits is a name, and is cut like one
_FEWEST_WORD_CELLS = 8  # before a number, so that one can still tell what it counts


class Hotspot(NamedTuple):
    """The cells of a line, from `start` up to `stop`, where a click calls `click`."""

    start: int
    stop: int
    click: Click


@lru_cache(8192)
def shortened(text: str, width: int, cut: Cut = "end") -> str:
    """`text` made safe to show, in at most `width` cells. A number shows whole or not at all."""
    if len(text) > 8 * width + 64:
        text = text[: 4 * width + 32] + text[-4 * width - 32 :]
    text = visible(text)
    if cell_len(text) <= width:
        return text
    if width < 1:
        return ""
    head, tail = _gap(text, width, cut)
    return f"{text[:head]}…{text[tail:]}"


@lru_cache(1024)
def _gap(text: str, width: int, cut: Cut) -> tuple[int, int]:
    """The characters, `head:tail`, to replace with an ellipsis so that `text` fits in `width`.

    An ellipsis never touches a number, which would look cut off. A number that ends the text is
    kept, if the words before it can be shortened instead.
    """
    numbers = [m.span() for m in _NUMBER.finditer(text) if len(m[0]) <= _LONGEST_NUMBER]
    tail = len(text)
    if cut == "middle" and width > 6:
        kept = (width - 1) * 2 // 3
        tail = max(len(text) - kept, 0)
        while cell_len(text[tail:]) > kept:
            tail += 1
        for start, stop in numbers:
            if start <= tail <= stop - 1:
                fits = start > 0 and cell_len(text[start - 1 :]) <= width - 3
                tail = start - 1 if fits else stop
    elif numbers and not text[numbers[-1][1] :].strip(" .)"):
        start, words_from = numbers[-1][0] - 1, numbers[-2][1] if len(numbers) > 1 else 0
        needed = cell_len(text[:words_from]) + _FEWEST_WORD_CELLS + cell_len(text[max(start, 0) :])
        tail = start if start > 0 and needed < width else tail

    fitting = set_cell_size(text, width - 1 - cell_len(text[tail:]))
    head = len(fitting) - (not text.startswith(fitting))  # half a wide character became a space
    head = next((start for start, stop in numbers if start < head <= stop), head)
    trimmed = len(text[:head].rstrip())
    return trimmed + any(trimmed == stop for _, stop in numbers), tail


def fitted(width: int, *wordings: str) -> str:
    """The first of some ways to say one thing that fits in `width`, or else the last, shortened."""
    return next((w for w in wordings if cell_len(w) <= width), shortened(wordings[-1], width))


class Line:
    """Styled text and its hotspots. Methods that add to it return it, so calls can be chained."""

    def __init__(self, text: str = "", style: Style | None = None) -> None:
        self.segments: list[Segment] = []
        self.hotspots: list[Hotspot] = []
        self.width = 0
        if text:
            self.add(text, style)

    def add(self, text: str, style: Style | None = None, click: Click | None = None) -> Self:
        """Add `text`, with control characters made visible."""
        text = visible(text)
        start = self.width
        self.segments.append(Segment(text, style))
        self.width += cell_len(text)
        if click:
            self.hotspots.append(Hotspot(start, self.width, click))
        return self

    def glyph(self, glyph: str, style: Style) -> Self:
        """Add one of our own one-cell characters, cheaply."""
        if self.segments and self.segments[-1].style is style:
            glyph = self.segments.pop().text + glyph
        self.segments.append(Segment(glyph, style))
        self.width += 1
        return self

    def cell(
        self,
        text: str,
        width: int,
        style: Style | None = None,
        *,
        right: bool = False,
        cut: Cut = "end",
    ) -> Self:
        """Add `text` in exactly `width` cells."""
        if width > 0:
            text = shortened(text, width, cut)
            gap = " " * (width - cell_len(text))
            self.segments.append(Segment(gap + text if right else text + gap, style))
            self.width += width
        return self

    def meter(self, share: float, width: int, style: Style, track: Style) -> Self:
        """Add a bar, on a track that shows how long it could be. Anything over 0 shows."""
        width = max(width, 0)
        halves = max(round(min(share, 1.0) * width * 2), share > 0)
        filled = ("━" * (halves // 2) + "╸" * (halves % 2))[:width]
        self.segments += [Segment(filled, style), Segment("─" * (width - len(filled)), track)]
        self.width += width
        return self

    def extend(self, other: "Line") -> Self:
        """Add another line, with its hotspots."""
        offset = self.width
        self.hotspots += [Hotspot(a + offset, b + offset, click) for a, b, click in other.hotspots]
        self.segments += other.segments
        self.width += other.width
        return self

    def pad(self, width: int, fill: str = " ", style: Style | None = None) -> Self:
        """Make it exactly `width` cells, by filling, or by cutting as `shortened` does."""
        width = max(width, 0)
        if self.width > width:
            self._cut(width, style)
        if self.width < width:
            self.segments.append(Segment(fill * (width - self.width), style))
        self.width = width
        return self

    def _cut(self, width: int, style: Style | None) -> None:
        text = "".join(segment.text for segment in self.segments).rstrip(" ")
        if not width or cell_len(text) <= width:
            self.segments, self.width = Segment.adjust_line_length(self.segments, width), width
            return
        ends = [cell_len(text[:at]) for at in (*_gap(text, width, "end"), len(text))]
        before, _, after = [*Segment.divide(self.segments, ends), [], []][:3]
        self.segments = [*before, Segment("…", style), *after]
        self.width = Segment.get_line_length(self.segments)

    def flush_right(self, other: "Line", width: int) -> Self:
        """Add `other` so that it ends at `width`."""
        return self.pad(width - other.width).extend(other)

    def on(self, background: Style) -> Self:
        """Put a background behind what is there so far."""
        self.segments = list(Segment.apply_style(self.segments, background))
        return self

    def clickable(self, click: Click) -> Self:
        """Clicks anywhere else on what is there so far call `click`."""
        self.hotspots.append(Hotspot(0, self.width, click))
        return self


def side_by_side(columns: Iterable[tuple[list[Line], int]]) -> list[Line]:
    """Join blocks of lines, each given with its width."""
    lines: list[Line] = []
    left = 0
    for block, width in columns:
        lines += [Line() for _ in range(len(block) - len(lines))]
        for line, part in zip(lines, block, strict=False):
            line.pad(left).extend(part.pad(width))
        left += width
    return lines


def paragraph(text: str, width: int, style: Style, indent: int = 1) -> list[Line]:
    """`text`, wrapped."""
    lines = [Line(" " * indent)]
    for word in text.split():
        word = shortened(word, max(width - 2 * indent, 1), "middle")
        if lines[-1].width + cell_len(word) > width - indent and lines[-1].width > indent:
            lines.append(Line(" " * indent))
        lines[-1].add(word, style)
        if lines[-1].width < width:
            lines[-1].add(" ")
    return lines


def centred(text: str, width: int, height: int, style: Style) -> list[Line]:
    """A hint in the middle of an otherwise empty space."""
    lines = paragraph(text, min(width, 64), style)
    above = [Line() for _ in range((height - len(lines)) // 2)]
    return above + [Line().pad((width - line.width) // 2).extend(line) for line in lines]


CARD_MARGIN = 4
"""How much narrower the inside is."""


class CardBorder(NamedTuple):
    """The border of a predictor's or recogniser's card, with text set into its edges."""

    theme: ThemeStyles
    colour: int
    focused: bool
    width: int

    def top(self, title: str, figure: Line) -> Line:
        """The top edge, with a title at the left and a figure at the right."""
        title = f" {shortened(title, self.width - CARD_MARGIN - figure.width)} "
        return self._edge("┏━┓╭─╮", Line(title, self.theme.series(self.colour, bold=True)), figure)

    def sides(self, body: list[Line], rows: int) -> list[Line]:
        """Exactly `rows` lines of `body`, between the side edges."""
        body, inside = (body + [Line() for _ in range(rows)])[:rows], self.width - CARD_MARGIN
        return [self._edge("┃ ┃│ │", Line(" ").extend(line.pad(inside))) for line in body]

    def bottom(self, left: Line | None = None, right: Line | None = None) -> Line:
        """The bottom edge, with text at either end if given."""
        return self._edge("┗━┛╰─╯", left or Line(), right)

    def _edge(self, glyphs: str, left: Line, right: Line | None = None) -> Line:
        first, fill, last = tuple(glyphs[:3] if self.focused else glyphs[3:])
        style = self.theme.series(self.colour, 1.0 if self.focused else 0.38)
        right = right or Line()
        line = Line(first, style).extend(left).pad(self.width - right.width - 1, fill, style)
        return line.extend(right).add(last, style)
