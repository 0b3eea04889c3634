"""The layout of `--help`: the common path is described, and the rest is named under headings.

An option's or a command's `rich_help_panel` is its heading. Typer uses that only in its Rich help,
which is slower to start than our plain text.
"""

from collections import defaultdict
from textwrap import wrap
from typing import Annotated, Any, TypeAlias

import typer
from typer.core import TyperCommand, TyperGroup

_HELP_ALL = "--help-all"
_NAMES_WIDTH = 64


def _print_all(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        context.meta[_HELP_ALL] = True
        print(context.get_help())
        raise typer.Exit


HelpAllOption: TypeAlias = Annotated[
    bool, typer.Option(_HELP_ALL, help="Describe every option.", callback=_print_all, is_eager=True)
]


def _write_names(formatter: Any, title: str, names: dict[str, list[str]]) -> None:
    """A row of names for each heading. Typer's own wrapping would split them at hyphens."""
    width = max(map(len, names))
    with formatter.section(title):
        for heading, each in names.items():
            lines = wrap(" ".join(each), _NAMES_WIDTH, break_on_hyphens=False)
            for number, line in enumerate(lines):
                formatter.write(f"  {'' if number else heading:{width}}  {line}\n")


class CommandHelp(TyperCommand):
    """A command whose `--help` only names the options that have a heading."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        described, named = defaultdict[str, list[Any]](list), defaultdict[str, list[str]](list)
        has_help_all = any(_HELP_ALL in each.opts for each in self.params)
        for each in self.params:
            if _HELP_ALL in each.opts or not (record := each.get_help_record(ctx)):
                continue
            heading = getattr(each, "rich_help_panel", None) if has_help_all else None
            if each.param_type_name == "argument":
                described["Arguments"].append((each.metavar or record[0], record[1]))
            elif heading and _HELP_ALL not in ctx.meta:
                named[heading].append(each.opts[0])
            else:
                described[heading or "Options"].append(record)
        for heading in sorted(described, key=lambda each: each not in ("Arguments", "Options")):
            with formatter.section(heading):
                formatter.write_dl(described[heading], col_max=22)
        if named:
            _write_names(formatter, f"More options, which {_HELP_ALL} describes", named)


class AppHelp(TyperGroup):
    """The whole app, whose `--help` only names the commands that have a heading."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        described, named = [], defaultdict[str, list[str]](list)
        for name, command in self.commands.items():
            if heading := getattr(command, "rich_help_panel", None):
                named[heading].append(name)
            else:
                described.append((name, command.get_short_help_str(formatter.width)))
        with formatter.section("Commands"):
            formatter.write_dl(described)
        named["Options"] = [each.opts[0] for each in self.params]
        _write_names(formatter, "More", named)
