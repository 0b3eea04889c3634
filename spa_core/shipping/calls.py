"""The calls that change a predictor, as a store keeps them, and a log's events as such calls."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from spa_core.logs.event import text_id
from spa_core.logs.log import Log
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.saving import SessionId

_AT_ONCE = 1 << 16  # events that are turned into Python's objects


class Call(NamedTuple):
    """One `learn`, `observe` or `end_session`, as a store's file has it."""

    kind: str
    """One of "learn", "observe" and "end"."""
    session: SessionId
    action: str = ""
    state: str | None = None
    time: float | None = None
    context: dict[str, str] | None = None
    counted: Sequence[Any] = ()
    """Its day and then, if its session had been asked, the answer's `Mark`."""
    user: str | None = None
    """Its user's name, if the ledger lacked it."""

    def give_to(self, predictor: Predictor, text: str | None = None) -> None:
        """Make the call on a predictor."""
        kind, session, action, state, time, context, _, _ = self
        if kind == "end":
            predictor.end_session(session)
        else:
            method = predictor.learn if kind == "learn" else predictor.observe
            method(action, state=state, time=time, text=text, session=session, context=context)


class LogCalls:
    """The calls that teach a predictor what `learn_log` would."""

    def __init__(self, log: Log) -> None:
        order = log.time_order()
        self._log, self._order = log, np.arange(len(log)) if order is None else order

    def between(self, start: int, stop: int) -> Iterator[tuple[Call, str | None]]:
        """Those for the users whose events lie between two `user_bounds`, each with its `text`.

        A lone session is the default one, and stays open. Any others end with their last event.
        """
        log, bounds = self._log, self._log.session_bounds
        is_lone = bounds[bounds.searchsorted(start) + 1] == stop
        yield Call("end", None), None
        for first in range(start, stop, _AT_ONCE):
            indexes = self._order[first : min(first + _AT_ONCE, stop)]
            numbers = bounds.searchsorted(indexes, "right")
            for index, number in zip(indexes.tolist(), numbers.tolist(), strict=True):
                session = None if is_lone else f"{log.name}, session {number}"
                call = self._call(index, session)
                is_cut = log.text is not None and log.text[index] != text_id(call.action)
                # The log has only a hash of the uncut text, which tells texts apart as well.
                yield call, str(log.text[index]) if log.text is not None and is_cut else None
                if not is_lone and index + 1 == bounds[number]:
                    yield Call("end", session), None

    def _call(self, index: int, session: SessionId) -> Call:
        log = self._log
        state = None if log.state is None else log.states[log.state[index]]
        time = math.nan if log.time is None else float(log.time[index])
        context = {name: each.values[each.codes[index]] for name, each in log.context.items()}
        action, known_time = log.actions[log.action[index]], None if math.isnan(time) else time
        return Call("learn", session, action, state, known_time, context or None)
