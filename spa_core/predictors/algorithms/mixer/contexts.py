"""The contexts whose followers are counted. Each is up to three facts about the moment."""

from typing import NamedTuple

import numpy as np

FACTS = 21
(
    ALWAYS,
    LAST,
    SECOND_LAST,
    THIRD_LAST,
    LAST_5,
    LAST_9,
    THIRD_DIFFERENT,  # the third of the latest different actions
    LAST_4_SET,  # the latest different actions, in any order
    LAST_6_SET,
    RUN,  # how many times in a row the last action has come
    SESSION,
    SESSION_SET,  # which actions the session has had
    STATE,
    TEXT,  # of the last action, uncut
    COMMAND,  # the last action's first word
    COMMAND_BEFORE,
    ARGUMENT,  # the last word of the latest action that had several
    PAUSE,  # before the last action
    BURST_SET,  # which actions have come since the latest pause of seconds
    ELAPSED,  # from the session's first action to its last
    HOUR,  # of the last action
) = range(FACTS)
UNKNOWN = -1
"""A fact that the log does not give. The contexts that need it are left out."""

NARROW, MEDIUM, WIDE = range(3)
WIDTHS = (4, 8, 16)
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
    Context("after {context}", (LAST_5,), NARROW, 5),
    Context("after {context}", (LAST_9,), NARROW, 9),
    Context("after {context}, whatever the last one", (SECOND_LAST,), MEDIUM, 2),
    Context("after {context}, whatever the last two", (THIRD_LAST,), MEDIUM, 3),
    Context("after {context}, whatever the middle one", (LAST, THIRD_LAST), MEDIUM, 3),
    Context(
        "after {context}, with the same action shortly before", (LAST, THIRD_DIFFERENT), MEDIUM, 1
    ),
    Context("after {context}, among the same 4 actions", (LAST, LAST_4_SET), NARROW, 1),
    Context("after {context}, among the same 6 actions", (LAST, LAST_6_SET), NARROW, 1),
    Context("after {context}, as if the last were a detour", (SECOND_LAST,), WIDE, 2, borrows=1),
    Context("after {context}, as many times in a row", (LAST, RUN), MEDIUM, 1),
    Context("in this session", (SESSION,), MEDIUM),
    Context("after {context} in this session", (LAST, SESSION), NARROW, 1),
    Context("in sessions with the same actions so far", (SESSION_SET,), NARROW),
    Context("after {context}, with the same actions so far", (LAST, SESSION_SET), NARROW, 1),
    Context("in this state", (STATE,), MEDIUM),
    Context("after {context} in this state", (LAST, STATE), MEDIUM, 1),
    Context("after {context} with the same full text", (TEXT,), MEDIUM, 1),
    Context("after the first word of {context}", (COMMAND,), MEDIUM, 1),
    Context("after the first words of {context}", (COMMAND, COMMAND_BEFORE), MEDIUM, 2),
    Context("after the same last argument", (ARGUMENT,), MEDIUM),
    Context("after {context} at the same pace", (LAST, SECOND_LAST, PAUSE), NARROW, 2),
    Context("after {context} in the same quick burst", (LAST, BURST_SET), MEDIUM, 1),
    Context("after {context} at this time of day", (LAST, HOUR), NARROW, 1),
)
COUNT = len(CONTEXTS)

# The same as arrays, for kernels.
PARTS = np.array([(*context.facts, ALWAYS, ALWAYS, ALWAYS)[:3] for context in CONTEXTS])
SIZES = np.array([context.size for context in CONTEXTS])
OWNERS = np.array([context.borrows or number for number, context in enumerate(CONTEXTS)])
