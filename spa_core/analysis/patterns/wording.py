"""Patterns in words, as the screen, the command line and the web page all show them."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from spa_core.analysis.patterns import Patterns
from spa_core.analysis.patterns.routines import Routine
from spa_core.analysis.patterns.rules import Rule
from spa_core.text import counted, percent, share_text

_GAIN = "gain: right beyond the commonest action or a shorter rule"
_ONE_USER = "* mostly one user"
_OFTEN_ENDED = 0.25  # from this share on, a confidence alone would mislead


class Row(NamedTuple):
    """One pattern, in words."""

    pattern: Rule | Routine
    parts: list[str]
    """To be joined by spaces. Each holds one name, so a line may break between them."""
    figures: list[str]
    others: str
    """A rule's runners-up, for where there is room."""


class Section(NamedTuple):
    """The patterns of one kind, as a table."""

    name: str
    heading: str
    figures: list[str]
    rows: list[Row]
    total: int
    """How many there are, including any that `rows` leaves out."""


def summary(found: Patterns) -> str:
    """What the rules come to, in a sentence or two."""
    sure = f" of {share_text(found.min_confidence)} or more" if found.min_confidence else ""
    commonest = f"The commonest action, {found.commonest_action}, is "
    commonest += f"{percent(found.commonest_share)} of the log."
    if not found.rules:
        return f"No rule{sure} from the earlier events held on the later ones. {commonest}"
    applies, gets = ("applies", "gets") if len(found.rules) == 1 else ("apply", "get")
    repeats = sum(each.is_repeat for each in found.rules)
    sure += f" ({counted(repeats, 'repeat')} included)" if repeats else ""
    return (
        f"{counted(len(found.rules), 'rule')}{sure} {applies} to "
        f"{percent(found.covered / found.events)} of the events, and {gets} "
        f"{percent(found.right / found.covered)} of those right. {commonest}"
    )


def sections(found: Patterns, most: int) -> list[Section]:
    """The `most` best rules, routines and repeats. Repeats are apart, or they would dominate."""
    has_users = found.users > 1

    def section(name: str, heading: str, items: Sequence[Rule | Routine]) -> Section:
        figures = ["times", "gain"] if name == "routines" else ["right", "of times", "gain"]
        rows = [_row(each, has_users) for each in items[:most]]
        return Section(
            name, heading, [*figures, "users"] if has_users else figures, rows, len(items)
        )

    return [
        section("rules", "after → comes", [each for each in found.rules if not each.is_repeat]),
        section("routines", "routine", found.routines),
        section("repeats", "after → comes again", [each for each in found.rules if each.is_repeat]),
    ]


def legend(shown: Sequence[Section]) -> str:
    """What the headings and marks of these tables mean."""
    is_marked = any("*" in row.figures[-1] for section in shown for row in section.rows)
    return f"{_GAIN} · {_ONE_USER}" if is_marked else _GAIN


def _row(pattern: Rule | Routine, has_users: bool) -> Row:
    figures = [f"{pattern.count:,}", f"{pattern.gain:,}"]
    if has_users:
        figures.append(f"{'*' if pattern.top_user_share > 0.5 else ''}{pattern.users:,}")
    if isinstance(pattern, Routine):
        return Row(pattern, _chain(pattern.actions), figures, "")
    parts = [*_chain(pattern.after), f"→ {pattern.action}"]
    if (ended := pattern.ends / (pattern.ends + pattern.count)) >= _OFTEN_ENDED:
        parts.append(f"(unless it ends: {percent(ended, 0)})")
    others = ", ".join(f"{name} {percent(share, 0)}" for name, share in pattern.runners_up.items())
    return Row(pattern, parts, [percent(pattern.confidence), *figures], others)


def _chain(actions: Sequence[str]) -> list[str]:
    """Such as "a", "› b ×3" and "› c"."""
    names = []
    for action, run in groupby(actions):
        times = len(list(run))
        names += [f"{action} ×{times}"] if times > 2 else [action] * times
    return [names[0], *(f"› {name}" for name in names[1:])]
