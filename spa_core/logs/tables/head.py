"""The first rows of a table, for a person who is choosing its columns."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from spa_core.logs.formats import choose_format
from spa_core.logs.opening import STDIN, can_read_again, open_member, open_source
from spa_core.logs.options import ReadOptions
from spa_core.logs.read import folder_files, locate
from spa_core.logs.tables.roles import ColumnError, TableBatch


@dataclass(frozen=True)
class TableHead:
    """A table's header and first rows, as the file has them: nothing is masked or escaped."""

    format: str
    header: tuple[str, ...]
    """Each name serves as the value of a column option. With no header they are 1, 2, ..."""
    rows: tuple[tuple[str, ...], ...]
    roles: Mapping[str, tuple[str, ...]]
    """The columns in each role that is filled."""
    lookalikes: Mapping[str, tuple[str, ...]]
    """As `Log.lookalikes`; for an unclear action, its candidates."""
    problem: str
    """Why the table cannot be read with these options; empty if its start can."""


def table_head(
    source: str | Path, options: ReadOptions | None = None, rows: int = 20
) -> TableHead | None:
    """The start of a file that is a table, even if its roles are unclear; else None.

    Of a folder or an archive it is the first file's. A pipe needs `keep_piped_input` first.
    """
    options, path = options or ReadOptions(), STDIN if source == STDIN else locate(source)
    if isinstance(path, Path) and path.is_dir():
        path /= next(iter(folder_files(path)[0]))
    if not can_read_again(path):
        return None
    with ExitStack() as stack:
        opened = stack.enter_context(open_source(path, options))
        if opened.members:
            opened = stack.enter_context(open_member(opened, opened.members[0], options))
        found = choose_format(opened, options)
        try:
            first = next((each for each in found.read(opened, options) if each.lines), None)
            if not isinstance(first, TableBatch) or first.rows is None:
                return None
            table, roles, problem = first.rows, first.roles, ""
            lookalikes = first.lookalikes
        except ColumnError as error:
            table, roles, problem = error.rows, error.roles, str(error)
            lookalikes = error.lookalikes
        columns = [table.column(index)[:rows] for index in range(len(table.header))]
    cells = tuple(zip(*columns, strict=True))
    return TableHead(found.name, tuple(table.header), cells, roles, lookalikes, problem)
