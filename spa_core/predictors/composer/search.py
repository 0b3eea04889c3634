"""The kernels that put a suggestion together piece by piece, and that learn and type lines.

One key takes a suggestion's first word, and one takes all of it. So the first word is chosen for
the keys that it is expected to save, and after it the likeliest pieces follow, which costs nothing.
"""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, kernel
from spa_core.predictors.composer.choice import (
    BEFORE,
    LIKELIEST,
    TURN,
    Chooser,
    choose,
    correct,
    count_piece,
    counts_have_room,
    extend,
)
from spa_core.predictors.composer.known import (
    Known,
    are_command_lines,
    best_match,
    known_has_room,
    likeliest_match,
    line_with_text,
    new_known,
    newest_match,
    node_of,
    note_line,
    was_not_found,
)
from spa_core.predictors.composer.safety import is_unfinished
from spa_core.predictors.composer.saving import START, started_chooser
from spa_core.predictors.composer.signs import NO_STATUS, NOT_FOUND, SUCCEEDED
from spa_core.predictors.composer.text import (
    EMPTY,
    LONGEST,
    TYPED_LINE,
    length_of,
    line_of,
    mixed,
    shortened,
    split,
    text_has_room,
)
from spa_core.predictors.composer.words import ROOT, Search, ancestor, new_search, next_word
from spa_core.predictors.event import NOTHING
from spa_core.predictors.keystrokes import COMPOSED, agreement, key_counter, text_or_empty
from spa_core.predictors.structures.candidates import KEYS, LISTED
from spa_core.predictors.structures.lines import NO_NODE, text_of
from spa_core.predictors.structures.pool import Record, record

NOTE, COUNT, TRAIN, TYPE, SUGGEST, EXPLAIN, FIT = (1 << bit for bit in range(7))
"""A turn's tasks: note that its action is the newest, count its pieces, train the network on it,
count the keys that enter it, continue the typed text, and say why. FIT lets training see the
likeliest lines, which only the script that fits the starting weights has at hand."""
AUTO, NEVER, ALWAYS = -1, 0, 1
"""When lines are composed. AUTO goes by whether they look like command lines."""

_LEAST_CHANCE = 0.02  # of the words after the first, together
# A second word need only be so likely, beside the line's end: one key still takes the first.
_SECOND_WORD = 0.5
# The savings that a guess must beat if a line matches that the counts lack, such as a base's.
_OLD_LINE, _LIKELY_LINE = 0.3, 100.0
REASON = np.dtype([("end", "i8"), ("chance", "f8"), ("feature", "i8")])
_STATUS = np.dtype(
    [(name, "i8") for name in ("suggested", "shown", "reasons", "most_followers", "compose")]
)


class Tables(NamedTuple):
    """What a composer has learned, and its working memory."""

    chooser: Chooser
    known: Known
    search: Search
    reasons: Array
    status: Record


def new_tables(chooser: Chooser, start: Record, most_followers: int, compose: int) -> Tables:
    """The tables around a chooser, with the constants of a START record."""
    chooser.net["rate"] = start["rate"]
    status = record(_STATUS, most_followers=most_followers, compose=compose)
    return Tables(chooser, new_known(), new_search(start), np.zeros(LONGEST + 2, REASON), status)


# Suggesting

_Suggester = tuple[Tables, Record, Array, Record, Array]
"""The tables, a turn, its likeliest lines, and the line that is typed: in pieces, and as text."""


@kernel
def _follow(chooser: Chooser, line: Record, typed: int) -> tuple[int, int, int]:
    """Put a line's first characters on the path, but for their last piece.

    Returns that piece's depth, and as much of its separator and name as is typed.
    """
    text, depth = chooser.text, 0
    while True:
        piece, left = text.pieces.items[line["first_piece"] + depth], typed
        left -= chooser.path[depth]["end"]
        separator = length_of(text, piece["separator"])
        if left <= separator + length_of(text, piece["name"]):
            name = shortened(text, piece["name"], left - separator)
            return depth, shortened(text, piece["separator"], left) if left else EMPTY, name
        extend(chooser, depth, piece["separator"], piece["name"])
        depth += 1


@kernel
def _note_reasons(tables: Tables, word: int) -> None:
    search, status = tables.search, tables.status
    for depth in range(search.branches[ROOT]["depth"], search.branches[word]["depth"]):
        branch = search.branches[ancestor(search, word, depth + 1)]
        reason = tables.reasons[status["reasons"]]
        reason["end"], reason["feature"] = branch["end"], branch["feature"]
        reason["chance"] = branch["own_chance"]
        status["reasons"] += 1


@kernel
def _compose(
    tables: Tables,
    turn: Record,
    likeliest: Array,
    line: Record,
    source: Array,
    typed: int,
    rival: float,
) -> int:
    """Continue a line's `typed` characters. Returns COMPOSED, a learned line, or NOTHING.

    If no counted line begins as typed, the first word must save more keys than `rival`. The rest of
    `source` never changes what is suggested. It only ends the search once a word is wrong, since no
    key can take what follows that.
    """
    chooser, search, status = tables.chooser, tables.search, tables.status
    depth, separator, name = _follow(chooser, line, typed)
    for place in range(typed):
        search.shown[place] = source[place]
    end, chance, stake, status["shown"] = typed, 1.0, _SECOND_WORD, typed
    search.state["explains"] = turn["tasks"] & EXPLAIN
    while True:
        word = next_word(
            search, chooser, tables.known, turn, likeliest, depth, separator, name, typed
        )
        worth, branch = search.state["worth"], search.branches[word]
        if word == ROOT:
            break
        if end == typed:
            if typed > 0 and not search.state["is_familiar"] and worth <= rival:
                break
        elif status["shown"] == end:
            chance *= worth
            if worth <= search.state["ending"] * stake or chance < _LEAST_CHANCE:
                break
            stake = 1.0
        if search.state["line"] != NOTHING:
            return int(search.state["line"])
        end, depth, separator, name = int(branch["end"]), int(branch["depth"]), EMPTY, EMPTY
        if turn["tasks"] & EXPLAIN:
            _note_reasons(tables, word)
        if not is_unfinished(search.shown, end):
            status["shown"] = end
            if turn["tasks"] & TYPE and agreement(search.shown[:end], source, typed) < end:
                break
        if branch["name"] == EMPTY:
            break
    return COMPOSED if status["shown"] > typed else NOTHING


@kernel
def _suggest(suggester: _Suggester, typed: int, node: int) -> int:
    """An action, COMPOSED or NOTHING, for a line's `typed` characters, whose node is given.

    What is a learned line already is continued only by a longer one that is not destructive.
    """
    tables, turn, likeliest, line, source = suggester
    known, status = tables.known, tables.status
    if typed > 0 and typed <= LONGEST and line_with_text(known, source, typed) != NOTHING:
        return best_match(known, likeliest, node, 0)
    listed = likeliest_match(known, likeliest, node, typed)
    is_too_long = listed != NOTHING and known.lines.actions.items[listed]["length"] > LONGEST
    compose = status["compose"]
    composes = compose == ALWAYS or (compose == AUTO and are_command_lines(known))
    if composes and typed <= line["readable"] and not is_too_long:
        rival = 0.0
        if node != NO_NODE:
            rival = _OLD_LINE if listed == NOTHING else _LIKELY_LINE
        suggested = _compose(tables, turn, likeliest, line, source, typed, rival)
        if suggested != NOTHING:
            return suggested
    return listed if listed != NOTHING else newest_match(known, node, typed)


@kernel
def _suggest_text(suggester: _Suggester, typed: int, node: int) -> tuple[int, Array, bool]:
    tables, suggested = suggester[0], _suggest(suggester, typed, node)
    if suggested == COMPOSED:
        return suggested, tables.search.shown[: tables.status["shown"]], False
    return suggested, text_or_empty(tables.known.lines, suggested), False


_count_keys = key_counter(_suggest_text)


# Learning


@kernel
def _learn(chooser: Chooser, turn: Record, likeliest: Array) -> None:
    """Train on a turn's line and count it, as its tasks say."""
    text = chooser.text
    line = line_of(text, turn["action"])
    for depth in range(line["pieces"]):
        piece = text.pieces.items[line["first_piece"] + depth]
        separator, name = int(piece["separator"]), int(piece["name"])
        extend(chooser, depth, separator, name)
        # Each piece is chosen with nothing typed, and with a drawn number of characters. The draw
        # ignores what was suggested, or the network would learn to drop a suggestion not taken.
        draw, before = int(mixed(turn["clock"], depth)) >> 8, length_of(text, separator)
        drawn = 1 + (draw & 1) + (draw >> 1 & 3) * (draw >> 3 & 1)  # 1 to 5, and mostly 1 or 2
        for attempt in range(2):
            typed = drawn if attempt else 0
            if turn["tasks"] & TRAIN and typed <= before + length_of(text, name):
                start = shortened(text, separator, typed) if typed else EMPTY
                begun = shortened(text, name, typed - before)
                choose(chooser, turn, likeliest, depth, start, begun)
                correct(chooser, separator, name)
    for depth in range(line["pieces"]):
        count_piece(chooser, turn, depth)


@kernel
def is_full(tables: Tables) -> bool:
    """Whether it has to forget. A name's character takes about as much room as a follower."""
    size = tables.chooser.followers.fill["used"] + tables.chooser.net["characters"]
    return bool(size > tables.status["most_followers"])


@kernel
def _prepare(tables: Tables, turn: Record, likeliest: Array) -> bool:
    """Split the lines that a turn reads. False if a pool ran short."""
    text = tables.chooser.text
    for place in range(1 + BEFORE + len(likeliest)):
        action = int(turn["action"])
        if place > BEFORE:
            listed = likeliest[place - 1 - BEFORE]
            action = int(listed["action"]) if listed["probability"] > 0 else NOTHING
        elif place > 0:
            action = int(turn["before"][place - 1])
        if action != NOTHING and not line_of(text, action)["is_split"]:
            if not text_has_room(text):
                return False
            source = text_of(tables.known.lines, action)
            split(text, line_of(text, action), source)
    return counts_have_room(tables.chooser, line_of(text, turn["action"])["pieces"])


@kernel
def _drop_not_found(known: Known, turn: Record, likeliest: Array) -> None:
    """Take the lines that were not found out of what a turn reads."""
    for back in range(BEFORE):
        action = turn["before"][back]
        if action != NOTHING and known.facts.items[action]["ending"] == NOT_FOUND:
            turn["before"][back] = NOTHING
    for rank in range(len(likeliest)):
        listed = likeliest[rank]
        if listed["probability"] > 0 and was_not_found(known, listed["action"]):
            listed["probability"] = 0.0


def _play(tables: Tables, turns: Array, lists: Array, typed: Array, keys: Array, start: int) -> int:
    """Do each turn's tasks, with its likeliest lines in `lists`. It may change both arrays.

    Returns the index at which a pool ran short or the counts were full, or past the last.
    """
    text, known, status = tables.chooser.text, tables.known, tables.status
    for index in range(start, len(turns)):
        turn = turns[index]
        tasks, action, ending = int(turn["tasks"]), int(turn["action"]), int(turn["ending"])
        likeliest = lists[min(index, len(lists) - 1)]
        if is_full(tables) or not known_has_room(known):
            return index
        if tasks != NOTE and not (_prepare(tables, turn, likeliest) and text_has_room(text)):
            return index
        if tasks == 0:
            continue
        _drop_not_found(known, turn, likeliest)
        if tasks & SUGGEST:
            line, status["reasons"] = text.lines.items[TYPED_LINE], 0
            split(text, line, typed)
            suggester = tables, turn, likeliest, line, typed[:]
            status["suggested"] = _suggest(suggester, len(typed), node_of(known, typed, len(typed)))
            continue
        source = text_of(known.lines, action)
        if tasks & TYPE:
            suggester = tables, turn, likeliest, line_of(text, action), source
            _count_keys(suggester, known.lines, source, keys[index])
        if tasks & COUNT and ending in (NO_STATUS, SUCCEEDED):
            _learn(tables.chooser, turn, likeliest[: LIKELIEST if tasks & FIT else 0])
        if tasks & NOTE and len(source):
            note_line(known, action, turn["clock"], ending)
    return len(turns)


NO_LIKELIEST = np.zeros((1, LIKELIEST), LISTED)
NO_TEXT = np.zeros(0, np.uint32)


def _example() -> tuple[object, ...]:
    tables = new_tables(started_chooser(record(START)), record(START), 0, 0)
    return tables, np.zeros(0, TURN), NO_LIKELIEST, NO_TEXT, np.zeros(0, KEYS), 0


PROGRAM = Program(f"{__name__}:PROGRAM", _play, _example)
