"""How a log was read, in words: its file, format and columns, and whether that looks wrong."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from spa_core.logs.log import Log
from spa_core.logs.masking import mask_secrets
from spa_core.text import counted, either, shell_word

# The start of a real log can go a long way without repeating itself, so a short one gets more room.
_LEAST_REPEATS = ((1000, 0.1), (20, 0.03))
"""From so many events on, at least this share should repeat an earlier action."""
_NOT_READ = ("memory", "synthetic")
_STALE = datetime.timedelta(days=7)
_OFFERED = 2


def reading_line(log: Log, *, pretraining: bool = False) -> str:
    """One line with the file, its format, the column in each role, and columns left unused."""
    name = f"{log.path or log.name}{_age(log)}{' for pretraining' if pretraining else ''}"
    kept = ""
    if log.words is not None:
        first_words = f"{counted(log.words, 'word')} of each action"
        kept = f", keeping {'command names' if log.commands and log.words == 1 else first_words}"
    columns = [*log.columns, *(("context", each) for each in log.context)]
    reading = read_as(name, f"{log.format}{kept}", columns)
    return " ".join(filter(None, [reading, empty_roles(log), _unused_columns(log.lookalikes)]))


def read_as(name: str, format: str, columns: Iterable[tuple[str, str]]) -> str:
    """A sentence with a file's format and, for a table, the column in each role."""
    roles = ", ".join(f"{role} = {_shown(column)}" for role, column in columns)
    return f"Read {name} as {format}: {roles}." if roles else f"Read {name} as {format}."


def empty_roles(log: Log) -> str:
    """A sentence with the roles that no column of a table fills; empty if there are none."""
    return f"No {either(log.empty_roles)} column." if log.empty_roles else ""


def _unused_columns(lookalikes: Mapping[str, Sequence[str]]) -> str:
    """A sentence with the options that would use these columns; empty if there are none."""
    offers = [
        f"--{role}-column {either([shell_word(_shown(name)) for name in names[:_OFFERED]])}"
        for role, names in lookalikes.items()
        if names
    ]
    return f"Unused, but could serve: {', '.join(offers)}." if offers else ""


def reading_doubt(log: Log) -> str:
    """If almost no action ever recurs, that the reading is probably wrong and what to try."""
    least = next((share for events, share in _LEAST_REPEATS if len(log) >= events), 0)
    if 1 - len(log.actions) / max(len(log), 1) >= least or log.format in _NOT_READ:
        return ""
    if log.columns:
        others = log.lookalikes.get("action", ())
        such_as = f", such as {_shown(others[0])}" if others else ""
        advice = f"another --action-column{such_as}, or --words 1 if only its start matters"
    elif log.commands:
        advice = "--words 1, or another --format"
    else:
        advice = (
            "--action-column N if the lines have columns, --format sequences if each is a "
            "session, or --words 1 if only their start matters"
        )
    return (
        f"The reading is probably wrong: almost no action ever recurs ({len(log.actions):,} "
        f"different ones in {counted(len(log), 'event')}). Try {advice}."
    )


def reading_notes(log: Log, *, pretraining: bool = False) -> list[str]:
    """All that a command says after reading a log: `reading_line`, its notes, and any doubt."""
    lines = [reading_line(log, pretraining=pretraining), *log.notes, reading_doubt(log)]
    return list(filter(None, lines))


def _age(log: Log) -> str:
    """For a history that is no longer written to, since when."""
    if log.commands and log.path and log.path.is_file():
        with suppress(OSError, OverflowError, ValueError):
            changed = datetime.date.fromtimestamp(log.path.stat().st_mtime)
            if datetime.date.today() - changed > _STALE:
                return f" (last changed on {changed})"
    return ""


def _shown(column: str) -> str:
    return mask_secrets(column)[:80]
