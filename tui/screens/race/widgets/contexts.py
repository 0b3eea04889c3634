"""A context of several actions, shortened so that it can still be told from its neighbours."""

from collections.abc import Sequence

from rich.cells import cell_len

from tui.widgets.line import shortened
from tui.widgets.names import ShortNames


def chain(names: ShortNames, actions: Sequence[str], room: int, joint: str = " › ") -> str:
    """The actions in `room` cells. The oldest, which sets a context apart, is the last to go."""
    count = len(actions)
    if count < 2:
        return names.fit("".join(actions), room)
    ways = [list(actions)]
    for kept in range(count - 3, 0, -1):
        ways.append([*actions[:kept], f"{count - kept - 1} more", actions[-1]])
    ways.append([actions[0], f"{count - 1} more"])
    fitting = (text for text in map(joint.join, ways) if cell_len(text) <= room)
    return next(fitting, names.fit(actions[0], room - 2) + " …")


def phrase(words: str, actions: Sequence[str], room: int, which: str = "last") -> str:
    """`words` in `room` cells. If the `actions` in them are too long, it says `which` they are.

    >>> phrase("after Edit.Copy › Edit.Paste in this session", ["Edit.Copy", "Edit.Paste"], 40)
    'after the last 2 actions in this session'
    """
    before, named, after = words.partition(" › ".join(actions)) if actions else (words, "", "")
    unnamed = f"the {which} action" if len(actions) == 1 else f"the {which} {len(actions)} actions"
    if cell_len(words) > room and cell_len(named) > len(unnamed):
        words = before + unnamed + after
    return shortened(words, room)
