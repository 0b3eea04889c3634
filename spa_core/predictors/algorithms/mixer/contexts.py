"""The contexts whose followers are counted. Each is up to three facts about the moment."""

from typing import NamedTuple

import numpy as np

FACTS = 21
(
    ALWAYS,
    LAST,
    SECOND_LAST,
    THIRD_LAST,
    LAST_4,
    LAST_6,
    LAST_10,
    OTHER,  # the latest action that is not the last one
    OTHER_BEFORE,
    RUN,
    SESSION,
    SESSION_COUNTS,
    SESSION_SET,
    STATE,
    TEXT,
    TEXT_BEFORE,
    COMMAND,
    ARGUMENT,
    PAUSE,
    ELAPSED,
    HOUR,
) = range(FACTS)
UNKNOWN = -1
"""A fact that the log does not give. The contexts that need it are left out."""

NARROW, MEDIUM, WIDE = range(3)
WIDTHS = (4, 8, 20)
"""How many followers a context of each size keeps."""


class Context(NamedTuple):
    wording: str
    """For explanations, where "{context}" stands for the last `order` actions."""
    facts: tuple[int, ...]
    size: int
    order: int = 0
    borrows: int | None = None
    """The context whose counts it reads, if it keeps none of its own."""


CONTEXTS = (
    Context("overall", (), WIDE),
    Context("after {context}", (LAST,), WIDE, 1),
    Context("after {context}", (LAST, SECOND_LAST), MEDIUM, 2),
    Context("after {context}", (LAST, SECOND_LAST, THIRD_LAST), MEDIUM, 3),
    Context("after {context}", (LAST_4,), NARROW, 4),
    Context("after {context}", (LAST_6,), NARROW, 6),
    Context("after {context}", (LAST_10,), NARROW, 10),
    Context("two steps after the first of {context}", (SECOND_LAST,), MEDIUM, 2),
    Context("three steps after the first of {context}", (THIRD_LAST,), MEDIUM, 3),
    Context("after {context}, whatever the middle one", (LAST, THIRD_LAST), MEDIUM, 3),
    Context("after {context}, whatever the last one", (SECOND_LAST, THIRD_LAST), NARROW, 3),
    Context("right after the first of {context}", (SECOND_LAST,), WIDE, 2, borrows=1),
    Context("after the same three different actions", (LAST, OTHER, OTHER_BEFORE), NARROW),
    Context("after as many {context} in a row", (LAST, RUN), MEDIUM, 1),
    Context("in this session", (SESSION,), MEDIUM),
    Context("after {context} in this session", (LAST, SESSION), NARROW, 1),
    Context("after {context}, with the same done as often", (LAST, SESSION_COUNTS), NARROW, 1),
    Context("after {context}, with the same done so far", (LAST, SESSION_SET), NARROW, 1),
    Context("in this state", (STATE,), MEDIUM),
    Context("after {context} in this state", (LAST, STATE), MEDIUM, 1),
    Context("after {context} in this state", (LAST, SECOND_LAST, STATE), NARROW, 2),
    Context("after the same full text of {context}", (TEXT,), MEDIUM, 1),
    Context("after the same full texts of {context}", (TEXT, TEXT_BEFORE), NARROW, 2),
    Context("after the first word of {context}", (COMMAND,), MEDIUM, 1),
    Context("after the same last argument", (ARGUMENT,), MEDIUM),
    Context("after {context} at the same pace", (LAST, PAUSE), MEDIUM, 1),
    Context("after {context} this long into a session", (LAST, ELAPSED), MEDIUM, 1),
    Context("after {context} at this time of day", (LAST, HOUR), MEDIUM, 1),
)
COUNT = len(CONTEXTS)

# The same as arrays, for kernels.
PARTS = np.array([(*context.facts, ALWAYS, ALWAYS, ALWAYS)[:3] for context in CONTEXTS])
SIZES = np.array([context.size for context in CONTEXTS])
OWNERS = np.array([context.borrows or number for number, context in enumerate(CONTEXTS)])
