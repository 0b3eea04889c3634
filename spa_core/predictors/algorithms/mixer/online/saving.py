"""A mixer as named arrays, and back.

Rows are saved in the order of their keys, and ages only as far as the mixer tells them apart. Two
kinds of row are left out. Those of uncut text would let a reader test a guess at a line. Those of
ended sessions would tell what each session did, and can never be used again. Only the sizes and
priorities of both are kept, so that a loaded mixer drops other rows when the saved one would have.
"""

from dataclasses import replace

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.mixer.online.contexts import (
    CONTEXTS,
    DROPPED,
    ELAPSED,
    HASH_BITS,
    LARGEST,
    LARGEST_FACT,
    MOST_COLUMNS,
    MOST_PRIORITY,
    NO_KEY,
    OWNERS,
    PAUSE,
    PERSONAL,
    SESSION,
    SIZES,
    TEXT,
    UNKNOWN,
    WHOLE,
    WIDTHS,
    ContextCounts,
    fits,
    follower_places,
    with_rows,
)
from spa_core.predictors.algorithms.mixer.online.history import (
    ACTION,
    COLUMN,
    TRACKED,
    WORDS,
    column_places,
    introduce,
    name_hash,
    tracked_places,
)
from spa_core.predictors.algorithms.mixer.online.network import KIND, KINDS
from spa_core.predictors.algorithms.mixer.online.parts import MixerParts
from spa_core.predictors.algorithms.mixer.online.start import VOTING_LIMITS
from spa_core.predictors.event import LATEST_TIME
from spa_core.predictors.saving import MOST_EVENTS, Saved, require
from spa_core.predictors.structures.network import DRAWS
from spa_core.predictors.structures.pool import Record, exact_pool, in_use

NO_TIME = -2 * LATEST_TIME  # files hold no NaN
_OF_TEXT = [number for number, context in enumerate(CONTEXTS) if TEXT in context.facts]
_OF_SESSION = [number for number, context in enumerate(CONTEXTS) if SESSION in context.facts]

# The fields that are saved as they are, with their least and greatest values.
_Limits = dict[str, tuple[float, float]]
_TIME, _NUMBER, _SHARE = (NO_TIME, -NO_TIME), (0, MOST_EVENTS), (0, 1)
_HASH = (0, LARGEST_FACT)
_TREND: _Limits = {
    "novelty": _SHARE,
    "success": _SHARE,
    "last_success": _SHARE,
    "time": _TIME,
    "state": _HASH,
}
_RECORDS: dict[str, _Limits] = {
    "past": _TREND
    | {"clock": (1, MOST_EVENTS)}
    | dict.fromkeys(["has_states", "has_texts", "has_words"], _SHARE)
    | dict.fromkeys(["fixed_actions", "fixed_states", "fixed_columns"], _NUMBER),
    "voting": {"weights": VOTING_LIMITS, "boosts": VOTING_LIMITS},
    "biases": {"trust": (0, 2)},
    "calibration": {"sharpness": (0.5, 1.5), "doubt": (-1, 1), "experience": _NUMBER},
}
_KINDS: _Limits = {"weights": (-1e5, 1e5), "gradient": (-1e12, 1e12), "squares": (1e-30, 1e30)}
_WORDS: _Limits = {"pairs": _NUMBER}
_COLUMNS: _Limits = {"merit": (-1e6, 1e6), "is_counted": (0, 1)}
_ACTIONS: _Limits = {
    "count": (0, LARGEST),
    "interval": (0, LARGEST),
    "state": _HASH,
    "time": _TIME,
    "surplus": (-10, 10),
}
_SIZES: _Limits = {"generation": _NUMBER, "made": _NUMBER}
_ROWS: _Limits = {
    "priority": _NUMBER,
    "total": (1, LARGEST - 1),
    "fit": (0, WHOLE),
    "latest": (0, max(WIDTHS) - 1),
    "streak": (0, 1),
}
_FOLLOWERS: _Limits = {
    "action": _NUMBER,
    "count": (1, LARGEST - 1),
    "recent": (0, WHOLE),
    "bias": (-100, 100),
}
_SESSIONS: _Limits = _TREND | {
    "opening_time": _TIME,
    "number": _NUMBER,
    "burst": _NUMBER,
    "tracked": (0, TRACKED),
    "columns": (0, MOST_COLUMNS),
    "facts": (UNKNOWN, LARGEST_FACT),
    "different": (0, LARGEST_FACT),
    "shortlist": _HASH,
    "shortlist_chances": _SHARE,
}
_USES: _Limits = {
    "use_action": _NUMBER,
    "use_count": (1, LARGEST),
    "use_position": (1, MOST_EVENTS),
    "use_interval": (0, LARGEST),
    "use_state": _HASH,
    "use_time": _TIME,
}


def save(model: MixerParts, sessions: Array) -> dict[str, Array]:
    """What was learned, and these sessions' own fields."""
    clock, actions = int(model.past["clock"]), in_use(model.actions)
    learned, kinds = np.flatnonzero(actions["count"]), in_use(model.kinds)[:KINDS]
    sessions = sessions.copy()
    sessions["facts"][sessions["length"] > 0, TEXT] = UNKNOWN
    is_taken = tracked_places(sessions)
    arrays = {
        "words.age": _ages(in_use(model.words)["last_seen"].reshape(-1), clock),
        "net.size": np.array(len(kinds)),
        "sessions.column_facts": sessions["column_facts"][column_places(sessions)],
        **_fields("words", in_use(model.words), _WORDS),
        **_fields("columns", in_use(model.columns), _COLUMNS),
        **_fields("net", kinds, _KINDS),
        "net.draws": np.array(model.net["draws"] % DRAWS),
        "actions.number": learned,
        "actions.age": _ages(actions["last_seen"][learned], clock),
        **_fields("actions", actions[learned], _ACTIONS),
        **_fields("sessions", sessions, _SESSIONS),
        **{name: each[is_taken] for name, each in _fields("sessions", sessions, _USES).items()},
        **_save_counts(model.counts, clock, sessions["number"]),
    }
    for part, limits in _RECORDS.items():
        arrays |= _fields(part, getattr(model, part), limits)
    return arrays


def load(model: MixerParts, sessions: Array, saved: Saved) -> MixerParts:
    """The model that `save` gave, from a new one. It fills in the sessions' own fields."""
    saved = _upgraded(saved)
    for part, limits in _RECORDS.items():
        _fill(getattr(model, part), saved, part, limits)
    require(model.past["fixed_actions"] <= len(saved.action_names))
    require(model.past["fixed_states"] <= len(saved.state_names))
    require(model.past["fixed_columns"] <= len(saved.context_names))
    clock = int(model.past["clock"])
    words = exact_pool(WORDS, min(len(saved.integers("words.age")), 1))
    _fill(words.items, saved, "words", _WORDS)
    last_seen = words.items["last_seen"]
    last_seen[:] = _last_seen(saved, "words.age", last_seen.size, clock).reshape(last_seen.shape)

    size, shared = int(saved.integers("net.size", ())), model.base.kinds
    require(size in (0, len(shared[:KINDS])))
    kinds = exact_pool(KIND, len(shared) if size else 0)
    _fill(kinds.items[:size], saved, "net", _KINDS)
    kinds.items[size:] = shared[size : len(kinds.items)]
    model.net["draws"] = saved.integers("net.draws", (), high=DRAWS)
    model.net["in_batch"][:size] = kinds.items["gradient"][:size].any(axis=(1, 2))

    columns = exact_pool(COLUMN, len(saved.floats("columns.merit", low=-1e6, high=1e6)))
    require(len(columns.items) <= min(len(saved.context_names), MOST_COLUMNS))
    _fill(columns.items, saved, "columns", _COLUMNS)
    columns.items["hash"] = [name_hash(name) for name in saved.context_names[: len(columns.items)]]

    actions, learned = exact_pool(ACTION, len(saved.action_names)), saved.actions("actions.number")
    known = int(model.actions.fill["used"])  # a base's come first
    actions.items[:known] = in_use(model.actions)
    introduce(actions.items[known:], saved.action_names[known:])
    own = actions.items[learned]
    _fill(own, saved, "actions", _ACTIONS)
    own["last_seen"] = _last_seen(saved, "actions.age", len(learned), clock)
    actions.items[learned] = own

    _fill(sessions, saved, "sessions", _SESSIONS)
    is_taken = tracked_places(sessions)
    uses = np.zeros(is_taken.sum(), [(name, sessions.dtype[name].base) for name in _USES])
    _fill(uses, saved, "sessions", _USES)
    for name in _USES:
        sessions[name][is_taken] = uses[name]
    require(uses["use_action"] < len(saved.action_names))
    require(sessions["use_position"] <= sessions["length"][:, None])
    require(sessions["number"] < clock)
    require(sessions["facts"][:, [PAUSE, ELAPSED]] < 32)  # the network reads these as numbers
    require(sessions["columns"] <= len(columns.items))
    has_value = column_places(sessions)
    sessions["column_facts"][has_value] = saved.integers(
        "sessions.column_facts", int(has_value.sum()), low=UNKNOWN, high=LARGEST_FACT
    )
    counts = _load_counts(model.counts, saved, clock)
    return model._replace(counts=counts, actions=actions, kinds=kinds, words=words, columns=columns)


def _upgraded(saved: Saved) -> Saved:
    """With what a file of version 2 lacks. Its composer knows states by their numbers."""
    if saved.version > 2:
        return saved
    is_fitted, composes = "offline.weights" in saved.arrays, "composing.clock" in saved.arrays
    lacking = {
        "past.fixed_actions": np.array(len(saved.action_names) * is_fitted),
        "past.fixed_states": np.array(len(saved.state_names) * (is_fitted or composes)),
        "past.fixed_columns": np.array(len(saved.context_names) * is_fitted),
        "columns.is_counted": np.ones_like(saved.arrays.get("columns.merit", ()), bool),
    }
    return replace(saved, arrays=lacking | saved.arrays)


def renumbered(saved: Saved, names: list[str], numbers: Array) -> Saved:
    """The same mixer, with each action's number replaced by its entry in `numbers`.

    `names` are the new numbers' names. An action that nothing refers to may have a negative entry.
    """
    referring = "sessions.actions", "sessions.use_action", "actions.number", "followers.action"
    arrays = {name: numbers[saved.actions(name)] for name in referring}
    for name in saved.arrays.keys() & {"recency", "composing.endings"}:  # one for each action
        arrays[name] = np.zeros(len(names), np.int64)
        arrays[name][numbers[numbers >= 0]] = saved.integers(name, len(numbers))[numbers >= 0]
    return replace(saved, action_names=names, arrays=saved.arrays | arrays)


def _save_counts(counts: ContextCounts, clock: int, open_sessions: Array) -> dict[str, Array]:
    rows = in_use(counts.rows)[1:]
    contexts = (rows["key"] >> HASH_BITS) - 1
    has_ended = np.isin(contexts, _OF_SESSION) & ~np.isin(rows["key"] & LARGEST_FACT, open_sessions)
    is_unused = has_ended | np.isin(contexts, _OF_TEXT) | (rows["key"] == NO_KEY)
    unused = rows[is_unused & (rows["priority"] != DROPPED)]
    unused = unused[np.lexsort((unused["priority"], unused["size"]))]
    kept = np.flatnonzero(~is_unused)
    kept = kept[np.argsort(rows["key"][kept])]
    rows = rows[kept]
    return {
        "rows.context": contexts[kept],
        "rows.hash": rows["key"] & ((1 << HASH_BITS) - 1),
        "rows.length": rows["length"],
        "rows.age": _ages(rows["last_seen"], clock),
        "unused_rows.size": unused["size"],
        "unused_rows.priority": unused["priority"],
        **_fields("sizes", counts.sizes, _SIZES),
        **_fields("rows", rows, _ROWS),
        **_fields("followers", counts.followers.items[follower_places(rows)], _FOLLOWERS),
    }


def _load_counts(empty: ContextCounts, saved: Saved, clock: int) -> ContextCounts:
    contexts = saved.integers("rows.context", high=PERSONAL - 1)
    hashes = saved.integers("rows.hash", len(contexts), high=(1 << HASH_BITS) - 1)
    keys = hashes | (contexts + 1) << HASH_BITS
    require(keys[1:] > keys[:-1])
    require(OWNERS[contexts] == contexts)
    unused = saved.integers("unused_rows.size", high=len(WIDTHS) - 1)
    sizes = np.append(SIZES[contexts], unused)
    lengths = saved.integers("rows.length", len(keys), low=1)
    if not fits(empty, sizes):  # it was saved with more memory
        return _load_counts(empty, _with_fewer_rows(saved, sizes, lengths, empty), clock)
    require(lengths <= empty.sizes["width"][sizes[: len(keys)]])

    counts = with_rows(empty, keys, sizes, lengths)
    every_row = in_use(counts.rows)[1:]
    rows = every_row[: len(keys)]
    _fill(counts.sizes, saved, "sizes", _SIZES)
    _fill(rows, saved, "rows", _ROWS)
    rows["last_seen"] = _last_seen(saved, "rows.age", len(rows), clock)
    every_row["priority"][len(keys) :] = saved.integers("unused_rows.priority", len(unused))
    require(every_row["priority"] <= counts.sizes["generation"][sizes] + MOST_PRIORITY)
    require(rows["latest"] < rows["length"])

    owners = np.repeat(np.arange(len(rows)), rows["length"])
    followers = np.zeros(len(owners), counts.followers.items.dtype)
    _fill(followers, saved, "followers", _FOLLOWERS)
    require(followers["action"] < len(saved.action_names))
    require(followers["count"] <= rows["total"][owners])
    require(np.diff(np.sort(owners << 32 | followers["action"])))  # none comes twice in a row
    places = follower_places(rows)
    for name in _FOLLOWERS:  # several times faster than assigning whole records
        counts.followers.items[name][places] = followers[name]
    return counts


def _with_fewer_rows(saved: Saved, sizes: Array, lengths: Array, empty: ContextCounts) -> Saved:
    """Without the rows that `empty` has no room for: unused ones, then those of least priority."""
    used = len(lengths)
    priority = np.append(saved.integers("rows.priority", used), np.full(len(sizes) - used, -1))
    is_kept = np.zeros(len(sizes), bool)
    for size, capacity in enumerate(empty.sizes["capacity"].tolist()):
        own = np.flatnonzero(sizes == size)
        is_kept[own[np.argsort(-priority[own], kind="stable")[: capacity * 5 // 6]]] = True
    require(fits(empty, sizes[is_kept]) and (lengths <= max(WIDTHS)).all())
    kept = {"rows": is_kept[:used], "unused_rows": is_kept[used:]}
    kept["followers"] = np.repeat(kept["rows"], lengths)
    arrays = dict(saved.arrays)
    for name, array in saved.arrays.items():
        if (mask := kept.get(name.partition(".")[0])) is not None:
            require(array.shape == mask.shape)
            arrays[name] = array[mask]
    return replace(saved, arrays=arrays)


def _ages(last_seen: Array, clock: int) -> Array:
    ages: Array = np.minimum(clock - last_seen, LARGEST)
    return ages


def _last_seen(saved: Saved, name: str, count: int, clock: int) -> Array:
    return clock - saved.integers(name, count, low=1, high=min(clock, LARGEST))


def _fields(part: str, source: Array | Record, limits: _Limits) -> dict[str, Array]:
    arrays = {}
    for name, limit in limits.items():
        values = np.asarray(source[name])
        if limit is _TIME:
            values = np.where(np.isnan(values), NO_TIME, values)
        arrays[f"{part}.{name}"] = values
    return arrays


def _fill(target: Array | Record, saved: Saved, part: str, limits: _Limits) -> None:
    for name, limit in limits.items():
        (low, high), field = limit, np.asarray(target[name])
        if field.dtype.kind == "f":
            values = saved.floats(f"{part}.{name}", field.shape, low=low, high=high)
            require(values.dtype == field.dtype)
        else:
            values = saved.integers(f"{part}.{name}", field.shape, low=int(low), high=int(high))
        target[name] = np.where(values == NO_TIME, np.nan, values) if limit is _TIME else values
