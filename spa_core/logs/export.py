"""A log written out: as CSV that reads back as the same log, or as a summary in figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spa_core.logs.log import Log, owners, playing_order
from spa_core.logs.tables.roles import ORDER_COLUMN, SESSION_ORDER_COLUMN, context_heading
from spa_core.progress import Progress, silent
from spa_core.text import safe_cell

_ROWS_AT_ONCE = 16_384


def csv_text(log: Log, progress: Progress = silent) -> Iterator[str]:
    """The CSV in pieces: an `action` column, and whichever others the log has.

    Each user's rows are in the order in which the events really came.
    """
    user, session = owners(log.user_bounds), owners(log.session_bounds)
    # A lone header "action" would pass for one of the actions.
    has_sessions = set(log.sessions) != {"1"} or "action" in map(str.lower, log.actions)
    named = {
        "user": (user, log.users) if any(log.users) else None,
        "session": (session, log.sessions) if has_sessions else None,
        "state": None if log.state is None else (log.state, log.states),
        "action": (log.action, log.actions),
        "fold": log.fold,
        **{context_heading(name): column for name, column in log.context.items()},
    }
    cells = {name: (found[0], _cells(found[1])) for name, found in named.items() if found}
    header = list(cells)
    order = log.time_order()
    order = np.arange(len(log)) if order is None else order
    if log.time is not None:
        header.insert(sum(name in cells for name in ("user", "session")), "time")
        header += _order_columns(log, log.time, order)

    yield ",".join(_cells(header)) + "\n"
    for start in range(0, len(log), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        columns = {name: texts[codes[rows]].tolist() for name, (codes, texts) in cells.items()}
        if log.time is not None:
            columns["time"] = iso_times(log.time[rows])
        if ORDER_COLUMN in header:
            columns[ORDER_COLUMN] = list(map(str, range(start + 1, start + len(rows) + 1)))
            columns[SESSION_ORDER_COLUMN] = list(map(str, (session[rows] + 1).tolist()))
        yield "\n".join(map(",".join, zip(*map(columns.__getitem__, header), strict=True))) + "\n"
        progress("Writing", (start + len(rows)) / len(log))


def _order_columns(log: Log, time: NDArray[np.float64], order: NDArray[np.intp]) -> list[str]:
    """The columns without which rows written in `order` would read back in another order."""
    user, session = owners(log.user_bounds)[order], owners(log.session_bounds)[order]
    row = np.empty(len(log), np.int32)
    row[order] = np.arange(len(log))

    def same(found: NDArray[np.intp] | None, wanted: NDArray[Any]) -> bool:
        return np.array_equal(np.arange(len(log)) if found is None else found, wanted)

    by_time = replace(log, row=row, in_file_order=False).time_order()
    if same(playing_order(user, session, time[order]), row) and same(by_time, order):
        return []
    if same(playing_order(user, session, None), row):
        return [ORDER_COLUMN]
    return [ORDER_COLUMN, SESSION_ORDER_COLUMN]


def iso_times(seconds: NDArray[np.float64]) -> list[str]:
    """ISO 8601 in UTC, to the microsecond where that is needed; "" for NaN."""
    known = ~np.isnan(seconds)
    whole, fraction = np.divmod(np.where(known, seconds, 0), 1)
    micros = whole.astype(np.int64) * 10**6 + np.round(fraction * 1e6).astype(np.int64)
    unit: Any = "us" if (micros % 1000).any() else "ms" if (micros % 10**6).any() else "s"
    texts = np.datetime_as_string(micros.astype("datetime64[us]"), unit, "UTC")
    return list(np.where(known, texts, "").tolist())


def _cells(texts: Sequence[str]) -> NDArray[np.object_]:
    return np.array([_quoted(safe_cell(text)) for text in texts], object)


def _quoted(cell: str) -> str:
    # Other separators are quoted too: a spreadsheet may split on them, and find a formula after.
    plain = set(cell).isdisjoint(',;\t|"\n')
    return cell if plain else '"' + cell.replace('"', '""') + '"'


def summarize(log: Log, top: int = 10) -> dict[str, Any]:
    """How the log was understood, its counts and its `top` commonest actions, ready for JSON."""
    counts = np.bincount(log.action, minlength=len(log.actions))
    shares = counts / len(log)
    repeats = np.append(False, log.action[1:] == log.action[:-1])
    repeats[log.session_bounds[:-1]] = False
    first = last = None
    if log.time is not None:
        first, last = iso_times(np.floor([np.nanmin(log.time), np.nanmax(log.time)]))
    return {
        "name": log.name,
        "format": log.format,
        "columns": dict(log.columns),
        "words": log.words or "all",
        "users": len(log.users),
        "sessions": len(log.sessions),
        "events": len(log),
        "actions": len(log.actions),
        "states": sum(map(bool, log.states)),
        "skipped": log.skipped,
        "first_time": first,
        "last_time": last,
        "events_per_user": _spread(np.diff(log.user_bounds)),
        "events_per_session": _spread(np.diff(log.session_bounds)),
        "actions_seen_once": int(np.count_nonzero(counts == 1)),
        "repeat_share": float(repeats.mean()),
        "commonest": [
            {"action": log.actions[code], "count": int(counts[code]), "share": shares[code]}
            for code in np.argsort(-counts, kind="stable")[:top].tolist()
        ],
        "notes": list(log.notes),
    }


def _spread(lengths: np.ndarray[Any, Any]) -> dict[str, float]:
    least, median, most = np.percentile(lengths, [0, 50, 100]).tolist()
    return {"min": int(least), "median": median, "max": int(most)}
