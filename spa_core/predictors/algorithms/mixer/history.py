"""What has happened lately, as the facts that contexts are made of, and each action's own past."""

import math

import numpy as np

from spa_core.compiler import kernel
from spa_core.predictors.algorithms.mixer import contexts as fact
from spa_core.predictors.algorithms.mixer.contexts import FACTS, OWNERS, PARTS, UNKNOWN
from spa_core.predictors.structures.pool import Record, record

NO_KEY = 0
_LONGEST = 9
_DIFFERENT = 6
_HASHES = (1 << 31) - 1
_START = _HASHES  # in place of the actions before a session's first
_LONGEST_RUN = 12
_BURST_SECONDS = 3.0
_YEAR = 365 * 86400.0

ACTION = np.dtype(
    [
        ("votes", "f8"),  # this and the next two describe the latest poll
        ("boost", "f8"),
        ("finalist", "i4"),  # its rank among them, or -1
        ("last_seen", "i4"),
        ("command", "i4"),  # its first word
        ("argument", "i4"),  # its last word
        ("interval", "i4"),  # between its last two uses
        ("count", "i4"),
        ("session_count", "i4"),
        ("state", "i4"),  # at its last use
        ("time", "f8"),
        ("expected_at", "i8"),  # when it was last a finalist
        ("expected", "f8"),  # its chance then
        ("surplus", "f8"),  # how much more often it has lately come than was predicted
    ]
)
_HISTORY = np.dtype(
    [
        ("facts", "i8", FACTS),
        ("latest", "i8", _LONGEST),
        ("different", "i8", _DIFFERENT),  # the marks of the latest different actions
        ("clock", "i8"),  # the number of the coming event, from 1
        ("opened", "i8"),  # the clock at the session's first event
        ("burst", "i8"),  # the clock at the burst's first event
        ("state", "i8"),
        ("has_states", "i8"),  # these two are 0 until the log shows that it has them
        ("has_texts", "i8"),
        ("time", "f8"),
        ("opening_time", "f8"),
        ("novelty", "f8"),  # the recent share of new actions
        ("success", "f8"),  # the recent mean of `last_success`
        ("last_success", "f8"),  # the chance that the last action had been given
    ]
)


def new_history() -> Record:
    history = record(_HISTORY, clock=1, time=math.nan)
    begin_session(history)
    return history


@kernel
def begin_session(history: Record) -> None:
    facts = history["facts"]
    for back in range(_LONGEST):
        history["latest"][back] = _START
    for each in range(fact.LAST, FACTS):
        facts[each] = _START if each < fact.STATE else UNKNOWN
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
def remember(history: Record, action: Record, event: Record) -> None:
    """Move on past `event`, whose action this is."""
    facts, clock, number = history["facts"], history["clock"], int(event["action"])
    # A set of actions is known by the exclusive or of its members' marks.
    mark = (number + 1) * 0x2545F491 % _HASHES
    mark = mark * mark % _HASHES * mark % _HASHES
    _note_order(history, number, mark)
    _note_time(history, action, event["time"], mark)
    if action["last_seen"] < history["opened"]:
        facts[fact.SESSION_SET] ^= mark
        action["session_count"] = 0
    history["has_states"] |= event["state"]
    history["has_texts"] |= event["text"]
    facts[fact.TEXT] = event["text"] ^ mark if history["has_texts"] else UNKNOWN
    history["novelty"] += (int(action["count"] == 0) - history["novelty"]) / 8
    history["state"] = action["state"] = event["state"]
    history["clock"] = clock + 1
    action["interval"], action["last_seen"] = clock - action["last_seen"], clock
    action["count"] += 1
    action["session_count"] += 1


@kernel
def _note_order(history: Record, number: int, mark: int) -> None:
    facts, latest, different = history["facts"], history["latest"], history["different"]
    facts[fact.RUN] = min(facts[fact.RUN] + 1, _LONGEST_RUN) if number == latest[0] else 1
    moving, digest = number, 0
    for back in range(_LONGEST):
        digest = (digest * 0x2F0B4C47 + moving + 1) % _HASHES
        latest[back], moving = moving, latest[back]
        if back < 3:
            facts[fact.LAST + back] = latest[back]
        else:
            facts[fact.LAST_5 + int(back >= 5)] = digest
    moving = mark
    for back in range(_DIFFERENT):
        different[back], moving = moving, different[back]
        if moving == mark:
            break
    facts[fact.THIRD_DIFFERENT] = different[2]
    facts[fact.LAST_4_SET] = different[0] ^ different[1] ^ different[2] ^ different[3]
    facts[fact.LAST_6_SET] = facts[fact.LAST_4_SET] ^ different[4] ^ different[5]


@kernel
def _note_time(history: Record, action: Record, time: float, mark: int) -> None:
    facts, known = history["facts"], abs(time) < 1e15
    time = time if known else math.nan
    if history["clock"] == history["opened"]:
        history["opening_time"] = history["time"] = time
    if facts[fact.BURST_SET] == UNKNOWN or not abs(time - history["time"]) <= _BURST_SECONDS:
        history["burst"], facts[fact.BURST_SET] = history["clock"], 0 if known else UNKNOWN
    if known and action["last_seen"] < history["burst"]:
        facts[fact.BURST_SET] ^= mark
    facts[fact.PAUSE] = _magnitude(time - history["time"])
    facts[fact.ELAPSED] = _magnitude(time - history["opening_time"])
    facts[fact.HOUR] = int(time / 7200) % 12 if known else UNKNOWN
    history["time"] = action["time"] = time


@kernel
def _magnitude(seconds: float) -> int:
    """About how many times half a second doubles to make this duration."""
    if math.isnan(seconds):
        return UNKNOWN
    return int(1.5 * math.log(1 + 2 * min(abs(seconds), _YEAR)))
