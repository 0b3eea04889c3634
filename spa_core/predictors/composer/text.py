"""Lines as the composer reads them: in pieces, each of which is a separator and then a name.

`cc -o a.out` has the pieces `cc`, ` -o`, ` a` and `.out`, and then one for its end. Separators and
names are *strings*: nodes of one tree of characters, so that whatever starts one is a string too.
"""

from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.structures.index import (
    MISSING,
    Index,
    find,
    index_has_room,
    index_of,
    insert,
)
from spa_core.predictors.structures.pool import Pool, Record, has_room, in_use, new_pool, take

LONGEST = 256
"""Characters. A longer line is only ever offered whole."""
BLANK = ord(" ")
EMPTY, END, SPACE = range(3)
"""The strings that every text begins with. END is the separator of a line's last piece."""
COMMAND, FIRST_ARGUMENT, LAST_ARGUMENT, ELSEWHERE = range(4)
"""Where a piece stands in its line: at the start of one of these words, or elsewhere."""

_STRING = np.dtype(
    [
        *((name, "u4") for name in ("length", "hash", "initial")),
        # What was learned of it as a name: how often, and when, where and how it last came.
        *((name, "u4") for name in ("uses", "commands", "clock", "state", "command", "separator")),
        # Working memory, which holds while the stamp is that of the latest choice.
        *((name, "u4") for name in ("role_stamp", "role", "option_stamp", "option")),
    ]
)
_PIECE = np.dtype([("separator", "u4"), ("name", "u4"), ("place", "u4")])
_LINE = np.dtype(
    [
        ("is_split", "?"),
        ("readable", "i4"),  # characters that were split; if not all, the line is not composed from
        ("first_piece", "i4"),
        ("pieces", "i4"),  # none if it is not composed from
        ("hash", "i4"),
        ("command", "i4"),  # the hash of its first piece
    ],
    align=True,
)
TYPED_LINE, FIRST_ACTION = 0, 2
"""Places in `Text.lines`. Between them is the empty line that stands for NOTHING."""


class Text(NamedTuple):
    """Lines, and the pieces of those that have been split."""

    lines: Pool
    pieces: Pool
    strings: Pool
    tree: Index
    """A string and a character lead to the entry that has the longer string's number."""


def new_text(parents: Array, characters: Array) -> Text:
    """A text in which no line is split. Each string after SPACE is its parent and a character."""
    parents, characters = np.append([EMPTY] * 3, parents), np.append([0, -1, BLANK], characters)
    strings = new_pool(_STRING, len(parents))
    made, level = in_use(strings), np.arange(len(parents)) == EMPTY
    made["hash"][END] = END
    for length in range(1, LONGEST + 1):
        level = level[parents] & (np.arange(len(parents)) >= SPACE)
        if not len(own := np.flatnonzero(level)):
            break
        made["length"][own] = length
        made["hash"][own] = mixed(made["hash"][parents[own]], characters[own])
        made["initial"][own] = made["initial"][parents[own]] if length > 1 else characters[own]
    tree = index_of(parents[END:], characters[END:], 0)
    return Text(new_pool(_LINE, FIRST_ACTION), new_pool(_PIECE), strings, tree)


@kernel
def mixed(first: Any, second: Any) -> Any:
    """A hash of two hashes, all three of 31 bits."""
    product = (np.int64(first) ^ 0x2545F491) * 0x5BD1E995 + np.int64(second) * 0x1B873593
    return (product ^ (product >> 29)) & 0x7FFFFFFF


@kernel
def piece_hash(text: Text, separator: int, name: int) -> int:
    """Equal for equal pieces, whatever the strings' numbers."""
    return int(mixed(text.strings.items[separator]["hash"], text.strings.items[name]["hash"]))


@kernel
def text_has_room(text: Text) -> bool:
    """Whether one more line can be split."""
    fits = has_room(text.pieces, LONGEST + 1) & has_room(text.strings, LONGEST)
    return fits & index_has_room(text.tree, LONGEST)


@kernel
def is_in_names(character: int) -> bool:
    """Whether it is a letter or a digit. All that is not ASCII counts as a letter."""
    return bool(character > 127 or 97 <= (character | 32) <= 122 or 48 <= character <= 57)


@kernel
def _read(text: Text, source: Array, first: int, stop: int, is_name: bool) -> int:
    """The string of the name or separator that begins at `first`."""
    string, at = EMPTY, first
    while at < stop and is_in_names(source[at]) == is_name:
        character = int(source[at])
        longer = find(text.tree, string, character)
        at += 1
        if longer == MISSING:
            longer = insert(text.tree, string, character, 0)
            item = text.strings.items[take(text.strings, 1)]
            item["hash"] = mixed(text.strings.items[string]["hash"], character)
            item["length"], item["initial"] = at - first, source[first]
        string = longer
    return string


@kernel
def split(text: Text, line: Record, source: Array) -> None:
    """Make the pieces of a line that has these code points."""
    line["is_split"], at, stop = True, 0, min(len(source), LONGEST)
    first, words, last_word, whole = int(text.pieces.fill["used"]), 0, -1, 0
    while at < stop:
        separator = _read(text, source, at, stop, False)
        name = _read(text, source, at + length_of(text, separator), stop, True)
        at += length_of(text, separator) + length_of(text, name)
        number = take(text.pieces, 1)
        piece = text.pieces.items[number]
        piece["separator"], piece["name"], piece["place"] = separator, name, ELSEWHERE
        whole = mixed(whole, piece_hash(text, separator, name))
        if number == first:
            piece["place"], line["command"] = COMMAND, whole
        elif starts_word(text, separator):
            words, last_word = words + 1, number
            piece["place"] = FIRST_ARGUMENT if words == 1 else ELSEWHERE
    if words > 1:
        text.pieces.items[last_word]["place"] = LAST_ARGUMENT
    text.pieces.items[take(text.pieces, 1)]["separator"] = END
    line["first_piece"], line["hash"], line["readable"] = first, whole, stop
    line["pieces"] = text.pieces.fill["used"] - first if 0 < stop == len(source) else 0


@kernel
def line_of(text: Text, action: int) -> Record:
    """An action's line, which may not be split yet."""
    return text.lines.items[np.uint32(action + FIRST_ACTION)]


@kernel
def length_of(text: Text, string: int) -> int:
    """A string's length in characters."""
    return int(text.strings.items[string]["length"])


@kernel
def starts_word(text: Text, separator: int) -> bool:
    """Whether a piece with this separator begins with a space."""
    return bool(text.strings.items[separator]["initial"] == BLANK)


@kernel
def shortened(text: Text, string: int, length: int) -> int:
    """The string of another's first so many characters."""
    start = int(string)
    for _ in range(length_of(text, string) - max(length, 0)):
        start = int(text.tree.entries.items[start]["parent"])
    return start


@kernel
def begins_with(text: Text, string: int, start: int) -> bool:
    """Whether one string begins with another."""
    if start == EMPTY:
        return True
    if text.strings.items[string]["initial"] != text.strings.items[start]["initial"]:
        return False
    length = length_of(text, start)
    return length == 1 or shortened(text, string, length) == start


@kernel
def write(text: Text, string: int, target: Array, at: int) -> int:
    """Write a string's code points from `at` on, and return where they end."""
    end, rest = at + length_of(text, string), int(string)
    for place in range(end - 1, at - 1, -1):
        entry = text.tree.entries.items[rest]
        target[place], rest = entry["symbol"], int(entry["parent"])
    return end
