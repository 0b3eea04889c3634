"""A log in figures."""

from typing import Any

import numpy as np

from spa_core.logs.export import iso_times
from spa_core.logs.log import Log


def summarize(log: Log, top: int = 10) -> dict[str, Any]:
    """How the log was understood, its counts and its `top` commonest actions, ready for JSON."""
    counts = np.bincount(log.action, minlength=len(log.actions))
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
            {
                "action": log.actions[code],
                "count": int(counts[code]),
                "share": counts[code] / len(log),
            }
            for code in np.argsort(-counts, kind="stable")[:top].tolist()
        ],
        "notes": list(log.notes),
    }


def _spread(lengths: np.ndarray[Any, Any]) -> dict[str, float]:
    return {
        "min": int(lengths.min()),
        "median": float(np.median(lengths)),
        "max": int(lengths.max()),
    }
