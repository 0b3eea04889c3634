"""The one form every log takes, whatever file it came from."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


def text_id(text: str) -> int:
    """The opaque, positive id under which an action's uncut text may inform a predictor."""
    return zlib.crc32(text.encode("utf-8", "surrogatepass")) & 0x7FFFFFFF or 1


@dataclass(frozen=True, eq=False)
class Log:
    """Events in playing order: user after user, and each user's sessions one after another.

    Per-event arrays have singular names, and hold indexes into the plural-named vocabularies.
    No user or session is empty, and every action in `actions` occurs.
    """

    name: str
    format: str
    action: NDArray[np.int32]
    actions: Sequence[str]
    users: Sequence[str]
    user_bounds: NDArray[np.int64]
    """User u's events are `user_bounds[u]:user_bounds[u + 1]`."""
    sessions: Sequence[str]
    session_bounds: NDArray[np.int64]
    """Session s's events are `session_bounds[s]:session_bounds[s + 1]`."""
    state: NDArray[np.int32] | None = None
    states: Sequence[str] = ()
    """The empty string is "no state"."""
    time: NDArray[np.float64] | None = None
    """Seconds since the epoch; NaN where an event has none."""
    text: NDArray[np.int32] | None = None
    """`text_id` of each action before `words` cut it; None when nothing was cut."""
    words: int | None = None
    """How many words of each action were kept; None for all."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the file was understood."""
    commands: bool = False
    """Whether the actions are shell commands, which `clean_action` cuts by rules of their own."""
    columns: tuple[tuple[str, str], ...] = ()
    """For a table, (role, column name) of each column that was used."""
    skipped: int = 0
    """How many rows could not be used; `notes` says why and where."""

    def __len__(self) -> int:
        return len(self.action)
