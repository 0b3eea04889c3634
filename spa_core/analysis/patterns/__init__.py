"""What is predictable in a log: rules and routines, found on earlier events, checked on later."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spa_core.analysis.patterns.candidates import checked_candidates
from spa_core.analysis.patterns.halves import Halves, run_starts
from spa_core.analysis.patterns.routines import Routine, find_routines
from spa_core.analysis.patterns.rules import Rule, choose_rules
from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.logs.log import Log
from spa_core.progress import Progress, silent

__all__ = ["Patterns", "Routine", "Rule", "examples_of", "find_patterns"]


@dataclass(frozen=True)
class Patterns:
    """A log's rules and routines, each best first. `find_patterns` has an example."""

    rules: list[Rule]
    routines: list[Routine]
    events: int
    users: int
    commonest_action: str
    commonest_share: float
    min_confidence: float
    covered: int
    """The events that some rule applies to."""
    right: int
    """How many of those the longest such rule gets right."""

    def as_dict(self, most: int | None = None) -> dict[str, Any]:
        """Plain values, for JSON, with the `most` best rules and routines."""
        return vars(self) | {
            "rules": [each._asdict() | {"after": list(each.after)} for each in self.rules[:most]],
            "routines": [
                each._asdict() | {"actions": list(each.actions)} for each in self.routines[:most]
            ],
        }

    def rows(self, most: int | None = None) -> list[dict[str, Any]]:
        """The same, for CSV. A routine's last action is its `action`, and the rest its `after`."""
        rows = []
        for rule in self.rules[:most]:
            rows.append({"kind": "rule"} | rule._asdict() | {"after": " › ".join(rule.after)})
        for routine in self.routines[:most]:
            figures = routine._asdict()
            *after, action = figures.pop("actions")
            rows.append({"kind": "routine", "after": " › ".join(after), "action": action} | figures)
        return rows


def find_patterns(log: Log, min_confidence: float = 0.0, progress: Progress = silent) -> Patterns:
    """The rules and routines of a log, ranked by the events that they gain over a blind guess.

    With `min_confidence`, only rules that are right so often count, also as shorter rules.

    >>> from spa_core import log_from_sessions
    >>> found = find_patterns(log_from_sessions([["open", "edit", "save"]] * 40))
    >>> rule = found.rules[0]
    >>> rule.after, rule.action, rule.count, rule.confidence
    (('edit',), 'save', 40, 1.0)
    >>> found.routines[0].actions
    ('open', 'edit', 'save')
    """
    if not 0 <= min_confidence <= 1:
        raise InputError(f"A confidence is from 0 to 1, or 0% to 100%, not {min_confidence:g}.")
    halves = Halves.of(log)
    candidates, enough = checked_candidates(halves, progress)
    rules, guessed = choose_rules(halves, candidates, enough, min_confidence)
    return Patterns(
        rules,
        find_routines(halves, candidates, progress),
        len(log),
        len(log.users),
        halves.names[halves.commonest],
        int(halves.counts[halves.commonest]) / len(log),
        min_confidence,
        covered=int(np.count_nonzero(guessed >= 0)),
        right=int(np.count_nonzero(guessed == halves.actions)),
    )


def examples_of(pattern: Rule | Routine, log: Log) -> Array:
    """The index in the log of the last event of each example of one of its patterns."""
    halves = Halves.of(log)
    run = tuple(map(halves.names.index, pattern.actions))
    if isinstance(pattern, Rule) and pattern.at_start:
        run = halves.mark, *run
    starts = run_starts(halves.actions, run, np.arange(len(halves.actions) - 1))
    return np.asarray(halves.events.searchsorted(starts + len(run) - 1))
