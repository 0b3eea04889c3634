"""The list of commands, under the headings of `--help`, and the list of predictors."""

from collections.abc import Callable
from textwrap import fill

import typer

from tui.cli.console import print_json
from tui.cli.convert import convert, generate
from tui.cli.evaluate import breakdown, compare, curve, evaluate, experiment
from tui.cli.explain import explain
from tui.cli.groups import flag, with_groups
from tui.cli.help import AppHelp, CommandHelp
from tui.cli.inspect import inspect
from tui.cli.output import JSON
from tui.cli.patterns import patterns
from tui.cli.serve import serve
from tui.cli.shell import shell
from tui.cli.store import store
from tui.cli.tasks import tasks
from tui.cli.train import train
from tui.cli.tune import sweep, tune
from tui.cli.watch import live, replay, start


@with_groups
def predictors(as_json: bool = JSON) -> None:
    """List the predictors and their parameters."""
    from spa_core.predictors.registry import DEFAULT_LINE_UP, available

    kinds = available().values()
    if as_json:
        print_json({kind.name: [vars(each) for each in kind.parameters] for kind in kinds})
        return
    for kind in kinds:
        print(kind.name + ("  (in the default line-up)" if kind.name in DEFAULT_LINE_UP else ""))
        print(fill(kind.summary(), 79, initial_indent="  ", subsequent_indent="  "))
        for each in kind.parameters:
            line = f"{each.name}={each.default:g} ({each.low:g} to {each.high:g}): {each.help}"
            if each.when_shared:
                line += f" In a model that everyone shares, the default is {each.when_shared:g}."
            print(fill(line, 79, initial_indent="    ", subsequent_indent="      "))
        print()


_COMMANDS: dict[str | None, list[Callable[..., None]]] = {
    None: [replay, live, evaluate, tune, train, serve],
    "Choose": [predictors, compare, sweep],
    "Understand": [patterns, curve, breakdown, explain, experiment],
    "Files": [inspect, convert, generate],
}
"""By their heading in `--help`. Those with none are the common path, and are described there."""

app = typer.Typer(
    name="spa-tui",
    cls=AppHelp,
    help="Choose a next-action predictor by watching the candidates race on your own log. "
    "With no command, it opens the start screen.",
    epilog="Try `spa-tui replay editor`, or `spa-tui COMMAND --help`.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for _heading, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(cls=CommandHelp, rich_help_panel=_heading)(_command)
app.add_typer(store, name="store", rich_help_panel="Files")
app.add_typer(shell, name="shell", rich_help_panel=None)
app.add_typer(tasks, name="tasks", rich_help_panel=None)


@app.callback(invoke_without_command=True)
@with_groups
def bare(context: typer.Context, version: bool = flag("--version", "Show the version.")) -> None:
    """Open the start screen if no command was given."""
    if version:
        from importlib import metadata

        print(f"spa-tui {metadata.version('spa-tui')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        start()
