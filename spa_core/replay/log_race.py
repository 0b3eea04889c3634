"""A race over a whole log, whose protocol can be switched."""

from dataclasses import replace

import numpy as np

from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.evaluation.scoring import Scoring, stream_for
from spa_core.evaluation.setup import Setup
from spa_core.evaluation.stream import Stream
from spa_core.logs import Log
from spa_core.predictors.event import coming_after
from spa_core.replay.race import Race


class LogRace(Race):
    """A race that keeps its log, and so can name sessions and run under any protocol."""

    def __init__(self, log: Log, setup: Setup, pretrain: Log | None = None) -> None:
        setup.check_new(log)
        self.log, self.pretrain = log, pretrain
        self.folds = setup.scoring.folds
        """For the protocols that have folds. It outlasts a switch to one that has none."""
        self._own = Scoring()
        """The user's averaging and warm-up, while the protocol sets its own."""
        stream = self._stream_for(setup.scoring)
        super().__init__(stream, stream.users_in(log), setup)

    @property
    def has_next(self) -> bool:
        """It is false at the log's end too, unless the last user's own model stands there."""
        stream = self.stream
        is_over = self.cursor == len(stream) and (stream.shares_one_model or stream.is_frozen)
        return super().has_next and not is_over

    @property
    def session(self) -> str:
        in_log = int(self.stream.in_log(min(self.cursor, self.span[1] - 1)))
        return self.log.sessions[int(self.log.session_bounds.searchsorted(in_log, "right")) - 1]

    def why_not(self, protocol: str) -> str:
        """Why this log cannot be scored under a protocol; empty if nothing speaks against it."""
        if protocol == self.scoring.protocol:
            return ""
        return PROTOCOLS[protocol].why_not(self.log, self.pretrain is not None, bool(self.base))

    def prepare(self, protocol: str) -> Stream:
        """The slow part of a switch, which any thread may call. It may raise `InputError`."""
        return self._stream_for(self._scoring_under(protocol))

    def switch(self, prepared: Stream) -> None:
        """Run every lane anew under another protocol. The cursor stays before the same event."""
        if not self.fixed_settings:
            self._own = self.scoring
        self.cursor, viewed = self._position_in(prepared), self.viewed_user
        if (users := prepared.users_in(self.log)) != self.users:
            viewed = None
        self.users, self.viewed_user = users, viewed
        self.stream, self.upcoming = prepared, coming_after(prepared.events[-1])
        self._change_to(self._scoring_under(prepared.protocol))

    def _scoring_under(self, protocol: str) -> Scoring:
        own = self._own if self.fixed_settings else self.scoring
        personal = self.scoring.under(Scoring.protocol)
        chosen = replace(personal, average=own.average, warmup=own.warmup)
        return replace(chosen, folds=self.folds).under(protocol)

    def _stream_for(self, scoring: Scoring) -> Stream:
        log = self.log
        column = Scoring(folds=self.folds).fold_column
        if column and scoring.folds != column:
            # The column was read only for its folds, and is no context.
            kept = {k: each for k, each in log.context.items() if k.lower() != column.lower()}
            log = replace(log, context=kept)
        stream = stream_for(log, scoring, self.pretrain)
        _ = stream.has_overlap  # worked out here, so that the screen need not wait for it
        return stream

    def _position_in(self, stream: Stream) -> int:
        """Where the coming event is in another protocol's stream, or else its user's start."""
        start, stop = 0, len(stream)
        if stream.users_in(self.log) == self.users:
            start, stop = stream.user_bounds[self.user : self.user + 2].tolist()
        if self.cursor in (self.user_start, self.span[1]):
            return int(start if self.cursor == self.user_start else stop)
        wanted, own = int(self.stream.in_log(self.cursor)), stream.in_log(np.arange(start, stop))
        # A case's first event is given, so its second stands in for it.
        for index in (wanted, wanted + 1):
            if len(found := np.flatnonzero(own == index)):
                return int(start + found[0])
        return int(start)
