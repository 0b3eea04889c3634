"""How alike two paths of actions are, by the edits that turn one into the other.

The table of edits is worked out a column at a time, with one bit for each action of the true path
(Myers 1999; Hyyrö 2003 for swaps). A column says at which rows the edits rise, and where they fall.
"""

from collections.abc import Sequence

from spa_core.compiler import kernel


@kernel
def next_column(
    matches: int, rises: int, falls: int, rows: int, swaps: int
) -> tuple[int, int, int]:
    """The rises and falls after one more action, which `matches` some of the `rows`.

    Also returns the rows that took no more edits than the cell diagonally before them.
    """
    level = (((matches & rises) + rises) ^ rises) | matches | falls | swaps
    more, fewer = (falls | ~(level | rises)) << 1 | 1, (level & rises) << 1
    return (fewer | ~(level | more)) & rows, level & more & rows, level


class _Table:
    """The edits between each beginning of a guess and each beginning of the truth."""

    def __init__(self, guess: Sequence[str], truth: Sequence[str], swaps: bool) -> None:
        places = dict.fromkeys(guess, 0)
        for place, action in enumerate(truth):
            if action in places:
                places[action] |= 1 << place
        rises = rows = (1 << len(truth)) - 1
        falls = level = earlier = 0
        self._columns = [(rises, falls)]
        for action in guess:
            matches = places[action]
            swapped = (~level & matches) << 1 & earlier if swaps else 0
            rises, falls, level = next_column(matches, rises, falls, rows, swapped)
            self._columns.append((rises, falls))
            earlier = matches

    def edits(self, guessed: int, true: int) -> int:
        rises, falls = self._columns[guessed]
        rows = (1 << true) - 1
        return guessed + (rises & rows).bit_count() - (falls & rows).bit_count()


def similarity(guess: Sequence[str], truth: Sequence[str], *, swaps: bool = False) -> float:
    """1 − edits / the longer length. An edit inserts, deletes or replaces one action.

    With `swaps`, exchanging two neighbours is one edit too. Two empty paths score 1.

    >>> guess, truth = ["edit", "test", "save", "push"], ["edit", "save", "test", "push"]
    >>> similarity(guess, truth), similarity(guess, truth, swaps=True)
    (0.5, 0.75)
    """
    edits = _Table(guess, truth, swaps).edits(len(guess), len(truth))
    return 1 - edits / max(len(guess), len(truth), 1)


def aligned(guess: Sequence[str], truth: Sequence[str]) -> list[tuple[str | None, str | None]]:
    """The two paths in pairs, of which as few as can be are unequal. None stands for a gap.

    >>> aligned(["edit", "push"], ["edit", "test", "push"])
    [('edit', 'edit'), (None, 'test'), ('push', 'push')]
    """
    # The table is of the reversed paths, so that reading it back pairs the earliest actions.
    edits = _Table(guess[::-1], truth[::-1], swaps=False).edits
    pairs: list[tuple[str | None, str | None]] = []
    guessed, true = len(guess), len(truth)  # how many actions are left of each
    while guessed or true:
        left = edits(guessed, true)
        both = guessed and true
        if both and left == edits(guessed - 1, true - 1) + (guess[-guessed] != truth[-true]):
            pairs.append((guess[-guessed], truth[-true]))
            guessed, true = guessed - 1, true - 1
        elif true and left == edits(guessed, true - 1) + 1:
            pairs.append((None, truth[-true]))
            true -= 1
        else:
            pairs.append((guess[-guessed], None))
            guessed -= 1
    return pairs
