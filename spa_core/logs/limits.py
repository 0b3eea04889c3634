"""The sizes past which a log is refused. All lie well above what people really bring."""

EVENTS = 30_000_000
LINES = 200_000_000
ACTION_CHARACTERS = 1_000_000
LINE_CHARACTERS = 16_000_000
BYTES = 8_000_000_000
"""After decompression."""
NESTING = 100
COLUMNS = 20_000


def passed(count: int, limit: int, share: float | None) -> bool:
    """Whether `count` is over `limit`, or clearly will be, judging by the `share` read so far.

    An archive may start with a long stretch that packs far better than the rest, so nothing under
    a tenth of a limit is ever projected.
    """
    return count > limit or bool(share and count > limit / 10 and count / share > 1.2 * limit)
