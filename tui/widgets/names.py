"""Actions' names in less room than they need: still readable, and still different."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from string import digits
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from spa_core.text import visible
from spa_core.vocabulary import Vocabulary
from tui.widgets.line import shortened

_SEPARATORS = r"\s./\\:_+=,;|&?#>-"
_BETWEEN_WORDS = re.compile(f"[{_SEPARATORS}]+|(?<=[a-z])(?=[A-Z])")
_COMMAND = re.compile(r"[a-z]\S* ")
_COMPARED = 10_000  # names, so that shortening one takes a few milliseconds at most
_USUAL = 64  # names; the first to come are mostly the common ones
_LONGEST_USUAL = 32  # cells
_FEWEST_KEPT = 4  # characters
_FITS_KEPT = 4096


class ShortNames:
    """Shortens names so that no two of the `known` ones look the same.

    A prefix that several share goes first, then whole words. Only then is a word broken. Names
    that differ only far from both ends are told apart by a number, as in "cat a.c…#12".

    >>> names = ShortNames(["Edit.BreakLine", "Edit.Copy", "File.Copy", "View.Solution Explorer"])
    >>> names.fit("Edit.BreakLine", 12), names.fit("View.Solution Explorer", 16)
    ('…BreakLine', 'View.Solution…')
    """

    def __init__(self, known: Sequence[str]) -> None:
        self._known = known
        self._fits: dict[tuple[str, int], tuple[str, bool]] = {}

    def fit(self, name: str, width: int) -> str:
        """`name` made safe to show, in at most `width` cells."""
        return self._fit(name, width)[0]

    def is_readable(self, name: str, width: int) -> bool:
        """Whether it fits in `width` without a broken word."""
        return self._fit(name, width)[1]

    @cached_property
    def usual_width(self) -> int:
        """The room in which nine names in ten are whole, unless that is too much to ask."""
        widths = sorted(cell_len(name[:_LONGEST_USUAL]) for name in self._known[:_USUAL])
        return min(widths[len(widths) * 9 // 10], _LONGEST_USUAL) if widths else 0

    def are_mostly_readable(self, width: int) -> bool:
        """Whether three names in four fit in `width` without a broken word."""
        return _are_mostly_readable(tuple(self._known[:_USUAL]), width)

    def _fit(self, name: str, width: int) -> tuple[str, bool]:
        if len(name) <= 2 * width and cell_len(whole := visible(name)) <= width:
            return whole, True
        if (name, width) not in self._fits:
            if len(self._fits) == _FITS_KEPT:
                self._fits.clear()
            self._fits[name, width] = self._shortened(name, width)
        return self._fits[name, width]

    def _shortened(self, name: str, width: int) -> tuple[str, bool]:
        if width <= _FEWEST_KEPT:
            return shortened(name, width), False
        # Only a name that begins or ends alike can be taken for it.
        first, last = name[0], name[-1]
        alike = [each for each in self._known if each[:1] == first or each[-1:] == last]
        earlier = alike[: alike.index(name)] if name in alike else alike
        others = [each for each in alike if each != name]
        # Failing a form that suits no other name, one belongs to the first name that it suits.
        first_words = [_Form(head, "") for head in _ends(name, width)[0][:1]]
        shown = _first_own(_by_words(name, width, others), others, width)
        if shown := shown or _first_own(first_words, earlier, width):
            return shown, True
        if shown := _first_own(_by_letters(name, width), earlier, width):
            return shown, False
        number = f"#{self._known.index(name) + 1}" if name in alike else ""
        return shortened(name, width - len(number)) + number[:width], False


class _Form(NamedTuple):
    """What is kept of a name, before and after an ellipsis."""

    head: str
    tail: str


def _first_own(forms: Iterable[_Form], others: Sequence[str], width: int) -> str:
    """The first form that fits and could stand for none of the others; empty if there is none."""
    for head, tail in forms:
        shown, kept = visible(f"{head}…{tail}"), len(head + tail)
        if kept < _FEWEST_KEPT or cell_len(shown) > width:
            continue
        if not any(o.startswith(head) and o.endswith(tail) and len(o) > kept for o in others):
            return shown
    return ""


def _ends(name: str, width: int) -> tuple[list[str], list[str]]:
    """Its first words and its last words that are shorter than `width`, each the longest first."""
    heads, tails = [], []
    for gap in _BETWEEN_WORDS.finditer(name):
        # An ellipsis never touches a number, which would look cut off.
        if 0 < gap.start() < width:
            heads.append(name[: gap.start() + name[gap.start() - 1].isdigit()])
        if 0 < len(name) - gap.end() < width:
            tails.append(name[gap.end() - name[gap.end()].isdigit() :])
    return heads[::-1], tails


def _by_words(name: str, width: int, others: Sequence[str]) -> Iterator[_Form]:
    """The forms that keep whole words, the best first."""
    heads, tails = _ends(name, width)
    if not _COMMAND.match(name):  # whose first word says the most
        for tail in tails:
            prefix = name.removesuffix(tail)
            if any(other.startswith(prefix) for other in others):
                yield _Form("", tail)
    yield from (_Form(head, "") for head in heads)
    both = [_Form(head, tail) for head in heads for tail in tails]
    yield from sorted(both, key=lambda form: -len(form.head + form.tail))


def _by_letters(name: str, width: int) -> Iterator[_Form]:
    """The forms with a broken word. They keep as much of the start as they can."""
    last_words = _ends(name, width)[1][::-1]
    for tail in ("", *last_words, *(name[-count:] for count in range(1, width - 1))):
        head = set_cell_size(name[:width], max(width - 1 - cell_len(tail), 0)).rstrip(" ")
        if not tail[:1].isdigit():
            yield _Form(head.rstrip(digits), tail)


@lru_cache(32)
def _are_mostly_readable(usual: tuple[str, ...], width: int) -> bool:
    names = ShortNames(usual)
    return 4 * sum(names.is_readable(name, width) for name in usual) >= 3 * len(usual)


def short_names(actions: Vocabulary[str]) -> ShortNames:
    """The `ShortNames` for a vocabulary as it is now. It is cheap to ask for in every frame."""
    return _short_names(actions, min(len(actions), _COMPARED))


@lru_cache(2)
def _short_names(actions: Vocabulary[str], size: int) -> ShortNames:
    return ShortNames(actions.names[:size])
