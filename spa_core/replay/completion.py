"""What a half-typed action might become."""

from collections import Counter
from itertools import chain, islice

from spa_core.replay.race import Race
from spa_core.replay.snapshot import Snapshot

_OFFERED = 12
_SEARCHED = 50_000  # of a larger vocabulary, only the newest


def completions(race: Race, snapshot: Snapshot, typed: str) -> list[str]:
    """What the predictors expect, then other known actions; those that start so come first."""
    expected: Counter[str] = Counter()
    for view in snapshot.lanes:
        for action, probability in view.predictions or ():
            expected[action] += round(100 * probability)
    known = [action for action, _ in expected.most_common()]
    known += race.names.actions.names[: -_SEARCHED - 1 : -1]
    wanted = typed.lstrip().casefold()
    starting = islice((a for a in known if a.casefold().startswith(wanted)), 2 * _OFFERED)
    holding = islice((a for a in known if wanted in a.casefold()), 2 * _OFFERED)
    return list(dict.fromkeys(chain(starting, holding)))[:_OFFERED]
