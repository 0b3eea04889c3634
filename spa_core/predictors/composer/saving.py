"""What a composer starts from, and what it has learned, as named arrays.

Making the arrays and reading them back is also how it forgets, when it has reached its size.
"""

from functools import cache
from importlib import resources

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.composer.choice import (
    CONTEXTS,
    FOLLOWER,
    MOST_FOLLOWERS,
    ROLE_CONTEXTS,
    ROLES,
    UNITS,
    WEIGHTS,
    Chooser,
    blurred,
    new_chooser,
)
from spa_core.predictors.composer.text import EMPTY, END, SPACE, new_text
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.index import MISSING, index_of, new_index
from spa_core.predictors.structures.pool import Record, in_use, new_pool

START_FILE = "start.npy"
START = np.dtype(
    [
        ("weights", "<f4", WEIGHTS),
        # What a right word saves: so much for one character, or else (characters - 1) ** growth.
        ("single", "<f8"),
        ("growth", "<f8"),
        ("rate", "<f8"),  # of learning
    ]
)
_FIXED = SPACE + 1  # strings that every text has
_UNITS_IN_VERSION_2 = 24
_LARGEST = 0x7FFFFFFF
_OF_NAMES = "uses", "commands", "clock", "state", "command"


@cache
def shipped_start() -> Record:
    """What every composer starts from. `scripts/fit_composer.py` makes the file."""
    with resources.files(__package__).joinpath(START_FILE).open("rb") as file:
        return np.load(file)[0]


def started_chooser(start: Record) -> Chooser:
    """A chooser that has counted nothing, with the weights of a START record."""
    text = new_text(np.zeros(0, int), np.zeros(0, int))
    return new_chooser(text, new_index(), new_pool(FOLLOWER, 1), start["weights"])


def save(chooser: Chooser, forgets: bool = False) -> dict[str, Array]:
    """What it has learned, or the newer half if it `forgets`. Nothing that was only typed."""
    entries, followers = in_use(chooser.contexts.entries)[1:], in_use(chooser.followers).copy()
    strings, now = in_use(chooser.text.strings).copy(), int(followers["clock"].max())
    for each in followers, strings:
        each["clock"] = blurred(each["clock"], now)
    since = int(np.median(followers["clock"])) + 1 if forgets else 0
    # Contexts and strings are sorted by their hashes, not by when they first came.
    entries = entries[np.argsort(entries["symbol"].astype(np.int64) << 32 | entries["parent"])]
    chains = [entries["value"]]
    for _ in range(MOST_FOLLOWERS - 1):
        chains.append(followers["next"][chains[-1]])
    places = np.stack(chains, axis=1)
    is_kept = (places != MISSING) & (followers["clock"][places] >= since)
    sizes, kept = is_kept.sum(axis=1), followers[places[is_kept]]
    is_name = np.repeat(entries["symbol"] < CONTEXTS, sizes)  # the others hold roles

    tree = in_use(chooser.text.tree.entries)
    names = np.flatnonzero((strings["uses"] > 0) & (strings["clock"] >= since))
    used = [np.arange(_FIXED), names, strings["separator"][names], kept["separator"]]
    is_used, found = np.zeros(len(strings), bool), np.concatenate([*used, kept["name"][is_name]])
    while len(found := found[~is_used[found]]):
        is_used[found] = True
        found = tree["parent"][found]
    order = np.flatnonzero(is_used)[_FIXED:]
    order = order[np.lexsort((strings["hash"][order], strings["length"][order]))]
    numbers, own = np.arange(len(strings)), tree[order]
    numbers[order] = np.arange(len(order)) + _FIXED
    names = names[np.argsort(numbers[names])]
    kept["name"][is_name] = numbers[kept["name"][is_name]]
    arrays = {
        "weights": chooser.net["weights"],
        "strings.parent": numbers[own["parent"]],
        "strings.character": own["symbol"],
        "names.string": numbers[names],
        "names.separator": numbers[strings["separator"][names]],
        **{f"names.{field}": strings[field][names] for field in _OF_NAMES},
        "contexts.kind": entries["symbol"][sizes > 0],
        "contexts.hash": entries["parent"][sizes > 0],
        "contexts.size": sizes[sizes > 0],
        "followers.separator": numbers[kept["separator"]],
        **{f"followers.{field}": kept[field] for field in ("name", "count", "clock")},
    }
    return {f"composing.{name}": array for name, array in arrays.items()}


def load(saved: Saved, clock: int) -> Chooser:
    """The chooser that `save` gave, when it had learned `clock` lines."""

    def integers(name: str, length: int | None, high: int, low: int = 0) -> Array:
        return saved.integers(f"composing.{name}", length, low=low, high=high)

    parents = integers("strings.parent", None, _LARGEST)
    require((parents < np.arange(len(parents)) + _FIXED) & (parents != END))
    text = new_text(parents, integers("strings.character", len(parents), 0x10FFFF))
    strings = in_use(text.strings)
    require(strings["length"][SPACE:])
    last = len(strings) - 1
    names = integers("names.string", None, last, low=SPACE)
    strings["separator"][names] = integers("names.separator", len(names), last)
    for field in _OF_NAMES:
        most = clock if field == "clock" else _LARGEST
        strings[field][names] = integers(f"names.{field}", len(names), most)
    require(strings["commands"] <= strings["uses"])

    kinds = integers("contexts.kind", None, CONTEXTS + ROLE_CONTEXTS - 1)
    sizes = integers("contexts.size", len(kinds), MOST_FOLLOWERS, low=1)
    count, ends = int(sizes.sum()), np.cumsum(sizes)
    followers = new_pool(FOLLOWER, count + 1)
    made = in_use(followers)[1:]
    made["separator"] = integers("followers.separator", count, last)
    made["name"] = integers("followers.name", count, max(last, ROLES))
    require(
        np.where(np.repeat(kinds < CONTEXTS, sizes), made["name"] <= last, made["name"] < ROLES)
    )
    require((made["separator"] != END) | (made["name"] == EMPTY))
    made["count"] = saved.floats("composing.followers.count", count, high=100)
    made["clock"], made["next"] = integers("followers.clock", count, clock), np.arange(count) + 2
    made["next"][ends - 1] = MISSING
    contexts = index_of(integers("contexts.hash", len(kinds), _LARGEST), kinds, ends - sizes + 1)
    units = _UNITS_IN_VERSION_2 if saved.version == 2 else UNITS
    weights = saved.floats("composing.weights", (WEIGHTS[0], units), low=-1e3, high=1e3)
    weights = np.pad(weights, ((0, 0), (0, UNITS - units)))
    return new_chooser(text, contexts, followers, weights)


def compacted(chooser: Chooser, clock: int, forgets: bool) -> Chooser:
    """The same without what was only typed or observed; if it `forgets`, without the older half."""
    return load(Saved.of(save(chooser, forgets)), clock)
