"""One event, as readers and programs give it."""

import math
import zlib
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

NO_STATE = ""


class Event(NamedTuple):
    """One thing that a user did.

    >>> event = Event("save", state="editor", session="tab-1")
    >>> event.action, event.state
    ('save', 'editor')
    """

    action: str
    state: str = NO_STATE
    """Where the user was, such as a screen or a directory. It is known before the action."""
    time: float = math.nan
    """Seconds since the epoch, or NaN if unknown."""
    text: int = 0
    """The `text_id` of the action before `--words` cut it, or 0 if nothing was cut."""
    session: str = ""
    """The terminal, tab or case that it belongs to. Sessions of different users are different."""
    context: Mapping[str, str] = MappingProxyType({})
    """Attributes that are known only after the action, such as its exit status, by name."""
    user: str = ""


def text_id(text: str) -> int:
    """A positive number that is equal for equal texts."""
    return zlib.crc32(text.encode("utf-8", "surrogatepass")) & 0x7FFFFFFF or 1
