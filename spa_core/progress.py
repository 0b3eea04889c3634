"""How long work reports its progress, and how it is stopped."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float | None], None]
"""Called with what is being done and the share finished (None if unknown), from any thread.

Whatever it raises, `Cancelled` by convention, stops the work and reaches the caller.
"""


def silent(doing: str, share: float | None) -> None:
    """The `Progress` that shows nothing."""


def labelled(progress: Progress, doing: str) -> Progress:
    """A `Progress` that passes the share on, but always says `doing`."""
    return lambda _, share: progress(doing, share)


def share_of(progress: Progress, done: float, size: float, total: float) -> Progress:
    """The `Progress` of a step of some `size`, which begins when `done` of `total` is done."""
    return lambda doing, share: progress(doing, (done + size * (share or 0)) / total)
