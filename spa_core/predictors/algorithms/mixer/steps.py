"""The kernels that take a mixer through an event."""

import math

import numpy as np

from spa_core.compiler import kernel
from spa_core.predictors.algorithms.mixer.clues import (
    describe_contexts,
    describe_finalists,
    describe_moment,
)
from spa_core.predictors.algorithms.mixer.contexts import COUNT, OWNERS, SIZES, WIDTHS
from spa_core.predictors.algorithms.mixer.history import NO_KEY, begin_session, remember
from spa_core.predictors.algorithms.mixer.network import (
    BATCH,
    RUNNERS_UP,
    SOMETHING_ELSE,
    backpropagate,
    decide,
    finish_batch,
)
from spa_core.predictors.algorithms.mixer.poll import (
    FINALISTS,
    choose_finalists,
    find_contexts,
    reweigh,
    vote,
)
from spa_core.predictors.algorithms.mixer.rows import claim_row, count_follower, rows_ready
from spa_core.predictors.algorithms.mixer.tables import Tables
from spa_core.predictors.structures.ballot import Ballot, nominate
from spa_core.predictors.structures.pool import Record


@kernel
def ready(tables: Tables) -> bool:
    return rows_ready(tables.rows)


@kernel
def open_session(tables: Tables) -> None:
    begin_session(tables.history)


@kernel
def propose(tables: Tables, ballot: Ballot, state: int) -> None:
    history, poll, net, actions = tables.history, tables.poll, tables.net, tables.actions.items
    heads, slots = tables.rows.heads.items, tables.rows.slots.items
    find_contexts(poll, history, tables.rows, state)
    vote(poll, history, heads, slots, actions)
    choose_finalists(poll, history, actions)
    describe_moment(net, poll, history, state)
    describe_finalists(net, poll, history, actions, state)
    describe_contexts(net, poll, history, heads, slots, actions)
    decide(net)
    per_vote = net["chances"][RUNNERS_UP] / math.exp(max(net["priors"][RUNNERS_UP], -40.0))
    for place in range(poll["size"]):
        number = poll["candidates"][place]
        rank = actions[number]["finalist"]
        chance = net["chances"][rank] if rank >= 0 else per_vote * actions[number]["votes"]
        nominate(ballot, number, chance, 0.0)
    ballot.status["total"] = 1.0


@kernel
def learn(tables: Tables, ballot: Ballot, event: Record) -> None:
    history, poll, net, actions = tables.history, tables.poll, tables.net, tables.actions.items
    rows, number, clock = tables.rows, event["action"], tables.history["clock"]
    heads, slots, came = rows.heads.items, rows.slots.items, actions[number]
    winner = SOMETHING_ELSE
    if came["votes"] > 0:
        winner = came["finalist"] if came["finalist"] >= 0 else RUNNERS_UP
    backpropagate(net, winner)
    if clock % BATCH == 0:
        finish_batch(net)
    reweigh(poll, history, heads, slots, actions, number)
    history["last_success"] = net["chances"][winner] * (winner < FINALISTS)
    history["success"] += (history["last_success"] - history["success"]) / 8
    for rank in range(poll["finalist_count"]):
        action = actions[poll["finalists"][rank]]
        action["expected"], action["expected_at"] = int(1000 * net["chances"][rank]), clock
        action["surplus"] = 0.85 * action["surplus"] + net["errors"][rank] / 2
    for context in range(COUNT):
        key, row = poll["keys"][context], poll["rows"][context]
        if key == NO_KEY or OWNERS[context] != context:
            continue
        if heads[row]["key"] != key:
            row = claim_row(rows, key, SIZES[context])
        head = heads[row]
        for place in range(head["first"], head["first"] + head["size"]):
            rank = actions[np.uint32(slots[np.uint32(place)]["action"])]["finalist"]
            slots[np.uint32(place)]["bias"] += net["bias_rate"] * net["errors"][rank] * (rank >= 0)
        count_follower(head, slots, WIDTHS[SIZES[context]], number, clock)
    remember(history, actions, event)
