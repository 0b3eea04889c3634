"""Reading trials: from cursor traces, logs with a task column, and CRF++ data."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spa_core.cursor.areas import Layout
from spa_core.errors import InputError
from spa_core.logs import Log, ReadOptions, locate
from spa_core.logs.actions import clean_action, tidy
from spa_core.logs.area_files import areas_path, read_areas
from spa_core.logs.batch import Batch
from spa_core.logs.build import build_log
from spa_core.logs.formats import choose_format, parquet, sqlite, table, workbook
from spa_core.logs.formats.cursor import CURSOR, is_trace_table, read_traces
from spa_core.logs.formats.sequences import SEQUENCES
from spa_core.logs.formats.text import TEXT
from spa_core.logs.log import filled
from spa_core.logs.opening import STDIN, open_source
from spa_core.logs.source import Source
from spa_core.logs.tables import head_names, read_columns
from spa_core.logs.tables.delimited import TITLE_NOTE
from spa_core.logs.tables.roles import TRIAL_COLUMNS, Roles, TableBatch
from spa_core.logs.tables.trials import commonest, split_trials
from spa_core.progress import Progress, silent
from spa_core.tasks.crf.templates import Templates
from spa_core.tasks.recording import check_version
from spa_core.tasks.trials import TaskData, Trial
from spa_core.text import counted

_TABLES = (table.CSV, table.JSON, table.JSON_LINES, CURSOR)


class Expected(NamedTuple):
    """What a model was trained on, which tells CRF++ data from a plain log of actions."""

    format: str
    columns: int
    tasks: Collection[str]


def read_trials(
    source: str | Path,
    options: ReadOptions | None = None,
    *,
    task_column: str | None = None,
    expected: Expected | None = None,
    progress: Progress = silent,
) -> TaskData:
    """Read cursor traces, a log with a task column, or CRF++ data; "-" is standard input.

    Any other log is read as trials whose task is not known, one for each session.

    >>> data = read_trials("grapher")
    >>> len(data.trials), data.has_traces
    (51, True)
    """
    options = options or ReadOptions()
    path = STDIN if source == STDIN else locate(source)
    if isinstance(path, Path) and path.is_dir():
        raise InputError(f"{source} is a folder. Name one file that holds all the trials.")
    with open_source(path, options, progress) as opened:
        if not opened.head.strip():
            raise InputError(f"{opened.name} is empty: it holds no trials.")
        recorded = check_version(opened)
        format, trials = _read(opened, options, task_column, expected)
    if not trials:
        raise InputError(f"{opened.name} holds no trials.")
    if recorded:  # its first line is our own
        opened.report.remark("", topic=TITLE_NOTE)
    notes, columns = opened.report.sentences(), tuple(opened.report.columns.items())
    return TaskData(Path(opened.name).name, trials, format, notes, columns)


def areas_beside(source: str | Path) -> Layout | Mapping[str, Layout] | None:
    """The areas in NAME.areas.toml, if there is such a file beside the data.

    >>> len(areas_beside("grapher").areas), areas_beside("editor")
    (8, None)
    """
    if source == STDIN or not (path := areas_path(locate(source))).is_file():
        return None
    return read_areas(path)


def input_files(source: str | Path) -> list[Path]:
    """The data's file, and the areas that would be found beside it."""
    return [] if source == STDIN else [locate(source), areas_path(locate(source))]


def read_templates(path: str | Path) -> Templates:
    """Read a file of CRF++ feature templates."""
    with open_source(path) as source:
        text = "".join(block.text for block in source.blocks())
    return Templates("\n".join(map(tidy, text.split("\n"))), source.name)


def _read(
    source: Source, options: ReadOptions, task_column: str | None, expected: Expected | None
) -> tuple[str, list[Trial]]:
    columns = expected.columns if expected else None
    if (options.format or "").lower() in (CRFPP, "crfpp"):
        return CRFPP, _read_sequences(source, columns)
    found = choose_format(source, options)
    if found is CURSOR or (found in _TABLES and is_trace_table(source, options, ["action"])):
        return CURSOR.name, [
            Trial(t.name, t.task, trace, user=t.user, labels=t.labels, slide=t.slide)
            for t, trace in read_traces(source, options, task_column)
        ]
    roles = Roles.of(TRIAL_COLUMNS, options, task_column)
    header = head_names(source, roles)
    known = sum(bool(roles.find(header, role)) for role in roles.usual)
    if found in _TABLES and (known > 1 or found is not table.CSV or source.suffix == ".csv"):
        return found.name, _read_symbols(source, options, roles)
    if found in (table.CSV, TEXT, SEQUENCES) and not options.format and _is_crfpp(source, expected):
        return CRFPP, _read_sequences(source, columns)
    batches = found.read(source, options)
    if found in (parquet.PARQUET, workbook.WORKBOOK, sqlite.SQLITE):
        batches = (_without_tasks(source, each, roles) for each in batches)
    log = build_log(source, batches, found.name, options, found.commands)
    return found.name, _sessions(log)


def _without_tasks(source: Source, batch: Batch, roles: Roles) -> Batch:
    """Raise if a table that is read as a log has tasks, which would be lost."""
    header = batch.rows.header if isinstance(batch, TableBatch) and batch.rows else ()
    if "task" in roles.asked or roles.find(header, "task"):
        raise source.error("trials with tasks are read from CSV or JSON. Save the table as CSV.")
    return batch


def _is_crfpp(source: Source, expected: Expected | None) -> bool:
    if expected is None or expected.format == CRFPP:
        return True
    first = _split_line(source.head.strip().partition("\n")[0])
    return len(first) == expected.columns + 1 and first[-1] in expected.tasks


def _read_symbols(source: Source, options: ReadOptions, roles: Roles) -> list[Trial]:
    read = read_columns(source, roles)
    if "action" not in read.columns:
        read.require("action (or x and y)")
    action, words = read.columns["action"], None if options.words == "all" else options.words
    cut = [clean_action(each, words, keep_secrets=True) for each in action.values]
    names = np.array(cut, object)[action.codes]
    if not (usable := names != "").any():
        raise source.error(f"no row has anything in the column {read.names['action']}.")
    read.skip(~usable, "with no action")
    time = np.zeros(len(names))
    if "time" in read.columns:
        time = np.nan_to_num(filled(read.times(options.date_order)))
    return [
        Trial(t.name, t.task, columns=(names[t.rows].tolist(),), user=t.user, labels=t.labels)
        for t in split_trials(read, time, usable)
    ]


def _sessions(log: Log) -> list[Trial]:
    sessions = np.split(np.array(log.actions, object)[log.action], log.session_bounds[1:-1])
    owners = np.searchsorted(log.user_bounds, log.session_bounds[:-1], "right") - 1
    return [
        Trial(name, columns=(actions.tolist(),), user=log.users[owner])
        for name, actions, owner in zip(log.sessions, sessions, owners.tolist(), strict=True)
    ]


CRFPP = "crf++"
_GAP = re.compile("[ \t]+")  # other spaces, such as the ideographic one, are tokens


def _split_line(line: str) -> list[str]:
    line = line.strip(" \t\ufeff")
    return _GAP.split(line) if line else []


def _read_sequences(source: Source, columns: int | None) -> list[Trial]:
    """CRF++ data: a token per line, with its label last, and an empty line between sequences.

    With `columns`, the number before the label, the label itself may be missing.
    """
    sequences: list[list[list[str]]] = [[]]
    width, first_line = 0, 0
    for block in source.blocks():
        for line, text in block.numbered():
            if not (cells := _split_line(text)):
                if sequences[-1]:
                    sequences.append([])
                continue
            if not width:
                width, first_line = len(cells), line
                _check_width(source, width, columns, line)
            if len(cells) != width:
                raise source.error(
                    f"it has {counted(len(cells), 'column')}, but line {first_line} has {width}. "
                    "In CRF++ data every line has the same columns, with the label last.",
                    line,
                )
            sequences[-1].append(cells if text.isascii() else [tidy(c) or c for c in cells])
    trials = []
    for number, rows in enumerate(filter(None, sequences), 1):
        found = tuple(zip(*rows, strict=True))
        task, labels = ("", None) if width == columns else commonest(found[-1])
        trials.append(Trial(str(number), task, columns=found[: columns or -1], labels=labels))
    return trials


def _check_width(source: Source, width: int, columns: int | None, line: int) -> None:
    if columns is None and width < 2:
        raise source.error(
            "there is no task here. Give a table with a task column beside action or time_ms, x "
            "and y; or CRF++ data, with the label last on each line.",
            line,
        )
    if columns is not None and width not in (columns, columns + 1):
        raise source.error(
            f"it has {counted(width, 'column')}, but the model was trained on {columns} and a "
            "label. Give the same columns, with or without the label.",
            line,
        )
