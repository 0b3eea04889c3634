"""The contexts, and the counts of their followers in bounded memory.

A context is up to three *facts* about the moment before an event. Each value of those facts has a
*row*, which keeps the few followers that matter most.

Rows come in three sizes, each with a share of the memory. A size's *generation* goes up whenever an
eighth of its rows have been made. A row has the `priority` of the generation in which it was made,
and gains more by being used. When a size is full, its rows of lowest priority are all dropped. So
the order of the rows never matters, and a file need not tell in which order they were made.

A row's followers lie in one *block*. Most rows never get a second follower, so a block starts with
room for one, and is exchanged for a larger one when it is full.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.structures.index import chained
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    exact_pool,
    has_room,
    in_use,
    new_pool,
    stretches,
    take,
)

FACTS = 23
(
    ALWAYS,
    LAST,
    SECOND_LAST,
    THIRD_LAST,
    LAST_5,
    LAST_9,
    THIRD_DIFFERENT,  # the third of the latest different actions
    LAST_4_SET,  # the latest different actions, in any order
    RUN,  # how many times in a row the last action has come
    SESSION,  # the model's clock at the session's first learned event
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
    COLUMN_1,  # the last event's value in the context column that has been the most telling
    COLUMN_2,
    COLUMN_3,
) = range(FACTS)
UNKNOWN = -1
"""A fact that the log does not give. The contexts that need it are left out."""
VOTING_COLUMNS = FACTS - COLUMN_1
MOST_COLUMNS = 256
"""How many context columns a mixer reads, since a session has a fixed size."""

NARROW, MEDIUM, WIDE = range(3)
WIDTHS = (4, 8, 16)
"""How many followers a context of each size keeps."""


class ContextKind(NamedTuple):
    """One way of describing the moment before an event."""

    wording: str
    """For explanations. "{context}" is the last `order` actions, and "{0}" a column."""
    facts: tuple[int, ...]
    size: int
    order: int = 0
    borrows: int | None = None
    """The context whose counts it reads, if it keeps none of its own."""
    is_late: bool = False
    """Whether a user on a base does without it at first, as it makes many rows that seldom help."""
    is_for_base: bool = False
    """Whether it is counted only to make a base. One user's counts gain too little from it."""


PERSONAL_CONTEXTS: tuple[ContextKind, ...] = (
    ContextKind("overall", (), WIDE),
    ContextKind("after {context}", (LAST,), WIDE, 1),
    ContextKind("after {context}", (LAST, SECOND_LAST), MEDIUM, 2),
    ContextKind("after {context}", (LAST, SECOND_LAST, THIRD_LAST), MEDIUM, 3),
    ContextKind("after {context}", (LAST_5,), NARROW, 5, is_late=True),
    ContextKind("after {context}", (LAST_9,), NARROW, 9, is_late=True),
    ContextKind("after {context}, whatever the last one", (SECOND_LAST,), MEDIUM, 2),
    ContextKind("after {context}, whatever the last two", (THIRD_LAST,), MEDIUM, 3),
    ContextKind(
        "after {context}, whatever the middle one", (LAST, THIRD_LAST), MEDIUM, 3, is_for_base=True
    ),
    ContextKind(
        "after {context}, with the same action shortly before", (LAST, THIRD_DIFFERENT), MEDIUM, 1
    ),
    ContextKind("after {context}, among the same 4 actions", (LAST, LAST_4_SET), NARROW, 1),
    ContextKind("after {context} at the same pace", (LAST, PAUSE), MEDIUM, 1, is_for_base=True),
    ContextKind(
        "after {context}, as if the last were a detour", (SECOND_LAST,), WIDE, 2, borrows=1
    ),
    ContextKind("after {context}, as many times in a row", (LAST, RUN), MEDIUM, 1),
    ContextKind("in this session", (SESSION,), MEDIUM),
    ContextKind("after {context} in this session", (SESSION, LAST), NARROW, 1),
    ContextKind("in sessions with the same actions so far", (SESSION_SET,), NARROW),
    ContextKind(
        "after {context}, with the same actions so far",
        (LAST, SESSION_SET),
        NARROW,
        1,
        is_for_base=True,
    ),
    ContextKind("in this state", (STATE,), MEDIUM),
    ContextKind("after {context} in this state", (LAST, STATE), MEDIUM, 1),
    # Nothing of cut text is saved, so what a later session could use would be lost by loading.
    ContextKind("after {context} with the same full text", (SESSION, TEXT), MEDIUM, 1),
    ContextKind("after the first word of {context}", (COMMAND,), MEDIUM, 1),
    ContextKind("after the first words of {context}", (COMMAND, COMMAND_BEFORE), MEDIUM, 2),
    ContextKind("since an action that ends in {word}", (ARGUMENT,), MEDIUM),
    ContextKind(
        "after {context} at the same pace", (LAST, SECOND_LAST, PAUSE), NARROW, 2, is_late=True
    ),
    ContextKind("after {context} in the same quick burst", (LAST, BURST_SET), MEDIUM, 1),
    ContextKind("after {context} at this time of day", (LAST, HOUR), NARROW, 1, is_late=True),
    ContextKind("after the same {0}", (COLUMN_1,), MEDIUM),
    ContextKind("after {context} with the same {0}", (LAST, SECOND_LAST, COLUMN_1), NARROW, 2),
    ContextKind("after {context} with the same {0} and {1}", (LAST, COLUMN_1, COLUMN_2), NARROW, 1),
)
ANY_COLUMN = len(PERSONAL_CONTEXTS)
"""The context under which every column is counted, whether or not it is among those that vote."""
PERSONAL_CONTEXTS += tuple(
    ContextKind(
        f"after {{context}} with the same {{{n}}}", (LAST, COLUMN_1 + n), MEDIUM, 1, ANY_COLUMN
    )
    for n in range(VOTING_COLUMNS)
)
PERSONAL = len(PERSONAL_CONTEXTS)


def personal_context(*facts: int) -> int:
    """The number of the first personal context that is made of these facts."""
    return [context.facts for context in PERSONAL_CONTEXTS].index(facts)


class BaseSource(NamedTuple):
    """Where one context of a base gets its counts."""

    context: int
    """The personal context whose rows it sums over users."""
    of_newcomers: bool = False
    """Whether it takes only each user's first events."""


# None of them knows a date, a time of day, a session's number or uncut text.
BASE_SOURCES = (
    BaseSource(personal_context()),
    BaseSource(personal_context(LAST)),
    BaseSource(personal_context(LAST, SECOND_LAST)),
    BaseSource(personal_context(LAST, SECOND_LAST, THIRD_LAST)),
    BaseSource(personal_context(LAST_5)),
    BaseSource(personal_context(SECOND_LAST)),
    BaseSource(personal_context(LAST, THIRD_LAST)),
    BaseSource(personal_context(LAST, THIRD_DIFFERENT)),
    BaseSource(personal_context(LAST, LAST_4_SET)),
    BaseSource(personal_context(LAST, RUN)),
    BaseSource(personal_context(LAST, SESSION_SET)),
    BaseSource(personal_context(STATE)),
    BaseSource(personal_context(LAST, STATE)),
    BaseSource(personal_context(COMMAND)),
    BaseSource(personal_context(LAST, BURST_SET)),
    BaseSource(personal_context(LAST, PAUSE)),
    BaseSource(personal_context(LAST, SECOND_LAST, PAUSE)),
    BaseSource(ANY_COLUMN),
    BaseSource(personal_context(), of_newcomers=True),
    BaseSource(personal_context(LAST), of_newcomers=True),
)
CONTEXTS = PERSONAL_CONTEXTS + tuple(
    PERSONAL_CONTEXTS[source.context]._replace(size=WIDE, borrows=None, is_late=False)
    for source in BASE_SOURCES
)
"""The personal contexts, and then those of a base."""
COUNT = len(CONTEXTS)

# The same as arrays, for kernels.
SIZES = np.array([context.size for context in CONTEXTS])
OWNERS = np.array([context.borrows or number for number, context in enumerate(CONTEXTS)])
LATE = sum(context.is_late << number for number, context in enumerate(CONTEXTS))
FOR_BASE = sum(each.is_for_base << number for number, each in enumerate(PERSONAL_CONTEXTS))
_PARTS = np.array([(*context.facts, ALWAYS, ALWAYS, ALWAYS)[:3] for context in CONTEXTS], "u1")
# A session's number stays readable in its rows' keys, so that `save` can leave out ended sessions.
_MULTIPLIERS = np.array(
    [
        (1, 1 << 31, 0) if SESSION in context.facts else (0x2545F491, 0x3C6EF35F, 0x1B873593)
        for context in CONTEXTS
    ]
)

LARGEST_FACT = (1 << 31) - 1
HASH_BITS = 56
"""A key is a hash of facts, and above it the number of their context plus one."""
NO_KEY = 0
EMPTY = 0
"""The row of every context that has not been seen."""
WHOLE = 1 << 14
"""What the `recent` shares of a row add up to in the long run."""
LARGEST = 4095
"""The mixer tells no greater counts or ages apart."""
DROPPED = (1 << 31) - 1
"""The priority of a row that is waiting to be used again."""
MOST_PRIORITY = 24
"""How far a row's priority can be ahead of the generation."""

_GENERATIONS = 8
_PORTIONS = (0.42, 0.5, 0.08)  # of the memory, by size
# Saved mixers rely on these to have room for their rows, so they do not follow the layout.
_ROW_BYTES, _FOLLOWER_BYTES = 52, 12  # a row's bytes include the block that it outgrew
_NEW_ROWS = np.bincount([*SIZES[:ANY_COLUMN], *[MEDIUM] * MOST_COLUMNS])  # in one event, by size
_WIDEST = max(WIDTHS)
# Up to so many followers, blocks grow by doubling. Later they grow at once to their full width,
# so that outgrown blocks cannot add up to more than the cap allows for.
_FEW_FOLLOWERS = 8192

ROW = np.dtype(
    [
        ("key", "i8"),
        ("chain", "u4"),  # the next row in its bucket, or the next dropped one
        ("priority", "i4"),
        ("first", "i4"),  # of its followers
        ("last_seen", "i4"),
        ("total", "i2"),
        ("fit", "i2"),  # the recent share that it has lately had for what came
        ("length", "i1"),  # how many followers it has
        ("latest", "i1"),  # the place of its last follower
        ("streak", "i1"),  # whether that was also the one before
        ("size", "i1"),
        ("block", "i1"),  # for how many followers it has room
    ]
)
_FOLLOWER = np.dtype([("action", "u4"), ("count", "i2"), ("recent", "i2"), ("bias", "f4")])
_SIZE = np.dtype(
    [
        ("width", "i8"),
        ("capacity", "i8"),
        ("room", "i8"),  # for how many more rows
        ("dropped", "i8"),  # the first of the chain of dropped rows
        ("generation", "i8"),
        ("made", "i8"),  # how many rows, in this generation
    ]
)


class ContextCounts(NamedTuple):
    """A hash table of rows, and their followers."""

    rows: Pool
    followers: Pool
    buckets: Pool
    sizes: Array
    spare_blocks: Array
    """By length: the first of a chain of outgrown blocks, linked through `action`, or 0."""


def new_context_counts(budget: int) -> ContextCounts:
    """Counts that never take more than `budget` bytes."""
    sizes = np.zeros(len(WIDTHS), _SIZE)
    sizes["width"] = WIDTHS
    row_bytes = _ROW_BYTES + sizes["width"] * _FOLLOWER_BYTES
    sizes["room"] = sizes["capacity"] = budget * np.array(_PORTIONS) // row_bytes - 1
    rows, followers, buckets = (new_pool(layout, used=1) for layout in (ROW, _FOLLOWER, "u4"))
    return ContextCounts(rows, followers, buckets, sizes, np.zeros(_WIDEST + 1, "u4"))


def budget_of(counts: ContextCounts) -> int:
    """The most bytes that these counts can take."""
    sizes = counts.sizes
    return int(sizes["capacity"] @ (_ROW_BYTES + sizes["width"] * _FOLLOWER_BYTES))


def has_dropped_rows(counts: ContextCounts) -> bool:
    """Whether more rows of some size were made than it still has, because the budget was full."""
    sizes = counts.sizes
    made = sizes["generation"] * sizes["capacity"] // _GENERATIONS + sizes["made"]  # at least
    return bool((made > sizes["capacity"] - sizes["room"]).any())


def with_rows(
    empty: ContextCounts, keys: Array, sizes: Array, lengths: Array, *, is_final: bool = False
) -> ContextCounts:
    """Counts whose rows 1, 2 and so on have these sizes and, as far as they go, keys and lengths.

    If they are final, no row has room for another follower.
    """
    blocks = np.append(lengths, np.ones(len(sizes) - len(lengths), np.int64))
    if blocks.sum() > _FEW_FOLLOWERS and not is_final:
        blocks = np.where(blocks > 1, empty.sizes["width"][sizes], 1)
    rows, followers = exact_pool(ROW, len(sizes) + 1), exact_pool(_FOLLOWER, int(blocks.sum()) + 1)
    added = rows.items[1:]
    added["size"], added["block"], added["first"] = sizes, blocks, blocks.cumsum() - blocks + 1
    buckets = exact_pool("u4", 1 << len(sizes).bit_length())
    added["key"][: len(keys)], added["length"][: len(keys)] = keys, lengths
    added["chain"][: len(keys)] = chained(_bucket(buckets, keys), buckets.items)
    empty.sizes["room"] -= np.bincount(sizes, minlength=len(WIDTHS))
    return empty._replace(rows=rows, followers=followers, buckets=buckets)


def clear(counts: ContextCounts) -> None:
    """Remove every row, and keep the memory for new ones."""
    for pool in counts.rows, counts.followers, counts.buckets:
        in_use(pool).view(np.uint8)[:] = 0
        pool.fill["used"] = 1
    counts.spare_blocks[:] = 0
    counts.sizes["room"] = counts.sizes["capacity"]
    for field in "dropped", "generation", "made":
        counts.sizes[field] = 0


def fits(empty: ContextCounts, sizes: Array) -> bool:
    """Whether rows of these sizes leave room for another event's."""
    wanted = np.bincount(sizes, minlength=len(WIDTHS)) + _NEW_ROWS
    return bool((wanted <= empty.sizes["capacity"]).all())


def follower_places(rows: Array) -> Array:
    """Where the followers of these rows lie, row after row."""
    return stretches(rows["first"], rows["length"].astype(np.int64))


def may_hold(keys: Array, values: Mapping[int, Array | None]) -> Array:
    """For each key, whether one of its facts may have one of its `values`, or with None any.

    A key of one or two facts can be solved for them. One of three cannot, nor one of a session.
    """
    found, numbers = np.zeros(len(keys), bool), (keys >> HASH_BITS) - 1
    modulus = 1 << HASH_BITS
    for number, (context, multipliers) in enumerate(zip(CONTEXTS, _MULTIPLIERS, strict=True)):
        facts, own = context.facts, numbers == number
        for place in (place for place, fact in enumerate(facts) if fact in values):
            sought = values[facts[place]]
            if sought is None or len(facts) > 2 or SESSION in facts:
                found[own] = True
                continue
            # In units of the other fact's multiplier, a key is a value's term plus that fact.
            unit = pow(int(multipliers[1 - place]), -1, modulus)
            sums = keys[own] * unit % modulus
            terms = np.sort(sought.astype(np.int64) * multipliers[place] * unit % modulus)
            if len(terms):
                other = (sums - terms[terms.searchsorted(sums, "right") - 1]) % modulus
                found[own] |= other <= LARGEST_FACT * (len(facts) - 1)
    return found


def remove_followers(counts: ContextCounts, is_gone: Array, is_emptied: Array) -> None:
    """Take some actions out of every row, and all out of some. An empty row loses its key."""
    followers, keyed = counts.followers.items, np.flatnonzero(in_use(counts.rows)["key"])
    rows = counts.rows.items[keyed]
    places, owners = follower_places(rows), np.repeat(np.arange(len(rows)), rows["length"])
    goes = is_gone[followers["action"][places]] | is_emptied[keyed][owners]

    def per_row(values: Array) -> Array:
        return np.bincount(owners, values, len(rows))

    latest = (rows["first"] + rows["latest"])[owners]
    loses_latest = per_row(goes & (places == latest)) > 0
    rows["total"] = np.maximum(rows["total"] - per_row(goes * followers["count"][places]), 1)
    rows["length"] = per_row(~goes)
    rows["latest"] = np.where(loses_latest, rows["length"] - 1, per_row(~goes & (places < latest)))
    rows["streak"][loses_latest] = 0
    followers[follower_places(rows)] = followers[places[~goes]]

    stays, heads = rows["length"] > 0, np.zeros(counts.buckets.fill["used"], np.uint32)
    rows["key"][~stays], numbers = NO_KEY, np.append(EMPTY, keyed[stays])
    rows["chain"][stays] = numbers[chained(_bucket(counts.buckets, rows["key"][stays]), heads)]
    counts.rows.items[keyed], in_use(counts.buckets)[:] = rows, numbers[heads]


@kernel
def context_key(facts: Array, context: int) -> int:
    """What the context's counts are filed under, given the facts; NO_KEY if it does not apply."""
    parts = _PARTS
    one, two, three = facts[parts[context, 0]], facts[parts[context, 1]], facts[parts[context, 2]]
    return key_of(context, one, two, three)


@kernel
def key_of(context: int, one: int, two: int, three: int) -> int:
    """`context_key`, given the context's own three facts."""
    times = _MULTIPLIERS
    mixed = one * times[context, 0] + two * times[context, 1] + three * times[context, 2]
    key = (mixed & ((1 << HASH_BITS) - 1)) | (OWNERS[context] + 1) << HASH_BITS
    return NO_KEY if (one | two | three) < 0 else int(key)


@kernel
def counts_have_room(counts: ContextCounts, columns: int) -> bool:
    """Whether one more event's rows fit. Must be true before each event's look-ups."""
    rows, buckets, linked = counts.rows, counts.buckets, counts.buckets.fill["used"]
    most = PERSONAL + columns
    if not (has_room(rows, most) & has_room(counts.followers, most * _WIDEST)):
        return False
    if linked < rows.fill["used"]:
        if not has_room(buckets, linked):
            return False
        take(buckets, linked)
        for bucket in range(linked):
            buckets.items[bucket] = EMPTY
        for row in range(1, rows.fill["used"]):
            if rows.items[row]["key"] != NO_KEY:
                _link(counts, row)
    return True


@kernel
def _bucket(buckets: Pool, key: Any) -> Any:
    mixed = ((key ^ (key >> 31)) & 0x7FFFFFFF) * 0x61C88647
    return (mixed >> 27) & (buckets.fill["used"] - 1)


@kernel
def _link(counts: ContextCounts, row: int) -> None:
    own = counts.rows.items[np.uint32(row)]
    bucket = np.uint32(_bucket(counts.buckets, own["key"]))
    own["chain"] = counts.buckets.items[bucket]
    counts.buckets.items[bucket] = row


@kernel
def first_in_bucket(counts: ContextCounts, key: int) -> int:
    """The row from which `find_from` looks for a key."""
    return int(counts.buckets.items[np.uint32(_bucket(counts.buckets, key))])


@kernel
def find_from(counts: ContextCounts, first: int, key: int) -> int:
    """The key's row in the chain that begins at `first`, or EMPTY."""
    rows, row = counts.rows.items, np.uint32(first)
    while (row != EMPTY) & (rows[row]["key"] != key):
        row = rows[row]["chain"]
    return int(row)


@kernel
def find_row(counts: ContextCounts, key: int) -> int:
    """The key's row, or EMPTY."""
    return find_from(counts, first_in_bucket(counts, key), key)


@kernel
def add_row(counts: ContextCounts, key: int, size: int) -> int:
    """An empty row for a key that has none."""
    rows, status = counts.rows.items, counts.sizes[size]
    number = int(status["dropped"])
    if number == EMPTY:
        number = take(counts.rows, 1)
    row = rows[np.uint32(number)]
    row["size"] = size
    status["dropped"] = row["chain"]
    status["room"] -= 1
    status["made"] += 1
    row["key"], row["priority"], row["latest"] = key, status["generation"] - _GENERATIONS, -1
    row["total"] = row["length"] = row["fit"] = 0
    _link(counts, number)
    return number


@kernel
def make_room(counts: ContextCounts) -> None:
    """Drop rows of each size that has no room for another event's."""
    rows = counts.rows.items
    for size in range(len(WIDTHS)):
        status = counts.sizes[size]
        if status["made"] * _GENERATIONS >= status["capacity"]:
            status["generation"], status["made"] = status["generation"] + 1, 0
        if status["room"] >= _NEW_ROWS[size]:
            continue
        # Each pass reads every row, so it must make room for many events.
        while status["room"] < _NEW_ROWS[size] + status["capacity"] // (2 * _GENERATIONS):
            lowest = DROPPED
            for row in range(1, counts.rows.fill["used"]):
                lowest = min(
                    lowest, rows[row]["priority"] if rows[row]["size"] == size else DROPPED
                )
            for row in range(counts.rows.fill["used"] - 1, 0, -1):
                if (rows[row]["priority"] == lowest) & (rows[row]["size"] == size):
                    _drop(counts, row, status)


@kernel
def _drop(counts: ContextCounts, number: int, status: Record) -> None:
    rows, buckets = counts.rows.items, counts.buckets.items
    row = rows[number]
    if row["key"] != NO_KEY:
        bucket = _bucket(counts.buckets, row["key"])
        before = buckets[bucket]
        if before == number:
            buckets[bucket] = row["chain"]
        else:
            while rows[before]["chain"] != number:
                before = rows[before]["chain"]
            rows[before]["chain"] = row["chain"]
    row["key"], row["priority"], row["chain"] = NO_KEY, DROPPED, status["dropped"]
    status["dropped"] = number
    status["room"] += 1


@kernel
def _weakest(followers: Array, first: int, length: int, total: int) -> int:
    """The place of the follower with the least share plus recent share."""
    least = 1 << 62
    for place in range(length):
        follower = followers[np.uint32(first + place)]
        strength = int(follower["count"]) * WHOLE + int(follower["recent"]) * total
        least = min(least, strength * 64 + place)
    return least & 63


@kernel
def _enlarge_block(counts: ContextCounts, row: Record, width: int) -> None:
    followers, spare = counts.followers.items, counts.spare_blocks
    old, length = int(row["first"]), int(row["block"])
    doubles = length == 0 or counts.followers.fill["used"] < _FEW_FOLLOWERS
    block = min(max(2 * length, 1), width) if doubles else width
    first = int(spare[block])
    if first:
        spare[block] = followers[first]["action"]
    else:
        first = take(counts.followers, block)
    for place in range(length):
        followers[np.uint32(first + place)] = followers[np.uint32(old + place)]
    if length:
        followers[old]["action"], spare[length] = spare[length], old
    row["first"], row["block"] = first, block


@kernel
def count_of(row: Record, followers: Array, action: int) -> int:
    """How often `action` has followed in a row."""
    count = 0
    for place in range(row["first"], row["first"] + row["length"]):
        follower = followers[np.uint32(place)]
        count += int(follower["count"]) * int(follower["action"] == action)
    return count


@kernel
def count_follower(counts: ContextCounts, row: Record, action: int, clock: int) -> None:
    """Count `action` in a row. In a full row, a new follower takes the weakest one's place."""
    followers, status = counts.followers.items, counts.sizes[np.uint32(row["size"])]
    first, length, total = int(row["first"]), int(row["length"]), int(row["total"])
    found, width, generation = -1, int(status["width"]), status["generation"]
    for place in range(length):
        follower = followers[np.uint32(first + place)]
        found = place if follower["action"] == action else found
        recent = int(follower["recent"])
        follower["recent"] = recent - (recent + 3 >> 2)
    if found < 0:
        if row["block"] == length and length < width:
            _enlarge_block(counts, row, width)
            first = int(row["first"])
        found = length if length < width else _weakest(followers, first, length, total)
        row["length"] = min(length + 1, width)
        follower = followers[np.uint32(first + found)]
        follower["action"], follower["bias"] = action, 0.0
        follower["count"] = follower["recent"] = 0
    follower = followers[np.uint32(first + found)]
    row["fit"] += (int(follower["recent"]) - row["fit"]) >> 2
    follower["count"] += 1
    follower["recent"] += WHOLE // 4
    row["streak"], row["latest"] = found == row["latest"], found
    row["total"], row["last_seen"] = total + 1, clock
    priority = max(row["priority"] + _GENERATIONS, generation)
    row["priority"] = min(priority, generation + MOST_PRIORITY)
    if total + 1 == LARGEST:  # halve the counts, rounding up
        row["total"] = LARGEST // 2 + width
        for place in range(first, first + int(row["length"])):
            followers[place]["count"] = (followers[place]["count"] + 1) // 2
