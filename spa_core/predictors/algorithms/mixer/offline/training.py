"""Training offline: Mixer's counts, the network, and how the two are blended.

Sessions are shuffled, so that nothing leans on the last ones, and their events are cut into ten
*parts*. Each member of the network leaves out another part, and so does a copy of the counts. Their
predictions for that part decide the blend. An *example* is an event for which the network has
several choices.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, kernel
from spa_core.predictors.algorithms.mixer.offline.features import (
    COLUMNS,
    SESSION_FIELDS,
    USAGES,
    list_features,
    most_features,
    note_event,
    usage_of,
)
from spa_core.predictors.algorithms.mixer.offline.network import (
    ANOTHER,
    LEAST_SHARE,
    MOST_CHOICES,
    MOST_MEMBERS,
    ROW,
    UNITS,
    Network,
    activate,
    add_scores,
    empty_network,
    find_choices,
    improve,
    known_actions,
    new_network,
    set_chances,
)
from spa_core.predictors.event import OBSERVE, Contexts, Names
from spa_core.predictors.model import NO_EVENTS, Model
from spa_core.predictors.structures.candidates import LISTED, OUTCOME
from spa_core.predictors.structures.index import (
    MISSING,
    Index,
    find,
    index_has_room,
    insert,
    new_index,
)
from spa_core.predictors.structures.pool import enlarged, in_use
from spa_core.predictors.structures.session import push_action, recent_action, session_layout
from spa_core.progress import Progress, share_of, silent

LEAST_EVENTS = 300
"""With fewer, there is too little to hold out, and only the counts learn."""

_PARTS = MOST_MEMBERS
_MOST_FEATURES = 60_000_000  # of all examples; this bounds the network's time and memory
_MOST_WORK = 80_000_000  # features times passes times members, as far as the least of those allow
_PASSES, _LEAST_PASSES, _LEAST_MEMBERS = 8, 3, 2
_LEAST_USES = 5  # of a feature that gets a row
_LEAST_FOLLOWS = 2  # of an action that becomes a choice
_WELL_KNOWN = 50  # uses after which an action may have no choice of ANOTHER
_MOST_TRIED = 25_000  # examples on which the blend is chosen
_UNNAMED = 1e-4  # the counts' probability for an action that they did not list
_DROPOUT = 0.25  # of features and of hidden units
_MASKS = 1024
_CHUNK = 1 << 16
_FETCHED = 32  # examples

_SHARPNESSES, _POWERS = np.linspace(0.5, 1.25, 16), np.linspace(0.8, 1.4, 7)
_SHARES = np.linspace(0, 1 - LEAST_SHARE, 15)
_NONE = ANOTHER - 1  # in place of the action of a choice that is not there

_NO_SCORES = np.zeros((0, MOST_CHOICES))
_TRIED = np.dtype([("action", "i4"), ("probability", "f8"), ("listed", LISTED, 12)])
"""An event's action, its probability under the counts, and the counts' best candidates."""
_SESSION = session_layout(*SESSION_FIELDS)
_EXAMPLE = np.dtype(
    [
        ("first", "u4"),  # its features are `rows[first:stop]`
        ("stop", "u4"),
        ("last", "u4"),  # action
        ("winner", "u1"),  # the place of the right choice
        ("usages", "u1", MOST_CHOICES),
    ],
    align=True,
)


class Examples(NamedTuple):
    """What a network is trained on."""

    items: Array
    """One for each event. An item without features is not trained on."""
    rows: Array
    """Their features: at first as entries of an index of all features, and later as rows."""


def train(
    counts: Model, events: Array, names: Names, most_bytes: int, progress: Progress
) -> Network | None:
    """Let `counts` learn whole sessions, and return a network for them, unless none would help."""
    chance = np.random.default_rng(0)
    events = shuffled(events, chance)
    if len(events) < LEAST_EVENTS:
        counts.learn_all(events, names, progress)
        return None
    progress("Learning", 0.0)
    ids, most_rows = names.contexts.ids, most_bytes // ROW.itemsize - USAGES
    sample = sample_of(events, len(names.actions), ids.shape[1])
    choices = _choices(sample, len(names.actions), most_rows // (8 * _LEAST_MEMBERS))
    network, examples, passes = prepare(sample, ids, *choices, columns_of(sample, ids), most_rows)
    members, offset = len(network.weights), len(events) - len(sample)
    bounds = held_out_bounds(members, len(sample))
    counted = _learn_counts(counts, events, offset + bounds, names, share_of(progress, 0, 0.35, 1))

    items, uses, scores = examples.items, np.bincount(examples.rows), []
    usable = np.flatnonzero(items["stop"] > items["first"])
    for member, (first, end) in enumerate(pairwise(bounds)):
        weights, is_held = network.weights[member], (first <= usable) & (usable < end)
        own, held = usable[~is_held], usable[is_held]
        squares = initialise(weights, network, items[own], uses, chance)
        study = partial(STUDY, network, member, examples, squares, new_masks(chance, _DROPOUT))
        part = share_of(share_of(progress, 0.35, 0.65, 1), member, 1, members)
        train_member(study, weights, own, passes, chance, part)
        scores.append(np.zeros((len(held), MOST_CHOICES)))
        study(held, 0, len(held), scores[-1])
    if len(held := usable[usable >= bounds[0]]):
        some = slice(None, None, -(-len(held) // _MOST_TRIED))
        tried = items[held[some]], np.vstack(scores)[some], counted[held[some] - bounds[0]]
        _choose_blend(network, *tried)
    return network if network.blend["share"] > 0 else None


def sample_of(events: Array, actions: int, columns: int) -> Array:
    """The last of the events: as many as a network is trained on."""
    return _opened(events[-(_MOST_FEATURES // most_features(actions, min(columns, COLUMNS))) :])


def held_out_bounds(members: int, events: int) -> Array:
    """Each member leaves out the events between two of these."""
    return np.arange(_PARTS - members, _PARTS + 1) * events // _PARTS


def shuffled(events: Array, chance: np.random.Generator) -> Array:
    """Whole sessions in a random order."""
    session = events["opens"].cumsum()
    turn = chance.permutation(int(session.max(initial=0)) + 1)
    return events[np.argsort(turn[session], kind="stable")]


def _opened(events: Array) -> Array:
    """A copy that begins a session, though it may have been cut from the middle of one."""
    events = events.copy()
    events["opens"][:1] = True
    return events


# The counts


def _learn_counts(
    counts: Model, events: Array, bounds: Array, names: Names, progress: Progress
) -> Array:
    """Learn all events. Returns, as _TRIED, how a copy that left out each part predicted it."""
    counts.learn_all(events[: bounds[0]], names, share_of(progress, 0, bounds[0], len(events)))
    parts = []
    for start, stop in pairwise(bounds.tolist()):
        progress("Learning", start / len(events))
        copy, observed = counts.clone(), _opened(events[start:stop])
        outcomes, tried = np.zeros(stop - start, OUTCOME), np.zeros(stop - start, _TRIED)
        lists, observed["mode"] = tried["listed"].copy(), OBSERVE
        copy.run(_opened(events[stop:]), names)
        copy.run(observed, names, outcomes, lists)
        del copy  # or two copies would exist while the next is made
        counts.run(events[start:stop], names)
        tried["action"], tried["probability"] = observed["action"], outcomes["probability"]
        tried["listed"] = lists
        parts.append(tried)
    return np.concatenate(parts)


# The examples


def prepare(
    events: Array, ids: Array, followers: Array, sizes: Array, columns: Array, most_rows: int
) -> tuple[Network, Examples, int]:
    """A network of zeros that suits these events, its examples, and the passes to make."""
    nothing = np.zeros(0, np.int64)
    outline = new_network(0, nothing, nothing, followers, sizes, columns)
    examples, index = describe(outline, events, ids)

    items, entries = examples.items, in_use(index.entries)
    rounds = _MOST_WORK // max(int(items["stop"][-1]), 1)
    passes = min(max(rounds // (_LEAST_MEMBERS + 1), _LEAST_PASSES), _PASSES)
    other_rows = outline.weights.shape[1]
    members = min(rounds // passes, _PARTS, most_rows // (4 * other_rows))
    members = max(members, _LEAST_MEMBERS)
    # A feature that every example has says nothing.
    uses = np.where(entries["value"] < (items["stop"] > items["first"]).sum(), entries["value"], 0)
    kept = np.argsort(-uses.astype(np.int64), kind="stable")[: np.sum(uses >= _LEAST_USES)]
    kept = kept[: most_rows // members - other_rows]
    row = np.zeros(len(entries), "u4")
    row[kept] = USAGES + np.arange(len(kept))
    features = entries["parent"][kept], entries["symbol"][kept]
    network = new_network(members, *features, followers, sizes, columns)
    return network, examples._replace(rows=row[examples.rows[: items["stop"][-1]]]), passes


def describe(outline: Network, events: Array, contexts: Array) -> tuple[Examples, Index]:
    """The examples for a network's choices, and an index of their features with their uses."""
    room = len(events) * most_features(known_actions(outline), len(outline.columns))
    examples, index = Examples(np.zeros(len(events), _EXAMPLE), np.zeros(room, "u4")), new_index()
    sessions, done = np.zeros(2, _SESSION), 0
    while done < len(events):
        done = DESCRIBE(outline, index, examples, events, contexts, sessions, done)
        index = enlarged(index)
    return examples, index


def _choices(events: Array, actions: int, most: int) -> tuple[Array, Array]:
    """Each action's commonest followers and then perhaps ANOTHER, and how many those are."""
    follows = ~events["opens"][1:]
    before, after = events["action"][:-1][follows].astype(np.int64), events["action"][1:][follows]
    pairs, count = np.unique(before * actions + after, return_counts=True)
    order = np.lexsort((-count, pairs // actions))
    (last, follower), count = np.divmod(pairs[order], actions), count[order]
    rank = np.arange(len(last)) - last.searchsorted(last)
    kept = np.flatnonzero((count >= _LEAST_FOLLOWS) & (rank < MOST_CHOICES - 1))
    kept = np.sort(kept[np.argsort(-count[kept], kind="stable")[:most]])
    uses = np.bincount(before, minlength=actions)
    listed = np.bincount(last[kept], count[kept], actions)
    is_open = np.flatnonzero((listed > 0) & ((listed < uses) | (uses < _WELL_KNOWN)))
    last = np.append(last[kept], is_open)
    followers = np.append(follower[kept], np.full(len(is_open), ANOTHER))
    return followers[np.argsort(last, kind="stable")], np.bincount(last, minlength=actions)


def columns_of(events: Array, ids: Array) -> Array:
    """The context columns that vary; of too many, those that say most about the next action."""
    follows = ~events["opens"][1:]
    before, after = events[:-1][follows], events["action"][1:][follows]

    def others(groups: Array, also: Array) -> tuple[Array, Array]:
        """Finer groups, and for each example how many others are in its own."""
        _, finer, sizes = np.unique(groups << 31 | also, return_inverse=True, return_counts=True)
        return finer, sizes[finer] - 1

    def worth(column: int) -> float:
        """The log probability of each action, from the others with its last action and value."""
        alike, total = others(last, ids[before["context"], column])
        return float(np.log((others(alike, after)[1] + 10 * usual) / (total + 10)).sum())

    varied = [each for each in range(ids.shape[1]) if np.ptp(ids[before["context"], each])]
    if len(varied) > COLUMNS:
        last, total = others(np.zeros(len(after), np.int64), before["action"])
        usual = (others(last, after)[1] + 0.1) / (total + 1)
        varied = sorted(varied, key=worth, reverse=True)[:COLUMNS]
    return np.array(varied, np.int64)


@kernel
def _describe(
    network: Network,
    index: Index,
    examples: Examples,
    events: Array,
    contexts: Array,
    sessions: Array,
    start: int,
) -> int:
    """Fill in the examples, and count each feature. Returns the event at which `index` was full."""
    features, work, known = network.features, network.work, known_actions(network)
    for at in range(start, len(events)):
        if not index_has_room(index, len(features["kinds"])):
            return at
        event, example, session = events[at], examples.items[at], sessions[1]
        example["first"] = example["stop"] = examples.items[max(at - 1, 0)]["stop"]
        work["choice_count"] = 0
        if event["opens"]:
            sessions[1] = sessions[0]
        else:
            example["last"] = recent_action(session, 0)
            find_choices(network, int(example["last"]))
        if work["choice_count"] > 1:
            example["winner"] = work["choice_count"] - 1
            for place in range(work["choice_count"]):
                action = network.choices[work["first_choice"] + place]["action"]
                example["usages"][place] = usage_of(session, action)
                if action == event["action"]:
                    example["winner"] = place
            list_features(features, session, event["state"], len(network.columns), known)
            for place in range(features["count"]):
                kind, value = features["kinds"][place], features["values"][place]
                entry = find(index, kind, value)
                if entry == MISSING:
                    entry = insert(index, kind, value, 0)
                index.entries.items[entry]["value"] += 1
                examples.rows[example["first"] + place] = entry
            example["stop"] += features["count"]
        note_event(session, event, contexts[event["context"]], network.columns, known)
        push_action(session, event["action"])
    return len(events)


# The members


def initialise(
    weights: Array, network: Network, examples: Array, uses: Array, chance: np.random.Generator
) -> Array:
    """Give a member small random weights, and biases from its examples. Returns its `squares`."""
    units, choices = weights["units"], network.choices
    units[: len(uses)] = chance.standard_normal((len(uses), UNITS), "f4")
    units[: len(uses)] *= 0.02 * np.sqrt(uses / (uses + 300))[:, None]  # a rare row stays near 0
    units[:USAGES] = 0
    units[choices["action_row"]] = 0.1 * chance.standard_normal((len(choices), UNITS), "f4")
    wins = np.bincount(
        network.bounds[examples["last"]] + examples["winner"], minlength=len(choices)
    )
    units[choices["own_row"], 0] = np.log(wins + 0.1)
    squares = np.ones(len(weights))
    squares[USAGES : len(uses)] = 0.1
    return squares


def train_member(
    study: Callable[[Array, int, int, Array], None],
    weights: Array,
    examples: Array,
    passes: int,
    chance: np.random.Generator,
    progress: Progress = silent,
) -> None:
    """Have `study` train a member's `weights` on these examples, in a new order for each pass."""
    order = np.concatenate([chance.permutation(examples) for _ in range(passes)])
    for start in range(0, len(order), _CHUNK):  # so that Ctrl-C never waits long
        progress("Learning", start / len(order))
        study(order, start, min(start + _CHUNK, len(order)), _NO_SCORES)
    weights["units"] = weights["units"].astype("f2")  # as they are saved


def new_masks(chance: np.random.Generator, dropout: float) -> Array:
    """What the hidden units are multiplied by in training, which leaves out a share of them."""
    masks: Array = ((chance.random((_MASKS, UNITS)) >= dropout) / (1 - dropout) ** 2).astype("f4")
    masks[:, 0] = 1
    return masks


@kernel
def _fetch(examples: Examples, coming: Array) -> int:
    """Bring these examples into the processor's cache, which makes training an eighth faster.

    The reads wait for memory all at once. The result must be stored, or LLVM would drop them.
    """
    seen = 0
    for turn in range(len(coming)):
        example = examples.items[coming[turn]]
        first, last = int(example["first"]), int(example["stop"]) - 1
        seen ^= examples.rows[first] ^ examples.rows[(first + last) // 2] ^ examples.rows[last]
    return seen


@kernel
def score_example(
    network: Network,
    member: int,
    examples: Examples,
    order: Array,
    turn: int,
    masks: Array,
    dropout: float,
) -> None:
    """One member's scores for `order[turn]`, without a share of its features and units."""
    work, weights, dropped = network.work, network.weights[member], int(dropout * 2**31)
    rows, hidden = work["rows"], work["hidden"]
    if turn % _FETCHED == 0:
        rows[0] = _fetch(examples, order[turn : turn + _FETCHED])
    example, count = examples.items[order[turn]], 0
    draw = (turn * _PARTS + member) * 0x61C88647 >> 7 & 0x7FFFFFFF
    for place in range(example["first"], example["stop"]):
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        row = rows[np.uint32(count)] = examples.rows[np.uint32(place)]
        count += int(draw >= dropped) & int(row != 0)
    work["row_count"] = count
    find_choices(network, int(example["last"]))
    for place in range(work["choice_count"]):
        work["usages"][place], work["scores"][place] = example["usages"][place], 0.0
    activate(work, weights)
    if dropped:
        mask = masks[draw >> 8 & (_MASKS - 1)]
        for unit in range(UNITS):
            hidden[unit] *= mask[unit]
    add_scores(work, weights, network.choices)


@kernel
def _study(
    network: Network,
    member: int,
    examples: Examples,
    squares: Array,
    masks: Array,
    order: Array,
    start: int,
    stop: int,
    scores: Array,
) -> None:
    """Train a member on `order[start:stop]`, or only fill in `scores` if that has any lines."""
    work, weights, is_training = network.work, network.weights[member], len(scores) == 0
    dropout = _DROPOUT if is_training else 0.0
    for turn in range(start, stop):
        score_example(network, member, examples, order, turn, masks, dropout)
        if is_training:
            set_chances(work, 1.0)
            pace = 1 - turn / len(order)
            winner = int(examples.items[order[turn]]["winner"])
            improve(work, weights, squares, network.choices, winner, pace)
        else:
            for place in range(work["choice_count"]):
                scores[turn, place] = work["scores"][place]


# The blend


def _choose_blend(network: Network, examples: Array, scores: Array, tried: Array) -> None:
    """Set the blend from held-out examples, the network's scores and the counts' predictions."""
    first, stop = network.bounds[examples["last"]], network.bounds[examples["last"] + 1]
    places = first[:, None] + np.arange((stop - first).max(initial=1))
    is_choice = places < stop[:, None]
    actions = np.where(is_choice, network.choices["action"][np.where(is_choice, places, 0)], _NONE)
    scores = np.where(is_choice, scores[:, : places.shape[1]], -np.inf)
    scores -= scores.max(axis=1, keepdims=True)
    is_right, is_another = actions == tried["action"][:, None], actions == ANOTHER

    def chances_at(sharpness: float) -> Array:
        odds: Array = np.exp(sharpness * scores)
        odds /= odds.sum(axis=1)[:, None]
        return odds

    # The sharpness and the share are those under which the actions that came were likeliest.
    counted, fits = np.maximum(tried["probability"], _UNNAMED), []
    credit = is_right + is_another * counted[:, None]
    for sharpness in _SHARPNESSES:
        gain = np.einsum("ec,ec->e", chances_at(sharpness), credit) - counted
        fits.append(np.log(counted + _SHARES[:, None] * gain).sum(axis=1))
    line, column = divmod(int(np.argmax(fits)), len(_SHARES))
    sharpness, share = _SHARPNESSES[line], _SHARES[column]

    own, listed = share * chances_at(sharpness), tried["listed"]
    rest = (1 - share + (own * is_another).sum(axis=1))[:, None] * listed["probability"]
    is_same = actions[:, :, None] == listed["action"][:, None, :]
    own = own * ~is_another + np.einsum("ecl,el->ec", is_same, rest)
    blend = np.hstack([own, rest * ~is_same.any(axis=1)])
    favourite = np.hstack([actions, listed["action"]])[np.arange(len(blend)), blend.argmax(axis=1)]
    network.blend["sharpness"], network.blend["share"] = sharpness, share
    network.blend["power"] = _calibrating_power(blend, np.mean(favourite == tried["action"]))


def _calibrating_power(blend: Array, hit_rate: float) -> float:
    """The power at which the favourites' mean probability is their hit rate."""
    ratios = np.column_stack([blend, np.maximum(1 - blend.sum(axis=1), 0)])
    ratios /= blend.max(axis=1, keepdims=True)
    confidences = [np.mean(1 / (ratios**power).sum(axis=1)) for power in _POWERS]
    return float(np.interp(hit_rate, confidences, _POWERS))


def no_examples() -> Examples:
    """For the types of a program's arguments."""
    return Examples(np.zeros(0, _EXAMPLE), np.zeros(0, "u4"))


def _describe_arguments() -> tuple[Any, ...]:
    events = NO_EVENTS, Contexts().ids
    return empty_network(), new_index(), no_examples(), *events, np.zeros(0, _SESSION), 0


def _study_arguments() -> tuple[Any, ...]:
    arrays = np.zeros(0), np.zeros((0, UNITS), "f4"), np.zeros(0, np.int64)
    return empty_network(), 0, no_examples(), *arrays, 0, 0, _NO_SCORES


DESCRIBE = Program(f"{__name__}:DESCRIBE", _describe, _describe_arguments)
STUDY = Program(f"{__name__}:STUDY", _study, _study_arguments)
PROGRAMS = DESCRIBE, STUDY
