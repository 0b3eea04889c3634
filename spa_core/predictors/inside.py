"""The inside of a model at one prediction, as plain data for a few shared kinds of drawing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

COUNT = ",.0f"
"""The format of a whole number."""


class NamedNumber(NamedTuple):
    """A named number, such as a weight or the size of a model."""

    name: str
    value: float
    format: str = COUNT
    before: float | None = None
    """Its value before the last action, where that is being compared."""


class RowFollower(NamedTuple):
    """An action, with its count or weight after a context."""

    action: str
    value: float
    is_inherited: bool = False
    """Whether all its weight was copied from another row."""
    before: float | None = None


@dataclass(frozen=True, kw_only=True)
class ContextRow:
    """A context, and what has followed it."""

    context: tuple[str, ...] = ()
    """Its actions, oldest first."""
    source: str = ""
    """The context in words, if it is more than its actions. They stand in it, joined by " › "."""
    followers: Sequence[RowFollower]
    """The strongest first. A long row has only its first few, and those that were asked about."""
    total: float
    """The sum over all its followers."""
    least: int = 0
    """The count that a follower needs to have a say: `min_support`."""
    share: float = 0.0
    """Its part of the prediction."""
    figures: Sequence[NamedNumber] = ()
    counts: Sequence[int] = ()
    """In a trie: the count of each node on the way to the context."""
    escape: float | None = None
    """In a trie: the part of what reaches it that it passes on to the next shorter context."""
    number: int = -1
    """Its place in the order in which the model made its rows, if that is known."""
    is_changed: bool = False
    """Whether the last action made it, or in a trie counted it."""


@dataclass(frozen=True)
class Rows:
    """Contexts and their followers. Its subclasses say how to draw them."""

    title: str
    rows: Sequence[ContextRow]
    format: str = COUNT
    """That of the followers' values."""
    has_shares: bool = True
    """False if its rows only inform a later step, so that none has a part of the prediction."""


class Bars(Rows):
    """One row, with a bar for each follower."""


class ContextTable(Rows):
    """A line for each row."""


class Trie(Rows):
    """A branch for each row, from the root to its context."""


class Match(NamedTuple):
    """A stretch of the past that resembles the present."""

    label: str
    lead: Sequence[tuple[str, bool]]
    """The actions that it ends with, oldest first, each with whether it matches."""
    followers: Sequence[str]
    """What came next, and is voted for."""
    number: int
    continues: int
    """The `number` that it had one event ago, if it was a match then."""
    is_changed: bool = False
    """Whether it was a match for the last action too, and was right."""


@dataclass(frozen=True)
class Matches:
    """Matches, lined up under the present."""

    title: str
    present: Sequence[str]
    matches: Sequence[Match]


Part: TypeAlias = Rows | Matches


@dataclass(frozen=True)
class Inside:
    """What a model consults for one prediction, and figures about the model as a whole."""

    parts: Sequence[Part]
    figures: Sequence[NamedNumber] = ()
    rows_made: int = 0
    """The `number` of the next row that it will make."""
    last_action: str | None = None
    """The action whose changes are marked, if any are."""
    is_of_this_session: bool = True
    """Whether that action was the last of the session that is being predicted."""
    changed: Rows | None = None
    """The rows that it changed, unless they are bars that are among the `parts` anyway."""


class Change(NamedTuple):
    """What a model consulted to predict an action, before and after it learned that action."""

    action: str
    before: Inside
    after: Inside

    def rows(self) -> Rows | None:
        """The rows that changed, with `before` filled in, of the first part that has any."""
        for old, new in zip(self.before.parts, self.after.parts, strict=True):
            if isinstance(old, Rows) and isinstance(new, Rows):
                earlier = {_key(row): row for row in old.rows}
                rows = [
                    _compared(earlier.get(_key(row)), row, self.action)
                    for row in new.rows
                    if _key(row) in earlier or not isinstance(new, Bars)  # or it is another row
                ]
                if rows := [row for row in rows if any(map(_differs, row.followers))]:
                    return replace(new, rows=rows)
        return None


def _key(row: ContextRow) -> tuple[tuple[str, ...], str]:
    return row.context, row.source


def _compared(old: ContextRow | None, new: ContextRow, action: str) -> ContextRow:
    was = {action: 0.0} | {each.action: each.value for each in (old.followers if old else ())}
    followers = [each._replace(before=was.get(each.action)) for each in new.followers]
    earlier = {each.name: each.value for each in (old.figures if old else ())}
    figures = [each._replace(before=earlier.get(each.name)) for each in new.figures]
    return replace(new, followers=followers, figures=figures)


def _differs(each: RowFollower) -> bool:
    return each.before not in (None, each.value)


def with_changes(now: Inside, change: Change, *, is_of_this_session: bool) -> Inside:
    """The present inside, marked with what the last action did to it, and with nothing else.

    A model that users share may have learned from the others since then.
    """
    (action, before, after), changed = change, change.rows()
    counted = {(*row.context, action) for row in changed.rows} if changed else set()
    voted = {m.number for p in before.parts if isinstance(p, Matches) for m in p.matches}
    made = range(before.rows_made, after.rows_made)

    def is_the_changed(part: Part) -> bool:
        if not (isinstance(part, Bars) and changed and part.title == changed.title):
            return False
        values = {each.action: each.value for each in changed.rows[0].followers}
        return all(values.get(f.action, f.value) == f.value for f in part.rows[0].followers)

    def marked(part: Part) -> Part:
        if isinstance(part, Matches):
            return replace(
                part,
                matches=[
                    match._replace(is_changed=is_of_this_session and match.continues in voted)
                    for match in part.matches
                ],
            )
        if changed and is_the_changed(part):
            was = {each.action: each.before for each in changed.rows[0].followers}
            followers = [f._replace(before=was.get(f.action)) for f in part.rows[0].followers]
            return replace(part, rows=[replace(part.rows[0], followers=followers)])
        is_trie = isinstance(part, Trie)
        rows = [
            replace(row, is_changed=row.context in counted if is_trie else row.number in made)
            for row in part.rows
        ]
        return replace(part, rows=rows)

    return replace(
        now,
        parts=[marked(part) for part in now.parts],
        figures=[
            each._replace(before=each.value - (new.value - old.value))
            for each, old, new in zip(now.figures, before.figures, after.figures, strict=True)
        ],
        last_action=action,
        is_of_this_session=is_of_this_session,
        changed=None if any(map(is_the_changed, now.parts)) else changed,
    )
