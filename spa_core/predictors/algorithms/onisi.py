"""ONISI: the nearest matches of recent history vote (Gorniak and Poole, 2000)."""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.counting import counted_row, row_evidence
from spa_core.predictors.event import EVENT, LEARN, OBSERVE
from spa_core.predictors.inside import Bars, Inside, Match, Matches, NamedNumber
from spa_core.predictors.model import Evidence
from spa_core.predictors.numbering import reused_slots
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.candidates import Candidates, add_score
from spa_core.predictors.structures.counts import (
    ROOT,
    START,
    UNSEEN,
    Counts,
    add_context,
    count_child,
    counts_have_room,
    longer_context,
    new_counts,
    parents,
)
from spa_core.predictors.structures.index import (
    MISSING,
    Index,
    find,
    index_has_room,
    insert,
    new_index,
)
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    has_room,
    in_use,
    new_pool,
    record,
    take,
)
from spa_core.predictors.structures.ranking import choose_row, rank_one_row
from spa_core.predictors.structures.session import (
    REMEMBERED,
    ring_place,
    ring_places,
    session_layout,
)
from spa_core.predictors.wording import SESSION_START, Wording

NEVER = 0
"""In place of a position in the history. Its pair is START, so every session begins after it."""

_POSITION = np.dtype([("pair", "u4"), ("previous", "u4"), ("learned", "?")])
_VOTER = np.dtype([("position", "i8"), ("pair", "i8"), ("length", "i8")])
_STATUS = np.dtype(
    [
        ("k", "i8"),
        ("alpha", "f8"),
        ("depth", "i8"),
        ("voters", "i8"),
        ("learned_at", "i8"),  # from `_learn` for `_advance`
    ]
)
_SESSION = session_layout(
    ("position", "i8"),  # of its latest event that is in the history
    ("stored", "i8"),  # its length then
    ("states", "u4", REMEMBERED),
    ("pairs", "u4", REMEMBERED),  # UNSEEN for an event that is not in the history
)


class ONISIModel(NamedTuple):
    """Every learned event, and an index of what led up to each."""

    counts: Counts
    """Under the root a node per state, and under that a node per (state, action) pair."""
    history: Pool
    """By position: the pair's node, and the position of the event before it in its session.

    An event that was only observed is stored if it leads up to one that is learned.
    """
    matches: Index
    """A tree of sessions read backwards from a state; each holds the latest position it led to.

    A sequence that has occurred once is a leaf, and is only read further when it occurs again.
    """
    earlier: Pool
    """By position and length: the previous position that the same sequence led to."""
    trail: Array
    """By length: the entry in `matches` for the session of the latest prediction."""
    voters: Array
    status: Record


def empty_model(k: int = 1, alpha: float = 0.9, depth: int = 1) -> ONISIModel:
    """A model that has learned nothing."""
    history = new_pool(_POSITION, used=1)
    history.items[NEVER]["pair"] = START
    return ONISIModel(
        new_counts(depth),
        history,
        new_index(),
        new_pool("i4", used=depth),
        np.zeros(depth, np.int64),
        np.zeros(k, _VOTER),
        record(_STATUS, k=k, alpha=alpha, depth=depth),
    )


@kernel
def _has_room(model: ONISIModel, actions: int) -> bool:
    depth = model.status["depth"]
    return (
        counts_have_room(model.counts)
        & has_room(model.history, depth + 1)
        & has_room(model.earlier, (depth + 1) * depth)
        & index_has_room(model.matches, depth + 1)
    )


@kernel
def _propose(model: ONISIModel, session: Record, candidates: Candidates, state: int) -> None:
    counts, alpha = model.counts, model.status["alpha"]
    place = longer_context(counts, ROOT, state)
    weight = (1 - alpha) / max(counts.nodes.items[place]["total"], 1)
    choose_row(counts, place, weight)

    voters = _find_nearest(model, _follow_session(model, session, place))
    model.status["voters"], model.status["learned_at"] = voters, NEVER
    for voter in range(voters):
        pair = counts.nodes.items[model.voters[voter]["pair"]]
        listed = candidates.status["size"]
        add_score(candidates, pair["action"], alpha / voters)
        if candidates.status["size"] > listed:
            candidate = candidates.listed.items[listed]
            candidate["in_tail"] = weight * pair["count"]
            candidate["score"] += candidate["in_tail"]
    candidates.status["total"] = alpha if voters > 0 else 0.0


@kernel
def _follow_session(model: ONISIModel, session: Record, place: int) -> int:
    """Fill the trail as far as the session's end has been seen leading to this state."""
    entry = -place
    for back in range(model.status["depth"]):
        at = ring_place(session, back)
        pair = START if back >= session["length"] else int(session["pairs"][at])
        if pair == UNSEEN:
            before = longer_context(model.counts, ROOT, session["states"][at])
            pair = longer_context(model.counts, before, session["actions"][at])
        entry = model.trail[back] = find(model.matches, entry, pair)
        if entry == MISSING:
            return back
    return int(model.status["depth"])


@kernel
def _find_nearest(model: ONISIModel, matched: int) -> int:
    """Choose up to k voters: the longest matches, and the most recent among equals."""
    depth, earlier = model.status["depth"], model.earlier.items
    voters, longer_from = 0, NEVER
    for length in range(matched - 1, -1, -1):
        position = int(model.matches.entries.items[model.trail[length]]["value"])
        longer, longer_from = longer_from, position
        while position != NEVER:
            if position == longer:  # it has voted already
                longer = int(earlier[longer * depth + length + 1])
            else:
                voter = model.voters[voters]
                voter["pair"], voter["length"] = model.history.items[position]["pair"], length + 1
                voter["position"] = position
                voters += 1
                if voters == model.status["k"]:
                    return voters
            position = int(earlier[position * depth + length])
    return voters


@kernel
def _learn(model: ONISIModel, session: Record, candidates: Candidates, event: Record) -> None:
    counts, depth = model.counts, model.status["depth"]
    unstored = session["length"] - session["stored"]
    position = int(session["position"]) if unstored <= depth else NEVER
    for back in range(min(unstored, depth) - 1, -1, -1):
        at = ring_place(session, back)
        before = add_context(counts, ROOT, session["states"][at])
        position = _store(model, add_context(counts, before, session["actions"][at]), position)
    place = int(counts.path[0]["node"])
    if place == UNSEEN:
        place = add_context(counts, ROOT, event["state"])
    position = _store(model, count_child(counts, place, event["action"]), position)
    model.history.items[position]["learned"], model.status["learned_at"] = True, position
    _index_position(model, position, place)


@kernel
def _store(model: ONISIModel, pair: int, previous: int) -> int:
    position = take(model.history, 1)
    take(model.earlier, model.status["depth"])
    item = model.history.items[position]
    item["pair"], item["previous"] = pair, previous
    return position


@kernel
def _index_position(model: ONISIModel, now: int, place: int) -> None:
    """Enter a position under every length of what led up to it that is not unique."""
    history, matches, earlier = model.history.items, model.matches, model.earlier.items
    depth, own, other = model.status["depth"], history[now]["previous"], -1
    parent, entry = -place, int(model.trail[0])
    for length in range(depth):
        pair = history[own]["pair"]
        if entry == MISSING:
            insert(matches, parent, pair, now)
            return
        item = matches.entries.items[entry]
        latest = int(item["value"])
        earlier[now * depth + length], item["value"] = latest, now
        if pair == START or length + 1 == depth:
            return
        parent, own = entry, history[own]["previous"]
        if earlier[latest * depth + length] == NEVER:  # a leaf, which is now read one further
            steps = 1 if other >= 0 else length + 2
            other = other if other >= 0 else latest
            for _ in range(steps):
                other = int(history[other]["previous"])
            entry = insert(matches, parent, history[other]["pair"], latest)
            if history[other]["pair"] != history[own]["pair"]:
                entry = MISSING
        else:
            entry = int(model.trail[length + 1])


@kernel
def _advance(model: ONISIModel, session: Record, event: Record, context: Array) -> None:
    at, position = ring_place(session, -1), model.status["learned_at"]
    session["states"][at], session["pairs"][at] = event["state"], UNSEEN
    if position != NEVER:
        session["pairs"][at] = model.history.items[position]["pair"]
        session["position"], session["stored"] = position, session["length"] + 1


def _evidence(model: ONISIModel, candidates: Candidates, action: int) -> list[Evidence]:
    voters = model.voters[: model.status["voters"]]
    in_favour = model.counts.nodes.items[voters["pair"]]["action"] == action
    vote_weight = model.status["alpha"] / max(len(voters), 1)
    terms = []
    for length in sorted(set(voters["length"].tolist()), reverse=True):
        votes = in_favour[voters["length"] == length]
        detail = f"{votes.sum()} of {len(votes)} votes × weight {vote_weight:.3g}"
        terms.append(Evidence("matches of {context}", detail, votes.sum() * vote_weight, length))
    return terms + row_evidence(model.counts, action, "{state}")


def _inside(model: ONISIModel, candidates: Candidates, wording: Wording) -> Inside:
    counts, history, names = model.counts, in_use(model.history), wording.names
    depth, nodes = int(model.status["depth"]), counts.nodes.items
    states = cache(partial(parents, counts))  # slow, and seldom needed
    present, session, matches = wording.context(depth), wording.session, []

    def lead_to(position: int) -> list[tuple[str, bool]]:
        """Read back to where it differs. A voter's own length may stop short, at a leaf."""
        lead: list[tuple[str, bool]] = []
        while len(lead) < len(present) and all(is_same for _, is_same in lead):
            back, position = len(lead), int(history[position]["previous"])
            if position == NEVER:
                return [(SESSION_START, back == len(wording.recent)), *lead]
            pair = history[position]["pair"]
            action = int(nodes[pair]["action"])
            name = names.action_name(action)
            is_same = back < len(wording.recent) and action == wording.recent[-1 - back]
            place = longer_context(counts, ROOT, session["states"][ring_place(session, back)])
            if is_same and pair != longer_context(counts, place, action):
                state = names.state_name(int(nodes[states()[pair]]["action"]))
                name, is_same = f"{name} in {state or 'no state'}", False
            lead.insert(0, (name, is_same))
        return lead

    for position, pair, _ in model.voters[: model.status["voters"]].tolist():
        vote = names.action_name(int(nodes[pair]["action"]))
        label, previous = f"{len(history) - position:,} ago", int(history[position]["previous"])
        matches.append(Match(label, lead_to(position), [vote], position, previous))
    row = counted_row(counts, int(counts.path[0]["node"]), wording)
    share = 1 - model.status["alpha"] if matches else 1.0
    where = f"in {wording.state}" if wording.state else "over all events"
    parts = (
        Matches(f"the longest matches, with {1 - share:.0%} of the weight", present, matches),
        Bars(f"counts {where}, with {share:.0%}", [replace(row, share=share)]),
    )
    return Inside(parts, [NamedNumber("events stored", len(history) - 1)])


def _save(model: ONISIModel, sessions: Array) -> dict[str, Array]:
    history, nodes = in_use(model.history), in_use(model.counts.nodes)
    first = np.where(history["previous"] == NEVER, np.arange(len(history)), history["previous"])
    while (first != first[first]).any():
        first = first[first]
    pairs = history["pair"][1:]
    return {
        "history.action": nodes["action"][pairs],
        "history.state": nodes["action"][parents(model.counts)[pairs]],
        "history.session": np.unique(first[1:], return_inverse=True)[1],
        "history.learned": history["learned"][1:],
        "sessions.states": sessions["states"][ring_places(sessions)],
    }


def _load(empty: ONISIModel, sessions: Array, saved: Saved) -> ONISIModel:
    places = ring_places(sessions)
    sessions["states"][places] = saved.states("sessions.states", len(places[0]))
    return empty


def _relearn(saved: Saved) -> Array:
    actions = saved.actions("history.action")
    count, events = len(actions), np.zeros(len(actions), EVENT)
    events["action"], events["state"] = actions, saved.states("history.state", count)
    events["mode"] = np.where(saved.integers("history.learned", count), LEARN, OBSERVE)
    labels = saved.integers("history.session", count)
    _, starts, session = np.unique(labels, return_index=True, return_inverse=True)
    ends = np.empty_like(starts)
    ends[session] = np.arange(count)  # of repeated indexes, the last assignment stays
    events["opens"][starts], events["session"] = True, reused_slots(starts, ends)[session]
    return events


ALGORITHM = Algorithm(
    module=__name__,
    example=empty_model,
    session=_SESSION,
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    advance=_advance,
    rank=rank_one_row,
    evidence=_evidence,
    inside=_inside,
    save=_save,
    load=_load,
    relearn=_relearn,
)


class ONISI(CompiledPredictor):
    """The k longest matches of the recent past vote for what followed them.

    score(a) = alpha × a's share of the votes + (1 − alpha) × a's frequency in the current state

    A match must lead into the current state, so it abstains in a state that is new.

    >>> predictor = ONISI()
    >>> predictor.learn("type", state="form")
    >>> predictor.learn("confirm", state="dialog")
    >>> predictor.predict(state="form")
    [Prediction(action='type', probability=1.0)]
    """

    name, title = "onisi", "ONISI"
    parameters = (
        Parameter("k", 5, 1, 100, 1, "How many of the longest matches vote."),
        Parameter("alpha", 0.9, 0.0, 1.0, 0.05, "The votes' weight, against plain frequency."),
        Parameter("depth", 12, 1, 32, 1, "Matches longer than this count as equally long."),
    )
    adjustable = "k", "alpha", "depth"
    algorithm, empty_model = ALGORITHM, empty_model
