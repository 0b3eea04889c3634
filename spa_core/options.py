"""Dataclass fields that are also command-line options, so that each is declared only once."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any


@dataclass(frozen=True)
class Option:
    """How a field is typed on the command line, and how `--help` describes it."""

    heading: str | None
    metavar: str | None
    help: str
    parse: Callable[[str], Any] = str
    """Turns the typed text into the field's value."""
    write: Callable[[Any], str] = str
    """The reverse of `parse`."""
    flag: str = ""
    """By default, it is the field's name with hyphens."""


def one_value(heading: str | None, metavar: str, help: str, **more: Any) -> Any:
    """A field that holds one value, or None. `more` has further fields of `Option`."""
    return field(default=None, metadata={"option": Option(heading, metavar, help, **more)})


def repeatable(heading: str, metavar: str, help: str, flag: str = "") -> Any:
    """A field that holds a tuple of texts, one for each time that its option is given."""
    return field(default=(), metadata={"option": Option(heading, metavar, help, flag=flag)})


def switch(heading: str | None, help: str) -> Any:
    """A field that is true if its option is given."""
    return field(default=False, metadata={"option": Option(heading, None, help)})


@dataclass(frozen=True)
class WithOptions:
    """A dataclass that has such fields."""

    @classmethod
    def options(cls) -> dict[str, Option]:
        """The options by the name of their field, in the order of `--help`."""
        found = {}
        for each in fields(cls):
            if declared := each.metadata.get("option"):
                flag = declared.flag or f"--{each.name.replace('_', '-')}"
                found[each.name] = replace(declared, flag=flag)
        return found

    def text_of(self, name: str) -> str:
        """The value of a field as it would be typed. It is empty if the field is None."""
        value = getattr(self, name)
        return "" if value is None else self.options()[name].write(value)

    def arguments(self) -> list[str]:
        """The options that were given, as they would be typed."""
        words = []
        for name, each in self.options().items():
            value = getattr(self, name)
            if isinstance(value, tuple):
                words += [word for text in value for word in (each.flag, text)]
            elif each.metavar is None:
                words += [each.flag] if value else []
            elif text := self.text_of(name):
                words += [each.flag, text]
        return words
