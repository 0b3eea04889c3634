"""The search for a suggestion's next word, among the pieces that the chooser offers.

It gives only whole words. It never makes a line destructive, and it moves no random-looking name.
"""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.composer.choice import (
    BEFORE,
    IN_LINE,
    UNSEEN,
    Chooser,
    choose,
    extend,
    strongest_reason,
)
from spa_core.predictors.composer.known import (
    FAILED_WEIGHT,
    NEW,
    PART,
    WHOLE,
    Known,
    are_held_back,
    best_match,
    has_failed,
    kind_of_word,
    line_with_text,
    may_offer,
    newest_match,
    node_of,
    was_not_found,
)
from spa_core.predictors.composer.safety import begins_command, destructive_length, looks_random
from spa_core.predictors.composer.text import (
    BLANK,
    EMPTY,
    END,
    LONGEST,
    is_in_names,
    length_of,
    starts_word,
    write,
)
from spa_core.predictors.event import NOTHING
from spa_core.predictors.keystrokes import word_end
from spa_core.predictors.structures.lines import NO_NODE, descend, text_of
from spa_core.predictors.structures.pool import Record, record

ROOT = 0
_MOST_BRANCHES, _MOST_EXPANDED = 64, 12
_LEAST_PROMISE = 0.02
# The least chances that are accepted:
_LEAST_FIRST = 0.02  # for a suggestion's first word
_LEAST_UNUSUAL = 0.05  # for a name that its command never had
_LEAST_BEGUN = 0.3  # for a partly typed name after a command that was never learned
_LEAST_CLOSING = 0.5  # for a word to end, if that word was never seen
_LEAST_CUTTING = 0.04  # for a known word to end, if in learned lines that begin so it goes on
_BRANCH = np.dtype(
    [
        *((name, "i8") for name in ("parent", "depth", "separator", "name", "end", "feature")),
        ("own_chance", "f8"),  # of its last piece
        ("chance", "f8"),  # of all its pieces
        ("promise", "f8"),  # about the most that it can be worth; 0 once it has been looked at
    ]
)
_STATE = np.dtype(
    [
        *((name, "i8") for name in ("branches", "explains", "is_familiar", "line")),
        ("worth", "f8"),  # of the word that was found
        ("ending", "f8"),  # the chance that the line ends before it
    ]
)


class Search(NamedTuple):
    """Working memory. A *branch* is the beginning of a word: its parent, and one more piece."""

    branches: Array
    shown: Array
    """The line that is being composed, as code points."""
    gains: Array
    """By its length: the keys that a right word saves."""
    state: Record


def new_search(start: Record) -> Search:
    """A search with the constants of a START record."""
    gains = np.append([0, start["single"]], np.arange(1, 2 * LONGEST) ** start["growth"])
    return Search(np.zeros(_MOST_BRANCHES, _BRANCH), np.zeros(LONGEST, "u4"), gains, record(_STATE))


@kernel
def _put_on_path(search: Search, chooser: Chooser, number: int) -> None:
    """Make a branch the end of the chooser's path, and of `shown`."""
    branches = search.branches
    for depth in range(branches[ROOT]["depth"], branches[number]["depth"]):
        branch = branches[ancestor(search, number, depth + 1)]
        extend(chooser, depth, branch["separator"], branch["name"])
        end = write(chooser.text, branch["separator"], search.shown, chooser.path[depth]["end"])
        write(chooser.text, branch["name"], search.shown, end)


@kernel
def ancestor(search: Search, number: int, depth: int) -> int:
    """The branch of this depth that another has grown from, or that one itself."""
    found = int(number)
    while search.branches[found]["depth"] > depth:
        found = int(search.branches[found]["parent"])
    return found


@kernel
def _word_start(text: Array, end: int) -> int:
    start = int(end)
    while start > 0 and text[start - 1] != BLANK:
        start -= 1
    return start


@kernel
def _kind_in(other: Array, shown: Array, start: int, end: int) -> int:
    """What a word is among the arguments of another line."""
    kind = NEW
    for first in range(1, min(len(other), LONGEST) - (end - start) + 1):
        place = 0
        while place < end - start and other[first + place] == shown[start + place]:
            place += 1
        if place == end - start and other[first - 1] == BLANK:
            is_whole = first + place == len(other) or other[first + place] == BLANK
            kind = max(kind, WHOLE if is_whole else PART)
    return kind


@kernel
def _kind(known: Known, turn: Record, shown: Array, end: int) -> int:
    """What the word that ends here is in the learned lines, or in the session's last ones."""
    start = _word_start(shown, end)
    kind = kind_of_word(known, shown, start, end)
    for back in range(BEFORE if start > 0 else 0):
        if kind != WHOLE and turn["before"][back] != NOTHING:
            other = text_of(known.lines, turn["before"][back])
            kind = max(kind, _kind_in(other, shown, start, end))
    return kind


@kernel
def _leads_to_failure(known: Known, same: int, node: int) -> bool:
    """Whether a text begins learned lines that all failed.

    `same` is the learned line with that very text, if any, and the longer ones are under `node`.
    """
    if same != NOTHING and not has_failed(known, same):
        return False
    longer = newest_match(known, node, LONGEST)
    return has_failed(known, longer) if longer != NOTHING else same != NOTHING


@kernel
def _is_repeated(shown: Array, end: int) -> bool:
    """Whether the word that ends here has a name, and has come before in the line."""
    start = _word_start(shown, end)
    return is_in_names(shown[end - 1]) and _kind_in(shown[:start], shown, start, end) == WHOLE


@kernel
def _uses(path: Array, depth: int, separator: int, name: int) -> int:
    """How often a piece is among the path's first `depth`."""
    uses = 0
    for place in range(1, depth + 1):
        uses += int(path[place]["separator"] == separator and path[place]["name"] == name)
    return uses


@kernel
def _is_supported(chooser: Chooser, option: Record) -> bool:
    """Whether there is more to be said for an option than that its name exists."""
    net = chooser.net
    if option["role"] == UNSEEN:  # it is only what has been typed
        return False
    if net["depth"] == 0:
        return bool(option["is_usual"] or chooser.text.strings.items[option["name"]]["commands"])
    if option["is_usual"] or not starts_word(chooser.text, option["separator"]):
        return True
    if net["name"] == EMPTY:
        return bool(net["knows_command"] and option["chance"] > _LEAST_UNUSUAL)
    return bool(
        net["knows_command"] or option["role"] >= IN_LINE or option["chance"] > _LEAST_BEGUN
    )


@kernel
def _branch_out(
    search: Search, chooser: Chooser, number: int, joins: bool, opens: bool, least: float
) -> float:
    """Add a branch for each option that `joins` the word or `opens` one, if it promises enough.

    Returns the chance that the word ends here.
    """
    text, net, state, parent = chooser.text, chooser.net, search.state, search.branches[number]
    depth, closing = int(parent["depth"]), 0.0
    for place in range(1, net["options"]):
        option = chooser.options[place]
        separator, name = int(option["separator"]), int(option["name"])
        is_opening = starts_word(text, separator) and net["name"] == EMPTY
        closing += option["chance"] * int(is_opening or separator == END)
        if separator == END and number == ROOT:
            state["ending"] = option["chance"]
        is_wanted = (opens if is_opening else joins) and _is_supported(chooser, option)
        end = chooser.path[depth]["end"] + length_of(text, separator) + length_of(text, name)
        if not is_wanted or separator == END or end > LONGEST:
            continue
        chance = parent["chance"] * option["chance"]
        promise = chance * search.gains[end - search.branches[ROOT]["end"] + 1]
        is_loop = not net["is_familiar"] and _uses(chooser.path, depth, separator, name) > 1
        if promise > least and state["branches"] < _MOST_BRANCHES and not is_loop:
            branch = search.branches[state["branches"]]
            state["branches"] += 1
            branch["parent"], branch["depth"], branch["end"] = number, depth + 1, end
            branch["separator"], branch["name"] = separator, name
            branch["own_chance"], branch["chance"] = option["chance"], chance
            branch["promise"] = promise
            branch["feature"] = strongest_reason(chooser, place) if state["explains"] else 0
    return closing


@kernel
def _most_promising(search: Search) -> int:
    best = ROOT
    for other in range(search.state["branches"]):
        if search.branches[other]["promise"] > search.branches[best]["promise"]:
            best = other
    return best


@kernel
def next_word(
    search: Search,
    chooser: Chooser,
    known: Known,
    turn: Record,
    likeliest: Array,
    depth: int,
    separator: int,
    name: int,
    typed: int,
) -> int:
    """The branch of the best word after the path's first `depth`, or ROOT if there is none.

    `separator` and `name` are what is typed of the next piece. The first word after the `typed`
    characters is chosen for the keys that it should save, and a later one for its chance. If the
    word looks random or makes the line destructive, `state["line"]` is a learned line that has it.
    """
    shown, state, root = search.shown, search.state, search.branches[ROOT]
    start = chooser.path[depth]["end"] + length_of(chooser.text, separator)
    start += length_of(chooser.text, name)
    best, worth, is_first = ROOT, 0.0, start == typed
    root["depth"], root["end"], root["chance"], root["promise"] = depth, start, 1.0, 1.0
    state["branches"], state["ending"], state["line"] = 1, 0.0, NOTHING
    # If all matching lines are destructive and not yet offered, a new line would be a wrong guess.
    is_held = are_held_back(known, node_of(known, shown, start), typed)
    for _ in range(_MOST_EXPANDED):
        number = _most_promising(search)
        branch, is_root = search.branches[number], number == ROOT
        if branch["promise"] <= worth:
            break
        branch["promise"], end, closing = 0.0, int(branch["end"]), 1.0
        _put_on_path(search, chooser, number)
        length = word_end(shown, start, end) - start
        kind = WHOLE if is_root else _kind(known, turn, shown, end)
        if is_root or branch["name"] != EMPTY:
            own_separator, own_name = (separator, name) if is_root else (EMPTY, EMPTY)
            choose(chooser, turn, likeliest, branch["depth"], own_separator, own_name)
            if is_root:
                state["is_familiar"] = chooser.net["is_familiar"]
            joins, opens = is_first or not is_root, length == 0 and kind == WHOLE
            closing = _branch_out(search, chooser, number, joins, opens, max(worth, _LEAST_PROMISE))
        own = branch["chance"] * (search.gains[length] if is_first else closing)
        if length == 0 or own <= worth or (is_first and branch["chance"] < _LEAST_FIRST):
            continue
        is_new = kind == NEW and closing > _LEAST_CLOSING and _word_start(shown, end) > 0
        if not (kind == WHOLE or is_new):
            continue
        line, same, node = NOTHING, line_with_text(known, shown, end), node_of(known, shown, end)
        is_learned = same != NOTHING or node != NO_NODE
        ends_word = same != NOTHING or descend(known.lines, node, end, BLANK) != NO_NODE
        if is_learned and not ends_word and closing < _LEAST_CUTTING:
            continue
        if not is_learned and (is_held or _is_repeated(shown, end)):
            continue
        if is_held and begins_command(shown, start, end):
            continue
        if same != NOTHING and was_not_found(known, same):
            continue
        own *= FAILED_WEIGHT if _leads_to_failure(known, same, node) else 1.0
        if own <= worth:
            continue
        if destructive_length(shown, end) or looks_random(shown, _word_start(shown, start), end):
            is_offered = same != NOTHING and may_offer(known, same, typed)
            line = same if is_offered else best_match(known, likeliest, node, typed)
            if line == NOTHING:
                continue
        best, worth, state["line"] = number, own, line
    state["worth"] = worth
    _put_on_path(search, chooser, best)
    return best
