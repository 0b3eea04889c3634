"""Which sheet of a workbook, or which table of a database, is the log."""

from collections.abc import Callable, Collection, Iterator, Sequence

from spa_core.errors import InputError
from spa_core.logs.batch import Batch
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import SeveralTables, Source
from spa_core.logs.tables.rows import listed

_JOIN_ADVICE = (
    " If a table's actions are only the numbers of another's rows, the log may need a join: "
    "define a view, in a copy if need be, and name that with --table."
)


def choose_table(
    source: Source,
    noun: str,
    names: Sequence[str],
    read: Callable[[str, Source], Iterator[Batch]],
    options: ReadOptions,
    secondary: Collection[str] = (),
) -> str:
    """The table that `--table` names, or else the only one whose start `read` takes for a log.

    The `secondary` ones, such as hidden sheets, are read only if they are named or alone.
    """
    source.report.tables = tuple(names)
    if not names:
        raise source.error(f"it has no {noun}s.")
    if options.table is not None and not source.is_named_member:
        return source.named(noun, names, options.table)
    candidates = [name for name in names if name not in secondary] or list(names)
    if len(candidates) > 1:
        verdicts = {name: _is_log(source, name, read) for name in candidates}
        filled = [name for name in candidates if verdicts[name] is not None]
        logs = [name for name in filled if verdicts[name]]
        candidates = logs or filled or candidates[:1]
        if len(candidates) > 1:
            doubt = f"any of {listed(logs)} could be" if logs else "none is clearly"
            advice = _JOIN_ADVICE if noun == "table" and not logs else ""
            raise SeveralTables(
                f"{source.name}: of its {noun}s, {doubt} the log. "
                f"The {noun}s are: {listed(names)}. Name one with --table.{advice}",
                names,
            )
    if others := [name for name in names if name != candidates[0]]:
        source.report.remark(
            f"Read the {noun} {listed(candidates)}. --table chooses another: {listed(others)}."
        )
    return candidates[0]


def _is_log(
    source: Source, name: str, read: Callable[[str, Source], Iterator[Batch]]
) -> bool | None:
    """None if the table has no rows."""
    trial = Source(source.name)  # what it notes is not about the table that is chosen
    try:
        return any(batch.lines for batch in read(name, trial)) or None
    except InputError:
        return False
