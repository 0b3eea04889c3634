"""Finding the user of events whose user cell is blank, so that they do not count as one user."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spa_core.logs.log import changes
from spa_core.vocabulary import Vocabulary

NO_USER = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "Null", "None"}
NO_USER |= {"\\N", "-", "undefined", "(not set)", "(null)"}
"""How files spell a blank. Case matters, since Na and Nan are names."""
NOBODY = -1
IDENTITY = ("user", "session", "device")
"""The columns that show whose an event is."""


def with_blanks_filled(
    columns: Mapping[str, NDArray[Any]],
    vocabularies: Mapping[str, Vocabulary[str]],
    sampled: bool = False,
) -> NDArray[np.int32] | None:
    """Each event's user, for events in file order; None if no user is blank.

    A blank one is its session's user, or else its device, or else the only user there is. Among
    several users, a session with none is a user of its own. What is left is `NOBODY`'s.
    The only user in a `sampled` log is one among several.
    """
    users = vocabularies["user"]
    blanks = [users.get(name) for name in NO_USER if name in users]
    if not blanks or (users.names == [""] and not any(vocabularies["device"].names)):
        return None
    runs = np.flatnonzero(np.logical_or.reduce([changes(columns[key]) for key in IDENTITY]))
    user, session, device = (columns[key][runs] for key in IDENTITY)
    named = ~np.isin(user, blanks)
    user = np.where(named, user, NOBODY).astype(np.int32)
    has_session = session != vocabularies["session"].get("")
    devices = vocabularies["device"]
    has_device = ~np.isin(device, [devices.get(name) for name in NO_USER])

    # Sessions are often named by the second they began in, so devices may share a name.
    _share(user, session.astype(np.int64) << 32 | device, named & has_device, has_device)
    _share(user, session, named & has_session & ~has_device, has_session)
    _name_after(user, device, has_device, devices, users, "device")
    _share(user, session, (user != NOBODY) & has_session, has_session)
    people = np.unique(user[user != NOBODY])
    if len(people) < (1 if sampled else 2):
        user[user == NOBODY] = people[0] if len(people) else users.add("")
    _name_after(user, session, has_session, vocabularies["session"], users, "session")
    return np.repeat(user, np.diff(runs, append=len(columns["user"])))


def _share(
    user: NDArray[np.int32], key: NDArray[Any], gives: NDArray[np.bool_], takes: NDArray[np.bool_]
) -> None:
    """Give blank rows the user of the nearest row with their key: the one before, or else after."""
    takes = takes & (user == NOBODY)
    if not gives.any() or not takes.any():
        return
    rows = np.flatnonzero(gives | takes)
    rows = rows[np.argsort(key[rows], kind="stable")]
    for order in (rows, rows[::-1]):
        giver = order[np.maximum.accumulate(np.where(gives[order], np.arange(len(order)), 0))]
        found = (user[order] == NOBODY) & gives[giver] & (key[giver] == key[order])
        user[order[found]] = user[giver[found]]


def _name_after(
    user: NDArray[np.int32],
    codes: NDArray[np.int32],
    known: NDArray[np.bool_],
    labels: Vocabulary[str],
    users: Vocabulary[str],
    noun: str,
) -> None:
    """Make a user of each device or session that still has blank rows."""
    rows = known & (user == NOBODY)
    distinct, inverse = np.unique(codes[rows], return_inverse=True)
    new_users = users.encode([f"{noun} {labels.names[code]}" for code in distinct.tolist()])
    user[rows] = new_users[inverse]
