"""CPT+: the compact prediction tree (Gueniche, Fournier-Viger, Raman and Tseng, 2015).

Its tree and that tree's two compressions only store the training sequences without loss. Here
they stand end to end in one array, which gives the same predictions.
"""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel, long_loops
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.inside import Inside, Match, Matches, NamedNumber
from spa_core.predictors.model import Evidence
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import MOST_EVENTS, Saved, require
from spa_core.predictors.structures.candidates import Candidates, add_score
from spa_core.predictors.structures.index import chained
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    can_hold,
    has_room,
    in_use,
    new_pool,
    record,
    take,
    take_up_to,
)
from spa_core.predictors.structures.session import (
    REMEMBERED,
    recent_action,
    ring_place,
    session_layout,
)
from spa_core.predictors.wording import SESSION_START, Wording
from spa_core.text import counted

NONE = 0
"""In place of a sequence or a posting, which are numbered from 1."""
START = 1
"""The item that opens a session. An action's item is its number plus two."""
NEARNESS = 0.0001

_FIRST_ACTION = START + 1
_SEQUENCE = np.dtype([("size", "i8"), ("used_in", "i8"), ("own_in", "i8")])
_ITEM = np.dtype([("support", "i4"), ("latest", "u4"), ("others", "i4"), ("bit", "i4")])
_POSTING = np.dtype([("item", "u4"), ("sequence", "u4"), ("earlier", "u4")])
_MATCH = np.dtype([("first", "i8"), ("end", "i8"), ("among", "i8"), ("items", "i8")])
_STATUS = np.dtype(
    [
        ("length", "i8"),
        ("min_updates", "i8"),
        ("reach", "i8"),
        ("query", "i8"),
        ("matches", "i8"),
        ("stored", "i8"),  # from `_learn` for `_advance`: how many items, which are in `holders`
    ]
)
_SESSION = session_layout(
    ("sequence", "i8"),  # the one that it is filling
    ("stored", "i8"),  # how many of its items, START included, it had when it last did
    ("holders", "u4", REMEMBERED),  # the sequence that holds each of its latest items, or NONE
)


class CPTPlusModel(NamedTuple):
    """The sequences, and an inverted index of them."""

    stored: Pool
    """Each sequence's items, in `length` places. One that is only context is negative."""
    sequences: Pool
    items: Pool
    """The inverted index: how many sequences hold each item, and its latest posting."""
    postings: Pool
    target: Array
    holders: Array
    matches: Array
    """The consequents of the latest prediction, as stretches of `stored`."""
    status: Record


def empty_model(
    window: int = 1, length: int = 2, min_updates: int = 1, reach: int = 1
) -> CPTPlusModel:
    """A model that has learned nothing."""
    return CPTPlusModel(
        new_pool("i4", used=length),
        new_pool(_SEQUENCE, used=1),
        new_pool(_ITEM, used=_FIRST_ACTION),
        new_pool(_POSTING, used=1),
        np.zeros(window, np.uint32),
        np.zeros(window + 1, np.uint32),
        np.zeros(window * reach, _MATCH),
        record(_STATUS, length=length, min_updates=min_updates, reach=reach),
    )


@kernel
def _has_room(model: CPTPlusModel, actions: int) -> bool:
    most = len(model.holders)
    return (
        has_room(model.stored, most * model.status["length"])
        & has_room(model.sequences, most)
        & can_hold(model.items, _FIRST_ACTION + actions)
        & has_room(model.postings, most)
    )


@kernel
def _item_back(session: Record, back: int) -> int:
    return START if back == session["length"] else recent_action(session, back) + _FIRST_ACTION


@kernel
def _holds(model: CPTPlusModel, number: int, item: int) -> bool:
    start, found = int(number) * model.status["length"], False
    for position in range(start, start + model.sequences.items[number]["size"]):
        found |= abs(model.stored.items[position]) == item
    return found


@kernel
@long_loops
def _propose(model: CPTPlusModel, session: Record, candidates: Candidates, state: int) -> None:
    status, items = model.status, model.items.items
    status["query"] += 1
    status["matches"] = status["stored"] = updates = 0
    size = _choose_target(model, session)
    for left in range(size, 0, -1):
        if updates < status["min_updates"]:
            updates += int(_count_consequents(model, candidates, left))
        items[model.target[left - 1]]["bit"] = 0  # noise reduction: the rarest item goes


@kernel
def _choose_target(model: CPTPlusModel, session: Record) -> int:
    """The distinct latest items, commonest first; of equally rare ones, the oldest comes last.

    The sequences that hold the target itself are left out, so that it cannot match itself.
    """
    items, target, size, own = model.items.items, model.target, 0, 0
    window = min(len(target), session["length"] + 1)
    for back in range(window):
        number = session["holders"][ring_place(session, back)]
        if number != NONE and model.sequences.items[number]["own_in"] != model.status["query"]:
            model.sequences.items[number]["own_in"] = model.status["query"]
            model.holders[own], own = number, own + 1
    for back in range(window):
        item = _item_back(session, back)
        if items[item]["bit"] == 0:
            others = int(items[item]["support"])
            for each in range(own):
                others -= int(_holds(model, model.holders[each], item))
            items[item]["bit"], items[item]["others"], place = 1 << size, others, size
            while place > 0 and items[target[place - 1]]["others"] < others:
                target[place], place = target[place - 1], place - 1
            target[place], size = item, size + 1
    return size


@kernel
def _count_consequents(model: CPTPlusModel, candidates: Candidates, size: int) -> bool:
    """Score what follows the target's first `size` items, in sequences that hold them all."""
    status, items, stored = model.status, model.items.items, model.stored.items
    wanted = 0
    for place in range(size):
        wanted |= int(items[model.target[place]]["bit"])
    first_match, similar, read = int(status["matches"]), 0, 0
    latest = items[model.target[size - 1]]["latest"]
    while latest != NONE and read < status["reach"]:
        posting = model.postings.items[latest]
        sequence, latest = model.sequences.items[posting["sequence"]], posting["earlier"]
        if sequence["own_in"] == status["query"]:
            continue
        read += 1
        position = int(posting["sequence"]) * status["length"]
        end, missing = position + sequence["size"], wanted
        while missing and position < end:
            missing &= ~int(items[np.uint32(abs(stored[np.uint64(position)]))]["bit"])
            position += 1
        similar += int(missing == 0)
        if missing == 0 and sequence["used_in"] != status["query"]:
            sequence["used_in"] = status["query"]
            if position < end:
                match = model.matches[status["matches"]]
                match["first"], match["end"], match["items"] = position, end, size
                status["matches"] += 1

    for distance in range(1, status["length"] if status["matches"] > first_match else 0):
        weight = _consequent_weight(similar, distance)
        for number in range(first_match, status["matches"]):
            match = model.matches[number]
            match["among"], position = similar, match["first"] + distance - 1
            if position < match["end"] and stored[np.uint64(position)] > 0:
                add_score(candidates, int(stored[np.uint64(position)]) - _FIRST_ACTION, weight)
                candidates.status["total"] += weight
    return bool(status["matches"] > first_match)


@kernel
def _consequent_weight(similar: int, distance: int) -> float:
    """The logarithm of its factor: products of them would overflow."""
    return math.log(1 + 1 / similar + NEARNESS / distance)


@kernel
def _learn(model: CPTPlusModel, session: Record, candidates: Candidates, event: Record) -> None:
    """Store the action, after whatever of the target is not stored yet, such as START."""
    status, unstored = model.status, session["length"] + 1 - session["stored"]
    number = int(session["sequence"]) if unstored <= len(model.target) else NONE
    status["stored"] = min(unstored, len(model.target)) + 1
    for back in range(status["stored"] - 2, -2, -1):
        item = _item_back(session, back) if back >= 0 else int(event["action"]) + _FIRST_ACTION
        if number == NONE or model.sequences.items[number]["size"] == status["length"]:
            number = take(model.sequences, 1)
            take(model.stored, status["length"])
        if not _holds(model, number, item):
            take_up_to(model.items, item)
            entry, added = model.items.items[item], take(model.postings, 1)
            posting = model.postings.items[added]
            posting["item"], posting["sequence"], posting["earlier"] = item, number, entry["latest"]
            entry["latest"], entry["support"] = added, entry["support"] + 1
        sequence = model.sequences.items[number]
        position = number * status["length"] + sequence["size"]
        model.stored.items[position] = -item if back >= 0 else item
        sequence["size"] += 1
        model.holders[back + 1] = number


@kernel
def _advance(model: CPTPlusModel, session: Record, event: Record, context: Array) -> None:
    session["holders"][ring_place(session, -1)] = NONE
    for place in range(model.status["stored"]):
        session["holders"][ring_place(session, place - 1)] = model.holders[place]
        session["sequence"], session["stored"] = model.holders[0], session["length"] + 2


def _evidence(model: CPTPlusModel, candidates: Candidates, action: int) -> list[Evidence]:
    by_target: dict[tuple[int, int], list[float]] = {}
    for first, end, among, items in model.matches[: model.status["matches"]].tolist():
        places = np.flatnonzero(model.stored.items[first:end] == action + _FIRST_ACTION).tolist()
        weights = by_target.setdefault((items, among), [])
        weights += [_consequent_weight(among, place + 1) for place in places]
    return [
        Evidence(
            f"sequences with {items} of the latest actions",
            f"{counted(len(weights), 'time')} after them, in {counted(among, 'sequence')}",
            sum(weights),
        )
        for (items, among), weights in by_target.items()
    ]


def _inside(model: CPTPlusModel, candidates: Candidates, wording: Wording) -> Inside:
    def name(item: int) -> str:
        is_start = abs(item) == START
        return SESSION_START if is_start else wording.names.action_name(abs(item) - _FIRST_ACTION)

    stored, length, matches = model.stored.items, int(model.status["length"]), []
    for first, end, _, items in model.matches[: model.status["matches"]].tolist():
        number, target = first // length, model.target[:items].tolist()
        lead = [(name(n), abs(n) in target) for n in stored[number * length : first].tolist()]
        followers = [name(item) for item in stored[first:end].tolist() if item > 0]
        matches.append(Match(f"no. {number:,}", lead, followers, first, first - 1))
    title = "sequences that hold the latest actions, in any order"
    part = Matches(title, wording.context(len(model.target)), matches)
    return Inside([part], [NamedNumber("sequences", int(model.sequences.fill["used"]) - 1)])


def _save(model: CPTPlusModel, sessions: Array) -> dict[str, Array]:
    postings = in_use(model.postings)[1:]
    return {
        "sequences": in_use(model.stored).reshape(-1, model.status["length"])[1:],
        "postings.item": postings["item"],
        "postings.sequence": postings["sequence"],
        **{f"sessions.{name}": sessions[name] for name in ("sequence", "stored", "holders")},
    }


def _load(empty: CPTPlusModel, sessions: Array, saved: Saved) -> CPTPlusModel:
    length, highest = int(empty.status["length"]), START + len(saved.action_names)
    count = saved.arrays.get("sequences", empty.target).size // length
    table = saved.integers("sequences", (count, length), low=-highest, high=highest)
    require(table != START)
    stored, sequences = new_pool("i4", (count + 1) * length), new_pool(_SEQUENCE, count + 1)
    in_use(stored)[length:] = table.ravel()
    in_use(sequences)["size"][1:] = np.count_nonzero(table, axis=1)

    item = saved.integers("postings.item", low=START, high=highest)
    items, postings = new_pool(_ITEM, highest + 1), new_pool(_POSTING, len(item) + 1)
    posting = in_use(postings)[1:]
    posting["sequence"] = saved.integers("postings.sequence", len(item), low=1, high=count)
    posting["item"], posting["earlier"] = item, chained(item, items.items["latest"])
    in_use(items)["support"] = np.bincount(item, minlength=highest + 1)
    for name, high in {"sequence": count, "stored": MOST_EVENTS, "holders": count}.items():
        sessions[name] = saved.integers(f"sessions.{name}", sessions[name].shape, high=high)
    require(sessions["stored"] <= sessions["length"] + 1)
    return empty._replace(stored=stored, sequences=sequences, items=items, postings=postings)


ALGORITHM = Algorithm(
    module=__name__,
    example=empty_model,
    session=_SESSION,
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    advance=_advance,
    evidence=_evidence,
    inside=_inside,
    save=_save,
    load=_load,
)


class CPTPlus(CompiledPredictor):
    """Counts what comes later in sequences that hold the latest actions.

    score(a) = Σ over a's places after the target in n similar sequences of
    log(1 + 1/n + 0.0001/distance)

    While too few sequences are found, the target's rarest action is dropped as noise.

    >>> predictor = CPTPlus(window=2)
    >>> for action in "a b c".split():
    ...     predictor.learn(action)
    >>> predictor.start_session()
    >>> for action in "b a".split():
    ...     predictor.learn(action)
    >>> predictor.predict()
    [Prediction(action='c', probability=1.0)]
    """

    name, title = "cpt-plus", "CPT+"
    parameters = (
        Parameter("window", 3, 1, 12, 1, "How many of the latest actions are the target."),
        Parameter("length", 8, 2, 64, 1, "Sessions are cut into sequences of this many actions."),
        Parameter("min_updates", 1, 1, 12, 1, "How many ever smaller targets must find something."),
        Parameter("reach", 64, 8, 1024, 8, "How many sequences with the rarest action are read."),
    )
    interpreting_cost = 10.0
    adjustable = "window", "min_updates", "reach"
    algorithm, empty_model = ALGORITHM, empty_model
