"""The peer that speeds are measured against: a trigram model from nltk.lm, used online."""

import time
from itertools import pairwise

from nltk.lm import MLE

from spa_core.logs import Log

ORDER = 3
SAMPLE = 30_000
"""About this many events are timed."""
_SAMPLED_USERS = 6
_START = "<s>"


def peer_rate(log: Log) -> float:
    """Events per second of CPU time, over the first events of users from all over the log."""
    users = _sample(log)
    began = time.thread_time()
    for sessions in users:
        peer_hits(sessions)
    return sum(len(session) for user in users for session in user) / (time.thread_time() - began)


def peer_hits(sessions: list[list[str]]) -> int:
    """Predict each event from the longest context seen before, then fit it."""
    model, hits = MLE(ORDER), 0
    # nltk recounts its whole vocabulary on every update, so it gets the names in advance.
    model.vocab.update({_START}.union(*sessions))
    for session in sessions:
        history: tuple[str, ...] = (_START,)
        for action in session:
            contexts = [history[start:] for start in range(len(history) + 1)]
            for context in contexts:
                followers = model.context_counts(context)
                if followers:
                    hits += followers.max() == action
                    break
            model.fit([[(*context, action) for context in contexts]])
            history = (*history, action)[1 - ORDER :]
    return hits


def _sample(log: Log) -> list[list[list[str]]]:
    typical = max(len(log) // len(log.users), 1)
    count = min(max(_SAMPLED_USERS, SAMPLE // typical), len(log.users))
    share = max(SAMPLE // count, 2 * typical if count > _SAMPLED_USERS else 0)
    users = []
    for user in (number * len(log.users) // count for number in range(count)):
        first, end = log.user_bounds[user : user + 2].tolist()
        last = min(end, first + share)
        inner = log.session_bounds[slice(*log.session_bounds.searchsorted([first, last]))]
        sessions = pairwise([*inner.tolist(), last])
        users.append([[log.actions[code] for code in log.action[a:b]] for a, b in sessions])
    return users
