"""What some options make of a log's start, for a person who is choosing them.

All the text in a preview may be shown: its secrets are masked, and what `words` cuts off is gone.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from spa_core.errors import InputError
from spa_core.logs.actions import cut, tidy
from spa_core.logs.describe import reading_doubt, reading_line
from spa_core.logs.export import iso_times
from spa_core.logs.formats import format_named
from spa_core.logs.log import Log
from spa_core.logs.masking.columns import mask_cells
from spa_core.logs.options import ALL_COLUMNS, NO_COLUMN, ReadOptions
from spa_core.logs.read import read_log
from spa_core.logs.source import SeveralTables
from spa_core.logs.tables.head import TableHead, table_head
from spa_core.logs.tables.roles import AmbiguousTableError, context_column
from spa_core.progress import Progress, silent

START_EVENTS = 20_000
_ROWS = 60
_COMMONEST = 200
_CELL_CHARACTERS = 2000
_WHOLE_LINES = (
    "This is a shell history, and read that way it would show whole lines. "
    "If you want that, first keep all words."
)

ColumnsByRole: TypeAlias = Mapping[str, tuple[str, ...]]


class PreviewColumn(NamedTuple):
    """One column of the first rows."""

    name: str
    """As a column option takes it, which may be by number. It is not masked: show `heading`."""
    heading: str
    cells: Sequence[str]


class SessionStart(NamedTuple):
    """The first actions of a session."""

    user: str
    session: str
    actions: Sequence[str]


@dataclass(frozen=True)
class Preview:
    """The first rows of a file, and the log that its start gives or why it gives none."""

    format: str = ""
    is_table: bool = False
    """If not, `columns` hold the first events as they were read."""
    columns: Sequence[PreviewColumn] = ()
    roles: ColumnsByRole = field(default_factory=dict)
    """The names of the columns in each role that is filled, "context" included."""
    lookalikes: ColumnsByRole = field(default_factory=dict)
    """The unused columns that could fill each role, best first."""
    problem: str = ""
    is_ambiguous: bool = False
    """Whether the problem is only that it can be read in several ways."""
    log: Log | None = None
    """For its counts and settings. Its own names are not masked."""
    commonest: Sequence[tuple[str, int]] = ()
    """Actions with their counts."""
    sessions: Sequence[SessionStart] = ()
    reading: str = ""
    """The line that a command would print."""
    doubt: str = ""
    """Why this reading is probably wrong, if it is."""
    tables: Sequence[str] = ()
    """The sheets, tables or archived files that the `table` option can name."""


def preview(
    source: str, options: ReadOptions, *, is_history: bool = False, progress: Progress = silent
) -> Preview:
    """Read the start of a log. Bad input gives a preview with a `problem`, and raises nothing.

    With `is_history`, options that would read its commands as any other text are such a problem,
    unless they keep all words.
    """
    guarded = is_history and options.words != "all"
    log, head, found = None, None, Preview(options.format or "")
    try:
        if guarded and options.format and not format_named(options.format).commands:
            return replace(found, problem=_WHOLE_LINES)
        log = read_log(source, options, start_only=START_EVENTS, progress=progress)
    except InputError as error:
        tables = error.names if isinstance(error, SeveralTables) else ()
        is_ambiguous = isinstance(error, AmbiguousTableError)
        found = replace(found, problem=str(error), is_ambiguous=is_ambiguous, tables=tables)
    if log is not None and guarded and not log.commands:
        return replace(found, problem=_WHOLE_LINES)
    if not (guarded if log is None else log.commands):
        with suppress(InputError):  # reading the log has met it too
            head = table_head(source, options, _ROWS)
    if log is not None:
        found = _of_log(log, options)
    if head is None or format_named(head.format).commands:  # a database's cells are whole lines
        return found
    return _with_table(found, head, options)


def reassigned(
    roles: ColumnsByRole, column: str, role: str | None, *, join: bool = False
) -> dict[str, tuple[str, ...]]:
    """The new columns of each role that changes when `column` is given `role`, or none at all.

    A column that has the role already loses it. Otherwise it leaves its other roles, except that
    a context may be anything else too. With `join`, the role keeps its other columns.
    """
    without = {
        each: tuple(name for name in names if name != column)
        for each, names in roles.items()
        if column in names
    }
    if role is None:
        return without
    if role in without:
        return {role: without[role]}
    if role == "context":
        return {role: (*roles.get(role, ()), column)}
    without.pop("context", None)
    return without | {role: (*(roles.get(role, ()) if join else ()), column)}


def _of_log(log: Log, options: ReadOptions) -> Preview:
    named = dict(log.columns)

    def shown(role: str, names: Sequence[str], codes: Iterable[int]) -> list[str]:
        return _masked([names[code] for code in codes], named.get(role, ""), options)

    first = np.arange(min(len(log), _ROWS))
    user = log.user_bounds.searchsorted(first, "right") - 1
    session = log.session_bounds.searchsorted(first, "right") - 1
    cells = {
        "user": shown("user", log.users, user),
        "session": shown("session", log.sessions, session),
        "time": [] if log.time is None else iso_times(np.floor(log.time[first])),
        "state": [] if log.state is None else shown("state", log.states, log.state[first]),
        "action": shown("action", log.actions, log.action[first]),
    }
    columns = [PreviewColumn(role, "", texts) for role, texts in cells.items() if any(texts)]

    counts = np.bincount(log.action)
    top = np.argsort(-counts, kind="stable")[:_COMMONEST]
    bounds = log.session_bounds[: _ROWS + 1]
    users = shown("user", log.users, log.user_bounds.searchsorted(bounds[:-1], "right") - 1)
    sessions = shown("session", log.sessions, range(len(bounds) - 1))
    starts = [shown("action", log.actions, log.action[a:b][:_ROWS]) for a, b in pairwise(bounds)]
    return Preview(
        log.format,
        columns=columns,
        roles={each.name: (each.name,) for each in columns},
        log=log,
        commonest=list(zip(shown("action", log.actions, top), counts[top].tolist(), strict=True)),
        sessions=list(map(SessionStart, users, sessions, starts)),
        reading=reading_line(log),
        doubt=reading_doubt(log),
        tables=log.tables,
    )


def _with_table(found: Preview, head: TableHead, options: ReadOptions) -> Preview:
    words = options.words if isinstance(options.words, int) else None
    columns = []
    headings = _masked(head.header, "", options)
    unusable = ("", NO_COLUMN, ALL_COLUMNS)
    uses = Counter(head.header)
    names = [
        str(number) if each.lower() in unusable or uses[each] > 1 else each
        for number, each in enumerate(head.header, 1)
    ]
    for index, (name, heading) in enumerate(zip(head.header, headings, strict=True)):
        kept = words if {name, names[index]} & set(head.roles.get("action", ())) else None
        cells = [cut(tidy(row[index]), kept, commands=False) for row in head.rows]
        columns.append(PreviewColumn(names[index], heading, _masked(cells, name, options)))
    asked = options.context_columns if found.log is None else found.log.context
    places = (context_column(head.header, name) for name in asked)
    option_name = dict(zip(head.header, names, strict=True))
    roles = {role: tuple(map(option_name.get, each, each)) for role, each in head.roles.items()}
    if context := tuple(names[place] for place in places if place is not None):
        roles["context"] = context
    found = replace(found, roles=roles, lookalikes=head.lookalikes)
    return replace(found, format=head.format, is_table=True, columns=columns)


def _masked(cells: Sequence[str], column: str, options: ReadOptions) -> list[str]:
    cells = [each[:_CELL_CHARACTERS] for each in cells]
    return cells if options.keep_secrets else mask_cells(cells, column)
