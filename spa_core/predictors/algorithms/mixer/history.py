"""What has happened lately, as the facts that contexts are made of, and each action's own past."""

import math

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer import contexts as fact
from spa_core.predictors.algorithms.mixer.contexts import FACTS, OWNERS, PARTS, UNKNOWN
from spa_core.predictors.structures.pool import Record, record

NO_KEY = 0
WORD_PLACES = 1024
_LONGEST = 10
_HASHES = (1 << 31) - 1
_START = _HASHES  # in place of the actions before a session's first
_LONGEST_RUN = 12
_YEAR = 365 * 86400.0

ACTION = np.dtype(
    [
        ("votes", "f8"),  # this and the next two are scratch, for the poll
        ("boost", "f8"),
        ("finalist", "i4"),
        ("last_seen", "i4"),
        ("interval", "i4"),  # between its last two uses
        ("count", "i4"),
        ("session_count", "i4"),
        ("state", "i4"),
        ("command", "i4"),  # its first word
        ("argument", "i4"),  # its last word
        ("expected_at", "i4"),  # when it was last a finalist
        ("expected", "i4"),
        ("surplus", "f8"),  # how much more often it has lately come than was predicted
    ]
)
_HISTORY = np.dtype(
    [
        ("facts", "i8", FACTS),
        ("latest", "i8", _LONGEST),
        ("clock", "i8"),  # the number of the coming event, from 1
        ("opened", "i8"),  # the clock at the session's first event
        ("state", "i8"),
        ("has_states", "i8"),
        ("has_texts", "i8"),
        ("has_words", "i8"),
        ("command", "i8"),
        ("time", "f8"),
        ("opening_time", "f8"),
        ("novelty", "f8"),  # the recent share of new actions
        ("success", "f8"),  # the recent mean of `last_success`
        ("last_success", "f8"),  # the probability that the last action had been given
        ("word_seen", "i4", WORD_PLACES),
    ]
)


def new_history() -> Record:
    history = record(_HISTORY, clock=1)
    history["facts"][fact.TEXT :] = UNKNOWN
    begin_session(history)
    return history


@kernel
def begin_session(history: Record) -> None:
    facts = history["facts"]
    for back in range(_LONGEST):
        history["latest"][back] = _START
    for each in range(fact.LAST, fact.STATE):
        facts[each] = _START
    for each in range(fact.TEXT, FACTS):
        facts[each] = UNKNOWN
    facts[fact.SESSION] = history["opened"] = history["clock"]


@kernel
def context_key(history: Record, context: int) -> int:
    """What the context's counts are filed under at this moment; NO_KEY if it does not apply."""
    facts = history["facts"]
    one, two, three = facts[PARTS[context, 0]], facts[PARTS[context, 1]], facts[PARTS[context, 2]]
    mixed = one * 0x2545F491 + two * 0x3C6EF35F + three * 0x1B873593
    key = (mixed & ((1 << 56) - 1)) * 64 + OWNERS[context] + 1
    return NO_KEY if (one | two | three) < 0 else int(key)


@kernel
def _doublings(seconds: float) -> int:
    return int(1.5 * math.log(1 + 2 * min(abs(seconds), _YEAR))) if seconds == seconds else UNKNOWN


@kernel
def remember(history: Record, actions: Array, event: Record) -> None:
    """Move on past `event`."""
    facts, latest, clock = history["facts"], history["latest"], history["clock"]
    number, time = int(event["action"]), event["time"]
    action = actions[number]

    if number == latest[0]:
        facts[fact.RUN] = min(facts[fact.RUN] + 1, _LONGEST_RUN)
    else:
        facts[fact.RUN] = 1
        if number != facts[fact.OTHER]:
            facts[fact.OTHER_BEFORE] = facts[fact.OTHER]
        facts[fact.OTHER] = latest[0]
    moving, digest = number, 0
    for back in range(_LONGEST):
        digest = (digest * 0x2F0B4C47 + moving + 1) % _HASHES
        latest[back], moving = moving, latest[back]
        if back < 3:
            facts[fact.LAST + back] = latest[back]
        else:
            facts[fact.LAST_4 + int(back > 3) + int(back > 5)] = digest

    mark = (number + 1) * 0x2545F491 % _HASHES
    mark = mark * mark % _HASHES * mark % _HASHES
    facts[fact.SESSION_COUNTS] = (facts[fact.SESSION_COUNTS] + mark) & _HASHES
    if action["last_seen"] < history["opened"]:
        facts[fact.SESSION_SET] ^= mark
        action["session_count"] = 0

    history["has_states"] |= event["state"]
    history["has_texts"] |= event["text"]
    history["has_words"] |= action["command"] ^ action["argument"]
    if history["has_texts"]:
        facts[fact.TEXT_BEFORE] = facts[fact.TEXT]
        facts[fact.TEXT] = event["text"] ^ mark
    if history["has_words"]:
        facts[fact.COMMAND] = action["command"]
        if action["argument"] != action["command"]:
            facts[fact.ARGUMENT] = action["argument"]
    history["word_seen"][action["command"] % WORD_PLACES] = clock
    history["word_seen"][action["argument"] % WORD_PLACES] = clock

    if clock == history["opened"]:
        history["opening_time"] = history["time"] = time
    facts[fact.PAUSE] = _doublings(time - history["time"])
    facts[fact.ELAPSED] = _doublings(time - history["opening_time"])
    facts[fact.HOUR] = int(time / 7200) % 12 if abs(time) < 1e15 else UNKNOWN

    history["novelty"] += (int(action["count"] == 0) - history["novelty"]) / 8
    history["time"], history["state"], history["command"] = time, event["state"], action["command"]
    history["clock"] = clock + 1
    action["interval"] = clock - action["last_seen"]
    action["last_seen"], action["state"] = clock, event["state"]
    action["count"] += 1
    action["session_count"] += 1
