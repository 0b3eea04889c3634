"""Declaring options. Those that several commands share are the fields of a dataclass."""

import dataclasses
import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from spa_core.errors import InputError
from spa_core.options import WithOptions
from spa_core.text import parse_share
from tui.cli.help import HelpAllOption

_TYPE_BY_DEFAULT: dict[object, Any] = {None: str | None, False: bool, (): list[str]}
_HELP_ALL = Parameter("help_all", Parameter.KEYWORD_ONLY, default=False, annotation=HelpAllOption)


def option(*names: str, metavar: str | None = None, help: str, **more: Any) -> Any:
    """A Typer option whose `help` gives its default itself, if it has one worth giving."""
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


def setting(
    metavar: str, help: str, *names: str, default: Any = None, heading: str = "", **more: Any
) -> Any:
    """An option that takes a value. It stands as the default of a field or a parameter."""
    shown = typer.Option(*names, metavar=metavar, help=help, rich_help_panel=heading, **more)
    return dataclasses.field(default=default, metadata={"typer": shown})


def flag(name: str, help: str, heading: str = "", default: bool | None = False) -> Any:
    """Like `setting`, for an option that takes no value."""
    return setting("", help, name, default=default, heading=heading)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each `setting` and `flag` of `command`, and each field of a dataclass parameter.

    A command with such a dataclass has so many options that it gets `--help-all`.
    """
    groups: dict[str, Any] = {}
    parameters: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += _parameters_of(groups[name])
        else:
            parameters.append(_for_typer(parameter, parameter.default))
    if groups:
        parameters.append(_HELP_ALL)

    @functools.wraps(command)
    def expanded(help_all: bool = False, **values: Any) -> None:
        gathered = {name: _take(group, values) for name, group in groups.items()}
        command(**values, **gathered)

    keywords = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters]
    expanded.__signature__ = Signature(keywords)  # type: ignore[attr-defined]
    expanded.__annotations__ = {each.name: each.annotation for each in keywords}
    return expanded


def _for_typer(parameter: Parameter, declared: object) -> Parameter:
    if not isinstance(declared, dataclasses.Field) or not declared.metadata:
        return parameter
    annotation = Annotated[parameter.annotation, declared.metadata["typer"]]  # type: ignore[name-defined]
    return parameter.replace(annotation=annotation, default=declared.default)


def _parameters_of(group: type[Any]) -> list[Parameter]:
    fields = signature(group).parameters
    if not issubclass(group, WithOptions):
        return [_for_typer(fields[each.name], each) for each in dataclasses.fields(group)]
    parameters = []
    for name, each in group.options().items():
        shown = option(
            each.flag, metavar=each.metavar, help=each.help, rich_help_panel=each.heading
        )
        kind = _TYPE_BY_DEFAULT[fields[name].default]
        parameters.append(fields[name].replace(annotation=Annotated[kind, shown]))
    return parameters


def _take(group: type[Any], values: dict[str, Any]) -> Any:
    """Make a `group` from what Typer has read, and remove its options from `values`."""
    if not issubclass(group, WithOptions):
        return group(**{name: values.pop(name) for name in signature(group).parameters})
    given = {}
    for name, each in group.options().items():
        value = values.pop(name)
        if isinstance(value, str):
            given[name] = each.parse(value)
        elif value:
            given[name] = tuple(value) if isinstance(value, list) else value
    return group(**given)


def fraction(text: str | float) -> float:
    """A Typer parser that takes 0.8 and 80% alike."""
    try:
        return parse_share(str(text))
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
