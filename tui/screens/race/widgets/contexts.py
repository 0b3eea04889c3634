"""A context of several actions, shortened so that it can still be told from its neighbours."""

from collections.abc import Sequence

from rich.cells import cell_len

from tui.widgets.line import shortened

_SHORTEST_NAME = 9  # cells


def chain(actions: Sequence[str], room: int, joint: str = " › ") -> str:
    """The actions in `room` cells. The oldest, which sets a context apart, is the last to go."""
    if len(actions) < 2:
        return shortened("".join(actions), room, "middle")
    return _fitting(actions, room, joint) or shortened(actions[0], room - 2, "middle") + " …"


def _fitting(actions: Sequence[str], room: int, joint: str) -> str | None:
    count = len(actions)
    ways = [list(actions)]
    for kept in range(count - 3, 0, -1):
        ways.append([*actions[:kept], f"{count - kept - 1} more", actions[-1]])
    if count > 2:
        ways.append([actions[0], f"{count - 1} more"])
    caps = range(room, _SHORTEST_NAME - 1, -1)
    cut = ([shortened(name, cap, "middle") for name in ways[-1]] for cap in caps)
    wordings = (joint.join(way) for group in (ways, cut) for way in group)
    return next((each for each in wordings if cell_len(each) <= room), None)


def phrase(words: str, actions: Sequence[str], room: int) -> str:
    """`words` in `room` cells. The `actions` in them are shortened first."""
    before, whole, after = words.partition(" › ".join(actions)) if actions else (words, "", "")
    if not whole or cell_len(words) <= room:
        return shortened(words, room, "middle")
    left = max(room - cell_len(before + after), min(room // 3, 16), _SHORTEST_NAME)
    middle = _fitting(actions, left, " › ") or f"{len(actions)} actions"
    return shortened(before + middle + after, room)
