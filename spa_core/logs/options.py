"""The choices a user can make about how a log is read."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from spa_core.errors import InputError
from spa_core.options import WithOptions, one_value, repeatable, switch
from spa_core.text import parse_share

NO_COLUMN = "none"
"""As the value of a column option, it leaves the role empty."""

ALL_COLUMNS = "all"
"""As a context column, it stands for every column that has no role."""

_UNIT_SECONDS = dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1)
_UNIT_SECONDS |= dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60)
_UNIT_SECONDS |= dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600)
_UNIT_SECONDS |= dict.fromkeys(["d", "day", "days"], 86400)
_AMOUNT = re.compile(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*([a-z]+)\s*")


def several(value: str | Sequence[str]) -> tuple[str, ...]:
    """The values of an option that takes one or many."""
    return (value,) if isinstance(value, str) else tuple(value)


def parse_duration(text: str) -> float:
    """The seconds in "90s", "30m" or "1h30m"."""
    amounts = _AMOUNT.findall(text.lower())
    known = all(unit in _UNIT_SECONDS for _, unit in amounts)
    if not amounts or not known or _AMOUNT.sub("", text.lower()):
        raise InputError(f"{text!r} is not a duration. Give it a unit, as in 90s, 30m, 2h or 1d.")
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in amounts)


def duration_text(seconds: float) -> str:
    """As `--session-gap` takes it, in the largest unit that leaves no fraction."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds % size == 0:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:.10g}s"


def _parse_words(text: str) -> int | str:
    words = text.strip().lower()
    return int(words) if words.isdecimal() and len(words) < 20 else words


def _parse_header(text: str) -> bool:
    if text.lower() not in ("yes", "no"):
        raise InputError(f"--header takes yes or no, not {text!r}.")
    return text.lower() == "yes"


def column_option(role: str) -> Any:
    """The option that names the column for a role. Without it, the usual names are looked for."""
    return one_value("Columns", "NAME", f"The column that holds the {role}, or none.")


@dataclass(frozen=True)
class ReadOptions(WithOptions):
    """How to read a log. A field is a keyword of `read_log`, and most are command-line options.

    None leaves the choice to the reader. A column is given by its name or its number from 1.
    """

    format: str | None = one_value(
        "File",
        "NAME",
        "Overrule the recognised format: text, csv, jsonl, json, parquet, workbook, sqlite, "
        "xes, sequences, spmf, access, w3c, greenberg, bash, tcsh, zsh, fish, nushell, "
        "powershell, atuin, recording or cursor.",
    )
    table: str | None = one_value(
        "File", "NAME", "The sheet, database table or file in a zip archive to read."
    )
    words: int | Literal["all"] | None = one_value(
        "Events",
        "N|all",
        "Keep each action's first N words. Default: all, but of shell commands only the name.",
        parse=_parse_words,
    )
    keep_secrets: bool = switch("Events", "Do not mask passwords, keys and tokens.")
    action_column: str | tuple[str, ...] = repeatable(
        "Columns", "NAME", "The action's column, or its number; repeat to join."
    )
    user_column: str | None = column_option("user")
    session_column: str | None = column_option("session")
    time_column: str | None = column_option("time")
    date_order: str | None = one_value("File", "dmy|mdy", "How to read a date such as 01/02/2024.")
    encoding: str | None = one_value("File", "NAME", "The file's encoding, such as cp1251.")
    header: bool | None = one_value(
        "File",
        "yes|no",
        "Whether a table's first row is a header.",
        parse=_parse_header,
        write=lambda has_header: "yes" if has_header else "no",
    )
    separator: str | None = one_value(
        "File",
        "TEXT",
        "What separates cells: tab, space, ; or ::.",
        write=lambda separator: {"\t": "tab", " ": "space"}.get(separator, separator),
    )
    state_column: str | None = column_option("state")
    context_columns: str | Sequence[str] = repeatable(
        "Columns",
        "NAME",
        "A column that predictors may use once its event is past, or all. Repeatable.",
        flag="--context-column",
    )
    no_state: bool = switch("Events", "Ignore the log's states.")
    session_gap: float | None = one_value(
        "Events",
        "TIME",
        "Start a session after a longer pause, such as 30m.",
        parse=parse_duration,
        write=duration_text,
    )
    """In seconds."""
    ignore: str | tuple[str, ...] = repeatable(
        "Events",
        "PATTERN",
        "Leave out actions that match as a whole, by wildcards or regex. Repeatable.",
    )
    collapse_repeats: bool = switch("Events", "Count a run of the same action once.")
    sample_users: float | None = one_value(
        "Events", "SHARE", "Keep only this share of the users, such as 0.05.", parse=parse_share
    )
    fold_column: str | None = None
    """The column of cross-validation folds. The command line gives it as --folds NAME."""
    start_only: int | None = None
    """Stop reading soon after this many events, for a quick look."""

    def __post_init__(self) -> None:
        names = tuple(dict.fromkeys(several(self.context_columns)))
        object.__setattr__(self, "context_columns", names)
        if self.separator is not None:
            spelled = {"tab": "\t", "\\t": "\t", "space": " ", "spaces": " ", "comma": ","}
            object.__setattr__(self, "separator", spelled.get(self.separator, self.separator))
            if not self.separator or set(self.separator) & set('"\r\n\0'):
                raise InputError("--separator takes tab, space, or characters such as ; or ::.")
        if self.words not in (None, "all") and not (isinstance(self.words, int) and self.words > 0):
            raise InputError(f"--words takes a number from 1 up, or all, not {self.words!r}.")
        if self.session_gap is not None and not self.session_gap > 0:
            raise InputError("--session-gap must be longer than zero, such as 30m.")
        if self.sample_users is not None and not 0 < self.sample_users <= 1:
            raise InputError("--sample-users takes a share above 0 and up to 1, such as 0.05.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"--date-order takes dmy or mdy, not {self.date_order!r}.")
        if self.encoding is not None:
            try:
                b"\0\0\0\0".decode(self.encoding, "replace")
                codecs.getincrementaldecoder(self.encoding)
            except (LookupError, ValueError):
                message = f"Unknown encoding {self.encoding!r}. Try utf-8, cp1251 or shift-jis."
                raise InputError(message) from None

    def read_options(self) -> "ReadOptions":
        """These options, without the fields that a subclass adds."""
        return ReadOptions(**{each.name: getattr(self, each.name) for each in fields(ReadOptions)})
