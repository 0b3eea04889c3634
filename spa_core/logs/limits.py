"""The sizes past which a log is refused. All lie well above what people really bring."""

from spa_core.errors import InputError

EVENTS = 30_000_000
LINES = 200_000_000
ACTION_CHARACTERS = 1_000_000
LINE_CHARACTERS = 16_000_000
BYTES = 8_000_000_000
"""After decompression."""
WORKBOOK_BYTES = 1_000_000_000
"""After decompression. A sheet is held in memory whole."""
NESTING = 100
COLUMNS = 20_000
ARCHIVE_FILES = 100_000
ARCHIVE_DEPTH = 4
"""Zip archives within one another."""

ADVICE = "Keep a share of its users, as with --sample-users 0.05, or split the log."


def passed(count: int, limit: int, share: float | None) -> bool:
    """Whether `count` is over `limit`, or clearly will be, judging by the `share` read so far.

    An archive may start with a long stretch that packs far better than the rest, so nothing under
    a tenth of a limit is ever projected.
    """
    return count > limit or bool(share and count > limit / 10 and count / share > 1.2 * limit)


def check_events(name: str, count: int, share: float | None = None) -> None:
    """Raise if `count` events, in this `share` of a log, are too many."""
    if passed(count, EVENTS, share):
        raise InputError(f"{name}: more events than the limit of {EVENTS:,}. {ADVICE}")


def check_bytes(name: str, count: int, share: float | None = None, sampled: float = 1.0) -> None:
    """Raise if `count` bytes, this `share` of a file, are too many for the `sampled` share kept."""
    if passed(count, limit := int(BYTES / sampled), share):
        raise InputError(f"{name}: unpacked, it is over the limit of {limit / 1e9:g} GB. {ADVICE}")
