"""Actions of several words, taken as a *command* (the first word) and an *argument* (the last).

Words are known by their hashes, and are looked up in small tables where they may collide.
"""

import math

import numpy as np

from spa_core.compiler import kernel
from spa_core.predictors.algorithms.mixer.contexts import ARGUMENT, COMMAND, COMMAND_BEFORE
from spa_core.predictors.algorithms.mixer.scales import freshness
from spa_core.predictors.structures.pool import Record

_WORD_PLACES, _PAIR_PLACES = 1024, 4096
_ANY = 0
"""In place of a command, whose hash is never 0."""

WORDS = np.dtype(
    [
        ("in_use", "i8"),  # 0 until an action has had two different words
        ("last_seen", "i4", _WORD_PLACES),
        # By command and next command: how often that had another argument, and the same one.
        ("pairs", "i4", (_PAIR_PLACES, 2)),
    ]
)


@kernel
def _place(command: int, following: int) -> int:
    return ((int(command) * 0x2545F491 + int(following) * 0x3C6EF35F) >> 20) % _PAIR_PLACES


@kernel
def keeps_argument(history: Record, action: Record) -> int:
    return int(action["argument"] == history["facts"][ARGUMENT])


@kernel
def note_words(words: Record, history: Record, action: Record) -> None:
    facts, command, argument = history["facts"], action["command"], action["argument"]
    words["in_use"] |= command ^ argument
    words["last_seen"][command % _WORD_PLACES] = history["clock"]
    words["last_seen"][argument % _WORD_PLACES] = history["clock"]
    if words["in_use"]:
        kept = keeps_argument(history, action)
        words["pairs"][_place(facts[COMMAND], _ANY), kept] += 1
        words["pairs"][_place(facts[COMMAND], command), kept] += 1
        facts[COMMAND_BEFORE], facts[COMMAND] = facts[COMMAND], command
        facts[ARGUMENT] = argument if argument != command else facts[ARGUMENT]


@kernel
def word_recency(
    words: Record, history: Record, action: Record
) -> tuple[float, float, float, float]:
    """Whether the action repeats the command, and the argument; and how lately each was used."""
    command, argument, clock = action["command"], action["argument"], history["clock"]
    return (
        1.0 * (command == history["facts"][COMMAND]),
        1.0 * keeps_argument(history, action),
        freshness(clock - words["last_seen"][command % _WORD_PLACES]),
        freshness(clock - words["last_seen"][argument % _WORD_PLACES]),
    )


@kernel
def word_habits(
    words: Record, history: Record, action: Record
) -> tuple[float, float, float, float]:
    """How usual, after the last command, are this command and its keeping the argument or not."""
    pairs, last, kept = words["pairs"], history["facts"][COMMAND], keeps_argument(history, action)
    every, own = _place(last, _ANY), _place(last, action["command"])
    each = 1 / (pairs[every, 0] + 1.0 + pairs[every, 1])
    command = math.sqrt(min((pairs[own, 0] + pairs[own, 1]) * each, 1.0))
    with_argument = math.sqrt(min(pairs[own, 1] * each, 1.0))
    keeping = pairs[every, 1] * each
    return command, with_argument * kept, keeping * kept, keeping * (1 - kept)
