"""The commands that write a log as CSV: `convert` and `generate`."""

import sys
from pathlib import Path

import spa_core
from spa_core.files import check_output, write_text
from spa_core.progress import silent
from spa_core.text import visible
from tui.cli.console import progress_bar
from tui.cli.groups import setting, with_groups
from tui.cli.log_options import LogArgument, read_with_notes
from tui.log_options import LogOptions

_OUTPUT = setting("FILE", "Write to this file, which may be .gz.", "--output", "-o")


@with_groups
def convert(log: LogArgument = None, *, output: Path | None = _OUTPUT, reading: LogOptions) -> None:
    """Print a log as it was understood, as CSV."""
    if output:
        check_output(output, reading.inputs(reading.source(log)))
    understood = read_with_notes(reading, log)
    if output:
        check_output(output, inputs=())  # only now is every file of the log known
    _write(understood, output)


@with_groups
def generate(
    length: int = setting("N", "Events per user.", default=5000),
    alphabet: int = setting("N", "How many different actions there are.", default=20),
    repeat_length: int = setting("N", "Actions per routine.", default=5),
    routines: int = setting("N", "How many routines a user has.", default=8),
    filler: float = setting("P", "The share of random actions between routines.", default=0.1),
    noise: float = setting(
        "P", "The chance that an action is dropped, repeated or swapped.", default=0
    ),
    changes: int = setting("N", "Changes of habits; 1 is a change halfway.", default=0),
    users: int = setting("N", "Users, each with routines of their own.", default=1),
    seed: int = setting("N", "The same seed gives the same log.", default=0),
    output: Path | None = _OUTPUT,
) -> None:
    """Print a synthetic log of repeated routines, as CSV."""
    options = spa_core.GenerateOptions(
        length, alphabet, repeat_length, routines, filler, noise, changes, users, seed
    )
    if output:
        check_output(output, inputs=())
    with progress_bar() as progress:
        log = spa_core.generate(options, progress=progress if output else silent)
    _write(log, output)


def _write(log: "spa_core.Log", output: Path | None) -> None:
    from spa_core.logs.export import csv_text

    if output:
        with progress_bar() as progress:
            write_text(output, csv_text(log, progress), private=log.commands)
    elif sys.stdout.isatty():
        for text in csv_text(log):
            print("\n".join(map(visible, text.split("\n"))), end="")
    else:
        sys.stdout.buffer.writelines(text.encode() for text in csv_text(log))
