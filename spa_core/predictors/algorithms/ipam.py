"""IPAM (Davison and Hirsh, 1998), and IPAM with longer premises (Jacobs and Blockeel, 2002)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.event import NOTHING
from spa_core.predictors.inside import Bars, ContextRow, ContextTable, Inside, NamedNumber
from spa_core.predictors.model import Evidence
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.candidates import Candidates, add_score, put, score_of, standing
from spa_core.predictors.structures.fading import (
    NEGLIGIBLE,
    WEIGHT,
    FadingRow,
    keep_moment,
    load_fading_row,
    moment,
    new_fading_row,
    save_fading_row,
    update,
    write_row,
)
from spa_core.predictors.structures.index import (
    Index,
    find_value,
    index_has_room,
    index_of,
    insert,
    new_index,
)
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    can_hold,
    has_room,
    in_use,
    new_pool,
    record,
    stretches,
    take,
    take_up_to,
)
from spa_core.predictors.structures.session import REMEMBERED, recent_action, session_layout
from spa_core.predictors.structures.trees import level_order, load_tree, saved_tree
from spa_core.predictors.wording import Wording
from spa_core.text import counted

NO_ROW, START = 0, 1
"""Two fixed rows: one that stands for the default row, and that of the start of a session."""

_SPARE = 2
_WORKING = 0  # where in `weights` the one row that is not kept stands; see `_own_row`
_KEPT_AT_ONCE = 24  # weights
_ALIKE = 0.2  # weights this close are explained together

_ROW = np.dtype(
    [
        ("start", "u4"),
        ("size", "i4"),
        ("capacity", "i4"),
        # A row that is not kept is the default row as it was when `born`, and one `follower`.
        ("follower", "i4"),
    ]
)
_SINGLE = np.dtype([("row", "u4"), ("born", "i4"), ("last_seen", "i4")])
_PREMISE = np.dtype(
    [
        ("row", "u4"),
        ("length", "i4"),
        ("longer", "u4"),  # the row of the premise that the event makes of it
        ("supports", "?"),
    ],
    align=True,
)
_STATUS = np.dtype(
    [(name, "i8") for name in ("depth", "clock", "matching", "working", "extended")]
    + [("alpha", "f8")]
)
_SESSION = session_layout(
    ("premises", "i8"),  # how many the model had when `rows` was noted
    ("rows", "u4", REMEMBERED + 1),  # by length from 2: that of the premise that it ends with
)


class IPAMModel(NamedTuple):
    """A row of weights for each premise, which is a sequence of actions."""

    rows: Pool
    weights: Pool
    default: FadingRow
    singles: Pool
    """By action: the row of the premise that is just this action."""
    premises: Index
    """From a premise's row and an action to the row of the premise that they form."""
    matching: Array
    """The premises of the latest prediction, shortest first."""
    status: Record


def empty_model(alpha: float = 0.8, depth: int = 1) -> IPAMModel:
    """A model that has learned nothing."""
    default, rows = new_fading_row(alpha), new_pool(_ROW, used=START + 1)
    working = len(default.fades) + _SPARE
    rows.items[START]["start"], rows.items[NO_ROW]["follower"] = working, NOTHING
    return IPAMModel(
        rows,
        new_pool(WEIGHT, used=working),
        default,
        new_pool(_SINGLE),
        new_index(),
        np.zeros(depth + 1, _PREMISE),
        record(_STATUS, alpha=alpha, depth=depth),
    )


@kernel
def _has_room(model: IPAMModel, actions: int) -> bool:
    rows, widest = model.status["depth"] + 1, len(model.default.fades)
    return (
        has_room(model.rows, rows)
        & has_room(model.weights, 6 * rows * (widest + 2 * _SPARE))
        & has_room(model.default.steps, 1)
        & can_hold(model.singles, actions)
        & index_has_room(model.premises, rows)
    )


@kernel
def _propose(model: IPAMModel, session: Record, candidates: Candidates, state: int) -> None:
    _find_premises(model, session)
    total = 0.0
    for premise in range(model.status["matching"]):
        row = model.rows.items[model.matching[premise]["row"]]
        weights = model.weights.items[row["start"] :]
        if premise == 0:
            for place in range(row["size"]):
                item = weights[place]
                total += item["weight"]
                put(candidates, place, item["action"], item["weight"], 0.0)
            candidates.status["size"] = row["size"]
        else:
            for place in range(row["size"]):
                total += weights[place]["weight"]
                add_score(candidates, weights[place]["action"], weights[place]["weight"])
    candidates.status["total"] = total


@kernel
def _find_premises(model: IPAMModel, session: Record) -> None:
    """List the premises that the session ends with. An unknown action has the default row."""
    status, matching, count = model.status, model.matching, 1
    matching[0]["row"], matching[0]["length"] = START, 1
    if session["length"] > 0:
        single = model.singles.items[recent_action(session, 0)]
        matching[0]["row"] = single["row"]
        _write_unkept(model, single)
    # Another session may have made premises since this one was noted.
    is_current = session["premises"] == model.premises.entries.fill["used"]
    for length in range(2, min(session["length"] + 1, status["depth"]) + 1):
        row = int(session["rows"][length])
        if row == NO_ROW and not is_current:
            row = _whole_premise(model, session, length)
        matching[count]["row"], matching[count]["length"] = row, length
        count += int(row != NO_ROW)
    status["matching"], status["extended"] = count, False


@kernel
def _whole_premise(model: IPAMModel, session: Record, length: int) -> int:
    row = START
    if length <= session["length"]:
        row = int(model.singles.items[recent_action(session, length - 1)]["row"])
    for back in range(length - 2, -1, -1):
        if row != NO_ROW:
            row = find_value(model.premises, row, recent_action(session, back))
    return row


@kernel
def _learn(model: IPAMModel, session: Record, candidates: Candidates, event: Record) -> None:
    action, status, matching = event["action"], model.status, model.matching
    first = model.rows.items[matching[0]["row"]]
    needs_own_row = first["follower"] != NOTHING or matching[0]["row"] == NO_ROW
    if first["start"] == _WORKING and needs_own_row:
        matching[0]["row"] = _own_row(model, recent_action(session, 0))
    for premise in range(status["matching"]):
        matching[premise]["supports"] = _reinforce(model, matching[premise]["row"], action)
    row, single = _own_row(model, action), model.singles.items[action]
    status["clock"] += 1
    since = status["clock"] - single["last_seen"] if single["last_seen"] else 0
    update(model.default, action, since)
    single["last_seen"] = status["clock"]

    if status["depth"] > 1:
        _, above, tied = standing(candidates, score_of(candidates, action))
        _extend_premises(model, action, row, above == 0 and tied > 0)


@kernel
def _extend_premises(model: IPAMModel, action: int, row: int, may_grow: bool) -> None:
    """Find each premise followed by `action`. A new one copies its longest known suffix's row."""
    for premise in range(model.status["matching"]):
        old, longer = model.matching[premise], NO_ROW
        if old["length"] < model.status["depth"]:
            longer = find_value(model.premises, old["row"], action)
            if longer == NO_ROW and may_grow and old["supports"]:
                longer, source = take(model.rows, 1), model.rows.items[row]
                _place_row(model, model.rows.items[longer], source, source["size"] + _SPARE)
                copy = model.weights.items[model.rows.items[longer]["start"] :]
                for place in range(source["size"]):
                    copy[place]["followed"] = False
                insert(model.premises, old["row"], action, longer)
        old["longer"], row = longer, row if longer == NO_ROW else longer
    model.status["extended"] = True


@kernel
def _advance(model: IPAMModel, session: Record, event: Record, context: Array) -> None:
    status = model.status
    if status["depth"] > 1:
        if not status["extended"]:
            _extend_premises(model, event["action"], NO_ROW, False)
        for length in range(2, status["depth"] + 1):
            session["rows"][length] = NO_ROW
        for premise in range(status["matching"]):
            old = model.matching[premise]
            if old["longer"] != NO_ROW:
                session["rows"][old["length"] + 1] = old["longer"]
        session["premises"] = model.premises.entries.fill["used"]


@kernel
def _own_row(model: IPAMModel, action: int) -> int:
    """The row of an action that has come. A new one starts as the default row now stands.

    Most rare actions never return. So a wide row is not kept, but written again when it is needed.
    """
    single = model.singles.items[action]
    is_new = single["row"] == NO_ROW
    if is_new:
        take_up_to(model.singles, action)
        single["row"], single["born"] = take(model.rows, 1), moment(model.default)
        model.rows.items[single["row"]]["follower"] = NOTHING
    row = model.rows.items[single["row"]]
    if row["start"] == _WORKING:
        _write_unkept(model, single)
        if not is_new or row["size"] <= _KEPT_AT_ONCE:
            _place_row(model, row, row, row["size"] + _SPARE)
        else:
            keep_moment(model.default)
    return int(single["row"])


@kernel
def _write_unkept(model: IPAMModel, single: Record) -> None:
    """If an action's row is not kept, write it to the working place."""
    number = int(single["row"])
    row = model.rows.items[number]
    if row["start"] == _WORKING and (model.status["working"] != number or number == NO_ROW):
        born = moment(model.default) if number == NO_ROW else int(single["born"])
        row["size"] = write_row(model.default, born, model.weights.items)
        row["capacity"], model.status["working"] = row["size"] + _SPARE, number
        if row["follower"] != NOTHING:
            _reinforce(model, number, row["follower"])


@kernel
def _place_row(model: IPAMModel, row: Record, source: Record, capacity: int) -> None:
    """Give `row` new space, filled with the weights of `source`."""
    start, weights = take(model.weights, capacity), model.weights.items
    for offset in range(source["size"]):
        weights[start + offset] = weights[source["start"] + offset]
    row["start"], row["size"], row["capacity"] = start, source["size"], capacity


@kernel
def _reinforce(model: IPAMModel, number: int, action: int) -> bool:
    """Fade a row by alpha and give the rest to `action`. Returns whether the row held it."""
    row, alpha = model.rows.items[number], model.status["alpha"]
    weights, size = model.weights.items[row["start"] :], int(row["size"])
    own, faintest = -1, 1.0
    for place in range(size):
        item = weights[place]
        item["weight"] *= alpha
        faintest = min(faintest, item["weight"])
        own = place if item["action"] == action else own
    held = own >= 0
    if faintest < NEGLIGIBLE:
        own, kept = -1, 0
        for place in range(size):
            own = kept if weights[place]["action"] == action else own
            weights[kept] = weights[place]
            if weights[place]["weight"] >= NEGLIGIBLE:
                kept += 1
            elif own == kept:
                own = -1
        row["size"] = size = kept
    if own < 0:
        if size == row["capacity"]:
            _place_row(model, row, row, size + size // 2 + _SPARE)
        weights, own, row["size"] = model.weights.items[row["start"] :], size, size + 1
        weights[own]["action"], weights[own]["weight"] = action, 0.0
    weights[own]["weight"], row["follower"] = weights[own]["weight"] + 1 - alpha, action
    weights[own]["followed"] = True
    return held


def _weights_of(model: IPAMModel, number: int) -> Array:
    row = model.rows.items[number]
    return model.weights.items[row["start"] : row["start"] + row["size"]]


class _Term(NamedTuple):
    length: int
    weight: float
    is_inherited: bool


def _evidence(model: IPAMModel, candidates: Candidates, action: int) -> list[Evidence]:
    """Longest first. Neighbouring premises that say about the same make one term."""
    groups: list[list[_Term]] = []
    for premise in model.matching[: model.status["matching"]]:
        items, length = _weights_of(model, premise["row"]), int(premise["length"])
        own = items[items["action"] == action]
        term = _Term(length, float(own["weight"].sum()), bool((~own["followed"]).any()))
        first = groups[-1][0] if groups else None
        is_alike = first is not None and first.is_inherited == term.is_inherited
        if first and is_alike and first.length > 1 and abs(first.weight - term.weight) < _ALIKE:
            groups[-1].append(term)
        else:
            groups.append([term])
    return [_one_term(group) for group in reversed(groups)]


def _one_term(group: list[_Term]) -> Evidence:
    (length, _, is_inherited), weights = group[0], [term.weight for term in group]
    amounts = dict.fromkeys(f"{each:.3f}" for each in (min(weights), max(weights)))
    source = "after {context}"
    if is_inherited:
        source = "copied to {context}" if length > 1 else "the default row: never after {context}"
    detail = f"{'copied' if is_inherited else 'recent'} weight {' to '.join(amounts)}"
    if len(group) > 1:
        source += f", and {counted(len(group) - 1, 'longer premise')}"
    return Evidence(source, detail, sum(weights), length)


def _inside(model: IPAMModel, candidates: Candidates, wording: Wording) -> Inside:
    rows, total = [], float(candidates.status["total"]) or 1.0
    for number, length in model.matching[["row", "length"]][: model.status["matching"]].tolist():
        items = _weights_of(model, number)
        own = float(items["weight"].sum())
        followers = wording.followers(items["action"], items["weight"], ~items["followed"])
        row = ContextRow(context=wording.context(length), followers=followers, total=own)
        rows.append(replace(row, share=own / total, number=number))
    made = int(model.rows.fill["used"])
    if model.status["depth"] == 1:
        part = Bars(wording.filled("the row after {context}", 1), rows, ".3f")
        return Inside([part], [NamedNumber("rows", made - START)], made)
    table = ContextTable("premises that apply", rows[::-1], ".2f")
    return Inside([table], [NamedNumber("premises", made - START)], made)


def _save(model: IPAMModel, sessions: Array) -> dict[str, Array]:
    """The premises as a tree under two roots: the empty premise, and the start of a session."""
    singles, rows = in_use(model.singles), in_use(model.rows)
    longer = in_use(model.premises.entries)[1:]
    known = np.flatnonzero(singles["row"])
    parent, action, born = np.zeros((3, len(rows)), np.int64)
    action[singles["row"][known]], born[singles["row"][known]] = known, singles["born"][known]
    parent[longer["value"]], action[longer["value"]] = longer["parent"], longer["symbol"]
    order, parent = level_order(parent[START + 1 :], action[START + 1 :], roots=START + 1)
    order = np.append(START, order + START + 1)
    rows, is_kept = rows[order], rows["start"][order] != _WORKING
    weights = model.weights.items[stretches(rows["start"][is_kept], rows["size"][is_kept])]
    return {
        **saved_tree("premises", parent, action[order[1:]]),
        "rows.size": np.where(is_kept, rows["size"], -1),
        "weights.action": weights["action"],
        "weights.weight": weights["weight"],
        "weights.followed": weights["followed"],
        "unkept.follower": rows["follower"][~is_kept],
        **save_fading_row(model.default, born[order][~is_kept]),
    }


def _load(empty: IPAMModel, sessions: Array, saved: Saved) -> IPAMModel:
    tree = load_tree(saved, "premises", roots=START + 1, deepest=empty.status["depth"])
    actions = len(saved.action_names)
    size = saved.integers("rows.size", len(tree.parent) + 1, low=-1, high=len(empty.default.fades))
    is_single, is_kept = tree.parent == NO_ROW, size >= 0
    require(is_kept[0] and (is_kept[1:] | is_single).all())
    size, first = size[is_kept], int(empty.weights.fill["used"])
    pool = new_pool(_ROW, len(is_kept) + START)
    rows, start = in_use(pool)[START:], first + (size + _SPARE).cumsum() - (size + _SPARE)
    rows["start"][is_kept], rows["size"][is_kept] = start, size
    rows["capacity"][is_kept] = size + _SPARE
    unkept = int((~is_kept).sum())
    pool.items[NO_ROW]["follower"] = NOTHING
    rows["follower"][~is_kept] = saved.integers("unkept.follower", unkept, low=-1, high=actions - 1)

    weights, places = new_pool(WEIGHT, first + int((size + _SPARE).sum())), stretches(start, size)
    weighted = weights.items["action"][places] = saved.actions("weights.action", len(places))
    weights.items["weight"][places] = saved.floats("weights.weight", len(places), high=1 + 1e-9)
    weights.items["followed"][places] = saved.integers("weights.followed", len(places), high=1)
    require(np.diff(np.sort(np.repeat(start, size) << 32 | weighted)) > 0)

    default, born = load_fading_row(empty.default, saved, unkept)
    number, singles = np.arange(len(tree.parent)) + START + 1, new_pool(_SINGLE, actions)
    singles.items["row"][tree.action[is_single]] = number[is_single]
    singles.items["born"][tree.action[~is_kept[1:]]] = born
    latest = in_use(default.steps)["action"][-len(default.fades) :]
    singles.items["last_seen"][latest] = np.arange(len(latest)) + 1
    empty.status["clock"] = len(latest)
    premises = index_of(tree.parent[~is_single], tree.action[~is_single], number[~is_single])
    return IPAMModel(pool, weights, default, singles, premises, empty.matching, empty.status)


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
ALPHA = Parameter("alpha", 0.8, 0.0, 0.99, 0.05, "How much of a row survives each update.")


class IPAM(CompiledPredictor):
    """Weighs what followed the last action alone, and lets the past fade.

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
    algorithm, empty_model = ALGORITHM, empty_model


class JacobsBlockeel(CompiledPredictor):
    """IPAM whose contexts, or premises, grow by one action with each hit.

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
    algorithm, empty_model = ALGORITHM, empty_model
