"""Picking, from many lines, the few that have some short text in them."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Hint: TypeAlias = str | re.Pattern[str]

_BITS = 20
_LONG = 10_000
"""From this many characters on, it pays to rule hints out before searching for them."""


class SearchedLines:
    """Lines as one text in lower case, which is far faster to search than each of them."""

    def __init__(self, lines: Sequence[str]) -> None:
        text = "\0".join(lines)
        if text.count("\0") >= len(lines):
            text = "\0".join(line.replace("\0", " ") for line in lines)
        self.text = text.lower() + "\0"

    def having(self, hints: Sequence[Hint]) -> Iterator[int]:
        """The index of each line that has one of the hints."""
        index = at = 0
        for end in sorted({end for hint in hints for end in self._ends(hint)}):
            index += self.text.count("\0", at, end)
            at = end
            yield index

    def _ends(self, hint: Hint) -> Iterator[int]:
        if isinstance(hint, str) and not self._may_have(hint):
            return
        at = 0
        while (hit := self._find(hint, at)) >= 0:
            at = self.text.index("\0", hit)
            yield at

    def _find(self, hint: Hint, start: int) -> int:
        if isinstance(hint, str):
            return self.text.find(hint, start)
        return match.start() if (match := hint.search(self.text, start)) else -1

    def _may_have(self, hint: str) -> bool:
        if len(self.text) < _LONG:
            return hint in self.text
        has_characters = all(map(self.text.__contains__, hint))
        return has_characters and bool(self._seen[_hint_hashes(hint)].all())

    @cached_property
    def _seen(self) -> NDArray[np.bool_]:
        seen = np.zeros(1 << _BITS, bool)
        seen[_hashes(self.text)] = True
        return seen


def _hashes(text: str) -> NDArray[np.uint32]:
    """A hash of every four characters in a row."""
    data = text.encode("ascii", "replace")
    fours: NDArray[np.uint32] = np.ndarray(max(len(data) - 3, 0), np.uint32, data, strides=(1,))
    return fours * np.uint32(2_654_435_761) >> np.uint32(32 - _BITS)


_hint_hashes = cache(_hashes)
