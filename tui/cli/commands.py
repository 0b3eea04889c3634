"""The list of commands."""

from typing import Annotated

import typer

from tui.cli.breakdown import breakdown
from tui.cli.compare import compare
from tui.cli.convert import convert
from tui.cli.curve import curve
from tui.cli.evaluate import evaluate
from tui.cli.experiment import experiment
from tui.cli.explain import explain
from tui.cli.generate import generate
from tui.cli.inspect import inspect
from tui.cli.predictors import predictors
from tui.cli.sweep import sweep
from tui.cli.tasks import tasks
from tui.cli.train import train
from tui.cli.tune import tune
from tui.cli.watch import live, replay, start

app = typer.Typer(
    name="spa-tui",
    help="Choose a next-action predictor by watching the candidates race on your own log. "
    "With no command, it opens the start screen.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(replay)
app.command()(live)
app.command()(evaluate)
app.command()(compare)
app.command()(curve)
app.command()(breakdown)
app.command()(explain)
app.command()(tune)
app.command()(sweep)
app.command()(experiment)
app.command()(inspect)
app.command()(convert)
app.command()(generate)
app.command()(train)
app.command()(predictors)
app.add_typer(tasks, name="tasks")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"spa-tui {version('spa-tui')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def bare(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    if context.invoked_subcommand is None:
        start()
