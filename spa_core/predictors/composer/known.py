"""The lines that were learned, with their words, and which of them may be offered whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.composer.safety import destructive_length
from spa_core.predictors.composer.signs import (
    FAILED,
    MARKED_FAILED,
    NOT_FOUND,
    SUCCEEDED,
    is_command_line,
)
from spa_core.predictors.composer.text import BLANK, LONGEST, is_in_names, mixed
from spa_core.predictors.event import NOTHING
from spa_core.predictors.keystrokes import descend_text, word_end
from spa_core.predictors.structures.index import (
    MISSING,
    Index,
    find,
    find_value,
    index_has_room,
    insert,
    new_index,
)
from spa_core.predictors.structures.lines import (
    NO_NODE,
    TOP,
    Lines,
    empty_tree,
    is_newer,
    is_under,
    lines_have_room,
    new_lines,
    next_node,
    node_after,
    note_use,
    text_of,
    with_texts,
)
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    can_hold,
    enlarged,
    in_use,
    new_pool,
    record,
    take_up_to,
)

_FACTS = np.dtype(
    [
        ("earliest", "i4"),  # how much must be typed before it is offered
        ("command", "i4"),  # the hash of its first word
        ("ending", "u1"),  # of its latest run
        ("has_sign", "?"),  # of being a command line
    ],
    align=True,
)
_TOTALS = np.dtype([("lines", "i8"), ("signs", "i8")])
# What is counted for a word's hash: the lines that have it as a word, or as a word's beginning; and
# the lines whose command it is, and was not found, or was.
_AS_WORD, _AS_PART, _AS_MISSING_COMMAND, _AS_FOUND_COMMAND = range(4)
NEW, PART, WHOLE = range(3)
FAILED_WEIGHT = 0.25
"""What is left of the chance of a line that failed."""
_LINES_PER_SIGN = 5  # so that one "open settings.json" does not make a menu a shell


class Known(NamedTuple):
    """The learned lines. It is rebuilt from their texts, endings and order, and never saved."""

    lines: Lines
    """A node's note is the least `earliest` under it."""
    facts: Pool
    """For each action."""
    words: Index
    totals: Record
    """How many lines have several words, and how many of those have a sign or an exit status."""


def new_known(endings: Sequence[int] | Array = ()) -> Known:
    """Without any line. `endings` are those of the first actions that will be added."""
    facts = new_pool(_FACTS, len(endings))
    in_use(facts)["ending"] = endings
    return Known(new_lines(), facts, new_index(), record(_TOTALS))


def with_actions(known: Known, actions: Sequence[str]) -> Known:
    """The same, with the texts of the next so many actions."""
    first = int(known.lines.actions.fill["used"])
    stop = first + len(actions)
    facts = known.facts if can_hold(known.facts, stop) else enlarged(known.facts)
    take_up_to(facts, stop - 1)
    facts.items["has_sign"][first:stop] = list(map(is_command_line, actions))
    return known._replace(lines=with_texts(known.lines, actions), facts=facts)


def emptied(known: Known) -> Known:
    """With the same texts and endings, but no line noted. The old one is of no more use."""
    empty_tree(known.lines)
    return known._replace(words=new_index(), totals=record(_TOTALS))


@kernel
def known_has_room(known: Known) -> bool:
    """Whether one more line can be noted."""
    return lines_have_room(known.lines) & index_has_room(known.words, LONGEST + 2)


@kernel
def _hash(text: Array, start: int, stop: int) -> int:
    own = 0
    for place in range(start, stop):
        own = own if text[place] == BLANK else int(mixed(own, text[place]))
    return own


@kernel
def _add(words: Index, word: int, use: int, change: int) -> None:
    entry = find(words, word, use)
    if entry == MISSING:
        entry = insert(words, word, use, 0)
    words.entries.items[entry]["value"] = int(words.entries.items[entry]["value"]) + change


@kernel
def _count(known: Known, action: int, change: int) -> None:
    """Add a line to the counts, or take it out."""
    text, facts = text_of(known.lines, action), known.facts.items[action]
    ending, word = facts["ending"], 0
    if ending >= SUCCEEDED:
        use = _AS_MISSING_COMMAND if ending == NOT_FOUND else _AS_FOUND_COMMAND
        _add(known.words, facts["command"], use, change)
    if word_end(text, 0, len(text)) < len(text):
        known.totals["lines"] += change
        known.totals["signs"] += change * int(facts["has_sign"] or ending >= SUCCEEDED)
    for place in range(min(len(text), LONGEST) if ending != NOT_FOUND else 0):
        word = 0 if text[place] == BLANK else int(mixed(word, text[place]))
        following = int(text[place + 1]) if place + 1 < len(text) else BLANK
        if word and not is_in_names(following):
            _add(known.words, word, _AS_WORD if following == BLANK else _AS_PART, change)


@kernel
def note_line(known: Known, action: int, last_seen: int, ending: int) -> None:
    """Note when an action with some text was last learned, and how it ended."""
    text, facts = text_of(known.lines, action), known.facts.items[action]
    is_new = known.lines.actions.items[action]["node"] == NO_NODE
    note_use(known.lines, action, last_seen)
    if is_new:
        facts["earliest"] = destructive_length(text, len(text))
        facts["command"] = _hash(text, 0, word_end(text, 0, len(text)))
        node = int(known.lines.actions.items[action]["node"])
        while node != NO_NODE:
            item = known.lines.nodes.items[node]
            if item["note"] == NOTHING or facts["earliest"] < item["note"]:
                item["note"] = facts["earliest"]
            node = int(item["parent"])
    elif ending == facts["ending"]:
        return
    else:
        _count(known, action, -1)
    facts["ending"] = ending
    _count(known, action, 1)


@kernel
def are_command_lines(known: Known) -> bool:
    """Whether enough of the lines have signs of being command lines."""
    return bool(_LINES_PER_SIGN * known.totals["signs"] >= known.totals["lines"])


@kernel
def has_failed(known: Known, action: int) -> bool:
    """Whether its latest run was found, but failed."""
    return int(known.facts.items[action]["ending"]) in (FAILED, MARKED_FAILED)


@kernel
def _is_missing(known: Known, command: int) -> bool:
    is_missing = find_value(known.words, command, _AS_MISSING_COMMAND) > 0
    return is_missing and find_value(known.words, command, _AS_FOUND_COMMAND) == 0


@kernel
def was_not_found(known: Known, action: int) -> bool:
    """Whether its latest run was not found, or no line with its command has been."""
    facts = known.facts.items[action]
    return facts["ending"] == NOT_FOUND or _is_missing(known, facts["command"])


@kernel
def kind_of_word(known: Known, text: Array, start: int, stop: int) -> int:
    """WHOLE if a learned line has this word, PART if one only begins so, or else NEW."""
    word = _hash(text, start, stop)
    if start == 0 and _is_missing(known, word):
        return NEW
    if find_value(known.words, word, _AS_WORD) > 0:
        return WHOLE
    return PART if find_value(known.words, word, _AS_PART) > 0 else NEW


@kernel
def node_of(known: Known, text: Array, stop: int) -> int:
    """The node under which are the learned lines that continue a text's first characters."""
    return descend_text(known.lines, TOP, text, 0, stop)


@kernel
def line_with_text(known: Known, text: Array, stop: int) -> int:
    """The learned action whose text this is, or NOTHING."""
    lines, node = known.lines, node_of(known, text, stop - 1)
    is_whole = node != NO_NODE and lines.nodes.items[node]["depth"] == stop - 1
    action = int(lines.nodes.items[node]["action"]) if is_whole else NOTHING
    while action != NOTHING and text_of(lines, action)[stop - 1] != text[stop - 1]:
        action = int(lines.actions.items[action]["next"])
    return action


@kernel
def may_offer(known: Known, action: int, typed: int) -> bool:
    """Whether a learned line may be offered when so many of its characters are typed."""
    return typed >= known.facts.items[action]["earliest"] and not was_not_found(known, action)


@kernel
def are_held_back(known: Known, node: int, typed: int) -> bool:
    """Whether a node has lines, but too little is typed for any of them to be offered."""
    return bool(node != NO_NODE and typed < known.lines.nodes.items[node]["note"])


@kernel
def likeliest_match(known: Known, likeliest: Array, node: int, typed: int) -> int:
    """The best of the likeliest lines that is under `node` and may be offered, or NOTHING."""
    best, chance = NOTHING, 0.0
    for rank in range(len(likeliest) if node != NO_NODE else 0):
        action, own = int(likeliest[rank]["action"]), float(likeliest[rank]["probability"])
        own *= FAILED_WEIGHT if own > 0 and has_failed(known, action) else 1.0
        if own > chance and is_under(known.lines, action, node) and may_offer(known, action, typed):
            best, chance = action, own
    return best


@kernel
def _is_better(known: Known, action: int, best: int) -> bool:
    if best == NOTHING or has_failed(known, action) != has_failed(known, best):
        return best == NOTHING or has_failed(known, best)
    return is_newer(known.lines, action, best)


@kernel
def newest_match(known: Known, top: int, typed: int) -> int:
    """The newest line under `top` that may be offered, or NOTHING. Failed lines come last."""
    lines, best, node = known.lines, NOTHING, top
    while node != NO_NODE:
        item = lines.nodes.items[node]
        newest = int(item["newest"])
        is_settled = newest == NOTHING or typed < item["note"]
        if not is_settled and best != NOTHING and not has_failed(known, best):
            is_settled = not is_newer(lines, newest, best)
        if not is_settled and may_offer(known, newest, typed) and not has_failed(known, newest):
            best, is_settled = newest, True
        action = NOTHING if is_settled else int(item["action"])
        while action != NOTHING:
            if may_offer(known, action, typed) and _is_better(known, action, best):
                best = action
            action = int(lines.actions.items[action]["next"])
        node = node_after(lines, node, top) if is_settled else next_node(lines, node, top)
    return best


@kernel
def best_match(known: Known, likeliest: Array, node: int, typed: int) -> int:
    """The likeliest match, or else the newest."""
    listed = likeliest_match(known, likeliest, node, typed)
    return listed if listed != NOTHING else newest_match(known, node, typed)
