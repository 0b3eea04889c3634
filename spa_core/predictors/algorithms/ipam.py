"""IPAM (Davison and Hirsh, 1998), and IPAM with longer premises (Jacobs and Blockeel, 2002)."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.base import CompiledPredictor
from spa_core.predictors.compiled import Algorithm
from spa_core.predictors.model import Evidence
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.structures.ballot import Ballot, nominate, score_of, standing, vote
from spa_core.predictors.structures.index import (
    MISSING,
    Index,
    find,
    index_ready,
    insert,
    new_index,
)
from spa_core.predictors.structures.pool import Pool, Record, has_room, new_pool, record, take

NEGLIGIBLE = 1e-12
DEFAULT, START = 0, 1
_NO_PREMISE = -1
_SPARE = 2

_ROW = np.dtype([("start", "i8"), ("size", "i4"), ("capacity", "i4")])
_WEIGHT = np.dtype([("action", "i4"), ("weight", "f8")])
_PREMISE = np.dtype([("row", "i8"), ("length", "i8"), ("supports", "?")])
_STATUS = np.dtype([("alpha", "f8"), ("depth", "i8"), ("matching", "i8"), ("widest", "i8")])


class Tables(NamedTuple):
    rows: Pool
    weights: Pool
    premises: Index
    """From a premise's row and an action to the row of the premise that they form."""
    matching: Array
    """The premises that the history ends with, shortest first."""
    status: Record


def new_tables(alpha: float = 0.8, depth: int = 1) -> Tables:
    return Tables(
        new_pool(_ROW, used=START + 1),
        new_pool(_WEIGHT),
        new_index(),
        np.zeros(depth + 1, _PREMISE),
        record(_STATUS, alpha=alpha, depth=depth),
    )


@kernel
def ready(tables: Tables) -> bool:
    rows = tables.status["depth"] + 1
    return (
        has_room(tables.rows, rows)
        & has_room(tables.weights, 3 * rows * (tables.status["widest"] + 2 * _SPARE))
        & index_ready(tables.premises, rows)
    )


@kernel
def open_session(tables: Tables) -> None:
    tables.matching[0]["row"], tables.matching[0]["length"] = START, 1
    tables.status["matching"] = 1


@kernel
def propose(tables: Tables, ballot: Ballot, state: int) -> None:
    total = 0.0
    for premise in range(tables.status["matching"]):
        row = tables.rows.items[tables.matching[premise]["row"]]
        for slot in range(row["start"], row["start"] + row["size"]):
            item = tables.weights.items[slot]
            total += item["weight"]
            if premise == 0:
                nominate(ballot, item["action"], item["weight"], 0.0)
            else:
                vote(ballot, item["action"], item["weight"])
    ballot.status["total"] = total


@kernel
def learn(tables: Tables, ballot: Ballot, event: Record) -> None:
    action, status, matching = event["action"], tables.status, tables.matching
    single = extended(tables, _NO_PREMISE, action, DEFAULT, True)
    for premise in range(status["matching"]):
        matching[premise]["supports"] = reinforce(tables, matching[premise]["row"], action)
    reinforce(tables, DEFAULT, action)

    correct = False
    if status["depth"] > 1:
        _, above, tied = standing(ballot, score_of(ballot, action))
        correct = above == 0 and tied > 0

    # The next premises overwrite the present ones, so each waits a turn to be stored.
    row, length, stored = single, 1, 0
    for premise in range(status["matching"]):
        old = matching[premise]
        if old["length"] < status["depth"]:
            longer = extended(tables, old["row"], action, row, correct and old["supports"])
            if longer != _NO_PREMISE:
                longer_length = int(old["length"]) + 1
                matching[stored]["row"], matching[stored]["length"] = row, length
                row, length, stored = longer, longer_length, stored + 1
    matching[stored]["row"], matching[stored]["length"] = row, length
    status["matching"] = stored + 1


@kernel
def extended(tables: Tables, row: int, action: int, model: int, may_create: bool) -> int:
    """The row of a premise followed by `action`. A new one starts as a copy of `model`."""
    entry = find(tables.premises, row, action)
    if entry != MISSING:
        return int(tables.premises.entries.items[entry]["value"])
    if not may_create:
        return _NO_PREMISE
    created = take(tables.rows, 1)
    source = tables.rows.items[model]
    place_row(tables, tables.rows.items[created], source, source["size"] + _SPARE)
    insert(tables.premises, row, action, created)
    return created


@kernel
def place_row(tables: Tables, row: Record, source: Record, capacity: int) -> None:
    """Give `row` new space, filled with the weights of `source`."""
    start, weights = take(tables.weights, capacity), tables.weights.items
    for offset in range(source["size"]):
        weights[start + offset] = weights[source["start"] + offset]
    row["start"], row["size"], row["capacity"] = start, source["size"], capacity


@kernel
def reinforce(tables: Tables, number: int, action: int) -> bool:
    """Fade a row by alpha and give the rest to `action`. Returns whether the row held it."""
    row, weights, alpha = tables.rows.items[number], tables.weights.items, tables.status["alpha"]
    slot, end = row["start"], row["start"] + row["size"]
    held, own = False, -1
    while slot < end:
        item = weights[slot]
        item["weight"] *= alpha
        if item["action"] == action:
            held, own = True, slot
            if item["weight"] < NEGLIGIBLE:
                item["weight"] = 0.0
        elif item["weight"] < NEGLIGIBLE:
            end -= 1
            weights[slot] = weights[end]
            continue
        slot += 1
    row["size"] = end - row["start"]
    if not held:
        if row["size"] == row["capacity"]:
            place_row(tables, row, row, row["size"] + row["size"] // 2 + _SPARE)
        own = row["start"] + row["size"]
        weights[own]["action"], weights[own]["weight"] = action, 0.0
        row["size"] += 1
        tables.status["widest"] = max(tables.status["widest"], row["size"])
    weights[own]["weight"] = weights[own]["weight"] + 1 - alpha
    return held


def evidence(tables: Tables, ballot: Ballot, action: int) -> list[Evidence]:
    terms = []
    for premise in tables.matching[: tables.status["matching"]][::-1]:
        row = tables.rows.items[premise["row"]]
        items = tables.weights.items[row["start"] : row["start"] + row["size"]]
        own = items["weight"][items["action"] == action].sum()
        detail = f"faded weight {own:.3g} of {items['weight'].sum():.3g}"
        terms.append(Evidence("after {context}", detail, own, int(premise["length"])))
    return terms


ALGORITHM = Algorithm(__name__, new_tables, ready, open_session, propose, learn, evidence)
ALPHA = Parameter("alpha", 0.8, 0.0, 0.99, 0.05, "How much of a row survives each update.")


class IPAM(CompiledPredictor):
    """A row of successor weights per action, in which the past fades.

    When b follows a: row_a ← alpha × row_a, then row_a[b] += 1 − alpha

    A new action's row starts as a copy of the default row, which every event updates.

    >>> predictor = IPAM()
    >>> for action in "edit save edit build edit".split():
    ...     predictor.learn(action)
    >>> [prediction.action for prediction in predictor.predict()]
    ['build', 'save']
    """

    name, title = "ipam", "IPAM"
    parameters = (ALPHA,)
    algorithm, tables = ALGORITHM, new_tables


class JacobsBlockeel(CompiledPredictor):
    """IPAM whose premises grow by one action after each correct prediction.

    score(a) = Σ over the premises that the history ends with of row_premise[a]

    A grown premise's row starts as a copy of that of its longest known suffix.

    >>> predictor = JacobsBlockeel()
    >>> for action in "edit save build edit save build edit".split():
    ...     predictor.learn(action)
    >>> predictor.predict(top_k=1)[0].action
    'save'
    """

    name, title = "jacobs-blockeel", "Jacobs-Blockeel"
    parameters = (ALPHA, Parameter("depth", 12, 1, 32, 1, "The longest premise, in actions."))
    algorithm, tables = ALGORITHM, new_tables
