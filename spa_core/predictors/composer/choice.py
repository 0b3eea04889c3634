"""The chances of a line's next piece, of which some characters may be typed already.

The *options* come from counts of pieces in several contexts, from the session's last lines and from
the likeliest lines. A small network scores each, beside the option that it is something else.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.composer.text import (
    COMMAND,
    EMPTY,
    END,
    LONGEST,
    SPACE,
    Text,
    begins_with,
    length_of,
    line_of,
    mixed,
    piece_hash,
    shortened,
    starts_word,
)
from spa_core.predictors.structures.index import MISSING, Index, find, index_has_room, insert
from spa_core.predictors.structures.pool import Pool, Record, has_room, in_use, record, take
from spa_core.predictors.structures.softmax import highest, softmax

BEFORE = 3
"""How many of a session's last lines are read."""
LIKELIEST = 16
"""How many of the model's likeliest lines are read."""
TURN = np.dtype(
    [
        ("action", "i4"),
        ("state", "i4"),
        ("before", "i4", BEFORE),  # the session's actions, latest first; NOTHING before its start
        ("clock", "i4"),  # how many lines were learned before it, plus one
        ("ending", "i4"),  # see `signs`
        ("tasks", "i4"),  # see `search`
    ]
)
"""A line, and where it was typed."""

# The contexts. Saved counts and the starting weights rely on these numbers.
# The first ones count pieces. "Here" is after the same start of a line.
_HERE, _HERE_AFTER_LINE, _HERE_AFTER_TWO_LINES, _HERE_IN_STATE = range(4)
_HERE_AFTER_COMMAND, _HERE_AFTER_TWO_COMMANDS, _AFTER_NAME, _AFTER_TWO_NAMES = range(4, 8)
_AT_PLACE, _AT_PLACE_IN_STATE, _AFTER_NAME_IN_COMMAND, _HERE_AFTER_ARGUMENT = range(8, 12)
# These count names, whatever their separator,
_NAMES_OF_COMMAND, _NAMES_IN_STATE, _NAMES_AFTER_ARGUMENT = range(12, 15)
# these only the names that begin as typed,
_INITIAL_HERE, _INITIAL_IN_STATE, _INITIAL, _TWO_INITIALS = range(15, 19)
# and these the roles of names. They offer no options.
_ROLES_HERE, _ROLES_AT_PLACE, _ROLES_AFTER_ROLE = range(19, 22)
_FIRST_OF_NAMES, CONTEXTS, ROLE_CONTEXTS = _NAMES_OF_COMMAND, _ROLES_HERE, 3

SOURCES = {
    _HERE: "came after this start of a line",
    _HERE_AFTER_LINE: "came here after the last line",
    _HERE_AFTER_TWO_LINES: "came here after the last two lines",
    _HERE_IN_STATE: "came here in this state",
    _HERE_AFTER_COMMAND: "came here after the last command",
    _HERE_AFTER_TWO_COMMANDS: "came here after the last two commands",
    _AFTER_NAME: "came after the previous name",
    _AFTER_TWO_NAMES: "came after the previous two names",
    _AT_PLACE: "came at this place with this command",
    _AT_PLACE_IN_STATE: "came with this command in this state",
    _AFTER_NAME_IN_COMMAND: "came after the previous name with this command",
    _HERE_AFTER_ARGUMENT: "came here when the last line had the same argument",
    _NAMES_OF_COMMAND: "is a name used with this command",
    _NAMES_IN_STATE: "is a name used in this state",
    _NAMES_AFTER_ARGUMENT: "is a name used beside the last line's argument",
    _INITIAL_HERE: "is a name that begins so, used after this start of a line",
    _INITIAL_IN_STATE: "is a name that begins so, used in this state",
    _INITIAL: "is a name that begins so",
    _TWO_INITIALS: "is a name that begins so",
}
"""By context: what it means that it offers an option."""
_OF_ANY_COMMAND = _AFTER_NAME, _AFTER_TWO_NAMES, *range(_NAMES_IN_STATE, CONTEXTS)
_OF_COMMAND = np.array([context not in _OF_ANY_COMMAND for context in range(CONTEXTS)])
"""By context: whether its options were seen with the line's own command."""
MOST_FOLLOWERS = 12  # of a context, which keeps the latest
_NO_KEY = -1  # of a context that does not apply
_FADING = 0.93  # what is left of a context's counts each time that it comes
_BLUR = 64  # lines
_DASH = ord("-")
_COPIED = 10  # pieces at the end of a line that are offered again

# A name's role says where it was last seen. After IN_LINE come four places for each line before.
UNSEEN, ENDING, OLDER, IN_LINE, IN_LAST_LINE = range(5)
ROLES = IN_LAST_LINE + 4 * BEFORE
SOMETHING_ELSE = 0

# Where each group of features begins.
_SIZES = (
    3 * CONTEXTS,  # an option's share of a context, how lately it came there, and if it was last
    CONTEXTS,  # how much each context has seen
    ROLES,
    ROLE_CONTEXTS,  # how usual the option's role is
    BEFORE + 1,  # whether it followed the previous name in one of the session's lines
    4,  # its chance among the likeliest lines
    16,  # the age of its name
    6,  # more about its name
    16,  # its shape
    24,  # how much is typed
)
IN_CONTEXT, _SEEN, _ROLE, _USUAL, FOLLOWED, LIKELY, _AGE, _NAME, _SHAPE, _TYPED, FEATURES = (
    sum(_SIZES[:group]) for group in range(len(_SIZES) + 1)
)
UNITS = 64
_OUTPUT = FEATURES
WEIGHTS = (FEATURES + 1, UNITS)
"""The shape of the weights: a row for each feature, and one for the output."""
_MOST_OPTIONS = 2 + CONTEXTS * MOST_FOLLOWERS + 2 * (BEFORE + 1) * _COPIED + LIKELIEST
_SHARED = _MOST_OPTIONS  # in place of an option, for a feature that all have

FOLLOWER = np.dtype(
    [("separator", "u4"), ("name", "u4"), ("count", "f4"), ("clock", "u4"), ("next", "u4")]
)
STEP = np.dtype([(name, "i8") for name in ("separator", "name", "hash", "words", "end")])
"""A piece of the path, with the hash, the words and the length of the line up to it."""
OPTION = np.dtype(
    [
        *((name, "u4") for name in ("separator", "name", "same_name")),
        ("is_usual", "?"),  # whether this command was seen with it, or with a name in its role
        ("role", "u1"),
        *((name, "f8") for name in ("likely", "chance")),
    ],
    align=True,
)
FEATURE = np.dtype([("option", "u2"), ("row", "u2"), ("value", "f4")])
MOST_FEATURES = 16 * _MOST_OPTIONS
NETWORK = np.dtype(
    [
        ("weights", "f4", WEIGHTS),
        ("units", "f4", (_MOST_OPTIONS + 1, UNITS)),
        ("roles", "f8", (ROLE_CONTEXTS, ROLES)),
        ("keys", "i8", CONTEXTS + ROLE_CONTEXTS),
        *((name, "i8") for name in ("options", "features", "stamp", "separator", "name", "depth")),
        ("is_familiar", "i8"),  # whether a line that begins as typed is counted
        ("knows_command", "i8"),  # whether its command was counted with any name
        ("characters", "i8"),  # in all the names that are learned
        ("rate", "f8"),
    ]
)


class Chooser(NamedTuple):
    """What was learned of pieces, and working memory for the latest choice."""

    text: Text
    contexts: Index
    """Each leads to its latest follower."""
    followers: Pool
    net: Record
    path: Array
    """The line that is being learned or composed, as STEPs. The first stands before the line."""
    options: Array
    features: Array


def new_chooser(text: Text, contexts: Index, followers: Pool, weights: Array) -> Chooser:
    """A chooser with a copy of these weights."""
    strings = in_use(text.strings)
    net = record(NETWORK, characters=strings["length"][strings["uses"] > 0].sum())
    net["weights"] = weights
    path, options = np.zeros(LONGEST + 3, STEP), np.zeros(_MOST_OPTIONS, OPTION)
    return Chooser(text, contexts, followers, net, path, options, np.zeros(MOST_FEATURES, FEATURE))


@kernel
def counts_have_room(chooser: Chooser, pieces: int) -> bool:
    """Whether a line of so many pieces can be counted."""
    extra = pieces * (CONTEXTS + ROLE_CONTEXTS)
    return index_has_room(chooser.contexts, extra) & has_room(chooser.followers, extra)


@kernel
def blurred(then: Any, now: Any) -> Any:
    """An earlier clock, rounded unless it is recent, so that files need not hold lines' order."""
    clock = np.int64(then)
    is_old = now - clock > _BLUR
    return clock - is_old * (clock % _BLUR)


@kernel
def extend(chooser: Chooser, depth: int, separator: int, name: int) -> None:
    """Make this the piece that follows the path's first `depth`."""
    text, last, step = chooser.text, chooser.path[depth], chooser.path[depth + 1]
    step["separator"], step["name"] = separator, name
    step["hash"] = mixed(last["hash"], piece_hash(text, separator, name))
    step["words"] = last["words"] + int(depth == 0 or starts_word(text, separator))
    step["end"] = last["end"] + length_of(text, separator) + length_of(text, name)


@kernel
def _set_keys(chooser: Chooser, turn: Record, depth: int, name: int) -> None:
    """Hash each context of the piece after `depth`, whose name begins with `name`."""
    text, path, keys = chooser.text, chooser.path, chooser.net["keys"]
    strings, state = text.strings.items, int(turn["state"])
    last, second = line_of(text, turn["before"][0]), line_of(text, turn["before"][1])
    step, earlier = path[depth], path[max(depth - 1, 0)]
    here, previous = int(step["hash"]), int(strings[step["name"]]["hash"])
    command = int(path[min(depth, 1)]["hash"])
    argument = 0
    if last["pieces"] > 2:
        argument = int(strings[text.pieces.items[last["first_piece"] + 1]["name"]]["hash"])
    place = mixed(command, mixed(step["words"], strings[step["separator"]]["hash"]))
    keys[_HERE] = here
    keys[_HERE_AFTER_LINE] = mixed(here, last["hash"])
    keys[_HERE_AFTER_TWO_LINES] = mixed(keys[_HERE_AFTER_LINE], second["hash"])
    keys[_HERE_IN_STATE] = mixed(here, state)
    keys[_HERE_AFTER_COMMAND] = mixed(here, last["command"])
    keys[_HERE_AFTER_TWO_COMMANDS] = mixed(keys[_HERE_AFTER_COMMAND], second["command"])
    keys[_AFTER_NAME] = previous if depth > 1 else _NO_KEY
    keys[_AFTER_TWO_NAMES] = (
        mixed(previous, strings[earlier["name"]]["hash"]) if depth > 2 else _NO_KEY
    )
    keys[_AT_PLACE] = place if depth > 1 else _NO_KEY
    keys[_AT_PLACE_IN_STATE] = mixed(place, state) if depth > 1 else _NO_KEY
    keys[_AFTER_NAME_IN_COMMAND] = mixed(command, previous) if depth > 2 else _NO_KEY
    keys[_HERE_AFTER_ARGUMENT] = mixed(here, argument) if argument else _NO_KEY
    keys[_NAMES_OF_COMMAND] = command if depth > 0 else _NO_KEY
    keys[_NAMES_IN_STATE] = state if depth > 0 else _NO_KEY
    keys[_NAMES_AFTER_ARGUMENT] = argument if depth > 0 and argument else _NO_KEY
    initial, length = int(strings[name]["initial"]), length_of(text, name)
    keys[_INITIAL_HERE] = mixed(here, initial) if length else _NO_KEY
    keys[_INITIAL_IN_STATE] = mixed(state, 2 * initial + min(depth, 1)) if length else _NO_KEY
    keys[_INITIAL] = 2 * initial + min(depth, 1) if length else _NO_KEY
    keys[_TWO_INITIALS] = strings[shortened(text, name, 2)]["hash"] if length > 1 else _NO_KEY
    keys[_ROLES_HERE] = keys[_HERE_AFTER_COMMAND]
    keys[_ROLES_AT_PLACE] = place
    role = _role(chooser, step["separator"], step["name"])
    keys[_ROLES_AFTER_ROLE] = mixed(last["command"], 4 * role + min(step["words"], 3))


@kernel
def _mark_roles(chooser: Chooser, turn: Record, depth: int) -> None:
    """Begin a choice, by noting which names are in this line and the session's last ones."""
    text, net = chooser.text, chooser.net
    net["stamp"] += 1
    for back in range(BEFORE - 1, -1, -1):
        line = line_of(text, turn["before"][back])
        for place in range(min(line["pieces"] - 1, _COPIED) - 1, -1, -1):
            piece = text.pieces.items[line["first_piece"] + place]
            name = text.strings.items[piece["name"]]
            name["role_stamp"] = net["stamp"]
            name["role"] = IN_LAST_LINE + 4 * back + piece["place"]
    # The previous name keeps its role, which tells whether a line is being copied.
    for place in range(max(depth - _COPIED, 1), depth):
        name = text.strings.items[chooser.path[place]["name"]]
        name["role_stamp"], name["role"] = net["stamp"], IN_LINE


@kernel
def _role(chooser: Chooser, separator: int, name: int) -> int:
    if name == EMPTY:
        return ENDING if separator == END else OLDER
    string = chooser.text.strings.items[name]
    if string["role_stamp"] == chooser.net["stamp"]:
        return int(string["role"])
    return OLDER if string["uses"] else UNSEEN


@kernel
def _latest_follower(chooser: Chooser, context: int) -> int:
    key = chooser.net["keys"][context]
    if key == _NO_KEY:
        return MISSING
    return int(chooser.contexts.entries.items[find(chooser.contexts, key, context)]["value"])


# Options and their features


@kernel
def _fits(chooser: Chooser, separator: int, name: int) -> bool:
    """Whether a piece agrees with what is typed of it, and can follow the previous one."""
    net = chooser.net
    if net["name"] != EMPTY:
        return separator == net["separator"] and begins_with(chooser.text, name, net["name"])
    if separator == EMPTY and net["depth"] > 0:
        return False
    return begins_with(chooser.text, separator, net["separator"])


@kernel
def _option(chooser: Chooser, separator: int, name: int) -> int:
    """A piece's place among the options, where it is added if need be."""
    net, string = chooser.net, chooser.text.strings.items[name]
    first = int(string["option"]) if string["option_stamp"] == net["stamp"] else 0
    place = first
    while place and chooser.options[place]["separator"] != separator:
        place = int(chooser.options[place]["same_name"])
    if not place:
        place = int(net["options"])
        net["options"] = place + 1
        option = chooser.options[place]
        option["separator"], option["name"] = separator, name
        option["same_name"], option["likely"], option["is_usual"] = first, 0.0, False
        string["option_stamp"], string["option"] = net["stamp"], place
    return place


@kernel
def _add(chooser: Chooser, option: int, row: int, value: float) -> None:
    feature = chooser.features[np.uint32(chooser.net["features"])]
    feature["option"], feature["row"], feature["value"] = option, row, value
    chooser.net["features"] += 1


@kernel
def _offer_followers(chooser: Chooser, clock: int, usual_separator: int) -> None:
    net, followers = chooser.net, chooser.followers.items
    for context in range(CONTEXTS):
        at, first, total = _latest_follower(chooser, context), int(net["features"]), 0.0
        row = IN_CONTEXT + 3 * context
        while at != MISSING:
            follower = followers[np.uint32(at)]
            at = int(follower["next"])
            separator = int(follower["separator"]) if context < _FIRST_OF_NAMES else usual_separator
            if _fits(chooser, separator, follower["name"]):
                option = _option(chooser, separator, follower["name"])
                chooser.options[option]["is_usual"] |= _OF_COMMAND[context]
                lately = 1 / math.sqrt(1 + (clock - blurred(follower["clock"], clock)) / 8)
                _add(chooser, option, row, follower["count"])
                _add(chooser, option, row + 1, lately)
                total += float(follower["count"])
        if total > 0:
            for place in range(first, net["features"], 2):
                share = float(chooser.features[place]["value"]) / (total + 0.5)
                chooser.features[place]["value"] = 2 * share
            _add(chooser, chooser.features[first]["option"], row + 2, 1.0)
            _add(chooser, _SHARED, _SEEN + context, total / (total + 2))
            net["is_familiar"] |= int(context in (_HERE, _INITIAL_HERE))


@kernel
def _offer_copies(chooser: Chooser, turn: Record, depth: int, usual_separator: int) -> None:
    """Offer the names in this line and in the session's last ones, which need not be learned."""
    text, previous = chooser.text, chooser.path[depth]["name"]
    for back in range(BEFORE):
        line = line_of(text, turn["before"][back])
        follows = depth == 0
        for place in range(min(line["pieces"], _COPIED)):
            piece = text.pieces.items[line["first_piece"] + place]
            separator, name = int(piece["separator"]), int(piece["name"])
            is_argument = depth > 0 and starts_word(text, separator)
            if (follows or is_argument) and _fits(chooser, separator, name):
                option = _option(chooser, separator, name)
                if follows:
                    _add(chooser, option, FOLLOWED + 1 + back, 1.0)
            is_wanted = chooser.net["name"] != EMPTY or (depth > 0 and piece["place"] != COMMAND)
            if is_wanted and name != EMPTY and _fits(chooser, usual_separator, name):
                _option(chooser, usual_separator, name)
            follows = depth > 0 and name == previous
    for place in range(max(depth - _COPIED, 1) + 1, depth + 1):
        separator, name = int(chooser.path[place]["separator"]), int(chooser.path[place]["name"])
        follows = chooser.path[place - 1]["name"] == previous
        if text.tree.entries.items[separator]["symbol"] == _DASH:
            continue  # a line seldom has one flag twice
        if (follows or starts_word(text, separator)) and _fits(chooser, separator, name):
            option = _option(chooser, separator, name)
            if follows:
                _add(chooser, option, FOLLOWED, 1.0)
        if name != EMPTY and _fits(chooser, usual_separator, name):
            _option(chooser, usual_separator, name)


@kernel
def _offer_likeliest(chooser: Chooser, likeliest: Array, depth: int) -> float:
    """Offer the next piece of each likeliest line that begins as typed. Returns their chance."""
    text, total = chooser.text, 0.0
    for rank in range(len(likeliest)):
        if likeliest[rank]["probability"] <= 0:
            continue
        line = line_of(text, likeliest[rank]["action"])
        agrees, place = line["pieces"] > depth, 0
        while agrees and place < depth:
            piece, step = text.pieces.items[line["first_piece"] + place], chooser.path[place + 1]
            agrees = piece["name"] == step["name"] and piece["separator"] == step["separator"]
            place += 1
        if agrees:
            piece = text.pieces.items[line["first_piece"] + depth]
            if _fits(chooser, piece["separator"], piece["name"]):
                option = chooser.options[_option(chooser, piece["separator"], piece["name"])]
                option["likely"] += likeliest[rank]["probability"]
                total += likeliest[rank]["probability"]
    return total


@kernel
def _describe_options(chooser: Chooser, turn: Record, depth: int, likely: float) -> None:
    text, net, followers = chooser.text, chooser.net, chooser.followers.items
    for context in range(ROLE_CONTEXTS):
        at, total = _latest_follower(chooser, CONTEXTS + context), 0.5
        for role in range(ROLES):
            net["roles"][context, role] = 0.0
        while at != MISSING:
            net["roles"][context, followers[at]["name"]] = followers[at]["count"]
            total += float(followers[at]["count"])
            at = int(followers[at]["next"])
        for role in range(ROLES):
            net["roles"][context, role] *= 2 / total
    typed = length_of(text, net["name"])
    stage = min(typed + 1, 5) if typed or net["separator"] != EMPTY else 0
    _add(chooser, _SHARED, _TYPED + 6 * min(depth, 3) + stage, 1.0)
    if likely > 0:
        _add(chooser, _SHARED, LIKELY + 2, math.sqrt(likely))
        _add(chooser, _SHARED, LIKELY + 3, 1.0)

    command = chooser.path[min(depth, 1)]["hash"]
    for place in range(net["options"]):
        option = chooser.options[place]
        separator, name = int(option["separator"]), text.strings.items[option["name"]]
        role = _role(chooser, separator, option["name"]) if place else UNSEEN
        if role != OLDER:
            _add(chooser, place, _ROLE + role, 1.0)
        for context in range(ROLE_CONTEXTS):
            if role != OLDER and net["roles"][context, role] > 0:
                _add(chooser, place, _USUAL + context, net["roles"][context, role])
        if place == SOMETHING_ELSE:
            _add(chooser, place, _SHAPE + 15, 1.0)
            continue
        is_copied = net["roles"][0, role] > 0 or net["roles"][1, role] > 1  # a share over a half
        option["role"] = role
        option["is_usual"] |= (role >= IN_LINE and is_copied) or option["likely"] > 0
        if option["likely"] > 0:
            _add(chooser, place, LIKELY, 2 * option["likely"] / likely)
            _add(chooser, place, LIKELY + 1, 2 * math.sqrt(math.sqrt(option["likely"])))
        shape = 0 if separator == SPACE else 1 if starts_word(text, separator) else 2
        _add(chooser, place, _SHAPE + 5 * shape + min(int(name["length"]) - typed, 4), 1.0)
        if name["uses"]:
            age, bucket = int(turn["clock"] - blurred(name["clock"], turn["clock"])), 0
            while age > 1 and bucket < 15:
                age, bucket = age >> 1, bucket + 1
            uses = float(name["uses"])
            _add(chooser, place, _AGE + bucket, 1.0)
            _add(chooser, place, _NAME, uses / (uses + 6))
            if name["commands"]:
                _add(chooser, place, _NAME + 1, float(name["commands"]) / uses)
            if name["state"] != turn["state"]:
                _add(chooser, place, _NAME + 2, 1.0)
            if name["command"] != command:
                _add(chooser, place, _NAME + 3, 1.0)
            if name["separator"] != separator:
                _add(chooser, place, _NAME + 4, 1.0)


# The network


@kernel
def _score(chooser: Chooser) -> None:
    """From the features to each option's hidden units and chance."""
    net, options = chooser.net, chooser.options
    weights, units, count = net["weights"], net["units"], int(net["options"])
    for place in range(count):
        for unit in range(UNITS):
            units[place, unit] = 0
    for unit in range(UNITS):
        units[_SHARED, unit] = 0
    for place in range(net["features"]):
        feature = chooser.features[place]
        option, row, value = feature["option"], feature["row"], feature["value"]
        for unit in range(UNITS):
            units[option, unit] += value * weights[row, unit]
    chances, zero = options["chance"][:count], np.float32(0)
    for place in range(count):
        score = zero
        for unit in range(UNITS):
            units[place, unit] = max(units[place, unit] + units[_SHARED, unit], zero)
        for unit in range(UNITS):
            score += units[place, unit] * weights[_OUTPUT, unit]
        chances[place] = score
    softmax(chances, chances, 1.0, highest(chances))


@kernel
def choose(
    chooser: Chooser, turn: Record, likeliest: Array, depth: int, separator: int, name: int
) -> None:
    """List the options for the piece after the path's first `depth`, each with its chance.

    `separator` and `name` are what is typed of it. If there is a name, it is the second option.
    """
    net = chooser.net
    net["separator"], net["name"], net["depth"] = separator, name, depth
    net["options"], net["features"], net["is_familiar"] = 1, 0, 0
    _mark_roles(chooser, turn, depth)
    _set_keys(chooser, turn, depth, name)
    usual = SPACE if depth > 0 and separator == EMPTY and name == EMPTY else int(separator)
    if name != EMPTY:
        _option(chooser, separator, name)
    net["knows_command"] = _latest_follower(chooser, _NAMES_OF_COMMAND) != MISSING
    _offer_followers(chooser, int(turn["clock"]), usual)
    _offer_copies(chooser, turn, depth, usual)
    _describe_options(chooser, turn, depth, _offer_likeliest(chooser, likeliest, depth))
    _score(chooser)


@kernel
def correct(chooser: Chooser, separator: int, name: int) -> None:
    """Move the weights towards the piece that came, after `choose`."""
    net, options, right = chooser.net, chooser.options, SOMETHING_ELSE
    weights, units, zero = net["weights"], net["units"], np.float32(0)
    for place in range(1, net["options"]):
        if options[place]["name"] == name and options[place]["separator"] == separator:
            right = place
    for unit in range(UNITS):
        units[_SHARED, unit] = 0
    # Overwrite each hidden unit's value with its gradient times the learning rate.
    for place in range(net["options"]):
        step = np.float32(net["rate"] * (int(place == right) - options[place]["chance"]))
        for unit in range(UNITS):
            value, output = units[place, unit], weights[_OUTPUT, unit]
            units[place, unit] = step * output if value > 0 else zero
            units[_SHARED, unit] += units[place, unit]
            weights[_OUTPUT, unit] = output + np.float32(0.1) * step * value
    for place in range(net["features"]):
        feature = chooser.features[place]
        option, row, value = feature["option"], feature["row"], feature["value"]
        for unit in range(UNITS):
            weights[row, unit] += value * units[option, unit]


@kernel
def strongest_reason(chooser: Chooser, option: int) -> int:
    """After `choose`: the feature, of those that `wording` has, that an option gains most by."""
    net, best, most = chooser.net, _ROLE + OLDER, 0.0
    for place in range(net["features"]):
        feature = chooser.features[place]
        row, added = int(feature["row"]), 0.0
        is_role = _ROLE + IN_LINE <= row < _USUAL
        is_worded = row < _SEEN or is_role or FOLLOWED <= row < LIKELY + 2
        if is_worded and feature["option"] == option:
            for unit in range(UNITS):
                if net["units"][option, unit] > 0:
                    added += float(net["weights"][row, unit] * net["weights"][_OUTPUT, unit])
            if added * float(feature["value"]) > most:
                best, most = row, added * float(feature["value"])
            # That a name was just used says more to a person than that it is used at all.
            if is_role and (most == 0 or 3 * _FIRST_OF_NAMES <= best < _SEEN):
                best = row
    return best


def wording(feature: int) -> str:
    """What a `strongest_reason` says of a piece."""
    lines = "this line", "the last line", "the line before last", "the third line back"
    if feature < _SEEN:
        return SOURCES[feature // 3]
    if feature >= LIKELY:
        return "continues a likely line"
    if feature >= FOLLOWED:
        return f"came at the same point in {lines[feature - FOLLOWED]}"
    if feature >= _ROLE + IN_LINE:
        return f"is in {lines[1 + (feature - _ROLE - IN_LAST_LINE) // 4]}"
    return "was used before"


# Counts


@kernel
def _count(chooser: Chooser, context: int, separator: int, name: int, clock: int) -> None:
    """Make a piece its context's latest follower, in place of the oldest if there is no room."""
    key, followers = chooser.net["keys"][context], chooser.followers.items
    number = find(chooser.contexts, key, context)
    if number == MISSING:
        number = insert(chooser.contexts, key, context, MISSING)
    entry = chooser.contexts.entries.items[number]
    at, previous, own, before_own, length = int(entry["value"]), MISSING, MISSING, MISSING, 0
    while at != MISSING:
        follower = followers[np.uint32(at)]
        follower["count"] = float(follower["count"]) * _FADING
        length += 1
        if follower["name"] == name and follower["separator"] == separator:
            own, before_own = at, previous
        elif length == MOST_FOLLOWERS and own == MISSING:
            own, before_own, follower["count"] = at, previous, 0.0
        previous, at = at, int(follower["next"])
    if own == MISSING:
        own = take(chooser.followers, 1)
        followers[own]["next"] = entry["value"]
    elif before_own != MISSING:
        followers[before_own]["next"] = followers[own]["next"]
        followers[own]["next"] = entry["value"]
    entry["value"], follower = own, followers[own]
    follower["separator"], follower["name"], follower["clock"] = separator, name, clock
    follower["count"] = float(follower["count"]) + 1


@kernel
def count_piece(chooser: Chooser, turn: Record, depth: int) -> None:
    """Learn the piece that follows the path's first `depth`."""
    step, clock = chooser.path[depth + 1], int(turn["clock"])
    separator, name = int(step["separator"]), int(step["name"])
    _mark_roles(chooser, turn, depth)
    _set_keys(chooser, turn, depth, name)
    role = _role(chooser, separator, name)
    for context in range(CONTEXTS + ROLE_CONTEXTS):
        is_name = _FIRST_OF_NAMES <= context < CONTEXTS
        if chooser.net["keys"][context] != _NO_KEY and not (is_name and name == EMPTY):
            own = separator if context < _FIRST_OF_NAMES else EMPTY
            _count(chooser, context, own, name if context < CONTEXTS else role, clock)
    if name != EMPTY:
        string = chooser.text.strings.items[name]
        chooser.net["characters"] += 0 if string["uses"] else length_of(chooser.text, name)
        string["uses"] += 1
        string["commands"] += int(depth == 0)
        string["clock"], string["state"], string["separator"] = clock, turn["state"], separator
        string["command"] = chooser.path[min(depth, 1)]["hash"]
