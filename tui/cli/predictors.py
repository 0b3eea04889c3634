"""`spa-tui predictors`: what `-p` can name."""

from textwrap import fill
from typing import Annotated

import typer

from tui.cli.console import print_json


def predictors(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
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
            print(fill(line, 79, initial_indent="    ", subsequent_indent="      "))
        print()
