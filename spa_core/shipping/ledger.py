"""What a store keeps of a user beside their model: their name, counts by day and open answers.

A ledger is saved with each snapshot. Between snapshots, each event in the file carries its own
mark, so counting takes no further write and is exactly as safe from a kill as the event is.
"""

import json
import math
import time
from datetime import date
from typing import Self

from spa_core.predictors.saving import encode_json
from spa_core.shipping.answers import Answers, Ranking
from spa_core.shipping.calls import Call

MOST_DAYS = 400
"""How many of a user's days are counted apart."""
EARLIER = 0
"""In place of a day: all those before the latest `MOST_DAYS`."""
_EPOCH, _LAST_DAY = date(1970, 1, 1).toordinal(), date.max.toordinal()
_DAY_BYTES = 250


def day_of(seconds: float | None) -> int:
    """The ordinal of an event's day in UTC. One without a time happens now."""
    if seconds is None or math.isnan(seconds):
        seconds = time.time()
    day = int(seconds // 86400) + _EPOCH
    return day if EARLIER < day <= _LAST_DAY else EARLIER


class Ledger:
    """One user's ledger, with the answers of up to `max_sessions` sessions."""

    __slots__ = "answers", "changes", "days", "learned", "user"

    def __init__(self, max_sessions: int = 0) -> None:
        self.user: str | None = None
        """None for a user who has had no event since the store was upgraded to version 3."""
        self.changes = 0
        """How often their predictor has changed."""
        self.learned: int | None = 0
        """How many events it has had, which a log must hold to rebuild it; None if unknown."""
        self.days: dict[int, list[float]] = {}
        """The fields of `Counts`, by the ordinal of each day with events."""
        self.answers = Answers(max_sessions)

    def take(self, call: Call) -> None:
        """Count an event. Its session's answer is used up."""
        self.changes += 1
        if self.answers.nbytes:
            self.answers.pop(call.session)
        if call.user is not None:
            self.user = call.user
        if not call.counted:
            return
        if self.learned is not None:
            self.learned += 1
        day = call.counted[0]
        if (counts := self.days.get(day)) is None:
            counts = self.days[day] = [0, 0, 0, 0.0, 0.0]
        counts[0] += 1
        if len(call.counted) > 1:
            _, answered, right, in_top_k = call.counted
            counts[1] += 1
            counts[2] += answered
            counts[3] += right
            counts[4] += in_top_k
        if counts[0] == 1 and len(self.days) - (EARLIER in self.days) > MOST_DAYS:
            oldest = self.days.pop(min(self.days.keys() - {EARLIER}))
            earlier = self.days.get(EARLIER, [0] * len(oldest))
            self.days[EARLIER] = [a + b for a, b in zip(earlier, oldest, strict=True)]

    @property
    def nbytes(self) -> int:
        """About how much memory it takes."""
        return _DAY_BYTES * len(self.days) + self.answers.nbytes

    def saved_bytes(self) -> bytes:
        """Two lines of JSON, so that the counts can be read without the answers."""
        rankings = [pair for pair in self.answers if isinstance(pair[1], Ranking)]
        counts = self.user, self.changes, self.learned, list(self.days.items())
        return b"%b\n%b" % (encode_json(counts), encode_json(rankings))

    @classmethod
    def loaded(cls, content: bytes, max_sessions: int = 0) -> Self:
        """The ledger that `saved_bytes` gave, or an empty one for no bytes."""
        ledger = cls(max_sessions)
        if content:
            counts, _, rankings = content.partition(b"\n")
            ledger.user, ledger.changes, ledger.learned, days = json.loads(counts)
            ledger.days = dict(days)
            for session, fields in json.loads(rankings) if max_sessions else ():
                ledger.answers.give(session, Ranking(*fields))
        return ledger
