"""How a mixer forgets actions, and lets go of the names that it does not need.

*Forgetting* makes an action as if it had never been learned, but leaves it its number. It depends
only on the events, so a run and the library do it alike. Only the library then *renumbers*, to drop
names. That changes no prediction, since a mixer knows actions, states and columns by their hashes.
Those hashes stay, except after `forget_actions`: a reader of the file could test a guess at them.
"""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.mixer.online import contexts
from spa_core.predictors.algorithms.mixer.online.history import (
    LEARNED_FIELDS,
    STATE,
    TRACKED,
    column_places,
    tracked_places,
)
from spa_core.predictors.algorithms.mixer.online.parts import MixerParts
from spa_core.predictors.compacting import new_numbers
from spa_core.predictors.structures.candidates import Candidates, new_candidates
from spa_core.predictors.structures.pool import Pool, exact_pool, in_use
from spa_core.predictors.structures.session import ring_places

BYTES_PER_ACTION = 200
"""A mixer keeps an action for each so many bytes of its budget. That is about what one takes."""
_OF_ONE_ACTION = contexts.LAST, contexts.SECOND_LAST, contexts.THIRD_LAST, contexts.THIRD_DIFFERENT
_OF_ONE_WORD = contexts.COMMAND, contexts.COMMAND_BEFORE, contexts.ARGUMENT
_OF_MANY = (
    contexts.LAST_5,
    contexts.LAST_9,
    contexts.LAST_4_SET,
    contexts.SESSION_SET,
    contexts.BURST_SET,
    contexts.TEXT,
)


class Needed(NamedTuple):
    """For each number, whether a mixer needs its name."""

    actions: Array
    states: Array
    columns: Array


def stalest(candidates: Candidates, most: int) -> Array:
    """If over `most` actions are learned: all but the three quarters of `most` that came last."""
    last_seen = in_use(candidates.actions)["last_seen"]
    learned = np.flatnonzero(last_seen)
    if len(learned) <= most:
        return learned[:0]
    return learned[np.argsort(last_seen[learned])[: -(most * 3 // 4)]]


def forget(model: MixerParts, candidates: Candidates, actions: Array) -> None:
    """Take these actions out of every row's followers, and clear their records."""
    is_forgotten = np.zeros(model.actions.fill["used"], bool)
    is_forgotten[actions] = True
    contexts.remove_followers(
        model.counts, is_forgotten, np.zeros(model.counts.rows.fill["used"], bool)
    )
    for name in LEARNED_FIELDS:
        model.actions.items[name][actions] = 0
    known = in_use(candidates.actions)
    known["last_seen"][actions[actions < len(known)]] = 0


def were_followed(model: MixerParts, hashes: Array) -> bool:
    """Whether an action with one of these hashes came just before a learned one."""
    keys, after_last = in_use(model.counts.rows)["key"], contexts.personal_context(contexts.LAST)
    keys = keys[keys >> contexts.HASH_BITS == after_last + 1]
    return bool(contexts.may_hold(keys, {contexts.LAST: hashes}).any())


def sessions_holding(sessions: Array, actions: Array) -> Array:
    """The places of the sessions that have had any of these actions, or too many to tell."""
    is_held = np.isin(sessions["use_action"], actions) & tracked_places(sessions)
    return np.flatnonzero(is_held.any(axis=1) | (sessions["tracked"] == TRACKED))


def remove_hashes(model: MixerParts, sessions: Array, gone: Array) -> None:
    """Remove what may have been made from the names of `gone`, which are ACTION records."""
    actions = in_use(model.actions)
    learned = actions[actions["count"] > 0]
    commands = np.setdiff1d(gone["command"], learned["command"])
    words = np.setdiff1d(_words_of(gone), _words_of(learned))
    values: dict[int, Array | None] = dict.fromkeys(_OF_MANY)
    values |= dict.fromkeys(_OF_ONE_ACTION, gone["hash"]) | dict.fromkeys(_OF_ONE_WORD, words)
    is_emptied = contexts.may_hold(in_use(model.counts.rows)["key"], values)
    contexts.remove_followers(model.counts, np.zeros(len(actions), bool), is_emptied)

    was_listed = np.isin(sessions["shortlist"], gone["hash"])
    sessions["shortlist"][was_listed] = sessions["shortlist_chances"][was_listed] = 0
    for table in in_use(model.words):
        table["last_seen"][words % len(table["last_seen"])] = 0
        if len(commands):
            table["pairs"] = 0


def _words_of(actions: Array) -> Array:
    return np.append(actions["command"], actions["argument"])


def used_actions(model: MixerParts, sessions: Array) -> Array:
    """For each action, whether it is learned or one of the sessions holds it."""
    is_used: Array = in_use(model.actions)["count"] > 0
    is_used[sessions["use_action"][tracked_places(sessions)]] = True
    is_used[sessions["actions"][ring_places(sessions)]] = True
    return is_used


def needed(model: MixerParts, sessions: Array, inherited: int) -> Needed:
    """The names that were learned, that the sessions hold, or whose numbers are fixed."""
    past, actions = model.past, used_actions(model, sessions)
    actions[: max(inherited, past["fixed_actions"])] = True
    columns = np.zeros(max(model.columns.fill["used"], past["fixed_columns"]), bool)
    columns[np.flatnonzero(in_use(model.columns)["is_counted"])] = True
    columns[: past["fixed_columns"]] = True
    has_value = column_places(sessions) & (sessions["column_facts"] != contexts.UNKNOWN)
    columns[np.flatnonzero(has_value.any(axis=0))] = True
    return Needed(actions, np.ones(past["fixed_states"], bool), columns)


def with_actions(
    model: MixerParts, sessions: Array, candidates: Candidates, is_kept: Array
) -> tuple[MixerParts, Candidates]:
    """Renumber the actions that are kept, in the rows and the sessions too."""
    numbers, followers = new_numbers(is_kept), model.counts.followers.items["action"]
    rows = in_use(model.counts.rows)
    places = contexts.follower_places(rows[rows["key"] != contexts.NO_KEY])
    followers[places] = numbers[followers[places]]
    for name in "actions", "use_action":
        sessions[name] = numbers[sessions[name]]
    actions = _kept(model.actions, is_kept)
    actions.items["votes"] = model.voting["size"] = 0  # the latest vote lists the old numbers
    last_seen = in_use(candidates.actions)["last_seen"]
    last_seen = last_seen[is_kept[: len(last_seen)]]
    fewer = new_candidates(len(actions.items))
    fewer.actions.items["last_seen"][: len(last_seen)] = last_seen
    fewer.status["clock"] = candidates.status["clock"]
    return model._replace(actions=actions), fewer


def with_columns(model: MixerParts, sessions: Array, is_kept: Array) -> MixerParts:
    """Renumber the columns that are kept, in the sessions too. States are introduced anew."""
    kept = np.flatnonzero(is_kept[: model.columns.fill["used"]])
    sessions["column_facts"][:, : len(kept)] = sessions["column_facts"][:, kept]
    sessions["columns"] = kept.searchsorted(sessions["columns"])
    return model._replace(columns=_kept(model.columns, is_kept), states=exact_pool(STATE))


def _kept(pool: Pool, is_kept: Array) -> Pool:
    items = in_use(pool)[is_kept[: pool.fill["used"]]]
    fewer = exact_pool(items.dtype, len(items))
    fewer.items[:] = items
    return fewer
