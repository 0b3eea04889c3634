"""The LOG argument, and reading it on the command line."""

from typing import Annotated, TypeAlias

import typer

import spa_core
from spa_core.errors import InputError
from spa_core.text import shell_command
from tui.cli.console import note, progress_bar
from tui.log_options import LogOptions

LogArgument: TypeAlias = Annotated[
    str | None,
    typer.Argument(
        metavar="LOG",
        help="A file, a folder with a file per user, a sample's name, or - for standard input.",
    ),
]


def read_with_notes(
    options: LogOptions, argument: str | None, *, pretraining: bool = False
) -> "spa_core.Log":
    """Read the log, showing progress and then what the user should know about it."""
    from spa_core.logs import STDIN, AmbiguousTableError
    from spa_core.logs.describe import reading_notes

    source = options.source(argument)
    try:
        with progress_bar() as progress:
            log = options.load(source, progress)
    except AmbiguousTableError as error:
        if source == STDIN:
            raise
        screen = shell_command(["spa-tui", "replay", source])
        raise InputError(f"{error} To see its rows and choose there: {screen}") from None
    for remark in reading_notes(log, pretraining=pretraining):
        note(remark)
    return log
