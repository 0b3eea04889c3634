"""Names laid out over several lines, so that none has to be cut."""

from collections.abc import Sequence

from rich.cells import cell_len, chop_cells

from spa_core.text import visible

_INDENT = "  "
_LONGEST = 240  # characters; one such name would otherwise fill the screen


def folded(parts: Sequence[str], width: int) -> list[str]:
    """The parts, joined by spaces. A line breaks within a part only if that is too long for any.

    >>> folded(["open", "› edit", "→ save"], 12)
    ['open › edit', '  → save']
    """
    lines: list[str] = []
    for whole in parts:
        part = visible(whole if len(whole) <= _LONGEST else f"{whole[:_LONGEST]}…")
        if not lines and cell_len(part) <= width:
            lines.append(part)
        elif lines and cell_len(lines[-1]) + 1 + cell_len(part) <= width:
            lines[-1] += f" {part}"
        else:
            for piece in chop_cells(part, max(width - len(_INDENT), 2)):
                lines.append(_INDENT + piece if lines else piece)
    return lines
