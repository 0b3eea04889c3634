"""What can be chosen on the reading screen, and the command-line options that it becomes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from spa_core.logs.formats import FORMATS
from spa_core.logs.options import NO_COLUMN
from spa_core.logs.preview import ColumnsByRole, Preview
from tui.log_options import LogOptions
from tui.screens.dialogs import Choice, Choices

AUTOMATIC = "auto"


class Role(NamedTuple):
    """A part that a column can play."""

    name: str
    key: str
    meaning: str

    @property
    def option(self) -> str:
        """The field of `LogOptions` that names its columns."""
        return "context_columns" if self.name == "context" else f"{self.name}_column"


ROLES = (
    Role("action", "a", "what was done, which is what gets predicted"),
    Role("user", "u", "who did it; each user has predictors of their own"),
    Role("session", "s", "the visit, case or terminal that it was part of"),
    Role("time", "t", "when it was done, which orders the events"),
    Role("state", "e", "what is known before the action, such as the page"),
    Role("context", "c", "what is known only after it, such as its result"),
)


class ReadingSetting(NamedTuple):
    """An option that takes one value, which is picked from a list or typed."""

    option: str
    """The field of `LogOptions`."""
    label: str
    key: str
    hint: str
    offered: Callable[[Preview], Sequence[str]]
    unset: Callable[[Preview], str] = lambda found: AUTOMATIC
    """What holds while the option is not given."""
    applies: Callable[[Preview], bool] = lambda found: True
    changes_columns: bool = False
    """Whether the columns that were chosen before mean nothing afterwards."""


SETTINGS = (
    ReadingSetting(
        "format",
        "format",
        "f",
        "What kind of file it is. Choose csv for any lines that have columns.",
        lambda found: sorted(each.name for each in FORMATS),
        lambda found: found.format or AUTOMATIC,
        changes_columns=True,
    ),
    ReadingSetting(
        "words",
        "words",
        "w",
        "How many of each action's first words to keep. Secrets stay masked.",
        lambda found: ["1", "2", "3", "all"],
        lambda found: str(found.log.words or "all") if found.log else AUTOMATIC,
    ),
    ReadingSetting(
        "session_gap",
        "session gap",
        "g",
        "A longer pause than this starts a session. Choose one, or type your own.",
        lambda found: ["5m", "30m", "2h", "1d"],
        lambda found: "none",
    ),
    ReadingSetting(
        "header",
        "header",
        "h",
        "Whether the first row names the columns.",
        lambda found: ["yes", "no"],
        applies=lambda found: found.format in ("csv", "workbook"),
        changes_columns=True,
    ),
    ReadingSetting(
        "separator",
        "separator",
        "p",
        "What stands between the cells. Choose one, or type your own.",
        lambda found: [",", ";", "|", "::", "tab", "space"],
        applies=lambda found: found.format in ("csv", "text"),
        changes_columns=True,
    ),
    ReadingSetting(
        "table",
        "table",
        "b",
        "The sheet, database table or file in the archive to read.",
        lambda found: found.tables,
        applies=lambda found: len(found.tables) > 1,
        changes_columns=True,
    ),
    ReadingSetting(
        "date_order",
        "dates",
        "d",
        "Whether the day or the month comes first in a date such as 01/02/2024.",
        lambda found: ["dmy", "mdy"],
        applies=lambda found: found.is_table and "time" in found.roles,
    ),
)


def with_setting(options: LogOptions, setting: ReadingSetting, text: str) -> LogOptions:
    """The options with this value. Raises `InputError` if the option does not take it."""
    name, text = setting.option, text.strip()
    value = None if text in ("", AUTOMATIC) else options.options()[name].parse(text)
    changes: dict[str, Any] = {name: value}
    changed = replace(options, **changes)
    if setting.changes_columns and changed != options:
        changes = {role.option: getattr(LogOptions(), role.option) for role in ROLES}
        return replace(changed, **changes)
    return changed


def with_roles(options: LogOptions, changed: ColumnsByRole) -> LogOptions:
    """The options that put these columns in these roles."""
    changes: dict[str, Any] = {}
    for role in ROLES:
        if role.name in changed:
            names, takes_several = changed[role.name], role.name in ("action", "context")
            changes[role.option] = tuple(names) if takes_several else ",".join(names) or NO_COLUMN
    if changed.get("state"):
        changes["no_state"] = False
    return replace(options, **changes)


def with_ignored(options: LogOptions, pattern: str) -> LogOptions:
    """The options that ignore this pattern too or, if it is ignored already, no longer."""
    others = tuple(each for each in options.ignore if each != pattern)
    is_new = pattern.strip() and pattern not in options.ignore
    return replace(options, ignore=(*others, pattern) if is_new else others)


def offering(listed: Sequence[Choice], typed_note: str = "") -> Choices:
    """The choices that hold what was typed. With a `typed_note`, the text itself comes first."""

    def choices(typed: str) -> list[Choice]:
        typed = typed.strip()
        found = [each for each in listed if typed.casefold() in each.value.casefold()]
        found.sort(key=lambda each: each.value != typed)
        is_new = typed and typed_note and not any(each.value == typed for each in found)
        return [Choice(typed, typed_note), *found] if is_new else found

    return choices
