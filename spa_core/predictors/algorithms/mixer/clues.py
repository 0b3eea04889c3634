"""What the network is told about the finalists and the moment. Values are roughly within ±1."""

import math

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.contexts import ARGUMENT, COUNT, ELAPSED, PAUSE
from spa_core.predictors.algorithms.mixer.history import WORD_PLACES
from spa_core.predictors.algorithms.mixer.network import (
    ABSENT,
    MOMENT,
    RUNNERS_UP,
    SOMETHING_ELSE,
    TRAITS,
    add_clue,
)
from spa_core.predictors.algorithms.mixer.poll import FINALISTS
from spa_core.predictors.algorithms.mixer.rows import EMPTY, WHOLE
from spa_core.predictors.algorithms.mixer.scales import octaves
from spa_core.predictors.structures.pool import Record

# The first kinds are a follower's standing in each context, and then each context's own condition.
_VOTES, _USE, _RHYTHM, _WORDS, _RECORD, _RUNNERS_UP, _ELSE, _PROGRESS, _LAST_EVENT, _X, _Y = range(
    2 * COUNT, 2 * COUNT + 11
)


@kernel
def _freshness(age: int) -> float:
    return 1 - octaves(age) / 12


@kernel
def describe_moment(net: Record, poll: Record, history: Record, state: int) -> None:
    facts, clock, total = history["facts"], history["clock"], poll["total"]
    net["clues"] = 0
    position = octaves(clock - history["opened"] + 1) / 6
    add_clue(
        net, MOMENT, _PROGRESS, _freshness(clock), position, history["novelty"], history["success"]
    )
    moved = int(state != history["state"])
    add_clue(
        net,
        MOMENT,
        _LAST_EVENT,
        history["last_success"],
        (facts[PAUSE] + 1) / 12,
        (facts[ELAPSED] + 1) / 24,
        moved,
    )

    rest = total - 1
    for rank in range(FINALISTS):
        net["priors"][rank] = ABSENT
        rest -= poll["finalist_votes"][rank] if rank < poll["finalist_count"] else 0.0
    best = poll["finalist_votes"][0] / total if poll["size"] else 0.0
    scale, prior = math.log(total), math.log(max(rest, 1e-9))
    net["priors"][RUNNERS_UP] = prior if poll["size"] > FINALISTS else ABSENT
    net["priors"][SOMETHING_ELSE] = 0.0
    add_clue(net, RUNNERS_UP, _RUNNERS_UP, 1.0, max(prior - scale, -12.0) / 4, rest / total, best)
    add_clue(net, SOMETHING_ELSE, _ELSE, 1.0, scale / 4, 1 / total, best)
    net["trait_of"][RUNNERS_UP], net["trait_of"][SOMETHING_ELSE] = 0, 1
    net["trait_of"][MOMENT] = TRAITS + history["command"] % TRAITS


@kernel
def describe_finalists(
    net: Record, poll: Record, history: Record, actions: Array, state: int
) -> None:
    clock, scale, seen = history["clock"], math.log(poll["total"]), history["word_seen"]
    for rank in range(poll["finalist_count"]):
        action, votes = actions[poll["finalists"][rank]], poll["finalist_votes"][rank]
        prior = net["priors"][rank] = math.log(votes)
        net["trait_of"][rank] = 2 + action["command"] % (TRAITS - 2)
        lead = votes / poll["finalist_votes"][0]
        add_clue(net, rank, _VOTES, 1.0, (prior - scale) / 4, votes / poll["total"], lead)

        age, here = clock - action["last_seen"], action["last_seen"] >= history["opened"]
        in_session = octaves(action["session_count"]) / 4 * here
        add_clue(
            net, rank, _USE, _freshness(age), int(here), in_session, octaves(action["count"]) / 8
        )
        interval = action["interval"]
        add_clue(
            net,
            rank,
            _RHYTHM,
            int(age == 1),
            int(age == 2),
            int(age == interval),
            _freshness(interval),
        )
        if history["has_words"]:
            add_clue(
                net,
                rank,
                _WORDS,
                int(action["command"] == history["command"]),
                int(action["argument"] == history["facts"][ARGUMENT]),
                _freshness(clock - seen[action["command"] % WORD_PLACES]),
                _freshness(clock - seen[action["argument"] % WORD_PLACES]),
            )
        missed = action["expected"] / 1000 * (action["expected_at"] == clock - 1)
        add_clue(
            net,
            rank,
            _RECORD,
            int(action["state"] != state),
            missed * (age > 1),
            missed * (age == 1),
            action["surplus"],
        )


@kernel
def describe_contexts(
    net: Record, poll: Record, history: Record, heads: Array, slots: Array, actions: Array
) -> None:
    for context in range(COUNT):
        if poll["rows"][context] == EMPTY:
            continue
        head = heads[poll["rows"][context]]
        size, fresh = octaves(head["total"]), _freshness(history["clock"] - head["last_seen"])
        each = 1 / (head["total"] + 0.5)
        add_clue(
            net, MOMENT, COUNT + context, head["size"] * each, size / 8, head["fit"] / WHOLE, fresh
        )
        latest = head["first"] + head["latest"]
        for place in range(head["first"], head["first"] + head["size"]):
            slot = slots[np.uint32(place)]
            rank = actions[np.uint32(slot["action"])]["finalist"]
            if rank >= 0:
                net["priors"][rank] += slot["bias"]
                standing = 1 + (octaves(slot["count"]) - size) / 8
                add_clue(
                    net,
                    rank,
                    context,
                    standing / 2,
                    slot["count"] * each,
                    slot["recent"] / WHOLE,
                    fresh * (place == latest),
                )
