"""The command palette: everything that a key would do on the screen underneath, by name."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeAlias

from textual.screen import Screen

from spa_core.errors import InputError
from tui.keys import active_keys
from tui.screens.prompt import Prompt, matching

Command: TypeAlias = Callable[[], Awaitable[bool]]


def command_palette(screen: Screen[Any]) -> Prompt[Command]:
    keys = {
        each.tooltip: (each, node) for each, node in active_keys(screen) if node is not screen.app
    }

    def choose(name: str) -> Command:
        if name not in keys:
            raise InputError("No command has those words.")
        binding, node = keys[name]
        return partial(screen.app.run_action, binding.action, node)

    choices = matching(sorted(keys), lambda name: keys[name][0].key_display or "")
    return Prompt(
        "Commands", "Type a few words. Each command's key is beside it.", choose, choices=choices
    )
