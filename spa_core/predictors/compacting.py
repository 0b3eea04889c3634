"""Taking names out of a built-in predictor's saved arrays, and numbering the others afresh.

The names that stay keep their order. Mixer does the same in place, in `mixer/online/forgetting.py`.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.event import NOTHING, Names
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.counts import START
from spa_core.predictors.structures.trees import load_tree, saved_tree

_ACTION_LISTS = (
    "sessions.actions",
    "contexts.action",
    "phrases.action",
    "premises.action",
    "weights.action",
    "unkept.follower",
    "default.action",
    "history",
    "history.action",
)
_ITEM_LISTS = "sequences", "postings.item"  # those of CPT+
_FIRST_ITEM = 2  # the item that stands for action 0
_STATE_LISTS = "sessions.states", "history.state"
_BY_ACTION = "recency", "levels", "uses.", "profiles."  # how the arrays' names begin
_TIME_SLOTS = 24 + 7  # AccessRank's hours and weekdays: one row for all actions, then one each
_TREE_ROOTS = {"contexts": START + 1, "phrases": 1, "premises": 2}
_BY_EVENT = "history", "history.action", "history.state", "history.session", "history.learned"


def new_numbers(is_kept: Array) -> Array:
    """The new number of each name, indexed by its old one. Only those of kept names are valid."""
    numbers: Array = np.maximum(is_kept.cumsum() - 1, 0)
    return numbers


def kept_names(names: Names, actions: Array, states: Array, columns: Array) -> Names:
    """The names whose places in these masks are true. A mask may end early."""
    kept = Names(
        list(compress(names.actions.names, actions.tolist())),
        list(compress(names.states.names, states.tolist())),
    )
    kept.contexts.columns.encode(compress(names.contexts.columns.names, columns.tolist()))
    return kept


def without_actions(saved: Saved, forgotten: Array) -> Saved:
    """A copy without what was learned of the `forgotten` actions. No session may hold one."""
    arrays = dict(saved.arrays)
    arrays["recency"] = arrays["recency"].copy()
    arrays["recency"][forgotten] = 0
    for name, roots in _TREE_ROOTS.items():
        if f"{name}.action" in arrays:
            tree = load_tree(saved, name, roots)
            stays = np.append(np.ones(roots, bool), ~np.isin(tree.action, forgotten))
            own = stays[roots:]  # a view, so a node goes when its parent does
            for level in tree.levels():
                own[level] &= stays[tree.parent[level]]
            arrays |= saved_tree(name, new_numbers(stays)[tree.parent[own]], tree.action[own])
            if f"{name}.count" in arrays:
                arrays[f"{name}.count"] = arrays[f"{name}.count"][own]
            if name == "premises":
                arrays |= _weights_without(arrays, np.append(True, own), forgotten)
    if "sequences" in arrays:
        arrays |= _sequences_without(arrays, forgotten + _FIRST_ITEM)
    if by_event := [name for name in _BY_EVENT if name in arrays]:
        stays = ~np.isin(arrays[by_event[0]], forgotten)
        arrays |= {name: arrays[name][stays] for name in by_event}
    return replace(saved, arrays=arrays)


def _weights_without(arrays: dict[str, Array], stays: Array, forgotten: Array) -> dict[str, Array]:
    """IPAM's rows that stay, and its default row, without these actions."""
    sizes, followers = arrays["rows.size"], arrays["unkept.follower"]
    owners = np.repeat(np.arange(len(sizes)), np.maximum(sizes, 0))
    weights = stays[owners] & ~np.isin(arrays["weights.action"], forgotten)
    steps, unkept = ~np.isin(arrays["default.action"], forgotten), stays[sizes < 0]
    sizes = np.where(sizes < 0, sizes, np.bincount(owners[weights], minlength=len(sizes)))
    return {
        "rows.size": sizes[stays],
        **{name: each[weights] for name, each in arrays.items() if name.startswith("weights.")},
        "unkept.follower": np.where(np.isin(followers, forgotten), NOTHING, followers)[unkept],
        **{name: arrays[name][steps] for name in ("default.action", "default.weight")},
        "default.moments": np.append(0, steps.cumsum())[arrays["default.moments"][unkept]],
    }


def _sequences_without(arrays: dict[str, Array], items: Array) -> dict[str, Array]:
    """The sequences of CPT+, closed up where these items stood, and their index."""
    goes = np.isin(abs(arrays["sequences"]), items)
    order, stays = goes.argsort(axis=1, kind="stable"), ~np.isin(arrays["postings.item"], items)
    return {
        "sequences": np.take_along_axis(np.where(goes, 0, arrays["sequences"]), order, axis=1),
        **{name: arrays[name][stays] for name in ("postings.item", "postings.sequence")},
    }


def without_unused_names(saved: Saved) -> Saved:
    """A copy that names only the learned actions, and the actions and states that it refers to."""
    actions, states = saved.arrays["recency"] > 0, np.zeros(len(saved.state_names), bool)
    _translated(saved, _marking(actions), _marking(states))
    arrays = _translated(saved, new_numbers(actions).take, new_numbers(states).take)
    for name in [name for name in arrays if name.startswith(_BY_ACTION)]:
        arrays[name] = arrays[name][actions[: len(arrays[name])]]
    if "time_slots" in arrays:
        slots = arrays["time_slots"].reshape(-1, _TIME_SLOTS)
        arrays["time_slots"] = slots[np.append(True, actions)[: len(slots)]].reshape(-1)
    return replace(
        saved,
        action_names=list(compress(saved.action_names, actions.tolist())),
        state_names=list(compress(saved.state_names, states.tolist())),
        arrays=arrays,
    )


def _marking(is_used: Array) -> Callable[[Array], Array]:
    def mark(numbers: Array) -> Array:
        is_used[numbers] = True
        return numbers

    return mark


def _translated(
    saved: Saved, actions: Callable[[Array], Array], states: Callable[[Array], Array]
) -> dict[str, Array]:
    """Its arrays, with all numbers of actions and of states passed through these functions."""
    arrays = dict(saved.arrays)
    for name in arrays.keys() & _ACTION_LISTS:
        numbers = arrays[name] = arrays[name].astype(np.int64)
        numbers[numbers >= 0] = actions(numbers[numbers >= 0])
    for name in arrays.keys() & _ITEM_LISTS:
        items = arrays[name] = arrays[name].astype(np.int64)
        is_action = abs(items) >= _FIRST_ITEM
        own = items[is_action]
        items[is_action] = np.sign(own) * (actions(abs(own) - _FIRST_ITEM) + _FIRST_ITEM)
    for name in arrays.keys() & _STATE_LISTS:
        arrays[name] = states(arrays[name])
    return arrays
