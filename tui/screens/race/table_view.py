"""A tab of the decide screen that is a table, in which a row can be chosen for an example."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style

from spa_core.compiler import Array
from tui.folding import folded
from tui.screens.race.decide_views import DecideView, Outcome
from tui.screens.race.viewer import RaceViewer
from tui.theme import ThemeStyles
from tui.widgets.line import Line

MOST_ROWS = 1000
_SHORTEST_BAR = 6
_WIDE_ENOUGH = 72  # cells for a column of names


class TableRow(NamedTuple):
    """One row of a table, or its heading."""

    names: Sequence[Sequence[str]]
    """For each column of names, the parts between which its lines may break."""
    share: float | None
    """Drawn as a bar, if the names leave room."""
    figures: Sequence[str]
    aside: str = ""
    """Shown at the right, if there is room for all of it."""


class Examples(NamedTuple):
    """The events that a row is about."""

    subject: str
    find: Callable[[], Array]
    """Gives their positions, rising. Any thread may call it."""
    action: str | None = None
    """If they are those of one action, which can then be searched for."""


class _Layout(NamedTuple):
    names: list[int]
    bar: int
    figures: list[int]


class TableView(DecideView[Outcome]):
    """A scrolling table. A name that is too long goes on in the next line, and is not cut."""

    def __init__(self, viewer: RaceViewer) -> None:
        super().__init__(viewer)
        self.chosen = self.first_row = 0
        self.on_click: Callable[[], object] = lambda: None
        """Called when a click has chosen a row."""

    @abstractmethod
    def examples(self, result: Outcome) -> Examples | None:
        """The events that the chosen row is about; None if the table is empty."""

    def move(self, rows: int, *, scrolls: bool = False) -> None:
        """Choose a later or an earlier row. The next drawing keeps it within the table."""
        self.chosen = max(self.chosen + rows, 0)
        if scrolls:
            self.first_row = max(self.first_row + rows, 0)

    def chosen_of(self, count: int) -> int:
        """The index of the chosen row, among so many."""
        self.chosen = max(min(self.chosen, count - 1), 0)
        return self.chosen

    def _click(self, number: int) -> None:
        self.chosen = number
        self.on_click()

    def table(
        self,
        theme: ThemeStyles,
        heading: TableRow,
        rows: Sequence[TableRow],
        bar: Style,
        size: tuple[int, int],
    ) -> list[Line]:
        """The heading, the rows that fit, and a line that says which those are."""
        width, room = size[0], max(size[1] - 2, 1)
        layout, chosen = _layout([heading, *rows], width), self.chosen_of(len(rows))

        def drawn(number: int) -> list[Line]:
            mark = "▌" if number == chosen else " "
            lines = _row_lines(theme, rows[number], layout, Line(mark, bar), theme.text, bar, width)
            for line in lines:
                line.pad(width).clickable(partial(self._click, number))
            return [line.on(theme.selected) for line in lines] if number == chosen else lines

        def first_that_shows(last: int) -> int:
            first, used = last, len(drawn(last))
            while first and (used := used + len(drawn(first - 1))) <= room:
                first -= 1
            return first

        latest = min(chosen, first_that_shows(len(rows) - 1))
        self.first_row = stop = max(min(self.first_row, latest), first_that_shows(chosen))
        body: list[Line] = []
        while stop < len(rows) and (len(body) + len(lines := drawn(stop)) <= room or not body):
            body, stop = body + lines[:room], stop + 1
        body += [Line() for _ in range(room - len(body))]
        more = Line()
        if stop - self.first_row < len(rows):
            more.add("pgup pgdn ", theme.key)
            more.add(f"{self.first_row + 1:,}–{stop:,} of {len(rows):,} ", theme.muted)
        top = _row_lines(theme, heading, layout, Line(" "), theme.muted, bar, width)[0]
        return [top.pad(width).on(theme.band), *body, Line().flush_right(more, width)]


def _layout(rows: Sequence[TableRow], width: int) -> _Layout:
    """The names get what they need, and a bar what is left."""
    columns = zip(*(row.figures for row in rows), strict=True)
    figures = [2 + max(map(len, column)) for column in columns]
    names = []
    for heading, *column in zip(*(row.names for row in rows), strict=True):
        # On a wide screen the figures stay near the names, however long a few of those are.
        longest = max(cell_len(" ".join(parts)[:width]) for parts in column)
        sizes = sorted(cell_len(part[:width]) for parts in column for part in parts)
        most = max(sizes[len(sizes) * 19 // 20] + 8, _WIDE_ENOUGH)
        names.append(1 + max(min(longest, most), len(heading[0])))
    room = max(width - sum(figures) - 2, 4 * len(names))
    if sum(names) > room:
        narrow = min(*names, room // len(names))
        wide = room - narrow * (len(names) - 1)
        names = [wide if at == names.index(max(names)) else narrow for at in range(len(names))]
    bar = min(room - sum(names) - 1, width // 7 if width < 110 else width // 5)
    return _Layout(names, bar if bar >= _SHORTEST_BAR else 0, figures)


def _row_lines(
    theme: ThemeStyles,
    row: TableRow,
    layout: _Layout,
    mark: Line,
    style: Style,
    bar: Style,
    width: int,
) -> list[Line]:
    cells = [folded(parts, size - 1) for parts, size in zip(row.names, layout.names, strict=True)]
    lines = [Line().extend(mark) for _ in range(max(map(len, cells)))]
    for cell, size in zip(cells, layout.names, strict=True):
        for at, line in enumerate(lines):
            line.cell(cell[at] if at < len(cell) else "", size, style)
    first = lines[0]
    if row.share is None:
        first.pad(first.width + layout.bar)
    else:
        first.meter(row.share, layout.bar, bar, theme.track)
    for figure, size in zip(row.figures, layout.figures, strict=True):
        first.cell(figure, size, style, right=True)
    if width - first.width >= max(cell_len(row.aside), 18) + 2:
        first.add(f"  {row.aside}", theme.muted)
    return lines
