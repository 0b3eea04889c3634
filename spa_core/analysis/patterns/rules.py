"""Rules: which candidates are worth stating, and what each adds to the shorter ones."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from spa_core.analysis.patterns.candidates import Candidate
from spa_core.analysis.patterns.evidence import above, needed
from spa_core.analysis.patterns.halves import Halves
from spa_core.compiler import Array

_SURER = 0.1  # how much confidence a rule must add, if it names its shorter rule's action


class Rule(NamedTuple):
    """After these actions comes that one, in `confidence` of `count` times in the whole log."""

    after: tuple[str, ...]
    """Oldest first. It begins with START if the rule is about the start of a session."""
    action: str
    count: int  # type: ignore[assignment]
    """How often `after` came and its session went on."""
    confidence: float
    """The share of those times in which `action` came next."""
    gain: int
    """The events that it gets right, less those that its shorter rule gets right there.

    With no shorter rule, the guess to beat is the commonest action.
    """
    later_confidence: float
    """`confidence` among the later events alone."""
    runners_up: dict[str, float]
    """The next two likeliest actions, with their shares of `count`."""
    ends: int
    """How often `after` came and its session ended. These times are not among `count`."""
    users: int
    """For how many users it came true."""
    top_user_share: float
    """The largest share of its right events that one user has."""
    at_start: bool
    """Whether `after` begins with START, and not with an action of that name."""

    @property
    def actions(self) -> tuple[str, ...]:
        """The actions of an example, in order."""
        return *self.after[self.at_start :], self.action

    @property
    def is_repeat(self) -> bool:
        """Whether it says only that an action comes again."""
        return set(self.after) == {self.action}


class _Chosen(NamedTuple):
    action: int
    confidence: float
    places: Array


_ByContext: TypeAlias = dict[tuple[int, ...], _Chosen]
"""By context, shortest first. The empty context has the commonest action."""


def choose_rules(
    halves: Halves, candidates: Sequence[Candidate], enough: float, min_confidence: float
) -> tuple[list[Rule], Array]:
    """The rules, best first, and the guess of the longest one at each place, or -1 if none."""
    share = halves.counts[halves.commonest] / len(halves.events)
    chosen: _ByContext = {(): _Chosen(halves.commonest, share, halves.events)}
    for after, action, places in candidates:
        came, shorter = halves.actions[places], chosen[_shorter(after, chosen)]
        confidence, later = float(np.mean(came == action)), came[halves.is_later[places]]
        if confidence >= min_confidence and _beats(shorter, action, later, enough):
            chosen[after] = _Chosen(action, confidence, places)
    _drop_explained(halves, chosen)

    rules, guessed = [], np.full(len(halves.actions), -1, np.int32)
    for after in filter(None, chosen):
        guessed[chosen[after].places] = chosen[after].action
        rules.append(_rule(halves, after, chosen))
    rules.sort(key=lambda rule: (-rule.gain, -rule.count * rule.confidence, rule.after))
    return rules, guessed


def _shorter(after: tuple[int, ...], chosen: _ByContext) -> tuple[int, ...]:
    """The longest shorter context that this one ends with, and that has a rule."""
    return next(after[start:] for start in range(1, len(after) + 1) if after[start:] in chosen)


def _beats(shorter: _Chosen, action: int, came: Array, enough: float) -> bool:
    """Whether on these events an action is right more often than a shorter rule, or is surer."""
    hits = int(np.count_nonzero(came == action))
    if action == shorter.action:
        return hits > (shorter.confidence + _SURER) * len(came)
    return bool(above(hits, hits + np.count_nonzero(came == shorter.action), 0.5) >= enough)


def _drop_explained(halves: Halves, chosen: _ByContext) -> None:
    """Drop each rule that owes all its success to one or two longer ones, which take its place."""
    longer = defaultdict[tuple[int, ...], list[_Chosen]](list)
    is_theirs = np.zeros(len(halves.actions), bool)
    for after in reversed([*filter(None, chosen)]):
        rule, shorter = chosen[after], _shorter(after, chosen)
        alike = [each for each in longer[after] if each.action == rule.action]
        alike.sort(key=lambda each: -each.confidence * len(each.places))
        for each in alike[:2]:
            is_theirs[each.places] = True
        own = halves.actions[rule.places[~is_theirs[rule.places]]]
        is_theirs[rule.places] = False
        if alike and not _beats(chosen[shorter], rule.action, own, needed()):
            del chosen[after]
            longer[shorter] += longer[after]
        else:
            longer[shorter].append(rule)


def _rule(halves: Halves, after: tuple[int, ...], chosen: _ByContext) -> Rule:
    action, confidence, places = chosen[after]
    came = halves.actions[places]
    is_right = came == action
    right = places[is_right]
    others, counts = np.unique(came[~is_right], return_counts=True)
    likeliest = np.argsort(-counts, kind="stable")[:2]
    return Rule(
        halves.named(after),
        halves.names[action],
        len(places),
        confidence,
        len(right) - int(np.count_nonzero(came == chosen[_shorter(after, chosen)].action)),
        float(is_right[halves.is_later[places]].mean()),
        {halves.names[others[at]]: int(counts[at]) / len(places) for at in likeliest},
        halves.ends_after(after),
        *halves.users_at(right),
        at_start=after[0] == halves.mark,
    )
