"""The `spa-tui` command. Each subcommand imports what it needs only when it runs."""

import os
import sys

from tui.zsh import print_zsh_hook


def main() -> None:
    """Run the command line."""
    # Every new shell waits for this one, so it imports nothing, and skips Python's own clean-up.
    if sys.argv[1:] == ["shell", "zsh"]:
        print_zsh_hook()
        os._exit(0)
    from tui.cli.run import run

    run()
