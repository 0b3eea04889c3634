"""A plot's labels need a row each, so leaders join them to the rows where their lines end."""

from collections.abc import Sequence
from itertools import groupby, pairwise

_LEFT, _RIGHT, _UP, _DOWN = 1, 2, 4, 8
_GLYPHS = " ───│╯╰┴│╮╭┬│┤├┼"  # by the sum of a cell's arms


def label_rows(ends: Sequence[int], weights: Sequence[int], rows: int) -> list[int]:
    """A label's row for each of the sorted `ends`. Those with more weight are moved least."""
    crowds: list[tuple[int, range]] = []  # labels on consecutive rows: the first row, and which
    for last in range(len(ends)):
        crowd = range(last, last + 1)
        while True:
            wanted = sum(weights[each] * (ends[each] - n) for n, each in enumerate(crowd))
            first = round(wanted / sum(weights[each] for each in crowd))
            first = min(max(first, 0), rows - len(crowd))
            if not crowds or crowds[-1][0] + len(crowds[-1][1]) <= first:
                break
            crowd = range(crowds.pop()[1].start, crowd.stop)
        crowds.append((first, crowd))
    return [row for first, crowd in crowds for row in range(first, first + len(crowd))]


def leaders(
    paths: Sequence[tuple[int, int]], ranks: Sequence[int], width: int
) -> dict[tuple[int, int], tuple[str, int]]:
    """By row and column: a glyph, and the index of the highest-ranked path through it.

    A path goes from a line's end row to its label's row. Paths from one row share a stem, and the
    others keep apart. All are `width` columns wide, or more if they need that to keep apart.
    """
    stems = {end: [row for _, row in own] for end, own in groupby(paths, lambda path: path[0])}
    turn, neighbours = dict.fromkeys(stems, 0), list(pairwise(stems))
    # A stem that passes its neighbour's end has to turn further right than the neighbour does.
    for upper, lower in reversed(neighbours):
        if stems[upper][-1] >= lower:
            turn[upper] = turn[lower] + 1
    for upper, lower in neighbours:
        if stems[lower][0] <= upper:
            turn[lower] = max(turn[lower], turn[upper] + 1)

    width = max(width, max(turn.values(), default=0) + 1)
    arms: dict[tuple[int, int], int] = {}
    owners = {}
    for index in sorted(range(len(paths)), key=ranks.__getitem__):
        end, row = paths[index]
        at, down = turn[end], 1 if row > end else -1
        cells = [(end, column) for column in range(-1, at)]
        cells += [(each, at) for each in range(end, row, down)]
        cells += [(row, column) for column in range(at, width + 1)]
        for before, cell, after in zip(cells, cells[1:], cells[2:], strict=False):
            arms[cell] = arms.get(cell, 0) | _arm(cell, before) | _arm(cell, after)
            owners[cell] = index
    return {cell: (_GLYPHS[arms[cell]], owners[cell]) for cell in arms}


def _arm(cell: tuple[int, int], toward: tuple[int, int]) -> int:
    if toward[0] == cell[0]:
        return _LEFT if toward < cell else _RIGHT
    return _UP if toward < cell else _DOWN
