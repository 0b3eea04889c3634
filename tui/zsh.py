"""Turning on suggestions in zsh. Every new shell waits for this file, so it imports little."""

import os
import sys

ZSH_HOOK = 'eval "$(spa-tui shell zsh)"'
TURN_ON_ZSH = f"To have suggestions as you type, add to ~/.zshrc:  {ZSH_HOOK}"
ONLY_IN_ZSH = "spa-tui shows these suggestions as you type only in zsh, which is not your shell."


def print_zsh_hook() -> None:
    """Print the line that loads hook.zsh, out of reach of the user's aliases and options."""
    hook = __file__.rsplit(os.sep, 2)[0] + "/spa_core/shipping/hook.zsh"
    words = " ".join("'" + each.replace("'", "'\\''") + "'" for each in (hook, sys.executable))
    line = f"() {{ builtin emulate -L zsh -o no_aliases; builtin source {words} }}\n"
    os.write(1, os.fsencode(line))
    if os.isatty(1):
        os.write(2, f"That is code for zsh.\n{TURN_ON_ZSH}\n".encode())
