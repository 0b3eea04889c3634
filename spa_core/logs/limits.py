"""The sizes past which a log is refused. All lie well above what people really bring."""

EVENTS = 30_000_000
LINES = 200_000_000
ACTION_CHARACTERS = 1_000_000
LINE_CHARACTERS = 16_000_000
BYTES = 8_000_000_000
"""After decompression."""
NESTING = 100
COLUMNS = 20_000
