"""`spa-tui tasks`: recognising the user's task from the mouse, or from their actions."""

import typer

from tui.cli.help import CommandHelp
from tui.cli.tasks.evaluate import evaluate
from tui.cli.tasks.models import recognize, train
from tui.cli.tasks.screens import record, replay

tasks = typer.Typer(
    help="Recognise the user's task from mouse movement or actions.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in replay, record, evaluate, train, recognize:
    tasks.command(cls=CommandHelp)(command)
