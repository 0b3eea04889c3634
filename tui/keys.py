"""A key is declared once; the key bar, the help and the command palette all come from that."""

from functools import partial
from typing import Any

from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.screen import Screen

_GLYPHS = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "escape": "esc",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "question_mark": "?",
}


def key(
    keys: str,
    action: str,
    does: str,
    *,
    section: str = "General",
    bar: str = "",
    priority: bool = False,
) -> Binding:
    """`keys` are Textual's names, with commas between; the first is the one shown.

    `does` is for the help and the palette. `bar` puts it on the key bar under that short name;
    neighbours with the same short name share an entry, as in "←→ step".
    """
    shown = keys.split(",")[0].replace("ctrl+", "^")
    shown = "+".join(_GLYPHS.get(part, part) for part in shown.split("+")) if shown != "+" else "+"
    return Binding(
        keys,
        action,
        bar,
        show=bool(bar),
        key_display=shown,
        tooltip=does,
        priority=priority,
        group=Binding.Group(section),
    )


def active_keys(screen: Screen[Any]) -> list[tuple[Binding, DOMNode]]:
    """Our keys that work now, the focused widget's first, each with the node that handles it."""
    found: dict[tuple[str, int], tuple[Binding, DOMNode]] = {}
    for node, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.group is not None and binding.tooltip:
            found.setdefault((binding.action, id(node)), (binding, node))
    return list(found.values())


_moving = partial(key, section="Moving")
PLAYER_KEYS: list[BindingType] = [
    _moving("space", "play", "Play or pause", bar="play"),
    _moving("left", "step(-1)", "Step back", bar="step"),
    _moving("right", "step(1)", "Step forward", bar="step"),
    _moving("+,=", "speed(1)", "Play faster", bar="speed"),
    _moving("-", "speed(-1)", "Play slower", bar="speed"),
    _moving("pagedown,shift+right", "leap(0.05)", "Jump forward by 5%"),
    _moving("pageup,shift+left", "leap(-0.05)", "Jump back by 5%"),
    _moving("home", "leap(-1)", "Go to the start"),
    _moving("end", "leap(1)", "Go to the end"),
]
"""For every screen that plays something."""
