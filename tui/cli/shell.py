"""`spa-tui shell`: suggestions in zsh."""

import fnmatch
import gc
import glob
import os
import signal
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from spa_core.errors import InputError
from spa_core.text import counted
from tui.cli.console import note, print_json
from tui.cli.groups import flag, setting, with_groups
from tui.cli.inspect_shipped import print_stats
from tui.cli.output import JSON
from tui.zsh import TURN_ON_ZSH, print_zsh_hook

shell = typer.Typer(help="Suggestions in zsh, as you type.", no_args_is_help=True)


@shell.command()
def zsh() -> None:
    """Print the code that puts suggestions into zsh.

    It needs zsh-autosuggestions. Add this line to ~/.zshrc:

    \b
    eval "$(spa-tui shell zsh)"
    """
    print_zsh_hook()


@shell.command()
@with_groups
def forget(
    line: Annotated[
        list[str] | None, typer.Argument(metavar="[LINE]", help="Forget only this line.")
    ] = None,
    matching: str | None = setting(
        "PATTERN", "Forget only the lines that match, such as '*prod*'."
    ),
    relearn: bool = flag("--relearn", "Then learn the history file again, as it is now."),
) -> None:
    """Forget one line, the lines that match, or all. zsh's own history stays."""
    from spa_core.shipping.shell import ShellFolder

    if sum([bool(line), matching is not None, relearn]) > 1:
        raise InputError("Give only one of a line, --matching and --relearn.")
    if not line and matching is None:
        ShellFolder().forget(relearn=relearn)
        source = "your history file" if relearn else "your next command"
        print(f"Everything is forgotten. Learning starts again from {source}.")
        return
    pattern = glob.escape(" ".join(line).strip()) if line else matching or ""
    found = ShellFolder().forget_lines(lambda all_lines: fnmatch.filter(all_lines, pattern))
    if not found:
        advice = "For a pattern, use --matching." if line else "A * stands for any text."
        raise InputError(f"No such line was learned. {advice}")
    print(f"Forgot {counted(len(found), 'line')}.")


@shell.command()
@with_groups
def stats(as_json: bool = JSON) -> None:
    """Show how often your lines got a suggestion, and how often it was right."""
    from spa_core.shipping.shell import ShellFolder
    from spa_core.shipping.summary import STORE, summarize

    if not (path := ShellFolder().store).exists():
        raise InputError(f"Nothing has been learned yet. {TURN_ON_ZSH}")
    found = summarize(path, STORE)["stats"]
    if as_json:
        print_json(found)
    else:
        print_stats(found, "had a right suggestion at some key")


@shell.command(hidden=True)
def serve(
    folder: Annotated[Path, typer.Option()],
    history: Annotated[Path, typer.Option()],
    idle: Annotated[float, typer.Option(min=0.01, max=1_000_000)],
    timeout: Annotated[float, typer.Option(min=0, max=1_000_000)] = 0.05,
) -> None:
    """The server that hook.zsh starts, with the folder's lock held.

    Standard input has the lines to leave out of the history, each followed by a NUL.
    """
    with suppress(PermissionError):
        os.setsid()  # so that it outlives the terminal
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    from importlib.metadata import version

    from spa_core.shipping.rpc import Service
    from spa_core.shipping.server import Listener, SocketServer, StopSignals
    from spa_core.shipping.shell import MOST_SESSIONS, USER, ShellFolder, ShellStore
    from spa_core.shipping.shell_paths import Disk

    files = ShellFolder(folder)
    files.make_private()
    os.chdir(files.path)
    with StopSignals() as stop, ExitStack() as opened:
        listener = opened.enter_context(closing(Listener(Path(files.socket.name))))
        ignored = sys.stdin.buffer.read().decode(errors="replace").split("\0")
        with suppress(ChildProcessError):
            os.wait()  # for the process that wrote them
        store = opened.enter_context(ShellStore(files.store, max_sessions=MOST_SESSIONS))
        opened.callback(listener.close)  # so that no shell waits while the store closes
        opened.callback(stop.defer)
        store.forgotten_at, store.disk = files.forgotten_at, Disk(patience=timeout / 3)
        release = version("spa-tui")
        if not files.screened.exists() or files.screened.read_text() != release:
            store.forget_secrets()
            files.screened.write_text(release)
        if not files.history_learned.exists():
            try:
                store.learn_history(history, ignored)
            except InputError as error:  # a new user has none
                note(f"No history was learned. {error}")
            files.history_learned.touch()
        store.compile(typing=True)
        store.complete(USER, "")  # the first completion loads and indexes every line
        files.starting.unlink(missing_ok=True)
        gc.freeze()  # or a collection would go through every line while a key waits
        SocketServer(listener, Service(store, note), stop).run(idle)
