"""The inside view: one predictor's idea, its structure at the cursor, and its last change."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from spa_core.predictors.inside import ContextTable, Inside, NamedNumber, Part
from spa_core.replay.snapshot import LaneView
from tui.screens.race.widgets.inside_parts import PartPainter, height_of, is_worded
from tui.theme import ThemeStyles
from tui.widgets.line import Line, paragraph, side_by_side
from tui.widgets.names import ShortNames

_COLUMN = 58  # cells that a part needs to stand beside another
_LEGEND = {
    "share": ("share", "part of the prediction"),
    "escape": ("escape", "left to shorter ones"),
    "trust": ("trust", "how many votes it casts"),
    "( )": ("( )", "under min_support"),
    "▲ counted": ("▲", "just counted"),
    "▲ new": ("▲", "just grown"),
    "▲ right": ("▲", "right about the last action too"),
    "copied": ("copied", "from the default row, never seen here"),
    "right": ("right", "hit rate of this length"),
    "weight": ("weight", "multiplies its counts"),
    "■": ("■", "gained"),
    "╍": ("╍", "faded"),
}
"""What a `PartPainter`'s terms mean, the least obvious first."""


class _Block(NamedTuple):
    draw: Callable[[int, int], list[Line]]
    wanted: int
    """How many lines it could fill."""
    least: int
    """How many it needs to be worth drawing."""


def inside_lines(
    theme: ThemeStyles,
    names: ShortNames,
    view: LaneView,
    inside: Inside,
    chosen: str | None,
    size: tuple[int, int],
) -> tuple[list[Line], set[str]]:
    """The view, in which the `chosen` candidate stands out, and its terms for `legend_line`."""
    (width, height), colour = size, view.lane.colour
    heading = Line(" inside ", theme.muted).add(view.label, theme.series(colour, bold=True))
    figures = Line()
    for figure in inside.figures:
        if heading.width + figures.width + (text := _figure(theme, figure)).width <= width:
            figures.extend(text)
    idea = paragraph(view.lane.run.predictor.summary(), width, theme.muted)
    if len(idea) < 2 and width < 72:  # two views side by side stay level
        idea.append(Line())
    head = [heading.flush_right(figures, width).on(theme.band)]
    head += idea if height - len(idea) >= 8 else []
    head += [Line()] if height >= 18 else []

    painter = PartPainter(theme, names, colour, chosen, inside)
    blocks = [
        _block(painter.lines, part, 5 if isinstance(part, ContextTable) or not place else 3)
        for place, part in enumerate(inside.parts)
    ]
    if inside.changed:
        blocks.append(_block(painter.change_lines, inside.changed, 3))
    height -= len(head)
    if any(map(is_worded, inside.parts)) and sum(each.wanted for each in blocks) < height:
        return head + _stacked(blocks, width, height), painter.terms  # words need the width
    return head + _arranged(blocks, width, height), painter.terms


def legend_line(theme: ThemeStyles, terms: set[str], width: int) -> Line:
    """What the headings and marks on the screen mean, as far as they fit."""
    line = Line()
    for name, meaning in (entry for term, entry in _LEGEND.items() if term in terms):
        style = {"▲": theme.good, "■": theme.good, "╍": theme.bad}.get(name, theme.text)
        colon = ":" if name.isalpha() else ""
        entry = Line(f" {name}", style).add(f"{colon} {meaning} ", theme.muted)
        if line.width + entry.width <= width:
            line.extend(entry)
    return line


def _block(draw: Callable[..., list[Line]], part: Part, least: int) -> _Block:
    return _Block(partial(draw, part), height_of(part), min(height_of(part), least))


def _figure(theme: ThemeStyles, figure: NamedNumber) -> Line:
    line = Line(f"  {figure.name} ", theme.muted).add(f"{figure.value:{figure.format}}", theme.text)
    if figure.before is not None and figure.value != figure.before:
        line.add(f" ({figure.value - figure.before:+{figure.format}})", theme.good)
    return line.add(" ")


def _arranged(blocks: list[_Block], width: int, height: int) -> list[Line]:
    """In as many columns as fit. The first is the widest, and the last takes all that remain."""
    count = min(max(width // _COLUMN, 1), len(blocks))
    other = width * 2 // 5 if count == 2 and len(blocks) == 2 else width // count
    other = max(other, min(_COLUMN - 8, width // count))
    widths = [width - other * (count - 1), *[other] * (count - 1)]
    columns = [*([block] for block in blocks[: count - 1]), blocks[count - 1 :]]
    return side_by_side(
        (_stacked(column, room if column is columns[-1] else room - 2, height), room)
        for column, room in zip(columns, widths, strict=True)
    )


def _stacked(blocks: list[_Block], width: int, height: int) -> list[Line]:
    """One under another. Where the height is short, the last blocks shrink or are left out."""
    gap = 1 if height >= 12 or sum(block.wanted + 1 for block in blocks) <= height + 1 else 0
    while len(blocks) > 1 and height + gap < sum(block.least + gap for block in blocks):
        blocks = blocks[:-1]
    lines: list[Line] = []
    for place, block in enumerate(blocks):
        left, later = height - len(lines), blocks[place + 1 :]
        fair = left // (len(later) + 2)
        room = left - sum(max(min(each.wanted, fair), each.least) + gap for each in later)
        lines += [*block.draw(width, room)[:room], *[Line()] * gap]
    return lines[:height]
