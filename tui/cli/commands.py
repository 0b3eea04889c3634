"""The list of commands."""

import typer

from tui.cli.convert import convert
from tui.cli.evaluate import evaluate
from tui.cli.generate import generate
from tui.cli.inspect import inspect
from tui.cli.predictors import predictors
from tui.cli.tasks import tasks
from tui.cli.train import train

app = typer.Typer(
    name="spa-tui",
    help="Choose a next-action predictor by watching the candidates race on your own log.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(evaluate)
app.command()(inspect)
app.command()(convert)
app.command()(generate)
app.command()(train)
app.command()(predictors)
app.add_typer(tasks, name="tasks")


@app.callback()
def start() -> None:
    pass
