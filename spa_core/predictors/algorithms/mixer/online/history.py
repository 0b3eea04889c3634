"""What has happened lately: in one session, and in all the events that were learned.

A SESSION record says where one stream stands, and only `advance_session` changes it. PAST and each
ACTION say what the learned events have shown, and only `learn_past` changes them. For each
prediction, `recall` puts the two together in NOW, which is working memory. What a session has not
seen for itself, such as an action's last use, comes from the learned events.

An action of several words has a *command* (its first word) and an *argument* (its last). Actions,
words, states and columns are known by hashes of their names, so no result depends on their numbers.
"""

import math
from collections.abc import Sequence

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.logs.event import text_id
from spa_core.predictors.algorithms.mixer.online import contexts as fact
from spa_core.predictors.algorithms.mixer.online.contexts import (
    FACTS,
    LARGEST,
    LARGEST_FACT,
    MOST_COLUMNS,
    UNKNOWN,
)
from spa_core.predictors.event import LATEST_TIME, LEARN
from spa_core.predictors.structures.pool import Pool, Record
from spa_core.predictors.structures.session import recent_action, session_layout

SHORTLIST = 6
"""The most actions that the network is asked about."""
TRACKED = 64
"""How many different actions a session keeps: those that it used last."""
TIME_STEP = 600.0
"""The seconds to which the model rounds times. Only open sessions keep exact ones."""

_LONGEST = 9
_DIFFERENT = 4
_START = LARGEST_FACT  # in place of the actions before a session's first
_LONGEST_RUN = 12
_BURST_SECONDS = 3.0
_YEAR = 365 * 86400.0
_WORD_PLACES, _PAIR_PLACES = 1024, 4096  # words may collide in these tables
_ANY = 0  # in place of a command, whose hash is never 0
_OCTAVES = np.array([math.log2(max(number, 1)) for number in range(LARGEST + 1)])

# A session takes these over from the last learned event, and then keeps its own.
_TREND = (
    ("novelty", "f8"),  # the recent share of new actions
    ("success", "f8"),  # the recent mean of `last_success`
    ("last_success", "f8"),  # the chance that the last action had been given
    ("time", "f8"),  # of the last event
    ("state", "i8"),
)
OWN_FIELDS = (
    *_TREND,
    ("opening_time", "f8"),
    ("number", "i4"),  # its SESSION fact, or 0 until it has had a learned event
    ("burst", "i4"),  # the position of the burst's first event; positions count from 1
    ("tracked", "i4"),  # how many places of the `use_` fields are taken
    ("facts", "i4", FACTS),
    ("different", "i4", _DIFFERENT),  # the hashes of the latest different actions
    ("columns", "i4"),  # how many places of `column_facts` are taken
    ("column_facts", "i4", MOST_COLUMNS),  # the last event's context as facts, by column
    ("shortlist", "i4", SHORTLIST),  # the hashes of the last prediction's
    ("shortlist_chances", "f8", SHORTLIST),
    # Each tracked action, how often it has come, and its last use.
    ("use_action", "u4", TRACKED),
    ("use_count", "i2", TRACKED),
    ("use_position", "i4", TRACKED),
    ("use_interval", "i2", TRACKED),
    ("use_state", "i4", TRACKED),
    ("use_time", "f8", TRACKED),
)
SESSION = session_layout(*OWN_FIELDS)
PAST = np.dtype(
    [
        *_TREND,
        ("clock", "i8"),  # the number of the next event to be learned, from 1
        ("has_states", "i8"),  # these three are 0 until an event shows otherwise
        ("has_texts", "i8"),
        ("has_words", "i8"),
        # So many names, the first ones, must keep their numbers: an offline network reads those.
        ("fixed_actions", "i8"),
        ("fixed_states", "i8"),
        ("fixed_columns", "i8"),
    ]
)
WORDS = np.dtype(
    [
        ("last_seen", "i4", _WORD_PLACES),
        # By command and next command: how often that had another argument, and the same one.
        ("pairs", "i4", (_PAIR_PLACES, 2)),
    ]
)
"""A mixer has one of these once an action has had several words."""
STATE = np.dtype([("hash", "i4"), ("key", "i4")])
"""The composer knows a state by its key, which is its number only if that is fixed."""
COLUMN = np.dtype([("hash", "i8"), ("merit", "f8"), ("is_counted", "i8")])
"""A context column. Its merit is how much its values have lately added to the last action."""
ACTION = np.dtype(
    [
        # These four describe the latest prediction.
        ("votes", "f8"),
        ("boost", "f8"),
        ("stamp", "i8"),  # NOW's stamp plus its place in the session, if it has one
        ("rank", "i2"),  # in the shortlist, or -1
        # These four come from its name.
        ("kind", "i2"),  # of feature, if a base has one for it alone
        ("hash", "i4"),
        ("command", "i4"),
        ("argument", "i4"),
        # The rest is learned.
        ("count", "i4"),
        ("last_seen", "i4"),
        ("interval", "i4"),  # between its last two uses
        ("state", "i4"),  # at its last use
        ("time", "f8"),
        ("surplus", "f8"),  # how much more often it has lately come than was predicted
    ]
)
LEARNED_FIELDS = "count", "last_seen", "interval", "state", "time", "surplus"
"""The fields of an ACTION that forgetting clears."""
NOW = np.dtype(
    [
        *_TREND,
        ("facts", "i8", FACTS),
        ("clock", "i8"),
        ("stamp", "i8"),
        ("coming_state", "i8"),
        ("least_age", "i8"),  # of an action that the session does not track
        ("columns", "i8", fact.VOTING_COLUMNS),  # those that vote
        ("interval", "i8"),  # since the last use of the action that came
    ]
)


@kernel
def octaves(number: int) -> float:
    """log₂, from 0 for anything up to 1, to 12 for LARGEST and beyond."""
    return float(_OCTAVES[np.uint32(min(number, LARGEST))])


@kernel
def freshness(age: int) -> float:
    """From 1 for what has just happened to 0 for what is LARGEST events old."""
    return 1 - octaves(age) * (1 / 12)


def name_hash(name: str) -> int:
    """The fact that stands for a name; 0 for an empty one."""
    return _scrambled(text_id(name)) if name else 0


def _scrambled(plain: int) -> int:
    # Without this, the exclusive or of similar names' hashes is often 0.
    return ((plain * 0x2545F491 + 0x61C88647) * plain >> 23) & LARGEST_FACT


def introduce(actions: Array, names: Sequence[str]) -> None:
    """Give these ACTION records the hashes of their names and words."""
    hashes, commands, arguments = actions["hash"], actions["command"], actions["argument"]
    for place, name in enumerate(names):
        command = argument = whole = text_id(name)
        if " " in name:
            command, argument = text_id(name.partition(" ")[0]), text_id(name.rpartition(" ")[2])
        hashes[place] = _scrambled(whole) if name else 0
        commands[place], arguments[place] = command, argument


def introduce_states(states: Array, first: int, names: Sequence[str], fixed: int) -> None:
    """Fill in the STATE records from `first` on, of which those before `fixed` are fixed."""
    for number, name in enumerate(names, first):
        own = name_hash(name)
        states[number] = own, number if number < fixed else state_key(own)


def state_key(state: int) -> int:
    """The key of a state that is not fixed, given its hash."""
    return state | 1 << 30


@kernel
def recall(now: Record, past: Record, session: Record, actions: Array, state: int) -> None:
    """Fill in NOW for the session's next event, given the hash of its state."""
    facts, length = now["facts"], session["length"]
    if length:
        _copy_trend(now, session)
        for each in range(fact.LAST, FACTS):
            facts[each] = session["facts"][each]
    else:
        _copy_trend(now, past)
        for each in range(fact.LAST, FACTS):
            facts[each] = _START if each < fact.STATE else UNKNOWN
    now["clock"], now["coming_state"] = past["clock"], state
    facts[fact.SESSION] = session["number"] if session["number"] else past["clock"]
    has_states = past["has_states"] or (past["clock"] > 1 and state != past["state"])
    facts[fact.STATE] = state if has_states else UNKNOWN
    now["least_age"] = 1 + (length if session["tracked"] < TRACKED else TRACKED)
    stamp = now["stamp"] = now["stamp"] + TRACKED
    for place in range(session["tracked"]):
        actions[session["use_action"][place]]["stamp"] = stamp + place


@kernel
def choose_columns(now: Record, session: Record, columns: Array) -> None:
    """Make facts of the last event's values in the columns of highest merit."""
    facts, chosen = now["facts"], now["columns"]
    for column in range(session["columns"]):
        value, own = int(session["column_facts"][column]), column
        for rank in range(fact.VOTING_COLUMNS if value != UNKNOWN else 0):
            held, other = int(facts[fact.COLUMN_1 + rank]), int(chosen[rank])
            if held == UNKNOWN or _precedes(columns[own], columns[other]):
                facts[fact.COLUMN_1 + rank], chosen[rank], value, own = value, own, held, other
                if held == UNKNOWN:
                    break


@kernel
def _precedes(column: Record, other: Record) -> bool:
    if column["merit"] == other["merit"]:  # the order of the columns must not matter
        return bool(column["hash"] > other["hash"])
    return bool(column["merit"] > other["merit"])


@kernel
def note_context(session: Record, columns: Array, context: Array) -> None:
    """Keep the ids of the last event's context, each mixed with its column's hash."""
    session["columns"] = min(len(context), MOST_COLUMNS)
    for column in range(session["columns"]):
        value = int(context[column])
        session["column_facts"][column] = value ^ columns[column]["hash"] if value else UNKNOWN


def tracked_places(sessions: Array) -> Array:
    """Which places of these sessions' `use_` fields are taken."""
    is_taken: Array = np.arange(TRACKED) < sessions["tracked"][:, None]
    return is_taken


def column_places(sessions: Array) -> Array:
    """Which places of these sessions' `column_facts` are taken."""
    is_taken: Array = np.arange(MOST_COLUMNS) < sessions["columns"][:, None]
    return is_taken


@kernel
def _copy_trend(to: Record, source: Record) -> None:
    to["novelty"], to["success"] = source["novelty"], source["success"]
    to["last_success"] = source["last_success"]
    to["time"], to["state"] = source["time"], source["state"]


@kernel
def place_in_session(now: Record, action: Record) -> int:
    """The action's place in the session's `use_` fields; negative if it has none."""
    return int(action["stamp"] - now["stamp"])


@kernel
def age_of(now: Record, session: Record, action: Record) -> int:
    """How many events ago the action came: in this session, or else among those learned."""
    place = place_in_session(now, action)
    here = session["length"] + 1 - session["use_position"][np.uint32(place & (TRACKED - 1))]
    elsewhere = max(now["clock"] - action["last_seen"], now["least_age"])
    elsewhere = elsewhere if action["count"] else LARGEST
    return int(min(here if place >= 0 else elsewhere, LARGEST))


@kernel
def keeps_argument(now: Record, action: Record) -> int:
    """1 if the action ends in the session's latest argument, and otherwise 0."""
    return int(action["argument"] == now["facts"][fact.ARGUMENT])


@kernel
def _word_pair(command: int, following: int) -> int:
    return ((int(command) * 0x2545F491 + int(following) * 0x3C6EF35F) >> 20) % _PAIR_PLACES


@kernel
def word_recency(now: Record, words: Record, action: Record) -> tuple[float, float, float, float]:
    """Whether the action repeats the command, and the argument; and how lately each was used."""
    command, argument, clock = action["command"], action["argument"], now["clock"]
    return (
        1.0 * (command == now["facts"][fact.COMMAND]),
        1.0 * keeps_argument(now, action),
        freshness(clock - words["last_seen"][command % _WORD_PLACES]),
        freshness(clock - words["last_seen"][argument % _WORD_PLACES]),
    )


@kernel
def word_shares(now: Record, words: Record, action: Record) -> tuple[float, float, float, float]:
    """How usual, after the last command, are this command and its keeping the argument or not."""
    pairs, last, kept = words["pairs"], now["facts"][fact.COMMAND], keeps_argument(now, action)
    every, own = _word_pair(last, _ANY), _word_pair(last, action["command"])
    each = 1 / (pairs[every, 0] + 1.0 + pairs[every, 1])
    command = math.sqrt(min((pairs[own, 0] + 0.0 + pairs[own, 1]) * each, 1.0))
    with_argument = math.sqrt(min(pairs[own, 1] * each, 1.0))
    keeping = pairs[every, 1] * each
    return command, with_argument * kept, keeping * kept, keeping * (1 - kept)


@kernel
def note_event(now: Record, session: Record, action: Record, event: Record, chance: float) -> None:
    """Update NOW, given the event that came, its action, and the chance that it had been given."""
    now["novelty"] += (int(action["count"] == 0) - now["novelty"]) / 8
    now["success"] += (chance - now["success"]) / 8
    now["last_success"], now["state"] = chance, now["coming_state"]
    now["time"] = event["time"] if abs(event["time"]) < LATEST_TIME else math.nan
    now["interval"] = age_of(now, session, action)


@kernel
def learn_past(past: Record, words: Pool, now: Record, action: Record, event: Record) -> None:
    """Add the event that `note_event` has noted to what was learned."""
    command, argument, clock = action["command"], action["argument"], past["clock"]
    past["has_states"] = now["facts"][fact.STATE] != UNKNOWN
    past["has_texts"] |= event["text"] != 0
    past["has_words"] |= command != argument
    if words.fill["used"]:
        last_seen, pairs = words.items[0]["last_seen"], words.items[0]["pairs"]
        last_seen[command % _WORD_PLACES] = last_seen[argument % _WORD_PLACES] = clock
        last, kept = now["facts"][fact.COMMAND], keeps_argument(now, action)
        pairs[_word_pair(last, _ANY), kept] += 1
        pairs[_word_pair(last, command), kept] += 1
    _copy_trend(past, now)
    past["time"] = action["time"] = np.rint(now["time"] / TIME_STEP) * TIME_STEP
    past["clock"] = clock + 1
    action["last_seen"], action["interval"], action["state"] = clock, now["interval"], now["state"]
    action["count"] = min(action["count"] + 1, LARGEST)


@kernel
def advance_session(
    session: Record, now: Record, past: Record, actions: Array, event: Record
) -> None:
    """Move the session past the event that `note_event` has noted."""
    facts, action = session["facts"], actions[event["action"]]
    if session["length"] == 0:
        for each in range(FACTS):
            facts[each] = now["facts"][each]
        facts[fact.STATE] = facts[fact.SESSION] = 0  # `recall` works these out
        session["opening_time"] = session["time"] = now["time"]
    if event["mode"] == LEARN:
        session["number"] = now["facts"][fact.SESSION]

    # A set of actions is known by the exclusive or of its members' hashes.
    own, place = int(action["hash"]), place_in_session(now, action)
    if place < 0:
        place = _track(session, event["action"])
        facts[fact.SESSION_SET] ^= own
    _advance_order(session, actions, own)
    _advance_time(session, now["time"], own, session["use_position"][place])
    facts[fact.TEXT] = event["text"] ^ own if past["has_texts"] else UNKNOWN
    if past["has_words"]:
        facts[fact.COMMAND_BEFORE], facts[fact.COMMAND] = facts[fact.COMMAND], action["command"]
        if action["argument"] != action["command"]:
            facts[fact.ARGUMENT] = action["argument"]

    _copy_trend(session, now)
    session["use_count"][place] = min(session["use_count"][place] + 1, LARGEST)
    session["use_position"][place] = session["length"] + 1
    session["use_interval"][place] = now["interval"]
    session["use_state"][place], session["use_time"][place] = now["state"], now["time"]


@kernel
def _track(session: Record, action: int) -> int:
    """A place for the action: a free one, or else that of the action which came longest ago."""
    place, positions = int(session["tracked"]), session["use_position"]
    if place < TRACKED:
        session["tracked"] = place + 1
    else:
        oldest = 1 << 62
        for other in range(TRACKED):
            oldest = min(oldest, int(positions[other]) * TRACKED + other)
        place = oldest % TRACKED
    session["use_action"][place], session["use_count"][place], positions[place] = action, 0, 0
    return place


@kernel
def _advance_order(session: Record, actions: Array, own: int) -> None:
    facts, different = session["facts"], session["different"]
    facts[fact.RUN] = min(int(facts[fact.RUN]) + 1, _LONGEST_RUN) if own == facts[fact.LAST] else 1
    facts[fact.THIRD_LAST], facts[fact.SECOND_LAST] = facts[fact.SECOND_LAST], facts[fact.LAST]
    digest = facts[fact.LAST] = own
    for back in range(_LONGEST - 1):
        earlier = _START
        if back < session["length"]:
            earlier = int(actions[np.uint32(recent_action(session, back))]["hash"])
        digest = (digest * 0x2F0B4C47 + earlier) & LARGEST_FACT
        if back == 3:
            facts[fact.LAST_5] = digest
    facts[fact.LAST_9] = digest
    moving = own
    for back in range(_DIFFERENT):
        different[back], moving = moving, different[back]
        if moving == own:
            break
    facts[fact.THIRD_DIFFERENT] = different[2]
    facts[fact.LAST_4_SET] = different[0] ^ different[1] ^ different[2] ^ different[3]


@kernel
def _advance_time(session: Record, time: float, own: int, last_position: int) -> None:
    facts, known = session["facts"], not math.isnan(time)
    if facts[fact.BURST_SET] == UNKNOWN or not abs(time - session["time"]) <= _BURST_SECONDS:
        session["burst"], facts[fact.BURST_SET] = session["length"] + 1, 0 if known else UNKNOWN
    if known and last_position < session["burst"]:
        facts[fact.BURST_SET] ^= own
    facts[fact.PAUSE] = _magnitude(time - session["time"])
    facts[fact.ELAPSED] = _magnitude(time - session["opening_time"])
    facts[fact.HOUR] = int(time / 7200) % 12 if known else UNKNOWN


@kernel
def _magnitude(seconds: float) -> int:
    """About how many times half a second doubles to make this duration."""
    if math.isnan(seconds):
        return UNKNOWN
    return int(1.5 * math.log(1 + 2 * min(abs(seconds), _YEAR)))
