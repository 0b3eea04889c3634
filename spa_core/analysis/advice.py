"""Signs that a log is being scored in a way that misleads, and what to do instead."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.protocols.clicks import ClicksStream
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import Entry
from spa_core.logs.log import Log, owners
from spa_core.text import counted, percent, shell_command, shell_word

_MOST_EVENTS = 100_000  # the start of a longer log shows as much
_FEWEST_EVENTS = 100
_MANY_USERS = 20
_SHORT_USER = 100
_MANY_ACTIONS, _MANY_SESSIONS, _SHORT_SESSION = 1000, 500, 12
_MORE_KNOWN = 0.25
"""The share of events whose action only other users had done, from which pooling is advised."""
_FOLLOWS_ACTION = 0.8
"""How often an action must come in the same state as last time, for the two to go together."""
_USERS_PER_SHARER = 3
"""A base is small unless it has this many times the users who must share what it keeps."""


class Advice(NamedTuple):
    """One thing that the user should know before trusting the figures."""

    topic: Literal["pooled", "clicks", "state", "base", "folds"]
    reason: str
    """What was found, as sentences that name no option."""
    remedy: str
    """What to type instead, as a sentence."""

    @property
    def text(self) -> str:
        """The reason and the remedy."""
        return f"{self.reason} {self.remedy}"


def advice_for(
    log: Log, scoring: Scoring, pretrained: bool = False, line_up: Iterable[Entry] | None = None
) -> list[Advice]:
    """What applies to this log, scoring and line-up, or any line-up. Mostly nothing does.

    >>> from spa_core import generate
    >>> [each.remedy for each in advice_for(generate(users=50, length=10), Scoring())]
    ['Try --protocol pooled.']
    """
    found, kind = [_state_gives_action_away(log)], scoring.protocol_kind
    if clicks := _looks_like_clicks(log, scoring):
        found.append(clicks)
    if not pretrained and scoring.protocol != ClicksStream.protocol:
        if not (kind.learns_from_others or clicks):
            found.append(_users_are_short(log))
        found.append(_folds_are_unused(log, scoring))
        has_mixer = line_up is None or any(each.predictor.name == "mixer" for each in line_up)
        if kind.makes_base and has_mixer and len(log.users) > 1:
            fold = len(log.users) // scoring.folds if isinstance(scoring.folds, int) else 0
            found.append(base_is_small(len(log.users) - max(fold, 1), scoring.min_users))
    return [each for each in found if each]


def base_is_small(users: int, min_users: int) -> Advice | None:
    """The advice for a base of so few `users` that `min_users` of them share little, or None."""
    if min_users == 1 or users >= _USERS_PER_SHARER * min_users:
        return None
    kept = "nothing" if users < min_users else "little"
    return Advice(
        "base",
        f"Mixer's base keeps only what {min_users} users share, and is made from at most {users}, "
        f"so it keeps {kept}. The other predictors keep all that any user did, and may do better "
        "at first.",
        "If your users may see each other's actions, lower --min-users.",
    )


def _folds_are_unused(log: Log, scoring: Scoring) -> Advice | None:
    column = dict(log.columns).get("fold")
    if column is None or isinstance(scoring.folds, str):
        return None
    words = [] if scoring.protocol_kind.has_folds else ["--protocol", "cases"]
    words += ["--folds", column]
    if not log.context:
        words += ["--context-column", "all"]
    return Advice(
        "folds",
        f"The log's own folds, in the column {column!r}, are not used, so these figures cannot be "
        "set beside those of a benchmark with these folds.",
        f"For such figures, add {shell_command(words)}.",
    )


def _looks_like_clicks(log: Log, scoring: Scoring) -> Advice | None:
    is_other_use = log.commands or scoring.question != Scoring.question
    if is_other_use or scoring.protocol == ClicksStream.protocol:
        return None
    typical = int(np.median(np.diff(log.session_bounds)))
    is_large = len(log.actions) >= _MANY_ACTIONS and len(log.sessions) >= _MANY_SESSIONS
    if not is_large or typical > _SHORT_SESSION or len(log) == len(log.sessions):
        return None
    return Advice(
        "clicks",
        f"With {len(log.actions):,} different actions, and half of its sessions no longer than "
        f"{typical}, this looks like a shop's or a site's log. Those are measured by the top "
        f"{ClicksStream.top_k} of one frozen model, on later sessions.",
        "Try --protocol clicks.",
    )


def _users_are_short(log: Log) -> Advice | None:
    typical = int(np.median(np.diff(log.user_bounds)))
    if len(log.users) < _MANY_USERS or typical >= _SHORT_USER:
        return None
    action = log.action[:_MOST_EVENTS]
    user = owners(np.minimum(log.user_bounds, len(action))).astype(np.int64)
    new_to_user = len(np.unique(user << 32 | action)) / len(action)
    new_to_all = len(np.unique(action)) / len(action)
    if new_to_user - new_to_all < _MORE_KNOWN:
        return None
    return Advice(
        "pooled",
        f"Each of the {len(log.users):,} users gets a model that starts from nothing, but half of "
        f"them have at most {counted(typical, 'event')}. So {percent(new_to_user, 0)} of the "
        f"actions are new to their model, where {percent(new_to_all, 0)} would be new to one "
        "model for everyone.",
        "Try --protocol pooled.",
    )


def _state_gives_action_away(log: Log) -> Advice | None:
    """The advice for a state that follows from its own event's action, and not from the past."""
    column = dict(log.columns).get("state")
    if column is None or log.state is None:
        return None
    state, action = log.state[:_MOST_EVENTS], log.action[:_MOST_EVENTS].astype(np.int64)
    later = np.setdiff1d(np.arange(len(state)), log.session_bounds, assume_unique=True)
    if len(later) < _FEWEST_EVENTS:
        return None
    before = state[later - 1]
    by_action = _same_as_last_time(state[later], action[later])
    by_past = max(
        _same_as_last_time(state[later], action[later - 1] << 32 | before),
        float(np.mean(state[later] == before)),
    )
    if by_action < _FOLLOWS_ACTION or 1 - by_past < 2 * (1 - by_action) + 0.05:
        return None
    return Advice(
        "state",
        f"The state {column!r} gives away the action that is being predicted: it follows from "
        f"its own event's action {percent(by_action, 0)} of the time, but from the event before "
        f"only {percent(by_past, 0)}. Unless it is really known before the action, the figures "
        "are too high.",
        f"To use it only once its event is past, give --context-column {shell_word(column)} "
        "in place of the state.",
    )


def _same_as_last_time(values: Array, keys: Array) -> float:
    """The share of values that equal the one at the previous occurrence of their key."""
    order = np.argsort(keys, kind="stable")
    return float(np.mean((np.diff(keys[order]) == 0) & (np.diff(values[order]) == 0)))
